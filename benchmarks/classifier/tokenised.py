"""TextClassifier beside fastText on tokenised text: test accuracy, and time from file to model.

Both read the same files on the same number of threads. fastText has bigrams, and its rate and
epochs are chosen on dev. It gets four buckets for each distinct bigram, since it would spend time
on filling its default two million. Its choices are kept: delete CACHE/classifier to choose again.
"""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fasttext
import numpy as np

from benchmarks.classifier.fasttext_runs import apart
from benchmarks.classifier.sets import SENTEVAL, load
from benchmarks.common import parser, print_table, remembered, timed
from w2rate import TextClassifier

RATES = (0.1, 0.3, 1.0)
EPOCHS = (2, 5, 20)
GRID = [{"epochs": count, "alpha": rate} for count in EPOCHS for rate in RATES]

Result = tuple[float, dict[str, float]]  # accuracy, and seconds


class Files(NamedTuple):
    train: Path
    dev: Path
    test: Path


def write_task(name: str, data: Path, folder: Path) -> Files:
    task = load(name, data)
    folder.mkdir(parents=True, exist_ok=True)
    files = Files(*(folder / f"{name}.{split}.txt" for split in Files._fields))
    for split, path in files._asdict().items():
        rows = zip(*getattr(task, split), strict=True)
        path.write_text(
            "".join(f"__label__{label} {text}\n" for text, label in rows), encoding="utf-8"
        )
    return files


def distinct_bigrams(path: Path) -> int:
    lines = path.read_text(encoding="utf-8").splitlines()
    return len({pair for line in lines for pair in itertools.pairwise([*line.split()[1:], ""])})


def run_fasttext(train: Path, test: Path, alpha: float, epochs: int, **settings: Any) -> Result:
    fit = partial(fasttext.train_supervised, str(train), wordNgrams=2, verbose=0, **settings)
    model, clock = timed(partial(fit, lr=alpha, epoch=epochs))
    return model.test(str(test))[1], clock


def run_w2rate(train: Path, test: Path, **settings: Any) -> Result:
    model, clock = timed(partial(TextClassifier(progress=False, **settings).fit, train))
    return model.score(test), clock


def labelled(path: Path) -> tuple[list[str], list[str]]:
    parts = [line.partition(" ") for line in path.read_text(encoding="utf-8").split("\n") if line]
    return [text for _, _, text in parts], [label for label, _, _ in parts]


def search(run: Callable[..., Result], dev: Path, grid: list[Any]) -> list[Any]:
    """Each point of the grid, with its dev accuracy."""
    return [(point, run(dev, seed=0, **point)[0]) for point in grid]


def measure(run: Callable[..., Result], test: Path, seeds: int) -> list[str]:
    """The mean accuracy, its deviation, and the median wall and processor seconds."""
    scores, clocks = zip(*(run(test, seed=seed) for seed in range(1, seeds + 1)), strict=True)
    return [
        f"{100 * np.mean(scores):.1f}",
        f"{100 * np.std(scores):.1f}",
        *(f"{np.median([clock[kind] for clock in clocks]):.2f}" for kind in ("wall", "cpu")),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tasks", nargs="+", choices=SENTEVAL, default=SENTEVAL)
    options.add_argument("--workers", type=int, default=1)
    options.add_argument("--seeds", type=int, default=5)
    args = options.parse_args()
    folder, rows = args.cache / "classifier", []
    for task in args.tasks:
        files = write_task(task, args.data, folder)
        bucket = 4 * distinct_bigrams(files.train)
        theirs = partial(
            apart, run_fasttext, files.train, dim=16, thread=args.workers, bucket=bucket
        )
        ours = partial(run_w2rate, files.train, workers=args.workers)
        ours(files.dev, epochs=1)  # pays for the late imports
        kept = folder / f"{task}-workers{args.workers}-fasttext.json"
        grid = remembered(kept, partial(search, theirs, files.dev, GRID))
        best = max(grid, key=lambda entry: entry[1])[0]
        for name, run in {
            f"fastText: {best}": partial(theirs, **best),
            "`tfidf=False, max_n=0`": partial(ours, tfidf=False, max_n=0),
            "`TextClassifier()`": ours,
        }.items():
            rows.append([task, name, *measure(run, files.test, args.seeds)])
    print_table(["Task", "Model", "Accuracy", "Deviation", "Wall s", "CPU s"], rows)


if __name__ == "__main__":
    main()
