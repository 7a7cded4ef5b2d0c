from typing import Any

import numpy as np

ROW_SCALES: np.ndarray

class Reader:
    def __init__(
        self, table: Any, slots: int = 0, first: int = 0, last: int | None = None
    ) -> None: ...
    def take(self, rows: np.ndarray, out: np.ndarray) -> None: ...
