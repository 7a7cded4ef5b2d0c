"""The words that describe each item."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..files.inputs import open_stream
from ..files.names import find_files, is_source
from .columns import Column, position
from .database import open_database
from .files import EXTENSIONS, read_table, readable_paths
from .ids import BadId, Id, as_id, is_missing
from .memory import as_columns, column_names, column_of, is_table, rows_in_memory


def read_item_texts(source: Any, item: Column = "item", encoding: str = "utf-8") -> dict[Id, str]:
    """From `{item: text}`, or from a table or files whose other columns describe the `item`.
    The distinct texts of an item's several rows are joined."""
    texts: dict[Id, dict[str, None]] = {}
    for place, key, cells in _descriptions(source, item, encoding):
        text = _words(cells)
        try:
            texts.setdefault(as_id(key), {})[text] = None
        except BadId as fault:
            if text:  # spreadsheets leave rows of empty cells
                raise ValueError(f"{place()}: {item!r} {fault}") from None
    return {key: " ".join(filter(None, parts)) for key, parts in texts.items()}


def _descriptions(source: Any, item: Column, encoding: str) -> Iterator[tuple[Any, Any, Any]]:
    if is_source(source):
        yield from _in_files(find_files(source), item, encoding)
        return
    rows: Iterable[tuple[Any, Any]]
    if (isinstance(source, Mapping) and not _holds_columns(source, item)) or (
        hasattr(source, "iloc") and not is_table(source)
    ):
        rows = source.items()
    else:
        table = as_columns(source)
        if getattr(getattr(table, "index", None), "name", None) == item:
            table = table.reset_index(drop=item in table.columns)
        names = column_names(table)
        at = position(names, item, "the table")
        columns = [rows_in_memory(column_of(table, name)) for name in names]
        rows = (_parted(row, at) for row in zip(*columns, strict=True))
    for number, (key, cells) in enumerate(rows):
        yield (lambda number=number: f"row {number}"), key, cells


def _in_files(files: list[Any], item: Column, encoding: str) -> Iterator[tuple[Any, Any, Any]]:
    with open_database(readable_paths(files)) as database:
        for file in files:
            with open_stream(file, EXTENSIONS) as stream:
                table = read_table(file, stream, None, database, encoding, key=str(item))
                for batch in table.batches():
                    at = 0 if table.is_json else position(table.names, item, table.name)
                    for number, cells in batch:
                        if table.is_json:
                            record = cells[0] if isinstance(cells[0], dict) else {}
                            at = position(list(record), item, table.name)
                            cells = list(record.values())
                        yield (lambda t=table, n=number: t.place(n)), *_parted(cells, at)


def _holds_columns(source: Mapping[Any, Any], item: Column) -> bool:
    return item in source and not isinstance(source[item], str)


def _parted(cells: Any, at: int) -> tuple[Any, list[Any]]:
    return cells[at], [*cells[:at], *cells[at + 1 :]]


def _words(cell: Any) -> str:
    if isinstance(cell, Mapping):
        cell = list(cell.values())
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(filter(None, map(_words, cell)))
    return "" if is_missing(cell) else str(cell).strip()
