"""SIGTERM, by which Kubernetes and Slurm ask a job to stop.

SIGUSR1 does the same, as Open MPI's mpiexec passes that on, but follows SIGTERM with SIGKILL.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

EXIT_CODE = 128 + signal.SIGTERM  # as a shell reports it
ON_ALL_RANKS = "SIGTERM stopped every rank"
_SIGNALS = (signal.SIGTERM, signal.SIGUSR1)


class Terminated(KeyboardInterrupt):
    """SIGTERM came. Whatever cleans up after Ctrl-C does so after this."""


@dataclass
class Handler:
    """Raises Terminated once, so that a second signal cannot spoil the save that follows."""

    received: bool = False
    deferred: bool = False  # then the signal is only noted

    def __call__(self, *_: object) -> None:
        first, self.received = not self.received, True
        if first and not self.deferred:
            raise Terminated


@contextmanager
def handled(install: bool = True) -> Iterator[Handler]:
    """The handler in force within the block. One that the user set is left alone.

    If Terminated leaves the block that installed the handler, the process exits.
    """
    present = {number: signal.getsignal(number) for number in _SIGNALS}
    ours = next((it for it in present.values() if isinstance(it, Handler)), None)
    in_main = threading.current_thread() is threading.main_thread()
    free = [number for number, it in present.items() if it == signal.SIG_DFL]
    if ours or not (install and in_main and free):
        yield ours or Handler()
        return
    handler = Handler()
    for number in free:
        signal.signal(number, handler)
    try:
        yield handler
    except Terminated as error:
        raise SystemExit(EXIT_CODE) from error
    finally:
        for number in free:
            signal.signal(number, signal.SIG_DFL)
