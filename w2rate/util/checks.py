"""Checks of single arguments, whose errors name the argument."""

import numbers
from typing import Any

from .threads import available_cpus

MAX_COUNT = 2**63 - 1
MAX_WORKERS = 4_096


def check_int(name: str, value: Any, least: int, most: int = MAX_COUNT) -> int:
    """An integer argument, checked."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        bound = f"at least {least}" if int(value) < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    return int(value)


def check_float(
    name: str, value: Any, least: float, most: float = 1e6, *, above: bool = False
) -> float:
    """A real argument, checked. With `above`, it may not equal `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not least <= number <= most or (above and number == least):
        low = "above" if above else "at least"
        raise ValueError(f"{name} must be {low} {least:g} and at most {most:g}, not {value}")
    return number


def check_bool(name: str, value: Any) -> bool:
    """A switch, checked. 0 and 1 are gensim's spelling."""
    if isinstance(value, str) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def checked_workers(workers: int | None) -> int | None:
    """The `workers` argument, checked, with None for -1."""
    return None if workers in (None, -1) else check_int("workers", workers, 1, MAX_WORKERS)


def thread_count(workers: int | None) -> int:
    """The threads to use: None and -1 mean every CPU that this process may use."""
    return checked_workers(workers) or available_cpus()
