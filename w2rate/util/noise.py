"""Random starting weights."""

import numpy as np


def noise(random: np.random.Generator, shape: tuple[int, ...], deviation: float) -> np.ndarray:
    """Uniform noise: it trains like normal noise, and is three times quicker to draw."""
    values = random.random(shape, np.float32)
    values -= 0.5
    values *= deviation * 12**0.5
    return values
