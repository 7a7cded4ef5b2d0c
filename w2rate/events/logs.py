"""A user's log in a model's terms."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..tables.event_log import EventLog, read_log
from ..text.tokens import Token, twin
from .settings import EventSettings
from .state import EventState
from .timeline import Timeline, time_order

MOST_EVENTS, MOST_TIME = 2**31 - 1, 1e25
_CLOCK_NAMES = {"dates": "dates", "numbers": "plain numbers", "rows": "the order of rows"}


def find(index: Mapping[Token, int], key: Token) -> int | None:
    """A text file gives "7" where a table in memory gives 7, and those are one id."""
    found = index.get(key)
    return index.get(twin(key)) if found is None else found  # type: ignore[arg-type]


def number(index: dict[Token, int], item: Token) -> int:
    """An item's index, which is the next one if it is new."""
    found = find(index, item)
    return index.setdefault(item, len(index)) if found is None else found


def read(source: Any, settings: EventSettings, state: EventState | None = None) -> EventLog:
    """With a `state`, the log must keep time as the model's own did."""
    if not isinstance(log := source, EventLog):
        columns = {name: getattr(settings, name) for name in ("user", "item", "time", "day_first")}
        log = read_log(source, **columns, workers=settings.threads)
    if len(log) > MOST_EVENTS:
        raise ValueError(f"the log has over {MOST_EVENTS:,} events: give its latest part")
    if len(log) and np.abs(log.times).max() > MOST_TIME:
        raise ValueError(f"the log has a time beyond {MOST_TIME:g}: give times in a larger unit")
    if state and len(log) and log.clock != state.constants.clock:
        raise ValueError(
            f"the model's times are {_CLOCK_NAMES[state.constants.clock]}, and this log's are "
            f"{_CLOCK_NAMES[log.clock]}: convert its column {settings.time!r}"
        )
    return log


def learnable(log: EventLog) -> EventLog:
    if not len(log):
        raise ValueError("nothing to train on: the log has no rows")
    if len(log.users) == len(log):
        raise ValueError(
            f"nothing to train on: each of the {len(log):,} rows has a user of its own, such as "
            f"{log.users[0]!r}. Name the column that events share with user=."
        )
    return log


class Sorted(NamedTuple):
    timeline: Timeline
    order: np.ndarray  # the log's row for each of its events


def by_time(log: EventLog, items: np.ndarray, ordered: bool) -> Sorted:
    """`items` has the row of each of the log's."""
    order = time_order(log.user_rows, log.item_rows, log.times, ordered)
    return Sorted(
        Timeline(log.user_rows[order], items[log.item_rows[order]], log.times[order]), order
    )


def begins_as_trained(log: EventLog, state: EventState) -> bool:
    """For a log without times: whether its first rows are those that the model has counted."""
    known, index = int(state.until) + 1, state.vocabulary.index
    counts = np.bincount(log.item_rows[:known], minlength=len(log.items)).tolist()
    own = ((find(index, item), count) for item, count in zip(log.items, counts, strict=True))
    return len(log) >= known and all(
        count == (0 if at is None else state.vocabulary.counts[at]) for at, count in own
    )
