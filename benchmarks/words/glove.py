"""Run Stanford's GloVe programs and w2rate.GloVe on one corpus, from text file to vectors."""

import os
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from benchmarks.common import CORPORA, corpus_path, parser, print_table, timed, word_similarity
from w2rate import GloVe, KeyedVectors

PROGRAMS = ("vocab_count", "cooccur", "shuffle", "glove")
MIN_COUNT, ALPHA, POWER = 5, 0.05, 0.75


def run_stanford(text: Path, folder: Path, args: Any) -> Path:
    def run(program: str, source: Path | None, output: str, **options: Any) -> None:
        command = [str(args.stanford.resolve() / program), "-verbose", "0"]
        for name, value in options.items():
            command += ["-" + name.replace("_", "-"), str(value)]
        with (
            source.open("rb") if source else nullcontext() as stdin,
            open(folder / output, "wb") as stdout,
        ):
            result = subprocess.run(
                command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, cwd=folder
            )
        if result.returncode:
            raise SystemExit(f"{program} failed:\n{result.stderr.decode(errors='replace')}")

    run("vocab_count", text, "words", min_count=MIN_COUNT)
    run("cooccur", text, "pairs", vocab_file="words", window_size=args.window, memory=args.memory)
    run("shuffle", folder / "pairs", "shuffled", memory=args.memory, seed=args.seed)
    run(
        "glove",
        None,
        "log",
        input_file="shuffled",
        vocab_file="words",
        save_file="vectors",
        vector_size=args.size,
        iter=args.epochs,
        eta=ALPHA,
        alpha=POWER,
        x_max=args.x_max,
        threads=args.workers,
        seed=args.seed,
    )
    return folder / "vectors.txt"


def run_ours(text: Path, folder: Path, args: Any) -> Path:
    model = GloVe(
        text,
        vector_size=args.size,
        window=args.window,
        min_count=MIN_COUNT,
        epochs=args.epochs,
        alpha=ALPHA,
        power=POWER,
        x_max=args.x_max,
        memory_gb=args.memory,
        workers=args.workers,
        seed=args.seed,
    )
    model.train().wv.save_word2vec_format(folder / "vectors.txt", write_header=False)
    return folder / "vectors.txt"


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(train: Any, text: Path, args: Any) -> tuple[float, float, list[float]]:
    """Wall seconds, CPU seconds with children's, each task's correlation and their mean."""
    with tempfile.TemporaryDirectory() as folder:
        before = children_cpu()
        path, seconds = timed(lambda: train(text, Path(folder), args))
        cpu = seconds["cpu"] + children_cpu() - before
        vectors = KeyedVectors.load_word2vec_format(path, no_header=True)
    return seconds["wall"], cpu, list(word_similarity(vectors, args.data).values())


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--stanford", type=Path, required=True, help="its build folder")
    options.add_argument("--corpus", default="news", help=f"{', '.join(CORPORA)} or a text file")
    options.add_argument("--size", type=int, default=50)
    options.add_argument("--window", type=int, default=10)
    options.add_argument("--epochs", type=int, default=5)
    options.add_argument("--x-max", type=float, default=10)
    options.add_argument("--memory", type=float, default=4, help="in GB; 4 is Stanford's demo's")
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--seed", type=int, default=1)
    args = options.parse_args()
    if missing := [name for name in PROGRAMS if not (args.stanford / name).is_file()]:
        options.error(f"{args.stanford} lacks {', '.join(missing)}: give GloVe's build folder")
    if args.corpus in CORPORA:
        text = corpus_path(args.data, args.cache, args.corpus)
    elif not (text := Path(args.corpus)).is_file():
        options.error(f"--corpus {text} is neither a file nor one of {', '.join(CORPORA)}")

    results = {
        "Stanford": measure(run_stanford, text, args),
        "w2rate": measure(run_ours, text, args),
    }
    print_table(
        ["", "Wall s", "CPU s", "WordSim-353", "SimLex-999", "MTurk-771", "Mean"],
        (
            [name, f"{wall:.1f}", f"{cpu:.1f}", *(f"{x:.3f}" for x in scores)]
            for name, (wall, cpu, scores) in results.items()
        ),
    )
    theirs, ours = results.values()
    wall, cpu = theirs[0] / ours[0], theirs[1] / ours[1]
    print(f"Stanford's time over ours: {wall:.2f} wall, {cpu:.2f} CPU")
    print(f"Our mean similarity minus theirs: {ours[2][-1] - theirs[2][-1]:+.3f}")


if __name__ == "__main__":
    main()
