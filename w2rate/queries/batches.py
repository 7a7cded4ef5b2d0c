"""Turns the sentences of a query into ids, a batch at a time and on all threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import UnknownWordsWarning, warn
from ..text.rows import listed_texts
from ..text.tokenizers import tokenize
from ..text.tokens import Token
from ..training.state import CorpusState
from ..util.threads import for_each

Sentence = str | Sequence[Token] | np.ndarray
Guesses = list[tuple[Any, float]]


@dataclass(frozen=True, eq=False)
class _Joined:
    """Sentences as tokens with their phrases joined, for the few whose spelling is needed."""

    state: CorpusState[Any]
    sentences: list[Any]

    def __len__(self) -> int:
        return len(self.sentences)

    def __getitem__(self, row: int) -> list[Any]:
        vocabulary, sentence = self.state.vocabulary, self.sentences[row]
        read = vocabulary.tokenize if isinstance(sentence, str) else vocabulary.joined
        return read(sentence, self.state.settings.splitter)


@dataclass(frozen=True, eq=False)
class Batch:
    """Sentence i's known words are ids[offsets[i]:offsets[i + 1]]."""

    sentences: list[Any] | _Joined
    ids: np.ndarray
    offsets: np.ndarray
    known: np.ndarray  # a flag for each token
    token_offsets: np.ndarray
    of_wv: Batch | None = None  # the same, with the pretrained words that only `wv` has

    @classmethod
    def of(cls, state: CorpusState[Any], sentences: list[Any], first_row: int = 0) -> Batch:
        ids, offsets = state.vocabulary.encode(sentences, state.settings.splitter, first_row)
        return cls.of_ids(
            _Joined(state, sentences) if state.vocabulary.phrases else sentences, ids, offsets
        )

    @classmethod
    def of_ids(cls, sentences: list[Any] | _Joined, ids: np.ndarray, offsets: np.ndarray) -> Batch:
        known = ids >= 0
        known_before = np.concatenate([np.zeros(1, np.int64), np.cumsum(known, dtype=np.int64)])
        return cls(sentences, ids[known], known_before[offsets], known, offsets)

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


def warn_of_unknown_history(state: CorpusState[Any]) -> None:
    warn(
        "the model knows no token of a history, so it has no guesses for it. Its own tokens are "
        f"such as {state.vocabulary.words[0]!r:.62}. An empty history gives the guesses for a "
        "stranger.",
        UnknownWordsWarning,
    )


def warn_of_no_known_word() -> None:
    warn(
        "the model knows none of these words, so the result says nothing about them. Give "
        "text in the case, and with the tokens, that it was trained on.",
        UnknownWordsWarning,
    )


def map_batches(
    state: CorpusState[Any],
    sentences: Any,
    work: Callable[[Batch], np.ndarray],
    size: int,
    quiet: bool = False,
    encode: Callable[[Any, list[Any], int], Batch] = Batch.of,
) -> np.ndarray:
    """`work`'s row for each sentence, or the row alone for one string."""
    any_known: list[bool] = []  # of each batch that has tokens

    def run(some: list[Any], first_row: int = 0) -> np.ndarray:
        batch = encode(state, some, first_row)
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
    if not quiet and any_known and not any(any_known):
        warn_of_no_known_word()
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
