"""Doc2Rate beside BM25, TF-IDF with SVD, Doc2Vec and MiniLM: the figures of docs/documents.md."""

import argparse
import functools
import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks.common import parser, print_table, remembered, timed
from benchmarks.documents import peers as peers
from benchmarks.documents import speed as documents_speed
from benchmarks.documents.peers import Scores
from benchmarks.documents.tasks import (
    LABELLED,
    SEARCHED,
    Task,
    load_task,
    ndcg,
    same_label,
    score_vectors,
)
from w2rate import Doc2Rate, Word2Rate

TASKS = [*SEARCHED, *LABELLED]
COLUMNS = [(name, "ndcg") for name in SEARCHED] + [
    (name, measure) for measure in ("nmi", "nearest") for name in LABELLED
]
# Each peer's set-ups. The best on dev is chosen once for search, and once for the short texts.
GRIDS: dict[str, list[dict[str, Any]]] = {
    "bm25": [
        {"stem": True, "stop": stop, "k1": k1, "b": b}
        for stop in (True, False)
        for k1, b in ((0.9, 0.4), (1.2, 0.75), (1.5, 0.75), (1.2, 0.95))
    ],
    "tfidf_svd": [
        {"size": size, "stem": stem} for size in (50, 100, 256) for stem in (False, True)
    ],
    "doc2vec": [
        {"dm": 0, "epochs": 20},
        {"dm": 1, "epochs": 20},
        {"dm": 0, "epochs": 20, "alpha": 0.1},
        {"dm": 0, "epochs": 40, "alpha": 0.05},
        {"dm": 0, "epochs": 100, "alpha": 0.05},
    ],
}
SEEDS = (1, 2, 3)
task_of = functools.cache(load_task)


def kept(args: argparse.Namespace, label: str, work: Callable[[], Scores]) -> Scores:
    return remembered(args.cache / "documents" / f"{label}.json", work)


def peer(args: argparse.Namespace, method: str, name: str, dev: bool, setup: dict) -> Scores:
    label = "-".join([name, method, *["dev"] * dev, *(f"{k}={v}" for k, v in setup.items())])
    return kept(args, label, lambda: getattr(peers, method)(task_of(args.data, name, dev), **setup))


def tuned(args: argparse.Namespace, method: str, name: str) -> dict[str, Any]:
    def quality(setup: dict[str, Any]) -> float:
        runs = [
            peer(args, method, dev, True, setup)
            for dev in (LABELLED if name in LABELLED else ["scifact"])
        ]
        return sum(score for run in runs for key, score in run.items() if key != "cpu")

    return max(GRIDS[method], key=quality)


def doc2rate(task: Task, **settings: Any) -> Scores:
    def learned() -> Doc2Rate:
        model = Doc2Rate(task.texts, workers=1, **settings).train()
        model.dv  # noqa: B018 (the vectors are made on first use)
        return model

    model, clock = timed(learned)
    scores = score_vectors(task, model.dv.vectors, model.embed(task.queries)) | {
        "cpu": clock["cpu"]
    }
    for by in ("both", "words") if task.grades else ():
        found = [[key for key, _ in hits] for hits in model.search(task.queries, by=by)]
        scores[by] = float(ndcg(task, found).mean())
    return scores


def nearest_by_search(task: Task) -> Scores:
    """Each scored text is a query, and the first other scored text is its answer."""
    model = Doc2Rate(task.texts, workers=1).train()
    place_of = {row: place for place, row in enumerate(task.rows.tolist())}
    nearest = [
        next(place_of[key] for key, _ in hits if key in place_of and key != row)
        for row, hits in zip(place_of, model.search(task.queries, 20), strict=True)
    ]
    return {"nearest": same_label(task, nearest)}


def row(label: str, runs: dict[str, Scores], searched_by: str = "ndcg") -> list[str]:
    cells = [
        runs.get(name, {}).get(searched_by if measure == "ndcg" else measure)
        for name, measure in COLUMNS
    ]
    seconds = " / ".join(f"{run['cpu']:.1f}" for run in runs.values() if "cpu" in run)
    return [label, *("" if cell is None else f"{cell:.3f}" for cell in cells), seconds]


def quality(args: argparse.Namespace) -> None:
    ours = {}
    for name in TASKS:
        task = task_of(args.data, name)
        runs = [
            kept(args, f"{name}-doc2rate-{seed}", functools.partial(doc2rate, task, seed=seed))
            for seed in SEEDS
        ]
        ours[name] = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
        print(
            name,
            "range over seeds:",
            {key: round(np.ptp([run[key] for run in runs]), 3).item() for key in runs[0]},
        )
    searched = {name: ours[name] for name in SEARCHED}
    nearest = {
        name: kept(
            args, f"{name}-search", functools.partial(nearest_by_search, task_of(args.data, name))
        )
        for name in LABELLED
    }
    rows = [
        row("Doc2Rate, search", searched | nearest, "both"),
        row("Doc2Rate, vectors", ours),
        row("Doc2Rate, words", searched, "words"),
    ]
    for method in GRIDS:
        if method != "doc2vec":
            rows.append(row(method, {name: peer(args, method, name, False, {}) for name in TASKS}))
        setups = {name: tuned(args, method, name) for name in TASKS}
        print(method, json.dumps(setups))
        rows.append(
            row(
                f"{method}, tuned",
                {name: peer(args, method, name, False, setups[name]) for name in TASKS},
            )
        )
    if args.minilm:
        runs = {
            name: kept(
                args,
                f"{name}-minilm",
                functools.partial(peers.minilm, task_of(args.data, name), args.minilm),
            )
            for name in TASKS
        }
        rows.append(row("all-MiniLM-L6-v2", runs))
    print_table(["", *(" ".join(column) for column in COLUMNS), "CPU seconds"], rows)


def parts(args: argparse.Namespace) -> None:
    """On dev: Doc2Rate with each part taken away, and with the states of chains beside it."""
    tasks = {name: task_of(args.data, name, True) for name in ("scifact", *LABELLED)}
    changes: dict[str, dict[str, Any]] = {
        "defaults": {},
        "no training": {"alpha": 1e-9, "epochs": 1},
        "stems=False": {"stems": False},
        "mute_function_words=False": {"mute_function_words": False},
        "vector_size=100": {"vector_size": 100},
    }
    runs = {
        label: {name: doc2rate(task, **change) for name, task in tasks.items()}
        for label, change in changes.items()
    }
    for name, task in tasks.items():
        for share, scores in with_chains(task).items():
            runs.setdefault(f"chains, {share:.0%} of the cosine", {})[name] = scores
    print_table(
        ["", *(" ".join(column) for column in COLUMNS), "CPU seconds"],
        map(row, runs, runs.values()),
    )


def with_chains(task: Task) -> dict[float, Scores]:
    """The mean state of Word2Rate's chains, standardised, joined to Doc2Rate's vector."""
    texts = task.texts + task.queries
    vectors = Doc2Rate(task.texts, workers=1).train().embed(texts)
    chains = Word2Rate(task.texts, mode="fop", min_count=2, tokenizer="text", workers=1)
    states, clock = timed(lambda: chains.train().embed(texts, "mean"))
    states = normalize((states - states.mean(axis=0)) / states.std(axis=0))
    scores = {}
    for share in (0.03, 0.1, 0.3):
        joined = np.hstack([vectors * (1 - share) ** 0.5, states * share**0.5])
        scores[share] = score_vectors(task, *np.split(joined, [len(task.texts)])) | {
            "cpu": clock["cpu"]
        }
    return scores


def duplicates(args: argparse.Namespace) -> None:
    """Plant 500 copies, in each of which a tenth of the words are dropped or replaced."""
    rows = []
    for name in ("stackoverflow", "scifact"):
        texts, chance = list(task_of(args.data, name).texts), random.Random(0)
        planted, words = set(), " ".join(texts).split()
        for original in chance.sample(range(len(texts)), 500):
            copy = texts[original].split()
            for place in chance.sample(range(len(copy)), max(1, round(len(copy) / 10))):
                copy[place] = chance.choice(["", chance.choice(words)])
            planted.add((original, len(texts)))
            texts.append(" ".join(copy))
        model = Doc2Rate(texts, workers=1).train()
        for threshold in (0.9, 0.8):
            found = {
                by: {pair[:2] for pair in model.duplicates(threshold, by=by)}
                for by in ("both", "vectors")
            }
            found["tfidf"] = peers.tfidf_pairs(texts, threshold)
            cells = (
                f"{len(pairs & planted) / 500:.0%}, {len(pairs - planted):,}"
                for pairs in found.values()
            )
            rows.append([name, threshold, *cells])
    print("The share of the copies that is found, and the number of other pairs:")
    print_table(["", "threshold", "both", "vectors", "TF-IDF cosine"], rows)


def speed(args: argparse.Namespace) -> None:
    names = ("scifact", "stackoverflow")
    documents_speed.training({name: task_of(args.data, name).texts for name in names})
    documents_speed.growth(args.data)
    documents_speed.queries(args.data)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (quality, parts, duplicates, speed)}
    options = parser(__doc__)
    options.add_argument("section", choices=sections)
    options.add_argument(
        "--minilm", type=Path, help="a folder with onnx/model.onnx and tokenizer.json"
    )
    arguments = options.parse_args()
    sections[arguments.section](arguments)
