"""The forward mode beside counting and gensim's skip-gram. Time it on an idle machine."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.common import corpus_path, parser, print_table, timed
from benchmarks.sequences import items as sequences_items
from benchmarks.sequences import surprise as sequences_surprise
from w2rate import Word2Rate
from w2rate.util.threads import available_cpus

QUALITY = ("beauty", "beauty-shuffled", "toys", "toys-shuffled", "ml-1m", "further", "hdfs", "news")
# Short names for Loghub's HDFS templates, and a block that the data labels as broken.
HDFS_EVENTS = {
    "2": "verified",
    "3": "served",
    "4": "serve-error",
    "5": "receiving",
    "6": "copied",
    "9": "received",
    "11": "responded",
    "16": "sent",
    "18": "sending",
    "21": "deleting",
    "22": "allocated",
    "23": "invalidated",
    "25": "replicate",
    "26": "stored",
}
BROKEN_BLOCK = "5 5 5 22 11 9 11 9 11 9 26 26 25 18 5 6 16 26 26 23 23 23 23 21 21 21 21"


def training_speed(data: Path, cache: Path, movielens: Path | None) -> None:
    """From the file to the model, with 100 numbers a token. Both keep the same words."""
    from gensim.models import Word2Vec

    news, cpus = str(corpus_path(data, cache, "news")), available_cpus()
    runs: dict[str, Callable[[], Any]] = {
        "News, gensim skip-gram": lambda: Word2Vec(corpus_file=news, sg=1, epochs=1, workers=cpus),
        "News, forward": lambda: Word2Rate(news, mode="forward", min_count=5, epochs=1).train(),
        "News, forward, all epochs": lambda: Word2Rate(news, mode="forward", min_count=5).train(),
    }
    if movielens:
        runs["MovieLens-1M, forward's defaults"] = lambda: Word2Rate(
            movielens, mode="forward"
        ).train()
    rows = []
    for name, run in runs.items():
        model, seconds = timed(run)
        epochs = model.epochs or len(model.history)
        rows.append([name, epochs, f"{seconds['wall']:.1f}", f"{seconds['cpu']:.1f}"])
    print_table([f"{cpus} threads", "Epochs", "Seconds", "CPU seconds"], rows)


def query_speed(path: Path) -> None:
    """One history at a time, each call followed by one product of the same size."""
    histories = [line.split() for line in sequences_surprise.lines(path)]
    model = Word2Rate(histories, mode="forward", epochs=2).train()
    random = np.random.default_rng(0)
    table = random.random((len(model.wv), model.vector_size), np.float32)
    state = random.random(model.vector_size, np.float32)
    calls = {
        "NumPy product": lambda history: table @ state,
        "predict_next": lambda history: model.predict_next([history], exclude_seen=True),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    # In runs of 100, so that each finds its table in the cache, as it would alone.
    for first in range(0, 5000, 100):
        for name, call in calls.items():
            for history in histories[first : first + 100]:
                started = time.perf_counter()
                call(history)
                times[name].append(time.perf_counter() - started)
    base = median(times["NumPy product"])
    rows = ([k, f"{1e6 * median(v):.0f}", f"{median(v) / base:.2f}"] for k, v in times.items())
    print_table([f"{len(table):,} items", "Median µs", "Ratio"], rows)


def picture(data: Path, path: Path) -> None:
    from w2rate.plots import plot_surprise

    def named(block: Any) -> list[str]:
        return [HDFS_EVENTS.get(event, event) for event in block]

    blocks, broken = sequences_surprise.Blocks(data), tuple(BROKEN_BLOCK.split())
    if broken not in blocks.dev[1] + blocks.test[1]:
        raise ValueError("the picture's block is not among the broken ones")
    model = Word2Rate(map(named, blocks.train), mode="forward", workers=1).train()
    plot_surprise(model, named(broken)).savefig(path)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("sections", nargs="*", help=f"of {', '.join(QUALITY)}, speed and picture")
    options.add_argument("--movielens", type=Path, help="MovieLens-1M, a user's films a line")
    options.add_argument("--quick", action="store_true", help="leave out gensim and the n-grams")
    args = options.parse_args()
    if unknown := set(args.sections) - {*QUALITY, "speed", "picture"}:
        options.error(f"there is no section {unknown.pop()}")
    results = args.cache / "sequences"
    items = {name: args.data / "sequences" / f"{name}.txt.xz" for name in ("beauty", "toys")}
    items |= {f"{name}-shuffled": args.data / "events" / f"{name}.csv.xz" for name in items}
    items["ml-1m"] = args.movielens
    for section in args.sections or QUALITY:
        if section == "hdfs":
            sequences_surprise.report_hdfs(args.data, results, args.quick)
        elif section == "news":
            sequences_surprise.report_news(args.data, results, args.quick)
        elif section == "further":
            sequences_items.report_further(items["beauty-shuffled"])
        elif section == "speed":
            query_speed(items["beauty"])
            training_speed(args.data, args.cache, args.movielens)
        elif section == "picture":
            picture(args.data, Path(__file__).parents[2] / "docs" / "surprise.png")
        elif items[section]:
            sequences_items.report(section, items, results, args.quick)
        else:
            print("MovieLens-1M is left out: give --movielens.\n")


if __name__ == "__main__":
    main()
