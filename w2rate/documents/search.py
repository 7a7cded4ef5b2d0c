"""Embeds texts, and ranks the documents that a query may have."""

import reprlib
from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import UnknownWordsWarning, warn
from ..queries.batches import warn_of_no_known_word
from ..text.tokens import twin
from ..util.threads import for_each
from .encoder.encoder import Encoder
from .index.index import Index
from .index.matching import Term
from .index.ranking import Query, ranked
from .index.segment import Key
from .reading import words_of
from .state import State
from .tables import TEXTS_AT_ONCE, DocumentTables

Hits = list[tuple[Key, float]]
SIGNALS = ("both", "vectors", "words")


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
    candidates = None if among is None else _candidates(index, among)
    found: list[Hits] = []
    unknown = []
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        own = texts[start : start + TEXTS_AT_ONCE]
        for text, query in zip(own, _queries(state, tables, own, start, by), strict=True):
            if query is None or not len(index):
                unknown.append(text)
            if query is None or not (len(index) and topn):
                found.append([])
                continue
            rows, scores = ranked(index, query, state.recipe, by, topn, candidates)
            found.append(list(zip(index.keys_of(rows), scores.tolist(), strict=True)))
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
    known = index.remembered.setdefault("forms", {})
    for word in set(words[words >= 0].tolist()):
        if word not in known:
            own = families.matches([word])
            is_held = not state.changed or index.holder_count(own)
            known[word] = own if is_held else None
        if known[word] is not None:
            forms[word] = known[word]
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
            Term(count * families.weight(word), wider.get(word, forms[word]))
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
