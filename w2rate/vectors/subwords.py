"""Character n-grams, which give a vector to a word that training never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..text.tokens import Token
from ..util.resources import require_memory
from .neighbours import unit

MAX_NGRAM = 64
MAX_BUCKET = 2**31 - 1

_FNV_BASIS = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_WORDS_AT_ONCE = 8192  # keeps the scratch arrays in the cache
# Median cosines with the new vectors: of old ones that stay, and of a map that explains a move.
_UNMOVED, _EXPLAINED = 0.9999, 0.8


def ngram_rows(
    words: Sequence[Token], min_n: int, max_n: int, bucket: int
) -> tuple[np.ndarray, np.ndarray]:
    """The table rows of every n-gram: those of word i are `rows[offsets[i]:offsets[i + 1]]`.

    The n-grams are all runs of `min_n` to `max_n` characters in "<word>", shortest first, then
    left to right. With h the 64-bit FNV-1a hash, fed a code point at a time, an n-gram's row is
    `(h ^ (h >> 32)) % bucket`. Saved models depend on this rule. An integer has no n-grams.
    """
    _check(min_n, max_n, bucket)
    marked = [f"<{word}>" if isinstance(word, str) else "" for word in words]
    lengths = np.fromiter(map(len, marked), np.int64, len(words))
    offsets = np.zeros(len(words) + 1, np.int64)
    for n in range(min_n, max_n + 1):
        offsets[1:] += np.maximum(lengths - n + 1, 0)
    np.cumsum(offsets, out=offsets)
    rows = np.empty(offsets[-1], np.int32)
    for first in range(0, len(words), _WORDS_AT_ONCE):
        block = slice(first, first + _WORDS_AT_ONCE)
        text = "".join(marked[block])
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        # For each character: its word's length, its place there, and where its next n-gram goes.
        sizes = lengths[block]
        length = np.repeat(sizes, sizes)
        place = np.arange(len(points)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        slot = np.repeat(offsets[:-1][block], sizes) + place
        hashes = np.full(len(points), _FNV_BASIS)
        for n in range(1, min(max_n, sizes.max()) + 1):
            growing = hashes[: len(points) - n + 1]
            growing ^= points[n - 1 :]
            growing *= _FNV_PRIME
            if n >= min_n:
                inside = place + n <= length
                whole = hashes[inside]
                rows[slot[inside]] = (whole ^ (whole >> np.uint64(32))) % np.uint64(bucket)
                slot += length - n + 1
    return rows, offsets


def fasttext_rows(
    words: Sequence[bytes], min_n: int, max_n: int, bucket: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `ngram_rows`, by fastText's rule and in its order: left to right, then shortest first.

    Its hash is the 32-bit FNV-1a of the UTF-8, with each byte's sign extended. "<" and ">" alone
    are no n-grams, and its end-of-line token has none.
    """
    _check(min_n, max_n, bucket)
    marked = [b"" if word in (b"", b"</s>") else b"<%s>" % word for word in words]
    text = np.frombuffer(b"".join(marked), np.int8)
    starts = np.flatnonzero(text >= -64)  # the bytes below continue a character
    widths = np.diff(starts, append=len(text))
    bounds = np.searchsorted(starts, np.cumsum([0, *map(len, marked)]))
    # For each character: how many its word has before it, and from it on.
    before = np.arange(len(starts)) - np.repeat(bounds[:-1], np.diff(bounds))
    left = np.repeat(np.diff(bounds), np.diff(bounds)) - before
    hashes = np.zeros((len(starts), max_n + 1), np.uint32)
    hashes[:, 0] = 0x811C9DC5
    for n in range(1, max_n + 1):
        hashes[:, n] = hashes[:, n - 1]
        growing, byte = np.flatnonzero(left >= n), 0
        while len(growing):
            fed = text[starts[growing + n - 1] + byte].astype(np.uint32)
            hashes[growing, n] = (hashes[growing, n] ^ fed) * np.uint32(0x01000193)
            byte += 1
            growing = growing[widths[growing + n - 1] > byte]
    lengths = np.arange(max_n + 1)
    used = (lengths >= min_n) & (lengths <= left[:, None])
    used[(before == 0) | (left == 1), 1] = False
    offsets = np.concatenate([[0], used.sum(axis=1).cumsum()])[bounds]
    return (hashes[used] % np.uint32(bucket)).astype(np.int32), offsets


def _check(min_n: int, max_n: int, bucket: int) -> None:
    if not 1 <= min_n <= max_n <= MAX_NGRAM:
        raise ValueError(f"need 1 <= min_n <= max_n <= {MAX_NGRAM}, got {min_n} and {max_n}")
    if not 1 <= bucket <= MAX_BUCKET:
        raise ValueError(f"bucket must be from 1 to {MAX_BUCKET:,}, not {bucket}")


@dataclass(frozen=True, eq=False)
class Subwords:
    """A row for each n-gram bucket. `table` is not copied, and may have padding columns.
    With `fasttext`, n-grams find their rows by that program's rule. `mapping` is a matrix and then
    a row to add, for a table whose words have been moved. All zeros, it stands for no n-grams."""

    min_n: int
    max_n: int
    table: np.ndarray
    offset: np.ndarray | None = None
    fasttext: bool = False
    mapping: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.table.ndim != 2 or self.table.dtype != np.float32:
            raise ValueError("the n-gram table must be a float32 matrix")
        _check(self.min_n, self.max_n, len(self.table))

    def detach(self) -> None:
        """Take a copy of the table, as its owner is about to change it."""
        require_memory(self.table.nbytes, "let go of the earlier model.wv before training more")
        object.__setattr__(self, "table", self.table.copy())

    def following(self, old: np.ndarray, new: np.ndarray) -> "Subwords":
        """For words whose vectors go from `old` to `new`. If no linear map explains that, the
        n-grams say nothing of the new vectors."""
        old, new = old.astype(np.float64), new.astype(np.float64)

        def agreement(vectors: np.ndarray) -> float:
            return float(np.median((unit(vectors) * unit(new)).sum(axis=1)))

        if self._is_lost or np.median(np.abs(new - old).max(axis=1)) == 0:
            return self
        still = np.eye(old.shape[1] + 1)[:, :-1]
        inputs = np.column_stack([old, np.ones(len(old))])
        if agreement(old) > _UNMOVED:  # only the lengths have changed
            move = still * np.linalg.norm(new) / np.linalg.norm(old)
        else:  # fitting the change leaves alone the directions that no word shows
            move = still + np.linalg.lstsq(inputs, new - old, rcond=1e-5)[0]
            if agreement(inputs @ move) < _EXPLAINED:
                return replace(self, mapping=np.zeros(move.shape, np.float32))
        mapping = (still if self.mapping is None else self.mapping) @ move[:-1]
        mapping[-1] += move[-1]
        return replace(self, mapping=mapping.astype(np.float32))

    @cached_property
    def _is_lost(self) -> bool:
        return self.mapping is not None and not self.mapping.any()

    def covers(self, word: object) -> bool:
        """Whether `word` is a string that is long enough to have an n-gram."""
        return isinstance(word, str) and len(word) >= max(1, self.min_n - 2) and not self._is_lost

    def vectors(self, words: Sequence[Token], size: int) -> np.ndarray:
        """For each word, the mean of its n-grams' rows minus `offset`; zeros if not covered."""
        rule = self.min_n, self.max_n, len(self.table)
        if self.fasttext:
            spelt = [word if isinstance(word, str) else "" for word in words]
            rows, offsets = fasttext_rows([w.encode(errors="surrogatepass") for w in spelt], *rule)
        else:
            rows, offsets = ngram_rows(words, *rule)
        result = np.zeros((len(words), size), np.float32)
        offset = 0 if self.offset is None else self.offset[:size]
        for i, word in enumerate(words):
            if self.covers(word) and offsets[i] < offsets[i + 1]:
                result[i] = self.table[rows[offsets[i] : offsets[i + 1]], :size].mean(0) - offset
                if self.mapping is not None:
                    result[i] = result[i] @ self.mapping[:-1] + self.mapping[-1]
        return result
