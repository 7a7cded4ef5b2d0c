"""What an ELMo answers."""

import numbers
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from ..queries.batches import warn_of_no_known_word
from ..queries.scores import unknown_gain
from ..text.rows import listed_texts
from ..util.checks import check_float, check_int
from .reading import Text, log_probabilities, read, texts
from .state import State

Layer = int | Sequence[float] | np.ndarray | Literal["all"] | None


def embed_tokens(state: State, rows: list[Any], layer: Layer) -> list[np.ndarray]:
    return list(_token_vectors(state, rows, _mix(state, layer)))


def embed(state: State, sentences: Any, layer: Layer) -> np.ndarray:
    (rows, is_one), mix = listed_texts(sentences), _mix(state, layer)
    found = np.zeros((len(rows), len(mix) * 2 * state.settings.vector_size), np.float32)
    for row, vectors in zip(found, _token_vectors(state, rows, mix), strict=True):
        row[:] = vectors.sum(0, np.float64) / max(len(vectors), 1)
    return found[0] if is_one else found


def score(state: State, sentences: Any) -> Any:
    rows, is_one = listed_texts(sentences)
    scores, lowest_class = [], state.boundary_class
    unknown = unknown_gain(state.vocabulary.counts)
    for text in texts(state, rows):
        lowest_class = min(lowest_class, int(text.classes.min()))
        both = log_probabilities(state, text, 0) + log_probabilities(state, text, 1)
        gains = np.where(
            text.classes < state.unknown_class, both / 2 - state.priors[text.classes], unknown
        )
        scores += [gains[each].sum() / max(len(gains[each]), 1) for each in text.sentences]
    if lowest_class == state.unknown_class:
        warn_of_no_known_word()
    return float(scores[0]) if is_one else np.array(scores, np.float32)


def surprise(state: State, sentences: Any) -> Any:
    rows, is_one = listed_texts(sentences)
    found = []
    for text in texts(state, rows):
        found += np.split(-log_probabilities(state, text, 0)[1:], text.edges[1:-1])
    return found[0] if is_one else found


def _token_vectors(state: State, rows: list[Any], mix: np.ndarray) -> Iterator[np.ndarray]:
    for text in texts(state, rows):
        mixed = np.concatenate(np.tensordot(mix, _layers(state, text), 1), -1)
        yield from (mixed[each].copy() for each in text.sentences)


def _layers(state: State, text: Text) -> np.ndarray:
    """By layer and place, the forward vector and then the backward one."""
    halves = [np.concatenate([text.words[None], read(state, text, way)]) for way in (0, 1)]
    return np.concatenate(halves, -1)


def _mix(state: State, layer: Layer) -> np.ndarray:
    """A row of the layers' weights for each part of the answer."""
    count = state.settings.layers + 1
    layer = layer.tolist() if isinstance(layer, np.ndarray) else layer
    if layer is None:
        return np.full((1, count), 1 / count, np.float32)
    if isinstance(layer, numbers.Integral):
        return np.eye(count, dtype=np.float32)[[check_int("layer", layer, -count, count - 1)]]
    if isinstance(layer, str) and layer == "all":
        return np.eye(count, dtype=np.float32)
    if not isinstance(layer, list | tuple) or len(layer) != count:
        raise ValueError(
            f"layer must be a number from 0 to {count - 1}, a list of {count} weights, 'all' or "
            f"None, not {layer!r:.80}"
        )
    return np.array([[check_float("a layer's weight", it, -1e6) for it in layer]], np.float32)
