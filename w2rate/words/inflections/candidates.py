"""Finds the pairs of words that differ only in their endings. No language is built in.

The two endings, such as "" and "s", are a pair's *pattern*.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...text.tokens import letters_of
from ...util.threads import map_blocks
from ._stems import LETTER_LIMITS, stem_pairs

_BLOCK, _MOST_BINS = 8192, 64


class Candidates(NamedTuple):
    pairs: np.ndarray  # 2 x n word indices, in one order for a pattern: "cat, cats", "dog, dogs"
    patterns: np.ndarray  # as hashes


def candidates(words: Sequence[object], counts: np.ndarray, threads: int) -> Candidates:
    letters, offsets = letters_of(words)
    order = np.argsort(-counts, kind="stable").astype(np.int32)
    sizes, (shortest, longest) = np.diff(offsets), LETTER_LIMITS
    order = order[((shortest <= sizes) & (sizes <= longest))[order]]
    alphabet = np.arange(letters.max(initial=0) + 1, dtype=np.uint32).view("U1")
    is_digit = np.char.isdigit(alphabet).view(np.uint8)
    # The words of a stem begin alike, so each bin is paired alone, in cache.
    bins, starts = min(len(words) // _BLOCK + 1, _MOST_BINS), offsets[order]
    numbers = (letters[starts] + 37 * letters[starts + 1] + 1009 * letters[starts + 2]) % bins

    def pair_bin(number: slice) -> tuple[np.ndarray, np.ndarray]:
        return stem_pairs(letters, offsets, order[numbers == number.start], is_digit)

    return Candidates(*map(np.hstack, zip(*map_blocks(pair_bin, bins, 1, threads), strict=True)))
