import numpy as np

from .recipe import Recipe
from .weights import Weights

class Learner:
    unmerged: int
    def __init__(
        self,
        starts: np.ndarray,
        families: np.ndarray,
        counts: np.ndarray,
        weights: Weights,
        recipe: Recipe,
        longest: int,
        copied: np.ndarray,
        slots: np.ndarray,
    ) -> None: ...
    def merge(self) -> None: ...
    def train(self, passages: np.ndarray, rate: float, seed: int) -> tuple[float, int, float]: ...
