"""Doc2Rate's work for the run loop: chunks of shuffled passages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from ..training.loop import Job, Tally
from ..training.schedule import Schedule
from .encoder._learn import Learner
from .encoder.recipe import LONGEST_PASSAGE, Recipe
from .encoder.weights import Weights

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# A chunk's first passages have few others to be told from, so it is several times the negatives.
_CHUNK_PASSAGES = 512
# A thread merges its copies after this many chunks. A row is worth one if they use it this often.
_CHUNKS_TO_MERGE, _USES_TO_COPY, _COPIED_FLOATS = 8, 8, 1 << 20


class PassageJob(Job):
    def __init__(
        self, passages: "csr_matrix", weights: Weights, recipe: Recipe, alpha: float, threads: int
    ) -> None:
        self._count, self._alpha = passages.shape[0], alpha
        self.size = int(passages.data.sum())
        self.has_lesson = 1 < self._count < self.size  # two passages, and one of several words
        self.chunk_count = -(-self._count // _CHUNK_PASSAGES)
        self.chunk_count += self.chunk_count % 2 * (self.chunk_count > 1)  # or a thread would idle
        self.threads = min(threads, self.chunk_count)
        arrays = (
            passages.indptr.astype(np.int64),
            np.asarray(passages.indices, np.int32),
            passages.data,
        )
        between = min(_CHUNKS_TO_MERGE * _CHUNK_PASSAGES, self._count // self.threads)
        copies = _copies(passages, weights, between * (self.threads > 1))
        self._learners = [
            Learner(*arrays, weights, recipe, LONGEST_PASSAGE, *copies) for _ in range(self.threads)
        ]

    def shuffle(self, schedule: Schedule) -> None:
        # Epochs are numbered over all runs, so that two runs equal one long one.
        random = np.random.default_rng([schedule.seed[0], schedule.seed[-1] + schedule.epoch, 1])
        self._chunks = np.array_split(random.permutation(self._count), self.chunk_count)
        self._seeds = random.integers(2**63, size=self.chunk_count).tolist()

    def train_chunk(self, thread: int, turn: int, schedule: Schedule) -> Tally:
        learner = self._learners[thread]
        loss, samples, guessing = learner.train(self._chunks[turn], self._alpha, self._seeds[turn])
        if learner.unmerged == _CHUNKS_TO_MERGE:
            learner.merge()
        return Tally(loss, samples, 0 if turn else self.size, guessing)

    @contextmanager
    def working(self, thread: int) -> Iterator[None]:
        try:
            yield
        finally:
            self._learners[thread].merge()

    def cure(self, schedule: Schedule) -> str:
        return f"Lower alpha, which was {self._alpha:g}, and start again with fit()."

    def explain_no_samples(self, words: int) -> str:
        return "the documents are too few and too short. Give more, or raise epochs."


def _copies(passages: "csr_matrix", weights: Weights, between: int) -> tuple[np.ndarray, ...]:
    """The families that each thread copies, and each family's place among them, or -1. It trains
    on `between` passages from one merge to the next."""
    count, width = weights.rows.shape
    spread = np.bincount(passages.indices, minlength=count) if between else np.zeros(0)
    common = np.flatnonzero(spread * between >= _USES_TO_COPY * passages.shape[0])
    copied = np.sort(common[np.argsort(-spread[common], kind="stable")[: _COPIED_FLOATS // width]])
    slots = np.full(count, -1, np.int32)
    slots[copied] = np.arange(len(copied))
    return copied.astype(np.int32), slots
