"""The defaults beside gensim's on any text, in any language, with no labelled data.

Twins: half the uses of some words are given a second spelling, and a model scores when the twin
is the word's nearest neighbour, or among its ten nearest. Swaps: how often `score` prefers the
known words of a held-out sentence to the same with two neighbours exchanged.
"""

import argparse
import itertools
import random
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

from gensim.models import Word2Vec

from benchmarks.common import print_table, swap_accuracy
from w2rate import Word2Rate
from w2rate.text.tokenizers import tokenize

TWINS, HELD_OUT = 500, 1000
TWIN_COUNTS = range(20, 200)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("text", type=Path, help="UTF-8, a sentence a line")
    options.add_argument("--lines", type=int, help="use only the first of them")
    options.add_argument("--pairs", nargs="+", default=[], help="files of word, word, score")
    options.add_argument("--workers", type=int, default=2)
    args = options.parse_args()
    with args.text.open(encoding="utf-8") as lines:
        sentences = [tokenize(line, "text") for line in itertools.islice(lines, args.lines)]
    chance = random.Random(1)
    sentences = sorted({tuple(sentence) for sentence in sentences if len(sentence) > 3})
    chance.shuffle(sentences)
    held_out, sentences = sentences[:HELD_OUT], sentences[HELD_OUT:]
    counts = Counter(itertools.chain.from_iterable(sentences))
    candidates = [word for word, count in counts.items() if count in TWIN_COUNTS]
    twins = {word: f"{word} twin" for word in chance.sample(candidates, TWINS)}
    text = [[twins.get(w, w) if chance.random() < 0.5 else w for w in s] for s in sentences]

    def scores(wv: Any) -> list[str]:
        pairs = [(word, twin) for word, twin in twins.items() if word in wv and twin in wv]
        lists = [[other == twin for other, _ in wv.most_similar(word)] for word, twin in pairs]
        found = [f"{fmean(any(hits[:n]) for hits in lists):.0%}" for n in (1, 10)]
        similarity = [wv.evaluate_word_pairs(path)[1][0] for path in args.pairs]
        return [*found, f"{fmean(similarity):.3f}" if similarity else ""]

    ours = Word2Rate(text, workers=args.workers).train()
    models = {
        "w2rate": ours,
        "w2rate, form_share=0": Word2Rate(text, form_share=0, workers=args.workers).train(),
        "gensim CBOW": Word2Vec(text, workers=args.workers),
        "gensim skip-gram": Word2Vec(text, sg=1, workers=args.workers),
    }
    print_table(
        [f"{counts.total():,} tokens", "Twin first", "Twin in ten", "Word similarity"],
        ([name, *scores(model.wv)] for name, model in models.items()),
    )
    known = ([word for word in sentence if word in ours.wv] for sentence in held_out)
    print(f"Swaps: {swap_accuracy(ours, known):.1f}%")


if __name__ == "__main__":
    main()
