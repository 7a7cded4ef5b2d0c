"""Embeds texts, and ranks the documents that a query may have."""

import reprlib
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..errors import UnknownWordsWarning, warn
from ..queries.batches import warn_of_no_known_word
from ..text.tokens import twin
from ..util.threads import for_each
from ..vectors.neighbours import best
from .encoder.encoder import Encoder
from .index.index import Index
from .index.matching import Term, match
from .index.segment import Key
from .reading import words_of
from .state import State
from .tables import TEXTS_AT_ONCE, DocumentTables

Hits = list[tuple[Key, float]]
SIGNALS = ("both", "vectors", "words")
_SCORES_AT_ONCE, _SAMPLE_STEP = 1 << 23, 32
_FEW = 0.125  # of the rows: fewer candidates are read one by one, and more in a scan of all


class Query(NamedTuple):
    terms: list[Term]
    vector: np.ndarray


def embed_texts(encoder: Encoder, texts: list[Any], threads: int) -> np.ndarray:
    vectors = np.empty((len(texts), encoder.words.shape[1]), np.float32)
    token_counts = []

    def fill(start: int) -> None:
        tokens = encoder.read(list(map(words_of, texts[start : start + TEXTS_AT_ONCE])), start)
        bags = encoder.reader.bags(tokens.words, tokens.offsets)
        vectors[start : start + TEXTS_AT_ONCE] = encoder.vectors(bags, encoder.given_sums(tokens))
        token_counts.append(len(tokens.words))

    for_each(fill, range(0, len(texts), TEXTS_AT_ONCE), threads)
    if any(token_counts) and not vectors.any():
        warn_of_no_known_word()
    return vectors


def search_for(
    state: State, texts: list[Any], topn: int, by: str, among: list[Key] | None
) -> list[Hits]:
    tables = state.current()
    index = tables.index
    candidates = index.live_rows if among is None else _candidates(index, among)
    found: list[Hits] = []
    unknown = []
    for text, scores in zip(texts, _scores(state, tables, texts, by, candidates), strict=True):
        if scores is None:
            unknown.append(text)
        if scores is None or not (topn and len(scores)):
            found.append([])
            continue
        places = _best(scores, topn)
        if by == "words":
            places = places[scores[places] > 0]
        keys = index.keys_of(places if candidates is None else candidates[places])
        found.append(list(zip(keys, scores[places].tolist(), strict=True)))
    if unknown:
        others = f", nor for {len(unknown) - 1:,} more of the queries" if unknown[1:] else ""
        warn(
            f"nothing was found for {reprlib.repr(unknown[0])}{others}: "
            "the collection has none of its words",
            UnknownWordsWarning,
        )
    return found


def _candidates(index: Index, among: list[Key]) -> np.ndarray:
    """A key that is not there is passed over, as a user's table may be ahead of the model."""
    rows = index.rows_of(among)
    if not len(rows) and len(twins := index.rows_of([twin(key) for key in among[:100]])):  # type: ignore[misc]
        key = index.keys_of(twins[:1])[0]
        raise TypeError(
            f"among has {twin(key)!r}, but the document's key is {key!r}: convert the keys with "
            f"{type(key).__name__}()"
        )
    return rows


# What a query asks for


def _queries(
    state: State, tables: DocumentTables, texts: list[Any], first_row: int, by: str
) -> list[Query | None]:
    """None for one that matches nothing."""
    encoder, index = tables.encoder, tables.index
    families = encoder.families
    words, offsets, unknown = tokens = encoder.read(list(map(words_of, texts)), first_row)
    forms: dict[int, np.ndarray] = {}
    guesses: dict[int, np.ndarray] = {}
    if state.settings.analyser:
        readings = {token: _readings(tables, token) for token in set(unknown.values())}
        for place, token in list(unknown.items()):
            if readings[token]:
                words[place], guesses[place] = readings[token][0], families.matches(readings[token])
                del unknown[place]
    words = families.without_punctuation(words)
    for word in set(words[words >= 0].tolist()):
        own = families.matches([word])
        if not state.changed or index.holder_count(own):
            forms[word] = own
        elif word >= state.learned_words:  # it has gone with its documents
            words[words == word] = -1
    more = encoder.given_sums(tokens)
    vectors = encoder.vectors(encoder.reader.bags(words, offsets), more)
    queries: list[Query | None] = []
    for row, (start, stop) in enumerate(pairwise(offsets.tolist())):
        listed = words[start:stop].tolist()
        wider = {word: guesses[at] for at, word in enumerate(listed, start) if at in guesses}
        uses = sorted(Counter(filter(forms.__contains__, listed)).items())
        terms = [
            Term(word, count * families.weight(word), wider.get(word, forms[word]))
            for word, count in uses
        ]
        is_given = by != "words" and more is not None and more[row].any()
        queries.append(Query(terms, vectors[row]) if terms or is_given else None)
    return queries


def _readings(tables: DocumentTables, token: Any) -> list[int]:
    """The words that an unknown one may stand for, the commonest first."""
    encoder, size = tables.encoder, tables.encoder.size
    groups = [encoder.families.variants(token)]
    is_given = encoder.parts is not None and token in encoder.parts.wv
    if encoder.families.rules.endings is not None and not (groups[0] or is_given):
        groups = encoder.speller.near(token)
    for words in groups:
        holders = {
            word: tables.index.holder_count(np.array([word])) for word in words if word < size
        }
        if held := sorted(filter(holders.get, holders), key=lambda word: (-holders[word], word)):
            return held
    return []


# Scoring the candidates


def _scores(
    state: State, tables: DocumentTables, texts: list[Any], by: str, candidates: np.ndarray | None
) -> Iterator[np.ndarray | None]:
    """For each text, the scores of the candidates, or of every row, or None if nothing matches."""
    index, share = tables.index, state.recipe.vector_share
    step = max(1, min(TEXTS_AT_ONCE, _SCORES_AT_ONCE // max(index.firsts[-1], 1)))
    is_few = candidates is not None and len(candidates) < _FEW * index.firsts[-1]
    units = index.units(candidates) if candidates is not None and is_few and by != "words" else None
    for start in range(0, len(texts), step):
        queries = _queries(state, tables, texts[start : start + step], start, by)
        vectors = np.array([query.vector for query in queries if query])
        if by != "words" and len(vectors):
            cosines = iter(index.cosines(vectors) if units is None else vectors @ units.T)
        for query in queries:
            if query is None or not len(index):
                yield None
                continue
            if by != "words":
                near = next(cosines)
                if by == "both" and units is not None:
                    mean, covariance = index.moments
                    _standardise(
                        near, query.vector @ mean, query.vector @ covariance @ query.vector, share
                    )
                elif by == "both":
                    _standardise(near, *_mean_and_variance(near, index.live_rows), share)
                near = near if units is not None else _taken(near, candidates)
            if by == "vectors":
                yield near
                continue
            scores, whole = match(index, query.terms, state.recipe)
            if by == "both":
                _standardise(scores, *_mean_and_variance(scores, index.live_rows), 1 - share)
            scores = _taken(scores, candidates)
            if by == "both":
                scores += near
            _put_first(scores, whole if candidates is None else _places(whole, candidates))
            yield scores


def _taken(scores: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    return scores if rows is None else scores[rows]


def _places(rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Among the candidates, of those rows that are such."""
    places = candidates.searchsorted(rows)
    return places[np.append(candidates, -1)[places] == rows]


def _mean_and_variance(scores: np.ndarray, rows: np.ndarray | None) -> tuple[float, float]:
    scores = _taken(scores, rows)
    centred = scores - (mean := scores.mean())
    return mean, centred @ centred / len(scores)


def _standardise(scores: np.ndarray, mean: float, variance: float, share: float) -> None:
    """To standard deviations above the whole collection's mean, so that a restricted search
    keeps the order of a full one."""
    scores -= np.float32(mean)
    scores *= np.float32(share / max(variance, 1e-12) ** 0.5)


def _put_first(scores: np.ndarray, rows: np.ndarray) -> None:
    """Raise these rows together, by as little as puts them ahead of all the others."""
    if len(rows):
        own, scores[rows] = scores[rows], -np.inf
        scores[rows] = own + max(scores.max() - own.min() + 1e-3, 0)


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """The best of a sample are a bar that nearly every score fails, and that is quick to test."""
    sample = scores[::_SAMPLE_STEP]
    if len(sample) <= count:
        return best(scores, count)
    rows = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
    return rows[best(scores[rows], count)]
