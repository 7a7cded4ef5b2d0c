"""`w2rate evaluate`."""

import argparse
import os
from dataclasses import asdict
from statistics import fmean
from typing import Any

from ..vectors.keyed import KeyedVectors
from .common import options
from .common.files import STANDARD, check_output, load_word2rate, output_stream
from .common.terminal import print_table, to_json

Scores = dict[str, dict[str, Any]]


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        evaluate,
        "w2rate evaluate news.w2r --data SentEval/data --tasks TREC SST2 -o scores.json",
        "w2rate evaluate news.w2r --pairs simlex999.txt --analogies questions-words.txt",
    )
    options.add_model(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="also write the scores as JSON")
    options.add_json(parser)
    options.add_quiet(parser)

    add = parser.add_argument_group("sentence tasks (these need scikit-learn)").add_argument
    add("--data", metavar="DIR", help="the folder with SentEval's downstream/ and probing/")
    add("--tasks", metavar="NAME", nargs="+", help="downstream (default), probing, all, or names")
    add("--quick", action="store_true", help="cross-validate with 5 folds, not 10")
    add("--standardize", action="store_true", help="scale each feature first")
    add("--workers", metavar="N", type=int, help="processes (default: every CPU)")
    options.add_pooling(parser)

    add = parser.add_argument_group("word tasks").add_argument
    files: dict[str, Any] = {"metavar": "FILE", "nargs": "+", "action": "extend", "default": []}
    add("--pairs", help="lines of word, word, similarity", **files)
    add("--delimiter", default="\t", help="between the fields of --pairs (default: a tab)")
    add("--analogies", help="in the form of word2vec's questions-words.txt", **files)
    options.add_encoding(parser)


def evaluate(args: argparse.Namespace) -> None:
    """Score a model on SentEval's tasks, on word pairs and on analogies.

    Scores are accuracies in percent, or correlations times 100. The JSON has tasks by name, and
    pairs and analogies by file.
    """
    if not (args.data or args.pairs or args.analogies):
        raise ValueError("nothing to evaluate on: give --data, --pairs or --analogies")
    if not args.data and (args.tasks or args.quick or args.standardize or args.pooling):
        raise ValueError("--tasks, --quick, --standardize and --pooling need --data DIR")
    if args.output:
        tasks = [os.path.join(args.data, name) for name in ("downstream", "probing") if args.data]
        check_output(args.output, args.model, *args.pairs, *args.analogies, *tasks)
    vectors = KeyedVectors.load(args.model)
    # The quick ones go first, so that a mistake in them does not waste the slow ones.
    scores = {
        "pairs": {path: _pairs(vectors, path, args) for path in args.pairs},
        "analogies": {path: _analogies(vectors, path, args) for path in args.analogies},
        "tasks": _tasks(args) if args.data else {},
    }
    if args.output not in (None, STANDARD):
        with output_stream(args.output) as output:
            output.write(to_json(scores).encode() + b"\n")
    if args.json or args.output == STANDARD:
        print(to_json(scores))
    else:
        _print_scores(**scores)


def _pairs(vectors: KeyedVectors, path: str, args: argparse.Namespace) -> dict[str, float]:
    pearson, spearman, unknown = vectors.evaluate_word_pairs(path, args.delimiter, args.encoding)
    return {"spearman": 100 * spearman[0], "pearson": 100 * pearson[0], "unknown_percent": unknown}


def _analogies(vectors: KeyedVectors, path: str, args: argparse.Namespace) -> dict[str, float]:
    accuracy, sections = vectors.evaluate_word_analogies(path, encoding=args.encoding)
    asked = len(sections[-1]["correct"]) + len(sections[-1]["incorrect"])
    if not asked:
        raise ValueError(f"no analogy in {path} has all four words in the vocabulary")
    return {"accuracy": 100 * accuracy, "questions": asked}


def _tasks(args: argparse.Namespace) -> Scores:
    from .. import evaluation  # needs scikit-learn

    results = evaluation.evaluate(
        load_word2rate(args.model, "--data"),
        os.path.expanduser(args.data),
        args.tasks or "downstream",
        quick=args.quick,
        standardize=args.standardize,
        pooling=args.pooling,
        workers=args.workers,
        progress=False if args.quiet else None,
    )
    return {name: asdict(result) for name, result in results.items()}


def _print_scores(pairs: Scores, analogies: Scores, tasks: Scores) -> None:
    rows = [("task", "score", "notes")]
    for name, task in tasks.items():
        notes = [f"dev {task['dev']:.1f}", f"{task['test_size']:,} examples"]
        notes += [f"{metric} {value:.3g}" for metric, value in task["metrics"].items()]
        rows.append((name, f"{task['score']:.1f}", ", ".join(notes)))
    if len(tasks) > 1:
        mean = fmean(task["score"] for task in tasks.values())
        rows.append(("mean", f"{mean:.1f}", f"of the {len(tasks)} tasks above"))
    for path, score in pairs.items():
        remark = f"Spearman; {score['unknown_percent']:.1f}% of pairs skipped as unknown"
        rows.append((path, f"{score['spearman']:.1f}", remark))
    for path, score in analogies.items():
        remark = f"accuracy on the {score['questions']:,} questions with known words"
        rows.append((path, f"{score['accuracy']:.1f}", remark))
    print_table(rows, "<><")
