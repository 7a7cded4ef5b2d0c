from typing import Any

import numpy as np

class PredictKernel:
    def __init__(
        self,
        chains: np.ndarray,
        repeat: np.ndarray,
        size: int,
        scale: float,
        reach: int,
        ages: np.ndarray,
        tables: list[tuple[Any, ...]],
        popularity: np.ndarray,
    ) -> None: ...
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
