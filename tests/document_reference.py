"""Doc2Rate's objective in plain NumPy. The tests hold the compiled loop to it.

A passage is split at random into a short query and the rest. Each is a sum of rows, scaled to
length 1: q and r. The query should pick its own rest out from those of the latest other passages,
r_1 to r_K, which are held constant:

    loss = -log(exp(s q.r) / (exp(s q.r) + sum of exp(s q.r_k)))
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from w2rate.documents.encoder.recipe import Recipe
from w2rate.documents.encoder.weights import Weights


class Part(NamedTuple):
    families: np.ndarray
    factors: np.ndarray

    def total(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.factors @ rows[self.families])


def draws(seed: int) -> Iterator[float]:
    """The kernels' SplitMix64, as numbers from 0 to 1."""
    while True:
        bits = seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield ((bits ^ bits >> 31) >> 32) / 2**32


def split(
    words: np.ndarray, importance: np.ndarray, recipe: Recipe, luck: Iterator[float]
) -> tuple[Part, Part]:
    """The query and the rest of a passage, which is given as the family of each word."""
    drawn = np.array([next(luck) for _ in words])
    asked = min(recipe.query_words / len(words), 0.5)
    kept = (drawn < asked * recipe.overlap) | (drawn >= asked + (1 - asked) * recipe.dropout)

    def part(chosen: np.ndarray) -> Part:
        families, counts = np.unique(words[chosen], return_counts=True)
        return Part(families, importance[families] * (1 + np.log(counts)))

    return part(drawn < asked), part(kept)


def loss_and_gradients(
    query: np.ndarray, rest: np.ndarray, others: np.ndarray, scale: float
) -> tuple[float, list[np.ndarray]]:
    """The loss of two sums, and its gradient for each of them."""
    q, r = query / np.linalg.norm(query), rest / np.linalg.norm(rest)
    choices = np.vstack([r, others])
    chances = np.exp(scale * choices @ q)
    chances /= chances.sum()
    outer = scale * (chances @ choices - r), scale * (chances[0] - 1) * q
    return -float(np.log(chances[0])), [
        (gradient - (gradient @ unit) * unit) / np.linalg.norm(total)
        for gradient, unit, total in zip(outer, (q, r), (query, rest), strict=True)
    ]


def train(
    passages: Iterable[np.ndarray], weights: Weights, recipe: Recipe, rate: float, seed: int
) -> list[float]:
    """An AdaGrad step, with one sum for each row, on each passage. Returns the losses."""
    luck, losses = draws(seed), []
    others: list[np.ndarray] = []
    for words in passages:
        parts = split(words, weights.importance, recipe, luck)
        query, rest = (part.total(weights.rows) for part in parts)
        if not (query.any() and rest.any()):
            continue
        if others:
            latest = np.array(others[-round(recipe.negatives) :])
            loss, gradients = loss_and_gradients(query, rest, latest, recipe.scale)
            losses.append(loss)
            for (families, factors), gradient in zip(parts, gradients, strict=True):
                slopes = np.outer(factors, gradient / recipe.scale)
                weights.squares[families] += (slopes**2).sum(axis=1)
                weights.rows[families] -= rate * slopes / np.sqrt(weights.squares[families, None])
        others.append(rest / np.linalg.norm(rest))
    return losses
