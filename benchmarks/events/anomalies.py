"""HDFS: train on the early normal blocks, set the threshold from those alone, and judge the rest.

The plain method is the distance from a block's event counts to the nearest normal block's.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.common import parser, print_table
from benchmarks.events.data import by_start, read_events
from w2rate import Event2Rate

RATES = (0.001, 0.01)


def by_counts(train: pd.DataFrame, test: pd.DataFrame, rate: float) -> set[Any]:
    """The threshold comes from each normal block's distance to the others."""
    counts = pd.crosstab(*pd.concat([train, test])[["user", "item"]].to_numpy().T)
    kinds, copies = np.unique(counts.loc[train.user.unique()], axis=0, return_counts=True)
    among = cdist(kinds, kinds, "cityblock") + np.diag(np.where(copies > 1, 0, np.inf))
    limit = np.quantile(np.repeat(among.min(axis=1), copies), 1 - rate, method="higher")
    asked = counts.loc[test.user.unique()]
    return set(asked.index[cdist(asked, kinds, "cityblock").min(axis=1) > limit])


def figures(flagged: set[Any], labels: pd.Series) -> list[str]:
    is_flagged, is_bad = labels.index.isin(flagged), labels.to_numpy() == 1
    f1 = 2 * (is_flagged & is_bad).sum() / (is_flagged.sum() + is_bad.sum())
    return [f"{f1:.3f}", f"{is_flagged[is_bad].mean():.3f}", f"{is_flagged[~is_bad].mean():.4f}"]


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "--dev", action="store_true", help="leave the test blocks out, and split again"
    )
    args, rows = options.parse_args(), []
    events = read_events(args.data, "hdfs")
    train, test, _ = by_start(events, 0.5)
    if args.dev:
        train, test, _ = by_start(events[~events.user.isin(test.user)], 0.3)
    train, labels = train[train.label == 0], test.groupby("user").label.max()
    model = Event2Rate(train, ties="ordered", workers=1).train()
    for rate in RATES:
        found = {
            name: {case for case, _, _ in model.anomalies(test, rate, timing=timing)}
            for name, timing in (("Event2Rate", True), ("Event2Rate, timing=False", False))
        } | {"Event counts": by_counts(train, test, rate)}
        rows += [[f"{rate:g}", name, *figures(flagged, labels)] for name, flagged in found.items()]
    print(f"{train.user.nunique():,} to train on; {len(labels):,} to judge; {labels.sum()} bad")
    print_table(["Rate asked for", "Method", "F1", "Recall", "False alarms"], rows)
