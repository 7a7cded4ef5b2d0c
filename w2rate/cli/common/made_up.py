"""Made-up logs, for the demo and the manual. They show the calls, and say nothing of quality."""

from datetime import datetime, timedelta

import numpy as np

Log = dict[str, list[str]]

START = datetime(2025, 1, 1)
AISLES = {
    "camping": ["tent", "stove", "gas", "lantern", "mat", "compass"],
    "baking": ["flour", "yeast", "butter", "sugar", "eggs", "vanilla"],
    "garden": ["seeds", "compost", "trowel", "hose", "gloves", "pots"],
    "coffee": ["beans", "filters", "milk", "grinder", "mug", "syrup"],
    "cycling": ["tyre", "tube", "pump", "chain", "helmet", "bell"],
}
# A ticket's steps, with the usual minutes that come before each.
MINUTES = {"open": 0, "assign": 10, "ask": 30, "answer": 240, "resolve": 120, "close": 60}
FAULTS = {
    "closed-unresolved": [("open", 0), ("assign", 10), ("close", 60)],
    "assigned-late": [("open", 0), ("assign", 600), ("resolve", 120), ("close", 60)],
    "stuck": [("open", 0)],
}


def orders(customers: int = 300) -> Log:
    """Each customer comes about monthly, mostly to one aisle, and has a favourite there."""
    random, aisles, rows = np.random.default_rng(0), list(AISLES.values()), []
    for customer in range(customers):
        aisle = aisles[customer % len(aisles)]
        favourite = aisle[random.integers(len(aisle))]
        for day in np.unique(random.integers(180, size=6)).tolist():
            shelf = aisle if random.random() < 0.8 else aisles[random.integers(len(aisles))]
            basket = {shelf[random.integers(len(shelf))], *[favourite] * (random.random() < 0.6)}
            date = (START + timedelta(day)).date().isoformat()
            rows += [(f"c{customer}", product, date) for product in sorted(basket)]
    return _by_time(("customer", "product", "day"), rows)


def products() -> Log:
    rows = [(product, f"{product} for {name}") for name in AISLES for product in AISLES[name]]
    return {"product": [row[0] for row in rows], "text": [row[1] for row in rows]}


def tickets(count: int = 500, first: int = 0, *, faults: bool = False) -> Log:
    """A help desk opens a ticket an hour. With `faults`, those of FAULTS come among them."""
    random, cases = np.random.default_rng(first), {}
    for number in range(first, first + count):
        questions = ["ask", "answer"] * (int(random.geometric(0.7)) - 1)
        steps = ["open", "assign", *questions, "resolve", "close"]
        waits = [(step, MINUTES[step] * random.lognormal(0, 0.5)) for step in steps]
        cases[f"t{number}"] = number, waits
    if faults:
        cases |= {name: (first + at, [*FAULTS[name]]) for at, name in enumerate(FAULTS)}
    rows = []
    for case, (hour, waits) in cases.items():
        time = START + timedelta(hours=hour)
        for step, minutes in waits:
            time += timedelta(minutes=minutes)
            rows.append((case, step, time.isoformat(timespec="seconds")))
    return _by_time(("case", "activity", "time"), rows)


def _by_time(names: tuple[str, str, str], rows: list[tuple[str, str, str]]) -> Log:
    rows = sorted(rows, key=lambda row: row[2])
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}
