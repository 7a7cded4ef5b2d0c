"""The text of a stream, in pieces or in lines, and files written for other programs."""

import codecs
import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Generator, Iterator
from typing import Any

from .compression import compressed, compression_of, load_smart_open
from .inputs import Stream, open_stream
from .local import FilePath, atomic_output
from .names import find_files

MAX_LINE_LENGTH = 4_000_000
NAME_THE_ENCODING = "Give the file's encoding with encoding=, such as 'cp1252' or 'utf-16'"
ENCODING_ADVICE = f"{NAME_THE_ENCODING}, or pass errors='replace'."
_PIECE = 1 << 18


class NotText(Exception):
    """The end of a sentence, which the reader that counts the lines begins with the place."""


def text_encoding(encoding: str) -> str:
    """Check an encoding, and give its standard name."""
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise ValueError(f"encoding={encoding!r} is not a text encoding, such as 'utf-8'") from None
    # A byte order mark is dropped in any case.
    return codecs.lookup(encoding).name.removesuffix("-sig")


def error_handler(errors: str) -> str:
    """Check the name of what a decoder does with bad bytes."""
    try:
        b"\xff".decode("utf-8", errors)
    except UnicodeDecodeError:
        pass
    except (LookupError, TypeError):
        raise ValueError(
            f"errors={errors!r} is no way to decode, such as 'strict', 'replace' or 'ignore'"
        ) from None
    return errors


def utf8_pieces(
    stream: Stream,
    read: Callable[[], bytes],
    encoding: str,
    errors: str,
    *,
    at_start: bool = True,
    surrogates: bool = False,
    advice: str = ENCODING_ADVICE,
) -> Iterator[bytes]:
    """What `read` takes from the stream as UTF-8, cut between characters and without a BOM.

    All the text before a fault is given first, and then NotText is raised.
    """
    if at_start and (mistake := stream.mistaken()):
        raise NotText(f"is not text: {mistake}")
    encoding = "utf-8" if stream.is_text else text_encoding(encoding)
    decoder = codecs.getincrementaldecoder(encoding)(error_handler(errors))
    ended, fault = False, None
    while not (ended or fault):
        piece = read()
        ended = not piece
        waiting, decoder_flags = decoder.getstate()
        try:
            text = decoder.decode(piece, ended)
        except UnicodeError as error:
            text, reason = "", str(error)
            if isinstance(error, UnicodeDecodeError):
                reason = f"{error.reason}: {error.object[error.start : error.end]!r}"
                decoder.setstate((b"", decoder_flags))
                with contextlib.suppress(UnicodeError):
                    text = decoder.decode(error.object[: error.start])
            fault = f"is not {encoding} text ({reason}). {advice}"
        if (encoding, errors, fault) == ("utf-8", "strict", None):  # Decoding was only a check.
            piece = waiting + piece
            piece = piece[: len(piece) - len(decoder.getstate()[0])]
        else:
            try:
                piece = text.encode(errors="surrogatepass" if surrogates else "strict")
            except UnicodeEncodeError as error:
                piece, fault = text[: error.start].encode(), holds_surrogate(error)
        if at_start and piece:
            piece, at_start = piece.removeprefix(codecs.BOM_UTF8), False
        if piece:
            yield piece
    if fault:
        raise NotText(fault)


def holds_surrogate(error: UnicodeEncodeError) -> str:
    return (
        f"holds the lone surrogate {error.object[error.start]!a}, which is not a "
        "character. Decode the text with the right encoding=, or with errors='replace'."
    )


def holds_nul(advice: str = "") -> str:
    return (
        "holds a NUL character, so this is not plain text. "
        f"If it is UTF-16, pass encoding='utf-16-le' or 'utf-16-be'. {advice}"
    ).rstrip()


def line_batches(
    stream: Stream,
    encoding: str,
    errors: str = "strict",
    advice: str = ENCODING_ADVICE,
    longest: float = MAX_LINE_LENGTH,
) -> Iterator[list[str]]:
    """All the lines, without their endings, in batches of those that have arrived.

    LF or CRLF ends a line. CR alone does so only in a file that has no LF, as far as a line's
    greatest length: elsewhere it is part of the text, as it is to the programs that wrote it.
    """
    pieces = utf8_pieces(
        stream, lambda: stream.file.read1(_PIECE), encoding, errors, surrogates=True, advice=advice
    )
    held: list[str] = []  # the start of a line
    done = length = 0
    ends_at_return = False

    def split(text: str) -> list[str]:
        text = text.replace("\r\n", "\n") if "\r" in text else text
        return (text.replace("\r", "\n") if ends_at_return else text).split("\n")

    try:
        for piece in pieces:
            if not done and b"\0" in piece.partition(b"\n")[0]:
                raise NotText(holds_nul("" if NAME_THE_ENCODING in advice else advice))
            held.append(text := piece.decode(errors="surrogatepass"))
            length += len(text)
            if not done and length >= MAX_LINE_LENGTH > length - len(text) and "\n" not in text:
                ends_at_return = any("\r" in part for part in held)
            lines = []
            if "\n" in text or ends_at_return:
                text = "".join(held)
                last_return = "\r" * text.endswith("\r")  # its LF may be yet to come
                *lines, rest = split(text.removesuffix(last_return))
                held, length = [rest + last_return], len(rest)
            if (len(lines[0]) if lines else length) >= longest:
                raise ValueError(
                    f"{stream.name}, line {done + 1}: longer than {longest:,} characters"
                )
            if lines:
                done += len(lines)
                yield lines
    except NotText as fault:
        before = "".join(held).count("\r") if ends_at_return or not done else 0
        raise ValueError(f"{stream.name}, line {done + before + 1} {fault}") from None
    ends_at_return = ends_at_return or not done
    if rest := "".join(held):
        yield split(rest.removesuffix("\r"))


def numbered_lines(
    stream: Stream, encoding: str, errors: str = "strict", advice: str = ENCODING_ADVICE
) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    lines = itertools.chain.from_iterable(line_batches(stream, encoding, errors, advice))
    return ((number, line) for number, line in enumerate(lines, 1) if line and not line.isspace())


def read_lines(
    source: Any, encoding: str, errors: str = "strict", advice: str = ENCODING_ADVICE
) -> Generator[tuple[str, int, str], None, None]:
    """Each line of a source that is not blank, after its file's name and its number there."""
    for file in find_files(source):
        with open_stream(file) as stream:
            for number, line in numbered_lines(stream, encoding, errors, advice):
                yield stream.name, number, line


@contextlib.contextmanager
def open_output(path: FilePath, append: bool = False, *, text: bool = False) -> Iterator[Any]:
    """A binary file, compressed as its name says. A local one changes only if all goes well,
    and `text` is appended to it on a new line."""
    name = os.path.expanduser(os.fsdecode(path))
    if "://" in name:
        with load_smart_open().open(name, "ab" if append else "wb") as remote:
            yield remote
        return
    keep = append and os.path.isfile(name)
    with atomic_output(name) as file:
        if keep:
            with open(name, "rb") as earlier:
                shutil.copyfileobj(earlier, file)
            file.flush()
        # A second handle, because a compressor closes the one that it is given.
        with (
            open(file.fileno(), "wb", closefd=False) as handle,
            compressed(handle, "wb", compression_of(name)) as output,
        ):
            if keep and text and _ends_mid_line(name):
                output.write(b"\n")
            yield output


def _ends_mid_line(path: str) -> bool:
    last = b"\n"
    with open_stream(path) as stream:
        while piece := stream.file.read(1 << 20):  # a compressed file's end cannot be sought
            last = piece[-1:]
    return last not in b"\r\n"
