"""The numbers, other than settings and tables, that a forward model's answers depend on."""

from dataclasses import dataclass, fields

import numpy as np

from ..util.checks import check_float, check_int

MOST_REACH = 100_000


@dataclass(frozen=True)
class Constants:
    """A model takes them when it is made and saves them. `for_new_model` says what each is."""

    scale: float
    repeat_reach: int
    near_reach: int
    near_history: int
    near_decay: float
    near_shrink: float
    gram_shrink: float
    gram_discount: float
    target_mix: float
    state_word_pool: int

    def __post_init__(self) -> None:
        for each in fields(self):
            if each.type is int:
                check_int(each.name, getattr(self, each.name), 1, MOST_REACH)
            else:
                check_float(each.name, getattr(self, each.name), 0, above=True)
        check_float("near_decay and gram_discount", max(self.near_decay, self.gram_discount), 0, 1)
        check_int("near_reach", max(self.near_reach, self.near_history), 1, self.repeat_reach)

    @property
    def count_recipes(self) -> list[tuple[float, float]]:
        """Each counted table's shrink and discount."""
        gram = self.gram_shrink, self.gram_discount
        return [(self.near_shrink, 0.0), gram, gram]

    @classmethod
    def for_new_model(cls) -> "Constants":
        return cls(
            scale=4.0,  # of a state, as targets see it
            repeat_reach=1000,  # a token is a repeat if it is among this many before it
            # The "near" table counts pairs up to this far apart, each as 1 / distance.
            near_reach=10,
            # It is asked about so many of the last tokens, each of which weighs decay ** age.
            near_history=10,
            near_decay=0.6,
            # A row of counts is divided by its total plus this, so that a thin row says little.
            near_shrink=50.0,
            gram_shrink=1.0,
            gram_discount=0.9,  # taken from each count of an n-gram
            target_mix=1.0,  # a word vector is the word's push plus this much of its target
            state_word_pool=2000,  # a state is described by the commonest words
        )


@dataclass(frozen=True)
class SpecialTokenCounts:
    """The events, other than known words, of the corpora that made the vocabulary."""

    ends: int
    unknown_tokens: int
    unknown_kinds: int  # which share the unknown row's probability: each rare one, and a new one

    def __post_init__(self) -> None:
        for each in fields(self):
            check_int(each.name, getattr(self, each.name), 0)
        check_int("unknown_kinds", self.unknown_kinds, 1)

    def log_prior(self, counts: np.ndarray) -> np.ndarray:
        """The log of each row's share of all events, given the words' counts."""
        counts = np.concatenate([[self.unknown_tokens, self.ends], counts]) + 0.5
        return np.asarray(np.log(counts / counts.sum()))


@dataclass(frozen=True)
class Tuning:
    """What training took from the data."""

    sharpness: float  # multiplies the learned logits
    shares: list[float]  # of each counted table, and then of plain popularity
    dropout: float
    probed: int | None  # marks the run whose events were held out: see fit/job.py

    @classmethod
    def untuned(cls) -> "Tuning":
        """It also serves data too small to hold any out."""
        return cls(1.0, [0.1, 0.1, 0.1, 0.01], 0.0, None)

    def __post_init__(self) -> None:
        check_float("sharpness", self.sharpness, 0, 10, above=True)
        check_float("dropout", self.dropout, 0, 1)
        near, pairs, triples, popularity = (
            check_float("a share", share, 0) for share in self.shares
        )
        check_float(
            "the share of the tables", near + pairs + triples, 0, 1 - popularity, above=True
        )
        check_int("probed", self.probed or 0, 0)
