"""What every model that learns word vectors from a corpus has in common."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ..files.pickles import Contents
from ..text.corpus import Corpus
from ..text.input_checks import check_corpus
from ..text.sources import as_files, check_source, is_one_pass
from ..text.tokenizers import tokenize
from ..text.vocabulary import Vocabulary
from ..util.keyword_hints import hints_keywords
from ..util.progress import logger
from ..vectors.given import given_vectors
from ..vectors.keyed import KeyedVectors
from . import run_checks
from .communicator import ALONE, Team, together
from .loop import Job
from .pretrained import PretrainedVectors
from .schedule import Schedule, fingerprint
from .state import CorpusState
from .trainable import Request, TrainableModel
from .untrained import vocabulary_only

S = TypeVar("S", bound=CorpusState[Any])
_DECODING = ("encoding", "errors", "column")
_TOKENIZER_DOES = {
    "whitespace": "leaves each token as it is",
    "text": "lower-cases and parts off punctuation",
    "commas": "reads items between commas",
}


class CorpusModel(TrainableModel[S]):
    """Holds a corpus until it is trained on, trains, and passes the commonest queries on to `wv`.

    A subclass supplies the methods that are not implemented. The corpus belongs to this process.
    """

    _ADJUSTABLE: ClassVar[tuple[str, ...]] = ("epochs", "workers", "min_count", *_DECODING)
    _READING: ClassVar[tuple[str, ...]] = _DECODING  # those of them that change what is read
    _LOCAL = (*TrainableModel._LOCAL, "_corpus")
    _NOT_PICKLED = (*TrainableModel._NOT_PICKLED, "_corpus")

    _given: KeyedVectors | None = None  # pretrained vectors, until a trained state holds them
    _corpus: Corpus | None = None
    _alpha_assigned = False  # since the last run, so the next one starts at just that rate

    def _new_schedule(self, request: Request) -> Schedule:
        """The epochs and rates of a run."""
        raise NotImplementedError

    def _new_state(self, corpus: Corpus) -> S:
        raise NotImplementedError

    def _job(self, state: S, corpus: Corpus, schedule: Schedule, request: Request) -> Job:
        """The work of a run. The weights must be writable afterwards."""
        raise NotImplementedError

    def _prepared(self, corpus: Corpus, state: S | None, team: Team) -> Corpus:
        """What `state`, or a new one, should learn from a corpus."""
        return corpus

    def _check_corpus(self, corpus: Corpus) -> None:
        """Refuse one that cannot be learned from."""

    def _grown(self, state: S, corpus: Corpus) -> S:
        """A new state that also has the corpus's new words, if this model can learn them."""
        return state

    def _later_rate(self, same_corpus: bool) -> float:
        """The share of alpha at which a model that is trained starts another run."""
        return 1

    def _take_pretrained(self, pretrained: Any, vector_size: int | None, freeze: bool) -> None:
        if pretrained is None:
            if freeze:
                raise ValueError(
                    "freeze=True keeps pretrained vectors as they are: give pretrained= too"
                )
            return
        self.settings.check_for_pretrained()
        self._given = given_vectors(pretrained)
        self._note_inputs(pretrained)
        size = self._given.vector_size
        if vector_size not in (None, size):
            raise ValueError(
                f"vector_size={vector_size} does not fit the pretrained vectors, which "
                f"have {size} numbers: leave it out"
            )
        self.settings = replace(self.settings, vector_size=size)

    def _new_start(self, vocabulary: Vocabulary) -> PretrainedVectors | None:
        """For a new state. Once there is one, it holds the given vectors."""
        state, given = self._state, self._given
        if given is None and state and state.start:
            given = state.start.given(state.vocabulary)
        return None if given is None else PretrainedVectors.of(given, vocabulary)

    # Training

    @together
    @hints_keywords
    def fit(self, sentences: Any = None, y: None = None) -> Self:
        """Train afresh, with a new vocabulary and new weights, and return the model.

        Args:
            sentences: The corpus, by default the last one given.
            y: Ignored, as scikit-learn passes one.
        """
        with self._training():
            return self._train(Request(source=sentences), afresh=True)

    def _train(self, request: Request, afresh: bool = False) -> Self:
        """Call inside `_training`. Unless something is learned, the model stays as it was."""
        state = None if afresh else self._sound_state()
        with self._starting_afresh(state is None):
            return self._train_from(state, request)

    @contextmanager
    def _starting_afresh(self, afresh: bool) -> Iterator[None]:
        """A tokenizer that was chosen belongs to its vocabulary, and lasts as long as that."""
        before, state = self.settings, self._state
        if afresh and before.tokenizer_chosen:
            self.settings = replace(before, tokenizer=None, tokenizer_chosen=False)
        try:
            yield
        finally:
            if afresh and self._state is state:
                self.settings = before

    def _train_from(self, state: S | None, request: Request) -> Self:
        schedule = self._new_schedule(request)
        self._note_inputs(as_files(request.source), as_files(request.held_out))
        request = self._checked_request(request)
        if state:
            run_checks.refuse_hidden_training(state)
        corpus = self._prepared(self._take_corpus(request.source), state, self._team)
        self._check_corpus(corpus)
        run_checks.warn_of_wrong_totals(corpus, request.total_examples, request.total_words)
        same = run_checks.repeats_corpus(state, corpus, self._team)
        schedule.seed = [self.settings.seed, len(state.history) if state else 0]
        is_plain = (request.epochs, request.start_alpha, request.end_alpha) == (None, None, None)
        if same and is_plain and state and state.schedule and not state.schedule.finished:
            request = replace(request, resume=True)
        if request.resume:
            schedule = run_checks.resumed(state, same, self._team)
        elif state and state.trained and request.start_alpha is None and not self._alpha_assigned:
            lower = schedule.first_rate * self._later_rate(same)
            schedule.first_rate = max(lower, schedule.last_rate)
        if state is None:
            state = self._new_state(corpus)
        else:
            if not same and self._has_room_for_words_of(corpus, state.vocabulary):
                state = self._grown(state, corpus)
            run_checks.known_tokens(state, corpus)
        schedule.corpus = fingerprint(corpus, state.vocabulary, self._team)
        job = self._job(state, corpus, schedule, request)
        state.corpus_count, state.corpus_total_words = corpus.sentence_count, corpus.token_count
        vars(self).pop("_alpha_assigned", None)
        try:
            self._run_job(state, job, schedule, request)
        finally:
            if state.trained or state.divergence:
                vars(self).pop("_given", None)
        return self

    def _has_room_for_words_of(self, corpus: Corpus, vocabulary: Vocabulary) -> bool:
        settings = self.settings
        limits = filter(None, (settings.max_final_vocab, settings.max_vocab_size))
        has_room = all(len(vocabulary) < limit for limit in limits)
        return has_room and vocabulary.lacks_words_of(corpus, settings.min_count)

    def _vocabulary(
        self, corpus: Corpus, old: Vocabulary | None = None, phrases: bool = False
    ) -> Vocabulary:
        """The words of `corpus` that the settings admit, after those of `old`."""
        is_guess = old is None and self.settings.tokenizer_chosen and not corpus.listed
        check_corpus(corpus, self.settings.splitter, refuse=is_guess)
        settings, old = self.settings, old or Vocabulary((), ())
        limits = settings.min_count, settings.max_final_vocab, settings.max_vocab_size
        if phrases:
            return old.with_phrases(corpus, limits, settings.threads, self._team.each)
        return old.grown(corpus, *limits)

    def _needed_words(self) -> dict[str, Any]:
        """The options that let `read_corpus` leave out words of no use to this model."""
        state = self._state
        return {
            "min_count": self.settings.min_count,
            "max_final_vocab": self.settings.max_final_vocab,
            "known": state.vocabulary.has_counted if state else None,
        }

    def forget_rare_words(self) -> Self:
        """Drop the counts of the words that were left out, which then do not carry over to an
        update. Only this process has them: no file or pickle does."""
        with self._training():
            if state := self._state:
                state.vocabulary = state.vocabulary.without_rare_words()
        return self

    def forget_edits(self) -> Self:
        """Make `wv` afresh from the weights, without the vectors that were assigned in it."""
        with self._training():
            if state := self._state:
                state.forget_edits()
        return self

    @property
    def corpus_count(self) -> int:
        """The sentences in the latest corpus."""
        return self._state.corpus_count if self._state else 0

    @property
    def corpus_total_words(self) -> int:
        """The tokens in the latest corpus."""
        return self._state.corpus_total_words if self._state else 0

    # The corpus

    def _hold(self, source: Any) -> None:
        """Keep the constructor's corpus. A generator or open file may not last, so read it now."""
        if source is None:
            return
        check_source(source, self.settings.column)
        self._note_inputs(as_files(source))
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
        self._note_inputs(as_files(source))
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
        if self.settings.tokenizer is None:
            name, _, rules = self._corpus.tokenizer.partition("-")
            version = {"text_rules": int(rules)} if rules else {}
            self.settings = replace(self.settings, tokenizer=name, tokenizer_chosen=True, **version)
            if self._team.leads:
                logger.info(f"chose tokenizer={name!r}, which {_TOKENIZER_DOES[name]}")
        return self._corpus

    def __repr__(self) -> str:
        state, facts = self._state, self._facts()
        status = "trained" if state and state.trained else "not trained"
        if self.settings.tokenizer_chosen and self.settings.tokenizer != "whitespace":
            facts.append(f"tokenizer={self.settings.tokenizer!r}")
        facts += [f"{len(state.vocabulary):,} words"] if state else []
        facts += ["compact" if self._is_compact else status]
        return f"{type(self).__name__}<{', '.join(facts)}>"

    def _facts(self) -> list[str]:
        """How the repr begins."""
        return [f"vector_size={self.settings.vector_size}"]

    def _compact_contents(self, max_words: int | None) -> Contents:
        return self._trained_state().compacted(max_words).contents()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = super().__deepcopy__(memo)
        if self._state and twin._state:  # it never changes, and has the counts of the rare words
            twin._state.vocabulary = self._state.vocabulary
        return twin

    # Settings as attributes

    def _adjust(self, **changes: Any) -> None:
        before = self.settings
        super()._adjust(**changes)
        if "alpha" in changes:
            self._alpha_assigned = True
        reads_otherwise = any(
            getattr(before, n) != getattr(self.settings, n) for n in self._READING
        )
        if self._corpus is not None and self._corpus.left_out:  # which may now be needed
            reads_otherwise |= self.settings.min_count < before.min_count
        if reads_otherwise and self._source is not None and not is_one_pass(self._source):
            self._corpus = None

    # Words

    @property
    def vocabulary(self) -> Mapping[Any, int]:
        """Each word that the model has learned, with its index. It cannot be changed."""
        return MappingProxyType(self._trained_state().vocabulary.index)

    def tokenize(self, text: str) -> list[Any]:
        """The tokens that the model reads in a string, whether it knows them or not."""
        is_undecided = self.settings.tokenizer is None and self._source is not None
        if is_undecided and self._team.size == 1:  # ranks could only read it together
            with self._training():
                self._take_corpus(None)
        if self.settings.tokenizer and not self._state:
            return tokenize(text, self.settings.splitter)
        state = self._state or self._trained_state()
        return state.vocabulary.tokenize(text, self.settings.splitter)

    @property
    def wv(self) -> KeyedVectors:
        """The word vectors. After `build_vocab` alone it has the words but no vectors.

        It is made from the weights, and made again after they change, so one that you keep stays as
        it was. It cannot be replaced, but can be edited. An assigned vector overrides the learned
        one, through saving and training, until `forget_edits`. `embed` uses it with `"mean"` and
        `"blend"`, and training does not. Added words are known to `wv` alone, unless the model has
        `pretrained`.

        Raises:
            NotTrainedError: The model has not been trained.
        """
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
