"""Event2Rate: what comes next in a log of events, when, and what is wrong now."""

import weakref
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np

from ..errors import InputWarning, warn
from ..files.local import FilePath
from ..files.pickles import Contents
from ..files.tensor_file import Stored, read_file
from ..sequences.weights import FIRST_WORD
from ..tables.event_log import EventLog, read_item_texts
from ..text.tokens import Token
from ..text.vocabulary import Vocabulary
from ..training.communicator import together
from ..training.mpi import join
from ..training.trainable import Request, TrainableModel
from ..util.checks import check_bool
from ..util.keyword_hints import hints_keywords
from ..vectors.keyed import KeyedVectors
from . import logs
from .fit.material import Material
from .fit.runs import first_run, resumed_run, update_run
from .item_words import ItemWords
from .settings import EventSettings
from .state import EventState
from .tracking import saved
from .tracking.alarms import Threshold, passing, threshold_for, worst_surprises
from .tracking.engine import Engine
from .tracking.tracker import Tracker, surprises_by_row


class Event2Rate(TrainableModel[EventState]):
    """Learns from a log of (user, item, time). A user may be a customer or a case, and an item a
    product or an activity. The constructor never trains: call `train()`. See docs/events.md.

    `log` is a table of pandas, Polars or Arrow, or files. `user`, `item` and `time` name its
    columns; with `time=None` the rows' order is used. `items` describes the items in words. A
    user's events at one instant make a basket, unless `ties="ordered"`.
    """

    _KIND = "events"
    _SETTINGS = EventSettings
    _ADJUSTABLE = ("user", "item", "time", "day_first", "workers", "alpha", "epochs", "dropout")
    _LOCAL = (*TrainableModel._LOCAL, "_items")
    _NOT_PICKLED = (*TrainableModel._NOT_PICKLED, "_items", "_trackers")

    settings: EventSettings
    _items: Any = None

    @together
    @hints_keywords
    def __init__(
        self,
        log: Any = None,
        *,
        user: str | int = "user",
        item: str | int = "item",
        time: str | int | None = "time",
        items: Any = None,
        ties: str = EventSettings.ties,
        day_first: bool | None = None,
        vector_size: int = EventSettings.vector_size,
        negative: int = EventSettings.negative,
        alpha: float = EventSettings.alpha,
        epochs: int | None = None,
        dropout: float | None = None,
        workers: int | None = None,
        seed: int = EventSettings.seed,
        callbacks: Iterable[Any] = (),
        progress: bool | None = None,
        mpi: Any = False,
    ) -> None:
        self._team = join(mpi)
        settings = EventSettings.of(
            user=user,
            item=item,
            time=time,
            ties=ties,
            day_first=day_first,
            vector_size=vector_size,
            negative=negative,
            alpha=alpha,
            epochs=epochs,
            dropout=dropout,
            workers=workers,
            seed=seed,
        )
        self._configure(settings, callbacks, progress)
        self._source, self._items = log, items
        self._note_inputs(log, items)

    # Training

    @together
    @hints_keywords
    def train(
        self,
        log: Any = None,
        *,
        items: Any = None,
        callbacks: Iterable[Any] | None = None,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 600,
        resume: bool = False,
        mpi: Any = None,
    ) -> Self:
        """Tune and train from nothing, on `log` or else on the constructor's. To learn more, use
        `update`. The other arguments mean what they do in `Word2Rate.train`."""
        request = Request(
            source=log,
            callbacks=callbacks,
            checkpoint=checkpoint,
            checkpoint_seconds=checkpoint_seconds,
            resume=resume,
        )
        with self._training():
            self._team = self._team if mpi is None else join(mpi)
            log, items = (
                (self._source if log is None else log),
                (self._items if items is None else items),
            )
            if log is None:
                raise ValueError(
                    "there is no log to train on (a saved model does not hold one): pass it, "
                    "as in train(log)"
                )
            self._note_inputs(items)
            request = self._checked_request(request)
            old = self._sound_state() if resume else None
            if resume and old is None:
                raise ValueError(
                    "there is no run to resume: load its checkpoint, or leave resume out"
                )
            material = Material(
                logs.learnable(logs.read(log, self.settings, old)),
                self._texts(items),
                self.settings,
                old,
            )
            if old:
                work = resumed_run(material, self._team)
            else:
                work = first_run(material, self._team, self._progress)
            self._source, self._items = log, items
            self._run_job(*work, request)
        return self

    @together
    def update(self, log: Any, *, items: Any = None) -> Self:
        """Learn from the events that are later than the model's last. `log` is the log so far,
        which is better, or its recent part. Then `track` it again: earlier trackers go on with the
        model as it was."""
        with self._training():
            old, request = self._finished_state(), self._checked_request(Request(source=log))
            self._note_inputs(items)
            events = logs.with_news(logs.read(log, self.settings, old), old)
            if not len(events) or events.times.max() <= old.until:
                warn(
                    "the log has no event later than the model's last, so nothing was learned",
                    InputWarning,
                )
                return self
            if texts := self._texts(items):
                _require_words(old)
            material = Material(events, texts, self.settings, old)
            try:
                self._run_job(*update_run(material, self._team), request)
            except BaseException:
                self._state = old  # or the events would count as learned, and be skipped next time
                raise
        return self

    def add_items(self, items: Any) -> Self:
        """Make items that nobody has had recommendable, from their words, here and in this model's
        trackers. `items` is as in the constructor. One that has had events stays as it is."""
        with self._training():
            old = self._finished_state()
            words = _require_words(old)
            self._note_inputs(items)
            index = dict(old.vocabulary.index)
            texts = {logs.number(index, item): text for item, text in self._texts(items).items()}
            counts = np.pad(old.vocabulary.counts, (0, len(index) - len(old.vocabulary)))
            texts = {at: text for at, text in texts.items() if not counts[at]}
            weights = old.weights.grown(len(index), self.settings.seed)
            rows = np.array(list(texts), np.int64) + FIRST_WORD
            words.fill(weights, rows, words.matrix(list(texts.values())))
            self._state = state = replace(
                old,
                vocabulary=Vocabulary(index, counts),
                weights=weights,
                checksum=old.identity,
                cached_wv=None,
            )
            for tracker in list(vars(self).get("_trackers", ())):
                tracker._adopt(state, [state.vocabulary.words[at] for at in texts])
        return self

    @property
    def tuned(self) -> dict[str, Any]:
        """What the trials on the log's latest events chose."""
        state = self._trained_state()
        words = len(state.words.words) if state.words else 0
        return asdict(state.recipe) | {
            "hours": state.constants.uses_hours,
            "ranker": state.ranker is not None,
            "scale": state.constants.scale,
            "words": state.recipe.words and bool(words),
            "item_words": words,
        }

    # Queries

    def track(self, log: Any = None) -> Tracker:
        """The state of each user of `log`, with no training. Events up to the model's last are not
        counted into its trends again."""
        engine = Engine(self._trained_state())
        if log is not None:
            self._note_inputs(log)
            engine.take(engine.timeline_of(self._read(log))[0])
        return self._tracker_of(engine)

    def load_tracker(self, fname: FilePath) -> Tracker:
        """Open what a tracker of this model saved."""
        return self._tracker_of(saved.restored(self._trained_state(), read_file(fname, saved.KIND)))

    def surprise(self, log: Any) -> np.recarray:
        """For each row of the log, -log P of its `item` and of the `gap` before it, given the
        user's earlier events."""
        engine = Engine(self._trained_state())
        timeline, order = engine.timeline_of(self._read(log))
        return surprises_by_row(engine.judge(timeline), order)

    def threshold(
        self, false_alarms: float = 0.01, *, normal: Any = None, timing: bool = True
    ) -> Threshold:
        """The surprises that this share of normal cases will pass, somewhere in the case.

        It is set on cases that training held back, or on `normal`, a log of others. With
        `timing=False`, no gap or silence is an alarm.
        """
        state = self._finished_state()
        cases = state.calibration if normal is None else self._worst(self._read(normal))
        return threshold_for(cases, false_alarms, check_bool("timing", timing))

    def anomalies(
        self, log: Any, false_alarms: float = 0.01, *, normal: Any = None, timing: bool = True
    ) -> list[tuple[Any, str, float]]:
        """`(case, signal, how far past the threshold)` for each case that passes `threshold`, the
        worst first. The signal is "item", "gap", "silence" (up to the log's end) or "counts"."""
        limits, events = self.threshold(false_alarms, normal=normal, timing=timing), self._read(log)
        found = passing(self._worst(events), limits)
        return [(events.users[at], signal, excess) for at, signal, excess in found]

    @property
    def wv(self) -> KeyedVectors:
        """The items' vectors."""
        return self._trained_state().wv

    def __repr__(self) -> str:
        state = self._state
        if not (state and state.trained):
            return "Event2Rate<not trained>"
        counts, status = state.vocabulary.counts, "compact" if self._is_compact else "trained"
        return f"Event2Rate<{len(counts):,} items, {counts.sum():,} events, {status}>"

    def _tracker_of(self, engine: Engine) -> Tracker:
        tracker = Tracker(engine, self._files)
        vars(self).setdefault("_trackers", weakref.WeakSet()).add(tracker)
        return tracker

    def _read(self, log: Any) -> EventLog:
        """For a query. Without times, nothing says which rows are new, unless the log begins with
        the model's own; so none are counted."""
        state = self._trained_state()
        events = logs.read(log, self.settings, state)
        if events.clock == "rows" and not logs.begins_as_trained(events, state):
            return replace(events, times=events.times - len(events))
        return events

    def _worst(self, events: EventLog) -> np.ndarray:
        engine = Engine(self._finished_state())
        timeline, _ = engine.timeline_of(events)
        return worst_surprises(engine, timeline, events.times.max(initial=-np.inf))

    def _texts(self, items: Any) -> dict[Token, str]:
        return {} if items is None else read_item_texts(items, self.settings.item)

    def _finished_state(self) -> EventState:
        state = self._trained_state()
        if not state.timing.network:
            raise ValueError(
                "the model's run was cut short: finish it with train(log, resume=True)"
            )
        return state

    def _stored_state(self, stored: Stored) -> EventState:
        return EventState.from_stored(stored, self.settings)

    def _compact_contents(self, max_words: int | None) -> Contents:
        return self._finished_state().compacted(max_words)


def _require_words(state: EventState) -> ItemWords:
    if state.words is None:
        raise ValueError(
            "the model has learned no words of items: train it with items=, which must describe "
            "some of the log's"
        )
    return state.words
