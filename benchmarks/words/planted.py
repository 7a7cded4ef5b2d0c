"""Two halves of the news corpus, with changes of meaning planted in the second."""

import random
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import corpus_path

COUNTS = 20, 2000  # of the planted words in a half, spread evenly on a log scale
# Pairs of words of one frequency exchange this share of their uses, so no count gives them away.
KINDS = {"swapped": (25, 1.0), "second sense": (30, 0.5)}
SEEDS = {"dev": 1, "test": 2}


class Halves(NamedTuple):
    first: Path
    second: Path
    changed: Path  # the second, with the planted words
    planted: dict[str, list[str]]


def halves(data: Path, cache: Path, split: str) -> Halves:
    lines = corpus_path(data, cache, "news").read_text("utf-8").splitlines()
    first, second = ([line.split() for line in lines[start::2]] for start in (0, 1))
    counts, others = (Counter(chain.from_iterable(half)) for half in (second, first))
    free = [word for word, _ in counts.most_common() if word.isalpha() and others[word] >= 10]
    chance, partners, planted = random.Random(SEEDS[split]), {}, {}
    for kind, (pairs, share) in KINDS.items():
        planted[kind] = []
        for count in np.geomspace(*COUNTS, pairs):
            near = [word for word in free if 0.8 * count <= counts[word] <= 1.25 * count]
            a, b = chance.sample([word for word in near if word not in partners], 2)
            partners |= {a: (b, share), b: (a, share)}
            planted[kind] += a, b

    def spelled(word: str) -> str:
        return partners[word][0] if chance.random() < partners[word][1] else word

    changed = [[spelled(w) if w in partners else w for w in line] for line in second]
    paths = []
    for name, half in {"first": first, "second": second, f"changed-{split}": changed}.items():
        paths.append(cache / f"news-{name}.txt")
        paths[-1].write_text("".join(" ".join(line) + "\n" for line in half), "utf-8")
    return Halves(*paths, planted)
