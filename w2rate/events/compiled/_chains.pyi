from ..constants import Constants
from ..weights import EventWeights

MOST_OWN_ITEMS: int

class Chains:
    def __init__(self, weights: EventWeights, constants: Constants) -> None: ...
