"""The dated logs, as tables."""

from pathlib import Path

import pandas as pd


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
