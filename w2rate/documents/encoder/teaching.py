"""Fits vectors for words and pairs, so that their sums point where a teacher's vectors do."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...files.tensor_file import Stored
from ...util.checks import check_float
from ...util.lengths import row_lengths, with_length
from .encoder import Bags
from .recipe import length_share
from .weights import damped

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

RIDGE = 0.05  # of rows at length 1
# How far each kind of vector is free to move: a word's by its importance to this power.
IMPORTANCE_POWER, PAIR_FREEDOM = 0.25, 0.4
ROUNDS, STEPS = 2, 12
TITLES_OWN_SHARE, ABSTRACTS_OWN_SHARE = 0.25, 0.5
VECTOR_SHARE = 0.7  # of a search's score, as taught vectors know more than the words do
_TEXTS_STUDIED = 20_000


def own_share(mean_words: float) -> float:
    """A long text says enough for the model's own vectors to be as good as a teacher's."""
    return TITLES_OWN_SHARE + length_share(mean_words) * (ABSTRACTS_OWN_SHARE - TITLES_OWN_SHARE)


@dataclass(frozen=True, eq=False)
class Taught:
    """What is kept of a teacher. It does not depend on training, which may go on without it."""

    words: np.ndarray  # those of the sample
    vectors: np.ndarray  # theirs, and then those of the pairs
    doubts: np.ndarray  # for each of `words`, from 0 if the sample fixes its vector to 1
    own_share: float  # of a cosine, that comes from the model's own vectors

    @classmethod
    def fitted(
        cls, bags: Bags, answers: np.ndarray, importance: np.ndarray, size: int, own_share: float
    ) -> "Taught":
        """By ridge regression. `bags` are the sample's, and `importance` goes by word."""
        from scipy.sparse import diags

        words = np.unique(bags.words.indices)
        if not len(words):
            raise ValueError("the texts that the teacher was asked about have no known word")
        texts = _joined(Bags(bags.words[:, words], bags.pairs))
        freedom = np.full(texts.shape[1], PAIR_FREEDOM, np.float32)
        freedom[: len(words)] = importance[words] ** IMPORTANCE_POWER
        texts = texts @ diags(freedom)
        targets = _principal(answers, size)
        lengths = np.sqrt(np.asarray(texts.power(2).sum(axis=1)).ravel())
        vectors = np.zeros((texts.shape[1], targets.shape[1]), np.float32)
        for round_ in range(ROUNDS):
            if round_:  # only directions matter, so each text is scaled to what it sums to
                lengths = row_lengths(texts @ vectors)
                lengths /= np.median(lengths)
            texts = (diags(answers.any(axis=1) / lengths.clip(0.1)) @ texts).astype(np.float32)
            evidence = np.asarray(texts.power(2).sum(axis=0)).ravel()
            _solve(texts, targets, evidence, vectors)
        doubts = RIDGE / (RIDGE + evidence[: len(words)])
        vectors *= freedom[:, None]
        return cls(words.astype(np.int32), vectors, doubts.astype(np.float32), own_share)

    def joined(self, own: np.ndarray, documents: Bags) -> tuple[np.ndarray, np.ndarray]:
        """The parts of words and of pairs in a text's sum, given the words' own vectors."""
        count, size = own.shape
        step = -(-documents.words.shape[0] // _TEXTS_STUDIED)
        texts = _joined(Bags(*(None if it is None else it[::step] for it in documents)))
        taught = np.zeros((texts.shape[1], self.vectors.shape[1]), np.float32)
        taught[self.words], taught[count:] = np.split(self.vectors, [len(self.words)])
        own_sums, sums = texts[:, :count] @ own, texts @ taught
        # What the sample leaves open of a word is guessed from its own vector.
        weights = 1 / row_lengths(sums).clip(np.median(row_lengths(sums)) / 10)[:, None]
        gram = (own_sums * weights).T @ (own_sums * weights)
        gram += np.eye(size, dtype=np.float32) * (0.1 * np.trace(gram) / size + 1e-12)
        guess = np.linalg.solve(gram, (own_sums * weights**2).T @ sums)
        doubts = np.ones((count, 1), np.float32)
        doubts[self.words, 0] = self.doubts
        taught[:count] += doubts * (own @ guess)
        sums = texts @ taught
        # Both kinds side by side, cut down to the directions along which the documents lie.
        scales = [
            np.float32(share**0.5 / np.median(row_lengths(each[each.any(axis=1)])))
            for share, each in ((self.own_share, own_sums), (1 - self.own_share, sums))
        ]
        both = with_length(np.hstack([own_sums * scales[0], sums * scales[1]]))
        axes = _axes(both, size)
        parts = taught @ (axes[size:] * scales[1])
        parts[:count] += own @ (axes[:size] * scales[0])
        return parts[:count], parts[count:]

    def renumbered(self, new_ids: np.ndarray, pairs: np.ndarray) -> "Taught | None":
        """For the words that have a new id, if any do, and the pairs at these places."""
        words, places = np.unique(new_ids[self.words], return_index=True)
        words, places = words[words >= 0].astype(np.int32), places[words >= 0]
        vectors = self.vectors[np.append(places, pairs + len(self.words))]
        return Taught(words, vectors, self.doubts[places], self.own_share) if len(words) else None

    def tensors(self) -> dict[str, np.ndarray]:
        return {f"taught_{name}": getattr(self, name) for name in ("words", "vectors", "doubts")}

    @classmethod
    def from_stored(cls, stored: Stored, known: int, pairs: int) -> "Taught":
        words = stored.tensor("taught_words", np.int32, (None,))
        if not 0 <= words.min(initial=0) <= words.max(initial=0) < known:
            raise stored.damaged("it was taught words that it does not have")
        with stored.describing():
            share = check_float("own_share", stored.metadata["own_share"], 0, 1)
        vectors = stored.tensor("taught_vectors", np.float32, (len(words) + pairs, None))
        return cls(words, vectors, stored.tensor("taught_doubts", np.float32, words.shape), share)


def _joined(bags: Bags) -> "csr_matrix":
    """1 + log of the counts of words, and then of pairs."""
    from scipy.sparse import hstack

    return damped(hstack([each for each in bags if each is not None], "csr"))


def _axes(rows: np.ndarray, size: int) -> np.ndarray:
    """As columns, the directions along which `rows` lie most."""
    return np.asarray(
        np.linalg.eigh((rows.T @ rows).astype(np.float64))[1][:, ::-1][:, :size], np.float32
    )


def _principal(answers: np.ndarray, size: int) -> np.ndarray:
    """What all the answers share tells no two texts apart."""
    centred = answers - answers.mean(axis=0)
    return with_length(centred @ _axes(centred, size))


def _solve(texts: "csr_matrix", targets: np.ndarray, evidence: np.ndarray, x: np.ndarray) -> None:
    """Move `x` to the least of |texts @ x - targets|^2 + RIDGE |x|^2, by conjugate gradients."""
    back, scale = texts.T.tocsr(), (1 / (evidence + RIDGE)).astype(np.float32)[:, None]
    residual = back @ (targets - texts @ x) - RIDGE * x
    way = residual * scale
    size = np.vdot(residual, way)
    for _ in range(STEPS):
        if size < 1e-12:
            return
        change = back @ (texts @ way) + RIDGE * way
        step = size / np.vdot(way, change)
        x += step * way
        residual -= step * change
        scaled = residual * scale
        size, before = np.vdot(residual, scaled), size
        way = scaled + size / before * way
