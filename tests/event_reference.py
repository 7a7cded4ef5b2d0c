"""The event model in plain float64 NumPy: the definition that the compiled code is tested against.

A history is a list of (time, rows) for one user's baskets.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from w2rate.events.compiled._forecast import ASKED_INPUTS
from w2rate.sequences.weights import BOUNDARY, FIRST_WORD


@dataclass
class Parameters:
    keep: np.ndarray
    push: np.ndarray
    targets: np.ndarray  # with the bias last
    habits: np.ndarray
    shared: np.ndarray  # for a known time, and an unknown one
    clock: np.ndarray
    gate: np.ndarray

    @classmethod
    def of(cls, weights):
        size = weights.size
        tables = (
            weights.chains[:, 0, :size],
            weights.chains[:, 1, :size],
            weights.targets[:, : size + 1],
            weights.habits,
            weights.shared_habits[:2],
            weights.clock[:, :size],
            weights.shared_habits[2, :1],
        )
        return cls(*(table.astype(np.float64) for table in tables))


def fades(constants, size, gap):
    """Of the state, and of the own counts."""
    factors = np.exp(-constants.fade_rates(size).astype(np.float64) * gap)
    return factors[:size], factors[-16:]


def walk(model, constants, history):
    """The state and every item's own counts: at the start, and after each basket."""
    state, counts = model.push[BOUNDARY], np.zeros_like(model.habits)
    found, last = [(state, counts)], history[0][0] if history else 0
    for time, rows in history:
        of_state, of_counts = fades(constants, len(state), time - last)
        state = model.keep[rows].mean(axis=0) * of_state * state + model.push[rows].mean(axis=0)
        counts = counts * of_counts * constants.basket_fades()
        for row in rows:
            own = np.flatnonzero(counts[:, 0])
            if row not in own and len(own) == constants.most_own:
                counts[own[counts[own, 5].argmin()]] = 0
            counts[row] += 1
        counts[:, 0] = counts[:, 0] > 0
        found.append((state, counts))
        last = time
    return found


def clock_rows(constants, time):
    if time is None:
        return [31]
    if not constants.uses_hours:
        return []
    return [int(time % constants.day / constants.day * 24), 24 + int(time // constants.day) % 7]


def scores(model, constants, state, counts, time, gap):
    """The logits, with the context, the own features and the state's fades that made them."""
    of_state, of_counts = fades(constants, len(state), 0 if time is None else gap)
    context = constants.scale * of_state * state + model.clock[clock_rows(constants, time)].sum(0)
    features = np.log1p(counts * of_counts)
    habits = (features * (model.habits + model.shared[int(time is None)])).sum(axis=1)
    gates = np.where(counts[:, 0] > 0, model.gate, 1)
    return gates * (model.targets @ np.append(context, 1)) + habits, context, features, of_state


def loss_and_gradients(model, constants, history, is_hidden, weights, scored):
    """Each scored basket's softmax, with a weight for each row; and minus its gradient. Returns the
    loss that is reported, then the one that is descended, in which a basket of n weighs sqrt(n)."""
    of = Parameters(*(np.zeros_like(table) for table in vars(model).values()))
    states, reported, descended = walk(model, constants, history), 0.0, 0.0
    carried = np.zeros(model.keep.shape[1])
    for t, (time, rows) in reversed(list(enumerate(history))):
        (state, counts), gap = states[t], time - history[max(t - 1, 0)][0]
        faded = fades(constants, len(state), gap)[0]
        np.add.at(of.push, rows, carried / len(rows))
        np.add.at(of.keep, rows, carried * faded * state / len(rows))
        carried = carried * model.keep[rows].mean(axis=0) * faded
        if not scored[t]:
            continue
        time = None if is_hidden else time
        logits, context, features, faded = scores(model, constants, state, counts, time, gap)
        chances = weights * np.exp(logits) / (weights @ np.exp(logits))
        loss = -np.log(chances[rows]).mean()
        reported, descended = reported + loss, descended + loss * len(rows) ** 0.5
        errors = (np.bincount(rows, minlength=len(chances)) / len(rows) - chances) * len(
            rows
        ) ** 0.5
        of.habits += errors[:, None] * features
        of.shared[int(is_hidden)] += errors @ features
        of.gate += (errors * counts[:, 0]) @ model.targets @ np.append(context, 1)
        errors = errors * np.where(counts[:, 0] > 0, model.gate, 1)
        of.targets += np.outer(errors, np.append(context, 1))
        of_context = errors @ model.targets[:, :-1]
        of.clock[clock_rows(constants, time)] += of_context
        carried = carried + constants.scale * faded * of_context
    of.push[BOUNDARY] += carried
    return reported, descended, of


def trends(stream, rows, half_lives):
    ages = np.arange(len(stream))[::-1]
    return np.array([np.bincount(stream, 0.5 ** (ages / each), rows) for each in half_lives])


def popularity(stream, rows, constants):
    faded, shares = trends(stream, rows, constants.half_lives[:5]), np.array(constants.trend_shares)
    return shares @ (faded / faded.sum(axis=1, keepdims=True)) + (1 - shares.sum()) / (rows - 2)


def pairs(users, stream, rows, constants):
    """As (first, second, unfaded or faded)."""
    table = np.zeros((rows, rows, 2))
    for at, (user, item) in enumerate(zip(users, stream, strict=True)):
        weight = np.array([1, 0.5 ** ((len(stream) - 1 - at) / constants.half_lives[5])])
        before = stream[:at][users[:at] == user][::-1][: constants.pair_reach]
        for distance, earlier in enumerate(before, 1):
            table[earlier, item] += weight / distance
            table[item, earlier] += weight / distance / 2
    return table


def chances(model, constants, history, time, popular):
    """Of every row, from the chains alone. `popular` is None for few kinds."""
    state, counts = walk(model, constants, history)[-1]
    gap = 0 if time is None else time - history[-1][0]
    odds = np.exp(scores(model, constants, state, counts, time, gap)[0])
    odds *= 1 if popular is None else np.where(counts[:, 0] > 0, 1, popular)
    odds[:FIRST_WORD] = 0
    return odds / odds.sum()


def ranker_losses(task, network):
    answers = network.answers(network.hidden((task.features - task.centre) / task.spread))
    chances = softmax(task.logits + np.pad(answers[..., 0], ((0, 0), (0, 1))), axis=1)
    return -(task.wanted * np.log(chances)).sum(axis=1)


def timing_losses(task, network):
    """Of the next kind, the gap or the silence, and the time left if the case ended or if not."""
    inputs, timing, each = task.inputs.copy(), task.timing, np.arange(len(task))
    inputs[~task.is_known, -ASKED_INPUTS:] = 0
    answers = network.answers(network.hidden(inputs))
    kinds = softmax(answers[:, : timing.kinds] + task.logits[each, 1 * task.is_known], axis=1)
    gaps, lefts = (softmax(answers[:, at], axis=1) for at in (timing.of_gap, timing.of_remaining))
    gap, ended = gaps[each, task.gap_bins], task.ended[task.owners]
    gap[task.finals] = (gaps[task.finals] * task.silent).sum(axis=1)
    times = np.log(gap) + ended * np.log(lefts[each, task.left_bins])
    times += (1 - ended) * np.log((lefts * task.still_left).sum(axis=1))
    return -(task.next_kinds * np.log(kinds)).sum(axis=1) - task.timed * times
