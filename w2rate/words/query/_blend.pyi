from typing import Any

from numpy import ndarray

from ._chains import Chains
from .inputs import BlendedBag

class Blender:
    parts: dict[str, slice]
    def __init__(
        self,
        sizes: dict[str, Any],
        bag: BlendedBag | None,
        chains: Chains | None,
    ) -> None: ...
    def rows(self, ids: ndarray, offsets: ndarray, extras: ndarray | None) -> ndarray: ...
    def row(self, ids: ndarray) -> ndarray | None: ...
