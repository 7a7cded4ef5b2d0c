"""All that a forward model knows, and its form in a file.

A file is of kind `word2rate`, as in words/state.py. The metadata adds `constants`, `tuning`
(sharpness, the four shares, dropout, and the fingerprint of the corpus that they were fitted on),
`census` (ends, unknown tokens and their kinds), `events` and `counted_corpora`, and `filler`, any
token that pads sequences. Row 0 is any unknown token, row 1 the boundary, and word i is row i + 2.
With d = `vector_size`, these replace `context_vectors`, `matrices`, `targets` and
`common_direction`:

- `chains` ((V + 2) x 2 x padded(d + 1)): keep, then push.
- `targets` ((V + 2) x padded(d + 1)): column d is the bias.
- `sums` ((V + 2) x 16): AdaGrad's, for keep, push and target.
- `row_events`, `sum_factors` (up to V + 2): each row's events so far, and what the latest run
  multiplied its sums by. They pace further training.
- `repeat` (1 x 16): the repeat bias and its AdaGrad sum.
- `T.entries.keys`, `T.entries.weights`: for T in `near`, `pairs`, `triples`: rising uint64 keys
  `context << 32 | row`, and float32 counts.
- `T.totals.keys`, `T.totals.weights`: each context, and its total before entries were dropped.

A context is a row, or for `triples` the top 32 bits of SplitMix64's first output from the seed
`earlier << 32 | later`. The counted tables are checked at the first query, not on loading.
"""

import re
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.tokens import Token, is_token
from ..text.vocabulary import Vocabulary
from ..training.state import CorpusState
from ..vectors.keyed import KeyedVectors
from . import recipe
from .compact import VECTOR_BITS, compact_counts, compact_weights, stored_counts
from .constants import Constants, SpecialTokenCounts, Tuning
from .counts import Counts
from .predictor import Predictor
from .settings import SequenceSettings
from .weights import FIRST_WORD, UNKNOWN, Weights, initial_weights

_BLOCK = 8192


@dataclass(eq=False)
class SequenceTables:
    wv: KeyedVectors
    predictor: Predictor | None = None  # made by the first query that needs it

    def tensors(self) -> dict[str, np.ndarray]:
        return self.wv._tensors()


@dataclass(eq=False, kw_only=True)
class ForwardState(CorpusState[SequenceTables]):
    settings: SequenceSettings
    constants: Constants
    weights: Weights
    special_counts: SpecialTokenCounts
    counts: Counts = field(default_factory=Counts)
    coming_counts: Counts | None = None  # of a run that is about to start
    tuning: Tuning = field(default_factory=Tuning.untuned)
    filler: Token | None = None  # what pads its sequences: see padding.py
    # What the latest run multiplied each row's AdaGrad sums by: see fit/pacing.py.
    sum_factors: np.ndarray = field(default_factory=lambda: np.ones(0, np.float32))

    @classmethod
    def new(
        cls,
        settings: SequenceSettings,
        vocabulary: Vocabulary,
        corpus: Corpus,
        old: "ForwardState | None",
    ) -> "ForwardState":
        """With what `old` has learned, if the vocabulary extends its own."""
        known = vocabulary.translation(corpus.words) >= 0
        before = old.special_counts if old else SpecialTokenCounts(0, 0, 1)
        # Words that occur once stand in for new ones, part of the time.
        is_single = vocabulary.counts == 1
        lent = recipe.UNKNOWN_CHANCE * is_single[len(old.vocabulary) if old else 0 :].sum()
        unknown = corpus.token_count - int(corpus.counts[known].sum()) + round(lent)
        kinds = int(np.count_nonzero(~known) + is_single.sum()) + (corpus.left_out or 1)
        special_counts = SpecialTokenCounts(
            ends=before.ends + corpus.sentence_count,
            unknown_tokens=before.unknown_tokens + unknown,
            unknown_kinds=max(before.unknown_kinds, kinds),
        )
        log_prior = special_counts.log_prior(vocabulary.counts)
        state = cls(
            settings=settings,
            vocabulary=vocabulary,
            special_counts=special_counts,
            constants=old.constants if old else Constants.for_new_model(),
            weights=initial_weights(
                settings.vector_size, log_prior, settings.seed, old.weights if old else None
            ),
        )
        if old:
            state.counts, state.tuning, state.sum_factors = old.counts, old.tuning, old.sum_factors
            state.filler = old.filler
        return state

    @classmethod
    def from_stored(cls, stored: Stored, settings: SequenceSettings) -> "ForwardState":
        with stored.describing():
            constants = Constants(**stored.metadata["constants"])
            tuning = Tuning(**stored.metadata["tuning"])
            special_counts = SpecialTokenCounts(**stored.metadata["census"])
            if not ((filler := stored.metadata["filler"]) is None or is_token(filler)):
                raise TypeError(f"the filler {filler!r} is no token")
        vocabulary = Vocabulary.from_stored(stored)
        state = cls(
            settings=settings,
            vocabulary=vocabulary,
            special_counts=special_counts,
            constants=constants,
            weights=Weights.from_stored(stored, settings.vector_size, len(vocabulary)),
            counts=(stored_counts if stored.is_quantised("targets") else Counts.from_stored)(
                stored
            ),
            tuning=tuning,
            filler=filler,
            sum_factors=stored.tensor("sum_factors", np.float32, (None,)),
        )
        for values, least in ((state.counts.by_row, 0), (state.sum_factors, 1)):
            is_sound = (np.isfinite(values) & (values >= least)).all()
            if not is_sound or len(values) > len(vocabulary) + FIRST_WORD:
                raise stored.damaged("its record of each row's training makes no sense")
        state.restore(stored)
        return state

    def own_contents(self) -> Contents:
        metadata = {
            "constants": asdict(self.constants),
            "tuning": asdict(self.tuning),
            "census": asdict(self.special_counts),
            "events": self.counts.events,
            "filler": self.filler,
            "counted_corpora": self.counts.corpora,
        }
        pacing = {"row_events": self.counts.by_row, "sum_factors": self.sum_factors}
        return metadata, self.weights.tables() | self.counts.tensors() | pacing

    def compacted(self, max_words: int | None) -> "ForwardState":
        """Dropped words become the unknown token."""
        kept, vocabulary, wv = self.kept_words(max_words, VECTOR_BITS)
        rows, special_counts = (
            np.append(np.arange(FIRST_WORD), kept + FIRST_WORD),
            self.special_counts,
        )
        new_rows = np.full(len(self.weights.targets), UNKNOWN)
        new_rows[rows] = np.arange(len(rows))
        return replace(
            self,
            vocabulary=vocabulary,
            weights=compact_weights(self.weights, rows, self.log_prior),
            counts=compact_counts(self.counts, self.constants, self.tuning, new_rows),
            special_counts=SpecialTokenCounts(
                special_counts.ends,
                special_counts.unknown_tokens
                + int(self.vocabulary.counts.sum() - vocabulary.counts.sum()),
                special_counts.unknown_kinds + len(self.vocabulary) - len(kept),
            ),
            cached_readout=SequenceTables(wv),
            sum_factors=self.sum_factors[:0],
            trained=True,
        )

    def file_bytes(self) -> int:
        present, coming = (
            sum(tensor.nbytes for tensor in counts.tensors().values())
            for counts in (self.counts, self.coming_counts or self.counts)
        )
        rows = len((self.coming_counts or self.counts).by_row) - len(self.counts.by_row)
        return super().file_bytes() - present + coming + 4 * rows

    @property
    def log_prior(self) -> np.ndarray:
        return self.special_counts.log_prior(self.vocabulary.counts)

    @property
    def is_single(self) -> np.ndarray:
        """For each row, whether it is a word that has occurred only once."""
        return np.pad(self.vocabulary.counts == 1, (FIRST_WORD, 0))

    @cached_property
    def most_spaces(self) -> int:
        """Within one item's name, if splitting a string would cut there."""
        names = self.vocabulary.words if self.settings.tokenizer == "whitespace" else ()
        return max((name.count(" ") for name in names if isinstance(name, str)), default=0)

    def tokenize(self, text: str) -> list[Any]:
        """A known name with spaces, such as "New York", stays whole. The longest is taken."""
        vocabulary, splitter = self.vocabulary, self.settings.splitter
        if not self.most_spaces:
            return vocabulary.tokenize(text, splitter)
        words, first = list(re.finditer(r"\S+", text)), 0
        tokens: list[Any] = []
        while first < len(words):
            for last in range(min(first + self.most_spaces, len(words) - 1), first - 1, -1):
                if (name := text[words[first].start() : words[last].end()]) in vocabulary.index:
                    break
            tokens += [name] if last > first else vocabulary.tokenize(name, splitter)
            first = last + 1
        return tokens

    def new_predictor(self, counts: Counts) -> Predictor:
        return Predictor(self.weights, counts, self.constants, self.tuning, self.log_prior)

    @property
    def predictor(self) -> Predictor:
        readout = self.readout
        if readout.predictor is None:
            readout.predictor = self.new_predictor(self.counts)
        return readout.predictor

    def read_out(self) -> SequenceTables:
        """A word's vector is its push plus a share of its target, both of one size, centred."""
        weights, vocabulary = self.weights, self.vocabulary
        vectors, targets = weights.push[FIRST_WORD:].copy(), weights.targets[FIRST_WORD:]
        targets = targets[:, : weights.size]
        share = self.constants.target_mix * _norm(vectors) / (_norm(targets) or 1)
        for start in range(0, len(vectors), _BLOCK):
            vectors[start : start + _BLOCK] += share * targets[start : start + _BLOCK]
        if len(vectors) > 2:  # or centring would leave zeros or opposites
            vectors -= vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        return SequenceTables(
            KeyedVectors._from_arrays(list(vocabulary.words), vectors, vocabulary.counts)
        )

    def stored_readout(self, stored: Stored) -> SequenceTables:
        return SequenceTables(KeyedVectors._from_stored(stored))


def _norm(table: np.ndarray) -> float:
    return float(np.sqrt(np.einsum("wd,wd->w", table, table).sum(dtype=np.float64)))
