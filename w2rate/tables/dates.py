"""Times as people write them.

A log has far fewer hours than rows. So a date is parted into its hour, which Python reads once
however it is written, and the seconds within that hour, which DuckDB reads for a whole column.
"""

import contextlib
import datetime
import functools
import math
import numbers
import re
import zoneinfo
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

# The hour with the character before it, the minutes and the seconds. Python and RE2 both read it.
CLOCK = r"([^0-9][0-9][0-9]?):([0-5][0-9])(?::((?:[0-5][0-9]|60)(?:[.,][0-9]+)?))?"
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = range(3)

_CLOCK = re.compile(CLOCK)
_HOUR = re.compile(
    r"(?:t|:|\bat )?(?<!\d)(\d\d?)(?::00(?![\d:])\s*(?:([ap])\.?m\b\.?)?| ?([ap])m\b)"
)
_OFFSET = re.compile(r"(?:gmt|utc)?([+-])(\d\d?):?([0-5]\d)?(?!\d)")
_REMARK = re.compile(r"\(.*\)|\[.*\]|\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_REGION = re.compile(r"\b[A-Z][a-z]+(/[A-Z][A-Za-z_-]+)+\s*\Z")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2}
_ZONES |= {"eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_ZONES |= {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_EPOCH = datetime.datetime(1970, 1, 1)
_NO_DATE = (math.nan,) * 3


class BadTime(ValueError):
    """The end of a sentence about one of a column's distinct values, which is the `at`th."""

    def __init__(self, problem: str, at: Any = 0) -> None:
        super().__init__(problem)
        self.at = at


def as_time(value: Any, clock: str, day_first: bool | None = None) -> float:
    """One time on a log's clock. On a clock of dates, a number is in Unix seconds."""
    if type(value) is float and clock != "dates" and math.isfinite(value):
        return value
    try:
        time, is_date = time_of(value, day_first)
    except BadTime as problem:
        raise ValueError(f"the time {value!r} {problem}") from None
    if is_date and clock != "dates":
        unit = "row numbers" if clock == "rows" else "numbers"
        raise ValueError(
            f"the time {value!r} is a date, but the log's times are {unit}: pass a number in "
            "the log's own unit"
        )
    if clock == "dates" and not is_date and may_be_digits(time, time):
        written = from_digits(time)
        return time if math.isnan(written) else written
    return time


def time_of(value: Any, day_first: bool | None = None) -> tuple[float, bool]:
    """A finite time, and whether it was a date."""
    is_date = False
    if type(value) in (float, int):
        time = float(value) if abs(value) < 1e308 else math.inf
    elif isinstance(value, str):
        try:
            time = float(value)
        except ValueError:
            if not value.strip():
                raise BadTime("is empty") from None
            hour, seconds = parted(value)
            time, is_date = _one_hour(hour, day_first) + seconds, True
    elif value is None or type(value).__name__ in ("NAType", "NaTType"):
        raise BadTime("is empty")
    elif isinstance(value, datetime.datetime):
        aware = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        time, is_date = aware.timestamp(), True
    elif isinstance(value, datetime.date):
        time, is_date = 86400.0 * (value - _EPOCH.date()).days, True
    elif isinstance(value, np.datetime64 | np.timedelta64):
        time, is_date = float(in_seconds(np.asarray(value))), isinstance(value, np.datetime64)
    elif isinstance(value, datetime.timedelta):
        time = value.total_seconds()
    elif isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        time = float(value)
    else:
        raise BadTime("is neither a date nor a number")
    if not math.isfinite(time):
        raise BadTime("is not finite")
    return time, is_date


def in_seconds(times: np.ndarray) -> np.ndarray:
    """NumPy's dates or durations, to the microsecond. NaT gives NaN."""
    micro = times.astype(f"{times.dtype.kind}8[us]")
    return np.where(np.isnat(micro), np.nan, micro.view(np.int64) / 1e6)


def parted(text: str) -> tuple[str, float]:
    """A date with its minutes as 00 and no seconds, and the seconds that this took from it."""
    if not (found := _CLOCK.search(text)):
        return text, 0.0
    seconds = 60 * int(found[2]) + float((found[3] or "0").replace(",", "."))
    return f"{text[: found.end(1)]}:00{text[found.end() :]}", seconds


def hours_in_seconds(
    hours: Sequence[str], day_first: bool | None
) -> tuple[np.ndarray, bool | None]:
    """The Unix time of each of a column's `parted` dates, all read in one order of day and month;
    and whether the day came first, if that mattered. A BadTime has all the positions at fault."""
    readings = np.array([_readings(hour) for hour in hours]).reshape(-1, 3)
    fits = ~np.isnan(readings)
    if not (known := fits.any(axis=1)).all():
        raise BadTime(
            "is neither a number nor a date that is known. Write it as in 2024-12-31 23:59:00, "
            "with +01:00 after it for a zone",
            np.flatnonzero(~known),
        )
    orders = [DAY_FIRST, MONTH_FIRST] if day_first is None else [int(not day_first)]
    order = max(orders, key=lambda order: fits[:, order].sum())
    if day_first is None and fits[:, YEAR_FIRST].all():
        # Of 24-01-30 and 24-01-31, it is the day that changes and not the year.
        spans = np.ptp(readings, axis=0)
        if not fits[:, order].all() or spans[YEAR_FIRST] < np.nanmin(spans[:2]):
            raise BadTime(
                "may begin with its year. Write years with four digits, or if it begins with the "
                "day or the month, pass day_first=True or day_first=False",
                np.flatnonzero(readings[:, YEAR_FIRST] != readings[:, order]),
            )
    if not fits[:, order].all():
        first = "day" if order == DAY_FIRST else "month"
        reason = "as other rows have it" if day_first is None else f"as day_first={day_first} says"
        raise BadTime(
            f"is no date with the {first} first, {reason}. Write all the dates one way",
            np.flatnonzero(~fits[:, order]),
        )
    differ = readings[:, DAY_FIRST] != readings[:, MONTH_FIRST]
    if day_first is None and fits[:, :2].all() and differ.any():
        raise BadTime(
            "may have its day or its month first: pass day_first=True or day_first=False",
            np.flatnonzero(differ),
        )
    return readings[:, order], order == DAY_FIRST if differ.any() else None


def may_be_digits(least: float, most: float) -> bool:
    """Whether numbers in this range may be dates such as 20241231 or 20241231235900."""
    return 19e6 < least <= most < 21e6 or 19e12 < least <= most < 21e12


def from_digits(number: float) -> float:
    """The Unix time that such a number spells, or NaN."""
    digits = f"{number:.0f}".ljust(14, "0")
    with contextlib.suppress(ValueError):
        if number == int(number):
            parts: Any = [int(digits[:4]), *(int(digits[at : at + 2]) for at in range(4, 14, 2))]
            return (datetime.datetime(*parts) - _EPOCH).total_seconds()
    return math.nan


@functools.lru_cache(4096)
def _one_hour(hour: str, day_first: bool | None) -> float:
    return float(hours_in_seconds([hour], day_first)[0][0])


def _readings(text: str) -> tuple[float, ...]:
    """The Unix time under each order, or NaN where that gives no date."""
    text = " ".join(text.split())
    with contextlib.suppress(ValueError, OverflowError):
        if re.fullmatch(r"[\dW-]+([T ][\d:.]+(Z|[+-][\d:]+)?)?", text):
            return (time_of(datetime.datetime.fromisoformat(text))[0],) * 3
    try:
        fields, hour, zone = _fields(text)
    except (ValueError, KeyError, OSError):
        return _NO_DATE
    return tuple(_seconds(order, hour, zone) for order in _orders(fields))


def _fields(text: str) -> tuple[list[str], int, datetime.tzinfo]:
    """The year, month and day in the order written, the hour, and the zone."""
    zone: datetime.tzinfo | None = None
    if region := _REGION.search(text):
        text, zone = text[: region.start()], zoneinfo.ZoneInfo(region[0].strip())
    text, hour = _REMARK.sub(" ", text.lower()), 0
    if found := _HOUR.search(text):
        hour, rest = int(found[1]), text[found.end() :]
        if half := found[2] or found[3]:
            if hour > 12:
                raise ValueError
            hour = hour % 12 + 12 * (half == "p")
        if offset := re.search(rf"(?<!\w){_OFFSET.pattern}", rest):
            minutes = int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0))
            zone = datetime.timezone(datetime.timedelta(minutes=minutes))
            rest = rest.replace(offset[0], " ", 1)
        text = f"{text[: found.start()]} {rest}"
    fields = []
    for word in re.findall(r"[0-9]+|[^0-9\s,./年月日-]+", text):
        if word in _ZONES:
            zone = zone or datetime.timezone(datetime.timedelta(hours=_ZONES[word]))
        elif word in _MONTH_NUMBERS or re.fullmatch("[0-9]+", word):
            fields.append(word)
        elif word != "of":
            raise ValueError
    if len(fields) == 1 and len(fields[0]) == 8:
        fields = [fields[0][:4], fields[0][4:6], fields[0][6:]]
    elif len(fields) == 2 and not found and sorted(map(_is_year, fields)) == [False, True]:
        fields = [*sorted(fields, key=_is_year, reverse=True), "1"]  # a month
    if len(fields) != 3 or hour > 24:
        raise ValueError
    return fields, hour, zone or datetime.UTC


def _is_year(field: str) -> bool:
    return len(field) == 4 and field.isdigit()


def _orders(fields: list[str]) -> list[tuple[str, str, str] | None]:
    """The year, month and day under each order."""
    a, b, c = fields
    if _is_year(a):
        return [(a, b, c)] * 3
    if a in _MONTH_NUMBERS or b in _MONTH_NUMBERS:
        return [(c, a, b) if a in _MONTH_NUMBERS else (c, b, a)] * 3
    return [(c, b, a), (c, a, b), (a, b, c) if len(a) == 2 and len(c) <= 2 else None]


def _seconds(order: tuple[str, str, str] | None, hour: int, zone: datetime.tzinfo) -> float:
    if order is None or len(order[0]) not in (2, 4):
        return math.nan
    try:
        year, month, day = int(order[0]), _MONTH_NUMBERS.get(order[1]) or order[1], int(order[2])
        if len(order[0]) == 2:
            year += 2000 if year < 69 else 1900  # as POSIX has it
        start = datetime.datetime(year, int(month), day, tzinfo=zone)
        return (start + datetime.timedelta(hours=hour)).timestamp()
    except (ValueError, OverflowError):
        return math.nan
