"""A direct network's table for many classes, in which a row scores only some of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..files.quantised import quantise, subset
from ..files.tensor_file import Stored

FEWEST_ROW_CLASSES, MOST_ROW_CLASSES = 64, 512


def row_classes(classes: int) -> int:
    """The most that a new table gives to a row. Only a feature of very many classes loses any."""
    return min(max(classes // 16, FEWEST_ROW_CLASSES), MOST_ROW_CLASSES)


@dataclass(frozen=True, eq=False)
class SparseTable:
    """Row i gives its scores to its classes. Both lie between starts[i] and starts[i + 1]."""

    scores: np.ndarray  # one column; in a compact classifier, a Quantised
    classes: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def floats(self) -> np.ndarray:
        return np.asarray(self.scores)

    def owners(self) -> np.ndarray:
        """Each score's row."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def lengths(self) -> np.ndarray:
        return np.sqrt(np.bincount(self.owners(), self.floats[:, 0] ** 2, len(self)))

    def keeping(self, kept: np.ndarray) -> "SparseTable":
        """With only the rows that the mask names."""
        sizes = np.diff(self.starts)
        entries = np.flatnonzero(np.repeat(kept, sizes))
        starts = np.append(0, sizes[kept].cumsum())
        return SparseTable(subset(self.scores, entries), self.classes[entries], starts)

    def quantised(self, bits: int) -> "SparseTable":
        return replace(self, scores=quantise(self.scores, bits))

    def tensors(self) -> dict[str, np.ndarray]:
        sizes = np.diff(self.starts).astype(np.int32)
        return {"table": self.scores, "table_classes": self.classes, "table_sizes": sizes}

    @classmethod
    def from_stored(cls, stored: Stored, rows: int, classes: int) -> "SparseTable":
        sizes = stored.tensor("table_sizes", np.int32, (rows,))
        starts = np.append(0, sizes.cumsum(dtype=np.int64))
        # A copy, as the kernel trusts it and a mapped file can change.
        numbers = np.array(stored.tensor("table_classes", np.int32, (int(starts[-1]),)))
        if (np.diff(starts) < 0).any() or ((numbers < 0) | (numbers >= classes)).any():
            raise stored.damaged("its rows' classes are out of range")
        return cls(stored.tensor("table", np.float32, (len(numbers), 1)), numbers, starts)
