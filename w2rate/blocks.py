"""Pack rows and streams of text into the blocks that `_text` scans, refusing what is not text."""

import codecs
import io
import lzma
import os
import re
import reprlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any

from w2rate._text import SENTENCE_END, Buffer

MAX_TOKEN_LENGTH = 1_000_000
# Below MAX_TOKEN_LENGTH, so that a token that is too long always spans two pieces of text.
BLOCK_SIZE = 1 << 18

_FIRST_TOKEN = re.compile(r"\S*")


def row_blocks(rows: Iterable[Any], first_row: int = 0) -> Iterator[bytes]:
    """Blocks with one sentence for each row, which is a string or an iterable of tokens."""
    buffer = Buffer()
    for number, row in enumerate(rows, first_row):
        try:
            if not isinstance(row, str):
                tokens = iter(row) if type(row) is list else _tokens_of(row, number)
                while (ended := buffer.add_tokens(tokens, BLOCK_SIZE, MAX_TOKEN_LENGTH)) is False:
                    yield buffer.take()
                if ended is not True:
                    raise _bad_token(ended[0], number)
            elif len(row) <= BLOCK_SIZE:
                buffer.add_sentence(row)
            else:
                yield buffer.take()
                rest = ""
                for start in range(0, len(row), BLOCK_SIZE):
                    text = rest + row[start : start + BLOCK_SIZE]
                    if _starts_too_long(text):
                        raise _too_long(f"row {number}")
                    text, rest = _hold_back_last_token(text)
                    yield text.encode()
                buffer.add_sentence(rest)
        except UnicodeEncodeError as error:
            if error.reason != "surrogates not allowed":  # It came from the row's own generator.
                raise
            raise _surrogate(error, f"row {number}") from None
        if len(buffer) >= BLOCK_SIZE:
            yield buffer.take()
    if len(buffer):
        yield buffer.take()


def stream_blocks(
    read: Callable[[int], Any],
    name: str,
    encoding: str,
    lines_skipped: Callable[[], int] | None = None,
) -> Iterator[bytes]:
    """Blocks with one sentence for each line of the bytes or text that `read` returns.

    A stream that starts inside its file gives `lines_skipped`, which is called only for errors.
    """
    decoder = codecs.getincrementaldecoder(encoding)()
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    at_file_start = lines_skipped is None
    line = 1
    rest = ""

    def place(text_before: str = "") -> str:
        skipped = lines_skipped() if lines_skipped else 0
        return f"{name}, line {skipped + line + text_before.count(chr(10))}"

    ended = False
    while not ended:
        piece = _read_piece(read, name)
        ended = not piece
        if not isinstance(piece, str):
            _, decoder_flags = decoder.getstate()
            try:
                piece = decoder.decode(piece, ended)
            except UnicodeError as error:
                good = ""
                if isinstance(error, UnicodeDecodeError):
                    decoder.setstate((b"", decoder_flags))
                    good = decoder.decode(error.object[: error.start])
                raise ValueError(
                    f"{place(newlines.decode(good, True))} is not {encoding} text "
                    f"({_describe(error)}). Give the file's encoding with encoding=, "
                    "such as 'cp1252' or 'utf-16-le'."
                ) from None
        if at_file_start and piece:
            piece = piece.removeprefix("\ufeff")
            at_file_start = False
        text = rest + newlines.decode(piece, ended)
        if (nul := text.find("\0")) >= 0:
            raise ValueError(
                f"{place(text[:nul])} holds a NUL character, so this is not plain text. If it is "
                "UTF-16, pass encoding='utf-16-le' or 'utf-16-be'. If it is an archive, unpack it."
            )
        if _starts_too_long(text):
            raise _too_long(place())
        text, rest = (text + "\n", "") if ended else _hold_back_last_token(text)
        try:
            block = text.encode().replace(b"\n", SENTENCE_END)
        except UnicodeEncodeError as error:
            raise _surrogate(error, place(text[: error.start])) from None
        line += block.count(SENTENCE_END)
        yield block


def _read_piece(read: Callable[[int], Any], name: str) -> Any:
    try:
        return read(BLOCK_SIZE)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{name} is not {error.encoding} text ({_describe(error)}). "
            "Open it with the right encoding=, or pass its path."
        ) from None
    except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
        if getattr(error, "errno", None) is not None:  # The system failed, not a decompressor.
            raise
        raise OSError(
            f"cannot read {name}: {error}. It may be cut short, damaged, "
            "or not compressed as its name says."
        ) from error


def _starts_too_long(text: str) -> bool:
    first = _FIRST_TOKEN.match(text)
    return first is not None and first.end() > MAX_TOKEN_LENGTH


def _hold_back_last_token(text: str) -> tuple[str, str]:
    """Split before the last token if more of it may follow."""
    if not text or text[-1].isspace():
        return text, ""
    last = text.rsplit(maxsplit=1)[-1]
    return text[: -len(last)], last


def _tokens_of(row: Any, number: int) -> Iterator[Any]:
    if isinstance(row, bytes | bytearray | memoryview):
        cure = "Decode it to str."
    elif isinstance(row, Mapping):
        cure = "Pass the field that holds the text."
    elif isinstance(row, Set):
        cure = "A set has no word order: pass a list."
    elif isinstance(row, os.PathLike):
        cure = "To read several files, pass their folder."
    else:
        try:
            return iter(row)
        except TypeError:
            cure = "Drop or fill missing values, and convert others with str()."
    raise TypeError(
        f"row {number} is {_show(row)}, but a sentence is a string or a list of strings. {cure}"
    )


def _bad_token(token: object, number: int) -> Exception:
    if isinstance(token, str):
        return _too_long(f"row {number}")
    if isinstance(token, bytes):
        cure = "Decode it to str."
    elif isinstance(token, list | tuple):
        cure = "Flatten the nesting, so that each row is one sentence."
    else:
        cure = "Drop missing values, and convert others with str()."
    return TypeError(f"row {number} holds {_show(token)}, but a token is a string. {cure}")


def _too_long(place: str) -> ValueError:
    return ValueError(
        f"{place} has a token of more than {MAX_TOKEN_LENGTH:,} characters. "
        "Remove it, or put spaces between its words."
    )


def _surrogate(error: UnicodeEncodeError, place: str) -> ValueError:
    return ValueError(
        f"{place} holds the lone surrogate {error.object[error.start]!a}, which is not a "
        "character. Decode the text with the right encoding=, or with errors='replace'."
    )


def _describe(error: UnicodeError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"{error.reason}: {error.object[error.start : error.end]!r}"
    return str(error)


def _show(value: object) -> str:
    return f"{reprlib.repr(value)} ({type(value).__name__})"
