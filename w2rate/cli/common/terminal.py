"""What the commands print. Users' words reach a terminal as text, never as control codes."""

import contextlib
import json
import logging
import math
import re
import signal
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ...files.header import ForeignFileError
from ...util import sigterm
from ...util.progress import logger

BROKEN_PIPE = 128 + signal.SIGPIPE  # as a shell reports it

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def exit_code(interruption: KeyboardInterrupt) -> int:
    return (
        sigterm.EXIT_CODE if isinstance(interruption, sigterm.Terminated) else 128 + signal.SIGINT
    )


def visible(text: str) -> str:
    """`text` on one line, with control characters spelled as Python spells them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def note(message: str) -> None:
    """One line on standard error."""
    print(f"w2rate: {visible(message)}", file=sys.stderr)


def explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, ForeignFileError):
        return (
            f"{error.filename} is not a w2rate file, and this command needs one. If it is a "
            "compressed one, unpack it. Another program's word vectors serve similar, export and "
            "--pretrained, and `w2rate export FILE -o vectors.w2r` converts them for info and "
            "for evaluate's word tasks."
        )
    return str(error) or type(error).__name__


def print_table(rows: Iterable[Sequence[str]], align: str) -> None:
    """`align` has a < or a > for each column."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (
            cell + gap if side == "<" else gap + cell
            for cell, gap, side in zip(row, gaps, align, strict=True)
        )
        print("  ".join(padded).rstrip(" "))


def to_json(value: Any) -> str:
    """One line of strict JSON, in which NaN and infinity are null."""
    return json.dumps(_finite(value), allow_nan=False)


@contextlib.contextmanager
def progress_log(quiet: bool) -> Iterator[None]:
    """Log progress to standard error, unless that is a terminal, which gets a bar instead."""
    handler, level = logging.StreamHandler(), logger.level
    handler.setFormatter(logging.Formatter("w2rate: %(message)s"))
    if not quiet and not sys.stderr.isatty():
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _width(text: str) -> int:
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
