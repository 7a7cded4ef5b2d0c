"""Which texts a teacher is asked about."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

POOL_FACTOR = 4  # a sample is chosen among this many times its size


def digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


class Pool:
    """An even draw of `size` distinct texts from a stream of any length, each with a note.

    They are those with the lowest digests. So neither the stream's order nor its copies matter,
    and a stream that has changed a little gives nearly the same texts, whose answers are known.
    """

    def __init__(self, size: int) -> None:
        self._size, self._bar = size, b"\xff" * 17
        self._held: dict[bytes, tuple[str, Any]] = {}

    def offer(self, text: str, note: Any = None) -> None:
        if text.strip() and (key := digest(text)) < self._bar:
            self._held.setdefault(key, (text, note))
            if len(self._held) >= 2 * self._size:
                *kept, self._bar = sorted(self._held)[: self._size + 1]
                self._held = {key: self._held[key] for key in kept}

    def drawn(self) -> list[tuple[str, Any]]:
        """In the order of the digests, which is as good as random."""
        return [self._held[key] for key in sorted(self._held)[: self._size]]


def spread_sample(texts: Iterable[str], size: int) -> list[int]:
    """The rising places of at most `size` distinct texts that are not blank.

    Half are an even draw. The rest are first those that have a word which the sample so far
    lacks and other texts share, so that small subjects are not missed.
    """
    pool = Pool(POOL_FACTOR * size)
    for place, text in enumerate(texts):
        pool.offer(text, place)
    drawn = pool.drawn()
    if len(drawn) <= size:
        return sorted(place for _, place in drawn)
    even = size // 2
    holders = Counter(word for text, _ in drawn for word in _words(text))
    lacking = {word for word, count in holders.items() if count > 1}
    lacking.difference_update(*(_words(text) for text, _ in drawn[:even]))
    novel, others = [], []
    for text, place in drawn[even:]:
        if lacking.isdisjoint(words := _words(text)):
            others.append(place)
        else:
            novel.append(place)
            lacking -= words
    return sorted([*(place for _, place in drawn[:even]), *novel, *others][:size])


def _words(text: str) -> set[str]:
    return set(text.lower().split())
