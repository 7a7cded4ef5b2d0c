"""Word2Rate."""
