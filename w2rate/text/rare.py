"""The counts of words that a vocabulary left out, kept for this process's later updates.

Whatever carries a word's count over also answers "was this word seen?", and so lets a reader try
every PIN. No file or pickle holds them, therefore. Those of earlier formats did, and are read.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..files.tensor_file import Stored
from ._text import spelling_hashes
from .tokens import stored_tokens

MOST_RARE = 2_000_000
_FULL = 63


def _codes(hashes: NDArray[np.uint64], bits: int = _FULL) -> NDArray[np.uint64]:
    """The top `bits` of each hash, after a 1 that shows how many they are."""
    return hashes >> np.uint64(64 - bits) | np.uint64(1 << bits)


class RareWords:
    """It never changes. Codes are as good as exact, but for the short ones of a format 2 file."""

    def __init__(self, codes: ArrayLike = (), counts: ArrayLike = ()) -> None:
        self._given = np.asarray(codes, np.uint64), np.asarray(counts, np.int64)

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """Equal codes keep their highest count, and the lowest counts go if there are too many.
        This waits for the first question, as most models are never updated."""
        codes, counts = self._given
        order = np.argsort(codes)
        starts = np.flatnonzero(np.diff(codes[order], prepend=np.uint64(0)))
        codes, counts = codes[order[starts]], np.maximum.reduceat(counts[order], starts)
        if len(codes) > MOST_RARE:
            lowest = int(np.partition(counts, -MOST_RARE - 1)[-MOST_RARE - 1])
            codes, counts = codes[counts > lowest], counts[counts > lowest]
        self._given = codes, counts  # frees the first ones
        return codes, counts

    @property
    def codes(self) -> NDArray[np.uint64]:
        return self._sorted[0]

    @property
    def counts(self) -> NDArray[np.int64]:
        return self._sorted[1]

    def __len__(self) -> int:
        return len(self.codes)

    def __contains__(self, word: Any) -> bool:
        return bool(self.counts_of(spelling_hashes([word]))[0])

    def counts_of(self, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        """The count of each word, or 0. Of several, the highest is the latest."""
        found = np.zeros(len(hashes), np.int64)
        edges = self.codes.searchsorted(np.uint64(1) << np.arange(_FULL + 1, dtype=np.uint64))
        for bits in np.flatnonzero(np.diff(edges, append=len(self))).tolist():
            wanted = _codes(hashes, bits)
            places = np.minimum(self.codes.searchsorted(wanted), len(self) - 1)
            np.maximum(found, self.counts[places] * (self.codes[places] == wanted), out=found)
        return found

    def updated(
        self, hashes: np.ndarray, totals: np.ndarray, admitted: np.ndarray, rare: np.ndarray
    ) -> "RareWords":
        """With the totals of the words that are `rare`, and without those that were `admitted`.
        A short code always stays, as it may be another word's."""
        places = np.flatnonzero(rare)
        codes, counts = _codes(hashes[places]), totals[places]
        if not len(self):
            return RareWords(codes, counts)
        stay = ~np.isin(self.codes, _codes(hashes[admitted]))
        return RareWords(np.append(self.codes[stay], codes), np.append(self.counts[stay], counts))

    @classmethod
    def from_stored(cls, stored: Stored) -> "RareWords":
        if "rare_words" in stored.tensors:  # format 1 spelt them out
            codes = _codes(spelling_hashes(stored_tokens(stored, "rare_words")))
            counts = stored.tensor("rare_counts", np.int64, codes.shape)
        elif "rare_codes" in stored.tensors or "rare_counts" in stored.tensors:
            codes = stored.tensor("rare_codes", np.uint32, (None,))
            counts = stored.tensor("rare_counts", np.uint32, codes.shape)
        else:
            return cls()
        if counts.min(initial=0) < 0:
            raise stored.damaged("a word's count cannot be negative")
        return cls(codes, counts)
