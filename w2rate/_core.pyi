from typing import Any

from numpy import ndarray

from .words.fit.inputs import BagPart, ChainPart, Negatives, Targets, Text
from .words.outputs.huffman import Paths

class Worker:
    def __init__(
        self,
        stopped: ndarray,
        text: Text,
        windows: dict[str, Any],  # the fields of the struct Windows
        targets: Targets,
        negatives: Negatives | None,
        paths: Paths | None,  # with hs, in place of the negatives
        bag: BagPart | None,
        chain: ChainPart | None,
    ) -> None: ...
    def run(self, start: int, stop: int, rate: float, seed: int) -> tuple[float, int, int]: ...
    def trace(self) -> dict[str, list[Any]]: ...
