"""The items that a tracker can recommend: the model's, and those that it has seen since."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...sequences.weights import FIRST_WORD, UNKNOWN
from ...text.tokens import Token
from ...util.resources import aligned_zeros
from ..compiled._live import Live
from ..compiled._scorer import Scorer
from ..compiled._users import Users
from ..constants import FEW_KINDS
from ..counts import Counts
from ..logs import find
from ..state import EventState
from ..weights import BY_ITEM

MOST_NEW_ITEMS = 100_000  # or as many as the model has. Any more count as one unknown item.


class Catalogue:
    """It reads the model's tables until it must write, and then copies them."""

    def __init__(
        self,
        state: EventState,
        users: Users,
        items: Sequence[Token] | None = None,
        counts: Counts | None = None,
    ) -> None:
        """`items` and `counts` are a saved tracker's."""
        self._state, self._users, self.weights = state, users, state.weights
        own, self._is_own = state.vocabulary.words, False
        self.ids: list[Any] = [None] * FIRST_WORD + list(own if items is None else items)
        self.index = {item: row for row, item in enumerate(self.ids) if row >= FIRST_WORD}
        self.live = Live(state.constants, len(self.ids), counts or state.counts)
        self._learned = np.ones(len(self.weights.targets), np.uint8)  # whether a row is the model's
        if items is None or items == own:
            self.scorer = Scorer(state, self.weights, self._learned, users, self.live)
        else:
            self._copy_tables(FIRST_WORD)
            self.adopt(state, own)

    def row(self, item: Token) -> int:
        """A new item has trends and pairs from its first event, but says nothing to the chains."""
        row = find(self.index, item)
        if row is not None:
            return row
        known = len(self._state.vocabulary)
        room = FEW_KINDS if self._state.constants.kinds else max(known, MOST_NEW_ITEMS)
        return self._append(item) if len(self.index) - known < room else UNKNOWN

    def adopt(self, state: EventState, items: Sequence[Token]) -> None:
        """Take these items' rows from a model that has the same training."""
        self._state = state
        if not self._is_own:
            self._copy_tables(len(self.ids))
        rows = [find(self.index, item) or self._append(item) for item in items]
        theirs = [state.vocabulary.index[item] + FIRST_WORD for item in items]
        for name in BY_ITEM:
            getattr(self.weights, name)[rows] = getattr(state.weights, name)[theirs]
        self._learned[rows] = 1

    def _append(self, item: Token) -> int:
        row = len(self.ids)
        if row >= len(self.weights.targets):
            self._copy_tables(row)
        self.live.grow(row + 1)
        self.ids.append(item)
        self.index[item] = row
        return row

    def _copy_tables(self, kept: int) -> None:
        """With spare rows. Those past the `kept` are like the unknown item's."""
        tables, room = dict[str, Any](), len(self.ids) * 5 // 4 + 16
        for name in BY_ITEM:
            old = getattr(self.weights, name)
            tables[name] = new = aligned_zeros((room, *old.shape[1:]), old.dtype)
            new[:kept], new[kept:] = old[:kept], old[UNKNOWN]
        self.weights, self._is_own = replace(self.weights, **tables), True
        self._learned = np.pad(self._learned[:kept], (0, room - kept))
        self.scorer = Scorer(self._state, self.weights, self._learned, self._users, self.live)

    def rows_of(self, items: Sequence[Token]) -> np.ndarray:
        return np.array([self.row(item) for item in items], np.int32)
