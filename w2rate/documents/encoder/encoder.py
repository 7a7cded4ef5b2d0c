"""Turns texts into counts of words, and those into vectors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...files.quantised import Table
from ...text.tokens import plain, twin
from ...text.vocabulary import Vocabulary
from ...util.lengths import row_lengths, with_length
from .analyser import analysed
from .counting import closers, count_runs, sparse_rows
from .families import Families
from .growing import Growing
from .pairs import count_pairs
from .pretrained import Parts
from .spelling import Speller
from .weights import damped_sums

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_RARE_WORDS = 500


class Tokens(NamedTuple):
    """Text i is words[offsets[i]:offsets[i + 1]]. `unknown` has the token at each -1."""

    words: np.ndarray
    offsets: np.ndarray
    unknown: dict[int, Any]


class Bags(NamedTuple):
    """A row for each text, with the counts of its words, and of its pairs if any are known."""

    words: "csr_matrix"
    pairs: "csr_matrix | None"


@dataclass(frozen=True, eq=False)
class Reader:
    """Finds the words of texts. `families` may have more words than `vocabulary`."""

    vocabulary: Vocabulary
    families: Families
    splitter: str
    analyses: bool  # if so, `splitter` reads what the analyser makes of a string
    pairs: np.ndarray  # their codes

    def tokens(self, texts: Sequence[Any], first_row: int = 0) -> Tokens:
        """With only the vocabulary's words known."""
        texts = [list(text) if isinstance(text, Iterator) else text for text in texts]
        texts = list(map(analysed, texts)) if self.analyses else texts
        words, offsets = self.vocabulary.encode(texts, self.splitter, first_row)
        places = np.flatnonzero(words < 0)
        rows = offsets.searchsorted(places, "right") - 1
        unknown, tokens, latest = {}, [], -1
        for place, row, start in zip(
            *(it.tolist() for it in (places, rows, offsets[rows])), strict=True
        ):
            if row != latest:
                text, latest = texts[row], row
                is_text = isinstance(text, str)
                tokens = self.vocabulary.tokenize(text, self.splitter) if is_text else list(text)
            unknown[place] = plain(tokens[place - start])
        return Tokens(words, offsets, unknown)

    def known(self, token: Any) -> int:
        """No two words are spelt alike, so "12" finds 12."""
        index = self.families.index
        return index[token] if token in index else index.get(twin(token), -1)

    def read(self, texts: Sequence[Any], first_row: int = 0, size: int | None = None) -> Tokens:
        """An unknown form of a known word counts as that word. Only `size` words are known."""
        words, offsets, unknown = self.tokens(texts, first_row)
        size, found = size or len(self.vocabulary), {}
        for token in set(unknown.values()):
            word = self.known(token)
            word = word if word >= 0 else self.families.relative(token)
            found[token] = word if word < size else -1
        words[list(unknown)] = [found[token] for token in unknown.values()]
        return Tokens(words, offsets, {at: it for at, it in unknown.items() if found[it] < 0})

    def bags(self, words: np.ndarray, offsets: np.ndarray) -> Bags:
        words = self.families.without_punctuation(words)
        pairs = count_pairs(words, offsets, self.pairs) if len(self.pairs) else None
        return Bags(count_runs(words, offsets, len(self.families.words)), pairs)


@dataclass(eq=False)
class Additions:
    """What added documents have brought since the vocabulary was made."""

    vectors: Growing  # of their new words
    uses: Counter[int] = field(default_factory=Counter)
    closings: Counter[int] = field(default_factory=Counter)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Frozen after each run: no vector changes. An `opened` one takes new words, while other
    threads read."""

    reader: Reader
    words: Table  # the vocabulary's parts in a text's sum
    pairs: Table  # likewise, for the reader's pairs
    parts: Parts | None = None  # gives any pretrained word a part
    additions: Additions | None = None

    @property
    def families(self) -> Families:
        return self.reader.families

    @property
    def size(self) -> int:
        """The number of words that have a vector."""
        return len(self.words) + (len(self.additions.vectors.array) if self.additions else 0)

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.families.words)

    def read(self, texts: Sequence[Any], first_row: int = 0) -> Tokens:
        return self.reader.read(texts, first_row, self.size)

    def vectors(self, bags: Bags, more: np.ndarray | None = None) -> np.ndarray:
        """Each text's sum of (1 + log count) * part, and `more`, at length 1."""
        counts, table = bags.words, self.words
        if counts.indices.max(initial=0) >= len(table):  # some are added words
            used, columns = np.unique(counts.indices, return_inverse=True)
            counts = sparse_rows(counts.data, columns, counts.indptr, len(used))
            table = self.word_vectors(used)
        sums = damped_sums(counts, table)
        if bags.pairs is not None:
            sums += damped_sums(bags.pairs, self.pairs)
        if more is not None:
            sums += more
        return with_length(sums, out=sums)

    def given_sums(self, tokens: Tokens) -> np.ndarray | None:
        """What pretrained vectors add to each text for its unknown words."""
        if not self.parts:
            return None
        by_row: dict[int, list[Any]] = {}
        rows = tokens.offsets.searchsorted(list(tokens.unknown), "right") - 1
        for row, token in zip(rows.tolist(), tokens.unknown.values(), strict=True):
            by_row.setdefault(row, []).append(token)
        return self.parts.sums_of(by_row, len(tokens.offsets) - 1)

    def word_vectors(self, words: np.ndarray) -> np.ndarray:
        first = len(self.words)
        vectors = self.words[np.minimum(words, first - 1)]
        if self.additions:
            vectors[words >= first] = self.additions.vectors.array[words[words >= first] - first]
        return np.asarray(vectors)

    # New words

    def opened(self) -> "Encoder":
        if self.additions:
            return self
        own = self.families
        reader = replace(self.reader, families=Families(own.words, own.of_word, own.rules))
        return replace(self, reader=reader, additions=Additions(Growing(self.words[:0])))

    def admit(self, texts: Sequence[Any], first_row: int, seed: int) -> Bags:
        """Every new word is admitted, as a name or a code may be what a document is sought by."""
        assert self.additions
        words, offsets, unknown = self.reader.tokens(texts, first_row)
        new = {str(token): token for token in unknown.values() if self.reader.known(token) < 0}
        self.families.admit(list(new.values()))
        self.additions.vectors.extend(self._new_vectors(seed))
        words[list(unknown)] = list(map(self.reader.known, unknown.values()))
        self.additions.uses.update(words.tolist())
        self.additions.closings.update(closers(words, offsets, self.families.of_word).tolist())
        return self.reader.bags(words, offsets)

    def _new_vectors(self, seed: int) -> np.ndarray:
        """A new form takes its family's vector. Any other word gets its pretrained one, or else a
        random one as long as a rare word's."""
        first, families, width = self.size, self.families, self.words.shape[1]
        if not (new := families.of_word[first:].tolist()):
            return np.zeros((0, width), np.float32)
        signs = (
            2
            * np.random.default_rng([seed, first]).integers(
                2, size=(len(new), width), dtype=np.int8
            )
            - 1
        )
        vectors = signs * np.float32(self._rare_length / width**0.5)
        if self.parts:
            given = self.parts.of_others(families.words[first:])
            vectors = np.where(given.any(axis=1, keepdims=True), given, vectors)
        for row, family in enumerate(new):
            if family < 0:
                vectors[row] = 0
            elif (head := int(families.members(family)[0])) >= first:
                vectors[row] = vectors[head - first]
            else:
                vectors[row] = self.word_vectors(np.array([head]))[0]
        return np.asarray(vectors, np.float32)

    @cached_property
    def _rare_length(self) -> float:
        words = np.flatnonzero(self.families.of_word[: len(self.words)] >= 0)[-_RARE_WORDS:]
        return float(np.median(row_lengths(self.words[words]))) if len(words) else 1.0
