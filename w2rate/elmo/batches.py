"""A corpus as training batches: windows of running text, with a shared sample of other words."""

from typing import NamedTuple

import numpy as np

from ..text._text import END, UNKNOWN
from ..text.corpus import Corpus
from .spelling import WIDTH
from .state import State

STEPS = 32  # of a window, and so the furthest that a gradient goes back
_MOST_WINDOWS, _FEWEST_WINDOWS = 64, 4  # in a batch
_BATCHES_WANTED = 256  # in an epoch: a small corpus gets small batches
_WORD_DROPOUT = 0.15  # the share of words that are read by their spelling alone
_WORDS_SPELT_AHEAD = 1 << 18


class Batch(NamedTuple):
    # For each distinct word, padded to one of a few lengths:
    spellings: np.ndarray
    classes: np.ndarray  # its row of the softmax table
    uses_row: np.ndarray  # 1 if the network reads that row too, else 0
    priors: np.ndarray
    log_chances: np.ndarray  # of being among the negatives
    # By direction, step and window:
    tokens: np.ndarray  # the distinct word's number; one more step, for the last target
    continues: np.ndarray  # 0 at a sentence's edge, where the LSTMs forget all
    # For each negative:
    negatives: np.ndarray
    negative_offsets: np.ndarray  # its prior, less its log chance


class Batches:
    """Windows ignore where sentences end, so none is padded. Each epoch cuts them elsewhere."""

    def __init__(self, corpus: Corpus, state: State) -> None:
        self._ids, self._alphabet, self._priors = corpus.ids, state.alphabet, state.priors
        self._words = [*corpus.words, None]  # END is -1
        classes = state.vocabulary.translation(corpus.words)
        classes[classes == UNKNOWN] = state.unknown_class
        self._classes = np.append(classes, state.boundary_class).astype(np.int32)
        self._unknown = state.unknown_class
        self._spellings = self._alphabet.spell(self._words[:_WORDS_SPELT_AHEAD])

        windows = -(-len(corpus.ids) // STEPS)
        self._width = _MOST_WINDOWS
        while self._width > _FEWEST_WINDOWS and windows < self._width * _BATCHES_WANTED:
            self._width //= 2
        self.count, self.tokens_each = -(-windows // self._width), self._width * STEPS

        self._negatives = min(state.settings.negative, len(self._priors))
        chances = inclusion_chances(np.exp(0.75 * self._priors.astype(float)), self._negatives)
        self._edges, self._log_chances = np.cumsum(chances), np.log(chances, dtype=np.float32)

    def shuffle(self, random: np.random.Generator) -> None:
        self._order = random.permutation(self.count * self._width).reshape(self.count, -1)
        self._shift = int(random.integers(STEPS))

    def make(self, number: int, random: np.random.Generator) -> Batch:
        places = self._order[number] * STEPS + self._shift + np.arange(STEPS + 1)[:, None]
        ids = self._ids[places % len(self._ids)]  # the corpus is a ring, joined at its last END
        distinct, tokens = np.unique(ids, return_inverse=True)
        tokens = tokens.reshape(ids.shape).astype(np.int32)
        # Each length is compiled, so there are few: odd multiples of a sixth of the tokens.
        unit = ids.size // 6 + 1
        length = min((-(-len(distinct) // unit) | 1) * unit, ids.size)
        distinct = np.pad(distinct, (0, length - len(distinct)), constant_values=END)
        classes = self._classes[distinct]
        uses_row = (random.random(len(classes)) >= _WORD_DROPOUT) & (classes < self._unknown)
        # Evenly spaced draws pick each class at most once, and with exactly its chance.
        draws = np.arange(self._negatives) + random.random()
        negatives = self._edges[:-1].searchsorted(draws, "right").astype(np.int32)
        return Batch(
            self._spell(distinct),
            classes,
            uses_row.astype(np.float32),
            self._priors[classes],
            self._log_chances[classes],
            np.stack([tokens, tokens[::-1]]),
            (np.stack([ids[:-1], ids[:0:-1]]) != END).astype(np.float32),
            negatives,
            self._priors[negatives] - self._log_chances[negatives],
        )

    def _spell(self, ids: np.ndarray) -> np.ndarray:
        spellings = np.empty((len(ids), WIDTH), np.int32)
        ready = (ids != END) & (ids < len(self._spellings))
        spellings[ready] = self._spellings[ids[ready]]
        spellings[~ready] = self._alphabet.spell([self._words[i] for i in ids[~ready].tolist()])
        return spellings


def inclusion_chances(weights: np.ndarray, count: int) -> np.ndarray:
    """Chances that sum to `count`, in proportion to the weights but for those that reach 1."""
    chances = np.ones(len(weights))
    free = np.ones(len(weights), bool)
    while free.any():
        chances[free] = weights[free] * (count - (~free).sum()) / weights[free].sum()
        if not (certain := free & (chances >= 1)).any():
            break
        chances[certain], free = 1, free & ~certain
    return chances
