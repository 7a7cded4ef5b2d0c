"""CSV and TSV as programs and people write them. The csv module parts the cells.

- Titles above the header are skipped, and so is a header that joined files repeat.
- A blank line is no record, except in a table of one column, where it is an empty cell.
- A row may lack its last cells, unless you named one. A spare cell is an error, unless it is empty
  in every row.
- A quoted cell may span lines, and holds a quote as `""` or, as Spark writes it, `\\"`.
- In TSV, which many programs write without quoting, a quote is text unless it encloses a whole
  cell. Under an unquoted header, lines that each have a full row's tabs are so many rows, unless
  one of them is indented or has a `""`.
"""

import contextlib
import csv
import itertools
import re
import reprlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .columns import Column, NoColumn, folded, matches, position

MAX_RECORD_LENGTH = 1 << 26
# The first is taken where a file does not show its own.
DELIMITERS = {".csv": ",;\t|", ".tsv": "\t,;|", ".tab": "\t,;|"}
_MOST_TITLES = 20
_LINES_COMPARED = 100
_RETURN = "\udc0d"  # stands for a stray CR, which the csv module would take for a line's end
_DOUBLED = re.compile(r'[^\t]""|""[^\t]')  # and not an empty cell
_ESCAPED = re.compile(r'\\([\\"])')


class BadRecord(ValueError):
    """The end of a sentence that begins with the record's place."""


class Lines:
    """Counts the lines that are taken, and knows which have arrived."""

    def __init__(self, batches: Iterator[list[str]], number: int = 0) -> None:
        self.batches, self.number = batches, number
        self.arrived: deque[str] = deque()

    def peek(self, ahead: int = 0) -> str | None:
        while len(self.arrived) <= ahead:
            if (batch := next(self.batches, None)) is None:
                return None
            self.arrived.extend(batch)
        return self.arrived[ahead]

    def __iter__(self) -> Iterator[str]:
        while self.arrived or self.peek() is not None:
            self.number += 1
            yield self.arrived.popleft()

    def skip(self, count: int) -> None:
        """Take so many of those that have arrived."""
        self.arrived = deque(itertools.islice(self.arrived, count, None))
        self.number += count

    def give_back(self, lines: list[str]) -> None:
        self.arrived.extendleft(reversed(lines))
        self.number -= len(lines)


@dataclass
class Layout:
    delimiter: str
    names: list[str]  # the header, or without one the first record
    has_header: bool
    is_quoted: bool = False  # as its header shows, so that no quote of it is mere text
    positions: list[int] = field(default_factory=list)  # of the columns, in names + constants
    constants: list[str | None] = field(default_factory=list)
    _spare: int | None = None  # the empty cells that every row has beyond the header's

    def __post_init__(self) -> None:
        self._folded = list(map(folded, self.names))

    @property
    def is_padded(self) -> bool:
        """Whether a space follows each delimiter, and so is no part of a cell."""
        return len(self.names) > 1 and all(name.startswith(" ") for name in self.names[1:])

    def record(self, line: str, lines: Lines) -> list[str | None] | None:
        """The columns' cells of the record that starts with `line`. A blank line, unless it is
        the cell of a lone column, and a repeated header give None."""
        width = len(self.names)
        if width > 1 and not line.strip(" "):
            return None
        cells = split(line, lines, self.delimiter, width, self.is_quoted)
        if self.has_header and width > 1 and self._takes_as_header(cells):
            return None
        if len(cells) != width or self._spare != 0:
            cells = self._fitted(cells, line)
        if self.is_padded:
            cells = [cell.lstrip(" ") for cell in cells]
        whole = [*cells, *self.constants]
        return [whole[at] for at in self.positions]

    def plain_columns(self, lines: list[str]) -> list[Sequence[Any]] | None:
        """What `record` would give, sooner, if each line is a record with nothing odd about it."""
        text, width = self.delimiter.join(lines), len(self.names)
        if self.is_padded or self._spare or "\r" in text:
            return None
        if '"' in text:
            try:
                rows = list(csv.reader(lines, delimiter=self.delimiter, strict=True))
            except csv.Error:
                return None
            cells, widths = list(itertools.chain(*rows)), set(map(len, rows))
        else:
            cells = text.split(self.delimiter)
            widths = {line.count(self.delimiter) + 1 for line in lines}
        if widths != {width} or len(cells) != width * len(lines):
            return None
        if f'{self.delimiter} "' in text and any(cell.startswith(" ") for cell in cells):
            return None
        columns: list[Sequence[Any]] = [cells[at::width] for at in range(width)]
        if all(map(text.casefold().__contains__, " ".join(self._folded).split())):
            shortest = min(columns, key=lambda column: len(column[0]))
            if not set(self._folded).isdisjoint(map(folded, set(shortest))):  # a header, perhaps
                return None
        self._spare = 0 if any(cells) else self._spare
        columns += [[constant] * len(lines) for constant in self.constants]
        return [columns[at] for at in self.positions]

    def _takes_as_header(self, cells: list[str]) -> bool:
        """Files that were joined repeat their header, perhaps in another order."""
        if len(cells) != len(self.names) or folded(cells[0]) not in self._folded:
            return False
        names = list(map(folded, cells))
        if sorted(names) != sorted(self._folded):
            return False
        if names != self._folded:
            moved = dict(enumerate(map(names.index, self._folded)))
            self.positions = [moved.get(at, at) for at in self.positions]
            self.names, self._folded = [cells[0].removeprefix("\ufeff"), *cells[1:]], names
        return True

    def _fitted(self, cells: list[str], line: str) -> list[str]:
        width = len(self.names)
        if any(cells):
            spare = max(0, len(cells) - width)
            self._spare = spare if self._spare is None and not any(cells[width:]) else self._spare
            is_short = any(len(cells) <= at < width for at in self.positions)
            if is_short or any(cells[width:]) or spare != self._spare:
                raise BadRecord(
                    f" has {len(cells)} cells, not {width + (self._spare or 0)}: "
                    f"{reprlib.repr(line)}. A cell that holds {self.delimiter!r} or a line break "
                    "needs double quotes around it, in this row or the first."
                )
        return (cells + [""] * width)[:width]


def read_layout(
    lines: Lines,
    name: str,
    extension: str,
    columns: Sequence[Column] | None,
    folders: Mapping[str, str | None],
    key: str = "",
) -> Layout:
    """Take the titles and the header from `lines`. Columns that are all given by position mean
    that there is none. `columns=None` asks for all, under a header that names `key`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    delimiters = DELIMITERS.get(extension, DELIMITERS[".csv"])
    if named := [key] if columns is None else [c for c in columns if isinstance(c, str)]:
        wanted = [column for column in named if not matches(list(folders), column)] or named[:1]
        layout = _header(lines, name, delimiters, wanted)
    else:
        layout = _headerless(lines, delimiters)
    extra = {key: value for key, value in folders.items() if not matches(layout.names, key)}
    names = [*layout.names, *extra]
    layout.constants = list(extra.values())
    every = range(len(layout.names))
    layout.positions = [position(names, c, name) for c in (every if columns is None else columns)]
    return layout


def split(
    line: str, lines: Lines, delimiter: str, width: int = 0, is_quoted: bool = False
) -> list[str]:
    """The cells of the record that starts with `line`, which takes more `lines` if a quoted cell
    runs on."""
    if '"' not in line:
        return line.split(delimiter)
    taken: list[str] = []

    def parts(escaped: bool) -> Iterator[str]:
        part: str | None = line
        while part is not None:
            text = _ESCAPED.sub(lambda m: m[1].replace('"', '""'), part) if escaped else part
            yield text.replace("\r", _RETURN) + "\n"
            if delimiter == "\t" and not (taken or is_quoted) and _stands_alone(line, lines, width):
                return
            if (part := next(iter(lines), None)) is not None:
                taken.append(part)

    cells, fault, padded = None, None, f'{delimiter} "' in line
    for escaped in (False, True):  # Spark writes a quote as \"
        reader = csv.reader(
            parts(escaped), delimiter=delimiter, strict=True, skipinitialspace=padded
        )
        try:
            cells = [cell.replace(_RETURN, "\r") for cell in next(reader)]
        except csv.Error as error:
            fault = fault or error
        with_backslash = '\\"' in line or any('\\"' in part for part in taken)
        if cells is not None and (escaped or not with_backslash or width in (0, len(cells))):
            return cells
        lines.give_back(taken)
        taken.clear()
        if not with_backslash:
            break
    if delimiter == "\t":  # Spreadsheets quote the cells of a TSV file, and most programs do not.
        return line.split(delimiter)
    if cells is not None:
        return cells
    raise BadRecord(
        f': a quoted cell does not end properly ({fault}). Inside quotes, write a quote as "".'
    )


def _stands_alone(line: str, lines: Lines, width: int) -> bool:
    """In TSV an open quote is text if the lines up to the next quote are whole records as they
    stand, and none is indented or has the doubled quote of a program that quotes its cells."""
    tabs = line.count("\t")
    if not tabs or width not in (0, tabs + 1) or _DOUBLED.search(line):
        return False
    lines.peek()  # a pipe is not waited on for more than one
    for later in itertools.islice(lines.arrived, _LINES_COMPARED):
        is_indented = later.startswith("\t") and not line.startswith("\t")
        if later.count("\t") != tabs or is_indented or _DOUBLED.search(later):
            return False
        if '"' in later:
            break
    return True


def _reading(lines: Lines, delimiter: str, at: int = 0) -> tuple[list[str], int]:
    """The record that starts at an arrived line, and the number of its lines. None is taken."""
    ahead = Lines(iter([list(itertools.islice(lines.arrived, at, at + _LINES_COMPARED))]))
    line = next(iter(ahead))
    with contextlib.suppress(BadRecord):
        return split(line, ahead, delimiter), ahead.number
    return [line], 1


def _header(lines: Lines, name: str, delimiters: str, wanted: list[str]) -> Layout:
    """The first record that names the columns, under the delimiter that gives it most cells."""
    best: tuple[tuple[int, int], int, list[str]] = ((-1, 0), 0, [])
    widest = titles = 0
    while titles < _MOST_TITLES and (line := lines.peek()) is not None:
        readings = sorted(((d, *_reading(lines, d)) for d in delimiters), key=lambda r: -len(r[1]))
        for delimiter, cells, length in readings:
            found = sum(bool(matches(cells, column)) for column in wanted)
            filled = 0 if line.startswith("#") else sum(map(bool, cells))
            # What is no wider than an earlier record is data, whatever it says.
            if found == len(wanted) and len(cells) > widest:
                lines.skip(length)
                return Layout(delimiter, cells, True, line.startswith('"'))
            if (score := (found * (len(cells) > widest), min(filled, 2))) > best[0]:
                best = score, lines.number + 1, cells
        filled = sum(map(bool, readings[0][1]))
        if filled > 1 and not line.startswith("#"):
            widest = max(widest, filled)
        titles += bool(line.strip()) and not line.startswith("#")
        next(iter(lines))
        if widest and not lines.arrived:  # a pipe may never say more
            break
    _, number, cells = best
    missing = next(column for column in wanted if not matches(cells, column))
    raise NoColumn.among(cells, missing, f"{name}, line {number}")


def _headerless(lines: Lines, delimiters: str) -> Layout:
    """A delimiter counts if it parts the first records alike, as a text's punctuation does not."""
    first = next(at for at in itertools.count() if (lines.peek(at) or "").strip())
    # Text holds commas far more often than tabs.
    usual = "\t" if len(_reading(lines, "\t", first)[0]) > 1 else delimiters[0]
    for delimiter in "" if usual == "\t" else delimiters:
        widths, at = set(), first
        while at < min(len(lines.arrived), first + _LINES_COMPARED):
            cells, length = _reading(lines, delimiter, at)
            widths |= {len(cells)} if lines.arrived[at].strip() else set()
            at += length
        if len(widths) == 1 and widths != {1}:
            usual = delimiter
            break
    return Layout(usual, _reading(lines, usual, first)[0], False)
