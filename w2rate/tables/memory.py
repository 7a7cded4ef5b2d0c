"""Tables and columns in memory: those of pandas, Polars, Arrow and Hugging Face, and dicts."""

import itertools
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .columns import Column, position

_ROWS_AT_ONCE = 1024


def is_table(value: Any) -> bool:
    """Whether `value` is a table of pandas, Polars, Arrow or Hugging Face."""
    # Asking a lazy table for its columns would run its query.
    return any(
        hasattr(holder, name)
        for holder in (type(value), value)
        for name in ("columns", "column_names")
    )


def column_names(table: Any) -> list[Any]:
    if isinstance(table, Mapping):
        return list(table)
    return list(table.column_names if hasattr(table, "column_names") else table.columns)


def as_columns(source: Any, columns: Sequence[Column] | None = None) -> Any:
    """A table or a dict of columns as it is, and records as a dict of their `columns`, or all."""
    if hasattr(type(source), "collect"):
        raise TypeError("the table is lazy: pass table.collect(), or the path of its file")
    if is_table(source) or isinstance(source, Mapping):
        return source
    if names := getattr(getattr(source, "dtype", None), "names", None):
        return {name: source[name] for name in names}
    rows = list(source) if isinstance(source, Iterable) else [source]
    if all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row) or columns or ()
        return {key: [row.get(key) for row in rows] for key in keys}
    raise TypeError(
        "expected a table of pandas, Polars or Arrow, a dict of columns, a list of dicts or a "
        f"path, not {reprlib.repr(source)}"
    )


def column_of(table: Any, column: Column) -> Any:
    """The column of a table, or of a dict of columns, in the library's own type."""
    if hasattr(type(table), "collect"):
        raise TypeError("the table is lazy: pass table.collect(), or the path of its file")
    if isinstance(table, Mapping) and is_table(table):
        raise TypeError(f"these are several tables: choose one of {list(table)}")
    names = column_names(table)
    is_label = column in names and not isinstance(column, str)  # pandas may name a column 0
    return table[column if is_label else names[position(names, column, "the table")]]


def rows_in_memory(source: Any, column: Column | None = None) -> Iterable[Any]:
    """Rows as Python's own values: of an iterable, of a `column` of a table or of dicts, or the
    groups of a pandas groupby."""
    if hasattr(type(source), "ngroup"):
        return _groups(source)
    if column is not None and is_table(source) and not _is_streamed(source):
        source = column_of(source, column)
    elif column is not None and not hasattr(source, "shape"):
        return (_field(row, column, number) for number, row in enumerate(rows_in_memory(source)))
    # Arrow iterates over scalars of its own, and Polars over a Series for each list.
    method = "to_list" if type(source).__module__.startswith("polars") else "to_pylist"
    if not hasattr(type(source), method):
        return source
    parts = (source[at : at + _ROWS_AT_ONCE] for at in range(0, len(source), _ROWS_AT_ONCE))
    return itertools.chain.from_iterable(getattr(part, method)() for part in parts)


def only_column(table: Any) -> list[Any]:
    """The cells of a table or array of one column. NumPy would fill the nulls of an Arrow table."""
    return list(rows_in_memory(table, 0) if is_table(table) else np.asarray(table)[:, 0])


def _is_streamed(table: Any) -> bool:
    """A streamed Hugging Face set can only be iterated, and gives dicts."""
    return hasattr(type(table), "__iter__") and not hasattr(type(table), "__len__")


def _groups(groupby: Any) -> Iterable[Any]:
    """One for each entry of `groupby.size()`, so that answers can be paired with its keys."""
    if groupby.obj.ndim != 1:
        raise TypeError(
            "the groups are tables: choose the column of tokens, as in "
            "table.groupby('user')['item']"
        )
    # Iterating would make a Series of each group, which takes far longer than reading it.
    numbers = groupby.ngroup().to_numpy(np.float64, na_value=np.inf)  # a missing key has no group
    tokens = groupby.obj.to_numpy()[np.argsort(numbers, kind="stable")]
    # Only size() has the categories without rows. But in pandas 2 it may order the rest otherwise.
    sizes = groupby.size()
    lengths = np.array(sizes["size"] if sizes.ndim == 2 else sizes, np.int64)
    lengths[lengths > 0] = np.unique(numbers[np.isfinite(numbers)], return_counts=True)[1]
    ends = np.cumsum(lengths).tolist()
    return (tokens[start:stop] for start, stop in itertools.pairwise([0, *ends]))


def _field(row: Any, column: Column, number: int) -> Any:
    if not isinstance(row, Mapping):
        return row
    if column in row:
        return row[column]
    keys = list(row)
    return row[keys[position(keys, str(column), f"row {number}")]]
