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
    def users(
        self, tokens: np.ndarray, bounds: np.ndarray
    ) -> tuple[list[UserState], np.ndarray]: ...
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

class Ranking:
    def __init__(
        self,
        sharpness: float,
        shares: np.ndarray,
        wanted: int,
        exclude_seen: bool,
        words: list[Any],
    ) -> None: ...
    def of_each(
        self, users: list[UserState], logits: np.ndarray
    ) -> list[list[tuple[Any, float]]]: ...

class UserState:
    def __init__(self, kernel: PredictKernel) -> None: ...
    def context(self) -> np.ndarray: ...
    def advance(self, tokens: np.ndarray) -> None: ...
    def rank(self, logits: np.ndarray, ranking: Ranking) -> list[tuple[Any, float]]: ...
