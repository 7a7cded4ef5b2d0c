"""Choose the runs of words that are terms, by normalised pointwise mutual information.

Two parts that occur a and b times, and c times together in n tokens, score
log(c n / a b) / log(n / c): 0 if they meet by chance, and 1 if they never part. A run scores as its
weakest cut in two, so "bank of england" passes, and neither "bank of" nor "in new york" does.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._grams import LONGEST, Grams
from .counting import frequent_runs
from .matching import Phrases
from .text import Text

LEAST_SCORE = 0.5
# The commonest words, which make up half of the text, pair by grammar: "has been", "his wife". At
# a phrase's edge they need this score, or that the rest is mostly seen with them: "new jersey".
COMMON_SCORE = 0.7
_WEIGHT_UNIT = 1000  # whole numbers add up alike wherever a sentence stands
_WITHIN = frozenset("-&'·")  # marks that may stand between a phrase's words


def learn_phrases(
    text: Text,
    words: Sequence[Any],
    uses: NDArray[np.int64],
    tokens: int,
    min_count: int,
    known: Mapping[str, int],
) -> dict[str, tuple[int, int]]:
    """Each phrase of the text, as its words with spaces between, with its weight and its count.

    `uses` counts the `words` in the text. `known` phrases keep their weights, however rare here.
    """
    # Half of its uses may be left apart, and a pair that is seen once or twice scores high by luck.
    least = 2 * max(min_count, 3)
    weights = _candidates(text, words, uses, tokens, least) | dict(known)
    index = {word: number for number, word in enumerate(words)}
    # A run within a better one is seldom taken. Once it is gone, the others are counted again.
    spellings, runs = list(weights), runs_of(list(weights), index)
    for _ in range(2):
        numbered = np.append(np.zeros(len(words)), list(weights.values())).astype(np.int32)
        numbers = np.arange(len(words), len(numbered), dtype=np.int32)
        counts = Phrases(runs, numbers, numbered).counts(text).tolist()
        found = {
            phrase: (weights[phrase], count)
            for phrase, count in zip(spellings, counts, strict=True)
            if count >= least or phrase in known
        }
        runs, spellings = runs[[phrase in found for phrase in spellings]], list(found)
        weights = {phrase: weight for phrase, (weight, _) in found.items()}
    return found


def runs_of(phrases: Sequence[str], index: Mapping[Any, int]) -> NDArray[np.int32]:
    """The padded run of each phrase. It is all padding if the index lacks one of the words."""
    runs = ([index.get(word, -1) for word in phrase.split(" ")] for phrase in phrases)
    whole = (run if 2 <= len(run) <= LONGEST and min(run) >= 0 else [] for run in runs)
    padded = [run + [-1] * (LONGEST - len(run)) for run in whole]
    return np.array(padded, np.int32).reshape(-1, LONGEST)


def _candidates(
    text: Text, words: Sequence[Any], uses: NDArray[np.int64], tokens: int, least: int
) -> dict[str, int]:
    may_end, may_join = np.zeros((2, len(words) + 1), bool)
    for number in np.flatnonzero(uses >= least).tolist():
        if isinstance(word := words[number], str) and " " not in word:
            may_end[number] = word.isalnum() or any(map(str.isalnum, word))
            may_join[number] = may_end[number] or word in _WITHIN
    numbers = np.where(may_join[np.maximum(text.numbers, -1)], text.numbers, -1)
    text = Text(text.ids, numbers, text.workers, text.each)
    tables: dict[int, Grams] = {}

    def log_counts(runs: NDArray[np.int32]) -> NDArray[np.float64]:
        length = runs.shape[1]
        counts = tables[length].get(runs.copy()) if length > 1 else uses[runs[:, 0]]
        return np.log(counts, dtype=np.float64)

    falling = np.sort(uses)[::-1]
    common = falling[falling.cumsum().searchsorted(falling.sum() / 2)] + 1
    weights = {}
    for length in range(2, LONGEST + 1):
        grams, counts = frequent_runs(text, length, least, tables.get(length - 1))
        tables[length], runs = Grams.of(grams, counts), grams[:, :length]
        cuts = [log_counts(runs[:, :at]) + log_counts(runs[:, at:]) for at in range(1, length)]
        together, total = np.log(counts, dtype=np.float64), np.log(tokens)
        scores = (together + total - np.max(cuts, axis=0)) / (total - together)
        passed = (scores >= LEAST_SCORE) & may_end[runs[:, 0]] & may_end[runs[:, -1]]
        for edge, rest in ((runs[:, 0], runs[:, 1:]), (runs[:, -1], runs[:, :-1])):
            holds_rest = together >= log_counts(rest) - np.log(2)
            holds_edge = 2 * counts >= uses[edge]
            passed &= (uses[edge] < common) | (scores >= COMMON_SCORE) | holds_rest | holds_edge
        for run, score in zip(runs[passed].tolist(), scores[passed].tolist(), strict=True):
            phrase = " ".join(words[number] for number in run)
            if any(map(str.isalpha, phrase)):
                # A long term can then outweigh a firmer one within it: "new york times".
                weights[phrase] = round((length - 0.5) * score * _WEIGHT_UNIT)
    return weights
