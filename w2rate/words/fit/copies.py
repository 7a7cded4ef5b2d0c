"""Which rows each thread trains a copy of, and how often it exchanges them: see _copies.pxd."""

from typing import NamedTuple

import numpy as np

from ..._core import SAMPLES_A_TICK

MOST_ROWS, MOST_BYTES = 64, 1 << 18  # of one table, so that the copies stay in cache
# The full steps that all threads together may take on a row without seeing each other's. With
# many more, they all make the same correction, and their sum overshoots.
BLIND_STEPS = 16
FEWEST_WRITES = 8  # between exchanges, for one to cost less than it saves


class Copies(NamedTuple):
    slots: np.ndarray  # each row's place in `rows`, or -1
    rows: np.ndarray
    periods: np.ndarray  # in ticks


def choose_copies(
    table: np.ndarray, steps: np.ndarray, writes: np.ndarray, threads: int, chunk_samples: float
) -> Copies | None:
    """`steps` and `writes` are each row's in a sample. A chunk's end exchanges every copy."""
    samples = np.minimum(BLIND_STEPS / threads / np.maximum(steps, 1e-12), chunk_samples)
    periods = (samples // SAMPLES_A_TICK).astype(np.int32)
    rows = np.flatnonzero(periods * SAMPLES_A_TICK * writes >= FEWEST_WRITES)
    most = min(MOST_ROWS, MOST_BYTES // table[0].nbytes)
    rows = rows[np.argsort(-writes[rows], kind="stable")[:most]].astype(np.int32)
    if not len(rows):
        return None
    slots = np.full(len(table), -1, np.int8)
    slots[rows] = np.arange(len(rows))
    return Copies(slots, rows, periods[rows])
