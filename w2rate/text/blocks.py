"""Pack streams and files of text into the blocks that `_text` scans, refusing what is not text."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from ..files.compression import Borrowed
from ..files.inputs import Stream
from ..files.streams import NotText, holds_nul, holds_surrogate, utf8_pieces
from ._passes import mark_lines, marked_text
from ._text import SENTENCE_END, token_edges

MAX_TOKEN_BYTES = 1 << 20
# This many characters fit in MAX_TOKEN_BYTES, so a token that is too long spans two pieces.
BLOCK_SIZE = 1 << 18
# A line of more bytes than this may be divided between shards.
LONG_LINE = 1 << 20

_LINE_END = re.compile(rb"\r\n?|\n")
_GAP = re.compile(rb"[ \n]")

# A block, or a function that makes it, which any thread may call.
Block = bytes | Callable[[], bytes]


def made(block: Block) -> bytes:
    return block if isinstance(block, bytes) else block()


def stream_blocks(
    stream: Stream, encoding: str, errors: str, lines_skipped: Callable[[], int] | None = None
) -> Iterator[bytes]:
    """Blocks with one sentence for each line of the stream.

    A stream that starts inside its file gives `lines_skipped`, which is called only for errors.
    """
    line = 1
    rest = b""
    after_return = in_line = False

    def place() -> str:
        return f"{stream.name}, line {line + (lines_skipped() if lines_skipped else 0)}"

    pieces = utf8_pieces(
        stream, lambda: stream.file.read(BLOCK_SIZE), encoding, errors, at_start=not lines_skipped
    )
    try:
        for piece in pieces:
            text = rest + _unix_lines(piece.removeprefix(b"\n") if after_return else piece)
            after_return, in_line = piece.endswith(b"\r"), piece[-1] not in b"\r\n"
            if (nul := text.find(0)) >= 0:
                line += text.count(b"\n", 0, nul)
                raise NotText(holds_nul())
            first_end, last_start = token_edges(text)
            if first_end > MAX_TOKEN_BYTES:
                raise too_long(place())
            block, lines = mark_lines(text[:last_start])
            rest = text[last_start:]
            line += lines
            yield block
    except NotText as fault:
        raise ValueError(f"{place()} {fault}") from None
    if in_line:
        yield rest + SENTENCE_END


def _unix_lines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def range_blocks(
    path: str, encoding: str, errors: str, start: int, stop: int, length: int
) -> Iterator[Block]:
    """The lines between about these bytes of a plain file, in an encoding that extends ASCII.

    UTF-8 is only cut up here, and each part is read by the thread that scans it.
    """
    with open(path, "rb") as file:
        start, stop = (_next_cut(file, at, length, encoding) for at in (start, stop))
        file.seek(0)
        in_parts = encoding == "utf-8" and not Stream(path, file).mistaken()
        while in_parts and start < stop:
            # With its reach to a gap, a part is too short for a token that is too long.
            if (end := _next_gap(file, start + 3 * BLOCK_SIZE, stop)) is None:
                break
            yield partial(_part_block, path, errors, start, end, end == stop)
            start = end
    if start < stop:
        yield from _streamed(path, encoding, errors, start, stop)


def _next_gap(file: IO[bytes], position: int, stop: int) -> int | None:
    """Just past the first space or LF from `position` on, or None if that is far off."""
    for reach in (min(1024, BLOCK_SIZE), BLOCK_SIZE):
        if position + reach >= stop:
            return stop
        file.seek(position)
        if found := _GAP.search(file.read(reach)):
            return position + found.end()
    return None


def _part_block(path: str, errors: str, start: int, stop: int, is_last: bool) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        text = file.read(stop - start)
    block = marked_text(text if start else text.removeprefix(codecs.BOM_UTF8))
    if block is None:  # The stream's reader mends the fault, or names its line.
        block = b"".join(_streamed(path, "utf-8", errors, start, stop))
        return block[:-1] if text.endswith(b" ") and not is_last else block
    return block + SENTENCE_END if is_last and not block.endswith(SENTENCE_END) else block


def _streamed(path: str, encoding: str, errors: str, start: int, stop: int) -> Iterator[bytes]:
    with open(path, "rb") as file:
        file.seek(start)
        part = Borrowed(lambda count: file.read(max(0, min(count, stop - file.tell()))))
        skipped = (lambda: _count_lines(path, start)) if start else None
        yield from stream_blocks(Stream(path, io.BufferedReader(part)), encoding, errors, skipped)


def _next_cut(stream: IO[bytes], position: int, length: int, encoding: str) -> int:
    """The first line end from `position` on, or the first space if that is far off."""
    if not 0 < position < length:
        return 0 if position <= 0 else length
    stream.seek(position)
    ahead = stream.read(LONG_LINE)
    found = _LINE_END.search(ahead)
    if not found and position + len(ahead) < length:
        ahead += stream.read(MAX_TOKEN_BYTES + 8)
        spaces = (c.encode(encoding, "ignore") for c in map(chr, range(0x3001)) if c.isspace())
        found = re.search(b"|".join(re.escape(space) for space in spaces if space), ahead)
    # Without a space the file ends here, or has a token that its reader will refuse.
    return position + found.end() if found else length


def _count_lines(path: str, stop: int) -> int:
    """The number of lines that end before byte `stop`."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    with open(path, "rb") as stream:
        pieces = iter(lambda: stream.read(min(LONG_LINE, stop - stream.tell())), b"")
        count = sum(newlines.decode(piece.decode("latin-1")).count("\n") for piece in pieces)
        # A last CR counts here unless its LF, which the shard will count, comes next.
        return count + (newlines.decode("", True) == "\n" and stream.read(1) != b"\n")


def too_long(place: str) -> ValueError:
    return ValueError(
        f"{place} has a token of more than {MAX_TOKEN_BYTES:,} bytes. "
        "Remove it, or put spaces between its words."
    )


def lone_surrogate(error: UnicodeEncodeError, place: str) -> ValueError:
    return ValueError(f"{place} {holds_surrogate(error)}")
