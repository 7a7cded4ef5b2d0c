"""Class labels: as Python values, in fastText's `__label__` files, and in tables."""

import ast
import contextlib
import functools
import json
import math
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from ..files.inputs import open_stream
from ..files.streams import numbered_lines
from ..tables.columns import Column, checked_column
from ..tables.files import Record, Table
from ..tables.ids import is_missing
from ..tables.memory import rows_in_memory
from ..tables.texts import text_batches
from ..text.sources import corpus_files
from .lines import PARTING, PREFIX, labelled_lines

LISTS = (list, tuple, set, frozenset, np.ndarray)  # what may hold a document's labels
_BETWEEN_LABELS = re.compile(f"[{PARTING}|]")
# A list as Python, NumPy or JSON writes one.
_ITEM = re.compile(r"""'(?>(?:[^'\\]|\\.)*)'|"(?>(?:[^"\\]|\\.)*)"|-?\d++""")
_SAVED_LIST = re.compile(rf"\[\s*+(?>(?:(?:{_ITEM.pattern})[,\s]*+)*)\]")

Example = tuple[Any, tuple[Any, ...]]
Batches = Iterable[tuple[Table, list[Record]]]


def read_labelled(
    source: Any,
    encoding: str = "utf-8",
    *,
    errors: str = "strict",
    column: Column | None = None,
    label_column: Column | None = None,
    label_prefix: str = PREFIX,
    multi_label: bool = False,
    weight_column: Column | None = None,
    weights: list[float] | None = None,
) -> tuple[list[Any], list[tuple[Any, ...]]]:
    """Each document of the files, and its labels.

    They are `__label__` lines, or tables whose `column` holds such lines, or tables with a
    `column` of text and a `label_column`. The cells of `weight_column` are appended to `weights`.
    """
    column = checked_column("column", column)
    label_column = checked_column("label_column", label_column)
    if column is None and label_column is not None:
        raise ValueError("label_column= needs column=, which names the column of text")
    if column is not None and column == label_column:
        raise ValueError(f"column= and label_column= are both {column!r}: name two columns")
    if weight_column is not None and label_column is None:
        raise ValueError("weight_column= needs a table, with column= and label_column=")
    columns = [it for it in (column, label_column, weight_column) if it is not None]
    files = corpus_files(source)
    name = files[0] if len(files) == 1 and isinstance(files[0], str) else "the source"
    if column is None:
        examples = _in_plain_files(files, encoding, errors, label_prefix)
    elif label_column is None:
        examples = _in_cells(text_batches(files, columns, encoding, errors), label_prefix)
    else:
        examples = _in_rows(text_batches(files, columns, encoding, errors), multi_label, weights)
    texts, answers = [], []
    for text, answer in examples:
        texts.append(text)
        answers.append(answer)
    if not texts:
        raise ValueError(f"{name} holds no documents")
    if label_column is not None and len({type(a) is str for row in answers for a in row}) > 1:
        raise ValueError(f"the labels of {name} mix strings and numbers: write them all one way")
    return texts, answers


def _in_plain_files(files: list[Any], encoding: str, errors: str, prefix: str) -> Iterator[Example]:
    for file in files:
        with open_stream(file) as stream:
            place = functools.partial("{}, line {}".format, stream.name)
            yield from labelled_lines(numbered_lines(stream, encoding, errors), prefix, place)


def _in_cells(batches: Batches, prefix: str) -> Iterator[Example]:
    for table, batch in batches:
        lines = ((at, str(line)) for at, (line,) in batch if line)
        yield from labelled_lines(lines, prefix, table.place)


def _in_rows(batches: Batches, multi_label: bool, weights: list[float] | None) -> Iterator[Example]:
    for table, batch in batches:
        for at, (text, label, *weight) in batch:
            if text or label not in (None, ""):  # spreadsheets leave rows of empty cells
                if weight and weights is not None:
                    weights.append(_cell_weight(weight[0], table, at))
                yield text, _cell_labels(parted(label) if multi_label else label, table, at)


def parted(cell: Any) -> Any:
    """A cell of a multi-label column, with a string such as "joy, love" as a list, and with no
    label for what is blank or missing."""
    if is_missing(cell):
        return []
    if isinstance(cell, LISTS):  # "".split(",") gives [""]
        kept = [label for label in cell if not isinstance(label, str) or label.strip()]
        return set(kept) if isinstance(cell, Set) else kept
    if not isinstance(cell, str):
        return cell
    if (listed := saved_list(cell)) is not None:
        return listed
    return list(filter(None, map(str.strip, _BETWEEN_LABELS.split(cell))))


def saved_list(cell: str) -> list[str] | None:
    """The labels in a cell such as "['joy', 'love']". As ever in a CSV file, they are strings."""
    if not _SAVED_LIST.fullmatch(cell := cell.strip()):
        return None
    try:
        items = [
            json.loads(it) if it[0] == '"' else ast.literal_eval(it) for it in _ITEM.findall(cell)
        ]
    except (ValueError, SyntaxError):
        return None
    return list(filter(None, map(str, items)))


def _cell_weight(cell: Any, table: Table, number: int) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if 0 <= (weight := float(cell)) < math.inf:
            return weight
    raise ValueError(
        f"{table.place(number)}: the weight {reprlib.repr(cell)} is not a number of 0 or "
        "more. Write it as in 1.5."
    )


def _cell_labels(cell: Any, table: Table, number: int) -> tuple[Any, ...]:
    labels = cell if isinstance(cell, list) else [cell]
    labels = [label.strip() if isinstance(label, str) else label for label in labels]
    for label in labels:
        if label in (None, "") or (isinstance(label, float) and not math.isfinite(label)):
            raise ValueError(
                f"{table.place(number)} has no label: drop such rows, or if a document "
                "may have none or several, pass multi_label=True"
            )
        if not isinstance(label, str | int | float):
            raise ValueError(
                f"{table.place(number)}: the label {reprlib.repr(label)} is not a string, "
                "a number or a boolean. Name another column with label_column=."
            )
    return tuple(dict.fromkeys(labels))


def label_cells(y: Any) -> list[Any]:
    if isinstance(y, str | bytes | Mapping | Set) or not isinstance(y, Iterable):
        raise TypeError(f"y must be a list with a label for each document, not {type(y).__name__}")
    if getattr(y, "ndim", 1) != 1:
        raise ValueError(
            "y must have one dimension: pass a single column of labels, or for a column a class, "
            "multi_label=True"
        )
    return list(rows_in_memory(y))


def label_list(y: Any, documents: int, places: list[int] | None = None) -> list[Any]:
    """So many plain Python labels, checked. Errors name them by `places`, or by position."""
    plain = np.str_ | np.bool_ | np.integer | np.floating
    labels = [label.item() if isinstance(label, plain) else label for label in label_cells(y)]
    if len(labels) != documents:
        raise ValueError(f"there are {documents:,} documents but {len(labels):,} labels")
    for row, label in zip(places or range(documents), labels, strict=True):
        if isinstance(label, str | int):
            continue
        if is_missing(label) or (isinstance(label, float) and math.isinf(label)):
            raise ValueError(f"label {row} is {label}: drop the rows that have no label")
        if not isinstance(label, float):
            raise TypeError(
                f"label {row} is a {type(label).__name__}, but a label is a string, a "
                "number or a boolean"
            )
    if len({isinstance(label, str) for label in labels}) > 1:
        raise TypeError("the labels mix strings and numbers: convert them all with str()")
    return labels


def class_array(labels: Iterable[Any]) -> np.ndarray:
    """The distinct labels in order, as objects where a NumPy type would change one."""
    classes = sorted(set(labels))
    array = np.array(classes)
    return array if array.tolist() == classes else np.array(classes, object)
