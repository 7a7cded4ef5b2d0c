"""What may be a user's or an item's id: a string or an integer, as it was given."""

import numbers
import re
import reprlib
import unicodedata
import uuid
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from typing import Any

import numpy as np

Id = str | int

_WHOLE = re.compile(r"(-?[0-9]+)(\.0)?")


class BadId(ValueError):
    """The end of a sentence that begins with the id's place."""


def as_id(value: Any) -> Id:
    """A plain string or integer. A whole float is an integer that stood beside a missing value."""
    if type(value) is int or (type(value) is str and value.strip()):
        return value
    if isinstance(value, str | uuid.UUID):
        if text := str(value).strip() and str(value):
            return text
    elif isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    elif isinstance(value, float | np.floating | Decimal) and value == value:
        digits = 1023 if isinstance(value, Decimal) else np.finfo(type(value)).nmant + 1
        if abs(float(value)) >= 2.0**digits:
            raise BadId(
                "is a float too large to hold an id's last digits: read the ids as strings or "
                "integers"
            )
        if value != int(value):
            raise BadId(f"is {value}, but an id is a string or an integer: convert it with str()")
        return int(value)
    elif not is_missing(value):
        raise BadId(
            f"is {reprlib.repr(value)}, but an id is a string or an integer: convert it with str()"
        )
    raise BadId("is empty: fill or drop such rows")


def is_missing(value: Any) -> bool:
    """Which of these an empty cell is depends on the library, and on the column's type."""
    is_nan = isinstance(value, float | np.floating | Decimal) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def plain_spelling(text: str) -> str:
    """Without the differences that nobody sees: of white space, and of Unicode form."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def respellings(names: Collection[Any]) -> dict[Any, str]:
    """The plain spelling of each name that is written in several ways. All others stay as given."""
    odd = {it: plain for it in names if type(it) is str and (plain := plain_spelling(it)) != it}
    if ways := Counter(odd.values()):
        ways.update(ways.keys() & set(names))
    return {it: plain for it, plain in odd.items() if ways[plain] > 1}


def with_one_spelling(ids: list[Id]) -> list[Id]:
    if merged := respellings(ids):
        ids = [merged.get(it, it) for it in ids]
    return _without_float_spellings(ids)


def _without_float_spellings(ids: list[Any]) -> list[Any]:
    """With "1.0" as "1", if all are whole numbers and one is written in both ways. pandas writes
    integers so in any part of a table that has a missing value."""
    if not all(type(it) is str for it in ids) or not any(it.endswith(".0") for it in ids):
        return ids
    distinct = dict.fromkeys(ids)
    found = [_WHOLE.fullmatch(it) for it in distinct]
    plain = {match[0]: match[1] for match in found if match}
    if len(plain) < len(distinct) or len(set(plain.values())) == len(distinct):
        return ids
    return [plain[it] for it in ids]
