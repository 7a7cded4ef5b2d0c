"""The next item: NDCG@10 of each user's last one, among all that the user has not had."""

import csv
import lzma
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import print_table, remembered
from benchmarks.sequences.peers import SkipGram
from w2rate import Word2Rate
from w2rate.evaluation.histories import Histories, gains
from w2rate.evaluation.next_event import margin, model_ranks
from w2rate.evaluation.transitions import Transitions, climb, tuned_recipe
from w2rate.text.corpus import read_corpus

TOPN, TUNING_USERS = 10, 5000
# The test event is always the last. The papers also keep the dev event out of training.
PROTOCOLS = ("all but the last", "all but the last two")
TRAINING = {
    "window": (1, 2, 3, 5, 10),
    "alpha": (0.0125, 0.025, 0.05, 0.1, 0.2),
    "ns_exponent": (0, 0.5, 0.75, 1),
    "epochs": (2, 5, 15, 40, 80),
}
# One pass of the same search, from 5 epochs. 40 took nearly thrice as long, for 0.002 on dev.
FOUND = {"ml-1m": {"window": 3, "alpha": 0.05, "ns_exponent": 0.5, "epochs": 15}}
READING = {
    "cosine": (False, True),
    "decay": (0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    "prior": (-0.4, -0.2, 0, 0.1, 0.2, 0.35, 0.5, 0.75, 1),
}


def trainings(whole: Histories) -> dict[str, Histories]:
    once = whole.without_last()
    return dict(zip(PROTOCOLS, (once, once.without_last()), strict=True))


def ndcg(ranks: np.ndarray) -> float:
    return float(gains(ranks, TOPN).mean())


def counted(whole: Histories) -> dict[str, Any]:
    recipe = tuned_recipe(whole.without_last(), TOPN, True, None)
    result: dict[str, Any] = {"recipe": recipe}
    for protocol, training in trainings(whole).items():
        counts = Transitions(training)
        result[protocol] = {
            "popularity": ndcg(counts.popularity_ranks(*whole.questions(), True)),
            "gains": gains(counts.ranks(*whole.questions(), True, recipe), TOPN).tolist(),
        }
    result["dev"] = ndcg(counts.ranks(*whole.without_last().questions(), True, recipe))
    return result


def skip_gram(whole: Histories, given: dict[str, Any] | None = None) -> dict[str, Any]:
    """Tune the reading, then the training unless that is `given`, then the reading again."""
    training = trainings(whole)
    dev = whole.without_last().questions(TUNING_USERS)

    @cache
    def trained(protocol: str = PROTOCOLS[1], **settings: Any) -> SkipGram:
        return SkipGram(training[protocol].tokens(), sample=0, vector_size=64, **settings)

    def score(settings: dict[str, Any], how: dict[str, Any]) -> float:
        found = ndcg(trained(**settings).ranks(*dev, **how))
        print(f"skip-gram {settings} {how}: dev {found:.4f}", flush=True)
        return found

    settings = {"window": 3, "alpha": 0.05, "ns_exponent": 0.5, "epochs": 40}
    how = {"cosine": False, "decay": 0.4, "prior": 0}
    if given:
        settings = {name: given[name] for name in TRAINING}
    else:
        how = climb(partial(score, settings), how, READING)
        settings = climb(lambda settings: score(settings, how), settings, TRAINING)
    how = climb(partial(score, settings), how, READING)
    models = trained(PROTOCOLS[0], **settings), trained(**settings)
    tests = (ndcg(model.ranks(*whole.questions(), **how)) for model in models)
    result = {"recipe": settings | how, "dev": score(settings, how)}
    return result | dict(zip(PROTOCOLS, tests, strict=True))


def forward(whole: Histories) -> dict[str, Any]:
    result = {}
    for protocol, training in trainings(whole).items():
        model = Word2Rate(list(training.tokens()), mode="forward", workers=1).train()
        ranks = model_ranks(model, *whole.questions(), TOPN, True)
        model.count_weight = 0
        learned = ndcg(model_ranks(model, *whole.questions(), TOPN, True))
        result[protocol] = {"gains": gains(ranks, TOPN).tolist(), "learned": learned}
    return result


def with_ties_shuffled(path: Path) -> Histories:
    """From a log whose rows are sorted by time, with each day's in random order."""
    histories: dict[str, list[str]] = {}
    with lzma.open(path, "rt", encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            histories.setdefault(row["user"], []).append(row["item"])
    return Histories.of(read_corpus(list(histories.values())))


def report_further(path: Path) -> None:
    """Seven small runs, each on another 1% of the users, and what becomes of the first 93%."""
    whole = with_ties_shuffled(path)
    order = np.random.default_rng(0).permutation(len(whole))
    cuts = (len(whole) * np.arange(93, 100) // 100).tolist()
    first, *later = (whole[np.sort(part)] for part in np.split(order, cuts))
    model = Word2Rate(list(first.without_last().tokens()), mode="forward", workers=1).train()
    scores = [ndcg(model_ranks(model, *first.questions(), TOPN, True))]
    for number, users in enumerate(later, 1):
        model.train(list(users.without_last().tokens()))
        if number in (1, 7):
            scores.append(ndcg(model_ranks(model, *first.questions(), TOPN, True)))
    print_table(["Before", "After one run", "After seven"], [[f"{each:.4f}" for each in scores]])


def tuned_skip_gram(name: str, paths: dict[str, Path], results: Path) -> dict[str, Any]:
    # The two Amazon sets are alike, and a trial of skip-gram's training is slow.
    given = FOUND.get(name)
    if name == "toys":
        given = tuned_skip_gram("beauty", paths, results)["recipe"]
    return remembered(
        results / f"{name}-skip-gram.json",
        lambda: skip_gram(Histories.of(read_corpus(paths[name])), given),
    )


def report(name: str, paths: dict[str, Path], results: Path, quick: bool) -> None:
    is_shuffled = name.endswith("-shuffled")
    path = paths[name]
    whole = with_ties_shuffled(path) if is_shuffled else Histories.of(read_corpus(path))
    # The counting is ours too, so it is never taken from the cache.
    ours, counts = forward(whole), counted(whole)
    vectors = {} if quick or is_shuffled else tuned_skip_gram(name, paths, results)
    print(f"{name}: transitions {counts['recipe']}, skip-gram {vectors.get('recipe')}\n")
    rows = []
    for protocol in PROTOCOLS:
        model, plain = (np.array(found[protocol]["gains"]) for found in (ours, counts))
        scores = [model.mean(), ours[protocol]["learned"], plain.mean(), vectors.get(protocol)]
        scores.append(counts[protocol]["popularity"])
        lead = (
            f"{model.mean() / plain.mean() - 1:+.1%} ± {margin(model - plain) / plain.mean():.1%}"
        )
        rows.append([protocol, *("" if s is None else f"{s:.4f}" for s in scores), lead])
    methods = ["Forward", "Learned part", "Transitions", "Skip-gram", "Popularity"]
    print_table(["Trained on", *methods, "Lead over transitions"], rows)
