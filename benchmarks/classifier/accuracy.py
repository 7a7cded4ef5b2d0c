"""TextClassifier beside fastText, both with bigrams: test accuracy, and time from file to model.

Both read the same lower-cased files, at the same size and on the same number of threads. Each
one's rate and epochs are chosen on the dev split from the same grid, and TextClassifier is also
run with fastText's epochs. fastText gets four buckets for each distinct bigram, since it would
spend time on filling its default two million. The plain method is TF-IDF of words and bigrams
under a logistic regression, with C chosen on dev. The choices are kept, so only the first run
pays for them: delete CACHE/classifier to choose again. The last two tables are the manual's.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fasttext
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.classifier.peers import apart
from benchmarks.common import parser, print_table, remembered, timed
from w2rate import TextClassifier, Word2Rate
from w2rate.evaluation.tasks import load_task

TASKS = ("TREC", "SST2", "MR", "SUBJ")
RATES = (0.1, 0.3, 1.0)
EPOCHS = (2, 5, 20)
GRID = [{"epochs": count, "alpha": rate} for count in EPOCHS for rate in RATES]
PLAIN = "TF-IDF and logistic regression"
TFIDF_GRID = [{"C": c} for c in (1, 10, 100, 1000, 10_000)]

Result = tuple[float, dict[str, float]]  # accuracy, and seconds


class Files(NamedTuple):
    train: Path
    dev: Path
    test: Path


def write_task(name: str, data: Path, folder: Path) -> Files:
    """Shuffled `__label__` files. A missing dev or test split is a seeded tenth of the rest."""
    random = np.random.default_rng(0)
    lines = {}
    for split, ((texts,), labels) in load_task(name, data / "senteval").items():
        order = random.permutation(len(labels))  # fastText reads in the file's order
        lines[split] = [f"__label__{labels[i]} {' '.join(texts[i]).lower()}\n" for i in order]
    tenth = len(lines["train"]) // 10
    for split in ("test", "dev"):
        if split not in lines:
            lines[split], lines["train"] = lines["train"][:tenth], lines["train"][tenth:]
    folder.mkdir(parents=True, exist_ok=True)
    files = Files(*(folder / f"{name}.{split}.txt" for split in Files._fields))
    for split, path in files._asdict().items():
        path.write_text("".join(lines[split]), encoding="utf-8")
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


def run_tfidf(train: Path, test: Path, seed: int, C: float) -> Result:
    model = make_pipeline(
        TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True),
        LogisticRegression(C=C, max_iter=1000),
    )
    with threadpool_limits(1):
        _, clock = timed(lambda: model.fit(*labelled(train)))
    return model.score(*labelled(test)), clock


def search(run: Callable[..., Result], dev: Path, grid: list[Any]) -> list[Any]:
    """Each point of the grid, with its dev accuracy."""
    return [(point, run(dev, seed=0, **point)[0]) for point in grid]


def choose(grid: list[Any], epochs: int | None = None) -> dict[str, Any]:
    """The best point; of equals, the one with the fewest epochs."""
    allowed = (entry for entry in grid if epochs in (None, entry[0].get("epochs")))
    return max(allowed, key=lambda entry: entry[1])[0]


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
    options.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    options.add_argument("--size", type=int, default=16)
    options.add_argument("--workers", type=int, default=1)
    options.add_argument("--seeds", type=int, default=5)
    options.add_argument("--fasttext-bucket", type=int, help="fastText's own default is 2000000")
    options.add_argument("--pretrained", type=Path, help="a saved Word2Rate with chains")
    args = options.parse_args()
    folder = args.cache / "classifier"
    pretrained = Word2Rate.load(args.pretrained) if args.pretrained else None

    rows, cells = [], defaultdict(list)
    for task in args.tasks:
        files = write_task(task, args.data, folder)
        bucket = args.fasttext_bucket or 4 * distinct_bigrams(files.train)
        theirs = partial(
            apart, run_fasttext, files.train, dim=args.size, thread=args.workers, bucket=bucket
        )
        base = partial(run_w2rate, files.train, workers=args.workers)
        ours = partial(base, vector_size=args.size)
        ours(files.dev, epochs=1)  # pays for the late imports
        stem = f"{task}-size{args.size}-workers{args.workers}-bucket{bucket}"
        their_grid = remembered(
            folder / f"{stem}-fasttext.json", partial(search, theirs, files.dev, GRID)
        )
        our_grid = remembered(
            folder / f"{stem}-w2rate.json", partial(search, ours, files.dev, GRID)
        )
        plain = partial(run_tfidf, files.train)
        plain_grid = remembered(
            folder / f"{task}-tfidf.json", partial(search, plain, files.dev, TFIDF_GRID)
        )
        best = choose(their_grid)
        runs = {
            PLAIN: (plain, choose(plain_grid)),
            "fastText": (theirs, best),
            "w2rate, fastText's epochs": (ours, choose(our_grid, best["epochs"])),
            "w2rate": (ours, choose(our_grid)),
            "w2rate, defaults": (ours, {}),
            "w2rate, n-grams": (partial(base, min_n=2, max_n=5), {}),
        }
        if pretrained is not None:
            started = partial(base, pretrained=pretrained)
            runs["w2rate, defaults, pretrained"] = (started, {})
            runs["w2rate, defaults, pretrained + chains"] = (partial(started, chains=True), {})
        for name, (run, point) in runs.items():
            seeds = 1 if name == PLAIN else args.seeds  # it draws nothing
            figures = measure(partial(run, **point), files.test, seeds)
            rows.append([task, name, ", ".join(f"{k} {v}" for k, v in point.items()), *figures])
            cells[name].append(figures)
    print_table(["Task", "Model", "Chosen", "Accuracy", "Deviation", "Wall s", "CPU s"], rows)
    for title, at in (("Accuracy, %", 0), ("Seconds", 2)):
        table = ([name, *(figures[at] for figures in row)] for name, row in cells.items())
        print_table([title, *args.tasks], table)


if __name__ == "__main__":
    main()
