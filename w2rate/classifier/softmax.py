"""The classifier's network: a table of rows, their weighted sum, and a score for each class."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels._kernels import padded_size
from ..training.loop import Job, Tally
from ..training.schedule import Schedule
from ..util.resources import aligned_zeros
from ._classify import Loss, Worker
from .features import Documents
from .sparse import SparseTable, row_classes

# The constant input whose weights are the biases. At 1 they would swing with every sample.
BIAS_INPUT = 0.1
# The length of a class's first weights. New rows start at zero, so that a bigram adds nothing
# until it is learned, and these must break the symmetry.
OUTPUT_LENGTH = 1.0
_CHUNK_FLOATS = 1 << 20


@dataclass(frozen=True, eq=False)
class Network:
    """`table` has a row for each feature. `output` has a row for each class: weights for the sum
    of rows, then for the bias and the extras. Zeros pad both.

    In a `direct` network the table's columns are the classes' scores, so that sum has no weights.
    Scores go through a softmax, or if they are `independent` each through a sigmoid.
    """

    table: Any  # an array, or in a compact classifier a Quantised, or a SparseTable
    output: np.ndarray
    bias_input: float = BIAS_INPUT
    direct: bool = False
    independent: bool = False

    @staticmethod
    def shapes(rows: int, size: int | None, classes: int, extras: int) -> list[tuple[int, int]]:
        """With no `size`, those of a direct network."""
        weighted = padded_size(size) if size else 0
        return [(rows, padded_size(size or classes)), (classes, weighted + padded_size(1 + extras))]

    @classmethod
    def initial(
        cls, rows: int, size: int | None, classes: int, extras: int, seed: int, independent: bool
    ) -> "Network":
        table, output = map(aligned_zeros, cls.shapes(rows, size, classes, extras))
        if size:
            draws = np.random.default_rng([seed, 0]).standard_normal((classes, size), np.float32)
            if not independent:
                draws -= draws.mean(axis=0)  # a softmax ignores what the classes share
            output[:, :size] = OUTPUT_LENGTH * draws / np.linalg.norm(draws, axis=1, keepdims=True)
        return cls(table, output, direct=not size, independent=independent)

    @property
    def width(self) -> int:
        """That of the sum of rows."""
        return padded_size(len(self.output)) if self.direct else int(self.table.shape[1])

    @property
    def bias_column(self) -> int:
        return 0 if self.direct else self.width

    def probabilities(self, documents: Documents) -> np.ndarray:
        chances = np.empty((len(documents), len(self.output)), np.float32)
        if not Worker(self, documents).predict(chances):
            raise FloatingPointError("the classifier's weights are not finite: fit it again")
        return chances


@dataclass(frozen=True, eq=False)
class Objective:
    """What is learned, and how. Document i's classes are those between two `label_offsets`."""

    loss: Loss
    classes: int
    labels: np.ndarray
    label_offsets: np.ndarray
    weights: np.ndarray | None = None
    dropout: float = 0.0
    output_pace: float = 1.0  # the share of the rate that the weights for the sum of rows take
    frozen_rows: int = 0

    @property
    def documents(self) -> int:
        return len(self.label_offsets) - 1

    def without(self, documents: np.ndarray) -> "Objective":
        """With no weight on those."""
        weights = np.ones(self.documents) if self.weights is None else self.weights.copy()
        weights[documents] = 0
        return replace(self, weights=weights)

    def matrix(self) -> Any:
        """A sparse one, with a 1 for each document and class of it."""
        from scipy.sparse import csr_array

        marks, shape = np.ones(len(self.labels), "f"), (self.documents, self.classes)
        return csr_array((marks, self.labels, self.label_offsets), shape)

    @cached_property
    def priors(self) -> np.ndarray:
        """The weighted share of documents that each class has, kept off 0 and 1."""
        counts = np.diff(self.label_offsets)
        weights = np.ones(len(counts)) if self.weights is None else self.weights
        sums = np.bincount(self.labels, np.repeat(weights / weights.mean(), counts), self.classes)
        return np.asarray((sums + 0.5) / (len(counts) + 1))

    def blind_scores(self) -> np.ndarray:
        """The scores of a model that reads nothing. A softmax soon finds its own."""
        if self.loss == Loss.LOGISTIC:
            return np.asarray(np.log(self.priors / (1 - self.priors)))
        if self.loss == Loss.SOFTMAX:
            return np.zeros(self.classes)
        # A few documents favour some classes by chance, and the bias would then outweigh the few
        # features that a new text shares with them. Keep only the excess over twice what chance
        # gives to the chi-squared statistic.
        gaps = self.priors - self.priors.mean()
        evidence = self.documents * self.classes * (gaps @ gaps) / (2 * (self.classes - 1))
        return np.asarray(2 * (self.priors - gaps / max(evidence, 1)) - 1)

    def blind_loss(self) -> float:
        """The mean loss of the best such model."""
        yes, no = self.priors, 1 - self.priors
        if self.loss == Loss.LOGISTIC:
            return float(-yes @ np.log(yes) - no @ np.log(no))
        return float(2 * yes @ no) if self.loss == Loss.HINGE else math.log(self.classes)


class DocumentJob(Job):
    """Chunks of shuffled documents, at a rate that falls evenly from `alpha` to zero."""

    unit = "documents"

    def __init__(
        self,
        network: Network,
        documents: Documents,
        objective: Objective,
        *,
        alpha: float,
        threads: int,
        seed: int,
    ) -> None:
        self._objective, self._alpha = objective, alpha
        self.size = len(documents)
        is_sparse = isinstance(network.table, SparseTable)
        width = row_classes(objective.classes) if is_sparse else network.width
        floats = len(documents.rows) * width // self.size + network.output.size
        self._chunk_size = max(1, _CHUNK_FLOATS // floats)
        self.chunk_count = -(-self.size // self._chunk_size)
        self.threads = min(threads, self.chunk_count)
        self._workers = [Worker(network, documents) for _ in range(self.threads)]
        self._untrained_loss = objective.blind_loss()
        self._random = np.random.default_rng([seed, 1])  # a classifier's run is never resumed

    def shuffle(self, schedule: Schedule) -> None:
        self._order = self._random.permutation(self.size)
        self._seeds = self._random.integers(2**63, size=self.chunk_count)
        if self._objective.weights is not None:
            # A heavy document takes more steps, as longer ones would overshoot. Evenly spaced
            # marks give each its expected number, rounded up or down. They fall on shuffled rows,
            # or labels that take turns could keep step with them.
            rows = self._random.permutation(self.size)
            ends = self._objective.weights[rows].cumsum()
            marks = (self._order + self._random.random()) * (ends[-1] / self.size)
            self._order = rows[ends[:-1].searchsorted(marks, "right")]

    def train_chunk(self, thread: int, turn: int, schedule: Schedule) -> Tally:
        start = turn * self._chunk_size
        order = self._order[start : start + self._chunk_size]
        first, last = (
            self._alpha * schedule.rate(at / self.size) for at in (start, start + len(order))
        )
        loss = self._workers[thread].learn(
            order, self._objective, first, last, int(self._seeds[turn])
        )
        return Tally(loss, len(order), 0, len(order) * self._untrained_loss)

    def cure(self, schedule: Schedule) -> str:
        return f"Lower alpha, which was {self._alpha:g}."
