"""Doc2Rate: vectors and search for a collection of documents, learned from the collection."""

import reprlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..errors import InputWarning, warn
from ..files.local import FilePath
from ..files.tensor_file import Stored
from ..teachers.teacher import Teacher
from ..text.corpus import Corpus
from ..text.rows import listed_texts
from ..text.sources import as_files
from ..text.tokens import twin
from ..training.communicator import Team
from ..training.corpus_model import CorpusModel
from ..training.loop import Job
from ..training.run_checks import one_source, require_sentences
from ..training.schedule import Schedule
from ..training.trainable import Request
from ..util.checks import check_bool, check_float, check_int
from ..util.keyword_hints import hints_keywords
from ..vectors.keyed import KeyedVectors
from .duplicates import find_duplicates, find_groups
from .encoder.analyser import analysed
from .encoder.teaching import VECTOR_SHARE
from .index.segment import Key
from .job import PassageJob
from .lessons import Lessons
from .reading import (
    Collection,
    as_rows,
    documents_of,
    is_keyed,
    is_numbered,
    listed_keys,
    offered,
    read_collection,
)
from .recall import Recalled, new_documents, texts_by_key
from .search import SIGNALS, embed_texts, search_for
from .settings import DocumentSettings
from .state import State, known_forms, passages_of
from .topics import Topic, find_topics


class Doc2Rate(CorpusModel[State]):
    """Searches, embeds and de-duplicates a collection. Any number of threads may query it.

    `documents` is an iterable of strings, token lists or `TaggedDocument`s, a dict or a pandas
    column of them, a file with a document a line, or a folder with a document a file. `teacher` is
    any function from a list of texts to their vectors. The constructor never trains: call
    `train()`. See docs/documents.md, and for `pretrained` and `freeze` docs/pretrained.md.
    """

    _KIND = "documents"
    _SETTINGS = DocumentSettings
    _ADJUSTABLE = ("alpha", "per_file", *CorpusModel._ADJUSTABLE)
    _READING = ("per_file", *CorpusModel._READING)
    _LOCAL = (*CorpusModel._LOCAL, "_lessons")
    _NOT_PICKLED = (*CorpusModel._NOT_PICKLED, "_lessons")

    settings: DocumentSettings
    _lessons: Lessons | None = None
    _folder: str | None = None  # the collection's, while documents are read that will join it

    @hints_keywords
    def __init__(
        self,
        documents: Any = None,
        *,
        corpus_file: FilePath | None = None,
        teacher: Any = None,
        pretrained: Any = None,
        freeze: bool = False,
        vector_size: int | None = None,
        min_count: int = DocumentSettings.min_count,
        max_final_vocab: int | None = None,
        max_vocab_size: int | None = None,
        epochs: int | None = None,
        alpha: float | None = None,
        stems: bool = DocumentSettings.stems,
        mute_function_words: bool = DocumentSettings.mute_function_words,
        workers: int | None = None,
        seed: int = DocumentSettings.seed,
        tokenizer: str = DocumentSettings.tokenizer,
        encoding: str = DocumentSettings.encoding,
        errors: str = DocumentSettings.errors,
        column: str | int | None = None,
        per_file: bool | None = None,
        callbacks: Iterable[Any] = (),
        progress: bool | None = None,
    ) -> None:
        settings = DocumentSettings.of(
            freeze=freeze,
            vector_size=vector_size,
            min_count=min_count,
            max_final_vocab=max_final_vocab,
            max_vocab_size=max_vocab_size,
            epochs=epochs,
            alpha=alpha,
            stems=stems,
            mute_function_words=mute_function_words,
            workers=workers,
            seed=seed,
            tokenizer=tokenizer,
            encoding=encoding,
            errors=errors,
            column=column,
            per_file=per_file,
        )
        self._configure(settings, callbacks, progress)
        self._take_pretrained(pretrained, vector_size, freeze)
        if teacher is not None:
            self._lessons = Lessons(Teacher.of(teacher))
        self._hold(one_source(documents=documents, corpus_file=corpus_file))

    # Training

    @hints_keywords
    def fit(self, documents: Any = None, y: None = None) -> Self:
        """Start afresh, with these as the collection, or else with the collection as it now is.
        `y` is ignored."""
        return super().fit(documents)

    @hints_keywords
    def build_vocab(
        self,
        documents: Any = None,
        *,
        corpus_iterable: Any = None,
        corpus_file: FilePath | None = None,
        progress_per: int | None = None,  # gensim's; reading is too quick to need reports
    ) -> Self:
        """Read and index the collection, for scripts written for gensim. `train` does it too."""
        source = one_source(
            documents=documents, corpus_iterable=corpus_iterable, corpus_file=corpus_file
        )
        with self._training():
            if self._state and self._state.trained:
                raise ValueError(
                    "this would throw away a trained model: call add() for more documents, "
                    "or fit() to start afresh"
                )
            self._state = self._new_state(self._take_corpus(source))
        return self

    @hints_keywords
    def train(
        self,
        documents: Any = None,
        *,
        corpus_iterable: Any = None,
        corpus_file: FilePath | None = None,
        epochs: int | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        callbacks: Iterable[Any] | None = None,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 600,
        resume: bool = False,
    ) -> Self:
        """Train on `documents`, and renew every vector. Those that are new join the collection.

        With none, it trains on the last ones given, or after `add` or `remove` on the collection
        as it now is. The other arguments mean what they do in `Word2Rate.train`.
        """
        request = Request(
            source=one_source(
                documents=documents, corpus_iterable=corpus_iterable, corpus_file=corpus_file
            ),
            epochs=epochs,
            total_examples=total_examples,
            total_words=total_words,
            callbacks=callbacks,
            checkpoint=checkpoint,
            checkpoint_seconds=checkpoint_seconds,
            resume=resume,
        )
        with self._training():
            return self._train(request)

    # Changes

    def add(self, documents: Any) -> Self:
        """Make more documents searchable, with no training. One whose key is there replaces it.
        Those without keys take the next numbers."""
        state = self._changing_state()
        with state.lock, self._training():
            self._note_inputs(documents)
            tables, lessons = state.current(), self._lessons
            given = documents_of(documents, self.settings, state.folder)
            if pool := lessons and lessons.pool():
                given = given._replace(rows=offered(given.rows, pool))
            tables, keys = tables.added(given, self.settings.seed)
            if keys and keys[0] != 0 and is_numbered(documents):
                warn(
                    f"the index only counts the rows, so they are new documents, from key "
                    f"{keys[0]} on. To replace documents by it, pass column.to_dict().",
                    InputWarning,
                )
            self._swap(state, tables, keys)
            if lessons and pool:
                tags = given.tags
                lessons.note(
                    (text, tags[row][0] if tags else keys[row]) for text, row in pool.drawn()
                )
        return self

    def remove(self, keys: Any) -> Self:
        """Take one document or several out of the collection. If a key is not there, none is."""
        state, keys = self._changing_state(), listed_keys("remove", keys)
        with state.lock, self._training():
            tables = state.current()
            if len(tables.index.rows_of(keys)) < len(keys):
                key = next(key for key in keys if key not in tables.index)
                other = f", but {twin(key)!r} is" * (twin(key) in tables.index)  # type: ignore[operator]
                raise KeyError(f"{reprlib.repr(key)} is not the key of a document{other}")
            self._swap(state, tables.removed(keys), keys)
        return self

    def _changing_state(self) -> State:
        state = self._live_state()
        if state.running:  # its lock must not be waited for
            raise RuntimeError("the model is training: wait for that call to return")
        return state

    def _swap(self, state: State, tables: Any, keys: list[Key]) -> None:
        if keys:
            state.swap(tables, keys)
            self._source = self._corpus = None  # they are no longer the collection
            if self._lessons:
                self._lessons.forget(keys)

    # Queries

    @property
    def dv(self) -> KeyedVectors:
        """The documents' vectors, at length 1, under their keys. After `add` or `remove` it is a
        new one, which takes a copy of them all."""
        return self._trained_state().readout.dv

    def embed(self, texts: Any) -> np.ndarray:
        """A row of length 1 for each text, or the row alone for one string. A text with no known
        word gets zeros."""
        rows, is_one = listed_texts(as_rows(texts))
        vectors = embed_texts(self._live_state().current().encoder, rows, self.settings.threads)
        return vectors[0] if is_one else vectors

    @hints_keywords
    def infer_vector(
        self,
        doc_words: Any,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> np.ndarray:
        """The vector of one list of tokens, or of one string. It is computed and not fitted, so it
        is always the same, and gensim's other arguments have nothing to do."""
        return np.asarray(self.embed([doc_words])[0])

    def search(self, queries: Any, topn: int = 10, *, by: str = "both", among: Any = None) -> Any:
        """For each query, `[(key, score), ...]` with the best first. One string gives one list.

        `by` is "vectors" for the cosine, "words" for BM25, or "both". With the last two, documents
        that hold every word of the query come before all others. `among` are the only keys that
        may be returned.
        """
        rows, is_one = listed_texts(as_rows(queries))
        topn, by = check_int("topn", topn, 0), _signal(by, SIGNALS)
        keys = None if among is None else listed_keys("among", among)
        found = search_for(self._live_state(), rows, topn, by, keys)
        return found[0] if is_one else found

    def duplicates(
        self, threshold: float = 0.9, *, by: str = "both", exact: bool = False
    ) -> list[tuple[Key, Key, float]]:
        """`(key, later key, score)` for each pair that reaches `threshold`, with the best first.

        With `by="vectors"`, the score is the cosine in `dv`, which is high for two short texts on
        one subject. With "both", it is the lower of that and the cosine of their weighted words.
        In a large collection those pairs are found by hashing, which misses a few, unless `exact`.
        """
        return find_duplicates(self._trained_state(), *_likeness(threshold, by, exact))

    def duplicate_groups(
        self, threshold: float = 0.9, *, by: str = "both", exact: bool = False
    ) -> list[list[Key]]:
        """Groups of keys, the largest first, in which every two documents are `duplicates`."""
        return find_groups(self._trained_state(), *_likeness(threshold, by, exact))

    def topics(self, n: int = 10, words: int = 5) -> list[Topic]:
        """`(words that name it, keys)` for at most `n` topics, the largest first. Each document
        that has words is in one, and the most typical come first."""
        return find_topics(
            self._trained_state(), check_int("n", n, 1), check_int("words", words, 1)
        )

    def tokenize(self, text: str) -> list[Any]:
        """The tokens that the model reads in a string, whether it knows them or not."""
        if not (self.settings.analyses and isinstance(text, str)):
            return super().tokenize(text)
        state, text = self._state, analysed(text)
        return state.vocabulary.tokenize(text, "whitespace") if state else list(text.split())

    @property
    def teacher(self) -> Teacher | None:
        """The constructor's. A trained model's file or pickle does not hold it."""
        return self._lessons.teacher if self._lessons else None

    def __getitem__(self, key: Any) -> np.ndarray:
        """As in gensim: a word's vector, or else a document's."""
        if isinstance(key, Iterable) and not isinstance(key, str):
            return np.array([self[each] for each in key])
        return self.dv[key] if key not in self.wv and key in self.dv else self.wv[key]

    def _texts_by_key(self, texts: list[Any]) -> dict[Key, Any]:
        """Each document's text among these, wherever it stands, if it is there."""
        return texts_by_key(self._trained_state(), texts)

    def _facts(self) -> list[str]:
        if not (state := self._state):
            return super()._facts()
        count = len(state.cached_readout.index if state.cached_readout else state.segment)
        return [*super()._facts(), f"{count:,} documents"]

    def _live_state(self) -> State:
        """Only its `current()` tables are up to date."""
        return super()._trained_state()

    def _trained_state(self) -> State:
        (state := self._live_state()).settle()
        return state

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

    # What CorpusModel asks for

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


def _likeness(threshold: float, by: str, exact: bool) -> tuple[float, bool, bool]:
    threshold = check_float("threshold", threshold, 0, 1, above=True)
    return threshold, _signal(by, SIGNALS[:2]) == "both", check_bool("exact", exact)


def _signal(by: str, choices: tuple[str, ...]) -> str:
    if by not in choices:
        raise ValueError(f"by must be one of {', '.join(map(repr, choices))}, not {by!r}")
    return by
