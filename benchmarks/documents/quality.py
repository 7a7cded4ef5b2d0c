"""Doc2Rate beside its teacher, model2vec, BM25, TF-IDF with SVD and Doc2Vec."""

import argparse
import functools
import json
import random
import string
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.common import parser, print_table, remembered, timed
from benchmarks.documents import peers
from benchmarks.documents.peers import Scores
from benchmarks.documents.pretrained import Kept, kept_model2vec, minilm
from benchmarks.documents.tasks import (
    LABELLED,
    SEARCHED,
    Task,
    load_task,
    ndcg,
    same_label,
    score_vectors,
)
from w2rate import Doc2Rate
from w2rate.teachers.teacher import MAX_TEXTS, Teacher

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
HEADER = ["", *(" ".join(column) for column in COLUMNS), "CPU seconds"]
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
    """With a teacher, the time leaves out the teacher's own."""

    def learned() -> Doc2Rate:
        model = Doc2Rate(task.texts, workers=1, **settings).train()
        model.dv  # noqa: B018 (the vectors are made on first use)
        return model

    model, clock = timed(learned)
    scores = score_vectors(task, model.dv.vectors, model.embed(task.queries))
    for by in ("both", "words") if task.grades else ():
        scores[by] = searched(task, model, task.queries, by)
    if not task.grades and settings.get("seed") == SEEDS[0]:
        scores["search"] = nearest_by_search(task, model)
    return scores | {"cpu": clock["cpu"]}


def searched(task: Task, model: Doc2Rate, queries: list[str], by: str = "both") -> float:
    found = [[key for key, _ in hits] for hits in model.search(queries, by=by)]
    return float(ndcg(task, found).mean())


def nearest_by_search(task: Task, model: Doc2Rate) -> float:
    """Each scored text is a query, and the first other scored text is its answer."""
    place_of = {row: place for place, row in enumerate(task.rows.tolist())}
    found = model.search(task.queries, 2, among=task.rows)
    nearest = [
        next((place_of[key] for key, _ in hits if key != row), place - 1)
        for place, (row, hits) in enumerate(zip(place_of, found, strict=True))
    ]
    return same_label(task, nearest)


def row(label: str, runs: dict[str, Scores], searched_by: str = "ndcg") -> list[str]:
    cells = [
        runs.get(name, {}).get(searched_by if measure == "ndcg" else measure)
        for name, measure in COLUMNS
    ]
    seconds = " / ".join(f"{run['cpu']:.1f}" for run in runs.values() if "cpu" in run)
    return [label, *("" if cell is None else f"{cell:.3f}" for cell in cells), seconds]


def ours(args: argparse.Namespace) -> None:
    """Doc2Rate with and without a teacher, and the two pretrained models."""
    teacher, rows = Kept(minilm, args.cache), []
    tasks = {name: task_of(args.data, name) for name in TASKS}
    for label, settings in (("Doc2Rate", {}), ("With the teacher", {"teacher": teacher})):
        means = {}
        for name, task in tasks.items():
            runs = [
                doc2rate(task, seed=seed, **settings) for seed in SEEDS[: 1 if settings else None]
            ]
            seen = {key: [run[key] for run in runs if key in run] for key in runs[0]}
            means[name] = {key: float(np.mean(values)) for key, values in seen.items()}
            print(label, name, {key: np.round(values, 3).tolist() for key, values in seen.items()})
        by_search = {
            name: {"nearest": own["search"]} if "search" in own else {"both": own["both"]}
            for name, own in means.items()
        }
        rows += [row(f"{label}, search", by_search, "both"), row(f"{label}, vectors", means)]
        rows.append(row(f"{label}, words", {name: means[name] for name in SEARCHED}, "words"))
    for label, encode in (("MiniLM", teacher), ("model2vec", kept_model2vec(args.cache))):
        runs_of = {
            name: score_vectors(task, encode(task.texts), encode(task.queries))
            | {"cpu": encode.cpu(task.texts)}
            for name, task in tasks.items()
        }
        rows.append(row(label, runs_of))
    print_table(HEADER, rows)


def plain(args: argparse.Namespace) -> None:
    """The peers that learn from the collection alone."""
    rows = []
    for method in GRIDS:
        if method != "doc2vec":
            rows.append(row(method, {name: peer(args, method, name, False, {}) for name in TASKS}))
        setups = {name: tuned(args, method, name) for name in TASKS}
        print(method, json.dumps(setups))
        runs = {name: peer(args, method, name, False, setups[name]) for name in TASKS}
        rows.append(row(f"{method}, tuned", runs))
    print_table(HEADER, rows)


def unseen(args: argparse.Namespace) -> None:
    """Texts that neither the model nor its teacher has seen, and the time to embed them."""
    teacher, rows = Kept(minilm, args.cache), []
    for name in LABELLED:
        task = task_of(args.data, name)
        known, new = task.texts, task.rows[:: 3 if name == "banking77" else 2]
        held = set(texts := [known[row] for row in new])
        task = Task(
            name,
            texts,
            texts,
            rows=np.arange(len(new)),
            labels=task.labels[np.isin(task.rows, new)],
        )
        known = [text for text in known if text not in held]
        for most in (2_000, MAX_TEXTS):
            model = Doc2Rate(known, teacher=Teacher(teacher, max_texts=most), workers=1).train()
            model.embed(known[0])
            vectors, clock = timed(functools.partial(model.embed, texts))
            rows.append(_unseen_row(task, f"taught on up to {most:,}", vectors, clock["cpu"]))
        for label, encode in (("MiniLM", teacher), ("model2vec", kept_model2vec(args.cache))):
            rows.append(_unseen_row(task, label, encode(texts), encode.cpu(texts)))
    print_table(["", "", "texts", "NMI", "nearest", "CPU microseconds a text"], rows)


def _unseen_row(task: Task, label: str, vectors: np.ndarray, seconds: float) -> list[Any]:
    cells = (f"{score:.3f}" for score in score_vectors(task, vectors, vectors).values())
    return [task.name, label, len(vectors), *cells, f"{1e6 * seconds / len(vectors):.1f}"]


def with_typo(query: str, chance: random.Random) -> str:
    """In the longest word, a letter is dropped, added, changed or swapped."""
    words = query.split()
    places = [at for at, word in enumerate(words) if word.isalpha() and len(word) > 3]
    if places:
        at = max(places, key=lambda at: len(words[at]))
        word, letter = words[at], chance.choice(string.ascii_lowercase)
        while words[at] == word:
            cut = chance.randrange(len(word))
            rest = word[cut:]
            ends = rest[1:], letter + rest, letter + rest[1:], rest[1::-1] + rest[2:]
            words[at] = word[:cut] + chance.choice(ends)
    return " ".join(words)


def typos(args: argparse.Namespace) -> None:
    """Whole queries, and queries cut to their three rarest words, where a typo costs more."""
    rows, encoders = [], (Kept(minilm, args.cache), kept_model2vec(args.cache))
    for name in SEARCHED:
        task, chance = task_of(args.data, name), random.Random(0)
        model = Doc2Rate(task.texts, workers=1).train()
        uses = Counter(" ".join(task.texts).lower().split())
        known = ([word for word in query.lower().split() if uses[word]] for query in task.queries)
        short = [" ".join(sorted(words, key=uses.__getitem__)[:3]) for words in known]
        for label, clean in (("whole", task.queries), ("three words", short)):
            both = clean, [with_typo(query, chance) for query in clean]
            scores = [[searched(task, model, queries) for queries in both]]
            scores.append([peers.bm25(replace(task, queries=it), stem=True)["ndcg"] for it in both])
            for encode in encoders:
                documents = encode(task.texts)
                scores.append([score_vectors(task, documents, encode(it))["ndcg"] for it in both])
            rows.append([name, label, *(f"{a:.3f} to {b:.3f}: {b / a:.0%}" for a, b in scores)])
    print_table(["", "queries", "Doc2Rate", "BM25 with stems", "MiniLM", "model2vec"], rows)


def parts(args: argparse.Namespace) -> None:
    """On dev: Doc2Rate with each part taken away."""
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
    print_table(HEADER, map(row, runs, runs.values()))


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


if __name__ == "__main__":
    sections = {
        section.__name__: section for section in (ours, plain, unseen, typos, parts, duplicates)
    }
    options = parser(__doc__)
    options.add_argument("section", choices=sections)
    arguments = options.parse_args()
    sections[arguments.section](arguments)
