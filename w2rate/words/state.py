"""All that a Word2Rate model knows, and its form in a file."""

import weakref
from dataclasses import asdict, dataclass, replace

import numpy as np

from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.vocabulary import Vocabulary
from ..training.pretrained import PretrainedVectors
from ..training.state import CorpusState
from ..vectors.keyed import KeyedVectors
from .compact import CompactWeights, CompactWordTables
from .constants import Constants
from .pretrained import in_given_space, start_rows
from .readout import WordTables, peak_bytes, read_out
from .settings import Settings
from .weights import Weights, initial_weights


@dataclass(eq=False, kw_only=True)
class State(CorpusState[WordTables]):
    settings: Settings
    constants: Constants
    weights: Weights

    @classmethod
    def new(
        cls,
        settings: Settings,
        vocabulary: Vocabulary,
        old: "State | None",
        start: PretrainedVectors | None = None,
    ) -> "State":
        """With what `old` has learned, if the vocabulary extends its own."""
        state = cls(
            settings=settings,
            start=start,
            constants=old.constants if old else Constants.for_new_model(settings),
            vocabulary=vocabulary,
            weights=initial_weights(
                settings,
                vocabulary,
                old.weights if old else None,
                peak_bytes(settings, len(vocabulary)),
            ),
        )
        if start:
            start_rows(state.weights, start, len(old.vocabulary) if old else 0)
        return state

    @classmethod
    def from_stored(cls, stored: Stored, settings: Settings) -> "State":
        with stored.describing():
            constants = Constants(**stored.metadata["constants"])
        vocabulary = Vocabulary.from_stored(stored)
        kind = CompactWeights if stored.is_quantised("targets") else Weights
        weights = kind.from_stored(stored, settings, len(vocabulary))
        state = cls(settings=settings, constants=constants, vocabulary=vocabulary, weights=weights)
        state.restore(stored)
        return state

    def own_contents(self) -> Contents:
        return {"constants": asdict(self.constants)}, self.weights.tensors()

    def compacted(self, max_words: int | None) -> "State":
        readout, (kept, vocabulary, wv) = self.readout, self.kept_words(max_words)
        weights = CompactWeights.of(self.weights, readout, kept)
        small = replace(self, vocabulary=vocabulary, weights=weights, trained=True, running=False)
        small.start = self.start and self.start.without_tables()
        small.cached_readout = small._readout_of(wv, readout.common)
        return small

    def read_out(self) -> WordTables:
        readout = read_out(self.settings, self.constants, self.vocabulary, self.weights)
        if self.start:
            readout.wv, readout.common = in_given_space(self, self.constants, readout.wv)
        return readout

    def stored_readout(self, stored: Stored) -> WordTables:
        settings, size = self.settings, self.settings.vector_size
        # The word vectors must cut words into n-grams as training does.
        lengths = (
            stored.tensors["ngram_range"].tolist() if "ngram_range" in stored.tensors else None
        )
        own = [settings.min_n, settings.max_n] if settings.bucket else None
        if lengths != own and (own or "start" not in stored.metadata):
            raise stored.damaged("its n-gram lengths do not fit its settings")
        if settings.bucket:
            stored.tensor("ngram_offset", np.float32, (size,))
        wv = KeyedVectors._from_stored(stored)
        common = stored.tensor("common_direction", np.float32, (size,))
        return self._readout_of(wv, common)

    def _readout_of(self, wv: KeyedVectors, common: np.ndarray) -> WordTables:
        kind = CompactWordTables if isinstance(self.weights, CompactWeights) else WordTables
        return kind(wv, common, self.settings, self.constants, self.vocabulary.counts, self.weights)

    def before_writing(self) -> None:
        """`wv` shares the large n-gram table with the weights, so it gets a copy, but only if a
        user has kept it."""
        subwords = self.cached_readout.wv._subwords if self.cached_readout else None
        watched = weakref.ref(subwords) if subwords else None
        self.cached_readout = subwords = None
        if watched and (kept := watched()) and kept.table is self.weights.ngrams:
            kept.detach()
