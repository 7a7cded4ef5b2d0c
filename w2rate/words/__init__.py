"""Word2Rate's modes that learn from a window on both sides of each word."""
