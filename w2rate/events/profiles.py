"""How often each of a few kinds of event occurs in normal cases, whatever their order.

The chains judge a step by what came just before it. Where steps run side by side their order is
noise, and a step too many or too few shows more clearly in the totals.
"""

from typing import NamedTuple

import numpy as np

from ..files.tensor_file import Stored

MOST_PROFILES = 1000
_LEAST_SPREAD = 0.1  # of the logarithm of a count
_CELLS_AT_ONCE = 1 << 22


class Profiles(NamedTuple):
    """Rows of log(1 + count) that two cases or more share, so none is of one case."""

    rows: np.ndarray
    is_whole: np.ndarray  # whether such cases had ended
    weights: np.ndarray  # of each kind: low where its count varies anyway

    @classmethod
    def of(cls, counts: np.ndarray, ended: np.ndarray) -> "Profiles":
        logs, present = np.log1p(counts), np.maximum(np.count_nonzero(counts, axis=0), 1)
        variances = np.square(logs).sum(axis=0) / present - np.square(logs.sum(axis=0) / present)
        weights = 1 / (_LEAST_SPREAD + np.sqrt(np.maximum(variances, 0)))
        rows, owners, copies = np.unique(logs, axis=0, return_inverse=True, return_counts=True)
        kept = np.argsort(-copies, kind="stable")[: min(np.sum(copies > 1), MOST_PROFILES)]
        if 2 * copies[kept].sum() < len(counts):  # cases are too varied for counts to tell
            kept = kept[:0]
        is_whole = np.bincount(owners.ravel(), ended, len(rows)) >= 1
        return cls(rows[kept].astype(np.float32), is_whole[kept], weights.astype(np.float32))

    def distances(self, counts: np.ndarray, is_over: np.ndarray) -> np.ndarray:
        """From each case to the nearest profile. One that is not over may yet make up its lacks."""
        if not self.rows.size or not len(counts):
            return np.zeros(len(counts))
        asked = np.column_stack([is_over & self.is_whole.any(), np.log1p(counts)]).astype(
            np.float32
        )
        keys = asked.view(f"V{asked.itemsize * asked.shape[1]}").ravel()
        _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
        found = []
        for part in np.array_split(
            asked[firsts], 1 + len(firsts) * self.rows.size // _CELLS_AT_ONCE
        ):
            over, differences = part[:, :1] > 0, part[:, None, 1:] - self.rows
            sums = np.where(over[..., None], abs(differences), differences.clip(0)) @ self.weights
            found.append(np.where(over & ~self.is_whole, np.inf, sums).min(axis=1))
        return np.asarray(np.concatenate(found)[owners])

    def tensors(self) -> dict[str, np.ndarray]:
        return {f"profiles.{name}": table for name, table in self._asdict().items()}

    @classmethod
    def from_stored(cls, stored: Stored, kinds: int) -> "Profiles":
        rows = stored.tensor("profiles.rows", np.float32, (None, kinds))
        is_whole = stored.tensor("profiles.is_whole", bool, (len(rows),))
        return cls(rows, is_whole, stored.tensor("profiles.weights", np.float32, (kinds,)))
