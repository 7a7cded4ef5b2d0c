"""Users' states, kept current, and what is asked of them."""
