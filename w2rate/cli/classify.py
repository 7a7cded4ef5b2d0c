"""`w2rate classify`, with its own commands `train`, `predict` and `test`."""

import argparse
import itertools
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from ..classifier.estimator import TextClassifier
from ..classifier.lines import PREFIX, split_labels
from ..classifier.settings import (
    ClassifierSettings,
    SpeltWeights,
    checked_prefix,
    checked_threshold,
)
from ..tables.files import names_a_table
from ..teachers.options import add_teacher_options, teacher_of
from .common import options
from .common.files import (
    STANDARD,
    add_reading,
    check_output,
    column_name,
    lines_of,
    output_path,
    source_of,
)
from .common.terminal import note, progress_log, to_json, visible
from .train import SETTING_HELP, add_settings

_HELP = SETTING_HELP | {
    "vector_size": "the most numbers for a feature (default: a score for each class)",
    "epochs": "passes over the file (default: 5, and more for a small one)",
    "alpha": "the first learning rate (default: by the data)",
    "dropout": "the share of features left out of each step (default: 0.3)",
    "bigrams": "use pairs of adjacent words (default: on)",
    "bucket": "hash buckets for bigrams and n-grams; only those in use take a row",
    "min_n": "the shortest character n-gram (default: 2)",
    "max_n": "the longest character n-gram, or 0 for none (default: 5, and none for ids)",
    "tfidf": "weigh features by TF-IDF, and learn with a margin (default: on)",
    "max_features": "keep the N words, bigrams and n-grams that matter most, and train again",
    "multi_label": "give each label a probability of its own (default: if the column holds lists)",
    "threshold": "the probability at which one of several labels is given (default: fitted)",
    "topn": "the most labels a line (default: 1, or if multi-label, all that are given)",
    "freeze": "keep the pretrained vectors as they are",
    "weight_column": "the column that holds each document's weight, beside --label-column",
    "label_prefix": f"what a label begins with (default: {PREFIX}, or the saved model's)",
    "chains": "also use the sentence features of the pretrained model's chains",
    "label_column": "the column that holds the labels, beside --column",
    "tokenizer": "text, whitespace or commas (default: the pretrained model's, or by the text)",
}
_SETTINGS = {f.name: f.type for f in fields(ClassifierSettings)}
del _SETTINGS["progress"], _SETTINGS["class_weight"]
_CHANCES_AT_ONCE = 1 << 20
_LABELLED = f"lines such as '{PREFIX}sport the match was lost', or a table, or -"
_UNLABELLED = "a document a line, or a table with the column of training (default: -)"


class _Default(int):
    """A number that can be told from the same one on the command line."""


_ONE = _Default(1)


def add_commands(commands: Any) -> None:
    text = "Train and use a supervised text classifier."
    examples = (
        "w2rate classify train train.txt -o topics.w2r",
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
    add_teacher_options(parser)
    add("--unlabelled", metavar="FILE", nargs="+", help="documents for the teacher to help label")
    options.add_quiet(parser)
    add_settings(parser.add_argument_group("settings"), _SETTINGS, _HELP)

    parser = options.add_command(actions, predict, examples[1])
    options.add_model(parser)
    add = parser.add_argument
    add("files", metavar="FILE", nargs="*", default=[STANDARD], help=_UNLABELLED)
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
    model = TextClassifier.load(args.model)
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
    teacher_file = args.teacher and args.teacher.rpartition(":")[0]
    others = args.pretrained, teacher_file, args.teacher_cache, *(args.unlabelled or ())
    check_output(args.output, *args.files, *filter(None, others), binary=True)
    given = {name: getattr(args, name) for name in _SETTINGS if getattr(args, name) is not None}
    progress = False if args.quiet else None
    given["class_weight"] = args.class_weight
    teacher = teacher_of(args, args.output)
    model = TextClassifier(**given, pretrained=args.pretrained, teacher=teacher, progress=progress)
    more = None
    if args.unlabelled:
        source_of(*args.files, *args.unlabelled)  # which refuses standard input twice
        more = [text for batch in _documents(args.unlabelled, model, None) for text in batch]
    with progress_log(args.quiet):
        model.fit(source_of(*args.files), unlabelled=more)
    with output_path(args.output) as path:
        model.save(path)
    if not args.quiet:
        note(f"saved a classifier of {len(model.classes_):,} classes to {args.output}")


def predict(args: argparse.Namespace) -> None:
    """Print the likeliest labels of each line, blank ones too. Labels in the file are ignored."""
    model, multi_label = _loaded(args)
    classes, prefix = model.classes_.tolist(), model.label_prefix
    names = [visible(f"{prefix}{label}") for label in classes]
    most = None if multi_label and args.topn is _ONE else args.topn
    step = max(1, _CHANCES_AT_ONCE // len(classes))
    model.set_params(encoding=args.encoding, errors=args.errors)
    for texts in _documents(args.files, model, args.column):
        parts = (model.predict_proba(texts[at : at + step]) for at in range(0, len(texts), step))
        for chances in itertools.chain.from_iterable(parts):
            best = np.argsort(-chances, kind="stable")[:most]
            if multi_label:
                best = best[model._cutoffs().marks(chances[None])[0, best]]
            if args.json:
                labels = [classes[k] for k in best]
                print(to_json({"labels": labels, "probabilities": chances[best].tolist()}))
            else:
                print(" ".join(names[k] for k in best))
        sys.stdout.flush()  # the writer of a pipe may be waiting for these answers


def _documents(paths: list[str], model: TextClassifier, asked: Any) -> Iterator[list[Any]]:
    """In batches, and without labels. A table's column is the one `asked` for, or the model's."""
    source_of(*paths)  # which refuses standard input twice
    for path in paths:
        column = model.column if asked is None and names_a_table(path) else asked
        for number, lines in enumerate(lines_of(path, model.encoding, model.errors, column)):
            if not number and column is None and lines and _names_column(lines[0], model.column):
                raise ValueError(
                    f"{path} seems to be a table: end its name as one, or to predict from it give "
                    f"--column {model.column}"
                )
            prefix = model.label_prefix
            yield [split_labels(it, prefix)[1] if isinstance(it, str) else it for it in lines]


def _names_column(line: str, column: Any) -> bool:
    """Whether the line is a header or a JSON record that has this column."""
    if not isinstance(column, str):
        return False
    cells = [cell.strip('"').casefold() for cell in re.split(r"[,;|\t]", line)]
    is_record = line.startswith(("{", "[{")) and json.dumps(column) in line
    return is_record or (len(cells) > 1 and column.casefold() in cells)


def test(args: argparse.Namespace) -> None:
    """Print the accuracy on labelled lines, or a multi-label classifier's micro-averaged F1."""
    names = "encoding", "errors", "column", "label_column", "weight_column"
    reading = {name: getattr(args, name) for name in names}
    model, multi_label = _loaded(args)
    if all(map(names_a_table, args.files)):
        saved = ("column", "label_column")
        reading |= {name: getattr(model, name) for name in saved if reading[name] is None}
    score = model.set_params(**reading).score(source_of(*args.files))
    name = "micro_f1" if multi_label else "accuracy"
    print(to_json({name: score}) if args.json else f"{name} {score:.4f}")
