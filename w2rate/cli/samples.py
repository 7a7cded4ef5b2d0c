"""The `samples` command: the small files that the manual's examples read."""

import argparse
import csv
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from .common import made_up, options
from .common.python_sources import docstring_sentences, library_folders, public_docstrings

SENTENCES = 6000
PACKAGES = "asyncio", "email", "http", "multiprocessing", "unittest", "urllib", "xml"


def add_commands(commands: Any) -> None:
    parser = options.add_command(commands, samples, "w2rate samples")
    parser.add_argument("folder", metavar="FOLDER", nargs="?", default=".", help="(default: .)")


def samples(args: argparse.Namespace) -> None:
    """Write the small files that the manual's examples read.

    The texts are from the installed Python's own sources, and the logs are made up. A file that
    is already there is left as it is.
    """
    library, folder = library_folders()[0], Path(args.folder)
    files: dict[str, tuple[str, Callable[[], str]]] = {
        "corpus.txt": ("sentences of Python's docstrings", lambda: _corpus(library)),
        "functions.csv": ("some of Python's functions", lambda: _functions(library)),
        "orders.csv": ("a made-up shop's orders", lambda: _table(made_up.orders())),
        "products.csv": ("its products", lambda: _table(made_up.products())),
        "tickets.csv": ("a made-up help desk's log", lambda: _table(made_up.tickets())),
        "today.csv": (
            "its later tickets, of which three go wrong",
            lambda: _table(made_up.tickets(24, 600, faults=True)),
        ),
        "steps.txt": ("the steps of one ticket on each line", lambda: _steps(made_up.tickets())),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (what, text_of) in files.items():
        if (folder / name).exists():
            what = "is already there, and was left as it is"
        else:
            (folder / name).write_text(text_of(), "utf-8")
        print(f"{name:<15}{what}")


def _corpus(library: Path) -> str:
    sentences = list(dict.fromkeys(docstring_sentences([library])))
    if not sentences:
        raise ValueError(f"this Python has no sources in {library}: use text of your own")
    return "".join(f"{line}\n" for line in sentences[:: len(sentences) // SENTENCES + 1])


def _functions(library: Path) -> str:
    rows = [
        (f"{package}.{name}", package, " ".join(text.split()))
        for package in PACKAGES
        for name, text in dict(public_docstrings(library / package)).items()
    ]
    return _csv(["name", "package", "text"], rows)


def _steps(log: made_up.Log) -> str:
    cases: dict[str, list[str]] = {}
    for case, step in zip(log["case"], log["activity"], strict=True):
        cases.setdefault(case, []).append(step)
    return "".join(" ".join(steps) + "\n" for steps in cases.values())


def _table(columns: made_up.Log) -> str:
    return _csv(list(columns), zip(*columns.values(), strict=True))


def _csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
