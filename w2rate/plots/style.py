"""What all pictures share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..text.tokens import Token

ALERT = "#e8590c"
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any label of a user's
_LONGEST_WORD = 14


def new_axes(width: float, height: float) -> Axes:
    # Not through pyplot, which would choose a backend and keep the figure alive.
    return Figure((width, height), layout="constrained").add_subplot()


def short(word: Token, longest: int = _LONGEST_WORD) -> str:
    text = str(word)
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= longest else text[: longest - 1] + "…"
