"""What the compiled queries are given of a model's bag."""

from typing import NamedTuple

import numpy as np

from ...files.quantised import Table


class ScoredBag(NamedTuple):
    vectors: Table  # padded
    keep_chances: np.ndarray
    size: int


class BlendedBag(NamedTuple):
    vectors: Table
    inverse_lengths: np.ndarray
    word_weights: np.ndarray
    common: np.ndarray  # WordTables.common
    peak_weights: np.ndarray
    peak_size: int  # the columns whose peaks are taken
