"""The network's weights and arithmetic. `xp` is NumPy in a query, and jax.numpy in training.

- Layer 0. A CNN of width 5 reads a word's characters, and two highway layers follow. The result is
  merged with the word's own row of the softmax table, which the paper does not do. That row is
  hidden from 15% of a batch's words in training, and is zero for an unknown word.
- Spelling. A word of over 14 characters is read by its first and last 7. A character that no known
  word has stands as its other case, or without its accents, or else as "any other".
- Layers 1 and 2. Each direction has its own LSTMs, with coupled input and forget gates, a
  projection, a residual connection and RMS normalisation. They start afresh at each sentence.
- Loss. Each direction predicts its next word. A batch is up to 64 windows of 32 tokens, and fewer
  on a small corpus. It shares one sample of negatives, whose scores are corrected by their chances
  of being drawn. `history` has an estimate of the full softmax's loss.
- Steps. Muon moves the matrices, Adam the other dense weights, and AdaGrad the rows that a batch
  touched. The rate warms up, holds, and falls to 0. Each worker takes its own batch on one CPU, and
  does not wait for the others.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .settings import ELMoSettings
from .spelling import WIDTH

Array = Any  # NumPy's or JAX's
Weights = Mapping[str, Array]

CHARACTER_SIZE, FILTER_WIDTH, HIGHWAYS = 16, 5, 2
_LSTM = ("input", "recurrent", "gate_bias", "projection")
# These have a first axis for the direction: forward, then backward.
DIRECTED = (*_LSTM, "output_gain", "output_bias")
MATRICES = ("filters", "highways", "merge", "input", "recurrent", "projection")


def shapes(settings: ELMoSettings, characters: int) -> dict[str, tuple[int, ...]]:
    size, hidden, filters = settings.vector_size, settings.hidden_size, settings.filters
    lstms = (2, settings.layers)
    return {
        "characters": (characters, CHARACTER_SIZE),
        "filters": (FILTER_WIDTH * CHARACTER_SIZE, filters),
        "filter_bias": (filters,),
        "highways": (HIGHWAYS, filters, 2 * filters),
        "highway_bias": (HIGHWAYS, 2 * filters),
        "merge": (filters + size, size),
        "input": (*lstms, size, 3 * hidden),
        "recurrent": (*lstms, size, 3 * hidden),
        "gate_bias": (*lstms, 3 * hidden),
        "projection": (*lstms, hidden, size),
        "output_gain": (2, size),
        "output_bias": (2, size),
    }


def initial_weights(settings: ELMoSettings, characters: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng([settings.seed, 0])
    weights = {
        name: np.zeros(shape, np.float32) for name, shape in shapes(settings, characters).items()
    }
    for name in MATRICES:
        weights[name] += random.normal(0, weights[name].shape[-2] ** -0.5, weights[name].shape)
    weights["characters"] += random.normal(0, 0.5, weights["characters"].shape)
    weights["recurrent"] *= 0.5
    weights["merge"][settings.filters :] *= 4  # the words' own rows are short
    weights["filter_bias"] -= 0.5
    weights["highway_bias"][:, : settings.filters] = -1  # mostly carry
    # The cells start with memories of about 1 to 13 words.
    weights["gate_bias"][..., : settings.hidden_size] = np.linspace(-1, 2.5, settings.hidden_size)
    weights["output_gain"] += 1
    return weights


def normalised(xp: Any, rows: Array) -> Array:
    """With a root mean square of 1."""
    return rows * (1 / xp.sqrt((rows * rows).mean(-1, keepdims=True) + 1e-5))


def read_words(xp: Any, weights: Weights, spellings: Array, own_rows: Array) -> Array:
    """Layer 0: a character CNN and highways, merged with each word's row of the softmax table.
    That row is zero for an unknown word."""
    letters, places = weights["characters"][spellings.T], WIDTH - FILTER_WIDTH + 1
    patches = xp.concatenate([letters[at : at + places] for at in range(FILTER_WIDTH)], -1)
    responses = patches.reshape(-1, patches.shape[-1]) @ weights["filters"]
    strongest = responses.reshape(places, len(spellings), -1).max(0)
    found = normalised(xp, xp.maximum(strongest + weights["filter_bias"], 0))
    for matrix, bias in zip(weights["highways"], weights["highway_bias"], strict=True):
        gate, changed = xp.split(found @ matrix + bias, 2, -1)
        found = found + _sigmoid(xp, gate) * (xp.maximum(changed, 0) - found)
    return normalised(xp, xp.concatenate([found, own_rows], -1) @ weights["merge"])


def lstm_step(xp: Any, lstm: Weights, drive: Array, cell: Array, output: Array) -> Array:
    """The next cell and output of one LSTM. `drive` is the input's part of the gates.

    The input gate is 1 minus the forget gate, so a cell stays within ±1 in any length of text.
    """
    gates = drive + lstm["gate_bias"] + output @ lstm["recurrent"]
    forget, new, show = xp.split(gates, 3, -1)
    forget = _sigmoid(xp, forget)
    cell = forget * cell + (1 - forget) * xp.tanh(new)
    return cell, (_sigmoid(xp, show) * cell) @ lstm["projection"]


def lstm_layers(xp: Any, weights: Weights, words: Array, scan: Any) -> list[Array]:
    """One direction's normalised layers above `words`, which has a row for each token.
    `scan(lstm, drives)` takes an LSTM through the tokens, and gives its outputs."""
    layers, stream = [words], 0.5 * words
    for layer in range(len(weights["input"])):
        lstm = {name: weights[name][layer] for name in _LSTM}
        stream = stream + scan(lstm, layers[-1] @ lstm["input"])
        layers.append(normalised(xp, stream))
    return layers[1:]


def contexts(weights: Weights, top: Array) -> Array:
    """What scores the next word, by a dot product with its row of the softmax table."""
    return top * weights["output_gain"] + weights["output_bias"]


def _sigmoid(xp: Any, values: Array) -> Array:
    return 0.5 * xp.tanh(0.5 * values) + 0.5
