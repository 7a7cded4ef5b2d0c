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
from ..tables.event_log import EventLog
from ..text.vocabulary import Vocabulary
from ..training.communicator import together
from ..training.mpi import join
from ..training.run_checks import resumed
from ..training.trainable import Request, TrainableModel
from ..util.checks import check_bool
from ..util.keyword_hints import hints_keywords
from ..vectors.keyed import KeyedVectors
from . import logs
from .fit.material import Material
from .fit.runs import first_run, resumed_run, update_run
from .item_words import ItemWords
from .settings import READING, EventSettings
from .state import EventState
from .tracking import saved
from .tracking.alarms import Threshold, passing, threshold_for, worst_surprises
from .tracking.engine import Engine
from .tracking.tracker import Tracker, surprises_by_row


class Event2Rate(TrainableModel[EventState]):
    """Learns from a log of (user, item, time) what comes next, when, and what is wrong now.

    A user may be a customer or a case, and an item a product or an activity. The constructor never
    trains: call `train()`, and then `track` a log to ask about its users. `compact()` quantises the
    model's file and keeps 32 of each item's neighbours; it is as large as ever in memory.

    Args:
        log: A table of pandas, Polars or Arrow, a dict of columns, or files. Rows may come in any
            order.
        user: The users' column.
        item: The items' column.
        time: The column of dates or numbers. With None the rows' order is used, and nothing can be
            asked about times.
        items: The items in words: `{item: text}`, or a table with the item column, whose other
            columns describe it. The 30,000 commonest words that two items share are used.
        ties: With "basket", a user's events at one instant have no order. "ordered" keeps the
            rows' order, as XES always does.
        day_first: Whether 01/02/2024 is in February. None takes it from the training log, if that
            shows it.
        encoding: Of the files of logs and items, such as "cp1252" for Excel's CSV on Windows.
        vector_size: The number of chains, up to 1,024.
        negative: The items drawn for each basket. Up to 128 kinds of item are all scored instead.
        alpha: The learning rate.
        epochs: None lets the trials choose.
        dropout: From 0 to 0.9. None lets the trials choose.
        workers: Threads; None is every CPU. With one, a run repeats bit for bit.
        seed: Of all that is random.
        callbacks: As in `Word2Rate`. They do not see the trials.
        progress: As in `Word2Rate`.
        mpi: As in `Word2Rate`. Every rank reads the whole log, and trains on a share of its users.
    """

    _KIND = "events"
    _SETTINGS = EventSettings
    _ADJUSTABLE = (*READING, "workers", "alpha", "epochs", "dropout")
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
        encoding: str = EventSettings.encoding,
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
            encoding=encoding,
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
        """Train from nothing, and return the model. To learn more later, use `update`.

        Short trials on the log's latest events first choose the dropout, the epochs and the
        optional parts: see `tuned`. A log of under about 500 baskets gets no trials, and one of
        over 2M events gets one. The run itself then learns from the whole log.

        Args:
            log: By default, the constructor's.
            items: By default, the constructor's.
            callbacks: For this run, in place of the constructor's.
            checkpoint: A file that the run saves itself to. The first comes after the trials.
            checkpoint_seconds: The most time between checkpoints within an epoch.
            resume: Finish the run of a loaded checkpoint, on the same log and items.
            mpi: For this run, in place of the constructor's.

        Raises:
            ValueError: If the log has no rows, a row dated years after all the rest, or a user of
                its own for every row.
        """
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
            if resume:
                resumed(
                    old, True, self._team
                )  # refuses, before the log is read, if there is no run
            material = Material(
                logs.learnable(logs.read(log, self.settings, old)),
                logs.texts(items, self.settings),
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
        """Learn the events that are later than the model's last, and return the model.

        It adds their items, and learns as many old events again. It keeps the recipe and the ranker
        that `train` chose. Afterwards `track` again: earlier trackers go on with the model as it
        was. An update that fails or is interrupted changes nothing.

        Args:
            log: The log so far, or its recent part. The whole log also brings in rows that arrived
                late, and refreshes the forecasts of times. Of a recent part with up to 128 kinds of
                item, all events are counted, and the chains learn those of the cases that seem to
                begin in it.
            items: The words of new items, as in the constructor.

        Raises:
            ValueError: If a model of up to 128 kinds of item would have over 256.
        """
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
            if texts := logs.texts(items, self.settings):
                _require_words(old)
            material = Material(events, texts, self.settings, old)
            try:
                self._run_job(*update_run(material, self._team), request)
            except BaseException:
                self._state = old  # or the events would count as learned, and be skipped next time
                raise
        return self

    def add_items(self, items: Any) -> Self:
        """Make items that nobody has had recommendable from their words, here and in this model's
        trackers, and return the model.

        Args:
            items: As in the constructor. One that has had events stays as it is.

        Raises:
            ValueError: If the model was trained without `items`.
        """
        with self._training():
            old = self._finished_state()
            words = _require_words(old)
            self._note_inputs(items)
            index = dict(old.vocabulary.index)
            given = logs.texts(items, self.settings)
            texts = {logs.number(index, item): text for item, text in given.items()}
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
        """What the trials on the log's latest events chose: `dropout`, `epochs`, and whether
        `hours`, the items' `words` and a last `ranker` are used, among others."""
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
        """A tracker with the state of each user of `log`. Nothing is trained.

        Args:
            log: With None, it starts with no users. Events up to the model's last are not counted
                into the trends again, so replaying the training log is safe.
        """
        engine = Engine(self._trained_state())
        if log is not None:
            self._note_inputs(log)
            engine.take(engine.timeline_of(self._read(log))[0])
        return self._tracker_of(engine)

    def load_tracker(self, fname: FilePath) -> Tracker:
        """Open what a tracker of this model saved. Another model's is a `ValueError`."""
        return self._tracker_of(saved.restored(self._trained_state(), read_file(fname, saved.KIND)))

    def surprise(self, log: Any) -> np.recarray:
        """For each row of the log, -log P of its `item` and of the `gap` before it, given the
        user's earlier events.

        An item's is at most 30. Past 128 kinds of item it is estimated from a sample of them.
        """
        engine = Engine(self._trained_state())
        timeline, order = engine.timeline_of(self._read(log))
        return surprises_by_row(engine.judge(timeline), order)

    def threshold(
        self, false_alarms: float = 0.01, *, normal: Any = None, timing: bool = True
    ) -> Threshold:
        """The surprises that this share of normal cases will pass, somewhere in the case.

        Args:
            false_alarms: The share.
            normal: A log of normal cases to set it on. By default, those that training held back.
            timing: With False, no gap or silence is an alarm.
        """
        state = self._finished_state()
        cases = state.calibration if normal is None else self._worst(self._read(normal))
        return threshold_for(cases, false_alarms, check_bool("timing", timing))

    def anomalies(
        self, log: Any, false_alarms: float = 0.01, *, normal: Any = None, timing: bool = True
    ) -> list[tuple[Any, str, float]]:
        """The cases of `log` that pass `threshold`, given `false_alarms`, `normal` and `timing`.

        Returns:
            `(case, signal, how far past the threshold)`, the worst first. The signal is "item",
            "gap", "silence" (up to the log's end) or "counts".
        """
        limits, events = self.threshold(false_alarms, normal=normal, timing=timing), self._read(log)
        found = passing(self._worst(events), limits)
        return [(events.users[at], signal, excess) for at, signal, excess in found]

    @property
    def wv(self) -> KeyedVectors:
        """The items' vectors. Every run and `add_items` make them anew, without any edits."""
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
