"""The arguments that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

from ...queries.poolings import POOLINGS


def add_command(
    commands: Any, run: Callable[[argparse.Namespace], int | None], *examples: str
) -> argparse.ArgumentParser:
    """A command named after `run` and described by its docstring. `run` may return an exit code."""
    name = run.__name__.strip("_").replace("_", "-")
    text = (run.__doc__ or "").replace("\n    ", "\n").strip()
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=text.partition("\n")[0],
        description=text,
        epilog="\n  ".join(["examples:", *examples]),
    )
    parser.set_defaults(run=run)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that w2rate saved")


def add_json(parser: argparse.ArgumentParser, what: str = "print JSON instead of a table") -> None:
    parser.add_argument("--json", action="store_true", help=what)


def add_quiet(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of the text read (default: utf-8)")


def add_pooling(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pooling",
        type=lambda names: tuple(names.split(",")),
        help=f"{', '.join(POOLINGS)}, or several joined by commas (default: the mode's own)",
    )


def count(text: str) -> int:
    """An argument type: a whole number from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)
