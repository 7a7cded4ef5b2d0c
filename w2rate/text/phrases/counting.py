"""Count the frequent runs of words exactly, in bounded memory.

Each thread reads the whole text, and counts only the runs in its own range of hashes. So threads
share no table, and a range that does not fit is cut up and read again.
"""

import math
import threading
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...util.threads import run_threads
from ._grams import LONGEST, Grams
from .text import Text

ROOM = 12_000_000  # runs in all threads' tables together, at 30 bytes each
MOST_KEPT = 1_000_000  # runs of one length: only the commonest go on
_TOKENS_A_RUN = {2: 3, 3: 6, 4: 18}  # about the fewest in prose, of the runs that are counted
_HASHES = 1 << 32

Counted = tuple[NDArray[np.int32], NDArray[np.int32]]


def frequent_runs(text: Text, length: int, least: int, shorter: Grams | None) -> Counted:
    """The padded runs of `length` words that occur `least` times, in order, with their counts.
    `shorter` holds those of one word fewer."""
    shards = len(list(text.each(None)))
    # What is frequent in the whole is at least this frequent in some shard.
    grams, counts = _count(text, length, -(-least // shards), shorter)
    if shards > 1:
        grams = np.unique(np.concatenate(list(text.each(grams))), axis=0)
        counts = np.minimum(sum(text.each(_recount(text, grams, length))), 2**31 - 1)
        grams, counts = _commonest(grams[counts >= least], counts[counts >= least].astype(np.int32))
    order = np.lexsort(grams.T[::-1])
    return grams[order], counts[order]


def _count(text: Text, length: int, least: int, shorter: Grams | None) -> Counted:
    room = max(min(len(text.ids) // _TOKENS_A_RUN[length], ROOM) // text.workers, 1024)
    ranges, lock, stopping = _cut(0, _HASHES, text.workers), threading.Lock(), threading.Event()
    found: Counted = np.zeros((0, LONGEST), np.int32), np.zeros(0, np.int32)

    def count_range(low: int, high: int) -> None:
        nonlocal found, least
        table = Grams(room)
        for start, stop in text.chunks:
            if stopping.is_set():
                return
            if not table.count(text.words(start, stop), length, shorter, low, high):
                # Different runs grow more slowly than the text.
                ranges.extend(_cut(low, high, 1 + math.floor((len(text.ids) / stop) ** 0.8)))
                return
        own = table.items(least)
        if shorter is not None:  # its sieve lets a few others through
            cuts = (shorter.get(own[0][:, at : at + length - 1].copy()) > 0 for at in (0, 1))
            whole = np.logical_and(*cuts)
            own = own[0][whole], own[1][whole]
        with lock:
            grams, counts = map(np.concatenate, zip(found, own, strict=True))
            least = max(least, _least_kept(counts))
            found = grams[counts >= least], counts[counts >= least]

    def work(_: int) -> None:
        while not stopping.is_set():
            with lock:
                if not ranges:
                    return
                low, high = ranges.pop()
            count_range(low, high)

    run_threads(work, text.workers, stopping.set)
    return found


def _cut(low: int, high: int, parts: int) -> list[tuple[int, int]]:
    return list(pairwise(low + (high - low) * part // parts for part in range(parts + 1)))


def _least_kept(counts: NDArray[np.int32]) -> int:
    """Equal counts stay or go together, so the order of counting does not matter."""
    if len(counts) <= MOST_KEPT:
        return 0
    return int(np.partition(counts, -MOST_KEPT - 1)[-MOST_KEPT - 1]) + 1


def _commonest(grams: NDArray[np.int32], counts: NDArray[np.int32]) -> Counted:
    kept = counts >= _least_kept(counts)
    return grams[kept], counts[kept]


def _recount(text: Text, grams: NDArray[np.int32], length: int) -> NDArray[np.int64]:
    """This shard's count of each run, however low."""
    numbers = Grams.of(grams, np.arange(1, len(grams) + 1, dtype=np.int32))

    def find(words: NDArray[np.int32], _: int) -> NDArray[np.int32]:
        padded = np.append(words, np.full(length, -1, np.int32))
        return numbers.get(np.lib.stride_tricks.sliding_window_view(padded, length).copy())

    counts = np.zeros(len(grams) + 1, np.int64)
    for found in text.map(find):
        counts += np.bincount(found, minlength=len(counts))
    return counts[1:]
