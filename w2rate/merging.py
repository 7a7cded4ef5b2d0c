"""Keeps the ranks' copies of a model together: when each row is merged, and how."""

import time
import zlib
from dataclasses import asdict, replace

import numpy as np

from .plan import Plan
from .team import Team
from .training import Schedule

# A round is the training between two merges.
ROUNDS_WANTED, MOST_CHUNKS_A_ROUND = 32, 256
# The busiest rows of a table are merged after every round. A longer round pays for more of them.
BUSY_ROWS, WORDS_PER_BUSY_ROW = 256, 4096
BUFFER_FLOATS = 1 << 18
# Ranks take longer steps (Plan.boost). A row moves at most this many times the unboosted sum.
MOST_GAIN = 2**0.5


class Merger:
    """Pools the ranks' weights and their schedules' totals. A team of one has nothing to pool."""

    def __init__(self, plan: Plan, schedule: Schedule, team: Team) -> None:
        self._plan, self._schedule, self._team = plan, schedule, team
        self._pooled = np.zeros(3)
        self._round_chunks = plan.chunk_count
        self._periods: dict[str, np.ndarray] = {}
        if team.size == 1:
            return
        _require_agreement(plan, schedule, team)
        self._round_chunks = min(-(-plan.chunk_count // ROUNDS_WANTED), MOST_CHUNKS_A_ROUND)
        busy = max(BUSY_ROWS, self._round_chunks * plan.chunk_size // WORDS_PER_BUSY_ROW)
        for name, table in plan.weights.tables().items():
            updates = plan.updates(name)
            scale = np.count_nonzero(updates) / plan.weights.vocabulary_size
            self._periods[name] = merge_periods(updates, busy * scale)
            team.copy(self._periods[name])
            team.copy(table)
        self._agreed = plan.weights.copy().tables()  # each row as of its last merge
        widest = max(table[0].size for table in self._agreed.values())
        self._buffer = np.empty(max(BUFFER_FLOATS, widest + 1), np.float32)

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
            # Periods are powers of two, and these are the ones that divide the round's number.
            due = periods > 0 if everything else (periods > 0) & (periods <= number & -number)
            rows = np.flatnonzero(due)
            step = max(1, BUFFER_FLOATS // (self._agreed[name][0].size + 1))
            for start in range(0, len(rows), step):
                self._merge(name, rows[start : start + step])
        schedule.seconds += time.monotonic() - started
        return pause

    def _totals(self) -> np.ndarray:
        schedule = self._schedule
        return np.array([schedule.loss, schedule.samples, schedule.words], np.float64)

    def _merge(self, name: str, rows: np.ndarray) -> None:
        weights = self._plan.weights
        table, agreed = weights.tables()[name], self._agreed[name]
        count, floats = len(rows), len(rows) * table[0].size
        message = self._buffer[: floats + count]
        changes, squares = message[:floats].reshape(count, -1), message[floats:]
        # Words are mostly in order of use, and a slice saves copying them out and back.
        index = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < count else rows
        merged = agreed[index]
        np.subtract(table[index], merged, out=changes.reshape(merged.shape))
        np.einsum("ij,ij->i", changes, changes, out=squares)
        self._team.add(message)
        shares = np.minimum(shares_of_sum(changes, squares), MOST_GAIN / self._plan.boost)
        changes *= shares[:, None]
        merged += changes.reshape(merged.shape)  # linear, so the rows of fos stay zero-sum
        if name == "matrices" and weights.layout.chain != "cmow":
            project_rates(replace(weights, matrices=merged).rate_rows())
        table[index] = agreed[index] = merged


def merge_periods(updates: np.ndarray, busy: float) -> np.ndarray:
    """The rounds between each row's merges, or 0 for a row that is never trained.

    The period doubles with the row's place in order of use. By Zipf's law, rows then gather
    about as many updates between merges, and each doubling adds the same traffic.
    """
    places = np.empty(len(updates))
    places[np.argsort(-updates, kind="stable")] = np.arange(1, len(updates) + 1)
    periods = 2 ** np.ceil(np.log2(np.maximum(places / max(busy, 1), 1)))
    return np.where(updates > 0, periods, 0).astype(np.int32)


def shares_of_sum(sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """How much of the sum of the ranks' changes each row takes, given their squared lengths.

    Ranks that all made the same change learned one thing, which should count once: the mean.
    Changes at right angles are different things, and all should count: the sum.
    """
    joint = np.einsum("ij,ij->i", sums, sums)
    return np.divide(squares, joint, out=np.ones_like(joint), where=joint > squares)


def project_rates(rows: np.ndarray) -> None:
    """The kernel's projection, on Weights.rate_rows: no negative rate, no outflow above 1."""
    np.maximum(rows, 0, out=rows)
    rates = rows[:, :, :-1]
    outflows = np.einsum("wdij->wdj", rates)
    over = np.flatnonzero(outflows.reshape(len(rows), -1).max(axis=1) > 1)
    rates[over] /= np.maximum(outflows[over], 1)[:, :, None]
    rows[:, :, -1] = np.minimum(outflows, 1)


def _require_agreement(plan: Plan, schedule: Schedule, team: Team) -> None:
    words = "\n".join(plan.vocabulary.words).encode(errors="surrogatepass")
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
