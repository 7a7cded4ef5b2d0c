"""What every model that learns word vectors from a corpus shares."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .corpus import Corpus, check_source, is_one_pass
from .team import ALONE, Team
from .vectors import KeyedVectors

CALLBACK_EVENTS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")


class NotTrainedError(RuntimeError):
    """The model has learned nothing yet. It is no KeyError or AttributeError, which user code
    often swallows."""

    def __init__(self, message: str = "this model is not trained yet: call .train() first") -> None:
        super().__init__(message)


def one_source(**sources: Any) -> Any:
    """The corpus, whichever of its names it was given under; None if there is none."""
    given = {name: source for name, source in sources.items() if source is not None}
    if len(given) > 1:
        raise ValueError(f"give the corpus once, not as both {' and '.join(given)}")
    return next(iter(given.values()), None)


def checked_callbacks(callbacks: Iterable[Any] | None) -> tuple[Any, ...]:
    """Callbacks are objects with any of gensim's four methods, each taking the model."""
    if callbacks is not None and not isinstance(callbacks, Iterable):
        raise TypeError("callbacks must be a list: write callbacks=[callback]")
    listed = tuple(callbacks or ())
    for callback in listed:
        if isinstance(callback, type) or not any(hasattr(callback, e) for e in CALLBACK_EVENTS):
            raise TypeError(
                f"a callback is an instance with any of the methods {', '.join(CALLBACK_EVENTS)}, "
                f"not {callback!r}"
            )
    return listed


def notify(callbacks: Iterable[Any], event: str, model: Any) -> None:
    for callback in callbacks:
        if hasattr(callback, event):
            getattr(callback, event)(model)


class CorpusModel:
    """Holds a corpus until it is trained on, and passes the commonest queries on to `wv`.

    A subclass has `settings` (with tokenizer, encoding and threads) and `wv`. The corpus, the
    callbacks and the team belong to this process: they are neither saved nor pickled.
    """

    settings: Any
    _source: Any = None
    _corpus: Corpus | None = None
    _callbacks: tuple[Any, ...] = ()
    _progress: bool | None = None
    _team: Team = ALONE

    @property
    def wv(self) -> KeyedVectors:
        raise NotImplementedError

    def _hold(self, source: Any) -> None:
        """Keep the constructor's corpus. A generator or open file may not last, so read it now."""
        if source is None:
            return
        check_source(source)
        if is_one_pass(source):
            self._corpus = self._read(source, self._team)
        self._source = source

    def _join(self, team: Team) -> None:
        """Change teams. A corpus that was read for the old one is the wrong share."""
        if team != self._team:
            self._team, self._corpus = team, None
            if is_one_pass(self._source):
                self._source = None

    def _read(self, source: Any, team: Team = ALONE) -> Corpus:
        """The encoded source. The one that the model holds is read only once if it cannot be
        read again; any other may have changed since, and is read afresh."""
        if source is self._source and self._corpus is not None and is_one_pass(source):
            return self._corpus
        settings = self.settings
        return team.read(
            source,
            tokenizer=settings.tokenizer,
            encoding=settings.encoding,
            workers=settings.threads,
        )

    def _take_corpus(self, source: Any) -> Corpus:
        """The corpus to train on: `source`, or else the last one given."""
        if source is not None:
            self._corpus, self._source = self._read(source, self._team), source
        elif self._corpus is None:
            if self._source is None:
                raise ValueError(
                    "there is no corpus to train on (a saved model does not hold one): "
                    "pass sentences or a path, as in train(sentences)"
                )
            self._corpus = self._read(self._source, self._team)
        return self._corpus

    def __getstate__(self) -> dict[str, Any]:
        local = ("_source", "_corpus", "_callbacks", "_team")
        return {name: value for name, value in self.__dict__.items() if name not in local}

    def most_similar(self, *args: Any, **kwargs: Any) -> Any:
        """The same as `wv.most_similar`."""
        return self.wv.most_similar(*args, **kwargs)

    def similarity(self, w1: str, w2: str) -> float:
        """The same as `wv.similarity`."""
        return self.wv.similarity(w1, w2)

    def __getitem__(self, words: Any) -> np.ndarray:
        return self.wv[words]

    def __contains__(self, word: object) -> bool:
        return word in self.wv

    def __iter__(self) -> Any:
        raise TypeError(
            "a model is not iterable: train() returns the model and puts its counts in "
            "model.history; the words are in model.wv.index_to_key"
        )
