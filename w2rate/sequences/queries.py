"""What a forward model answers: the next token, surprise, states, and its chains as matrices."""

import math
from collections.abc import Collection, Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ..queries.batches import Batch, Guesses, Sentence, map_batches, warn_of_unknown_history
from ..queries.poolings import Pooling, pooling_names
from ..queries.scores import unknown_gain
from ..text.corpus import Corpus
from ..text.rows import listed_texts
from .events import Events
from .padding import real_events
from .state import ForwardState
from .weights import BOUNDARY, FIRST_WORD, UNKNOWN

BATCH_SEQUENCES, BATCH_EVENTS = 1024, 1 << 18


class SequenceQueries(NamedTuple):
    state: ForwardState

    def predict_next(self, histories: Any, topn: int, exclude_seen: bool) -> Any:
        rows, is_one = listed_texts(histories)
        guesses = _guesses(self.state, rows, topn, exclude_seen)
        return guesses[0] if is_one else guesses

    def predict(self, left: Sentence, right: Sentence | None, topn: int) -> Guesses:
        if right is not None:
            raise ValueError(
                "mode='forward' reads only what came before: leave `right` out. To fill a gap, "
                "compare the candidates' surprise, or use the default mode."
            )
        return _guesses(self.state, [left], topn, False)[0]

    def surprise(self, sequences: Any) -> Any:
        rows, is_one = listed_texts(sequences)
        (rows, flags), arrays = _as_events(self.state, rows), []
        for tokens, bounds in _batches(self.state, rows):
            arrays += np.split(_surprises(self.state, tokens, 0), bounds[1:-1])
        for row, is_real in flags.items():
            arrays[row] = _spread(arrays[row], np.append(is_real, True))
        return arrays[0] if is_one else arrays

    def score(self, sequences: Any) -> Any:
        """The mean of log(P(token | history) / P(token)). An unknown token counts as a loss."""
        log_prior, of_unknown = self.state.log_prior, unknown_gain(self.state.vocabulary.counts)

        def work(batch: Batch) -> np.ndarray:
            tokens, bounds = _tokens_of(batch)
            gains = -_surprises(self.state, tokens, 0) - log_prior[tokens[1:]]
            gains[tokens[1:] == BOUNDARY], gains[tokens[1:] == UNKNOWN] = 0, of_unknown
            return np.asarray(
                np.add.reduceat(gains, bounds[:-1]) / np.maximum(np.diff(bounds) - 1, 1)
            )

        scores = map_batches(self.state, sequences, work, BATCH_SEQUENCES, encode=_batch_of)
        return scores if scores.ndim else float(scores)

    def embed(self, sequences: Any, pooling: Pooling) -> np.ndarray:
        """The last state, or the mean of the states after each token."""
        names = pooling_names("final" if pooling is None else pooling)
        if others := [name for name in names if name not in ("final", "mean")]:
            raise ValueError(f"mode='forward' has no pooling={others[0]!r}: use 'final' or 'mean'")

        def work(batch: Batch) -> np.ndarray:
            tokens, bounds = _tokens_of(batch)
            pools = {"final": _states, "mean": _mean_states}
            return np.hstack([pools[name](self.state, tokens, bounds[1:] - 1) for name in names])

        return map_batches(self.state, sequences, work, BATCH_SEQUENCES, encode=_batch_of)

    def embed_tokens(self, sequence: Sentence) -> np.ndarray:
        """The state after each token."""
        rows, flags = _as_events(self.state, [sequence])
        ((tokens, _),) = _batches(self.state, rows)
        states = _states(self.state, tokens, np.arange(1, len(tokens) - 1, dtype=np.int64))
        return _spread(states, flags[0]) if flags else states

    def rate_matrix(self, word: Any) -> np.ndarray:
        """Chain k has the states 2k and 2k + 1, and the block [[-a, b], [a, -b]]."""
        row = self.state.vocabulary.row(word, self.state.settings.splitter) + FIRST_WORD
        weights = self.state.weights
        keep, push = weights.keep_and_push(row)
        leaving, low = 1 - keep.astype(np.float64), 2 * np.arange(weights.size)
        rates = np.zeros((2 * weights.size,) * 2)
        rates[low + 1, low], rates[low, low + 1] = (
            np.maximum([leaving + push, leaving - push], 0) / 2
        )
        return np.asarray(rates - np.diag(rates.sum(axis=0)))

    def distribution(self, sequence: Sentence) -> np.ndarray:
        """Each chain holds an equal share of the probability."""
        ((tokens, bounds),) = _batches(self.state, _as_events(self.state, [sequence])[0])
        (x,) = np.clip(_states(self.state, tokens, bounds[1:] - 1), -1, 1, dtype=np.float64)
        return np.column_stack([1 - x, 1 + x]).ravel() / (2 * len(x))

    def state_words(self, topn: int) -> list[list[Any]]:
        vocabulary = self.state.vocabulary
        common = np.argsort(-vocabulary.counts, kind="stable")[
            : self.state.constants.state_word_pool
        ]
        push = self.state.weights.keep_and_push(common + FIRST_WORD)[1].T
        away = np.stack([push, -push], axis=1).reshape(2 * len(push), -1)
        best = common[np.argsort(away, axis=1, kind="stable")[:, :topn]]
        return [[vocabulary.words[word] for word in words] for words in best.tolist()]

    def tuned(self) -> dict[str, float]:
        tuning, weight = self.state.tuning, self.state.settings.count_weight
        return {
            "epochs": self.state.schedule.epochs if self.state.schedule else 0,
            "dropout": tuning.dropout,
            "count_weight": round(sum(tuning.shares), 4) if weight is None else weight,
            "sharpness": tuning.sharpness,
        }


def mean_surprise(state: ForwardState, corpus: Corpus) -> float:
    total = sum(
        _surprises(state, tokens, len(tokens) - 1 - len(flags)).sum()
        for tokens, flags in Events.of(state, corpus).stretches(BATCH_EVENTS)
    )
    return float(total / len(corpus.ids))


def _guesses(state: ForwardState, rows: list[Any], topn: int, exclude_seen: bool) -> list[Guesses]:
    guesses: list[Guesses] = []
    predictor, blind = state.predictor, []
    options = state.settings.count_weight, topn, exclude_seen, state.vocabulary.words
    for tokens, bounds in _batches(state, _as_events(state, rows)[0]):
        if tokens[tokens.argmin()] == UNKNOWN:
            has_no_word = np.maximum.reduceat(tokens, bounds[:-1]) < FIRST_WORD
            blind += (len(guesses) + np.flatnonzero(has_no_word & (np.diff(bounds) > 1))).tolist()
        guesses += predictor.best(tokens, bounds[1:] - 1, *options)
    for row in blind:
        guesses[row] = []
    if blind:
        warn_of_unknown_history(state)
    return guesses


def _as_events(state: ForwardState, rows: list[Any]) -> tuple[list[Any], dict[int, np.ndarray]]:
    """The rows with whole names and no padding; and for each row that had padding, a flag for each
    token that stays."""
    if state.filler is None and not state.most_spaces:
        return rows, {}
    rows, flags = list(rows), {}
    for number, row in enumerate(rows):
        if isinstance(row, str):
            row = rows[number] = state.tokenize(row)
        if state.filler is None or not isinstance(row, Collection):
            continue
        if not (is_real := real_events(row, state.filler)).all():
            rows[number], flags[number] = list(compress(row, is_real)), is_real
    return rows, flags


def _spread(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The values at the flagged places, and zeros at the others."""
    spread = np.zeros((len(places), *values.shape[1:]), values.dtype)
    spread[places] = values
    return spread


def _batch_of(state: ForwardState, rows: list[Any], first_row: int) -> Batch:
    return Batch.of(state, _as_events(state, rows)[0], first_row)


def _batches(state: ForwardState, rows: list[Any]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of sequences with a boundary before and after each, and the boundaries' places."""
    vocabulary, splitter = state.vocabulary, state.settings.splitter
    for first in range(0, len(rows), BATCH_SEQUENCES):
        some = rows[first : first + BATCH_SEQUENCES]
        # `encode` would take the ends out, and one short history cannot spare the time.
        tokens = vocabulary._scan(some, splitter, first) + FIRST_WORD
        if tokens[tokens.argmin()] < UNKNOWN:
            vocabulary.encode(some, splitter, first)  # refuses tokens of the wrong type
            np.maximum(tokens, UNKNOWN, out=tokens)
        yield tokens, (tokens == BOUNDARY).nonzero()[0]


def _tokens_of(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    rows, offsets = np.full(len(batch.known), UNKNOWN, np.intc), batch.token_offsets
    rows[batch.known] = batch.ids + FIRST_WORD
    return np.insert(rows, offsets, BOUNDARY), offsets + np.arange(len(offsets))


def _surprises(state: ForwardState, tokens: np.ndarray, first: int) -> np.ndarray:
    """Of each token after position `first`."""
    positions = np.arange(first, len(tokens) - 1, dtype=np.int64)
    logs = state.predictor.log_chances(tokens, positions, state.settings.count_weight)
    return np.asarray(
        (tokens[first + 1 :] == UNKNOWN) * math.log(state.special_counts.unknown_kinds) - logs
    )


def _states(state: ForwardState, tokens: np.ndarray, positions: np.ndarray) -> np.ndarray:
    size, done = state.weights.size, 0
    states = np.empty((len(positions), size), np.float32)
    for some, contexts in state.predictor.contexts(tokens, positions):
        states[done : done + len(some)] = contexts[:, :size] / state.constants.scale
        done += len(some)
    return states


def _mean_states(state: ForwardState, tokens: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """For the sequences that end at `lasts`. One with no token gives zeros."""
    size, positions = state.weights.size, np.flatnonzero(tokens != BOUNDARY)
    sums = np.zeros((len(lasts), size))
    for some, contexts in state.predictor.contexts(tokens, positions):
        owners, starts = np.unique(lasts.searchsorted(some), return_index=True)
        sums[owners] += np.add.reduceat(contexts[:, :size], starts, dtype=np.float64)
    lengths = np.diff(lasts, prepend=-1) - 1
    return np.asarray(sums / (state.constants.scale * np.maximum(lengths, 1)[:, None]))
