"""Open a file as a table: CSV, TSV, JSON, JSON Lines or Parquet.

DuckDB reads it, strictly. A pipe, whose records are wanted as they come, and a file that DuckDB
refuses go to the readers of lines, which read what is only loose and name the line that is wrong.
"""

import codecs
import contextlib
import copy
import itertools
import json
import math
import os
import re
import shutil
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..files.compression import extension_of
from ..files.inputs import Stream, is_plain
from ..files.streams import line_batches, text_encoding
from . import json_lines
from .columns import Column, NoColumn, matches, position
from .database import Database, Refused, literal, path_literal
from .json_lines import Keys
from .lines import DELIMITERS, MAX_RECORD_LENGTH, BadRecord, Lines, read_layout

EXTENSIONS = (*DELIMITERS, ".jsonl", ".ndjson", ".parquet")
# A number that `Table.place` turns into words, and the cells asked for.
Record = tuple[int, Sequence[Any]]

_ROWS_AT_ONCE = 1024


class Table:
    """`query` is SQL for the columns, as c0, c1..., or None if only `batches` can read them.
    `columns=None` asks for all those of a table that has the column `key`."""

    query: str | None = None
    is_json = is_delimited = False

    def __init__(
        self, stream: Stream, columns: Sequence[Column] | None, database: Database | None, key: str
    ) -> None:
        self.name, self.extension = stream.name, stream.extension
        self.columns, self.database, self.key = columns, database, key
        self.folders = _partitions(stream.name)
        self.names: list[str] = []  # of the columns, if all were asked for

    def batches(self) -> Iterator[list[Record]]:
        assert self.database and self.query
        done = 0
        with self.naming_refusal():
            for rows in self.database.batches(self.query, _ROWS_AT_ONCE):
                yield list(enumerate(rows, done))
                done += len(rows)

    def place(self, number: int) -> str:
        return f"{self.name}, row {number}"

    def place_of_row(self, row: int) -> str:
        return self.place(row)

    @contextlib.contextmanager
    def naming_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            raise ValueError(
                f"{self.name} is damaged, or is not what its name says: {error}"
            ) from None


class _Parquet(Table):
    def open(self, stream: Stream, path: str | None) -> None:
        assert self.database
        if path is None:
            with open(path := self.database.new_path(), "wb") as file:
                shutil.copyfileobj(stream.file, file)
        scan = f"read_parquet({path_literal(path)}, hive_partitioning=false, binary_as_string=true)"
        with self.naming_refusal():
            types = self.database.types(f"FROM {scan}")
        # Python could not be given a time with a zone without pytz.
        cells = {
            name: f"#{at}" + "::TIMESTAMP" * (kind == "TIMESTAMP WITH TIME ZONE")
            for at, (name, kind) in enumerate(types.items(), 1)
        }
        cells |= {k: literal(v) for k, v in self.folders.items() if not matches(list(types), k)}
        self.names = list(cells)
        columns = self.names if self.columns is None else self.columns
        chosen = (cells[self.names[position(self.names, c, self.name)]] for c in columns)
        self.query = f"SELECT {_numbered(chosen)} FROM {scan}"


class _Text(Table):
    """A table whose records have lines."""

    _pipe: Lines | None = None
    _path = ""
    _skipped = _left_out = 0  # the lines before the records that the file has, and that it lacks
    errors = "strict"

    def keep(self, lines: Lines, path: str | None) -> None:
        """Have the rest of `lines` in a plain UTF-8 file, unless they are a pipe's."""
        if self.database is None:
            self._pipe = lines
        elif path is not None:
            self._path, self._skipped = path, lines.number
        else:
            self._path, self._left_out = self.database.new_path(), lines.number
            with open(self._path, "w", encoding="utf-8", errors="surrogatepass", newline="") as to:
                for batch in itertools.chain([list(lines.arrived)], lines.batches):
                    to.write("\n".join([*batch, ""]))

    def records(self, lines: Lines) -> Iterator[Record | None]:
        """None stands for a line that is no record."""
        raise NotImplementedError

    def batches(self) -> Iterator[list[Record]]:
        return super().batches() if self.query else self._line_batches()

    def place(self, number: int) -> str:
        return self.place_of_row(number) if self.query else self._place_of_line(number)

    def place_of_row(self, row: int) -> str:
        """DuckDB does not count lines, so the file is read again."""
        with contextlib.suppress(ValueError), contextlib.closing(self._line_batches()) as batches:
            for number, _ in itertools.islice(itertools.chain.from_iterable(batches), row, None):
                return self._place_of_line(number)
        return Table.place(self, row)

    def _place_of_line(self, number: int) -> str:
        return f"{self.name}, line {number}"

    def _line_batches(self) -> Any:
        with contextlib.ExitStack() as stack:
            if (lines := self._pipe) is None:
                stream = Stream(self.name, stack.enter_context(open(self._path, "rb")))
                read = line_batches(stream, "utf-8", self.errors, longest=self.longest)
                lines = Lines(read, self._left_out)
                list(itertools.islice(lines, self._skipped))
            batch: list[Record] = []
            for record in self.records(lines):
                if record:
                    batch.append(record)
                if len(batch) == _ROWS_AT_ONCE or (batch and self._pipe and not lines.arrived):
                    yield batch
                    batch = []
            if batch:
                yield batch

    @property
    def longest(self) -> float:
        return math.inf if self.extension == ".json" else MAX_RECORD_LENGTH


class _Delimited(_Text):
    is_delimited = True

    def open(self, lines: Lines, path: str | None) -> None:
        self._layout = layout = read_layout(
            lines, self.name, self.extension, self.columns, self.folders, self.key
        )
        self.names = layout.names
        self.keep(lines, path if lines.number <= 1 else None)
        if self.database is None:
            return
        cells = [f"f{at}" for at in range(len(layout.names))]
        # DuckDB passes over a spare cell if it is null, and a lone column's blank line if not.
        null = literal("" if len(cells) == 1 else "\x01no null\x01")
        scan = (
            f"read_csv({path_literal(self._path)}, auto_detect=false, header={self._skipped > 0}, "
            f"""delim={literal(layout.delimiter)}, quote='"', escape='"', comment='', """
            f"columns={dict.fromkeys(cells, 'VARCHAR')}, nullstr={null}, strict_mode=true, "
            "compression='none', hive_partitioning=false)"
        )
        # What DuckDB would take without a word: a repeated header, and rows joined by a quote.
        doubts = ["false"]
        if layout.has_header and len(cells) > 1:
            names = ", ".join(literal(name.lower().strip()) for name in layout.names)
            spellings = ", ".join(map(literal, layout.names))
            doubts.append(f"({cells[-1]} IN ({spellings}) OR lower({cells[-1]}) IN ({names}))")
        if layout.delimiter == "\t" and len(cells) > 1 and not layout.is_quoted:
            doubts += [f"contains({cell}, chr(10))" for cell in cells]
        counts = ", ".join(f"count({cells[at]})" for at in layout.positions if at < len(cells))
        try:
            check = f"SELECT bool_or({' OR '.join(doubts)}), {counts} FROM {scan}"
            if self.database.rows(check)[0][0]:
                return
        except Refused:
            return
        if layout.is_padded:
            cells = [f"ltrim({cell})" for cell in cells]
        cells = [f"coalesce({cell}, '')" for cell in cells] + list(map(literal, layout.constants))
        self.query = f"SELECT {_numbered(cells[at] for at in layout.positions)} FROM {scan}"

    def records(self, lines: Lines) -> Iterator[Record | None]:
        layout = copy.copy(self._layout)  # which a later header may change
        for line in lines:
            number = lines.number
            try:
                cells = layout.record(line, lines)
            except BadRecord as fault:
                raise ValueError(f"{self.name}, line {number}{fault}") from None
            yield None if cells is None else (number, cells)


class _Json(_Text):
    """With no columns, each value is the one cell of its record."""

    is_json = _has_lines = True

    def open(self, lines: Lines, path: str | None) -> None:
        self.keep(lines, path)
        if self.database is None:
            return
        scan = (
            f"read_json_objects({path_literal(self._path)}, format='auto', "
            "compression='uncompressed', hive_partitioning=false)"
        )
        try:
            shapes = self.database.rows(
                f"SELECT json_keys(json), json ^@ '{{', count(*) FROM {scan} GROUP BY ALL"
            )
        except Refused:
            return
        columns = self.columns
        # A lone value may hold the whole table. Positions and all columns go by the keys' order.
        if sum(count for *_, count in shapes) < 2 or columns is None:
            return
        if not columns:
            self.query = f"SELECT json AS c0 FROM {scan}"
        elif all(is_object for _, is_object, _ in shapes):
            keys = Keys(columns)
            [(first,)] = self.database.rows(f"SELECT json_keys(json) FROM {scan} LIMIT 1")
            for names in [first, *sorted(names for names, *_ in shapes)]:
                keys.learn(names)
            cells = [
                f"coalesce({', '.join(map(_extraction, names))})"
                if names
                else f"to_json({literal(self._constant(keys, at))})"
                for at, names in enumerate(keys.spellings)
            ]
            self.query = f"SELECT {_numbered(cells)} FROM {scan}"

    def batches(self) -> Iterator[list[Record]]:
        for batch in super().batches():
            if self.query:
                rows = (",".join(cell or "null" for cell in cells) for _, cells in batch)
                batch = list(enumerate(json.loads(f"[[{'],['.join(rows)}]]"), batch[0][0]))
            yield batch

    def records(self, lines: Lines) -> Iterator[Record | None]:
        keys, number, missing = Keys(self.columns or ()), 0, []
        try:
            for number, value, is_suspect in self._values(lines):
                if number < 0:
                    yield None
                    continue
                cells = keys.cells(value) if self.columns else [value]
                missing = [at for at, names in enumerate(keys.spellings) if not names]
                for at in missing:
                    is_last = self._pipe is not None and self._has_lines and not lines.arrived
                    if is_last or matches(list(self.folders), keys.columns[at]):
                        cells[at] = self._constant(keys, at)
                yield (
                    number,
                    json_lines.whole_characters(cells, self.errors) if is_suspect else cells,
                )
        except BadRecord as fault:
            place = self._place_of_line(lines.number if self._has_lines else number)
            raise ValueError(f"{place}{fault}") from None
        for at in missing:
            self._constant(keys, at)

    def _values(self, lines: Lines) -> Iterator[tuple[int, Any, bool]]:
        """Each value's number, or -1 for a blank line, and whether it may hold a surrogate."""
        self._has_lines = not json_lines.is_one_value(lines, self.extension)
        if self._has_lines:
            for line in lines:
                if line := line.removeprefix("\ufeff").strip():
                    is_suspect = bool(json_lines.SURROGATE_ESCAPE.search(line))
                    yield lines.number, json_lines.parsed(line), is_suspect
                else:
                    yield -1, None, False
            return
        text = "\n".join(lines)
        try:
            named = [self.key] if self.columns is None else self.columns
            rows = json_lines.rows_of(json_lines.parsed(text), named)
        except BadRecord as fault:
            raise ValueError(f"{self.name}{fault}") from None
        is_suspect = bool(json_lines.SURROGATE_ESCAPE.search(text))
        yield from ((number, row, is_suspect) for number, row in enumerate(rows))

    def _place_of_line(self, number: int) -> str:
        return f"{self.name}, {'line' if self._has_lines else 'row'} {number}"

    def _constant(self, keys: Keys, at: int) -> str | None:
        """For a column that no record has."""
        names, column = list(self.folders), keys.columns[at]
        if isinstance(column, str) and (found := matches(names, column)):
            return self.folders[names[found[0]]]
        raise NoColumn.among(list(keys.seen), column, self.name)


class _Empty(Table):
    def batches(self) -> Iterator[list[Record]]:
        return iter(())


def readable_paths(files: Iterable[Any]) -> list[str]:
    """Those of `find_files` that DuckDB can read where they lie."""
    plain = filter(is_plain, files)
    return [file for file in plain if re.fullmatch(r"[^\\\ud800-\udfff]*", os.path.realpath(file))]


def names_a_table(name: str) -> bool:
    return extension_of(name) in (*EXTENSIONS, *json_lines.EXTENSIONS)


def is_parquet(stream: Stream) -> bool:
    return stream.extension == ".parquet" or stream.file.peek(5).startswith(b"PAR1\x15")


def read_table(
    file: Any,
    stream: Stream,
    columns: Sequence[Column] | None,
    database: Database | None,
    encoding: str = "utf-8",
    errors: str = "strict",
    key: str = "",
) -> Table:
    """The table in `stream`, which is `file` opened. Only a pipe of text may have no database."""
    path = file if readable_paths([file]) else None
    if is_parquet(stream):
        parquet = _Parquet(stream, columns, database, key)
        parquet.open(stream, path)
        return parquet
    start, encoding = stream.file.peek(256), text_encoding(encoding)
    if encoding == "utf-8" and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-32" if start.startswith(codecs.BOM_UTF32_LE) else "utf-16"
    if encoding != "utf-8" or start.startswith(codecs.BOM_UTF8):
        path = None
    longest = math.inf if stream.extension == ".json" else MAX_RECORD_LENGTH
    lines = Lines(line_batches(stream, encoding, errors, longest=longest))
    blank = 0
    while (first := lines.peek(blank)) is not None and not first.strip():
        blank += 1
    if first is None:
        return _Empty(stream, columns, database, key)
    table: _Json | _Delimited
    if json_lines.is_json(stream.extension, first):
        table = _Json(stream, columns, database, key)
        list(itertools.islice(lines, blank))
    else:
        table = _Delimited(stream, columns, database, key)
    table.errors = errors
    table.open(lines, path)
    return table


def _partitions(path: str) -> dict[str, str | None]:
    """The columns that Hive, Spark and pandas keep in the names of folders, as in label=good/."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1] if "=" in folder)
    unquote = urllib.parse.unquote
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, _, value in pairs
    }


def _extraction(key: str) -> str:
    pointer = "/" + key.replace("~", "~0").replace("/", "~1")
    return f"json_extract(json, {literal(pointer)})"


def _numbered(cells: Iterable[str]) -> str:
    return ", ".join(f"{cell} AS c{at}" for at, cell in enumerate(cells))
