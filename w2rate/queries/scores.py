"""What an unknown token adds to `score`, in every model."""

import math

import numpy as np


def unknown_gain(counts: np.ndarray) -> float:
    """What stands in for log(P(token | context) / P(token)), given the vocabulary's counts.

    A corpus of n tokens cannot show a gain of more than about log n, and an unknown token loses
    as much. It is finite, so that scores can still be sorted and averaged.
    """
    return -math.log1p(int(counts.sum()))
