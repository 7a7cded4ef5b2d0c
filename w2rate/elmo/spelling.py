"""Words as rows of character ids, which is how the network sees them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..text.tokens import Token

PADDING, WORD_START, WORD_END, OTHER, BOUNDARY = range(RESERVED := 5)
WIDTH = 16  # of a row, with its two marks
_HALF = (WIDTH - 2) // 2
_MOST_CHARACTERS = 4096


class Alphabet:
    """The characters that have a vector of their own, by code point."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes

    @classmethod
    def of(cls, words: Sequence[Token], counts: np.ndarray) -> "Alphabet":
        """The commonest characters of a vocabulary's words."""
        totals: Counter[str] = Counter()
        for word, count in zip(words, counts.tolist(), strict=True):
            for character in str(word):
                totals[character] += count
        return cls(np.array([ord(c) for c, _ in totals.most_common(_MOST_CHARACTERS)], np.int32))

    def __len__(self) -> int:
        return RESERVED + len(self.codes)

    def spell(self, words: Sequence[Token | None]) -> np.ndarray:
        """A row for each word; None is a sentence's edge. A long word loses its middle."""
        rows = np.full((len(words), WIDTH), PADDING, np.int32)
        for row, word in zip(rows, words, strict=True):
            text = str(word)
            if len(text) > 2 * _HALF:
                text = text[:_HALF] + text[-_HALF:]
            inside = [BOUNDARY] if word is None else [self._id(c) for c in text]
            row[: len(inside) + 2] = WORD_START, *inside, WORD_END
        return rows

    @cached_property
    def _ids(self) -> dict[int, int]:
        return {code: RESERVED + place for place, code in enumerate(self.codes.tolist())}

    def _id(self, character: str) -> int:
        """A stranger stands as its other case, or else without its accents, if that is known."""
        if found := self._ids.get(ord(character)):
            return found
        for form in (character, unicodedata.normalize("NFKD", character)[0]):
            for cased in (form, form.lower(), form.upper()):
                if found := self._ids.get(ord(cased[0])):
                    return found
        return OTHER
