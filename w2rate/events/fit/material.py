"""A log and its items' words, laid out once for every trial and for the run."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...sequences.weights import FIRST_WORD
from ...tables.event_log import EventLog
from ...text.tokenizers import versioned
from ...text.tokens import Token
from ...text.vocabulary import Vocabulary
from ..compiled._live import Live
from ..constants import Constants
from ..counts import Counts
from ..item_words import ItemWords, start_from, terms_of
from ..logs import by_time, number
from ..profiles import Profiles
from ..settings import EventSettings
from ..state import EventState, Recipe
from ..timeline import Histories, Timeline
from ..weights import EventWeights
from .job import Negatives
from .timing import binned

MOST_COUNTED = 3_000_000  # of the latest events, into the trends and the pairs
_NEVER = 1e8  # a half-life


class Material:
    """`state` is a model that has learned nothing, or the one that is to go on."""

    def __init__(
        self,
        log: EventLog,
        texts: Mapping[Token, str],
        settings: EventSettings,
        old: EventState | None = None,
    ) -> None:
        index = dict(old.vocabulary.index) if old else {}
        rows = np.array([number(index, item) for item in log.items], np.int32) + FIRST_WORD
        described = {number(index, item): text for item, text in texts.items()}
        self.texts = [described.get(at, "") for at in range(len(index))] if described else None
        self.items = list(index)
        ordered = old.constants.ordered if old else log.ordered or settings.ties == "ordered"
        self.timeline: Timeline = by_time(log, rows, ordered).timeline
        self.histories = self.timeline.by_user(ordered)
        self.state = old or self._blank_state(settings, log, ordered)

    @cached_property
    def negatives(self) -> Negatives:
        return Negatives.of(self.timeline.items, self.state.constants, self.state.settings.negative)

    @cached_property
    def fingerprint(self) -> int:
        checksum = zlib.crc32(ascii([self.items, self.texts]).encode())
        for column in self.timeline:
            checksum = zlib.crc32(column.data, checksum)
        return checksum

    @cached_property
    def words(self) -> ItemWords | None:
        if self.texts is None or "words" in self.state.settings.without:
            return None
        return self.state.words or ItemWords.of(self.texts, versioned("text"))

    @cached_property
    def matrix(self) -> Any:
        assert self.words and self.texts
        return self.words.matrix(self.texts)

    @cached_property
    def directions(self) -> np.ndarray | None:
        settings = self.state.settings
        if self.words is None:
            return None
        return self.words.directions(self.matrix, settings.vector_size, settings.seed)

    def occurrences(self, first: int = 0) -> np.ndarray:
        """Of each item, from an event of the timeline on."""
        return np.bincount(self.timeline.items[first:], minlength=FIRST_WORD + len(self.items))[
            FIRST_WORD:
        ]

    def first_weights(self, recipe: Recipe) -> EventWeights:
        state, settings = self.state, self.state.settings
        is_exact = bool(state.constants.kinds)
        weights = EventWeights.new(
            settings.vector_size, state.vocabulary.counts, is_exact, settings.seed
        )
        if recipe.words and self.directions is not None:
            start_from(weights, self.directions)
        if self.words:
            weights.terms[FIRST_WORD:] = terms_of(self.matrix)
        return weights

    def counted(
        self,
        constants: Constants,
        stop: int | None = None,
        first: int = 0,
        onto: Counts | None = None,
    ) -> Counts:
        """The timeline's events from `first` to `stop`."""
        timeline, live = (
            self.timeline.at(slice(stop)),
            Live(constants, FIRST_WORD + len(self.items), onto),
        )
        live.add_all(timeline, max(first, len(timeline.items) - MOST_COUNTED))
        return Counts(**live.arrays())

    def _blank_state(self, settings: EventSettings, log: EventLog, ordered: bool) -> EventState:
        histories: Histories = self.histories
        constants = Constants.of(histories, log.clock, ordered, len(self.items))
        constants = _without(replace(constants, day_first=log.day_first), settings.without)
        sample = histories.sample(MOST_COUNTED, np.random.default_rng(settings.seed))
        baskets = np.add.reduceat(sample.opens > 0, sample.firsts, dtype=np.int64)
        given: dict[str, Any] = {"dropout": settings.dropout, "epochs": settings.epochs}
        recipe = Recipe(split=0.5 * (not constants.kinds))
        return EventState(
            settings=settings,
            constants=constants,
            recipe=replace(recipe, **{name: it for name, it in given.items() if it is not None}),
            vocabulary=Vocabulary(self.items, self.occurrences()),
            weights=EventWeights.new(settings.vector_size, np.zeros(0), True, 0),  # has no rows yet
            counts=self.counted(constants, 0),
            until=float(self.timeline.times[-1]),
            timing=binned(sample, constants.kinds),
            profiles=Profiles.of(np.zeros((0, constants.kinds)), np.zeros(0)),
            usual_length=float(np.quantile(baskets, 0.9)),
        )


def _without(constants: Constants, parts: tuple[str, ...]) -> Constants:
    changes: dict[str, dict[str, Any]] = {
        "chains": {"scale": 0.0},
        "time": {"shortest": 0.0, "longest": 0.0},
        "habits": {"most_own": 0},
        "pairs": {"pair_reach": 0},
        "trends": {"half_lives": [_NEVER] * 5 + constants.half_lives[5:]},
    }
    for part in parts:
        constants = replace(constants, **changes.get(part, {}))
    return constants
