"""fastText's .bin: settings, a dictionary, a matrix of words and n-grams, and one of targets."""

import re
import struct

import numpy as np

from ..files.header import IDENTIFYING_BYTES, identify
from ..files.inputs import Stream
from ..util.resources import available_memory
from .formats import MAX_VECTOR_SIZE, MAX_WORD_BYTES
from .subwords import MAX_NGRAM, Subwords, fasttext_rows

MAGIC = (793712314).to_bytes(4, "little")
_VERSIONS = (11, 12)
_SUPERVISED = 3
_ENTRY = struct.Struct("<qb")  # after a word and its NUL: its count, and 1 if it is a label
_NO_CHARACTER = re.compile(rb"[\x80-\xbf]{1000}")
_PIECE = 1 << 22
_WORDS_AT_ONCE = 8192


def read(
    stream: Stream, limit: int | None = None
) -> tuple[list[str], np.ndarray, np.ndarray, Subwords | None]:
    """The words, their vectors as fastText gives them, their counts, and the n-grams if any."""
    file = _File(stream)
    if stream.is_text:
        raise ValueError(f"{stream.name} is open as text; open it with 'rb', or pass its path")
    if (start := stream.file.read(4)) != MAGIC:
        advice = identify(start + stream.file.read(IDENTIFYING_BYTES)) or (
            "it is not a fastText model; read a .vec file or word2vec's .bin with "
            "KeyedVectors.load_word2vec_format"
        )
        raise ValueError(f"cannot read {stream.name}: {advice}")
    version, size, model, bucket, min_n, max_n = file.unpack("<ii24xiiii12x")
    entries, word_count, labels, pruned = file.unpack("<iii8xq")
    if version not in _VERSIONS:
        raise ValueError(
            f"{stream.name} has fastText's format {version}, and only 11 and 12 can be read; "
            "use the model's .vec file"
        )
    if pruned >= 0:
        raise file.quantised()
    if version == 11 and model == _SUPERVISED:  # these state lengths that they never used
        max_n = 0
    has_ngrams = max(min_n, 1) <= max_n
    if not (
        1 <= size <= MAX_VECTOR_SIZE
        and 1 <= model <= _SUPERVISED
        and min(word_count, labels, min_n, max_n, bucket - has_ngrams) >= 0
        and max(min_n, max_n) <= MAX_NGRAM
        and entries == word_count + labels
    ):
        raise file.damaged(
            f"it claims {word_count:,} words and {labels:,} labels among {entries:,} entries, "
            f"vectors of {size:,} numbers, and n-grams of {min_n} to {max_n} characters in "
            f"{bucket:,} rows (the limits are {MAX_VECTOR_SIZE:,} numbers and {MAX_NGRAM} "
            "characters)"
        )
    kept = min(word_count, limit or word_count)
    needed, free = 4 * size * (kept + bucket * has_ngrams), available_memory()
    if free is not None and needed > free:
        raise ValueError(
            f"{stream.name} claims vectors that need {needed / 1e9:,.1f} GB, with "
            f"{free / 1e9:,.1f} GB free; read fewer words with "
            "KeyedVectors.load_fasttext_format(path, limit=...), or use the model's .vec file"
        )
    spelt, counts = file.dictionary(word_count, labels)
    if file.unpack("<B") == (1,):
        raise file.quantised()
    file.expect_matrix(word_count + bucket, size)
    vectors = file.rows(kept, size)
    file.skip(4 * size * (word_count - kept + bucket * (not has_ngrams)))
    subwords = None
    if has_ngrams:
        subwords = Subwords(max(min_n, 1), max_n, file.rows(bucket, size), fasttext=True)
    # The targets are of no use here, but only the file's end shows that it is whole.
    file.skip(1)
    file.expect_matrix(targets := labels if model == _SUPERVISED else word_count, size)
    file.skip(4 * size * targets)
    if stream.file.read(1):
        raise file.damaged("it goes on after its last matrix")
    if subwords:
        _mix_in_ngrams(vectors, spelt[:kept], subwords)
    # fastText counts bytes, so its published files have a few words that are not UTF-8.
    words = [word.decode(errors="backslashreplace") for word in spelt[:kept]]
    if len(set(words)) < kept:
        raise file.damaged("it lists a word twice")
    return words, vectors, np.array(counts[:kept], np.int64), subwords


def _mix_in_ngrams(vectors: np.ndarray, words: list[bytes], subwords: Subwords) -> None:
    """A word's vector is the mean of its own row and its n-grams' rows."""
    from scipy.sparse import csr_array  # slow to import

    table = subwords.table
    for first in range(0, len(words), _WORDS_AT_ONCE):
        block = slice(first, first + _WORDS_AT_ONCE)
        rows, offsets = fasttext_rows(words[block], subwords.min_n, subwords.max_n, len(table))
        terms = np.diff(offsets)
        shares = (1 / (1 + terms)).astype(np.float32)
        means = csr_array((np.repeat(shares, terms), rows, offsets), (len(terms), len(table)))
        vectors[block] = vectors[block] * shares[:, None] + means @ table


class _File:
    """Memory grows with what is really read, never with what the file claims."""

    def __init__(self, stream: Stream) -> None:
        self._name, self._file = stream.name, stream.file

    def damaged(self, reason: str) -> ValueError:
        return ValueError(f"{self._name} is a damaged fastText model: {reason}. Copy it again.")

    def quantised(self) -> ValueError:
        return ValueError(
            f"{self._name} is a quantised fastText model (.ftz), which cannot be read; use the "
            ".bin or .vec file that it was made from"
        )

    def _take(self, count: int) -> bytes:
        data = self._file.read(count)
        if len(data) < count:
            raise self.damaged("it is truncated")
        return data

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))

    def skip(self, count: int) -> None:
        while count:
            count -= len(self._take(min(count, _PIECE)))

    def dictionary(self, word_count: int, labels: int) -> tuple[list[bytes], list[int]]:
        """The words and their counts. The labels, which follow them, are passed over."""
        words, counts = [], []
        for number in range(word_count + labels):
            word = b""
            while (end := (ahead := self._file.peek(1)).find(0)) < 0:
                word += self._take(max(len(ahead), 1))
                if len(word) > MAX_WORD_BYTES:
                    raise self.damaged(f"word {number + 1} is over {MAX_WORD_BYTES:,} bytes")
            word += self._take(end + 1)[:-1]
            count, is_label = _ENTRY.unpack(self._take(_ENTRY.size))
            if count < 0 or is_label != (number >= word_count) or _NO_CHARACTER.search(word):
                raise self.damaged(f"entry {number + 1} of its dictionary makes no sense")
            words.append(word)
            counts.append(count)
        return words[:word_count], counts[:word_count]

    def expect_matrix(self, *shape: int) -> None:
        if (found := self.unpack("<qq")) != shape:
            raise self.damaged(f"it has a matrix of shape {found} where its header needs {shape}")

    def rows(self, count: int, size: int) -> np.ndarray:
        numbers = bytearray()
        while missing := 4 * count * size - len(numbers):
            piece = self._take(min(missing, _PIECE))
            if not np.isfinite(np.frombuffer(piece, "<f4")).all():
                raise self.damaged("a vector holds NaN or infinity, unless its training diverged")
            numbers += piece
        return np.frombuffer(numbers, "<f4").reshape(count, size)
