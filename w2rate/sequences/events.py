"""A corpus as the forward mode reads it: each token and each end is an event to predict."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from ..text._text import END
from ..text.corpus import Corpus
from .state import ForwardState
from .weights import BOUNDARY, FIRST_WORD

LONGEST_RUN = 16  # of held-out events
WARM_UP = 1000  # a stretch's first state is made from this many events before it, or more


class Events:
    """Event i has the row `rows[ids[i]]`.

    A stretch looks back on `margin` events. The `probes`, in order, are not learned from until
    they are released.
    """

    def __init__(self, ids: np.ndarray, rows: np.ndarray, margin: int) -> None:
        self._ids, self._margin = ids, margin
        self._rows = np.append(rows, BOUNDARY).astype(np.intc)  # END, at -1, picks the last
        self.probes, self.is_released = np.zeros(0, np.int64), False

    @classmethod
    def of(cls, state: ForwardState, corpus: Corpus) -> Self:
        rows = state.vocabulary.translation(corpus.words) + FIRST_WORD
        return cls(corpus.ids, rows, max(WARM_UP, state.constants.repeat_reach))

    def __len__(self) -> int:
        return len(self._ids)

    def hold_out(self, share: float, random: np.random.Generator) -> None:
        """Make probes of runs of events, each from a random place to its sequence's end.

        Lone events would mislead: the model learns what follows them from almost the same state,
        and then seems too sure of itself.
        """
        probes: set[int] = set()
        while len(probes) < share * len(self):
            start = int(random.integers(len(self)))
            run = self._ids[start : start + LONGEST_RUN]
            ends = np.flatnonzero(run == END)
            probes.update(range(start, start + (ends[0] + 1 if len(ends) else len(run))))
        self.probes = np.array(sorted(probes), np.int64)

    def probe_runs(self, start: int, stop: int) -> list[tuple[int, int]]:
        """The start and stop of each run of probes among these events."""
        probes = self._probes_in(start, stop)
        runs = np.split(probes, np.flatnonzero(np.diff(probes) > 1) + 1) if len(probes) else []
        return [(int(run[0]), int(run[-1]) + 1) for run in runs]

    def stretch(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """A boundary, a margin of history and the events; and a flag for each that is not held."""
        ids = self._ids[max(start - self._margin, 0) : stop]
        tokens = np.full(len(ids) + 1, BOUNDARY, np.intc)
        self._rows.take(ids, out=tokens[1:], mode="wrap")
        flags = np.ones(stop - start, np.uint8)
        if not self.is_released:
            flags[self._probes_in(start, stop) - start] = 0
        return tokens, flags

    def stretches(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(self), size):
            yield self.stretch(start, min(start + size, len(self)))

    def probe_histories(self) -> tuple[np.ndarray, np.ndarray]:
        """Each probe after its history, end to end, and the positions that guess them."""
        parts = [np.zeros(0, np.intc)]
        for probe in self.probes.tolist():
            tokens, _ = self.stretch(probe, probe + 1)
            parts.append(tokens[np.flatnonzero(tokens[:-1] == BOUNDARY)[-1] :])
        ends = np.cumsum([len(part) for part in parts[1:]], dtype=np.int64)
        return np.concatenate(parts), ends - 2

    def _probes_in(self, start: int, stop: int) -> np.ndarray:
        first, last = self.probes.searchsorted((start, stop))
        return self.probes[first:last]
