"""Four collections, and how a method is scored on each."""

import lzma
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

SEARCHED = ("scifact", "cranfield")
LABELLED = {
    "stackoverflow": ["stackoverflow"],
    "banking77": ["banking77-train", "banking77-test"],
}


@dataclass
class Task:
    """Every method learns from all of `texts`, and from no query or label."""

    name: str
    texts: list[str]
    queries: list[str]
    grades: list[dict[int, int]] = field(default_factory=list)  # of each query, by row
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # the ones that are scored
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, str))  # of those rows


def read_table(path: Path) -> list[list[str]]:
    with lzma.open(path, "rt", encoding="utf-8", newline="\n") as lines:
        return [line.rstrip("\n").split("\t") for line in lines]


def load_task(data: Path, name: str, dev: bool = False) -> Task:
    """For tuning, `dev` gives SciFact's training queries, or a random quarter of the labels."""
    if name in LABELLED:
        files = [data / "labelled" / f"{part}.tsv.xz" for part in LABELLED[name]]
        labels, texts = zip(*(row for file in files for row in read_table(file)), strict=True)
        set_aside = np.random.default_rng(0).permutation(len(texts)) < len(texts) // 4
        rows = np.flatnonzero(set_aside == dev)
        queries = [texts[row] for row in rows]
        return Task(name, list(texts), queries, rows=rows, labels=np.array(labels)[rows])
    folder, prefix = data / "search" / name, "train-" if dev else ""
    corpus = read_table(folder / "corpus.tsv.xz")
    row_of = {key: row for row, (key, *_) in enumerate(corpus)}
    grades: dict[str, dict[int, int]] = {}
    for query, key, grade in read_table(folder / f"{prefix}qrels.tsv.xz"):
        grades.setdefault(query, {})[row_of[key]] = int(grade)
    asked = dict(read_table(folder / f"{prefix}queries.tsv.xz"))
    texts = tuple(f"{title} {text}" for _, title, text in corpus)
    return Task(name, list(texts), [asked[query] for query in grades], list(grades.values()))


def ndcg(task: Task, rankings: Sequence[Sequence[int]]) -> np.ndarray:
    """nDCG@10 of each query, with the grade as the gain."""
    discounts = 1 / np.log2(np.arange(2, 12))

    def gain(grades: list[int]) -> float:
        return float(np.dot(grades[:10], discounts[: len(grades)]))

    return np.array([
        gain([grades.get(row, 0) for row in ranking]) / gain(sorted(grades.values())[::-1])
        for grades, ranking in zip(task.grades, rankings, strict=True)
    ])  # fmt: skip


def top_ten(scores: np.ndarray) -> np.ndarray:
    some = np.argpartition(-scores, 10, axis=1)[:, :10]
    order = np.argsort(-np.take_along_axis(scores, some, 1), axis=1, kind="stable")
    return np.take_along_axis(some, order, 1)


def same_label(task: Task, nearest: Sequence[int]) -> float:
    """`nearest` gives, for each scored row, the place among them of the closest other one."""
    return float(np.mean(task.labels[np.asarray(nearest)] == task.labels))


def nearest_others(vectors: np.ndarray) -> np.ndarray:
    nearest = []
    for start in range(0, len(vectors), 1000):
        scores = vectors[start : start + 1000] @ vectors.T
        np.fill_diagonal(scores[:, start:], -np.inf)
        nearest.append(scores.argmax(axis=1))
    return np.concatenate(nearest)


def cluster_nmi(task: Task, vectors: np.ndarray, starts: int = 5) -> float:
    """The mean over several starts of k-means, with a cluster for each label."""
    count = len(set(task.labels))
    found = (KMeans(count, random_state=seed).fit_predict(vectors) for seed in range(starts))
    return float(np.mean([normalized_mutual_info_score(task.labels, each) for each in found]))


def score_vectors(task: Task, documents: np.ndarray, queries: np.ndarray) -> dict[str, float]:
    """Every method's vectors are compared by cosine."""
    documents = normalize(documents).astype(np.float32)
    if task.grades:
        return {"ndcg": float(ndcg(task, top_ten(queries @ documents.T)).mean())}
    scored = documents[task.rows]
    return {"nmi": cluster_nmi(task, scored), "nearest": same_label(task, nearest_others(scored))}
