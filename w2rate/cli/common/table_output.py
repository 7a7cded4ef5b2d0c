"""Write tables that read back: TSV, CSV and JSON Lines."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ...files.compression import extension_of
from ...tables.json_lines import EXTENSIONS as JSON_EXTENSIONS
from ...tables.lines import Lines, split
from .files import STANDARD, output_stream
from .terminal import to_json, visible

# Readers drop a byte order mark, and some drop spaces, that stand outside quotes.
_NEEDS_QUOTES = {d: re.compile(rf'["\r\n{d}]|\A[ \ufeff]| \Z') for d in ",\t"}
_NEEDS_QUOTES_ALONE = re.compile(_NEEDS_QUOTES[","].pattern + r"|\t|\A\Z")
_NOT_WRITTEN = (".parquet", ".xlsx", ".xls", ".feather", ".arrow", ".npy")


def delimited(cells: Iterable[Any], delimiter: str = "\t") -> str:
    """One record without its line end, quoted as pandas, DuckDB and spreadsheets expect."""
    texts = ["" if cell is None else str(cell) for cell in cells]
    # A lone column shows no delimiter, so its reader may assume either.
    needs_quotes = (_NEEDS_QUOTES[delimiter] if len(texts) > 1 else _NEEDS_QUOTES_ALONE).search
    return delimiter.join('"' + t.replace('"', '""') + '"' if needs_quotes(t) else t for t in texts)


def _require_one_record(text: str, width: int) -> None:
    """Many programs write TSV with no quoting, so lines that look like whole rows are read so."""
    lines = Lines(iter([text.split("\n")]))
    split(next(iter(lines)), lines, "\t", width)
    if lines.peek() is not None:
        raise ValueError(
            f"a cell's tabs and line breaks would read back as rows of TSV, in {text!r:.80}: "
            "write a .csv or .jsonl file"
        )


def print_row(*cells: Any) -> None:
    """A record of TSV that takes one line, and is safe on a terminal."""
    print(delimited(visible(str(cell)) for cell in cells))


@contextlib.contextmanager
def table_output(
    path: str, names: Sequence[str], as_json: bool = False
) -> Iterator[Callable[[Iterable[Sequence[Any]]], None]]:
    """Gives a function that writes rows under the header `names`.

    The name of the file chooses CSV, JSON Lines or a JSON array, and any other is TSV. Cells are
    exact, except on a terminal.
    """
    extension = extension_of(os.fsdecode(path))
    if extension in _NOT_WRITTEN:
        raise ValueError(f"cannot write a {extension} file: name it .csv, .tsv or .jsonl")
    as_json, is_array = as_json or extension in JSON_EXTENSIONS, extension == ".json"
    delimiter = "," if extension == ".csv" else "\t"
    is_shown = path == STANDARD and sys.stdout.isatty()
    before = ""

    def line(row: Sequence[Any]) -> str:
        nonlocal before
        if not as_json:
            text = delimited((visible(str(c)) for c in row) if is_shown else row, delimiter)
            if "\n" in text and delimiter == "\t":
                _require_one_record(text, len(names))
            return text
        text, before = before + to_json(dict(zip(names, row, strict=True))), "," * is_array
        return text

    with output_stream(path) as file:

        def write(rows: Iterable[Sequence[Any]]) -> None:
            file.writelines(f"{line(row)}\n".encode() for row in rows)

        if not as_json:
            write([names])
        file.write(b"[\n" * is_array)
        yield write
        file.write(b"]\n" * is_array)
