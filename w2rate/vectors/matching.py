"""Finds a text's words among given vectors, and how common each was where those were trained."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputWarning, warn
from ..text.tokens import Token, is_token, twin
from .table import VectorTable

# With no counts, word r of n (from 0) is taken to have been seen RAREST * n / (r + OFFSET) times.
_RAREST, _OFFSET = 25, 2.7
_LEAST_OVERLAP = 0.5  # of a text's tokens


class Finder:
    """Looks a word up as it is spelt, and failing that in any case."""

    def __init__(self, vectors: VectorTable) -> None:
        self._vectors = vectors

    def exact(self, word: Token) -> int:
        """Its row, or -1. Vector files have no types, so 12 finds "12"."""
        index = self._vectors.key_to_index
        return index.get(word, index.get(twin(word), -1))

    def row(self, word: object) -> int:
        if not is_token(word):
            return -1
        if (row := self.exact(word)) >= 0 or not isinstance(word, str):
            return row
        return self._vectors.key_to_index.get(word.lower(), self.cased.get(word.lower(), -1))

    @cached_property
    def cased(self) -> dict[str, int]:
        """The first row with capitals of each word that has one, by its lower case."""
        found: dict[str, int] = {}
        for row, word in enumerate(self._vectors):
            if isinstance(word, str) and word != word.lower():
                found.setdefault(word.lower(), row)
        return found


def matched_rows(vectors: VectorTable, words: Sequence[Token], counts: np.ndarray) -> np.ndarray:
    """The row of each of a text's words, or -1. A poor fit gives a warning, and none an error."""
    finder = Finder(vectors)
    rows = np.array([finder.row(word) for word in words], np.int64)

    def share(chosen: np.ndarray) -> float:
        return float(counts[chosen].sum() / max(counts.sum(), 1))

    def commonest(chosen: np.ndarray) -> list[Any]:
        return [words[i] for i in np.argsort(-counts * chosen, kind="stable")[:3] if chosen[i]]

    if (overlap := share(rows >= 0)) < _LEAST_OVERLAP:
        problem = (
            f"{f'only {overlap:.1%}' if overlap else 'none'} of the text's tokens have a "
            f"pretrained vector. It has words such as {commonest(rows < 0)!r:.200}, and the "
            f"vectors such as {vectors._words[:3]!r:.200}. Check the language and the tokenizer."
        )
        if not overlap:
            raise ValueError(problem)
        warn(problem, InputWarning)
    return rows


def has_counts(vectors: VectorTable) -> bool:
    """Whether they are real, and not the falling stand-ins of a file that has none."""
    counts, size = vectors._counts, len(vectors)
    return counts is not None and bool(
        counts.any() and (counts[:size] != np.arange(size, 0, -1)).any()
    )


def word_counts(vectors: VectorTable) -> np.ndarray:
    """The vectors' own counts, or else a guess by Zipf's law, as files list common words first."""
    counts, size = vectors._counts, len(vectors)
    if counts is None or not has_counts(vectors):
        return np.ceil(_RAREST * size / (np.arange(size) + _OFFSET)).astype(np.int64)
    return np.asarray(np.maximum(counts[:size], 1))
