"""What every model that trains in runs has in common, whatever it reads."""

import copy
import difflib
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

from ..errors import NotTrainedError
from ..files.local import FilePath, check_writable, refuse_overwriting, require_room
from ..files.pickles import Contents
from ..files.tensor_file import Stored, write_file
from ..util.checks import check_bool, check_float, check_int
from ..util.keyword_hints import advice_on
from ..vectors.keyed import KeyedVectors
from . import run_checks
from .callbacks import checked_callbacks, notify
from .checkpoints import finish_with_checkpoints
from .communicator import ALONE, Team
from .lifecycle import Model
from .loop import Job, Run
from .schedule import Epoch, Schedule
from .settings import ModeSettings, RunSettings
from .state import RunState

S = TypeVar("S", bound=RunState)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of one call of `train`."""

    source: Any = None
    epochs: int | None = None
    start_alpha: float | None = None
    end_alpha: float | None = None
    callbacks: Iterable[Any] | None = None
    held_out: Any = None
    checkpoint: FilePath | None = None
    checkpoint_seconds: float = 600
    resume: bool = False
    total_examples: int | None = None
    total_words: int | None = None

    def schedule(self, settings: ModeSettings, team_chunks: int) -> Schedule:
        """For a model whose rate falls from `alpha` to `min_alpha`."""
        first = settings.alpha if self.start_alpha is None else self.start_alpha
        first = check_float("start_alpha", first, 0, above=True)
        last = min(settings.min_alpha, first) if self.end_alpha is None else self.end_alpha
        epochs = settings.epochs if self.epochs is None else check_int("epochs", self.epochs, 1)
        return Schedule(
            epochs=epochs or 0,  # with 0, the forward mode's job will choose
            first_rate=first / settings.alpha,
            last_rate=check_float("end_alpha", last, 0, first) / settings.alpha,
            team_chunks=team_chunks,
        )


class TrainableModel(Model, Generic[S]):
    """Runs jobs, with callbacks and checkpoints. Its settings read as its attributes.

    The data, the callbacks and the team belong to this process alone.
    """

    _SETTINGS: ClassVar[type[RunSettings]]
    _ADJUSTABLE: ClassVar[tuple[str, ...]]  # the settings that leave the weights valid
    _LOCAL: ClassVar[tuple[str, ...]] = ("_source", "_files", "_callbacks", "_team")
    _NOT_PICKLED = (*Model._NOT_PICKLED, *_LOCAL, "settings")

    settings: Any
    _state: S | None = None
    _source: Any = None
    _callbacks: tuple[Any, ...] = ()
    _progress: bool | None = None
    _team: Team = ALONE

    def _stored_state(self, stored: Stored) -> S:
        raise NotImplementedError

    @classmethod
    def setting_types(cls) -> dict[str, Any]:
        """The settings that users give, with the type of each."""
        return cls._SETTINGS.types()

    @classmethod
    def _settings_of(cls, **given: Any) -> Any:
        return cls._SETTINGS.of(**given)

    def _configure(
        self, settings: RunSettings, callbacks: Iterable[Any] | None, progress: bool | None
    ) -> None:
        self.settings, self.callbacks, self.progress = settings, callbacks, progress

    # Runs

    def _checked_request(self, request: Request) -> Request:
        given = request.callbacks
        callbacks = self._callbacks if given is None else checked_callbacks(given)
        seconds = check_float("checkpoint_seconds", request.checkpoint_seconds, 0, math.inf)
        rates = request.epochs, request.start_alpha, request.end_alpha
        if check_bool("resume", request.resume) and rates != (None, None, None):
            raise ValueError("a resumed run keeps its own epochs and rates: leave them out")
        self._note_inputs(self._source, request.source, request.held_out)
        if request.checkpoint is not None and self._team.leads:
            check_writable(request.checkpoint)
            refuse_overwriting(request.checkpoint, *self._files)
            own = self._state.schedule if self._state else None
            run_checks.refuse_unfinished_run(request.checkpoint, own)
        return replace(request, callbacks=callbacks, checkpoint_seconds=seconds)

    def _run_job(self, state: S, job: Job, schedule: Schedule, request: Request) -> None:
        """Make `state` the model's own, unless nothing is learned. `request` has been checked."""
        if request.checkpoint is not None and self._team.leads:
            require_room(request.checkpoint, state.file_bytes())
        run = Run(state, job, schedule, self._progress, team=self._team)
        run.notify = lambda event: notify(request.callbacks or (), event, self)
        if request.checkpoint is not None:
            run.checkpoint_seconds = request.checkpoint_seconds
        earlier, self._state = self._state, state
        try:
            finish_with_checkpoints(run, request.checkpoint, self._save_checkpoint)
        finally:
            if not (state.trained or state.divergence):
                self._state = earlier

    def _save_checkpoint(self, path: FilePath) -> None:
        """Training waits for this, so the read-out is left for the run's last checkpoint."""
        state = self._trained_state()
        finished = bool(state.schedule and state.schedule.finished)
        write_file(path, self._KIND, *state.contents(read_out=finished))

    def _sound_state(self) -> S | None:
        if self._state:
            self._state.require_sound()
        return self._state

    def _trained_state(self) -> S:
        state = self._sound_state()
        if state is None or not (state.trained or state.running):
            raise NotTrainedError
        return state

    @property
    def history(self) -> list[Epoch]:
        """A record per finished epoch, with `loss` (the mean per sample), `words` (known tokens,
        before subsampling), `samples`, `seconds` and `held_out_loss`."""
        return list(self._state.history) if self._state else []

    @property
    def callbacks(self) -> tuple[Any, ...]:
        """Those that `train` calls, unless it is given others."""
        return self._callbacks

    @callbacks.setter
    def callbacks(self, callbacks: Iterable[Any] | None) -> None:
        self._callbacks = checked_callbacks(callbacks)

    @property
    def progress(self) -> bool | None:
        """Whether training shows a bar. With None, a terminal gets one."""
        return self._progress

    @progress.setter
    def progress(self, show: bool | None) -> None:
        self._progress = None if show is None else check_bool("progress", show)

    # Files and copies

    def _contents(self) -> Contents:
        return (
            self._state.contents() if self._state else ({"settings": self.settings.as_dict()}, {})
        )

    def _restore(self, stored: Stored) -> None:
        with stored.describing():
            self.settings = self._settings_of(**stored.metadata["settings"])
        if stored.tensors:
            self._state = self._stored_state(stored)

    def _prepare_save(self, fname: FilePath) -> bool:
        if self._sound_state() is None:
            raise NotTrainedError
        return self._team.leads

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # training writes in place, so copies cannot share weights

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self).__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        vars(twin).update({name: getattr(self, name) for name in self._LOCAL})
        return twin

    # Settings as attributes

    def _adjust(self, **changes: Any) -> None:
        self.settings = replace(self.settings, **changes)
        if self._state:
            self._state.settings = self.settings

    def __getattr__(self, name: str) -> Any:
        if name in self.setting_types():
            return (
                self.settings.threads if name == "workers" else getattr(self.settings, name, None)
            )
        of_wv = hasattr(KeyedVectors, name) and name[0] != "_"
        cure = f"use model.wv.{name}" if of_wv else advice_on(type(self), name)
        advice = f": {cure}" if cure else ""
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}{advice}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "wv":
            raise AttributeError(
                "wv is made from the model's weights and cannot be replaced. Use the other "
                "KeyedVectors on its own, or edit this one, as in model.wv[word] = vector."
            )
        if name in ("mpi", "pretrained"):
            raise AttributeError(f"{name} cannot be assigned: give it to the constructor")
        if name not in self.setting_types():
            close = name[0] != "_" and difflib.get_close_matches(name, self._ADJUSTABLE, 1, 0.85)
            if close:  # it would otherwise be ignored without a word
                raise AttributeError(f"there is no setting {name!r}: did you mean {close[0]}?")
            return super().__setattr__(name, value)
        if name not in self._ADJUSTABLE:
            raise AttributeError(f"{name} is fixed; only {', '.join(self._ADJUSTABLE)} can change")
        self._adjust(**{name: value})
