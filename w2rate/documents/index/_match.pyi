import numpy as np

WIDEST_BAND: int

def add_matches(
    rows: np.ndarray,
    counts: np.ndarray,
    other_rows: np.ndarray,
    other_counts: np.ndarray,
    word_weight: float,
    family_weight: float,
    dampers: np.ndarray,
    scores: np.ndarray,
    others: np.ndarray,
    live: int,
) -> None: ...
def agreeing_in_runs(
    signs: np.ndarray, entries: np.ndarray, row_bits: int, place: int, most: int, found: np.ndarray
) -> tuple[int, int]: ...
def sums(scores: np.ndarray) -> tuple[float, float]: ...
def band_keys(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, draws: np.ndarray
) -> np.ndarray: ...
def pair_products(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> np.ndarray: ...
def close_in_runs(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    entries: np.ndarray,
    row_bits: int,
    place: int,
    bar: float,
    dense: np.ndarray,
    found: np.ndarray,
) -> tuple[int, int]: ...
