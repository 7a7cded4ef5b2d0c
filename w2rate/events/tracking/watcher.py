"""Alerts on a live stream of events, in bounded memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...tables.event_log import as_id
from ...tables.ids import BadId
from ..logs import find
from ..state import SIGNALS
from ..timeline import Timeline
from .alarms import Survey, Threshold, excess
from .tracker import Tracker

Alert = dict[str, Any]

MOST_CASES = 1_000_000
_FEWEST_BETWEEN_SWEEPS = 4096  # events. A sweep reads every case, so it also waits for as many.
_EXPECTED_ITEMS = 3


class News(NamedTuple):
    alerts: list[Alert]
    faults: list[str]  # a sentence for each row that was left out


class Watcher:
    """A case gets an alert for each odd event and each odd silence, and one for its counts."""

    def __init__(
        self,
        tracker: Tracker,
        threshold: Threshold,
        false_alarms: float,
        most_cases: int = MOST_CASES,
    ) -> None:
        self.tracker, self._threshold, self._most_cases = tracker, threshold, most_cases
        # An event of a case that was dropped begins a new one, which is then a false alarm.
        self._open_chance = false_alarms / 10
        self._state, note = tracker._state, tracker._note or {}
        self._reach, self._previous = 2 * self._state.timing.gaps.longest, -math.inf
        cases = note.get("cases", {})
        self._reported = {signal: set(cases.get(signal, ())) for signal in ("silence", "counts")}
        self._unswept: int = note.get("unswept", 0)
        self._latest: float = note.get("latest", -math.inf)
        self.position = note.get("position")  # in the input
        self.written: int | None = note.get("written")  # the size of the output
        # The lines that a watcher of an earlier model has reported on.
        self.replayed: int = note.get("replayed", 0)
        self.has_dates = self._state.constants.clock == "dates"

    def save(self, fname: Any, written: int | None) -> None:
        cases = {signal: list(users) for signal, users in self._reported.items()}
        own = {
            "cases": cases,
            "replayed": self.replayed,
            "unswept": self._unswept,
            "latest": self._latest,
        }
        self.tracker._note = own | {"position": self.position, "written": written}
        self.tracker.save(fname)

    def take(self, columns: Sequence[Sequence[str]], lines: Sequence[int]) -> News:
        """Rows in the order in which they came. `columns` are the cells of the user, the item and,
        if the model has times, the time."""
        events, faults = self._checked(columns, lines)
        tracker, alerts = self.tracker, list[Alert]()
        if not events:
            return News(alerts, faults)
        users, items, lines, places, rows, times = zip(*events, strict=True)

        silent = self._reported["silence"]

        def look(at: int, surprise: np.ndarray) -> None:
            values = excess(self._state, surprise).tolist()
            for signal, value, limit in zip(SIGNALS, values, self._threshold, strict=False):
                if value > limit and not (signal == "silence" and users[at] in silent):
                    event = {"item": items[at], "time": times[at], "line": lines[at]}
                    if signal == "silence":  # which ended before any sweep saw it
                        event = _as_of(tracker._users.latest(places[at]))
                    alerts.append(self._alert(users[at], signal, value, limit) | event)

        timeline = Timeline(np.array(places, np.int32), np.array(rows, np.int32), np.array(times))
        tracker._take(timeline, True, look, self._threshold[:3])
        silent.difference_update(users if silent else ())
        self._move_clock(timeline.times)
        self._unswept += len(times)
        if self._unswept >= max(_FEWEST_BETWEEN_SWEEPS, min(len(tracker), self._most_cases) // 2):
            alerts += self.sweep()
        return News(alerts, faults)

    def sweep(self, idle_seconds: float = 0) -> list[Alert]:
        """Report silences and counts, and drop the cases that have ended or are long idle.

        The log's clock is its latest event's, and runs on through `idle_seconds` if its unit is
        known."""
        tracker, constants, users = self.tracker, self._state.constants, self.tracker.users
        now, self._unswept = self._latest + idle_seconds * constants.day / 86_400, 0
        if not users or now == -math.inf:
            return []
        lasts = np.array([tracker._users.latest(place) for place in tracker._places.values()])
        survey, alerts = Survey.of(tracker, now), []
        distances = self._state.profiles.distances(survey.counts, survey.is_over)
        for signal, values in (("silence", survey.silence), ("counts", distances)):
            limit, reported = getattr(self._threshold, signal), self._reported[signal]
            for at in np.flatnonzero(values > limit).tolist():
                if users[at] not in reported:
                    reported.add(users[at])
                    alert = self._alert(users[at], signal, float(values[at]), limit)
                    alerts.append(alert | _as_of(float(lasts[at])))
        is_over = survey.ended > 1 - self._open_chance
        is_over |= (now - lasts > self._reach) & (constants.clock != "rows")
        is_over &= now > lasts
        is_over[np.argsort(lasts)[: max(len(users) - self._most_cases, 0)]] = True
        for at in np.flatnonzero(is_over).tolist():
            tracker.forget(users[at])
            for reported in self._reported.values():
                reported.discard(users[at])
        return alerts

    def _move_clock(self, times: np.ndarray) -> None:
        """A long leap needs the next row to agree, or one mistyped year would end every case."""
        agreed = np.minimum(times, np.append(self._previous, times[:-1])).max()
        near = times[times <= max(self._latest, agreed) + self._reach]
        self._latest, self._previous = float(near.max(initial=max(self._latest, agreed))), times[-1]

    def _checked(
        self, columns: Sequence[Sequence[str]], lines: Sequence[int]
    ) -> tuple[list[Any], list[str]]:
        tracker, events, faults = self.tracker, [], []
        places, rows, latest = tracker._places, dict[str, int](), dict[int, float]()
        cell, time = None, tracker._now
        for line, user, item, *rest in zip(lines, *columns, strict=True):
            try:
                if not rest:
                    time += 1
                elif rest[0] != cell:
                    time, cell = tracker._event_time(rest[0]), rest[0]
                if (row := rows.get(item)) is None:
                    row = rows[item] = tracker._catalogue.row(as_id(item))
                if (place := places.get(user)) is None and (
                    place := find(places, as_id(user))
                ) is None:
                    place = tracker._new_place(user)
            except ValueError as error:
                subject = "an id " * isinstance(error, BadId)
                faults.append(f"line {line} was left out, as {subject}{error}")
                continue
            if time < (latest[place] if place in latest else tracker._users.latest(place)):
                faults.append(
                    f"line {line} was left out, as it is earlier than {user!r}'s last event"
                )
                continue
            latest[place] = time
            events.append((user, item, line, place, row, time))
        return events, faults

    def _alert(self, user: Any, signal: str, surprise: float, limit: float) -> Alert:
        tracker = self.tracker
        expected = tracker.predict_next(user, _EXPECTED_ITEMS)
        is_timed = signal != "item" and self._state.constants.clock != "rows"
        return {
            "user": user,
            "signal": signal,
            "surprise": round(surprise, 2),
            "threshold": round(limit, 2),
            "expected": [{"item": item, "probability": round(p, 4)} for item, p in expected],
            "expected_gap": tracker.when(user).tolist() if is_timed else None,
        }


def _as_of(time: float) -> Alert:
    return {"item": None, "time": time, "line": None}
