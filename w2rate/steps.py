"""A text step by step, for pictures and commands: its walk, or its surprises."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .text.tokens import Token
from .word2rate import Word2Rate

END_NAME = "(end)"


@dataclass(frozen=True)
class Steps:
    """A step for each token, and one for the end, whose token is None."""

    tokens: list[Token | None]
    known: list[bool]
    surprise: np.ndarray
    worst: int
    expected: list[tuple[Token | None, float]]


def steps_of(model: Word2Rate, tokens: list[Any], topn: int) -> Steps:
    surprise = model.surprise([tokens])[0]
    worst = int(surprise.argmax())
    known, before = [token in model.vocabulary for token in tokens], tokens[:worst]
    ending = float(np.exp(-model.surprise([before])[0][-1]))
    history = before if any(known[:worst]) else []  # unknown tokens alone get no guesses
    expected = [*model.predict_next([history], topn=topn)[0], (None, ending)]
    expected.sort(key=lambda guess: -guess[1])
    return Steps([*tokens, None], [*known, True], surprise, worst, expected[:topn])


def walk_of(model: Word2Rate, tokens: list[Any]) -> tuple[np.ndarray, list[bool]]:
    """The distribution before the first token and after each, and whether the chain knows each.
    It does not know a word that was only added to `wv`."""
    walk = [model.distribution(tokens[:end]) for end in range(len(tokens) + 1)]
    return np.array(walk), [token in model.vocabulary for token in tokens]


def name_of(token: Token | None) -> str:
    return END_NAME if token is None else str(token)


def chance_text(chance: float) -> str:
    """Such as "97%", "2.5%" or "1 in 31,000"."""
    if chance >= 0.01:
        return f"{chance:.0%}" if 0.1 <= chance < 0.99 else f"{min(chance, 0.999):.1%}"
    return f"1 in {float(f'{1 / chance:.2g}'):,.0f}" if chance > 1e-9 else "under 1 in a billion"
