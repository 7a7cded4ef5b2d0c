from ..timing import Timing
from ._chains import Chains

MARK_COUNT: int
ASKED_INPUTS: int

def input_count(size: int, kinds: int) -> int: ...

class Forecaster:
    inputs: int
    is_fitted: bool
    def __init__(self, chains: Chains, timing: Timing) -> None: ...
