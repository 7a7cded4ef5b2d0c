"""Pretrained vectors as a model's start, and how what it learns is put back into their space.

Training is free to move its weights. The given vectors are kept beside them, and the read-out turns
each towards what was learned, by as much as the text knows more about that word than they do.

The counts in `wv` are the text's plus the given ones. A file with no counts gets `25 V / (rank +
2.7)` for V words, or the text's own counts if its order is not by frequency.

A `word2rate` or `documents` file with a start has its constants as `start` in the metadata. Its
word vectors are the vocabulary's V words, then the other given words, and its n-grams are the given
ones.

- `start.centre` (`vector_size`): the mean given vector.
- `start.vectors`, `start.counts`, `start.rows` (V x `vector_size`, V, V; empty if compact): each
  word's given vector, its count there or 0, and its place there or -1.
- `start.others.*`: the other given words as word vectors, only if the file has no `vectors` or they
  were edited.
- `word_parts`, `part_mapping` (V x `vector_size`, square): `documents` only: what each word adds to
  a text, and the map to that from any other word's direction.
"""

from dataclasses import asdict, dataclass, fields, replace
from itertools import compress
from typing import Any

import numpy as np

from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.vocabulary import Vocabulary
from ..util.checks import check_float
from ..util.lengths import row_lengths, with_length
from ..util.resources import require_memory
from ..vectors.keyed import KeyedVectors
from ..vectors.matching import Finder, has_counts, matched_rows, word_counts

_OTHERS = "start.others."


@dataclass(frozen=True)
class PretrainedConstants:
    words: float  # that were given
    tokens: float  # their counts' sum
    text_tokens: float  # the sum of the vocabulary's counts
    length: float  # of a usual given vector, from the centre
    # A given vector is worth this many uses in the text, and this many times the uses that the
    # text would have if it were like the given vectors' own.
    least_evidence: float = 20
    expected_evidence: float = 10
    text_share: float = 0.02  # the least say that the text has in a word's frequency
    novelty_weight: float = 1  # a word counts up to 1 + this many times in a sentence's bag

    def __post_init__(self) -> None:
        for field in fields(self):
            check_float(field.name, getattr(self, field.name), 0, 1e30, above=True)

    def novelties(self, uses: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The text's share of the evidence on words that it has `uses` times, and the given
        vectors' text had `counts` times. It is near 1 for the words that set the text apart."""
        # A vector is worth no more uses than it was trained on.
        expected = min(self.expected_evidence * self.text_tokens / self.tokens, 1) * counts
        return np.asarray(uses / (uses + self.least_evidence + expected))

    def frequencies(self, uses: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Mostly as in the given vectors' text, so this one's topics do not count as common."""
        say = max(self.text_share, self.text_tokens / (self.text_tokens + self.tokens))
        return np.asarray(say * uses / self.text_tokens + (1 - say) * counts / self.tokens)


@dataclass(frozen=True, eq=False)
class PretrainedVectors:
    """`vectors`, `counts` and `rows` go by the model's vocabulary. Queries need only `constants`
    and `centre`, which are all that a compact model keeps."""

    constants: PretrainedConstants
    centre: np.ndarray
    vectors: np.ndarray  # for a new word, what the given n-grams make of it, or else the centre
    counts: np.ndarray  # 0 for a new word
    rows: np.ndarray  # the word's place among the given ones; -1 if none is spelt just so
    others: KeyedVectors  # the given words that the vocabulary lacks, and any n-grams

    @classmethod
    def of(cls, given: KeyedVectors, vocabulary: Vocabulary) -> "PretrainedVectors":
        if all(word == word.lower() for word in map(str, vocabulary.words)):
            given = _for_lower_case(given)
        rows = matched_rows(given, vocabulary.words, vocabulary.counts)
        counts, table = word_counts(given), given.vectors
        if not has_counts(given) and _tell_nothing(counts, rows, vocabulary.counts):
            counts = np.ones_like(counts)
            np.add.at(counts, rows[rows >= 0], vocabulary.counts[rows >= 0])
        centre = table.mean(axis=0, dtype=np.float64).astype(np.float32) * (len(table) > 2)
        length = np.median(row_lengths(table[rows[rows >= 0]] - centre))
        constants = PretrainedConstants(
            len(given), float(counts.sum(dtype=float)), 1, float(length)
        )
        others = KeyedVectors._from_arrays(given._words, table, counts, given._subwords)
        return cls(constants, centre, table[:0], counts[:0], rows[:0], others).extended(vocabulary)

    def extended(self, vocabulary: Vocabulary) -> "PretrainedVectors":
        """For a vocabulary that has grown at its end."""
        words, others = vocabulary.words[len(self.rows) :], self.others
        finder, size = Finder(others), len(self.centre)
        require_memory(
            8 * size * (len(others) + len(vocabulary)),
            "give fewer pretrained words, as limit= does when KeyedVectors loads a file",
        )
        found = np.array([finder.row(word) for word in words], np.int64)
        exact = np.array([finder.exact(word) >= 0 for word in words], bool)
        vectors, counts = np.tile(self.centre, (len(words), 1)), np.zeros(len(words), np.int64)
        given = found >= 0
        vectors[given], counts[given] = others.vectors[found[given]], self._counts[found[given]]
        if subwords := others._subwords:
            guessed = ~given & np.array([subwords.covers(word) for word in words], bool)
            vectors[guessed] = subwords.vectors(list(compress(words, guessed)), size)
        rows = np.full(len(words), -1)
        rows[exact] = self._other_rows()[found[exact]]
        left = np.ones(len(others), bool)
        left[found[exact]] = False
        rest = list(compress(others, left)), others.vectors[left], self._counts[left], subwords
        return replace(
            self,
            constants=replace(self.constants, text_tokens=int(vocabulary.counts.sum())),
            vectors=np.concatenate([self.vectors, vectors]),
            counts=np.concatenate([self.counts, counts]),
            rows=np.concatenate([self.rows, rows]),
            others=KeyedVectors._from_arrays(*rest),
        )

    def given(self, vocabulary: Vocabulary) -> KeyedVectors:
        """The vectors as they came."""
        own = np.flatnonzero(self.rows >= 0)
        order = np.argsort(np.append(self.rows[own], self._other_rows()))
        words = [vocabulary.words[word] for word in own.tolist()] + self.others._words
        return KeyedVectors._from_arrays(
            [words[row] for row in order.tolist()],
            np.concatenate([self.vectors[own], self.others.vectors])[order],
            np.append(self.counts[own], self._counts)[order],
            self.others._subwords,
        )

    @property
    def _counts(self) -> np.ndarray:
        assert self.others._counts is not None
        return self.others._counts

    def _other_rows(self) -> np.ndarray:
        taken = self.rows[self.rows >= 0]
        return np.delete(np.arange(len(taken) + len(self.others)), taken)

    def directions(self, words: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Of the vocabulary's words, from the centre. Zeros for those that have no vector."""
        return with_length(self.vectors[words] - self.centre)

    # The read-out

    def placed(self, learned: np.ndarray, uses: np.ndarray, freeze: bool) -> np.ndarray:
        """The vocabulary's vectors in the given space, from those learned and the text's counts."""
        constants, given, is_given = self.constants, self.directions(), self.counts > 0
        moves = constants.novelties(uses, self.counts)
        is_blank = ~is_given & ~given.any(axis=1)
        moves[is_blank] = 1
        moves[~learned.any(axis=1) & ~is_blank] = 0
        if freeze:
            moves[is_given] = 0
        learned = _aligned(with_length(learned), given, is_given)
        learned -= given
        learned *= moves[:, None]
        learned += given
        lengths = np.where(is_blank, constants.length, row_lengths(self.vectors - self.centre))
        placed = with_length(learned, out=learned)
        placed *= lengths[:, None]
        placed += self.centre
        placed[moves == 0] = self.vectors[moves == 0]
        return placed

    def word_vectors(self, vocabulary: Vocabulary, placed: np.ndarray) -> KeyedVectors:
        """The vocabulary's words and then the others, with both texts' counts added up."""
        others, table = self.others, np.concatenate([placed, self.others.vectors])
        others._rows = table[len(placed) :]  # the same numbers, so that they are held once
        counts = np.append(self.counts + vocabulary.counts, self._counts)
        words = vocabulary.words + others._words
        return KeyedVectors._from_arrays(words, table, counts, others._subwords)

    # Files

    def without_tables(self) -> "PretrainedVectors":
        nothing = self.vectors[:0], self.counts[:0]
        others = KeyedVectors._from_arrays([], *nothing)
        return PretrainedVectors(self.constants, self.centre, *nothing, self.rows[:0], others)

    def contents(self, others_in_wv: bool) -> Contents:
        tensors = {f"start.{name}": getattr(self, name) for name in _TABLES}
        if not others_in_wv:
            tensors |= {_OTHERS + name: it for name, it in self.others._tensors().items()}
        return {"start": asdict(self.constants)}, tensors

    @classmethod
    def from_stored(cls, stored: Stored, words: int, size: int, wv: Any) -> "PretrainedVectors":
        """`wv` is the file's own, or None."""
        with stored.describing():
            constants = PretrainedConstants(**stored.metadata["start"])
        kept = 0 if stored.is_compact else words
        centre = stored.tensor("start.centre", np.float32, (size,))
        vectors = stored.tensor("start.vectors", np.float32, (kept, size))
        counts, rows = (stored.tensor(f"start.{n}", np.int64, (kept,)) for n in ("counts", "rows"))
        if wv is not None and (wv._counts is None or len(wv) < words):
            raise stored.damaged("its word vectors lack counts or words")
        if stored.is_compact:
            return cls(constants, centre, vectors, counts, rows, wv).without_tables()
        tensors = {
            name.removeprefix(_OTHERS): tensor
            for name, tensor in stored.tensors.items()
            if name.startswith(_OTHERS)
        }
        if tensors or wv is None:
            others = KeyedVectors._from_stored(replace(stored, tensors=tensors))
        else:
            rest = wv._words[words:], wv.vectors[words:], wv._counts[words:], wv._subwords
            others = KeyedVectors._from_arrays(*rest)
        taken = rows[rows >= 0]
        if (
            (others.vector_size, others.vectors.dtype) != (size, np.float32)
            or others._counts is None
            or len(np.unique(taken)) + len(others) != constants.words
            or taken.max(initial=0) >= constants.words
        ):
            raise stored.damaged("its pretrained vectors do not fit its words")
        return cls(constants, centre, vectors, counts, rows, others)


_TABLES = ("centre", "vectors", "counts", "rows")


def _for_lower_case(given: KeyedVectors) -> KeyedVectors:
    """In lower-cased text, "paris" stands for "Paris" too. Cased vectors often hold a poor "paris",
    learned from slips, far below "Paris". Such a word gets the two directions' mean by their
    counts, and the place of the commoner."""
    index, cased = given.key_to_index, Finder(given).cased
    pairs = [(index[word], row) for word, row in cased.items() if index.get(word, -1) > row]
    if not pairs:
        return given
    (lower, upper), table, counts = np.array(pairs).T, given.vectors, word_counts(given)
    order = np.arange(len(given))
    order[lower], order[upper] = upper, lower
    mixed = sum(with_length(table[rows]) * counts[rows, None] for rows in (lower, upper))
    vectors, new_counts = table[order], counts[order]
    vectors[upper] = with_length(np.asarray(mixed)) * row_lengths(table[upper])[:, None]
    new_counts[upper] += counts[upper]
    words = [given._words[row] for row in order.tolist()]
    own_counts = new_counts if has_counts(given) else None
    return KeyedVectors._from_arrays(words, vectors, own_counts, given._subwords)


def _tell_nothing(counts: np.ndarray, rows: np.ndarray, uses: np.ndarray) -> bool:
    """Whether the text's commonest words are no commoner than others by `counts`, as happens when
    those were guessed from a file in alphabetical order."""
    commonest = rows[rows >= 0][np.argsort(-uses[rows >= 0], kind="stable")[:50]]
    return bool(np.median(counts[commonest]) <= np.quantile(counts, 0.8))


def _aligned(learned: np.ndarray, given: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """`learned`, shifted and rotated to lie nearest `given` in the shared rows (Procrustes)."""
    shared = shared & learned.any(axis=1)
    if np.count_nonzero(shared) < 2:
        return learned
    own, theirs = learned[shared].astype(np.float64), given[shared].astype(np.float64)
    own_mean, their_mean = own.mean(axis=0), theirs.mean(axis=0)
    # Training began in the given space, so directions that few words fix stay as they are.
    left, _, right = np.linalg.svd((own - own_mean).T @ theirs + np.eye(len(own_mean)))
    # Cutting to 14 bits keeps BLAS's rounding, which depends on its threads, out of the result.
    rotation = np.round(left @ right * 2**14) / 2**14
    return np.asarray((learned - own_mean) @ rotation + their_mean, np.float32)
