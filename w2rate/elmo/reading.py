"""The trained network reads sentences, in NumPy. No sentence is padded, or sees another."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..text.tokens import Token
from ..util.resources import require_memory
from .network import DIRECTED, Weights, contexts, lstm_layers, lstm_step, read_words
from .state import State

_TOKENS_AT_ONCE, _WORDS_AT_ONCE, _LOGITS_AT_ONCE = 4096, 512, 1 << 23


@dataclass(frozen=True, eq=False)
class Text:
    """Sentences end to end, with an edge before the first and after each. Sentence i lies
    between the places edges[i] and edges[i + 1]."""

    words: np.ndarray  # layer 0, a row for each place
    classes: np.ndarray
    edges: np.ndarray

    @property
    def sentences(self) -> list[slice]:
        return [slice(start + 1, end) for start, end in pairwise(self.edges.tolist())]


def texts(state: State, rows: list[Any]) -> Iterator[Text]:
    """The rows in order, some thousands of tokens at a time. All are checked first."""
    splitter = state.settings.splitter
    ids, offsets = state.vocabulary.encode(rows, splitter)
    if (longest := int(np.diff(offsets).max(initial=0))) > _TOKENS_AT_ONCE:
        layers = 8 * (state.settings.layers + 1) * state.settings.vector_size  # a token's bytes
        require_memory(3 * longest * layers, f"split the text of {longest:,} tokens into sentences")
    first = 0
    while first < len(rows):
        last = min(int(offsets.searchsorted(offsets[first] + _TOKENS_AT_ONCE)), len(rows))
        tokens: list[Token | None] = [None]
        for row in rows[first:last]:
            tokens += [
                *(state.vocabulary.tokenize(row, splitter) if isinstance(row, str) else row),
                None,
            ]
        bounds = offsets[first : last + 1] - offsets[first]
        own = ids[offsets[first] : offsets[last]]
        classes = np.where(own < 0, state.unknown_class, own)
        classes = np.insert(classes, bounds, state.boundary_class)
        yield Text(_layer_0(state, tokens, classes), classes, bounds + np.arange(len(bounds)))
        first = last


def read(state: State, text: Text, direction: int) -> np.ndarray:
    """By layer and place, one direction's vector once it has read that place. A sentence is read
    from its own edge, so the forward direction leaves out the last place, and the backward the
    first."""
    weights, lengths = _directed(state, direction), np.diff(text.edges)
    longest_first = np.argsort(-lengths, kind="stable")
    starts, stride = (text.edges[1:], -1) if direction else (text.edges[:-1], 1)
    starts = starts[longest_first]
    # At each step, the sentences that have not ended are the first so many.
    active = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    layers, hidden, size = weights["projection"].shape
    memories = [
        tuple(np.zeros((len(lengths), n), np.float32) for n in (hidden, size))
        for _ in range(layers)
    ]
    found = np.zeros((layers, len(text.words), size), np.float32)
    for first in range(0, len(active), _TOKENS_AT_ONCE):  # which bounds a long sentence's memory
        counts = active[first : first + _TOKENS_AT_ONCE].tolist()

        def scan(lstm: Weights, drives: np.ndarray, counts: list[int] = counts) -> np.ndarray:
            (cell, output), outputs = memories.pop(0), []
            for count, end in zip(counts, np.cumsum(counts).tolist(), strict=True):
                drive = drives[end - count : end]
                cell, output = lstm_step(np, lstm, drive, cell[:count], output[:count])
                outputs.append(output)
            memories.append((cell, output))
            return np.concatenate(outputs)

        places = np.concatenate([starts[:n] + stride * at for at, n in enumerate(counts, first)])
        found[:, places] = lstm_layers(np, weights, text.words[places], scan)
    return found


def log_probabilities(state: State, text: Text, direction: int) -> np.ndarray:
    """For each place, by the full softmax, given what comes before it in this direction."""
    top = read(state, text, direction)[-1]
    sources, targets = (slice(1, None), slice(-1))[:: 1 if direction else -1]
    context, classes = contexts(_directed(state, direction), top[sources]), text.classes[targets]
    found = np.zeros(len(text.classes), np.float32)
    count = max(_LOGITS_AT_ONCE // len(state.table), 1)
    for first in range(0, len(context), count):
        some = slice(first, first + count)
        logits = context[some] @ state.table.T
        logits += state.priors
        logits -= logits.max(1, keepdims=True)
        right = logits[np.arange(len(logits)), classes[some]]
        found[targets][some] = right - np.log(np.exp(logits, out=logits).sum(1))
    return found


def _directed(state: State, direction: int) -> Weights:
    return {name: state.weights[name][direction] for name in DIRECTED}


def _layer_0(state: State, tokens: list[Token | None], classes: np.ndarray) -> np.ndarray:
    numbers: dict[Token | None, int] = {}
    places = np.array([numbers.setdefault(token, len(numbers)) for token in tokens])
    distinct, classes = list(numbers), classes[np.unique(places, return_index=True)[1]]
    parts = []
    for first in range(0, len(distinct), _WORDS_AT_ONCE):
        some = slice(first, first + _WORDS_AT_ONCE)
        own_rows = state.table[classes[some]] * (classes[some, None] < state.unknown_class)
        parts.append(read_words(np, state.weights, state.alphabet.spell(distinct[some]), own_rows))
    return np.asarray(np.concatenate(parts)[places])
