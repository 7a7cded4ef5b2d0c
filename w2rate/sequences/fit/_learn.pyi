import numpy as np

class Learner:
    def __init__(
        self,
        stopped: np.ndarray,
        weights: tuple[np.ndarray, ...],
        shape: tuple[int, float, float, int],
        rates: list[float],
        pool: tuple[np.ndarray, np.ndarray, np.ndarray],
        dropout: np.ndarray,
    ) -> None: ...
    def run(self, tokens: np.ndarray, scored: np.ndarray, rate: float, seed: int) -> float: ...
    def last_draws(self, count: int) -> tuple[list[int], list[int], list[int]]: ...
