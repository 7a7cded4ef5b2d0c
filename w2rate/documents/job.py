"""Doc2Rate's work for the run loop: chunks of shuffled passages."""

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


class PassageJob(Job):
    def __init__(
        self, passages: "csr_matrix", weights: Weights, recipe: Recipe, alpha: float, threads: int
    ) -> None:
        self._count, self._alpha = passages.shape[0], alpha
        self.size = int(passages.data.sum())
        self.has_lesson = 1 < self._count < self.size  # two passages, and one of several words
        self.chunk_count = -(-self._count // _CHUNK_PASSAGES)
        self.threads = min(threads, self.chunk_count)
        arrays = (
            passages.indptr.astype(np.int64),
            np.asarray(passages.indices, np.int32),
            passages.data,
        )
        self._learners = [
            Learner(*arrays, weights, recipe, LONGEST_PASSAGE) for _ in range(self.threads)
        ]

    def shuffle(self, schedule: Schedule) -> None:
        # Epochs are numbered over all runs, so that two runs equal one long one.
        random = np.random.default_rng([schedule.seed[0], schedule.seed[-1] + schedule.epoch, 1])
        self._chunks = np.array_split(random.permutation(self._count), self.chunk_count)
        self._seeds = random.integers(2**63, size=self.chunk_count).tolist()

    def train_chunk(self, thread: int, turn: int, schedule: Schedule) -> Tally:
        learner = self._learners[thread]
        loss, samples, guessing = learner.train(self._chunks[turn], self._alpha, self._seeds[turn])
        return Tally(loss, samples, 0 if turn else self.size, guessing)

    def cure(self, schedule: Schedule) -> str:
        return f"Lower alpha, which was {self._alpha:g}, and start again with fit()."

    def explain_no_samples(self, words: int) -> str:
        return "the documents are too few and too short. Give more, or raise epochs."
