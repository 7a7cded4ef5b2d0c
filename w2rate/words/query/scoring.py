"""Words in their contexts: token vectors, sentence scores and guesses for a gap."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...queries.batches import Batch, Guesses, Sentence, require_finite, warn_of_unknown_history
from ...text.rows import listed_texts
from ...util.lengths import with_length
from ...vectors.neighbours import best
from ..state import State
from ._embed import expected_bags
from ._score import Scorer
from .batches import bag_weights, chains_of, encode, kept, map_sentences, single, with_given_words
from .inputs import ScoredBag

BATCH_SENTENCES = 256


def embed_tokens(state: State, sentence: Sentence) -> np.ndarray:
    """Rows of [word and its neighbours | chain states before it | chain states after it]."""
    readout, layout = state.readout, state.weights.layout
    batch = encode(state, [sentence])
    size, tokens = state.settings.vector_size, len(batch.known)
    words, own = with_given_words(state, batch).of_wv or batch, np.zeros((tokens, size), np.float32)
    own[words.known] = readout.wv._table()[words.ids]
    if readout.wv._subwords is not None:
        unknown, _ = words.unknown_tokens(state.settings.splitter)
        unseen = readout.wv._subwords.vectors(unknown, size)
        own[~words.known] = with_length(unseen) if state.start else unseen  # see BagWords
    weights = np.ones(tokens, np.float32)
    weights[words.known] = bag_weights(state).word_weights[words.ids]
    positions = np.arange(tokens, dtype=np.int32)
    reach = 2 * state.settings.window
    around = expected_bags(own, weights, positions, reach, True, reach)
    in_context = with_length(own) + with_length(around, state.constants.neighbour_weight)
    parts = [with_length(in_context, state.constants.token_length)]
    if layout.chain:
        gaps = chains_of(state).trace(batch.ids) - layout.start()
        # An unknown word is the identity, so it has one gap on both sides.
        after = np.cumsum(batch.known)
        for gap in (after - batch.known, after):
            parts.append(gaps[gap].reshape(tokens, layout.directions * layout.chain_size))
    return require_finite(state, np.concatenate(parts, axis=1, dtype=np.float32), len(batch.ids))


def score(state: State, sentences: str | Iterable[Sentence]) -> Any:
    """The mean over tokens of log(P(word | context) / P(word)). See `unknown_gain` too."""
    if (one := single(state, sentences, _scorer)) and (mean := one[0].mean(one[1])) is not None:
        return mean

    def work(batch: Batch) -> np.ndarray:
        scorer, tokens = _scorer(state), np.diff(batch.token_offsets)
        totals = scorer.totals(batch.ids, batch.offsets)
        totals += scorer.unknown_gain * (tokens - batch.lengths)
        return np.asarray(totals / np.maximum(tokens, 1))

    scores = map_sentences(state, sentences, work, BATCH_SENTENCES)
    return scores if scores.ndim else float(scores)


def predict_next(state: State, histories: Any, topn: int, exclude_seen: bool) -> Any:
    rows, is_one = listed_texts(histories)
    batches = [encode(state, [row], number) for number, row in enumerate(rows)]
    blind = [len(batch.known) and not len(batch.ids) for batch in batches]
    if any(blind):
        warn_of_unknown_history(state)
    guesses = [
        [] if is_blind else _guesses(state, batch, topn, exclude_seen)
        for batch, is_blind in zip(batches, blind, strict=True)
    ]
    return guesses[0] if is_one else guesses


def predict(state: State, left: Sentence, right: Sentence | None, topn: int) -> Guesses:
    return _guesses(state, encode(state, [left] if right is None else [left, right]), topn)


def _guesses(state: State, batch: Batch, topn: int, exclude_seen: bool = False) -> Guesses:
    """For the gap after the batch's first sentence. Its second, if any, is the right side."""
    gap, layout = int(batch.offsets[1]), state.weights.layout
    ids = np.insert(batch.ids, gap, 0)  # any word will do: none is in its own context
    context = kept(state, _scorer).context_at(ids, gap)
    if len(batch.sentences) == 1:  # the backward chain has read the end, which need not come yet
        context[layout.chain_columns()[layout.chain_size :]] = 0
    with np.errstate(over="ignore", invalid="ignore"):
        gains = require_finite(state, _gains_of_all(state, context), len(batch.ids))
    logs = gains + np.log(np.maximum(state.vocabulary.counts, 1))
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    if exclude_seen:
        chances[batch.ids] = -1
    found = best(chances, topn).tolist() if topn else []
    return [(state.vocabulary.words[at], float(chances[at])) for at in found if chances[at] >= 0]


def _scorer(state: State) -> Scorer:
    settings, readout, layout = state.settings, state.readout, state.weights.layout
    even_reach = state.constants.even_reach
    chain_window = min(settings.chain_window or settings.window, state.constants.longest_chain)
    if settings.shrink_windows and settings.chain_window is None:
        chain_window = min(chain_window, even_reach)  # training seldom reached further
    reach = {
        "bag": settings.window,
        "chain": chain_window,
        "even": even_reach,
        "shrink": settings.shrink_windows,
        "split": settings.split,
        "skip_gram": settings.sg,
    }
    bag = None
    if layout.bag:
        bag = ScoredBag(readout.bag_vectors, readout.keep_chances, layout.bag_size)
    return Scorer(
        reach=reach,
        targets=state.weights.targets,
        bias=layout.bias,
        offsets=readout.score_offsets,
        unknown_gain=readout.unknown_gain,
        paths=readout.paths,
        bag=bag,
        chains=chains_of(state) if layout.chain else None,
    )


def _gains_of_all(state: State, context: np.ndarray) -> np.ndarray:
    """log(P(word | context) / P(word)) for every word."""
    logs, paths = (state.weights.targets @ context).astype(np.float64), state.readout.paths
    if paths is not None:
        steps = -np.logaddexp(0, -paths.signs * logs[paths.nodes])
        logs = np.add.reduceat(steps, paths.offsets[:-1])
    return np.asarray(logs + state.readout.score_offsets)
