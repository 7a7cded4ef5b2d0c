"""Made-up logs whose right answers are known, and models of them that tests share."""

import functools

import numpy as np
import pandas as pd

from w2rate import Event2Rate

START, MINUTE, HOUR, DAY = 1_700_000_000, 60, 3_600, 86_400
THEMES = [f"theme{number}" for number in range(20)]
QUICK = {"vector_size": 15, "workers": 1}


def shop(users=400, seed=0):
    """200 items in 20 themes. Each user keeps to one theme, and to a favourite in any."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        theme, favourite = user % 20, random.integers(200)
        for day in np.sort(random.choice(200, 8, replace=False)):
            items = {theme * 10 + random.integers(10), *[favourite] * (random.random() < 0.7)}
            rows += [(f"u{user}", f"i{item:03}", START + day * DAY + user) for item in items]
    return pd.DataFrame(rows, columns=["user", "item", "time"]).sort_values("time", kind="stable")


def descriptions():
    return {f"i{item:03}": f"{THEMES[item // 10]} thing" for item in range(200)}


def tickets(cases=600, seed=0, first=0):
    """open; about a minute later, quick or slow; an hour or a day later, check; then close."""
    random, rows = np.random.default_rng(seed), []
    for case in range(first, first + cases):
        kind, wait = ("quick", HOUR) if random.random() < 0.7 else ("slow", DAY)
        gaps = np.array([0, MINUTE, wait, MINUTE]) * random.uniform(0.8, 1.2, 4)
        times = START + case * HOUR + np.cumsum(gaps).round()
        rows += zip([f"c{case}"] * 4, ["open", kind, "check", "close"], times, strict=True)
    return pd.DataFrame(rows, columns=["user", "item", "time"]).sort_values("time", kind="stable")


@functools.cache
def shop_model():
    return Event2Rate(shop(), items=descriptions(), **QUICK).train()


@functools.cache
def ticket_model():
    return Event2Rate(tickets(), **QUICK).train()


def ids(guesses):
    return [item for item, _ in guesses]
