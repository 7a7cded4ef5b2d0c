"""The model in plain float64 NumPy: the definition that the compiled code is tested against.

A part is a composition's name and its words in reading order, stacked in one array:

- cbow: free vectors. fos: the zero-sum vectors A 1.
- fop, fop_minus, sos: the matrices A = epsilon Q. bifop is two fop parts, the second reversed.
- cmow: free square matrices.

A context is x - 1, where x = d v is the paper's distribution v scaled to start at all ones.
For cmow it is the product less the identity. All gradients point the way that lowers the loss.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

Part = tuple[str, np.ndarray]


def compose(name: str, words: np.ndarray) -> np.ndarray:
    """The context that the words make. With no words it is zero."""
    if name in ("cbow", "fos"):
        return words.sum(axis=0)
    eye, ones = np.eye(words.shape[1]), np.ones(words.shape[1])
    if name == "cmow":
        return (_product(words) - eye).ravel()
    first_order = words.sum(axis=0)
    if name == "sos":
        pairs = sum(a @ (words[:j].sum(axis=0) + a / 2) for j, a in enumerate(words))
        return (first_order + pairs) @ ones
    change = _product(eye + words[::-1]) - eye
    return {"fop": change, "fop_minus": change - first_order}[name] @ ones


def word_gradients(name: str, words: np.ndarray, g: np.ndarray) -> np.ndarray:
    """The gradient of g . compose(name, words), with every entry of every word free."""
    gradients = np.zeros_like(words)
    eye, ones = np.eye(words.shape[1]), np.ones(words.shape[1])
    for k, word in enumerate(words):
        before, after = words[:k], words[k + 1 :]
        if name in ("cbow", "fos"):
            gradients[k] = g
        elif name == "cmow":
            gradients[k] = _product(before).T @ g.reshape(word.shape) @ _product(after).T
        elif name == "sos":
            earlier, later = before.sum(axis=0) + word / 2, after.sum(axis=0) + word / 2
            gradients[k] = np.outer(g, ones + earlier @ ones) + np.outer(later.T @ g, ones)
        else:
            earlier, later = _product(eye + before[::-1]), _product(eye + after[::-1])
            gradients[k] = np.outer(later.T @ g, earlier @ ones)
            if name == "fop_minus":
                gradients[k] -= np.outer(g, ones)
    return gradients


def context(parts: Sequence[Part]) -> np.ndarray:
    """The parts end to end, after a constant 1. So a target row starts with its bias."""
    return np.concatenate([[1.0], *(compose(*part) for part in parts)])


def loss(parts: Sequence[Part], targets: np.ndarray, signs: np.ndarray) -> float:
    """The sum of -log sigmoid(sign * score) over the target rows.

    In negative sampling, the rows are the target (+1) and its negatives (-1). In hierarchical
    softmax, they are the nodes on the target's path, signed by the branch that it takes.
    """
    x = context(parts)
    return float(np.logaddexp(0, -signs * (targets[:, : len(x)] @ x)).sum())


def gradients(
    parts: Sequence[Part], targets: np.ndarray, signs: np.ndarray, staged: bool = False
) -> tuple[list[np.ndarray], np.ndarray]:
    """Minus the gradient of the loss, for each part's words and for the target rows.

    If `staged`, the first part and the bias learn from the loss of that part alone, and the
    other parts learn to correct its score.
    """
    x = context(parts)
    errors = signs * np.exp(-np.logaddexp(0, signs * (targets[:, : len(x)] @ x)))
    ends = np.cumsum([1, *(len(compose(*part)) for part in parts)])
    pieces = np.split(errors @ targets, ends)[1:-1]
    of_words = [word_gradients(*part, g) for part, g in zip(parts, pieces, strict=True)]
    of_targets = np.outer(errors, x)
    if staged:
        (of_words[0],), of_targets[:, : ends[1]] = gradients(parts[:1], targets, signs)
    return of_words, of_targets


def generator(rates: np.ndarray) -> np.ndarray:
    """The matrix with these off-diagonal rates whose columns sum to 0."""
    rates = rates * (1 - np.eye(len(rates)))
    return rates - np.diag(rates.sum(axis=0))


def tied(gradient: np.ndarray) -> np.ndarray:
    """The gradient of the off-diagonal rates: raising A_ij lowers A_jj by as much."""
    return gradient - np.diag(gradient)


def project(rates: np.ndarray) -> np.ndarray:
    """The generator with no negative rate and no outflow above 1, so that I + A is stochastic."""
    a = generator(np.maximum(rates, 0))
    return a / np.maximum(-np.diag(a), 1)


def stepped(name: str, word: np.ndarray, gradient: np.ndarray, rate: float) -> np.ndarray:
    """A word after one step along its gradient."""
    if name in ("cbow", "cmow"):
        return word + rate * gradient
    if name == "fos":
        return word + rate * (gradient - gradient.mean())
    return project(word + rate / len(word) * tied(gradient))


def with_subwords(own: np.ndarray, ngrams: np.ndarray) -> np.ndarray:
    """A word's vector: the mean of its own row and its n-grams' rows. As in fastText, each of
    those rows takes the vector's whole step."""
    return np.vstack([own, ngrams]).mean(axis=0)


def _product(matrices: np.ndarray) -> np.ndarray:
    return reduce(np.matmul, matrices, np.eye(matrices.shape[1]))
