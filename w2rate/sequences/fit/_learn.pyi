import numpy as np

from ..recipe import Rates
from ..weights import Weights
from .plan import Pool, Shape

class Learner:
    def __init__(
        self,
        stopped: np.ndarray,
        weights: Weights,
        shape: Shape,
        rates: Rates,
        pool: Pool,
        dropout: np.ndarray,
    ) -> None: ...
    def run(self, tokens: np.ndarray, scored: np.ndarray, rate: float, seed: int) -> float: ...
    def last_draws(self, count: int) -> tuple[list[int], list[int], list[int]]: ...
