"""Speed beside an earlier release of w2rate, in alternating runs. Use an idle machine.

`--release` is a compiled checkout of that release, or the folder of `pip install --target`. Every
timing is taken in a new process.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

import w2rate
from benchmarks.common import corpus_path, parser, print_table
from benchmarks.speed import timings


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


def first_lines(corpus: Path, count: int) -> Path:
    path = corpus.with_name(f"{corpus.stem}-first-{count}.txt")
    with corpus.open("rb") as lines:
        path.write_bytes(b"".join(itertools.islice(lines, count)))
    return path


def measured(package: Path, section: str, *corpora: Path) -> timings.Times:
    command = [sys.executable, "-P", timings.__file__, section, *map(str, corpora)]
    environment = os.environ | {"PYTHONPATH": str(package)}
    place, times = json.loads(subprocess.check_output(command, env=environment))
    if not Path(place).is_relative_to(package):
        raise SystemExit(f"w2rate came from {place}, and not from {package}")
    return dict(times)


def row_of(name: str, runs: list[list[timings.Times]]) -> list[str]:
    """A run is the release's times and then ours. A ratio above 1 means that we are faster now."""
    old, new = (statistics.median(run[side][name][0] for run in runs) for side in (0, 1))
    scale, unit = (1e6, "µs") if old < 0.01 else (1, "s")
    wall, cpu = ([a[name][clock] / b[name][clock] for a, b in runs] for clock in (0, 1))
    return [
        name,
        *(f"{seconds * scale:,.{1 if scale > 1 else 2}f} {unit}" for seconds in (old, new)),
        f"{old / new:.2f}x",
        f"{min(wall):.2f} to {max(wall):.2f}",
        f"{statistics.median(cpu):.2f}x",
    ]


def main() -> None:
    options = parser(__doc__)
    sections = list(timings.SECTIONS)
    options.add_argument("sections", nargs="*", default=sections, help=", ".join(sections))
    options.add_argument("--release", type=Path, required=True)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--lines", type=int, help="use only so many lines of news")
    args = options.parse_args()
    news, million = corpus_path(args.data, args.cache, "news"), args.cache / "million.txt"
    news = first_lines(news, args.lines) if args.lines else news
    if "large" in args.sections:
        million_words(million)
    packages = args.release.resolve(), Path(w2rate.__file__).resolve().parents[1]
    rows = []
    for section in args.sections:
        runs = [
            [measured(p, section, news, million) for p in packages] for _ in range(args.repeats)
        ]
        rows += [row_of(name, runs) for name in runs[0][0]]
    print_table(["Work", "The release", "Now", "Ratio", "Its range", "In CPU time"], rows)


if __name__ == "__main__":
    main()
