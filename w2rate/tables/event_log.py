"""A log of who did what and when, from a table in memory or from files."""

import bisect
import json
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from ..files.inputs import open_stream
from ..files.names import find_files, is_source
from ..util.checks import check_bool, thread_count
from .columns import Column, checked_column, position
from .database import Database, open_database, path_literal
from .dates import BadTime, from_digits, hours_in_seconds, may_be_digits
from .files import (
    EXTENSIONS,
    Delimited,
    Json,
    Parquet,
    Table,
    is_parquet,
    readable_paths,
    text_table,
)
from .ids import BadId, Id, as_id, with_one_spelling
from .item_texts import read_item_texts
from .log_columns import Coded, Loaded, Times, coded_in_memory, times_in_memory
from .memory import as_columns, column_names, column_of, rows_in_memory
from .xes import Xes, is_xes

__all__ = ["EventLog", "read_item_texts", "read_log"]

_MOST_THREADS = 4  # each costs memory, and more gain little
_ROWS_AT_ONCE, _ROWS_A_LINE = 1 << 22, 512


@dataclass(frozen=True, eq=False)
class EventLog:
    """`users` and `items` are the distinct ids in order, integers before strings. The arrays have
    an entry for each row of the table."""

    users: list[Id] = field(repr=False)
    items: list[Id] = field(repr=False)
    user_rows: np.ndarray  # int32, into users
    item_rows: np.ndarray  # int32, into items
    times: np.ndarray  # float64
    clock: str  # "dates": Unix seconds; "numbers": the log's own unit; "rows": row numbers
    ordered: bool  # whether the rows' order counts within an instant
    day_first: bool | None = None  # how dates such as 01/02/2024 were read, if there were any

    def __len__(self) -> int:
        return len(self.times)


@dataclass
class _Cells:
    """A log before its checks, with what an error needs."""

    users: Coded
    items: Coded
    times: Times | None
    place: Callable[[int], str]
    time_at: Callable[[int], Any]
    ordered: bool = False
    text_rows: Sequence[range] = ()  # where a row of empty cells is a spreadsheet's padding


def read_log(
    source: Any,
    *,
    user: Column = "user",
    item: Column = "item",
    time: Column | None = "time",
    day_first: bool | None = None,
    workers: int | None = None,
    encoding: str = "utf-8",
) -> EventLog:
    """Read a table of pandas, Polars or Arrow, a dict of columns, a list of dicts, or files."""
    roles = {"user": user, "item": item} | ({} if time is None else {"time": time})
    columns = [checked_column(role, column) for role, column in roles.items()]
    if user is None or item is None or len(set(columns)) < len(columns):
        raise ValueError(f"{', '.join(roles)} must each name a column of its own, not {columns}")
    day_first = None if day_first is None else check_bool("day_first", day_first)
    threads = min(thread_count(workers), _MOST_THREADS)
    wanted = list(roles.values())
    if isinstance(source, list | tuple) and source and all(isinstance(s, str) for s in source):
        files = [file for name in source for file in find_files(name)]
    elif is_source(source):
        files = find_files(source)
    else:
        table, files = as_columns(source, wanted), []
        if hasattr(table, "iloc") or not _is_arrow(table):
            return _checked(_from_memory(table, wanted), wanted, day_first)
    with open_database(readable_paths(files), threads) as database:
        if files:
            cells = _from_files(database, files, wanted, encoding)
        else:
            cells = _from_arrow(database, table, wanted)
        return _checked(cells, wanted, day_first)


def _is_arrow(table: Any) -> bool:
    return hasattr(table, "__arrow_c_stream__")


class _ArrowStream:
    """Given a table of Polars itself, DuckDB would ask for pyarrow."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)


def _from_arrow(database: Database, table: Any, columns: list[Column]) -> _Cells:
    names = column_names(table)
    chosen = [names[position(names, column, "the table")] for column in columns]
    database.register("given", _ArrowStream(table.select(chosen)))
    loaded = Loaded(database)
    cells = ", ".join(f"#{at + 1} AS c{at}" for at in range(len(columns)))
    loaded.add(f"SELECT {cells} FROM given")
    times = loaded.times() if len(columns) > 2 else None
    return _Cells(loaded.ids(0), loaded.ids(1), times, "row {}".format, loaded.time_at)


def _from_memory(table: Any, columns: list[Column]) -> _Cells:
    given = [column_of(table, column) for column in columns]
    for column, cells in zip(columns, given, strict=True):
        is_flat = isinstance(cells, Sized) and getattr(cells, "ndim", 1) == 1
        if not is_flat or isinstance(cells, str | bytes | Mapping | set | frozenset):
            raise TypeError(
                f"the column {column!r} is {reprlib.repr(cells)}: pass a list or an array, with "
                "a cell for each event"
            )
    if len(set(lengths := list(map(len, given)))) > 1:
        raise ValueError(f"the columns {columns} differ in length: they have {lengths} cells")

    def time_at(row: int) -> Any:
        return next(cell for at, cell in enumerate(rows_in_memory(given[2])) if at == row)

    users, items = map(coded_in_memory, given[:2])
    times = None
    if len(columns) > 2:
        times = times_in_memory(given[2]) if lengths[0] else Times(np.empty(0))
    return _Cells(users, items, times, "row {}".format, time_at)


def _from_files(
    database: Database, files: list[Any], columns: list[Column], encoding: str
) -> _Cells:
    loaded, starts, text_rows, ordered = Loaded(database), [0], [], True
    places: list[Callable[[int], str]] = []
    place_in_file: Callable[[int], str]
    for file in files:
        with open_stream(file, (*EXTENSIONS, ".xes")) as stream:
            ordered &= is_xes(stream)
            if is_parquet(stream):
                parquet = Parquet(file, stream, columns, database)
                with parquet.naming_refusal():
                    count, place_in_file = loaded.add(parquet.query), parquet.place
            else:
                table = (
                    Xes(stream, columns)
                    if is_xes(stream)
                    else text_table(file, stream, columns, encoding)
                )
                count, place_in_file = _load_text(table, len(columns), database, loaded)
                if isinstance(table, Delimited):
                    text_rows.append(range(starts[-1], starts[-1] + count))
        database.remove_files()
        places.append(place_in_file)
        starts.append(starts[-1] + count)

    def place(row: int) -> str:
        at = bisect.bisect_right(starts, row) - 1
        return places[at](row - starts[at])

    times = loaded.times() if len(columns) > 2 else None
    return _Cells(loaded.ids(0), loaded.ids(1), times, place, loaded.time_at, ordered, text_rows)


def _load_text(
    table: Table, width: int, database: Database, loaded: Loaded
) -> tuple[int, Callable[[int], str]]:
    """The number of its rows, and the place of each. DuckDB gets them in a file, with a line of
    JSON for the columns of some rows."""
    names, numbers = [f"c{at}" for at in range(width)], list[Iterable[int]]()
    with open(path := database.new_path(), "w", encoding="ascii") as file:
        for lines, columns in table.batches():
            numbers.append(lines if isinstance(lines, range) else np.array(lines))
            for start in range(0, len(lines), _ROWS_A_LINE):
                part = (column[start : start + _ROWS_A_LINE] for column in columns)
                print(json.dumps(dict(zip(names, part, strict=True))), file=file)
    types = dict.fromkeys(names, "JSON[]" if isinstance(table, Json) else "VARCHAR[]")
    count = loaded.add(
        f"SELECT unnest(COLUMNS(*)) FROM read_json({path_literal(path)}, columns={types}, "
        "format='newline_delimited', hive_partitioning=false)"
    )
    return count, lambda row: table.place(next(islice(chain(*numbers), row, None)))


def _checked(cells: _Cells, columns: list[Column], day_first: bool | None) -> EventLog:
    _drop_padding(cells)
    users, user_rows = _sorted_ids(cells.users, columns[0], cells.place)
    items, item_rows = _sorted_ids(cells.items, columns[1], cells.place)
    if cells.times is None:
        times = np.arange(len(user_rows), dtype=np.float64)
        return EventLog(users, items, user_rows, item_rows, times, "rows", True)
    try:
        times, clock, day_first = _seconds(cells.times, day_first)
    except BadTime as problem:
        cell = cells.time_at(problem.at)
        shown = "" if cell is None or str(cell) == "" else f", {str(cell)[:60]!r},"
        raise ValueError(f"{cells.place(problem.at)}: {columns[2]!r}{shown} {problem}") from None
    return EventLog(users, items, user_rows, item_rows, times, clock, cells.ordered, day_first)


def _drop_padding(cells: _Cells) -> None:
    if not (cells.text_rows and "" in cells.users.values and "" in cells.items.values):
        return
    empty = np.zeros(len(cells.users.rows), bool)
    for rows in cells.text_rows:
        empty[rows.start : rows.stop] = True
    for ids in (cells.users, cells.items):
        empty &= ids.rows == ids.values.index("")
    if times := cells.times:
        empty &= np.isnan(times.numbers)
    kept = np.flatnonzero(~empty)
    for coded in (cells.users, cells.items, times and times.hours):
        if coded:
            used, coded.rows = np.unique(coded.rows[kept], return_inverse=True)
            coded.values = [coded.values[at] for at in used]
    if times:
        times.numbers = times.numbers[kept]
        times.is_date = np.broadcast_to(times.is_date, empty.shape)[kept]
    place, time_at = cells.place, cells.time_at
    cells.place, cells.time_at = (lambda row: place(kept[row])), (lambda row: time_at(kept[row]))


def _sorted_ids(
    coded: Coded, column: Column, place: Callable[[int], str]
) -> tuple[list[Id], np.ndarray]:
    ids, faults = list[Id](), {}
    for at, value in enumerate(coded.values):
        try:
            ids.append(as_id(value))
        except BadId as fault:
            faults[at] = str(fault)
    if faults:
        row = _first_row(coded, list(faults))
        raise ValueError(f"{place(row)}: {column!r} {faults[coded.rows[row]]}")
    coded.values = []
    given = np.array(ids := with_one_spelling(ids), object)
    is_text = np.fromiter((type(it) is str for it in ids), bool, len(ids))
    moved = np.empty(len(ids), np.int32)
    integers, moved[~is_text] = _ranked(given[~is_text])
    strings, ranks = _ranked(given[is_text])
    moved[is_text] = ranks + len(integers)
    if integers and strings and (twice := set(strings).intersection(map(str, integers))):
        text = min(twice)
        row = max(int((coded.rows == ids.index(it)).argmax()) for it in (int(text), text))
        raise ValueError(
            f"{place(row)}: {column!r} has both the number {text} and the string {text!r}. "
            "Write all its ids one way."
        )
    rows = coded.rows.astype(np.int32, copy=False)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        rows[start : start + _ROWS_AT_ONCE] = moved[rows[start : start + _ROWS_AT_ONCE]]
    return integers + strings, rows


def _ranked(ids: np.ndarray) -> tuple[list[Id], np.ndarray]:
    # Asking for the index gets a stable sort, which is quick on what DuckDB has sorted.
    distinct, _, ranks = np.unique(ids, return_index=True, return_inverse=True)
    return distinct.tolist(), ranks


def _first_row(coded: Coded, positions: Any) -> int:
    chosen = np.zeros(len(coded.values), bool)
    chosen[positions] = True
    return int(chosen[coded.rows].argmax())


def _seconds(given: Times, day_first: bool | None) -> tuple[np.ndarray, str, bool | None]:
    """The times, their clock and their `day_first`. A BadTime has the first row at fault."""
    times, hours, found = given.numbers, given.hours, None
    if not (finite := np.isfinite(times)).all():
        raise BadTime("is empty, or not a finite time: fill or drop such rows", finite.argmin())
    is_date = np.broadcast_to(given.is_date, times.shape)
    if hours:
        is_written = np.array([hour is not None for hour in hours.values])
        written, starts = np.flatnonzero(is_written), np.zeros(len(is_written))
        try:
            if len(written):
                texts = [hours.values[at] for at in written]
                starts[written], found = hours_in_seconds(texts, day_first)
        except BadTime as problem:
            raise BadTime(str(problem), _first_row(hours, written[problem.at])) from None
        for start in range(0, len(times), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            times[part] += starts[hours.rows[part]]
        is_date = is_date | is_written[hours.rows]
    if len(times) and is_date.all():
        return times, "dates", found
    if is_date.any():
        odd = "a number, but the first is a date" if is_date[0] else "a date, but not the first"
        raise BadTime(f"is {odd}. Write all the times one way", (is_date != is_date[0]).argmax())
    if len(times) and may_be_digits(times.min(), times.max()):
        distinct, rows = np.unique(times, return_inverse=True)
        if not any(math.isnan(from_digits(number)) for number in distinct):
            return np.array(list(map(from_digits, distinct)))[rows], "dates", None
    return times, "numbers", None
