"""The files that commands read and write. One named - is standard input or output."""

import argparse
import contextlib
import io
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...classifier.estimator import TextClassifier
from ...documents.model import Doc2Rate
from ...elmo import ELMo
from ...events.model import Event2Rate
from ...events.tracking.saved import KIND as TRACKER_KIND
from ...files.inputs import open_stream
from ...files.local import check_writable, refuse_overwriting
from ...files.names import find_files
from ...files.streams import line_batches, open_output
from ...files.tensor_file import read_file
from ...glove.model import GloVe
from ...tables.columns import Column
from ...tables.texts import holds_json_rows, text_batches
from ...vectors.given import read_vectors
from ...vectors.keyed import KeyedVectors
from ...word2rate import Word2Rate
from . import options

STANDARD = "-"
VECTOR_FILES = "a w2rate, word2vec, GloVe or fastText file"
_CLASSES: dict[str, Any] = {
    Word2Rate._KIND: Word2Rate,
    GloVe._KIND: GloVe,
    Doc2Rate._KIND: Doc2Rate,
    ELMo._KIND: ELMo,
    Event2Rate._KIND: Event2Rate,
    "vectors": KeyedVectors,
}


def load_model(path: str, mmap: str | None = None) -> Any:
    """The word vectors or embedding model that w2rate saved at `path`.

    It is read, and so verified: a mapped one would answer from damage, or die if overwritten.
    """
    kind = read_file(path, only=()).kind
    if kind == TextClassifier._KIND:
        raise ValueError(f"{path} is a classifier, which has no word vectors: see w2rate classify")
    if kind == TRACKER_KIND:
        raise ValueError(f"{path} is a tracker, not a model: give it to w2rate watch as --state")
    if kind not in _CLASSES:
        raise ValueError(f"{path} holds a saved {kind!r}, which is new to this w2rate: upgrade it")
    return _CLASSES[kind].load(path, mmap)


def load_vectors(path: str) -> KeyedVectors:
    """The word vectors of a w2rate, word2vec, GloVe or fastText file."""
    return read_vectors(path)


def load_word2rate(path: str, job: str) -> Word2Rate:
    model = load_model(path)
    if not isinstance(model, Word2Rate):
        raise ValueError(f"{job} needs a Word2Rate model, not the {type(model).__name__} {path}")
    return model


@dataclass(frozen=True)
class _Name(os.PathLike[str]):
    """One of a list of files. A Path would spoil a URL's slashes."""

    name: str

    def __fspath__(self) -> str:
        return self.name


def source_of(*paths: str) -> Any:
    """The files that a command was given, as a source."""
    if paths.count(STANDARD) > 1:
        raise ValueError("standard input can be read only once: give one -")
    if STANDARD in paths and sys.stdin is None:
        raise ValueError("standard input is closed: name a file instead of -")
    if len(paths) == 1 and paths[0] != STANDARD:
        return paths[0]
    files = [sys.stdin.buffer if path == STANDARD else _Name(path) for path in paths]
    return files if len(files) > 1 else files[0]


def column_name(text: str) -> Column:
    """An argument type: digits are a column's position, and anything else is its name."""
    return int(text) if text.isdecimal() else text


def add_reading(parser: argparse.ArgumentParser) -> None:
    """The flags that say how to read a text."""
    options.add_encoding(parser)
    add = parser.add_argument
    add("--errors", default="strict", help="for bad bytes: strict (default), replace or ignore")
    add(
        "--column",
        type=column_name,
        help="the text's column in CSV, TSV, JSON or Parquet: a name, or a position from 0",
    )


def lines_of(
    paths: str | list[str], encoding: str, errors: str = "strict", column: Column | None = None
) -> Iterator[list[Any]]:
    """The lines of the files, blank ones too, or their `column`, in batches as they arrive."""
    paths = [paths] if isinstance(paths, str) else paths
    for path in paths:
        # Nothing would say which file a row came from.
        if path != STANDARD and os.path.isdir(os.path.expanduser(path)):
            raise ValueError(f"{path} is a folder: name its files, in the order that you want")
    try:
        files = find_files(source_of(*paths))
    except FileNotFoundError as error:
        raise FileNotFoundError(
            f"no file is named {error.filename!r}. To give text itself, pipe it in."
        ) from None
    for file in files:
        if column is None and not holds_json_rows(file):
            with open_stream(file) as stream:
                yield from line_batches(stream, encoding, errors, longest=math.inf)
        else:
            for _, batch in text_batches(
                [file], [] if column is None else [column], encoding, errors
            ):
                yield [cells[0] for _, cells in batch]


def check_output(path: str, *inputs: str | None, binary: bool = False) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    if path == STANDARD:
        if binary and sys.stdout.isatty():
            raise ValueError("this output is binary: name a file, or redirect standard output")
        return
    check_writable(path)
    refuse_overwriting(path, *(other for other in inputs if other != STANDARD))
    if STANDARD in inputs and _is_standard_input(os.path.expanduser(path)):
        raise ValueError(f"writing {path} would destroy the file being read: choose another name")


def _is_standard_input(path: str) -> bool:
    """Whether the shell redirected this file to standard input."""
    if sys.stdin is None or not os.path.isfile(path):
        return False
    try:
        return os.path.samestat(os.stat(path), os.fstat(sys.stdin.fileno()))
    except io.UnsupportedOperation:  # a stream in memory
        return False


@contextlib.contextmanager
def output_stream(path: str) -> Iterator[Any]:
    """A binary file. A named one changes only if all goes well."""
    with contextlib.nullcontext(sys.stdout.buffer) if path == STANDARD else open_output(path) as to:
        yield to


@contextlib.contextmanager
def output_path(path: str) -> Iterator[str]:
    """For a writer that needs a name: `path`, or a file that is then copied to standard output."""
    if path != STANDARD:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        yield (name := os.path.join(folder, "output"))
        with open(name, "rb") as written:
            shutil.copyfileobj(written, sys.stdout.buffer)
