from typing import Any

from numpy import ndarray

from ..outputs.huffman import Paths
from ._chains import Chains
from .inputs import ScoredBag

class Scorer:
    unknown_gain: float
    def __init__(
        self,
        reach: dict[str, Any],
        targets: ndarray,
        bias: int,
        offsets: ndarray,  # WordTables.score_offsets
        unknown_gain: float,
        paths: Paths | None,  # with hs
        bag: ScoredBag | None,
        chains: Chains | None,
    ) -> None: ...
    def totals(self, ids: ndarray, offsets: ndarray) -> ndarray: ...
    def mean(self, ids: ndarray) -> float | None: ...
    def context_at(self, ids: ndarray, place: int) -> ndarray: ...
