"""Which rows each thread trains a copy of, and how often it exchanges them.

A row that another thread wrote last costs several times a trip to memory if that thread ran on
another chiplet or socket, however early it is fetched. A copy costs that once an exchange.
"""

from typing import NamedTuple

import numpy as np

from ._own import SAMPLES_A_TICK

# The full steps that the other threads may take on a row before a thread sees them. They all make
# the same correction, and at five times this their sum overshoots.
BLIND_STEPS = 16
# For copying a row to save more than it costs: between exchanges, and in a round.
FEWEST_VISITS, FEWEST_IN_A_ROUND = 2, 8
MOST_ROWS = 2**15 - 1
# Of one table: for a thread, and for all. Each copy is held twice.
MOST_BYTES, MOST_BYTES_IN_ALL = 1 << 24, 1 << 27


class Traffic(NamedTuple):
    """What the average sample does to each row of a table, at rate 1."""

    steps: np.ndarray  # in full steps
    visits: np.ndarray  # fetches that end in a write; neighbouring samples share one


class Choice(NamedTuple):
    rows: np.ndarray
    slots: np.ndarray  # each row's place in `rows`, or -1
    starts: np.ndarray  # from rows[starts[r]] on, a row is exchanged once in 2 ** r ticks


def choose(table: np.ndarray, traffic: Traffic, threads: int, samples: float) -> Choice | None:
    """The copies of a thread that trains so many `samples` in a round, and then hands all over."""
    if threads < 2:
        return None
    rows = np.flatnonzero(traffic.visits * samples >= FEWEST_IN_A_ROUND)
    steps, visits = traffic.steps[rows], traffic.visits[rows]
    ticks = np.minimum(BLIND_STEPS / (threads - 1) / steps, samples) / SAMPLES_A_TICK
    ranks = np.floor(np.log2(ticks))
    worth = np.flatnonzero((ranks >= 0) & (2**ranks * SAMPLES_A_TICK * visits >= FEWEST_VISITS))
    room = min(MOST_BYTES, MOST_BYTES_IN_ALL // threads) // table[0].nbytes
    worth = np.sort(worth[np.argsort(-visits[worth], kind="stable")[: min(room, MOST_ROWS)]])
    if not len(worth):
        return None
    worth = worth[np.argsort(ranks[worth], kind="stable")]
    rows, ranks = rows[worth].astype(np.int32), ranks[worth]
    slots = np.full(len(table), -1, np.int16)
    slots[rows] = np.arange(len(rows))
    return Choice(rows, slots, np.searchsorted(ranks, np.arange(ranks[-1] + 2)).astype(np.int32))
