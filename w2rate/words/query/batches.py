"""Turns the sentences of a query into ids, a batch at a time and on all threads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ...errors import warn
from ...text.rows import listed_texts
from ...text.tokenizers import tokenize
from ...text.tokens import Token
from ...training.state import CorpusState
from ...util.threads import for_each
from ..pretrained import BagWords
from ..readout import WordTables
from ._chains import Chains

if TYPE_CHECKING:
    from ..state import State

Sentence = str | Sequence[Token] | np.ndarray
Guesses = list[tuple[Any, float]]
T = TypeVar("T")

_SINGLE_LENGTH = 4096


@dataclass(frozen=True, eq=False)
class Batch:
    """Sentence i's known words are ids[offsets[i]:offsets[i + 1]]."""

    sentences: list[Any]
    ids: np.ndarray
    offsets: np.ndarray
    known: np.ndarray  # a flag for each token
    token_offsets: np.ndarray
    of_wv: Batch | None = None  # the same, with the pretrained words that only `wv` has

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def unknown_tokens(self, tokenizer: str) -> tuple[list[str], np.ndarray]:
        """The unknown tokens in order, and the sentence of each."""
        places = np.flatnonzero(~self.known)
        rows = np.searchsorted(self.token_offsets, places, side="right") - 1
        tokens = {}
        for row in np.unique(rows).tolist():
            sentence = self.sentences[row]
            tokens[row] = tokenize(sentence, tokenizer) if isinstance(sentence, str) else sentence
        within = (places - self.token_offsets[rows]).tolist()
        return [tokens[row][k] for row, k in zip(rows.tolist(), within, strict=True)], rows


def encode(state: CorpusState[Any], sentences: list[Any], first_row: int = 0) -> Batch:
    if state.settings.bucket or state.start:  # unknown tokens will be looked up again, by position
        sentences = [_rereadable(sentence) for sentence in sentences]
    ids, offsets = state.vocabulary.encode(sentences, state.settings.splitter, first_row)
    return _batch(sentences, ids, offsets)


def _batch(sentences: list[Any], ids: np.ndarray, offsets: np.ndarray) -> Batch:
    known = ids >= 0
    known_before = np.concatenate([np.zeros(1, np.int64), np.cumsum(known, dtype=np.int64)])
    return Batch(sentences, ids[known], known_before[offsets], known, offsets)


def with_given_words(state: Any, batch: Batch) -> Batch:
    if not state.start or batch.known.all():
        return batch
    tokens, finder = batch.unknown_tokens(state.settings.splitter)[0], kept(state, BagWords).finder
    ids = np.empty(len(batch.known), np.int32)
    ids[batch.known], ids[~batch.known] = batch.ids, [finder.row(token) for token in tokens]
    return replace(batch, of_wv=_batch(batch.sentences, ids, batch.token_offsets))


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


def map_batches(
    state: CorpusState[Any],
    sentences: Any,
    work: Callable[[Batch], np.ndarray],
    size: int,
    quiet: bool = False,
    given_words: bool = False,
) -> np.ndarray:
    """`work`'s row for each sentence, or the row alone for one string."""
    any_known: list[bool] = []  # of each batch that has tokens

    def run(some: list[Any], first_row: int = 0) -> np.ndarray:
        batch = encode(state, some, first_row)
        batch = with_given_words(state, batch) if given_words else batch
        if len(batch.known):
            any_known.append(len((batch.of_wv or batch).ids) > 0)
        with np.errstate(over="ignore", invalid="ignore"):
            return require_finite(state, work(batch), batch.lengths)

    rows, is_one = listed_texts(sentences)
    if len(rows) <= size:
        result = np.ascontiguousarray(run(rows), np.float32)
    else:
        result = np.empty((len(rows), *run([]).shape[1:]), np.float32)

        def fill(start: int) -> None:
            result[start : start + size] = run(rows[start : start + size], start)

        for_each(fill, range(0, len(rows), size), state.settings.threads)
    has_ngrams = state.settings.bucket or (given_words and state.readout.wv._subwords)
    if not quiet and any_known and not any(any_known) and not has_ngrams:
        warn(
            "the model knows none of these words, so the result says nothing about them. Give "
            "text in the case, and with the tokens, that it was trained on."
        )
    return np.asarray(result[0]) if is_one else result


def require_finite(state: CorpusState[Any], rows: np.ndarray, lengths: ArrayLike) -> np.ndarray:
    """`rows`, which come from sentences of these lengths. A product of free matrices can grow
    without bound."""
    if not np.isfinite(rows).all():
        spoilt = ~np.isfinite(rows).reshape(len(rows), -1).all(axis=1)
        longest = np.broadcast_to(lengths, len(rows))[spoilt].max()
        raise OverflowError(
            f"mode={state.settings.mode!r} overflows on a sentence of {longest:,} words: "
            "split the text into shorter sentences"
        )
    return rows


def _rereadable(sentence: Any) -> Any:
    if isinstance(sentence, str | bytes | Mapping) or not isinstance(sentence, Iterable):
        return sentence
    return list(sentence)
