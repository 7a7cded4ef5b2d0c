"""The paper's Figure 1, the effect of epsilon, and the "FOS-FOP minus" ablation, on news."""

from pathlib import Path

import numpy as np

from benchmarks.common import corpus_path, parser, print_table, word_similarity
from benchmarks.paper.tables import PRODUCT, SHARED, task_scores
from w2rate import Word2Rate

EPSILONS = (0.01, 0.001, 0.0001)
TASKS = ["SST2", "SICKEntailment", "BigramShift"]
RUNS = [
    *({"mode": "fos", "epsilon": epsilon} for epsilon in EPSILONS),
    *({"mode": "fop", "epsilon": epsilon, **PRODUCT} for epsilon in (0.1, *EPSILONS)),
    *({"mode": mode, "chain_size": 25, **PRODUCT} for mode in ("fos+fop", "fos+fop_minus")),
]


def product_sizes(epsilon: float, length: int, size: int = 25, trials: int = 20) -> np.ndarray:
    """The mean absolute entry of a product of (I + epsilon Q), after each factor.

    The paper does not say how it draws Q. Here the rates are uniform in [0, 1).
    """
    random, identity = np.random.default_rng(1), np.eye(size)
    product, sizes = np.tile(identity, (trials, 1, 1)), []
    for _ in range(length):
        rates = random.random((trials, size, size)) * (1 - identity)
        rates -= identity * rates.sum(axis=1, keepdims=True)
        product = (identity + epsilon * rates) @ product
        sizes.append(np.abs(product).mean())
    return np.array(sizes)


def draw_figure(path: Path, length: int = 30) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    styles = {0.2: "-", 0.15: "-", 0.1: "-", 0.01: "-", 0.001: ":"}
    for epsilon, style in styles.items():
        sizes = product_sizes(epsilon, length)
        axes.semilogy(range(1, length + 1), sizes, style, lw=2, label=f"epsilon = {epsilon:g}")
    axes.set(xlabel="Words in the sentence", ylabel="Mean absolute entry of the product")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--figure", type=Path, default=Path(__file__).with_name("epsilon.png"))
    options.add_argument("--workers", type=int)
    args = options.parse_args()
    draw_figure(args.figure)
    corpus = corpus_path(args.data, args.cache, "news")

    def measure(run: dict) -> list[str]:
        model = Word2Rate(corpus, epochs=1, workers=args.workers, **SHARED, **run).train()
        scores = task_scores(model, args.cache, TASKS, args.workers, pooling="final")
        return [
            run["mode"],
            f"{model.epsilon:g}",
            f"{model.loss(args.cache / 'heldout-test.txt'):.3f}",
            f"{word_similarity(model.wv, args.data)['mean']:.3f}",
            *(f"{scores[task]:.1f}" for task in TASKS),
        ]

    header = ["Mode", "epsilon", "Held-out loss", "Word similarity", "SST2", "SICK-E", "BShift"]
    print_table(header, map(measure, RUNS))


if __name__ == "__main__":
    main()
