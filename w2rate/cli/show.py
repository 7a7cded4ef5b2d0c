"""The `inspect` command, which shows how a model works."""

import argparse
import math
from typing import Any

from ..steps import chance_text, name_of, steps_of, walk_of
from ..word2rate import Word2Rate
from .common import options
from .common.files import STANDARD, load_word2rate
from .common.pictures import write_picture
from .common.terminal import print_table, to_json

MAX_TOKENS = 1000  # each prefix is read afresh


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        inspect,
        'w2rate inspect logs.w2r "open read read open" -o surprise.png',
        'w2rate inspect news.w2r "the dog bit the man" -o walk.png',
        "w2rate inspect news.w2r dog -o transitions.svg",
    )
    options.add_model(parser)
    add = parser.add_argument
    add("text", metavar="TEXT", nargs="?", default="", help="a sentence in quotes, or a word")
    add("-o", "--output", metavar="FILE", help="a .png, .svg or .pdf to draw (needs matplotlib)")
    add("-n", "--topn", metavar="N", type=options.count, default=8, help="words in each list")
    options.add_json(parser)


def inspect(args: argparse.Namespace) -> None:
    """Show what a Word2Rate makes of a text of up to 1,000 words, step by step.

    A forward model gives each token's surprise, and what it expected at the worst step.
    Others list the words most tied to each state, and the state that each word raises most.
    With -o, draws the surprise, a sentence's walk (up to 100 words), or one word's transitions.
    """
    model = load_word2rate(args.model, "inspect")
    tokens = model.tokenize(args.text)
    if len(tokens) > MAX_TOKENS:
        raise ValueError(f"TEXT has {len(tokens):,} words: give at most {MAX_TOKENS:,}")
    if args.output:
        _draw(model, tokens, args)
    if args.output != STANDARD:
        (_print_surprise if model.settings.is_forward else _print_walk)(model, tokens, args)


def _print_surprise(model: Word2Rate, tokens: list[Any], args: argparse.Namespace) -> None:
    steps = steps_of(model, tokens, args.topn)
    surprise = steps.surprise.tolist()
    if args.json:
        found = {"tokens": tokens, "known": steps.known[:-1], "surprise": surprise}
        expected = [{"token": token, "probability": p} for token, p in steps.expected]
        print(to_json(found | {"step": steps.worst + 1, "expected": expected}))
        return
    rows = [("step", "token", "surprise", "probability", "")]
    for step, (token, value) in enumerate(zip(steps.tokens, surprise, strict=True)):
        notes = ["the worst"] * (step == steps.worst) + ["unknown"] * (not steps.known[step])
        chance = chance_text(math.exp(-value))
        rows.append((str(step + 1), name_of(token), f"{value:.2f}", chance, ", ".join(notes)))
    print_table(rows, "><>><")
    print()
    guesses = [(name_of(token), chance_text(chance)) for token, chance in steps.expected]
    print_table([(f"expected at step {steps.worst + 1}", "probability"), *guesses], "<>")


def _print_walk(model: Word2Rate, tokens: list[Any], args: argparse.Namespace) -> None:
    states = model.state_words(args.topn)
    walk, known = walk_of(model, tokens)
    if args.json:
        print(to_json({"states": states, "tokens": tokens, "known": known, "walk": walk.tolist()}))
        return
    rows = [(str(state), " ".join(map(str, words))) for state, words in enumerate(states)]
    print_table([("state", "the words that lead there"), *rows], "><")
    if tokens:
        rows = [("word", "the state that it raises most")]
        for token, is_known, before, after in zip(tokens, known, walk, walk[1:], strict=False):
            state = int((after - before).argmax())
            name = f"{state:>2} ({' '.join(map(str, states[state][:3]))})"
            change = f"{name}, from {before[state]:.1%} to {after[state]:.1%}"
            rows.append((str(token), change if is_known else "none: it is not in the vocabulary"))
        print()
        print_table(rows, "<<")


def _draw(model: Word2Rate, tokens: list[Any], args: argparse.Namespace) -> None:
    from .. import plots  # needs matplotlib

    def draw() -> Any:
        if model.settings.is_forward:
            return plots.plot_surprise(model, tokens, topn=min(args.topn, 3))
        if len(tokens) == 1:
            return plots.plot_transitions(model, tokens[0])
        return plots.plot_walk(model, tokens)

    if args.json and args.output == STANDARD:
        raise ValueError("--json and the picture cannot share standard output: give -o a file")
    write_picture(args.output, draw, args.model)
