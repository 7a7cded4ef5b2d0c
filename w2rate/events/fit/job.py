"""The work of a run on a log: chunks of users' histories, in a shuffled order."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from ...sequences.weights import FIRST_WORD
from ...training.chunked.job import ChunkJob
from ...training.chunked.plan import ChunkPlan
from ...training.communicator import ALONE, Team
from ...training.loop import Trainer
from ...training.schedule import Schedule
from ..constants import Constants
from ..state import EventState
from ..timeline import Histories
from ._learn import Learner

T = TypeVar("T")

MASKS = 4096  # a dropout mask is any run of one table of random numbers
LAG_SETS = 256
GRAINS = 16  # a softmax's errors are rounded to whole parts of 1: see kernels/softmax.h
HIDDEN_SHARE = 0.25  # of baskets are learned without their time, for queries that give none
WORST_LOSS = 20  # no model that has not diverged is this surprised on average


class Rates(NamedTuple):
    keep: float
    push: float
    target: float
    habit: float
    shared: float
    clock: float


class Regime(NamedTuple):
    rates: Rates
    tie: float
    masks: np.ndarray
    hidden_share: float
    split_share: float
    grains: float  # to which the errors are rounded, for each item of a basket


class Negatives(NamedTuple):
    """Drawing an earlier event, some way back, draws its item by how popular it then was. So the
    sampled softmax learns what trends leave unexplained, and needs no counts."""

    stream: np.ndarray  # the items of the timeline
    # A basket takes one row of these ways back, which has one from each of as many equally likely
    # strata. -1 is for any item that had appeared.
    lags: np.ndarray
    newcomers: np.ndarray  # the items in the order of their first events
    arrivals: np.ndarray  # and those events' places

    @classmethod
    def of(cls, stream: np.ndarray, constants: Constants, draws: int) -> "Negatives":
        lags, taken = np.full(draws * LAG_SETS, -1, np.int32), 0
        for share, half_life in zip(constants.trend_shares, constants.half_lives, strict=False):
            size = int(share * len(lags))
            lags[taken : taken + size] = -half_life * np.log2((np.arange(size) + 0.5) / size)
            taken += size
        firsts = np.full(stream.max() + 1, len(stream), np.int32)
        firsts[stream[::-1]] = np.arange(len(stream), dtype=np.int32)[::-1]  # the last write stays
        arrivals = np.sort(firsts[firsts < len(stream)])
        lags = np.random.default_rng(0).permuted(lags.reshape(draws, LAG_SETS), axis=1).T.copy()
        return cls(stream, lags, stream[arrivals], arrivals)


class Examples(NamedTuple):
    """What a run reads, and which of its baskets it learns to predict."""

    histories: Histories
    scored: np.ndarray
    negatives: Negatives

    @property
    def ids(self) -> np.ndarray:
        return self.histories.items

    def of_scored_users(self) -> "Examples":
        histories = self.histories
        kept = np.repeat(np.logical_or.reduceat(self.scored, histories.firsts), histories.lengths)
        return Examples(histories.at(kept), self.scored[kept], self.negatives)

    def shard(self, team: Team) -> "Examples":
        if team.size == 1:
            return self
        own = self.histories.users % team.size == team.rank
        return Examples(self.histories.at(own), self.scored[own], self.negatives)


class Plan(ChunkPlan):
    def __init__(
        self,
        state: EventState,
        examples: Examples,
        schedule: Schedule,
        team: Team,
        keeps_habits: bool,
    ) -> None:
        self.examples, self._constants = examples.shard(team), state.constants
        super().__init__(state, state.weights, self.examples, team, schedule.team_chunks)
        recipe, alpha, is_learning = state.recipe, state.settings.alpha, schedule.first_rate > 0
        dropout, habit = recipe.dropout * is_learning, alpha * (not keeps_habits)
        draws = np.random.default_rng(schedule.seed).random(MASKS + state.weights.targets.shape[1])
        self._regime = Regime(
            Rates(alpha / 4, alpha / 3, alpha, habit / 4, 10 * habit, alpha / 2),
            recipe.tie,
            ((draws >= dropout) / (1 - dropout)).astype(np.float32),
            hidden_share=1 if state.constants.clock == "rows" else HIDDEN_SHARE * is_learning,
            split_share=recipe.split * is_learning,
            grains=GRAINS,
        )

    def worker(self) -> "Worker":
        histories, _, negatives = self.examples
        shape = self.weights, self._constants, self._regime, negatives, histories.largest_basket
        return Worker(Learner(self.stopped, *shape), self.examples)

    def updates(self, table: str) -> np.ndarray:
        rows, counts = len(self.weights.tables()[table]), self.vocabulary.counts
        if table in ("shared_habits", "clock", "clock_sums"):
            return np.ones(rows)
        return np.append([counts.max()] * FIRST_WORD, counts + 0.5)

    def untrained_loss(self) -> float:
        return WORST_LOSS


class Worker(NamedTuple):
    learner: Learner
    examples: Examples

    def run(self, start: int, stop: int, rate: float, seed: int) -> tuple[float, int, int]:
        piece = self.examples.histories.piece(start, stop, self.examples.scored)
        events = int(np.count_nonzero(piece.scored))
        return (*self.learner.run(piece, rate, seed), events) if events else (0.0, 0, 0)


class EventJob(ChunkJob):
    """Predicts each basket from all that its user had before."""

    unit = "events"

    def __init__(
        self,
        state: EventState,
        examples: Examples,
        schedule: Schedule,
        team: Team = ALONE,
        finish: Callable[[], None] = lambda: None,
        keeps_habits: bool = False,
    ) -> None:
        """`keeps_habits` is for histories without their starts, where repeats may seem new."""
        self._schedule, self._finish = schedule, finish
        super().__init__(
            Plan(state, examples, schedule, team, keeps_habits),
            schedule,
            len(examples.scored),
            team,
        )

    def end_epoch(self) -> None:
        if self._schedule.epoch + 1 == self._schedule.epochs:
            self._finish()

    def cure(self, schedule: Schedule) -> str:
        return f"Lower alpha, which was {self._plan.settings.alpha:g}, and train again."


def mean_loss(state: EventState, examples: Examples) -> float:
    """Per basket, with nothing learned, and the same negatives each time."""
    schedule = Schedule(epochs=1, first_rate=0, last_rate=0, seed=[state.settings.seed])
    Trainer(EventJob(state, examples, schedule), schedule).advance()
    return schedule.mean_loss


def of_leader(team: Team, value: T) -> T:
    """Ranks must agree to the bit, and BLAS and threads do not."""
    values = list(team.each(value))
    return values[0]
