"""What follows from word counts: subsampling, negatives and per-word step sizes."""

import numpy as np

from ..recipes import Pace
from ._aliases import balance

CERTAIN = 2**31  # the kernel compares 31 random bits with a threshold


def thresholds(chances: np.ndarray) -> np.ndarray:
    """Probabilities as the kernel's unsigned thresholds, in an int32 array."""
    return np.rint(chances * CERTAIN).astype(np.uint32).view(np.int32)


def keep_chances(counts: np.ndarray, sample: float, least: float = 0) -> np.ndarray:
    """word2vec's subsampling. As in gensim, a `sample` of 1 or more is a count, not a share.

    The count past which a word is thinned is at least `least`.
    """
    if not sample:
        return np.ones(len(counts))
    limit = sample * counts.sum() if sample < 1 else sample * (3 + 5**0.5) / 2
    ratio = max(limit, least) / np.maximum(counts, 1)
    return np.minimum(np.sqrt(ratio) + ratio, 1)


def negative_chances(counts: np.ndarray, exponent: float) -> np.ndarray:
    """Each word's chance of being drawn as a negative."""
    weights = np.maximum(counts, 1).astype(np.float64) ** exponent
    return np.asarray(weights / weights.sum())


def alias_table(chances: np.ndarray) -> np.ndarray:
    """Walker's table, as rows of (threshold, other): draw a row, then keep it or take `other`."""
    loads = np.array(chances * len(chances), np.float64)
    others = balance(loads)
    return np.column_stack([thresholds(np.clip(loads, 0, 1)), others])


def paces(updates: np.ndarray, pace: Pace) -> np.ndarray:
    """Each row's share of the full step, given how many updates it can expect in the run.

    AdaGrad shrinks a row's step as its updates add up. Counts tell us that in advance, with no
    accumulator to store, share between threads or save.
    """
    return np.asarray((1 + updates / pace.updates) ** -pace.power, np.float32)


def thinned(updates: np.ndarray, pace: Pace, most: float) -> tuple[np.ndarray, float]:
    """The paces and the least pace, if a row that is picked over `most` times learns from only
    about so many of them, at the pace of a row that rare."""
    own = paces(updates, pace)
    if updates.max(initial=0) <= most:
        return own, pace.least
    least = max(pace.least, float(paces(np.array(most), pace)))
    return np.minimum(own, least * most / np.maximum(updates, 1e-9), dtype=np.float32), least
