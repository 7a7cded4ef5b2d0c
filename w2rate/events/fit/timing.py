"""Fits the timing network on what the trained chains make of some users.

A log does not say which cases have ended. A user's last event is followed either by the end, or by
a gap longer than the silence until the log's own end, and the likelihood sums both.
"""

from dataclasses import replace

import numpy as np

from ...sequences.weights import FIRST_WORD
from ..compiled._forecast import ASKED_INPUTS, MARK_COUNT
from ..network import Network
from ..profiles import Profiles
from ..state import EventState
from ..timeline import NEW_USER, Histories, Timeline
from ..timing import Bins, Timing
from ..tracking.alarms import profiles_of
from ..tracking.engine import Engine
from ._descent import TimingJudge
from .descent import Task, descend

HIDDEN = 128
FEWEST_EPOCHS = 4  # it must learn which cases end before it can learn when
MOST_EPOCHS, LEAST_STEPS = 40, 40  # an epoch of a small log repeats it for so many steps
# The events that it learns from. With many kinds of item, it has only the times to learn.
MOST_EVENTS = {True: 200_000, False: 50_000}
MOST_PROFILED = 1_000_000
KNOWN_TIME_SHARE = 0.25
_GAIN_AN_EXAMPLE = 1e-7  # a longer epoch must gain more, to be worth its time
_CYCLES, _UNTESTED_WAIT = 3, 0.1


def binned(histories: Histories, kinds: int) -> Timing:
    """The timing of a model whose network is yet to be fitted."""
    starts, ends = histories.firsts, histories.firsts + histories.lengths - 1
    elapsed, left = (
        abs(histories.times - np.repeat(histories.times[at], histories.lengths))[
            histories.opens > 0
        ]
        for at in (starts, ends)
    )
    gaps, levels = histories.gaps(), (np.arange(MARK_COUNT) + 0.5) / MARK_COUNT
    marks = [np.quantile(np.append(times[times > 0], 0), levels) for times in (gaps, elapsed)]
    for row in marks:
        row[0] = 0
    return Timing(kinds, np.array(marks), Bins.of(gaps), Bins.of(left))


class TimingTask(Task):
    """An example is a user before a basket, or after the last."""

    batch, rate, decay, dropout = 256, 0.004, 0.03, 0.2

    def __init__(self, state: EventState, histories: Histories, ends: np.ndarray | float) -> None:
        """`ends` is when watching stopped: one time, or one for each user."""
        self.timing = timing = state.timing
        self.inputs, self.logits = Engine(state).scorer.descriptions(histories)
        self.unused = _unused(self.inputs, np.ptp(histories.times), state.constants.day)
        if timing.network:  # what it has learned stays
            self.unused &= abs(timing.network.first).max(axis=1) < 1e-6
        self.inputs *= ~self.unused
        starts = np.flatnonzero(histories.opens)
        opens_user = histories.opens[starts] == NEW_USER
        before = np.arange(len(starts)) + np.cumsum(opens_user) - 1  # each basket's example
        count = len(self.inputs)
        self.finals = np.append(before[opens_user][1:], count) - 1
        self.owners = np.repeat(np.arange(len(self.finals)), np.diff(self.finals, prepend=-1))
        self.users = histories.users[histories.firsts][self.owners]

        self._has_past = np.zeros(count, bool)
        self._has_past[before + 1] = True
        now = np.zeros(count)
        now[before + 1] = histories.times[starts]
        self.gap_bins = timing.gaps.holding(np.roll(now, -1) - now)
        self.left_bins = timing.remaining.holding(now[self.finals][self.owners] - now)
        ends = np.broadcast_to(ends, len(self.finals))
        self.still_left = np.ascontiguousarray(timing.remaining.beyond(ends[self.owners] - now))
        silences = ends - now[self.finals]
        self.silent = np.ones((len(silences), len(timing.gaps) + 1), np.float32)
        self.silent[:, :-1] = timing.gaps.beyond(silences)
        # An export of closed cases has only short silences, which the end and any longer gap
        # explain equally well. The end must win that tie.
        self.silent[:, np.flatnonzero(timing.gaps.knots[:, 0] > silences.max())] *= _UNTESTED_WAIT

        self.next_kinds = np.zeros((count, timing.kinds), np.float32)
        known = np.flatnonzero(histories.items < FIRST_WORD + timing.kinds)
        rows = before[np.cumsum(histories.opens > 0)[known] - 1]
        shares = 1 / np.bincount(rows)[rows].astype(np.float32)
        np.add.at(self.next_kinds, (rows, histories.items[known] - FIRST_WORD), shares)
        self._may_know = np.full(count, bool(timing.kinds) and state.constants.clock != "rows")
        self._may_know[self.finals] = False

        self.ended = np.zeros(len(self.finals), np.float32)  # each case's chance of it
        self.is_known = np.zeros(count, bool)  # whether it is told the time of the next event
        self.timed = np.zeros(count, np.float32)  # the weight of its times' losses
        self.is_held = np.zeros(count, bool)
        self.least_gain = max(self.least_gain, count * _GAIN_AN_EXAMPLE)
        self.judge = TimingJudge(self, ASKED_INPUTS)

    def __len__(self) -> int:
        return len(self.inputs)

    def begin_epoch(self, network: Network, random: np.random.Generator) -> None:
        """Judge anew which cases have ended. An example that is told the time of the next event
        teaches only its kind, so the rest stand for it."""
        answers = network.answers(network.hidden(self.inputs[self.finals]))
        chances = self.timing.gap_chances(answers) * self.silent
        self.ended[:] = chances[:, -1] / chances.sum(axis=1)
        # Held-back examples keep their first draw, or chance would decide when to stop.
        drawn = self._may_know & (random.random(len(self)) < KNOWN_TIME_SHARE)
        np.copyto(self.is_known, drawn, where=~self.is_held | (not self.timed.any()))
        self.timed[:] = (self._has_past & ~self.is_known) / (1 - KNOWN_TIME_SHARE * self._may_know)


def _unused(inputs: np.ndarray, span: float, day: float) -> np.ndarray:
    """Inputs that must have no weight, as later cases may differ in them: those that never vary,
    and the hours or weekdays of a log too short to show them again and again."""
    unused = inputs.min(axis=0) == inputs.max(axis=0)
    hours, weekdays = np.split(unused[-ASKED_INPUTS - 31 : -ASKED_INPUTS], [24])
    hours |= span < _CYCLES * day
    weekdays |= span < _CYCLES * 7 * day
    unused[0] = False
    return np.asarray(unused)


def fitted_timing(
    state: EventState,
    histories: Histories,
    end: float,
    epochs: int = MOST_EPOCHS,
    held_back_users: np.ndarray | None = None,
) -> tuple[Timing, int]:
    """The timing, and its epochs. It goes on from the state's own network, if there is one."""
    random = np.random.default_rng([state.settings.seed, len(histories)])
    sample = histories.sample(MOST_EVENTS[bool(state.constants.kinds)], random)
    # A history that the sample cut short was watched only that far.
    whole = histories.lengths[
        histories.users[histories.firsts].searchsorted(sample.users[sample.firsts])
    ]
    ends = np.where(sample.lengths < whole, sample.times[sample.firsts + sample.lengths - 1], end)
    task = TimingTask(state, sample, ends)
    is_held = np.isin(task.users, [] if held_back_users is None else held_back_users)
    task.is_held = is_held & (not is_held.all())
    rows, held = np.flatnonzero(~task.is_held), np.flatnonzero(task.is_held)
    rows = np.tile(rows, min(-(-LEAST_STEPS * task.batch // len(rows)), LEAST_STEPS))
    timing = state.timing
    start = timing.network or Network.new(task.inputs.shape[1], HIDDEN, timing.outputs, random)
    start = start._replace(first=start.first * ~task.unused[:, None])
    fit = descend(task, start, rows, epochs, state.settings.threads, random, held)
    return replace(timing, network=fit.network), max(fit.epochs, FEWEST_EPOCHS)


def fitted_profiles(state: EventState, histories: Histories, end: float) -> Profiles:
    """The state's timing says which cases had ended."""
    if not state.constants.kinds:
        return state.profiles
    sample = histories.sample(MOST_PROFILED, np.random.default_rng(state.settings.seed))
    # Only users' states are wanted, which do not depend on how users are interleaved.
    return profiles_of(state, Timeline(sample.users, sample.items, sample.times), end)
