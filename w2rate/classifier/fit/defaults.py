"""The settings that follow from the training set."""

import math
import re
from typing import NamedTuple

import numpy as np

from ...kernels._kernels import padded_size
from ...text.corpus import Corpus
from .._classify import Loss
from ..features import Documents
from ..settings import ClassifierSettings, Ngrams
from ..softmax import Objective
from ..sparse import FEWEST_ROW_CLASSES, row_classes
from .pretrained import Pretrained

NGRAMS = Ngrams(2, 5)
# N-grams take about 30 bytes a character while training, and add least where text is plentiful.
MOST_SPELT_CHARACTERS = 50_000_000
# A small set is passed over until this many steps have been taken.
FEWEST_EPOCHS, MOST_EPOCHS, FEWEST_STEPS = 5, 500, 100_000
LOWEST_ALPHA, HIGHEST_ALPHA = 0.2, 2.0
LARGEST_SIZE = 128
# A row of scores for every class takes 1 KB at the most. Below that, centroids are still the better
# start where many classes have few examples each.
MOST_DENSE_CLASSES, MANY_CLASSES, FEW_EXAMPLES = 256, 32, 30
# With TF-IDF every document has length 1, so one rate for each loss suits all sets.
TFIDF_ALPHAS = {Loss.HINGE: 0.3, Loss.LOGISTIC: 0.8, Loss.SOFTMAX: 0.4}
SPARSE_ALPHA = 4.0
_NO_WORD = re.compile(r"\d|[a-z][A-Z]|\w[/:|]\w")


class TableShape(NamedTuple):
    size: int | None  # of a row's vector, or None if a row is the classes' scores
    sparse: int = 0  # unless 0, a row scores only so many classes


def table_shape(
    settings: ClassifierSettings, classes: int, documents: int, pretrained: Pretrained | None
) -> TableShape:
    if pretrained:
        return TableShape(pretrained.vectors.vector_size)
    size = settings.vector_size
    few_each = classes > MANY_CLASSES and documents < FEW_EXAMPLES * classes
    # Short vectors would blur many classes, so there `vector_size` limits a row's scores instead.
    if classes > MOST_DENSE_CLASSES or (few_each and settings.uses_tfidf):
        return TableShape(None, sparse=size or row_classes(classes))
    # The scores of k classes have rank k at most, so longer vectors could say no more.
    if not settings.uses_tfidf:
        return TableShape(size or min(padded_size(classes), LARGEST_SIZE))
    return TableShape(size if size and size < classes else None)


def are_ids(corpus: Corpus) -> bool:
    """Whether most tokens are names whose spelling says nothing: integers, or strings such as B07,
    xYz or /cart/add that come again. A code that is met once can be known only by its spelling."""
    pairs = zip(corpus.words, corpus.counts.tolist(), strict=True)
    ids = sum(n for word, n in pairs if isinstance(word, int) or (n > 1 and _NO_WORD.search(word)))
    return 2 * ids > corpus.token_count


def ngrams(settings: ClassifierSettings, corpus: Corpus) -> Ngrams:
    shortest, longest = settings.min_n, settings.max_n
    if shortest == 0 or longest == 0:
        return Ngrams(0, 0)
    if shortest or longest:
        shortest = shortest or min(NGRAMS.min_n, longest or 1)
        return Ngrams(shortest, longest or max(NGRAMS.max_n, shortest))
    lengths = np.array([len(word) + 1 if isinstance(word, str) else 0 for word in corpus.words])
    is_large = lengths @ corpus.counts > MOST_SPELT_CHARACTERS
    return Ngrams(0, 0) if is_large or are_ids(corpus) else NGRAMS


def epochs(objective: Objective, shape: TableShape) -> int:
    passes = min(max(FEWEST_EPOCHS, math.ceil(FEWEST_STEPS / objective.documents)), MOST_EPOCHS)
    # Longer sparse rows make each step dearer, and their centroids leave little to learn.
    share = FEWEST_ROW_CLASSES / max(min(shape.sparse, objective.classes), FEWEST_ROW_CLASSES)
    return math.ceil(passes * share)


def alpha(documents: Documents, objective: Objective, shape: TableShape, epochs: int) -> float:
    """A mean of n rows has 1 / sqrt(n) of their length, and each of many classes is seen seldom.
    Both slow learning down, which a higher rate makes up for unless the run is long."""
    if documents.shares is not None:
        return SPARSE_ALPHA if shape.sparse else TFIDF_ALPHAS[objective.loss]
    rate = 0.04 * math.sqrt(len(documents.rows) / len(documents)) * math.log2(objective.classes)
    rate *= math.sqrt(min(FEWEST_STEPS / (epochs * len(documents)), 1))
    return min(max(rate, LOWEST_ALPHA), HIGHEST_ALPHA)


def sharpness(classes: int) -> float:
    """What turns the hinge's scores into a softmax's. The hinge aims at 2p - 1 in any set, so the
    best factor depends on little but the number of classes: this fits six sets of 2 to 77."""
    return float(min(1.5 * math.log2(classes) ** 0.7, 5))
