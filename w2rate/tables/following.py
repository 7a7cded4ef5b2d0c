"""Follow a growing CSV, TSV or JSON Lines file, or a pipe, and give its records as they end."""

import codecs
import contextlib
import csv
import io
import json
import os
import select
import stat
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..files.compression import compression_of, extension_of
from ..files.streams import NAME_THE_ENCODING, text_encoding
from .columns import Column, NoColumn
from .json_lines import Keys, is_json
from .lines import BadRecord, Layout, Lines, read_layout

_PIECE = 1 << 16
_MARKED = 1 << 10
_LONGEST_LINE = 1 << 24
_MOST_LINES = 20  # of one record. A quote that is still open after them is a mistake.
_AS_TEXT = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=str)


class Position(NamedTuple):
    """Where to go on from. It holds nothing of any record, and can be saved as JSON."""

    offset: int = 0  # in bytes
    line: int = 0  # the number of lines before it
    mark: int = 0  # a checksum of the bytes just before it, by which the file is known again
    header: str = ""


@dataclass(frozen=True)
class Batch:
    columns: list[list[str]]  # the cells of each column that was named
    lines: Sequence[int]  # where each record starts, from 1
    position: Position  # after the batch
    faults: list[str] = field(default_factory=list)  # a sentence for each row that was left out
    restarted: bool = False  # the file was truncated or replaced, and is read from its start


def follow(
    source: str | os.PathLike[str],
    columns: Sequence[Column],
    *,
    start: Sequence[Any] | None = None,
    wait: bool = True,
    is_finished: bool = False,
    idle: float = 0.2,
    encoding: str = "utf-8",
) -> Iterator[Batch]:
    """Batches of the whole records of a file, or of standard input for "-".

    An empty batch comes after `idle` seconds without news. With `wait=False` it stops at the end
    of the file, whose last line needs no end if the file `is_finished`. A pipe stops when it is
    closed, and ignores `start`, as it cannot go back.
    """
    path = None if source == "-" else os.path.expanduser(os.fsdecode(source))
    if path and (compression_of(path) or extension_of(path) in (".parquet", ".xes")):
        raise ValueError(f"{path} cannot be followed: give plain CSV, TSV or JSON Lines")
    if path is None and sys.stdin is None:
        raise ValueError("standard input is closed: name a file instead of -")
    if "\n".encode(encoding := text_encoding(encoding)) != b"\n":
        raise ValueError(f"text in {encoding} cannot be followed: give UTF-8, with encoding=utf-8")
    position = Position(*start or ())
    while True:
        with open(path or sys.stdin.fileno(), "rb", buffering=0, closefd=bool(path)) as file:
            tail = _Tail(file, path, columns, position, encoding)
            if tail.is_file and tail.position != position:
                yield Batch([[] for _ in columns], [], tail.position, restarted=True)
            yield from tail.batches(wait, is_finished, idle)
        if not tail.is_outdated:
            return
        position = tail.position


class _Incomplete(Exception):
    """The record goes on in a line that has not arrived."""


class _Tail:
    """One open file, from `position` if it still has those bytes, and else from its start."""

    def __init__(
        self,
        file: io.FileIO,
        path: str | None,
        columns: Sequence[Column],
        position: Position,
        encoding: str,
    ) -> None:
        self._file, self._path, self._columns = file, path, columns
        self.name = path or "standard input"
        self.is_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        self.is_outdated = False
        self._before = self._bytes_before(position.offset) if self.is_file else b""
        if not self._before or zlib.crc32(self._before) != position.mark:
            position, self._before = Position(), b""
        if self.is_file:
            file.seek(position.offset)
        self.position, self._held, self._is_skipping = position, b"", False
        self._parser = _Parser(self.name, columns, position.header, encoding)

    def batches(self, wait: bool, is_finished: bool, idle: float) -> Iterator[Batch]:
        while True:
            # Asked first, so that what was written before a replacement is still read.
            is_replaced = self._is_replaced()
            piece = self._read(idle)
            if self.is_file and self._bytes_before(self.position.offset) != self._before:
                self.is_outdated = True
                return
            if piece:
                if batch := self._take(piece):
                    yield batch
            elif piece is None or (self.is_file and wait and not is_replaced):
                time.sleep(idle * self.is_file)
                yield self._batch([], [], [])
            else:
                self.is_outdated = is_replaced
                if self._held and self.is_file and not is_finished:
                    line = self.position.line + 1
                    yield self._batch([], [], [f"{self.name}, line {line} has not ended yet"])
                elif self._held and (batch := self._take(b"", is_last=True)):
                    yield batch
                return

    def _read(self, idle: float) -> bytes | None:
        """None if a pipe has nothing to say."""
        if not self.is_file and not select.select([self._file], [], [], idle)[0]:
            return None
        return self._file.read(_PIECE)

    def _bytes_before(self, offset: int) -> bytes:
        count = min(offset, _MARKED)
        return os.pread(self._file.fileno(), count, offset - count)

    def _is_replaced(self) -> bool:
        """Until its successor has begun, a file that was renamed may still be written to."""
        if self._path and self.is_file:
            with contextlib.suppress(FileNotFoundError):
                named = os.stat(self._path)
                is_same = os.path.samestat(named, os.fstat(self._file.fileno()))
                return named.st_size > 0 and not is_same
        return False

    def _take(self, piece: bytes, is_last: bool = False) -> Batch | None:
        data = self._held + piece
        if not self.position.offset:
            self._require_lines(data)
        if self._is_skipping or (len(data) > _LONGEST_LINE and b"\n" not in piece):
            return self._skip_long_line(data)
        if is_last and not data.endswith(b"\n"):
            data += b"\n"
        end = data.rfind(b"\n") + 1
        columns, numbers, faults, left = self._parser.parse(data[:end], self.position.line, is_last)
        for _ in range(left):
            end = data.rfind(b"\n", 0, end - 1) + 1
        self._advance(data, end)
        return self._batch(columns, numbers, faults) if end else None

    def _require_lines(self, start: bytes) -> None:
        """Otherwise it would wait for ever for the header's end."""
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ValueError(f"{self.name} is UTF-16, which cannot be followed: save it as UTF-8")
        if b"\n" not in start and b"\r" in start.rstrip(b"\r"):
            raise ValueError(f"{self.name} ends its lines with CR alone: save it with LF or CRLF")

    def _skip_long_line(self, data: bytes) -> Batch | None:
        fault = f"{self.name}, line {self.position.line + 1} is over {_LONGEST_LINE:,} bytes long"
        faults = [] if self._is_skipping else [fault]
        self._is_skipping = not (end := data.rfind(b"\n", 0, data.find(b"\n") + 1) + 1)
        self._advance(data, end or len(data))
        return self._batch([], [], faults) if faults else self._take(b"") if end else None

    def _advance(self, data: bytes, end: int) -> None:
        self._held = data[end:]
        self._before = (self._before + data[max(0, end - _MARKED) : end])[-_MARKED:]
        offset, line = self.position.offset + end, self.position.line + data.count(b"\n", 0, end)
        self.position = Position(offset, line, zlib.crc32(self._before), self._parser.header)

    def _batch(self, columns: list[list[str]], lines: Sequence[int], faults: list[str]) -> Batch:
        return Batch(columns or [[] for _ in self._columns], lines, self.position, faults)


class _Parser:
    def __init__(self, name: str, columns: Sequence[Column], header: str, encoding: str) -> None:
        self._name, self._columns, self._encoding = name, columns, encoding
        self._layout: Layout | None = None
        self._keys: Keys | None = None
        if header:
            self._begin(Lines(iter([header.split("\n")])))

    @property
    def header(self) -> str:
        if not (self._layout and self._layout.has_header):
            return ""
        writer = csv.writer(text := io.StringIO(), delimiter=self._layout.delimiter)
        writer.writerow(self._layout.names)
        return text.getvalue().removesuffix("\r\n")

    def parse(
        self, data: bytes, before: int, is_last: bool
    ) -> tuple[list[list[str]], Sequence[int], list[str], int]:
        """The columns, lines and faults of whole lines, and how many lines must wait for more."""
        text = data.decode(self._encoding, "surrogateescape").replace("\r\n", "\n")
        given = text.removeprefix("\ufeff").split("\n")[:-1]
        is_text, end, start = _is_text(text), before + len(given), before

        def more() -> Any:
            if not is_last and end - start < _MOST_LINES:
                raise _Incomplete

        lines = Lines(iter(more, None), before)
        lines.arrived.extend(given)
        records, numbers, faults = [], [], []
        with contextlib.suppress(_Incomplete):
            if not (self._layout or self._keys):
                self._begin(lines)
                start = lines.number
            if is_text and (columns := self._at_once(given[start - before :])):
                return columns, range(start + 1, end + 1), [], 0
            while lines.arrived:
                try:
                    if cells := self._record(next(iter(lines)), lines):
                        if not (is_text or _is_text("".join(cells))):
                            raise BadRecord(f" is not {self._encoding} text. {NAME_THE_ENCODING}")
                        records.append(cells)
                        numbers.append(start + 1)
                except BadRecord as fault:
                    faults.append(f"{self._name}, line {start + 1}{fault}")
                start = lines.number
        if self._keys and self._keys.seen and [] in self._keys.spellings and len(numbers) > 1:
            column = self._columns[self._keys.spellings.index([])]
            raise NoColumn.among(list(self._keys.seen), column, self._name)
        return list(map(list, zip(*records, strict=True))), numbers, faults, end - start

    def _begin(self, lines: Lines) -> None:
        while (first := lines.peek()) is not None and not first.strip():
            next(iter(lines))
        if first is None:
            return
        if is_json(extension := extension_of(self._name), first):
            self._keys = Keys(self._columns, decoder=_AS_TEXT)
        else:
            self._layout = read_layout(lines, self._name, extension, self._columns, {})

    def _record(self, line: str, lines: Lines) -> list[Any] | None:
        if self._layout:
            cells = self._layout.record(line, lines)
            return cells if cells and any(cells) else None  # spreadsheets leave empty rows
        if not (self._keys and (found := self._keys.record(line, lines))):
            return None
        cells = ["" if cell is None else cell for cell in found]
        for column, cell in zip(self._columns, cells, strict=True):
            if type(cell) is not str:
                raise BadRecord(f": {column!r} is neither a string nor a number")
        return cells

    def _at_once(self, lines: list[str]) -> list[list[str]] | None:
        """The columns, if each line is a record with nothing odd about it."""
        reader = self._layout or self._keys
        columns = reader.plain_columns(lines) if reader else None
        if columns and all(columns[0]) and all(set(map(type, it)) == {str} for it in columns):
            return list(map(list, columns))
        return None


def _is_text(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False
