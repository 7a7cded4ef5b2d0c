"""Pictures of a space of words."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..comparison import vectors_of
from ..text.tokens import Token, is_token
from ..util.checks import check_int
from ..vectors.keyed import KeyedVectors
from ..vectors.neighbours import unit
from .labels import Labels
from .style import AS_TEXT, new_axes, short

MAX_WORDS = 200  # more cannot be read
# Dark enough to be read as text.
_COLOURS = "#1864ab", "#d9480f", "#2b8a3e", "#862e9c", "#c2255c", "#0b7285", "#8c6d1f", "#495057"
_NEIGHBOURS, _STEPS, _POLE_WORDS = 5, 100, 3
Words = Token | Iterable[Token]


def plot_words(
    model: Any,
    words: Words,
    ax: Axes | None = None,
    *,
    topn: int | None = None,
    axis: Sequence[Words] | None = None,
) -> Figure:
    """A map of words among their neighbours, or their order along an axis.

    Distances on a map follow the cosines, the near ones best. A picture holds 200 words.

    Args:
        model: As for `w2rate.compare`.
        words: One or several. An unknown one is an error.
        ax: Draw here, and not on a new figure.
        topn: The neighbours of each, in its colour: by default 5 on a map and 0 on an axis.
        axis: `(left, right)`, two lists of words. Each word then gets a row, in the order of its
            cosine with the step from the left words' mean direction to the right's.
    """
    wv = vectors_of("model", model)
    chosen = _listed("words", words, wv)
    topn = check_int("topn", (_NEIGHBOURS if axis is None else 0) if topn is None else topn, 0)
    # Each word shown, and the place in `chosen` of the word that it is nearest to.
    groups = {word: group for group, word in enumerate(chosen)}
    found = wv.most_similar_batch(chosen, topn) if len(chosen) <= MAX_WORDS else []
    nearest = [(cosine, word, group) for group, own in enumerate(found) for word, cosine in own]
    for _, word, group in sorted(nearest, key=lambda entry: -entry[0]):
        groups.setdefault(word, group)
    if len(groups) > MAX_WORDS:
        raise ValueError(
            f"a picture holds {MAX_WORDS} words, and these come to {len(groups):,} with their "
            "neighbours: give fewer words, or a lower topn"
        )
    names = [short(word, longest=30) for word in groups]
    vectors = unit(wv[list(groups)].astype(np.float64))
    styles = [
        {
            "color": _COLOURS[group % len(_COLOURS) if topn else 0],
            "fontweight": "bold" if topn and place < len(chosen) else "normal",
            "fontsize": 10 if place < len(chosen) else 8.5,
        }
        for place, group in enumerate(groups.values())
    ]
    if axis is None:
        side = max(4.5, 1.05 * len(names) ** 0.5)
        ax = ax or new_axes(1.3 * side, side)
        _draw_map(ax, _flattened(vectors), names, styles)
    else:
        direction, ends = _axis(wv, axis)
        ax = ax or new_axes(7, 1.1 + 0.22 * len(names))
        _draw_ranking(ax, vectors @ direction, names, styles, ends)
    figure = ax.get_figure()
    assert figure is not None
    figure.figure.draw_without_rendering()  # which places the labels
    return figure  # type: ignore[return-value]


def _listed(name: str, words: Any, wv: KeyedVectors) -> list[Any]:
    """The distinct words, as `wv` spells them."""
    listed = [words] if is_token(words) else list(words)
    if not listed:
        raise ValueError(f"{name} is empty: give at least one word")
    for word in listed:
        wv.get_vector(word)  # its error suggests near spellings
    return list(dict.fromkeys(map(wv._key, listed)))


def _axis(wv: KeyedVectors, axis: Sequence[Words]) -> tuple[np.ndarray, list[str]]:
    """The unit step from the left words' mean direction to the right's, and each end's name."""
    if isinstance(axis, str) or len(axis) != 2:
        raise ValueError('axis must be two lists of words, such as (["he", "him"], ["she", "her"])')
    ends = [_listed("an end of axis", end, wv) for end in axis]
    left, right = (wv.get_mean_vector(end, post_normalize=True) for end in ends)
    if np.allclose(left, right, atol=1e-6):
        raise ValueError("the two ends of axis are the same: give each its own words")
    names = [[*map(short, end[:_POLE_WORDS]), *"…" * (len(end) > _POLE_WORDS)] for end in ends]
    return unit(right - left), [", ".join(end) for end in names]


def _flattened(vectors: np.ndarray) -> np.ndarray:
    """Points in the plane whose distances follow the cosine distances, the small ones above all.

    Principal components alone would pile up every group that they do not span. So they are only
    the start of a stress majorisation, which sorts out the groups and then the words in each.
    """
    left, spreads, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    points = np.random.default_rng(0).normal(0, 1e-3, (len(vectors), 2))  # parts equal vectors
    points[:, : len(spreads)] += (left * spreads)[:, :2]
    wanted = np.maximum(1 - vectors @ vectors.T, 0.2) ** 1.5  # the power parts the groups
    for power in (0, -1.5):
        weights = wanted**power * (1 - np.eye(len(vectors)))
        inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, 1e-10, hermitian=True)
        for _ in range(_STEPS):
            pulls = weights * wanted / np.linalg.norm(points[:, None] - points, axis=2).clip(1e-9)
            points = inverse @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return np.asarray(points @ np.linalg.svd(points)[2].T)  # with the long side across


def _draw_map(ax: Axes, points: np.ndarray, names: list[str], styles: list[dict[str, Any]]) -> None:
    sizes = [40 if style["fontweight"] == "bold" else 14 for style in styles]
    colours = [style["color"] for style in styles]
    ax.scatter(points[:, 0], points[:, 1], s=sizes, c=colours, linewidths=0, zorder=3)
    ax.margins(0.1, 0.06)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    Labels(ax, points, names, styles)


def _draw_ranking(
    ax: Axes, cosines: np.ndarray, names: list[str], styles: list[dict[str, Any]], ends: list[str]
) -> None:
    """A row for each word, so that no label can meet another."""
    rows, colours = np.argsort(np.argsort(cosines)), [style["color"] for style in styles]
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.hlines(rows, 0, cosines, colors=colours, linewidth=1, alpha=0.4)
    ax.scatter(cosines, rows, s=24, c=colours, linewidths=0, zorder=3)
    for name, cosine, row, style in zip(names, cosines, rows, styles, strict=True):
        gap, side = (-6, "right") if cosine < 0 else (6, "left")
        place: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center"}
        ax.annotate(name, (cosine, row), (gap, 0), **place, **style, **AS_TEXT)
    reach = 1.4 * max(np.abs(cosines).max(), 0.01)
    ax.set(xlim=(-reach, reach), ylim=(-0.8, len(names) - 0.2), yticks=[])
    ax.set_title(f"← {ends[0]}", loc="left", fontsize=10, **AS_TEXT)
    ax.set_title(f"{ends[1]} →", loc="right", fontsize=10, **AS_TEXT)
    ax.set_xlabel("cosine with the step from the left words to the right", color="0.35", fontsize=9)
    ax.spines[["left", "top", "right"]].set_visible(False)
