"""Random starting weights."""

import numpy as np


def noise(random: np.random.Generator, shape: tuple[int, ...], deviation: float) -> np.ndarray:
    """Uniform noise: it trains like normal noise, and is three times quicker to draw."""
    return (random.random(shape, np.float32) - 0.5) * (deviation * 12**0.5)
