"""ELMo's work for the run loop. A chunk is one batch, and so one step."""

import statistics
import time
from collections.abc import Callable

import numpy as np

from ..text.corpus import Corpus
from ..training.loop import Job, Tally
from ..training.schedule import Schedule
from . import backend
from .batches import Batches
from .optimiser import Optimiser, rate_share
from .settings import DEFAULT_ALPHA
from .state import State

# A thread's gradient is stale by a step for each other thread.
MOST_THREADS = 4
_STEPS_TIMED = 5  # their median leaves out those that compile.


class BatchJob(Job):
    """`announce` is told, once, how many seconds the rest of the run should take."""

    def __init__(self, state: State, corpus: Corpus, announce: Callable[[float], None]) -> None:
        self._jax, self._state, self._announce = backend.load(), state, announce
        self._alpha = state.settings.alpha  # one that is assigned meanwhile is for later runs
        self._batches = Batches(corpus, state)
        self._optimiser = Optimiser(state, self._jax.orthogonalised)
        self._step_seconds: list[float] = []
        self.size, self.chunk_count = corpus.token_count, self._batches.count
        self.threads = min(state.settings.threads, MOST_THREADS, self.chunk_count)

    def shuffle(self, schedule: Schedule) -> None:
        self._batches.shuffle(np.random.default_rng([*schedule.seed, schedule.epoch, 0]))

    def train_chunk(self, thread: int, turn: int, schedule: Schedule) -> Tally:
        started, state = time.monotonic(), self._state
        random = np.random.default_rng([*schedule.seed, schedule.epoch, 1 + turn])
        batch, tokens = self._batches.make(turn, random), self._batches.tokens_each
        step, steps = schedule.epoch * self.chunk_count + turn, schedule.epochs * self.chunk_count
        alpha = self._alpha * schedule.first_rate * rate_share(step, steps)
        with backend.on_own_cpu(thread), np.errstate(all="ignore"):  # the loop reports divergence
            rows = state.table[batch.classes], state.table[batch.negatives]
            (dense, *of_rows), (_, loss) = self._jax.gradients(state.weights, *rows, batch)
            classes = np.concatenate([batch.classes, batch.negatives])
            self._optimiser.step_rows(classes, tokens * np.concatenate(of_rows), alpha)
            self._optimiser.step({name: np.asarray(it) for name, it in dense.items()}, alpha)
        if thread == 0 and len(self._step_seconds) < _STEPS_TIMED:
            self._step_seconds.append(time.monotonic() - started)
            if len(self._step_seconds) == _STEPS_TIMED:
                left = (steps - step - 1) / self.threads
                self._announce(left * statistics.median(self._step_seconds))
        untrained = -float(batch.priors[batch.tokens[:, 1:]].mean())
        words = (turn + 1) * self.size // self.chunk_count - turn * self.size // self.chunk_count
        return Tally(float(loss) * tokens, tokens, words, untrained * tokens)

    def cure(self, schedule: Schedule) -> str:
        alpha = self._alpha * schedule.first_rate
        return (
            f"Lower alpha, which was {alpha:g} (its default is {DEFAULT_ALPHA}), "
            "and start again with fit() or from a saved model."
        )
