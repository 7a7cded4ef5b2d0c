"""`split_by_date`: train on a log's earlier events, and walk through the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...events import logs
from ...events.constants import FEW_KINDS, unit_for
from ...events.model import Event2Rate
from ...events.tracking.tracker import Tracker
from ...tables.event_log import EventLog, read_item_texts
from ...training.lifecycle import Model
from ...util.checks import check_float, check_int
from .baskets import Basket, Figure, Ranking, baskets_between, ranking_of
from .counting import METHODS, Counting, Settings
from .steps import Trigram, median_gaps

MODEL = "Event2Rate"
MOST_BASKETS, MOST_TUNING_BASKETS = 20_000, 2_000
_MOST_ADDITIONS = 100  # each copies the tables
Texts = dict[Any, str]


@dataclass(frozen=True)
class DateResult:
    """What `split_by_date` found. Each dict is by method, and `print` shows them as tables.

    A figure has a `mean`, and a `margin` that is half its 95% interval over users.

    Attributes:
        baskets: How many were scored.
        topn: The guesses that counted.
        ranking: The figures `ndcg` for whole baskets, `repeats` for the items that the user had
            had and `new` for the rest; and `coverage`, the share of items that were in some list.
        next_activity: How often the first guess is right, for up to 128 kinds of item.
        gap_error: The mean error of the median gap, in seconds or the log's unit.
        interval: The share of the gaps that lay in the model's 10% to 90%, ends included.
        settings: What each method chose on earlier rows.
        model: The one that was trained on the earlier rows.
    """

    baskets: int
    topn: int
    ranking: dict[str, Ranking]
    next_activity: dict[str, Figure]
    gap_error: dict[str, Figure]
    interval: float
    settings: dict[str, Settings]
    model: Event2Rate = field(repr=False)

    def __str__(self) -> str:
        heads = [f"NDCG@{self.topn}", "repeats", "new to the user", "coverage"]
        rows = [[f"{self.baskets:,} baskets", *heads]]
        for name, (*figures, coverage) in self.ranking.items():
            rows.append([name, *(f"{each:.3f}" for each in figures), f"{coverage:.1%}"])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        least = min((figure.mean for figure in self.gap_error.values()), default=0)
        unit, size = unit_for(least, self.model._trained_state().constants.day)
        errors = {name: Figure(*np.divide(it, size)) for name, it in self.gap_error.items()}
        for title, figures_by_name, spec in (
            ("Next activity, time unknown", self.next_activity, ".3f"),
            ("Mean error of the gap" + (unit and f" ({unit})"), errors, ",.4g"),
        ):
            if figures_by_name:
                parts = (f"{name} {figure:{spec}}" for name, figure in figures_by_name.items())
                lines.append(f"{title}: {'; '.join(parts)}")
        if self.gap_error:
            lines.append(f"The 10% to 90% interval held {self.interval:.0%} of the gaps.")
        return "\n".join(lines)


class Split:
    """Here an item is its index among the log's ids."""

    def __init__(self, log: EventLog, ordered: bool, test_share: float, seed: int = 1) -> None:
        self.log, self._seed = log, seed
        self.timeline = logs.by_time(
            log, np.arange(len(log.items), dtype=np.int32), ordered
        ).timeline
        self.histories, times = self.timeline.by_user(ordered), self.timeline.times
        self.cut, self.tuning_cut = (
            int(times.searchsorted(times[int(len(times) * (1 - test_share) ** power)]))
            for power in (1, 2)
        )
        self.baskets = baskets_between(self.histories, self.cut, len(times), MOST_BASKETS, seed)
        if not (self.cut and self.baskets):
            raise ValueError(
                "the log cannot be split by date: it needs users with events both before and "
                "within its latest part. Check its time column, or change test_share."
            )

    def tuning_baskets(self) -> list[Basket]:
        return baskets_between(
            self.histories, self.tuning_cut, self.cut, MOST_TUNING_BASKETS, self._seed
        )

    def until(self, stop: int) -> EventLog:
        """The log's first events, with no id of a later one."""
        users, items, times = self.timeline.at(slice(stop))
        (known_users, users), (known_items, items) = (
            np.unique(rows, return_inverse=True) for rows in (users, items)
        )
        return replace(
            self.log,
            users=[self.log.users[at] for at in known_users.tolist()],
            items=[self.log.items[at] for at in known_items.tolist()],
            user_rows=users.astype(np.int32),
            item_rows=items.astype(np.int32),
            times=times,
        )

    def walk(
        self, model: Event2Rate, tracker: Tracker, seen: int, baskets: list[Basket], texts: Texts
    ) -> Iterator[tuple[Any, Any]]:
        """Each basket's user and time, once the tracker has observed all that came before it. The
        model is given an item's words only after its first event."""
        log, is_timed = self.log, self.log.clock != "rows"
        arrived, due = dict[Any, str](), seen
        waiting = {item: text for item, text in texts.items() if item not in model.wv}
        has_words = bool(model.tuned["item_words"])
        for before, _, start, _ in baskets:
            if before > seen:
                users, items, times = (
                    part.tolist() for part in self.timeline.at(slice(seen, before))
                )
                users, items = [log.users[at] for at in users], [log.items[at] for at in items]
                tracker.observe(users, items, times if is_timed else None)
                arrived |= {item: waiting.pop(item) for item in items if item in waiting}
                seen = before
            if arrived and has_words and seen >= due:
                model.add_items(arrived)
                arrived, due = {}, seen + (len(log) - self.cut) // _MOST_ADDITIONS
            time = float(self.histories.times[start]) if is_timed else None
            yield log.users[self.histories.users[start]], time


def split_by_date(
    log: Any, *, items: Any = None, test_share: float = 0.1, topn: int = 10, **settings: Any
) -> DateResult:
    """Train an `Event2Rate` on a log's earlier events, and test it on the rest in time order.

    Each later basket is ranked among all items, with its time known, and only then does every
    method observe that instant. Users' first baskets are left out, and at most 20,000 are scored.
    Three plain methods, tuned on the end of the earlier rows, stand beside the model: the user's
    own faded counts, recent popularity, and live transitions from the user's last items.

    Args:
        log: As for `Event2Rate`.
        items: Likewise. The model gets an item's words only after its first event.
        test_share: The latest share of the events, which is not trained on.
        topn: The guesses that count.
        **settings: Those of `Event2Rate`, such as `user`, `item` and `time`.
    """
    if isinstance(log, Model):
        raise TypeError(
            "split_by_date trains its own model, since a trained one may have seen the later "
            "events: pass the log"
        )
    model, topn = Event2Rate(log, items=items, **settings), check_int("topn", topn, 1)
    share = check_float("test_share", test_share, 1e-9, 0.9)
    events = logs.learnable(logs.read(log, model.settings))
    split = Split(events, events.ordered or model.ties == "ordered", share, model.seed)
    earlier, texts = split.until(split.cut), texts_of(events, items, model.item, model.encoding)
    model.train(earlier, items={it: texts[it] for it in earlier.items if it in texts})
    return report(model, split, topn, model.track(earlier), texts)


def texts_of(log: EventLog, items: Any, column: Any, encoding: str = "utf-8") -> Texts:
    """Under the log's own ids."""
    index = {item: at for at, item in enumerate(log.items)}
    texts = {} if items is None else read_item_texts(items, column, encoding)
    found = ((logs.find(index, item), text) for item, text in texts.items())
    return {log.items[at]: text for at, text in found if at is not None}


def report(
    model: Event2Rate, split: Split, topn: int, tracker: Tracker, texts: Texts
) -> DateResult:
    histories, baskets, ids = split.histories, split.baskets, split.log.items
    index, has_few = {item: at for at, item in enumerate(ids)}, len(model.wv) <= FEW_KINDS
    lists, guesses, waits = [], [], []
    for user, time in split.walk(model, tracker, split.cut, baskets, texts):
        lists.append([index[item] for item, _ in tracker.predict_next(user, topn, at=time)])
        guesses += [index[tracker.predict_next(user, 1)[0][0]]] if has_few else []
        waits += [] if time is None else [tracker.when(user)]

    ranking, chosen = {MODEL: ranking_of(lists, baskets, histories, topn)}, {MODEL: model.tuned}
    counting, tuning = Counting(split.timeline, histories, len(ids), topn), split.tuning_baskets()
    for method in METHODS:
        chosen[method] = counting.tuned(method, tuning)
        ranking[method] = ranking_of(
            counting.lists(method, chosen[method], baskets), baskets, histories, topn
        )

    _, users, starts, _ = np.array(baskets).T  # a user is known by their first event
    earlier = histories.at(histories.earlier < split.cut)
    next_activity, gap_error, interval = {}, {}, np.nan
    if has_few:
        trigram = Trigram(earlier)
        plain = [trigram.guess(histories.items[b.first : b.start]) for b in baskets]
        for name, own in ((MODEL, guesses), ("trigram", plain)):
            hits = [
                it in histories.items[b.start : b.stop] for it, b in zip(own, baskets, strict=True)
            ]
            next_activity[name] = Figure.of(hits, users)
    if waits:
        gaps = histories.times[starts] - histories.times[starts - 1]
        low, middle, high = np.array(waits).T
        usual = median_gaps(earlier, len(ids))[histories.items[starts - 1]]
        for name, guessed in ((MODEL, middle), ("median for the last item", usual)):
            gap_error[name] = Figure.of(abs(guessed - gaps), users)
        interval = float(np.mean((low <= gaps) & (gaps <= high)))
    return DateResult(
        len(baskets), topn, ranking, next_activity, gap_error, interval, chosen, model
    )
