"""A run of the forward mode: count, tune to the data, learn, and fit the mix of the two.

The tokens are cut, by `count ** ns_exponent`, into `negative` strata of equal weight, and many
positions share one draw from each, so scoring is a matrix product and a small vocabulary gets the
exact softmax. kernels/softmax.h has the rest. A chunk first reads some of its sequence's past, and
the gradient goes back a bounded way, so any length trains in bounded memory.
"""

import math
from dataclasses import replace

import numpy as np

from ...text.corpus import Corpus
from ...training.chunked.job import ChunkJob
from ...training.communicator import Team
from ...training.run_checks import repeats_corpus
from ...training.schedule import Schedule
from .. import recipe
from ..counts import Counts, room_for
from ..events import Events
from ..padding import UnpaddedCorpus
from ..queries import mean_surprise
from ..state import ForwardState
from .mixing import Probes
from .pacing import earlier_events, events_by_row, pace_rows
from .plan import Plan
from .rehearsal import Rehearsal

COUNTED_AT_ONCE, ROOM_PER_BLOCK = 1 << 19, 1 << 22


class ForwardJob(ChunkJob):
    """Predicts each token, and each end, from all that came before it."""

    def __init__(
        self,
        state: ForwardState,
        corpus: Corpus,
        schedule: Schedule,
        held_out: Corpus | None,
        team: Team,
    ) -> None:
        self._state, self._schedule, self._held_out, self._team = state, schedule, held_out, team
        self._events = events = Events.of(state, corpus)
        by_row = events_by_row(state, corpus)
        state.coming_counts = counts = _counted(state, corpus, events, by_row, schedule, team)
        schedule.epochs = schedule.epochs or recipe.epochs_for(counts.events)
        dropout = state.settings.dropout
        dropout = recipe.dropout_for(counts.novelty) if dropout is None else dropout
        self._tuning = replace(state.tuning, dropout=dropout)
        self._filler = corpus.filler if isinstance(corpus, UnpaddedCorpus) else state.filler
        self._last_probed_epoch = 0
        self._probes: Probes | None = None
        self._hold_out(
            corpus.token_count + corpus.sentence_count, counts.events > state.counts.events
        )
        earlier = earlier_events(by_row, counts.by_row)
        pace_rows(state, by_row, earlier)
        rehearsal, tie = Rehearsal(state.weights, by_row, earlier), recipe.tie_for(counts.novelty)
        plan = Plan(state, corpus, events, rehearsal, schedule, team, dropout, tie)
        super().__init__(plan, schedule, corpus.token_count, team)

    def _hold_out(self, total: int, is_new: bool) -> None:
        """Keep some events back for a while, unless the model may know them already."""
        state, schedule = self._state, self._schedule
        run = schedule.corpus + len(state.history) - schedule.epoch  # the same if it is resumed
        count = recipe.probe_count(total, len(state.vocabulary))
        is_fresh = is_new and recipe.outweighs(total, state.counts.events)
        if count and (is_fresh or state.tuning.probed == run):
            self._tuning = replace(self._tuning, probed=run)
            self._last_probed_epoch = recipe.probed_epochs(schedule.epochs)
            random = np.random.default_rng([state.settings.seed, self._team.rank])
            self._events.hold_out(count / total, random)
            self._events.is_released = schedule.epoch >= self._last_probed_epoch

    def begin_round(self) -> int:
        # Not before now, so that a run which never starts changes nothing.
        state = self._state
        state.counts, state.coming_counts = state.coming_counts or state.counts, None
        state.tuning, state.filler = self._tuning, self._filler
        return super().begin_round()

    def end_epoch(self) -> None:
        """Fit the mix after epochs 1, 4, 16 and so on, and after the last that has probes."""
        state, number, last = self._state, self._schedule.epoch + 1, self._last_probed_epoch
        if number == last or (number < last and math.log2(number) % 2 == 0):
            self._probes = self._probes or Probes(state, self._events, self._team)
            state.tuning = self._tuning = self._probes.fitted_tuning()
            state.after_writing()
        if number == last:
            self._events.is_released = True
            if last == self._schedule.epochs:
                self._learn_probes()

    def _learn_probes(self) -> None:
        """A run of one epoch has no later one to learn them in. They get its mean rate."""
        rate = self._plan.boost * self._schedule.rate(0.5) / recipe.CATCH_UP
        self._state.before_writing()
        try:
            self._merger.begin_round()
            self._workers[0].catch_up(0, len(self._events), rate, int(self._seeds[0]))
            self._merger.end_round(pause=True)
        finally:
            self._state.after_writing()

    def held_out_loss(self) -> float | None:
        return mean_surprise(self._state, self._held_out) if self._held_out else None

    def cure(self, schedule: Schedule) -> str:
        return (
            f"Lower alpha, which was {self._state.settings.alpha * schedule.first_rate:g} (its "
            f"default is {recipe.ALPHA:g}), and start again with fit() or from a saved model."
        )


def _counted(
    state: ForwardState,
    corpus: Corpus,
    events: Events,
    by_row: np.ndarray,
    schedule: Schedule,
    team: Team,
) -> Counts:
    """The counts with the corpus's, which none is added to twice. Its fingerprint changes when more
    of its tokens become known."""
    counts, fingerprint = state.counts, schedule.corpus
    if fingerprint in counts.corpora:
        return counts
    if counts.events and not counts.corpora and repeats_corpus(state, corpus, team):
        return replace(counts, corpora=[fingerprint])  # those of format 2 are not kept
    room, reach = room_for(len(state.vocabulary)), state.constants.near_reach
    # Each block is merged into the whole table, so a large table wants large blocks.
    blocks = events.stretches(COUNTED_AT_ONCE * (1 + room // ROOM_PER_BLOCK))
    return counts.plus(blocks, by_row, fingerprint, room, reach, team, state.settings.threads)
