"""Find a column by its name or its position."""

import numbers
import reprlib
from collections.abc import Sequence
from typing import Any

Column = str | int


def checked_column(name: str, column: Any) -> Column | None:
    if column is None or isinstance(column, str):
        return column
    if isinstance(column, numbers.Integral) and not isinstance(column, bool) and int(column) >= 0:
        return int(column)
    raise ValueError(f"{name} must be a column's name, or its position from 0, not {column!r}")


def folded(name: Any) -> str:
    """Names may differ in case, and in their white space."""
    return " ".join(str(name).removeprefix("\ufeff").casefold().split())


def matches(names: Sequence[Any], column: Column) -> list[int]:
    """The positions that `column` may mean. An exact spelling wins."""
    if isinstance(column, int):
        return [column] if column < len(names) else []
    exact = [at for at, name in enumerate(names) if name == column]
    return exact or [at for at, name in enumerate(names) if folded(name) == folded(column)]


def position(names: Sequence[Any], column: Column, place: str) -> int:
    found = matches(names, column)
    if len(found) > 1:
        raise ValueError(f"{place} has {len(found)} columns named {column!r}: rename all but one")
    if not found:
        raise NoColumn.among(names, column, place)
    return found[0]


class NoColumn(ValueError):
    @classmethod
    def among(cls, names: Sequence[Any], column: Column, place: str) -> "NoColumn":
        listed = ", ".join(map(reprlib.repr, names[:20])) + ", ..." * (len(names) > 20)
        return cls(
            f"{place} has no column {column!r}, only {listed or 'none'}. Give a name, or for a "
            "file with no header a position from 0."
        )
