"""What pretrained vectors change in a Doc2Rate: its first rows, and what texts are sums of.

`wv` stays in the given space. Telling documents apart needs more freedom than that, so texts are
sums of the vectors that the model would otherwise have as `wv`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ...files.tensor_file import Stored
from ...text.vocabulary import Vocabulary
from ...training.pretrained import PretrainedVectors
from ...util.lengths import row_lengths, with_length
from ...vectors.keyed import KeyedVectors
from ...vectors.matching import Finder
from .families import Families, is_punctuation
from .weights import Weights, pooled

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# A rare word's random row starts short, as it is only noise. A given one starts at least this long.
LEAST_LENGTH = 0.03
# A new word keeps this much of its random row, to be told from the words around it.
OWN_PART = 1.0


class Learned(Protocol):
    """What a model has learned, and where it began."""

    settings: Any
    start: PretrainedVectors | None
    vocabulary: Vocabulary
    families: Families
    weights: Weights


def start_rows(state: Learned, passages: "csr_matrix", first: int) -> None:
    """Point the rows from `first` on as their families' given vectors do, or else as the passages
    do that hold them."""
    start, weights, families = state.start, state.weights, state.families.of_word
    assert start
    size, words = len(start.centre), np.flatnonzero(families >= 0)
    directions = np.zeros((len(weights.rows), size), np.float32)
    uses = state.vocabulary.counts[words, None]
    np.add.at(directions, families[words], start.directions(words) * uses)
    with_length(directions, out=directions)
    is_new = np.count_nonzero(directions, axis=1) == 0
    texts = pooled(passages, directions * weights.importance[:, None])
    texts -= texts.mean(axis=0) * (first == 0)  # a few added ones may have only one topic
    directions[is_new] = with_length(passages[:, is_new].T.astype(np.float32) @ texts)
    rows, directions, is_new = weights.rows[first:, :size], directions[first:], is_new[first:]
    lengths = np.maximum(row_lengths(rows), np.where(is_new, 0, LEAST_LENGTH))
    directions[is_new] += with_length(rows[is_new], OWN_PART)
    rows[:] = with_length(directions) * lengths[:, None]
    if state.settings.freeze:  # AdaGrad's steps are then 0
        frozen = families[start.counts > 0]
        weights.squares[frozen[frozen >= first]] = np.inf


@dataclass(frozen=True, eq=False)
class Parts:
    """Each word's part in a text's sum."""

    wv: KeyedVectors
    centre: np.ndarray  # of the given vectors
    words: Any  # the vocabulary's parts, which may be quantised
    mapping: np.ndarray  # from a given vector's direction to its part, for any other word

    @classmethod
    def of(cls, state: Learned, words: np.ndarray) -> "Parts":
        start, families, uses = state.start, state.families.of_word, state.vocabulary.counts
        assert start
        learned = state.weights.word_vectors(families, len(start.centre))
        placed = start.placed(learned, uses, state.settings.freeze)
        # A ridge regression, which leaves alone the directions that few words fix.
        given, prior = start.directions() * (families >= 0)[:, None], np.eye(len(start.centre))
        mapping = np.linalg.solve(given.T @ given + prior, given.T @ with_length(words) + prior)
        # The other words get the length of the collection's rare ones.
        rare = np.flatnonzero((families >= 0) & (uses <= np.quantile(uses[families >= 0], 0.25)))
        mapped = row_lengths(given[given.any(axis=1)] @ mapping)
        mapping *= np.median(row_lengths(words[rare])) / (np.median(mapped) if len(mapped) else 1)
        wv = start.word_vectors(state.vocabulary, placed)
        return cls(wv, start.centre, words, mapping.astype(np.float32))

    def extended(self, state: Learned, words: np.ndarray, kept: np.ndarray) -> "Parts":
        """For a state with the `kept` words and then new ones, given its parts. In `wv`, a word
        that was not given takes its family's vector, or else the direction of its documents."""
        start, known = state.start, len(kept)
        assert start
        families, old = state.families.of_word[known:], self.wv.vectors[kept]
        rows = state.weights.word_vectors(families, len(self.centre))
        added = self.centre + with_length(rows, start.constants.length)
        for word in np.flatnonzero(families >= 0).tolist():
            if (relative := state.families.members(families[word])[0]) < known:
                added[word] = old[relative]
        has_own = start.directions(slice(known, None)).any(axis=1)
        added[has_own] = start.vectors[known:][has_own]
        wv = start.word_vectors(state.vocabulary, np.concatenate([old, added]))
        return replace(self, wv=wv, words=words)

    def sums_of(self, tokens: dict[int, list[Any]], texts: int) -> np.ndarray:
        """A row for each text, given the tokens outside the vocabulary of those that have any."""
        sums = np.zeros((texts, len(self.centre)), np.float32)
        uses = Counter((row, token) for row, own in tokens.items() for token in own)
        if uses:
            rows, others = zip(*uses, strict=True)
            damped = 1 + np.log(list(uses.values()), dtype=np.float32)
            np.add.at(sums, list(rows), damped[:, None] * self.of_others(others))
        return sums

    def of_others(self, tokens: Sequence[Any]) -> np.ndarray:
        """Zeros for one that has no vector."""
        rows = np.array([self._finder.row(token) for token in tokens], np.int64)
        vectors = np.tile(self.centre, (len(tokens), 1))
        vectors[rows >= 0] = self.wv._table()[rows[rows >= 0]]
        if subwords := self.wv._subwords:
            unseen = [i for i in np.flatnonzero(rows < 0).tolist() if subwords.covers(tokens[i])]
            vectors[unseen] = subwords.vectors([tokens[i] for i in unseen], len(self.centre))
        parts = with_length(vectors - self.centre) @ self.mapping
        parts[list(map(is_punctuation, tokens))] = 0
        recased = (rows >= 0) & (rows < len(self.words))
        parts[recased] = self.words[rows[recased]]
        return np.asarray(parts)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.wv)

    def tensors(self) -> dict[str, np.ndarray]:
        return {"word_parts": self.words, "part_mapping": self.mapping}

    @classmethod
    def from_stored(cls, stored: Stored, wv: KeyedVectors, words: int) -> "Parts":
        size = wv.vector_size
        return cls(
            wv,
            stored.tensor("start.centre", np.float32, (size,)),
            stored.tensor("word_parts", np.float32, (words, size)),
            stored.tensor("part_mapping", np.float32, (size, size)),
        )
