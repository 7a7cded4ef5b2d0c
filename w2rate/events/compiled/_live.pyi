import numpy as np

from ..constants import Constants
from ..counts import Counts
from ..timeline import Timeline

MOST_NEAR_ITEMS: int
POOL_ITEMS: int
TREND_COUNT: int

class Live:
    count: int
    def __init__(self, constants: Constants, items: int, counts: Counts | None = None) -> None: ...
    def grow(self, count: int) -> None: ...
    def arrays(self) -> dict[str, np.ndarray]: ...
    def add_all(self, timeline: Timeline, first: int) -> None: ...
    def popular(self) -> np.ndarray: ...
