"""A network with one hidden layer, which is what both the ranker and the timing are."""

from typing import NamedTuple

import numpy as np

from ..files.tensor_file import Stored
from ..kernels._kernels import padded_size


class Network(NamedTuple):
    """The first input is always 1, and the last row of `second` is the outputs' bias."""

    first: np.ndarray
    second: np.ndarray

    @classmethod
    def new(cls, inputs: int, hidden: int, outputs: int, random: np.random.Generator) -> "Network":
        """It answers zeros."""
        first = random.normal(0, inputs**-0.5, (inputs, hidden)).astype(np.float32)
        return cls(first, np.zeros((hidden + 1, outputs), np.float32))

    @classmethod
    def from_stored(cls, stored: Stored, name: str, inputs: int, outputs: int) -> "Network | None":
        if f"{name}.first" not in stored.tensors:
            return None
        first = stored.tensor(f"{name}.first", np.float32, (inputs, None))
        hidden = first.shape[1]
        if not hidden or hidden != padded_size(hidden):
            raise stored.damaged(f"its {name} has a hidden layer of {hidden}")
        return cls(first, stored.tensor(f"{name}.second", np.float32, (hidden + 1, outputs)))

    def tensors(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.first": self.first, f"{name}.second": self.second}

    @property
    def outputs(self) -> int:
        return int(self.second.shape[1])

    def hidden(self, inputs: np.ndarray) -> np.ndarray:
        sums = inputs @ self.first
        return np.asarray(np.maximum(sums, 0, out=sums))

    def answers(self, hidden: np.ndarray) -> np.ndarray:
        return np.asarray(hidden @ self.second[:-1] + self.second[-1])


class Ranker(NamedTuple):
    """Features are clipped to the range that it learned from, as it would guess wildly beyond."""

    network: Network
    ranges: np.ndarray  # the least of each feature, and the greatest

    @classmethod
    def from_stored(cls, stored: Stored, features: int) -> "Ranker | None":
        network = Network.from_stored(stored, "ranker", features, 1)
        if network is None:
            return None
        return cls(network, stored.tensor("ranker.ranges", np.float32, (2, features)))

    def tensors(self) -> dict[str, np.ndarray]:
        return self.network.tensors("ranker") | {"ranker.ranges": self.ranges}


def softmax(logits: np.ndarray) -> np.ndarray:
    # The floor keeps subnormal numbers, which are very slow, out of the products.
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -40))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
