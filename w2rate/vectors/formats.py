"""The word2vec text and binary formats, and GloVe's, which is the text one without a header.

- A text row's last fields, parted by ASCII white space, are the vector. All before them but one
  separator is the word, so `" milk"` and a lone tab are words. Spaces around most of a file's words
  are taken for padding and dropped, if the words stay distinct.
- A word may hold spaces, unless it looks like a row that is too long or two rows run together. A
  lone tab after the word, as Wikipedia2Vec writes, lifts that doubt.
- Binary rows may end in a newline or not. Of a repeated word, the first row is kept.
- Each of several files has its own header. A BOM, CRLF, blank lines and a missing last newline
  change nothing.
- Text is written with 9 digits for float32, which reads back exactly. Integer keys are written as
  their digits, and come back as strings.
"""

import codecs
import itertools
import logging
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from ..files.inputs import Stream, open_stream
from ..files.names import find_files
from ..files.streams import error_handler, numbered_lines, read_lines
from ..util.resources import available_memory

logger = logging.getLogger(__name__)

MAX_WORDS = 2**31 - 1
MAX_VECTOR_SIZE = 100_000
MAX_WORD_BYTES = 1 << 20

Row = tuple[str, Sequence[float] | np.ndarray]
Table = tuple[list[str], np.ndarray]

_ENCODING = "For text, give its encoding=, or pass unicode_errors='replace'."
_HEADER = re.compile(r"\s*([0-9]{1,30})\s+([0-9]{1,30})\s*")
_UNWRITABLE = re.compile(r"\A\Z|[\s\x00]", re.ASCII)
_TWO_NUMBERS = re.compile(rb"\s-?\d*\.\d\S*\s+-?\.?\d")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")
_NUMBERS_AT_ONCE = 1 << 16
_CHUNK_BYTES = 1 << 20
# Four letters read as a float32 come to more than this; no trained vector does.
_LETTERS_AS_NUMBER = 1e12
_DIGITS = {2: 5, 4: 9, 8: 17}  # by item size: enough to read every float back exactly


@dataclass(frozen=True)
class Reader:
    """A source of vector files and the way to read it. Each file is whole, with its own header."""

    source: Any
    encoding: str
    errors: str
    limit: int | None
    dtype: np.dtype

    def text(self, no_header: bool) -> Table:
        """The words and vectors of text files."""
        return self._joined(lambda file: file.text(no_header), (".txt", ".vec"))

    def binary(self) -> Table:
        """The words and vectors of binary files."""
        return self._joined(_File.binary, (".bin",))

    def _joined(self, read: Callable[["_File"], Table], extensions: tuple[str, ...]) -> Table:
        error_handler(self.errors)
        parts: list[Table] = []
        limit = self.limit
        for file in find_files(self.source):
            with open_stream(file, extensions) as stream:
                words, vectors = read(_File(stream, self.encoding, self.errors, limit, self.dtype))
            if parts and vectors.shape[1] != parts[0][1].shape[1]:
                raise ValueError(
                    f"{stream.name} has vectors of {vectors.shape[1]} numbers, and the files "
                    f"before it of {parts[0][1].shape[1]}; name the files of one model"
                )
            parts.append((words, vectors))
            if limit is not None and not (limit := limit - len(words)):
                break
        if len(parts) == 1:
            return parts[0]
        seen: dict[str, None] = {}
        vectors = np.concatenate([rows[_note_new(words, seen)] for words, rows in parts])
        if repeated := sum(len(words) for words, _ in parts) - len(seen):
            logger.warning("skipped %d words that an earlier file had", repeated)
        return list(seen), vectors


@dataclass(frozen=True)
class _File:
    stream: Stream
    encoding: str
    errors: str
    limit: int | None
    dtype: np.dtype

    @property
    def path(self) -> str:
        return self.stream.name

    def text(self, no_header: bool) -> Table:
        advice = f"Pass binary=True if it is binary. {_ENCODING}"
        lines = numbered_lines(self.stream, self.encoding, self.errors, advice)
        first = next(lines, None)
        if first is None:
            raise ValueError(f"{self.path} is empty")
        if no_header:
            count, size = None, self._size_of(*first)
            lines = itertools.chain([first], lines)
            advice = f"line {first[0]} has that many"
            if _HEADER.fullmatch(first[1]):
                advice = "the file seems to have a header, so leave out no_header=True"
        else:
            count, size = self._header(first[1])
            advice = "is the header right, and is it text? If not, pass binary=True"
        words, vectors = self._collect(self._text_rows(lines, size, advice), size, count)
        return _without_padding(words), vectors

    def binary(self) -> Table:
        if self.stream.is_text:
            raise ValueError(f"{self.path} is open as text; open it with 'rb', or pass its path")
        if mistake := self.stream.mistaken():
            raise ValueError(f"cannot read {self.path} this way: {mistake}")
        header = self.stream.file.readline(256).removeprefix(codecs.BOM_UTF8)
        count, size = self._header(header.decode("latin-1"))
        return self._collect(self._binary_rows(self.stream.file, size), size, count)

    def _size_of(self, number: int, line: str) -> int:
        name, _, after_tab = _utf8(line).rstrip().rpartition(b"\t")
        fields = after_tab.split()
        if not (name and len(fields) > 1 and all(map(_is_number, fields))):
            fields = _utf8(line).split()[1:]
        size = sum(1 for _ in itertools.takewhile(_is_number, reversed(fields)))
        if not 1 <= size <= MAX_VECTOR_SIZE:
            raise ValueError(
                f"{self.path}, line {number}: expected a word and 1 to {MAX_VECTOR_SIZE:,} "
                f"numbers, parted by spaces: {reprlib.repr(line)}"
            )
        return size

    def _header(self, line: str) -> tuple[int, int]:
        match = _HEADER.fullmatch(line)
        if not match:
            raise ValueError(
                f"{self.path} starts with {reprlib.repr(line)}, not with the number of words and "
                "the vector size; for a GloVe text file pass no_header=True"
            )
        count, size = map(int, match.groups())
        claim = f"{self.path} claims {count:,} words of {size:,} numbers"
        if count > MAX_WORDS or not 1 <= size <= MAX_VECTOR_SIZE:
            raise ValueError(f"{claim}; the limits are {MAX_WORDS:,} and 1 to {MAX_VECTOR_SIZE:,}")
        needed = min(count, self.limit or count) * size * self.dtype.itemsize
        available = available_memory()
        if available is not None and needed > available:
            raise ValueError(
                f"{claim}, which need {needed / 1e9:,.1f} GB with {available / 1e9:,.1f} GB free; "
                "pass limit= to read only the first words"
            )
        return count, size

    def _text_rows(self, lines: Iterable[tuple[int, str]], size: int, advice: str) -> Iterator[Row]:
        for number, line in lines:
            word, fields = _split_row(row := _utf8(line), size)
            try:
                values = list(map(float, fields))
            except ValueError:
                values = []
            # A lone tab, as Wikipedia2Vec writes, leaves no doubt where the word ends.
            if len(values) != size or (
                _holds_spare_numbers(word, fields[0])
                and not (size > 1 and row.find(b"\t") == row.rstrip().rfind(b"\t") == len(word))
            ):
                raise ValueError(
                    f"{self.path}, line {number}: expected a word and {size} numbers such as "
                    f"-0.25 ({advice}): {reprlib.repr(line)}"
                )
            yield word.decode("utf-8", "surrogatepass"), values

    def _binary_rows(self, file: BinaryIO, size: int) -> Iterator[Row]:
        width = 4 * size
        data, start = file.read(max(_CHUNK_BYTES, 8 * width)), 0
        fields = data.partition(b"\n")[0].split()
        if len(fields) > size and all(map(_is_number, fields[1:])):
            raise ValueError(f"{self.path} is a text file; leave out binary=True")
        for number in itertools.count(1):
            while (space := data.find(b" ", start)) < 0 or len(data) <= space + width:
                if (len(data) if space < 0 else space) - start > MAX_WORD_BYTES:
                    raise ValueError(f"{self.path}: word {number} is over {MAX_WORD_BYTES:,} bytes")
                more = file.read(_CHUNK_BYTES)
                if not more and not data[start:].strip():
                    return
                if not more:
                    raise self._out_of_step(number, "is cut short. The file is truncated")
                data, start = data[start:] + more, 0
            # Some writers end each vector with a newline.
            word = data[start:space].removeprefix(b"\r\n").lstrip(b"\n")
            values = np.frombuffer(data, "<f4", size, space + 1)
            start = space + 1 + width
            if b"\0" in word or abs(values[0]) > _LETTERS_AS_NUMBER:
                raise self._out_of_step(number, "is out of step. The header's size is wrong")
            try:
                yield word.decode(self.encoding, self.errors), values
            except UnicodeError:
                raise self._out_of_step(
                    number,
                    f"is not {self.encoding}. Pass the file's encoding=, or "
                    "unicode_errors='replace' if its words were cut mid-character. Failing "
                    "that, the header's size is wrong",
                ) from None

    def _out_of_step(self, number: int, problem: str) -> ValueError:
        return ValueError(
            f"{self.path}: word {number} {problem}, or a word holds a space, which only the text "
            "format can be read with"
        )

    def _collect(self, rows: Iterator[Row], size: int, count: int | None) -> Table:
        """Memory grows with what is really read, never with what a header claims."""
        wanted = min((n for n in (count, self.limit) if n is not None), default=None)
        taken = itertools.islice(rows, wanted)
        words: dict[str, None] = {}
        numbers = bytearray()
        read = 0
        while batch := list(itertools.islice(taken, max(1, _NUMBERS_AT_ONCE // size))):
            with np.errstate(over="ignore", invalid="ignore"):
                block = np.array([values for _, values in batch], self.dtype)
            finite = np.isfinite(block).all(axis=1)
            if not finite.all():
                raise ValueError(
                    f"{self.path}: the vector of {reprlib.repr(batch[finite.argmin()][0])} holds "
                    f"NaN or a number too large for {self.dtype}; the file is damaged, or its "
                    "training diverged"
                )
            numbers += block[_note_new([word for word, _ in batch], words)].tobytes()
            read += len(batch)
        if count is not None and read != wanted:
            raise ValueError(
                f"{self.path} is truncated: it has {read:,} of the {count:,} words that its "
                f"header claims; pass limit={read} to read those"
            )
        if read == count and read != self.limit and next(rows, None):
            raise ValueError(
                f"{self.path} has more than the {count:,} words that its header claims; correct "
                f"the header, or pass limit={count}"
            )
        if read > len(words):
            logger.warning("%s: skipped %d repeated words", self.path, read - len(words))
        return list(words), np.frombuffer(numbers, self.dtype).reshape(len(words), size)


def one_file(source: Any) -> Any:
    file, *others = find_files(source)
    if others:
        raise ValueError(f"{source} names {len(others) + 1} files: name one file of vectors")
    return file


def read_any(stream: Stream, start: bytes) -> Table:
    """A UTF-8 file in whichever of the three formats its `start` shows."""
    file = _File(stream, "utf-8", "strict", None, np.dtype(np.float32))
    first, rest = [
        *re.split(rb"[\r\n]", start.removeprefix(codecs.BOM_UTF8).lstrip(), maxsplit=1),
        b"",
    ][:2]
    header = _HEADER.fullmatch(first.decode("latin-1"))
    if not header:
        return file.text(no_header=True)
    # Floats soon give a byte that no text has, and only by rare chance a row of digits.
    row = re.split(rb"[\r\n]", rest.lstrip(), maxsplit=1)[0].split()
    is_text = len(row) > int(header[2]) > 1 and all(map(_is_number, row[-int(header[2]) :]))
    numbers = rest.lstrip().partition(b" ")[2][: max(4 * int(header[2]), 256)]
    if is_text or not _NOT_TEXT.search(numbers.decode(errors="replace")[:-1]):
        return file.text(no_header=False)
    return file.binary()


def _note_new(words: list[str], seen: dict[str, None]) -> np.ndarray:
    """Add the words to `seen`, and tell which were not there."""
    new = []
    for word in words:
        new.append(word not in seen)
        seen[word] = None
    return np.array(new, bool)


def _split_row(row: bytes, size: int) -> tuple[bytes, list[bytes]]:
    """The last `size` fields, and the word: all that comes before them but one separator.

    Bytes split at ASCII white space only, so a no-break space stays in its word.
    """
    fields = row.rsplit(None, size)
    is_blank = len(fields) == size and row[:1].isspace()
    end = 0 if is_blank or not fields else len(fields.pop(0))
    while row[end + 1 : end + 2].isspace():
        end += 1
    return row[:end], fields


def _without_padding(words: list[str]) -> list[str]:
    """Spaces around most words, which tell none from another, only line up the columns."""
    bare = [word.strip(" \t") for word in words]
    is_layout = 2 * sum(map(str.__ne__, bare, words)) > len(words)
    return bare if is_layout and len(set(bare) - {""}) == len(words) else words


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _holds_spare_numbers(word: bytes, first_value: bytes) -> bool:
    """Whether a row is too long, or is two run together. "Windows 7" before decimals is a word."""
    *before, last = word.rsplit(None, 1) or [b""]
    if before and _TWO_NUMBERS.search(word):
        return True
    if not before or last.isalpha() or not _is_number(last):
        return False
    return not last.isdigit() or first_value.lstrip(b"-").isdigit()


def read_counts(source: Any, words: list[str], encoding: str, errors: str) -> np.ndarray:
    """The counts of `words` from lines of a word and its count; 0 for those not listed."""
    counts: dict[str, int] = {}
    for name, number, line in read_lines(source, encoding, errors, _ENCODING):
        word, count = _split_row(_utf8(line), 1)
        if not (count and count[0].isdigit() and len(count[0]) < 19):
            raise ValueError(
                f"{name}, line {number}: expected a word and its count: {reprlib.repr(line)}"
            )
        counts.setdefault(word.decode("utf-8", "surrogatepass"), int(count[0]))
    counts = dict(zip(_without_padding(list(counts)), counts.values(), strict=True))
    if missing := sum(word not in counts for word in words):
        logger.warning("%s has no count for %d words", source, missing)
    return np.array([counts.get(word, 0) for word in words], np.int64)


def writable_words(words: list[str], replace_spaces: str | None) -> list[bytes]:
    """`words` encoded, or an error if a reader could not get them all back."""
    encoded: dict[bytes, str] = {}
    for word in words:
        name = word
        if replace_spaces is not None:
            name = replace_spaces.join(_UNWRITABLE.split(word))
        elif all(word.split(" ")):  # a phrase, which word2vec itself writes as new_york
            name = word.replace(" ", "_")
        if _UNWRITABLE.search(name):
            raise ValueError(
                f"word2vec files cannot hold {reprlib.repr(word)}, which is empty or has a stray "
                "space, a tab, newline or NUL; pass replace_spaces='_', or use save()"
            )
        try:
            earlier = encoded.setdefault(name.encode(), word)
        except UnicodeEncodeError:
            raise ValueError(f"{reprlib.repr(word)} is not valid Unicode; use save()") from None
        if earlier != word:
            raise ValueError(
                f"{earlier!r} and {word!r} would both be written as {name!r}; choose another "
                "replace_spaces="
            )
    return list(encoded)


def row_format(vectors: np.ndarray, separator: bytes) -> bytes:
    """A %-format that writes a row of `vectors` as one line, losing no precision."""
    return separator.join([b"%%.%dg" % _DIGITS[vectors.itemsize]] * vectors.shape[1]) + b"\n"


def encode_rows(
    words: list[bytes], vectors: np.ndarray, order: Iterable[int], binary: bool
) -> Iterator[bytes]:
    """The rows of a vector file."""
    if binary and max(vectors.max(initial=0), -vectors.min(initial=0)) > np.finfo("<f4").max:
        raise ValueError("a number is too large for the binary format's float32; save it as text")
    line = row_format(vectors, b" ")
    for row in order:
        vector = vectors[row]
        numbers = vector.astype("<f4").tobytes() if binary else line % tuple(vector.tolist())
        yield words[row] + b" " + numbers
