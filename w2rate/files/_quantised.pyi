from typing import Any

import numpy as np

ROW_SCALES: np.ndarray

class Reader:
    def __init__(self, table: Any) -> None: ...
    def take(self, rows: np.ndarray, out: np.ndarray) -> None: ...
    def dots(self, vector: np.ndarray, out: np.ndarray) -> None: ...

def mix_rows(
    table: Any, shares: np.ndarray, rows: np.ndarray, offsets: np.ndarray
) -> np.ndarray: ...
