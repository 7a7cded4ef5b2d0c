"""The classifier's sets, with their splits and scores."""

import itertools
import lzma
import random
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from w2rate.evaluation.tasks import load_task

SINGLE = {"Banking77": "banking77", "Stack Overflow": "stackoverflow", "Chinese": "chinese-reviews"}
SENTEVAL = ("MR", "TREC", "SUBJ", "SST2")
MULTIPLE = "GoEmotions"


class Split(NamedTuple):
    texts: list[str]
    labels: list[Any]

    def first(self, count: int | None) -> "Split":
        return Split(self.texts[:count], self.labels[:count])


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
    if name in SENTEVAL:
        return _senteval(name, data)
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


def _senteval(name: str, data: Path) -> Task:
    """Shuffled, and in lower case. A missing dev or test split is a tenth of the rest."""
    draw, rows = np.random.default_rng(0), {}
    for split, ((texts,), labels) in load_task(name, data / "senteval").items():
        order = draw.permutation(len(labels))
        rows[split] = [(" ".join(texts[at]).lower(), str(labels[at])) for at in order]
    tenth = len(rows["train"]) // 10
    for split in ("test", "dev"):
        if split not in rows:
            rows[split], rows["train"] = rows["train"][:tenth], rows["train"][tenth:]
    return Task(*(_split(rows[split]) for split in ("train", "dev", "train", "test")))


def abstracts(data: Path) -> tuple[Split, Split]:
    """Which of SciFact's abstracts is a sentence from? Of each that has four or more, one sentence
    is for the test and one is left for dev."""
    draw, train, test = random.Random(0), [], []
    with lzma.open(data / "search" / "scifact" / "corpus.tsv.xz", "rt", encoding="utf-8") as lines:
        for label, line in enumerate(lines):
            sentences = re.split(r"(?<=[a-z)]\.) +(?=[A-Z])", line.split("\t")[2].strip())
            if len(sentences) >= 4:
                draw.shuffle(sentences)
                train += [(sentence, label) for sentence in sentences[2:]]
                test.append((sentences[1], label))
    return _split(train), _split(test)


def made_up(classes: int) -> tuple[Split, Split]:
    """Two texts of each class, and one for the test. A text has three of its class's five words,
    among twelve that follow Zipf's law."""
    draw, words = random.Random(1), [f"w{number}" for number in range(3 * classes)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    rare = words[200:]
    own, rows = [draw.sample(rare, 5) for _ in range(classes)], []
    for label in list(range(classes)) * 3:
        tokens = draw.sample(own[label], 3) + draw.choices(words, cum_weights=zipf, k=12)
        rows.append((" ".join(draw.sample(tokens, 15)), label))
    return _split(rows[classes:]), _split(rows[:classes])


def indicator(labels: list[list[str]], classes: Any) -> np.ndarray:
    return np.array([[name in row for name in classes] for row in labels])


def micro_f1(scores: np.ndarray, truth: np.ndarray, threshold: float) -> float:
    chosen = scores >= threshold
    return float(2 * (chosen & truth).sum() / (chosen.sum() + truth.sum()))


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The best micro-F1, and its threshold, among those that give 0.5 to 2.5 labels a text."""
    candidates = np.quantile(scores, 1 - np.linspace(0.5, 2.5, 41) / scores.shape[1])
    return max((micro_f1(scores, truth, at), at) for at in candidates.tolist())
