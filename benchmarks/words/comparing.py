"""`compare` on changes planted in half of the news corpus, and how far two runs differ.

The plain method rotates one space onto the other, and ranks the words by cosine. It leaves out
words under the count that serves it best on the very words that it is scored on.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gensim
import numpy as np

from benchmarks.common import parser, print_table, word_similarity
from benchmarks.words.peers import train_peer
from benchmarks.words.planted import halves
from w2rate import Word2Rate, compare
from w2rate.comparison import vectors_of
from w2rate.vectors.neighbours import unit

TOPS = {"swapped": 50, "second sense": 100}
LEAST_COUNTS = (5, 10, 15, 20, 30, 50, 100)
COUNTS = (10, 100, 1000)


def ours(text: Path, seed: int) -> Word2Rate:
    return Word2Rate(text, seed=seed, workers=1).train()


def skip_gram(text: Path, seed: int) -> Any:
    return gensim.models.KeyedVectors.load(str(train_peer("gensim-sg", text, 1, seed)[0]))


TRAINERS = {"w2rate": ours, "gensim skip-gram": skip_gram}


def rotated(before: Any, after: Any, centred: bool = False) -> tuple[np.ndarray, ...]:
    """The shared words, each one's lower count, and its cosine after the best rotation."""
    sides = vectors_of("before", before), vectors_of("after", after)
    words = [word for word in sides[0] if sides[1].has_index_for(word)]
    counts = np.min([[wv.get_vecattr(word, "count") for word in words] for wv in sides], axis=0)
    x, y = (unit(wv[words] - centred * wv.vectors.mean(axis=0)) for wv in sides)
    left, _, right = np.linalg.svd(x.T @ y)
    return np.array(words, object), counts, (x @ left @ right * y).sum(axis=1)


def found(ranking: Sequence[str], planted: dict[str, list[str]]) -> list[int]:
    """How many words of each kind are in its top, once the other kind is taken out."""
    every, hits = {word for words in planted.values() for word in words}, []
    for kind, top in TOPS.items():
        others = every - set(planted[kind])
        hits.append(len(every.intersection([w for w in ranking if w not in others][:top])))
    return hits


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--split", choices=["dev", "test"], default="test")
    args = options.parse_args()
    texts = halves(args.data, args.cache, args.split)
    changes, noise = [], []
    for name, train in TRAINERS.items():
        first, again, changed = (
            train(texts.first, 1),
            train(texts.first, 2),
            train(texts.changed, 2),
        )
        words, counts, cosines = rotated(first, changed)
        order = np.argsort(cosines)
        plain = [found(words[order][counts[order] >= n], texts.planted) for n in LEAST_COUNTS]
        moved = found([word for word, _ in compare(first, changed).moved(1000)], texts.planted)
        changes.append([name, *np.ravel([moved, np.max(plain, axis=0), plain[0]], order="F")])
        wv = vectors_of("first", first)
        figures = [
            (wv.get_normed_vectors().mean(axis=0) ** 2).sum(),
            np.median(rotated(first, again)[2]),
            np.median(rotated(first, again, centred=True)[2]),
            np.median(rotated(first, changed, centred=True)[2]),
        ]
        similarity = word_similarity(wv, args.data)["mean"]
        noise.append([name, *(f"{figure:.2f}" for figure in figures), f"{similarity:.3f}"])
        if name == "w2rate":
            unchanged(first, train(texts.second, 2))
    ways = "`compare`", "rotation, best least count", "rotation"
    print_table(["", *(f"{kind}: {way}" for kind in TOPS for way in ways)], changes)
    columns = "Any two words", "Two seeds", "The same, centred", "Two halves"
    print_table(["", *columns, "Similarity"], noise)


def unchanged(first: Word2Rate, second: Word2Rate) -> None:
    """What two halves show with nothing planted, and the noise that `form_share` assumes."""
    comparison = compare(first, second)
    print("Nothing planted:", comparison, comparison.moved(3))
    share, first.form_share, second.form_share = first.form_share, 0, 0
    _, counts, cosines = rotated(first, second)
    first.form_share = share
    means = [cosines[(counts >= n / 1.4) & (counts <= n * 1.4)].mean() for n in COUNTS]
    print_table(["Count", *map(str, COUNTS)], [["Noise", *(f"{1 - m:.2f}" for m in means)]])


if __name__ == "__main__":
    main()
