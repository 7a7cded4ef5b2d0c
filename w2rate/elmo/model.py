"""ELMo: vectors for words in their context, from a deep two-way language model."""

import logging
import math
import sys
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from ..files.local import FilePath
from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.rows import listed_texts
from ..training.corpus_model import CorpusModel
from ..training.run_checks import one_source, require_sentences
from ..training.schedule import Schedule
from ..training.trainable import Request
from ..util.checks import check_float, check_int
from ..util.keyword_hints import hints_keywords
from ..util.progress import logger
from . import backend, queries
from .job import BatchJob
from .queries import Layer
from .settings import NEW_TEXT_RATE, ELMoSettings, default_epochs
from .state import State

_LONG_WAIT = 60  # seconds


class ELMo(CorpusModel[State]):
    """A vector for each token from its sentence and its spelling, after Peters et al. (2018).

    The constructor never trains: call `train()`, which needs the extra `elmo` (JAX). A saved
    model answers with NumPy alone. `corpus_file`, `max_final_vocab`, `max_vocab_size`, `seed`,
    `tokenizer`, `encoding`, `errors`, `column`, `callbacks` and `progress` are as for `Word2Rate`.
    There is no `held_out`, MPI or `compact`. `wv` holds the softmax's rows, and editing it changes
    no other answer.

    Args:
        sentences: Any corpus that `Word2Rate` takes.
        vector_size: Of a word, and of an LSTM's output.
        hidden_size: Cells in an LSTM.
        layers: LSTMs in each direction; at most 8.
        filters: Of the character CNN.
        negative: Other words that a batch scores.
        min_count: A rarer word is read by its spelling, and predicted as "any other word".
        epochs: By default as many as read about 16M tokens, from 1 to 10.
        alpha: The peak rate. A further run on another corpus takes half, unless it is given
            `start_alpha`.
        workers: At most 4 are used. With 1, a run repeats exactly.
    """

    _KIND = "elmo"
    _SETTINGS = ELMoSettings
    _ADJUSTABLE = ("alpha", "negative", *CorpusModel._ADJUSTABLE)

    settings: ELMoSettings

    @hints_keywords
    def __init__(
        self,
        sentences: Any = None,
        *,
        corpus_file: FilePath | None = None,
        vector_size: int = ELMoSettings.vector_size,
        hidden_size: int = ELMoSettings.hidden_size,
        layers: int = ELMoSettings.layers,
        filters: int = ELMoSettings.filters,
        negative: int = ELMoSettings.negative,
        min_count: int = ELMoSettings.min_count,
        max_final_vocab: int | None = None,
        max_vocab_size: int | None = None,
        epochs: int | None = None,
        alpha: float = ELMoSettings.alpha,
        workers: int | None = None,
        seed: int = ELMoSettings.seed,
        tokenizer: str | None = None,
        encoding: str = ELMoSettings.encoding,
        errors: str = ELMoSettings.errors,
        column: str | int | None = None,
        callbacks: Iterable[Any] = (),
        progress: bool | None = None,
    ) -> None:
        settings = ELMoSettings.of(
            vector_size=vector_size,
            hidden_size=hidden_size,
            layers=layers,
            filters=filters,
            negative=negative,
            min_count=min_count,
            max_final_vocab=max_final_vocab,
            max_vocab_size=max_vocab_size,
            epochs=epochs,
            alpha=alpha,
            workers=workers,
            seed=seed,
            tokenizer=tokenizer,
            encoding=encoding,
            errors=errors,
            column=column,
        )
        self._configure(settings, callbacks, progress)
        self._hold(one_source(sentences=sentences, corpus_file=corpus_file))

    @hints_keywords
    def train(
        self,
        sentences: Any = None,
        *,
        corpus_file: FilePath | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        callbacks: Iterable[Any] | None = None,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 600,
        resume: bool = False,
    ) -> Self:
        """Train from the present weights, on `sentences` or else on the last corpus given.

        The arguments hold for this call only, and mean what they do in `Word2Rate.train`. Further
        training adds new words, but keeps the alphabet. A process that was forked after training
        refuses to train, as JAX would hang: use `spawn`.
        """
        request = Request(
            source=one_source(sentences=sentences, corpus_file=corpus_file),
            epochs=epochs,
            start_alpha=start_alpha,
            callbacks=callbacks,
            checkpoint=checkpoint,
            checkpoint_seconds=checkpoint_seconds,
            resume=resume,
        )
        with self._training():
            return self._train(request)

    def embed_tokens(self, sentence: Any, layer: Layer = None) -> np.ndarray:
        """A float32 row for each token, known or not.

        Args:
            sentence: A string or a list of tokens.
            layer: 0 for the word alone, 1 and up (or -1) for an LSTM's output, a list with a weight
                for each layer, None for their mean, or "all" for the layers end to end. A layer
                has `2 * vector_size` numbers: the forward direction's, then the backward's.
        """
        return self.embed_tokens_many([sentence], layer)[0]

    def embed_tokens_many(self, sentences: Iterable[Any], layer: Layer = None) -> list[np.ndarray]:
        """`embed_tokens` of each sentence, several times as fast as a loop."""
        return queries.embed_tokens(self._trained_state(), listed_texts(sentences)[0], layer)

    def embed(self, sentences: Any, layer: Layer = None) -> np.ndarray:
        """The mean of `embed_tokens` for each sentence, or one vector for one string."""
        return queries.embed(self._trained_state(), sentences, layer)

    def score(self, sentences: Any) -> Any:
        """The mean over tokens and directions of log(P(word | context) / P(word)).

        Higher is more natural, and an unknown token counts as a very bad fit. One string gives one
        float. It uses the full softmax, so its cost grows with the vocabulary.
        """
        return queries.score(self._trained_state(), sentences)

    def surprise(self, sentences: Any) -> Any:
        """For each sentence, an array of -log P of each token and of the end, read forwards.

        Unknown tokens share one probability. One string gives one array.
        """
        return queries.surprise(self._trained_state(), sentences)

    def _new_schedule(self, request: Request) -> Schedule:
        """With 0 epochs, if the corpus is to decide."""
        epochs = self.settings.epochs if request.epochs is None else request.epochs
        alpha = self.settings.alpha if request.start_alpha is None else request.start_alpha
        share = check_float("start_alpha", alpha, 0, above=True) / self.settings.alpha
        return Schedule(0 if epochs is None else check_int("epochs", epochs, 1), share, 0.0)

    def _checked_request(self, request: Request) -> Request:
        backend.load()  # before a long corpus is read
        return super()._checked_request(request)

    def _check_corpus(self, corpus: Corpus) -> None:
        require_sentences(corpus)

    def _new_state(self, corpus: Corpus) -> State:
        return State.new(self.settings, self._vocabulary(corpus), corpus)

    def _grown(self, state: State, corpus: Corpus) -> State:
        return state.grown(self._vocabulary(corpus, state.vocabulary), corpus)

    def _later_rate(self, same_corpus: bool) -> float:
        return 1 if same_corpus else NEW_TEXT_RATE

    def _stored_state(self, stored: Stored) -> State:
        return State.from_stored(self.settings, stored)

    def _job(self, state: State, corpus: Corpus, schedule: Schedule, request: Request) -> BatchJob:
        schedule.epochs = schedule.epochs or default_epochs(corpus.token_count)
        state.make_writable()
        return BatchJob(state, corpus, self._announce)

    def _announce(self, seconds: float) -> None:
        """A long wait is told even with neither a log nor a terminal, as in a notebook."""
        message = f"training will take about {_duration(seconds)}"
        logger.info(message)
        shown = self.progress or (self.progress is None and seconds >= _LONG_WAIT)
        if shown and sys.stderr and not logger.isEnabledFor(logging.INFO):
            tqdm.write(f"w2rate: {message}", sys.stderr)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
