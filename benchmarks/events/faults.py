"""Faults planted in real process logs, one in each later case, at the default rate of false alarms.

The plain method flags a case by its least likely pair of neighbouring activities.
"""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import parser, print_table
from benchmarks.events.data import by_start, read_events
from w2rate import Event2Rate

LOGS, RATE = ("helpdesk", "sepsis", "bpi2012"), 0.01
FAULTS = ("none", "repeated", "skipped", "swapped", "inserted")


def planted(cases: pd.DataFrame, fault: str) -> pd.DataFrame:
    """At a random step that is neither the first nor the last."""
    random, kinds, rows = np.random.default_rng(0), cases.item.unique(), []
    for user, case in cases.groupby("user", sort=False):
        items, times = list(case.item), list(case.time)
        if len(items) < 3:
            continue
        at = random.integers(1, len(items) - 1)
        if fault == "skipped":
            del items[at], times[at]
        elif fault == "swapped":
            items[at : at + 2] = items[at + 1], items[at]
        elif fault != "none":
            items.insert(at + 1, items[at] if fault == "repeated" else random.choice(kinds))
            times.insert(at + 1, (times[at] + times[at + 1]) / 2)
        rows += [(user, item, time) for item, time in zip(items, times, strict=True)]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def pairs_of(cases: pd.DataFrame) -> list[Counter[Any]]:
    """Each case's pairs, and under (first, None) how many begin with each activity."""
    paths = (["", *items] for _, items in cases.groupby("user").item)
    return [Counter([*pairwise(path), *((first, None) for first in path[:-1])]) for path in paths]


def by_pairs(train: pd.DataFrame) -> Callable[[pd.DataFrame], int]:
    """The threshold comes from judging each training case by all the others."""
    cases, kinds = pairs_of(train), train.item.nunique()
    counts = sum(cases, Counter[Any]())

    def least(case: Counter[Any], own: Counter[Any]) -> float:
        return min(
            (counts[a, b] - own[a, b] + 1 / kinds) / (counts[a, None] - own[a, None] + 1)
            for a, b in case
            if b is not None
        )

    limit = sorted(least(case, case) for case in cases)[int(RATE * (len(cases) + 1)) - 1]
    return lambda asked: sum(least(case, Counter()) < limit for case in pairs_of(asked))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--dev", action="store_true", help="leave the test out, and split again")
    args, rows = options.parse_args(), []
    for name in LOGS:
        events = read_events(args.data, name)
        train, test, _ = by_start(events, 0.2)
        if args.dev:
            train, test, _ = by_start(events[~events.user.isin(test.user)], 0.25)
        model, plain = Event2Rate(train, ties="ordered", workers=1).train(), by_pairs(train)
        logs = [planted(test, fault) for fault in FAULTS]
        found = {
            "Event2Rate": [len(model.anomalies(log, RATE)) for log in logs],
            "Counted pairs": list(map(plain, logs)),
        }
        cases = logs[0].user.nunique()
        rows += [[name, way, *(f"{n / cases:.1%}" for n in ns)] for way, ns in found.items()]
    print_table(["", "Flagged by", *FAULTS], rows)
