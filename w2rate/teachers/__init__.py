"""Asks a user's function for the vectors of a sample of texts, for a model to learn from."""
