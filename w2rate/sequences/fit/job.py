"""A run of the forward mode: count, tune to the data, learn, and fit the mix of the two."""

from dataclasses import replace

import numpy as np

from ...text.corpus import Corpus
from ...training.chunked.job import ChunkJob
from ...training.communicator import Team
from ...training.schedule import Schedule
from .. import recipe
from ..counts import room_for
from ..events import Events
from ..queries import mean_surprise
from ..state import ForwardState
from .mixing import fitted_tuning
from .plan import Plan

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
        self._events = events = Events(state, corpus)
        probed = _choose_probes(state, events, corpus, schedule.corpus, team)
        counts = state.counts
        # A corpus is counted again only if more of its tokens have become known.
        known = corpus.counts[state.vocabulary.translation(corpus.words) >= 0].sum()
        if (fingerprint := schedule.corpus + int(known)) not in counts.corpora:
            room, reach = room_for(len(state.vocabulary)), state.constants.near_reach
            # Each block is merged into the whole table, so a large table wants large blocks.
            blocks = events.stretches(COUNTED_AT_ONCE * (1 + room // ROOM_PER_BLOCK))
            counts = counts.plus(blocks, fingerprint, room, reach, team)
        dropout = state.settings.dropout
        dropout = recipe.dropout_for(counts.novelty) if dropout is None else dropout
        state.coming_counts = counts
        self._tuning = replace(state.tuning, dropout=dropout, probed=probed)
        schedule.epochs = schedule.epochs or recipe.epochs_for(counts.events)
        plan = Plan(state, corpus, events, schedule, team, dropout, recipe.tie_for(counts.novelty))
        super().__init__(plan, schedule, corpus.token_count, team)

    def begin_round(self) -> int:
        # Not before now, so that a run which never starts changes nothing.
        state = self._state
        state.counts, state.coming_counts = state.coming_counts or state.counts, None
        state.tuning = self._tuning
        return super().begin_round()

    def end_epoch(self) -> None:
        """Fit the mix after epochs 1, 2, 4 and so on, and after the last."""
        state, schedule = self._state, self._schedule
        number = schedule.epoch + 1
        if state.tuning.probed == schedule.corpus and (
            number == schedule.epochs or number.bit_count() == 1
        ):
            state.tuning = self._tuning = fitted_tuning(
                state, *self._events.probe_histories(), self._team
            )
            state.after_writing()

    def held_out_loss(self) -> float | None:
        return mean_surprise(self._state, self._held_out) if self._held_out else None

    def cure(self, schedule: Schedule) -> str:
        return (
            f"Lower alpha, which was {self._state.settings.alpha * schedule.first_rate:g} (its "
            f"default is {recipe.ALPHA:g}), and start again with fit() or from a saved model."
        )


def _choose_probes(
    state: ForwardState, events: Events, corpus: Corpus, fingerprint: int, team: Team
) -> int | None:
    """Hold out events, the same in every run, of the first corpus that is large enough, and
    return its fingerprint. A later corpus may repeat what the model has already learned."""
    total = corpus.token_count + corpus.sentence_count
    count = recipe.probe_count(total, len(state.vocabulary))
    if not count or state.tuning.probed not in (None, fingerprint):
        return state.tuning.probed
    random = np.random.default_rng([state.settings.seed, team.rank])
    events.hold_out(count / total, random)
    return fingerprint
