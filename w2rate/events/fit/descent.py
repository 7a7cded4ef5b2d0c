"""Fits a network by Adam, for as long as held-back examples gain.

Threads step the same weights without locks. Each keeps its own moments and running mean.
"""

from typing import NamedTuple

import numpy as np

from ...kernels._kernels import padded_size
from ...util.resources import aligned_copy
from ...util.threads import for_each
from ..network import Network
from ._descent import Judge, Stepper

_PATIENCE = 2
# A step is taken from weights that the other threads have moved since, so they must be few.
_MOST_THREADS, _FEWEST_BATCHES_EACH = 4, 32


class Task:
    """Examples by number."""

    judge: Judge
    batch: int
    rate: float
    decay: float = 0.0  # of the weights at each step, in units of the rate
    dropout: float = 0.0  # of the hidden layer
    least_gain: float = 1e-3  # in the mean loss, for which a later epoch is preferred

    def begin_epoch(self, network: Network, random: np.random.Generator) -> None:
        """Called with the running mean."""


class Fit(NamedTuple):
    network: Network
    epochs: int
    gains: np.ndarray  # of each held-back example, over the network that it started from


class Descent:
    """A network as it learns, in the kernels' flat and padded form."""

    def __init__(
        self, task: Task, start: Network, threads: int, random: np.random.Generator
    ) -> None:
        self._task, self._start, self._random = task, start, random
        self._shape = len(start.first), start.first.shape[1], padded_size(start.outputs)
        second = np.pad(start.second, ((0, 0), (0, self._shape[2] - start.outputs)))
        self._mean = np.append(start.first, second)
        self._weights = aligned_copy(self._mean)
        self.steppers = [Stepper(task, self._shape, self._mean, random) for _ in range(threads)]

    @property
    def network(self) -> Network:
        """The running mean."""
        return self.as_network(self._mean)

    def as_network(self, weights: np.ndarray) -> Network:
        first, second = np.split(weights, [self._start.first.size])
        second = second.reshape(-1, self._shape[2])[:, : self._start.outputs]
        return Network(first.reshape(self._shape[:2]).copy(), second.copy())

    def learn(self, rows: np.ndarray) -> None:
        """An epoch."""
        parts = np.array_split(self._random.permutation(rows), len(self.steppers))
        seeds = self._random.integers(2**63, size=len(parts)).tolist()

        def work(at: int) -> None:
            batches = -(-len(parts[at]) // self._task.batch)
            self.steppers[at].learn(self._weights, parts[at], batches, seeds[at])

        for_each(work, range(len(parts)), len(parts))
        self._mean = np.mean([stepper.mean for stepper in self.steppers], axis=0)

    def losses(self, rows: np.ndarray) -> np.ndarray:
        """Of each example, under the running mean."""
        parts = np.array_split(rows, len(self.steppers))

        def work(at: int) -> None:
            parts[at] = self.steppers[at].losses(self._mean, parts[at])

        for_each(work, range(len(parts)), len(parts))
        return np.concatenate(parts)


def descend(
    task: Task,
    start: Network,
    rows: np.ndarray,
    epochs: int,
    threads: int,
    random: np.random.Generator,
    held_back: np.ndarray | None = None,
) -> Fit:
    """With `held_back` examples, it returns the best epoch's network, which may be `start`."""
    threads = min(threads, _MOST_THREADS, max(len(rows) // task.batch // _FEWEST_BATCHES_EACH, 1))
    descent, held = (
        Descent(task, start, threads, random),
        rows[:0] if held_back is None else held_back,
    )
    task.begin_epoch(start, random)
    first = descent.losses(held)
    best = Fit(start, 0, np.zeros_like(first))
    for epoch in range(1, epochs + 1):
        descent.learn(rows)
        task.begin_epoch(descent.network, random)
        gains = first - descent.losses(held)
        if not len(held) or gains.mean() > best.gains.mean() + task.least_gain:
            best = Fit(descent.network, epoch, gains)
        elif epoch - best.epochs >= _PATIENCE:
            break
    return best
