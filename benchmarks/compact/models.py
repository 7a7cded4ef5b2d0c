"""The models that quality.py measures, each trained once a run, and the figures that judge each."""

import argparse
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import corpus_path, swap_accuracy, word_similarity
from benchmarks.documents.tasks import LABELLED, SEARCHED, load_task, ndcg, score_vectors
from benchmarks.sequences import items as sequences_items
from benchmarks.sequences import surprise as sequences_surprise
from w2rate import Doc2Rate, Word2Rate
from w2rate.evaluation.histories import Histories
from w2rate.evaluation.next_event import model_ranks
from w2rate.text.corpus import read_corpus
from w2rate.vectors.neighbours import unit

Figures = dict[str, float]
WINDOWS = ("full", "news")
FORWARD = ("beauty", "hdfs")
DOCUMENTS = (*SEARCHED, *LABELLED)
GAPS = 500


@dataclass
class Case:
    kind: Any
    path: Path
    untrained: Callable[[], Any]
    judge: Callable[[Any], Figures]
    texts: list[Any]  # to ask it about

    def model(self) -> Any:
        if not self.path.exists():
            self.untrained().train().save(self.path)
        return self.kind.load(self.path)


def case_of(name: str, args: argparse.Namespace) -> Case:
    path = args.scratch / f"{name}.w2r"
    if name in WINDOWS:
        corpus = corpus_path(args.data, args.cache, name)
        texts = (args.cache / "heldout-test.txt").read_text(encoding="utf-8").splitlines()
        judge = functools.partial(_window_figures, texts, args.data)
        return Case(Word2Rate, path, lambda: Word2Rate(corpus), judge, texts)
    if name in DOCUMENTS:
        task = load_task(args.data, name)
        judge = functools.partial(_document_figures, task)
        return Case(Doc2Rate, path, lambda: Doc2Rate(task.texts, workers=1), judge, task.queries)
    rows, judge = _sequences(name, args)
    settings: dict[str, Any] = {"mode": "forward", "min_count": 1, "workers": 1}
    return Case(Word2Rate, path, lambda: Word2Rate(rows, **settings), judge, rows[:2000])


def mean_cosine(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Of each row with its twin, and the least."""
    cosines = (unit(first) * unit(second)).sum(axis=1)[first.any(axis=1)]
    return float(cosines.mean()), float(cosines.min())


def _window_figures(texts: list[str], data: Path, model: Word2Rate) -> Figures:
    rows = [text.split() for text in texts]
    gaps = [(row[: len(row) // 2], row[len(row) // 2 :]) for row in rows[:GAPS]]
    guesses = ((model.predict(left, right[1:]), right[0]) for left, right in gaps)
    return {
        "word similarity": word_similarity(model.wv, data)["mean"],
        "swaps found by score": swap_accuracy(model, rows),
        "gap in predict's 10": 100 * np.mean([word in dict(some) for some, word in guesses]).item(),
    }


def _document_figures(task: Any, model: Doc2Rate) -> Figures:
    scores = score_vectors(task, model.dv.get_normed_vectors(), model.embed(task.queries))
    if task.grades:
        found = [[key for key, _ in hits] for hits in model.search(task.queries)]
        return {"nDCG@10": float(ndcg(task, found).mean()), "nDCG@10 by vectors": scores["ndcg"]}
    return {"NMI": scores["nmi"], "nearest label": scores["nearest"]}


def _sequences(name: str, args: argparse.Namespace) -> tuple[list[Any], Callable[[Any], Figures]]:
    if name == "hdfs":
        blocks, worst = sequences_surprise.Blocks(args.data), sequences_surprise.worst_step
        return blocks.train, lambda model: {"F1": blocks.judge(worst(model.surprise))["f1"]}
    whole = Histories.of(read_corpus(args.data / "sequences" / f"{name}.txt.xz"))

    def judge(model: Word2Rate) -> Figures:
        ranks = model_ranks(model, *whole.questions(), sequences_items.TOPN, True)
        return {"NDCG@10": sequences_items.ndcg(ranks)}

    return list(whole.without_last().tokens()), judge
