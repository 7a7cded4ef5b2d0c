"""What an ELMo holds once it has a vocabulary, and how a file holds that.

A file is of kind `elmo`. The metadata is as for `glove`, with the optimiser's `steps`. The softmax
has V + 2 classes: the words, any other word, and a sentence's edge. `w2rate/elmo/network.py` lists
the dense weights and their shapes.

- `vocabulary_counts`, `priors`, `table` (V, V + 2, (V + 2) x `vector_size`): each word's count;
  each class's log frequency, and its row.
- `alphabet` (C): code points. Character i has row i + 5 of `weights.characters`, after padding, a
  word's start and end, any other character, and the edge.
- `weights.NAME`: the dense weights. An LSTM's have the direction, then the layer, as their first
  axes, and their gates in the order forget, new, output.
- `momenta.NAME`, `squares.NAME`: the optimiser's, which no query reads.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.vocabulary import Vocabulary
from ..training.state import CorpusState
from ..util.checks import check_int
from ..util.resources import require_memory
from ..vectors.keyed import KeyedVectors
from .network import MATRICES, initial_weights, shapes
from .settings import ELMoSettings
from .spelling import Alphabet


class ELMoTables(NamedTuple):
    wv: KeyedVectors

    def tensors(self) -> dict[str, np.ndarray]:
        return self.wv._tensors()


@dataclass(eq=False, kw_only=True)
class State(CorpusState[ELMoTables]):
    """The softmax has a class for each word, then one for all others and one for the edge."""

    alphabet: Alphabet
    priors: np.ndarray  # each class's log frequency, which is its fixed bias
    table: np.ndarray  # the softmax's
    weights: dict[str, np.ndarray]
    # What the optimiser remembers:
    momenta: dict[str, np.ndarray]
    squares: dict[str, np.ndarray]  # of the gradients of the table's rows, and of all but MATRICES
    steps: int = 0

    @classmethod
    def new(cls, settings: ELMoSettings, vocabulary: Vocabulary, corpus: Corpus) -> "State":
        alphabet = Alphabet.of(vocabulary.words, vocabulary.counts)
        others = corpus.token_count - vocabulary.counts.sum()
        counts = np.maximum([*vocabulary.counts, others, corpus.sentence_count], 1)
        dense = sum(map(math.prod, shapes(settings, len(alphabet)).values()))
        require_memory(
            4 * (8 * dense + 2 * len(counts) * settings.vector_size),
            f"lower vector_size or hidden_size, or keep fewer than {len(vocabulary):,} words with "
            "min_count or max_final_vocab",
        )
        weights = initial_weights(settings, len(alphabet))
        squares = {name: np.zeros_like(it) for name, it in weights.items() if name not in MATRICES}
        return cls(
            settings=settings,
            vocabulary=vocabulary,
            alphabet=alphabet,
            priors=np.log(counts / counts.sum()).astype(np.float32),
            table=np.zeros((len(counts), settings.vector_size), np.float32),
            weights=weights,
            momenta={name: np.zeros_like(it) for name, it in weights.items()},
            squares=squares | {"table": np.zeros(len(counts), np.float32)},
        )

    def grown(self, vocabulary: Vocabulary, corpus: Corpus) -> "State":
        """With more words, which start as the unknown class that they were in. The vocabulary has
        counted the corpus."""
        old, shares = len(self.vocabulary), np.exp(self.priors.astype(float))
        before = shares[old:] * self.vocabulary.counts.sum() / shares[:old].sum()
        added = corpus.token_count - vocabulary.known_tokens(corpus), corpus.sentence_count
        counts = np.maximum([*vocabulary.counts, *(before + added)], 1)
        rows = np.insert(np.arange(old + 2), old, np.full(len(vocabulary) - old, old))
        squares = {name: it.copy() for name, it in self.squares.items()}
        squares["table"] = squares["table"][rows]
        squares["table"][old:-2] = 0
        return self.extended(
            vocabulary=vocabulary,
            priors=np.log(counts / counts.sum()).astype(np.float32),
            table=self.table[rows],
            squares=squares,
        )

    @classmethod
    def from_stored(cls, settings: ELMoSettings, stored: Stored) -> "State":
        def group(prefix: str, wanted: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
            return {n: stored.tensor(f"{prefix}.{n}", np.float32, it) for n, it in wanted.items()}

        vocabulary = Vocabulary.from_stored(stored)
        alphabet = Alphabet(stored.tensor("alphabet", np.int32, (None,)))
        classes, dense = len(vocabulary) + 2, shapes(settings, len(alphabet))
        squared = {name: shape for name, shape in dense.items() if name not in MATRICES}
        with stored.describing():
            steps = check_int("steps", stored.metadata["steps"], 0)
        state = cls(
            settings=settings,
            vocabulary=vocabulary,
            alphabet=alphabet,
            priors=stored.tensor("priors", np.float32, (classes,)),
            table=stored.tensor("table", np.float32, (classes, settings.vector_size)),
            weights=group("weights", dense),
            momenta=group("momenta", dense),
            squares=group("squares", squared | {"table": (classes,)}),
            steps=steps,
        )
        state.restore(stored)
        return state

    @property
    def unknown_class(self) -> int:
        return len(self.vocabulary)

    @property
    def boundary_class(self) -> int:
        return len(self.vocabulary) + 1

    def make_writable(self) -> None:
        """A mapped file stays as it is."""
        self.table = np.require(self.table, requirements="W")
        for group in (self.weights, self.momenta, self.squares):
            group.update({name: np.require(it, requirements="W") for name, it in group.items()})

    def read_out(self) -> ELMoTables:
        words, counts = list(self.vocabulary.words), self.vocabulary.counts
        return ELMoTables(KeyedVectors._from_arrays(words, self.table[: len(words)].copy(), counts))

    def stored_readout(self, stored: Stored) -> ELMoTables:
        return ELMoTables(KeyedVectors._from_stored(stored))

    def own_contents(self) -> Contents:
        tensors = {"alphabet": self.alphabet.codes, "priors": self.priors, "table": self.table}
        for prefix in ("weights", "momenta", "squares"):
            tensors |= {f"{prefix}.{name}": it for name, it in getattr(self, prefix).items()}
        return {"steps": self.steps}, tensors
