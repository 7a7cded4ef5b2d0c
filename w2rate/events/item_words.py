"""What an item's words say about its rows: where training starts them, and all of a new item's.

Summing the words' rows at every step would multiply the cost of each drawn item by the length of
its text. So words only start the rows, and a regression gives those of new items.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..files.tensor_file import Stored, string_tensors
from ..sequences.weights import FIRST_WORD
from ..text.tokenizers import tokenize
from ..util.lengths import with_length
from .weights import TERMS, EventWeights

MOST_WORDS, MOST_FITTED_ITEMS = 30_000, 100_000
_RIDGE, _RIDGE_STEPS = 1.0, 20
_PUSH_LENGTH, _TARGET_LENGTH = 0.5, 1.5  # of the rows that start from words


@dataclass(frozen=True, eq=False)
class ItemWords:
    """The words that two items or more share."""

    tokenizer: str
    words: list[str]
    rarities: np.ndarray
    rows: np.ndarray  # each word's part in a push and a target, then a row for what all items share

    @classmethod
    def of(cls, texts: Sequence[str], tokenizer: str) -> "ItemWords | None":
        uses = Counter(word for text in texts for word in _words(text, tokenizer))
        shared = sorted((-count, word) for word, count in uses.items() if count > 1)[:MOST_WORDS]
        if not shared:
            return None
        rarities = np.log1p(len(texts) / -np.array([count for count, _ in shared], np.float32))
        return cls(tokenizer, [word for _, word in shared], rarities, np.zeros((0, 0), np.float32))

    def matrix(self, texts: Sequence[str]) -> Any:
        """A sparse TF-IDF row of length 1 for each text."""
        from scipy.sparse import csr_matrix  # slow to import

        index = {word: column for column, word in enumerate(self.words)}
        rows = [[index[w] for w in _words(text, self.tokenizer) if w in index] for text in texts]
        lengths = [len(row) for row in rows]
        columns = np.array([column for row in rows for column in row], np.int64)
        values, owners = self.rarities[columns], np.repeat(np.arange(len(rows)), lengths)
        values /= np.sqrt(np.bincount(owners, values**2))[owners]
        return csr_matrix((values, (owners, columns)), (len(rows), len(self.words)), np.float32)

    def directions(self, matrix: Any, size: int, seed: int) -> np.ndarray:
        """Each item along the texts' main directions, which a few power steps find."""
        basis = np.random.default_rng(seed).standard_normal((matrix.shape[1], size), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
        vectors = np.pad(matrix @ basis, ((0, 0), (0, size - basis.shape[1])))
        described = vectors.any(axis=1)
        vectors[described] -= vectors[described].mean(axis=0)
        turn = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, size)))[0]
        return with_length((vectors @ turn).astype(np.float32))

    def fitted(self, matrix: Any, weights: EventWeights, counts: np.ndarray) -> "ItemWords":
        """By ridge regression on the trained items, of which the well known count more."""
        chosen = np.argsort(-counts, kind="stable")[
            : min(MOST_FITTED_ITEMS, np.count_nonzero(counts))
        ]
        emphasis = np.sqrt(counts[chosen] / (counts[chosen] + 5)).astype(np.float32)[:, None]
        rows = chosen + FIRST_WORD
        goals = np.hstack([weights.chains[rows, 1], weights.targets[rows]])
        mean = np.average(goals, axis=0, weights=emphasis[:, 0] ** 2)
        parts = _ridge(matrix[chosen].multiply(emphasis).tocsr(), (goals - mean) * emphasis)
        return ItemWords(self.tokenizer, self.words, self.rarities, np.vstack([parts, mean]))

    def fill(self, weights: EventWeights, rows: np.ndarray, matrix: Any) -> None:
        """Write the rows of items that nobody has had."""
        guessed = matrix @ self.rows[:-1] + self.rows[-1]
        weights.chains[rows, 1], weights.targets[rows] = np.hsplit(guessed, 2)
        weights.make_valid(rows)
        weights.terms[rows] = terms_of(matrix)

    def tensors(self) -> dict[str, np.ndarray]:
        tables = {"item_words.rarities": self.rarities, "item_words.rows": self.rows}
        return string_tensors("item_words", self.words) | tables

    @classmethod
    def from_stored(cls, stored: Stored, width: int) -> "ItemWords | None":
        if "item_words" not in stored.tensors:
            return None
        words = stored.strings("item_words")
        rarities = stored.tensor("item_words.rarities", np.float32, (len(words),))
        rows = stored.tensor("item_words.rows", np.float32, (len(words) + 1, 2 * width))
        with stored.describing():
            tokenize("", tokenizer := stored.metadata["tokenizer"])
        return cls(tokenizer, words, rarities, np.asarray(rows))


def start_from(weights: EventWeights, directions: np.ndarray) -> None:
    """Items that are described alike then begin by predicting each other."""
    described = np.flatnonzero(directions.any(axis=1))
    rows, size = described + FIRST_WORD, weights.size
    weights.chains[rows, 1, :size] = _PUSH_LENGTH * directions[described]
    weights.targets[rows, :size] = _TARGET_LENGTH * directions[described]
    weights.make_valid(rows)


def terms_of(matrix: Any) -> np.ndarray:
    """What the ranker compares: rows of `EventWeights.terms`."""
    terms, cells = np.zeros((matrix.shape[0], 2, TERMS), np.uint16), matrix.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    rows = cells.row[order]
    places = np.arange(len(rows)) - rows.searchsorted(rows)
    order, rows, places = (column[places < TERMS] for column in (order, rows, places))
    terms[rows, 0, places], terms[rows, 1, places] = cells.col[order], 65535 * cells.data[order]
    return terms


def _words(text: str, tokenizer: str) -> list[str]:
    return [word for word in dict.fromkeys(tokenize(text, tokenizer)) if word[0].isalnum()]


def _ridge(matrix: Any, goals: np.ndarray) -> np.ndarray:
    """Conjugate gradients on every column at once. SciPy's solvers take one at a time."""
    residual = matrix.T @ goals
    solution, direction = np.zeros_like(residual), residual.copy()
    squares = np.square(residual).sum(axis=0) + 1e-20
    for _ in range(_RIDGE_STEPS):
        moved = matrix.T @ (matrix @ direction) + _RIDGE * direction
        step = squares / ((direction * moved).sum(axis=0) + 1e-20)
        solution += step * direction
        residual -= step * moved
        before, squares = squares, np.square(residual).sum(axis=0) + 1e-20
        direction = residual + squares / before * direction
    return np.asarray(solution, np.float32)
