"""All that a Word2Rate model knows, and its form in a file.

A file is of kind `word2rate`. V is the size of the vocabulary.

The metadata is `settings`, `constants` (the numbers behind the read-out and the poolings),
`trained`, `divergence` (the error, if training blew up), `corpus_count`, `corpus_total_words`,
`history`, `wv_edits`, and `schedule`, the latest run's position (a missing `team_chunks` in it
means 2,048). The schedule's `corpus` is a fingerprint of the text in which all dropped words are
alike: a file holds nothing of them. Among the settings, `text_rules` is the version of the `"text"`
tokenizer, and `tokenizer_chosen` says that the corpus decided it. A model saved before training,
like the checkpoint of an unfinished run, has `words`, but no other tensor of the word vectors apart
from `ngram_vectors`, and no `common_direction`. It keeps any edits to `wv` as the word vectors
`edits.*`.

- `vocabulary_counts` (V): the counts that training uses.
- `phrase_weights` (V): with phrases, each one's weight in choosing among those that overlap, and 0
  for a word.
- `context_vectors` (V x padded): the bag's vectors; for `fos`, `A 1`.
- `matrix_rows` (V + 1): if rare words use their endings' matrices: the row of `matrices` for each
  word, then the boundary's, which is the last.
- `matrices` ((V + 1, or the rows in use) x directions x floats): per matrix, d padded rows of `A`
  with a zero diagonal, then a row of column outflows; for `cmow`, one padded row. The last is the
  boundary token's.
- `targets` (V x width; V - 1 with `hs`): the bag's columns, then each chain's, each part padded.
  The bias is the column after the first part (after both chains, if `bifop` stands alone and has no
  padding).
- `tree` ((V - 1) x 2): with `hs`, each node's children: a node as its row, word w as `-1 - w`.
- `common_direction` (`vector_size`): what `"blend"` removes.
"""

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
