"""What a trained Word2Rate answers."""
