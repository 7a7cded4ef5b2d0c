"""Finds the known words that a misspelt one may stand for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._letters import letter_count, slips_between
from .analyser import folded
from .families import has_forms

# The letters that a word needs: for one slip, for a slip in its first letter, and for two slips.
ONE_SLIP, ANY_START, TWO_SLIPS = 4, 6, 8
SHARED_START, OWN_END = 7, 3  # letters, of two words that may be forms of one
_LONGEST = 50


class Speller:
    """`words` may grow."""

    def __init__(self, words: Sequence[Any]) -> None:
        self._words = words
        self._known = np.zeros(0, np.uint64), np.zeros(0, np.int64)

    def near(self, word: Any) -> list[list[int]]:
        """The words that are one slip away, those that are two, and those that only end otherwise.
        A slip is a letter that is missing, added, wrong, or swapped with the next."""
        if not has_forms(word) or not ONE_SLIP <= (size := letter_count(word)) <= _LONGEST:
            return []
        word, most = folded(word), 1 + (size >= TWO_SLIPS)
        letters, lengths = self._sketches()
        rows = np.flatnonzero(np.abs(lengths - len(word)) <= most)
        own, theirs = _sketched([word])[0], letters[rows]
        extra, missing = theirs & ~own, own & ~theirs
        for _ in range(most):  # a slip brings at most one letter, and loses at most one
            extra &= extra - np.uint64(1)
            missing &= missing - np.uint64(1)
        found: list[list[int]] = [[] for _ in range(most)]
        for row in rows[(extra | missing) == 0].tolist():
            other = folded(self._words[row])
            fits = size >= ANY_START or other[0] == word[0]
            if fits and (slips := slips_between(word, other, most)) <= most:
                found[max(slips, 1) - 1].append(row)
        return [*found, self._begun_alike(word)]

    def _begun_alike(self, word: str) -> list[int]:
        """A small collection shows too few endings to tell that "regulated" is "regulation"."""
        if len(word) < SHARED_START:
            return []
        start, (letters, lengths) = word[: max(SHARED_START, len(word) - OWN_END)], self._sketches()
        own = _sketched([start])[0]
        rows = np.flatnonzero((letters & own == own) & (lengths <= len(word) + OWN_END)).tolist()
        others = ((row, folded(self._words[row])) for row in rows)
        return [
            row
            for row, other in others
            if other.startswith(start) and word.startswith(other[:-OWN_END])
        ]

    def _sketches(self) -> tuple[np.ndarray, np.ndarray]:
        letters, lengths = self._known
        if new := self._words[len(lengths) :]:
            more = _sketched([folded(word) if has_forms(word) else " " for word in new])
            self._known = letters, lengths = (
                np.append(letters, more[0]),
                np.append(lengths, more[1]),
            )
        return letters, lengths


def _sketched(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each word, a bit for each of its letters, and its length."""
    words = [word or " " for word in words]
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    codes = np.frombuffer("".join(words).encode("utf-32-le"), "<u4").astype(np.uint64)
    bits = np.uint64(1) << (codes & np.uint64(63))
    return np.bitwise_or.reduceat(bits, lengths.cumsum() - lengths), lengths
