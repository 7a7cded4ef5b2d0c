"""The collection as it now is: its keys, postings and vectors, in segments."""
