"""What a Worker is given. It trusts their shapes and indices, which Plan makes."""

from typing import NamedTuple

import numpy as np

from ...training.copies._own import OwnRows


class Text(NamedTuple):
    ids: np.ndarray
    entries: np.ndarray  # what each id means: see Entry in _chunk.pxd
    chunk_size: int  # the longest
    vocabulary_size: int


class Trained(NamedTuple):
    """A table, and the steps that its rows take: see Pace in recipes.py."""

    table: OwnRows
    paces: np.ndarray
    least_pace: float


class Targets(NamedTuple):
    rows: Trained
    column_rates: np.ndarray
    origin: np.ndarray  # Layout.origin


class Negatives(NamedTuple):
    number: int  # in a sample
    aliases: np.ndarray


class Ngrams(NamedTuple):
    """Word w has the n-grams table[rows[offsets[w]:offsets[w + 1]]]."""

    table: np.ndarray
    rows: np.ndarray
    offsets: np.ndarray
    most_parts: int  # of one word: itself and its n-grams


class BagPart(NamedTuple):
    rows: Trained
    rate: float
    size: int
    zero_sum: bool
    ngrams: Ngrams | None
    most_unseen_steps: float  # see _batches.pxd


class ChainPart(NamedTuple):
    """`shape`, `first_record` and `staged` are Layout's, and `matrix_rows` is Weights'."""

    rows: Trained
    rate: float
    shape: dict[str, int]
    first_record: np.ndarray
    staged: bool
    matrix_rows: np.ndarray | None
    far_least_pace: float
