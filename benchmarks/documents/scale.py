"""The CPU time of changes and of duplicates, at 100,000 short texts and at a million."""

import random
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.common import parser, print_table, timed
from benchmarks.documents.tasks import load_task
from w2rate import Doc2Rate
from w2rate.documents import duplicates

CHANGES, ROWS_CHECKED = 1000, 3000


def titles(data: Path, count: int) -> list[str]:
    """Each is the start of one real title, the middle of another and the end of a third. One in
    twenty is instead an earlier one with a word dropped or replaced."""
    real = [text.split() for text in load_task(data, "stackoverflow").texts]
    thirds = [
        [" ".join(words[a:b]) for a, b in pairwise(len(words) * n // 3 for n in range(4))]
        for words in real
    ]
    chance, texts = random.Random(0), []
    while len(texts) < count:
        if texts and chance.random() < 0.05:
            words = chance.choice(texts).split()
            words[chance.randrange(len(words))] = chance.choice(["", *chance.choice(real)[:1]])
        else:
            words = [chance.choice(thirds)[part] for part in range(3)]
        texts.append(" ".join(words))
    return texts


def found_share(model: Doc2Rate, found: set[tuple[int, int]]) -> str:
    """Of the exact search's pairs. That takes hours for a million, so it runs for some rows."""
    texts, vectors = duplicates._texts(model._state, True)[0], model.dv.vectors
    exact: set[tuple[int, int]] = set()
    rows = np.random.default_rng(0).choice(len(vectors), ROWS_CHECKED, replace=False)
    asked = vectors[rows]
    for start in range(0, len(vectors), 1024):
        own, others = np.divmod(
            np.flatnonzero(vectors[start : start + 1024] @ asked.T >= 0.9), len(rows)
        )
        first, second = np.sort([own + start, rows[others]], axis=0)
        close = (texts.word_scores(first, second) >= 0.9) & (first < second)
        exact.update(zip(first[close].tolist(), second[close].tolist(), strict=True))
    return f"{len(exact & found):,} of {len(exact):,}"


def milliseconds(calls: list[partial]) -> str:
    times = 1000 * np.array([timed(call)[1]["cpu"] for call in calls])
    return (
        f"{times[1:].mean():.2f} (99%: {np.quantile(times[1:], 0.99):.2f}; first: {times[0]:.0f})"
    )


def measure(data: Path, count: int) -> dict[str, str]:
    texts = titles(data, count + 2 * CHANGES)
    texts, more = texts[:count], [f"{text} code{n}" for n, text in enumerate(texts[count:])]
    model, clock = timed(Doc2Rate(texts, workers=1, epochs=2).train)
    model.dv  # noqa: B018 (the vectors are made on first use)
    pairs, finding = timed(model.duplicates)
    keys = random.Random(0).sample(range(count), 2 * CHANGES)
    among = keys[:1000]
    results = {
        "training for 2 epochs, s": f"{clock['cpu']:.0f}",
        "duplicates, s": f"{finding['cpu']:.2f}",
        "its pairs": f"{len(pairs):,}",
        "of the exact search's": found_share(model, {pair[:2] for pair in pairs}),
        "search, ms": milliseconds([partial(model.search, text) for text in more[:20]]),
        "search among 1,000, ms": milliseconds(
            [partial(model.search, text, among=among) for text in more[:20]]
        ),
        "add, ms": milliseconds([partial(model.add, [text]) for text in more[:CHANGES]]),
    }
    replacing = zip(keys, more[CHANGES:], strict=False)
    results["replace, ms"] = milliseconds(
        [partial(model.add, {key: text}) for key, text in replacing]
    )
    results["remove, ms"] = milliseconds([partial(model.remove, key) for key in keys[CHANGES:]])
    results["search after those, ms"] = milliseconds(
        [partial(model.search, text) for text in more[:20]]
    )
    return results | {"the next dv, s": f"{timed(lambda: model.dv)[1]['cpu']:.2f}"}


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    args = options.parse_args()
    columns = [measure(args.data, size) for size in args.sizes]
    rows = ([name, *(column[name] for column in columns)] for name in columns[0])
    print_table(["", *(f"{size:,}" for size in args.sizes)], rows)
