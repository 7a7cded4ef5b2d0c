"""What would limit the default model on many cores, as far as a few can show it.

- serial: the calling thread's part of the processor time, from file to saved model. Set
  OPENBLAS_NUM_THREADS=1, or the waiting threads of BLAS count as parallel work.
- collisions: a model of many threads in step, from the writes that real workers list.
- quality: many workers, as threads and in strict turns. In turns, each has unexchanged changes all
  the time, as it would with a core of its own.
"""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks.common import corpus_path, parser, print_table, word_similarity
from w2rate import Word2Rate
from w2rate.training.chunked.plan import team_chunks
from w2rate.training.communicator import ALONE
from w2rate.training.copies._own import SAMPLES_A_TICK
from w2rate.training.loop import Tally, Trainer
from w2rate.training.schedule import Schedule
from w2rate.words.fit import job as window_job
from w2rate.words.fit.plan import Plan

CORES, BATCH, TRACED_BATCHES, TOKENS_A_TURN = 64, 40, 100, 600
Writes = tuple[np.ndarray, np.ndarray]  # each one's sample, and its row or -1 for a copy


def serial(corpus: Path, args: Any) -> None:
    model, times = Word2Rate(corpus, workers=2, progress=False), {}
    stages = {
        "Reading and initialising": model.build_vocab,
        "Training": model.train,
        "Reading out": lambda: model.wv,
        "Saving": lambda: model.save(args.cache / "cores.w2r"),
    }
    for name, work in stages.items():
        started = np.array([time.thread_time(), time.process_time()])
        work()
        times[name] = np.array([time.thread_time(), time.process_time()]) - started
    alone, total = times["All"] = sum(times.values())
    rows = [[name, *(f"{seconds:.2f}" for seconds in pair)] for name, pair in times.items()]
    print_table(["CPU seconds", "Calling thread", "All threads"], rows)
    estimate = total / (alone + (total - alone) / CORES)
    print(f"Serial share {alone / total:.1%}; by Amdahl's law {CORES} cores give {estimate:.0f}x\n")


def listed_writes(trace: dict[str, list[Any]]) -> Iterator[tuple[str, Writes]]:
    """The writes of one chunk. A word's two matrices are rows of their own."""
    places = np.array(trace.pop("places")[: BATCH * TRACED_BATCHES])
    samples, lists = np.arange(len(places)), {name: np.array(it) for name, it in trace.items()}
    for name, table in (("targets", "targets"), ("negatives", "targets"), ("words", "vectors")):
        rows, steps = lists[name][samples].T
        yield table, (samples[steps > 0], rows[steps > 0])
    for side, way in enumerate((-1, 1)):
        for name, distance in (("near", 1), ("far", 2)):
            rows, steps = lists[name][np.minimum(places + way * distance, len(lists[name]) - 1)].T
            rows = np.where(rows < 0, -1, 2 * rows + side)
            yield "matrices", (samples[steps > 0], rows[steps > 0])


def exchanges(job: Any, random: np.random.Generator) -> Iterator[tuple[str, Writes]]:
    """The writes of one thread's exchanges, from a random tick."""
    for table, chosen in job.chosen.items():
        if chosen is None:
            continue
        ranks = np.repeat(np.arange(len(chosen.starts) - 1), np.diff(chosen.starts))
        periods, span = SAMPLES_A_TICK * 2**ranks, BATCH * TRACED_BATCHES
        counts = (span + random.integers(periods)) // periods
        rows = np.repeat(chosen.rows, counts)
        samples = random.integers(span, size=len(rows))
        for side in range(2 if table == "matrices" else 1):
            yield table, (samples, 2 * rows + side if table == "matrices" else rows)


def met(writes: list[tuple[int, Writes]]) -> tuple[int, int, int, float]:
    """How many writes there are, how many are to shared rows, and how many of those another thread
    also writes in the same batch or the one before. Then the busiest row's writers a batch."""
    threads = np.concatenate([np.full(len(rows), thread) for thread, (_, rows) in writes])
    samples, rows = (np.concatenate(part) for part in zip(*(it for _, it in writes), strict=True))
    shared = rows >= 0
    cells = (rows * 2 * TRACED_BATCHES + samples // BATCH).astype(np.int64)[shared]
    own = cells * CORES + threads[shared]
    pairs = np.unique(own)
    written = pairs // CORES

    def others(back: int) -> np.ndarray:
        ends = (np.searchsorted(written, cells - back, side) for side in ("right", "left"))
        return np.subtract(*ends) - np.isin(own - back * CORES, pairs)

    busiest = np.bincount(written // (2 * TRACED_BATCHES)).max() / TRACED_BATCHES
    return len(rows), len(cells), np.count_nonzero(others(0) + others(1)), busiest


def collision_row(model: Word2Rate, threads: int) -> list[str]:
    model.workers, random = threads, np.random.default_rng(0)
    plan = Plan(model._state, model._corpus, model.epochs, ALONE, team_chunks(threads, ALONE))
    job = window_job.WindowJob(plan, Schedule(model.epochs, 1, 0, [model.seed]))
    writes: dict[str, list[tuple[int, Writes]]] = {"targets": [], "vectors": [], "matrices": []}
    for thread, worker in enumerate(job._workers):
        start, stop = plan.chunk(random.integers(plan.chunk_count - 1))
        with job.working(thread):
            worker.run(start, min(stop, start + 3 * BATCH * TRACED_BATCHES), 1, thread)
        for table, found in (*listed_writes(worker.trace()), *exchanges(job, random)):
            writes[table].append((thread, found))
    tables = plan.weights.tables()
    lines = [tables[name].shape[-1] // 16 for name in writes]
    counts = np.array([met(found) for found in writes.values()])
    written, shared, meeting = lines @ counts[:, :3] / (threads * BATCH * TRACED_BATCHES)
    figures = written, shared, meeting, 100 * meeting / written, counts[:, 3].max()
    return [f"{figure:.1f}" for figure in figures]


def collisions(corpus: Path, args: Any) -> None:
    model, rows = Word2Rate(corpus, workers=2, progress=False).build_vocab(), []
    for threads in (2, 16, CORES):
        with mock.patch.object(window_job, "choose", return_value=None):
            rows.append([threads, "none", *collision_row(model, threads)])
        rows.append([threads, "as trained", *collision_row(model, threads)])
    header = ["Lines written a sample", "To shared rows", "That meet", "Share, %", "Busiest row"]
    print_table(["Threads", "Copies", *header], rows)


def advance_in_turns(trainer: Trainer, *_: Any) -> None:
    """An epoch on one thread, on which every worker trains a little of its chunk in turn."""
    job: Any = trainer.job
    schedule, plan = trainer.schedule, job._plan
    job.shuffle(schedule)
    with contextlib.ExitStack() as stack:
        for thread in range(job.threads):
            stack.enter_context(job.working(thread))
        for first in range(0, job.chunk_count, job.threads):
            for offset in range(0, plan.chunk_size, TOKENS_A_TURN):
                for turn, worker in zip(range(first, job.chunk_count), job._workers, strict=False):
                    start, stop = plan.chunk(int(job._order[turn]))
                    span = min(start + offset, stop), min(start + offset + TOKENS_A_TURN, stop)
                    rate = schedule.rate(turn / job.chunk_count)
                    loss, samples, words = worker.run(*span, rate, int(job._seeds[turn]) + offset)
                    trainer._add(Tally(loss, samples, words, samples * job._untrained_loss))
    schedule.chunks = job.chunk_count


def quality(corpus: Path, args: Any) -> None:
    rows = []
    for workers, in_turns in ((1, False), (2, False), (16, True), (CORES, False), (CORES, True)):
        with mock.patch.object(
            Trainer, "advance", advance_in_turns if in_turns else Trainer.advance
        ):
            model = Word2Rate(corpus, workers=workers, progress=False).train()
        similarity = word_similarity(model.wv, args.data)["mean"]
        analogies = model.wv.evaluate_word_analogies(args.data / "words" / "questions-words.txt")[0]
        figures = (f"{figure:.3f}" for figure in (model.history[-1].loss, similarity, analogies))
        rows.append([f"{workers}{', in turns' * in_turns}", *figures])
    print_table(["Workers", "Last epoch's loss", "Similarity", "Analogies"], rows)


if __name__ == "__main__":
    sections = {"serial": (serial, "full"), "collisions": (collisions, "full")}
    sections["quality"] = quality, "news"
    options = parser(__doc__)
    options.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    options.add_argument("--corpus", choices=["news", "full"], help="in place of each one's own")
    arguments = options.parse_args()
    for section, name in map(sections.get, arguments.sections):
        section(corpus_path(arguments.data, arguments.cache, arguments.corpus or name), arguments)
