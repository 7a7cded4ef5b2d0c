"""A query's sentences as the window modes read them, and the compiled queries that they keep."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ...queries.batches import Batch, map_batches
from ..pretrained import BagWords
from ..readout import WordTables
from ..state import State
from ._chains import Chains

T = TypeVar("T")

_SINGLE_LENGTH = 4096


def encode(state: State, sentences: list[Any], first_row: int = 0) -> Batch:
    if state.settings.bucket or state.start:  # unknown tokens will be looked up again, by position
        sentences = [_rereadable(sentence) for sentence in sentences]
    return Batch.of(state, sentences, first_row)


def with_given_words(state: Any, batch: Batch) -> Batch:
    if not state.start or batch.known.all():
        return batch
    tokens, finder = batch.unknown_tokens(state.settings.splitter)[0], kept(state, BagWords).finder
    ids = np.empty(len(batch.known), np.int32)
    ids[batch.known], ids[~batch.known] = batch.ids, [finder.row(token) for token in tokens]
    return replace(batch, of_wv=Batch.of_ids(batch.sentences, ids, batch.token_offsets))


def bag_weights(state: State) -> WordTables | BagWords:
    return kept(state, BagWords) if state.start else state.readout


def kept(state: State, make: Callable[[State], T]) -> T:
    """`make(state)`, which is made again only if the read-out is new or `wv` was edited."""
    readout = state.readout
    edits, made = readout.compiled.get(make, (None, None))
    if edits != readout.wv._edits:
        _, made = readout.compiled[make] = readout.wv._edits, make(state)
    return made


def chains_of(state: State, targets: np.ndarray | None = None) -> Chains:
    weights, layout = state.weights, state.weights.layout
    assert weights.matrices is not None
    shape, first = layout.chain_shape(), layout.first_record()
    return Chains(weights.matrices, weights.matrix_rows, shape, first, targets)


def single(state: State, sentence: Any, make: Callable[[State], T]) -> tuple[T, np.ndarray] | None:
    """For one short string, a kept `make(state)` and the string's ids. That spares it a batch,
    whose set-up costs many times what its words do."""
    if type(sentence) is not str or len(sentence) > _SINGLE_LENGTH:
        return None
    try:
        return kept(state, make), state.vocabulary.encode_one(sentence, state.settings.splitter)
    except UnicodeEncodeError:  # a batch explains it
        return None


def map_sentences(
    state: State,
    sentences: Any,
    work: Callable[[Batch], np.ndarray],
    size: int,
    quiet: bool = False,
    given_words: bool = False,
) -> np.ndarray:
    """`map_batches`, with the words that only `wv` has, if `given_words`."""

    def encoded(state: State, some: list[Any], first_row: int) -> Batch:
        batch = encode(state, some, first_row)
        return with_given_words(state, batch) if given_words else batch

    has_ngrams = state.settings.bucket or (given_words and state.readout.wv._subwords)
    return map_batches(state, sentences, work, size, quiet or bool(has_ngrams), encoded)


def _rereadable(sentence: Any) -> Any:
    if isinstance(sentence, str | bytes | Mapping) or not isinstance(sentence, Iterable):
        return sentence
    return list(sentence)
