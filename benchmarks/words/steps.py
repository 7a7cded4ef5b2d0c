"""Wide windows and alpha=0.05 beside each mode's defaults: long lines, bursty logs, a graph."""

import itertools
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import smart_open
from sklearn.linear_model import LogisticRegression

from benchmarks.common import parser, print_table, word_similarity
from w2rate import DivergenceError, KeyedVectors, Word2Rate

MODES: dict[str, dict[str, Any]] = {
    "default": {},
    "fos": {"mode": "fos"},
    "cbow": {"mode": "cbow"},
    "hs": {"mode": "cbow", "hs": 1},
    "sg": {"sg": 1},
    **{chain: {"mode": chain} for chain in ("fop", "bifop", "sos", "fop_minus", "cmow")},
}
CHANGES: list[dict[str, Any]] = [{}, {"alpha": 0.05}, {"window": 30}, {"window": 100}]
Task = tuple[list[str], Callable[[KeyedVectors], float]]


def long_lines(data: Path, sentences: int) -> Task:
    """News, 18 sentences a line. They are shuffled, so a far word says nothing: the worst case."""
    with smart_open.open(data / "corpora" / "news.txt.xz", encoding="utf-8") as file:
        lines = [line.strip() for line in itertools.islice(file, sentences)]
    joined = [" ".join(lines[start : start + 18]) for start in range(0, len(lines), 18)]
    return joined, lambda wv: word_similarity(wv, data)["mean"]


def bursty_logs(services: int = 10, events: int = 30) -> Task:
    """A line has 25 bursts of about 20 repeats, and 70% are events of the line's service."""
    draw, lines = np.random.default_rng(1), []
    chances = 1 / np.arange(1, events + 1)
    for service in draw.integers(services, size=1500):
        owners = np.where(draw.random(25) < 0.7, service, draw.integers(services, size=25))
        bursts = owners + services * draw.choice(events, 25, p=chances / chances.sum())
        lines.append(" ".join(map(str, np.repeat(bursts, draw.geometric(1 / 20, 25)))))

    def same_service(wv: KeyedVectors) -> float:
        pairs = [(a, b) for a in wv.index_to_key for b, _ in wv.most_similar(a, topn=5)]
        return float(np.mean([int(a) % services == int(b) % services for a, b in pairs]))

    return lines, same_service


def graph_walks(nodes: int = 2700, groups: int = 7) -> Task:
    """DeepWalk: 10 walks of 40 from each node. A node makes two edges, 78% of them inside its
    group, and prefers hubs. A fifth of the nodes' groups are given, and the rest predicted."""
    draw, group = random.Random(1), np.arange(nodes) % groups
    fame = [draw.paretovariate(2.5) for _ in range(nodes)]
    edges: list[list[int]] = [[] for _ in range(nodes)]
    for node in [*range(nodes)] * 2:
        choices = slice(None) if draw.random() < 0.22 else slice(node % groups, None, groups)
        other = draw.choices(range(nodes)[choices], fame[choices])[0]
        edges[node].append(other)
        edges[other].append(node)
    walks = [[start] for start in draw.sample([*range(nodes)] * 10, 10 * nodes)]
    for walk in walks * 39:
        walk.append(draw.choice(edges[walk[-1]]))

    def accuracy(wv: KeyedVectors) -> float:
        rows = np.array([wv.get_vector(str(node), norm=True) for node in range(nodes)])
        given = [np.arange(nodes) % 5 == fold for fold in range(5)]
        fits = [(LogisticRegression().fit(rows[known], group[known]), ~known) for known in given]
        return float(np.mean([fit.score(rows[rest], group[rest]) for fit, rest in fits]))

    return [" ".join(map(str, walk)) for walk in walks], accuracy


def result(task: Task, settings: dict[str, Any]) -> str:
    lines, score = task
    try:
        return f"{score(Word2Rate(lines, workers=1, **settings).train().wv):.3f}"
    except DivergenceError:
        return "diverges"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tasks", nargs="+", default=["lines", "logs", "graph"])
    options.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    options.add_argument("--sentences", type=int, default=120_000, help="of news; it has 306,688")
    args = options.parse_args()
    lines = partial(long_lines, args.data, args.sentences)
    for name in args.tasks:
        task = {"lines": lines, "logs": bursty_logs, "graph": graph_walks}[name]()
        rows = (
            [mode, *(result(task, MODES[mode] | change) for change in CHANGES)]
            for mode in args.modes
        )
        print_table([name, "defaults", "alpha=0.05", "window=30", "window=100"], rows)


if __name__ == "__main__":
    main()
