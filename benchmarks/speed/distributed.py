"""MPI ranks on this machine against one process: speed, or quality and the bytes merged.

Every run trains the default mode, with one thread a rank.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import corpus_path, parser, print_table, timed, word_similarity
from w2rate import Word2Rate
from w2rate.training.chunked.merging import Merger
from w2rate.training.mpi import MpiTeam


def count_merges() -> list[dict[str, float]]:
    """A list that gains each merge's seconds, and the bytes that it hands to MPI."""
    merges: list[dict[str, float]] = []
    sizes: list[int] = []
    add: Callable[..., None] = MpiTeam.add
    end_round: Callable[..., bool] = Merger.end_round

    def counted_add(team: MpiTeam, array: Any) -> None:
        sizes.append(array.nbytes)
        add(team, array)

    def counted_round(merger: Merger, pause: bool) -> bool:
        sizes.clear()
        paused, seconds = timed(lambda: end_round(merger, pause))
        merges.append({"bytes": sum(sizes)} | seconds)
        return paused

    MpiTeam.add, Merger.end_round = counted_add, counted_round  # type: ignore[assignment]
    return merges


def run_rank(text: str, folder: str, epochs: str, seed: str, ranks: str) -> None:
    merges = count_merges()
    model = Word2Rate(text, epochs=int(epochs), seed=int(seed), workers=1, mpi=ranks != "1")
    _, seconds = timed(model.train)
    model.save(Path(folder) / "model.w2r")
    if model._team.leads:
        seconds["epochs"] = sum(epoch.seconds for epoch in model.history)
        seconds["training"] = seconds["epochs"] - sum(merge["wall"] for merge in merges)
        (Path(folder) / "run.json").write_text(json.dumps(seconds | {"merges": merges}))


def train(ranks: int, args: Any) -> tuple[Word2Rate, dict[str, Any]]:
    """The model, and rank 0's times and merges."""
    text = corpus_path(args.data, args.cache, args.corpus)
    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", ranks] if ranks > 1 else []
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        job = [
            sys.executable,
            "-m",
            __spec__.name,
            "rank",
            text,
            folder,
            args.epochs,
            args.seed,
            ranks,
        ]
        started = time.perf_counter()
        subprocess.run([str(word) for word in launcher + job], check=True, env=environment)
        run = {"job": time.perf_counter() - started}
        run |= json.loads((Path(folder) / "run.json").read_text())
        return Word2Rate.load(Path(folder) / "model.w2r"), run


def speed(args: Any) -> None:
    runs = [[train(ranks, args)[1] for ranks in (1, 2)] for _ in range(args.repeats)]
    spans = {
        "training": "the epochs, less merging and waiting",
        "epochs": "the epochs",
        "wall": "train(), with reading",
        "job": "the whole job",
    }
    rows = []
    for span, label in spans.items():
        one, two = (median(pair[side][span] for pair in runs) for side in (0, 1))
        gains = [pair[0][span] / pair[1][span] for pair in runs]
        spread = f"{min(gains):.2f} to {max(gains):.2f}"
        rows.append([label, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", spread])
    print_table(["Median seconds for", "1 process", "2 ranks", "Speed-up", "Range"], rows)


def quality(args: Any) -> None:
    scores, traffic = [], []
    for ranks in args.ranks:
        model, run = train(ranks, args)
        similarity = word_similarity(model.wv, args.data)["mean"]
        analogies = model.wv.evaluate_word_analogies(args.data / "words" / "questions-words.txt")[0]
        scores.append([ranks, f"{similarity:.3f}", f"{analogies:.3f}"])
        if ranks > 1:
            sizes = [merge["bytes"] / 1e6 for merge in run["merges"]]
            merging = sum(merge["cpu"] for merge in run["merges"])
            figures = min(sizes), median(sizes), max(sizes), sum(sizes) / args.epochs
            cells = [*(f"{figure:.1f}" for figure in figures), f"{merging / run['cpu']:.0%}"]
            traffic.append([ranks, len(sizes) // args.epochs, *cells])
    print(f"{model!r}, {model.corpus_total_words:,} tokens, {args.epochs} epochs\n")
    print_table(["Ranks", "Word similarity", "Analogies"], scores)
    header = ["Ranks", "Merges an epoch", "Least MB", "Median MB", "Most MB", "MB an epoch"]
    print_table([*header, "Share of rank 0's CPU time"], traffic)


def main() -> None:
    if sys.argv[1:2] == ["rank"]:
        return run_rank(*sys.argv[2:])
    options = parser(__doc__)
    options.add_argument("part", choices=["speed", "quality"])
    options.add_argument("--corpus", choices=["news", "full"], default="news")
    options.add_argument("--epochs", type=int, default=5)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 4, 8], help="for quality")
    options.add_argument("--repeats", type=int, default=3, help="for speed")
    args = options.parse_args()
    {"speed": speed, "quality": quality}[args.part](args)


if __name__ == "__main__":
    main()
