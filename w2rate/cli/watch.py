"""The command `watch`."""

import argparse
import bisect
import contextlib
import functools
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import IO, Any

from ..events.tracking.saved import OtherModelError
from ..events.tracking.watcher import MOST_CASES, Alert, Columns, Watcher
from ..files.tensor_file import read_file
from ..tables.following import Batch, Position, follow
from ..util import sigterm
from .common import options
from .common.files import STANDARD, check_output
from .common.terminal import note, to_json
from .events import add_columns, load_events

SAVE_SECONDS, SWEEP_SECONDS = 5, 1
_BUSY_SHARE = 0.1  # of the time may go to saving, and as much to looking for silences
_Reader = Callable[..., Iterator[Batch]]


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        watch,
        "w2rate watch jobs.w2r events.csv --state jobs.state -o alerts.jsonl",
        "producer | w2rate watch jobs.w2r --false-alarms 0.001",
    )
    options.add_model(parser)
    add = parser.add_argument
    add("log", metavar="LOG", nargs="?", default=STANDARD, help="CSV, TSV or JSON Lines")
    add("-o", "--output", metavar="FILE", default=STANDARD, help="where alerts are appended")
    add("--state", metavar="FILE", help="the tracker: saved as it goes, and resumed if it exists")
    text = "the share of normal cases that may get an alert (default: 0.01)"
    add("--false-alarms", metavar="SHARE", type=float, default=0.01, help=text)
    add("--normal", metavar="LOG", help="normal cases that set the threshold, not trained on")
    add("--no-timing", action="store_true", help="never alert on a gap or a silence")
    text = f"past so many, drop the longest idle (default: {MOST_CASES:,})"
    add("--most-cases", metavar="N", type=options.count, default=MOST_CASES, help=text)
    add("--once", action="store_true", help="stop at the end of the file")
    add_columns(parser)


def watch(args: argparse.Namespace) -> None:
    """Follow a growing log, and print a line of JSON for each event or silence that is wrong.

    An alert has the case (user), the signal with its surprise and threshold, the event (item, time
    and line; for silence and counts, only the time of the case's last), the three likeliest items
    (expected) and the gap's 10%, median and 90% (expected_gap).

    With --state and a file, it goes on after any kill from where it last saved, so no event is
    lost or counted twice. With -o too, no alert is written twice. A pipe cannot be read again, so
    a hard kill loses its last 5 seconds. After an update of the model, the open cases are read
    again, and nothing is reported twice.

    A bad or late row is reported on standard error and left out. While no row comes, the log's
    clock runs on if its times are dates or Unix time. A case is dropped once it has ended, or has
    been idle for twice the longest gap in training.
    """
    inputs = args.model, args.log, args.normal
    check_output(args.output, *inputs, args.state)
    if args.state == STANDARD:
        raise ValueError("--state is read and written again and again: name a file")
    if args.state:
        check_output(args.state, *inputs)
        if os.path.realpath(args.state) == os.path.realpath(args.output):
            raise ValueError("--state and -o must be two files")
    model = load_events(args, "watch")
    threshold = model.threshold(args.false_alarms, normal=args.normal, timing=not args.no_timing)
    columns = [model.user, model.item, *([] if model.time is None else [model.time])]
    read = functools.partial(follow, args.log, columns, encoding=model.settings.encoding)
    tracker, earlier = model.track(), None
    if args.state and os.path.exists(os.path.expanduser(args.state)):
        try:
            tracker = model.load_tracker(args.state)
        except OtherModelError:
            earlier = read_file(args.state)
            if not earlier.metadata["note"]:  # it is no watcher's, and must not be replaced
                raise
    watcher = Watcher(tracker, threshold, args.false_alarms, args.most_cases)
    if earlier:
        note(f"the model has changed since {args.state} was saved, so its cases are read again")
        position = earlier.metadata["note"]["position"]
        watcher.take_over(earlier, _rows_watched(args.log, read, position))
    with contextlib.ExitStack() as stack:
        file = sys.stdout.buffer
        if args.output != STANDARD:
            file = stack.enter_context(open(os.path.expanduser(args.output), "a+b"))
        writer = _Writer(file, args.output != STANDARD, watcher.written, watcher.has_dates)
        _follow(args, watcher, writer, read)


def _rows_watched(
    log: str, read: _Reader, position: list[Any] | None
) -> Iterator[tuple[Columns, Sequence[int]]]:
    """Those before `position`, if the log is still the file that it was."""
    if log == STANDARD or not position or not os.path.isfile(os.path.expanduser(log)):
        return
    first = next(read(start=position, wait=False), None)
    if first and first.restarted:
        return
    last = Position(*position).line
    for batch in read(wait=False):
        count = bisect.bisect(batch.lines, last)
        yield [column[:count] for column in batch.columns], batch.lines[:count]
        if batch.position.line >= last:
            return


class _Writer:
    """It passes over the alerts that a killed run wrote after its last save."""

    def __init__(
        self, file: IO[bytes], is_file: bool, written: int | None, has_dates: bool
    ) -> None:
        self._file, self._is_file, self._has_dates = file, is_file and file.seekable(), has_dates
        self._done: Counter[tuple[Any, ...]] = Counter()
        self._first = written
        if self._is_file and written is not None:
            file.seek(written)
            for line in file:
                with contextlib.suppress(ValueError, KeyError, TypeError):  # cut short by the kill
                    self._done[_identity(json.loads(line))] += 1
                if not line.endswith(b"\n"):
                    file.write(b"\n")

    @property
    def written(self) -> int | None:
        """The size of the output, up to which no alert will be made again."""
        if not self._is_file:
            return None
        return self._first if self._done.total() else self._file.seek(0, os.SEEK_END)

    def write(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            if self._has_dates:
                with contextlib.suppress(OverflowError, ValueError, OSError):  # not in years 1-9999
                    alert["time"] = datetime.fromtimestamp(alert["time"], UTC).isoformat()
            if self._done[_identity(alert)]:
                self._done[_identity(alert)] -= 1
            else:
                self._file.write(f"{to_json(alert)}\n".encode())
        self._file.flush()


def _identity(alert: Alert) -> tuple[Any, ...]:
    return (
        alert["user"],
        alert["signal"],
        alert["signal"] != "counts" and alert["time"],
        alert["line"],
    )


def _follow(args: argparse.Namespace, watcher: Watcher, writer: _Writer, read: _Reader) -> None:
    last_event = save_due = sweep_due = time.monotonic()
    is_whole, is_saved = True, False  # whether the tracker has all of each batch that it has begun

    def save() -> None:
        nonlocal is_saved
        if args.state and is_whole and not is_saved:
            watcher.save(args.state, writer.written)
            is_saved = True

    save()
    try:
        with sigterm.handled() as handler:
            # With a state, a later run reads the rest of a last line that has no end yet.
            is_finished = args.once and not args.state
            for batch in read(start=watcher.position, wait=not args.once, is_finished=is_finished):
                is_whole, handler.deferred, now = False, True, time.monotonic()
                if batch.restarted:
                    note(f"{args.log} was replaced or cut short, and is read from its start")
                alerts, faults = watcher.take(batch.columns, batch.lines)
                if len(batch.lines):
                    last_event = now
                elif now >= sweep_due and not args.once:
                    alerts += watcher.sweep(now - last_event)
                    sweep_due = _next_time(now, SWEEP_SECONDS)
                writer.write(alerts)
                for fault in (*batch.faults, *faults):
                    note(fault)
                is_saved &= not alerts and list(batch.position) == watcher.position
                watcher.position, is_whole, handler.deferred = list(batch.position), True, False
                if handler.received:
                    raise sigterm.Terminated
                if (now := time.monotonic()) >= save_due:
                    save()
                    save_due = _next_time(now, SAVE_SECONDS)
            is_whole = is_saved = False
            writer.write(watcher.sweep())
            is_whole = True
    finally:
        save()


def _next_time(started: float, seconds: float) -> float:
    """For a chore that began at `started`, and has just ended."""
    return started + max(seconds, (time.monotonic() - started) / _BUSY_SHARE)
