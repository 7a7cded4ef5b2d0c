import numpy as np

from ...files.quantised import Table

def sum_rows(
    table: Table, weights: np.ndarray, ids: np.ndarray, offsets: np.ndarray
) -> np.ndarray: ...
def expected_bags(
    table: np.ndarray, keep: np.ndarray, ids: np.ndarray, window: int, shrink: bool, even_reach: int
) -> np.ndarray: ...
