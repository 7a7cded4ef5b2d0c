"""Word similarity and some sentence tasks, with phrases and without, over several seeds."""

import numpy as np
from scipy.stats import pearsonr

from benchmarks.common import corpus_path, parser, print_table, word_similarity
from w2rate import Word2Rate
from w2rate.evaluation import evaluate
from w2rate.evaluation.tasks import load_task
from w2rate.vectors.neighbours import unit


def cosine(model: Word2Rate, task: str, args) -> float:
    """Pearson's correlation of the pairs' cosines with people's ratings."""
    split = load_task(task, args.data / "senteval")[args.split]
    lower = ([[word.lower() for word in row] for row in column] for column in split.columns)
    first, second = (unit(model.embed(column)) for column in lower)
    return 100 * float(pearsonr((first * second).sum(axis=1), split.labels)[0])


def scores(model: Word2Rate, args) -> dict[str, float]:
    found = {name: 100 * it for name, it in word_similarity(model.wv, args.data).items()}
    found["word similarity"] = found.pop("mean")
    for task in ("STSBenchmark", "SICKRelatedness"):
        found[f"{task}, cosine"] = cosine(model, task, args)
    if args.tasks:
        results = evaluate(model, args.data / "senteval", args.tasks, quick=True, workers=1)
        found |= {task: result.score for task, result in results.items()}
    return found


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--split", default="test", help="of the tasks that are judged by cosine")
    options.add_argument("--tasks", nargs="*", default=["TREC", "CR", "SUBJ"])
    args = options.parse_args()
    path, columns = corpus_path(args.data, args.cache, "news"), []
    for phrases in (False, True):
        runs = [
            scores(Word2Rate(path, phrases=phrases, seed=seed, workers=1).train(), args)
            for seed in range(1, args.seeds + 1)
        ]
        table = np.array([list(run.values()) for run in runs]).T
        columns.append([f"{row.mean():.1f} ± {row.std(ddof=1):.1f}" for row in table])
    print_table(["", "Without", "With phrases"], zip(runs[0], *columns, strict=True))


if __name__ == "__main__":
    main()
