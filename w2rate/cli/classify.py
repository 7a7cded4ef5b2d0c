"""`w2rate classify`, with its own commands `train`, `predict` and `test`."""

import argparse
import itertools
import json
import sys
from dataclasses import fields
from typing import Any

import numpy as np

from ..classifier.estimator import TextClassifier
from ..classifier.labels import PREFIX, split_labels
from ..classifier.settings import (
    ClassifierSettings,
    SpeltWeights,
    checked_prefix,
    checked_threshold,
)
from .common import options
from .common.files import add_reading, check_output, column_name, lines_of, output_path, source_of
from .common.terminal import note, progress_log, to_json, visible
from .train import SETTING_HELP, add_settings

_HELP = SETTING_HELP | {
    "vector_size": "numbers in a word's or bigram's vector (default: by the number of classes)",
    "epochs": "passes over the file (default: 5, and more for a small one)",
    "alpha": "the first learning rate (default: by the data)",
    "dropout": "the share of words and bigrams left out of each step (default: 0.3)",
    "bigrams": "use pairs of adjacent words (default: on)",
    "bucket": "hash buckets for bigrams and n-grams; only those in use take a row",
    "min_n": "the shortest character n-gram; 2 suits most text (default: none)",
    "max_n": "the longest character n-gram; 5 suits most text",
    "tfidf": "weigh features by TF-IDF, and learn with a margin (default: with n-grams)",
    "max_features": "keep the N words, bigrams and n-grams that matter most, and train again",
    "multi_label": "give each label a probability of its own (default: off)",
    "threshold": "the probability at which a multi-label classifier gives a label",
    "topn": "the most labels a line (default: 1, or if multi-label, all that reach the threshold)",
    "freeze": "keep the pretrained vectors as they are",
    "weight_column": "the column that holds each document's weight, beside --label-column",
    "label_prefix": f"what a label begins with (default: {PREFIX}, or the saved model's)",
    "chains": "also use the sentence features of the pretrained model's chains",
    "label_column": "the column that holds the labels, beside --column",
    "tokenizer": "whitespace or text (default: the pretrained model's, or else whitespace)",
}
_SETTINGS = {f.name: f.type for f in fields(ClassifierSettings)}
del _SETTINGS["progress"], _SETTINGS["class_weight"]
_CHANCES_AT_ONCE = 1 << 20
_READING = ("encoding", "errors", "column", "label_column", "weight_column")
_LABELLED = f"lines such as '{PREFIX}sport the match was lost', or a table, or -"


class _Default(int):
    """A number that can be told from the same one on the command line."""


_ONE = _Default(1)


def add_commands(commands: Any) -> None:
    text = "Train and use a supervised text classifier."
    examples = (
        "w2rate classify train train.txt -o topics.w2r --tokenizer text --min-n 2 --max-n 5",
        "w2rate classify predict topics.w2r new.txt",
        "w2rate classify test topics.w2r test.txt",
    )
    actions = commands.add_parser(
        "classify", help=text, description=text, epilog="\n  ".join(["examples:", *examples])
    ).add_subparsers(title="commands", metavar="COMMAND", required=True)

    parser = options.add_command(actions, train, examples[0])
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", help=_LABELLED)
    add("-o", "--output", metavar="MODEL", required=True, help="where to save the classifier")
    add(
        "--pretrained",
        metavar="FILE",
        help="a w2rate, word2vec, GloVe or fastText file to start from",
    )
    add(
        "--class-weight",
        metavar="WEIGHTS",
        type=_class_weight,
        help="""balanced, or JSON such as '{"spam": 5}'""",
    )
    options.add_quiet(parser)
    add_settings(parser.add_argument_group("settings"), _SETTINGS, _HELP)

    parser = options.add_command(actions, predict, examples[1])
    options.add_model(parser)
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", help="a document a line, or -")
    add("-n", "--topn", metavar="N", type=options.count, default=_ONE, help=_HELP["topn"])
    _add_answering(parser)
    add_reading(parser)
    options.add_json(parser, "print a line of JSON for each document, with probabilities")

    parser = options.add_command(actions, test, examples[2])
    options.add_model(parser)
    parser.add_argument("files", metavar="FILE", nargs="+", help=_LABELLED)
    add_reading(parser)
    parser.add_argument("--label-column", type=column_name, help=_HELP["label_column"])
    parser.add_argument("--weight-column", type=column_name, help=_HELP["weight_column"])
    _add_answering(parser)
    options.add_json(parser, "print JSON")


def _add_answering(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, {name: _SETTINGS[name] for name in ("threshold", "label_prefix")}, _HELP)


def _class_weight(text: str) -> Any:
    try:
        return text if text == "balanced" else json.loads(text, object_hook=SpeltWeights)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"""{text!r} is neither balanced nor JSON such as '{{"spam": 5}}'"""
        ) from None


def _loaded(args: argparse.Namespace) -> tuple[TextClassifier, bool]:
    """The classifier with the flags that change its answers, and whether it is multi-label."""
    model = TextClassifier.load(args.model, mmap="r")
    multi_label = model._require_fitted().network.independent
    if args.threshold is not None:
        if not multi_label:
            raise ValueError("--threshold needs a classifier that was trained with --multi-label")
        model.threshold = checked_threshold(args.threshold)
    if args.label_prefix is not None:
        model.label_prefix = checked_prefix(args.label_prefix)
    return model, multi_label


def train(args: argparse.Namespace) -> None:
    """Train a classifier on a file of labelled lines."""
    check_output(args.output, *args.files, args.pretrained, binary=True)
    given = {name: getattr(args, name) for name in _SETTINGS if getattr(args, name) is not None}
    progress = False if args.quiet else None
    given["class_weight"] = args.class_weight
    model = TextClassifier(**given, pretrained=args.pretrained, progress=progress)
    with progress_log(args.quiet):
        model.fit(source_of(*args.files))
    with output_path(args.output) as path:
        model.save(path)
    if not args.quiet:
        note(f"saved a classifier of {len(model.classes_):,} classes to {args.output}")


def predict(args: argparse.Namespace) -> None:
    """Print the likeliest labels of each line, blank ones too. Labels in the file are ignored."""
    model, multi_label = _loaded(args)
    classes, prefix = model.classes_.tolist(), model.label_prefix
    names = [visible(f"{prefix}{label}") for label in classes]
    least = model.threshold if multi_label else 0
    most = None if multi_label and args.topn is _ONE else args.topn
    step = max(1, _CHANCES_AT_ONCE // len(classes))
    for lines in lines_of(args.files, args.encoding, args.errors, args.column):
        texts = [split_labels(line, prefix)[1] if isinstance(line, str) else line for line in lines]
        parts = (model.predict_proba(texts[at : at + step]) for at in range(0, len(texts), step))
        for chances in itertools.chain.from_iterable(parts):
            best = np.argsort(-chances, kind="stable")[:most]
            best = best[chances[best] >= least]
            if args.json:
                labels = [classes[k] for k in best]
                print(to_json({"labels": labels, "probabilities": chances[best].tolist()}))
            else:
                print(" ".join(names[k] for k in best))
        sys.stdout.flush()  # the writer of a pipe may be waiting for these answers


def test(args: argparse.Namespace) -> None:
    """Print the accuracy on labelled lines, or a multi-label classifier's micro-averaged F1."""
    reading = {name: getattr(args, name) for name in _READING}
    model, multi_label = _loaded(args)
    score = model.set_params(**reading).score(source_of(*args.files))
    name = "micro_f1" if multi_label else "accuracy"
    print(to_json({name: score}) if args.json else f"{name} {score:.4f}")
