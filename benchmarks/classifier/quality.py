"""TextClassifier at its defaults, beside the plain methods tuned for each set.

  accuracy  six sets, beside a linear SVM of words and characters
  tiny      the same sets, from a few of their examples
  labels    GoEmotions, with several labels a text
  classes   thousands of classes, beside the nearest centroid
  teacher   with all-MiniLM-L6-v2 as teacher
  vectors   starting from a Word2Rate of the news corpus
  small     Banking77 in a file of fastText's quantised size
  speed     one fit of each from strings in memory, on one thread; needs an idle machine

The peers' settings are chosen on dev. Their results are kept, so only the first run pays for them:
delete CACHE/classifier to measure them again.
"""

import os
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.classifier import peers
from benchmarks.classifier.sets import (
    MULTIPLE,
    SENTEVAL,
    SINGLE,
    Split,
    Task,
    abstracts,
    load,
    made_up,
)
from benchmarks.common import corpus_path, parser, print_table, remembered, timed
from w2rate import TextClassifier, Word2Rate

SETS = [*SINGLE, *SENTEVAL[:3]]
AS_FASTTEXT = {"tfidf": False, "max_n": 0}
TINY, DRAWS, FEW = (40, 200), 4, 500
SMALL_FEATURES = 4800
SVM = "TF-IDF and SVM"


def ours(**settings: Any) -> TextClassifier:
    return TextClassifier(workers=1, progress=False, **settings)


def percent(scores: Any) -> str:
    spread = f" ± {100 * np.std(scores):.1f}" if np.size(scores) > 1 else ""
    return f"{100 * np.mean(scores):.1f}{spread}"


def kept(args: Namespace, name: str, work: Any) -> Any:
    return remembered(args.cache / "classifier" / f"{name}.json", work)


def best(grid: list[Any]) -> Any:
    return max(grid, key=lambda entry: entry[1])[0]


def svm_settings(args: Namespace, name: str, task: Task, count: int | None = None) -> Any:
    script = "unsegmented" if name.startswith("Chinese") else "spaced"
    search = partial(peers.tuned_svm, task.train.first(count), task.dev, script)
    return kept(args, f"{name}-{count}-svm-settings", search)


def svm_score(args: Namespace, name: str, task: Task, count: int | None = None) -> float:
    """From the first `count` examples, or from all."""
    model = peers.svm(**svm_settings(args, name, task, count))
    examples = task.train.first(count) if count else task.final
    return kept(args, f"{name}-{count}-svm-score", lambda: model.fit(*examples).score(*task.test))


def calibration_error(model: TextClassifier, texts: list[str], labels: list[str]) -> float:
    """The mean gap between confidence and accuracy, over ten groups of equal size."""
    chances = model.predict_proba(texts)
    top, right = chances.max(axis=1), model.classes_[chances.argmax(axis=1)] == labels
    return float(
        np.mean([abs(gaps.mean()) for gaps in np.array_split((top - right)[top.argsort()], 10)])
    )


def accuracy(args: Namespace) -> None:
    columns = []
    for name in SETS:
        task = load(name, args.data)
        column = [percent(svm_score(args, name, task))]
        for settings in (AS_FASTTEXT, {}):
            models = [ours(**settings, seed=seed).fit(*task.final) for seed in args.seeds]
            column.append(percent([model.score(*task.test) for model in models]))
        columns.append([*column, percent(calibration_error(models[0], *task.test))])
    rows = SVM, "`tfidf=False, max_n=0`", "`TextClassifier()`", "its calibration error"
    print_table(["Accuracy, %", *SETS], zip(rows, *columns, strict=True))


def tiny(args: Namespace) -> None:
    """One draw of so few examples moves a score by several points, so each is a mean."""
    columns = []
    for name in SETS:
        task, column = load(name, args.data), []
        for count in TINY:
            scores = []
            for draw in range(DRAWS):
                train = Split(*(part[draw * count :][:count] for part in task.train))
                key = f"{name}-draw{draw}" if draw else name
                theirs = svm_score(args, key, task._replace(train=train), count)
                scores.append((theirs, ours().fit(*train).score(*task.test)))
            column += map(percent, np.mean(scores, axis=0))
        columns.append(column)
    rows = [f"{count} examples: {model}" for count in TINY for model in (SVM, "`TextClassifier()`")]
    print_table(["Accuracy, %", *SETS], zip(rows, *columns, strict=True))


def speed(args: Namespace) -> None:
    """The two take turns, and each keeps its fastest round."""
    rows = []
    for name in SINGLE:
        task = load(name, args.data)
        models = peers.svm(**svm_settings(args, name, task)), ours()
        fits = [partial(model.fit, *task.final) for model in models]
        rounds = [[timed(fit)[1] for fit in fits] for _ in range(args.rounds)]
        for clock in ("wall", "cpu"):
            theirs, own = np.min([[times[clock] for times in pair] for pair in rounds], axis=0)
            rows.append([name, clock, f"{theirs:.2f}", f"{own:.2f}", f"{theirs / own:.1f}"])
    print_table(["Set", "Clock", "SVM, s", "w2rate, s", "Times as fast"], rows)


def labels(args: Namespace) -> None:
    train, dev, _, test = load(MULTIPLE, args.data)
    plain = kept(args, "goemotions-tfidf", partial(peers.tfidf_labels, train, dev, test))
    rows = [[f"TF-IDF: {plain['chosen']}", percent(plain["test"]), ""]]
    if args.fasttext:
        from benchmarks.classifier import fasttext_runs as theirs

        run = partial(theirs.apart, theirs.fasttext_labels, train, dev)
        grid = kept(
            args, "goemotions-fasttext", lambda: [(p, *run(**p)) for p in theirs.LABELS_GRID]
        )
        rows.append([f"fastText: {best(grid)}", percent(run(test, **best(grid))[1]), ""])
    models = [ours(seed=seed).fit(*train) for seed in args.seeds]
    for threshold in (None, 0.5):
        scores = [model.set_params(threshold=threshold).score(*test) for model in models]
        bare = [model.predict(test.texts).count([]) / len(test.texts) for model in models]
        name = f"threshold={threshold}: {[round(model.threshold_, 2) for model in models]}"
        rows.append([name, percent(scores), percent(bare)])
    print_table([MULTIPLE, "Micro-F1, %", "Texts with no label, %"], rows)


def classes(args: Namespace) -> None:
    rows = []
    for name, (train, test) in {
        "made-up": made_up(10_000),
        "SciFact": abstracts(args.data),
    }.items():
        vectorizers = {"words": TfidfVectorizer(sublinear_tf=True), "all": peers.tfidf((2, 5))}
        plain = [
            kept(args, f"{name}-centroid-{kind}", partial(peers.nearest_centroid, train, test, it))
            for kind, it in vectorizers.items()
        ]
        models = [ours(vector_size=size).fit(*train) for size in (None, 16)]
        scores = map(percent, [*plain, *(model.score(*test) for model in models)])
        rows.append([name, len(models[0].classes_), len(train.texts), *scores])
    header = (
        "Centroid of words",
        "With bigrams and n-grams",
        "`TextClassifier()`",
        "`vector_size=16`",
    )
    print_table(["Accuracy, %", "Classes", "Texts", *header], rows)


def head_score(encode: Any, task: Task, count: int | None) -> float:
    """A logistic regression on the teacher's vectors, with C chosen on dev."""

    def score(C: float, known: Any, asked: Any) -> float:
        model = LogisticRegression(C=C, max_iter=200).fit(normalize(encode(known[0])), known[1])
        return float(model.score(normalize(encode(asked[0])), asked[1]))

    C = max((3, 30, 300), key=lambda C: score(C, task.train.first(count), task.dev))
    return score(C, task.train.first(count) if count else task.final, task.test)


def teacher(args: Namespace) -> None:
    from benchmarks.documents.pretrained import Kept, minilm

    encode, columns = Kept(minilm, args.cache), {}
    for name in list(SINGLE)[:2]:
        task = load(name, args.data)
        for count in (FEW, None):
            known = task.train.first(count) if count else task.final
            plain = ours().fit(*known)
            models = [plain, ours(teacher=encode).fit(*known)]
            if count:
                more = task.train.texts[count:]
                chances = plain.predict_proba(more)
                guesses = plain.classes_[chances.argmax(axis=1)].tolist()
                weights = np.append(np.ones(count), chances.max(axis=1))
                models.append(ours().fit(known.texts + more, known.labels + guesses, weights))
                models.append(ours(teacher=encode).fit(*known, unlabelled=more))
            theirs = kept(args, f"{name}-{count}-head", partial(head_score, encode, task, count))
            scores = [svm_score(args, name, task, count), theirs]
            scores += [model.score(*task.test) for model in models]
            columns[f"{name}, {count or 'all'}"] = [*map(percent, scores), "", ""][:6]
    rows = [SVM, "The teacher and a logistic regression", "`TextClassifier()`", "`teacher=`"]
    rows += ["No teacher, and its own guesses at the unlabelled", "`teacher=` and `unlabelled=`"]
    print_table(["Accuracy, %", *columns], zip(rows, *columns.values(), strict=True))


def fasttext_small(args: Namespace, task: Task) -> dict[str, Any]:
    from benchmarks.classifier import fasttext_runs as theirs

    run = partial(theirs.apart, theirs.fasttext_quantised)
    on_dev = partial(run, task.train, task.dev)
    grid = kept(args, "banking77-fasttext", lambda: [(p, *on_dev(**p)) for p in theirs.SMALL_GRID])
    return {
        f"fastText: {point}": [run(task.final, task.test, **point, seed=s) for s in args.seeds]
        for point in (best([entry for entry in grid if not entry[0]["maxn"]]), best(grid))
    }


def small(args: Namespace) -> None:
    _, _, final, test = task = load("Banking77", args.data)
    found = fasttext_small(args, task) if args.fasttext else {}
    for seed in args.seeds:
        whole = ours(seed=seed).fit(*final)
        pruned = ours(seed=seed, max_features=SMALL_FEATURES).fit(*final)
        for name, model in {
            "defaults": whole,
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
    model = Word2Rate(corpus_path(args.data, args.cache, "news"), workers=1, progress=False).train()
    starts = {
        "`TextClassifier()`": {},
        "`pretrained=`": {"pretrained": model},
        "and `chains=True`": {"pretrained": model, "chains": True},
    }
    tasks = {name: load(name, args.data) for name in SETS if name != "Chinese"}
    rows = []
    for count in (FEW, None):
        for start, settings in starts.items():
            fits = ((ours(**settings).fit(*it.final.first(count)), it) for it in tasks.values())
            rows.append([count or "All", start, *(percent(a.score(*b.test)) for a, b in fits)])
    print_table(["Labels", "Accuracy, %", *tasks], rows)


SECTIONS = {
    section.__name__: section
    for section in (accuracy, tiny, labels, classes, teacher, vectors, small, speed)
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    options.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options.add_argument("--rounds", type=int, default=3)
    options.add_argument("--fasttext", action="store_true", help="add its rows to labels and small")
    args = options.parse_args()
    # fastText leaves most of its table as malloc gave it. With this, glibc gives zeros.
    os.environ["MALLOC_PERTURB_"] = "255"
    with threadpool_limits(1):
        for section in args.sections:
            SECTIONS[section](args)


if __name__ == "__main__":
    main()
