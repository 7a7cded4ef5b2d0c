"""Embeds texts, and ranks every document of the collection for a query."""

import reprlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import warn
from ..files.quantised import Table, dot_rows
from ..queries.batches import warn_of_no_known_word
from ..text.tokenizers import tokenize
from ..util.threads import for_each
from ..vectors.neighbours import best
from .counting import count_runs, sparse_rows
from .reading import Key, words_of
from .state import State
from .weights import pooled

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Hits = list[tuple[Key, float]]
SIGNALS = ("both", "vectors", "words")
_TEXTS_AT_ONCE, _SCORES_AT_ONCE = 2048, 1 << 23
_SAMPLE_STEP = 32


def count_texts(
    state: State, texts: list[Any], first_row: int
) -> tuple["csr_matrix", int, np.ndarray | None]:
    """A row of word counts for each text, the number of tokens, known or not, and what pretrained
    vectors add for unknown words. An unknown form of a known word counts as that word."""
    texts = [list(text) if isinstance(text, Iterator) else text for text in map(words_of, texts)]
    families, splitter = state.families, state.settings.splitter
    ids, offsets = state.vocabulary.encode(texts, splitter, first_row)
    unknown, parts, others = np.flatnonzero(ids < 0), state.readout.parts, {}
    for row in np.unique(offsets.searchsorted(unknown, "right") - 1).tolist():
        text, own = texts[row], ids[offsets[row] : offsets[row + 1]]
        tokens = tokenize(text, splitter) if isinstance(text, str) else list(text)
        own[own < 0] = [families.relative(tokens[place]) for place in np.flatnonzero(own < 0)]
        if parts:
            others[row] = [tokens[place] for place in np.flatnonzero(own < 0)]
    counts = count_runs(families.without_punctuation(ids), offsets, len(families.of_word))
    return counts, len(ids), parts.sums_of(others, len(texts)) if parts else None


def embed_texts(state: State, texts: list[Any]) -> np.ndarray:
    words = state.word_vectors
    vectors = np.empty((len(texts), words.shape[1]), np.float32)
    token_counts = []

    def fill(start: int) -> None:
        counts, tokens, more = count_texts(state, texts[start : start + _TEXTS_AT_ONCE], start)
        vectors[start : start + _TEXTS_AT_ONCE] = _pooled(counts, words, more)
        token_counts.append(tokens)

    for_each(fill, range(0, len(texts), _TEXTS_AT_ONCE), state.settings.threads)
    if any(token_counts) and not vectors.any():
        warn_of_no_known_word()
    return vectors


def _pooled(counts: "csr_matrix", words: Table, more: np.ndarray | None) -> np.ndarray:
    """Of quantised vectors, only those of the texts' words are widened."""
    if isinstance(words, np.ndarray):
        return pooled(counts, words, more)
    used, columns = np.unique(counts.indices, return_inverse=True)
    return pooled(sparse_rows(counts.data, columns, counts.indptr, len(used)), words[used], more)


def search_for(state: State, queries: list[Any], topn: int, by: str) -> list[Hits]:
    found: list[Hits] = []
    unknown = []
    for query, scores in zip(queries, _scores(state, queries, by), strict=True):
        if scores is None:
            found.append([])
            unknown.append(query)
            continue
        rows = _best(scores, topn) if topn else np.zeros(0, np.intp)
        if by == "words":
            rows = rows[scores[rows] > 0]
        keys = map(state.keys.__getitem__, rows.tolist())
        found.append(list(zip(keys, scores[rows].tolist(), strict=True)))
    if unknown:
        others = f", nor for {len(unknown) - 1:,} more of the queries" if unknown[1:] else ""
        warn(
            f"nothing was found for {reprlib.repr(unknown[0])}{others}: "
            "the collection has none of its words"
        )
    return found


def _scores(state: State, queries: list[Any], by: str) -> Iterator[np.ndarray | None]:
    """For each query, every document's score, or None if it has no known word."""
    step = max(1, min(_TEXTS_AT_ONCE, _SCORES_AT_ONCE // len(state.keys)))
    for start in range(0, len(queries), step):
        counts, _, more = count_texts(state, queries[start : start + step], start)
        if by != "words":
            cosines = dot_rows(_pooled(counts, state.word_vectors, more), state.readout.vectors)
            if state.readout.scales is not None:
                cosines *= state.readout.scales
        for row in range(counts.shape[0]):
            own = slice(*counts.indptr[row : row + 2])
            words = counts.indices[own]
            if not (len(words) or (by != "words" and more is not None and more[row].any())):
                yield None
            elif by == "vectors":
                yield cosines[row]
            else:
                scores = state.index.bm25(words, counts.data[own], state.families)
                if by == "both":
                    scores = _joined(cosines[row], scores, state.recipe.vector_share)
                if len(words):
                    _put_first(scores, state.index.holding_all(words))
                yield scores


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """The best of a sample are a bar that nearly every score fails, and that is quick to test."""
    sample = scores[::_SAMPLE_STEP]
    if len(sample) <= count:
        return best(scores, count)
    rows = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    return rows[best(scores[rows], count)]


def _joined(cosines: np.ndarray, matches: np.ndarray, vector_share: float) -> np.ndarray:
    """The mean of the two, each in standard deviations above its mean. It overwrites them."""
    for scores, share in ((cosines, vector_share), (matches, 1 - vector_share)):
        scores -= scores.mean()
        scores *= share / max(np.sqrt(scores @ scores / len(scores)), 1e-6)
    cosines += matches
    return cosines


def _put_first(scores: np.ndarray, rows: np.ndarray) -> None:
    """Raise these rows together, by as little as puts them ahead of all the others."""
    if len(rows):
        own, scores[rows] = scores[rows], -np.inf
        scores[rows] = own + max(scores.max() - own.min() + 1e-3, 0)
