"""BM25, with the statistics of the documents that are live."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..encoder.recipe import Recipe
from ._match import add_matches
from .index import Index

# Adding a score for every row is quicker than going through the postings of a word that this share
# of them hold. Those scores and the postings are kept, for at most so many words.
_COMMON, _MOST_KEPT = 0.15, 32


class Term(NamedTuple):
    """One word of a query."""

    uses: float  # times its weight
    forms: np.ndarray  # the words that match it, itself first


def match(index: Index, terms: Sequence[Term], recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """Every row's score, and the rows that hold all of the words just as they are spelt.

    Each word is matched as it stands, and again in any form.
    """
    size, exact, known = index.firsts[-1], recipe.exact_share, index.remembered
    scores, scratch = np.zeros(size, np.float32), np.zeros(size, np.int32)
    if recipe not in known:
        known[recipe] = _dampers(index, recipe), {}
    (dampers, common), holders = known[recipe], []
    for uses, forms in terms:
        if not (kept := common.get(key := forms.tobytes())):
            rows, _, other_rows, _ = lists = index.postings(forms)
            is_common = len(rows) + len(other_rows) > _COMMON * size
            sums, times = (np.zeros(size, np.float32), 1) if is_common else (scores, uses)
            weights = times * exact, times * (1 - exact)
            add_matches(*lists, *weights, dampers, sums, scratch, len(index))
            if not is_common:
                holders.append(rows)
                continue
            kept = sums, rows
            if len(common) < _MOST_KEPT:
                common[key] = kept
        scores += kept[0] if uses == 1 else np.float32(uses) * kept[0]
        holders.append(kept[1])
    return scores, _in_all(holders)


def _dampers(index: Index, recipe: Recipe) -> np.ndarray:
    """The count at which a word earns half of its BM25, in each row."""
    saturation, penalty = recipe.saturation, recipe.length_penalty
    lengths = np.concatenate([each.lengths for each in index.segments], dtype=np.float32)
    lengths *= saturation * penalty / (index.total_length / max(len(index), 1) or 1)
    return np.asarray(lengths + np.float32(saturation * (1 - penalty)))


def _in_all(lists: list[np.ndarray]) -> np.ndarray:
    held, *others = sorted(lists, key=len) or [np.zeros(0, np.int32)]
    for other in others:
        if len(held):
            held = held[other.take(other.searchsorted(held), mode="clip") == held]
    return held
