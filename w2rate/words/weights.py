"""A model's trainable tables: their size, initial values, growth and meaning."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..files.tensor_file import Stored
from ..text.vocabulary import Vocabulary
from ..util.noise import noise
from ..util.resources import aligned_copy, aligned_zeros, require_memory
from ..util.threads import for_each
from .compositions import rate_rows
from .layout import Layout
from .outputs.huffman import grown_tree, is_tree
from .rare_matrices import assign_rows
from .settings import Settings

_BLOCK_FLOATS = 1 << 18  # tables are filled in blocks, so that no temporary is as big as they are
_STRIPE_ROWS = 1 << 12  # have their own stream of random numbers, and so may have their own thread
# Each table's name in a file, where "vectors" are the word vectors.
_TENSORS = {
    "targets": "targets",
    "vectors": "context_vectors",
    "ngrams": "ngram_vectors",
    "matrices": "matrices",
}


@dataclass(eq=False)
class Weights:
    """All float32, with rows padded as `layout` says. state.py describes each."""

    layout: Layout
    vocabulary_size: int
    targets: np.ndarray
    vectors: np.ndarray | None = None
    ngrams: np.ndarray | None = None
    matrices: np.ndarray | None = None  # the last row is the boundary token's
    matrix_rows: np.ndarray | None = None  # each word's, then the boundary's; None if in order
    tree: np.ndarray | None = None

    def tables(self) -> dict[str, np.ndarray]:
        """The float tables that this mode has."""
        return {name: table for name in _TENSORS if (table := getattr(self, name)) is not None}

    def tensors(self) -> dict[str, np.ndarray]:
        tensors = {_TENSORS[name]: table for name, table in self.tables().items()}
        indices = {"tree": self.tree, "matrix_rows": self.matrix_rows}
        return tensors | {name: index for name, index in indices.items() if index is not None}

    @classmethod
    def from_stored(cls, stored: Stored, settings: Settings, words: int) -> "Weights":
        rows = None
        if "matrix_rows" in stored.tensors:
            rows = stored.tensor("matrix_rows", np.int32, (words + 1,)).copy()
            if not Layout.of(settings).staged or rows.min() < 0 or rows[:-1].max() >= rows[-1]:
                raise stored.damaged("its words' rows of matrices make no sense")
        tables = {
            name: stored.tensor(_TENSORS[name], np.float32, shape)
            for name, shape in table_shapes(settings, words, rows).items()
        }
        tree = None
        if settings.hs:
            tree = stored.tensor("tree", np.int32, (words - 1, 2)).copy()
            if not is_tree(tree):
                raise stored.damaged("its hierarchical softmax tree is not a tree")
        return cls(Layout.of(settings), words, matrix_rows=rows, tree=tree, **tables)

    def copy(self) -> "Weights":
        """A writable, aligned copy."""
        require_memory(sum(table.nbytes for table in self.tables().values()), "use a larger host")
        tables = {name: aligned_copy(table) for name, table in self.tables().items()}
        return replace(self, **tables)  # type: ignore[arg-type]

    def constraint(self, table: str) -> dict[str, Any]:
        """What tells `take_changes` how to keep a table's rows valid."""
        return {"chain_shape": self.layout.chain_shape()} if table == "matrices" else {}

    def matrix_row(self, words: Any) -> Any:
        """The rows of `matrices` that one word or an array of words use."""
        return words if self.matrix_rows is None else self.matrix_rows[words]

    def rate_rows(self) -> np.ndarray:
        """The rate matrices as (row, direction, d + 1, d): off-diagonal rates, then outflows."""
        assert self.matrices is not None
        return rate_rows(self.matrices, self.layout.chain_size)


def table_shapes(
    settings: Settings, words: int, matrix_rows: np.ndarray | None
) -> dict[str, tuple[int, ...]]:
    """The shape of each float table."""
    layout = Layout.of(settings)
    shapes: dict[str, tuple[int, ...]] = {"targets": (words - settings.hs, layout.width)}
    if layout.bag:
        shapes["vectors"] = (words, layout.bag_width)
    if settings.bucket:
        shapes["ngrams"] = (settings.bucket, layout.bag_width)
    if layout.chain:
        boundary = words if matrix_rows is None else int(matrix_rows[-1])
        shapes["matrices"] = (boundary + 1, layout.directions, layout.matrix_floats)
    return shapes


def initial_weights(
    settings: Settings, vocabulary: Vocabulary, old: Weights | None = None, other_bytes: int = 0
) -> Weights:
    """Fresh rows for the words past those of `old`, whose own rows are carried over. There must
    also be room for `other_bytes`."""
    layout, words, known = Layout.of(settings), len(vocabulary), old.vocabulary_size if old else 0
    rows = None
    if layout.staged and (old is None or old.matrix_rows is not None):
        rows = assign_rows(vocabulary, old.matrix_rows if old else None, settings.threads)
    shapes = table_shapes(settings, words, rows)
    require_memory(
        4 * sum(map(math.prod, shapes.values())) + other_bytes, _savings(settings, words)
    )
    tree = grown_tree(old.tree if old else None, vocabulary.counts) if settings.hs else None
    tables = {name: aligned_zeros(shape) for name, shape in shapes.items()}
    kept = old.tables() if old else {name: table[:0] for name, table in tables.items()}
    for name, table in tables.items():
        table[: len(kept[name])] = kept[name]
    fill = {"targets": _fill_targets, "vectors": _fill_vectors, "matrices": _fill_matrices}
    fresh = {name: tables[name][len(kept[name]) :] for name in fill if name in tables}

    def fill_stripe(stripe: int) -> None:
        random = np.random.default_rng([settings.seed, known, stripe])
        for name, table in fresh.items():
            part = table[stripe * _STRIPE_ROWS :][:_STRIPE_ROWS]
            step = max(1, _BLOCK_FLOATS // math.prod(table.shape[1:]))
            for start in range(0, len(part), step):
                fill[name](part[start : start + step], settings, layout, random)

    stripes = math.ceil(max(map(len, fresh.values())) / _STRIPE_ROWS)
    for_each(fill_stripe, range(stripes), settings.threads)
    if old and layout.chain:
        matrices, swapped = tables["matrices"], [len(kept["matrices"]) - 1, -1]
        matrices[swapped] = matrices[swapped[::-1]]  # the boundary moves to the new last row
        if rows is not None:  # a word that gets a matrix of its own starts from the one it had
            moved = np.flatnonzero(rows[:known] != old.matrix_row(np.arange(known)))
            matrices[rows[moved]] = matrices[old.matrix_row(moved)]
    return Weights(layout, words, matrix_rows=rows, tree=tree, **tables)


def _fill_targets(
    rows: np.ndarray, settings: Settings, layout: Layout, random: np.random.Generator
) -> None:
    rows[:, : layout.bag_size] = noise(random, (len(rows), layout.bag_size), 0.01)
    columns = layout.chain_columns()
    rows[:, columns] = noise(random, (len(rows), len(columns)), 0.1)
    # The odds of a positive sample before anything is known.
    rows[:, layout.bias] = -math.log(settings.negative or 1)


def _fill_vectors(
    rows: np.ndarray, settings: Settings, layout: Layout, random: np.random.Generator
) -> None:
    assert layout.bag
    shape = (len(rows), layout.bag_size)
    rows[:, : layout.bag_size] = layout.bag.initial(random, shape, settings.epsilon or 0)


def _fill_matrices(
    rows: np.ndarray, settings: Settings, layout: Layout, random: np.random.Generator
) -> None:
    assert layout.chain
    layout.chain.initialise(rows, layout.chain_size, random, settings.epsilon or 0)


def _savings(settings: Settings, words: int) -> str:
    bag, chain = settings.parts
    size = "vector_size"
    if chain and chain.has_rates:
        size = f"{'chain_size' if bag else size} (a word's matrix grows with its square)"
    bucket = " or bucket" if settings.bucket else ""
    return (
        f"lower {size}{bucket}, or keep fewer than {words:,} words with min_count or "
        "max_final_vocab"
    )
