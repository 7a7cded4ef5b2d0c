"""The commands for a model made by `w2rate train --documents`."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..documents.model import Doc2Rate
from ..documents.reading import TaggedDocument
from ..documents.search import SIGNALS
from ..files.tensor_file import read_file
from ..text.tokens import twin
from .common import options
from .common.files import STANDARD, check_output, lines_of, source_of
from .common.pictures import write_picture
from .common.terminal import note, print_table, to_json


def add_commands(commands: Any) -> None:
    parser = _command(
        commands,
        search,
        'w2rate search tickets.w2r "card was declined" --text tickets.txt',
        'w2rate search tickets.w2r "card was declined" --among keys.txt',
        "w2rate search tickets.w2r - --json < queries.txt",
    )
    flag = parser.add_argument
    flag("queries", metavar="QUERY", nargs="+", help="a query, or - to read one from each line")
    flag("-n", "--topn", metavar="N", type=options.count, default=10, help="(default: 10)")
    flag("--by", choices=SIGNALS, default="both", help="what ranks the documents (default: both)")
    flag("--among", metavar="FILE", help="the only keys that may be found, one on each line")
    _add_output(parser, "print a line of JSON for each query")

    parser = _command(
        commands,
        duplicates,
        "w2rate duplicates tickets.w2r --threshold 0.8 --text tickets.txt",
        "w2rate duplicates tickets.w2r --groups --json",
    )
    flag = parser.add_argument
    flag("--threshold", metavar="X", type=float, default=0.9, help="least score (default: 0.9)")
    flag("--by", choices=SIGNALS[:2], default="both", help="what must be alike (default: both)")
    flag("--groups", action="store_true", help="list groups in which every two are duplicates")
    flag("--exact", action="store_true", help="compare every pair, however long that takes")
    _add_output(parser, "print a line of JSON for each pair or group")

    parser = _command(commands, topics, "w2rate topics tickets.w2r -n 20 --plot topics.png")
    flag = parser.add_argument
    flag("-n", metavar="N", type=options.count, default=10, help="how many (default: 10)")
    flag("--plot", metavar="FILE", help="draw them in this .png, .svg or .pdf too")
    _add_output(parser, "print a line of JSON for each topic, with all of its keys")

    parser = _command(
        commands,
        add,
        "w2rate add tickets.w2r today.txt",
        'echo "The card works again." | w2rate add tickets.w2r - --keys 17',
    )
    flag = parser.add_argument
    flag("files", metavar="FILE", nargs="+", help="read as in training; - is standard input")
    flag(
        "--keys", metavar="KEY", nargs="+", help="one for each line or row; one in use is replaced"
    )
    flag("--lines", action="store_true", help="read plain lines, though training had --column")
    _add_saving(parser)

    parser = _command(commands, remove, "w2rate remove tickets.w2r 17 42")
    parser.add_argument("keys", metavar="KEY", nargs="+", help="or - to read one from each line")
    _add_saving(parser)


def _command(commands: Any, run: Callable[..., Any], *examples: str) -> argparse.ArgumentParser:
    parser = options.add_command(commands, run, *examples)
    options.add_model(parser)
    return parser


def _add_output(parser: argparse.ArgumentParser, json_help: str) -> None:
    parser.add_argument(
        "--text", metavar="FILE", help="a file with the documents, to show its lines or cells"
    )
    options.add_encoding(parser)
    options.add_json(parser, json_help)


def _add_saving(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help="(default: MODEL is replaced)")
    options.add_quiet(parser)


def search(args: argparse.Namespace) -> int:
    """List the documents that best match each query.

    A document's key is its line's number, counted from 0, or else its file's name.
    A query that finds nothing is reported, and makes the exit code 1.
    """
    model = _load(args.model)
    if [args.text, args.among, STANDARD * (STANDARD in args.queries)].count(STANDARD) > 1:
        raise ValueError("standard input cannot be both the queries and --text or --among")
    among = None if args.among is None else _keys(model, _lines(args.among, args.encoding))
    text_of, failed = _texts(model, args), False
    for queries in _batches(args.queries, args.encoding):
        answers = model.search(queries, args.topn, by=args.by, among=among)
        for query, hits in zip(queries, answers, strict=True):
            failed |= not hits
            if args.json:
                found = [
                    {"key": key, "score": score} | ({"text": text_of(key)} if args.text else {})
                    for key, score in hits
                ]
                print(to_json({"query": query, "documents": found}))
            elif hits:
                rows = [(query, str(key), f"{score:.3f}", text_of(key)) for key, score in hits]
                print_table(rows, "<>><")
    return int(failed)


def duplicates(args: argparse.Namespace) -> None:
    """List the pairs of documents that are nearly the same, closest first."""
    model = _load(args.model)
    text_of, rows, likeness = _texts(model, args), [], {"by": args.by, "exact": args.exact}
    found: list[dict[str, Any]]
    if args.groups:
        found = [{"keys": keys} for keys in model.duplicate_groups(args.threshold, **likeness)]
    else:
        pairs = model.duplicates(args.threshold, **likeness)
        found = [{"keys": keys, "score": score} for *keys, score in pairs]
    for each in found:
        keys, shown = list(map(str, each["keys"])), list(map(text_of, each["keys"]))
        if args.json:
            print(to_json(each | ({"texts": shown} if args.text else {})))
        elif args.groups:
            rows.append([" ".join(keys), shown[0]])
        else:
            rows.append([*keys, f"{each['score']:.3f}", " | ".join(shown) if args.text else ""])
    if rows:
        print_table(rows, "<<" if args.groups else ">>><")


def topics(args: argparse.Namespace) -> None:
    """List the collection's topics, each with its size, its words and its most typical document."""
    model = _load(args.model)
    text_of, found, rows = _texts(model, args), model.topics(args.n), []
    if args.plot:
        from ..plots.topics import plot_topics

        inputs = filter(None, [args.model, args.text])
        write_picture(args.plot, lambda: plot_topics(model, found), *inputs)
    for words, keys in found:
        if args.json:
            typical = {"text": text_of(keys[0])} if args.text else {}
            print(to_json({"words": words, "keys": keys} | typical))
        else:
            rows.append((str(len(keys)), " ".join(map(str, words)), str(keys[0]), text_of(keys[0])))
    if rows:
        print_table(rows, "><><")


def add(args: argparse.Namespace) -> None:
    """Add documents to a model, or replace some, with no training.

    Lines and rows take the next numbers as their keys, and files their names.
    """
    model = _load(args.model)
    check_output(args.output or args.model, *args.files, binary=True)
    before = set(model.dv)
    column, model.column = model.column, None if args.lines else model.column
    if args.keys is None:
        model.add(source_of(*args.files))
    else:
        batches = lines_of(args.files, model.encoding, model.errors, model.column)
        texts, keys = [text for batch in batches for text in batch], _keys(model, args.keys)
        if not len(texts) == len(keys) == len(set(keys)):
            raise ValueError(f"--keys needs {len(texts):,} different keys, one for each document")
        model.add(TaggedDocument(text, [key]) for key, text in zip(keys, texts, strict=True))
    model.column = column
    new = [key for key in model.dv if key not in before]
    _save(model, args, f"; {len(new):,} new, from key {new[0]} on" if new else "")


def remove(args: argparse.Namespace) -> None:
    """Take documents out of a model. If a key is not there, nothing is changed."""
    model = _load(args.model)
    check_output(args.output or args.model, binary=True)
    names = [name for batch in _batches(args.keys, "utf-8") for name in batch if name]
    try:
        model.remove(_keys(model, names))
    except KeyError as error:
        raise ValueError(error.args[0]) from None
    _save(model, args, "")


def _load(path: str) -> Doc2Rate:
    if read_file(path, only=()).kind != Doc2Rate._KIND:
        raise ValueError(f"{path} holds no documents: make a model with w2rate train --documents")
    return Doc2Rate.load(path)


def _save(model: Doc2Rate, args: argparse.Namespace, remark: str) -> None:
    model.save(path := args.output or args.model)
    if not args.quiet:
        note(f"{path} has {len(model.dv):,} documents{remark}")


def _batches(arguments: list[str], encoding: str) -> Iterator[list[str]]:
    for argument in arguments:
        yield from lines_of(STANDARD, encoding) if argument == STANDARD else [[argument]]


def _lines(path: str, encoding: str) -> list[str]:
    return [line for batch in lines_of(path, encoding) for line in batch if line]


def _keys(model: Doc2Rate, names: Iterable[str]) -> list[Any]:
    """A numeral is an integer, unless the model's keys are strings."""
    dv = model.dv
    has_strings_only = len(dv) and not dv._has_integers
    return [
        name if has_strings_only or name in dv or twin(name) is None else twin(name)
        for name in names
    ]


def _texts(model: Doc2Rate, args: argparse.Namespace) -> Callable[[Any], str]:
    """Gives a key's line of --text, which is known by its words. A model holds no text itself."""
    if args.text is None:
        return lambda key: ""
    batches = lines_of(args.text, args.encoding, model.errors, model.column)
    texts = model._texts_by_key([cell for batch in batches for cell in batch])

    def text_of(key: Any) -> str:
        if key not in texts:
            raise ValueError(
                f"no line of {args.text} has the words of document {key}: --text needs a file "
                "with the model's documents, a document a line or row"
            )
        return texts[key] if isinstance(texts[key], str) else " ".join(map(str, texts[key]))

    return text_of
