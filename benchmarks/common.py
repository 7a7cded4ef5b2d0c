"""Paths, corpora and clocks that the benchmarks share."""

import argparse
import json
import lzma
import random
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Timer = Callable[[], float]
CORPORA = {"news": ["news"], "full": ["news", "wiki-1", "wiki-2"]}


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options of every benchmark."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, required=True, help="see benchmarks/README.md")
    options.add_argument(
        "--cache",
        type=Path,
        default=Path(__file__).parent / "cache",
        help="where unpacked corpora and the peers' results are kept",
    )
    return options


def corpus_path(data: Path, cache: Path, name: str) -> Path:
    """The corpus as one plain file, which is the form that every peer reads fastest."""
    path = cache / f"{name}.txt"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        with partial.open("wb") as output:
            for part in CORPORA[name]:
                with lzma.open(data / "corpora" / f"{part}.txt.xz") as source:
                    shutil.copyfileobj(source, output)
        partial.rename(path)
    return path


def timed(work: Callable[[], T]) -> tuple[T, dict[str, float]]:
    """The result of `work`, with its wall and processor seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def seconds(work: Callable[[], Any]) -> float:
    return timed(work)[1]["wall"]


def rounds(timers: dict[Any, Timer], repeats: int) -> dict[Any, np.ndarray]:
    """Run all the timers in turn, `repeats` times over."""
    times = [[timer() for timer in timers.values()] for _ in range(repeats)]
    return dict(zip(timers, np.transpose(times), strict=True))


def ratio(theirs: np.ndarray, ours: np.ndarray, digits: int = 1) -> str:
    low, middle, high = np.quantile(theirs / ours, [0, 0.5, 1])
    return f"{middle:.{digits}f}x" + f" ({low:.{digits}f} to {high:.{digits}f})" * (len(ours) > 1)


def remembered(path: Path, work: Callable[[], Any]) -> Any:
    """A peer's result, kept as JSON. Our own are measured afresh, as our code changes."""
    if not path.exists():
        result = json.dumps(work(), indent=1)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())


def word_similarity(wv: Any, data: Path) -> dict[str, float]:
    """Spearman correlations over the pairs that `wv` knows, and their mean."""
    scores = {
        name: float(wv.evaluate_word_pairs(str(data / "words" / f"{name}.txt"))[1][0])
        for name in ("wordsim353", "simlex999", "mturk771")
    }
    return scores | {"mean": sum(scores.values()) / len(scores)}


def swap_accuracy(model: Any, sentences: Iterable[Sequence[str]]) -> float:
    """The percentage of sentences that score above themselves with two different, neighbouring
    tokens swapped. A tie, as when one of them is unknown, counts as a miss."""
    chance, originals, swapped = random.Random(1), [], []
    for words in map(list, sentences):
        if places := [i for i in range(len(words) - 1) if words[i] != words[i + 1]]:
            i = chance.choice(places)
            originals.append(words)
            swapped.append([*words[:i], words[i + 1], words[i], *words[i + 2 :]])
    return 100 * float((model.score(originals) > model.score(swapped)).mean())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
    print()
