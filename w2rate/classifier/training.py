"""How a classifier is fitted, and the defaults that follow from the data."""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from ..errors import warn
from ..kernels._kernels import padded_size
from ..text.corpus import read_corpus
from ..text.input_checks import check_classes, check_corpus
from ..text.tokenizers import versioned
from ..text.vocabulary import Vocabulary
from ..training.loop import Run
from ..training.schedule import Schedule
from ..training.state import RunState
from ..util.checks import thread_count
from ..util.resources import require_memory
from ._classify import Loss, Worker
from .chain_features import ChainFeatures, feature_count
from .examples import Examples
from .features import Documents, Features, no_extras
from .fitted import Fitted
from .labels import class_array
from .pretrained import Pretrained
from .pruning import pruned
from .settings import ClassifierSettings
from .softmax import OUTPUT_LENGTH, DocumentJob, Network, Objective

# With epochs=None, a small set is passed over until this many steps have been taken.
FEWEST_EPOCHS, MOST_EPOCHS, FEWEST_STEPS = 5, 500, 100_000
LOWEST_DEFAULT_ALPHA, HIGHEST_DEFAULT_ALPHA = 0.2, 2.0
LARGEST_DEFAULT_SIZE = 128
# With TF-IDF every document has length 1, so one rate for each loss suits all sets.
TFIDF_ALPHAS = {Loss.HINGE: 0.3, Loss.LOGISTIC: 0.8, Loss.SOFTMAX: 0.4}
TFIDF_OUTPUT_PACE = 0.1  # a sum of length 1 is far longer than a mean
AIMING_STEPS = 10_000


def fit(settings: ClassifierSettings, examples: Examples, pretrained: Pretrained | None) -> Fitted:
    if settings.threshold != ClassifierSettings.threshold and not examples.multi_label:
        raise ValueError("threshold is for several labels a document: also pass multi_label=True")
    classes = _classes(examples)
    size = _size(settings, len(classes), pretrained)
    texts, objective = _lesson(settings, examples, classes, direct=size is None)
    tokenizer = versioned(settings.tokenizer or "whitespace")
    theirs = pretrained.corpus_settings if pretrained else None
    if theirs and settings.tokenizer in (None, theirs.tokenizer):
        tokenizer = theirs.splitter

    vocabulary = _vocabulary(settings, texts, tokenizer, pretrained)
    chains, extras = None, no_extras(len(texts))
    if pretrained and pretrained.state and settings.chains:
        require_memory(16 * len(texts) * feature_count(pretrained.state), "leave chains=True out")
        chains, extras = ChainFeatures.fit(pretrained.state, texts, tokenizer)
    features, documents = Features.empty(settings, vocabulary, tokenizer).filled(texts, extras)

    sizes = features.rows, size, len(classes), extras.shape[1]
    require_memory(
        4 * sum(map(math.prod, Network.shapes(*sizes))),
        "lower vector_size or bucket, or raise min_count",
    )
    network = Network.initial(*sizes, settings.seed, examples.multi_label)
    network.output[:, network.bias_column] = objective.blind_scores() / network.bias_input
    given = len(pretrained.vocabulary) if pretrained else 0
    if pretrained:
        pretrained.fill(network.table, vocabulary)
        if features.tfidf:
            _aim_output(network, documents, objective, settings.seed)
    losses = _train(settings, network, documents, objective, given)
    while settings.max_features and features.rows > settings.max_features:
        # By halves, so that the rows which stay can take over from those that said the same.
        most = max(features.rows // 2, settings.max_features)
        counts = documents.row_counts(features.rows)
        features, network, kept = pruned(features, network, most, counts)
        documents, given = features.documents(texts, extras), int(kept[:given].sum())
        losses += _train(settings, network, documents, objective, given)
    if objective.loss == Loss.HINGE:
        for weights in (network.table, network.output):
            weights *= _sharpness(len(classes))
    matrix = examples.matrix_columns > 0
    return Fitted(settings, classes, features, chains, network, losses, matrix)


def _classes(examples: Examples) -> np.ndarray:
    labels = [label for answer in examples.answers for label in answer]
    classes = class_array(range(examples.matrix_columns) or labels)
    if len(classes) < 2 or not labels:
        found = f"one class, {classes}" if labels else "no class"
        raise ValueError(f"the labels have {found}: give two classes or more")
    check_classes(labels)
    return classes


def _size(settings: ClassifierSettings, classes: int, pretrained: Pretrained | None) -> int | None:
    """That of a row, or None for a direct network."""
    if pretrained:
        return pretrained.vectors.vector_size
    # The scores of k classes have rank k at most, so longer vectors could say no more.
    size = settings.vector_size or min(padded_size(classes), LARGEST_DEFAULT_SIZE)
    return None if settings.uses_tfidf and size >= classes else size


def _lesson(
    settings: ClassifierSettings, examples: Examples, classes: np.ndarray, direct: bool
) -> tuple[list[Any], Objective]:
    """Also the texts that it is about. Those with no weight are left out."""
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    labels = np.array([numbers[label] for answer in examples.answers for label in answer], np.int32)
    texts, counts = examples.texts, np.array(list(map(len, examples.answers)))
    weights = np.ones(len(texts)) if examples.weights is None else examples.weights
    weights = weights / weights.max()
    if not examples.multi_label and len(labels) > len(texts):  # one example of each label
        texts = [texts[at] for at in np.repeat(np.arange(len(texts)), counts).tolist()]
        weights, counts = np.repeat(weights, counts), np.ones(len(labels), int)
    if settings.class_weight is not None:
        totals = np.bincount(labels, np.repeat(weights, counts), len(classes))
        each = _class_weights(settings.class_weight, numbers, totals)[labels]
        sums = np.bincount(np.repeat(np.arange(len(texts)), counts), each, len(texts))
        weights *= np.where(counts > 0, sums / np.maximum(counts, 1), 1)
    if not (kept := weights > 0).all():
        texts, labels = list(compress(texts, kept.tolist())), labels[np.repeat(kept, counts)]
        weights, counts = weights[kept], counts[kept]
    if not len(labels):
        raise ValueError("every labelled document has a weight of zero: see class_weight")
    return texts, Objective(
        Loss.LOGISTIC if examples.multi_label else Loss.HINGE if direct else Loss.SOFTMAX,
        len(classes),
        labels,
        np.append(0, counts.cumsum()),
        weights if np.ptp(weights) else None,
        settings.dropout,
        TFIDF_OUTPUT_PACE if settings.uses_tfidf else 1.0,
    )


def _class_weights(asked: Any, numbers: dict[Any, int], totals: np.ndarray) -> np.ndarray:
    if asked == "balanced":
        return np.asarray(totals.mean() / np.where(totals > 0, totals, 1))
    # A fold may lack a rare class, so a stray label is a mistake only beside an unnamed class.
    stray = [label for label in asked if label not in numbers]
    if stray and (unnamed := [label for label in numbers if label not in asked]):
        raise ValueError(
            f"class_weight names {stray[0]!r}, which is no class. The classes that it does not "
            f"name include {unnamed[0]!r}."
        )
    return np.array([asked.get(label, 1.0) for label in numbers])


def _vocabulary(
    settings: ClassifierSettings, texts: list[Any], tokenizer: str, pretrained: Pretrained | None
) -> Vocabulary:
    """The pretrained words, if there are any, and then the training set's."""
    old = pretrained.vocabulary if pretrained else Vocabulary((), ())
    known = old.has_counted if pretrained else None
    corpus = read_corpus(texts, tokenizer=tokenizer, min_count=settings.min_count, known=known)
    check_corpus(corpus, tokenizer, reads_characters=settings.max_n > 0)
    if not corpus.token_count:
        old = Vocabulary((), ())  # which refuses it
    elif pretrained:
        share = corpus.counts[old.translation(corpus.words) >= 0].sum() / corpus.token_count
        if share < 0.5:
            warn(
                f"the pretrained model knows only {share:.0%} of the tokens. Check that the "
                "documents are cased and split as its corpus was; see tokenizer=."
            )
    found = old.updated(
        corpus.words, corpus.counts, min_count=settings.min_count, floor=corpus.floor
    )
    return Vocabulary(found.words, found.counts) if found.rare_words or corpus.floor else found


def _train(
    settings: ClassifierSettings,
    network: Network,
    documents: Documents,
    objective: Objective,
    given: int,
) -> list[float]:
    """Returns each epoch's loss. The first `given` rows are pretrained."""
    enough = min(max(FEWEST_EPOCHS, math.ceil(FEWEST_STEPS / len(documents))), MOST_EPOCHS)
    epochs = settings.epochs or enough
    job = DocumentJob(
        network,
        documents,
        replace(objective, frozen_rows=given * settings.freeze),
        alpha=settings.alpha or _default_alpha(documents, objective, epochs),
        threads=thread_count(settings.workers),
        seed=settings.seed,
    )
    run = RunState()
    Run(run, job, Schedule(epochs, last_rate=0), settings.progress, logs_epochs=False).finish()
    return [epoch.loss for epoch in run.history]


def _aim_output(network: Network, documents: Documents, objective: Objective, seed: int) -> None:
    """Point each class's weights the way that the pretrained rows alone suggest. With TF-IDF the
    other rows fit the labels before random weights have turned, and those would stay as noise."""
    chances = None if objective.weights is None else objective.weights / objective.weights.sum()
    random = np.random.default_rng([seed, 2])
    order = random.choice(len(documents), AIMING_STEPS, p=chances)
    frozen = replace(objective, output_pace=1, frozen_rows=len(network.table))
    rate = TFIDF_ALPHAS[objective.loss]
    Worker(network, documents).learn(order, frozen, rate, 0, int(random.integers(2**63)))
    weights = network.output[:, : network.bias_column]
    weights *= OUTPUT_LENGTH / np.linalg.norm(weights, axis=1).mean()


def _default_alpha(documents: Documents, objective: Objective, epochs: int) -> float:
    """A mean of n rows has 1 / sqrt(n) of their length, and each of many classes is seen seldom.
    Both slow learning down, which a higher rate makes up for unless the run is long."""
    if documents.shares is not None:
        return TFIDF_ALPHAS[objective.loss]
    rate = 0.04 * math.sqrt(len(documents.rows) / len(documents)) * math.log2(objective.classes)
    rate *= math.sqrt(min(FEWEST_STEPS / (epochs * len(documents)), 1))
    return min(max(rate, LOWEST_DEFAULT_ALPHA), HIGHEST_DEFAULT_ALPHA)


def _sharpness(classes: int) -> float:
    """What turns the hinge's scores into a softmax's. The hinge aims at 2p - 1 in any set, so the
    best factor depends on little but the number of classes: this fits six sets of 2 to 77."""
    return float(min(1.5 * math.log2(classes) ** 0.7, 5))
