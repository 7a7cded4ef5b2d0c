"""Fits the sharpness of the learned part, and the counts' shares, to held-out events."""

from dataclasses import replace

import numpy as np

from ...training.communicator import Team
from ..constants import Tuning
from ..counts import Counts
from ..events import Events
from ..state import ForwardState
from ..weights import UNKNOWN

# A sampled softmax, and any overfitting, leave the logits too sure of themselves. Under 0.7, the
# counts would outvote the best learned guesses; the share for popularity does the rest.
SHARPNESSES = (0.7, 0.8, 0.9, 1.0)
# What was seen only once or twice is seldom among the probes, and is still no anomaly.
LEAST_TABLE_SHARE = 0.01
# Counts sharpen the top of a ranking more than the likelihood shows. So each table's share is
# raised towards this, as far as the probes do not object by so many standard errors.
WANTED_TABLE_SHARE, OBJECTION = 0.2, 2
# Where tokens do not come again, the counts spend probability on those that were seen. That costs
# likelihood and harms no ranking of the rest, so this many nats are forgiven.
NO_REPEATS, FORGIVEN = -3, 0.05
EM_STEPS = 100


class Probes:
    """Held-out events after their histories, with what the counts of all the others give them."""

    def __init__(self, state: ForwardState, events: Events, team: Team) -> None:
        self._state, self._team = state, team
        tokens, positions = events.probe_histories()
        reach, threads = state.constants.near_reach, state.settings.threads
        predictor = state.new_predictor(
            state.counts.without(tokens, positions, reach, team, threads)
        )
        # A probe that occurs nowhere else is a token that the model has never met.
        probes = positions + 1
        tokens[probes[state.is_single[tokens[probes]]]] = UNKNOWN
        self._tokens, self._positions = tokens, positions
        self._counted = np.hstack([*team.each(predictor.kernel.counted(tokens, positions))])

    def fitted_tuning(self) -> Tuning:
        """The tuning under which all ranks' probes are now likeliest."""
        predictor, tokens = self._state.new_predictor(Counts()), self._tokens
        blocks = [np.zeros((len(SHARPNESSES), 0))]
        for some, logits in predictor.logits(tokens, self._positions):
            logs = [predictor.kernel.learned(logits, tokens, some, s) for s in SHARPNESSES]
            blocks.append(np.array(logs))
        return _fitted(self._state, np.hstack([*self._team.each(np.hstack(blocks))]), self._counted)


def _fitted(state: ForwardState, learned: np.ndarray, counted: np.ndarray) -> Tuning:
    if not np.isfinite(learned).all():
        return state.tuning
    mixtures = [mixture_parts(np.exp(np.maximum(row, -100)), *counted) for row in learned]
    fits = [likeliest_shares(parts) for parts in mixtures]
    best = int(np.argmax([_logs(*pair).sum() for pair in zip(mixtures, fits, strict=True)]))
    forgiven = FORGIVEN if state.weights.repeat[0, 0] < NO_REPEATS else 0
    # BLAS's last bits differ between hosts. Rounding keeps them out of the model.
    shares = np.floor(_raised(mixtures[best], fits[best], forgiven)[1:] * 1e4) / 1e4
    return replace(state.tuning, sharpness=SHARPNESSES[best], shares=shares.tolist())


def mixture_parts(learned: np.ndarray, given: np.ndarray, handed_out: np.ndarray) -> np.ndarray:
    """Each event's probability under the learned part, each table and popularity. A table, with
    the learned part for what it does not hand out, is a distribution, so the mixture is plain."""
    return np.column_stack([learned, given + (1 - handed_out) * learned[:, None]])


def likeliest_shares(parts: np.ndarray) -> np.ndarray:
    """By expectation-maximisation."""
    shares, parts = np.full(parts.shape[1], 1 / parts.shape[1]), np.asfortranarray(parts)
    for _ in range(EM_STEPS):
        credits = shares * (parts / (parts * shares).sum(axis=1, keepdims=True)).mean(axis=0)
        credits[:-1] = np.maximum(credits[:-1], LEAST_TABLE_SHARE)
        shares = credits / credits.sum()
    return shares


def _raised(parts: np.ndarray, shares: np.ndarray, forgiven: float) -> np.ndarray:
    """Each table, from the longest context, takes what it may from the learned part."""
    likeliest = _logs(parts, shares)
    for table in range(len(shares) - 2, 0, -1):
        lack = min(WANTED_TABLE_SHARE - shares[table], shares[0] / 2)
        for amount in (lack, lack / 2, lack / 4) if lack > 0 else ():
            raised = shares.copy()
            raised[[0, table]] += -amount, amount
            losses = likeliest - _logs(parts, raised)
            if losses.mean() <= max(forgiven, OBJECTION * losses.std() / len(losses) ** 0.5):
                shares = raised
                break
    return shares


def _logs(parts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.asarray(np.log((parts * shares).sum(axis=1)))
