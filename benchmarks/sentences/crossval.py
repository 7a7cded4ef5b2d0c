"""The inner search of a nested task: `fold_accuracies` beside a scikit-learn fit for each fold
and C. Both run on one outer fold's training rows, with one BLAS thread, and are timed by CPU."""

from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import parser, print_table, timed
from w2rate import Word2Rate
from w2rate.evaluation import protocol
from w2rate.evaluation.crossval import fold_accuracies
from w2rate.evaluation.encoders import embedder
from w2rate.evaluation.runner import featurize
from w2rate.evaluation.tasks import TASKS, load_task

NESTED = [name for name, task in TASKS.items() if task.scheme == "nested"]


def fit_by_fit(examples: protocol.Examples, folds: list[tuple[np.ndarray, ...]]) -> np.ndarray:
    """With scikit-learn's checks of input and parameters off, as in the protocol's other fits."""
    splits = (tuple(map(examples.take, rows)) for rows in folds)
    return np.array(
        [
            [protocol._accuracy(protocol._fit(train, c), held_out) for c in protocol.GRID]
            for train, held_out in splits
        ]
    )


def compare(examples: protocol.Examples, count: int) -> list[str]:
    train = examples.take(protocol._folds(examples.labels, count)[0][0])
    folds = protocol._folds(train.labels, count)
    held_out = [rows for _, rows in folds]
    ours, our_clock = timed(lambda: fold_accuracies(*train, held_out, protocol.GRID))
    theirs, their_clock = timed(lambda: fit_by_fit(train, folds))
    return [
        "{:,} x {}".format(*train.features.shape),
        f"{our_clock['cpu']:.2f}",
        f"{their_clock['cpu']:.2f}",
        f"{their_clock['cpu'] / our_clock['cpu']:.1f}",
        f"{100 * np.abs(ours - theirs).mean(axis=0).max():.2f}",
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", type=Path, required=True, help="a saved Word2Rate")
    options.add_argument("--tasks", nargs="+", choices=NESTED, default=["MR"])
    options.add_argument("--folds", type=int, default=10)
    args = options.parse_args()
    tasks = {name: load_task(name, args.data / "senteval") for name in args.tasks}
    features = featurize(tasks, embedder(Word2Rate.load(args.model, mmap="r"), None, None))
    with threadpool_limits(1):
        rows = [[name, *compare(it["train"], args.folds)] for name, it in features.items()]
    header = ["Task", "Features", "Batched s", "scikit-learn s", "Ratio", "Widest gap, points"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
