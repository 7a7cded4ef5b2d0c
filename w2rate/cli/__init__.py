"""The `w2rate` command. Each module adds its commands; this one turns failures into exit codes."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from .. import __version__, kernel
from ..util import sigterm
from . import (
    classify,
    compact,
    convert,
    demo,
    documents,
    evaluate,
    events,
    query,
    sequences,
    show,
    train,
    watch,
    words,
)
from .common.terminal import BROKEN_PIPE, exit_code, explain, note

__all__ = ["main"]

# The errors by which the library refuses its input. Any other is a bug, and keeps its traceback.
_REFUSALS = (
    ArithmeticError,
    ImportError,
    KeyError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _Parser(argparse.ArgumentParser):
    _intermixing = False

    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options
        )

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Lets flags stand between positionals, as in `embed MODEL --json FILE`."""
        parsed, unplaced = super().parse_known_args(args, namespace)
        if not unplaced or self._subparsers or self._intermixing:
            return parsed, unplaced
        self._intermixing = True  # it calls this method again
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._intermixing = False

    def error(self, message: str) -> NoReturn:
        note(f"error: {message} (see {self.prog} --help)")
        self.exit(2)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="w2rate",
        description="Embeddings that know order, trained on CPUs: words and sentences, search of\n"
        "documents, text classification, and what comes next in sequences and logs of events.",
        epilog="Start with `w2rate demo`. Each command has its own --help.\n"
        "A file named - is standard input or output. An output is checked before work starts,\n"
        "is replaced only by a complete one, and is never an input.\n"
        "An error is one line; W2RATE_TRACEBACK=1 shows its traceback. Exit codes: 1 an error,\n"
        "2 bad arguments, 130 Ctrl-C, 141 a closed pipe, 143 SIGTERM or SIGUSR1.",
    )
    parser.add_argument("--version", action="version", version=f"w2rate {__version__} ({kernel()})")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (
        train,
        query,
        events,
        watch,
        words,
        sequences,
        documents,
        convert,
        compact,
        evaluate,
        show,
        classify,
        demo,
    ):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    with sigterm.handled():
        return _run(argv)


def _run(argv: Sequence[str] | None) -> int:
    parser = build_parser()
    words = sys.argv[1:] if argv is None else list(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            args = parser.parse_args(words or ["--help"])
            code = args.run(args)
            sys.stdout.flush()
            return int(code or 0)
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except KeyboardInterrupt as interruption:
        note("interrupted")
        return exit_code(interruption)
    except _REFUSALS as error:
        if os.environ.get("W2RATE_TRACEBACK") == "1":
            raise
        note(f"error: {explain(error)}")
        return 1
