"""The numbers that training and answers depend on. They follow from the collection's shape.

A title says little about each of its words, so its vector should rest on the common ones and
change slowly. An abstract says enough for a word seen once to be worth a vector of its own.
"""

import math
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

from ...util.checks import check_float

LONGEST_PASSAGE = 512  # words; a longer document is trained on in equal parts


@dataclass(frozen=True)
class Recipe:
    epochs: float
    alpha: float
    scale: float  # cosines are multiplied by this before the softmax
    negatives: float
    overlap: float  # the share of the query's words that the rest keeps too
    dropout: float  # the share of a passage's other words that its rest leaves out
    half_start: float  # a word in this many passages starts at half length, and a rarer one shorter
    muting: float  # the power of a word's closing rate in its weight
    whitening: float  # each principal direction is divided by its variance to this power
    query_words: float = 20  # on average, but at most half of the passage
    saturation: float = 1.2  # BM25's k1
    length_penalty: float = 0.75  # BM25's b
    exact_share: float = 0.25  # of a word match's score; the rest is for any form of the word
    vector_share: float = 0.5  # of a search's score

    @classmethod
    def checked(cls, values: dict[str, Any]) -> "Recipe":
        """A recipe from a file."""
        return cls(*(check_float(field.name, values[field.name], 0, 1000) for field in fields(cls)))


TITLE_WORDS, ABSTRACT_WORDS = 10, 150
TITLES = Recipe(
    epochs=12,
    alpha=0.033,
    scale=3,
    negatives=64,
    overlap=0.3,
    dropout=0,
    half_start=600,
    muting=1,
    whitening=0.22,
)
ABSTRACTS = Recipe(
    epochs=50,
    alpha=1,
    scale=10,
    negatives=128,
    overlap=0.5,
    dropout=0.3,
    half_start=0.01,
    muting=0.5,
    whitening=0.25,
)


def length_share(mean_words: float) -> float:
    """How far texts are from titles to abstracts: 0 to 1, on a logarithmic scale."""
    return min(math.log(max(mean_words / TITLE_WORDS, 1), ABSTRACT_WORDS / TITLE_WORDS), 1)


def recipe_for(mean_words: float, passages: int) -> Recipe:
    """Between the two recipes."""
    way = length_share(mean_words)
    # In a small collection, even the commonest topic has few uses.
    titles = replace(TITLES, half_start=min(TITLES.half_start, passages / 25))
    return Recipe(
        *(
            short * (long / short) ** way if short else long * way
            for short, long in zip(astuple(titles), astuple(ABSTRACTS), strict=True)
        )
    )
