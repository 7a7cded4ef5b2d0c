"""Word2Rate: the public face of words/ and of sequences/."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from .files.local import FilePath
from .files.tensor_file import Stored
from .queries.batches import Guesses, Sentence
from .queries.poolings import Pooling
from .sequences.mode import ForwardMode
from .sequences.queries import SequenceQueries
from .sequences.settings import SequenceSettings
from .text.corpus import Corpus
from .text.vocabulary import Vocabulary
from .training.chunked.plan import team_chunks
from .training.communicator import ALONE, Team, together
from .training.corpus_model import CorpusModel
from .training.loop import Job
from .training.mpi import join
from .training.run_checks import known_tokens, one_source, require_sentences
from .training.schedule import Schedule
from .training.settings import FORWARD
from .training.trainable import Request
from .util.checks import check_bool, check_float, check_int
from .util.keyword_hints import hints_keywords
from .util.progress import logger
from .words.mode import WindowMode
from .words.query.queries import WordQueries
from .words.settings import Settings

# The shares of alpha at which a trained model starts again: see benchmarks/further/README.md.
LATER_RATE, NEW_TEXT_RATE = 0.25, 0.5


class Word2Rate(CorpusModel[Any]):
    """Word and sentence embeddings in which each word is the rate matrix of a Markov chain.

    `sentences` is an iterable of strings or token lists, or the path of a file or folder with a
    sentence a line. The constructor never trains: call `train()`. A setting left at None takes
    the mode's tuned default, and can be read back as an attribute. See docs/api.md.

    `pretrained` is word vectors to start from, which `freeze` keeps fixed: see docs/pretrained.md.
    """

    _KIND = "word2rate"
    _ADJUSTABLE = (
        "alpha",
        "min_alpha",
        "chain_alpha",
        "form_share",
        "dropout",
        "count_weight",
        *CorpusModel._ADJUSTABLE,
    )

    settings: Settings | SequenceSettings

    @together
    @hints_keywords
    def __init__(
        self,
        sentences: Any = None,
        *,
        corpus_file: FilePath | None = None,
        pretrained: Any = None,
        freeze: bool = False,
        mode: str | None = None,
        vector_size: int | None = None,
        window: int | None = None,
        shrink_windows: bool | None = None,
        min_count: int | None = None,
        max_final_vocab: int | None = None,
        max_vocab_size: int | None = None,
        sample: float | None = None,
        sg: int = 0,
        hs: int = 0,
        negative: int | None = None,
        ns_exponent: float | None = None,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        workers: int | None = None,
        seed: int = Settings.seed,
        split: bool = False,
        asymmetric: bool = False,
        epsilon: float | None = None,
        chain_size: int | None = None,
        chain_window: int | None = None,
        chain_alpha: float | None = None,
        form_share: float | None = None,
        min_n: int | None = None,
        max_n: int | None = None,
        bucket: int | None = None,
        dropout: float | None = None,
        count_weight: float | None = None,
        phrases: bool = False,
        tokenizer: str | None = None,
        encoding: str = Settings.encoding,
        errors: str = Settings.errors,
        column: str | int | None = None,
        callbacks: Iterable[Any] = (),
        progress: bool | None = None,
        mpi: Any = False,
        compute_loss: bool = True,  # gensim's switch; the loss is always computed
    ) -> None:
        self._team = join(mpi)
        settings = self._settings_of(
            freeze=freeze,
            mode=mode,
            vector_size=vector_size,
            window=window,
            shrink_windows=shrink_windows,
            min_count=min_count,
            max_final_vocab=max_final_vocab,
            max_vocab_size=max_vocab_size,
            sample=sample,
            sg=sg,
            hs=hs,
            negative=negative,
            ns_exponent=ns_exponent,
            alpha=alpha,
            min_alpha=min_alpha,
            epochs=epochs,
            workers=workers,
            seed=seed,
            split=split,
            asymmetric=asymmetric,
            epsilon=epsilon,
            chain_size=chain_size,
            chain_window=chain_window,
            chain_alpha=chain_alpha,
            form_share=form_share,
            min_n=min_n,
            max_n=max_n,
            bucket=bucket,
            dropout=dropout,
            count_weight=count_weight,
            phrases=phrases,
            tokenizer=tokenizer,
            encoding=encoding,
            errors=errors,
            column=column,
        )
        self._configure(settings, callbacks, progress)
        self._take_pretrained(pretrained, vector_size, freeze)
        self._hold(one_source(sentences=sentences, corpus_file=corpus_file))

    # Training

    @together
    @hints_keywords
    def build_vocab(
        self,
        sentences: Any = None,
        *,
        corpus_iterable: Any = None,
        corpus_file: FilePath | None = None,
        update: bool = False,
        progress_per: int | None = None,  # gensim's; reading is too quick to need reports
    ) -> Self:
        """Count the words and make their rows. `update=True` adds to the present vocabulary,
        whose indices and rows stay as they are."""
        source = one_source(
            sentences=sentences, corpus_iterable=corpus_iterable, corpus_file=corpus_file
        )
        with self._training():
            old, update = self._sound_state(), check_bool("update", update)
            if old and old.trained and not update:
                raise ValueError(
                    "this would throw away a trained model: pass update=True to add words, "
                    "or call fit() to start afresh"
                )
            old = old if update else None
            with self._starting_afresh(old is None):
                corpus = self._prepared(self._take_corpus(source), old, self._team)
                self._state = self._new_state(corpus, old)
        return self

    @together
    @hints_keywords
    def train(
        self,
        sentences: Any = None,
        *,
        corpus_iterable: Any = None,
        corpus_file: FilePath | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        callbacks: Iterable[Any] | None = None,
        held_out: Any = None,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 600,
        resume: bool = False,
        mpi: Any = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        compute_loss: bool = True,
        report_delay: float | None = None,
    ) -> Self:
        """Train from the present weights, on `sentences` or else on the last corpus given.

        New words join the vocabulary. A run that was cut short is finished, and a trained model
        starts any other run at a lower rate, unless `start_alpha` is given.

        Arguments hold for this call only. `held_out` is text whose loss is recorded each epoch.
        The model is saved to `checkpoint` after each epoch and every `checkpoint_seconds`;
        `resume=True` insists on finishing the run that was cut short. The last four
        arguments are gensim's: none is needed, and a wrong total only gives a warning.

        `mpi` replaces the constructor's, for later calls too: see docs/distributed.md.
        """
        request = Request(
            source=one_source(
                sentences=sentences, corpus_iterable=corpus_iterable, corpus_file=corpus_file
            ),
            epochs=epochs,
            start_alpha=start_alpha,
            end_alpha=end_alpha,
            callbacks=callbacks,
            held_out=held_out,
            checkpoint=checkpoint,
            checkpoint_seconds=checkpoint_seconds,
            resume=resume,
            total_examples=total_examples,
            total_words=total_words,
        )
        with self._training():
            if mpi is not None:
                self._join(join(mpi))
            return self._train(request)

    def loss(self, sentences: Any) -> float:
        """The mean loss per sample on a corpus, with nothing learned from it. In the forward mode
        it is the mean surprise."""
        state = self._trained_state()
        return self._mode.loss(state, self._held_out(state, sentences))

    def get_latest_training_loss(self) -> float:
        """As in gensim, the sum of the latest run's losses so far. `history` has the means."""
        run = self._state.schedule if self._state else None
        epochs = self.history[-run.epoch :] if run and run.epoch else []
        return sum((epoch.loss * epoch.samples for epoch in epochs if epoch.samples), 0.0)

    @property
    def tuned(self) -> dict[str, float]:
        """What the forward mode's latest run used, whether given or taken from the data."""
        return self._forward_queries("tuned").tuned()

    # Queries

    def tokenize(self, text: str) -> list[Any]:
        """The tokens that the model reads in a string, whether it knows them or not."""
        if self.settings.is_forward and self._state:
            return list(self._state.tokenize(text))
        return super().tokenize(text)

    def embed(self, sentences: str | Iterable[Sentence], pooling: Pooling = None) -> np.ndarray:
        """A float32 row for each sentence, or one vector for one string.

        `pooling` is "final", "mean", "fit", "blend", a tuple of those, or None for
        the mode's default. Unknown words are skipped.
        """
        return self._queries().embed(sentences, pooling)

    def embed_tokens(self, sentence: Sentence) -> np.ndarray:
        """A float32 row for each token, which depends on the words on both sides of it.
        A string's tokens are those of `tokenize`. In a list, a phrase's words share its row."""
        if isinstance(sentence, str) or not self.settings.phrases:
            return self._queries().embed_tokens(sentence)
        tokens = list(sentence) if isinstance(sentence, Iterator) else sentence
        rows, spans = self._queries().embed_tokens(tokens), self._trained_state().vocabulary.spans
        return np.repeat(rows, spans(tokens, self.settings.splitter), axis=0)

    def score(self, sentences: str | Iterable[Sentence]) -> Any:
        """How well each sentence's words suit their places: higher is more natural.
        An unknown token counts as a very bad fit. One string gives one float."""
        return self._queries().score(sentences)

    def predict(self, left: Sentence, right: Sentence | None = None, topn: int = 10) -> Guesses:
        """The likeliest words for the gap between `left` and `right`, with probabilities.
        An empty `right` means that the sentence ends there, and None that it is not known."""
        return self._queries().predict(left, right, check_int("topn", topn, 0))

    def predict_next(self, histories: Any, topn: int = 10, exclude_seen: bool = False) -> Any:
        """For each history, the likeliest next tokens, with probabilities. One string, or one flat
        list of integers, gives one list. `exclude_seen` leaves out the history's own tokens."""
        queries, topn = self._queries(), check_int("topn", topn, 0)
        return queries.predict_next(histories, topn, check_bool("exclude_seen", exclude_seen))

    def surprise(self, sequences: Any) -> Any:
        """For each sequence, an array of -log P: a value for each token, then one for the end.
        One string, or one flat list of integers, gives one array. It needs mode="forward"."""
        return self._forward_queries("surprise").surprise(sequences)

    def rate_matrix(self, word: str) -> np.ndarray:
        """The word's Q (of the forward chain, if there is a chain): columns sum to 0."""
        return self._queries().rate_matrix(word)

    def transition_matrix(self, word: str) -> np.ndarray:
        """`expm(epsilon * Q)`: entry (i, j) is the chance that the word moves state j to i."""
        from scipy.linalg import expm  # slow to import

        return np.asarray(expm(self.rate_matrix(word) * (self.epsilon or 1)))

    def distribution(self, tokens: Sentence) -> np.ndarray:
        """The distribution over states after reading `tokens`, from the uniform one."""
        return self._queries().distribution(tokens)

    def state_words(self, topn: int = 10) -> list[list[Any]]:
        """For each state, the common words that move the most probability into it."""
        return self._queries().state_words(check_int("topn", topn, 0))

    def _facts(self) -> list[str]:
        return [self.mode, *super()._facts()]

    # The mode

    @property
    def _mode(self) -> type[WindowMode] | type[ForwardMode]:
        return _mode_named(self.settings.mode)

    @classmethod
    def setting_types(cls) -> dict[str, Any]:
        return Settings.types() | SequenceSettings.types()

    @classmethod
    def _settings_of(cls, **given: Any) -> Settings | SequenceSettings:
        return _mode_named(given["mode"]).settings_of(**given)

    def _queries(self) -> WordQueries | SequenceQueries:
        return self._mode.queries(self._trained_state())

    def _forward_queries(self, query: str) -> SequenceQueries:
        if not self.settings.is_forward:
            raise ValueError(
                f"{query} needs a model of what comes next, and mode={self.mode!r} learns from "
                "windows on both sides: train one with mode='forward'"
            )
        return SequenceQueries(self._trained_state())

    def _adjust(self, **changes: Any) -> None:
        own = self._settings_of(**self.settings.as_dict() | changes | {"min_alpha": 0}).types()
        changes = {name: it for name, it in changes.items() if name in own}  # the others are off
        if "alpha" in changes:  # lowering alpha by hand may pass min_alpha
            alpha = check_float("alpha", changes["alpha"], 0, above=True)
            changes["min_alpha"] = min(self.settings.min_alpha, alpha)
        state = self._state
        if changes.get("form_share", self.form_share) != self.form_share:
            self._refuse_if_compact("make its word vectors afresh")
            if state:
                state.after_writing()  # drops wv; the next query reads the weights again
        super()._adjust(**changes)

    # What CorpusModel asks for

    def _new_schedule(self, request: Request) -> Schedule:
        settings, epochs = self.settings, request.epochs
        first = settings.alpha if request.start_alpha is None else request.start_alpha
        first = check_float("start_alpha", first, 0, above=True)
        last = min(settings.min_alpha, first) if request.end_alpha is None else request.end_alpha
        return Schedule(
            # With 0, the forward mode's job will choose.
            epochs=(settings.epochs or 0) if epochs is None else check_int("epochs", epochs, 1),
            first_rate=first / settings.alpha,
            last_rate=check_float("end_alpha", last, 0, first) / settings.alpha,
            team_chunks=team_chunks(settings.threads, self._team),
        )

    def _prepared(self, corpus: Corpus, state: Any, team: Team) -> Corpus:
        return ForwardMode.prepared(corpus, state, team) if self.settings.is_forward else corpus

    def _check_corpus(self, corpus: Corpus) -> None:
        require_sentences(corpus)

    def _new_state(self, corpus: Corpus, old: Any = None) -> Any:
        settings: Any = self.settings
        vocabulary = self._vocabulary(corpus, old.vocabulary if old else None, settings.phrases)
        start = old.start and old.start.extended(vocabulary) if old else self._new_start(vocabulary)
        state = self._mode.new_state(settings, vocabulary, corpus, old, start)
        state.corpus_count, state.corpus_total_words = corpus.sentence_count, corpus.token_count
        if old:
            state.history, state.trained, state.edits = old.history, old.trained, old.kept_edits()
        if self._team.leads:
            added = len(vocabulary) - (len(old.vocabulary) if old else 0)
            logger.info(f"{corpus.token_count:,} tokens added {added:,} words to the vocabulary")
        return state

    def _grown(self, state: Any, corpus: Corpus) -> Any:
        return self._new_state(corpus, state)

    def _later_rate(self, same_corpus: bool) -> float:
        if self.settings.is_forward and not same_corpus:
            return 1  # its job slows each row by what that has learned already
        return LATER_RATE if same_corpus else NEW_TEXT_RATE

    def _stored_state(self, stored: Stored) -> Any:
        settings: Any = self.settings
        return self._mode.stored_state(stored, settings)

    def _job(self, state: Any, corpus: Corpus, schedule: Schedule, request: Request) -> Job:
        if not all(table.flags.writeable for table in state.weights.tables().values()):
            state.weights = state.weights.copy()  # the mapped file stays as it is
        held_out = None if request.held_out is None else self._held_out(state, request.held_out)
        corpus = state.vocabulary.phrased(corpus, self.settings.threads, self._team.each)
        return self._mode.job(state, corpus, schedule, held_out, self._team)

    def _held_out(self, state: Any, source: Any) -> Corpus:
        corpus = self._prepared(self._read(source), state, ALONE)
        known_tokens(state, corpus, "held-out text")
        vocabulary: Vocabulary = state.vocabulary
        return vocabulary.phrased(corpus, self.settings.threads, ALONE.each)


def _mode_named(mode: object) -> type[WindowMode] | type[ForwardMode]:
    return ForwardMode if mode == FORWARD else WindowMode
