"""Where each part of a mode lies in the padded rows that the kernels read."""

from dataclasses import dataclass

import numpy as np

from ..kernels._kernels import composition_number, padded_size, record_rows
from .compositions import Bag, Chain
from .settings import Settings


@dataclass(frozen=True)
class Layout:
    """A context or target row is [bag | chain | backward chain], each part padded.

    The bias is a padding column of the first part, facing a constant 1 in the context. It seldom
    costs a cache line, and the biases of frequent words do not share one.
    """

    bag: Bag | None
    bag_size: int
    chain: Chain | None
    chain_size: int

    @classmethod
    def of(cls, settings: Settings) -> "Layout":
        bag, chain = settings.parts
        chain_size = (settings.chain_size or settings.vector_size) if chain else 0
        return cls(bag, settings.vector_size if bag else 0, chain, chain_size)

    @property
    def bag_width(self) -> int:
        return padded_size(self.bag_size)

    @property
    def chain_width(self) -> int:
        return padded_size(self.chain_size)

    @property
    def chain_start(self) -> int:
        return padded_size(self.bag_size + 1) if self.bag else 0

    @property
    def staged(self) -> bool:
        """Whether the bag is scored alone, and the chains then correct its score."""
        return bool(self.bag and self.chain and self.chain.staged)

    @property
    def directions(self) -> int:
        return self.chain.directions if self.chain else 0

    @property
    def matrix_floats(self) -> int:
        return self.chain.matrix_floats(self.chain_size) if self.chain else 0

    def chain_shape(self) -> dict[str, int]:
        """The fields of the struct ChainShape."""
        assert self.chain
        return {
            "composition": composition_number(self.chain.kernel),
            "size": self.chain_size,
            "directions": self.directions,
            "boundary": self.chain.reads_boundary,
            "start": self.chain_start,
            "matrix_floats": self.matrix_floats,
        }

    @property
    def bias(self) -> int:
        if self.bag:
            return self.bag_size
        if self.chain_size < self.chain_width:
            return self.chain_size
        return self.directions * self.chain_width

    @property
    def width(self) -> int:
        return max(
            self.chain_start + self.directions * self.chain_width, padded_size(self.bias + 1)
        )

    def chain_columns(self) -> np.ndarray:
        """The columns of the chains' states, forward chain first."""
        starts = self.chain_start + self.chain_width * np.arange(self.directions)
        return (starts[:, None] + np.arange(self.chain_size)).ravel()

    def start(self) -> np.ndarray:
        """A chain's state before any word."""
        return self.chain.start(self.chain_size) if self.chain else np.zeros(0, np.float32)

    def first_record(self) -> np.ndarray:
        record = np.zeros((record_rows(), self.chain_width), np.float32)
        record[:2, : self.chain_size] = self.start()
        return record

    def origin(self) -> np.ndarray:
        """What scoring adds to a context, so that an empty one is 0 but for the bias's 1."""
        row = np.zeros(self.width, np.float32)
        row[self.chain_columns()] = -np.tile(self.start(), self.directions)
        row[self.bias] = 1
        return row
