"""A corpus as chunks, which threads and ranks train in a shuffled order."""

import math
from typing import Any, Protocol

import numpy as np

from ..communicator import Team
from ..schedule import MOST_TEAM_CHUNKS

# A chunk is the unit of work and of the schedule. It is long enough that threads seldom meet at
# the GIL, and short enough that a small corpus still has many.
MIN_CHUNK, MAX_CHUNK, CHUNKS_WANTED = 256, 65_536, 256
CHUNKS_A_THREAD = 16  # so that a thread waits for the others about 3% of an epoch
# N ranks take steps sqrt(N) times as long, up to this: each sees 1/N of a row's updates.
MOST_BOOST = 2


class HasIds(Protocol):
    @property
    def ids(self) -> np.ndarray: ...


class ChunkPlan:
    """What the plan of any mode holds, and all that merging needs. Threads share it."""

    def __init__(
        self, state: Any, weights: Any, corpus: HasIds, team: Team, team_chunks: int
    ) -> None:
        """`state` has the settings and the vocabulary."""
        if weights.vocabulary_size != len(state.vocabulary):
            raise ValueError("the weights do not fit the vocabulary")
        self.settings, self.vocabulary, self.weights = state.settings, state.vocabulary, weights
        self.boost = min(math.sqrt(team.size), MOST_BOOST)
        self.stopped = np.zeros(1, np.intc)
        self.ids = corpus.ids
        # All ranks have as many chunks, so one schedule serves all. A short shard has short ones.
        self._longest_shard = max(team.each(len(self.ids)))
        wanted = max(CHUNKS_WANTED, team_chunks)
        self.chunk_size = min(max(self._longest_shard // wanted, MIN_CHUNK), MAX_CHUNK)
        self.chunk_count = -(-self._longest_shard // self.chunk_size)
        self.lone_round = self.chunk_count  # the chunks of a round in a team of one

    def chunk(self, number: int) -> tuple[int, int]:
        length, longest = len(self.ids), max(self._longest_shard, 1)
        start, stop = (n * self.chunk_size * length // longest for n in (number, number + 1))
        return start, min(stop, length)

    def worker(self) -> Any:
        """The hot loop, for one thread. `run(start, stop, rate, seed)` trains on a chunk, and
        returns its summed loss, its samples and its known words."""
        raise NotImplementedError

    def updates(self, table: str) -> np.ndarray:
        """How often each row of a table is picked; 0 only if it never is."""
        raise NotImplementedError

    def untrained_loss(self) -> float:
        """The loss per sample of a model that knows nothing."""
        raise NotImplementedError


def team_chunks(threads: int, team: Team) -> int:
    """The chunks wanted in an epoch. Threads meet at its end and at every merge of ranks, and
    need several chunks each in between; but short chunks cost time."""
    if team.size == 1:
        return max(CHUNKS_WANTED, CHUNKS_A_THREAD * threads)
    return min(CHUNKS_WANTED * max(team.each(threads)), MOST_TEAM_CHUNKS)
