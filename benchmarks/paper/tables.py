"""Train and evaluate the rows of the paper's Tables 1 and 2.

Run benchmarks.sentences.probing_data first.
"""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import corpus_path, parser, print_table
from w2rate import Word2Rate
from w2rate.evaluation import evaluate

# The paper keeps words seen 100 times in 90M tokens, 57,025 of them; 20 gives about as many here.
SHARED = {"window": 4, "shrink_windows": False, "negative": 5, "min_count": 20, "vector_size": 25}
PRODUCT = {"asymmetric": True}
ROWS: dict[str, dict[str, Any]] = {
    "CBOW 25": {"mode": "cbow"},
    "CMOW 25": {"mode": "cmow", **PRODUCT},
    "FOS 25": {"mode": "fos"},
    "FOP 25": {"mode": "fop", **PRODUCT},
    "FOP 25 split": {"mode": "fop", "split": True, **PRODUCT},
    "SOS 25": {"mode": "sos", **PRODUCT},
    "CBOW 50": {"mode": "cbow", "vector_size": 50},
    "FOS+FOP 50": {"mode": "fos+fop", "chain_size": 25, **PRODUCT},
    "FOS+SOS 50": {"mode": "fos+sos", "chain_size": 25, **PRODUCT},
}
DOWNSTREAM = {
    "MR": "MR", "CR": "CR", "MPQA": "MPQA", "SUBJ": "SUBJ", "SST2": "SST2", "SST5": "SST5",
    "TREC": "TREC", "MRPC": "MRPC", "SICK-E": "SICKEntailment", "SICK-R": "SICKRelatedness",
    "STS-B": "STSBenchmark",
}  # fmt: skip
PROBING = {
    "Length": "Length", "WC": "WordContent", "Depth": "Depth", "TopConst": "TopConstituents",
    "BShift": "BigramShift", "Tense": "Tense", "SubjNum": "SubjNumber", "ObjNum": "ObjNumber",
    "SOMO": "OddManOut", "CoordInv": "CoordinationInversion",
}  # fmt: skip
# The paper's Table 2 and Table 1, in the orders above.
PAPER_DOWNSTREAM = {
    "CBOW 25": [64.3, 69.7, 79.4, 84.9, 64.7, 33.2, 57.0, 70.4, 65.8, 62.9, 48.6],
    "CMOW 25": [59.0, 64.3, 77.0, 74.2, 59.5, 30.2, 56.4, 67.1, 62.7, 54.8, 24.6],
    "FOS 25": [65.1, 70.3, 77.4, 84.2, 67.1, 33.9, 57.2, 71.5, 69.7, 62.3, 45.2],
    "FOP 25": [60.0, 63.8, 69.2, 77.7, 60.6, 30.4, 54.0, 66.5, 58.0, 52.3, 45.5],
    "FOP 25 split": [57.2, 63.8, 70.9, 73.6, 55.1, 26.2, 48.8, 66.5, 58.3, 50.5, 38.3],
    "SOS 25": [61.2, 65.6, 68.8, 78.9, 61.9, 32.0, 50.2, 68.6, 57.0, 50.2, 36.3],
    "CBOW 50": [68.1, 72.4, 82.6, 85.9, 70.5, 35.6, 59.2, 71.4, 70.6, 65.1, 53.4],
    "FOS+FOP 50": [63.9, 71.0, 79.3, 83.3, 65.7, 34.1, 59.4, 70.5, 72.7, 63.9, 53.1],
}
PAPER_PROBING = {
    "CBOW 25": [24.8, 23.0, 21.8, 20.5, 50.1, 71.8, 74.0, 75.1, 50.0, 51.5],
    "CMOW 25": [47.5, 13.7, 22.6, 20.3, 50.7, 67.4, 67.2, 66.6, 50.9, 51.8],
    "FOS 25": [59.0, 18.5, 24.2, 23.8, 50.5, 75.2, 74.7, 76.0, 49.6, 51.8],
    "FOP 25": [29.4, 13.5, 22.2, 18.4, 53.6, 68.7, 66.8, 68.3, 50.6, 53.3],
    "FOP 25 split": [24.8, 10.1, 20.8, 18.2, 58.2, 64.0, 62.5, 63.3, 50.9, 54.8],
    "SOS 25": [66.7, 8.9, 23.9, 18.7, 50.7, 68.9, 66.2, 68.1, 49.2, 55.1],
    "CBOW 50": [25.3, 42.3, 23.1, 24.0, 49.8, 76.3, 75.1, 78.5, 49.9, 52.1],
    "FOS+FOP 50": [44.1, 29.8, 23.9, 25.1, 50.9, 76.0, 72.9, 75.5, 50.4, 55.1],
}


def task_scores(
    encoder: Any, cache: Path, tasks: Any, workers: int | None, **options: Any
) -> dict[str, float]:
    """Test scores, with 5 folds where the protocol cross-validates."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not the published")  # the probing files are rebuilt
        results = evaluate(
            encoder, cache / "senteval", tasks, quick=True, workers=workers, **options
        )
    return {name: asdict(result)["score"] for name, result in results.items()}


def print_comparison(
    scores: dict[str, dict[str, float]], tasks: dict[str, str], paper: dict[str, list[float]]
) -> None:
    rows = []
    for name, of_row in scores.items():
        for label, values in ((name, [of_row[t] for t in tasks.values()]), ("", paper.get(name))):
            if values:
                cells = [f"{value:.1f}" for value in (*values, np.mean(values))]
                rows.append([label, *cells] if label else ["*paper*", *(f"*{c}*" for c in cells)])
    print_table(["", *tasks, "Mean"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("rows", nargs="*", default=list(ROWS))
    options.add_argument("--epochs", type=int, default=1)
    options.add_argument("--workers", type=int)
    args = options.parse_args()
    corpus = corpus_path(args.data, args.cache, "full")

    def measure(name: str) -> dict[str, float]:
        settings = SHARED | ROWS[name]
        model = Word2Rate(corpus, epochs=args.epochs, workers=args.workers, **settings).train()
        return task_scores(model, args.cache, "all", args.workers, pooling="final")

    scores = {name: measure(name) for name in args.rows}
    print_comparison(scores, DOWNSTREAM, PAPER_DOWNSTREAM)
    print_comparison(scores, PROBING, PAPER_PROBING)


if __name__ == "__main__":
    main()
