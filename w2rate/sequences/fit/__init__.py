"""How the forward mode learns."""
