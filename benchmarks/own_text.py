"""The defaults beside gensim's on any text, in any language, with no labelled data.

Twins: half the uses of some words are given a second spelling, and a model scores when the twin
is the word's nearest neighbour. Swaps: how often `score` prefers a held-out sentence to itself
with two neighbouring words exchanged.
"""

import argparse
import itertools
import random
from collections import Counter
from pathlib import Path

from common import print_table, swap_accuracy
from gensim.models import Word2Vec

from w2rate import Word2Rate
from w2rate.tokenizers import tokenize

TWINS, HELD_OUT = 500, 1000
TWIN_COUNTS = range(20, 200)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("text", type=Path, help="UTF-8, a sentence a line")
    options.add_argument("--lines", type=int, help="use only the first of them")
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

    def found(wv) -> str:
        pairs = [(word, twin) for word, twin in twins.items() if word in wv and twin in wv]
        return f"{sum(wv.most_similar(a, topn=1)[0][0] == b for a, b in pairs) / len(pairs):.1%}"

    ours = Word2Rate(text, workers=args.workers).train()
    peers = [Word2Vec(text, sg=sg, workers=args.workers).wv for sg in (0, 1)]
    print_table(
        ["Tokens", "Twins: w2rate", "gensim CBOW", "gensim skip-gram", "Swaps: w2rate"],
        [
            [
                f"{counts.total():,}",
                *map(found, (ours.wv, *peers)),
                f"{swap_accuracy(ours, held_out):.1f}%",
            ]
        ],
    )


if __name__ == "__main__":
    main()
