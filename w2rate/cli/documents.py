"""The commands for a model made by `w2rate train --documents`: `search` and `duplicates`."""

import argparse
from collections.abc import Iterator
from typing import Any

from ..documents.model import Doc2Rate
from ..documents.search import SIGNALS
from ..files.tensor_file import read_file
from .common import options
from .common.files import STANDARD, lines_of
from .common.terminal import print_table, to_json


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        search,
        'w2rate search tickets.w2r "card was declined"',
        'w2rate search tickets.w2r "card was declined" --text tickets.txt',
        "w2rate search tickets.w2r - --json < queries.txt",
    )
    options.add_model(parser)
    add = parser.add_argument
    add("queries", metavar="QUERY", nargs="+", help="a query, or - to read one from each line")
    add("-n", "--topn", metavar="N", type=options.count, default=10, help="(default: 10)")
    add("--by", choices=SIGNALS, default="both", help="what ranks the documents (default: both)")
    _add_output(parser, "print a line of JSON for each query")

    parser = options.add_command(
        commands, duplicates, "w2rate duplicates tickets.w2r --threshold 0.8 --text tickets.txt"
    )
    options.add_model(parser)
    add = parser.add_argument
    add("--threshold", metavar="X", type=float, default=0.9, help="least score (default: 0.9)")
    add("--by", choices=SIGNALS[:2], default="both", help="what must be alike (default: both)")
    _add_output(parser, "print a line of JSON for each pair")


def _add_output(parser: argparse.ArgumentParser, json_help: str) -> None:
    parser.add_argument(
        "--text", metavar="FILE", help="the file that was trained on, to show its lines or cells"
    )
    options.add_encoding(parser)
    options.add_json(parser, json_help)


def search(args: argparse.Namespace) -> int:
    """List the documents that best match each query.

    A document's key is its line's number, counted from 0, or else its file's name.
    A query that finds nothing is reported, and makes the exit code 1.
    """
    model = _load(args.model)
    if args.text == STANDARD and STANDARD in args.queries:
        raise ValueError("standard input cannot be both the queries and --text")
    texts, failed = _texts(model, args), False
    for queries in _query_batches(args):
        for query, hits in zip(queries, model.search(queries, args.topn, by=args.by), strict=True):
            failed |= not hits
            if args.json:
                found = [
                    {"key": key, "score": score} | ({"text": texts[key]} if texts else {})
                    for key, score in hits
                ]
                print(to_json({"query": query, "documents": found}))
                continue
            rows = [
                (query, str(key), f"{score:.3f}", texts[key] if texts else "")
                for key, score in hits
            ]
            if rows:
                print_table(rows, "<>><")
    return int(failed)


def duplicates(args: argparse.Namespace) -> None:
    """List the pairs of documents that are nearly the same, closest first."""
    model = _load(args.model)
    texts, rows = _texts(model, args), []
    for *keys, score in model.duplicates(args.threshold, by=args.by):
        shown = [texts[key] for key in keys] if texts else []
        if args.json:
            print(to_json({"keys": keys, "score": score} | ({"texts": shown} if texts else {})))
        else:
            rows.append((*map(str, keys), f"{score:.3f}", " | ".join(shown)))
    if rows:
        print_table(rows, ">>><")


def _load(path: str) -> Doc2Rate:
    if read_file(path, only=()).kind != Doc2Rate._KIND:
        raise ValueError(f"{path} holds no documents: make a model with w2rate train --documents")
    return Doc2Rate.load(path, mmap="r")


def _query_batches(args: argparse.Namespace) -> Iterator[list[str]]:
    for query in args.queries:
        yield from lines_of(STANDARD, args.encoding) if query == STANDARD else [[query]]


def _texts(model: Doc2Rate, args: argparse.Namespace) -> dict[Any, str]:
    """Each key's line of --text. A model does not hold the text itself."""
    if args.text is None:
        return {}
    batches = lines_of(args.text, args.encoding, model.errors, model.column)
    cells = (cell for batch in batches for cell in batch)
    lines = [cell if isinstance(cell, str) else " ".join(map(str, cell)) for cell in cells]
    if model.dv.index_to_key != list(range(len(lines))):
        raise ValueError(
            f"the {len(lines):,} lines of {args.text} are not the model's {len(model.dv):,} "
            "documents: --text needs the file that it was trained on, with a document a line or row"
        )
    return dict(enumerate(lines))
