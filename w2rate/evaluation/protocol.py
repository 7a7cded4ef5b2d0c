"""SentEval's four ways to score features, each cut into jobs that can run side by side."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from . import relatedness
from .crossval import fold_accuracies
from .tasks import TASKS

SEED = 1111
GRID = (0.25, 0.5, 1, 2, 4, 8)
KFOLD_GRID = (0.5, 1, 2, 4, 8, 16, 32)


@dataclass(frozen=True)
class Result:
    """One task's scores. `dataclasses.asdict(result)` is ready for JSON.

    Attributes:
        score: Test accuracy in percent, or 100 times Pearson's r for relatedness.
        dev: The same on the dev split, or cross-validated on the training rows. Tune on this,
            but for MR, CR, MPQA and SUBJ it comes from the same rows as `score`, and flatters it.
        test_size: The number of examples behind `score`.
        metrics: "f1" for MRPC; "spearman" (times 100) and "mse" for relatedness.
    """

    score: float
    dev: float
    test_size: int
    metrics: dict[str, float] = field(default_factory=dict)


class Examples(NamedTuple):
    features: np.ndarray
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.features[rows], self.labels[rows])


class Plan(NamedTuple):
    """Independent jobs, and the function that turns their outcomes into the result."""

    jobs: list[Callable[[], Any]]
    finish: Callable[[list[Any]], Result]


def plan(name: str, splits: dict[str, Examples], folds: int, standardize: bool) -> Plan:
    scheme = TASKS[name].scheme
    if scheme in ("nested", "kfold") and np.bincount(splits["train"].labels).min() <= folds + 1:
        raise ValueError(f"{name} has too few examples of a class for {folds} folds")
    if scheme == "nested":
        return _nested(splits["train"], folds, standardize)
    if standardize:
        splits = dict(zip(splits, _standardized(splits["train"], *splits.values()), strict=True))
    if scheme == "kfold":
        return _kfold(splits["train"], splits["test"], folds, with_f1=name == "MRPC")
    ordered = splits["train"], splits["dev"], splits["test"]
    if scheme == "split":
        return _split(*ordered)
    return Plan([partial(_relate, *ordered)], lambda outcomes: outcomes[0])


def _nested(examples: Examples, folds: int, standardize: bool) -> Plan:
    def finish(outcomes: list[tuple[float, float]]) -> Result:
        dev, test = (float(np.mean(scores).round(2)) for scores in zip(*outcomes, strict=True))
        return Result(test, dev, len(examples.labels))

    jobs: list[Callable[[], Any]] = [
        partial(_outer_fold, examples, rows, folds, standardize)
        for rows in _folds(examples.labels, folds)
    ]
    return Plan(jobs, finish)


def _outer_fold(
    examples: Examples, rows: Sequence[np.ndarray], folds: int, standardize: bool
) -> tuple[float, float]:
    train, test = map(examples.take, rows)
    if standardize:
        train, test = _standardized(train, train, test)
    inner = [held_out for _, held_out in _folds(train.labels, folds)]
    choice, dev = _best(fold_accuracies(*train, inner, GRID))
    return dev, _percent(_accuracy(_fit(train, GRID[choice]), test))


def _kfold(train: Examples, test: Examples, folds: int, with_f1: bool) -> Plan:
    def finish(accuracies: list[list[float]]) -> Result:
        choice, dev = _best(accuracies)
        predicted = _fit(train, KFOLD_GRID[choice]).predict(test.features)
        metrics = {"f1": _percent(f1_score(test.labels, predicted))} if with_f1 else {}
        return Result(_percent(np.mean(predicted == test.labels)), dev, len(predicted), metrics)

    return Plan([partial(_one_fold, train, rows) for rows in _folds(train.labels, folds)], finish)


def _one_fold(examples: Examples, rows: Sequence[np.ndarray]) -> list[float]:
    train, held_out = map(examples.take, rows)
    return [_accuracy(_fit(train, c), held_out) for c in KFOLD_GRID]


def _split(train: Examples, dev: Examples, test: Examples) -> Plan:
    def finish(classifiers: list[LogisticRegression]) -> Result:
        choice, score = _best([[_accuracy(classifier, dev) for classifier in classifiers]])
        return Result(_percent(_accuracy(classifiers[choice], test)), score, len(test.labels))

    return Plan([partial(_fit, train, c) for c in GRID], finish)


def _relate(train: Examples, dev: Examples, test: Examples) -> Result:
    weights, correlation = relatedness.fit(*train, *dev, seed=SEED)
    predicted = relatedness.predict(weights, test.features)
    metrics = {
        "spearman": _percent(relatedness.pearson(rankdata(predicted), rankdata(test.labels))),
        "mse": round(float(np.mean((predicted - test.labels) ** 2)), 4),
    }
    score = _percent(relatedness.pearson(predicted, test.labels))
    return Result(score, _percent(correlation), len(predicted), metrics)


def _folds(labels: np.ndarray, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(StratifiedKFold(count, shuffle=True, random_state=SEED).split(labels, labels))


def _standardized(train: Examples, *splits: Examples) -> list[Examples]:
    scaler = StandardScaler().fit(train.features)
    return [Examples(scaler.transform(features), labels) for features, labels in splits]


def _fit(train: Examples, c: float) -> LogisticRegression:
    # Stopping at 100 iterations is part of the protocol, and features were checked when made.
    with (
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        return LogisticRegression(C=c).fit(*train)


def _accuracy(classifier: LogisticRegression, examples: Examples) -> float:
    return float(np.mean(classifier.predict(examples.features) == examples.labels))


def _best(accuracies: np.ndarray | list[list[float]]) -> tuple[int, float]:
    """The best column and its mean. Scores are rounded first, and a tie goes to the smaller C."""
    scores = [_percent(np.mean(column)) for column in np.transpose(accuracies)]
    return int(np.argmax(scores)), max(scores)


def _percent(share: float | np.floating) -> float:
    return float(np.round(100 * share, 2))
