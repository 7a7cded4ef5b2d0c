"""Peak memory of training, beside the size of the weights, as the corpus grows tenfold. Linux only.

The corpus's ids are a mapped file, so the measure is the process's anonymous memory.
"""

import itertools
import multiprocessing
import threading
import time
from pathlib import Path

from benchmarks.common import corpus_path, parser, print_table
from w2rate import Word2Rate

LINES = 30_000


def megabytes(kind: str) -> float:
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith(kind)) * 1024 / 1e6


def train(corpus: Path, min_count: int, saved: Path) -> list[str]:
    samples = []

    def watch() -> None:
        while True:
            samples.append(megabytes("RssAnon"))
            time.sleep(0.005)

    threading.Thread(target=watch, daemon=True).start()
    model = Word2Rate(corpus, min_count=min_count, epochs=1, progress=False).train()
    model.save(saved)
    weights = sum(table.nbytes for table in model._state.weights.tables().values()) / 1e6
    sizes = (model.corpus_total_words, len(model.wv), weights, max(samples))
    return [f"{size:,.0f}" for size in sizes]


def load(saved: Path) -> str:
    before = megabytes("VmRSS")
    model = Word2Rate.load(saved, mmap="r")
    grown, size = megabytes("VmRSS") - before, saved.stat().st_size / 1e6
    return f"Mapping {size:,.0f} MB ({len(model.wv):,} words) added {grown:.0f} MB to the process."


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--corpus", default="full")
    args = options.parse_args()
    corpus, saved = corpus_path(args.data, args.cache, args.corpus), args.cache / "memory.w2r"
    with corpus.open("rb") as lines:
        text = b"".join(itertools.islice(lines, LINES))
    runs = []
    for copies in (1, 10):
        path = args.cache / f"memory-{copies}.txt"
        path.write_bytes(text * copies)
        runs.append((path, 5 * copies, saved))
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        rows = [fresh.apply(train, run) for run in (*runs, (corpus, 5, saved))]
        print_table(["Tokens", "Words", "Weights, MB", "Peak, MB"], rows)
        print(fresh.apply(load, (saved,)))


if __name__ == "__main__":
    main()
