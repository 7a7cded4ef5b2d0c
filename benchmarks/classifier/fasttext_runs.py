"""fastText's supervised model, and the grids that tune it."""

import multiprocessing
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import fasttext
import numpy as np

from benchmarks.classifier.sets import Split, best_threshold, indicator, micro_f1

_TOKEN = re.compile(r"\w+|[^\w\s]")


def apart(work: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
    """In a new process. Each of fastText's threads fills only a tenth of its table, and in a
    process that has trained before, version 0.9.3 can stop with "Encountered NaN"."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(work, *arguments, **settings).result()


def _spaced(text: str) -> str:
    """As fastText's tutorial prepares text: in lower case, with punctuation parted off."""
    return " ".join(_TOKEN.findall(text.lower()))


def _write(split: Split, path: Path) -> str:
    rows = ([labels] if isinstance(labels, str) else labels for labels in split.labels)
    marks = ("".join(f"__label__{label} " for label in row) for row in rows)
    lines = (f"{mark}{_spaced(text)}\n" for mark, text in zip(marks, split.texts, strict=True))
    path.write_text("".join(lines), encoding="utf-8")
    return str(path)


def fasttext_labels(train: Split, *held: Split, **settings: Any) -> list[float]:
    """One-vs-all: the micro-F1 of each held split, at the best threshold of the first."""
    with tempfile.TemporaryDirectory() as folder:
        path = _write(train, Path(folder, "train.txt"))
        model = fasttext.train_supervised(path, loss="ova", thread=1, verbose=0, **settings)
    classes, pairs = sorted(model.labels), []
    for split in held:
        labels, chances = model.predict(list(map(_spaced, split.texts)), k=-1, threshold=-1)
        scores = np.take_along_axis(np.array(chances), np.argsort(labels), axis=1)
        names = [label.removeprefix("__label__") for label in classes]
        pairs.append((scores, indicator(split.labels, names)))
    threshold = best_threshold(*pairs[0])[1]
    return [micro_f1(*pair, threshold) for pair in pairs]


def fasttext_quantised(
    train: Split, held: Split, cutoff: int | None, dsub: int = 2, **settings: Any
) -> tuple[float, int]:
    """The accuracy and the file's bytes, after `quantize` with retraining if there is a cutoff."""
    with tempfile.TemporaryDirectory() as folder:
        path, saved = _write(train, Path(folder, "train.txt")), Path(folder, "model")
        model = fasttext.train_supervised(path, thread=1, verbose=0, **settings)
        if cutoff is not None:
            model.quantize(path, cutoff=cutoff, dsub=dsub, retrain=True, qnorm=True, thread=1)
        model.save_model(str(saved))
        return model.test(_write(held, Path(folder, "held.txt")))[1], saved.stat().st_size


def _fasttext_point(dim: int, lr: float, epoch: int, pairs: bool, maxn: int = 0) -> dict[str, Any]:
    ngrams = {"wordNgrams": 1 + pairs, "minn": maxn and 3, "maxn": maxn, "bucket": 200_000}
    return {"dim": dim, "lr": lr, "epoch": epoch} | ngrams


LABELS_GRID = [
    *(
        _fasttext_point(32, lr, epoch, pairs)
        for pairs in (False, True)
        for lr, epoch in ((0.1, 5), (0.2, 5), (0.05, 20), (0.1, 12), (0.5, 5))
    ),
    *(_fasttext_point(32, lr, epoch, True, 5) for lr, epoch in ((0.2, 12), (0.5, 8))),
    *(_fasttext_point(32, lr, epoch, False, 5) for lr, epoch in ((0.5, 8), (1.0, 8))),
    _fasttext_point(32, 1.0, 3, False),
]
# Each cutoff fills a file of about 0.24 MB.
SMALL_GRID = [
    _fasttext_point(48, 0.5, 25, True) | {"cutoff": 5000},
    _fasttext_point(48, 1.0, 25, True) | {"cutoff": 5000},
    _fasttext_point(48, 0.5, 60, True) | {"cutoff": 5000},
    _fasttext_point(32, 0.5, 60, True) | {"cutoff": 7200},
    _fasttext_point(32, 1.0, 60, True, 5) | {"cutoff": 7200},
    _fasttext_point(64, 0.5, 25, False) | {"cutoff": 0},
]
