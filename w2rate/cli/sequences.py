"""The commands for forward models: `next`, `surprise` and `leave-last-out`."""

import argparse
import math
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..elmo import ELMo
from ..errors import UnknownWordsWarning, warn
from ..evaluation import next_event
from ..steps import name_of
from ..word2rate import Word2Rate
from .common import options
from .common.files import STANDARD, add_reading, lines_of, load_model, load_word2rate, source_of
from .common.table_output import print_row
from .common.terminal import progress_log, to_json
from .train import SETTING_HELP, add_settings

GUESSES = 10_000  # held at a time
_TRIED = (
    "vector_size",
    "min_count",
    "max_final_vocab",
    "epochs",
    "dropout",
    "count_weight",
    "workers",
    "seed",
    "tokenizer",
)
_HELP = SETTING_HELP | {"min_count": "drop items rarer than this (default: 1)"}


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        next_,
        "w2rate train purchases.txt -o shop.w2r --mode forward",
        "w2rate next shop.w2r purchases.txt --exclude-seen",
        'echo "tent stove" | w2rate next shop.w2r -n 3 --json',
    )
    _add_lines(parser)
    _add_ranking(parser, "guesses for each line")

    parser = options.add_command(
        commands,
        surprise,
        "w2rate surprise logs.w2r today.txt | sort -gr | head",
        "tail -f sessions.txt | w2rate surprise logs.w2r --above 9 --json",
    )
    _add_lines(parser)
    text = "print only the lines, blank ones apart, whose worst step is above this"
    parser.add_argument("--above", metavar="X", type=_number, help=text)

    parser = options.add_command(
        commands, leave_last_out, "w2rate leave-last-out purchases.txt --exclude-seen"
    )
    add = parser.add_argument
    add("corpus", metavar="CORPUS", nargs="+", help="a sequence a line, oldest event first, or -")
    _add_ranking(parser, "guesses that count")
    text = "score a sample of this many sequences (default: from the data, at most 50,000)"
    add("--max-tests", metavar="N", type=options.count, help=text)
    add_reading(parser)
    options.add_json(parser)
    options.add_quiet(parser)
    types = {name: Word2Rate.setting_types()[name] for name in _TRIED}
    add_settings(parser.add_argument_group("the model's settings"), types, _HELP)


def _add_lines(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    text = "a sequence a line, oldest event first (default: -)"
    parser.add_argument("text", metavar="FILE", nargs="*", default=[STANDARD], help=text)
    add_reading(parser)
    options.add_json(parser, "print a line of JSON for each line")


def _add_ranking(parser: argparse.ArgumentParser, what: str) -> None:
    add = parser.add_argument
    add("-n", "--topn", metavar="N", type=options.count, default=10, help=f"{what} (default: 10)")
    add("--exclude-seen", action="store_true", help="never offer an item that the history has")


def _number(text: str) -> float:
    try:
        if not math.isnan(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number, not {text!r}")


def _batches(args: argparse.Namespace, size: int) -> Iterator[list[Any]]:
    for lines in lines_of(args.text, args.encoding, args.errors, args.column):
        yield from (lines[first : first + size] for first in range(0, len(lines), size))
        sys.stdout.flush()  # the writer of a pipe may be waiting for these answers


def next_(args: argparse.Namespace) -> None:
    """Print what is likeliest to follow each line.

    Line n answers line n, with tokens and their probabilities parted by tabs.
    --json gives the keys tokens and probabilities.
    A blank line gets the usual openers. Any Word2Rate answers, but --mode forward is made for it.
    """
    model = load_word2rate(args.model, "next")
    warned = model.settings.is_forward  # which warns by itself
    for lines in _batches(args, max(1, GUESSES // args.topn)):
        if not warned and _knows_no_token(model, lines):
            warned = True
            warn(
                f"the model knows no token of lines such as {max(lines, key=len)!r:.62}, so its "
                "guesses for them are blind. Give its own tokens, parted as in its corpus.",
                UnknownWordsWarning,
            )
        for guesses in model.predict_next(lines, topn=args.topn, exclude_seen=args.exclude_seen):
            if args.json:
                tokens, chances = ([guess[side] for guess in guesses] for side in (0, 1))
                print(to_json({"tokens": tokens, "probabilities": chances}))
            else:
                print_row(*(cell for token, p in guesses for cell in (token, f"{p:.4g}")))


def surprise(args: argparse.Namespace) -> None:
    """Print how surprising each line is, and where.

    A step's surprise is -ln(probability): 7 is one in a thousand, and 14 one in a million.
    The columns, parted by tabs, are the worst step's surprise, the mean, the line's number,
    the worst step's number and token, and the line. The last step of a line is its end.
    Lines and steps count from 1. --json gives the keys worst, mean, line, step, token (null at
    the end), tokens, and surprise, which has every step's.
    The model must be trained with --mode forward, or with --elmo.
    """
    model = load_model(args.model)
    if not (isinstance(model, ELMo) or getattr(model, "mode", None) == "forward"):
        raise ValueError(
            f"surprise needs a model of what comes next, and {args.model} is not one: train with "
            "--mode forward or --elmo"
        )
    number = 0
    for lines in _batches(args, GUESSES):
        for line, values in zip(lines, model.surprise(lines), strict=True):
            number += 1
            step, worst, mean = int(values.argmax()), float(values.max()), float(values.mean())
            if args.above is not None and (worst <= args.above or len(values) == 1):
                continue
            tokens = line
            if isinstance(line, str):
                tokens = model.tokenize(line)
            token = tokens[step] if step < len(tokens) else None
            if args.json:
                found = {"worst": worst, "mean": mean, "line": number, "step": step + 1}
                print(
                    to_json(found | {"token": token, "tokens": tokens, "surprise": values.tolist()})
                )
            else:
                words = name_of(token), " ".join(map(str, tokens))
                print_row(f"{worst:.3f}", f"{mean:.3f}", number, step + 1, *words)


def leave_last_out(args: argparse.Namespace) -> None:
    """Test whether a forward model beats counting on your sequences.

    Hides each line's last event, trains on the rest, and ranks the hidden event among all items:
    by the model, by counted transitions, and by popularity. It takes no saved model, as that may
    have seen the hidden events. This is no split by date: other lines' later events are trained on.
    """
    names = (*_TRIED, "encoding", "errors", "column")
    with progress_log(args.quiet):
        result = next_event.leave_last_out(
            source_of(*args.corpus),
            topn=args.topn,
            exclude_seen=args.exclude_seen,
            max_tests=args.max_tests or "auto",
            progress=False if args.quiet else None,
            **{name: getattr(args, name) for name in names if getattr(args, name) is not None},
        )
    print(to_json(asdict(result)) if args.json else result)


def _knows_no_token(model: Word2Rate, lines: list[Any]) -> bool:
    rows = (model.tokenize(line) if isinstance(line, str) else line for line in lines)
    return any(map(len, lines)) and not any(t in model.vocabulary for row in rows for t in row)
