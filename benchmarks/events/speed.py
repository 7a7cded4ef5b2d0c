"""The cost of `observe`, `predict_next` and `watch`, and of training on threads and large logs.

Run it on an idle machine, with OPENBLAS_NUM_THREADS=1.
"""

import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from benchmarks.common import parser, print_table, ratio, rounds, seconds, timed
from benchmarks.events.data import items_of, split_of
from w2rate import Event2Rate
from w2rate.cli import main

START, YEAR = 1_700_000_000, 365 * 86_400


def microseconds(work: Callable[[Any], Any], inputs: list[Any]) -> float:
    started = time.perf_counter()
    for each in inputs:
        work(each)
    return 1e6 * (time.perf_counter() - started) / len(inputs)


def queries(args: Any) -> None:
    split = split_of(args.data, "beauty")
    earlier, log = split.until(split.cut), split.log
    model = Event2Rate(earlier, items=items_of(args.data, "beauty"), epochs=4, dropout=0.5).train()
    tracker, targets = model.track(earlier), model._state.weights.targets
    users, items, times = (part.tolist() for part in split.timeline.at(slice(split.cut, None)))
    events = [(log.users[u], log.items[i], t) for u, i, t in zip(users, items, times, strict=True)]
    print(f"observe: {microseconds(lambda event: tracker.observe(*event), events):.1f} µs")
    asked, context, ratios = [user for user, _, _ in events[::20]], targets[9].copy(), []
    for _ in range(7):
        product = microseconds(lambda _: targets @ context, asked)
        ratios.append((microseconds(tracker.predict_next, asked), product))
    ours, product = np.median(ratios, axis=0)
    print(f"predict_next among {len(model.wv):,}: {ours:.0f} µs, {ours / product:.2f} products")

    random, rows = np.random.default_rng(0), []
    for first, stop in ((0, 100), (100, 10_000), (10_000, 100_000)):
        picks = random.integers(len(log.items), size=stop - first).tolist()
        own = [("one", log.items[item], times[-1] + first + at) for at, item in enumerate(picks)]
        rows.append([f"{stop:,}", f"{microseconds(lambda it: tracker.observe(*it), own):.1f}"])
    print_table(["One user's history, up to", "observe, µs"], rows)


def process_log(cases: int, first: int) -> pd.DataFrame:
    """30 kinds. A case takes 20 steps, mostly to the next kind. Some 600 are open at once."""
    random = np.random.default_rng(first)
    items = np.cumsum(random.choice([1, 2, 5], (cases, 20), p=[0.7, 0.2, 0.1]), axis=1) % 30
    numbers = first + np.arange(cases)[:, None]
    times = START + numbers + np.cumsum(1 + random.exponential(30, (cases, 20)), axis=1)
    columns = {"user": np.repeat(numbers, 20), "item": items.ravel(), "time": times.ravel().round()}
    return pd.DataFrame(columns).sort_values("time", kind="stable")


def watching(_: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model, live, state = (os.path.join(folder, name) for name in ("model", "live.csv", "state"))
        Event2Rate(process_log(2000, 0), epochs=2, dropout=0.1).train().save(model)
        for clock in ("numbers", "dates"):
            log = process_log(25_000, 10_000)
            if clock == "dates":
                dated = process_log(2000, 0).assign(time=lambda t: pd.to_datetime(t.time, unit="s"))
                Event2Rate(dated, epochs=2, dropout=0.1).train().save(model)
                log["time"] = pd.to_datetime(log.time, unit="s")
            log.to_csv(live, index=False)
            command = ["watch", model, live, "--once", "--state", state + clock, "-o", os.devnull]
            code, took = timed(lambda command=command: main(command))
            assert code == 0
            print(f"watch, with {clock}: {len(log) / took['wall']:,.0f} events a second")


def threads(args: Any) -> None:
    """From a log in memory to a model, in 3 rounds that take turns."""
    rows = []
    for name in ("retail", "beauty"):
        split, items = split_of(args.data, name), items_of(args.data, name)
        new = partial(Event2Rate, split.until(split.cut), items=items, progress=False)
        timers = {n: lambda new=new, n=n: seconds(new(workers=n).train) for n in (1, 2)}
        one, two = rounds(timers, 3).values()
        rows.append([name, f"{np.median(one):.1f}", f"{np.median(two):.1f}", ratio(one, two, 2)])
    print_table(["", "One thread, s", "Two threads, s", "Ratio"], rows)


def _train(path: Path) -> tuple[dict[str, float], dict[str, Any], float]:
    model, took = timed(Event2Rate(path).train)
    return took, model.tuned, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scale(args: Any) -> None:
    """Users keep to one of 1,000 groups of items, within which popularity is skewed."""
    rows = []
    for events in (args.events // 10, args.events):
        with tempfile.TemporaryDirectory() as folder:
            path, users, group = Path(folder) / "log.parquet", events // 25, events // 250_000
            duckdb.sql(
                f"""SELECT "user", "user" % 1000 * {group} + floor(random() ** 3 * {group})::INT
                AS item, {START} + n * {YEAR / events} AS "time"
                FROM (SELECT range AS n, (hash(range) % {users})::INT AS "user"
                FROM range({events}))"""
            ).write_parquet(str(path))
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                took, tuned, peak = pool.submit(_train, path).result()
        sizes = (f"{count:,}" for count in (events, users, 1000 * group, tuned["epochs"]))
        rows.append([*sizes, f"{took['wall']:.0f}", f"{took['cpu']:.0f}", f"{peak:.2f}"])
    print_table(["Events", "Users", "Items", "Epochs", "Seconds", "CPU s", "Peak GiB"], rows)


if __name__ == "__main__":
    sections = {"queries": queries, "watch": watching, "threads": threads, "scale": scale}
    options = parser(__doc__)
    options.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    options.add_argument("--events", type=int, default=50_000_000, help="in the larger log")
    arguments = options.parse_args()
    for name in arguments.sections:
        sections[name](arguments)
