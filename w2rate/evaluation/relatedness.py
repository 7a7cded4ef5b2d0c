"""SentEval's relatedness model: a softmax over the scores 1 to 5, trained on squared error."""

import math
from collections.abc import Iterator

import numpy as np

SCORES = np.arange(1, 6, dtype=np.float32)
BATCH = 64
EPOCHS_PER_CHECK = 50
MAX_CHECKS = 21
MAX_SETBACKS = 4
RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8  # Adam's defaults


def spread(scores: np.ndarray) -> np.ndarray:
    """Each score shared between its two nearest classes. Under 1 it sums to less, as upstream."""
    return np.maximum(0, 1 - np.abs(scores[:, None] - SCORES)).astype(np.float32)


def pearson(first: np.ndarray, second: np.ndarray) -> float:
    """0 where either side is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def predict(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    logits = features @ weights[:, :-1].T + weights[:, -1]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds @ SCORES / odds.sum(axis=1)


def fit(
    features: np.ndarray,
    scores: np.ndarray,
    dev_features: np.ndarray,
    dev_scores: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, float]:
    """The weights that did best on the dev pairs, and their Pearson correlation there."""
    size = features.shape[1]
    weights = np.random.default_rng(seed).uniform(-1, 1, (len(SCORES), size + 1)) / math.sqrt(size)
    weights = weights.astype(np.float32)
    training = epochs(weights, features, spread(scores), seed)
    best, best_weights, setbacks = -math.inf, weights, 0
    for _ in range(MAX_CHECKS):
        for _ in range(EPOCHS_PER_CHECK):
            next(training)
        correlation = pearson(predict(weights, dev_features), dev_scores)
        if correlation > best:
            best, best_weights = correlation, weights.copy()
        elif (setbacks := setbacks + 1) == MAX_SETBACKS:
            break
    return best_weights, best


def epochs(
    weights: np.ndarray, features: np.ndarray, targets: np.ndarray, seed: int
) -> Iterator[None]:
    """Train `weights` (a row a class, bias last) in place, pausing after each epoch.

    A run is up to 95,000 tiny steps, so its cost is the number of NumPy calls in the loop.
    """
    shuffler = np.random.RandomState(seed)  # the stream that SentEval draws its batches from
    features = np.column_stack([features, np.ones(len(features), np.float32)])
    # Adam's moments as decayed sums: their constant factors are folded into the step size.
    moments, fresh = np.zeros((2, 2, *weights.shape), np.float32)
    (first, second), (gradient, scratch) = moments, fresh
    decay = np.empty_like(moments)
    decay[0], decay[1] = BETA1, BETA2
    class_sum = np.ones((len(SCORES), len(SCORES)), np.float32)
    unit = 2 / (BATCH * len(SCORES))  # turns the gradient below into that of the mean error
    steps = 0
    while True:
        order = shuffler.permutation(len(features))
        shuffled_targets = targets[order].T
        for start in range(0, len(order), BATCH):
            batch = features.take(order[start : start + BATCH], axis=0)
            shares = np.dot(weights, batch.T)
            shares -= np.maximum.reduce(shares)
            np.exp(shares, out=shares)
            shares /= np.dot(class_sum, shares)
            error = shares - shuffled_targets[:, start : start + BATCH]
            error -= np.dot(class_sum, error * shares)
            error *= shares
            if len(batch) < BATCH:
                error *= BATCH / len(batch)
            np.dot(error, batch, out=gradient)

            steps += 1
            root = math.sqrt((1 - BETA2) / (1 - BETA2**steps))
            np.square(gradient, out=scratch)
            moments *= decay
            moments += fresh
            np.sqrt(second, out=scratch)
            scratch += EPSILON / (unit * root)
            np.divide(first, scratch, out=scratch)
            scratch *= RATE * (1 - BETA1) / (1 - BETA1**steps) / root
            weights -= scratch
        yield
