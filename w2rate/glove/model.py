"""GloVe: word vectors whose dot products fit the logarithms of co-occurrence counts.

Beside Stanford's program: The counts, the loss, the range of the initial weights and the AdaGrad
step are the same. The differences:

- Weights are 32-bit floats, not 64-bit.
- Gradients are not clipped. A run that blows up raises `DivergenceError`.
- A pair is stored once, and its two directions are trained one after the other.
- Each epoch takes the shuffled pairs' chunks in a new order.
- There is no `<unk>` vector, and no one-sided window.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..files.local import FilePath
from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.vocabulary import Vocabulary
from ..training.corpus_model import CorpusModel
from ..training.run_checks import known_tokens, one_source, require_sentences
from ..training.schedule import Schedule
from ..training.state import CorpusState
from ..training.trainable import Request
from ..util.checks import check_int
from ..util.keyword_hints import hints_keywords
from ..util.progress import logger
from ..util.resources import aligned_copy, require_memory
from ..vectors.keyed import KeyedVectors
from .cooccurrence import Budget, count_pairs
from .job import PairJob
from .settings import GloVeSettings
from .weights import initial_weights, word_vectors


class _GloVeTables(NamedTuple):
    wv: KeyedVectors  # each word's vector plus its context vector

    def tensors(self) -> dict[str, np.ndarray]:
        return self.wv._tensors()


@dataclass(eq=False, kw_only=True)
class _State(CorpusState[_GloVeTables]):
    weights: np.ndarray  # empty until the pairs are counted, and in a compact model

    def read_out(self) -> _GloVeTables:
        words, counts = list(self.vocabulary.words), self.vocabulary.counts
        vectors = word_vectors(self.weights, self.settings.vector_size)
        return _GloVeTables(KeyedVectors._from_arrays(words, vectors, counts))

    def stored_readout(self, stored: Stored) -> _GloVeTables:
        return _GloVeTables(KeyedVectors._from_stored(stored))

    def compacted(self, max_words: int | None) -> "_State":
        _, vocabulary, wv = self.kept_words(max_words)
        changes: dict[str, Any] = {"weights": np.empty(0), "cached_readout": _GloVeTables(wv)}
        return replace(self, vocabulary=vocabulary, trained=True, **changes)

    def own_contents(self) -> Contents:
        return {}, {"weights": self.weights} if self.weights.size else {}


class GloVe(CorpusModel[_State]):
    """Word vectors by the method of Pennington, Socher and Manning (2014).

    The constructor never trains: call `train()`. `wv` holds word plus context vectors.
    `corpus_file`, `max_vocab_size`, `seed`, `tokenizer`, `encoding`, `errors`, `column`,
    `callbacks` and `progress` are as for `Word2Rate`.

    Args:
        sentences: Any corpus that `Word2Rate` takes.
        vector_size: Of a word's vector.
        window: Words up to this far apart in a sentence count 1 / distance. Unknown words are
            dropped first.
        min_count: Rarer words are unknown.
        max_final_vocab: Raises `min_count` until at most this many words remain.
        epochs: Passes over the counts.
        alpha: AdaGrad's first rate (Stanford's `-eta`). Gradients are not clipped, so too high a
            one raises `DivergenceError`.
        x_max: A count `x` weighs `min(x / x_max, 1) ** power`.
        power: See `x_max` (Stanford's `-alpha`).
        memory_gb: For counting and shuffling. The counts go to `TMPDIR`, at 12 bytes a distinct
            pair, until `train` returns. Keep at least 1 for billions of tokens.
        workers: Threads, by default one for each CPU. With 1, a run repeats bit for bit.
    """

    _KIND = "glove"
    _SETTINGS = GloVeSettings
    _ADJUSTABLE = ("alpha", "memory_gb", *CorpusModel._ADJUSTABLE)

    settings: GloVeSettings

    @hints_keywords
    def __init__(
        self,
        sentences: Any = None,
        *,
        corpus_file: FilePath | None = None,
        vector_size: int = GloVeSettings.vector_size,
        window: int = GloVeSettings.window,
        min_count: int = GloVeSettings.min_count,
        max_final_vocab: int | None = None,
        max_vocab_size: int | None = None,
        epochs: int = GloVeSettings.epochs,
        alpha: float = GloVeSettings.alpha,
        x_max: float = GloVeSettings.x_max,
        power: float = GloVeSettings.power,
        memory_gb: float = GloVeSettings.memory_gb,
        workers: int | None = None,
        seed: int = GloVeSettings.seed,
        tokenizer: str | None = None,
        encoding: str = GloVeSettings.encoding,
        errors: str = GloVeSettings.errors,
        column: str | int | None = None,
        callbacks: Iterable[Any] = (),
        progress: bool | None = None,
    ) -> None:
        settings = GloVeSettings.of(
            vector_size=vector_size,
            window=window,
            min_count=min_count,
            max_final_vocab=max_final_vocab,
            max_vocab_size=max_vocab_size,
            epochs=epochs,
            alpha=alpha,
            x_max=x_max,
            power=power,
            memory_gb=memory_gb,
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
        callbacks: Iterable[Any] | None = None,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 600,
        resume: bool = False,
    ) -> Self:
        """Count `sentences`, or else the last corpus given, and train from the present weights.

        New words are added; `fit` starts afresh. The arguments hold for this call only, and mean
        what they do in `Word2Rate.train`. No file holds the counts, so a resumed run counts again.
        """
        request = Request(
            source=one_source(sentences=sentences, corpus_file=corpus_file),
            epochs=epochs,
            callbacks=callbacks,
            checkpoint=checkpoint,
            checkpoint_seconds=checkpoint_seconds,
            resume=resume,
        )
        with self._training():
            return self._train(request)

    def _new_schedule(self, request: Request) -> Schedule:
        epochs = self.settings.epochs if request.epochs is None else request.epochs
        return Schedule(check_int("epochs", epochs, 1))  # AdaGrad lowers the steps by itself

    def _check_corpus(self, corpus: Corpus) -> None:
        require_sentences(corpus)

    def _new_state(self, corpus: Corpus) -> _State:
        vocabulary = self._vocabulary(corpus)
        return _State(settings=self.settings, vocabulary=vocabulary, weights=np.empty(0))

    def _grown(self, state: _State, corpus: Corpus) -> _State:
        vocabulary, old = self._vocabulary(corpus, state.vocabulary), state.weights
        _require_room(len(vocabulary), self.settings, ready=False)
        weights = initial_weights(len(vocabulary), self.settings)
        weights[: len(old)] = old
        return state.extended(vocabulary=vocabulary, weights=weights)

    def _stored_state(self, stored: Stored) -> _State:
        vocabulary = Vocabulary.from_stored(stored)
        weights, shape = np.empty(0), (len(vocabulary), 4, self.settings.width)
        if not stored.is_compact:
            weights = stored.tensor("weights", np.float32, shape)
        state = _State(settings=self.settings, vocabulary=vocabulary, weights=weights)
        state.restore(stored)
        return state

    def _job(self, state: _State, corpus: Corpus, schedule: Schedule, request: Request) -> PairJob:
        settings, words = self.settings, len(state.vocabulary)
        tokens = known_tokens(state, corpus)
        memory = int(settings.memory_gb * 1e9)
        budget = Budget.of(memory, settings.threads, len(corpus.ids), settings.window)
        ready = state.weights.size and state.weights.flags.writeable
        # The counts are on disk before the weights are made, so the two needs do not add up.
        _require_room(words, settings, bool(ready))
        require_memory(budget.bytes_needed(words), "lower memory_gb or workers")
        logger.info(f"counting the pairs of {words:,} words in {tokens:,} tokens")
        pairs = count_pairs(corpus, state.vocabulary, settings.window, budget, settings.seed)
        if not len(pairs):
            raise ValueError(
                f"nothing to train on: no sentence has two of the {words:,} words in the "
                "vocabulary. Check that each sentence is split into words, or lower min_count."
            )
        if not state.weights.size:
            state.weights = initial_weights(words, settings)
        elif not ready:  # the mapped file stays as it is
            state.weights = aligned_copy(state.weights)
        return PairJob(pairs, tokens, state.weights, settings)


def _require_room(words: int, settings: GloVeSettings, ready: bool) -> None:
    """For the word vectors, and for the weights unless those are `ready`."""
    require_memory(
        4 * words * ((0 if ready else 4) * settings.width + settings.vector_size),
        f"lower vector_size, or keep fewer than {words:,} words with min_count or max_final_vocab",
    )
