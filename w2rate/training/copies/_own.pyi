from numpy import ndarray

from .choice import Choice

SAMPLES_A_TICK: int

class OwnRows:
    def __init__(
        self,
        table: ndarray,
        chosen: Choice | None = None,
        chain_shape: dict[str, int] | None = None,
    ) -> None: ...
    def take(self, tick: int) -> None: ...
    def hand_over(self, part: int = 0, parts: int = 1) -> None: ...
