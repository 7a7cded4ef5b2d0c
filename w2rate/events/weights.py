"""An event model's trainable tables: the forward mode's, with habits and a clock."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..files.tensor_file import Stored
from ..kernels._kernels import padded_size
from ..sequences.weights import FIRST_WORD, UNKNOWN, initial_weights
from ..util.resources import aligned_copy, aligned_zeros

BY_ITEM = ("chains", "targets", "habits", "terms")  # what queries read of an item
TERMS = 16
_SUMS = ("sums", "clock_sums")
_HABIT_SUM = 3
_CLOCK_ROWS = 32  # hours, weekdays, and one for a time that is not known


@dataclass(eq=False)
class EventWeights:
    """An item's row is its index plus FIRST_WORD. A compact model has no rows of sums."""

    size: int
    chains: np.ndarray
    targets: np.ndarray
    habits: np.ndarray  # the weight of each of a user's counts of the item
    sums: np.ndarray
    # Rows for a known time and an unknown one; one whose first number is the gate, by which the
    # chains' logit of an own item is multiplied; then their AdaGrad sums.
    shared_habits: np.ndarray
    clock: np.ndarray
    clock_sums: np.ndarray
    terms: np.ndarray  # not trained: the numbers of an item's weightiest words, then their weights

    @classmethod
    def new(cls, size: int, counts: np.ndarray, is_exact: bool, seed: int) -> "EventWeights":
        """A sampled softmax learns only what popularity leaves, so its biases start at 0."""
        shares = np.concatenate([[0.01, 0.01], counts + 0.5])
        start = initial_weights(size, np.log(shares / shares.sum()), seed, None)
        shapes = _shapes(size, len(shares))
        rest = {name: aligned_zeros(shapes[name]) for name in shapes.keys() - start.tables().keys()}
        terms = np.zeros((len(shares), 2, TERMS), np.uint16)
        weights = cls(size, start.chains, start.targets, sums=start.sums, terms=terms, **rest)
        weights.targets[UNKNOWN, :size] = 0
        weights.sums[:, _HABIT_SUM] = weights.shared_habits[3:] = weights.clock_sums[:] = 1
        weights.shared_habits[2, 0], weights.shared_habits[5, 0] = 1, 1000  # which starts slowly
        if not is_exact:
            weights.targets[:, size] = 0
            weights.shared_habits[:2, :2] = -7, 1  # an own item starts at a chance of count / 128
        return weights

    @classmethod
    def from_stored(cls, stored: Stored, size: int, items: int) -> "EventWeights":
        """Quantised tables are widened, so a compact model answers as quickly as the full one."""
        tables = {}
        for name, shape in _shapes(size, items + FIRST_WORD).items():
            shape = (0, shape[1]) if stored.is_compact and name in _SUMS else shape
            tables[name] = np.asarray(stored.tensor(name, np.float32, shape))
        terms = stored.tensor("terms", np.uint16, (items + FIRST_WORD, 2, TERMS))
        weights = cls(size, terms=terms, **tables)
        if stored.is_quantised("chains"):
            weights.make_valid(slice(None))
        return weights

    @property
    def vocabulary_size(self) -> int:
        return len(self.targets) - FIRST_WORD

    def tables(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _shapes(self.size, 0)}

    def constraint(self, table: str) -> dict[str, Any]:
        return {"two_state_chains": self.size} if table == "chains" else {}

    def make_valid(self, rows: slice | np.ndarray) -> None:
        keep = self.chains[rows, 0].clip(0, 1)
        self.chains[rows, 0], self.chains[rows, 1] = (
            keep,
            self.chains[rows, 1].clip(keep - 1, 1 - keep),
        )

    def copy(self) -> "EventWeights":
        return EventWeights(self.size, *map(aligned_copy, [*self.tables().values(), self.terms]))

    def grown(self, items: int, seed: int) -> "EventWeights":
        """A copy with fresh rows, up to so many items."""
        weights = EventWeights.new(self.size, np.zeros(items), False, seed)
        weights.sums[:, :_HABIT_SUM] = self.sums[FIRST_WORD:, :_HABIT_SUM].min(axis=0, initial=0.1)
        for name, table in (self.tables() | {"terms": self.terms}).items():
            getattr(weights, name)[: len(table)] = table
        return weights


def _shapes(size: int, rows: int) -> dict[str, tuple[int, ...]]:
    width, line = padded_size(size + 1), padded_size(1)
    return {
        "chains": (rows, 2, width),
        "targets": (rows, width),
        "habits": (rows, line),
        "sums": (rows, line),
        "shared_habits": (6, line),
        "clock": (_CLOCK_ROWS, width),
        "clock_sums": (_CLOCK_ROWS, line),
    }
