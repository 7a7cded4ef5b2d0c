"""Groups the forms of a word ("cell", "cells"), which then share a vector and match each other.

No language is built in. Two endings count if changing one for the other often turns a word of the
collection into another.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np

from .analyser import code_parts, cores, folded
from .growing import Growing

PUNCTUATION = -1  # stands in a family's place
LONGEST_ENDING = 5
# The shorter the stem, the more words match by chance. Its least length for a common ending, for a
# common change of one ending for another, and for a rare one of either:
SHORTEST_STEM, CHANGING_STEM, LONG_STEM = 3, 5, 6
FEWEST_USES = 3
COMMON_USES, COMMON_SHARE = 5, 0.01  # of an ending, among all the uses of endings
CODE_WEIGHT = 0.1  # of a whole code beside its parts, which say nearly all that it does
_WORDS_STUDIED, _MOST_FORMS = 100_000, 30

Change = tuple[str, str, int]  # an ending, one that may take its place, and the shortest stem


def is_punctuation(word: Any) -> bool:
    return isinstance(word, str) and all(unicodedata.category(c)[0] == "P" for c in word)


def has_forms(word: Any) -> bool:
    """A token with a digit or a sign in it is a number or a code."""
    if not isinstance(word, str):
        return False
    return word.isalpha() or (
        not word.isascii() and all(unicodedata.category(c)[0] in "LM" for c in word)
    )


def letter_count(word: str) -> int:
    """A Korean syllable has two or three."""
    is_korean = "\uac00" <= word[:1] <= "\ud7a3"
    return len(unicodedata.normalize("NFD", word)) if is_korean else len(word)


def common_endings(words: Sequence[Any]) -> list[Change]:
    """In the order in which they are tried. Stems of the least length are left out here."""
    endings = defaultdict(list)
    for word in islice(filter(has_forms, words), _WORDS_STUDIED):
        for cut in range(max(len(word) - LONGEST_ENDING, 1), len(word) + 1):
            endings[word[:cut]].append(word[cut:])
    uses: Counter[tuple[str, str]] = Counter()
    for stem, own in endings.items():
        if len(own) > 1 and (size := letter_count(stem)) > SHORTEST_STEM:
            for first, second in combinations(sorted(own)[:_MOST_FORMS], 2):
                if not first or (first[0] != second[0] and size >= CHANGING_STEM):
                    uses[second, first] += 1
    common = max(COMMON_USES, COMMON_SHARE * sum(uses[pair] for pair in uses if not pair[1]))
    changes = [
        (ending, other, LONG_STEM if count < common else CHANGING_STEM if other else SHORTEST_STEM)
        for (ending, other), count in uses.items()
        if count >= FEWEST_USES
    ]
    changes.sort(
        key=lambda it: (it[2], len(it[0]) if it[2] == SHORTEST_STEM else -uses[it[:2]], it)
    )
    # Trying every rare ending on every unknown word would be slow.
    back = [(other, ending, stem) for ending, other, stem in changes if other or stem < LONG_STEM]
    return changes + back


@dataclass(frozen=True)
class Rules:
    """What makes two words one family."""

    endings: list[Change] | None  # with None, no two words are
    folds: bool = False  # whether case, accents and signs may differ in a match
    beginning: int = 0  # analyser 0 also joins the words that share this many first letters

    @cached_property
    def _changes(self) -> dict[tuple[str, int, bool], dict[str, int]]:
        """For an ending, a stem's length and whether a word may grow: other endings, and ranks."""
        changes: dict[tuple[str, int, bool], dict[str, int]] = defaultdict(dict)
        for rank, (ending, other, least) in enumerate(self.endings or ()):
            for size in range(least, LONG_STEM + 1):
                for grows in {True, len(other) > len(ending)}:
                    changes[ending, size, grows][other] = rank
        return dict(changes)

    def applies_to(self, word: Any) -> bool:
        fits = isinstance(word, str) and word.isalpha() if self.beginning else has_forms(word)
        return self.endings is not None and fits

    def other_form(self, word: str, known: Container[Any], grows: bool = True) -> str | None:
        """The likeliest known word that this one would be with another ending."""
        forms = []
        for cut in range(max(len(word) - LONGEST_ENDING, 1), len(word) + 1):
            stem = word[:cut]
            size = cut if self.beginning or word.isascii() else letter_count(stem)
            ranks = self._changes.get((word[cut:], min(size, LONG_STEM), grows))
            if ranks and (form := next(filter(known.__contains__, map(stem.__add__, ranks)), None)):
                forms.append((ranks[form[cut:]], form))
        return min(forms)[1] if forms else None


class Families:
    """`of_word[i]` numbers the family of `words[i]`. Threads may read while one admits words."""

    def __init__(self, words: Sequence[Any], of_word: np.ndarray, rules: Rules) -> None:
        self.words, self.rules, self._of_word = list(words), rules, Growing(of_word)
        self.index = dict(zip(words, range(len(words)), strict=True))
        self.count = int(of_word.max(initial=-1)) + 1
        self._first_words = len(words)
        self._later_members: dict[int, list[int]] = {}

    @classmethod
    def of(cls, words: Sequence[Any], rules: Rules) -> "Families":
        growing = cls([], np.zeros(0, np.int32), rules)
        growing.admit(words)
        return cls(words, growing.of_word.copy(), rules)

    @property
    def of_word(self) -> np.ndarray:
        return self._of_word.array

    def subset(self, kept: np.ndarray) -> tuple["Families", np.ndarray]:
        """Those of these words, and the numbers that the families have here."""
        of_word = self.of_word[kept]
        used, of_word[of_word >= 0] = np.unique(of_word[of_word >= 0], return_inverse=True)
        return Families([self.words[word] for word in kept.tolist()], of_word, self.rules), used

    def admit(self, words: Sequence[Any]) -> None:
        """Append new words. Earlier ones stay in their families."""
        spellings, beginnings, first = self._spellings, self._beginnings, len(self.words)
        self._of_word.extend(np.full(len(words), PUNCTUATION, np.int32))
        self.words += words
        # A stem comes before its forms.
        for number, word in sorted(enumerate(words, first), key=lambda it: len(str(it[1]))):
            if not is_punctuation(word):
                if (relative := self._form_of(word, True, grows=first > 0)) >= 0:
                    family = int(self.of_word[relative])
                else:
                    family, self.count = self.count, self.count + 1
                self.of_word[number] = family
                self._later_members.setdefault(family, []).append(number)
                for key in self._keys(word):
                    spellings.setdefault(key, []).append(number)
                if beginning := self._beginning(word):
                    beginnings.setdefault(beginning, number)
            self.index[word] = number

    def relative(self, word: Any) -> int:
        """The index of a known word that this unknown one is a form of, or -1."""
        return self._form_of(word, surely=False)

    def _form_of(self, word: Any, surely: bool, grows: bool = True) -> int:
        if not isinstance(word, str) or (surely and self.rules.endings is None):
            return -1
        if (found := self._respelt(word, surely)) >= 0 or not self.rules.applies_to(word):
            return found
        if form := self.rules.other_form(word, self.index, grows):
            return self.index[form]
        if self.rules.folds and not surely:
            key = folded(word)
            form = self.rules.other_form(key, self.index) if key != word else None
            if form := form or self.rules.other_form(key, self._spellings, grows=False):
                return self._respelt(form, surely)
        return self._beginnings.get(self._beginning(word), -1)

    def _respelt(self, word: str, surely: bool) -> int:
        """A word with the same letters. Where they are accented in several ways, as in Vietnamese,
        those are surely not one word."""
        if not self.rules.folds:
            return -1
        if not (spelt := self._spelt(key := folded(word))):
            return -1
        alike = {self.words[at].lower(): at for at in spelt[::-1]}
        alike = {other: at for other, at in alike.items() if folded(other) == key}
        if not alike or word.lower() in alike:
            return alike.get(word.lower(), -1)
        is_sure = len(alike) == 1 and key in (word.lower(), *alike)
        return min(alike.values()) if is_sure or not surely else -1

    def variants(self, word: Any) -> list[int]:
        """The words that differ from this one only in case, accents, signs or what an apostrophe
        joins to it. They match it, but may mean something else."""
        if not (self.rules.folds and isinstance(word, str)):
            return []
        found = self._spelt(key := folded(word))
        for core in cores(key):  # "C#" finds "C", but not "C++"
            found += self._spelt(core) if len(core) > 2 else self._plainly(core)
        return found

    def matches(self, words: Sequence[int]) -> np.ndarray:
        """In rising order, every form of these words and of their variants."""
        spelt = [*words, *(other for word in words for other in self.variants(self.words[word]))]
        groups = [self.members(family) for family in set(self.of_word[spelt].tolist())]
        return groups[0] if len(groups) == 1 else np.sort(np.concatenate(groups))

    def weight(self, word: int) -> float:
        parts = code_parts(self.words[word]) if self.rules.folds else []
        return CODE_WEIGHT if parts and all(part in self.index for part in parts) else 1

    def members(self, family: int) -> np.ndarray:
        order, starts = self._by_family
        first = (
            order[starts[family] : starts[family + 1]] if family < len(starts) - 1 else order[:0]
        )
        later = self._later_members.get(family)
        return np.append(first, np.array(sorted(later), np.int32)) if later else first

    def without_punctuation(self, words: np.ndarray) -> np.ndarray:
        """Word indices, with -1 for punctuation as for an unknown word."""
        return np.where(self.of_word[words] == PUNCTUATION, -1, words)

    def _plainly(self, key: str) -> list[int]:
        at = self.index.get(key, -1)
        return [at] if at >= 0 and self.of_word[at] != PUNCTUATION else []

    def _spelt(self, key: str) -> list[int]:
        return self._plainly(key) + self._spellings.get(key, [])

    def _keys(self, word: Any) -> Iterator[str]:
        if self.rules.folds and isinstance(word, str):
            key = folded(word)
            yield from [key] * (key != word) + cores(key)

    def _beginning(self, word: Any) -> str:
        size = self.rules.beginning
        return word[:size] if size and self.rules.applies_to(word) and len(word) >= size else ""

    @cached_property
    def _by_family(self) -> tuple[np.ndarray, np.ndarray]:
        of_word = self.of_word[: self._first_words]
        order = np.argsort(of_word, kind="stable").astype(np.int32)
        return order, of_word[order].searchsorted(np.arange(of_word.max(initial=-1) + 2))

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        """The words that a plainer spelling stands for."""
        spellings: dict[str, list[int]] = {}
        for number in np.flatnonzero(self.of_word != PUNCTUATION).tolist():
            for key in self._keys(self.words[number]):
                spellings.setdefault(key, []).append(number)
        return spellings

    @cached_property
    def _beginnings(self) -> dict[str, int]:
        """The shortest word with each beginning."""
        long = list(filter(self._beginning, self.words)) if self.rules.beginning else []
        return {self._beginning(word): self.index[word] for word in sorted(long, key=len)[::-1]}
