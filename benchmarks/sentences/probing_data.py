"""Build stand-ins for SentEval's ten probing files, and two files of held-out sentences.

Afterwards CACHE/senteval serves both the downstream and the probing tasks.
"""

import math
import random
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from benchmarks.common import corpus_path, parser, print_table
from benchmarks.sentences import probing_syntax, probing_text
from benchmarks.sentences.treebanks import read_conllu, read_ewt, read_ptb
from benchmarks.words.heldout import held_out


def build(data: Path, cache: Path, seed: int = 1111) -> dict[str, probing_text.Task]:
    corpus = corpus_path(data, cache, "full")
    treebank = [sentence for part in read_ewt(data).values() for sentence in part]
    treebank += read_conllu(data / "treebanks" / "gum.conllu.xz")
    trees = read_ptb(data / "treebanks" / "gum.ptb.xz")
    text = held_out(data, corpus, treebank, random.Random(f"{seed} text"))
    for name, partition in (("dev", "va"), ("test", "te")):
        write_lines(cache / f"heldout-{name}.txt", map(" ".join, text[partition]))

    counts: Counter[str] = Counter()
    with corpus.open(encoding="utf-8") as lines:
        while block := lines.readlines(1 << 20):
            counts.update("".join(block).split())
    makers: dict[str, Callable[[random.Random], probing_text.Task]] = {
        "sentence_length": partial(probing_text.sentence_length, text),
        "word_content": partial(probing_text.word_content, text, counts),
        "tree_depth": partial(probing_syntax.tree_depth, trees),
        "top_constituents": partial(probing_syntax.top_constituents, trees),
        "bigram_shift": partial(probing_text.bigram_shift, text),
        "past_present": partial(probing_syntax.tense, treebank),
        "subj_number": partial(probing_syntax.number, treebank, "nsubj"),
        "obj_number": partial(probing_syntax.number, treebank, "obj"),
        "odd_man_out": partial(probing_text.odd_man_out, text, treebank, corpus, counts),
        "coordination_inversion": partial(probing_syntax.coordination_inversion, treebank),
    }
    downstream = cache / "senteval" / "downstream"
    if not downstream.exists():
        shutil.copytree(data / "senteval" / "downstream", downstream)
    tasks = {}
    for name, make in makers.items():
        # A stream for each task, so that a change to one leaves the others as they were.
        tasks[name] = make(random.Random(f"{seed} {name}"))
        rng = random.Random(f"{seed} rows {name}")
        rows = (
            f"{partition}\t{label}\t{' '.join(tokens)}"
            for partition, examples in tasks[name].items()
            for label, tokens in rng.sample(examples, len(examples))
        )
        write_lines(cache / "senteval" / "probing" / f"{name}.txt", rows)
    return tasks


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    unfinished.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    unfinished.replace(path)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=1111)
    arguments = options.parse_args()
    rows = []
    for name, task in build(arguments.data, arguments.cache, arguments.seed).items():
        # The half-width of a 95% interval at its widest, which is at an accuracy of 50%.
        margin = 100 * 1.96 * math.sqrt(0.25 / len(task["te"]))
        rows.append([name, len(dict(task["tr"])), *map(len, task.values()), f"{margin:.1f}"])
    print_table(["File", "Classes", "Train", "Dev", "Test", "± points"], rows)


if __name__ == "__main__":
    main()
