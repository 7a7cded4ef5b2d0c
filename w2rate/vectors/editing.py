"""Changing a table of vectors, with a record of what was changed."""

import copy
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..text.tokens import Token, count_integers, is_integer, is_token, plain
from ..util.checks import check_int
from .neighbours import inverse_norms, units
from .table import VectorTable, read_only

_ROWS_TO_FOLLOW = 20_000  # from which the n-grams learn how the words were moved
_FEW = 0.01  # of the rows, which are quicker to sketch one by one than all are anew


def _attribute_value(name: str, value: Any) -> Any:
    if not isinstance(name, str):
        raise TypeError(f"an attribute's name is a string, not {name!r}")
    if name == "count":
        return np.int64(check_int("a count", value, 0))
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"{name!r} must be a number or a string, not {type(value).__name__}")
    return value


class EditableTable(VectorTable):
    """An edit changes no vector or matrix that was handed out, nor a model's weights or a file."""

    @property
    def vectors(self) -> np.ndarray:
        """All the vectors, read-only. Assign a whole new matrix to change them.

        With subwords, unseen words then move along, or become unknown if no linear map explains the
        new vectors.

        A compact model's are widened to float32 for this, and kept. No query needs that.
        """
        if not isinstance(table := self._table(), np.ndarray):
            if self._widened is None:
                self._widened = table[:]
            return read_only(self._widened)
        if self._lent is not None and (lent := self._lent()) is not None:
            return lent
        self._lent = weakref.ref(table)
        return table

    @vectors.setter
    def vectors(self, vectors: ArrayLike) -> None:
        self.add_vectors(self._words, vectors, replace=True)

    def set_vecattr(self, key: Token, attr: str, val: Any) -> None:
        """Store a number or a string with a word. It is saved with the vectors."""
        index, value = self.get_index(key), _attribute_value(attr, val)
        self._prepare_edit(len(self))
        if attr == "count":
            if self._counts is None:
                self._counts = np.zeros(len(self._rows), np.int64)
            self._counts[index] = value
        else:
            self._attributes.setdefault(attr, {})[self._words[index]] = value

    def __setitem__(self, keys: Token | Iterable[Token], weights: ArrayLike) -> None:
        listed = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)
        if any(map(is_integer, listed)) and len(self) and not self._has_integers:
            raise TypeError(
                "these keys are strings, never positions; to add an integer key, use add_vector"
            )
        # The row that a look-up gives is the one to change. A new key is spelt as it was given.
        listed = [self._key(key) if key in self else key for key in listed]
        self.add_vectors(listed[0] if is_token(keys) else listed, weights, replace=True)

    def add_vector(self, key: Token, vector: ArrayLike) -> int:
        """Add a word unless it is there already, and return its row."""
        self.add_vectors([key], np.asarray(vector)[None])
        return self.get_index(key)

    def add_vectors(
        self,
        keys: Token | Iterable[Token],
        weights: ArrayLike,
        extras: Mapping[str, Iterable[Any]] | None = None,
        replace: bool = False,
    ) -> None:
        """Append words. Those already there keep their vectors unless `replace` is true.

        `extras` maps an attribute's name to a value for each key. Bad input changes nothing.
        """
        with np.errstate(over="ignore"):
            vectors = np.asarray(weights, self._rows.dtype)
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            keys, vectors = [keys], vectors.reshape(1, -1)
        words = list(keys)
        for word in words:
            if not is_token(word):
                raise TypeError(f"keys are strings or integers, not {type(word).__name__}")
        if vectors.shape != (len(words), self.vector_size) and (words or vectors.size):
            wanted = (len(words), self.vector_size)
            raise ValueError(f"expected vectors of shape {wanted}, got {vectors.shape}")
        if not np.isfinite(vectors).all():
            raise ValueError(f"a vector holds NaN or a number too large for {vectors.dtype}")
        columns = {
            name: [_attribute_value(name, value) for value in values]
            for name, values in (extras or {}).items()
        }
        if any(len(column) != len(words) for column in columns.values()):
            raise ValueError("each of the extras needs one value for each key")

        sources: dict[Any, int] = {}
        index = self.key_to_index
        for position, word in enumerate(words):
            if replace or (word not in index and word not in sources):
                sources[plain(word)] = position
        if not sources:
            return
        new = [word for word in sources if word not in index]
        self._prepare_edit(len(self) + len(new))
        index = self.key_to_index
        index.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
        self._cached_has_integers = self._has_integers or count_integers(new) > 0
        rows, vectors = np.array([index[w] for w in sources]), vectors[list(sources.values())]
        self._move_ngrams(rows, vectors)
        self._words += new
        if self._assigned is None:
            self._assigned = np.zeros(len(self._rows), bool)
        self._rows[rows], self._assigned[rows] = vectors, True
        self._renew_caches(rows)
        for name, column in columns.items():
            for word, position in sources.items():
                self.set_vecattr(word, name, column[position])

    def _prepare_edit(self, size: int) -> None:
        """Own the data, with room for `size` words."""
        self._check_file()
        self._edits += 1
        is_lent, self._lent = self._lent is not None and self._lent() is not None, None
        if not (self._borrowed or is_lent) and size <= len(self._rows):
            return
        if size > len(self):
            size = max(size, len(self) * 5 // 4)  # so that adding one at a time stays linear
        spare = (0, size - len(self))
        self._rows, self._widened = np.pad(self._table()[:], (spare, (0, 0))), None
        self._cached_sketch = None  # it may be a copy's too, or lack the room
        if self._counts is not None:
            self._counts = np.pad(self._counts[: len(self)], spare)
        if self._assigned is not None:
            self._assigned = np.pad(self._assigned[: len(self)], spare)
        if self._borrowed:
            self._words, self._index = list(self._words), copy.copy(self._index)
            self._attributes = copy.deepcopy(self._attributes)
            self._borrowed = False

    def _renew_caches(self, rows: np.ndarray) -> None:
        """So that edits and queries may take turns."""
        scales, sketch = self._cached_scales, self._cached_sketch
        self._cached_scales = self._cached_sketch = None
        if scales is None or sketch is None or len(rows) > _FEW * len(self):
            return
        scales = np.pad(scales, (0, len(self) - len(scales)))
        try:
            scales[rows] = inverse_norms(self._rows[rows])
        except ValueError:  # the next query says so, and this edit must not be left half done
            return
        for row in rows.tolist():
            sketch.fill(row, units(self._rows, scales, np.array([row])).astype(np.float32))
        self._cached_scales, self._cached_sketch = scales, sketch

    def _move_ngrams(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        """Most words are about to move, as when two models are aligned. Unseen ones must follow."""
        known = np.flatnonzero(rows < len(self))
        if self._subwords and 2 * len(known) > len(self):
            known = known[:: len(known) // _ROWS_TO_FOLLOW + 1]
            self._subwords = self._subwords.following(self._rows[rows[known]], vectors[known])

    # What lets a model keep the edits when it makes its table anew

    def _assigned_rows(self) -> np.ndarray:
        return np.flatnonzero(() if self._assigned is None else self._assigned)

    def _assigned_keys(self) -> list[Any]:
        """Those that a user assigned or added, in the order of the rows."""
        return [self._words[row] for row in self._assigned_rows().tolist()]

    def _edited_part(self) -> Self | None:
        """A table of the words that were assigned or have attributes, if there are any."""
        noted = [self.key_to_index[word] for of in self._attributes.values() for word in of]
        rows = np.union1d(self._assigned_rows(), np.array(noted, np.intp))
        return self._part(rows, self._rows[rows], None) if len(rows) else None

    def _take_edits(self, edited: "EditableTable | None") -> None:
        """Assign here what was assigned there. A word that is here already keeps its count."""
        if edited is None:
            return
        rows, keys = edited._assigned_rows(), edited._assigned_keys()
        added = [key for key in keys if key not in self.key_to_index]
        self.add_vectors(keys, edited._rows[rows], replace=True)
        for key in added if edited._counts is not None else ():
            self.set_vecattr(key, "count", edited.get_vecattr(key, "count"))
        for name, values in edited._attributes.items():
            for key in values.keys() & self.key_to_index.keys():
                self.set_vecattr(key, name, values[key])

    def _mark_changed_from(self, fresh: VectorTable) -> None:
        """Make the record for a table that was saved without one, given the unedited table."""
        rows = np.array([fresh.key_to_index.get(word, -1) for word in self._words], np.intp)
        own, unedited = self._table()[:], fresh._table()[rows]
        rounding = 1e-4 * np.abs(unedited).max(axis=1, initial=0)
        changed = (rows < 0) | (np.abs(own - unedited).max(axis=1) > rounding)
        self._assigned = np.pad(changed, (0, len(self._rows) - len(self)))
