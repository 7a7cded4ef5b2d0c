"""Each mode's tuned constants. docs/maths.md explains them; benchmarks/tune.py found them."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Pace:
    """How a table's step falls for frequent words: see sampling.paces."""

    updates: float = 1000
    power: float = 0.0
    floor: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """The defaults of a mode, and the constants that are not settings."""

    window: int = 5
    chain_window: int | None = None
    shrink_windows: bool = True
    sample: float = 1e-4
    bag_alpha: float = 0.02
    chain_alpha: float = 0.01
    # Target and bias rates at the default alphas. They move in proportion to the user's.
    bag_target_alpha: float = 0.05
    chain_target_alpha: float = 0.25
    bias_alpha: float = 0.02
    bag: Pace = Pace()
    chain: Pace = Pace()
    targets: Pace = Pace()
    # A word vector is the word's context vector plus this much of its target vector.
    target_mix: float = 1.0


_BASE = Recipe()
_RECIPES = {
    "fop": _BASE,
    "sos": replace(_BASE, chain_alpha=0.001),
    "bifop": replace(
        _BASE,
        chain_window=2,
        chain_alpha=0.15,
        chain_target_alpha=0.3,
        chain=Pace(300, 0.25),
        bag=Pace(100, 0.2),
        targets=Pace(200, 0.4),
        bag_target_alpha=0.4,
        target_mix=0.5,
    ),
}


def recipe_for(bag: str | None, chain: str | None, *, sg: bool, hs: bool, subwords: bool) -> Recipe:
    """The recipe of a mode's additive and matrix parts."""
    return _RECIPES.get(chain or "", _BASE)
