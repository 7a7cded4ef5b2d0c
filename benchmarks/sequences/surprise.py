"""Surprise: F1 at finding broken HDFS blocks, and perplexity and BLiMP for a model of news."""

import lzma
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.common import print_table, remembered
from benchmarks.sequences.peers import EDGE, UNKNOWN, KneserNey, Rows, SkipGram
from w2rate import Word2Rate
from w2rate.evaluation.transitions import climb

Surprise = Callable[[Rows], list[np.ndarray]]
NORMAL_WEIGHT = 99.1  # the normal test blocks are a sample
HELD_OUT, MIN_COUNT, BLIMP_PAIRS = 2000, 5, 100
READING = {
    "decay": (0, 0.1, 0.2, 0.4, 0.6, 0.8),
    "scale": (0.25, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2),
    "prior": (0, 0.25, 0.5, 0.65, 0.75, 0.85, 1),
}
AS_TRAINED = {"decay": 0, "scale": 1, "prior": 0.75}


def lines(path: Path) -> list[str]:
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return list(file)


def tuned_skip_gram(
    rows: Rows, score: Callable[[Surprise], float], choices: dict[str, Any], **fixed: Any
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The best settings for training, from the first of `choices` on, and for reading."""

    @cache
    def tried(**settings: Any) -> tuple[float, dict[str, Any]]:
        model = SkipGram(with_edges(rows), **settings, **fixed)
        how = climb(lambda how: score(partial(model.surprise, **how)), AS_TRAINED, READING)
        best = score(partial(model.surprise, **how))
        print(f"skip-gram {settings} {how}: dev {best:.4f}", flush=True)
        return best, how

    start = {name: values[0] for name, values in choices.items()}
    settings = climb(lambda settings: tried(**settings)[0], start, choices)
    return settings | fixed, tried(**settings)[1]


def with_edges(rows: Rows) -> Rows:
    return [[EDGE, *row, EDGE] for row in rows]


class Blocks:
    """HDFS. In each test file, every other row chooses the threshold, and the rest are scored."""

    def __init__(self, data: Path) -> None:
        self.train, normal, broken = (
            [tuple(line.split()) for line in lines(data / "sequences" / f"hdfs-{name}.txt.xz")]
            for name in ("train", "test-normal", "test-abnormal")
        )
        self.dev, self.test = ((Counter(normal[i::2]), Counter(broken[i::2])) for i in (0, 1))

    @staticmethod
    def _measures(oddness: Callable[[Rows], Any], part: Any, threshold: Any = None) -> Any:
        """Precision, recall and F1 of flagging what is above the threshold, or the best one."""
        scores = [np.repeat(oddness(list(rows)), list(rows.values())) for rows in part]
        if threshold is None:  # midway between scores, and short of infinity
            levels = np.unique(np.concatenate(scores).clip(max=1e9))
            threshold = (levels[1:] + levels[:-1]) / 2
        thresholds = np.atleast_1d(threshold)
        false, found = (len(s) - np.searchsorted(np.sort(s), thresholds, "right") for s in scores)
        flagged, broken = found + NORMAL_WEIGHT * false, len(scores[1])
        f1 = 2 * found / (flagged + broken)
        best = f1.argmax()
        measures = thresholds[best], found[best] / flagged[best], found[best] / broken, f1[best]
        return dict(
            zip(("threshold", "precision", "recall", "f1"), map(float, measures), strict=True)
        )

    def dev_f1(self, surprise: Surprise) -> float:
        return self._measures(worst_step(surprise), self.dev)["f1"]

    def judge(self, oddness: Callable[[Rows], Any]) -> dict[str, float]:
        dev = self._measures(oddness, self.dev)
        return self._measures(oddness, self.test, dev["threshold"]) | {"dev": dev["f1"]}

    def peers(self) -> dict[str, Any]:
        orders = {n: KneserNey(self.train, n) for n in range(2, 13)}
        order = max(orders, key=lambda n: self.dev_f1(orders[n].surprise))
        orders[order].check(list(self.dev[1])[:50])
        choices = {"window": (1, 2, 3, 5), "epochs": (2, 5, 15)}
        settings, how = tuned_skip_gram(self.train, self.dev_f1, choices, sample=0, vector_size=32)
        skip_gram = SkipGram(with_edges(self.train), **settings)
        return {
            "Counted transitions": self.judge(worst_step(orders[2].surprise)),
            f"Counted {order}-grams": self.judge(worst_step(orders[order].surprise)),
            "Event counts": self.judge(self.count_distance),
            "Skip-gram": self.judge(worst_step(partial(skip_gram.surprise, **how))),
        }

    def count_distance(self, rows: Rows) -> np.ndarray:
        """From each block's counts of events to the nearest in training, as a share of both."""
        events = sorted(set(chain(*self.train, *rows)))
        known, asked = (
            [[row.count(event) for event in events] for row in some]
            for some in (set(self.train), rows)
        )
        return cdist(asked, known, "braycurtis").min(axis=1)


def worst_step(surprise: Surprise) -> Callable[[Rows], list[float]]:
    return lambda rows: [float(values.max()) for values in surprise(rows)]


class News:
    """Rare words become one token before any model sees them, so all share a vocabulary."""

    def __init__(self, data: Path) -> None:
        text = lines(data / "corpora" / "news.txt.xz")
        counts = Counter(word for line in text[: -2 * HELD_OUT] for word in line.split())
        self.words = {word: word for word, count in counts.items() if count >= MIN_COUNT}
        rows = [self.closed(line) for line in text]
        self.train, self.dev = rows[: -2 * HELD_OUT], rows[-2 * HELD_OUT : -HELD_OUT]
        self.test = rows[-HELD_OUT:]
        tasks = defaultdict(list)
        for line in lines(data / "words" / "blimp.tsv.xz"):
            task, _, *pair = line.split("\t")
            tasks[task].append(pair)
        chance = random.Random(1)
        pairs = chain.from_iterable(chance.sample(task, BLIMP_PAIRS) for task in tasks.values())
        self.blimp = [self.closed(like_news(sentence)) for pair in pairs for sentence in pair]

    def closed(self, line: str) -> list[str]:
        return [self.words.get(word, UNKNOWN) for word in line.split()]

    def judge(self, surprise: Surprise) -> dict[str, float]:
        """A tie on BLiMP, as when the words that differ are both rare, counts as half."""
        good, bad = np.array([values.sum() for values in surprise(self.blimp)]).reshape(-1, 2).T
        wins = np.where(np.abs(good - bad) < 1e-4, 0.5, good < bad)
        return {"perplexity": perplexity(surprise, self.test), "blimp": 100 * float(wins.mean())}

    def kneser_ney(self, order: int) -> dict[str, float]:
        model = KneserNey(self.train, order)
        model.check(self.dev[:5])
        return self.judge(model.surprise) | {"dev": perplexity(model.surprise, self.dev)}

    def skip_gram(self) -> dict[str, Any]:
        """Tuned on a tenth of the text."""
        tenth = self.train[::10]
        known = set(chain(*tenth))
        dev = [row for row in self.dev if known.issuperset(row)][:40]
        choices = {"window": (1, 2, 3), "alpha": (0.025, 0.05)}
        settings, _ = tuned_skip_gram(
            tenth, lambda s: -perplexity(s, dev), choices, sample=0, epochs=3
        )
        model = SkipGram(with_edges(self.train), **settings)
        how = climb(
            lambda how: -perplexity(partial(model.surprise, **how), dev), AS_TRAINED, READING
        )
        return self.judge(partial(model.surprise, **how)) | {"recipe": settings | how}


def like_news(sentence: str) -> str:
    """Split as the corpus is, where "isn't" is "isn 't"."""
    return re.sub(r"(?=['.,?!;])", " ", sentence.lower())


def perplexity(surprise: Surprise, rows: Rows) -> float:
    return float(np.exp(np.concatenate(surprise(rows)).mean(dtype=np.float64)))


def with_and_without_counts(rows: Rows, judge: Callable[[Surprise], Any]) -> dict[str, Any]:
    model = Word2Rate(rows, mode="forward", workers=1).train()
    whole = judge(model.surprise)
    model.count_weight = 0
    return {"Forward": whole, "Learned part": judge(model.surprise)}


def report_hdfs(data: Path, results: Path, quick: bool) -> None:
    blocks = Blocks(data)
    found = with_and_without_counts(blocks.train, lambda s: blocks.judge(worst_step(s)))
    if not quick:
        found |= remembered(results / "hdfs-peers.json", blocks.peers)
    measures = ("f1", "precision", "recall", "dev", "threshold")
    rows = ([name, *(f"{row[key]:.3f}" for key in measures)] for name, row in found.items())
    print_table(["HDFS", *measures], rows)


def report_news(data: Path, results: Path, quick: bool) -> None:
    news = News(data)
    found = with_and_without_counts(news.train, news.judge)
    if not quick:
        for order in (3, 2):
            path = results / f"news-kneser-ney-{order}.json"
            found[f"Kneser-Ney {order}-gram"] = remembered(path, partial(news.kneser_ney, order))
        found["Skip-gram"] = remembered(results / "news-skip-gram.json", news.skip_gram)
    rows = (
        [name, f"{row['perplexity']:.1f}", f"{row['blimp']:.1f}"] for name, row in found.items()
    )
    print_table([f"News, {len(news.words):,} words", "perplexity", "BLiMP"], rows)
