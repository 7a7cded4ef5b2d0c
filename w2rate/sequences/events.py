"""A corpus as the forward mode reads it: each token and each end is an event to predict."""

from collections.abc import Iterator

import numpy as np

from ..text._text import END
from ..text.corpus import Corpus
from .state import ForwardState
from .weights import BOUNDARY, FIRST_WORD

LONGEST_RUN = 16  # of held-out events


class Events:
    """Event i is `corpus.ids[i]`. The `probes`, in order, are neither learned nor counted."""

    def __init__(self, state: ForwardState, corpus: Corpus) -> None:
        self._ids, self._margin = corpus.ids, state.constants.repeat_reach
        rows = state.vocabulary.translation(corpus.words) + FIRST_WORD
        self._rows = np.append(rows, BOUNDARY).astype(np.intc)  # END, at -1, picks the last
        self.probes = np.zeros(0, np.int64)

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

    def stretch(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """A boundary, a margin of history and the events; and a flag for each that is no probe."""
        ids = self._ids[max(start - self._margin, 0) : stop]
        tokens = np.full(len(ids) + 1, BOUNDARY, np.intc)
        self._rows.take(ids, out=tokens[1:], mode="wrap")
        flags = np.ones(stop - start, np.uint8)
        first, last = self.probes.searchsorted((start, stop))
        flags[self.probes[first:last] - start] = 0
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
        return np.concatenate(parts), np.cumsum([len(part) for part in parts], dtype=np.int64)[
            1:
        ] - 2
