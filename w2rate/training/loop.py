"""The one run loop: threads take chunks, epoch after epoch, with a watch for divergence."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import DivergenceError, TrainingWarning, warn
from ..util.progress import Progress, logger
from ..util.threads import run_threads
from .communicator import ALONE, Team
from .schedule import Schedule
from .state import RunState

FEWEST_SAMPLES_TO_JUDGE = 100
# A loss within this fraction of an untrained model's is as good as unchanged.
UNCHANGED = 0.005


class Tally(NamedTuple):
    """The sums over one chunk."""

    loss: float
    samples: int
    words: int
    untrained_loss: float  # what a model that knows nothing would have lost


class Job:
    """What a model gives the loop: an epoch, cut into chunks that threads may train at once."""

    chunk_count: int
    threads: int
    size: int  # of an epoch, in units
    unit = "words"
    # Training has diverged when a loss is this many times an untrained model's.
    chunk_loss_limit, epoch_loss_limit = 10.0, math.inf

    @cached_property
    def stopped(self) -> np.ndarray:
        """Set to 1 to stop. A kernel whose chunks may be long reads it too."""
        return np.zeros(1, np.intc)

    def shuffle(self, schedule: Schedule) -> None:
        """Order the present epoch's chunks. To resume exactly, derive that from `schedule`."""
        raise NotImplementedError

    def working(self, thread: int) -> AbstractContextManager[None]:
        """Entered by each thread around its run of chunks, which an error may end."""
        return nullcontext()

    def train_chunk(self, thread: int, turn: int, schedule: Schedule) -> Tally:
        """Train the epoch's `turn`-th chunk."""
        raise NotImplementedError

    def cure(self, schedule: Schedule) -> str:
        """What a user should do about divergence."""
        raise NotImplementedError

    def explain_no_samples(self, words: int) -> str:
        return "the data gave no samples"

    def end_epoch(self) -> None:
        """Called after an epoch's last chunk, before its held-out loss."""

    def held_out_loss(self) -> float | None:
        return None

    def begin_round(self) -> int:
        """The turn at which threads next stop, so that ranks can merge their weights."""
        return self.chunk_count

    def end_round(self, pause: bool) -> bool:
        """Merge. Returns whether any rank asks for a pause, at which all weights must agree."""
        return pause


class Trainer:
    """Threads take an epoch's chunks in turn, and add their losses to the schedule's."""

    def __init__(self, job: Job, schedule: Schedule) -> None:
        self.job, self.schedule = job, schedule
        self._lock, self._stopped = threading.Lock(), job.stopped
        self._shuffled_epoch = -1
        self._untrained_loss, self._samples = 0.0, 0

    @property
    def epoch_is_done(self) -> bool:
        return self.schedule.chunks >= self.job.chunk_count

    @property
    def untrained_loss(self) -> float:
        """Per sample, over the chunks so far."""
        return self._untrained_loss / self._samples if self._samples else math.inf

    def advance(
        self,
        until: int | None = None,
        deadline: float = math.inf,
        tick: Callable[[], None] | None = None,
    ) -> None:
        """Train up to turn `until` of this epoch, or until time.monotonic() passes `deadline`."""
        job, schedule = self.job, self.schedule
        until = job.chunk_count if until is None else min(until, job.chunk_count)
        if self._shuffled_epoch != schedule.epoch:
            job.shuffle(schedule)
            self._shuffled_epoch = schedule.epoch

        def work(thread: int) -> None:
            with job.working(thread):
                while not self._stopped[0]:
                    with self._lock:
                        turn = schedule.chunks
                        if turn >= until:
                            return
                        schedule.chunks += 1
                    self._add(job.train_chunk(thread, turn, schedule))
                    if time.monotonic() >= deadline:
                        return

        started = time.monotonic()
        try:
            if threads := min(job.threads, job.chunk_count):
                run_threads(work, threads, lambda: self._stopped.fill(1), tick)
        finally:
            schedule.seconds += time.monotonic() - started
        if self.epoch_is_done and schedule.samples >= FEWEST_SAMPLES_TO_JUDGE:
            self._check(schedule.mean_loss, self.untrained_loss, job.epoch_loss_limit)

    def _add(self, tally: Tally) -> None:
        if samples := tally.samples:
            leeway = max(1, FEWEST_SAMPLES_TO_JUDGE / samples)  # a short chunk's mean is noisy
            loss, untrained = tally.loss / samples, tally.untrained_loss / samples
            self._check(loss, untrained, self.job.chunk_loss_limit * leeway)
        with self._lock:
            self.schedule.loss += tally.loss
            self.schedule.samples += samples
            self.schedule.words += tally.words
            self._untrained_loss += tally.untrained_loss
            self._samples += samples

    def _check(self, loss: float, untrained: float, limit: float) -> None:
        learning = self.schedule.first_rate > 0
        if learning and (not math.isfinite(loss) or loss > limit * untrained):
            raise DivergenceError(
                f"training diverged: the loss reached {loss:.3g}, and an untrained model's is "
                f"{untrained:.3g}. {self.job.cure(self.schedule)}"
            )


@dataclass
class Run:
    """Carries `schedule` to its end. Every rank of the team runs this same loop."""

    state: RunState
    job: Job
    schedule: Schedule
    show_progress: bool | None = None
    notify: Callable[[str], None] = lambda event: None
    save_checkpoint: Callable[[], None] = lambda: None
    checkpoint_seconds: float = math.inf
    wants_pause: Callable[[], bool] = lambda: False  # for a checkpoint before its time
    team: Team = ALONE
    logs_epochs: bool = True

    def finish(self) -> None:
        state, job, schedule = self.state, self.job, self.schedule
        trainer, show = Trainer(job, schedule), self.show_progress if self.team.leads else False
        progress = Progress(schedule.epochs * job.size, self._units_done(), show, job.unit)
        state.schedule, state.running = schedule, True
        try:
            self.notify("on_train_begin")
            while not schedule.finished:
                self.notify("on_epoch_begin")
                self._train_epoch(trainer, lambda: self._report(progress))
                self._close_epoch()
                self.notify("on_epoch_end")
            progress.close()
            self._warn_if_no_better(trainer.untrained_loss)
            self.notify("on_train_end")
        except DivergenceError as error:
            state.divergence = str(error)
            raise
        finally:
            progress.close()
            state.running = False
            if not state.trained:
                state.after_writing()  # a callback may have read the untrained weights

    def _train_epoch(self, trainer: Trainer, tick: Callable[[], None]) -> None:
        due = time.monotonic() + self.checkpoint_seconds
        while not trainer.epoch_is_done:
            self.state.kept_edits()
            self.state.before_writing()
            try:
                # Ranks must all stop at the same chunk, so only a lone one can stop by the clock.
                deadline = due if self.team.size == 1 else math.inf
                trainer.advance(self.job.begin_round(), deadline, tick)
                paused = self.job.end_round(time.monotonic() >= due or self.wants_pause())
            finally:
                self.state.after_writing()
                self.state.trained |= self.schedule.samples > 0
            tick()
            if paused and not trainer.epoch_is_done:
                self.save_checkpoint()
                due = time.monotonic() + self.checkpoint_seconds

    def _close_epoch(self) -> None:
        history, schedule = self.state.history, self.schedule
        self.job.end_epoch()
        held_out_loss = self.job.held_out_loss()
        record = replace(schedule.close_epoch(), held_out_loss=held_out_loss)
        history.append(record)
        if self.team.leads and self.logs_epochs:
            logger.info(f"epoch {schedule.epoch}/{schedule.epochs}: {record._summary()}")
        if schedule.finished and not any(epoch.samples for epoch in history[-schedule.epochs :]):
            raise ValueError(f"nothing was trained: {self.job.explain_no_samples(record.words)}")
        self.save_checkpoint()

    def _warn_if_no_better(self, untrained: float) -> None:
        last = self.state.history[-1] if self.state.history else None
        if not (last and self.team.leads and last.samples >= FEWEST_SAMPLES_TO_JUDGE):
            return
        if last.loss > (1 - UNCHANGED) * untrained:
            # A step that is too long makes the loss far worse, and too little training leaves it.
            overshot = last.loss > 1.1 * untrained
            more = "It needs more data or epochs or a higher alpha, if there is anything to learn."
            warn(
                f"training ended with a loss of {last.loss:.3g}, which is no better than an "
                f"untrained model's {untrained:.3g}. "
                + (self.job.cure(self.schedule) if overshot else more),
                TrainingWarning,
            )

    def _units_done(self) -> int:
        epochs = self.schedule.epoch + self.schedule.chunks / self.job.chunk_count
        return round(epochs * self.job.size)

    def _report(self, progress: Progress) -> None:
        schedule = self.schedule
        if schedule.samples and self.team.leads:
            label = f"epoch {schedule.epoch + 1}/{schedule.epochs}"
            progress.update(self._units_done(), label, schedule.mean_loss)
