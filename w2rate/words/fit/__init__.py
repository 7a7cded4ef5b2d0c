"""How Word2Rate learns."""
