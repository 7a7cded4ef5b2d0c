"""How a classifier is fitted."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from ...errors import InputWarning, warn
from ...teachers.teacher import Teacher
from ...text.choice import choose_tokenizer
from ...text.corpus import Corpus, read_corpus
from ...text.input_checks import check_classes, check_corpus
from ...text.tokenizers import versioned
from ...text.vocabulary import Vocabulary
from ...util.progress import logger
from ...util.resources import require_memory
from .._classify import Loss
from ..chain_features import ChainFeatures, feature_count
from ..examples import Examples
from ..features import Features, no_extras
from ..fitted import Cutoffs, Fitted
from ..labels import class_array
from ..settings import ClassifierSettings
from ..softmax import Objective
from . import defaults
from .centroids import held_back
from .learner import Learner
from .pretrained import Pretrained
from .teaching import Tutor
from .thresholds import fitted_cutoffs

TFIDF_OUTPUT_PACE = 0.1  # a sum of length 1 is far longer than a mean


def fit(
    settings: ClassifierSettings,
    examples: Examples,
    pretrained: Pretrained | None,
    teacher: Teacher | None,
    unlabelled: list[Any],
) -> Fitted:
    if settings.threshold not in (None, Cutoffs().threshold) and not examples.multi_label:
        raise ValueError("threshold is for several labels a document: also pass multi_label=True")
    classes = _classes(examples)
    learner, objective, chains = _prepared(settings, examples, classes, pretrained)
    is_free = not (settings.freeze or settings.chains or settings.vector_size)
    if pretrained and is_free and len(classes) > defaults.MOST_DENSE_CLASSES:
        plain = _prepared(settings, examples, classes, None)[:2]
        learner, objective = _better((learner, objective), plain)
    cutoffs = Cutoffs()
    if teacher is None:
        if examples.multi_label and settings.threshold is None:
            cutoffs = fitted_cutoffs(objective, learner.held_back_chances, settings.seed)
        learned = learner.learn(objective)
    else:
        tutor = Tutor(teacher, learner, objective, unlabelled)
        if tutor.unlabelled:
            examples = _joined(examples, tutor.labelled_by_guess(classes))
            learner, objective, _ = _prepared(settings, examples, classes, None)
        learned, cutoffs = tutor.improved(learner.learn(objective)), tutor.cutoffs
    features, network, losses = learned
    matrix = examples.matrix_columns > 0
    return Fitted(settings, classes, features, chains, network, losses, matrix, cutoffs)


def _prepared(
    settings: ClassifierSettings,
    examples: Examples,
    classes: np.ndarray,
    pretrained: Pretrained | None,
) -> tuple[Learner, Objective, ChainFeatures | None]:
    shape = defaults.table_shape(settings, len(classes), len(examples.texts), pretrained)
    texts, objective = _objective(settings, examples, classes, shape)
    tokenizer, corpus = _corpus(settings, texts, pretrained)
    vocabulary = _vocabulary(settings, corpus, pretrained)
    chains, extras = None, no_extras(len(texts))
    if pretrained and pretrained.state and settings.chains:
        require_memory(16 * len(texts) * feature_count(pretrained.state), "leave chains=True out")
        chains, extras = ChainFeatures.fit(pretrained.state, texts, tokenizer)
    empty = Features.empty(settings, vocabulary, tokenizer, defaults.ngrams(settings, corpus))
    features, documents = empty.filled(texts, extras)
    return Learner(settings, shape, pretrained, texts, features, documents), objective, chains


def _better(
    started: tuple[Learner, Objective], plain: tuple[Learner, Objective]
) -> tuple[Learner, Objective]:
    """Vectors far shorter than the number of classes may blur them more than their start helps."""
    learner, objective = started
    if not len(held := held_back(objective, learner.settings.seed)):
        return started
    truth = objective.matrix()[held].toarray()
    guesses = (it.held_back_chances(aim, held).argmax(axis=1) for it, aim in (started, plain))
    with_vectors, without = (truth[np.arange(len(held)), best].mean() for best in guesses)
    if with_vectors >= without:
        return started
    logger.info(
        f"the pretrained vectors are not used: {with_vectors:.0%} of held-back documents were "
        f"right with them, and {without:.0%} without"
    )
    return plain


def _joined(given: Examples, guessed: Examples) -> Examples:
    """A sure guess weighs as much as a given example does on average."""
    weights = [
        np.ones(len(it.texts)) if it.weights is None else it.weights for it in (given, guessed)
    ]
    return replace(
        given,
        texts=given.texts + guessed.texts,
        answers=given.answers + guessed.answers,
        weights=np.append(weights[0] / weights[0].mean(), weights[1]),
    )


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
