"""The words that describe each item."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ..files.names import find_files, is_source
from .columns import Column, position
from .files import Json, tables_in
from .ids import BadId, Id, as_id, is_missing
from .memory import as_columns, column_names, column_of, is_table, rows_in_memory

_ROW_NUMBERS = ("", "Unnamed: 0", "__index_level_0__")  # as pandas saves them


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
    is_series = hasattr(source, "iloc") and not is_table(source)
    if is_series or (isinstance(source, Mapping) and not _holds_columns(source, item)):
        rows = source.items()
    else:
        table = as_columns(source)
        if getattr(getattr(table, "index", None), "name", None) == item:
            table = table.reset_index(drop=item in table.columns)
        names = column_names(table)
        parted = _parting(names, item, "the table")
        columns = [rows_in_memory(column_of(table, name)) for name in names]
        rows = map(parted, zip(*columns, strict=True))
    for number, (key, cells) in enumerate(rows):
        yield functools.partial("row {}".format, number), key, cells


def _in_files(files: list[Any], item: Column, encoding: str) -> Iterator[tuple[Any, Any, Any]]:
    for table in tables_in(files, None, encoding, key=str(item)):
        parted = None
        for number, cells in (record for batch in table.batches() for record in batch.records()):
            if isinstance(table, Json):  # each record has its own keys
                record = cells[0] if isinstance(cells[0], dict) else {}
                parted, cells = _parting(list(record), item, table.name), list(record.values())
            parted = parted or _parting(table.names, item, table.name)
            yield functools.partial(table.place, number), *parted(cells)


def _holds_columns(source: Mapping[Any, Any], item: Column) -> bool:
    return item in source and not isinstance(source[item], str)


def _parting(names: list[Any], item: Column, place: str) -> Callable[[Any], tuple[Any, list[Any]]]:
    """Gives a row's item, and the cells that describe it."""
    key = position(names, item, place)
    others = [at for at, name in enumerate(names) if at != key and name not in _ROW_NUMBERS]
    return lambda cells: (cells[key], [cells[at] for at in others])


def _words(cell: Any) -> str:
    if isinstance(cell, Mapping):
        cell = list(cell.values())
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(filter(None, map(_words, cell)))
    return "" if is_missing(cell) else str(cell).strip()
