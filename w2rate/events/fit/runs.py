"""The three runs of an event model: from nothing, resumed, and an update."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...sequences.weights import FIRST_WORD
from ...text.vocabulary import Vocabulary
from ...training.chunked.plan import team_chunks
from ...training.communicator import Team
from ...training.run_checks import resumed
from ...training.schedule import Schedule
from ..constants import FEW_KINDS
from ..state import EventState
from ..timeline import Histories, Timeline
from ..tracking.engine import Engine
from .job import EventJob, Examples, of_leader
from .material import Material
from .timing import fitted_profiles, fitted_timing
from .tuning import Tuner

LAST_RATE = 0.3  # as a share of the first
REPLAYED = 1.0  # an update also learns so many old events for each new one
UPDATE_EPOCHS = 3


class Work(NamedTuple):
    state: EventState
    job: EventJob
    schedule: Schedule


def first_run(material: Material, team: Team, progress: bool | None) -> Work:
    state = Tuner(material, team, progress).tuned()
    state.weights = material.first_weights(state.recipe)
    return _whole_run(state, material, _schedule(state, material, state.recipe.epochs, team), team)


def resumed_run(material: Material, team: Team) -> Work:
    old = material.state
    same_log = bool(old.schedule and old.schedule.corpus == material.fingerprint + team.size)
    schedule = replace(resumed(old, same_log, team))
    state = replace(old, weights=old.weights.copy(), history=list(old.history))
    return _whole_run(state, material, schedule, team)


def update_run(material: Material, team: Team) -> Work:
    """The log must have events after the model's last."""
    old, histories, times = material.state, material.histories, material.timeline.times
    first = int(times.searchsorted(old.until, "right"))
    # The whole log also brings the rows that reached it late.
    is_whole = first >= old.vocabulary.counts.sum()
    if old.constants.kinds and len(material.items) > 2 * FEW_KINDS:
        raise ValueError(
            f"the model was made for {old.constants.kinds} kinds of item, and there are now "
            f"{len(material.items):,}: train it anew on the whole log"
        )
    counts = material.occurrences(0 if is_whole else first)
    counts[: len(old.vocabulary)] += 0 if is_whole else old.vocabulary.counts
    state = replace(
        old,
        vocabulary=Vocabulary(material.items, counts),
        weights=old.weights.grown(len(material.items), old.settings.seed),
        until=float(times[-1]),
        history=list(old.history),
        trained=False,
    )
    if is_whole:
        state.counts = material.counted(old.constants)
    else:
        state.counts = material.counted(old.constants, first=first, onto=old.counts)
    _fill_from_words(state, material, np.arange(len(old.vocabulary), len(counts)))

    schedule = _schedule(state, material, min(state.recipe.epochs, UPDATE_EPOCHS), team)
    random, is_new = np.random.default_rng(schedule.seed), histories.times > old.until
    replayed = random.random(len(histories.firsts)) < REPLAYED * is_new.sum() / max(first, 1)
    scored = is_new | np.repeat(replayed, histories.lengths)
    if old.constants.kinds and not is_whole and len(counts) == len(old.vocabulary):
        # Cases that lack their starts would teach the chains more that is wrong than new.
        begun = scored & np.repeat(_seem_to_begin(old, histories), histories.lengths)
        if begun.any():
            scored = begun
        else:
            schedule.epochs, schedule.first_rate, schedule.last_rate = 1, 0, 0
    examples = Examples(histories, scored, material.negatives).of_scored_users()

    def finish() -> None:
        if is_whole:  # or the cases would seem to have begun later than they did
            _fit_timing(state, material, 1, team)

    job = EventJob(state, examples, schedule, team, finish, keeps_habits=not is_whole)
    return Work(state, job, schedule)


def _seem_to_begin(state: EventState, histories: Histories) -> np.ndarray:
    """For each case, whether its first kind is about as common at a start as anywhere, or more."""
    counts = state.vocabulary.counts
    kinds = np.arange(len(counts), dtype=np.int32)
    firsts = Timeline(kinds, kinds + FIRST_WORD, np.full(len(kinds), state.until))
    opens = np.exp(-Engine(state).judge(firsts)[:, 0]) > counts / counts.sum() / 2
    return np.asarray(opens[histories.items[histories.firsts] - FIRST_WORD])


def _schedule(state: EventState, material: Material, epochs: int, team: Team) -> Schedule:
    return Schedule(
        epochs,
        last_rate=LAST_RATE,
        corpus=material.fingerprint + team.size,
        seed=[state.settings.seed, len(state.history)],
        team_chunks=team_chunks(state.settings.threads, team),
    )


def _whole_run(state: EventState, material: Material, schedule: Schedule, team: Team) -> Work:
    def finish() -> None:
        if material.words:
            counts = state.vocabulary.counts
            state.words = material.words.fitted(material.matrix, state.weights, counts)
            _fill_from_words(state, material, np.flatnonzero(counts == 0))
        _fit_timing(state, material, state.recipe.timing_epochs, team)
        state.after_writing()

    everything = np.ones(len(material.histories), bool)
    examples = Examples(material.histories, everything, material.negatives)
    return Work(state, EventJob(state, examples, schedule, team, finish), schedule)


def _fill_from_words(state: EventState, material: Material, items: np.ndarray) -> None:
    if state.words and material.texts and len(items):
        state.words.fill(state.weights, items + FIRST_WORD, material.matrix[items])


def _fit_timing(state: EventState, material: Material, epochs: int, team: Team) -> None:
    timing = (
        fitted_timing(state, material.histories, state.until, epochs)[0] if team.leads else None
    )
    state.timing = of_leader(team, timing) or state.timing
    if len(state.profiles.rows):  # or no threshold was set for them
        state.profiles = fitted_profiles(state, material.histories, state.until)
