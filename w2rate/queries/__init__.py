"""What the queries of words and of sequences share."""
