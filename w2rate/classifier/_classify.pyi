from enum import IntEnum

import numpy as np

from ._features import Lister
from .features import Documents
from .softmax import Network, Objective

class Loss(IntEnum):
    SOFTMAX = 0
    LOGISTIC = 1
    HINGE = 2

class Worker:
    def __init__(self, network: Network, documents: Documents) -> None: ...
    def learn(
        self,
        order: np.ndarray,
        objective: Objective,
        first_rate: float,
        last_rate: float,
        seed: int,
    ) -> float: ...
    def predict(self, chances: np.ndarray) -> bool: ...

class Responder:
    def __init__(self, network: Network, room: Documents, lister: Lister) -> None: ...
    def likeliest(self, ids: np.ndarray, text: bytes) -> int | None: ...
    def probabilities(self, ids: np.ndarray, text: bytes) -> np.ndarray | None: ...
