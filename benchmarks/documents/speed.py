"""The time of searches beside a NumPy product, and of training on two threads beside one.

It needs an idle machine, and OPENBLAS_NUM_THREADS=1, as a search uses one thread.
"""

import argparse
import itertools
import lzma
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.common import parser, print_table, ratio, rounds, seconds, timed
from benchmarks.documents.tasks import load_task
from w2rate import Doc2Rate, KeyedVectors

QUERIES, ROUNDS = 60, 3
HEADER = ["", "Rows", "Product, ms", "Query, ms", "Share", "First query, ms", "Same top ten"]


def wikipedia(data: Path, part: int, count: int, sentences: int) -> list[str]:
    with lzma.open(data / "corpora" / f"wiki-{part}.txt.xz", "rt", encoding="utf-8") as lines:
        return ["".join(itertools.islice(lines, sentences)) for _ in range(count)]


def beside_product(
    label: str, ask: Callable[[Any], Any], queries: Sequence[Any], table: np.ndarray
) -> list[str]:
    """Medians over the queries, in rounds that take turns with the product."""
    first = timed(partial(ask, queries[0]))[1]["wall"]
    products, ours = np.empty((2, ROUNDS))
    for turn in range(ROUNDS):
        products[turn] = np.median([timed(partial(table.dot, row))[1]["wall"] for row in table[:9]])
        ours[turn] = np.median([timed(partial(ask, it))[1]["wall"] for it in queries[turn::ROUNDS]])
    shares = ours / products
    return [
        label,
        "{:,} x {}".format(*table.shape),
        *(f"{1000 * np.median(each):.2f}" for each in (products, ours)),
        f"{np.median(shares):.2f} ({shares.min():.2f} to {shares.max():.2f})",
        f"{1000 * first:.0f}",
    ]


def agreement(found: Sequence[Any], keys: list[Any], units: np.ndarray, queries: np.ndarray) -> str:
    """The queries for which each place has the product's key, or one that ties with it."""
    rows, same = dict(zip(keys, itertools.count())), 0
    for hits, scores in zip(found, queries @ units.T, strict=True):
        expected = -np.sort(np.partition(-scores, 10)[:10])
        same += np.allclose(scores[[rows[key] for key, _ in hits]], expected, 0, 1e-6)
    return f"{same} of {len(found)}"


def neighbours(label: str, wv: KeyedVectors) -> list[str]:
    queries = wv[wv.index_to_key[:: len(wv) // QUERIES][:QUERIES]]
    table = np.array(wv.vectors)
    row = beside_product(f"`most_similar`, {label}", wv.most_similar, queries, table)
    queries = queries / np.linalg.norm(queries, axis=1, keepdims=True).clip(1e-30)
    found = list(map(wv.most_similar, queries))
    return [*row, agreement(found, wv.index_to_key, wv.get_normed_vectors(), queries)]


def search(args: argparse.Namespace) -> None:
    rows = [neighbours("words", KeyedVectors.load(path)) for path in args.vectors]
    noise = KeyedVectors(100)
    numbers = np.random.default_rng(0).standard_normal((10 * args.documents, 100), np.float32)
    noise.add_vectors(range(len(numbers)), numbers)
    rows.append(neighbours("random vectors", noise))
    sentences = wikipedia(args.data, 2, 50 * QUERIES, 1)[::50]
    pairs = [" ".join(sorted(sentence.split(), key=len)[-2:]) for sentence in sentences]
    for size, epochs in ((1, 6), (8, 2)):
        texts = wikipedia(args.data, 1, args.documents, size)
        model = Doc2Rate(texts, epochs=epochs, progress=False).train()
        table, kind = np.array(model.dv.vectors), f"documents of {size} sentence{'s' * (size > 1)}"
        rows.append([*beside_product(f"`search`, {kind}", model.search, sentences, table), ""])
        rows.append([*beside_product("with two words", model.search, pairs, table), ""])
        ask = partial(model.search, by="vectors")
        own = texts[:: len(texts) // QUERIES]  # a search would correct other texts' unknown words
        same = agreement(ask(own), model.dv.index_to_key, table, model.embed(own))
        rows.append([*beside_product('`by="vectors"`', ask, sentences, table), same])
        rows.append(neighbours("`dv`", model.dv))
        rows[-2][-2] = rows[-3][-2] = ""  # the first search has made the sketch
    print_table(HEADER, rows)


def training(args: argparse.Namespace) -> None:
    """From a file to the documents' vectors."""
    rows = []
    with TemporaryDirectory() as folder:
        for name in ("stackoverflow", "scifact"):
            texts, file = load_task(args.data, name).texts[: args.documents], Path(folder, name)
            file.write_text("".join(text + "\n" for text in texts), encoding="utf-8")

            def train(workers: int, file: Path = file, **settings: int) -> float:
                model = Doc2Rate(file, workers=workers, progress=False, **settings)
                return seconds(lambda: model.train().dv)

            train(2, epochs=1)  # for the imports
            one, two = rounds({n: partial(train, n) for n in (1, 2)}, ROUNDS).values()
            rows.append([name, *(f"{np.median(it):.2f}" for it in (one, two)), ratio(one, two, 2)])
    print_table(["", "One thread, s", "Two threads, s", "Ratio"], rows)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (search, training)}
    options = parser(__doc__)
    options.add_argument("section", choices=sections)
    options.add_argument("--documents", type=int, default=100_000)
    options.add_argument("--vectors", nargs="*", default=[], help="saved models, for most_similar")
    arguments = options.parse_args()
    sections[arguments.section](arguments)
