import numpy as np

from ..constants import Constants
from ..timeline import Piece
from ..weights import EventWeights
from .job import Negatives, Regime

class Learner:
    def __init__(
        self,
        stopped: np.ndarray,
        weights: EventWeights,
        constants: Constants,
        regime: Regime,
        negatives: Negatives,
        largest_basket: int,
    ) -> None: ...
    def run(self, piece: Piece, rate: float, seed: int) -> tuple[float, int]: ...
    def last_negatives(self, step: int) -> list[int]: ...
