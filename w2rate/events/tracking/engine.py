"""Users' states by place, and items by row: what a tracker, a watcher and training all drive."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...tables.dates import as_time
from ...tables.event_log import EventLog
from ...text.tokens import Token
from ..compiled._scorer import Scorer
from ..compiled._users import Users
from ..counts import Counts
from ..logs import MOST_TIME, by_time, day_first_of, find, spelt_as_in
from ..state import EventState
from ..timeline import Timeline
from .catalogue import Catalogue

NOBODY = -1
# A row for each event: the surprise of its item, of its gap and of so long a silence, and the
# number of its user's earlier baskets.
Judged = np.ndarray

_USERS_AT_ONCE, _EVENTS_AT_ONCE = 8192, 1 << 16  # Ctrl-C is heard between these


class Engine:
    """It takes no lock, and trusts that each user's events come in order. Training numbers its
    users itself, and leaves `places` empty."""

    def __init__(
        self, state: EventState, items: Sequence[Token] | None = None, counts: Counts | None = None
    ) -> None:
        """`items` and `counts` are a saved tracker's."""
        self.state, self.users = state, Users(state.weights.targets.shape[1])
        self.catalogue = Catalogue(state, self.users, items, counts)
        self.places: dict[Token, int] = {}
        self._free: list[int] = []
        self.now = state.until  # without times, the next event comes just after it
        self.note: dict[str, Any] | None = None  # where a watcher has come to

    @property
    def scorer(self) -> Scorer:
        return self.catalogue.scorer

    # Ids and times

    def place(self, user: Token) -> int:
        place = find(self.places, user)
        return NOBODY if place is None else place

    def admit(self, user: Token) -> int:
        """The user's place, which is a new one if they have none."""
        if (place := find(self.places, user)) is None:
            place = self._free.pop() if self._free else len(self.places)
            self.users.reserve(place + 1)
            self.places[user] = place
        return place

    def forget(self, user: Token) -> None:
        place = self.places.pop(spelt_as_in(self.places, user))
        self.users.forget(place)
        self._free.append(place)

    def time_of(self, value: Any) -> float:
        state = self.state
        time = as_time(value, state.constants.clock, day_first_of(state.settings, state))
        if abs(time) > MOST_TIME:
            raise ValueError(
                f"the time {time:g} is beyond {MOST_TIME:g}: give it in the log's unit"
            )
        return time

    # Events

    def take(self, timeline: Timeline) -> None:
        self._take(timeline, None)

    def judge(
        self,
        timeline: Timeline,
        look: Callable[[int, Judged], None] | None = None,
        limits: Sequence[float] = (0, 0, 0),
    ) -> Judged:
        """Take the events. `look` is shown each that passes one of the `limits`, just before."""
        judged = np.zeros((len(timeline.times), 4), np.float32)
        self._take(timeline, judged, look, limits)
        return judged

    def timeline_of(self, log: EventLog) -> tuple[Timeline, np.ndarray]:
        """For an engine with no users, which gets the log's. Also the log's row for each event."""
        self.places = {user: place for place, user in enumerate(log.users)}
        return by_time(log, self.catalogue.rows_of(log.items), self.state.constants.ordered)

    def _take(
        self,
        timeline: Timeline,
        judged: Judged | None,
        look: Callable[[int, Judged], None] | None = None,
        limits: Sequence[float] = (0, 0, 0),
    ) -> None:
        def look_in_part(at: int) -> None:
            assert look and judged is not None
            look(start + at, judged[start + at])

        self.users.reserve(int(timeline.users.max(initial=-1)) + 1)
        for start in range(0, len(timeline.times), _EVENTS_AT_ONCE):
            part = slice(start, start + _EVENTS_AT_ONCE)
            rows = None if judged is None else judged[part]
            self.scorer.observe_all(timeline.at(part), rows, look_in_part if look else None, limits)
            self.now = max(self.now, float(timeline.times[part].max()))

    # Times

    def all_places(self) -> np.ndarray:
        return np.fromiter(self.places.values(), np.int32, len(self.places))

    def lasts(self, places: np.ndarray) -> np.ndarray:
        """The time of each user's last event."""
        return np.array([self.users.latest(place) for place in places.tolist()])

    def forecast(
        self, places: np.ndarray, answer: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`answer` takes the timing network's outputs for some of the places, and those."""
        parts = np.array_split(places, 1 + len(places) // _USERS_AT_ONCE)
        return np.concatenate([answer(self.scorer.forecasts(part), part) for part in parts])

    def silences(self, places: np.ndarray, now: float) -> np.ndarray:
        """For each, the chance of a silence until `now`, and the part of it that is an end."""
        timing = self.state.timing

        def chances(outputs: np.ndarray, some: np.ndarray) -> np.ndarray:
            silent = timing.silence_chances(outputs, now - self.lasts(some))
            return np.column_stack([silent, timing.gap_chances(outputs)[:, -1]])

        return self.forecast(places, chances)
