"""What followed what, counted in three tables of bounded size."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..files.tensor_file import Stored
from ..training.communicator import Team
from ..util.checks import MAX_COUNT, check_int
from ..util.threads import for_each, map_blocks
from ._counts import gram_keys, merged, near_entries

T = TypeVar("T")

# What came soon after a token, just after a token, and just after two tokens.
TABLES = ("near", "pairs", "triples")
# A table keeps its heaviest entries: this many, or so many for each token if that is more.
LEAST_ROOM, ROOM_PER_TOKEN = 1 << 20, 32
# An n-gram that was seen once would be all but discounted away. The near table's least weight only
# clears what rounding leaves of a difference.
LEAST_WEIGHTS = (1e-3, 1, 1)
_MOST_AT_ONCE = 8  # stretches, each of which has tables of its own until it is added
HIGH = np.uint64(32)
DAMAGED = "the model's file is damaged: its counted transitions make no sense"


class Tally(NamedTuple):
    """Distinct keys in order, and the weight of each."""

    keys: np.ndarray = np.zeros(0, np.uint64)
    weights: np.ndarray = np.zeros(0, np.float32)

    def plus(self, other: "Tally") -> "Tally":
        """`other`'s keys may repeat."""
        return Tally(*merged(*self, *other))

    def where(self, chosen: np.ndarray) -> "Tally":
        return Tally(self.keys[chosen], self.weights[chosen])

    def heaviest(self, room: int) -> "Tally":
        """Equal weights stay or go together, so that no part of the vocabulary is favoured."""
        if len(self.keys) <= room:
            return self
        return self.where(self.weights > np.partition(self.weights, -room - 1)[-room - 1])

    def by_context(self) -> "Tally":
        return Tally().plus(Tally(self.keys >> HIGH, self.weights))


class TableRows(NamedTuple):
    """A table as queries look it up, with a row for each context."""

    contexts: np.ndarray
    starts: np.ndarray  # of each row's entries, and then their end
    scales: np.ndarray  # what turns a discounted weight into a probability
    masses: np.ndarray  # the sum of those probabilities
    tokens: np.ndarray  # of each entry; or its key, which ends with the token
    weights: np.ndarray  # floats, or bytes that name `levels`
    levels: np.ndarray | None
    discount: float


class Table(NamedTuple):
    """A context's total includes the entries that were dropped."""

    entries: Tally = Tally()
    totals: Tally = Tally()

    def plus(self, other: "Table", room: int) -> "Table":
        return Table(*(a.plus(b).heaviest(room) for a, b in zip(self, other, strict=True)))

    def above(self, least: float) -> "Table":
        entries = self.entries.where(self.entries.weights > least)
        used = np.isin(self.totals.keys, entries.by_context().keys, assume_unique=True)
        return Table(entries, self.totals.where(used))

    def totals_of(self, contexts: np.ndarray) -> np.ndarray:
        totals = np.zeros(len(contexts), np.float32)
        _, own, theirs = np.intersect1d(contexts, self.totals.keys, True, return_indices=True)
        totals[own] = self.totals.weights[theirs]
        return totals

    def tensors(self) -> dict[str, np.ndarray]:
        return {
            f"{part}.{kind}": array
            for part, tally in self._asdict().items()
            for kind, array in tally._asdict().items()
        }

    def rows(self, tokens: int, shrink: float, discount: float) -> TableRows:
        keys, weights = self.entries
        # Loading reads no table, so that a mapped file opens at once. The loops rely on this.
        if not (
            all((tally.keys[1:] > tally.keys[:-1]).all() for tally in self)
            and (keys.astype(np.uint32) < tokens).all()
            and (weights > discount).all()
            and np.isfinite(weights.sum() + self.totals.weights.sum())
        ):
            raise ValueError(DAMAGED)
        contexts, kept = Tally(keys, weights - np.float32(discount)).by_context()
        scales = 1 / (np.maximum(self.totals_of(contexts), kept, dtype=np.float64) + shrink)
        starts = np.append(keys.searchsorted(contexts << HIGH), len(keys)).astype(np.int64)
        return TableRows(contexts, starts, scales, kept * scales, keys, weights, None, discount)


@dataclass(frozen=True, eq=False)
class Counts:
    """It never changes: `plus` returns a new one."""

    tables: tuple[Any, ...] = (Table(),) * len(TABLES)  # in a compact model, PackedTables
    events: int = 0  # tokens and ends
    corpora: list[int] = field(default_factory=list)  # their fingerprints: none is counted twice
    # Each row's events. Only training needs them, so a compact model has none.
    by_row: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))

    @property
    def novelty(self) -> float:
        """The share of the events whose pair is not in the table."""
        known = self.tables[1].entries.weights.sum(dtype=np.float64)
        return float(1 - known / max(self.events, 1))

    def plus(
        self,
        stretches: Iterable[tuple[np.ndarray, np.ndarray]],
        by_row: np.ndarray,
        corpus: int,
        room: int,
        reach: int,
        team: Team,
        threads: int,
    ) -> "Counts":
        """Add a corpus, given this rank's tokens and flags of those to count."""
        own, events, left = [Table()] * len(TABLES), 0, iter(stretches)
        while some := list(islice(left, min(threads, _MOST_AT_ONCE))):
            made = _each(lambda it: _tables_of(it[0], it[1], reach, 1), some, threads)
            own = _added(own, made, 2 * room, threads)
            events += sum(int(np.count_nonzero(counted)) for _, counted in some)
        tables = _added(self.tables, team.each(own), 2 * room, threads)

        def pruned(at: int) -> Table:
            table = tables[at]
            return Table(table.entries.heaviest(room), table.totals).above(LEAST_WEIGHTS[at])

        kept = _each(pruned, range(len(TABLES)), threads)
        by_row = by_row + np.pad(self.by_row, (0, len(by_row) - len(self.by_row)))
        events = self.events + sum(team.each(events))
        return Counts(tuple(kept), events, [*self.corpora, corpus], by_row)

    def without(
        self, tokens: np.ndarray, positions: np.ndarray, reach: int, team: Team, threads: int = 1
    ) -> "Counts":
        """The tables alone, less every rank's events that follow its `positions`."""
        counted = np.zeros(len(tokens), np.uint8)
        counted[positions + 1] = 1
        less = team.each(_tables_of(tokens, counted[1:], reach, -1))
        tables = _added(self.tables, less, MAX_COUNT, threads)
        kept = _each(lambda at: tables[at].above(LEAST_WEIGHTS[at]), range(len(TABLES)), threads)
        return Counts(tuple(kept))

    def tensors(self) -> dict[str, np.ndarray]:
        return {
            f"{name}.{part}": array
            for name, table in zip(TABLES, self.tables, strict=True)
            for part, array in table.tensors().items()
        }

    @classmethod
    def from_stored(cls, stored: Stored) -> "Counts":
        def tally(name: str) -> Tally:
            keys = stored.tensor(f"{name}.keys", np.uint64, (None,))
            return Tally(keys, stored.tensor(f"{name}.weights", np.float32, keys.shape))

        tables = [Table(*(tally(f"{name}.{part}") for part in Table._fields)) for name in TABLES]
        with stored.describing():
            corpora = [
                check_int("a corpus", each, 0) for each in stored.metadata["counted_corpora"]
            ]
            events = check_int("events", stored.metadata["events"], 0)
        return cls(tuple(tables), events, corpora, stored.tensor("row_events", np.float32, (None,)))


def room_for(tokens: int) -> int:
    return max(LEAST_ROOM, ROOM_PER_TOKEN * tokens)


def _tables_of(tokens: np.ndarray, counted: np.ndarray, reach: int, weight: float) -> list[Table]:
    keys, weights = near_entries(tokens, counted, reach)
    near = Tally(keys, weight * weights)
    grams = (Tally().plus(_sorted(gram_keys(tokens, counted, n), weight)) for n in (1, 2))
    return [Table(new, new.by_context()) for new in (near, *grams)]


def _sorted(keys: np.ndarray, weight: float) -> Tally:
    keys.sort()
    return Tally(keys, np.broadcast_to(np.float32(weight), keys.shape))


def _added(
    tables: Sequence[Table], others: Iterable[Sequence[Table]], room: int, threads: int
) -> list[Table]:
    """In order, so that threads change nothing."""
    sums = list(tables)
    for more in others:

        def add(at: int, more: Sequence[Table] = more) -> None:
            sums[at] = sums[at].plus(more[at], room)

        for_each(add, range(len(sums)), threads)
    return sums


def _each(work: Callable[[Any], T], items: Sequence[Any], threads: int) -> list[T]:
    return map_blocks(lambda at: work(items[at.start]), len(items), 1, threads)
