"""What a window mode answers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...queries.batches import Guesses, Sentence
from ...queries.poolings import Pooling
from ..state import State
from . import markov, pooling, scoring


class WordQueries(NamedTuple):
    state: State

    def embed(self, sentences: str | Iterable[Sentence], poolings: Pooling) -> np.ndarray:
        return pooling.embed(self.state, sentences, poolings)

    def embed_tokens(self, sentence: Sentence) -> np.ndarray:
        return scoring.embed_tokens(self.state, sentence)

    def score(self, sentences: str | Iterable[Sentence]) -> Any:
        return scoring.score(self.state, sentences)

    def predict(self, left: Sentence, right: Sentence | None, topn: int) -> Guesses:
        return scoring.predict(self.state, left, right, topn)

    def predict_next(self, histories: Any, topn: int, exclude_seen: bool) -> Any:
        return scoring.predict_next(self.state, histories, topn, exclude_seen)

    def rate_matrix(self, word: str) -> np.ndarray:
        return markov.rate_matrix(self.state, word)

    def distribution(self, tokens: Sentence) -> np.ndarray:
        return markov.distribution(self.state, tokens)

    def state_words(self, topn: int) -> list[list[str]]:
        return markov.state_words(self.state, topn)
