"""Every user's state, kept current, and the questions that it answers."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...errors import NotTrainedError, UnknownWordError
from ...files.local import FilePath, refuse_overwriting
from ...files.tensor_file import Stored, write_file
from ...sequences.weights import FIRST_WORD
from ...tables.event_log import EventLog, as_id, as_time
from ...tables.ids import BadId
from ...text.tokens import Token, stored_tokens, token_tensors, twin
from ...util.checks import check_bool, check_float, check_int
from ..compiled._users import Users
from ..counts import Counts
from ..logs import MOST_TIME, by_time, find
from ..network import softmax
from ..state import EventState
from ..timeline import Timeline, time_order
from .catalogue import Catalogue
from .explain import reasons
from .saved import SavedUsers

KIND = "tracker"
SURPRISES = np.dtype([("item", np.float32), ("gap", np.float32)])
_QUANTILES = (0.1, 0.5, 0.9)
_USERS_AT_ONCE, _EVENTS_AT_ONCE = 8192, 1 << 16  # Ctrl-C is heard between these
_NOBODY = -1


class OtherModelError(ValueError):
    """A saved tracker's states do not fit the model."""


class Surprise(NamedTuple):
    """How unlikely an event was, in nats.

    Attributes:
        item: -log P of its kind, whenever it came; 30 for one of few kinds that training never
            saw. Among more than 128 kinds it is an estimate from a sample.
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

    def __init__(
        self, state: EventState, files: Sequence[str] = (), saved: Stored | None = None
    ) -> None:
        self._state, self._files, self._lock = state, files, threading.RLock()
        self._users = Users(state.weights.targets.shape[1])
        self._places: dict[Token, int] = {}
        self._free: list[int] = []
        self._now = state.until
        self._note: Any = None  # where a watcher of this tracker has come to
        if saved is None:
            self._catalogue = Catalogue(state, self._users)
        else:
            self._restore(saved)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, user: object) -> bool:
        return self._place(user) != _NOBODY

    def __repr__(self) -> str:
        return f"Tracker<{len(self):,} users, {len(self._catalogue.index):,} items>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tracker is not pickled: use its save(), and the model's load_tracker()")

    @property
    def users(self) -> list[Any]:
        """The ids of those whom it tracks."""
        with self._lock:
            return list(self._places)

    # Events

    def observe(self, user: Any, item: Any, time: Any = None) -> Any:
        """Take one event, or three sequences of them in any order.

        Events up to the model's last instant are not counted into the trends again.

        Returns:
            A `Surprise`, or for sequences a record array with the fields `item` and `gap`.

        Raises:
            ValueError: An event is from before its user's last. Nothing of its batch is taken.
        """
        if _is_many(user):
            return as_records(self._observe_many(user, item, time))
        user, item = _checked_id("user", user), _checked_id("item", item)
        with self._lock:
            time, place = self._event_time(time), self._place(user)
            self._require_in_order(user, place, time)
            row = self._catalogue.row(item)
            place = self._new_place(user) if place == _NOBODY else place
            self._now = max(self._now, time)
            return Surprise(*self._catalogue.scorer.observe(place, row, time))

    def forget(self, user: Any) -> bool:
        """Remove a user's id and history, and say whether there was such a user.

        Their events stay in the counts of all users.
        """
        with self._lock:
            if (place := self._place(user)) == _NOBODY:
                return False
            key = as_id(user)
            del self._places[key if key in self._places else twin(key)]  # type: ignore[arg-type]
            self._users.forget(place)
            self._free.append(place)
            return True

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
            return [self._best(each, topn, time, rows, exclude_seen) for each in user]
        return self._best(user, topn, time, rows, exclude_seen)

    def explain(self, user: Any, item: Any, at: Any = None) -> list[tuple[str, float]]:
        """What raises an item's chance, as `[(reason, share), ...]`, the strongest first.

        A reason is "own repeats", "trend", or "after" one of the user's last ten items. Each is
        taken away in turn, and its share is of the log-odds that they all add.
        """
        with self._lock:
            place, time = self._place(user), self._query_time(at)
            self._require_not_past(user, place, time)
            if (row := find(self._catalogue.index, _checked_id("item", item))) is None:
                raise UnknownWordError(item, self._catalogue.index)
            return reasons(self._catalogue, self._state.constants, place, row, time)

    # When

    def when(self, user: Any, quantiles: Sequence[float] = _QUANTILES) -> np.ndarray:
        """Quantiles of the gap from the user's last event to the next, if there is a next.

        They are in seconds for dates, or else the log's unit, and none is longer than the longest
        gap in training. A list of users gives a row for each. An untracked user is a `KeyError`.
        """
        timing, levels = self._state.timing, self._levels(quantiles)
        return self._timed(
            user, lambda out, _: timing.gaps.quantiles(timing.gap_chances(out)[:, :-1], levels)
        )

    def remaining(self, user: Any, quantiles: Sequence[float] = _QUANTILES) -> np.ndarray:
        """As `when`, of the time from the last event until the case ends: 0 for one that has."""
        timing, levels = self._state.timing, self._levels(quantiles)
        return self._timed(
            user,
            lambda out, _: timing.remaining.quantiles(softmax(out[:, timing.of_remaining]), levels),
        )

    def ended(self, user: Any) -> Any:
        """The chance that the user's last event was the case's last, however long ago it was."""
        return self._timed(user, lambda out, _: self._state.timing.gap_chances(out)[:, -1])[()]

    def overdue(self, now: Any = None, topn: int | None = None) -> list[tuple[Any, float]]:
        """`[(user, chance of so long a silence), ...]`, the least likely first.

        A case that has ended is not overdue. `now` is by default the latest event's time, and
        `topn=None` lists every user.
        """
        self._require_times("overdue")
        topn = None if topn is None else check_int("topn", topn, 0)
        with self._lock:
            users, time = self.users, self._now if now is None else self._query_time(now)
            chances = self._silences(users, time)[:, 0]
        order = np.argsort(chances, kind="stable")[:topn].tolist()
        return [(users[at], float(chances[at])) for at in order]

    # Files

    def save(self, fname: FilePath) -> None:
        """Write one file, with the users' ids, for `Event2Rate.load_tracker`.

        If this fails, an earlier file stays whole.
        """
        refuse_overwriting(fname, *self._files)
        with self._lock:
            # Ctrl-C may have left a new user with no event.
            places = {u: at for u, at in self._places.items() if self._users.latest(at) > -math.inf}
            tensors = SavedUsers(*self._users.arrays(list(places.values()))).tensors()
            tensors |= Counts(**self._catalogue.live.arrays()).tensors()
            tensors |= token_tensors("user_ids", list(places))
            tensors |= token_tensors("item_ids", self._catalogue.ids[FIRST_WORD:])
            note = self._note
            if note:  # it names cases, which may have been forgotten since
                kept = {key: [u for u in ids if u in places] for key, ids in note["cases"].items()}
                note = note | {"cases": kept}
            metadata = {"model": self._state.identity, "now": self._now, "note": note}
        write_file(fname, KIND, metadata, tensors)

    def _restore(self, saved: Stored) -> None:
        with saved.describing():
            identity, self._note = saved.metadata["model"], saved.metadata["note"]
            self._now = check_float("now", saved.metadata["now"], -math.inf, math.inf)
        if identity != self._state.identity:
            raise OtherModelError(
                f"{saved.path} holds states that another model made, or this one before an update: "
                "load that model, or make them anew with track(log)"
            )
        users, items = (stored_tokens(saved, name) for name in ("user_ids", "item_ids"))
        rows, width = len(items) + FIRST_WORD, self._state.weights.targets.shape[1]
        self._places = {user: place for place, user in enumerate(users)}
        if len(self._places) < len(users) or len(items) < self._state.constants.kinds:
            raise saved.damaged("its ids make no sense")
        self._catalogue = Catalogue(
            self._state, self._users, items, Counts.from_stored(saved, rows)
        )
        self._users.restore(SavedUsers.from_stored(saved, len(users), width, rows))

    # For the model, and for what is built on trackers

    def _take_log(self, log: EventLog, judged: bool = False) -> np.ndarray:
        """Into a tracker with no users. With `judged`, a row of `_take` for each of the log's."""
        self._places = {user: place for place, user in enumerate(log.users)}
        self._users.reserve(len(log.users))
        rows = self._catalogue.rows_of(log.items)
        timeline, order = by_time(log, rows, self._state.constants.ordered)
        surprises = self._take(timeline, judged)
        return _unsorted(surprises, order) if judged else surprises

    def _take(
        self,
        timeline: Timeline,
        judged: bool = False,
        look: Callable[[int, np.ndarray], None] | None = None,
        limits: Sequence[float] = (0, 0, 0),
    ) -> np.ndarray:
        """With `judged`, a row for each event: three surprises, and its user's earlier baskets."""
        surprises = np.zeros((len(timeline.times) * judged, 4), np.float32)
        self._users.reserve(int(timeline.users.max(initial=-1)) + 1)
        for start in range(0, len(timeline.times), _EVENTS_AT_ONCE):
            part = slice(start, start + _EVENTS_AT_ONCE)

            def look_in_part(at: int, start: int = start) -> None:
                assert look
                look(start + at, surprises[start + at])

            rows, scorer = surprises[part] if judged else None, self._catalogue.scorer
            scorer.observe_all(timeline.at(part), rows, look_in_part if look else None, limits)
            self._now = max(self._now, float(timeline.times[part].max()))
        return surprises

    def _adopt(self, state: EventState, items: Sequence[Token]) -> None:
        with self._lock:
            if state.identity == self._state.identity:
                self._catalogue.adopt(state, items)

    def _silences(self, users: list[Any], now: float) -> np.ndarray:
        """For each, the chance of a silence until `now`, and the part of it that is an end."""
        timing = self._state.timing

        def chances(answers: np.ndarray, places: np.ndarray) -> np.ndarray:
            lasts = np.array([self._users.latest(place) for place in places.tolist()])
            ended = timing.gap_chances(answers)[:, -1]
            return np.column_stack([timing.silence_chances(answers, now - lasts), ended])

        return self._timed(users, chances)

    def _observe_many(self, users: Any, items: Any, times: Any) -> np.ndarray:
        """Nothing is taken unless all can be."""
        if not (_is_many(items) and (times is None or _is_many(times))):
            raise TypeError("give one user, item and time, or a sequence of each")
        users = [_checked_id("user", user) for user in _listed(users)]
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
            order = time_order(_ranks(users), _ranks(items), times, self._state.constants.ordered)
            users, items = ([ids[at] for at in order.tolist()] for ids in (users, items))
            for user, time in zip(users, times[order].tolist(), strict=True):
                self._require_in_order(user, self._place(user), time)
            timeline = Timeline(
                self._places_for(users), self._catalogue.rows_of(items), times[order]
            )
            return _unsorted(self._take(timeline, True), order)

    def _places_for(self, users: list[Token]) -> np.ndarray:
        found = ((user, find(self._places, user)) for user in users)
        return np.array(
            [self._new_place(user) if at is None else at for user, at in found], np.int32
        )

    def _place(self, user: Any) -> int:
        place = self._places.get(user) if type(user) in (str, int) else None
        if place is None:
            place = find(self._places, _checked_id("user", user))
        return _NOBODY if place is None else place

    def _new_place(self, user: Token) -> int:
        place = self._free.pop() if self._free else len(self._places)
        self._users.reserve(place + 1)
        self._places[user] = place
        return place

    def _best(
        self, user: Any, topn: int, time: float, rows: np.ndarray | None, exclude_seen: bool
    ) -> list[tuple[Any, float]]:
        with self._lock:
            place, catalogue = self._place(user), self._catalogue
            self._require_not_past(user, place, time)
            seen = self._users.seen(place) if exclude_seen and place != _NOBODY else None
            return catalogue.scorer.best(
                place, time, min(topn, len(catalogue.ids)), rows, seen, catalogue.ids
            )

    def _rows_among(self, among: Iterable[Any]) -> np.ndarray:
        """A list of stock may hold items that nobody has had, and those are passed over."""
        if not _is_many(among):
            raise TypeError(f"among must list items, as in among=[{among!r}]")
        items = [_checked_id("item", item) for item in _listed(among)]
        rows = [row for item in items if (row := find(self._catalogue.index, item)) is not None]
        if items and not rows:
            raise UnknownWordError(items[0], self._catalogue.index)
        return np.array(rows, np.int64)

    def _timed(
        self, user: Any, answer: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`answer` takes the timing network's outputs for some users, and their places."""
        if not self._state.timing.network:
            raise NotTrainedError(
                "times are learned at the end of a run: finish it with train(log, resume=True)"
            )
        with self._lock:
            users = _listed(user) if _is_many(user) else [user]
            places = np.array([self._place(each) for each in users], np.int32)
            if (places == _NOBODY).any():
                raise KeyError(
                    f"{users[places.argmin()]!r} is not tracked: observe an event of theirs first"
                )
            parts = np.array_split(places, 1 + len(places) // _USERS_AT_ONCE)
            found = np.concatenate([answer(self._catalogue.scorer.forecasts(p), p) for p in parts])
        return found if _is_many(user) else np.asarray(found[0])

    def _levels(self, quantiles: Sequence[float]) -> np.ndarray:
        self._require_times("this question")
        if not _is_many(quantiles):
            raise TypeError(f"quantiles must be a sequence, as in quantiles=[{quantiles!r}]")
        return np.array([check_float("a quantile", level, 0, 1) for level in quantiles])

    def _require_times(self, what: str) -> None:
        if self._state.constants.clock == "rows":
            raise ValueError(f"{what} needs times, and the model was trained with time=None")

    def _query_time(self, at: Any) -> float:
        if at is None:
            return math.nan
        self._require_times("at=")
        return self._event_time(at)

    def _event_time(self, time: Any) -> float:
        clock = self._state.constants.clock
        if (time is None) != (clock == "rows"):
            self._require_times("an event with a time")
            raise ValueError("the model was trained on times, so each event needs one")
        if time is None:
            return self._now + 1
        time = as_time(time, clock, self._state.settings.day_first)
        if abs(time) > MOST_TIME:
            raise ValueError(
                f"the time {time:g} is beyond {MOST_TIME:g}: give it in the log's unit"
            )
        return time

    def _require_in_order(self, user: Token, place: int, time: float) -> None:
        if place != _NOBODY and time < self._users.latest(place):
            raise ValueError(
                f"the event of {user!r} is late: it comes {self._users.latest(place) - time:g} "
                "before their last. Nothing was taken. To place it, track() the log with it."
            )

    def _require_not_past(self, user: Any, place: int, time: float) -> None:
        if place != _NOBODY and time < self._users.latest(place):
            raise ValueError(
                f"at= is before the last event of {user!r}, which the tracker cannot undo: ask "
                "about a later moment, or track() only the earlier part of the log"
            )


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


def _unsorted(rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    original = np.empty_like(rows)
    original[order] = rows
    return original


def as_records(surprises: np.ndarray) -> np.recarray:
    return np.rec.fromarrays(surprises[:, :2].T, dtype=SURPRISES)
