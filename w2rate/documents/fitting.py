"""How a Doc2Rate reads a collection and trains on it: its answers to what CorpusModel asks."""

from dataclasses import replace
from typing import Any, Self

from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.sources import as_files
from ..training.communicator import Team
from ..training.corpus_model import CorpusModel
from ..training.loop import Job
from ..training.run_checks import require_sentences
from ..training.schedule import Schedule
from ..training.trainable import Request
from ..util.checks import check_int
from .encoder.teaching import VECTOR_SHARE
from .job import PassageJob
from .lessons import Lessons
from .reading import (
    Collection,
    documents_of,
    is_keyed,
    read_collection,
)
from .recall import Recalled, new_documents
from .settings import DocumentSettings
from .state import State, known_forms, passages_of


class DocumentFitting(CorpusModel[State]):
    _SETTINGS = DocumentSettings
    _ADJUSTABLE = ("alpha", "per_file", *CorpusModel._ADJUSTABLE)
    _READING = ("per_file", *CorpusModel._READING)
    _LOCAL = (*CorpusModel._LOCAL, "_lessons")
    _NOT_PICKLED = (*CorpusModel._NOT_PICKLED, "_lessons")

    settings: DocumentSettings
    _lessons: Lessons | None = None
    _folder: str | None = None  # the collection's, while documents are read that will join it

    def _attributes(self) -> dict[str, Any]:
        """A teacher goes along only with a model that has yet to learn from it."""
        is_needed = self._lessons and not (self._state and self._state.trained)
        return super()._attributes() | ({"_lessons": self._lessons} if is_needed else {})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if self._lessons:  # a teacher may be large, or hold a connection
            memo[id(self._lessons.teacher)] = self._lessons.teacher
        if self._state:
            self._state.settle()
        twin = super().__deepcopy__(memo)
        twin._lessons = self._lessons and self._lessons.copy()
        return twin

    def _hold(self, source: Any) -> None:
        if is_keyed(source):
            self._source = source
        else:
            super()._hold(as_files(source))

    def _encode(self, source: Any, team: Team) -> Corpus:
        self._note_inputs(source := as_files(source))
        pool = self._lessons.pool() if self._lessons else None
        documents = documents_of(source, self.settings, self._folder)
        return read_collection(documents, self.settings, pool, **self._needed_words())

    def _take_corpus(self, source: Any) -> Corpus:
        state = self._state
        if state and state.changed and source is None and self._source is None:
            return Recalled.of(state, self._lessons.noted() if self._lessons else [])
        return super()._take_corpus(source)

    def _train_from(self, state: State | None, request: Request) -> Self:
        if self._state:
            self._state.settle()
        if state and request.source is not None and not request.resume:
            self._new_schedule(request)  # a bad argument is refused before anything is read
            request = self._checked_request(request)
            self._folder = state.folder
            try:
                corpus = self._take_corpus(request.source)
            finally:
                del self._folder
            assert isinstance(corpus, Collection)
            state, request = self._with_new_documents(state, corpus), replace(request, source=None)
        return super()._train_from(state, request)

    def _with_new_documents(self, state: State, given: Collection) -> State:
        """The model's own state stays as it is, until something is learned."""
        documents, rows = new_documents(state, given)
        if not rows:
            return state
        grown = replace(state, trained=True, history=list(state.history))
        tables, keys = grown.current().added(documents, self.settings.seed)
        grown.swap(tables, keys)
        grown.settle()
        grown.trained = state.trained
        if self._lessons:
            key_of = dict(zip(keys if given.tags else rows, keys, strict=True))
            self._lessons.note((text, key_of[at]) for text, at in given.sample if at in key_of)
        return grown

    def _check_corpus(self, corpus: Corpus) -> None:
        """Lone words may be a catalogue's names, but not if they have no keys and mostly recur."""
        assert isinstance(corpus, Collection)
        words = corpus.token_count
        if not corpus.tags and 2 * len(corpus.words) < words == corpus.sentence_count:
            require_sentences(corpus)

    def _new_schedule(self, request: Request) -> Schedule:
        epochs = self.settings.epochs if request.epochs is None else request.epochs
        # 0 is replaced by the recipe's. The rate is constant: AdaGrad lowers the steps by itself.
        return Schedule(0 if epochs is None else check_int("epochs", epochs, 1))

    def _new_state(self, corpus: Corpus) -> State:
        assert isinstance(corpus, Collection)
        vocabulary, lessons = self._vocabulary(corpus), self._lessons
        taught = lessons.begin(corpus.sample) if lessons else []
        state = State.of(corpus, vocabulary, self.settings, self._new_start(vocabulary), taught)
        state.changed = isinstance(corpus, Recalled)
        return state

    def _stored_state(self, stored: Stored) -> State:
        return State.from_stored(stored, self.settings)

    def _job(
        self, state: State, corpus: Corpus, schedule: Schedule, request: Request
    ) -> PassageJob:
        columns = known_forms(corpus, state.vocabulary, state.families)
        passages = passages_of(corpus, columns, state.families, self.settings.threads)
        if not request.resume:
            if self._lessons:
                state.taught = self._lessons.taught(state, self._progress)
            if state.changed:
                state.refit_to_collection()
            if state.taught:
                state.recipe = replace(state.recipe, vector_share=VECTOR_SHARE)
            state.learned_words = len(state.vocabulary)
        schedule.epochs = schedule.epochs or round(state.recipe.epochs)
        state.weights = state.weights.writable()
        alpha = self.settings.alpha or state.recipe.alpha
        return PassageJob(passages, state.weights, state.recipe, alpha, self.settings.threads)

    def _run_job(self, state: State, job: Job, schedule: Schedule, request: Request) -> None:
        """A lone document, or lone words, teach nothing. They are indexed all the same."""
        assert isinstance(job, PassageJob)
        if job.has_lesson:
            return super()._run_job(state, job, schedule, request)
        state.after_writing()
        state.trained, self._state = True, state
        if request.checkpoint is not None:
            self.save(request.checkpoint)
