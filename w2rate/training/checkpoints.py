"""Keeping a run's work: at intervals, and when SIGTERM ends it."""

from collections.abc import Callable

from ..errors import TrainingWarning, warn
from ..files.local import FilePath
from ..util import sigterm
from .loop import Run


def finish_with_checkpoints(
    run: Run, path: FilePath | None, write: Callable[[FilePath], None]
) -> None:
    """A checkpoint that cannot be written is no reason to lose the run, so it only warns."""
    team = run.team

    def save() -> None:
        if path is None or not team.leads or not run.state.trained:
            return
        try:
            write(path)
        except (OSError, MemoryError) as error:
            warn(
                f"the checkpoint {path} was not saved, and an earlier one stays whole: {error}",
                TrainingWarning,
            )

    def save_and_stop_if_asked() -> None:
        save()
        if handler.deferred and any(list(team.each(handler.received))):
            handler.received = True
            raise sigterm.Terminated(sigterm.ON_ALL_RANKS)

    with sigterm.handled(install=path is not None) as handler:
        # Ranks can only stop together, at a merge.
        handler.deferred = team.size > 1
        run.save_checkpoint, run.wants_pause = save_and_stop_if_asked, lambda: handler.received
        try:
            run.finish()
        except sigterm.Terminated:
            if team.size == 1:
                save()
            raise
        finally:
            handler.deferred = False
