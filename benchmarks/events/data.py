"""The dated logs, as tables."""

from pathlib import Path

import pandas as pd

from w2rate.evaluation.dated.split import Split
from w2rate.tables.event_log import read_log


def read_events(data: Path, name: str) -> pd.DataFrame:
    """By time, and within an instant in the source's order, where that is known."""
    path, ids = data / "events" / f"{name}.csv.xz", {"user": str, "item": str}
    events = pd.read_csv(path, dtype=ids, keep_default_na=False)
    order = [column for column in ("time", "step") if column in events]
    return events.sort_values(order, kind="stable", ignore_index=True)


def by_start(events: pd.DataFrame, share: float) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """All that happened before the last `share` of the cases began, those cases, and the date."""
    starts = events.groupby("user").time.transform("min")
    cut = float(events.groupby("user").time.min().quantile(1 - share, interpolation="higher"))
    return events[events.time < cut], events[starts >= cut], cut


SHOPS = ("retail", "foursquare-nyc", "beauty", "toys")
OTHER_LOGS = ("helpdesk", "sepsis", "bpi2012", "hdfs", "taxi", "bpi2013-closed")


def split_of(data: Path, name: str) -> Split:
    """The first 90% of the events, and the baskets of the rest."""
    log = read_log(next((data / "events").glob(f"{name}.*")))
    return Split(log, log.ordered, test_share=0.1)


def items_of(data: Path, name: str) -> Path | None:
    path = data / "events" / f"{name}-items.csv.xz"
    return path if path.exists() else None
