"""What every model that learns word vectors from a corpus has in common."""

import copy
import difflib
import inspect
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from ..errors import NotTrainedError, warn
from ..files.local import FilePath, check_writable, refuse_overwriting, require_room
from ..files.names import local_files
from ..files.pickles import Contents
from ..files.tensor_file import Stored, write_file
from ..text.corpus import Corpus
from ..text.input_checks import check_corpus
from ..text.sources import check_source, is_one_pass
from ..text.vocabulary import Vocabulary
from ..util.checks import check_bool, check_float
from ..util.keyword_hints import advice_on
from ..vectors.given import given_vectors
from ..vectors.keyed import WORD_VECTOR_MODELS, KeyedVectors
from . import run_checks
from .callbacks import checked_callbacks, notify
from .checkpoints import finish_with_checkpoints
from .communicator import ALONE, Team, together
from .lifecycle import Model
from .loop import Job, Run
from .pretrained import PretrainedVectors
from .schedule import Epoch, Schedule, fingerprint, renew_fingerprint
from .settings import CorpusSettings
from .state import CorpusState
from .untrained import vocabulary_only

S = TypeVar("S", bound=CorpusState[Any])
_DECODING = ("encoding", "errors", "column")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of one call of `train`."""

    source: Any = None
    epochs: int | None = None
    start_alpha: float | None = None
    end_alpha: float | None = None
    callbacks: Iterable[Any] | None = None
    held_out: Any = None
    checkpoint: FilePath | None = None
    checkpoint_seconds: float = 600
    resume: bool = False
    total_examples: int | None = None
    total_words: int | None = None


class CorpusModel(Model, Generic[S]):
    """Holds a corpus until it is trained on, trains, and passes the commonest queries on to `wv`.

    A subclass supplies the four methods that are not implemented here. Its settings read as its
    attributes. The corpus, the callbacks and the team belong to this process alone.
    """

    _SETTINGS: ClassVar[type[CorpusSettings]]
    # The settings that leave the weights valid.
    _ADJUSTABLE: ClassVar[tuple[str, ...]] = ("epochs", "workers", "min_count", *_DECODING)
    _READING: ClassVar[tuple[str, ...]] = _DECODING  # those of them that change what is read
    _LEARN_NEW_WORDS: ClassVar[str] = "start afresh with fit()"
    _LOCAL = ("_source", "_corpus", "_callbacks", "_team")
    _NOT_PICKLED = (*Model._NOT_PICKLED, *_LOCAL, "settings")

    settings: Any
    _state: S | None = None
    _given: KeyedVectors | None = None  # pretrained vectors, until a trained state holds them
    _source: Any = None
    _corpus: Corpus | None = None
    _callbacks: tuple[Any, ...] = ()
    _progress: bool | None = None
    _team: Team = ALONE

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        WORD_VECTOR_MODELS.setdefault(cls._KIND, cls)

    def _new_schedule(self, request: Request) -> Schedule:
        """The epochs and rates of a run."""
        raise NotImplementedError

    def _new_state(self, corpus: Corpus) -> S:
        raise NotImplementedError

    def _stored_state(self, stored: Stored) -> S:
        raise NotImplementedError

    def _job(self, state: S, corpus: Corpus, schedule: Schedule, request: Request) -> Job:
        """The work of a run. The weights must be writable afterwards."""
        raise NotImplementedError

    def _check_corpus(self, corpus: Corpus) -> None:
        """Refuse one that cannot be learned from."""

    def _configure(self, arguments: dict[str, Any]) -> None:
        """The body of a constructor, given its `locals()`. A setting of None takes its default."""
        declared = inspect.signature(WORD_VECTOR_MODELS[self._KIND]).parameters
        chosen = {
            name: declared[name].default if arguments[name] is None else arguments[name]
            for name in self._SETTINGS.types()
        }
        self.settings = self._SETTINGS(**chosen)
        self.callbacks, self.progress = arguments["callbacks"], arguments["progress"]
        if arguments.get("pretrained") is not None:
            self._take_pretrained(arguments["pretrained"], chosen)
        elif chosen.get("freeze"):
            raise ValueError(
                "freeze=True keeps pretrained vectors as they are: give pretrained= too"
            )

    def _take_pretrained(self, pretrained: Any, chosen: dict[str, Any]) -> None:
        self.settings.check_for_pretrained()
        self._given = given_vectors(pretrained)
        size = self._given.vector_size
        if chosen["vector_size"] not in (None, size):
            raise ValueError(
                f"vector_size={chosen['vector_size']} does not fit the pretrained vectors, which "
                f"have {size} numbers: leave it out"
            )
        chosen["vector_size"] = size
        self.settings = self._SETTINGS(**chosen)

    def _new_start(self, vocabulary: Vocabulary) -> PretrainedVectors | None:
        """For a new state. Once there is one, it holds the given vectors."""
        state, given = self._state, self._given
        if given is None and state and state.start:
            given = state.start.given(state.vocabulary)
        return None if given is None else PretrainedVectors.of(given, vocabulary)

    # Training

    @together
    def fit(self, sentences: Any = None, y: None = None) -> Self:
        """Start afresh, with a new vocabulary and new weights. `y` is ignored."""
        with self._training():
            return self._train(Request(source=sentences), afresh=True)

    def _train(self, request: Request, afresh: bool = False) -> Self:
        """Call inside `_training`. Unless something is learned, the model stays as it was."""
        earlier, state = self._state, None if afresh else self._sound_state()
        given = request.callbacks
        callbacks = self._callbacks if given is None else checked_callbacks(given)
        seconds = check_float("checkpoint_seconds", request.checkpoint_seconds, 0, math.inf)
        schedule = self._new_schedule(request)
        self._check_request(request)
        corpus = self._take_corpus(request.source)
        self._check_corpus(corpus)
        schedule.corpus = fingerprint(corpus, self._team)
        renew_fingerprint(state.schedule if state else None, corpus, self._team)
        schedule.seed = [self.settings.seed, len(state.history) if state else 0]
        if request.resume:
            schedule = run_checks.resumed(state, schedule.corpus)
        elif request.start_alpha is None:
            run_checks.warn_of_restart(state, schedule)
        run_checks.warn_of_wrong_totals(corpus, request.total_examples, request.total_words)
        run_checks.warn_of_lost_edits(state)
        if state is None:
            state = self._new_state(corpus)
        elif not request.resume:
            run_checks.known_tokens(state, corpus, self._LEARN_NEW_WORDS)
        job = self._job(state, corpus, schedule, request)
        state.corpus_count, state.corpus_total_words = corpus.sentence_count, corpus.token_count
        if request.checkpoint is not None and self._team.leads:
            require_room(request.checkpoint, state.file_bytes())
        run = Run(state, job, schedule, self._progress, team=self._team)
        run.notify = lambda event: notify(callbacks, event, self)
        run.checkpoint_seconds = math.inf if request.checkpoint is None else seconds
        self._state = state
        try:
            finish_with_checkpoints(run, request.checkpoint, self._save_checkpoint)
        finally:
            if not (state.trained or state.divergence):
                self._state = earlier
            else:
                vars(self).pop("_given", None)
        return self

    def _check_request(self, request: Request) -> None:
        rates = request.epochs, request.start_alpha, request.end_alpha
        if check_bool("resume", request.resume) and rates != (None, None, None):
            raise ValueError("a resumed run keeps its own epochs and rates: leave them out")
        if request.checkpoint is not None and self._team.leads:
            check_writable(request.checkpoint)
            refuse_overwriting(request.checkpoint, self._source, request.source, request.held_out)
            if not request.resume:
                run_checks.warn_of_unfinished_run(request.checkpoint)

    def _save_checkpoint(self, path: FilePath) -> None:
        """Training waits for this, so the read-out is left for the run's last checkpoint."""
        state = self._trained_state()
        finished = bool(state.schedule and state.schedule.finished)
        write_file(path, self._KIND, *state.contents(read_out=finished))

    def _vocabulary(self, corpus: Corpus, old: Vocabulary | None = None) -> Vocabulary:
        """The words of `corpus` that the settings admit, after those of `old`."""
        check_corpus(corpus, self.settings.splitter)
        settings = self.settings
        return (old or Vocabulary((), ())).grown(
            corpus, settings.min_count, settings.max_final_vocab, settings.max_vocab_size
        )

    def _needed_words(self) -> dict[str, Any]:
        """The options that let `read_corpus` leave out words of no use to this model."""
        state = self._state
        if state and state.schedule and state.schedule.is_format_1 and not state.schedule.finished:
            return {}  # or the run could not recognise its corpus
        return {
            "min_count": self.settings.min_count,
            "max_final_vocab": self.settings.max_final_vocab,
            "known": state.vocabulary.has_counted if state else None,
        }

    def forget_rare_words(self) -> Self:
        """Keep no trace of the words that were left out. Their counts no longer carry over."""
        with self._training():
            if state := self._state:
                state.vocabulary = state.vocabulary.without_rare_words()
        return self

    def _sound_state(self) -> S | None:
        if self._state:
            self._state.require_sound()
        return self._state

    def _trained_state(self) -> S:
        state = self._sound_state()
        if state is None or not (state.trained or state.running):
            raise NotTrainedError
        return state

    @property
    def history(self) -> list[Epoch]:
        """A record per finished epoch, with `loss`, `words`, `samples`, `seconds` and
        `held_out_loss`."""
        return list(self._state.history) if self._state else []

    @property
    def corpus_count(self) -> int:
        """The sentences in the latest corpus."""
        return self._state.corpus_count if self._state else 0

    @property
    def corpus_total_words(self) -> int:
        """The tokens in the latest corpus."""
        return self._state.corpus_total_words if self._state else 0

    @property
    def callbacks(self) -> tuple[Any, ...]:
        """Those that `train` calls, unless it is given others."""
        return self._callbacks

    @callbacks.setter
    def callbacks(self, callbacks: Iterable[Any] | None) -> None:
        self._callbacks = checked_callbacks(callbacks)

    @property
    def progress(self) -> bool | None:
        """Whether training shows a bar. With None, a terminal gets one."""
        return self._progress

    @progress.setter
    def progress(self, show: bool | None) -> None:
        self._progress = None if show is None else check_bool("progress", show)

    # The corpus

    def _hold(self, source: Any) -> None:
        """Keep the constructor's corpus. A generator or open file may not last, so read it now."""
        if source is None:
            return
        check_source(source, self.settings.column)
        if is_one_pass(source):
            self._corpus = self._read(source, self._team)
        self._source = source

    def _join(self, team: Team) -> None:
        """Change teams. A corpus that was read for the old one is the wrong shard."""
        if team != self._team:
            self._team, self._corpus = team, None
            if is_one_pass(self._source):
                self._source = None

    def _read(self, source: Any, team: Team = ALONE) -> Corpus:
        """The encoded source. The one that the model holds is read only once if it cannot be
        read again; any other may have changed since, and is read afresh."""
        if source is self._source and self._corpus is not None and is_one_pass(source):
            return self._corpus
        return self._encode(source, team)

    def _encode(self, source: Any, team: Team) -> Corpus:
        return team.read(source, **self.settings.reading, **self._needed_words())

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

    def __repr__(self) -> str:
        state, facts = self._state, self._facts()
        status = "trained" if state and state.trained else "not trained"
        facts += [f"{len(state.vocabulary):,} words"] if state else []
        facts += ["compact" if self._is_compact else status]
        return f"{type(self).__name__}<{', '.join(facts)}>"

    def _facts(self) -> list[str]:
        """How the repr begins."""
        return [f"vector_size={self.settings.vector_size}"]

    # Files and copies

    def _contents(self) -> Contents:
        return (
            self._state.contents() if self._state else ({"settings": self.settings.as_dict()}, {})
        )

    def _compact_contents(self, max_words: int | None) -> Contents:
        return self._trained_state().compacted(max_words).contents()

    def _input_files(self) -> tuple[str, ...]:
        return (*self._files, *map(os.path.realpath, local_files(self._source)))

    def _restore(self, stored: Stored) -> None:
        with stored.describing():
            self.settings = self._SETTINGS(**stored.metadata["settings"])
        if stored.tensors:
            self._state = self._stored_state(stored)

    def _prepare_save(self, fname: FilePath) -> bool:
        if self._sound_state() is None:
            raise NotTrainedError
        refuse_overwriting(fname, self._source)
        return self._team.leads

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # training writes in place, so copies cannot share weights

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self).__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        vars(twin).update({name: getattr(self, name) for name in self._LOCAL})
        return twin

    # Settings as attributes

    def _adjust(self, **changes: Any) -> None:
        before, self.settings = self.settings, replace(self.settings, **changes)
        reads_otherwise = any(
            getattr(before, n) != getattr(self.settings, n) for n in self._READING
        )
        if self._corpus is not None and self._corpus.left_out:  # which may now be needed
            reads_otherwise |= self.settings.min_count < before.min_count
        if reads_otherwise and self._source is not None and not is_one_pass(self._source):
            self._corpus = None
        if self._state:
            self._state.settings = self.settings

    def __getattr__(self, name: str) -> Any:
        if name in self._SETTINGS.types():
            return self.settings.threads if name == "workers" else getattr(self.settings, name)
        of_wv = hasattr(KeyedVectors, name) and name[0] != "_"
        cure = f"use model.wv.{name}" if of_wv else advice_on(type(self), name)
        advice = f": {cure}" if cure else ""
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}{advice}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "wv":
            raise AttributeError(
                "wv is made from the model's weights and cannot be replaced. Use the other "
                "KeyedVectors on its own, or edit this one, as in model.wv[word] = vector."
            )
        if name == "mpi":
            raise AttributeError("mpi cannot be assigned: give it to the constructor or to train()")
        if name == "pretrained":  # no error, as earlier programs may keep a note of that name
            warn("training does not read model.pretrained: give pretrained= to the constructor")
        if name not in self._SETTINGS.types():
            close = name[0] != "_" and difflib.get_close_matches(name, self._ADJUSTABLE, 1, 0.85)
            if close:  # it would otherwise be ignored without a word
                raise AttributeError(f"there is no setting {name!r}: did you mean {close[0]}?")
            return super().__setattr__(name, value)
        if name not in self._ADJUSTABLE:
            raise AttributeError(f"{name} is fixed; only {', '.join(self._ADJUSTABLE)} can change")
        self._adjust(**{name: value})

    # Word vectors

    @property
    def wv(self) -> KeyedVectors:
        """The word vectors. After `build_vocab` alone it has the words but no vectors."""
        state = self._state
        if state and not (state.trained or state.running or state.divergence):
            return vocabulary_only(state.vocabulary, self.settings.vector_size)
        vectors: KeyedVectors = self._trained_state().readout.wv
        return vectors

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
