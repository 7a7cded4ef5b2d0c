"""Keeps the ranks' copies of a model together: when each row is merged, and how.

- Between mean and sum. With `d_r` the change that rank `r` made, a row takes the share `sum |d_r|^2
  / |sum d_r|^2` of `sum d_r`. Equal changes give the mean over the ranks that touched the row.
  Unrelated changes give their sum.
- Longer steps. Each of N ranks sees 1/N of a row's updates, so its rates are multiplied by `b =
  min(sqrt(N), 2)`, and the share is at most `min(1, sqrt(2) / b)`.
- Valid rates. Rate matrices are then projected as in training. `fos` rows stay zero-sum.

The rule was chosen on held-out loss and on word pairs outside the test sets (MEN, SimVerb and
others). Without the longer steps, 8 ranks lose much of the word similarity. Without the cap on the
share, the held-out loss rises.
"""

import time
import zlib
from dataclasses import asdict, replace

import numpy as np

from ...util.resources import aligned_zeros
from ..communicator import Team
from ..schedule import Schedule
from ._merge import list_changes, take_changes
from .plan import ChunkPlan

# A round is the training between two merges. An epoch has at least this many.
ROUNDS_WANTED, MOST_CHUNKS_A_ROUND = 32, 256
# A table's most often updated rows are merged after every round: BUSY_ROWS for each other rank,
# since more ranks drift further apart. If a round is long, merging is cheap beside it, and we take
# one such row for every WORDS_PER_BUSY_ROW tokens of the round, if that is more.
BUSY_ROWS, WORDS_PER_BUSY_ROW, MOST_BUSY_ROWS = 256, 4096, 4096
BUFFER_FLOATS = 1 << 18
# Ranks lengthen their steps by Plan.boost, so the plain sum of their changes would overshoot. A
# merge moves a row at most this many times as far as that sum would without the boost.
MOST_GAIN = 2**0.5


class Merger:
    """Pools the ranks' weights and their schedules' totals. A team of one has nothing to pool."""

    def __init__(self, plan: ChunkPlan, schedule: Schedule, team: Team) -> None:
        self._plan, self._schedule, self._team = plan, schedule, team
        self._pooled = np.zeros(3)
        self._round_chunks = round_chunks(plan, team)
        self._periods: dict[str, np.ndarray] = {}
        if team.size == 1:
            return
        _require_agreement(plan, schedule, team)
        affordable = self._round_chunks * plan.chunk_size // WORDS_PER_BUSY_ROW
        busy = min(max(BUSY_ROWS * (team.size - 1), affordable), MOST_BUSY_ROWS)
        for name, table in plan.weights.tables().items():
            updates = plan.updates(name)
            # The n-gram table has several rows in use for each word, and as many more busy ones.
            scale = np.count_nonzero(updates) / plan.weights.vocabulary_size
            self._periods[name] = merge_periods(updates, busy * scale)
            team.copy(self._periods[name])
            team.copy(table)
        self._agreed = plan.weights.copy().tables()  # each row as of its last merge
        widest = max(table[0].size for table in self._agreed.values())
        self._buffer = aligned_zeros(max(BUFFER_FLOATS, widest + 1))

    def begin_round(self) -> int:
        """The chunk at which the round ends."""
        self._pooled = self._totals()
        return (self._schedule.chunks // self._round_chunks + 1) * self._round_chunks

    def end_round(self, pause: bool) -> bool:
        """Merge the rows that are due. If any rank asks for a pause, merge all and return True."""
        if self._team.size == 1:
            return pause
        schedule, started = self._schedule, time.monotonic()
        news = np.append(self._totals() - self._pooled, pause)
        self._team.add(news)
        loss, samples, words = (self._pooled + news[:3]).tolist()
        schedule.loss, schedule.samples, schedule.words = loss, round(samples), round(words)
        pause = bool(news[3])
        everything = pause or schedule.chunks >= self._plan.chunk_count
        number = schedule.chunks // self._round_chunks
        for name, periods in self._periods.items():
            # A row is due if its period divides the round's number. Periods are powers of two,
            # and n & -n is the largest power of two that divides n.
            due = periods > 0 if everything else (periods > 0) & (periods <= number & -number)
            self._merge(name, np.flatnonzero(due))
        schedule.seconds += time.monotonic() - started
        return pause

    def _totals(self) -> np.ndarray:
        schedule = self._schedule
        return np.array([schedule.loss, schedule.samples, schedule.words], np.float64)

    def _merge(self, name: str, due: np.ndarray) -> None:
        weights = self._plan.weights
        table = weights.tables()[name]
        table, agreed = table.reshape(len(table), -1), self._agreed[name].reshape(len(table), -1)
        most_share, constraint = MOST_GAIN / self._plan.boost, weights.constraint(name)
        floats = table.shape[1] + 1
        step = max(1, BUFFER_FLOATS // floats)
        for start in range(0, len(due), step):
            rows = due[start : start + step]
            message = self._buffer[: len(rows) * floats]
            list_changes(table, agreed, rows, message)
            self._team.add(message)
            take_changes(table, agreed, rows, message, most_share, **constraint)


def round_chunks(plan: ChunkPlan, team: Team) -> int:
    if team.size == 1:
        return plan.lone_round
    return min(-(-plan.chunk_count // ROUNDS_WANTED), MOST_CHUNKS_A_ROUND)


def merge_periods(updates: np.ndarray, busy: float) -> np.ndarray:
    """The rounds between each row's merges, or 0 for a row that is never trained.

    The `busy` most updated rows have period 1, the next `busy` period 2, the next 2 * `busy`
    period 4, and so on. By Zipf's law, every row then gathers about as many updates between its
    merges, and each of these groups costs about the same traffic.
    """
    places = np.empty(len(updates))
    places[np.argsort(-updates, kind="stable")] = np.arange(1, len(updates) + 1)
    periods = 2 ** np.ceil(np.log2(np.maximum(places / max(busy, 1), 1)))
    return np.where(updates > 0, periods, 0).astype(np.int32)


def _require_agreement(plan: ChunkPlan, schedule: Schedule, team: Team) -> None:
    words = ascii(plan.vocabulary.words).encode()
    own = plan.settings.as_dict() | {
        "workers": None,
        "vocabulary": zlib.crc32(words, zlib.crc32(plan.vocabulary.counts.tobytes())),
        "schedule": asdict(replace(schedule, loss=0, seconds=0)),
    }
    for rank, other in enumerate(list(team.each(own))):
        if differences := [name for name in own if own[name] != other.get(name)]:
            raise ValueError(
                f"ranks {team.rank} and {rank} differ in {', '.join(differences)}: "
                "give every rank the same settings, and the same model or checkpoint"
            )
