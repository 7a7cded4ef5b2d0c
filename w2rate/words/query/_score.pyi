from typing import Any

from numpy import ndarray

from ._chains import Chains

class Scorer:
    def __init__(
        self,
        reach: dict[str, Any],
        targets: ndarray,
        bias: int,
        offsets: ndarray,  # WordTables.score_offsets
        # with hs: nodes, signs, offsets
        paths: tuple[ndarray, ndarray, ndarray] | None,
        # padded vectors, each word's chance of being kept, size
        bag: tuple[ndarray, ndarray, int] | None,
        chains: Chains | None,
    ) -> None: ...
    def totals(self, ids: ndarray, offsets: ndarray) -> ndarray: ...
    def mean(self, ids: ndarray) -> float | None: ...
    def context_at(self, ids: ndarray, place: int) -> ndarray: ...
