"""The peers: a Kneser-Ney n-gram model, and gensim's skip-gram as a predictor."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy.signal import lfilter

from w2rate.evaluation.histories import MISSED, Histories

Rows = Sequence[Sequence[str]]
EDGE, UNKNOWN = "</s>", "<unk>"


def split_like(values: np.ndarray, rows: Rows) -> list[np.ndarray]:
    """A value for each token and each end, parted into rows."""
    return np.split(values, np.cumsum([len(row) + 1 for row in rows])[:-1])


class KneserNey:
    """Interpolated Kneser-Ney with three discounts an order (Chen and Goodman 1998), unpruned.

    Id 0 ends a row and pads its start. Id 1 is any unknown token, which gets at least its share
    of the uniform distribution that the unigrams back off to.
    """

    def __init__(self, rows: Rows, order: int) -> None:
        words = dict.fromkeys(chain([EDGE, UNKNOWN], *rows))
        self.index, self.order = {word: i for i, word in enumerate(words)}, order
        self.size = size = len(words)
        if size**order >= 2**63:
            raise ValueError(f"{order}-grams of {size:,} words do not fit in 64 bits")
        self.levels = []
        grams, counts = np.unique(self._grams(rows), return_counts=True)
        for n in range(order, 0, -1):
            discounts = _discounts(counts)[np.minimum(counts, 3) - 1]
            contexts, which = np.unique(grams // size, return_inverse=True)
            totals = np.bincount(which, counts)
            kept, freed = (counts - discounts) / totals[which], np.bincount(which, discounts)
            self.levels.insert(0, (grams, kept, contexts, freed / totals))
            # A shorter gram counts the different tokens before it. One at a row's start can
            # have only padding there, and keeps its own count.
            grams, which = np.unique(grams % size ** (n - 1), return_inverse=True)
            at_start = (grams < size ** max(n - 2, 0)) & (n > 2)
            counts = np.where(at_start, np.bincount(which, counts).astype(int), np.bincount(which))

    def _grams(self, rows: Rows) -> np.ndarray:
        """The gram that ends at each token and each end, as a number in base `size`."""
        padding = [-1] * (self.order - 1)
        padded = (chain(padding, (self.index.get(word, 1) for word in row), [0]) for row in rows)
        ids = np.fromiter(chain.from_iterable(padded), np.int64)
        places = np.flatnonzero(ids >= 0)
        return sum(ids[places - age].clip(0) * self.size**age for age in range(self.order))

    def chances(self, grams: np.ndarray) -> np.ndarray:
        chances = np.full(len(grams), 1 / self.size)
        for n, (known, kept, contexts, freed) in enumerate(self.levels, 1):
            short = grams % self.size**n
            chances *= _look_up(contexts, freed, short // self.size, 1)
            chances += _look_up(known, kept, short, 0)
        return chances

    def surprise(self, rows: Rows) -> list[np.ndarray]:
        return split_like(-np.log(self.chances(self._grams(rows))), rows)

    def check(self, rows: Rows) -> None:
        """After each prefix of these rows, the chances must sum to 1."""
        for context in np.unique(self._grams(rows) // self.size):
            total = self.chances(context * self.size + np.arange(self.size)).sum()
            if abs(total - 1) > 1e-9:
                raise AssertionError(f"Kneser-Ney's chances sum to {total}")


def _discounts(counts: np.ndarray) -> np.ndarray:
    """For counts of 1, 2, and more. Too few rare grams give no estimate, and then it is 0.75."""
    n, k = np.bincount(np.minimum(counts, 5), minlength=6)[1:5], np.arange(1, 4)
    if not n.all():
        return np.full(3, 0.75)
    return (k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:3]).clip(0.05, k)


def _look_up(keys: np.ndarray, values: np.ndarray, asked: np.ndarray, default: float) -> np.ndarray:
    at = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
    return np.where(keys[at] == asked, values[at], default)


class SkipGram:
    """A history is the sum of its tokens' vectors, each weighted by `decay ** age`."""

    def __init__(self, rows: Iterable[Sequence[str]], **settings: Any) -> None:
        from gensim.models import Word2Vec

        model = Word2Vec(list(rows), sg=1, min_count=1, workers=1, **settings)
        self.index, self.inputs, self.outputs = (
            model.wv.key_to_index,
            model.wv.vectors,
            model.syn1neg,
        )
        counts = [model.wv.get_vecattr(word, "count") for word in self.index]
        self.log_counts = np.log(counts, dtype=np.float32)

    def ranks(
        self, asked: Histories, answers: np.ndarray, decay: float, cosine: bool, prior: float
    ) -> np.ndarray:
        """Among unseen items: by the cosine of input vectors, as `most_similar` ranks, or by the
        product with output vectors, as training does. `prior` weighs the log of the count."""
        numbers = np.array([self.index.get(word, -1) for word in asked.words])
        units = self.inputs / np.linalg.norm(self.inputs, axis=1, keepdims=True)
        inputs, outputs = (units, 10 * units) if cosine else (self.inputs, self.outputs)
        ranks = np.empty(len(asked), np.int64)
        for first in range(0, len(asked), 500):
            some, wanted = asked[first : first + 500], numbers[answers[first : first + 500]]
            seen = [numbers[some.ids[a:b]] for a, b in zip(some.starts, some.ends, strict=True)]
            seen = [items[items >= 0][::-1] for items in seen]
            weights = decay ** np.arange(some.lengths.max(), dtype=np.float32)
            states = np.array([weights[: len(items)] @ inputs[items] for items in seen])
            scores = (1 - decay) * states @ outputs.T + prior * self.log_counts
            for row, items in zip(scores, seen, strict=True):
                row[items] = -np.inf
            ahead = (scores >= scores[np.arange(len(wanted)), wanted, None]).sum(axis=1) - 1
            ranks[first : first + 500] = np.where(wanted < 0, MISSED, ahead)
        return ranks

    def surprise(self, rows: Rows, decay: float, scale: float, prior: float) -> list[np.ndarray]:
        """From a softmax over all tokens. Training rows must have begun and ended with EDGE.
        A token that training lacked is infinitely surprising."""
        edge, states, wanted = self.index[EDGE], [], []
        for row in rows:
            ids = [self.index.get(word, -1) for word in row]
            states.append(lfilter([scale], [1, -decay], self.inputs[[edge, *ids]], axis=0))
            wanted += [*ids, edge]
        flat, targets = np.concatenate(states, dtype=np.float32), np.array(wanted)
        values = np.empty(len(targets))
        for first in range(0, len(flat), 200):
            block = slice(first, first + 200)
            scores = flat[block] @ self.outputs.T + prior * self.log_counts
            scores -= scores.max(axis=1, keepdims=True)
            own = scores[np.arange(len(scores)), targets[block]]
            values[block] = np.log(np.exp(scores).sum(axis=1)) - own
        return split_like(np.where(targets < 0, np.inf, values), rows)
