"""When: distributions over the gap to the next event, and over the time that a case has left.

Each is a softmax over bins, so no shape is assumed. The network's outputs are a correction to each
of a few kinds' logits; the gap's bins, and the case's end; and the remaining time's bins.
"""

from dataclasses import dataclass

import numpy as np

from ..files.tensor_file import Stored
from ..kernels._kernels import padded_size
from .compiled._forecast import MARK_COUNT
from .network import Network, softmax

_LEVELS = np.concatenate([[0.004, 0.012], np.arange(1, 32) / 32, [0.988, 0.996, 1]])
_KNOTS = 9  # a bin's own quantiles, from its least value to its greatest
_MOST_LEAPS = 4
TAIL = 1 / 16  # of the last bin lies past the longest time seen, and thins as 1 / time


@dataclass(frozen=True, eq=False)
class Bins:
    """Times cut at their quantiles. A time that many share ends a bin, as does a leap."""

    knots: np.ndarray
    tail = TAIL

    @classmethod
    def of(cls, times: np.ndarray) -> "Bins":
        times = np.sort(times) if len(times) else np.zeros(1)
        edges = times[np.append(0, _LEVELS * (len(times) - 1)).astype(int)]
        leaps = np.divide(times[1:], times[:-1], out=np.zeros(len(times) - 1), where=times[:-1] > 0)
        widest = np.argsort(-leaps, kind="stable")[:_MOST_LEAPS]
        edges = np.append(edges[int(edges[0] > 0) :], times[widest[leaps[widest] > 3]])
        stops = np.unique(times.searchsorted(edges, "right"))
        parts = np.split(times, stops[:-1])
        return cls(np.array([np.quantile(part, np.linspace(0, 1, _KNOTS)) for part in parts]))

    def __len__(self) -> int:
        return len(self.knots)

    @property
    def edges(self) -> np.ndarray:
        return np.ascontiguousarray(self.knots[:, -1])

    @property
    def longest(self) -> float:
        return float(self.knots[-1, -1])

    def holding(self, times: np.ndarray) -> np.ndarray:
        return np.asarray(self.edges[:-1].searchsorted(times))

    def beyond(self, times: np.ndarray) -> np.ndarray:
        """For each time, the share of each bin that is at least as long."""
        left = np.linspace(1, 0, _KNOTS)
        shares = np.array([np.interp(times, knots, left) for knots in self.knots], np.float32).T
        shares[times[:, None] <= self.knots[:, 0]] = 1
        tail = np.divide(self.longest, times, out=np.ones(len(times)), where=times > self.longest)
        shares[:, -1] = (1 - TAIL) * shares[:, -1] + TAIL * tail
        return shares

    def quantiles(self, chances: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """A row for each row of the bins' `chances`."""
        totals = np.cumsum(chances, axis=1, dtype=np.float64)
        goals = levels * totals[:, -1:]
        at = (totals[:, None, :-1] < goals[:, :, None]).sum(axis=2)
        after, own = (np.take_along_axis(table, at, axis=1) for table in (totals, chances))
        place = (1 - (after - goals) / own).clip(0, 1) * (_KNOTS - 1)
        low = np.minimum(place.astype(int), _KNOTS - 2)
        first, second = self.knots[at, low], self.knots[at, low + 1]
        return np.asarray(first + (place - low) * (second - first))


@dataclass(frozen=True, eq=False)
class Timing:
    kinds: int
    marks: np.ndarray  # quantiles by which the network is told a gap, and the time since the start
    gaps: Bins
    remaining: Bins
    network: Network | None = None  # None until the run ends

    @property
    def outputs(self) -> int:
        return padded_size(self.of_remaining.stop)

    @property
    def of_gap(self) -> slice:
        return slice(self.kinds, self.kinds + len(self.gaps) + 1)

    @property
    def of_remaining(self) -> slice:
        return slice(self.of_gap.stop, self.of_gap.stop + len(self.remaining))

    def gap_chances(self, answers: np.ndarray) -> np.ndarray:
        """Of each bin, and last of no further event."""
        return softmax(answers[:, self.of_gap])

    def silence_chances(self, answers: np.ndarray, silences: np.ndarray) -> np.ndarray:
        """That there is no event for so long. A case that has ended stays silent."""
        chances = self.gap_chances(answers).astype(np.float64)
        waiting = (chances[:, :-1] * self.gaps.beyond(silences)).sum(axis=1)
        return np.asarray(np.minimum(chances[:, -1] + waiting, 1))

    def tensors(self) -> dict[str, np.ndarray]:
        bins = {"timing.gaps": self.gaps.knots, "timing.remaining": self.remaining.knots}
        network = self.network.tensors("timing") if self.network else {}
        return {"timing.marks": self.marks} | bins | network

    @classmethod
    def from_stored(cls, stored: Stored, kinds: int, inputs: int) -> "Timing":
        marks = stored.tensor("timing.marks", np.float64, (2, MARK_COUNT))
        gaps, remaining = (
            Bins(stored.tensor(f"timing.{name}", np.float64, (None, _KNOTS)))
            for name in ("gaps", "remaining")
        )
        if not (len(gaps) and len(remaining)):
            raise stored.damaged("its times have no bins")
        outputs = cls(kinds, marks, gaps, remaining).outputs
        network = Network.from_stored(stored, "timing", inputs, outputs)
        return cls(kinds, marks, gaps, remaining, network)
