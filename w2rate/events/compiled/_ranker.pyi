import numpy as np

from ..constants import Constants
from ..network import Ranker
from ._live import Live

CANDIDATE_COUNT: int
FEATURE_COUNT: int

class Reranker:
    def __init__(
        self, ranker: Ranker | None, constants: Constants, terms: np.ndarray, live: Live
    ) -> None: ...
