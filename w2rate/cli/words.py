"""The commands that look at whole spaces of words: `compare` and `plot-words`."""

import argparse
from typing import Any

from .. import comparison
from .common import options
from .common.files import VECTOR_FILES, load_vectors
from .common.pictures import write_picture
from .common.terminal import note, print_table, to_json


def add_commands(commands: Any) -> None:
    parser = options.add_command(
        commands,
        compare,
        "w2rate compare 2019.w2r 2021.w2r",
        "w2rate compare 2019.w2r 2021.w2r mask zoom --json",
    )
    add = parser.add_argument
    add("before", metavar="BEFORE", help=VECTOR_FILES)
    add("after", metavar="AFTER", help="another")
    add("words", metavar="WORD", nargs="*", default=[], help="(default: those that moved most)")
    add("-n", "--topn", metavar="N", type=options.count, default=20, help="words (default: 20)")
    add("--neighbours", metavar="N", type=options.count, default=4, help="a side (default: 4)")
    options.add_json(parser, "print a line of JSON for each word")

    parser = options.add_command(
        commands,
        plot_words,
        "w2rate plot-words news.w2r paris tuesday guitar -o map.png",
        "w2rate plot-words news.w2r nurse pilot --left he --right she -o axis.svg",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help=VECTOR_FILES)
    add("words", metavar="WORD", nargs="+")
    add("-o", "--output", metavar="FILE", required=True, help="a .png, .svg or .pdf")
    add("-n", "--topn", metavar="N", type=int, help="neighbours of each (default: 5; on an axis 0)")
    add("--left", metavar="WORD", action="append", help="a word of the axis's left end")
    add("--right", metavar="WORD", action="append", help="a word of its right end")


def compare(args: argparse.Namespace) -> None:
    """List the words whose meaning moved between two models, with their neighbours in each.

    A score above 0 is more than chance gives, for a word of that frequency.
    """
    found = comparison.compare(args.before, args.after)
    words = map(found.before._from_text, args.words)
    scored = [(word, found.score(word)) for word in words] or found.moved(args.topn)
    rows = [("word", "score", "before", "after")]
    for word, score in scored:
        sides = found.neighbours(word, args.neighbours)._asdict()
        if args.json:
            listed = {
                name: [{"word": other, "cosine": cosine} for other, cosine in side]
                for name, side in sides.items()
            }
            print(to_json({"word": word, "score": score} | listed))
        before, after = (", ".join(str(other) for other, _ in side) for side in sides.values())
        rows.append((str(word), f"{score:.1f}", before, after))
    if not args.json:
        print_table(rows, "<><<")
    if not args.words and scored[0][1] <= 0:
        note(f"none of the {len(found.words):,} shared words moved more than chance gives")


def plot_words(args: argparse.Namespace) -> None:
    """Draw words with their neighbours, or along an axis. It needs matplotlib.

    --left and --right give the axis, and each may be repeated.
    """
    from .. import plots  # needs matplotlib

    if bool(args.left) != bool(args.right):
        raise ValueError("an axis has two ends: give both --left and --right, or neither")

    def draw() -> Any:
        wv = load_vectors(args.model)
        words, left, right = (
            list(map(wv._from_text, texts or ())) for texts in (args.words, args.left, args.right)
        )
        return plots.plot_words(wv, words, topn=args.topn, axis=(left, right) if left else None)

    write_picture(args.output, draw, args.model)
