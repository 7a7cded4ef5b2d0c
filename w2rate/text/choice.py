"""Choose the tokenizer that suits a sample of texts."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ._punctuation import ALPHABETIC, SYLLABIC
from ._text import SENTENCE_END, TOKEN_EDGE
from .blocks import Block, made

# The sample is so many rows, of about so many characters in all, from so many of the first bytes.
_ROWS, _CHARACTERS, _BYTES = 1000, 100_000, 1 << 22
_STOPS = ".!?…。！？؟۔।։።"
_MARKS = _STOPS + ",;:，；：、،؛"
_CLOSERS = "\"')]”’»"
_CLAUSE = re.compile(f"[{SYLLABIC}]{{8,}}|[{ALPHABETIC}]{{20,}}|[{SYLLABIC}{ALPHABETIC}][{_MARKS}]")
_UNSPACED = re.compile(f"[{SYLLABIC}]{{4,}}|[{ALPHABETIC}]{{12,}}")
_WORD = re.compile(r"[^\W\d_][^\d.]+")
_THOUSANDS = re.compile(r"\W?\d{1,3}(,\d{3})+")
# Words with a mark glued on are 4 to 15 in 100 in raw prose, and 1 or less in tokenised text.
_GLUED_SHARE = 0.015


def choose_tokenizer(texts: Sequence[Any], items: bool = False) -> str:
    """Raw prose and unspaced scripts get "text", and lists such as "rice, green tea" "commas".
    All else gets "whitespace", which changes no token: tokenised text, ids, and token lists.

    `items` says that the model expects sequences of things. Only a sample of `texts` is read.
    """
    rows = [row for row in dict.fromkeys(map(str.strip, _spread(texts))) if row]
    if not rows:
        return "whitespace"
    sentences = [row.split() for row in rows]
    if _is_unspaced(sentences):
        return "text"
    if _are_lists(rows, items):
        return "commas"
    return "text" if _is_prose(sentences) else "whitespace"


def sampled(blocks: Iterator[Block]) -> tuple[list[str], Iterator[Block]]:
    """Some texts from the first blocks, and then all the blocks, none of which is read twice."""
    first, size = [], 0
    for block in map(made, blocks):
        first.append(block)
        if (size := size + len(block)) >= _BYTES:
            break
    data = b"".join(first)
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
    clauses = set(filter(_CLAUSE.search, tokens))
    clauses.update(words[0] for words in sentences if not words[1:] and _UNSPACED.search(words[0]))
    return 2 * _length(filter(_is_no_address, clauses)) > _length(tokens)


def _is_no_address(token: str) -> bool:
    """A URL or a path is an id, whatever script its last part is in."""
    return not token.startswith(("/", "http://", "https://"))


def _length(tokens: Iterable[str]) -> int:
    return sum(map(len, tokens))


def _are_lists(rows: list[str], items: bool) -> bool:
    """Whether commas part the rows into things: short ones, or ones that come again."""
    text = "\n".join(rows)
    commas = text.count(",")
    written = sum(row[0] in "[{" or row.rstrip(_CLOSERS).endswith(tuple(_STOPS)) for row in rows)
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
    if 2 * text.count(", ") > commas and words <= (4 if items else 1.5) * parts.total():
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
    glued = list(filter(_word_before_mark, tokens))
    alone = sum(not token.strip(_MARKS) for token in tokens)
    if len(glued) <= max(alone, _GLUED_SHARE * len(tokens)):
        return False
    # A name such as "R.E.M." is never without its mark, ends few rows, and ends in no comma. But
    # "save!" may stand beside "save", so those two marks count only at the end of a row.
    known = set(map(str.lower, tokens))
    last = list(filter(_word_before_mark, (words[-1] for words in sentences)))
    stopped = [it for it in glued if it[-1] not in "!?"] + [it for it in last if it[-1] in "!?"]
    loose = sum(it[-1] == "," or _word_before_mark(it).lower() in known for it in stopped)
    return 4 * loose >= len(glued) or 2 * len(last) >= len(sentences)


def _word_before_mark(token: str) -> str:
    token = token.rstrip(_CLOSERS)
    word = token.rstrip(_MARKS)
    return word if word != token and _WORD.fullmatch(word) else ""
