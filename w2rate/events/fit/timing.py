"""Fits the timing network on what the trained chains make of some users.

A log does not say which cases have ended. A user's last event is followed either by the end, or by
a gap longer than the silence until the log's own end, and the likelihood sums both.
"""

from dataclasses import replace

import numpy as np

from ...sequences.weights import FIRST_WORD
from ..compiled._forecast import ASKED_INPUTS, MARK_COUNT
from ..compiled._users import Users
from ..network import Network, softmax
from ..profiles import Profiles
from ..state import EventState
from ..timeline import NEW_USER, Histories, Timeline
from ..timing import Bins, Timing
from ..tracking.alarms import Survey, replayed
from ..tracking.catalogue import Catalogue
from ..tracking.tracker import Tracker
from .descent import Task, descend

HIDDEN = 128
FEWEST_EPOCHS = 4  # it must learn which cases end before it can learn when
MOST_EPOCHS, LEAST_STEPS = 40, 40  # an epoch of a small log repeats it for so many steps
# The events that it learns from. With many kinds of item, it has only the times to learn.
MOST_EVENTS = {True: 200_000, False: 50_000}
MOST_PROFILED = 1_000_000
KNOWN_TIME_SHARE = 0.25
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
        self._inputs, self._logits = Catalogue(
            state, Users(state.weights.targets.shape[1])
        ).scorer.descriptions(histories)
        self.unused = _unused(self._inputs, np.ptp(histories.times), state.constants.day)
        if timing.network:  # what it has learned stays
            self.unused &= abs(timing.network.first).max(axis=1) < 1e-6
        self._inputs[:, self.unused] = 0
        starts = np.flatnonzero(histories.opens)
        opens_user = histories.opens[starts] == NEW_USER
        owners = np.cumsum(opens_user) - 1
        before = np.arange(len(starts)) + owners  # each basket's example
        count = len(self._inputs)
        self.finals = np.append(before[opens_user][1:], count) - 1
        self._owners = np.repeat(np.arange(len(self.finals)), np.diff(self.finals, prepend=-1))
        self.users = histories.users[histories.firsts][self._owners]

        self._has_past = np.zeros(count, bool)
        self._has_past[before + 1] = True
        self._is_final = np.isin(np.arange(count), self.finals)
        now = np.zeros(count)
        now[before + 1] = histories.times[starts]
        self._gap_bins = timing.gaps.holding(np.roll(now, -1) - now)
        self._left_bins = timing.remaining.holding(now[self.finals][self._owners] - now)
        ends = np.broadcast_to(ends, len(self.finals))
        self._still_left = timing.remaining.beyond(ends[self._owners] - now)
        silent = timing.gaps.beyond(ends - now[self.finals])
        # An export of closed cases has only short silences, which the end and any longer gap
        # explain equally well. The end must win that tie.
        silent[:, timing.gaps.knots[:, 0] > (ends - now[self.finals]).max()] *= _UNTESTED_WAIT
        self._silent = np.column_stack([silent, np.ones(len(silent), np.float32)])

        self._next = np.zeros((count, timing.kinds), np.float32)
        known = np.flatnonzero(histories.items < FIRST_WORD + timing.kinds)
        rows = before[np.cumsum(histories.opens > 0)[known] - 1]
        np.add.at(self._next, (rows, histories.items[known] - FIRST_WORD), 1)
        self._next /= np.maximum(self._next.sum(axis=1, keepdims=True), 1)
        self._may_know = ~self._is_final & bool(timing.kinds) & (state.constants.clock != "rows")

    def __len__(self) -> int:
        return len(self._inputs)

    def begin_epoch(self, network: Network, random: np.random.Generator) -> None:
        """Judge anew which cases have ended. An example that is told the time of the next event
        teaches only its kind."""
        answers = network.answers(network.hidden(self._inputs[self.finals]))
        chances = self.timing.gap_chances(answers) * self._silent
        self._ended = chances[:, -1] / chances.sum(axis=1)
        self._is_known = self._may_know & (random.random(len(self)) < KNOWN_TIME_SHARE)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        inputs = self._inputs[rows]
        inputs[~self._is_known[rows], -ASKED_INPUTS:] = 0
        return inputs

    def judge(self, rows: np.ndarray, answers: np.ndarray) -> tuple[float, np.ndarray]:
        timing, errors, is_known = self.timing, np.zeros_like(answers), self._is_known[rows]
        owners, each, loss = self._owners[rows], np.arange(len(rows)), 0.0
        if timing.kinds:
            chances = softmax(answers[:, : timing.kinds] + self._logits[rows, 1 * is_known])
            wanted = self._next[rows]
            errors[:, : timing.kinds] = chances * wanted.sum(axis=1, keepdims=True) - wanted
            loss -= np.vdot(wanted, np.log(chances))

        # Each example that is told the time is missing from the gaps, so the rest stand for it.
        timed = self._has_past[rows] & ~is_known
        timed = (timed / (1 - KNOWN_TIME_SHARE * self._may_know[rows])).astype(np.float32)
        chances, final = timing.gap_chances(answers), self._is_final[rows]
        allowed = np.zeros_like(chances)
        allowed[each, self._gap_bins[rows]] = 1
        allowed[final] = self._silent[owners[final]]
        losses, slopes = _censored(chances, allowed)
        errors[:, timing.of_gap] = timed[:, None] * slopes
        loss += timed @ losses

        chances, ended = softmax(answers[:, timing.of_remaining]), self._ended[owners]
        allowed = np.zeros_like(chances)
        allowed[each, self._left_bins[rows]] = 1
        for share, bins in ((ended, allowed), (1 - ended, self._still_left[rows])):
            losses, slopes = _censored(chances, bins)
            errors[:, timing.of_remaining] += (timed * share)[:, None] * slopes
            loss += (timed * share) @ losses
        return float(loss), errors


def _unused(inputs: np.ndarray, span: float, day: float) -> np.ndarray:
    """Inputs that must have no weight, as later cases may differ in them: those that never vary,
    and the hours or weekdays of a log too short to show them again and again."""
    unused = inputs.min(axis=0) == inputs.max(axis=0)
    hours, weekdays = np.split(unused[-ASKED_INPUTS - 31 : -ASKED_INPUTS], [24])
    hours |= span < _CYCLES * day
    weekdays |= span < _CYCLES * 7 * day
    unused[0] = False
    return np.asarray(unused)


def _censored(chances: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """-log of the chance of what is allowed, and its gradient in the logits."""
    joint = chances * allowed
    totals = np.maximum(joint.sum(axis=1, keepdims=True), 1e-30)
    return -np.log(totals[:, 0]), chances - joint / totals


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
    rows, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    if not len(rows):
        rows, held = held, rows
    rows = np.tile(rows, min(-(-LEAST_STEPS * task.batch // len(rows)), LEAST_STEPS))
    timing = state.timing
    start = timing.network or Network.new(task._inputs.shape[1], HIDDEN, timing.outputs, random)
    start = start._replace(first=start.first * ~task.unused[:, None])
    fit = descend(task, start, rows, epochs, random, held if len(held) else None)
    return replace(timing, network=fit.network), max(fit.epochs, FEWEST_EPOCHS)


def fitted_profiles(state: EventState, histories: Histories, end: float) -> Profiles:
    """The state's timing says which cases had ended."""
    if not state.constants.kinds:
        return state.profiles
    tracker, random = Tracker(state), np.random.default_rng(state.settings.seed)
    sample = histories.sample(MOST_PROFILED, random)
    # Only users' states are wanted, which do not depend on how users are interleaved.
    replayed(tracker, Timeline(sample.users, sample.items, sample.times), False)
    return Survey.of(tracker, end).profiles()
