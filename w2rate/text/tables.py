"""What is left for those who have yet to import from `w2rate.tables`."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..files.inputs import Stream
from ..tables.columns import Column, checked_column
from ..tables.files import EXTENSIONS
from ..tables.memory import is_table, rows_in_memory
from ..tables.texts import _with_text, is_parquet, open_database, read_table

__all__ = ["EXTENSIONS", "Column", "checked_column", "is_table", "rows_in_memory"]

Record = tuple[Any, Sequence[Any]]


def record_batches(
    stream: Stream, columns: Sequence[Column], encoding: str, errors: str
) -> Iterator[list[Record]]:
    with open_database() as database:
        used = database if is_parquet(stream) else None
        table = read_table(None, stream, columns, used, encoding, errors)
        for batch in table.batches():
            yield [_with_text(record, table) for record in batch]


def place_in(stream: Stream, number: int) -> str:
    return f"{stream.name}, {'row' if stream.extension == '.parquet' else 'line'} {number}"
