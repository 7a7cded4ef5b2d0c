"""The forward mode's trainable tables. kernels/sequences.h describes their rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..files.tensor_file import Stored
from ..kernels._kernels import padded_size
from ..util.noise import noise
from ..util.resources import aligned_copy, aligned_zeros, require_memory
from . import recipe

# A token's row is its id plus FIRST_WORD, which puts the ids UNKNOWN and END in the first two.
UNKNOWN, BOUNDARY, FIRST_WORD = 0, 1, 2
_BLOCK_FLOATS = 1 << 18  # tables are filled in blocks, so that no temporary is as big as they are


@dataclass(eq=False)
class Weights:
    """The boundary's chains hold the start state, and its target scores the end. All are float32,
    but a compact model's chains and targets are `Quantised`, and it has no rows of sums."""

    size: int
    chains: np.ndarray
    targets: np.ndarray
    sums: np.ndarray
    repeat: np.ndarray

    @property
    def vocabulary_size(self) -> int:
        return len(self.targets) - FIRST_WORD

    @property
    def keep(self) -> np.ndarray:
        return self.chains[:, 0, : self.size]

    @property
    def push(self) -> np.ndarray:
        return self.chains[:, 1, : self.size]

    def keep_and_push(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """Those of some words, as queries see them: quantised ones are made valid again."""
        chains = self.chains[rows][..., : self.size]
        keep, push = chains[..., 0, :], chains[..., 1, :]
        if isinstance(self.chains, np.ndarray):
            return keep, push
        keep = keep.clip(0, 1)
        return keep, push.clip(keep - 1, 1 - keep)

    def tables(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _shapes(self.size, 0)}

    def constraint(self, table: str) -> dict[str, Any]:
        """What tells `take_changes` how to keep a table's rows valid."""
        return {"two_state_chains": self.size} if table == "chains" else {}

    def copy(self) -> "Weights":
        """A writable, aligned copy."""
        require_memory(sum(table.nbytes for table in self.tables().values()), "use a larger host")
        return Weights(self.size, **{name: aligned_copy(it) for name, it in self.tables().items()})

    @classmethod
    def from_stored(cls, stored: Stored, size: int, words: int) -> "Weights":
        shapes = _shapes(size, words + FIRST_WORD)
        if stored.is_quantised("targets"):
            shapes["sums"] = _shapes(size, 0)["sums"]
        return cls(size, **{name: stored.tensor(name, np.float32, shapes[name]) for name in shapes})


def _shapes(size: int, rows: int) -> dict[str, tuple[int, ...]]:
    width, line = padded_size(size + 1), padded_size(1)
    return {
        "chains": (rows, 2, width),
        "targets": (rows, width),
        "sums": (rows, line),
        "repeat": (1, line),
    }


def initial_weights(size: int, log_prior: np.ndarray, seed: int, old: Weights | None) -> Weights:
    """Fresh rows for the tokens past those of `old`, whose own rows are carried over."""
    rows, first = len(log_prior), len(old.targets) if old else 0
    shapes = _shapes(size, rows)
    require_memory(
        4 * (sum(map(math.prod, shapes.values())) + rows * size),
        f"lower vector_size, or keep fewer than {rows - FIRST_WORD:,} tokens with min_count or "
        "max_final_vocab",
    )
    weights = Weights(size, **{name: aligned_zeros(shape) for name, shape in shapes.items()})
    random, step = np.random.default_rng([seed, first]), max(1, _BLOCK_FLOATS // size)
    for start in range(first, rows, step):
        block = slice(start, start + step)
        shape = weights.push[block].shape
        weights.keep[block] = np.linspace(recipe.LEAST_KEEP, recipe.MOST_KEEP, size)
        weights.push[block] = noise(random, shape, recipe.PUSH_NOISE)
        weights.targets[block, :size] = noise(random, shape, recipe.TARGET_NOISE)
    weights.targets[:, size] = log_prior
    weights.sums[:], weights.repeat[0, 1] = recipe.first_sums(log_prior)[:, None], 1
    # Until it is trained, an unknown token changes nothing. The boundary forgets everything.
    weights.keep[UNKNOWN], weights.push[UNKNOWN], weights.keep[BOUNDARY] = 1, 0, 0
    for name, table in old.tables().items() if old else ():
        weights.tables()[name][: len(table)] = table
    return weights
