"""Doc2Rate's timings. They need an idle machine."""

import itertools
import lzma
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import print_table, timed
from w2rate import Doc2Rate

GENSIM_EPOCHS = 20  # the fewest of any set-up that quality.py tries


def learned(texts: list[str], **settings: int) -> Doc2Rate:
    model = Doc2Rate(texts, progress=False, **settings).train()
    model.dv  # noqa: B018 (the vectors are made on first use)
    return model


def training(collections: dict[str, list[str]]) -> None:
    """From raw text for Doc2Rate. Doc2Vec gets stems with no stop words, in its fastest mode."""
    from gensim.models.doc2vec import Doc2Vec

    from benchmarks.documents.peers import words_of

    rows = []
    for (name, texts), workers in itertools.product(collections.items(), (1, 2)):
        model, ours = timed(partial(learned, texts, workers=workers))
        with TemporaryDirectory() as folder:
            file = Path(folder, "stems.txt")
            file.write_text("".join(" ".join(words) + "\n" for words in words_of(texts, stem=True)))
            settings = {"vector_size": 256, "dm": 0, "min_count": 2, "epochs": GENSIM_EPOCHS}
            _, theirs = timed(partial(Doc2Vec, corpus_file=str(file), workers=workers, **settings))
        ratio = theirs["wall"] / ours["wall"]
        times = (f"{clock['wall']:.1f}" for clock in (ours, theirs))
        an_epoch = ratio * len(model.history) / GENSIM_EPOCHS
        rows.append([name, workers, len(model.history), *times, f"{ratio:.1f}", f"{an_epoch:.1f}"])
    print_table(
        ["", "threads", "epochs", "Doc2Rate, s", "Doc2Vec, s", "ratio", "for an epoch"], rows
    )


def wikipedia(data: Path, count: int, sentences: int) -> list[str]:
    with lzma.open(data / "corpora" / "wiki-1.txt.xz", "rt", encoding="utf-8") as lines:
        return ["".join(itertools.islice(lines, sentences)) for _ in range(count)]


def _megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _cost(data: Path, count: int, sentences: int) -> tuple[float, float]:
    """CPU seconds, and the peak memory above that of the texts and the imports."""
    texts = wikipedia(data, count, sentences)
    learned(texts[:50], workers=1)
    before = _megabytes("VmRSS")
    _, clock = timed(partial(learned, texts, workers=1))
    return clock["cpu"], _megabytes("VmHWM") - before


def growth(data: Path) -> None:
    rows = []
    for count, sentences in ((10_000, 1), (3_000, 8)):
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        ) as pool:
            small, large = (
                pool.submit(_cost, data, n, sentences).result() for n in (count, 10 * count)
            )
        cells = (f"{a:.1f} to {b:.1f}: {b / a:.1f}x" for a, b in zip(small, large, strict=True))
        rows.append([f"{count:,} to {10 * count:,} of {sentences} sentences", *cells])
    print_table(["Documents", "CPU seconds", "MB"], rows)


def queries(data: Path) -> None:
    """Each query is a whole sentence. How long the model trains does not affect its time."""
    rows, asked = [], wikipedia(data, 200, 1)
    for sentences in (1, 8):
        model = learned(wikipedia(data, 100_000, sentences), epochs=1)
        ways = {"product": lambda query, vector, dv=model.dv.vectors: dv @ vector}
        ways |= {
            by: lambda query, vector, m=model, by=by: m.search(query, by=by)
            for by in ("both", "vectors", "words")
        }
        seconds = [
            [timed(partial(way, query, vector))[1]["wall"] for way in ways.values()]
            for query, vector in zip(asked, model.embed(asked), strict=True)
        ]
        medians = 1000 * np.median(seconds, axis=0)
        cells = (f"{ms:.1f} ({ms / medians[0]:.2f}x)" for ms in medians)
        rows.append([sentences, *cells])
    print_table(["Sentences a document", *(f"{way}, ms" for way in ways)], rows)
