"""The next activity, the gap before it and the remaining time, beside boosted trees.

Training sees what happened before the last 20% of the cases began, and those are the test.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.common import parser, print_table, remembered, timed
from benchmarks.events.data import by_start, read_events
from w2rate import Event2Rate

LOGS = ("helpdesk", "sepsis", "bpi2012", "taxi")
TEST_SHARE, DAY, HOUR = 0.2, 86_400, 3_600
LEVELS = np.append([0.1, 0.5, 0.9], (np.arange(100) + 0.5) / 100)  # the rest give the mean
GRID = [{"max_leaf_nodes": leaves, "l2_regularization": 10.0} for leaves in (6, 24)]


def with_outcomes(events: pd.DataFrame) -> pd.DataFrame:
    cases = events.groupby("user")
    return events.assign(
        next=cases.item.shift(-1),
        gap=cases.time.shift(-1) - events.time,
        left=cases.time.transform("max") - events.time,
        last=cases.item.shift(1, fill_value=""),
    )


def scores(test: pd.DataFrame, guesses: pd.DataFrame) -> dict[str, float]:
    """After every event of a test case. The last has a remaining time of 0, and nothing next."""
    on, found = test[test.next.notna()], guesses[test.next.notna()]
    measures = {
        "next": lambda: (found.next == on.next).mean(),
        "gap": lambda: (found.gap - on.gap).abs().mean(),
        "left": lambda: (guesses.left - test.left).abs().mean(),
        "mean": lambda: ((found["mean"] - on.gap) ** 2).mean() ** 0.5,
        "inside": lambda: found.inside.mean(),
        "high": lambda: on.gap.between(found.low, found.high).mean(),
    }
    return {name: float(measure()) for name, measure in measures.items() if name in guesses}


def ours(train: pd.DataFrame, later: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """`later` is all that the tracker observes, of which `test` is scored."""
    model, seconds = timed(Event2Rate(train, ties="ordered", workers=1).train)
    tracker, rows, scored = model.track(train), [], set(test.index)
    for row, user, item, time in later[["user", "item", "time"]].itertuples():
        tracker.observe(user, item, time)
        if row in scored:
            (low, middle, high, *rest), gap = tracker.when(user, LEVELS), test.gap[row]
            # A gap that equals several quantiles counts by the share of them that lie inside.
            tied = np.equal(rest, gap)
            inside = tied[10:90].sum() / tied.sum() if tied.any() else low <= gap <= high
            guess, left = tracker.predict_next(user, 1)[0][0], tracker.remaining(user)[1]
            rows.append((guess, middle, low, high, float(inside), np.mean(rest), left))
    guesses = pd.DataFrame(
        rows, test.index, ["next", "gap", "low", "high", "inside", "mean", "left"]
    )
    return scores(test, guesses) | {"cpu": seconds["cpu"]}


def counting(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """A trigram that backs off, and the last activity's median times."""
    guess = pd.Series(train.next.mode()[0], test.index)
    for context in (["item"], ["last", "item"]):
        best = train.dropna(subset="next").groupby(context).next.agg(lambda seen: seen.mode()[0])
        guess = test[context].join(best, on=context).next.fillna(guess)
    usual = train.groupby("item").agg(
        gap=("gap", "median"), left=("left", "median"), mean=("gap", "mean")
    )
    return scores(test, test[["item"]].join(usual, on="item").fillna(0).assign(next=guess))


def features(events: pd.DataFrame, kinds: list[str]) -> np.ndarray:
    """The last three activities, then counts, times, the hour and the weekday."""
    cases, time = events.groupby("user"), events.time
    codes = events.item.map({kind: code for code, kind in enumerate(kinds)})
    lasts = [codes.groupby(events.user).shift(back) for back in range(3)]
    counts = [(events.item == kind).groupby(events.user).cumsum() for kind in kinds]
    times = [
        time - cases.time.transform("min"),
        cases.time.diff(),
        time % DAY / HOUR,
        time // DAY % 7,
    ]
    return np.column_stack([*lasts, *counts, cases.cumcount(), *times])


def trees(
    train: pd.DataFrame, test: pd.DataFrame, ended: pd.Series, is_taxi: bool
) -> dict[str, float]:
    """Each model's size and rounds are chosen on the latest training cases. They are told which
    cases had ended, and learn the remaining time from those."""
    kinds, guesses = sorted(set(train.item)), {}
    inputs, asked = features(train, kinds), features(test, kinds)
    is_dev = train.user.isin(train.user.unique()[-train.user.nunique() // 5 :]).to_numpy()
    goals = {"next": train.next, "gap": train.gap, "left": train.left.where(ended)}
    if is_taxi:
        goals = {"next": train.next, "mean": train.gap}
    for name, goal in goals.items():
        known = goal.notna().to_numpy()

        def fitted(rows: np.ndarray, name: str = name, goal: Any = goal, **settings: Any) -> Any:
            settings |= {
                "categorical_features": [0, 1, 2],
                "early_stopping": False,
                "random_state": 0,
            }
            if name == "next":
                return HistGradientBoostingClassifier(**settings).fit(inputs[rows], goal[rows])
            loss = "squared_error" if name == "mean" else "absolute_error"
            return HistGradientBoostingRegressor(loss=loss, **settings).fit(
                inputs[rows], goal[rows]
            )

        tried, truth = [], goal[known & is_dev].to_numpy()
        for settings in GRID:
            model = fitted(known & ~is_dev, max_iter=60 if name == "next" else 200, **settings)
            stages = enumerate(model.staged_predict(inputs[known & is_dev]), 1)
            for rounds, guess in itertools.islice(stages, 9, None, 10):
                error = (
                    guess != truth
                    if name == "next"
                    else abs(guess - truth) ** (1 + (name == "mean"))
                )
                tried.append((error.mean(), settings | {"max_iter": rounds}))
        guesses[name] = fitted(known, **min(tried, key=lambda pair: pair[0])[1]).predict(asked)
    return scores(test, pd.DataFrame(guesses, test.index))


def measure(args: Any, name: str) -> list[list[str]]:
    events, unit = read_events(args.data, name), DAY
    if name == "taxi":
        train, test = (
            events[events.split == part] for part in ("train", "dev" if args.dev else "test")
        )
        later, unit = test, HOUR
    else:
        train, test, cut = by_start(events, TEST_SHARE)
        if args.dev:
            events = events[~events.user.isin(test.user)]
            train, test, cut = by_start(events, TEST_SHARE)
        later = events[events.time >= cut]
    ended = train.user.map(events.groupby("user").time.max()) <= train.time.max()
    train, test = with_outcomes(train), with_outcomes(test)

    def peer() -> dict[str, float]:
        found, seconds = timed(lambda: trees(train, test, ended, name == "taxi"))
        return found | {"cpu": seconds["cpu"]}

    results = {
        "Event2Rate": ours(train[["user", "item", "time"]], later, test),
        "Boosted trees": remembered(args.cache / "events" / f"trees-{name}-{args.dev}.json", peer),
        "Trigram, medians": counting(train, test),
    }
    shown = {"next": 1, "gap": unit, "left": unit, "mean": unit, "inside": 1, "high": 1, "cpu": 1}
    return [
        [
            name,
            method,
            *(f"{found[key] / by:.4g}" if key in found else "" for key, by in shown.items()),
        ]
        for method, found in results.items()
    ]


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("logs", nargs="*", default=LOGS)
    options.add_argument(
        "--dev", action="store_true", help="leave the test cases out, and split again"
    )
    arguments = options.parse_args()
    header = [
        "Log",
        "Method",
        "Next activity",
        "Gap",
        "Remaining",
        "RMSE",
        "In interval",
        "With its ends",
        "CPU s",
    ]
    print_table(header, [row for name in arguments.logs for row in measure(arguments, name)])
