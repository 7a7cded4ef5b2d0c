from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..state import EventState
from ..timeline import Histories, Timeline
from ..weights import EventWeights
from ._live import Live
from ._users import Users

class Scorer:
    def __init__(
        self,
        state: EventState,
        weights: EventWeights,
        learned: np.ndarray,
        users: Users,
        live: Live,
    ) -> None: ...
    def observe(self, place: int, item: int, time: float) -> tuple[float, float]: ...
    def observe_all(
        self,
        timeline: Timeline,
        surprises: np.ndarray | None,
        look: Callable[[int], None] | None = None,
        limits: Sequence[float] = (0, 0, 0),
    ) -> None: ...
    def best(
        self,
        place: int,
        time: float,
        topn: int,
        among: np.ndarray | None,
        left_out: list[int] | None,
        ids: list[Any],
    ) -> list[tuple[Any, float]]: ...
    def example(self, place: int, time: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def recent(self, place: int) -> list[tuple[int, float, int]]: ...
    def chance_without(
        self,
        place: int,
        time: float,
        item: int,
        earlier: int,
        pushed: np.ndarray | None,
        trend: bool,
    ) -> float: ...
    def forecasts(self, places: np.ndarray) -> np.ndarray: ...
    def descriptions(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]: ...
