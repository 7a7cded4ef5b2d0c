"""Hide each sequence's last event, train on the rest, and see how high it is ranked."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..errors import InputWarning, warn
from ..sequences.padding import unpadded
from ..text.corpus import read_corpus
from ..training.lifecycle import Model
from ..util.checks import check_bool, check_int
from ..util.progress import logger
from ..word2rate import Word2Rate
from .histories import MISSED, Histories, gains

MAX_TESTS, TUNING_SEQUENCES = 50_000, 4000
# A test scores every item. This many scores for each event cost less than training on it does.
SCORES_AN_EVENT = 2000
GUESSES = 10_000  # asked of the model at a time
MOST_NESTED = 0.25  # rows may begin alike by chance, but seldom this share of them
SHORTEST_NESTED = 3  # shorter rows often do


@dataclass(frozen=True)
class NextResult:
    """What `leave_last_out` found. `print` shows it as a table.

    Attributes:
        ndcg: The mean of 1 / log2(1 + rank) within `topn`, by method: "model", "transitions" and
            "popularity".
        hit_rate: The share within `topn`, by method.
        margin: Half the 95% interval of the model's NDCG less that of the transitions. A smaller
            lead may be luck.
        topn: The guesses that counted.
        exclude_seen: Whether each sequence's own events were left out of its guesses.
        test_size: The sequences scored. One of a single event is only trained on.
        new: The share of hidden events that training never saw, which all methods miss.
        repeated: The share that occur earlier in their own sequence.
    """

    ndcg: dict[str, float]
    hit_rate: dict[str, float]
    margin: float
    topn: int
    exclude_seen: bool
    test_size: int
    new: float
    repeated: float

    def __str__(self) -> str:
        lead = self.ndcg["model"] - self.ndcg["transitions"]
        lines = [f"{'':11}{f'NDCG@{self.topn}':>10}{f'hit@{self.topn}':>10}"]
        lines += [f"{k:11}{v:10.4f}{self.hit_rate[k]:10.4f}" for k, v in self.ndcg.items()]
        lines += [
            f"The model's NDCG less that of transitions is {lead:+.4f}, "
            f"give or take {self.margin:.4f}.",
            f"Of {self.test_size:,} last events, {self.new:.1%} are new to training, "
            f"and {self.repeated:.1%} repeat an event of their sequence.",
        ]
        if self.exclude_seen and self.repeated:
            lines.append("Seen items were left out, so every repeat is a miss.")
        elif not self.exclude_seen and self.repeated < 0.01:
            lines.append("With so few repeats, exclude_seen (--exclude-seen) should rank better.")
        lines.append("This is no split by date, so it does not say how well a method forecasts.")
        return "\n".join(lines)


def leave_last_out(
    sequences: Any,
    *,
    topn: int = 10,
    exclude_seen: bool = False,
    max_tests: int | Literal["auto"] | None = "auto",
    progress: bool | None = None,
    **settings: Any,
) -> NextResult:
    """Hide each sequence's last event, train on the rest, and rank it among all items.

    The model stands beside popularity and tuned counts of transitions. This is not a split by
    date: the methods learn from what other users did later, and meet no trend and few new items.
    For a log with times use `split_by_date`: counting may win there even if it loses here.

    Args:
        sequences: Any corpus. It warns if over a quarter of the rows are the start of a longer
            one, as those hold their own answers.
        topn: The guesses that count.
        exclude_seen: No method offers an item that the history has.
        max_tests: Score a fixed random sample of this many sequences, or all with None. All are
            trained on. "auto" is 2,000 times the events of a mean item, up to 50,000.
        progress: As for `Word2Rate`.
        **settings: Those of `Word2Rate`, with `mode="forward"` and `min_count=1` unless given. A
            trained model and `pretrained` are refused, as they may have seen the answers.
    """
    from .transitions import Transitions, tuned_recipe  # SciPy is slow to import

    topn, exclude_seen = check_int("topn", topn, 1), check_bool("exclude_seen", exclude_seen)
    most = None if max_tests in (None, "auto") else check_int("max_tests", max_tests, 1)
    _refuse_leaks(sequences, settings)
    settings = {"mode": "forward", "min_count": 1, **settings}
    model = Word2Rate(**settings, progress=progress)
    # Bounded counting would drop rare events, and so change which are last.
    reading: dict[str, Any] = {**model.settings.reading, "max_vocab_size": None}
    full = Histories.of(unpadded(read_corpus(sequences, **reading)))
    model.column = None  # it is given lists
    if full.lengths.max(initial=0) < 3:
        raise ValueError(
            f"none of the {len(full):,} sequences has 3 events: two to learn from, and one to "
            "hide. Give a row for each user or session, with its events in time order."
        )
    _warn_of_nesting(full)
    if max_tests == "auto":
        most = min(MAX_TESTS, SCORES_AN_EVENT * int(full.lengths.sum()) // len(full.words))
    training, (asked, answers) = full.without_last(), full.questions(most)

    model.train(training.tokens())
    logger.info(f"ranking {len(asked):,} last events")
    ranks = {"model": model_ranks(model, asked, answers, topn, exclude_seen)}
    logger.info("tuning the counted transitions")
    recipe = tuned_recipe(training, topn, exclude_seen, TUNING_SEQUENCES)
    counted = Transitions(training)
    ranks["transitions"] = counted.ranks(asked, answers, exclude_seen, recipe)
    ranks["popularity"] = counted.popularity_ranks(asked, answers, exclude_seen)
    return NextResult(
        ndcg={method: float(gains(found, topn).mean()) for method, found in ranks.items()},
        hit_rate={method: float((found < topn).mean()) for method, found in ranks.items()},
        margin=margin(gains(ranks["model"], topn) - gains(ranks["transitions"], topn)),
        topn=topn,
        exclude_seen=exclude_seen,
        test_size=len(asked),
        new=float((training.counts()[answers] == 0).mean()),
        repeated=float(asked.hold(answers).mean()),
    )


def model_ranks(
    model: Word2Rate, asked: Histories, answers: np.ndarray, topn: int, exclude_seen: bool
) -> np.ndarray:
    """Each answer's place among the model's `topn` guesses, or MISSED."""
    ranks, step = np.full(len(asked), MISSED), max(1, GUESSES // topn)
    for first in range(0, len(asked), step):
        some = list(asked[first : first + step].tokens())
        found = model.predict_next(some, topn=topn, exclude_seen=exclude_seen)
        for row, guesses in enumerate(found, first):
            answer = asked.words[answers[row]]
            ranks[row] = next((i for i, (item, _) in enumerate(guesses) if item == answer), MISSED)
    return ranks


def margin(differences: np.ndarray) -> float:
    """Half the 95% interval of their mean. One alone says nothing."""
    count = len(differences)
    return float(1.96 * differences.std(ddof=1) / count**0.5) if count > 1 else float("inf")


def _refuse_leaks(sequences: Any, settings: dict[str, Any]) -> None:
    if isinstance(sequences, Model) or {"model", "pretrained"} & set(settings):
        raise TypeError(
            "leave_last_out trains its own model, since a trained one may have seen the hidden "
            "events. Pass the sequences, and settings such as vector_size=64."
        )
    for name in settings:
        if name not in Word2Rate.setting_types():
            raise TypeError(f"leave_last_out takes the settings of Word2Rate, and {name} is none")


def _warn_of_nesting(full: Histories) -> None:
    """A log is often exported as one row for each event, with the history so far."""
    long = full[np.flatnonzero(full.lengths >= SHORTEST_NESTED)]
    if (share := long.begin_others().mean()) > MOST_NESTED:
        warn(
            f"{share:.0%} of the sequences are the start of a longer one, from which training "
            "learns their hidden events. If those rows are one history at different times, keep "
            "only its longest row, or the scores will be too high.",
            InputWarning,
        )
