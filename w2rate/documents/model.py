"""Doc2Rate: vectors and search for a collection of documents, learned from the collection."""

import reprlib
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ..errors import InputWarning, warn
from ..files.local import FilePath
from ..teachers.teacher import Teacher
from ..text.rows import listed_texts
from ..text.tokens import twin
from ..training.run_checks import one_source
from ..training.trainable import Request
from ..util.checks import check_bool, check_float, check_int
from ..util.keyword_hints import hints_keywords
from ..vectors.keyed import KeyedVectors
from .duplicates import find_duplicates, find_groups
from .encoder.analyser import analysed
from .fitting import DocumentFitting
from .index.segment import Key
from .lessons import Lessons
from .reading import (
    as_rows,
    documents_of,
    is_numbered,
    listed_keys,
    offered,
)
from .recall import texts_by_key
from .search import SIGNALS, embed_texts, search_for
from .settings import DocumentSettings
from .state import State
from .topics import Topic, find_topics


class Doc2Rate(DocumentFitting):
    """Searches, embeds and de-duplicates a collection. Any number of threads may query it.

    The constructor never trains: call `train()`. The model holds each document's key, word counts
    and vector, but not its text. Settings that are not listed here are as for `Word2Rate`.

    Args:
        documents: Strings or token lists, keyed by their numbers from 0; a dict or a pandas column
            of them, keyed by its keys or index; `TaggedDocument`s, where a tag on several rows is
            one document with all of their words; a file with a document a line; or a folder, glob
            or list of `Path`s with a document a file, keyed by its path. A key is a string or an
            integer. An empty document keeps its key, and has a vector of zeros.
        teacher: A function from a list of texts to their vectors, or a `Teacher`. It is asked about
            a sample, and the trained model needs neither it nor its packages.
        pretrained: Word vectors to start from, which also place words that the collection lacks.
        freeze: Do not train the pretrained words. This makes `search` worse.
        vector_size: By default 256, or that of `pretrained`. At most 4,096.
        min_count: A rarer word cannot be searched for, unless it is a form of a known one. `add`
            keeps every word.
        epochs: By default from 12 for titles to 50 for abstracts.
        alpha: AdaGrad's rate, by default from 0.033 for titles to 1 for abstracts.
        stems: The forms of a word share a vector and match each other, and misspelt queries are
            corrected. Turn it off for names or ids that are made only of letters.
        mute_function_words: Lower the weight of words that seldom end a phrase. Turn it off if the
            order of the tokens is artificial, as when they are sorted.
        tokenizer: "text" serves every script, by Unicode's rules. With "whitespace", nothing is
            split off or folded.
        column: Of a table or its file. Each cell is a document, keyed by its row.
        per_file: Whether each file is a document, or each line. By default a lone file gives lines,
            unless it is added to a collection of files.
    """

    _KIND = "documents"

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
        A model whose teacher is gone keeps what it was taught only in the second case. `y` is
        ignored."""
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
        """Make more documents searchable, in time in proportion to them. Other threads may search.

        One whose key is there replaces it. Those without keys take the next numbers, and no number
        is given twice. Nothing is trained: new words match at once, but mean nothing to the vectors
        until `train`. The next `save`, `dv`, `wv`, `duplicates` or `topics` copies the model once.
        """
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
        """Take one document or several out of the collection. Their words stay in `wv` until `fit`,
        if they were trained on.

        Raises:
            KeyError: If a key is not there. Nothing is then removed.
        """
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
        new one, which takes a copy of them all. A vector assigned to it is scaled to length 1,
        searched and saved, and outlasts training."""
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

        The search is exact. A query whose words no document holds gives `[]`, and a warning. The
        first call makes a sketch of the vectors, which takes an eighth of their memory.

        Args:
            queries: A string, or a list of strings or of token lists.
            topn: The most documents for each.
            by: "vectors" for the cosine. "words" for BM25, in which the word as written counts a
                quarter and any of its forms the rest. "both" for the mean of the two, each in
                standard deviations above its mean for this query; with a teacher, the cosine counts
                70%. With the last two, documents that hold every known word of the query, as it is
                written, come before all others.
            among: The only keys that may be returned. Those that are not there are passed over.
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

        Args:
            threshold: The least score, above 0 and at most 1.
            by: "vectors" for the cosine in `dv`, which is high for two short texts on one subject.
                "both" for the lower of that and the cosine of their weighted words, where a text
                with more negations than the other loses as much as two words.
            exact: Compare every pair, in time by the square of their number. That is done anyway
                for up to 10,000 documents or below a threshold of 0.7 (by vectors: 30,000 and 0.8).
                Otherwise pairs are found by hashing, which misses about 1% at the threshold.

        Raises:
            ValueError: If over 5 million pairs reach the threshold.
        """
        return find_duplicates(self._trained_state(), *_likeness(threshold, by, exact))

    def duplicate_groups(
        self, threshold: float = 0.9, *, by: str = "both", exact: bool = False
    ) -> list[list[Key]]:
        """Groups of keys, the largest first, in which every two documents are `duplicates`.
        So unlike texts are never chained. Any number of exact copies is fine."""
        return find_groups(self._trained_state(), *_likeness(threshold, by, exact))

    def topics(self, n: int = 10, words: int = 5) -> list[Topic]:
        """`(words that name it, keys)` for at most `n` topics, the largest first, by k-means. Each
        document that has words is in one, and the most typical come first."""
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


def _likeness(threshold: float, by: str, exact: bool) -> tuple[float, bool, bool]:
    threshold = check_float("threshold", threshold, 0, 1, above=True)
    return threshold, _signal(by, SIGNALS[:2]) == "both", check_bool("exact", exact)


def _signal(by: str, choices: tuple[str, ...]) -> str:
    if by not in choices:
        raise ValueError(f"by must be one of {', '.join(map(repr, choices))}, not {by!r}")
    return by
