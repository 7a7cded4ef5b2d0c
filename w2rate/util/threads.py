"""Run work on several threads, so that an error or Ctrl-C stops all of them."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from .control_groups import control_groups

T = TypeVar("T")

TICK_SECONDS = 0.1
_QUOTA_FILES = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}


def run_threads(
    work: Callable[[int], None],
    workers: int,
    stop: Callable[[], None],
    tick: Callable[[], None] | None = None,
) -> None:
    """Run `work(thread_index)` on `workers` threads, calling `tick` while waiting for them.

    After an exception in `work` or `tick`, or Ctrl-C, this calls `stop`, which must make `work`
    return soon. It then waits for every thread and raises the first error.
    """
    if workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    errors: list[BaseException] = []
    # An interrupted Thread.join can take a running thread for finished, so keep our own record.
    entered: list[threading.Thread] = []
    finished: list[int] = []
    wake: queue.SimpleQueue[None] = queue.SimpleQueue()

    def run(index: int) -> None:
        entered.append(threading.current_thread())
        try:
            if not errors:
                work(index)
        except BaseException as error:
            errors.append(error)
        finally:
            finished.append(index)
            wake.put(None)

    def wait() -> None:
        with suppress(queue.Empty):
            wake.get(timeout=TICK_SECONDS)

    try:
        for index in range(workers):
            threading.Thread(target=run, args=(index,), name=f"w2rate-{index}").start()
        last_tick = time.monotonic()
        while len(finished) < workers and not errors:
            if tick is not None and time.monotonic() - last_tick >= TICK_SECONDS:
                last_tick = time.monotonic()
                tick()
            wait()
    except BaseException as error:
        errors.append(error)

    stopped = False
    while True:
        try:
            if errors and not stopped:
                with suppress(Exception):  # The first error is the one to report.
                    stop()
                stopped = True
            while len(finished) < len(entered):
                wait()
            for thread in entered:
                thread.join()
            break
        except KeyboardInterrupt as error:
            errors.append(error)
    if errors:
        raise errors[0]


def for_each(work: Callable[[T], None], items: Sequence[T], workers: int) -> None:
    """Call `work` on every item, on up to `workers` threads."""
    if workers == 1 or len(items) <= 1:
        for item in items:
            work(item)
        return
    positions = iter(range(len(items)))
    stopping = threading.Event()

    def take_items(_: int) -> None:
        for position in positions:
            if stopping.is_set():
                return
            work(items[position])

    run_threads(take_items, min(workers, len(items)), stopping.set)


def map_blocks(work: Callable[[slice], T], count: int, size: int, workers: int) -> list[T]:
    """`work`'s result for each block of `size` among `count` rows, in order."""
    results: dict[int, T] = {}
    starts = range(0, count, size)
    for_each(lambda at: results.__setitem__(at, work(slice(at, at + size))), starts, workers)
    return [results[start] for start in starts]


class _Inline(Executor):
    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        done: Future[T] = Future()
        done.set_result(work(*args, **kwargs))
        return done


@contextmanager
def pool_of(workers: int) -> Iterator[Executor]:
    """For work that arrives bit by bit. One worker is the calling thread itself."""
    pool = _Inline() if workers == 1 else ThreadPoolExecutor(workers, "w2rate")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def available_cpus(root: Path = Path("/")) -> int:
    """The number of CPUs that this process may use, given its affinity and container quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cpus or 1]
    for version, folder in control_groups("cpu", root):
        with suppress(OSError, ValueError):  # not mounted here, or the quota is "max"
            text = " ".join((folder / name).read_text() for name in _QUOTA_FILES[version])
            quota, period = map(int, text.split())
            if quota > 0:  # version 1 writes -1 for none
                limits.append(math.ceil(quota / period))
    return min(limits)
