from typing import Any

from numpy import ndarray

SAMPLES_A_TICK: int

class Worker:
    def __init__(
        self,
        stopped: ndarray,
        # ids, what each id means (an Entry), the longest chunk, the vocabulary's size
        text: tuple[ndarray, ndarray, int, int],
        # the fields of the struct Windows
        windows: dict[str, Any],
        # table, Copies or None, paces, least pace, each column's rate, Layout.origin
        targets: tuple[ndarray, Any, ndarray, float, ndarray, ndarray],
        # how many, alias table
        negatives: tuple[int, ndarray] | None,
        # with hs instead: nodes, signs, offsets, the longest path
        paths: tuple[ndarray, ndarray, ndarray, int] | None,
        # table, copies, paces, least pace, rate, size, whether vectors sum to zero
        bag: tuple[ndarray, Any, ndarray, float, float, int, bool] | None,
        # table, rows, offsets, the most rows of one word
        ngrams: tuple[ndarray, ndarray, ndarray, int] | None,
        # table, copies, paces, least pace, rate, Layout.chain_shape, Layout.first_record,
        # Layout.staged, Weights.matrix_rows
        chain: tuple[ndarray, Any, ndarray, float, float, dict[str, int], ndarray, bool, Any]
        | None,
    ) -> None: ...
    def run(self, start: int, stop: int, rate: float, seed: int) -> tuple[float, int, int]: ...
    def outputs_of_first_sample(self) -> list[int]: ...
