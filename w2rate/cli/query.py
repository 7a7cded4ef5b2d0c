"""The commands that ask a model questions: `similar` and `info`."""

import argparse
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..classifier.estimator import TextClassifier
from ..files.tensor_file import read_file
from ..vectors.keyed import KeyedVectors
from .common import options
from .common.files import STANDARD, VECTOR_FILES, add_reading, lines_of, load_model, load_vectors
from .common.terminal import note, print_table, to_json

_EPOCHS_AT_EACH_END = 10


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        similar,
        "w2rate similar news.w2r paris tuesday",
        "w2rate similar news.w2r king --plus woman --minus man",
        "w2rate similar cc.en.300.bin.gz unseenword",
        "w2rate similar news.w2r - --json < words.txt",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help=VECTOR_FILES)
    add("words", metavar="WORD", nargs="+", help="a word, or - to read one from each input line")
    add("--plus", metavar="WORD", action="append", default=[], help="add this to each query")
    add("--minus", metavar="WORD", action="append", default=[], help="subtract this from each")
    add("-n", "--topn", metavar="N", type=options.count, default=10, help="(default: 10)")
    add_reading(parser)
    options.add_json(parser, "print a line of JSON for each word")

    parser = options.add_command(commands, info, "w2rate info news.w2r --json")
    options.add_model(parser)
    parser.add_argument("--verify", action="store_true", help="check every byte against its sum")
    options.add_json(parser)


def similar(args: argparse.Namespace) -> int:
    """List each word's nearest neighbours, by cosine.

    An unknown word is reported and skipped, and makes the exit code 1.
    """
    vectors = load_vectors(args.model)
    plus, minus = (list(map(vectors._from_text, words)) for words in (args.plus, args.minus))
    for word in plus + minus:
        vectors.get_vector(word)
    failed = False
    for word in map(vectors._from_text, _words(args)):
        try:
            found = vectors.most_similar([word, *plus], minus, topn=args.topn)
        except KeyError as error:
            note(f"error: {error}")
            failed = True
            continue
        if args.json:
            neighbours = [{"word": other, "cosine": cosine} for other, cosine in found]
            print(to_json({"word": word, "neighbours": neighbours}))
        else:
            print_table(
                [(str(word), str(other), f"{cosine:.3f}") for other, cosine in found], "<<>"
            )
    return int(failed)


def _words(args: argparse.Namespace) -> Iterator[str]:
    for word in args.words:
        if word != STANDARD:
            yield word
            continue
        sys.stdout.flush()
        for lines in lines_of(STANDARD, args.encoding, args.errors, args.column):
            yield from filter(None, (str(line).strip() for line in lines))
            sys.stdout.flush()  # the writer of a pipe may be waiting for these answers


def info(args: argparse.Namespace) -> None:
    """Describe a saved model: its size, settings and training."""
    stored = read_file(args.model, mmap="r", verify=args.verify)
    facts: dict[str, Any] = {"kind": stored.kind, "bytes": os.path.getsize(stored.path)}
    if stored.kind == TextClassifier._KIND:
        fitted = TextClassifier.load(args.model, "r")._require_fitted()
        facts |= {"words": len(fitted.vocabulary), "classes": fitted.classes.tolist()}
        history = [{"loss": loss} for loss in fitted.losses]
    else:
        model = load_model(args.model, "r")
        vectors = model if isinstance(model, KeyedVectors) else model.wv
        facts |= {"words": len(vectors), "vector_size": vectors.vector_size}
        history = [asdict(epoch) for epoch in getattr(model, "history", [])]
    if stored.is_compact:
        facts["compact"] = True
    if run := stored.metadata.get("schedule"):
        facts["finished"] = run["epoch"] >= run["epochs"]
    settings = stored.metadata.get("settings", {})
    if args.json:
        print(to_json(facts | {"settings": settings, "history": history}))
        return
    rows = [(name, str(value)) for name, value in (facts | settings).items() if value is not None]
    epochs = []
    for number, epoch in enumerate(history, 1):
        losses = (f"{k} {v:.4f}" for k, v in epoch.items() if k.endswith("loss") and v is not None)
        epochs.append((f"epoch {number}", ", ".join(losses)))
    middle = slice(_EPOCHS_AT_EACH_END, -_EPOCHS_AT_EACH_END)
    if (hidden := len(epochs[middle])) > 1:
        epochs[middle] = [("...", f"{hidden:,} more epochs, which --json lists")]
    print_table(rows + epochs, "<<")
