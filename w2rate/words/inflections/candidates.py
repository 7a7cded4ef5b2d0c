"""Finds the pairs of words that differ only in their endings. No language is built in.

The two endings, such as "" and "s", are a pair's *pattern*.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ...util.threads import map_blocks

SHORTEST_STEM, LONGEST_ENDING, LONGEST_WORD = 3, 4, 32
# Only the commonest words of a stem are compared, which bounds the work on any vocabulary.
MOST_FORMS = 16
_BLOCK, _MOST_BINS = 8192, 64
# A string's hash is the sum of its letters, each times a random number for its position.
_FACTORS = np.random.default_rng(0).integers(2**64, size=LONGEST_WORD + LONGEST_ENDING, dtype="u8")


class _Splits(NamedTuple):
    """Words split into a stem and an ending. The two strings are held as hashes."""

    word: np.ndarray
    stem: np.ndarray
    ending: np.ndarray
    first_letter: np.ndarray  # of the ending, or 0 if it is empty


class Candidates(NamedTuple):
    pairs: np.ndarray  # 2 x n word indices, in one order for a pattern: "cat, cats", "dog, dogs"
    patterns: np.ndarray  # as hashes


def candidates(words: Sequence[object], counts: np.ndarray, threads: int) -> Candidates:
    pairs, endings = _all_pairs(list(map(str, words)), counts, threads)
    return Candidates(np.where(np.greater(*endings), pairs[::-1], pairs), endings.sum(axis=0))


def _all_pairs(
    words: Sequence[str], counts: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs with one stem: 2 x n word indices, and 2 x n hashes of their endings."""
    # A stem's hash says which bin its splits go to, so that each bin is paired alone, in cache.
    bins = min(-(-len(words) // _BLOCK), _MOST_BINS)
    blocks = map_blocks(
        lambda block: _binned(_splits(words[block], block.start), bins), len(words), _BLOCK, threads
    )
    commonness = np.empty(len(counts), np.int64)
    commonness[np.argsort(-counts, kind="stable")] = np.arange(len(counts))

    def pair_bin(number: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        parts = zip(*(block[number.start] for block in blocks), strict=True)
        return _stem_pairs(_Splits(*map(np.concatenate, parts)), commonness)

    found = map_blocks(pair_bin, bins, 1, threads)
    blocks.clear()
    pairs, endings = zip(*chain.from_iterable(zip(*found, strict=True)), strict=True)
    return np.hstack(pairs), np.hstack(endings)


def _binned(splits: _Splits, bins: int) -> list[_Splits]:
    numbers = ((splits.stem >> 32) * bins >> 32).astype(np.uint8)
    order = np.argsort(numbers, kind="stable")
    edges = pairwise(numbers[order].searchsorted(np.arange(bins + 1)).tolist())
    fields = [field[order] for field in splits]
    return [_Splits(*(field[start:stop] for field in fields)) for start, stop in edges]


def _stem_pairs(splits: _Splits, commonness: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs each word with the one 1, 2, 3... places before it, which finds all of a stem's pairs
    without a loop over stems. Gives their words and endings, for each distance."""
    order, ranks = _by_stem(splits, commonness)
    found = []
    rarer = np.flatnonzero(ranks < MOST_FORMS)
    for distance in range(1, MOST_FORMS):
        rarer = rarer[ranks[rarer] >= distance]
        both = np.stack([order[rarer - distance], order[rarer]])
        # Endings that begin alike belong to a longer stem, under which the pair is found too.
        both = both[:, np.not_equal(*splits.first_letter[both])]
        found.append((splits.word[both], splits.ending[both]))
    return found


def _by_stem(splits: _Splits, commonness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The splits of stems with several words, by stem and then commonest first, and each one's
    place in its stem. Two sorts of plain integers are much quicker than one on three keys."""
    order = np.argsort(splits.stem)
    follows = np.diff(splits.stem[order], prepend=~splits.stem[order[:1]]) == 0
    in_company = follows | np.roll(follows, -1)
    order, follows = order[in_company], follows[in_company]
    stems = np.cumsum(~follows) - 1
    order = order[np.argsort(stems << 32 | commonness[splits.word[order]])]
    return order, np.arange(len(order)) - np.flatnonzero(~follows)[stems]


def _splits(words: Sequence[str], first: int) -> _Splits:
    """Every way to split the words, whose indices start at `first`."""
    # A token with a digit is a number or an id, and has no forms.
    block = [
        word
        if len(word) <= LONGEST_WORD and (word.isalpha() or not any(map(str.isdigit, word)))
        else ""
        for word in words
    ]
    sizes = np.fromiter(map(len, block), np.int64, len(block))
    width = sizes.max() + LONGEST_ENDING
    letters = np.array(block, f"U{width}").view(np.uint32).reshape(len(block), width)
    stems, found = (letters * _FACTORS[:width]).cumsum(axis=1), []
    for cut in sizes - np.arange(LONGEST_ENDING + 1)[:, None]:
        rows = np.flatnonzero(cut >= SHORTEST_STEM)
        endings = letters[rows[:, None], cut[rows, None] + np.arange(LONGEST_ENDING)]
        # A pattern's hash is the sum of its endings'. Unsquared, "ab" + "cd" = "ad" + "cb".
        hashes = (endings @ _FACTORS[:LONGEST_ENDING]) ** 2
        indices = (first + rows).astype(np.int32)
        found.append((indices, stems[rows, cut[rows] - 1], hashes, endings[:, 0]))
    return _Splits(*map(np.concatenate, zip(*found, strict=True)))
