"""Documents, labels and weights in memory, in the forms that users hold them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ..errors import InputWarning, warn
from ..tables.columns import Column, checked_column
from ..tables.ids import plain_spelling, respellings
from ..tables.memory import is_table, only_column, rows_in_memory
from ..text.rows import listed_texts
from .labels import LISTS, label_cells, label_list, parted, saved_list

Answers = list[tuple[Any, ...]]  # each document's labels
_WHOLE_FLOAT = re.compile(r"(-?[0-9]+)\.0+")


@dataclass(frozen=True, eq=False)
class Examples:
    texts: list[Any]
    answers: Answers
    weights: np.ndarray | None = None
    multi_label: bool = False
    matrix_columns: int = 0  # if the labels came as a matrix, and so are its columns' numbers


def column_texts(X: Any, column: Column | None) -> tuple[list[Any], bool]:
    """`listed_texts`, of `column` if X is a table or its rows are dicts."""
    if type(X) is not list or column is not None:
        if isinstance(X, Set):
            raise TypeError("expected a list of documents in their order, not set")
        if hasattr(X, "nnz"):
            raise TypeError("X is a sparse matrix: pass the texts themselves, with no vectorizer")
        if column is not None and _has_rows(X):
            X = rows_in_memory(X, checked_column("column", column))
    return listed_texts(X)


def has_columns(X: Any) -> bool:
    """Whether X is a table, or a list of dicts."""
    return is_table(X) or (isinstance(X, list | tuple) and all(isinstance(r, Mapping) for r in X))


def _has_rows(X: Any) -> bool:
    return is_table(X) or (isinstance(X, Iterable) and not isinstance(X, str | bytes | Mapping))


def given_examples(texts: list[Any], y: Any, multi_label: bool | None) -> Examples:
    """`y` has for each document a label or a list of them, or is a matrix of 0 and 1."""
    if hasattr(y, "__array__") and not isinstance(y, Iterable):
        y = np.asarray(y)
    shape = getattr(y, "shape", ())
    if shape[1:] == (1,):  # as from table[["label"]]
        y = only_column(y)
    elif multi_label and len(shape) == 2:
        y = y.toarray() if hasattr(y, "nnz") else np.asarray(y)
        if y.dtype.kind != "U":
            if not np.isin(y, (0, 1)).all():
                raise ValueError("a matrix of labels holds only 0 and 1: or pass lists of labels")
            label_list(range(len(y)), len(texts))  # which counts them
            answers = [tuple(np.flatnonzero(row).tolist()) for row in y]
            return Examples(texts, answers, multi_label=True, matrix_columns=y.shape[1])
        y = y.tolist()
    cells = label_cells(y)
    listed = _holds_lists(cells)
    several = listed if multi_label is None else multi_label
    return Examples(texts, _answers(cells, len(texts), several), multi_label=several)


def _holds_lists(cells: list[Any]) -> bool:
    return any(issubclass(kind, LISTS) for kind in set(map(type, cells)))


def _refuse_listed_matrix(cells: list[Any]) -> None:
    widths = {len(cell) if isinstance(cell, LISTS) else 0 for cell in cells}
    marks = 0, 1, "0", "1"
    if len(widths) == 1 and min(widths) > 1 and all(x in marks for row in cells for x in row):
        raise ValueError(
            "the labels are lists of 0 and 1, which would be read as the labels 0 and 1. For a "
            "column a class, pass them as y, in a numpy.array, and multi_label=True."
        )


def column_answers(table: Any, label_column: Column, multi_label: bool) -> Answers:
    """As in a file, a cell may be a list of labels."""
    cells = list(rows_in_memory(table, checked_column("label_column", label_column)))
    return _answers(cells, len(cells), multi_label)


def _answers(cells: list[Any], documents: int, multi_label: bool) -> Answers:
    cells = list(map(parted, cells)) if multi_label else cells
    if len(cells) != documents or not _holds_lists(cells):
        return list(zip(label_list(cells, documents)))
    _refuse_listed_matrix(cells)
    rows = [cell if isinstance(cell, LISTS) else [cell] for cell in cells]
    flat = [label for row in rows for label in row]
    places = [at for at, row in enumerate(rows) for _ in row]
    labels = iter(label_list(flat, len(flat), places))
    answers = (dict.fromkeys([next(labels) for _ in row]) for row in rows)
    # A set's order changes from run to run.
    pairs = zip(answers, rows, strict=True)
    return [tuple(sorted(answer) if isinstance(row, Set) else answer) for answer, row in pairs]


def with_several_if_shown(examples: Examples) -> Examples:
    """Multi-label examples, if the cells of their column of labels are lists in any form."""
    if examples.multi_label or any(len(answer) != 1 for answer in examples.answers):
        return replace(examples, multi_label=True)
    cells = [label for (label,) in examples.answers]
    if not _spell_lists(Counter(cell for cell in cells if isinstance(cell, str))):
        return examples
    return replace(examples, answers=_answers(cells, len(cells), True), multi_label=True)


def _spell_lists(cells: Counter[str]) -> bool:
    """Commas also stand within names, as in "Portland, OR". The parts of a list are free: each is
    also a cell of its own, or comes first in one list and later in another."""
    lists = {cell: parted(cell) for cell in cells}
    if cells and all(saved_list(cell) is not None for cell in cells):
        quoted = any("'" in cell or '"' in cell for cell in cells)
        return quoted or len(set(map(len, lists.values()))) > 1  # or else ranges, as in [0, 10]
    several = {cell: parts for cell, parts in lists.items() if parts[1:]}
    free = {parts[0] for parts in several.values()}
    free &= {part for parts in several.values() for part in parts[1:]}
    free.update(parts[0] for parts in lists.values() if len(parts) == 1)
    if all(re.fullmatch("[0-9]+,5", cell) for cell in several):  # halves, with a decimal comma
        return False
    shown = sum(cells[cell] for cell, parts in several.items() if len(free.intersection(parts)) > 1)
    return 2 * shown > sum(cells[cell] for cell in several)


def with_one_spelling(examples: Examples, classes: Sequence[Any] = ()) -> Examples:
    """One missing value makes pandas write a column's 1 as 1.0. Where both are met they are one
    label: the class that is spelt either way, or with no `classes` yet, the whole number.
    So are spellings that differ only in white space or Unicode form."""
    labels = set(chain.from_iterable(examples.answers))
    if classes:
        known = {_plain(label): label for label in classes}
        names = {label: known.get(_plain(label), label) for label in labels.difference(classes)}
    else:
        names = {label: _whole(label) for label in labels}
        names = names if len(set(names.values())) < len(names) else {}
        names |= respellings(labels)
    if not names:
        return examples
    answers = [tuple(dict.fromkeys(names.get(it, it) for it in row)) for row in examples.answers]
    return replace(examples, answers=answers)


def _plain(label: Any) -> Any:
    return _whole(plain_spelling(label)) if isinstance(label, str) else label


def _whole(label: Any) -> Any:
    found = isinstance(label, str) and _WHOLE_FLOAT.fullmatch(label)
    return found[1] if found else label


def checked_weights(given: Any, documents: int, name: str) -> np.ndarray | None:
    if given is None:
        return None
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must hold a number for each document ({error}). For 'balanced' or a weight "
            "for each class, see class_weight="
        ) from None
    if weights.shape != (documents,):
        raise ValueError(f"{name} has shape {weights.shape}, for {documents:,} documents")
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"{name} must be finite and not negative, and is {weights[bad[0]]:g} for document "
            f"{bad[0]}: fill or drop such rows"
        )
    if not weights.any():
        raise ValueError(f"{name} is all zero: give some document a weight")
    return weights


def warn_of_wrapped_texts(texts: list[Any]) -> None:
    wrapped = all(isinstance(row, list | tuple) and len(row) == 1 for row in texts)
    if wrapped and 2 * sum(" " in str(row[0]) for row in texts) > len(texts):
        warn(
            "each document is a list of one string, which is taken as one word, spaces and all: "
            "pass the strings themselves",
            InputWarning,
        )
