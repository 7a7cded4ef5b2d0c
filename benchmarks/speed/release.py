"""Speed beside an earlier release of w2rate, in alternating runs. Use an idle machine.

`--release` is a folder that holds that release, compiled, as after `pip install --target`. Every
timing is taken in a new process.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import w2rate
from benchmarks.common import corpus_path, parser, print_table
from w2rate import Word2Rate

GENSIM = {"window": 5, "sample": 1e-3}
PAPER = {"window": 4, "sample": 0, "vector_size": 25}
EPOCHS: dict[str, dict[str, Any]] = {
    "fop 25": PAPER | {"mode": "fop"},
    "sos 25": PAPER | {"mode": "sos"},
    "fos 300": GENSIM | {"mode": "fos", "vector_size": 300},
    "hs=1": GENSIM | {"mode": "cbow", "hs": 1},
    "fos 100": GENSIM | {"mode": "fos"},
    "sg=1": GENSIM | {"mode": "cbow", "sg": 1},
    "sg=1, subwords": {"mode": "cbow", "sg": 1, "min_n": 3, "max_n": 6},
}
SENTENCE = "the president said that he would not run again"

Times = dict[str, float]


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - started) / repeats


def default(news: Path, million: Path) -> Times:
    model = Word2Rate(news, workers=2)
    times = {"The default, file to wv, 2 threads": seconds(lambda: model.train().wv)}
    lines, words = news.read_text("utf-8").splitlines()[:100_000], model.wv.index_to_key[:1000]
    times["embed 100,000 strings"] = seconds(lambda: model.embed(lines))
    times["Neighbours of 1,000 words"] = seconds(lambda: model.wv.most_similar_batch(words), 3)
    times["One embed"] = seconds(lambda: model.embed(SENTENCE), 3000)
    times["One score"] = seconds(lambda: model.score(SENTENCE), 3000)
    return times


def one_thread(news: Path, million: Path) -> Times:
    model = Word2Rate(news, workers=1)
    return {"The default, file to wv, 1 thread": seconds(lambda: model.train().wv)}


def epochs(news: Path, million: Path) -> Times:
    times = {}
    for name, settings in EPOCHS.items():
        model = Word2Rate(news, workers=2, epochs=1, **settings).build_vocab()
        times[f"{name}, one epoch"] = seconds(model.train)
    times["Read, count and encode"] = seconds(lambda: model._read(news), 3)
    return times


def large(news: Path, million: Path) -> Times:
    """Reading the corpus is timed alone, and taken from the time to build the vocabulary."""
    model = Word2Rate(million, min_count=1, epochs=1, workers=2)
    reading = seconds(lambda: model._read(million))
    total = seconds(model.build_vocab) - reading
    model.train()
    with tempfile.TemporaryDirectory(dir=million.parent) as folder:
        total += seconds(lambda: model.wv) + seconds(lambda: model.save(Path(folder, "model")))
    return {"1M words: initialise, read out and save": total}


SECTIONS = {section.__name__: section for section in (default, one_thread, epochs, large)}


def million_words(path: Path) -> Path:
    """8M tokens of made-up words, four to a stem, at Zipf's frequencies."""
    if not path.exists():
        random, letters = np.random.default_rng(0), np.array(list("abcdefghiklmnoprstuvy"))
        rows = letters[random.integers(len(letters), size=(270_000, 9))].tolist()
        stems = sorted({"".join(row[: random.integers(5, 10)]) for row in rows})
        forms = [stem + end for stem in stems[:250_000] for end in ("", "s", "ed", "ing")]
        words = random.permutation(np.array(forms, object))
        common = (len(words) ** random.random(7_000_000) - 1).astype(int)
        ids = random.permutation(np.concatenate([np.arange(len(words)), common]))
        path.write_text("\n".join(map(" ".join, words[ids].reshape(-1, 20))))
    return path


def measured(package: Path, section: str, *corpora: Path) -> Times:
    command = [sys.executable, __file__, "--measure", section, *map(str, corpora)]
    environment = os.environ | {"PYTHONPATH": str(package)}
    place, times = json.loads(subprocess.check_output(command, env=environment))
    if not Path(place).is_relative_to(package):
        raise SystemExit(f"w2rate came from {place}, and not from {package}")
    return dict(times)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("sections", nargs="*", default=list(SECTIONS))
    options.add_argument("--release", type=Path, required=True)
    options.add_argument("--repeats", type=int, default=3)
    args = options.parse_args()
    news = corpus_path(args.data, args.cache, "news")
    corpora = news, million_words(args.cache / "million.txt")
    packages = args.release.resolve(), Path(w2rate.__file__).parents[1]
    rows = []
    for section in args.sections:
        runs = [[measured(p, section, *corpora) for p in packages] for _ in range(args.repeats)]
        for name in runs[0][0]:
            old, new = (statistics.median(run[side][name] for run in runs) for side in (0, 1))
            scale, unit = (1e6, "µs") if old < 0.01 else (1, "s")
            rows.append(
                [name, *(f"{t * scale:.3g} {unit}" for t in (old, new)), f"{old / new:.2f}x"]
            )
    print_table(["Work", "The release", "Now", "Ratio"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps([w2rate.__file__, SECTIONS[sys.argv[2]](*map(Path, sys.argv[3:]))]))
    else:
        main()
