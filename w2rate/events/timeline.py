"""A log's events in the two orders that a model needs: by time, and user by user."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

NEW_BASKET, NEW_USER = 1, 2
MARGIN = 512  # so many events before a piece set its first user's state


def time_order(
    users: np.ndarray, items: np.ndarray, times: np.ndarray, ordered: bool
) -> np.ndarray:
    """The rows by time. Unless ties are `ordered`, the rows' own order leaves no trace."""
    if ordered:
        return np.argsort(times, kind="stable")
    pairs = np.argsort(users.astype(np.int64) << 32 | items)
    return pairs[np.argsort(times[pairs], kind="stable")]


class Timeline(NamedTuple):
    """Events by time. Users are numbered from 0, and items are rows of the weights."""

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray

    def at(self, chosen: slice | np.ndarray) -> "Timeline":
        return Timeline(self.users[chosen], self.items[chosen], self.times[chosen])

    def by_user(self, ordered: bool) -> "Histories":
        # Sorting the keys themselves is several times as quick as a stable argsort.
        keys = self.users.astype(np.int64) << 32
        keys |= np.arange(len(keys), dtype=np.int32)
        keys.sort()
        order = keys.astype(np.int32)
        del keys
        users, times = self.users[order], self.times[order]
        opens = np.ones(len(order), np.uint8)
        if not ordered:
            opens[1:] = times[1:] != times[:-1]
        opens[1:][users[1:] != users[:-1]] = opens[:1] = NEW_USER
        earlier = np.arange(len(order), dtype=np.int32)
        if not ordered:
            earlier[1:][self.times[1:] == self.times[:-1]] = 0
            np.maximum.accumulate(earlier, out=earlier)
        return Histories(users, self.items[order], times, opens, earlier[order])


class Piece(NamedTuple):
    """Whole baskets, as the hot loop takes them. It may reorder `items`."""

    items: np.ndarray
    times: np.ndarray
    opens: np.ndarray
    earlier: np.ndarray
    scored: np.ndarray


@dataclass(frozen=True, eq=False)
class Histories:
    """Events user by user."""

    users: np.ndarray
    items: np.ndarray
    times: np.ndarray
    opens: np.ndarray  # NEW_USER, NEW_BASKET or 0
    earlier: np.ndarray  # how many of the timeline's events came before the event's basket

    def __len__(self) -> int:
        return len(self.items)

    def at(self, chosen: np.ndarray) -> "Histories":
        """`chosen` is a flag for each event, and must keep the start of any user that it keeps."""
        if chosen.all():
            return self
        parts = self.users, self.items, self.times, self.opens, self.earlier
        return Histories(*(part[chosen] for part in parts))

    def of_users(self, users: np.ndarray) -> "Histories":
        return self.at(np.isin(self.users, users, kind="table"))

    def sample(self, events: int, random: np.random.Generator) -> "Histories":
        """About so many events: whole users if they are many, or else each one's first."""
        if len(self) <= events:
            return self
        users = self.users[self.firsts]
        wanted = max(len(users) * events // len(self), min(len(users), 200))
        some = self.of_users(random.permutation(users)[:wanted])
        return some.at(some.steps() < max(events // 50, events // wanted))

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each user begins."""
        return np.flatnonzero(self.opens == NEW_USER)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.firsts, append=len(self))

    @cached_property
    def largest_basket(self) -> int:
        return int(np.diff(np.flatnonzero(self.opens), append=len(self)).max(initial=0))

    def steps(self) -> np.ndarray:
        """Each event's place among its user's, from 0."""
        return np.asarray(np.arange(len(self)) - np.repeat(self.firsts, self.lengths))

    def gaps(self) -> np.ndarray:
        """Between each basket and the user's one before."""
        return np.asarray(np.diff(self.times)[self.opens[1:] == NEW_BASKET])

    def spans(self) -> np.ndarray:
        return np.asarray(self.times[self.firsts + self.lengths - 1] - self.times[self.firsts])

    def some_baskets(
        self, wanted: np.ndarray, most: int, random: np.random.Generator
    ) -> np.ndarray:
        """Up to `most` of those whose first event is `wanted`, in time. A row has the timeline's
        events before the basket, and its start and stop."""
        bounds = np.append(np.flatnonzero(self.opens), len(self))
        chosen = random.permutation(np.flatnonzero(wanted[bounds[:-1]]))[:most]
        rows = np.column_stack([self.earlier[bounds[chosen]], bounds[chosen], bounds[chosen + 1]])
        return rows[np.argsort(rows[:, 0], kind="stable")]

    def piece(self, start: int, stop: int, scored: np.ndarray) -> Piece:
        """The baskets that begin from `start` to `stop`, after a margin that is not scored."""
        start, stop = self._next_basket(start), self._next_basket(stop)
        first = start
        if start < stop:
            user = self.firsts[self.firsts.searchsorted(start, "right") - 1]
            first = max(user, self._next_basket(max(start - MARGIN, 0)))
        flags, at = scored[first:stop].astype(np.uint8), slice(first, stop)
        flags[: start - first] = 0
        return Piece(self.items[at].copy(), self.times[at], self.opens[at], self.earlier[at], flags)

    def _next_basket(self, start: int) -> int:
        opens = np.append(self.opens[start : start + self.largest_basket], 1)
        return start + int((opens > 0).argmax())
