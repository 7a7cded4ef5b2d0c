"""The text of a corpus, or of one process's shard of it, from rows in memory or from files.

What one of several processes reads of a corpus:

- Plain local files in UTF-8, ASCII, ISO 8859 or Windows-125x: an equal range of their bytes, cut at
  line ends; it reads nothing else.
- Other files, and tables: whole files while there is one for each process, then every n-th line of
  the rest.
- Iterables and an open file: every n-th sentence; each process reads them all.

A sentence of more than 1 MiB may be cut at whitespace and divided between shards.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..files.inputs import is_plain, open_stream
from ..files.names import find_files, is_source, reads_once
from ..files.streams import error_handler, text_encoding
from ..tables.columns import Column, checked_column
from ..tables.memory import is_table, rows_in_memory
from ..tables.texts import holds_json_rows, text_batches
from ..util.progress import logger
from ._text import SENTENCE_END
from .blocks import LONG_LINE, Block, made, range_blocks, stream_blocks
from .choice import choose_column
from .rows import row_blocks

__all__ = ["as_files", "check_source", "is_one_pass", "is_source", "source_blocks"]

# In these, the bytes of a line end or a space mean the same wherever they stand.
_SEEKABLE_ENCODINGS = re.compile(r"utf-8|ascii|iso8859-\d+|cp125\d")
_TEXT_FILE = re.compile(r"\.(txt|text|md|[ct]sv|jsonl?|ndjson|parquet)(\.\w{2,3})?\Z", re.I)
_NAMES_TRIED = 20


def as_files(source: Any) -> Any:
    """Strings that name files, as glob gives them, as paths. Any other source is left alone.

    This is for a corpus, where a file's name makes no sense as a sentence. Texts that are asked
    about, or added to an index, may come from anyone, and must never be taken for files.
    """
    if not (isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1):
        return source
    names = list(itertools.islice(source, _NAMES_TRIED))
    if not names or not all(isinstance(name, str) for name in names):
        return source
    found = [name for name in names if os.path.isfile(os.path.expanduser(name))]
    # A word may happen to be the name of a file in the working folder.
    clear = [name for name in found if _TEXT_FILE.search(name) or (os.sep in name and names[1:])]
    is_files = 2 * len(clear) > len(names) and all(isinstance(name, str) for name in source)
    return list(map(Path, source)) if is_files else source


def check_source(source: Any, column: Column | None = None) -> None:
    """Refuse what cannot be a corpus, without reading from it."""
    if is_source(source := as_files(source)):
        corpus_files(source)
    elif is_table(source):
        if column is None:
            raise TypeError(
                "the corpus is a table. Pass the column of text, such as table['text'], "
                "or name it with column=."
            )
    elif isinstance(source, bytes | bytearray | Mapping) or not (
        isinstance(source, Iterable) or hasattr(source, "__getitem__")
    ):
        raise TypeError(
            "a corpus is a path, or an iterable of strings or token lists, "
            f"not {type(source).__name__}"
        )


def corpus_files(source: Any) -> list[Any]:
    """`find_files`, for a source that may be a text given by mistake."""
    try:
        return find_files(source)
    except FileNotFoundError as error:
        if error.filename is None:
            raise
        message = f"no file or folder is named {error.filename!r}."
    if isinstance(source, str) and len(source.split(maxsplit=1)) > 1:
        message += (
            " A string is taken as a path: to train on text, pass a list of sentences,"
            " such as text.splitlines()."
        )
    raise FileNotFoundError(message)


def is_one_pass(source: Any) -> bool:
    """Whether reading the source uses it up, as with a generator, an open file or a pipe."""
    if is_source(source):
        return reads_once(source)
    return isinstance(source, Iterator) or hasattr(source, "readline")


def source_blocks(
    source: Any,
    encoding: str,
    shard: tuple[int, int],
    *,
    column: Column | None = None,
    errors: str = "strict",
) -> Iterator[Block]:
    """The blocks of shard `(rank, size)` of the source."""
    encoding, errors = text_encoding(encoding), error_handler(errors)
    column = checked_column("column", column)
    rank, size = shard
    if not 0 <= rank < size:
        raise ValueError(f"shard must be (rank, size) with 0 <= rank < size, not {shard}")
    if is_source(source := as_files(source)):
        return _file_blocks(corpus_files(source), encoding, errors, column, rank, size)
    check_source(source, column)
    return _deal_lines(row_blocks(rows_in_memory(source, column)), rank, size)


def _file_blocks(
    files: list[Any], encoding: str, errors: str, column: Column | None, rank: int, size: int
) -> Iterator[Block]:
    can_cut = column is None and _SEEKABLE_ENCODINGS.fullmatch(encoding)

    @cache
    def columns_of(file: str) -> list[Column] | None:
        """None unless it is a table that needs no `column`."""
        if (chosen := choose_column(file, encoding)) is None:
            return [] if holds_json_rows(file) else None
        if rank == 0:
            logger.info(f"chose column={chosen!r} of {file}")
        return [chosen]

    def whole(files: list[Any]) -> Iterator[Block]:
        if column is not None:
            yield from cells_of(files, [column])
            return
        for file in files:
            if isinstance(file, str) and (columns := columns_of(file)) is not None:
                yield from cells_of([file], columns)
            elif can_cut and is_plain(file) and (length := os.path.getsize(file)):
                yield from range_blocks(file, encoding, errors, 0, length, length)
            else:
                with open_stream(file) as stream:
                    yield from stream_blocks(stream, encoding, errors)

    def cells_of(files: list[Any], columns: list[Column]) -> Iterator[bytes]:
        batches = text_batches(files, columns, encoding, errors)
        return row_blocks(cells[0] for _, batch in batches for _, cells in batch)

    seekable, streamed = [], []
    for file in files:
        if size > 1 and can_cut and is_plain(file) and columns_of(file) is None:
            seekable.append(file)
        else:
            streamed.append(file)

    # Seekable files count as one run of bytes, of which each rank takes an equal range.
    lengths = [os.path.getsize(file) for file in seekable]
    start, stop = sum(lengths) * rank // size, sum(lengths) * (rank + 1) // size
    for file, length in zip(seekable, lengths, strict=True):
        if start < length and stop > 0:
            yield from range_blocks(file, encoding, errors, start, stop, length)
        start, stop = start - length, stop - length

    # The others are dealt out whole while there is one for each rank, and the last few by line.
    dealt_whole = len(streamed) - len(streamed) % size
    yield from whole(streamed[rank:dealt_whole:size])
    for file in streamed[dealt_whole:]:
        yield from _deal_lines(whole([file]), rank, size)


def _deal_lines(blocks: Iterator[Block], rank: int, size: int) -> Iterator[Block]:
    """Keep every `size`-th sentence. A long one is dealt out in parts."""
    if size == 1:
        yield from blocks
        return
    turn = unfinished_bytes = 0
    for block in map(made, blocks):
        *finished, unfinished = block.split(SENTENCE_END)
        unfinished_bytes = len(unfinished) + (0 if finished else unfinished_bytes)
        if unfinished_bytes > LONG_LINE:
            finished.append(unfinished)
            unfinished, unfinished_bytes = b"", 0
        mine = finished[(rank - turn) % size :: size]
        turn = (turn + len(finished)) % size
        yield SENTENCE_END.join([*mine, unfinished if turn == rank else b""])
