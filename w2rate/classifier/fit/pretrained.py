"""The word vectors that a classifier starts from."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...text.vocabulary import Vocabulary
from ...training.corpus_model import CorpusModel
from ...util.lengths import with_length
from ...vectors.given import given_vectors, read_model_or_vectors
from ...vectors.keyed import KeyedVectors
from ...word2rate import Word2Rate
from ...words.settings import Settings
from ...words.state import State
from ..settings import ClassifierSettings

# A longer input is learned from faster, and a longer row is changed less.
WORD_LENGTH = 3.0


@dataclass(frozen=True, eq=False)
class Pretrained:
    vectors: KeyedVectors
    vocabulary: Vocabulary
    corpus_settings: Any = None  # those of one of our models, which name its tokenizer
    state: State | None = None  # of a Word2Rate, for its chains

    @classmethod
    def of(cls, given: Any, settings: ClassifierSettings) -> "Pretrained":
        if isinstance(given, str | os.PathLike):
            given = read_model_or_vectors(given)
        check_suits(given, settings)
        if isinstance(given, Word2Rate):
            state = given._trained_state()
            assert isinstance(state, State)
            # A model that started from given vectors also has those words which its text lacked.
            wv, own = state.readout.wv, state.vocabulary
            if state.start:
                wv._require_in_place()
            words = wv.index_to_key if state.start else own.words
            known = Vocabulary(words, np.pad(own.counts, (0, len(words) - len(own))))
            return cls(wv, known, state.settings, state)
        vectors = given_vectors(given)
        check_suits(vectors, settings)
        known = Vocabulary(vectors.index_to_key, np.zeros(len(vectors), np.int64))
        return cls(vectors, known, given.settings if isinstance(given, CorpusModel) else None)

    def fill(self, table: np.ndarray, vocabulary: Vocabulary) -> None:
        """Start the words' rows. New words have a start only if the vectors have n-grams."""
        given, size = len(self.vocabulary), self.vectors.vector_size
        with_length(self.vectors._table()[:given], WORD_LENGTH, out=table[:given, :size])
        if self.state is None and (subwords := self.vectors._subwords):
            guessed = subwords.vectors(vocabulary.words[given:], size)
            with_length(guessed, WORD_LENGTH, out=table[given : len(vocabulary), :size])


def check_suits(given: Any, settings: ClassifierSettings) -> None:
    """What can be told of `pretrained=` with no file read and no vector made."""
    if given is None:
        if settings.chains:
            raise ValueError("chains=True needs a model to take them from: also give pretrained=")
        if settings.freeze:
            raise ValueError("freeze=True needs vectors to keep: also give pretrained=")
        return
    if isinstance(given, str | os.PathLike):
        return
    if not hasattr(given, "vector_size"):
        given_vectors(given)  # which says what it takes
    if settings.vector_size not in (None, given.vector_size):
        raise ValueError(
            f"vector_size={settings.vector_size} does not fit the pretrained model's "
            f"{given.vector_size}: leave it out"
        )
    if not isinstance(given, Word2Rate):
        if settings.chains:
            raise ValueError("chains=True needs a Word2Rate, and pretrained= has only word vectors")
    elif not isinstance(given.settings, Settings):
        raise ValueError("pretrained takes a model of words, not mode='forward': leave mode out")
    elif settings.chains and given._is_compact:
        raise ValueError("chains=True needs the original model: compact the classifier afterwards")
    elif settings.chains and not given.settings.parts[1]:
        raise ValueError(f"chains=True does not fit: mode={given.mode!r} has no chain")
