"""The forward mode's defaults, and how it fits them to the data. They affect training only."""

from typing import NamedTuple

import numpy as np

NEGATIVE, NS_EXPONENT, ALPHA = 256, 0.5, 0.2
GRAINS = 32  # a softmax's errors are rounded to whole parts of 1: see kernels/softmax.h
# The chains start with memories from the last token alone to about thirty.
LEAST_KEEP, MOST_KEEP = 0.2, 0.97
PUSH_NOISE, TARGET_NOISE = 0.01, 0.05
# A token that occurs only once is read as unknown with this chance. The unknown token's row then
# learns where new tokens turn up, and what follows them.
UNKNOWN_CHANCE = 0.25
FEWEST_PROBES, EVENTS_A_PROBE = 50, 20
# By the probes' release the rate has fallen far. So in each epoch that is left they get one more
# step, at this many times the rate.
CATCH_UP = 2


class Rates(NamedTuple):
    keep: float
    push: float
    target: float
    repeat: float


def rates(alpha: float, size: int) -> Rates:
    """AdaGrad moves every entry by about its rate, so a logit moves further the more it sums."""
    return Rates(alpha / 4, alpha / 4, alpha * min(100 / size, 1) ** 0.5, alpha * 2.5)


def first_sums(log_prior: np.ndarray) -> np.ndarray:
    """Where AdaGrad's sums start. A common token takes many steps before any has an effect on
    the gradient, so its first ones must be short."""
    return np.asarray(0.01 + 3000 * np.exp(log_prior))


def dropout_for(novelty: float) -> float:
    """`novelty` is the share of adjacent pairs that occur only once. By Good and Turing it is
    also the chance that the next pair is new, and so says how misleading memory would be."""
    return float(np.interp(novelty, (0, 0.12, 0.36, 0.6), (0, 0.1, 0.2, 0.5)))


def tie_for(novelty: float) -> float:
    """Where most pairs are new, "b came after a" is good evidence that a may come after b."""
    return float(np.interp(novelty, (0.2, 0.6), (0, 6)))


def epochs_for(events: int) -> int:
    """Less data needs more passes, and can afford them."""
    return min(max(int((1.2e8 / events) ** 0.5), 3), 60)


def probe_count(events: int, tokens: int) -> int:
    """How many events to hold out. Each costs a softmax over all the tokens."""
    affordable = max(200_000_000 // tokens, 200)
    wanted = min(max(events // 100, 200), events // EVENTS_A_PROBE, affordable, 3000)
    return wanted if wanted >= FEWEST_PROBES else 0


def outweighs(events: int, earlier: int) -> bool:
    """Whether to tune on a new corpus. It may repeat the earlier events, so those must be few."""
    return earlier < max(FEWEST_PROBES * EVENTS_A_PROBE, events / 10)


def probed_epochs(epochs: int) -> int:
    """How long the probes are held out. The mix is fitted then, when little is left to learn."""
    return max(epochs * 3 // 4, 1)
