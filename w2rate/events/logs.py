"""A user's log in a model's terms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..tables.event_log import EventLog, read_item_texts, read_log
from ..tables.ids import plain_spelling
from ..text.tokens import Token, twin
from .constants import day_of
from .settings import READING, EventSettings
from .state import EventState
from .timeline import Timeline, time_order

MOST_EVENTS, MOST_TIME = 2**31 - 1, 1e25
_CLOCK_NAMES = {"dates": "dates", "numbers": "plain numbers", "rows": "the order of rows"}


def spelt_as_in(index: Mapping[Token, int], key: Token) -> Token:
    """A text file gives "7" where a table in memory gives 7, and those are one id. So is "7 "."""
    if key in index:
        return key
    plain = plain_spelling(key) if isinstance(key, str) else key
    return plain if plain in index or (other := twin(plain)) is None else other


def find(index: Mapping[Token, int], key: Token) -> int | None:
    found = index.get(key)
    return index.get(spelt_as_in(index, key)) if found is None else found


def number(index: dict[Token, int], item: Token) -> int:
    """An item's index, which is the next one if it is new."""
    found = find(index, item)
    return index.setdefault(item, len(index)) if found is None else found


def read(source: Any, settings: EventSettings, state: EventState | None = None) -> EventLog:
    """With a `state`, the log must keep time as the model's own did."""
    if not isinstance(log := source, EventLog):
        reading = {name: getattr(settings, name) for name in READING}
        reading["day_first"] = day_first_of(settings, state)
        log = read_log(source, **reading, workers=settings.threads)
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


def texts(items: Any, settings: EventSettings) -> dict[Token, str]:
    return {} if items is None else read_item_texts(items, settings.item, settings.encoding)


def day_first_of(settings: EventSettings, state: EventState | None) -> bool | None:
    """Later dates, which may all fit both orders, are read as those of the model's log were."""
    return state.constants.day_first if state and settings.day_first is None else settings.day_first


def learnable(log: EventLog) -> EventLog:
    if not len(log):
        raise ValueError("nothing to train on: the log has no rows")
    if len(log.users) == len(log):
        raise ValueError(
            f"nothing to train on: each of the {len(log):,} rows has a user of its own, such as "
            f"{log.users[0]!r}. Name the column that events share with user=."
        )
    return without_stray_dates(log)


def without_stray_dates(log: EventLog) -> EventLog:
    """A mistyped year would become the model's present, and no later event would be news."""
    strays = max(len(log) // 1000, 1)
    if len(log) > 20 and (year := 365 * day_of(log.times, log.clock)):
        usual, last = np.partition(log.times, -strays - 1)[-strays - 1], int(log.times.argmax())
        if (ahead := log.times[last] - usual) > max(year, usual - log.times.min()):
            raise ValueError(
                f"row {last:,} of the log (from 0; user {log.users[log.user_rows[last]]!r}) is "
                f"dated {ahead / year:,.1f} years after nearly all the rest: mend it, or drop it"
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


def has_all_counted(log: EventLog, state: EventState, stop: int | None = None) -> bool:
    """For a log without times: whether its first rows have each item as often as the model has."""
    counts, index = np.zeros(len(state.vocabulary) + 1, np.int64), state.vocabulary.index
    found = (find(index, item) for item in log.items)
    rows = np.array([-1 if at is None else at for at in found], np.int64)
    np.add.at(counts, rows, np.bincount(log.item_rows[:stop], minlength=len(rows)))
    return bool((counts[:-1] >= state.vocabulary.counts).all())


def begins_as_trained(log: EventLog, state: EventState) -> bool:
    return has_all_counted(log, state, int(state.until) + 1)


def with_news(log: EventLog, state: EventState) -> EventLog:
    """For an update. Without times, the new rows are those after the model's own, or else all."""
    if log.clock != "rows":
        return without_stray_dates(log)
    if begins_as_trained(log, state):
        return log
    if has_all_counted(log, state):
        raise ValueError(
            "with time=None, this log seems to hold the model's own rows, but does not begin with "
            "them, so the new ones cannot be told: put those at the end, or call train(log)"
        )
    return replace(log, times=log.times + state.until + 1)
