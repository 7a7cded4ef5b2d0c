"""Pictures of a process: its map, and one case."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from ..events import logs
from ..events.constants import day_of, unit_for
from ..events.model import Event2Rate
from ..events.timeline import NEW_USER
from ..steps import chance_text
from ..tables.event_log import EventLog
from ..tables.ids import as_id
from ..util.checks import check_int
from .style import ALERT, AS_TEXT, new_axes, short

MOST_ACTIVITIES, MOST_STEPS = 20, 40
_LONGEST_NAME = 32
_BLUE, _GREY = "#1c7ed6", "#868e96"
_BOX, _LANE = 1.3, 0.95  # inches: half a box's width, and between the arcs beside them
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
_ARROW_HEAD: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 12}


class _Arrow(NamedTuple):
    source: int
    target: int
    cases: float
    chance: float
    wait: float  # NaN from the start and to the end


def plot_process(model: Event2Rate, log: Any, arrows: int = 24, ax: Axes | None = None) -> Figure:
    """The commonest `arrows` between a log's activities, each with its chance and median wait.

    It counts the log's own steps, and shows at most 20 activities. The model says which cases
    have ended, so one that is still open draws no arrow to the end.
    """
    arrows = check_int("arrows", arrows, 1)
    if not len(events := model._read(log)):
        raise ValueError("the log has no rows, so there is nothing to draw")
    found, places = _arrows(model, events)
    names = [*(short(item, _LONGEST_NAME) for item in events.items), "start", "end"]
    shown, nodes = list[_Arrow](), set[int]()
    for arrow in sorted(found, key=lambda arrow: -arrow.cases):
        if len(nodes | set(arrow[:2])) <= MOST_ACTIVITIES and len(shown) < arrows:
            shown.append(arrow)
            nodes |= set(arrow[:2])
    row = {node: at for at, node in enumerate(sorted(nodes, key=places.__getitem__))}
    # Arrows that span as many rows share a lane: on the right if they skip, on the left if back.
    spans = sorted({row[arrow.target] - row[arrow.source] for arrow in shown}, key=abs)
    right, left = [span for span in spans if span > 1], [span for span in spans if span < 0]
    edges = -_BOX - _LANE * (len(left) + 0.6), _BOX + _LANE * (len(right) + 0.6)
    ax = ax or new_axes(edges[1] - edges[0], 0.8 * len(row) + 0.6)
    for node, at in row.items():
        colour = "#dee2e6" if node >= len(events.items) else "#e7f5ff"
        ax.barh(at, 2 * _BOX, 0.46, -_BOX, color=colour, edgecolor=_GREY, linewidth=0.6)
        ax.text(0, at - 0.05, names[node], fontsize=9, **_CENTRED, **AS_TEXT)
    day = day_of(events.times, events.clock)
    for arrow in shown:
        first, last = row[arrow.source], row[arrow.target]
        is_timed = events.clock != "rows" and not np.isnan(arrow.wait)
        label = "100%" if np.isclose(arrow.chance, 1) else chance_text(arrow.chance)
        label += f", {_duration(arrow.wait, day)}" if is_timed else ""
        if last == first:
            ax.text(0, first + 0.13, f"again: {label}", fontsize=7, color=ALERT, **_CENTRED)
            continue
        path, spot = _route(first, last, right if last > first else left)
        width, colour = 0.6 + 3 * arrow.cases / shown[0].cases, _BLUE if last > first else ALERT
        ax.add_patch(FancyArrowPatch(path=path, linewidth=width, color=colour, **_ARROW_HEAD))
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.9}
        ax.text(*spot, label, fontsize=8, bbox=box, **_CENTRED)
    share = sum(arrow.cases for arrow in shown) / sum(arrow.cases for arrow in found)
    ax.set_title(
        f"{len(events.users):,} cases: chance and median wait, for {share:.0%} of the steps",
        fontsize=10,
    )
    ax.set(xlim=edges, ylim=(len(row) - 0.6, -0.4))
    ax.set_axis_off()
    return ax.figure  # type: ignore[return-value]


def _route(first: int, last: int, lanes: list[int]) -> tuple[Path, tuple[float, float]]:
    """An arrow's path from one row to another, and the place of its label."""
    if last - first == 1:
        return Path([(0, first + 0.23), (0, last - 0.23)]), (0.55, first + 0.5)
    side, top, bottom = 1 if last > first else -1, first + 0.1, last - 0.1
    reach, x = side * _LANE * (lanes.index(last - first) + 0.7), side * _BOX
    corners = [(x, top), (x + reach / 0.75, top), (x + reach / 0.75, bottom), (x, bottom)]
    return Path(corners, [Path.MOVETO, *[Path.CURVE4] * 3]), (x + reach, (first + last) / 2)


def _arrows(model: Event2Rate, events: EventLog) -> tuple[list[_Arrow], np.ndarray]:
    """Every step that occurs, and how early in a case each activity comes."""
    kinds, ordered = len(events.items), events.ordered or model.ties == "ordered"
    timeline = logs.by_time(events, np.arange(kinds, dtype=np.int32), ordered).timeline
    cases, tracker, start, end = timeline.by_user(ordered), model.track(events), kinds, kinds + 1
    ended = tracker.ended(events.users)
    if events.clock != "rows":
        silent = dict(tracker.overdue())
        ended = ended / np.array([silent[user] for user in events.users])
    is_first, lasts = cases.opens == NEW_USER, cases.firsts + cases.lengths - 1
    sources = np.append(np.where(is_first, start, np.roll(cases.items, 1)), cases.items[lasts])
    targets = np.append(cases.items, np.full(len(lasts), end))
    weights = np.append(np.ones(len(cases)), ended)
    waits = np.append(np.where(is_first, np.nan, np.diff(cases.times, prepend=0)), np.nan * ended)
    keys = sources.astype(np.int64) * (end + 1) + targets
    order, totals = np.lexsort((waits, keys)), np.bincount(sources, weights)
    keys, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    sums, (sources, targets) = np.add.reduceat(weights[order], starts), np.divmod(keys, end + 1)
    chances, medians = sums / np.maximum(totals[sources], 1e-30), waits[order][starts + counts // 2]
    found = map(_Arrow, *(column.tolist() for column in (sources, targets, sums, chances, medians)))
    early = (cases.steps() + 0.5) / np.repeat(cases.lengths, cases.lengths)
    places = np.bincount(cases.items, early) / np.bincount(cases.items)
    return [arrow for arrow in found if arrow.cases >= 0.5], np.append(places, [-1, 2])


def plot_case(model: Event2Rate, log: Any, case: Any, ax: Axes | None = None) -> Figure:
    """A case's last 40 events with the surprise of each kind and gap, and what is expected."""
    events = model._read(log)
    number = logs.find({user: at for at, user in enumerate(events.users)}, as_id(case))
    if number is None:
        raise ValueError(f"the log has no case {case!r}")
    rows = np.flatnonzero(events.user_rows == number)
    rows, case = rows[np.argsort(events.times[rows], kind="stable")], events.users[number]
    columns: dict[str, Any] = {"item_rows": events.item_rows[rows], "times": events.times[rows]}
    own = replace(events, users=[case], user_rows=np.zeros(len(rows), np.int32), **columns)
    surprise, tracker = model.surprise(own)[-MOST_STEPS:], model.track(own)
    day, is_timed = day_of(events.times, events.clock), events.clock != "rows"
    names = [short(events.items[item], _LONGEST_NAME) for item in own.item_rows[-MOST_STEPS:]]
    if is_timed:
        since = (own.times - own.times[0])[-MOST_STEPS:]
        names = [
            f"{name}   at {_duration(time, day):>7}"
            for name, time in zip(names, since, strict=True)
        ]
    ax, steps = ax or new_axes(8, 0.32 * len(names) + 2.5), np.arange(len(names))
    ax.barh(steps - 0.18, surprise["item"], 0.36, color=ALERT, label="of the activity")
    if is_timed:
        ax.barh(steps + 0.18, surprise["gap"], 0.36, color=_BLUE, label="of the gap before it")
    ax.set_yticks(steps, names, **AS_TEXT)
    guesses = (
        f"    {short(item, _LONGEST_NAME)} {chance_text(p)}"
        for item, p in tracker.predict_next(case, 3)
    )
    lines = [f"Ended: {chance_text(float(tracker.ended(case)))}. If not, next:", *guesses]
    for name, ask in (("Next event", tracker.when), ("End", tracker.remaining)) if is_timed else ():
        low, middle, high = (_duration(time, day) for time in ask(case))
        lines.append(f"{name} in {middle} (10% to 90%: {low} to {high})")
    ax.text(
        0.01,
        len(names) - 0.2,
        "\n".join(lines),
        va="top",
        fontsize=8,
        transform=ax.get_yaxis_transform(),
        **AS_TEXT,
    )
    ax.set(ylim=(len(names) + 2.7, -0.7), xlabel="surprise, in nats: 7 is one in a thousand")
    ax.set_title(f"Case {short(case, _LONGEST_NAME)}", **AS_TEXT)
    ax.legend(loc="best", fontsize=8)
    return ax.figure  # type: ignore[return-value]


def _duration(time: float, day: float) -> str:
    """In the log's own unit, if a day's length is not known."""
    if not day:
        return f"{time:.3g}"
    name, size = unit_for(time, day)
    count = time / size
    return f"{count:.0f} {name}" if count >= 10 else f"{count:.2g} {name}"
