"""The records of tables whose first column is text, for corpora, classifiers and commands."""

import re
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any

from ..files.compression import extension_of
from ..files.inputs import open_stream
from ..files.names import reads_once
from . import json_lines
from .columns import Column, NoColumn
from .files import Record, Table, tables_in

_JSON_ROWS = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*[\["{\d]')


def text_batches(
    files: Sequence[Any], columns: Sequence[Column], encoding: str, errors: str
) -> Iterator[tuple[Table, list[Record]]]:
    """The cells of `columns` in the files of `find_files`, in batches as they arrive, each with
    the table that can name a record's place.

    The first cell is a string or a list of tokens, and "" where it is missing. With no columns,
    that is each value of a JSON array.
    """
    try:
        for table in tables_in(files, columns, encoding, errors):
            for batch in table.batches():
                yield table, [_with_text(record, table) for record in batch.records()]
    except NoColumn as error:
        raise ValueError(f"{error} Plain text takes column=None.") from None


def holds_json_rows(file: Any) -> bool:
    """Whether a file is JSON of texts or token lists, which is a table with no column to name."""
    if not isinstance(file, str) or extension_of(file) not in json_lines.EXTENSIONS:
        return False
    if reads_once(file):
        return False
    with open_stream(file) as stream:
        return bool(_JSON_ROWS.match(stream.file.peek(256)))


def _with_text(record: Record, table: Table) -> Record:
    number, cells = record
    cell = cells[0]
    if type(cell) is str or (isinstance(cell, list) and all(type(t) in (str, int) for t in cell)):
        return record
    if cell is None or isinstance(cell, int | float):
        return number, ["" if cell is None or cell != cell else str(cell), *cells[1:]]
    holder = "the column" if table.columns else "the JSON"
    raise ValueError(
        f"{table.place(number)}: {holder} holds {reprlib.repr(cell)}, not a string or a list of "
        "tokens. Name the column of text with column=."
    )
