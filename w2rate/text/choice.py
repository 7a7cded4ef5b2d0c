"""Choose, from a sample, the tokenizer that suits some texts, and a table's column of text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, filterfalse
from typing import Any

import numpy as np

from ..files.compression import extension_of
from ..files.inputs import open_stream
from ..files.names import reads_once
from ..tables import json_lines
from ..tables.columns import Column
from ..tables.lines import DELIMITERS
from ._punctuation import ALPHABETIC, SYLLABIC
from ._text import SENTENCE_END, TOKEN_EDGE
from .blocks import Block, made

# The sample is so many rows, of about so many characters in all, from so many bytes.
_ROWS, _CHARACTERS, _BYTES = 1000, 100_000, 1 << 22
_PARTS_AHEAD = 4096  # of plain files, over which the sample is spread
_TABLE_BYTES = 1 << 18
_STOPS = ".!?…。！？؟۔।։።"
_MARKS = _STOPS + ",;:，；：、،؛"
_CLOSERS = "\"')]”’»"
_CLAUSE = re.compile(f"[{SYLLABIC}]{{8,}}|[{ALPHABETIC}]{{20,}}|[{SYLLABIC}{ALPHABETIC}][{_MARKS}]")
_UNSPACED = re.compile(f"[{SYLLABIC}]{{4,}}|[{ALPHABETIC}]{{12,}}")
_WORD = re.compile(r"[^\W\d_][^\d.]+")
_THOUSANDS = re.compile(r"\W?\d{1,3}(,\d{3})+")
_INNER_MARKS = re.compile(r'[,;()"“”«»]')
_UNSPACED_LETTER = re.compile(f"[{SYLLABIC}{ALPHABETIC}]")
_DATE_OR_URL = re.compile(r"\d[-/:]\d|://")
# Words with a mark glued on are 4 to 15 in 100 in raw prose, and 1 or less in tokenised text.
_GLUED_SHARE = 0.015
_ENCLOSING_SHARE = 0.01  # no abbreviation passes for such a word


def choose_tokenizer(texts: Sequence[Any], items: bool = False) -> str:
    """Raw prose and unspaced scripts get "text", and lists such as "rice, green tea" "commas".
    All else gets "whitespace", which changes no token: tokenised text, ids, and token lists.

    `items` says that the model expects sequences of things. Only a sample of `texts` is read.
    """
    rows = [row for row in dict.fromkeys(map(str.strip, _spread(texts))) if row]
    if not rows:
        return "whitespace"
    sentences = [row.split() for row in rows]
    if _share_their_parts(rows):
        return "commas"
    if _is_unspaced(sentences):
        return "text"
    if _are_lists(rows, items):
        return "commas"
    return "text" if _is_prose(sentences) else "whitespace"


def sampled(blocks: Iterator[Block]) -> tuple[list[str], Iterator[Block]]:
    """Some texts, and then all the blocks. The sample is of the first ones, unless it costs
    nothing to pass over them, as with the parts of a plain file."""
    first: list[Block] = []
    size = 0
    for block in blocks:
        first.append(block)
        size += len(block) if isinstance(block, bytes) else _BYTES // _PARTS_AHEAD
        if size >= _BYTES:
            break
    unmade = [at for at, block in enumerate(first) if not isinstance(block, bytes)]
    for at in unmade[:: len(unmade) // 6 + 1]:
        first[at] = made(first[at])
    data = b"".join(block for block in first if isinstance(block, bytes))
    ends = np.flatnonzero(np.frombuffer(data + SENTENCE_END, np.uint8) == SENTENCE_END[0])
    starts = np.append(0, ends[:-1] + 1)
    spans = np.column_stack([starts, ends])[ends > starts]
    parts = (data[start:end] for start, end in spans[:: len(spans) // _ROWS | 1].tolist())
    texts = _spread([part for part in parts if TOKEN_EDGE not in part], bytes)
    return [text.decode(errors="ignore") for text in texts], chain(iter(first), blocks)


def _spread(rows: Sequence[Any], kind: type = str) -> list[Any]:
    """Evenly spaced rows of this type, with the long ones cut short."""
    # An odd step, as rows may alternate, like a label and its text.
    some = [row for row in rows[:: len(rows) // _ROWS | 1] if isinstance(row, kind)]
    longest = max(_CHARACTERS // max(len(some), 1), 400)
    return [row[:longest] for row in some]  # type: ignore[index]


def _is_unspaced(sentences: list[list[str]]) -> bool:
    tokens = list(chain.from_iterable(sentences))
    # Long names of items come again and again, and clauses do not.
    clauses = set(filter(_CLAUSE.search, filterfalse(str.isascii, tokens)))
    clauses.update(words[0] for words in sentences if not words[1:] and _UNSPACED.search(words[0]))
    return 2 * _length(filter(_is_no_address, clauses)) > _length(tokens)


def _is_no_address(token: str) -> bool:
    """A URL or a path is an id, whatever script its last part is in."""
    return not token.startswith(("/", "http://", "https://"))


def _length(tokens: Iterable[str]) -> int:
    return sum(map(len, tokens))


def _share_their_parts(rows: list[str]) -> bool:
    """Whether most of what commas part is seen both first and last in a row. Things in lists are,
    whatever their names are like; clauses, and the cells of a table, are not."""
    lists = [[part.strip() for part in row.split(",")] for row in rows if "," in row]
    anywhere = {parts[0] for parts in lists} & {parts[-1] for parts in lists}
    shared = _length(part for parts in lists for part in parts if part in anywhere)
    return 10 * len(lists) >= len(rows) and shared > 0.8 * _length(chain.from_iterable(lists))


def _are_lists(rows: list[str], items: bool) -> bool:
    """Whether commas part the rows into things: short ones, or ones that come again."""
    text = "\n".join(rows)
    commas = text.count(",")
    written = sum(row[0] in "[{" or row.rstrip(_CLOSERS)[-1:] in _STOPS + ";" for row in rows)
    if 4 * sum("," in row for row in rows) < len(rows) or 4 * written > len(rows):
        return False
    parts = Counter(tuple(part.split()) for row in rows for part in row.split(","))
    del parts[()]
    words = sum(len(part) * count for part, count in parts.items())
    if words == parts.total():
        return True
    if 4 * text.count(". ") > commas:  # rows of several sentences
        return False
    if 2 * text.count(" , ") > commas or all("," in token[1:-1] for token in text.split()):
        return False  # the comma is a token, or part of each one's spelling, as in a grid's cells
    are_names = items or 2 * sum(map(str.istitle, rows)) > len(rows)
    if 2 * text.count(", ") > commas and words <= (4 if are_names else 1.5) * parts.total():
        return True
    if _are_spelt_with_commas(rows):
        return False
    # Single words recur in any text.
    longer = [(len(part) * count, count > 1) for part, count in parts.items() if part[1:]]
    return 2 * sum(size for size, recurs in longer if recurs) > sum(size for size, _ in longer)


def _are_spelt_with_commas(rows: list[str]) -> bool:
    """Whether commas lie within tokens, as in "9,000" or "add_ax,1". Such a token stands anywhere,
    while a list's "tea,rice" ends a row, as otherwise another comma would follow."""
    sentences = [words for words in map(str.split, rows) if words[1:]]
    inner = Counter(token for words in sentences for token in words[:-1] if "," in token)
    if 2 * sum(n for token, n in inner.items() if _THOUSANDS.fullmatch(token)) > inner.total():
        return True
    last = [words[-1] for words in sentences if "," in words[-1]]
    return 10 * len(last) > len(sentences) and 2 * sum(it in inner for it in last) > len(last)


def _is_prose(sentences: list[list[str]]) -> bool:
    tokens = list(chain.from_iterable(sentences))
    if len(tokens) < 1.2 * len(sentences):  # a list of words
        return False
    known, marked = set(map(str.lower, tokens)), list(filterfalse(str.isalnum, tokens))
    if sum(_encloses_words(token, known) for token in marked) > _ENCLOSING_SHARE * len(tokens):
        return True
    glued = list(filter(_word_before_mark, marked))
    alone = sum(not token.strip(_MARKS) for token in marked)
    if len(glued) <= max(alone, _GLUED_SHARE * len(tokens)):
        return False
    # A name such as "R.E.M." is never without its mark, ends few rows, and ends in no comma. But
    # "save!" may stand beside "save", so those two marks count only at the end of a row.
    last = list(filter(_word_before_mark, (words[-1] for words in sentences)))
    stopped = [it for it in glued if it[-1] not in "!?"] + [it for it in last if it[-1] in "!?"]
    loose = sum(it[-1] == "," or _word_before_mark(it).lower() in known for it in stopped)
    return 4 * loose >= len(glued) or 2 * len(last) >= len(sentences)


def _encloses_words(token: str, known: set[str]) -> bool:
    """Whether it is words that also stand alone, with a comma, bracket or quote glued on."""
    if not _INNER_MARKS.search(token):
        return False
    words = list(filter(None, _INNER_MARKS.split(token.lower())))
    return bool(words) and all(word.isalpha() and word in known for word in words)


def _word_before_mark(token: str) -> str:
    token = token.rstrip(_CLOSERS)
    word = token.rstrip(_MARKS)
    return word if word != token and _WORD.fullmatch(word) else ""


def choose_column(file: Any, encoding: str) -> Column | None:
    """The column of text, if a file's name and start show a table that has one.

    A CSV file of baskets, or of unquoted sentences, is no table: its lines are the text.
    """
    extension = extension_of(file) if isinstance(file, str) else ""
    if extension not in (*DELIMITERS, *json_lines.EXTENSIONS) or reads_once(file):
        return None
    with open_stream(file) as stream:
        start = stream.file.read(_TABLE_BYTES)
    text, is_whole = start.decode(encoding, "replace").lstrip("\ufeff"), len(start) < _TABLE_BYTES
    if extension in json_lines.EXTENSIONS:
        return _column_of_text(_json_columns(text), file)
    for delimiter in DELIMITERS[extension]:
        if rows := _even_rows(text, delimiter, is_whole):
            columns = list(zip(*rows, strict=True))
            cells = Counter(cell for column in columns for cell in set(column) if cell)
            if 4 * sum(places > 1 for places in cells.values()) > len(cells):  # baskets
                return None
            found = _column_of_text(dict(enumerate(columns)), file)
            is_named = found is not None and rows[0][found] and _is_header(rows)
            return rows[0][found] if is_named else found
    # A writer quotes the sentences of a lone column that hold a comma.
    rows = _even_rows(text, DELIMITERS[extension][0], is_whole, least_width=1)
    if not rows or not re.search('^".*[^"]"\\r?$', text, re.M):
        return None
    is_named = rows[0][0].isidentifier() and sum(" " in row[0] for row in rows) > len(rows) / 2
    return rows[0][0] if is_named else 0


def _json_columns(text: str) -> dict[Column, list[Any]]:
    columns: dict[Column, list[Any]] = {}
    decoder, gap, at = json.JSONDecoder(strict=False), re.compile(r"[\s\[,]*(?=\{)"), 0
    with suppress(ValueError, RecursionError):  # the sample ends inside a record
        while found := gap.match(text, at):
            record, at = decoder.raw_decode(text, found.end())
            for key, cell in record.items():
                columns.setdefault(key, []).append(cell)
    return columns


def _even_rows(text: str, delimiter: str, is_whole: bool, least_width: int = 2) -> list[list[str]]:
    """The rows of the usual width, if nearly all have it."""
    rows: list[list[str]] = []
    quote = None if delimiter == "\t" else '"'
    # A header such as "name, label, text" shows that spaces are only padding.
    is_padded = bool(re.match(rf"[a-z_]+({re.escape(delimiter)} [a-z_]+)+\r?\n", text, re.I))
    with suppress(csv.Error):
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=is_padded)
        rows.extend(filter(None, reader))
    rows = rows if is_whole else rows[:-1]
    width, count = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
    even = [row for row in rows if len(row) == width]
    # A spreadsheet fills a title up to the table's width.
    even = list(dropwhile(lambda row: width > 1 and not any(row[1:]), even))
    # A sentence's comma has a space after it, and a table's has none.
    is_prose = width > 1 and 2 * sum(row[-1][:1] == " " for row in even) > count
    others = len(rows) - count  # such as titles and notes
    is_table = others <= max(len(rows) / 20, min(len(rows) / 5, 5)) and not is_prose
    return even if is_table and width >= least_width else []


def _is_header(rows: list[list[str]]) -> bool:
    """Names are short, are no numbers, and do not come again below."""
    return all(
        len(name.split()) <= 3 and not name[:1].isdigit() and not (name and name in below)
        for name, *below in zip(*rows, strict=True)
    )


def _column_of_text(columns: dict[Any, Any], file: str) -> Any:
    """Of those with several words in a cell, the one that has most of the different words."""
    sizes = {}
    for column, cells in columns.items():
        words = [word for cell in cells for word in _words_in(cell)]
        if len(words) >= 2.5 * len(cells):
            sizes[column] = len(set(words))
    best = max(sizes, key=sizes.__getitem__, default=None)
    if best is not None and 3 * sizes[best] < 2 * sum(sizes.values()):
        names = (it if isinstance(it, str) else f"{it} ({columns[it][0]:.30})" for it in sizes)
        raise ValueError(
            f"{file} is a table with text in several columns: {', '.join(names):.300}. Name one "
            "with column=, or join them yourself. An open file is read as plain lines."
        )
    return best


def _words_in(cell: Any) -> list[Any]:
    if isinstance(cell, list):
        return cell if all(type(token) in (str, int) for token in cell) else []
    if not isinstance(cell, str):
        return []
    words = _UNSPACED_LETTER.sub(r" \g<0> ", cell).split()
    return [word for word in words if not _DATE_OR_URL.search(word)]
