"""The errors that are w2rate's own, and its way to warn."""

import difflib
import itertools
import numbers
import reprlib
import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any

# Suggestions are sought among the commonest words only, and not for a long key, to stay quick.
_WORDS_SEARCHED, _LONGEST_KEY = 20_000, 40


class NotTrainedError(RuntimeError):
    """The model has learned nothing yet. It is no KeyError or AttributeError, which user code
    often swallows."""

    def __init__(self, message: str = "this model is not trained yet: call .train() first") -> None:
        super().__init__(message)


class DivergenceError(FloatingPointError):
    """The loss blew up, and the weights are of no use. The last checkpoint stays whole."""


class UnknownWordError(KeyError):
    """Looks for spellings only when shown, so that `except KeyError` in a loop stays cheap."""

    def __init__(self, key: object, known: Iterable[Any]) -> None:
        super().__init__(key)
        self._known = known

    def __str__(self) -> str:
        key = self.args[0]
        message = f"{reprlib.repr(key)} is not in the vocabulary"
        is_integer = isinstance(key, numbers.Integral) and not isinstance(key, bool)
        if is_integer or isinstance(key, str):
            for word in self._known:
                if isinstance(word, str) == is_integer and str(word) == str(key):
                    kind, cure = ("string", "str") if is_integer else ("integer", "int")
                    return f"{message}, but the {kind} {word!r} is: convert it with {cure}()"
        if not isinstance(key, str):
            if all(isinstance(word, str) for word in self._known):
                return f"{message}: keys are strings, never positions; a row is wv.vectors[i]"
            kind = type(key).__name__
            return message if is_integer else f"{message}: keys are strings or integers, not {kind}"
        searched = itertools.islice(self._known, _WORDS_SEARCHED * (len(key) <= _LONGEST_KEY))
        common = [word for word in searched if isinstance(word, str)]
        by_lower_case = {word.lower(): word for word in reversed(common)}
        near = difflib.get_close_matches(key.lower(), by_lower_case, cutoff=0.65)
        suggestions = " or ".join(repr(by_lower_case[word]) for word in near)
        return f"{message}; did you mean {suggestions}?" if near else message

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return KeyError, (str(self),)  # not the whole vocabulary


class W2RateWarning(UserWarning):
    """Every warning of w2rate's, so that `warnings.filterwarnings` can pick them out."""


class InputWarning(W2RateWarning):
    """The input seems not to be what was meant."""


class UnknownWordsWarning(W2RateWarning):
    """A query had no word that the model knows."""


class TrainingWarning(W2RateWarning):
    """A run went badly, or one of its checkpoints could not be written."""


class LaunchWarning(W2RateWarning):
    """Processes that should train together were started in a way that hinders it."""


def warn(message: str, category: type[W2RateWarning] = W2RateWarning) -> None:
    """A warning that points at the line of the user's code that called w2rate."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "w2rate":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
