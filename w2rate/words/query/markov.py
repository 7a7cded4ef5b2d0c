"""A model's words and sentences as Markov chains."""

from typing import Any

import numpy as np

from ...files.quantised import Quantised
from ...queries.batches import Sentence
from ..compositions import rate_rows
from ..state import State
from ._embed import sum_rows
from .batches import chains_of, encode


def rate_matrix(state: State, word: str) -> np.ndarray:
    return np.asarray(_generator(state, word) / state.settings.epsilon)


def distribution(state: State, tokens: Sentence) -> np.ndarray:
    batch, readout = encode(state, [tokens]), state.readout
    if _is_chain(state):
        moved = chains_of(state).final(batch.ids, batch.offsets)[0, 0]
    else:
        sums = sum_rows(readout.bag_vectors, readout.even_weights, batch.ids, batch.offsets)
        moved = 1 + sums[0, : state.settings.vector_size]
        if isinstance(readout.bag_vectors, Quantised):  # whose rows no longer sum to 0
            moved += 1 - moved.mean()
    return np.asarray(moved.astype(np.float64) / len(moved))


def state_words(state: State, topn: int) -> list[list[str]]:
    common = np.argsort(-state.vocabulary.counts, kind="stable")[: state.constants.state_word_pool]
    if _is_chain(state):
        rows = _forward_rates(state, common)
        drifts = rows[:, :-1].sum(axis=2) - rows[:, -1]
    else:
        drifts = state.readout.bag_vectors[common, : state.settings.vector_size]
    best = common[np.argsort(-drifts.T, axis=1, kind="stable")[:, :topn]]
    return [[state.vocabulary.words[word] for word in words] for words in best.tolist()]


def _is_chain(state: State) -> bool:
    """Whether the rate matrices are the chain's, as against those of fos."""
    if state.settings.epsilon is None:
        raise ValueError(
            f"mode={state.settings.mode!r} has no rate matrices: use fos, fop, sos or bifop"
        )
    chain = state.weights.layout.chain
    return bool(chain and chain.has_rates)


def _forward_rates(state: State, words: Any) -> np.ndarray:
    """As (word, d + 1, d): the off-diagonal rates, then the outflows."""
    matrices = chains_of(state).forward_matrices(np.asarray(words, np.int32))
    return rate_rows(matrices[:, None], state.weights.layout.chain_size)[:, 0]


def _generator(state: State, word: str) -> np.ndarray:
    """A = epsilon * Q, in float64."""
    is_chain = _is_chain(state)
    index = state.vocabulary.row(word, state.settings.splitter)
    if is_chain:
        rates = _forward_rates(state, [index])[0, :-1].astype(np.float64)
    else:
        # fos stores only u = A p. The rates A_ij = u_i - min(u) are one A that gives it.
        size = state.settings.vector_size
        moved = state.readout.bag_vectors[index, :size].astype(np.float64) / size
        rates = (moved - moved.min())[:, None] * (1 - np.eye(size))
    return np.asarray(rates - np.diag(rates.sum(axis=0)))
