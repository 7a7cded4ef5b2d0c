"""Why an item has its chance: each reason is taken away in turn, and the item is ranked again."""

import math

import numpy as np

from ...sequences.weights import UNKNOWN
from ..constants import Constants
from .catalogue import Catalogue

OWN_REPEATS, TREND = "own repeats", "trend"
_LEAST_SHARE = 0.005


def reasons(
    catalogue: Catalogue, constants: Constants, place: int, row: int, time: float
) -> list[tuple[str, float]]:
    """A reason's share is of the log-odds that all of them add. One that lowers it is left out."""
    scorer = catalogue.scorer
    parts = _parts_of_state(catalogue, constants, scorer.recent(place))

    def log_odds(earlier: int = -1, trend: bool = False) -> float:
        chance = scorer.chance_without(place, time, row, earlier, parts.get(earlier), trend)
        return math.log(max(chance, 1e-30) / max(1 - chance, 1e-7))

    names = {other: f"after {catalogue.ids[other]}" for other in parts if other != UNKNOWN}
    names[row], real = OWN_REPEATS, log_odds()
    gains = {name: real - log_odds(other) for other, name in names.items()}
    gains[TREND] = real - log_odds(trend=True)
    total = sum(gain for gain in gains.values() if gain > 0)
    shares = [(name, gain / total) for name, gain in gains.items() if gain > _LEAST_SHARE * total]
    return sorted(shares, key=lambda pair: -pair[1])


def _parts_of_state(
    catalogue: Catalogue, constants: Constants, recent: list[tuple[int, float, int]]
) -> dict[int, np.ndarray]:
    """The state is linear in the pushes: each one's part is what later baskets and gaps left."""
    chains, size = catalogue.weights.chains, catalogue.weights.size
    rates = constants.fade_rates(size)[: chains.shape[2]]
    left, parts = np.ones_like(rates), dict[int, np.ndarray]()
    while recent:
        _, time, count = recent[0]
        rows, recent = [row for row, _, _ in recent[: max(count, 1)]], recent[max(count, 1) :]
        for row in rows:
            parts[row] = parts.get(row, 0) + left * chains[row, 1] / count
        gap = time - recent[0][1] if recent else 0
        left = (left * chains[rows, 0].mean(axis=0) * np.exp(-rates * gap)).astype(np.float32)
    return parts
