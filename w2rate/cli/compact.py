"""The command `compact`."""

import argparse
import os
from typing import Any

from ..classifier.estimator import TextClassifier
from ..files.tensor_file import read_file
from ..training.lifecycle import Model
from .common import options
from .common.files import check_output, load_model, output_path
from .common.terminal import note


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        compact,
        "w2rate compact news.w2r -o small.w2r",
        "w2rate compact news.w2r -o small.w2r --max-words 20000",
    )
    options.add_model(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", required=True, help="the small model")
    add(
        "--max-words",
        type=options.count,
        metavar="N",
        help="keep only the N commonest words, or a classifier's N weightiest features",
    )
    options.add_quiet(parser)


def compact(args: argparse.Namespace) -> None:
    """Write a small copy of a model or a classifier, for queries only.

    Its tables are quantised, and what only training needs is left out. Keep the original if you
    may want to train it further.
    """
    check_output(args.output, args.model, binary=True)
    kind = read_file(args.model, only=()).kind
    model = (TextClassifier.load if kind == TextClassifier._KIND else load_model)(args.model)
    if not isinstance(model, Model):
        raise ValueError(f"{args.model} holds word vectors alone: compact the model that made them")
    small = model.compact(args.max_words)
    with output_path(args.output) as path:
        small.save(path)
        before, after = (os.path.getsize(os.path.expanduser(name)) for name in (args.model, path))
    if not args.quiet:
        note(f"wrote {args.output}: {after:,} bytes, {after / before:.0%} of {args.model}")
