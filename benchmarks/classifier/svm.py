"""TextClassifier on raw text, with one set of settings, beside a tuned TF-IDF SVM and fastText.

  accuracy  three sets, beside a linear SVM of words and characters that is tuned for each
  speed     one fit of each from strings in memory, on one thread; needs an idle machine
  labels    GoEmotions, with several labels a text
  small     Banking77 in a file of fastText's quantised size
  vectors   from 500 labelled texts and from all, with and without --vectors

The peers' settings and all thresholds are chosen on dev. The peers' choices are kept, so only the
first run pays for them: delete CACHE/classifier to choose again.
"""

import os
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.classifier import peers as peers
from benchmarks.classifier.sets import MULTIPLE, SINGLE, best_threshold, indicator, load
from benchmarks.common import parser, print_table, remembered, timed
from w2rate import TextClassifier

RECOMMENDED = {"tokenizer": "text", "min_n": 2, "max_n": 5}
WORDS = {"tokenizer": "text"}
SMALL_FEATURES = 4800


def ours(settings: dict[str, Any], **more: Any) -> TextClassifier:
    return TextClassifier(workers=1, progress=False, **settings, **more)


def percent(scores: Any) -> str:
    spread = f" ± {100 * np.std(scores):.1f}" if np.size(scores) > 1 else ""
    return f"{100 * np.mean(scores):.1f}{spread}"


def kept(args: Namespace, name: str, work: Any) -> Any:
    return remembered(args.cache / "classifier" / f"{name}.json", work)


def best(grid: list[Any]) -> Any:
    return max(grid, key=lambda entry: entry[1])[0]


def tuned_svm(args: Namespace, name: str, task: Any) -> Any:
    script = "unsegmented" if name == "Chinese" else "spaced"
    search = partial(peers.svm_grid, task.train, task.dev, script)
    return peers.svm(**best(kept(args, f"{SINGLE[name]}-svm", search)))


def calibration_error(model: TextClassifier, texts: list[str], labels: list[str]) -> float:
    """The mean gap between confidence and accuracy, over ten groups of equal size."""
    chances = model.predict_proba(texts)
    top, right = chances.max(axis=1), model.classes_[chances.argmax(axis=1)] == labels
    return float(
        np.mean([abs(gaps.mean()) for gaps in np.array_split((top - right)[top.argsort()], 10)])
    )


def accuracy(args: Namespace) -> None:
    columns = []
    for name in SINGLE:
        task = load(name, args.data)
        column = [percent(tuned_svm(args, name, task).fit(*task.final).score(*task.test))]
        for settings in (WORDS, RECOMMENDED):
            models = [ours(settings, seed=seed).fit(*task.final) for seed in args.seeds]
            column.append(percent([model.score(*task.test) for model in models]))
        columns.append([*column, percent(calibration_error(models[0], *task.test))])
    rows = "TF-IDF and SVM", "w2rate, no n-grams", "w2rate, recommended", "its calibration error"
    print_table(["Accuracy, %", *SINGLE], zip(rows, *columns, strict=True))


def speed(args: Namespace) -> None:
    """The two take turns, and each keeps its fastest round."""
    rows = []
    for name in SINGLE:
        task = load(name, args.data)
        fits = [
            partial(it.fit, *task.final) for it in (tuned_svm(args, name, task), ours(RECOMMENDED))
        ]
        rounds = [[timed(fit)[1] for fit in fits] for _ in range(args.rounds)]
        for clock in ("wall", "cpu"):
            theirs, own = np.min([[times[clock] for times in pair] for pair in rounds], axis=0)
            rows.append([name, clock, f"{theirs:.2f}", f"{own:.2f}", f"{theirs / own:.1f}"])
    print_table(["Set", "Clock", "SVM, s", "w2rate, s", "Times as fast"], rows)


def labels(args: Namespace) -> None:
    train, dev, _, test = load(MULTIPLE, args.data)
    run = partial(peers.apart, peers.fasttext_labels, train, dev)
    grid = kept(args, "goemotions-fasttext", lambda: [(p, *run(**p)) for p in peers.LABELS_GRID])
    plain = kept(args, "goemotions-tfidf", partial(peers.tfidf_labels, train, dev, test))
    rows = [
        ["TF-IDF", percent(plain["test"]), plain["chosen"]],
        ["fastText, one-vs-all", percent(run(test, **best(grid))[1]), best(grid)],
    ]
    for name, settings in (("no n-grams", WORDS), ("recommended", RECOMMENDED)):
        scores = []
        for seed in args.seeds:
            model = ours(settings, seed=seed).fit(*train)
            truth, untuned = indicator(dev.labels, model.classes_), model.score(*test)
            model.threshold = best_threshold(model.predict_proba(dev.texts), truth)[1]
            scores.append(model.score(*test))
        chosen = f"threshold {model.threshold:.2f}; at 0.5, {percent(untuned)}"
        rows.append([f"w2rate, {name}", percent(scores), chosen])
    print_table([MULTIPLE, "Micro-F1, %", "Chosen"], rows)


def small(args: Namespace) -> None:
    train, dev, final, test = load("Banking77", args.data)
    run = partial(peers.apart, peers.fasttext_quantised)
    grid = kept(
        args, "banking77-fasttext", lambda: [(p, *run(train, dev, **p)) for p in peers.SMALL_GRID]
    )
    found = {}
    for point in (best([entry for entry in grid if not entry[0]["maxn"]]), best(grid)):
        runs = [run(final, test, **point, seed=seed) for seed in args.seeds]
        found[f"fastText, quantised: {point}"] = runs
    for seed in args.seeds:
        whole = ours(RECOMMENDED, seed=seed).fit(*final)
        pruned = ours(RECOMMENDED, seed=seed, max_features=SMALL_FEATURES).fit(*final)
        for name, model in {
            "recommended": whole,
            "compact()": whole.compact(),
            f"compact({SMALL_FEATURES})": whole.compact(SMALL_FEATURES),
            f"max_features={SMALL_FEATURES}, compact()": pruned.compact(),
        }.items():
            with tempfile.TemporaryDirectory() as folder:
                model.save(path := Path(folder, "model"))
                score = TextClassifier.load(path, "r").score(*test)
                found.setdefault(f"w2rate, {name}", []).append((score, path.stat().st_size))
    rows = (
        [name, percent([r[0] for r in runs]), f"{max(r[1] for r in runs):,}"]
        for name, runs in found.items()
    )
    print_table(["Banking77", "Accuracy, %", "Bytes"], rows)


def vectors(args: Namespace) -> None:
    if args.vectors is None:
        return
    starts = {"none": {}, "given": {"pretrained": args.vectors}}
    starts["given, frozen"] = starts["given"] | {"freeze": True}
    sets = [
        (name, load(name, args.data), count) for name in list(SINGLE)[:2] for count in (500, None)
    ]
    rows = []
    for design, settings in (("no n-grams", WORDS), ("recommended", RECOMMENDED)):
        for start, more in starts.items():
            model = ours(settings, **more)
            scores = (
                model.fit(*(it[:n] for it in task.final)).score(*task.test) for _, task, n in sets
            )
            rows.append([design, start, *map(percent, scores)])
    print_table(["Settings", "Vectors", *(f"{name}, {n or 'all'}" for name, _, n in sets)], rows)


SECTIONS = {section.__name__: section for section in (accuracy, speed, labels, small, vectors)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    options.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options.add_argument("--rounds", type=int, default=3)
    options.add_argument("--vectors", type=Path, help="English word vectors in lower case")
    args = options.parse_args()
    # fastText leaves most of its table as malloc gave it. With this, glibc gives zeros.
    os.environ["MALLOC_PERTURB_"] = "255"
    with threadpool_limits(1):
        for section in args.sections:
            SECTIONS[section](args)


if __name__ == "__main__":
    main()
