"""Compact models beside their originals. Linux only.

Run benchmarks.sentences.probing_data first. The sections of one run share their models, which are
trained afresh. Time `speed` on an idle machine.
"""

import argparse
import itertools
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import parser, print_table
from benchmarks.compact.models import DOCUMENTS, FORWARD, WINDOWS, Case, case_of, mean_cosine
from benchmarks.speed.memory import megabytes

SHOWN = ("full", "beauty", "scifact")  # one of each kind, for memory and speed
FEWER_WORDS = 20_000
QUERIES = 250


def compacted(case: Case, args: argparse.Namespace, max_words: int | None = None) -> Path:
    path = args.scratch / f"{case.path.stem}-small.w2r"
    case.model().compact(max_words).save(path)
    return path


def quality(args: argparse.Namespace) -> None:
    rows = []
    for name in args.models or (*WINDOWS, *FORWARD, *DOCUMENTS):
        case = case_of(name, args)
        model = case.model()
        before = case.judge(model)
        for max_words in (None, FEWER_WORDS) if name == "full" else (None,):
            path = compacted(case, args, max_words)
            small, size = case.kind.load(path, mmap="r"), path.stat().st_size
            large, after = case.path.stat().st_size, case.judge(small)
            cosines = mean_cosine(model.embed(case.texts), small.embed(case.texts))
            figures = (
                f"{key} {before[key]:.4f} to {after[key]:.4f} ({after[key] / before[key] - 1:+.2%})"
                for key in before
            )
            sizes = f"{large / 1e6:.3f}", f"{size / 1e6:.3f}", f"{size / large:.1%}"
            each = f"{len(small.wv):,}", f"{size / len(small.wv):.0f}"
            rows.append(
                [name, *sizes, *each, "{:.5f}, {:.4f}".format(*cosines), "; ".join(figures)]
            )
    header = "MB", "Compact MB", "Share", "Words", "Bytes a word", "Cosine: mean, least"
    print_table(["", *header, "Figures"], rows)


def queries_of(model: Any, texts: list[Any]) -> dict[str, Callable[[int], Any]]:
    """Each takes the number of a text."""
    words = model.wv.index_to_key
    each = list(itertools.islice(itertools.cycle(texts), QUERIES))
    if hasattr(model, "search"):
        return {
            "embed, one": lambda k: model.embed(each[k]),
            "embed, all": lambda _: model.embed(texts),
            "search": lambda k: model.search(each[k]),
        }
    if model.mode == "forward":
        return {
            "predict_next, one": lambda k: model.predict_next([each[k]]),
            "predict_next, all": lambda _: model.predict_next(texts),
        }
    return {
        "embed, one": lambda k: model.embed(each[k]),
        "embed, all": lambda _: model.embed(texts),
        "score, one": lambda k: model.score(each[k]),
        "score, all": lambda _: model.score(texts),
        "most_similar": lambda k: model.wv.most_similar(words[k]),
        "predict": lambda k: model.predict(each[k]),
    }


def _growth(kind: Any, path: Path, texts: list[Any]) -> str:
    """In a new process, which has imported what the queries need."""
    import scipy.sparse  # noqa: F401

    before = [megabytes(part) for part in ("RssAnon", "RssFile")]
    model = kind.load(path, mmap="r")
    for name, query in queries_of(model, texts).items():
        for number in range(0 if name.endswith("all") else 200):
            query(number)
    own, mapped = (megabytes(part) for part in ("RssAnon", "RssFile"))
    return f"{own - before[0]:.0f} + {mapped - before[1]:.0f}"


def memory(args: argparse.Namespace) -> None:
    rows = []
    for name in args.models or SHOWN:
        case, cells = case_of(name, args), [name]
        for path in (case.path, compacted(case, args)):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                cells.append(pool.apply(_growth, (case.kind, path, case.texts)))
        rows.append(cells)
    print("MB that a mapped model adds in 200 of each query: the process's own + the file's pages")
    print_table(["", "Original", "Compact"], rows)


def speed(args: argparse.Namespace) -> None:
    """On one thread. The two take turns, in runs long enough to warm the caches."""
    rows = []
    for name in args.models or SHOWN:
        case = case_of(name, args)
        models = [case.kind.load(path, mmap="r") for path in (compacted(case, args), case.path)]
        for model in models:
            model.workers = 1
        small, large = (queries_of(model, case.texts) for model in models)
        for label in large:
            is_batch, times = label.endswith("all"), ([], [])
            for first in range(0, QUERIES, 50):
                for query, own in zip((large[label], small[label]), times, strict=True):
                    for number in range(first, first + (1 if is_batch else 50)):
                        started = time.perf_counter()
                        query(number)
                        own.append(time.perf_counter() - started)
            before, after = (
                1e6 * median(own) / (len(case.texts) if is_batch else 1) for own in times
            )
            rows.append([name, label, f"{before:,.1f}", f"{after:,.1f}", f"{after / before:.2f}"])
    print_table(["", "Median µs a text", "Original", "Compact", "Ratio"], rows)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (quality, memory, speed)}
    options = parser(__doc__)
    options.add_argument("sections", nargs="+", choices=sections)
    options.add_argument("--models", nargs="+", choices=(*WINDOWS, *FORWARD, *DOCUMENTS))
    arguments = options.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.cache) as scratch:
        arguments.scratch = Path(scratch)
        for section in arguments.sections:
            sections[section](arguments)
