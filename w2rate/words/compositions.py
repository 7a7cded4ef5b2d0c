"""One record for each way to compose words. All other code asks the record, never its name."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..kernels._kernels import padded_size
from ..util.noise import noise
from .recipes import Pace


@dataclass(frozen=True)
class Bag:
    """An additive part: a context is the sum of its words' vectors."""

    name: str
    # Its vectors are A 1 for a rate matrix A, and so sum to zero.
    has_rates: bool

    def initial(self, random: np.random.Generator, shape: tuple[int, int], epsilon: float) -> Any:
        if not self.has_rates:
            return noise(random, shape, 0.01)
        # Much above 0.1, the first scores are so large that training diverges.
        vectors = noise(random, shape, min(10 * epsilon, 0.1))
        return vectors - vectors.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class Chain:
    """A matrix part: a context is what its words' matrices, in order, make of a start state.

    A subclass says how one matrix is stored. `size` is always the length of a state.
    """

    name: str
    kernel: str  # its entry in kernels/table.h: how it composes, learns and is projected
    directions: int = 1  # with 2, a second chain reads the right side backwards
    reads_boundary: bool = False  # where its window reaches a sentence's edge
    staged: bool = False  # a bag beside it is scored alone, and it corrects that score
    default_size: int = 25  # beside a bag
    default_pooling: str = "final"
    tuning: dict[str, Any] = field(default_factory=dict, hash=False)  # changes to the Recipe

    has_rates: ClassVar[bool]

    def check_size(self, size: int, setting: str) -> None:
        raise NotImplementedError

    def matrix_floats(self, size: int) -> int:
        raise NotImplementedError

    def start(self, size: int) -> np.ndarray:
        """The state before any word."""
        raise NotImplementedError

    def initialise(
        self, matrices: np.ndarray, size: int, random: np.random.Generator, epsilon: float
    ) -> None:
        """Fill zeroed rows of (word, direction, matrix_floats)."""
        raise NotImplementedError

    def effects(self, matrices: np.ndarray, size: int) -> np.ndarray:
        """A new array of how each word alone moves the forward chain from its start."""
        raise NotImplementedError

    def step_divisor(self, size: int) -> int:
        """What the learning rate is divided by."""
        return 1

    def final_origin(self, size: int) -> Any:
        """What the pooling "final" takes from the last state."""
        return 0


class RateChain(Chain):
    """Rate matrices, stored as kernels/rates.h describes."""

    has_rates = True

    def check_size(self, size: int, setting: str) -> None:
        if size < 2:
            raise ValueError(f"a Markov chain needs two states: {setting} must be at least 2")

    def matrix_floats(self, size: int) -> int:
        return (size + 1) * padded_size(size)

    def start(self, size: int) -> np.ndarray:
        return np.ones(size, np.float32)

    def initialise(
        self, matrices: np.ndarray, size: int, random: np.random.Generator, epsilon: float
    ) -> None:
        # A column's outflow starts near 5 epsilon, and never above 1.
        most = min(10 * epsilon, 1) / (size - 1)
        rates = random.random((*matrices.shape[:2], size, size), np.float32)
        rates *= most * (1 - np.eye(size, dtype=np.float32))
        stored = rate_rows(matrices, size)
        stored[:, :, :size] = rates
        stored[:, :, size] = np.einsum("wdij->wdj", rates)

    def effects(self, matrices: np.ndarray, size: int) -> np.ndarray:
        rows = rate_rows(matrices, size)[:, 0]
        return np.ascontiguousarray(np.einsum("wij->wi", rows[:, :size]) - rows[:, size])

    def step_divisor(self, size: int) -> int:
        return size

    def final_origin(self, size: int) -> Any:
        return self.start(size)


class FreeChain(Chain):
    """Unconstrained square matrices. A state is their product, flattened."""

    has_rates = False

    def check_size(self, size: int, setting: str) -> None:
        if (side := math.isqrt(size)) ** 2 != size:
            raise ValueError(
                f"{self.name}'s words are square matrices, so {setting} cannot be {size}: "
                f"use {side**2} or {(side + 1) ** 2}"
            )

    def matrix_floats(self, size: int) -> int:
        return padded_size(size)

    def start(self, size: int) -> np.ndarray:
        return np.eye(math.isqrt(size), dtype=np.float32).ravel()

    def initialise(
        self, matrices: np.ndarray, size: int, random: np.random.Generator, epsilon: float
    ) -> None:
        matrices[:, 0, :size] = self.start(size) + noise(random, (len(matrices), size), 0.1)

    def effects(self, matrices: np.ndarray, size: int) -> np.ndarray:
        return np.asarray(matrices[:, 0, :size] - self.start(size))


BAGS = {bag.name: bag for bag in (Bag("fos", has_rates=True), Bag("cbow", has_rates=False))}
CHAINS: dict[str, Chain] = {
    chain.name: chain
    for chain in (
        RateChain("fop", "fop"),
        RateChain(
            "sos",
            "sos",
            tuning={"chain_alpha": 0.002, "chain_target_alpha": 4.0, "longest_chain": 10},
        ),
        RateChain("fop_minus", "fop_minus"),
        FreeChain(
            "cmow",
            "cmow",
            tuning={"chain_alpha": 0.005, "chain_target_alpha": 1.0, "longest_chain": 10},
        ),
        RateChain(
            "bifop",
            "fop",
            directions=2,
            reads_boundary=True,
            staged=True,
            default_size=16,
            default_pooling="blend",
            tuning={
                "chain_alpha": 0.15,
                "chain_target_alpha": 0.3,
                "chain": Pace(300, 0.25, least=0.3),
                "chain_window": 2,
                "form_share": 0.6,  # the published models stay as published
            },
        ),
    )
}


def rate_rows(matrices: np.ndarray, size: int) -> np.ndarray:
    """Rate matrices as (word, direction, d + 1, d): the off-diagonal rates, then the outflows."""
    return matrices.reshape(*matrices.shape[:2], size + 1, padded_size(size))[..., :size]
