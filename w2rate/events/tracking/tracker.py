"""Every user's state, kept current, and the questions that it answers."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...errors import NotTrainedError, UnknownWordError
from ...files.local import FilePath, refuse_overwriting
from ...files.tensor_file import write_file
from ...tables.ids import BadId, as_id
from ...text.tokens import Token
from ...util.checks import check_bool, check_float, check_int
from ..logs import find
from ..network import softmax
from ..state import EventState
from ..timeline import Timeline, time_order
from ..timing import Timing
from . import saved
from .engine import NOBODY, Engine, Judged
from .explain import reasons

_SURPRISES = np.dtype([("item", np.float32), ("gap", np.float32)])
_QUANTILES = (0.1, 0.5, 0.9)


class Surprise(NamedTuple):
    """How unlikely an event was, in nats.

    Attributes:
        item: -log P of its kind, whenever it came. Among more than 128 kinds it is an estimate from
            a sample. Among fewer, a new kind counts as those that training saw once, or as 30.
        gap: -log P of the bin that the gap before it falls in: about 3.5 when any gap would do.
    """

    item: float
    gap: float


class Tracker:
    """Each user's state, kept current. `Event2Rate.track` and `load_tracker` make one.

    Threads may share it, and their calls take turns. The id 7 finds the "7" of a text file. An
    item that the model never saw can be recommended from its first event. Times are given as the
    log's were; a model trained with `time=None` takes none, and says nothing about them.
    """

    def __init__(self, engine: Engine, files: Sequence[str] = ()) -> None:
        self._engine, self._files, self._lock = engine, files, threading.RLock()

    def __len__(self) -> int:
        return len(self._engine.places)

    def __contains__(self, user: object) -> bool:
        return self._place(user) != NOBODY

    def __repr__(self) -> str:
        return f"Tracker<{len(self):,} users, {len(self._engine.catalogue.index):,} items>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tracker is not pickled: use its save(), and the model's load_tracker()")

    @property
    def users(self) -> list[Any]:
        """The ids of those whom it tracks."""
        with self._lock:
            return list(self._engine.places)

    # Events

    def observe(self, user: Any, item: Any, time: Any = None) -> Any:
        """Take one event, or three sequences of them in any order.

        `time` is given as the log's were. Events up to the model's last instant are not counted
        into the trends again.

        Returns:
            A `Surprise`, or for sequences a record array with the fields `item` and `gap`.

        Raises:
            ValueError: An event is from before its user's last. Nothing of its batch is taken.
        """
        if _is_many(user):
            return self._observe_many(user, item, time)
        engine, user, item = self._engine, _checked_id("user", user), _checked_id("item", item)
        with self._lock:
            time, place = self._event_time(time), engine.place(user)
            self._require_in_order(user, place, time)
            row = engine.catalogue.row(item)
            place = engine.admit(user) if place == NOBODY else place
            engine.now = max(engine.now, time)
            return Surprise(*engine.catalogue.scorer.observe(place, row, time))

    def forget(self, user: Any) -> bool:
        """Remove a user's id and history, and say whether there was such a user.

        Their events stay in the counts of all users.
        """
        with self._lock:
            if is_tracked := user in self:
                self._engine.forget(as_id(user))
            return is_tracked

    # What comes next

    def predict_next(
        self,
        user: Any,
        topn: int = 10,
        at: Any = None,
        among: Iterable[Any] | None = None,
        exclude_seen: bool = False,
    ) -> Any:
        """The likeliest next items. A user who is not tracked gets what is popular now.

        Args:
            user: An id, or a list of ids.
            topn: How many items.
            at: The moment asked about, if it is known. It may not be before the user's last event.
            among: Rank only these items. Unknown ones are passed over.
            exclude_seen: Rank only the items that are new to the user.

        Returns:
            `[(item, probability), ...]`, or a list of those for a list of users. Probabilities are
                given `among` and `exclude_seen`.
        """
        topn, exclude_seen = check_int("topn", topn, 0), check_bool("exclude_seen", exclude_seen)
        time, rows = self._query_time(at), None if among is None else self._rows_among(among)
        if _is_many(user):
            return [self._best(each, topn, time, rows, exclude_seen) for each in _listed(user)]
        return self._best(user, topn, time, rows, exclude_seen)

    def explain(self, user: Any, item: Any, at: Any = None) -> list[tuple[str, float]]:
        """What raises an item's chance, as `[(reason, share), ...]`, the strongest first.

        A reason is "own repeats", "trend", or "after" one of the user's last ten items. Each is
        taken away in turn, and its share is of the log-odds that they all add. `at` is as for
        `predict_next`.
        """
        catalogue, constants = self._engine.catalogue, self._engine.state.constants
        with self._lock:
            place, time = self._place(user), self._query_time(at)
            self._require_not_past(user, place, time)
            if (row := find(catalogue.index, _checked_id("item", item))) is None:
                raise UnknownWordError(item, catalogue.index)
            return reasons(catalogue, constants, place, row, time)

    # When

    def when(self, user: Any, quantiles: Sequence[float] = _QUANTILES) -> np.ndarray:
        """The `quantiles` of the gap from the user's last event to the next, if there is a next.

        They are in seconds for dates, or else the log's unit, and none is longer than the longest
        gap in training. A list of users gives a row for each. An untracked user is a `KeyError`.
        """
        timing, levels = self._timing(), self._levels(quantiles)
        return self._forecast(
            user, lambda out: timing.gaps.quantiles(timing.gap_chances(out)[:, :-1], levels)
        )

    def remaining(self, user: Any, quantiles: Sequence[float] = _QUANTILES) -> np.ndarray:
        """As `when`, of the time from the last event until the case ends: 0 for one that has."""
        timing, levels = self._timing(), self._levels(quantiles)
        return self._forecast(
            user,
            lambda out: timing.remaining.quantiles(softmax(out[:, timing.of_remaining]), levels),
        )

    def ended(self, user: Any) -> Any:
        """The chance that the user's last event was the case's last, however long ago it was."""
        timing = self._timing()
        return self._forecast(user, lambda out: timing.gap_chances(out)[:, -1])[()]

    def overdue(self, now: Any = None, topn: int | None = None) -> list[tuple[Any, float]]:
        """`[(user, chance of so long a silence), ...]`, the least likely first.

        A case that has ended is not overdue. `now` is by default the time of the tracked users'
        latest event, and `topn=None` lists every user.
        """
        self._require_times("overdue")
        self._timing()
        engine, topn = self._engine, None if topn is None else check_int("topn", topn, 0)
        with self._lock:
            users, places = self.users, engine.all_places()
            time = engine.lasts(places).max(initial=-np.inf) if now is None else engine.time_of(now)
            chances = engine.silences(places, time)[:, 0]
        order = np.argsort(chances, kind="stable")[:topn].tolist()
        return [(users[at], float(chances[at])) for at in order]

    # Files

    def save(self, fname: FilePath) -> None:
        """Write one file, with the users' ids, for `Event2Rate.load_tracker`.

        If this fails, an earlier file stays whole.
        """
        refuse_overwriting(fname, *self._files)
        with self._lock:
            metadata, tensors = saved.contents(self._engine)
        write_file(fname, saved.KIND, metadata, tensors)

    def _adopt(self, state: EventState, items: Sequence[Token]) -> None:
        """The model has added these items."""
        with self._lock:
            if state.identity == self._engine.state.identity:
                self._engine.catalogue.adopt(state, items)

    def _observe_many(self, users: Any, items: Any, times: Any) -> np.recarray:
        """Nothing is taken unless all can be."""
        if not (_is_many(items) and (times is None or _is_many(times))):
            raise TypeError("give one user, item and time, or a sequence of each")
        engine, users = self._engine, [_checked_id("user", user) for user in _listed(users)]
        items = [_checked_id("item", item) for item in _listed(items)]
        with self._lock:
            if times is None:
                times = self._event_time(None) + np.arange(len(users))
            else:
                times = np.array([self._event_time(time) for time in _listed(times)])
            if not len(users) == len(items) == len(times):
                raise ValueError(
                    f"there are {len(users):,} users, {len(items):,} items and {len(times):,} "
                    "times: give one of each for every event"
                )
            order = time_order(_ranks(users), _ranks(items), times, engine.state.constants.ordered)
            users, items = ([ids[at] for at in order.tolist()] for ids in (users, items))
            for user, time in zip(users, times[order].tolist(), strict=True):
                self._require_in_order(user, engine.place(user), time)
            places = np.array(list(map(engine.admit, users)), np.int32)
            timeline = Timeline(places, engine.catalogue.rows_of(items), times[order])
            return surprises_by_row(engine.judge(timeline), order)

    def _place(self, user: Any) -> int:
        return self._engine.place(_checked_id("user", user))

    def _best(
        self, user: Any, topn: int, time: float, rows: np.ndarray | None, exclude_seen: bool
    ) -> list[tuple[Any, float]]:
        engine, ids = self._engine, self._engine.catalogue.ids
        with self._lock:
            place = self._place(user)
            self._require_not_past(user, place, time)
            seen = engine.users.seen(place) if exclude_seen and place != NOBODY else None
            return engine.scorer.best(place, time, min(topn, len(ids)), rows, seen, ids)

    def _rows_among(self, among: Iterable[Any]) -> np.ndarray:
        """A list of stock may hold items that nobody has had, and those are passed over."""
        if not _is_many(among):
            raise TypeError(f"among must list items, as in among=[{among!r}]")
        index, items = self._engine.catalogue.index, _listed(among)
        found = (find(index, _checked_id("item", item)) for item in items)
        rows = [row for row in found if row is not None]
        if items and not rows:
            raise UnknownWordError(items[0], index)
        return np.array(rows, np.int64)

    def _timing(self) -> Timing:
        if not self._engine.state.timing.network:
            raise NotTrainedError(
                "times are learned at the end of a run: finish it with train(log, resume=True)"
            )
        return self._engine.state.timing

    def _forecast(self, user: Any, answer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`answer` takes the timing network's outputs for some users."""
        users = _listed(user) if _is_many(user) else [user]
        with self._lock:
            places = np.array([self._place(each) for each in users], np.int32)
            if (places == NOBODY).any():
                raise KeyError(
                    f"{users[places.argmin()]!r} is not tracked: observe an event of theirs first"
                )
            found = self._engine.forecast(places, lambda outputs, _: answer(outputs))
        return found if _is_many(user) else np.asarray(found[0])

    def _levels(self, quantiles: Sequence[float]) -> np.ndarray:
        self._require_times("this question")
        if not _is_many(quantiles):
            raise TypeError(f"quantiles must be a sequence, as in quantiles=[{quantiles!r}]")
        return np.array([check_float("a quantile", level, 0, 1) for level in quantiles])

    def _require_times(self, what: str) -> None:
        if self._engine.state.constants.clock == "rows":
            raise ValueError(f"{what} needs times, and the model was trained with time=None")

    def _query_time(self, at: Any) -> float:
        if at is None:
            return math.nan
        self._require_times("at=")
        return self._engine.time_of(at)

    def _event_time(self, time: Any) -> float:
        if time is not None:
            self._require_times("an event with a time")
            return self._engine.time_of(time)
        if self._engine.state.constants.clock != "rows":
            raise ValueError("the model was trained on times, so each event needs one")
        return self._engine.now + 1

    def _require_in_order(self, user: Token, place: int, time: float) -> None:
        if place != NOBODY and time < (last := self._engine.users.latest(place)):
            raise ValueError(
                f"the event of {user!r} is late: it comes {last - time:g} before their last. "
                "Nothing was taken. To place it, track() the log with it."
            )

    def _require_not_past(self, user: Any, place: int, time: float) -> None:
        if place != NOBODY and time < self._engine.users.latest(place):
            raise ValueError(
                f"at= is before the last event of {user!r}, which the tracker cannot undo: ask "
                "about a later moment, or track() only the earlier part of the log"
            )


def surprises_by_row(judged: Judged, order: np.ndarray) -> np.recarray:
    """`order` has the caller's row for each event."""
    rows = np.empty((len(order), 2), np.float32)
    rows[order] = judged[:, :2]
    return rows.view(_SURPRISES)[:, 0].view(np.recarray)


def _is_many(value: Any) -> bool:
    return not isinstance(value, str | int | bytes) and isinstance(value, Iterable)


def _listed(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return list(values)  # tolist() would turn nanoseconds into plain numbers
    return list(values.to_pylist() if hasattr(values, "to_pylist") else values)


def _ranks(ids: list[Token]) -> np.ndarray:
    """In the order that a log's ids have."""
    ordered = sorted(set(ids), key=lambda it: (isinstance(it, str), it))
    rank = {it: at for at, it in enumerate(ordered)}
    return np.array([rank[it] for it in ids], np.int32)


def _checked_id(role: str, value: Any) -> Token:
    try:
        return as_id(value)
    except BadId as error:
        raise ValueError(f"the {role} {error}") from None
