"""Peak memory and file size on a log whose every line has a URL of its own. Linux only."""

import multiprocessing
import random
import resource
import time
from pathlib import Path

from benchmarks.common import parser, print_table
from w2rate import Word2Rate

WORDS = 10_000


def write_log(path: Path, urls: int) -> None:
    draw = random.Random(0)
    with path.open("w") as log:
        log.writelines(
            f"page{draw.randrange(WORDS)} https://example.org/{draw.getrandbits(32):08x}/{n}\n"
            for n in range(urls)
        )


def train(log: Path, workers: int) -> list[str]:
    start, saved = time.process_time(), log.with_suffix(".w2r")
    model = Word2Rate(log, max_final_vocab=WORDS, workers=workers, progress=False).build_vocab()
    counting = time.process_time() - start
    model.train(epochs=1).save(saved)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    figures = (workers, len(model.wv), counting, peak / 1e6, saved.stat().st_size / 1e6)
    return [f"{figure:,.0f}" for figure in figures]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--urls", type=int, default=20_000_000)
    options.add_argument("--workers", type=int, nargs="+", default=[1, 4])
    args = options.parse_args()
    log = args.cache / f"urls-{args.urls}.txt"
    if not log.exists():
        args.cache.mkdir(parents=True, exist_ok=True)
        write_log(log.with_suffix(".part"), args.urls)
        log.with_suffix(".part").rename(log)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        rows = [fresh.apply(train, (log, workers)) for workers in args.workers]
    print_table(["Workers", "Words", "Counting, CPU s", "Peak, MB", "File, MB"], rows)


if __name__ == "__main__":
    main()
