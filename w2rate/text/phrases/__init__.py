"""Terms of two to four words. It works on arrays of word numbers, in which negatives part runs."""
