"""The tables of a compact Word2Rate.

Word vectors and targets take 8 bits a number, and context vectors and n-grams 6. Matrices take 8,
or as few as 4 where most words have their own. In a file:

- `targets`, `context_vectors` (which include their n-grams) and `matrices` are quantised.
- `matrices` has a row for each direction and no outflows, and always has `matrix_rows`.
- With `hs`, a leaf past the words stands for dropped ones, and `word_targets` has each word's
  target for the chains.
- If words were dropped, `word_weights`, `peak_weights`, `keep_chances` and `score_offsets` hold
  what the full counts gave.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..files.quantised import quantise
from ..files.tensor_file import Stored
from .layout import Layout
from .outputs import huffman
from .readout import WordTables
from .settings import Settings
from .weights import Weights

# A staged chain only corrects the bag, and its rates are most of the model. Any other is alone.
TARGET_BITS, BAG_BITS, STAGED_RATE_BITS, MATRIX_BITS = 8, 6, 4, 8
SHORT_ROW = 32  # numbers; such a row gets 8 bits, as it costs little and its errors do not even out
# What a read-out derives from the counts of all words, and so must be kept if some are dropped.
_BY_COUNTS = {
    "word_weights": np.float32,
    "peak_weights": np.float32,
    "keep_chances": np.float32,
    "score_offsets": np.float64,
}


@dataclass(eq=False)
class CompactWeights(Weights):
    """The float tables are `Quantised`, and hold what queries read."""

    word_targets: Any = None  # with hs, the chains' columns of `WordTables.targets`
    by_counts: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, weights: Weights, readout: WordTables, kept: np.ndarray) -> "CompactWeights":
        """For the words at the rising indices `kept`."""
        layout, tree, target_rows = weights.layout, None, kept
        if weights.tree is not None:
            tree, target_rows = _pruned(weights.tree, kept)
        targets = quantise(weights.targets, TARGET_BITS, target_rows, centred=True)
        small = cls(layout, len(kept), targets, tree=tree)
        if layout.bag:
            bits = BAG_BITS if layout.bag_size > SHORT_ROW else 8
            small.vectors = quantise(readout.bag_vectors, bits, kept, centred=True)
        if layout.chain:
            rows = weights.matrix_row(np.append(kept, weights.vocabulary_size))
            used, rows = np.unique(rows, return_inverse=True)
            small.matrices, small.matrix_rows = (
                _matrices(weights, used, len(kept)),
                rows.astype(np.int32),
            )
        if layout.chain and tree is not None:
            columns = layout.chain_columns()
            small.word_targets = quantise(readout.targets, TARGET_BITS, kept, columns=columns)
        if len(kept) < weights.vocabulary_size or getattr(weights, "by_counts", None):
            small.by_counts = {name: getattr(readout, name)[kept] for name in _BY_COUNTS}
        return small

    def tensors(self) -> dict[str, np.ndarray]:
        own = {} if self.word_targets is None else {"word_targets": self.word_targets}
        return super().tensors() | own | self.by_counts

    @classmethod
    def from_stored(cls, stored: Stored, settings: Settings, words: int) -> "CompactWeights":
        layout, tree = Layout.of(settings), None
        if settings.hs:
            tree = stored.tensor("tree", np.int32, (None, 2)).copy()
            if len(tree) < words - 1 or not huffman.is_tree(tree):
                raise stored.damaged("its hierarchical softmax tree is not a tree")
        targets = stored.table("targets", (words if tree is None else len(tree), layout.width))
        small = cls(layout, words, targets, tree=tree)
        if layout.bag:
            small.vectors = stored.table("context_vectors", (words, layout.bag_width))
        if layout.chain:
            rows = small.matrix_rows = stored.tensor("matrix_rows", np.int32, (words + 1,)).copy()
            if rows.min() < 0:
                raise stored.damaged("its words' rows of matrices make no sense")
            shape = (int(rows.max()) + 1) * layout.directions, layout.matrix_floats
            small.matrices = stored.table("matrices", shape)
        if layout.chain and settings.hs:
            small.word_targets = stored.table("word_targets", (words, layout.width))
        if any(name in stored.tensors for name in _BY_COUNTS):
            for name, dtype in _BY_COUNTS.items():
                small.by_counts[name] = stored.tensor(name, dtype, (words,))
                if not np.isfinite(small.by_counts[name]).all():
                    raise stored.damaged(f"{name!r} is not finite")
        return small


class CompactWordTables(WordTables):
    """Its weights hold the tables that an ordinary one derives."""

    _weights: CompactWeights

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        vars(self).update(self._weights.by_counts)

    @cached_property
    def paths(self) -> huffman.Paths | None:
        if self._weights.tree is None:
            return None
        every = huffman.paths(self._weights.tree)
        offsets = every.offsets[: len(self._counts) + 1]
        return huffman.Paths(every.nodes[: offsets[-1]], every.signs[: offsets[-1]], offsets)

    @cached_property
    def targets(self) -> Any:
        return self._weights.targets if self._weights.tree is None else self._weights.word_targets

    @property
    def bag_vectors(self) -> Any:
        return self._weights.vectors


def _matrices(weights: Weights, used: np.ndarray, words: int) -> Any:
    layout, table = weights.layout, weights.matrices
    assert layout.chain and table is not None
    rows = (used[:, None] * layout.directions + np.arange(layout.directions)).ravel()
    if table.ndim > 2:
        table = table.reshape(-1, layout.matrix_floats)
    if not layout.chain.has_rates:
        return quantise(table, MATRIX_BITS, rows, centred=True)
    rates = np.arange(layout.chain_size * layout.chain_width)
    bits = MATRIX_BITS
    if layout.staged and layout.chain_size**2 > SHORT_ROW:  # words that share a matrix pool bits
        bits = min(max(STAGED_RATE_BITS * words // len(used), STAGED_RATE_BITS), bits)
    return quantise(table, bits, rows, columns=rates, squares=True)


def _pruned(tree: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tree of the nodes above the kept words, and those nodes. Each branch that holds none of
    the words becomes one leaf, so that their probabilities stay as they were."""
    paths, is_kept = huffman.paths(tree), np.zeros(len(tree) + 1)
    is_kept[kept] = 1
    nodes = np.flatnonzero(huffman.node_totals(paths, is_kept))
    spare = len(tree)  # no child has this number; negative indices hold the words
    renumbered = np.full(2 * len(tree) + 1, spare, np.int32)
    renumbered[nodes], renumbered[-1 - kept] = np.arange(len(nodes)), -1 - np.arange(len(kept))
    small = renumbered[tree[nodes]]
    small[small == spare] = -1 - np.arange(len(kept), len(nodes) + 1)
    return small, nodes
