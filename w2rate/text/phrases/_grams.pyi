import numpy as np
from numpy.typing import NDArray

LONGEST: int

class Grams:
    def __init__(self, room: int) -> None: ...
    @staticmethod
    def of(grams: NDArray[np.int32], values: NDArray[np.int32]) -> Grams: ...
    def get(self, grams: NDArray[np.int32]) -> NDArray[np.int32]: ...
    def items(self, least: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
    def count(
        self, words: NDArray[np.int32], length: int, shorter: Grams | None, low: int, high: int
    ) -> bool: ...
    def join(
        self,
        words: NDArray[np.int32],
        lengths: NDArray[np.uint8],
        weights: NDArray[np.int32],
        apart: NDArray[np.float32] | None = None,
        place: int = 0,
    ) -> NDArray[np.int32]: ...
