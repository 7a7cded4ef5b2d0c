"""Cross-validated binary logistic regression, with every fold and every C fitted at once.

The inner search of a nested task is 600 fits. Run in step, they share two matrix products a round
and read the features once. The objective, start and stopping rules are those of scikit-learn's
`LogisticRegression`; only the line search and the rounding differ.
"""

from collections.abc import Callable, Sequence

import numpy as np

Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

MAX_ITERATIONS = 100
MAX_TRIALS = 20
GRADIENT_TOLERANCE = 1e-4
LOSS_ROUNDING = 1e-7  # a float32 loss cannot show a smaller rise
MEMORY = 10
SUFFICIENT_DECREASE, CURVATURE = 1e-3, 0.9  # the strong Wolfe conditions, as in L-BFGS-B


def fold_accuracies(
    features: np.ndarray, labels: np.ndarray, folds: Sequence[np.ndarray], grid: Sequence[float]
) -> np.ndarray:
    """Accuracy on each fold (rows) for each C (columns), when trained on the other folds."""
    # With a column of ones for the intercept, and signed so that a positive product is a mistake.
    signed = np.column_stack([features, np.ones(len(features), np.float32)])
    signed[labels == 1] *= -1
    blocks = [signed[fold].T.copy() for fold in folds]
    held_out = np.repeat(np.arange(len(folds)), len(grid))
    sizes = len(labels) - np.array([len(fold) for fold in folds])[held_out]
    penalties = 1 / np.tile(grid, len(folds))

    def objective(weights: np.ndarray, fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient = weights * penalties[fits, None]
        gradient[:, -1] = 0
        loss = _dots(gradient, weights) / 2
        single = weights.astype(np.float32)
        for fold, block in enumerate(blocks):
            training = held_out[fits] != fold
            scores = single[training] @ block
            odds = np.exp(scores.clip(-30, 30))
            total = odds + 1
            odds /= total
            gradient[training] += odds @ block.T
            # log(1 + exp(score)), which is the score itself above the clip.
            np.maximum(np.log(total, out=total), scores, out=total)
            loss[training] += total.sum(axis=1)
        return loss / sizes[fits], gradient / sizes[fits, None]

    weights = minimize(objective, len(held_out), signed.shape[1]).astype(np.float32)
    accuracies = []
    for fold, block in enumerate(blocks):
        scores = weights[held_out == fold] @ block
        # A score of exactly 0 predicts class 0.
        accuracies.append(np.where(labels[folds[fold]], scores < 0, scores <= 0).mean(axis=1))
    return np.array(accuracies)


def minimize(objective: Objective, problems: int, size: int) -> np.ndarray:
    """L-BFGS from zero on many convex problems; `objective(points, which)` gives loss, gradient."""
    points = np.zeros((problems, size))
    loss, gradient = objective(points, np.arange(problems))
    moves, changes = np.zeros((2, MEMORY, problems, size))
    iterations, trials = np.zeros((2, problems), int)
    running = np.abs(gradient).max(axis=1) > GRADIENT_TOLERANCE
    direction = -gradient
    step = 1 / np.linalg.norm(gradient, axis=1).clip(GRADIENT_TOLERANCE)
    low, high = np.zeros(problems), np.full(problems, np.inf)

    while len(live := np.flatnonzero(running)):
        move = step[live, None] * direction[live]
        new_loss, new_gradient = objective(points[live] + move, live)
        rise = new_loss - loss[live]
        slope, new_slope = _dots(gradient[live], move), _dots(new_gradient, move)
        fell = rise <= SUFFICIENT_DECREASE * slope + LOSS_ROUNDING
        good = fell & (np.abs(new_slope) <= -CURVATURE * slope)

        if len(retry := live[~good]):
            short = fell & (new_slope < 0)
            low[live[short]], high[live[~short]] = step[live[short]], step[live[~short]]
            guess = step[retry] * _cubic_minimum(rise[~good], slope[~good], new_slope[~good])
            inside = (low[retry] < guess) & (guess < high[retry])
            guess = np.where(inside, guess, (low[retry] + high[retry]) / 2)
            step[retry] = np.where(np.isinf(high[retry]), 5 * step[retry], guess)
            trials[retry] += 1
            running[retry] = trials[retry] < MAX_TRIALS

        done = live[good]
        slot = iterations[done] % MEMORY
        moves[slot, done], changes[slot, done] = move[good], new_gradient[good] - gradient[done]
        points[done] += move[good]
        loss[done], gradient[done] = new_loss[good], new_gradient[good]
        iterations[done] += 1
        running[done] = (iterations[done] < MAX_ITERATIONS) & (
            np.abs(gradient[done]).max(axis=1) > GRADIENT_TOLERANCE
        )
        newest_first = (slot - np.arange(MEMORY)[:, None]) % MEMORY, done
        direction[done] = _descent(gradient[done], moves[newest_first], changes[newest_first])
        step[done], low[done], high[done], trials[done] = 1, 0, np.inf, 0
    return points


def _descent(gradient: np.ndarray, moves: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The two-loop recursion. Slots that are not yet filled hold zeros and have no effect."""
    curvatures = _dots(moves, changes)
    curvatures[curvatures == 0] = 1
    direction = -gradient
    shares = np.empty_like(curvatures)
    for age in range(MEMORY):
        shares[age] = _dots(moves[age], direction) / curvatures[age]
        direction -= shares[age, :, None] * changes[age]
    direction *= (curvatures[0] / _dots(changes[0], changes[0]))[:, None]
    for age in reversed(range(MEMORY)):
        share = shares[age] - _dots(changes[age], direction) / curvatures[age]
        direction += share[:, None] * moves[age]
    return direction


def _cubic_minimum(rise: np.ndarray, slope: np.ndarray, end_slope: np.ndarray) -> np.ndarray:
    """Where the cubic with these slopes at 0 and 1 is lowest; NaN if it has no minimum."""
    with np.errstate(invalid="ignore", divide="ignore"):
        bend = slope + end_slope - 3 * rise
        root = np.sqrt(bend**2 - slope * end_slope)
        return 1 - (end_slope + root - bend) / (end_slope - slope + 2 * root)


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", first, second)
