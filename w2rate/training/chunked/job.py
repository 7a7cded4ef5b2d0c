"""The work for the run loop that all of Word2Rate's modes share."""

from typing import Any

import numpy as np

from ..communicator import Team
from ..loop import Job, Tally
from ..schedule import Schedule
from .merging import Merger
from .plan import ChunkPlan


class ChunkJob(Job):
    """Trains a plan's chunks in a shuffled order, and merges the ranks' weights."""

    epoch_loss_limit = 1.5

    def __init__(self, plan: ChunkPlan, schedule: Schedule, tokens: int, team: Team) -> None:
        self._plan, self._rank = plan, team.rank
        self.chunk_count, self.size, self.stopped = plan.chunk_count, tokens, plan.stopped
        self.threads = min(plan.settings.threads, plan.chunk_count)
        self._workers = [self._new_worker(thread, schedule) for thread in range(self.threads)]
        self._merger, self._untrained_loss = Merger(plan, schedule, team), plan.untrained_loss()

    def _new_worker(self, thread: int, schedule: Schedule) -> Any:
        return self._plan.worker()

    def shuffle(self, schedule: Schedule) -> None:
        random = np.random.default_rng([*schedule.seed, schedule.epoch, self._rank])
        self._order = random.permutation(self.chunk_count)
        self._seeds = random.integers(2**63, size=self.chunk_count)

    def train_chunk(self, thread: int, turn: int, schedule: Schedule) -> Tally:
        rate = self._plan.boost * schedule.rate(turn / self.chunk_count)
        span = self._plan.chunk(int(self._order[turn]))
        loss, samples, words = self._workers[thread].run(*span, rate, int(self._seeds[turn]))
        return Tally(loss, samples, words, samples * self._untrained_loss)

    def begin_round(self) -> int:
        return self._merger.begin_round()

    def end_round(self, pause: bool) -> bool:
        return self._merger.end_round(pause)
