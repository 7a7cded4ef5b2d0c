"""A corpus cut into chunks for threads, and the merging of several ranks' weights."""
