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
from .text.corpus import Corpus, without_bursts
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
_RATES = ("alpha", "min_alpha", "chain_alpha")


class Word2Rate(CorpusModel[Any]):
    """Word and sentence embeddings in which each word is the rate matrix of a Markov chain.

    The constructor never trains: call `train`. `None` means a setting's default, and settings read
    back as attributes. These can be assigned, for later calls: `alpha`, `min_alpha`, `chain_alpha`,
    `form_share`, `dropout`, `count_weight`, `epochs`, `workers`, `min_count`, `encoding`, `errors`,
    `column`, `callbacks` and `progress`.

    Any number of threads may query at once. In a query, a sentence is a string or a list of tokens.
    Where a method takes many, a list is of sentences, unless it is a flat list of integers.

    Args:
        sentences: The corpus: an iterable of strings or of token lists, a table with `column`, or
            files with a sentence a line (a path, URL, folder, glob, archive or open file).
        corpus_file: gensim's name for the corpus's path.
        pretrained: Word vectors to start from: a file, a `KeyedVectors` or a model.
        freeze: Keep the pretrained vectors fixed.
        mode: A bag (`"fos"`, `"cbow"`), a chain (`"fop"`, `"sos"`, `"fop_minus"`, `"bifop"`,
            `"cmow"`), one of each as `"bag+chain"`, or `"forward"` for what comes next. Default
            `"fos+bifop"`, or `"fos"` with `sg`.
        vector_size: The size of the first part, and of `wv`. Default 100 for a bag, 25 for a chain,
            or that of `pretrained`.
        window: The most words on each side. Default 5.
        shrink_windows: Each sample draws its own reach, seldom past 15. Default `True`.
        min_count: Rarer words are left out. Default 5, or 1 in the forward mode.
        max_final_vocab: Keep at most this many words. Those of one count stay or go together.
        max_vocab_size: The same, and it bounds the words held while counting, though to no fewer
            than 250,000.
        sample: Subsampling of frequent words; 0 turns it off. Default 1e-4. No word seen under
            `min(sample * 1e6, 100)` times is thinned.
        sg: Skip-gram, for a bag alone.
        hs: Hierarchical softmax, in place of negative sampling. If over a fifth of the tokens
            repeat the one before, beyond chance, it reads each run as one token.
        negative: Negatives for each target. Default 5, 0 with `hs`, or 256 in the forward mode.
        ns_exponent: They are drawn by count to this power. Default 0.75, or 0.5 if forward.
        alpha: The first rate, by default the mode's own. From there up to 0.1 it is braked.
        min_alpha: The last rate. Default `alpha / 250`.
        epochs: Passes over the corpus. Default 5; the forward mode takes it from the data.
        workers: Threads. Default, or -1: every CPU that this process may use.
        seed: Runs repeat bit for bit only with `workers=1` and the same SIMD kernel.
        split: Score the two sides of a window apart.
        asymmetric: Put the target anywhere in its window.
        epsilon: The size of the initial rates, and the unit of `rate_matrix`. Default 0.001.
        chain_size: The states of a hybrid's chain, per direction. Default 16 for `bifop`, else 25.
        chain_window: Its fixed reach on each side. Default 2 for `bifop`, else as `window`.
        chain_alpha: Its first rate, by default the mode's own.
        form_share: The share of noise assumed in the vector of a word seen 10 times, which its
            forms fill in, as "walk" does for "walked". At most 1. Default 0.6 for a bag with
            `bifop` and no subwords, else 0. Assigning it needs no training.
        min_n: The shortest character n-gram. It or `max_n` turns subwords on. Default then 3.
        max_n: The longest. Default then 6.
        bucket: Rows in the n-gram table. Default 1,000,000.
        dropout: Forward mode: the share of features dropped in training, up to 0.9. By default it
            comes from the data: see `tuned`.
        count_weight: Forward mode: the share of the counted transitions, 0 to 1. By default it
            comes from the data. Assigning it needs no training.
        phrases: Also learn terms of two to four words, as keys such as `"new york"`.
        tokenizer: `"text"` lower-cases and parts off punctuation, `"commas"` reads items between
            commas, and `"whitespace"` is `str.split`. By default the first corpus decides.
        encoding: Of the corpus's files.
        errors: What the decoder does with bad bytes: `"strict"`, `"replace"` or `"ignore"`.
        column: A table's column of text, by name or by position from 0. A CSV, TSV or JSON file
            needs none if one column clearly holds its text.
        callbacks: Objects with any of `on_train_begin`, `on_epoch_begin`, `on_epoch_end` and
            `on_train_end`, each of which takes the model.
        progress: Show a bar. By default a terminal gets one; elsewhere, records go to the `w2rate`
            logger at INFO.
        mpi: `True` or a communicator, to train one model on all the ranks.
        compute_loss: gensim's switch, which is ignored: the loss is always computed.

    Raises:
        ValueError: A setting is out of range, or does not fit the mode.
        FileNotFoundError: A lone string is always a path, and this one names nothing.
    """

    _KIND = "word2rate"
    _ADJUSTABLE = (*_RATES, "form_share", "dropout", "count_weight", *CorpusModel._ADJUSTABLE)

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
        compute_loss: bool = True,
    ) -> None:
        arguments = dict(locals())
        self._team = join(mpi)
        settings = self._settings_of(**{name: arguments[name] for name in self.setting_types()})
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
        progress_per: int | None = None,
    ) -> Self:
        """Count the words and make their rows, which `train` otherwise does. Returns the model.

        Args:
            sentences: The corpus, by default the last one given.
            corpus_iterable: gensim's name for it.
            corpus_file: gensim's name for its path.
            update: Add to the present vocabulary, whose indices and rows stay. A new word's vector
                means nothing until `train`.
            progress_per: gensim's; it is ignored.

        Raises:
            ValueError: No word is common enough, or the model is trained and `update` is not set.
        """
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
        """Train from the present weights, and return the model.

        A new word joins the vocabulary if the text has it `min_count` times and there is room. On
        the corpus of a run that was cut short, and with no epochs or rates given, this finishes
        that run. Ctrl-C leaves a model that can be saved, queried or resumed. The arguments hold
        for this call only, apart from `mpi`.

        Args:
            sentences: The corpus, by default the last one given.
            corpus_iterable: gensim's name for it.
            corpus_file: gensim's name for its path.
            epochs: In place of the setting.
            start_alpha: The first rate. By default it is `alpha`; but unless you have just assigned
                that, a trained model takes a quarter of it on the same corpus, and half on another,
                where the forward mode slows each row instead.
            end_alpha: The last rate. Default `min_alpha`.
            callbacks: In place of the model's.
            held_out: Text whose loss is recorded in `history` after each epoch.
            checkpoint: A file to save to after each epoch. On the main thread, SIGTERM or SIGUSR1
                also saves it and raises `SystemExit(143)`, unless you handle that signal. It never
                replaces another model's unfinished run. If it cannot be written, training warns
                and goes on. To resume, load it and give the same corpus.
            checkpoint_seconds: Also save it this often.
            resume: Insist on finishing the run that was cut short, and refuse another corpus.
            mpi: Replaces the constructor's.
            total_examples: gensim's. It is not needed, and a wrong one only gives a warning.
            total_words: Likewise.
            compute_loss: gensim's; it is ignored.
            report_delay: Likewise.

        Raises:
            ValueError: The corpus has nothing to learn from, or is JSON, a table or the like that
                would be read as words. Or every vector of `wv` was assigned.
            DivergenceError: The loss blew up. It names the rate to lower.
            MemoryError: The model would not fit. It names what to lower.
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
        """The `epochs`, `dropout`, `count_weight` and `sharpness` that the forward mode uses. A
        setting that it takes from the data stays `None` itself."""
        return self._forward_queries("tuned").tuned()

    # Queries

    def tokenize(self, text: str) -> list[Any]:
        """The tokens that the model reads in a string, whether it knows them or not."""
        if self.settings.is_forward and self._state:
            return list(self._state.tokenize(text))
        return super().tokenize(text)

    def embed(self, sentences: str | Iterable[Sentence], pooling: Pooling = None) -> np.ndarray:
        """A float32 row for each sentence, or one vector for one sentence.

        Unknown words are skipped, so a chain reads their neighbours as adjacent. Subwords help the
        bag only. A call with no known word gives an `UnknownWordsWarning`.

        Args:
            sentences: One or many.
            pooling: `"blend"`, the default with `bifop`, is weighted word vectors and the chains'
                features, scaled for cosine and for linear classifiers. `"final"`, the default
                otherwise, takes the whole sentence as one context. `"mean"` is the mean word vector
                and a chain's mean state. `"fit"`, for chains only, is how well the words suit their
                places. A tuple of these concatenates them.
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

        One sentence gives one float. An unknown token counts as a very bad fit: -log(1 + the
        corpus's tokens). To find odd sequences, use the forward mode's `surprise`.
        """
        return self._queries().score(sentences)

    def predict(self, left: Sentence, right: Sentence | None = None, topn: int = 10) -> Guesses:
        """The likeliest words for a gap, as `[(word, probability), ...]`.

        Args:
            left: The words before it. If there are none, the sentence starts at the gap.
            right: Those after it. If it is empty the sentence ends there, and with `None` it may go
                on. The forward mode takes only `None`.
            topn: How many.
        """
        return self._queries().predict(left, right, check_int("topn", topn, 0))

    def predict_next(self, histories: Any, topn: int = 10, exclude_seen: bool = False) -> Any:
        """For each history, the likeliest next tokens, as `[(token, probability), ...]`.

        Args:
            histories: One or many, oldest token first. One gives one list. A history with no known
                token gets `[]` and a warning; an empty one gets the guesses for a stranger.
            topn: How many for each.
            exclude_seen: Leave out the history's own tokens.
        """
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
        """The distribution over states after reading `tokens`, from the uniform one. With `fos`
        and `sos`, which are truncated series, an entry can be negative."""
        return self._queries().distribution(tokens)

    def state_words(self, topn: int = 10) -> list[list[Any]]:
        """For each state, the common words that move the most probability into it."""
        return self._queries().state_words(check_int("topn", topn, 0))

    def _facts(self) -> list[str]:
        return [self.mode, *super()._facts()]

    # The mode

    @property
    def _mode(self) -> type[WindowMode] | type[ForwardMode]:
        return ForwardMode if self.settings.is_forward else WindowMode

    @classmethod
    def setting_types(cls) -> dict[str, Any]:
        return Settings.types() | SequenceSettings.types()

    @classmethod
    def _settings_of(cls, **given: Any) -> Settings | SequenceSettings:
        return (ForwardMode if given["mode"] == FORWARD else WindowMode).settings_of(**given)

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
        return request.schedule(self.settings, team_chunks(self.settings.threads, self._team))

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
        held_out = None
        if request.held_out is not None:
            held_out = self._as_trained(self._held_out(state, request.held_out), ALONE)
        corpus = state.vocabulary.phrased(corpus, self.settings.threads, self._team.each)
        corpus = self._as_trained(corpus, self._team)
        return self._mode.job(state, corpus, schedule, held_out, self._team)

    def _held_out(self, state: Any, source: Any) -> Corpus:
        corpus = self._prepared(self._read(source), state, ALONE)
        known_tokens(state, corpus, "held-out text")
        vocabulary: Vocabulary = state.vocabulary
        return vocabulary.phrased(corpus, self.settings.threads, ALONE.each)

    def _as_trained(self, corpus: Corpus, team: Team) -> Corpus:
        """The forward mode must know that repeats are usual. A window mode is after meaning."""
        return corpus if self.settings.is_forward else without_bursts(corpus, team.each)
