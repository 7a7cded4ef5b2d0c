"""What would limit the default model on many cores, as far as a few can show it.

The serial share is the calling thread's part of the processor time, from file to `wv`. Set
OPENBLAS_NUM_THREADS=1, or the waiting threads of BLAS count as parallel work.
"""

import time

import numpy as np

from benchmarks.common import corpus_path, parser, print_table
from w2rate import Word2Rate
from w2rate._core import SAMPLES_A_TICK
from w2rate.training.chunked.plan import team_chunks
from w2rate.training.communicator import ALONE
from w2rate.words.fit.plan import Plan

CORES = 64


def busiest_writes(model: Word2Rate, threads: int) -> list[list[object]]:
    """Expected writes a sample to the tables that all threads share."""
    chunks = team_chunks(threads, ALONE)
    plan = Plan(model._state, model._corpus, model.epochs, team_chunks=chunks)
    copies, rows = plan.copies(threads, 1), []
    for name, (_, writes) in plan.traffic().items():
        plain = np.sort(writes)[::-1][[0, 9, 99]]
        if chosen := copies[name]:
            writes[chosen.rows] = 1 / (chosen.periods * SAMPLES_A_TICK)
        figures = (f"{rate:.4f}" for rate in (*plain, writes.max()))
        rows.append([name, threads, *figures, len(chosen.rows) if chosen else 0])
    return rows


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--corpus", default="full")
    args = options.parse_args()
    model = Word2Rate(corpus_path(args.data, args.cache, args.corpus), workers=2)
    stages = {"read and initialise": model.build_vocab, "train": model.train}
    times = {}
    for name, work in (stages | {"read out": lambda: model.wv}).items():
        started = np.array([time.thread_time(), time.process_time()])
        work()
        times[name] = np.array([time.thread_time(), time.process_time()]) - started
    serial, total = times["all"] = sum(times.values())
    rows = [[name, *(f"{seconds:.2f}" for seconds in pair)] for name, pair in times.items()]
    print_table(["CPU seconds", "Calling thread", "All threads"], rows)
    estimate = total / (serial + (total - serial) / CORES)
    print(
        f"Serial share {serial / total:.1%}; by Amdahl's law {CORES} cores give {estimate:.0f}x\n"
    )
    header = ["Writes a sample", "Threads", "Busiest row", "10th", "100th", "With copies", "Copied"]
    print_table(header, [row for threads in (2, CORES) for row in busiest_writes(model, threads)])
    state = model._state
    tables = [*state.weights.tensors().values(), model.wv.vectors]
    print(f"{sum(table.nbytes for table in tables) / len(model.wv):,.0f} bytes a word, with wv")


if __name__ == "__main__":
    main()
