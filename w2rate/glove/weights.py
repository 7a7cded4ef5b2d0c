"""GloVe's one array of weights.

A file of kind `glove` has `vocabulary_counts`, and `weights` of shape V x 4 x padded(size + 2): the
word's row, its AdaGrad sums, the context's row and its sums. A compact one has no `weights`. The
metadata and the phrases are as in words/state.py, without `constants`.
"""

import numpy as np

from ..util.resources import aligned_zeros
from .settings import GloVeSettings

# A word's four rows. The word row is (vector, bias, 1) and the context row (vector, 1, bias),
# so that one dot product holds both biases. Zeros pad them.
WORD, WORD_SQUARES, CONTEXT, CONTEXT_SQUARES = range(4)
_BLOCK_FLOATS = 1 << 20


def initial_weights(words: int, settings: GloVeSettings) -> np.ndarray:
    """Vectors and biases uniform within 0.5 / vector_size of 0, and sums of squares at 1."""
    size, random = settings.vector_size, np.random.default_rng([settings.seed, 0, 1])
    weights = aligned_zeros((words, 4, settings.width))
    for block in np.array_split(weights, 1 + weights.size // _BLOCK_FLOATS):
        draws = random.random((len(block), 2, size + 2), np.float32)
        block[:, WORD::2, : size + 2] = (draws - 0.5) / size
        block[:, WORD, size + 1] = block[:, CONTEXT, size] = block[:, WORD_SQUARES::2] = 1
    return weights


def column_rates(settings: GloVeSettings) -> np.ndarray:
    """The rates of the word row and of the context row. As in Stanford's program, a bias's is 1."""
    size, rates = settings.vector_size, aligned_zeros((2, settings.width))
    rates[:, :size] = settings.alpha
    rates[0, size] = rates[1, size + 1] = 1
    return rates


def word_vectors(weights: np.ndarray, size: int) -> np.ndarray:
    return weights[:, WORD, :size] + weights[:, CONTEXT, :size]
