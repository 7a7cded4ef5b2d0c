"""How a classifier is fitted."""

import math
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputWarning, warn
from ...text.choice import choose_tokenizer
from ...text.corpus import Corpus, read_corpus
from ...text.input_checks import check_classes, check_corpus
from ...text.tokenizers import versioned
from ...text.vocabulary import Vocabulary
from ...training.loop import Run
from ...training.schedule import Schedule
from ...training.state import RunState
from ...util.checks import thread_count
from ...util.resources import require_memory
from .._classify import Loss, Worker
from ..chain_features import ChainFeatures, feature_count
from ..examples import Examples
from ..features import Documents, Features, no_extras
from ..fitted import Cutoffs, Fitted
from ..labels import class_array
from ..pruning import pruned
from ..settings import ClassifierSettings
from ..softmax import OUTPUT_LENGTH, DocumentJob, Network, Objective
from . import defaults
from .centroids import centroid_table
from .pretrained import Pretrained
from .thresholds import fitted_cutoffs

TFIDF_OUTPUT_PACE = 0.1  # a sum of length 1 is far longer than a mean
AIMING_STEPS = 10_000


def fit(settings: ClassifierSettings, examples: Examples, pretrained: Pretrained | None) -> Fitted:
    if settings.threshold not in (None, Cutoffs().threshold) and not examples.multi_label:
        raise ValueError("threshold is for several labels a document: also pass multi_label=True")
    classes = _classes(examples)
    shape = defaults.table_shape(settings, len(classes), len(examples.texts), pretrained)
    texts, objective = _objective(settings, examples, classes, shape)
    tokenizer, corpus = _corpus(settings, texts, pretrained)
    vocabulary = _vocabulary(settings, corpus, pretrained)
    chains, extras = None, no_extras(len(texts))
    if pretrained and pretrained.state and settings.chains:
        require_memory(16 * len(texts) * feature_count(pretrained.state), "leave chains=True out")
        chains, extras = ChainFeatures.fit(pretrained.state, texts, tokenizer)
    empty = Features.empty(settings, vocabulary, tokenizer, defaults.ngrams(settings, corpus))
    learner = _Learner(settings, shape, pretrained, texts, *empty.filled(texts, extras))

    cutoffs = Cutoffs()
    if examples.multi_label and settings.threshold is None:
        cutoffs = fitted_cutoffs(objective, learner.held_back_chances, settings.seed)
    features, network, losses = learner.learn(objective)
    matrix = examples.matrix_columns > 0
    return Fitted(settings, classes, features, chains, network, losses, matrix, cutoffs)


class _Learned(NamedTuple):
    features: Features
    network: Network
    losses: list[float]


@dataclass(frozen=True, eq=False)
class _Learner:
    """Trains networks on one set of documents, each from the start."""

    settings: ClassifierSettings
    shape: defaults.TableShape
    pretrained: Pretrained | None
    texts: list[Any]
    features: Features
    documents: Documents

    def learn(self, objective: Objective) -> _Learned:
        settings, features, documents = self.settings, self.features, self.documents
        network = self._initial(objective)
        given = len(self.pretrained.vocabulary) if self.pretrained else 0
        losses = self._train(network, documents, objective, given)
        while settings.max_features and features.rows > settings.max_features:
            # By halves, so that the rows which stay can take over from those that said the same.
            most = max(features.rows // 2, settings.max_features)
            counts = documents.row_counts(features.rows)
            features, network, kept = pruned(features, network, most, counts)
            documents = features.documents(self.texts, documents.extras)
            given = int(kept[:given].sum())
            losses += self._train(network, documents, objective, given)
        if objective.loss == Loss.HINGE:
            for weights in (network.table, network.output):
                weights *= defaults.sharpness(objective.classes)
        return _Learned(features, network, losses)

    def held_back_chances(self, objective: Objective, held: np.ndarray) -> np.ndarray:
        """The probabilities of some documents, under a network that has learned the others."""
        features, network, _ = self.learn(objective.without(held))
        texts = [self.texts[at] for at in held.tolist()]
        return network.probabilities(features.documents(texts, self.documents.extras[held]))

    def _initial(self, objective: Objective) -> Network:
        rows, seed = 0 if self.shape.sparse else self.features.rows, self.settings.seed
        sizes = rows, self.shape.size, objective.classes, self.documents.extras.shape[1]
        require_memory(
            4 * sum(map(math.prod, Network.shapes(*sizes))),
            "lower vector_size or bucket, or raise min_count",
        )
        network = Network.initial(*sizes, seed, objective.loss == Loss.LOGISTIC)
        network.output[:, network.bias_column] = objective.blind_scores() / network.bias_input
        if self.shape.sparse:
            is_bigram = self.features.bigram_mask(self.texts)
            table = centroid_table(network, self.documents, is_bigram, objective, seed)
            return replace(network, table=table)
        if self.pretrained:
            self.pretrained.fill(network.table, self.features.vocabulary)
            if self.features.tfidf:
                _aim_output(network, self.documents, objective, seed)
        return network

    def _train(
        self, network: Network, documents: Documents, objective: Objective, given: int
    ) -> list[float]:
        """Returns each epoch's loss. The first `given` rows are pretrained."""
        settings = self.settings
        epochs = settings.epochs or defaults.epochs(len(documents))
        job = DocumentJob(
            network,
            documents,
            replace(objective, frozen_rows=given * settings.freeze),
            alpha=settings.alpha or defaults.alpha(documents, objective, self.shape, epochs),
            threads=thread_count(settings.workers),
            seed=settings.seed,
        )
        run = RunState()
        Run(run, job, Schedule(epochs, last_rate=0), settings.progress, logs_epochs=False).finish()
        return [epoch.loss for epoch in run.history]


def _classes(examples: Examples) -> np.ndarray:
    labels = [label for answer in examples.answers for label in answer]
    classes = class_array(range(examples.matrix_columns) or labels)
    if len(classes) < 2 or not labels:
        found = f"one class, {classes}" if labels else "no class"
        raise ValueError(f"the labels have {found}: give two classes or more")
    check_classes(labels)
    return classes


def _objective(
    settings: ClassifierSettings,
    examples: Examples,
    classes: np.ndarray,
    shape: defaults.TableShape,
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
    single = Loss.SOFTMAX if shape.size or shape.sparse else Loss.HINGE
    return texts, Objective(
        Loss.LOGISTIC if examples.multi_label else single,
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


def _corpus(
    settings: ClassifierSettings, texts: list[Any], pretrained: Pretrained | None
) -> tuple[str, Corpus]:
    """The tokenizer's versioned name, and what it makes of the texts."""

    def read(tokenizer: str) -> tuple[str, Corpus]:
        known = pretrained.vocabulary.has_counted if pretrained else None
        corpus = read_corpus(texts, tokenizer=tokenizer, min_count=settings.min_count, known=known)
        return tokenizer, corpus

    theirs = pretrained.corpus_settings if pretrained else None
    if theirs and settings.tokenizer in (None, theirs.tokenizer):
        tokenizer, corpus = read(theirs.splitter)
    else:
        tokenizer, corpus = read(versioned(settings.tokenizer or choose_tokenizer(texts)))
    # Tidy examples do not promise tidy queries, and "text" loses nothing of words.
    free = not (settings.tokenizer or pretrained or corpus.listed)
    if free and tokenizer == "whitespace" and not defaults.are_ids(corpus):
        tokenizer, corpus = read(versioned("text"))
    check_corpus(corpus, tokenizer)
    return tokenizer, corpus


def _vocabulary(
    settings: ClassifierSettings, corpus: Corpus, pretrained: Pretrained | None
) -> Vocabulary:
    """The pretrained words, if there are any, and then the training set's."""
    old = pretrained.vocabulary if pretrained else Vocabulary((), ())
    if not corpus.token_count:
        old = Vocabulary((), ())  # which refuses it
    elif pretrained:
        share = corpus.counts[old.translation(corpus.words) >= 0].sum() / corpus.token_count
        if share < 0.5:
            warn(
                f"the pretrained model knows only {share:.0%} of the tokens. Check that the "
                "documents are cased and split as its corpus was; see tokenizer=.",
                InputWarning,
            )
    found = old.updated(
        corpus.words, corpus.counts, min_count=settings.min_count, floor=corpus.floor
    )
    return Vocabulary(found.words, found.counts) if found.rare_words or corpus.floor else found


def _aim_output(network: Network, documents: Documents, objective: Objective, seed: int) -> None:
    """Point each class's weights the way that the pretrained rows alone suggest. With TF-IDF the
    other rows fit the labels before random weights have turned, and those would stay as noise."""
    chances = None if objective.weights is None else objective.weights / objective.weights.sum()
    random = np.random.default_rng([seed, 2])
    order = random.choice(len(documents), AIMING_STEPS, p=chances)
    frozen = replace(objective, output_pace=1, frozen_rows=len(network.table))
    rate = defaults.TFIDF_ALPHAS[objective.loss]
    Worker(network, documents).learn(order, frozen, rate, 0, int(random.integers(2**63)))
    weights = network.output[:, : network.bias_column]
    weights *= OUTPUT_LENGTH / np.linalg.norm(weights, axis=1).mean()
