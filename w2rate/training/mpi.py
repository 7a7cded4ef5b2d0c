"""A team of MPI ranks."""

import atexit
import functools
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..errors import LaunchWarning, warn
from ..text.corpus import Corpus, read_corpus
from ..text.sources import is_one_pass, is_source
from ..util.sigterm import ON_ALL_RANKS
from .communicator import ALONE, Team

T = TypeVar("T")

MESSAGE_BYTES = 1 << 26  # MPI counts in 32 bits
SPIN_SECONDS, LONGEST_NAP = 1e-3, 1e-3
JOIN_SECONDS, FAREWELL_SECONDS = 60, 5
_LAUNCHED = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


class RankLost(RuntimeError):
    """Another rank has exited while this one waits for it."""


def join(mpi: Any) -> Team:
    """The team that `mpi=` names: False, True for all of the job's ranks, or a communicator."""
    if mpi is None or mpi is False:
        return ALONE
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second if it finds no MPI library
        raise ImportError(
            "training with MPI needs mpi4py and an MPI library: pip install 'w2rate[mpi]' mpich"
        ) from error
    communicator = MPI.COMM_WORLD if mpi is True else mpi
    if not isinstance(communicator, MPI.Intracomm) or communicator == MPI.COMM_NULL:
        raise TypeError(f"mpi must be True, False or an mpi4py intracommunicator, not {mpi!r}")
    if MPI.COMM_WORLD.size == 1:
        _require_one_process()
    _warn_of_idle_cores()
    if communicator.size == 1:
        return ALONE
    _end_job_on_uncaught_errors()
    # Kept with the communicator, so that all of its models have one team.
    team = communicator.Get_attr(_team_key())
    if not isinstance(team, MpiTeam):
        private, request = communicator.Idup()  # no message of ours can then reach the user's code
        _wait(request, _patience())
        team = MpiTeam(private, communicator.rank, communicator.size)
        communicator.Set_attr(_team_key(), team)
        _teams().append(team)
    return team


def launched_processes() -> int:
    """How many copies of this process its launcher started, as far as the environment tells."""
    for name in _LAUNCHED:
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    # A batch script has SLURM_NTASKS too, but it is task 0 and belongs to no step.
    is_task = "SLURM_STEP_ID" in os.environ or os.environ.get("SLURM_PROCID", "0") != "0"
    return _slurm_tasks() if is_task else 1


def _slurm_tasks() -> int:
    tasks = os.environ.get("SLURM_NTASKS", "")
    return int(tasks) if tasks.isdecimal() else 1


def _require_one_process() -> None:
    cure = "use the mpiexec of the MPI library that mpi4py loads, or srun with --mpi=pmi2 or pmix"
    if (launched := launched_processes()) > 1:
        raise RuntimeError(f"{launched} processes were started, but MPI sees each as alone: {cure}")
    if _slurm_tasks() > 1:
        warn(
            f"this Slurm job has {_slurm_tasks()} tasks, but this process trains alone: {cure}",
            LaunchWarning,
        )


@dataclass(eq=False)
class MpiTeam(Team):
    """Only non-blocking collectives are used, so that a rank can sleep while it waits."""

    communicator: Any
    rank: int
    size: int
    collectives: int = 0  # begun by this rank
    departed: dict[int, int] = field(default_factory=dict)  # each exited rank's collectives

    def read(self, source: Any, **options: Any) -> Corpus:
        if _is_pipe(source):
            raise ValueError(
                "MPI ranks cannot share standard input or a pipe: "
                "save the text to a file that every rank can read, and give its path"
            )
        return read_corpus(source, shard=(self.rank, self.size), each=self.each, **options)

    def each(self, value: T) -> Iterator[T]:
        own = np.frombuffer(bytearray(pickle.dumps(value)), np.uint8)
        lengths = np.zeros(self.size, np.int64)
        lengths[self.rank] = len(own)
        self.add(lengths)
        for rank, length in enumerate(lengths):
            data = own if rank == self.rank else np.empty(length, np.uint8)
            self.copy(data, rank)
            yield value if rank == self.rank else pickle.loads(data.data)

    def add(self, array: np.ndarray) -> None:
        from mpi4py import MPI

        self._finish(self.communicator.Iallreduce(MPI.IN_PLACE, array))

    def copy(self, array: np.ndarray, root: int = 0) -> None:
        data = array.reshape(-1).view(np.uint8)
        for start in range(0, len(data), MESSAGE_BYTES):
            self._finish(self.communicator.Ibcast(data[start : start + MESSAGE_BYTES], root))

    def _finish(self, request: Any) -> None:
        self.collectives += 1
        _wait(request, self._require_all_ranks)

    def _require_all_ranks(self) -> None:
        for rank, collectives in self.farewells().items():
            if collectives < self.collectives:
                raise RankLost(f"rank {rank} has exited, and the others cannot go on without it")

    def farewells(self) -> dict[int, int]:
        """Take in what ranks have said as they exited."""
        while message := self.communicator.improbe():
            rank, collectives = message.recv()
            self.departed[rank] = collectives
        return self.departed

    def fail(self, error: BaseException) -> None:
        if (error.__cause__ or error).args == (ON_ALL_RANKS,):
            return
        explained = (
            ValueError,
            OSError,
            MemoryError,
            FloatingPointError,
            KeyboardInterrupt,
            RankLost,
        )
        if not isinstance(error, explained):
            traceback.print_exception(error)
        message = f"w2rate: rank {self.rank} of {self.size}: {type(error).__name__}: {error}\n"
        sys.stderr.write(message)
        _abort(self.communicator)


@functools.cache
def _warn_of_idle_cores() -> None:
    """Open MPI binds each rank to one core or socket unless it is told not to."""
    ranks = os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") or os.environ.get("MPI_LOCALNRANKS")
    if not ranks or not hasattr(os, "sched_getaffinity"):
        return
    own, launchers = (len(os.sched_getaffinity(process)) for process in (0, os.getppid()))
    if own * int(ranks) < launchers:
        warn(
            f"this rank is bound to {own} of its machine's {launchers} CPUs, and others are idle: "
            "start it with mpiexec --bind-to none",
            LaunchWarning,
        )


def _wait(request: Any, check: Callable[[], None]) -> None:
    """MPI's own wait spins for ever, on a core that a slower rank on this machine may need."""
    started = time.monotonic()
    # A test moves a collective on by one step only, so make a few before each nap.
    while not any(request.Test() for _ in range(8)):
        if (waited := time.monotonic() - started) > SPIN_SECONDS:
            check()
            time.sleep(min(waited / 16, LONGEST_NAP))


def _patience() -> Callable[[], None]:
    """A rank that exits before it has joined leaves no word, so all that we can do is say so."""
    due = time.monotonic() + JOIN_SECONDS

    def check() -> None:
        nonlocal due
        if time.monotonic() > due:
            due = float("inf")
            warn(
                "still waiting for the other ranks to reach this call. If one has exited, start "
                "the program with `python -m mpi4py`, which then ends the whole job.",
                LaunchWarning,
            )

    return check


@functools.cache
def _team_key() -> int:
    from mpi4py import MPI

    return int(MPI.Comm.Create_keyval())


@functools.cache
def _teams() -> list[MpiTeam]:
    """Every team of this process. At its exit, each hears how far this rank came."""
    teams: list[MpiTeam] = []
    atexit.register(_say_farewell, teams)
    return teams


def _say_farewell(teams: list[MpiTeam]) -> None:
    from mpi4py import MPI

    if MPI.Is_finalized():
        return
    sent = [
        team.communicator.isend((team.rank, team.collectives), other)
        for team in teams
        for other in range(team.size)
        if other != team.rank
    ]
    # Some MPI libraries complain of messages that were never received.
    due = time.monotonic() + FAREWELL_SECONDS
    while time.monotonic() < due and not (
        MPI.Request.Testall(sent) and all(len(t.farewells()) == t.size - 1 for t in teams)
    ):
        time.sleep(LONGEST_NAP)


def _is_pipe(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return is_source(source) and any(map(_is_pipe, source))
    if isinstance(source, str | os.PathLike):
        return os.fspath(source) == "/dev/stdin" or is_one_pass(source)
    with suppress(AttributeError, OSError, ValueError):
        return bool(source.fileno() == 0)
    return False


def _abort(communicator: Any) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    time.sleep(0.2)  # mpiexec drops the output that it has not yet passed on
    communicator.Abort(1)


@functools.cache
def _end_job_on_uncaught_errors() -> None:
    """Otherwise the failed rank would wait in MPI_Finalize, and the others for that rank."""
    from mpi4py import MPI

    report = sys.excepthook

    def report_and_abort(*error: Any) -> None:
        report(*error)
        if not MPI.Is_finalized():
            _abort(MPI.COMM_WORLD)

    sys.excepthook = report_and_abort
