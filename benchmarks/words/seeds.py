"""How much the default model's scores on the full corpus vary with the seed.

Run benchmarks.sentences.probing_data first.
"""

import numpy as np

from benchmarks.common import corpus_path, parser, print_table
from benchmarks.paper.tables import task_scores
from benchmarks.words.quality import stsb_cosine, word_scores
from w2rate import Word2Rate


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options.add_argument("--tasks", nargs="+", default=["TREC", "BigramShift"])
    args = options.parse_args()
    corpus = corpus_path(args.data, args.cache, "full")

    def measure(seed: int) -> dict[str, float]:
        model = Word2Rate(corpus, seed=seed, workers=1).train()
        scores = word_scores(model.wv, args.data) | {"cosine": stsb_cosine(model.embed, args.cache)}
        return scores | task_scores(model.embed, args.cache, args.tasks, 1, lowercase=True)

    runs = list(map(measure, args.seeds))
    rows = ([name, *(run[name] for run in runs)] for name in runs[0])
    print_table(
        ["Seed", *map(str, args.seeds), "Deviation"],
        ([name, *(f"{x:.4g}" for x in (*row, np.std(row, ddof=1)))] for name, *row in rows),
    )


if __name__ == "__main__":
    main()
