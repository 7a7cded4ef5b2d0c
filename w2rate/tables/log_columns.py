"""A log's columns as arrays, with no Python object for a row: from DuckDB, or from memory."""

import bisect
import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .database import Database, literal
from .dates import CLOCK, BadTime, in_seconds, parted, time_of
from .memory import rows_in_memory

_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)|FLOAT|DOUBLE")
_DATE = re.compile(r"DATE|TIMESTAMP[\w ]*")
_ROWS_AT_ONCE = 1 << 16


@dataclass
class Coded:
    """Values, which may repeat, and each row's position among them."""

    values: list[Any]
    rows: np.ndarray


@dataclass
class Times:
    """Each row's time is its number, plus its date in `hours` unless that is None."""

    numbers: np.ndarray
    hours: Coded | None = None
    is_date: np.ndarray | bool = False  # of the numbers themselves


class Loaded:
    """The rows of several queries in one table of DuckDB's, whatever their types.

    An id is kept as text after "s", or as JSON after "j".
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        database.rows(
            "CREATE TABLE log (id0 VARCHAR, id1 VARCHAR, number DOUBLE, text VARCHAR, dated BOOL)"
        )

    def add(self, query: str) -> int:
        """Append c0 and c1 as ids, and any c2 as times. Gives the number of rows."""
        types = list(self._database.types(query).values())
        time = _time_cells(types[2]) if len(types) > 2 else "0, NULL, false"
        cells = f"{_id_cell('c0', types[0])}, {_id_cell('c1', types[1])}, {time}"
        return int(self._database.rows(f"INSERT INTO log SELECT {cells} FROM ({query})")[0][0])

    def ids(self, column: int) -> Coded:
        coded = self._coded(f"id{column}")
        values = coded.values
        typed = bisect.bisect(values, "k")  # they are in order
        values[:typed] = json.loads(f"[{','.join(value[1:] for value in values[:typed])}]")
        for at in range(typed, len(values)):  # in place, as there may be millions
            values[at] = values[at][1:]
        return coded

    def times(self) -> Times:
        [(texts, dates, count)] = self._database.rows(
            "SELECT count(text), count(*) FILTER (dated), count(*) FROM log"
        )
        number, derived, hours = "coalesce(number, 'nan')", "", None
        if texts:
            hours = self._coded(f"coalesce(regexp_replace(text, {literal(CLOCK)}, '\\1:00'), '')")
            hours.values = [hour or None for hour in hours.values]
            derived = f"replace(regexp_extract(text, {literal(CLOCK)})[2:], ',', '.') AS clock"
            minutes, seconds = (f"try_cast(split_part(clock, ':', {n}) AS DOUBLE)" for n in (2, 3))
            within = f"60 * coalesce({minutes}, 0) + coalesce({seconds}, 0)"
            number = f"CASE WHEN text IS NULL THEN {number} ELSE {within} END"
        is_date = self._array("dated", count, bool) if 0 < dates < count else bool(dates)
        return Times(self._array(number, count, np.float64, derived), hours, is_date)

    def time_at(self, row: int) -> Any:
        [(text, number)] = self._database.rows(f"SELECT text, number FROM log WHERE rowid = {row}")
        return text or number

    def _array(self, cell: str, count: int, dtype: Any, derived: str = "") -> np.ndarray:
        array, done = np.empty(count, dtype), 0
        for (part,) in self._database.arrays("log", cell, derived):
            array[done : done + len(part)] = part
            done += len(part)
        return array

    def _coded(self, cell: str) -> Coded:
        run = self._database.rows
        run(f"CREATE TABLE known AS SELECT DISTINCT {cell} AS value FROM log ORDER BY value")
        # A join keeps no order, so each code comes with its row.
        [(count,)] = run(
            "CREATE TABLE codes AS SELECT log.rowid::UINTEGER AS n, known.rowid::INTEGER AS code "
            f"FROM log JOIN known ON {cell} = known.value"
        )
        rows = np.empty(count, np.int32)
        for at, codes in self._database.arrays("codes", "*"):
            rows[at] = codes
        values = [v for (part,) in self._database.arrays("known", "value") for v in part.tolist()]
        run("DROP TABLE known; DROP TABLE codes")
        return Coded(values, rows)


def _id_cell(cell: str, kind: str) -> str:
    if kind in ("VARCHAR", "UUID") or kind.startswith("ENUM") or _DATE.fullmatch(kind):
        tagged = f"'s' || {cell}::VARCHAR"
    elif kind == "BLOB":
        tagged = f"'s' || decode({cell})"
    elif kind == "FLOAT":  # from 2**24 on, it has lost an id's last digits
        tagged = f"'j' || to_json(CASE WHEN abs({cell}) >= 2**24 THEN 'inf' ELSE {cell} END)"
    elif kind == "JSON" or (_NUMBER.fullmatch(kind) and kind != "DOUBLE"):
        tagged = f"'j' || {cell}::VARCHAR"
    else:
        tagged = f"'j' || to_json({cell})"
    return f"coalesce({tagged}, 's')"


def _time_cells(kind: str) -> str:
    if _NUMBER.fullmatch(kind):
        return "c2::DOUBLE, NULL, false"
    if _DATE.fullmatch(kind):
        return "CASE WHEN isfinite(c2) THEN epoch_us(c2::TIMESTAMP) / 1e6 END, NULL, true"
    if kind == "INTERVAL":
        return "epoch(c2), NULL, false"
    text = "json_extract_string(c2, '$')" if kind == "JSON" else "c2::VARCHAR"
    number = f"try_cast({text} AS DOUBLE)"
    return f"{number}, CASE WHEN {number} IS NULL THEN nullif({text}, '') END, false"


def coded_in_memory(column: Any) -> Coded:
    if hasattr(column, "factorize"):  # pandas
        try:
            rows, values = column.factorize(use_na_sentinel=False)
            return Coded(list(values.to_numpy() if values.dtype.kind == "f" else values), rows)
        except TypeError:  # a list among them, which is refused by its row
            pass
    elif isinstance(column, np.ndarray) and column.dtype.kind in "iufU":
        values, rows = np.unique(column, return_inverse=True)
        return Coded(list(values), rows)
    return _coded_values(rows_in_memory(column))


def times_in_memory(column: Any) -> Times:
    kind = getattr(getattr(column, "dtype", None), "kind", "O")
    is_pandas = hasattr(column, "factorize")
    if kind in "iuf":
        floats = column.to_numpy(np.float64, na_value=np.nan) if is_pandas else column
        return Times(np.array(floats, np.float64))
    if kind in "Mm":
        array = column.to_numpy(f"{kind}8[us]", na_value=None) if is_pandas else column
        return Times(in_seconds(array), is_date=kind == "M")
    hours: dict[str | None, int] = {}
    cells = rows_in_memory(column)
    if is_pandas:  # whose own iteration is slow
        starts = range(0, len(column), _ROWS_AT_ONCE)
        cells = (cell for at in starts for cell in column.array[at : at + _ROWS_AT_ONCE].tolist())
    parts = ((hours.setdefault(h, len(hours)), n, d) for h, n, d in map(_time_parts, cells))
    read = np.fromiter(parts, "i4, f8, ?", len(column))
    return Times(read["f1"].copy(), Coded(list(hours), read["f0"]), read["f2"])


def _time_parts(value: Any) -> tuple[str | None, float, bool]:
    if isinstance(value, str) and value:
        try:
            return None, float(value), False
        except ValueError:
            return (*parted(value), False)
    try:
        return (None, *time_of(value))
    except BadTime:
        return None, math.nan, False


def _coded_values(cells: Iterable[Any]) -> Coded:
    values: list[Any] = []
    known: dict[Any, int] = {}

    def code(cell: Any) -> int:
        key = cell if type(cell) in (str, int) else _key(cell)
        if (found := known.get(key)) is None:
            found = known[key] = len(values)
            values.append(cell)
        return found

    return Coded(values, np.fromiter(map(code, cells), np.int32))


def _key(cell: Any) -> Sequence[Any]:
    """Keeps True apart from 1."""
    return (type(cell), cell) if cell.__hash__ and not isinstance(cell, tuple) else (repr(cell),)
