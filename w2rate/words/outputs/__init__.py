"""Which targets a sample is scored against: drawn negatives, or a path in a tree."""
