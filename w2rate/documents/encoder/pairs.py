"""Pairs of neighbouring words, which get vectors of their own from a teacher."""

from typing import TYPE_CHECKING

import numpy as np

from .counting import count_runs

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

MOST_PAIRS = 30_000
NO_PAIRS = np.zeros(0, np.int64)


def pair_codes(words: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each word that is not negative, one number for it and the next, or -1 if it is its
    text's last. Text i is words[offsets[i]:offsets[i + 1]], and the codes' offsets come too."""
    kept = words >= 0
    words, offsets = words[kept].astype(np.int64), np.append(0, np.cumsum(kept))[offsets]
    codes = words << 32 | np.roll(words, -1)
    codes[offsets[offsets > 0] - 1] = -1
    return codes, offsets


def common_pairs(words: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The rising codes of the commonest pairs. One that is there once teaches nothing."""
    codes, counts = np.unique(pair_codes(words, offsets)[0], return_counts=True)
    counts[codes < 0] = 0
    commonest = np.argsort(-counts, kind="stable")[:MOST_PAIRS]
    return np.sort(codes[commonest[counts[commonest] > 1]])


def count_pairs(words: np.ndarray, offsets: np.ndarray, known: np.ndarray) -> "csr_matrix":
    """How often each text has each of the `known` pairs, of which there must be some."""
    codes, offsets = pair_codes(words, offsets)
    places = known.searchsorted(codes).clip(max=len(known) - 1)
    return count_runs(np.where(known[places] == codes, places, -1), offsets, len(known))


def renumbered(known: np.ndarray, new_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rising codes of the pairs whose words both have a new id, and their old places."""
    first, second = new_ids[known >> 32].astype(np.int64), new_ids[known & 0xFFFFFFFF]
    kept = np.flatnonzero((first >= 0) & (second >= 0))
    codes, places = np.unique(first[kept] << 32 | second[kept], return_index=True)
    return codes, kept[places]
