"""Open a file as a table: CSV, TSV, JSON, JSON Lines or Parquet.

DuckDB reads Parquet. Text goes through Python's csv and json modules, so a file, a pipe and a
growing log are read alike, as they come, and an error has its line.
"""

import codecs
import contextlib
import math
import os
import re
import shutil
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..files.compression import extension_of
from ..files.inputs import Stream, is_plain, open_stream
from ..files.names import reads_once
from ..files.streams import ENCODING_ADVICE, NAME_THE_ENCODING, line_batches, text_encoding
from . import json_lines
from .columns import Column, NoColumn, matches, position
from .database import Database, Refused, literal, open_database, path_literal
from .json_lines import Keys
from .lines import DELIMITERS, MAX_RECORD_LENGTH, BadRecord, Layout, Lines, read_layout

EXTENSIONS = (*DELIMITERS, ".jsonl", ".ndjson", ".parquet")
# A number that `Table.place` turns into words, and the cells asked for.
Record = tuple[int, Sequence[Any]]

_ROWS_AT_ONCE = 1024


class Batch(NamedTuple):
    numbers: Sequence[int]
    columns: list[Sequence[Any]]

    def records(self) -> Iterator[Record]:
        return zip(self.numbers, zip(*self.columns, strict=True), strict=True)


class Table:
    """An empty one. `columns=None` asks for all: of JSON, each whole record as one cell."""

    unit = "line"

    def __init__(self, stream: Stream, columns: Sequence[Column] | None) -> None:
        self.name, self.columns, self.folders = stream.name, columns, _partitions(stream.name)
        self.names: list[str] = []  # of the columns, if all were asked for

    def batches(self) -> Iterator[Batch]:
        return iter(())

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def _line_batches(self, lines: Lines, reader: Layout | Keys) -> Iterator[Batch]:
        """One for the lines that arrive together."""
        while lines.peek() is not None:
            first, stop = lines.number + 1, lines.number + len(lines.arrived)
            if columns := reader.plain_columns(list(lines.arrived)):
                lines.skip(len(lines.arrived))
                yield Batch(range(first, stop + 1), columns)
                continue
            records = {}
            while (number := lines.number + 1) <= stop:
                try:
                    if (cells := reader.record(next(iter(lines)), lines)) is not None:
                        records[number] = cells
                except BadRecord as fault:
                    raise ValueError(f"{self.place(number)}{fault}") from None
            if records:
                yield Batch(list(records), list(zip(*records.values(), strict=True)))


class Parquet(Table):
    """`query` is SQL for the columns, as c0, c1..."""

    unit = "row"

    def __init__(
        self, file: Any, stream: Stream, columns: Sequence[Column] | None, database: Database
    ) -> None:
        super().__init__(stream, columns)
        self._database = database
        if not readable_paths([path := file]):
            with open(path := database.new_path(), "wb") as copy:
                shutil.copyfileobj(stream.file, copy)
        scan = f"read_parquet({path_literal(path)}, hive_partitioning=false, binary_as_string=true)"
        with self.naming_refusal():
            types = database.types(f"FROM {scan}")
        # Python could not be given a time with a zone without pytz.
        cells = {
            name: f"#{at}" + "::TIMESTAMP" * (kind == "TIMESTAMP WITH TIME ZONE")
            for at, (name, kind) in enumerate(types.items(), 1)
        }
        cells |= {k: literal(v) for k, v in self.folders.items() if not matches(list(types), k)}
        self.names = names = list(cells)
        chosen = (
            names if columns is None else [names[position(names, c, self.name)] for c in columns]
        )
        numbered = ", ".join(f"{cells[name]} AS c{at}" for at, name in enumerate(chosen))
        self.query = f"SELECT {numbered} FROM {scan}"

    def batches(self) -> Iterator[Batch]:
        done = 0
        with self.naming_refusal():
            for rows in self._database.batches(self.query, _ROWS_AT_ONCE):
                yield Batch(range(done, done + len(rows)), list(zip(*rows, strict=True)))
                done += len(rows)

    @contextlib.contextmanager
    def naming_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            raise ValueError(
                f"{self.name} is damaged, or is not what its name says: {error}"
            ) from None


class Delimited(Table):
    def __init__(
        self, stream: Stream, columns: Sequence[Column] | None, lines: Lines, key: str
    ) -> None:
        super().__init__(stream, columns)
        self._layout = read_layout(lines, self.name, stream.extension, columns, self.folders, key)
        self._lines, self.names = lines, self._layout.names

    def batches(self) -> Iterator[Batch]:
        return self._line_batches(self._lines, self._layout)


class Json(Table):
    """With no columns, each value is the one cell of its record."""

    def __init__(
        self,
        stream: Stream,
        columns: Sequence[Column] | None,
        lines: Lines,
        key: str,
        errors: str,
        is_pipe: bool,
    ) -> None:
        super().__init__(stream, columns)
        self._lines, self._key, self._is_pipe = lines, key, is_pipe
        self._keys = Keys(columns or (), errors)
        self.unit = "row" if json_lines.is_one_value(lines, stream.extension) else "line"

    def batches(self) -> Iterator[Batch]:
        """They wait until some record has had each column, which may only be misspelt."""
        keys, folders, waiting = self._keys, list(self.folders), []
        read = self._whole() if self.unit == "row" else self._line_batches(self._lines, keys)
        for batch in read:
            waiting.append(batch)
            missing = None
            for at in (at for at, names in enumerate(keys.spellings) if not names):
                if isinstance(column := keys.columns[at], str) and (
                    found := matches(folders, column)
                ):
                    batch.columns[at] = [self.folders[folders[found[0]]]] * len(batch.numbers)
                else:
                    missing = column
            if missing is None:
                yield from waiting
                waiting.clear()
            elif self._is_pipe:
                break
        if waiting:
            raise NoColumn.among(list(keys.seen), missing, self.name)  # type: ignore[arg-type]

    def _whole(self) -> Iterator[Batch]:
        text, records = "\n".join(self._lines), list[Any]()
        try:
            named = [self._key] if self.columns is None else self.columns
            rows = json_lines.rows_of(json_lines.parsed(text), named)
        except BadRecord as fault:
            raise ValueError(f"{self.name}{fault}") from None
        is_suspect = json_lines.may_hold_surrogate(text)
        try:
            for row in rows:
                records.append(self._keys.cells(row, is_suspect))
        except BadRecord as fault:
            raise ValueError(f"{self.place(len(records))}{fault}") from None
        if records:
            yield Batch(range(len(records)), list(zip(*records, strict=True)))


def tables_in(
    files: Sequence[Any],
    columns: Sequence[Column] | None,
    encoding: str,
    errors: str | None = None,
    key: str = "",
) -> Iterator[Table]:
    """Each of `find_files`, open until the next is asked for. With `columns=None`, a table is one
    that has the column `key`."""
    with contextlib.ExitStack() as stack:
        database = None
        for file in files:
            with open_stream(file, EXTENSIONS) as stream:
                if is_parquet(stream):
                    database = database or stack.enter_context(open_database(readable_paths(files)))
                    yield Parquet(file, stream, columns, database)
                    database.remove_files()
                else:
                    yield text_table(file, stream, columns, encoding, errors, key)


def readable_paths(files: Iterable[Any]) -> list[str]:
    """Those of `find_files` that DuckDB can read where they lie."""
    plain = filter(is_plain, files)
    return [file for file in plain if re.fullmatch(r"[^\\\ud800-\udfff]*", os.path.realpath(file))]


def names_a_table(name: str) -> bool:
    return extension_of(name) in (*EXTENSIONS, *json_lines.EXTENSIONS)


def is_parquet(stream: Stream) -> bool:
    return stream.extension == ".parquet" or stream.file.peek(5).startswith(b"PAR1\x15")


def text_table(
    file: Any,
    stream: Stream,
    columns: Sequence[Column] | None,
    encoding: str,
    errors: str | None = None,
    key: str = "",
) -> Table:
    """The table in `stream`, which is `file` opened. Readers of ids take no `errors`."""
    advice, errors = ENCODING_ADVICE if errors else f"{NAME_THE_ENCODING}.", errors or "strict"
    start, encoding = stream.file.peek(256), text_encoding(encoding)
    if encoding == "utf-8" and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-32" if start.startswith(codecs.BOM_UTF32_LE) else "utf-16"
    longest = math.inf if stream.extension == ".json" else MAX_RECORD_LENGTH
    lines = Lines(line_batches(stream, encoding, errors, advice, longest))
    blank = 0
    while (first := lines.peek(blank)) is not None and not first.strip():
        blank += 1
    if first is None:
        return Table(stream, columns)
    if not json_lines.is_json(stream.extension, first):
        return Delimited(stream, columns, lines, key)
    lines.skip(blank)
    return Json(stream, columns, lines, key, errors, _is_pipe(file))


def _is_pipe(file: Any) -> bool:
    if isinstance(file, str):
        return reads_once(file)
    return not (hasattr(file, "seekable") and file.seekable())


def _partitions(path: str) -> dict[str, str | None]:
    """The columns that Hive, Spark and pandas keep in the names of folders, as in label=good/."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1] if "=" in folder)
    unquote = urllib.parse.unquote
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, _, value in pairs
    }
