"""Groups the forms of a word ("cell", "cells"), which then share a vector and match each other.

No language is built in. Two endings count if changing one for the other often turns a word of the
collection into another.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ._letters import Changes, count_changes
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
    if not isinstance(word, str) or word[:1].isalnum():
        return False
    return all(unicodedata.category(c)[0] == "P" for c in word)


def has_forms(word: Any) -> bool:
    """A token with a digit or a sign in it is a number or a code."""
    if not isinstance(word, str):
        return False
    return word.isalpha() or (
        not word.isascii() and all(unicodedata.category(c)[0] in "LM" for c in word)
    )


def _is_plain(word: Any) -> bool:
    """Whether it has no other spelling, and no part that may be a word."""
    return type(word) is str and word.isascii() and word.isalpha() and word.islower()


def common_endings(words: Sequence[Any]) -> list[Change]:
    """In the order in which they are tried. Stems of the least length are left out here."""
    studied = sorted(map(str, islice(filter(has_forms, words), _WORDS_STUDIED)))
    uses = count_changes(studied, LONGEST_ENDING, SHORTEST_STEM, CHANGING_STEM, _MOST_FORMS)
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

    def changes(self, among: list[Any] | None = None) -> Changes:
        return Changes(self.endings or (), LONGEST_ENDING, not self.beginning, among)

    def applies_to(self, word: Any) -> bool:
        fits = isinstance(word, str) and word.isalpha() if self.beginning else has_forms(word)
        return self.endings is not None and fits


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
        families = cls([], np.zeros(0, np.int32), rules)
        families._changes = rules.changes(among=list(words))
        families.admit(words)
        del families._changes
        families._first_words = len(words)
        return families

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
        of_word, index, rules = self.of_word.data, self.index, self.rules
        is_usual = rules.endings is not None and not rules.beginning
        # A stem comes before its forms.
        lengths = np.fromiter(map(len, map(str, words)), np.intp, len(words))
        for number in (lengths.argsort(kind="stable") + first).tolist():
            word = self.words[number]
            if is_usual and _is_plain(word) and word not in spellings:  # a short cut for most words
                form = self._changes.other_form(word, index, first > 0)
                relative = -1 if form is None else index[form]
            elif is_punctuation(word):
                index[word] = number
                continue
            else:
                relative = self._form_of(word, True, grows=first > 0)
                for key in self._keys(word):
                    spellings.setdefault(key, []).append(number)
                if beginning := self._beginning(word):
                    beginnings.setdefault(beginning, number)
            if relative >= 0:
                of_word[number] = of_word[relative]
            else:
                of_word[number], self.count = self.count, self.count + 1
            if first:
                self._later_members.setdefault(of_word[number], []).append(number)
            index[word] = number

    def relative(self, word: Any) -> int:
        """The index of a known word that this unknown one is a form of, or -1."""
        return self._form_of(word, surely=False)

    def _form_of(self, word: Any, surely: bool, grows: bool = True) -> int:
        if not isinstance(word, str) or (surely and self.rules.endings is None):
            return -1
        if (found := self._respelt(word, surely)) >= 0 or not self.rules.applies_to(word):
            return found
        if form := self._changes.other_form(str(word), self.index, grows):
            return self.index[form]
        if self.rules.folds and not surely:
            key = folded(word)
            form = self._changes.other_form(key, self.index, True) if key != word else None
            if form := form or self._changes.other_form(key, self._spellings, False):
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
        """Every form of these words and of their variants, with the first word first."""
        spelt = [*words, *(other for word in words for other in self.variants(self.words[word]))]
        families = sorted(set(self.of_word[spelt].tolist()))
        forms = (form for family in families for form in self.members(family).tolist())
        return np.array([words[0], *(form for form in forms if form != words[0])], np.int32)

    def weight(self, word: int) -> float:
        parts = code_parts(self.words[word]) if self.rules.folds else []
        return CODE_WEIGHT if parts and all(part in self.index for part in parts) else 1

    def weights(self) -> np.ndarray:
        """Of each family. Only a code has less than 1."""
        weights, of_word = np.ones(self.count), self.of_word
        for word in (at for at, word in enumerate(self.words) if not str(word).isalnum()):
            if of_word[word] >= 0 and (weight := self.weight(word)) < 1:
                weights[of_word[word]] = weight
        return weights

    def members(self, family: int) -> np.ndarray:
        order, starts = self._by_family
        first = (
            order[starts[family] : starts[family + 1]] if family < len(starts) - 1 else order[:0]
        )
        later = self._later_members.get(family)
        return np.append(first, np.array(sorted(later), np.int32)) if later else first

    def without_punctuation(self, words: np.ndarray) -> np.ndarray:
        """Word indices, with -1 for punctuation as for an unknown word."""
        return np.where(self.of_word.take(words) == PUNCTUATION, -1, words)

    def _plainly(self, key: str) -> list[int]:
        at = self.index.get(key, -1)
        return [at] if at >= 0 and self.of_word[at] != PUNCTUATION else []

    def _spelt(self, key: str) -> list[int]:
        return self._plainly(key) + self._spellings.get(key, [])

    def _keys(self, word: Any) -> list[str]:
        if not (self.rules.folds and isinstance(word, str)):
            return []
        key = folded(word)
        return [key] * (key != word) + cores(key)

    def _beginning(self, word: Any) -> str:
        size = self.rules.beginning
        return word[:size] if size and self.rules.applies_to(word) and len(word) >= size else ""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_changes"}

    @cached_property
    def _changes(self) -> Changes:
        return self.rules.changes()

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
            for key in () if _is_plain(word := self.words[number]) else self._keys(word):
                spellings.setdefault(key, []).append(number)
        return spellings

    @cached_property
    def _beginnings(self) -> dict[str, int]:
        """The shortest word with each beginning."""
        long = list(filter(self._beginning, self.words)) if self.rules.beginning else []
        return {self._beginning(word): self.index[word] for word in sorted(long, key=len)[::-1]}
