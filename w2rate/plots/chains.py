"""Pictures of a Word2Rate's chains at work."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from ..queries.batches import Sentence
from ..steps import chance_text, name_of, steps_of, walk_of
from ..util.checks import check_int
from ..word2rate import Word2Rate
from .style import ALERT, AS_TEXT, new_axes, short

MAX_STATES = 25  # more cannot be read
MAX_TOKENS = 100
_LABEL_WORDS = 4


def plot_surprise(
    model: Word2Rate, sequence: Sentence, ax: Axes | None = None, *, topn: int = 3
) -> Figure:
    """A forward model's surprise at each token and at the end, drawn on `ax` or a new figure.

    The worst step is marked, with the `topn` likeliest there. An unknown token is in brackets.
    Of a long sequence, the 100 steps around the worst are drawn.
    """
    steps = steps_of(model, _tokens(model, sequence), check_int("topn", topn, 1))
    worst, count = steps.worst, len(steps.tokens)
    first = max(0, min(worst - MAX_TOKENS * 3 // 4, count - MAX_TOKENS))
    shown = range(first, min(count, first + MAX_TOKENS))
    top = float(steps.surprise[worst])

    ax = ax or new_axes(max(7, 1.5 + 0.33 * len(shown)), 3.8)
    colours = [ALERT if step == worst else "#74a9cf" for step in shown]
    ax.bar(shown, steps.surprise[first : shown.stop], color=colours)
    _name_steps(
        ax, shown, [name_of(steps.tokens[step]) for step in shown], steps.known[first : shown.stop]
    )
    ax.get_xticklabels()[worst - first].set(color=ALERT, fontweight="bold")
    came, *guesses = (
        f"   {short(name_of(token))}: {chance_text(chance)}"
        for token, chance in [(steps.tokens[worst], math.exp(-top)), *steps.expected]
    )
    on_left = worst - first >= len(shown) / 2
    ax.annotate(
        "\n".join([f"Step {worst + 1:,} was", came, "Expected", *guesses]),
        (worst + (-0.4 if on_left else 0.4), top),
        (-10 if on_left else 10, -4),
        textcoords="offset points",
        ha="right" if on_left else "left",
        va="top",
        multialignment="left",
        bbox={"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": ALERT, "alpha": 0.9},
        **AS_TEXT,
    )
    part = "" if len(shown) == count else f" (steps {first + 1:,} to {shown.stop:,} of {count:,})"
    ax.set_title(f"How surprising each step was{part}", loc="left", fontsize=10)
    ax.set_ylabel("surprise, −ln(probability)", color="0.35", fontsize=9)
    # An ordinary sequence should look flat.
    ax.set(xlim=(first - 0.7, shown.stop - 0.3), ylim=(0, max(1.05 * top, 7)))
    ax.spines[["top", "right"]].set_visible(False)
    return ax.figure  # type: ignore[return-value]


def plot_walk(model: Word2Rate, sentence: Sentence, ax: Axes | None = None) -> Figure:
    """The chance of each state after each of up to 100 words, drawn on `ax` or a new figure.

    A line joins the states that the words raise most. An unknown word, which changes nothing,
    is grey and in brackets. The mode must have rate matrices, and not be forward.
    """
    if model.settings.is_forward:
        raise ValueError("a forward model walks many chains at once: use plot_surprise")
    tokens = _tokens(model, sentence)
    if not 1 <= len(tokens) <= MAX_TOKENS:
        raise ValueError(f"a walk needs 1 to {MAX_TOKENS} words, not {len(tokens):,}")
    walk, known = walk_of(model, tokens)
    steps = np.flatnonzero(known)
    path = np.diff(walk, axis=0).argmax(axis=1)[steps].tolist()
    # States go in the order of their first visit, so that the line reads from the top down.
    states = list(dict.fromkeys(path + _busiest(walk.max(axis=0))))
    states = states[: max(MAX_STATES, len(set(path)))]

    ax = ax or new_axes(max(7, 3.8 + 0.33 * len(tokens)), 1.3 + 0.18 * len(states))
    # Squaring pales the many middling chances.
    image = ax.imshow(walk[1:, states].T, cmap="Blues", norm=PowerNorm(2), aspect="auto")
    rows = [states.index(state) for state in path]
    ax.plot(steps, rows, "o-", color=ALERT, linewidth=1.3, markeredgecolor="white")
    _name_steps(ax, range(len(tokens)), tokens, known)
    ax.set_title("Dots mark the state that each word raises most", loc="left", fontsize=10)
    return _finish(ax, image, model, states, "chance of the state after the word")


def plot_transitions(model: Word2Rate, word: str, ax: Axes | None = None) -> Figure:
    """The chance that `word` moves each state to each other, drawn on `ax` or a new figure.

    It shows the 25 busiest states. The chances of staying put would drown the rest, so they are
    left grey. The mode must have rate matrices.
    """
    moves = model.transition_matrix(word)
    np.fill_diagonal(moves, 0)
    states = _busiest(moves.sum(axis=1))
    shown = np.ma.array(moves[np.ix_(states, states)], mask=np.eye(len(states), dtype=bool))

    ax = ax or new_axes(4 + 0.23 * len(states), 1.5 + 0.2 * len(states))
    ax.set_facecolor("0.75")
    image = ax.imshow(shown, cmap="Blues", vmin=0, aspect="auto")
    ax.set_xticks(range(len(states)), list(map(str, states)), fontsize=8)
    ax.set_xlabel("from state")
    ax.set_title(f"Where “{short(word)}” moves the chain", loc="left", **AS_TEXT)
    return _finish(ax, image, model, states, "chance of the move (grey: staying put)")


def _name_steps(ax: Axes, places: range, tokens: list[Any], known: Sequence[bool]) -> None:
    names = [short(t) if ok else f"[{short(t)}]" for t, ok in zip(tokens, known, strict=True)]
    ax.set_xticks(places, names, rotation=40, ha="right", rotation_mode="anchor", **AS_TEXT)
    for label, ok in zip(ax.get_xticklabels(), known, strict=True):
        label.set_color(label.get_color() if ok else "grey")


def _busiest(activity: np.ndarray) -> list[int]:
    return sorted(np.argsort(-activity, kind="stable")[:MAX_STATES].tolist())


def _tokens(model: Word2Rate, sentence: Sentence) -> list[Any]:
    if isinstance(sentence, str):
        return model.tokenize(sentence)
    return list(sentence)


def _finish(ax: Axes, image: Any, model: Word2Rate, states: Sequence[int], legend: str) -> Any:
    """Name the rows by their states' words, and add the colour bar."""
    words = model.state_words(_LABEL_WORDS)
    labels = [f"{', '.join(map(short, words[state]))}  {state:\u2007>2}" for state in states]
    ax.set_yticks(range(len(states)), labels, fontsize=9, **AS_TEXT)
    part = "" if len(states) == len(words) else f" ({len(states)} busiest of {len(words)})"
    ax.set_ylabel(f"state{part}, and words that lead there", color="0.35", fontsize=9)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(image, ax=ax, aspect=30, pad=0.02)
    bar.ax.set_yscale("linear")
    bar.ax.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
    bar.ax.yaxis.set_major_formatter(lambda chance, _: f"{100 * chance:.3g}%")
    bar.ax.tick_params(labelsize=8)
    bar.set_label(legend, color="0.35", fontsize=9)
    return ax.figure
