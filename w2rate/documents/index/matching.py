"""BM25, with the statistics of the documents that are live."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..encoder.recipe import Recipe
from ._match import add_matches
from .index import Index


class Term(NamedTuple):
    """One word of a query."""

    word: int
    uses: float  # times its weight
    forms: np.ndarray  # the rising words that match it, itself among them


def match(index: Index, terms: Sequence[Term], recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Every row's score, and the rows that hold all of the words just as they are spelt.

    Each word is matched as it stands, and again in any form.
    """
    size, exact = index.firsts[-1], recipe.exact_share
    scores, scratch = np.zeros(size, np.float32), np.zeros(size, np.int32)
    dampers, holders = index.dampers(recipe.saturation, recipe.length_penalty), []
    for word, uses, forms in terms:
        places, starts, rows, counts = index.postings(forms)
        place, weights = int(places[forms.searchsorted(word)]), (uses * exact, uses * (1 - exact))
        add_matches(
            place, places, *weights, starts, rows, counts, dampers, scores, scratch, len(index)
        )
        holders.append(rows[starts[place] : starts[place + 1]])
    return scores, _in_all(holders)


def _in_all(lists: list[np.ndarray]) -> np.ndarray:
    held, *others = sorted(lists, key=len) or [np.zeros(0, np.int32)]
    for other in others:
        if len(held):
            held = held[other.take(other.searchsorted(held), mode="clip") == held]
    return held
