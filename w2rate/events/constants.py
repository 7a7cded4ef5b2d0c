"""The numbers, other than tables, that an event model's answers depend on."""

from dataclasses import dataclass

import numpy as np

from ..kernels._kernels import padded_size
from ..util.checks import check_bool, check_float, check_int
from .compiled._chains import MOST_OWN_ITEMS
from .timeline import Histories

FEW_KINDS = 128  # of item, up to which all are scored exactly, and by the network too
RECENT_ITEMS = 10
CLOCKS = ("dates", "numbers", "rows")
_DAY = 86_400.0
_UNITS = (("d", 1), ("h", 24), ("min", 1440), ("s", 86_400))  # with how many make a day
_TREND_SPANS, _PAIR_SPAN = (0.002, 0.01, 0.05, 0.25, 1.0), 0.03  # as shares of the log's events
_HALF_LIVES = 8, 2_000_000  # the least and the most, in events
# What a basket leaves of an own item's counts. The first marks the item as the user's own, and the
# columns after these fade with time instead.
_BASKET_FADES = (1, 1, 0, 0.5, 0.8, 0.95)


@dataclass(frozen=True)
class Constants:
    """A model takes them from its first log, and saves them."""

    clock: str
    ordered: bool  # whether events at one instant follow each other, or make a basket
    kinds: int  # the number of items if they were few, or else 0
    day: float  # in the log's unit; 0 if that is not known
    uses_hours: bool
    shortest: float  # the time scales; 0 if time does not fade anything
    longest: float
    half_lives: list[float]  # in events: of each trend, and then of the faded pairs
    trend_shares: list[float]  # of each trend in an item's popularity. All items share the rest.
    scale: float = 4.0  # of a state, as targets see it
    most_own: int = MOST_OWN_ITEMS
    pair_reach: int = 5  # pairs are counted up to this far apart
    day_first: bool | None = None  # as the log's dates showed, for later ones that do not

    def __post_init__(self) -> None:
        if self.clock not in CLOCKS or (len(self.half_lives), len(self.trend_shares)) != (6, 5):
            raise ValueError("its clock or its trends are unknown")
        check_bool("ordered", self.ordered)
        check_bool("day_first", self.day_first or False)
        check_int("kinds", self.kinds, 0, FEW_KINDS)
        check_float("day", self.day, 1e-9 * check_bool("uses_hours", self.uses_hours), 1e18)
        check_float("longest", self.longest, check_float("shortest", self.shortest, 0, 1e30), 1e30)
        for half_life in self.half_lives:
            check_float("a half-life", half_life, 1, 1e18)
        check_float(
            "the trends", sum(check_float("a share", s, 0) for s in self.trend_shares), 0, 0.99
        )
        check_float("scale", self.scale, 0)
        check_int("most_own", self.most_own, 0, MOST_OWN_ITEMS)
        check_int("pair_reach", self.pair_reach, 0, RECENT_ITEMS)

    @classmethod
    def of(cls, histories: Histories, clock: str, ordered: bool, items: int) -> "Constants":
        gaps, spans = histories.gaps(), histories.spans()
        shortest = longest = 0.0
        if clock != "rows" and gaps.any():
            shortest = max(float(np.quantile(gaps[gaps > 0], 0.05)), 1e-30)
            longest = max(float(np.quantile(spans[spans > 0], 0.99)), 2 * shortest)
        spans = np.array([*_TREND_SPANS, _PAIR_SPAN]) * len(histories)
        return cls(
            clock=clock,
            ordered=ordered,
            kinds=items if items <= FEW_KINDS else 0,
            day=day_of(histories.times, clock),
            uses_hours=False,
            shortest=shortest,
            longest=longest,
            half_lives=spans.clip(*_HALF_LIVES).tolist(),
            trend_shares=[0.2, 0.2, 0.2, 0.2, 0.0],
        )

    def fade_rates(self, size: int) -> np.ndarray:
        """Of a state's padded row, in which every second chain fades, then of an item's counts."""
        width = padded_size(size + 1)
        rates = np.zeros(width + padded_size(1), np.float32)
        for timed in (rates[1:size:2], rates[width + len(_BASKET_FADES) :]):
            if self.shortest:
                timed[:] = 1 / np.geomspace(self.shortest, self.longest, len(timed))
        return rates

    def basket_fades(self) -> np.ndarray:
        rest = padded_size(1) - len(_BASKET_FADES)
        return np.array([*_BASKET_FADES, *[1] * rest], np.float32)


def unit_for(time: float, day: float) -> tuple[str, float]:
    """The name and size of a unit to show a duration in: the log's own, if `day` is not known."""
    if not day:
        return "", 1
    name, parts = next((unit for unit in _UNITS if time * unit[1] >= day), _UNITS[-1])
    return name, day / parts


def day_of(times: np.ndarray, clock: str) -> float:
    """Numbers that would be dates from 1980 to 2100 may be Unix time. Held-back events decide
    whether their hours mean anything."""
    if clock == "numbers":
        first, usual = times.min(), times.mean()
        units = (unit for unit in (1, 1e3, 1e6, 1e9) if 3e8 * unit < first and usual < 4e9 * unit)
        return _DAY * next(units, 0)
    return _DAY * (clock == "dates")
