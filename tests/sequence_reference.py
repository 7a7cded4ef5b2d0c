"""The forward mode in plain float64 NumPy: the definition that the compiled code is tested against.

`tokens` are rows, with a boundary first. Position t has read tokens[:t + 1], and guesses the next.
"""

from dataclasses import dataclass

import numpy as np

from w2rate.sequences.constants import Constants
from w2rate.sequences.weights import BOUNDARY, FIRST_WORD


@dataclass
class Parameters:
    keep: np.ndarray
    push: np.ndarray
    targets: np.ndarray
    biases: np.ndarray
    repeat: np.ndarray  # one number


@dataclass
class Draws:
    """The chance parts of a training step."""

    weights: np.ndarray  # of each token: 0 unless it is in the pool
    push_masks: np.ndarray  # a row for each position
    state_masks: np.ndarray
    scored: np.ndarray  # a flag for each position


def history(tokens: np.ndarray, position: int, most: int) -> np.ndarray:
    """Up to `most` of the tokens that the position's sequence has read, the latest first."""
    back = tokens[position::-1]
    return back[: np.argmax(back == BOUNDARY)][:most]


def repeats(tokens: np.ndarray, rows: int, reach: int) -> np.ndarray:
    """For each position, 1 for each word that would be a repeat."""
    flags = np.zeros((len(tokens) - 1, rows))
    for position, row in enumerate(flags):
        row[history(tokens, position, reach)] = 1
    flags[:, :FIRST_WORD] = 0
    return flags


def states(model: Parameters, tokens: np.ndarray, masks: np.ndarray | None = None) -> np.ndarray:
    """Zeros, and then the state at each position."""
    walk = [np.zeros(model.keep.shape[1])]
    for t, token in enumerate(tokens[:-1]):
        walk.append(
            model.keep[token] * walk[-1] + model.push[token] * (1 if masks is None else masks[t])
        )
    return np.array(walk)


def logits(
    model: Parameters, tokens: np.ndarray, contexts: np.ndarray, constants: Constants
) -> np.ndarray:
    repeated = repeats(tokens, len(model.targets), constants.repeat_reach)
    return np.asarray(contexts @ model.targets.T + model.biases + model.repeat * repeated)


def loss_and_gradients(
    model: Parameters, tokens: np.ndarray, draws: Draws, constants: Constants
) -> tuple[float, Parameters]:
    """The sampled softmax's loss, and minus its gradient."""
    walk, wanted = states(model, tokens, draws.push_masks), np.eye(len(model.targets))[tokens[1:]]
    contexts = constants.scale * draws.state_masks * walk[1:]
    # The wanted token stands for itself alone, whether or not it was also drawn.
    odds = np.exp(logits(model, tokens, contexts, constants)) * np.where(wanted, 1, draws.weights)
    chances = odds / odds.sum(axis=1, keepdims=True)
    loss = -np.log(chances[wanted > 0]) @ draws.scored
    errors = (wanted - chances) * draws.scored[:, None]
    of_states = constants.scale * draws.state_masks * (errors @ model.targets)
    of_keep, of_push, carried = np.zeros_like(model.keep), np.zeros_like(model.push), walk[0]
    for t in reversed(range(len(tokens) - 1)):
        carried = carried + of_states[t]
        of_keep[tokens[t]] += carried * walk[t]
        of_push[tokens[t]] += carried * draws.push_masks[t]
        carried = carried * model.keep[tokens[t]]
    of_repeat = (errors * repeats(tokens, len(model.targets), constants.repeat_reach)).sum()
    return float(loss), Parameters(of_keep, of_push, errors.T @ contexts, errors.sum(0), of_repeat)


def project(keep: np.ndarray, push: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Make the rates at least 0, and their sum at most 1. The push gives way to the keep."""
    keep = np.clip(keep, 0, 1)
    return keep, np.clip(push, keep - 1, 1 - keep)


def counted_chances(
    corpus: np.ndarray, tokens: np.ndarray, rows: int, constants: Constants
) -> np.ndarray:
    """What the near, pair and triple tables of `corpus` give each row at each position."""
    near, grams = np.zeros((rows, rows)), dict[tuple[int, ...], np.ndarray]()
    for t, token in enumerate(corpus[1:]):
        for age, earlier in enumerate(history(corpus, t, constants.near_reach)):
            near[earlier, token] += (min(earlier, token) >= FIRST_WORD) / (age + 1)
        for length in (1, 2):
            grams.setdefault((length, *history(corpus, t, length)), np.zeros(rows))[token] += 1
    near /= near.sum(axis=1, keepdims=True) + constants.near_shrink
    ages = constants.near_decay ** np.arange(constants.near_history)
    chances = np.zeros((3, len(tokens) - 1, rows))
    for t in range(len(tokens) - 1):
        last = history(tokens, t, len(ages))
        chances[0, t] = ages[: len(last)] @ near[last] / ages.sum()
        for length in (1, 2):
            seen = grams.get((length, *history(tokens, t, length)), np.zeros(rows))
            kept = np.where(seen > 1, seen - constants.gram_discount, 0)
            chances[length, t] = kept / (seen.sum() + constants.gram_shrink)
    return chances


def mixed_chances(
    logits: np.ndarray, counted: np.ndarray, prior: np.ndarray, sharpness: float, shares: np.ndarray
) -> np.ndarray:
    """The model's distribution at each position. The learned part gets what the rest leave."""
    learned = np.exp(sharpness * logits)
    learned /= learned.sum(axis=1, keepdims=True)
    given = np.tensordot(shares[:-1], counted, 1) + shares[-1] * prior
    return np.asarray(given + (1 - given.sum(axis=1, keepdims=True)) * learned)
