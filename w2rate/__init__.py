"""Word and sentence embeddings that know word order."""
