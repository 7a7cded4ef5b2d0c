"""Alerts on a live stream of events, in bounded memory."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...files.local import FilePath
from ...files.tensor_file import Stored
from ...tables.ids import BadId, as_id
from ...text.tokens import stored_tokens
from ..state import SIGNALS
from ..timeline import Timeline
from .alarms import Survey, Threshold, excess
from .engine import Judged
from .tracker import Tracker

Columns = Sequence[Sequence[str]]  # the cells of the user, the item and, with times, the time
Alert = dict[str, Any]
_Event = tuple[str, str, int, int, int, float]  # user, item, line, place, row and time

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
        self._engine, self._state = tracker._engine, tracker._engine.state
        self._reach, self._previous = 2 * self._state.timing.gaps.longest, -math.inf
        self.has_dates = self._state.constants.clock == "dates"
        self._resume(self._engine.note or {})

    def _resume(self, note: dict[str, Any]) -> None:
        cases = note.get("cases", {})
        self._reported = {signal: set(cases.get(signal, ())) for signal in ("silence", "counts")}
        self._unswept: int = note.get("unswept", 0)
        self._latest: float = note.get("latest", -math.inf)
        self.position = note.get("position")  # in the input
        self.written: int | None = note.get("written")  # the size of the output

    def save(self, fname: FilePath, written: int | None) -> None:
        self._engine.note = {
            "cases": {signal: list(users) for signal, users in self._reported.items()},
            "unswept": self._unswept,
            "latest": self._latest,
            "position": self.position,
            "written": written,
        }
        self.tracker.save(fname)

    def take_over(self, earlier: Stored, watched: Iterable[tuple[Columns, Sequence[int]]]) -> None:
        """Go on from a watcher of another model, whose states are of no use. Its open cases are
        made anew from the rows that it has `watched`, and nothing is reported twice."""
        self._resume(earlier.metadata["note"])
        cases = set(map(str, stored_tokens(earlier, "user_ids")))
        for columns, lines in watched:
            if rows := [row for row in zip(lines, *columns, strict=True) if row[1] in cases]:
                numbers, *cells = zip(*rows, strict=True)
                if events := self._checked(cells, numbers)[0]:
                    self._engine.take(_timeline(events))

    def take(self, columns: Columns, lines: Sequence[int]) -> News:
        """Rows in the order in which they came."""
        events, faults = self._checked(columns, lines)
        alerts, silent = list[Alert](), self._reported["silence"]
        if not events:
            return News(alerts, faults)

        def look(at: int, judged: Judged) -> None:
            user, item, line, place, _, time = events[at]
            values = excess(self._state, judged).tolist()
            for signal, value, limit in zip(SIGNALS, values, self._threshold, strict=False):
                if value > limit and not (signal == "silence" and user in silent):
                    event = {"item": item, "time": time, "line": line}
                    if signal == "silence":  # which ended before any sweep saw it
                        event = _as_of(self._engine.users.latest(place))
                    alerts.append(self._alert(user, signal, value, limit) | event)

        self._engine.judge(timeline := _timeline(events), look, self._threshold[:3])
        if silent:
            silent.difference_update(event[0] for event in events)
        self._move_clock(timeline.times)
        self._unswept += len(events)
        cases = min(len(self.tracker), self._most_cases)
        if self._unswept >= max(_FEWEST_BETWEEN_SWEEPS, cases // 2):
            alerts += self.sweep()
        return News(alerts, faults)

    def sweep(self, idle_seconds: float = 0) -> list[Alert]:
        """Report silences and counts, and drop the cases that have ended or are long idle.

        The log's clock is its latest event's, and runs on through `idle_seconds` if its unit is
        known."""
        engine, constants, users = self._engine, self._state.constants, self.tracker.users
        now, self._unswept = self._latest + idle_seconds * constants.day / 86_400, 0
        if not users or now == -math.inf:
            return []
        places, alerts = engine.all_places(), []
        lasts, survey = engine.lasts(places), Survey.of(engine, places, now)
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
            engine.forget(users[at])
            for reported in self._reported.values():
                reported.discard(users[at])
        return alerts

    def _move_clock(self, times: np.ndarray) -> None:
        """A long leap needs the next row to agree, or one mistyped year would end every case."""
        agreed = np.minimum(times, np.append(self._previous, times[:-1])).max()
        near = times[times <= max(self._latest, agreed) + self._reach]
        self._latest, self._previous = float(near.max(initial=max(self._latest, agreed))), times[-1]

    def _checked(self, columns: Columns, lines: Sequence[int]) -> tuple[list[_Event], list[str]]:
        engine, events, faults = self._engine, [], []
        places, rows, latest = engine.places, dict[str, int](), dict[int, float]()
        cell, time = None, engine.now
        for line, user, item, *rest in zip(lines, *columns, strict=True):
            try:
                if not rest:
                    time += 1
                elif rest[0] != cell:
                    time, cell = engine.time_of(rest[0]), rest[0]
                if (row := rows.get(item)) is None:
                    row = rows[item] = engine.catalogue.row(as_id(item))
                if (place := places.get(user)) is None:
                    place = engine.admit(as_id(user))
            except ValueError as error:
                subject = "an id " * isinstance(error, BadId)
                faults.append(f"line {line} was left out, as {subject}{error}")
                continue
            if time < (latest[place] if place in latest else engine.users.latest(place)):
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


def _timeline(events: list[_Event]) -> Timeline:
    *_, places, rows, times = zip(*events, strict=True)
    return Timeline(np.array(places, np.int32), np.array(rows, np.int32), np.array(times))


def _as_of(time: float) -> Alert:
    return {"item": None, "time": time, "line": None}
