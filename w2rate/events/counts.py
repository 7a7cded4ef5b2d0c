"""The trends and the counted pairs, as arrays. compiled/_live.pyx keeps them current."""

from typing import NamedTuple

import numpy as np

from ..files.tensor_file import Stored
from ..sequences.weights import FIRST_WORD
from .compiled._live import MOST_NEAR_ITEMS, POOL_ITEMS, TREND_COUNT

_LEAST_WEIGHT = 0.01


class Counts(NamedTuple):
    """By an item's row. A weight or a total is two numbers: unfaded, then faded."""

    trends: np.ndarray
    times: np.ndarray  # of its first event and its last
    lengths: np.ndarray  # how many items came near each
    totals: np.ndarray
    items: np.ndarray  # those items, end to end
    weights: np.ndarray
    pool: np.ndarray
    clocks: np.ndarray  # the events counted, and those to come before the pool is drawn again

    def tensors(self) -> dict[str, np.ndarray]:
        return {f"counts.{name}": array for name, array in self._asdict().items()}

    @classmethod
    def from_stored(cls, stored: Stored, most_rows: int) -> "Counts":
        """Copies, as the compiled code trusts them and a mapped file can change."""

        def tensor(name: str, dtype: type, *shape: int | None) -> np.ndarray:
            return np.array(stored.tensor(f"counts.{name}", dtype, shape))

        lengths, items = tensor("lengths", np.int32, None), tensor("items", np.int32, None)
        rows = len(lengths)
        counts = cls(
            tensor("trends", np.float32, TREND_COUNT, rows),
            tensor("times", np.float64, rows, 2),
            lengths,
            tensor("totals", np.float32, rows, 2),
            items,
            tensor("weights", np.float32, len(items), 2),
            tensor("pool", np.int32, POOL_ITEMS),
            tensor("clocks", np.int64, 2),
        )
        listed = np.append(items, counts.pool)
        numbers = counts.trends, counts.totals, counts.weights
        if not (
            rows <= most_rows
            and 0 <= lengths.min(initial=0) <= lengths.max(initial=0) <= MOST_NEAR_ITEMS
            and lengths.sum() == len(items)
            and FIRST_WORD <= listed.min() <= listed.max() < rows
            and all(((table >= 0) & (table < 1e20)).all() for table in numbers)
            and (counts.weights[:, 0] >= _LEAST_WEIGHT).all()
        ):
            raise stored.damaged("its counts make no sense")
        return counts

    def kept(self, rows: np.ndarray, most_near: int) -> "Counts":
        """For a compact model: of the rising `rows` alone, each with its strongest pairs."""
        rows = rows[rows < len(self.lengths)]
        new_rows = np.zeros(len(self.lengths), np.int32)
        new_rows[rows] = np.arange(len(rows))
        firsts, seconds = np.repeat(new_rows, self.lengths), new_rows[self.items]
        order = np.flatnonzero((firsts > 0) & (seconds > 0))
        order = order[np.lexsort((-self.weights[order].sum(axis=1), firsts[order]))]
        order = order[np.arange(len(order)) - firsts[order].searchsorted(firsts[order]) < most_near]
        return Counts(
            self.trends[:, rows],
            self.times[rows],
            np.bincount(firsts[order], minlength=len(rows)).astype(np.int32),
            self.totals[rows],
            seconds[order],
            self.weights[order],
            new_rows[self.pool].clip(FIRST_WORD),
            self.clocks,
        )
