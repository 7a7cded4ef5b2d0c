"""A fitted classifier: how it predicts, its compact form, and its file.

A file is of kind `classifier`. The metadata is `settings`, `tokenizer`, `classes`, `losses`,
`bias_input`, and `pretrained`, the metadata of the chains' model. A setting may be null, so
`ngrams` (the shortest and longest, or zeros) and `tfidf` have what was used. While `threshold` is
null, `cutoffs` has the probabilities at which any label, and the likeliest, is given. Optional are
`direct` (the table's columns are the classes' scores, and `output` has no weights for them),
`independent` (a sigmoid for each class), `matrix` (`predict` returns 0 and 1), and with TF-IDF
`idf_step` and `missing_idf`.

- `words`, `vocabulary_counts`: the vocabulary.
- `table`: a padded row for each word, then one for each of `buckets`.
- `table_classes`, `table_sizes`: with many classes, `table` is one column of scores: each score's
  class, and how many scores each row has.
- `buckets`: with bigrams or n-grams, the buckets in use.
- `idf`: with TF-IDF, each row's IDF in steps of `idf_step`. A feature with no row counts as
  `missing_idf` in a document's length.
- `word_numbers`: after pruning, the index that each word has in a bigram.
- `output`: a row for each class: weights for the mean row; then, padded, for the constant
  `bias_input` and the chain features.
- `pretrained.*`: with `chains=True`, the tensors of a trained `word2rate` file, `feature_centre`
  and `feature_scale`.

A bigram is two 32-bit word indices, with -1 for either end of the document. With `h` the first
output of SplitMix64 seeded with `first << 32 | second`, its bucket is `((h >> 32) * bucket) >> 32`.
An n-gram's seed is its 64-bit FNV-1a hash, fed a character at a time, as its UTF-8 read as one
big-endian number.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..files.pickles import Contents
from ..files.quantised import quantise
from ..files.tensor_file import Stored
from ..text.tokenizers import separator
from ..text.vocabulary import Vocabulary
from ..util.checks import check_bool, check_float, thread_count
from ..util.threads import for_each
from ._classify import Responder
from ._features import Lister
from .chain_features import ChainFeatures
from .features import Features, no_extras
from .labels import class_array, label_list
from .pruning import pruned
from .settings import ClassifierSettings, checked_threshold
from .softmax import Network
from .sparse import SparseTable

COMPACT_BITS = 4  # for a given size of file, fewer bits and more rows are less accurate
_BLOCK_DOCUMENTS, _BLOCK_FLOATS = 2048, 1 << 20
_SHORT_TEXT = 4096  # characters; a longer text is worth letting go of the GIL for


class Cutoffs(NamedTuple):
    """The probability at which a multi-label classifier gives a label, and its likeliest one."""

    threshold: float = 0.5
    floor: float = 0.5

    def marks(self, chances: np.ndarray) -> np.ndarray:
        marks, best = chances >= self.threshold, (np.arange(len(chances)), chances.argmax(axis=1))
        marks[best] |= chances[best] >= self.floor
        return np.asarray(marks)


@dataclass(frozen=True, eq=False)
class Fitted:
    """It never changes, so copies of a classifier may share it."""

    settings: ClassifierSettings
    classes: np.ndarray
    features: Features
    chains: ChainFeatures | None
    network: Network
    losses: list[float]
    matrix: bool  # whether it was given a matrix of labels, and so answers with one
    cutoffs: Cutoffs

    @property
    def vocabulary(self) -> Vocabulary:
        return self.features.vocabulary

    def probabilities(self, texts: list[Any], workers: int | None) -> np.ndarray:
        chances = np.empty((len(texts), len(self.classes)), np.float32)
        return self._filled(chances, np.asarray, texts, workers)

    def likeliest(self, texts: list[Any], workers: int | None) -> np.ndarray:
        """Each document's class, by its number."""
        return self._filled(np.empty(len(texts), np.intp), _likeliest, texts, workers)

    def chosen(self, texts: list[Any], workers: int | None, cutoffs: Cutoffs) -> np.ndarray:
        """For each document and class, whether it is one of the document's labels."""
        marks = np.empty((len(texts), len(self.classes)), bool)
        return self._filled(marks, cutoffs.marks, texts, workers)

    def probabilities_of(self, text: str) -> np.ndarray:
        short = self._short(text)
        chances = None if short is None else self._responder.probabilities(*short)
        return self.probabilities([text], 1)[0] if chances is None else chances

    def likeliest_of(self, text: str) -> int:
        short = self._short(text)
        best = None if short is None else self._responder.likeliest(*short)
        return self.likeliest([text], 1).item() if best is None else best

    def _short(self, text: str) -> tuple[np.ndarray, bytes] | None:
        """Its ids and its tokens' text. None leaves it, and any error, to the general path."""
        if self.chains or len(text) > _SHORT_TEXT or text in self.vocabulary._names:
            return None
        try:
            block = self._separate(text.encode())
        except UnicodeEncodeError:
            return None
        return self.features.vocabulary._table.scan(block, False), block

    @cached_property
    def _separate(self) -> Callable[[bytes], bytes]:
        return separator(self.features.tokenizer)

    @cached_property
    def _responder(self) -> Responder:
        features = self.features
        size = (2 + features.max_n) * (_SHORT_TEXT + 2)
        return Responder(self.network, features.room(size), Lister(features))

    def _filled(
        self,
        answers: np.ndarray,
        answer: Callable[[np.ndarray], np.ndarray],
        texts: list[Any],
        workers: int | None,
    ) -> np.ndarray:
        """Fill `answers` from the probabilities, of which a thread holds one block at a time."""
        size = min(max(_BLOCK_FLOATS // len(self.classes), 1), _BLOCK_DOCUMENTS)

        def fill(start: int) -> None:
            block = texts[start : start + size]
            extras = self.chains(block) if self.chains else no_extras(len(block))
            chances = self.network.probabilities(self.features.documents(block, extras, start))
            answers[start : start + size] = answer(chances)

        starts = range(0, len(texts), size)
        for_each(fill, starts, thread_count(workers) if len(starts) > 1 else 1)
        return answers


def _likeliest(chances: np.ndarray) -> np.ndarray:
    return chances.argmax(axis=1)


def compacted(fitted: Fitted, most: int | None) -> Fitted:
    features, network = fitted.features, fitted.network
    if most is not None and most < features.rows:
        features, network, _ = pruned(features, network, most)
    is_sparse = isinstance(table := network.table, SparseTable)
    table = table.quantised(COMPACT_BITS) if is_sparse else quantise(table, COMPACT_BITS)
    network = replace(network, table=table)
    if chains := fitted.chains:
        chains = replace(chains, state=chains.state.compacted(most))
    return replace(fitted, features=features, chains=chains, network=network)


def contents(fitted: Fitted) -> Contents:
    pretrained, tensors = fitted.chains.contents() if fitted.chains else (None, {})
    network, (metadata, own) = fitted.network, fitted.features.contents()
    table = network.table
    own |= table.tensors() if isinstance(table, SparseTable) else {"table": table}
    return metadata | {
        "settings": fitted.settings.saved(),
        "classes": fitted.classes.tolist(),
        "losses": fitted.losses,
        "bias_input": network.bias_input,
        "direct": network.direct,
        "independent": network.independent,
        "matrix": fitted.matrix,
        "cutoffs": list(fitted.cutoffs),
        "pretrained": pretrained,
    }, tensors | own | {"output": network.output}


def from_stored(stored: Stored) -> Fitted:
    metadata = stored.metadata
    with stored.describing():
        settings, listed = ClassifierSettings.from_saved(metadata["settings"]), metadata["classes"]
        classes = class_array(label_list(listed, len(listed)))
        losses = [float(loss) for loss in metadata["losses"]]
        bias_input = check_float("bias_input", metadata["bias_input"], 0)
        cutoffs = Cutoffs(*map(checked_threshold, metadata["cutoffs"]))
        switches = "direct", "independent", "matrix"
        direct, independent, matrix = (
            check_bool(name, metadata.get(name, False)) for name in switches
        )
    if len(classes) < 2 or classes.tolist() != listed:
        raise stored.damaged("its classes make no sense")
    features = Features.from_stored(stored, settings)
    chains = ChainFeatures.from_stored(stored) if settings.chains else None
    extras = len(chains.scale) if chains else 0
    table: Any
    if direct and "table_sizes" in stored.tensors:
        shapes = Network.shapes(features.rows, None, len(classes), extras)
        table = SparseTable.from_stored(stored, features.rows, len(classes))
    else:
        width = stored.tensor("table", np.float32, (features.rows, None)).shape[1]
        shapes = Network.shapes(features.rows, None if direct else width or 1, len(classes), extras)
        table = stored.tensor("table", np.float32, shapes[0])
    output = np.asarray(stored.tensor("output", np.float32, shapes[1]))
    network = Network(table, output, bias_input, direct, independent)
    return Fitted(settings, classes, features, chains, network, losses, matrix, cutoffs)
