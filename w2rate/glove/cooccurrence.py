"""Distance-weighted co-occurrence counts, summed and shuffled in bounded memory.

The corpus is taken a segment at a time. An index of each word's positions lets a thread add up
one word's whole row in an array that stays in its cache. The rows go to a temporary file, dealt
into piles by a hash of the pair. Equal pairs from different segments so meet in one pile, and a
hash table sums and shuffles each pile at once.

The counts do not have to fit in memory. They go to temporary files in `TMPDIR`, at 12 bytes for
each distinct pair of words, and are deleted when `train()` returns. While counting, a second file
holds each pair once for each segment of the corpus in which it occurs. A segment is 62 million
tokens per `memory_gb`.

- The model: 16 bytes a word for each of `vector_size + 2` columns, rounded up to a multiple of 16;
  plus the vocabulary and `wv`.
- Each thread: about 40 bytes a word.
- An index of the second file: grows with the square of the corpus's length over `memory_gb`, so
  keep at least the default for billions of tokens.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..files.local import write_scratch
from ..text.corpus import END, Corpus
from ..text.vocabulary import UNKNOWN, Vocabulary
from ..util.threads import for_each, run_threads
from ._glove import count_words, deal, merge, place

# The counts are symmetric, so only pairs with other <= word are kept.
PAIR = np.dtype([("word", np.int32), ("other", np.int32), ("count", np.float32)])

# These two keep each call that Ctrl-C cannot break short.
_SLICE_TOKENS = 1 << 20
_MAX_BATCH_PAIRS = 1 << 22
_MAX_SEGMENT_TOKENS = 1 << 30  # positions are 32-bit
_LEAST_THREAD_BYTES = 1 << 24
_TURNS_PER_THREAD = 16


class PairFile:
    """Pairs in a temporary file that goes when this object does. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, pairs: np.ndarray) -> int:
        """Write pairs, and return the place of the first."""
        data = pairs.view(np.uint8).data
        with self._lock:
            start = self._length
            self._file.seek(start * PAIR.itemsize)
            write_scratch(self._file, data, "the co-occurrence counts, which grow with window")
            self._length += len(pairs)
        return start

    def read_into(self, pairs: np.ndarray, start: int) -> None:
        """It moves no file position, and so takes no lock."""
        data = pairs.view(np.uint8).data
        if os.preadv(self._file.fileno(), [data], start * PAIR.itemsize) != pairs.nbytes:
            raise OSError("the temporary file of co-occurrence counts was cut short")

    def read(self, start: int, most: int) -> np.ndarray:
        pairs = np.empty(min(most, self._length - start), PAIR)
        self.read_into(pairs, start)
        return pairs


@dataclass(frozen=True)
class Budget:
    """How the memory is shared out."""

    threads: int
    segment_tokens: int
    batch_pairs: int  # what a thread holds before it writes, and about the most in a pile

    @classmethod
    def of(cls, memory: int, workers: int, tokens: int, window: int) -> "Budget":
        threads = max(1, min(workers, memory // _LEAST_THREAD_BYTES))
        # Half for a segment's words and positions, half for two batches a thread.
        segment = min(memory // 16, _MAX_SEGMENT_TOKENS, tokens)
        batch = min(memory // (4 * threads * PAIR.itemsize), _MAX_BATCH_PAIRS, tokens * window)
        return cls(threads, max(segment, 1), max(batch, 1))

    def bytes_needed(self, words: int) -> int:
        batches = 3 * PAIR.itemsize * (self.batch_pairs + words)
        return 8 * self.segment_tokens + self.threads * batches


def count_pairs(
    corpus: Corpus, vocabulary: Vocabulary, window: int, budget: Budget, seed: int
) -> PairFile:
    """Each pair of words that share a window, once, in an order drawn from `seed`.

    Two words d apart count 1/d for each other. Unknown words are dropped first.
    """
    words, tokens = len(vocabulary), len(corpus.ids)
    segments = -(-tokens // budget.segment_tokens)
    most_pairs = min(tokens * window, segments * words * (words + 1) // 2)
    piles = _Piles(1 + most_pairs // budget.batch_pairs, seed)
    for text, fresh in _segments(corpus, vocabulary, window, budget.segment_tokens):
        _count_segment(text, fresh, words, window, budget, piles)
        del text  # the merge needs its room
    return piles.merged(budget.threads)


def _segments(
    corpus: Corpus, vocabulary: Vocabulary, window: int, size: int
) -> Iterator[tuple[np.ndarray, int]]:
    """The known words between two ENDs, and where those start that the last segment lacked."""
    translation = np.append(vocabulary.translation(corpus.words), np.int32(END))  # END is -1
    text = np.full(size + window + 2, END, np.int32)
    fresh = 1
    for first in range(0, len(corpus.ids), size):
        ids, length = corpus.ids[first : first + size], fresh
        for start in range(0, len(ids), _SLICE_TOKENS):
            words = translation[ids[start : start + _SLICE_TOKENS]]
            words = words[words != UNKNOWN]
            text[length : length + len(words)] = words
            length += len(words)
        text[length] = END
        yield text[: length + 1], fresh
        tail = text[max(length - window, 0) : length]
        unfinished = tail[np.flatnonzero(tail == END).max(initial=-1) + 1 :]
        fresh = 1 + len(unfinished)
        text[1:fresh] = unfinished


def _positions(text: np.ndarray, words: int) -> tuple[np.ndarray, np.ndarray]:
    """Word i stands at `positions[bounds[i]:bounds[i + 1]]`."""
    starts = range(0, len(text), _SLICE_TOKENS)
    counts = np.zeros(words + 1, np.int64)
    for start in starts:
        counts += np.bincount(text[start : start + _SLICE_TOKENS] - END, minlength=words + 1)
    counts[0] = 0
    bounds = np.cumsum(counts, dtype=np.int32)
    positions, cursors = np.empty(bounds[-1], np.int32), bounds.copy()
    for start in starts:
        place(text, start, min(start + _SLICE_TOKENS, len(text)), cursors, positions)
    return positions, bounds


def _count_segment(
    text: np.ndarray, fresh: int, words: int, window: int, budget: Budget, piles: "_Piles"
) -> None:
    positions, bounds = _positions(text, words)
    weights_at = np.append(0, 1 / np.arange(1, window + 1))
    # Turns of about equal work, which the threads take until none is left.
    present = np.flatnonzero(np.diff(bounds)).astype(np.int64)
    cuts = np.linspace(0, len(positions), _TURNS_PER_THREAD * budget.threads, endpoint=False)
    turns = iter(np.split(present, np.searchsorted(bounds[present], cuts)))
    stopped = np.zeros(1, np.intc)

    def work(_: int) -> None:
        sums, touched = np.zeros(words), np.empty(words + 1, np.int32)
        batch, held = np.empty(budget.batch_pairs + words, PAIR), 0
        for turn in turns:
            while len(turn):
                done, written = count_words(
                    text, fresh, positions, bounds, turn, weights_at, sums, touched, batch[held:],
                    stopped,
                )  # fmt: skip
                if stopped[0]:
                    return
                turn, held = turn[done:], held + written
                if len(turn):
                    piles.add(batch[:held])
                    held = 0
        piles.add(batch[:held])

    run_threads(work, budget.threads, lambda: stopped.fill(1))


class _Piles:
    """Batches of pairs on disk, each sorted by pile."""

    def __init__(self, count: int, seed: int) -> None:
        self._count = count
        self._seed = int(np.random.default_rng(seed).integers(2**63))
        self._file = PairFile()
        self._batches: list[tuple[int, np.ndarray]] = []

    def add(self, pairs: np.ndarray) -> None:
        dealt, bounds = np.empty_like(pairs), np.zeros(self._count + 1, np.int32)
        deal(pairs, self._seed, dealt, bounds)
        self._batches.append((self._file.append(dealt), bounds))

    def merged(self, threads: int) -> PairFile:
        result = PairFile()
        for_each(lambda pile: self._merge(pile, result), range(self._count), threads)
        return result

    def _merge(self, pile: int, result: PairFile) -> None:
        pieces = [(start, *bounds[pile : pile + 2].tolist()) for start, bounds in self._batches]
        pairs, held = np.empty(sum(last - first for _, first, last in pieces), PAIR), 0
        for start, first, last in pieces:
            self._file.read_into(pairs[held : held + last - first], start + first)
            held += last - first
        table = np.zeros(2 * len(pairs) + 1, PAIR)
        result.append(table[: merge(pairs, self._seed, table)])
