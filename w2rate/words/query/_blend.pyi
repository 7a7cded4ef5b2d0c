from typing import Any

from numpy import ndarray

from ...files.quantised import Table
from ._chains import Chains

class Blender:
    parts: dict[str, slice]
    def __init__(
        self,
        sizes: dict[str, Any],
        # vectors, word weights, common direction, inverse norms, peak weights, columns of peaks
        bag: tuple[Table, ndarray, ndarray, ndarray, ndarray, int] | None,
        chains: Chains | None,
    ) -> None: ...
    def rows(self, ids: ndarray, offsets: ndarray, extras: ndarray | None) -> ndarray: ...
    def row(self, ids: ndarray) -> ndarray | None: ...
