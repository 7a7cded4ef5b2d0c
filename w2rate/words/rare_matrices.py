"""Lets rare words use the matrices of others with the same ending, where a chain corrects a bag.

A word seen a few dozen times cannot learn hundreds of rates, and most words are that rare. Their
matrices would be most of the model, and fetching them most of the time that training takes. What
a chain needs of a word is its grammar, which its ending often shows.
"""

import zlib
from typing import Any

import numpy as np

from ..text.tokens import letters_of
from ..text.vocabulary import Vocabulary

# A word has its own matrix if it is seen this often, or is among this many commonest words.
OWN_COUNT, OWN_WORDS = 64, 8192
ENDING_ROWS = 256  # for endings of two letters; they come first


def assign_rows(vocabulary: Vocabulary, old: np.ndarray | None) -> np.ndarray | None:
    """The row of each word and then of the boundary token, or None if all may have their own.
    A word keeps the row that it had in `old`, unless it has become common enough for its own."""
    words, known = vocabulary.words, 0 if old is None else len(old) - 1
    is_common = (vocabulary.counts >= OWN_COUNT) | (np.arange(len(words)) < OWN_WORDS)
    if old is None and np.count_nonzero(~is_common) <= ENDING_ROWS:
        return None
    rows = np.empty(len(words) + 1, np.int32)
    rows[known:-1] = _ending_rows(words[known:])
    if old is not None:
        rows[:known] = old[:-1]
    promoted = np.flatnonzero(is_common & (rows[:-1] < ENDING_ROWS))
    first_free = ENDING_ROWS if old is None else old[-1]
    rows[promoted], rows[-1] = first_free + np.arange(len(promoted)), first_free + len(promoted)
    return rows


def _ending_rows(words: list[Any]) -> np.ndarray:
    letters, offsets = letters_of(words)
    letters, ends = np.append(np.zeros(2, np.uint32), letters + 1), offsets[1:]
    last, before = (
        letters[ends + 2 - back].astype(np.int64) * (np.diff(offsets) >= back) for back in (1, 2)
    )
    endings = before << 32 | last
    order = np.argsort(endings)
    is_first = np.diff(endings[order], prepend=-1) > 0
    hashes = [zlib.crc32(str(words[word])[-2:].encode()) for word in order[is_first].tolist()]
    rows = np.empty(len(words), np.int32)
    rows[order] = np.array(hashes, np.int64)[is_first.cumsum() - 1] % ENDING_ROWS
    return rows
