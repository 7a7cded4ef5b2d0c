"""Lets rare words use the matrices of others with the same ending, where a chain corrects a bag.

A word seen a few dozen times cannot learn hundreds of rates, and most words are that rare. Their
matrices would be most of the model, and fetching them most of the time that training takes. What
a chain needs of a word is its grammar, which its ending often shows.
"""

import numpy as np

from ..text.vocabulary import Vocabulary

# A word has its own matrix if it is seen this often, or is among this many commonest words.
OWN_COUNT, OWN_WORDS = 64, 8192
ENDING_ROWS = 256  # for endings of two letters; they come first


def assign_rows(
    vocabulary: Vocabulary, old: np.ndarray | None, threads: int = 1
) -> np.ndarray | None:
    """The row of each word and then of the boundary token, or None if all may have their own.
    A word keeps the row that it had in `old`, unless it has become common enough for its own."""
    words, known = vocabulary.words, 0 if old is None else len(old) - 1
    is_common = (vocabulary.counts >= OWN_COUNT) | (np.arange(len(words)) < OWN_WORDS)
    if old is None and np.count_nonzero(~is_common) <= ENDING_ROWS:
        return None
    rows = np.empty(len(words) + 1, np.int32)
    rows[known:-1] = vocabulary.ending_checksums(threads)[known:] % ENDING_ROWS
    if old is not None:
        rows[:known] = old[:-1]
    promoted = np.flatnonzero(is_common & (rows[:-1] < ENDING_ROWS))
    first_free = ENDING_ROWS if old is None else old[-1]
    rows[promoted], rows[-1] = first_free + np.arange(len(promoted)), first_free + len(promoted)
    return rows
