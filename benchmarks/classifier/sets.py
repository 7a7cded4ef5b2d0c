"""The sets of raw text that classifier_svm.py uses, with their splits and scores."""

import lzma
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SINGLE = {"Banking77": "banking77", "Stack Overflow": "stackoverflow", "Chinese": "chinese-reviews"}
MULTIPLE = "GoEmotions"


class Split(NamedTuple):
    texts: list[str]
    labels: list[Any]


class Task(NamedTuple):
    """Settings are chosen by fitting on `train` and scoring on `dev`. The model that `test`
    scores is then fitted on `final`."""

    train: Split
    dev: Split
    final: Split
    test: Split


def _rows(data: Path, stem: str) -> list[tuple[str, str]]:
    """Shuffled, as some files are sorted by label and fastText reads in order."""
    text = lzma.decompress((data / "labelled" / f"{stem}.tsv.xz").read_bytes()).decode()
    rows = [line.partition("\t")[::-2] for line in text.split("\n") if line]
    return [rows[at] for at in np.random.default_rng(0).permutation(len(rows))]


def _split(rows: list[tuple[str, Any]]) -> Split:
    return Split(*map(list, zip(*rows, strict=True)))


def load(name: str, data: Path) -> Task:
    """A set with no splits loses its repeated texts, and then gives a fifth to the test.
    A missing dev split is a fifth of the rest."""
    if name == MULTIPLE:
        train, dev, test = (
            _split(
                [(text, labels.split(",")) for text, labels in _rows(data, f"goemotions-{part}")]
            )
            for part in ("train", "dev", "test")
        )
        return Task(train, dev, train, test)
    if name == "Banking77":
        rest, held = _rows(data, "banking77-train"), _rows(data, "banking77-test")
    else:
        rows = _rows(data, SINGLE[name])
        rows = list({"".join(filter(str.isalnum, row[0].lower())): row for row in rows}.values())
        rest, held = rows[len(rows) // 5 :], rows[: len(rows) // 5]
    fifth = len(rest) // 5
    return Task(*map(_split, (rest[fifth:], rest[:fifth], rest, held)))


def indicator(labels: list[list[str]], classes: Any) -> np.ndarray:
    return np.array([[name in row for name in classes] for row in labels])


def micro_f1(scores: np.ndarray, truth: np.ndarray, threshold: float) -> float:
    chosen = scores >= threshold
    return float(2 * (chosen & truth).sum() / (chosen.sum() + truth.sum()))


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The best micro-F1, and its threshold, among those that give 0.5 to 2.5 labels a text."""
    candidates = np.quantile(scores, 1 - np.linspace(0.5, 2.5, 41) / scores.shape[1])
    return max((micro_f1(scores, truth, at), at) for at in candidates.tolist())
