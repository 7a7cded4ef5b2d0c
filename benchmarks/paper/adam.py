"""`fop` trained by the paper's optimiser (Adam, batch 1000, in PyTorch) beside our SGD.

Both use one thread, the same vocabulary, windows and negatives, and no subsampling. One function
measures both on the same held-out samples. Needs `pip install torch`.
"""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import embedding, softplus

from benchmarks.common import corpus_path, parser, print_table, timed, word_similarity
from benchmarks.paper.tables import task_scores
from w2rate import KeyedVectors, Word2Rate

SIZE, WINDOW, NEGATIVE, BATCH, MIN_COUNT = 25, 4, 5, 1000, 100
OFF_DIAGONAL = 1 - torch.eye(SIZE)
OFFSETS = torch.tensor([k for k in range(-WINDOW, WINDOW + 1) if k])
TASKS = ["SST2", "SICKEntailment", "BigramShift"]


class Samples:
    """Windows of a text. Index len(words) is padding, whose matrix stays 0."""

    def __init__(self, path: Path, wv: KeyedVectors) -> None:
        index, padding = wv.key_to_index, len(wv)
        ids = [padding] * WINDOW
        with path.open(encoding="utf-8") as lines:
            for line in lines:
                ids += [index[word] for word in line.split() if word in index] + [padding] * WINDOW
        self.ids = torch.tensor(ids)
        self.places = torch.nonzero(self.ids != padding)[:, 0]
        self.noise = torch.tensor([wv.get_vecattr(word, "count") ** 0.75 for word in index])

    def batches(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """One epoch of (context words, [target, negatives])."""
        for places in self.places[torch.randperm(len(self.places))].split(BATCH):
            negatives = torch.multinomial(self.noise, len(places) * NEGATIVE, replacement=True)
            outputs = torch.column_stack([self.ids[places], negatives.view(-1, NEGATIVE)])
            yield self.ids[places[:, None] + OFFSETS], outputs


def walk(rates: torch.Tensor, epsilon: float, words: torch.Tensor) -> torch.Tensor:
    """v_c of each row of words."""
    state = torch.full((len(words), SIZE), 1 / SIZE)
    matrices = embedding(words, rates, padding_idx=-1).view(*words.shape, SIZE, SIZE)
    for matrix in matrices.unbind(1):
        state = state + epsilon * (matrix * state[:, None, :]).sum(2)
    return state


def loss_of(rates, epsilon, targets, words, outputs) -> torch.Tensor:
    scores = (embedding(outputs, targets) * walk(rates, epsilon, words)[:, None, :]).sum(2)
    return (softplus(-scores[:, 0]) + softplus(scores[:, 1:]).sum(1)).mean()


@torch.no_grad()
def project(rates: torch.Tensor) -> None:
    matrices = rates.view(-1, SIZE, SIZE)
    matrices.clamp_(min=0).mul_(OFF_DIAGONAL)
    matrices.diagonal(dim1=1, dim2=2).copy_(-matrices.sum(1))


def paper_form(model: Word2Rate) -> tuple[torch.Tensor, float, torch.Tensor]:
    """Our weights as Q and v_t, by v_t = d t + (b - sum t)."""
    rates = np.stack([*map(model.rate_matrix, model.wv.index_to_key), np.zeros((SIZE, SIZE))])
    rows = model._state.weights.targets
    own, bias = rows[:, :SIZE], rows[:, SIZE]
    targets = SIZE * own + (bias - own.sum(1))[:, None]
    return torch.tensor(rates).float().flatten(1), model.epsilon, torch.tensor(targets)


def adam(samples: Samples, epsilon: float, rate: float, seconds: float):
    """The weights after `seconds` of processor time, and the samples seen."""
    rates = torch.rand(len(samples.noise) + 1, SIZE * SIZE) * 0.01 / SIZE / epsilon
    rates[-1] = 0
    project(rates)
    targets = torch.randn(len(samples.noise), SIZE)
    optimiser = torch.optim.Adam(
        [rates.requires_grad_(), targets.requires_grad_()], rate, fused=True
    )
    end, seen = time.process_time() + seconds, 0
    for batch in itertools.chain.from_iterable(samples.batches() for _ in itertools.count()):
        optimiser.zero_grad()
        loss_of(rates, epsilon, targets, *batch).backward()
        optimiser.step()
        project(rates)
        seen += BATCH
        if time.process_time() > end:
            break
    return (rates.detach(), epsilon, targets.detach()), seen


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=60, help="for each run of Adam")
    args = options.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(1)
    corpus = corpus_path(args.data, args.cache, "news")
    settings = {"mode": "fop", "window": WINDOW, "shrink_windows": False, "sample": 0}
    settings |= {"min_count": MIN_COUNT, "workers": 1, "epochs": 1}
    whole, whole_seconds = timed(lambda: Word2Rate(corpus, **settings).train())
    words = whole.wv.index_to_key
    held_out = list(
        itertools.islice(Samples(args.cache / "heldout-test.txt", whole.wv).batches(), 20)
    )

    def held_out_loss(weights) -> float:
        return float(np.mean([loss_of(*weights, *batch) for batch in held_out]))

    def row(name: str, weights, seen: int, seconds: float) -> list[str]:
        rates, epsilon, _ = weights

        def embed(sentences):
            ids = [[whole.wv.get_index(w) for w in s if w in whole.wv] for s in sentences]
            longest = max(1, *map(len, ids))
            padded = torch.tensor([s + [len(words)] * (longest - len(s)) for s in ids])
            return torch.cat([SIZE * walk(rates, epsilon, part) - 1 for part in padded.split(64)])

        wv = KeyedVectors(SIZE)
        vectors = embed([[word] for word in words]).numpy()
        wv.add_vectors(words, vectors - vectors.mean(0))
        # Nothing caps the paper's outflows, so a long sentence's product can blow up.
        scores = task_scores(
            lambda s: embed(s).nan_to_num().clamp(-100, 100), args.cache, TASKS, 1, lowercase=True
        )
        figures = [held_out_loss(weights), word_similarity(wv, args.data)["mean"]]
        return [name, f"{seen:,}", f"{seconds:.0f}", *(f"{x:.3f}" for x in figures)] + [
            f"{scores[task]:.1f}" for task in TASKS
        ]

    def sgd_seconds_to(loss: float) -> str:
        """The time of the shortest SGD run, doubling each time, that ends at or under `loss`."""
        for count in (1000 * 2**k for k in range(9)):
            model = Word2Rate(corpus, **settings).build_vocab()
            with corpus.open(encoding="utf-8") as lines:
                text = list(itertools.islice(lines, count))
            seconds = timed(lambda model=model, text=text: model.train(text))[1]["cpu"]
            if held_out_loss(paper_form(model)) <= loss:
                return f"{seconds:.2f}"
        return "never"

    seen = whole.history[0].samples
    rows = [[*row("SGD, 1 epoch", paper_form(whole), seen, whole_seconds["cpu"]), ""]]
    samples = Samples(corpus, whole.wv)
    # The paper's values, and a pair whose steps are large enough to matter in a short run.
    for epsilon, rate in ((0.001, 0.001), (0.01, 0.01)):
        weights, seen = adam(samples, epsilon, rate, args.seconds)
        name = f"Adam, rate {rate:g}, epsilon {epsilon:g}"
        rows.append(
            [*row(name, weights, seen, args.seconds), sgd_seconds_to(held_out_loss(weights))]
        )
    header = [
        "",
        "Samples",
        "CPU s",
        "Held-out loss",
        "Word similarity",
        "SST2",
        "SICK-E",
        "BShift",
    ]
    print_table([*header, "SGD's CPU s to this loss"], rows)


if __name__ == "__main__":
    main()
