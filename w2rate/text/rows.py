"""Pack Python's strings and token lists into the blocks that `_text` scans."""

import os
import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import chain
from typing import Any

import numpy as np

from ..tables.memory import is_table, only_column, rows_in_memory
from ._text import Buffer, token_edges
from .blocks import BLOCK_SIZE, MAX_TOKEN_BYTES, lone_surrogate, too_long
from .tokens import is_integer

_FLOAT_CURE = (
    "One missing value turns a column of ids into floats: "
    "drop missing values, and convert the rest with astype(int)."
)


def listed_texts(texts: Any) -> tuple[list[Any], bool]:
    """The texts of a query's argument, and whether it was one text and so wants one answer.

    A string is one text, and so is a flat list or array of integers. Anything else is many, each
    a string or a list of tokens. A table or array of one column, as from table[["text"]], holds
    texts and not lists of one token, unless it is of integers.
    """
    if isinstance(texts, str):
        return [texts], True
    if _is_integer_array(texts) and texts.ndim == 1:
        return [texts], True
    if getattr(texts, "shape", ())[1:] == (1,):
        return [[cell] if is_integer(cell) else cell for cell in only_column(texts)], False
    if is_table(texts):
        raise TypeError("the texts are a table: pass its column of text, as in table['text']")
    if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise TypeError(
            f"expected a string, or a list of strings or of token lists, not {type(texts).__name__}"
        )
    # An iterator may be spent once the next row is taken, as those of itertools.groupby are.
    rows = [
        list(row) if type(row) not in (str, list) and isinstance(row, Iterator) else row
        for row in rows_in_memory(texts)
    ]
    return ([rows], True) if rows and is_integer(rows[0]) else (rows, False)


def row_blocks(rows: Iterable[Any], first_row: int = 0) -> Iterator[bytes]:
    """Blocks with one sentence for each row, which is a string or an iterable of tokens."""
    buffer = Buffer()
    for number, row in enumerate(rows_in_memory(rows), first_row):
        try:
            if not isinstance(row, str):
                tokens = iter(row) if type(row) is list else _tokens_of(row, number)
                while (ended := buffer.add_tokens(tokens, BLOCK_SIZE, MAX_TOKEN_BYTES)) is False:
                    yield buffer.take()
                if ended is not True:
                    raise _bad_token(ended[0], number)
            elif len(row) <= BLOCK_SIZE:
                buffer.add_sentence(row)
            else:
                yield buffer.take()
                rest = b""
                for start in range(0, len(row), BLOCK_SIZE):
                    text = rest + row[start : start + BLOCK_SIZE].encode()
                    first_end, last_start = token_edges(text)
                    if first_end > MAX_TOKEN_BYTES:
                        raise too_long(f"row {number}")
                    yield text[:last_start]
                    rest = text[last_start:]
                buffer.add_sentence(rest.decode())
        except UnicodeEncodeError as error:
            if error.reason != "surrogates not allowed":  # It came from the row's own generator.
                raise
            raise lone_surrogate(error, f"row {number}") from None
        if len(buffer) >= BLOCK_SIZE:
            yield buffer.take()
    if len(buffer):
        yield buffer.take()


def _is_integer_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iu"


def _tokens_of(row: Any, number: int) -> Iterator[Any]:
    if _is_integer_array(row) and row.ndim == 1:  # tolist is much quicker than iterating
        if len(row) <= BLOCK_SIZE:
            return iter(row.tolist())
        starts = range(0, len(row), BLOCK_SIZE)
        return chain.from_iterable(row[start : start + BLOCK_SIZE].tolist() for start in starts)
    if isinstance(row, bytes | bytearray | memoryview):
        cure = "Decode it to str."
    elif isinstance(row, Mapping):
        cure = "Pass the field that holds the text."
    elif isinstance(row, Set):
        cure = "A set has no word order: pass a list."
    elif isinstance(row, os.PathLike):
        cure = "To read several files, pass their folder, or a list of paths alone."
    elif isinstance(row, float | np.floating) and row.is_integer():
        cure = _FLOAT_CURE
    elif is_integer(row):
        cure = "Put the integers of each sequence in a list of their own."
    else:
        try:
            return iter(row)
        except TypeError:
            cure = "Drop or fill missing values, and convert others with str()."
    raise TypeError(
        f"row {number} is {_show(row)}, but a sentence is a string or a list of tokens. {cure}"
    )


def _bad_token(token: object, number: int) -> Exception:
    if isinstance(token, str):
        return too_long(f"row {number}")
    if is_integer(token):
        return ValueError(
            f"row {number} holds an integer of more than {sys.get_int_max_str_digits():,} digits. "
            "Number the tokens afresh."
        )
    if isinstance(token, bytes):
        cure = "Decode it to str."
    elif isinstance(token, list | tuple | np.ndarray):
        cure = "Flatten the nesting, so that each row is one sentence."
    elif isinstance(token, float | np.floating):
        cure = _FLOAT_CURE
    else:
        cure = "Drop missing values, and convert others with str()."
    return TypeError(
        f"row {number} holds {_show(token)}, but a token is a string or an integer. {cure}"
    )


def _show(value: object) -> str:
    return f"{reprlib.repr(value)} ({type(value).__name__})"
