"""The probability of what comes next: the learned softmax, mixed with the counts.

`tokens` are rows, with a boundary first. Position t has read tokens[:t + 1], and guesses the next.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..files.quantised import dot_rows
from ..kernels._kernels import padded_size
from ._predict import PredictKernel
from .constants import Constants, Tuning
from .counts import Counts
from .weights import Weights

# Positions are scored in blocks of at most so many logits, and so many positions.
MOST_LOGITS, MOST_POSITIONS = 1 << 24, 256


class Predictor:
    """Threads may share it."""

    def __init__(
        self,
        weights: Weights,
        counts: Counts,
        constants: Constants,
        tuning: Tuning,
        log_prior: np.ndarray,
    ) -> None:
        self._columns = padded_size(len(log_prior))
        ages = constants.near_decay ** np.arange(constants.near_history, dtype=np.float64)
        recipes = zip(counts.tables, constants.count_recipes, strict=True)
        popularity = np.exp(log_prior).astype(np.float32)
        self.kernel = PredictKernel(
            weights=weights,
            constants=constants,
            tables=[table.rows(len(log_prior), *recipe) for table, recipe in recipes],
            ages=ages / ages.sum(),
            popularity=np.pad(popularity, (0, self._columns - len(log_prior))),
        )
        self._targets = weights.targets
        self._sharpness, self._shares = tuning.sharpness, np.array(tuning.shares)

    def shares(self, count_weight: float | None) -> np.ndarray:
        shares = self._shares
        return shares if count_weight is None else shares * (count_weight / shares.sum())

    def contexts(
        self, tokens: np.ndarray, positions: np.ndarray, size: int = MOST_POSITIONS
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of the rising `positions`, with the row that targets multiply at each."""
        walk, start = self.kernel.new_walk(), 0
        for first in range(0, len(positions), size):
            some = positions[first : first + size]
            yield some, self.kernel.contexts(tokens, some, start, walk)
            start = some[-1] + 1

    def _products(
        self, tokens: np.ndarray, positions: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same, times the targets, and padded with very low numbers. The next block overwrites
        them."""
        size = max(min(MOST_LOGITS // self._columns, MOST_POSITIONS, len(positions)), 1)
        buffer, count = np.empty((size, self._columns), np.float32), len(self._targets)
        for some, contexts in self.contexts(tokens, positions, size):
            logits = buffer[: len(some)]
            dot_rows(contexts, self._targets, logits[:, :count])
            logits[:, count:] = -1e30
            yield some, logits

    def logits(
        self, tokens: np.ndarray, positions: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same, with the bias of repeats: the learned logits."""
        for some, logits in self._products(tokens, positions):
            self.kernel.add_repeats(logits, tokens, some)
            yield some, logits

    def log_chances(
        self, tokens: np.ndarray, positions: np.ndarray, count_weight: float | None
    ) -> np.ndarray:
        """The log-probability of each position's next token."""
        shares, blocks = self.shares(count_weight), [np.zeros(0)]
        for some, logits in self.logits(tokens, positions):
            learned = self.kernel.learned(logits, tokens, some, self._sharpness)
            given, handed_out = self.kernel.counted(tokens, some) @ shares
            with np.errstate(divide="ignore"):
                logs = np.logaddexp(np.log(given), learned + np.log1p(-handed_out))
            blocks.append(np.minimum(logs, 0))
        return np.concatenate(blocks)

    def best(
        self,
        tokens: np.ndarray,
        positions: np.ndarray,
        count_weight: float | None,
        topn: int,
        exclude_seen: bool,
        words: list[Any],
    ) -> list[list[tuple[Any, float]]]:
        """For each position, the likeliest of `words`, with their probabilities."""
        if not topn:
            return [[] for _ in positions]
        terms = self._sharpness, self.shares(count_weight), min(topn, len(words)), exclude_seen
        guesses = []
        for some, logits in self._products(tokens, positions):
            guesses += self.kernel.best(logits, tokens, some, *terms, words)
        return guesses
