"""Doc2Rate: vectors and search for a collection of documents, learned from the collection."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..errors import warn
from ..files.local import FilePath
from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.rows import listed_texts
from ..training.communicator import Team
from ..training.corpus_model import CorpusModel
from ..training.run_checks import one_source
from ..training.schedule import Schedule
from ..training.trainable import Request
from ..util.checks import check_float, check_int
from ..util.keyword_hints import hints_keywords
from ..vectors.keyed import KeyedVectors
from .duplicates import find_duplicates
from .job import PassageJob
from .reading import Collection, Key, as_rows, read_collection
from .search import SIGNALS, embed_texts, search_for
from .settings import DocumentSettings
from .state import State, passages_of


class Doc2Rate(CorpusModel[State]):
    """Searches, embeds and de-duplicates a collection. Any number of threads may query it.

    `documents` is an iterable of strings, token lists or `TaggedDocument`s, a file with a document
    a line, or a folder with a document a file. The constructor never trains: call `train()`.
    See docs/documents.md, and for `pretrained` and `freeze` docs/pretrained.md.
    """

    _KIND = "documents"
    _SETTINGS = DocumentSettings
    _ADJUSTABLE = ("alpha", "per_file", *CorpusModel._ADJUSTABLE)
    _READING = ("per_file", *CorpusModel._READING)
    _LEARN_NEW_WORDS = "add() their documents first"

    settings: DocumentSettings

    @hints_keywords
    def __init__(
        self,
        documents: Any = None,
        *,
        corpus_file: FilePath | None = None,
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
        self._hold(one_source(documents=documents, corpus_file=corpus_file))

    # Training

    @hints_keywords
    def fit(self, documents: Any = None, y: None = None) -> Self:
        """Start afresh, with these as the collection. `y` is ignored."""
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
        """Train on `documents`, or else on the last ones given, and renew every vector.

        The first documents become the collection. Later ones are learned from, but only `add`
        makes them searchable. The other arguments mean what they do in `Word2Rate.train`.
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

    def add(self, documents: Any) -> Self:
        """Make more documents searchable, with no training. Those without tags take the next row
        numbers. Each call copies the model's tables, so add many at a time."""
        with self._training():
            state = self._trained_state()
            collection = read_collection(documents, replace(self.settings, max_vocab_size=None))
            if collection.sentence_count:
                if state.wv_edits or state.readout.dv._edits:
                    warn("add() makes a new wv and dv, which may lack your edits to the old ones")
                self._state = state.extended(collection)
        return self

    # Queries

    @property
    def dv(self) -> KeyedVectors:
        """The documents' vectors, at length 1, under their tags or else their row numbers."""
        return self._trained_state().readout.dv

    def embed(self, texts: Any) -> np.ndarray:
        """A row of length 1 for each text, or the row alone for one string. A text with no known
        word gets zeros."""
        rows, is_one = listed_texts(as_rows(texts))
        vectors = embed_texts(self._trained_state(), rows)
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

    def search(self, queries: Any, topn: int = 10, *, by: str = "both") -> Any:
        """For each query, `[(key, score), ...]` with the best first. One string gives one list.

        `by` is "vectors" for the cosine, "words" for BM25, or "both". With the last two, documents
        that hold every word of the query come before all others.
        """
        rows, is_one = listed_texts(as_rows(queries))
        found = search_for(
            self._trained_state(), rows, check_int("topn", topn, 0), _signal(by, SIGNALS)
        )
        return found[0] if is_one else found

    def duplicates(
        self, threshold: float = 0.9, *, by: str = "both"
    ) -> list[tuple[Key, Key, float]]:
        """`(key, later key, score)` for each pair that reaches `threshold`, with the best first.

        With `by="vectors"`, the score is the cosine in `dv`, which is high for two short texts on
        one subject. With "both", it is the lower of that and the cosine of their weighted words.
        """
        threshold = check_float("threshold", threshold, 0, 1, above=True)
        return find_duplicates(self._trained_state(), threshold, _signal(by, SIGNALS[:2]) == "both")

    def __getitem__(self, key: Any) -> np.ndarray:
        """As in gensim: a word's vector, or else a document's."""
        if isinstance(key, Iterable) and not isinstance(key, str):
            return np.array([self[each] for each in key])
        return self.dv[key] if key not in self.wv and key in self.dv else self.wv[key]

    def _facts(self) -> list[str]:
        documents = [f"{len(self._state.keys):,} documents"] if self._state else []
        return super()._facts() + documents

    # What CorpusModel asks for

    def _encode(self, source: Any, team: Team) -> Corpus:
        return read_collection(source, self.settings, **self._needed_words())

    def _new_schedule(self, request: Request) -> Schedule:
        epochs = self.settings.epochs if request.epochs is None else request.epochs
        # 0 is replaced by the recipe's. The rate is constant: AdaGrad lowers the steps by itself.
        return Schedule(0 if epochs is None else check_int("epochs", epochs, 1))

    def _new_state(self, corpus: Corpus) -> State:
        assert isinstance(corpus, Collection)
        vocabulary = self._vocabulary(corpus)
        return State.of(corpus, vocabulary, self.settings, self._new_start(vocabulary))

    def _stored_state(self, stored: Stored) -> State:
        return State.from_stored(stored, self.settings)

    def _job(
        self, state: State, corpus: Corpus, schedule: Schedule, request: Request
    ) -> PassageJob:
        passages = passages_of(corpus, state.vocabulary, state.families)
        if state.origin not in (None, schedule.corpus) and not request.resume:
            warn(
                "these documents are not the collection, so they are learned from but cannot be "
                "found. To search them too, add() them first. To search them alone, call fit()."
            )
        schedule.epochs = schedule.epochs or round(state.recipe.epochs)
        state.weights = state.weights.writable()
        alpha = self.settings.alpha or state.recipe.alpha
        return PassageJob(passages, state.weights, state.recipe, alpha, self.settings.threads)


def _signal(by: str, choices: tuple[str, ...]) -> str:
    if by not in choices:
        raise ValueError(f"by must be one of {', '.join(map(repr, choices))}, not {by!r}")
    return by
