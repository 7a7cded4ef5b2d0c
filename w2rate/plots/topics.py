"""A map of a collection's topics."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from ..documents.model import Doc2Rate
from ..documents.topics import Topic
from ..util.lengths import with_length
from .style import AS_TEXT, new_axes, short

_MOST_TOPICS, _TYPICAL = 200, 500
_INCHES, _STEPS, _GAP = 9, 300, 1.04
_LEAST_RADIUS = 0.35  # of the largest, so that a small topic's name can be read


def plot_topics(model: Doc2Rate, topics: int | Sequence[Topic] = 10) -> Figure:
    """A disc for each topic, with its words and size. Topics that are alike lie close.

    `topics` is their number, or what `model.topics` gave; at most 200.
    """
    if not isinstance(model, Doc2Rate):
        raise TypeError(f"topics are a Doc2Rate's, not a {type(model).__name__}'s")
    topics = topics if isinstance(topics, Sequence) else model.topics(topics)
    if not 0 < len(topics) <= _MOST_TOPICS:
        raise ValueError(f"a picture shows 1 to {_MOST_TOPICS} topics, not {len(topics):,}")
    dv, sizes = model.dv, np.array([len(keys) for _, keys in topics])
    centres = with_length(np.array([dv[keys[:_TYPICAL]].mean(axis=0) for _, keys in topics]))
    radii = np.sqrt(sizes / sizes.max()).clip(_LEAST_RADIUS)
    places = _layout(centres, radii)
    low, high = (places - radii[:, None]).min(axis=0), (places + radii[:, None]).max(axis=0)
    inches = _INCHES * max(1, (len(topics) / 40) ** 0.5) / (high - low).max()  # for a length of 1
    width, height = (high - low) * inches
    axes = new_axes(max(width, 4) + 0.2, height + 0.5)
    hues = np.arctan2(*(places - places.mean(axis=0)).T) / (2 * np.pi) % 1
    for (words, keys), place, radius, hue in zip(topics, places, radii, hues, strict=True):
        axes.add_patch(Circle(tuple(place), radius, color=colormaps["hsv"](hue), alpha=0.22, lw=0))
        first, *others = [short(word) for word in words[:4]] or [""]
        points = 72 * inches * radius
        size = min(0.2 * points, 2.4 * points / max(map(len, [first, *others, "1"])), 15)
        style = {"ha": "center", **AS_TEXT}
        x, y = place[0], place[1] + 0.3 * len(others) * size * radius / points
        axes.text(x, y, first, va="bottom", size=1.1 * size, weight="bold", **style)
        rest = "\n".join([*others, f"({len(keys):,})"])
        axes.text(x, y, rest, va="top", size=0.85 * size, color="0.25", **style)
    axes.set(xlim=(low[0] - 0.02, high[0] + 0.02), ylim=(low[1] - 0.02, high[1] + 0.02), aspect=1)
    axes.set_title(f"{len(topics)} topics of {sizes.sum():,} documents")
    axes.set_axis_off()
    figure = axes.figure
    assert isinstance(figure, Figure)
    return figure


def _layout(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """From the two principal directions, each disc is drawn to those most like it, ever more
    weakly, and pushed off any that it overlaps."""
    count = len(radii)
    left, spreads, _ = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)
    places = np.random.default_rng(0).normal(0, 0.01, (count, 2))
    places[:, : len(spreads)] += left[:, :2] * count * radii.mean()
    odds = np.exp(10 * (centres @ centres.T - 1)) * (1 - np.eye(count))
    pulls = odds / odds.sum(axis=1, keepdims=True).clip(1e-30)
    pulls, reach = (pulls + pulls.T) / 4, _GAP * (radii + radii[:, None]) * (1 - np.eye(count))
    for strength in np.linspace(0.5, -0.15, _STEPS).clip(0):
        places += strength * (pulls @ places - pulls.sum(axis=1)[:, None] * places - 0.05 * places)
        apart = places[:, None] - places
        distances = np.linalg.norm(apart, axis=2).clip(1e-9)
        places += (((reach - distances).clip(0) / distances / 2)[..., None] * apart).sum(axis=1)
    return places
