"""Names for the points of a scatter plot, kept off each other and off the points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import IdentityTransform

from .style import AS_TEXT

# All in points. A label is tried in each direction at each gap, nearest first.
_GAPS, _LONGEST_BARE_GAP, _MARGIN, _DOT = np.geomspace(4, 200, 24), 8, 1, 3
_TURNS = np.array([0, 8, 4, 12, 2, 6, 14, 10, 1, 15, 7, 9, 3, 5, 13, 11]) / 16
_DIRECTIONS = np.column_stack([np.cos(2 * np.pi * _TURNS), np.sin(2 * np.pi * _TURNS)])


class Labels(Artist):
    """It places them whenever the figure is drawn, so they stay apart at any size and zoom.

    Earlier labels get the better places, and one that is far from its point gets a line to it.
    """

    def __init__(
        self, ax: Axes, points: np.ndarray, names: Sequence[str], styles: Sequence[dict[str, Any]]
    ) -> None:
        super().__init__()
        self._ax, self._points = ax, points
        common: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        self._texts = [
            ax.annotate(name, tuple(point), (0, 0), in_layout=False, **common, **style, **AS_TEXT)
            for name, point, style in zip(names, points, styles, strict=True)
        ]
        self._lines = LineCollection([], colors="0.55", lw=0.5, transform=IdentityTransform())
        ax.add_collection(self._lines, autolim=False).set_in_layout(False)
        self.set(zorder=0, in_layout=False)  # so that it is drawn before what it moves
        ax.add_artist(self)

    def draw(self, renderer: Any) -> None:
        pixels = renderer.points_to_pixels(1)
        dots = self._ax.transData.transform(self._points) / pixels
        low, high = self._ax.bbox.get_points() / pixels
        centres, halves, lines = dots, np.full(dots.shape, _DOT), []
        gaps = np.repeat(_GAPS, len(_DIRECTIONS))
        directions = np.tile(_DIRECTIONS, (len(_GAPS), 1))
        outwards = directions / np.abs(directions).max(axis=1, keepdims=True)
        for text, dot in zip(self._texts, dots, strict=True):
            if (dot < low).any() or (dot > high).any():  # out of view, where it is not drawn
                continue
            half = text.get_window_extent(renderer).size / pixels / 2 + _MARGIN
            touches = dot + gaps[:, None] * directions
            tried = touches + half * outwards
            shared = (half + halves - np.abs(tried[:, None] - centres)).clip(0)
            outside = np.maximum(low + half - tried, tried + half - high).clip(0)
            chosen = np.argmin(shared.prod(axis=2).sum(axis=1) + 2 * outside @ half[::-1])
            text.xyann = tuple(tried[chosen] - dot)
            centres, halves = np.vstack([centres, tried[chosen]]), np.vstack([halves, half])
            if gaps[chosen] > _LONGEST_BARE_GAP:
                lines.append(np.array([dot, touches[chosen]]) * pixels)
        self._lines.set_segments(lines)
