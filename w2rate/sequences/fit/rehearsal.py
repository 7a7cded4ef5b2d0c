"""Teaches the targets of a further run's new tokens where they do not belong.

They meet only the new corpus's histories, and would otherwise outbid the right answer after any
other. So they are also scored after made-up histories of the earlier tokens, where all that they
can learn is to stay low. Nothing else learns from those.
"""

from dataclasses import replace

import numpy as np

from ..weights import BOUNDARY, FIRST_WORD, Weights

SURGE = 10  # a token is as good as new if its share of the events has grown this many times
MOST_MADE_UP = 3  # for each real event; and there are never more than the earlier events
FROZEN_SUM = 1e30


class Rehearsal:
    """`present` and `earlier` have each row's events in this corpus and in the others."""

    def __init__(self, weights: Weights, present: np.ndarray, earlier: np.ndarray) -> None:
        ratio = earlier.sum(dtype=np.float64) / max(present.sum(dtype=np.float64), 1)
        is_new = (
            present > earlier * max(1, SURGE / ratio) if ratio else np.zeros(len(present), bool)
        )
        is_new[:FIRST_WORD] = False
        self._new_rows, self._share = np.flatnonzero(is_new), min(ratio, MOST_MADE_UP)
        self._sums = weights.sums
        self._totals = np.where(is_new, 0, earlier).cumsum(dtype=np.float64)
        self.is_needed = bool(len(self._new_rows) and self._totals[-1])
        # The same tables, with sums of its own that let only the new rows move.
        frozen = np.full_like(weights.sums, FROZEN_SUM) if self.is_needed else weights.sums
        self.weights = replace(weights, sums=frozen)

    def stretch(self, events: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Tokens and flags to go with so many real events. The new rows get their present sums."""
        self.weights.sums[self._new_rows] = self._sums[self._new_rows]
        draws = np.random.default_rng(seed).random(round(events * self._share))
        tokens = self._totals.searchsorted(draws * self._totals[-1], "right")
        return np.append(BOUNDARY, tokens).astype(np.intc), np.ones(len(tokens), np.uint8)
