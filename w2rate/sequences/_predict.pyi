from typing import Any

import numpy as np

from .constants import Constants
from .counts import TableRows
from .weights import Weights

class PredictKernel:
    def __init__(
        self,
        weights: Weights,
        constants: Constants,
        tables: list[TableRows],
        ages: np.ndarray,
        popularity: np.ndarray,
    ) -> None: ...
    def new_walk(self) -> np.ndarray: ...
    def contexts(
        self, tokens: np.ndarray, positions: np.ndarray, start: int, walk: np.ndarray
    ) -> np.ndarray: ...
    def add_repeats(
        self, logits: np.ndarray, tokens: np.ndarray, positions: np.ndarray
    ) -> None: ...
    def learned(
        self,
        logits: np.ndarray,
        tokens: np.ndarray,
        positions: np.ndarray,
        sharpness: float,
    ) -> np.ndarray: ...
    def counted(self, tokens: np.ndarray, positions: np.ndarray) -> np.ndarray: ...
    def best(
        self,
        logits: np.ndarray,
        tokens: np.ndarray,
        positions: np.ndarray,
        sharpness: float,
        shares: np.ndarray,
        wanted: int,
        exclude_seen: bool,
        words: list[Any],
    ) -> list[list[tuple[Any, float]]]: ...
