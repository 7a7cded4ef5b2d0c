"""Draws the vectors of a word's forms ("walk", "walks", "walking") towards each other.

No language is built in. Two words are a *candidate* pair if only their endings differ, and the two
endings, such as "" and "s", are the pair's *pattern*. A candidate is accepted if

1. training has left its vectors near each other,
2. its pattern is common among the near pairs, and
3. it has enough evidence (see `_evidence`), which "cat, cats" has and "app, apple" lacks.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..util.lengths import row_lengths, with_length
from ..util.threads import map_blocks
from ._products import pair_dots

SHORTEST_STEM, LONGEST_ENDING, LONGEST_WORD = 3, 4, 32
LEAST_COSINE = 0.15  # of a near pair
# A pattern is common if it has at least this many of the near pairs, and this fraction of them.
FEWEST_PAIRS, LEAST_FRACTION = 10, 0.0003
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


def draw_forms_together(
    vectors: np.ndarray,
    words: Sequence[object],
    counts: np.ndarray,
    form_share: float,
    least_evidence: float,
    threads: int = 1,
) -> None:
    """Turn each vector towards the mean direction of its word's other forms, keeping its length.

    A form that is rarer than the word counts for less. `least_evidence` is a multiple of the
    median pair's, as less text makes all evidence weaker; 0 leaves that test out.
    """
    blocks = map_blocks(lambda rows: row_lengths(vectors[rows]), len(vectors), _BLOCK, threads)
    lengths = np.concatenate(blocks)
    pairs = _form_pairs(vectors, lengths, list(map(str, words)), counts, least_evidence, threads)
    if not pairs.size:
        return
    from scipy.sparse import csr_matrix  # slow to import

    word, form = np.hstack([pairs, pairs[::-1]])
    weights = np.sqrt(np.minimum(counts[form] / np.maximum(counts[word], 1), 1))
    totals = np.maximum(np.bincount(word, weights), 1)
    weights *= form_share * lengths[word] / lengths[form] / totals[word]
    pulls = csr_matrix((weights.astype(np.float32), (word, form)), (len(words),) * 2)
    moved = np.unique(word)
    pulls = pulls[moved]
    # All the pulls are found before any vector moves.
    blocks = map_blocks(lambda rows: pulls[rows] @ vectors, len(moved), _BLOCK, threads)

    def move(block: slice) -> None:
        rows, pulled = moved[block], blocks[block.start // _BLOCK]
        pulled += vectors[rows]
        vectors[rows] = pulled * (lengths[rows] / row_lengths(pulled))[:, None]

    map_blocks(move, len(moved), _BLOCK, threads)


def _form_pairs(
    vectors: np.ndarray,
    lengths: np.ndarray,
    words: Sequence[str],
    counts: np.ndarray,
    least_evidence: float,
    threads: int,
) -> np.ndarray:
    """The accepted pairs, as 2 x n word indices."""
    pairs, endings = _candidates(words, counts, threads)
    if not pairs.size:
        return pairs

    def are_near(block: slice) -> np.ndarray:
        some = pairs[:, block]
        products = pair_dots(vectors, *some)
        return np.asarray(products > LEAST_COSINE * lengths[some].prod(axis=0))

    near = np.concatenate(map_blocks(are_near, pairs.shape[1], _BLOCK, threads))
    pairs, backwards, pattern = pairs[:, near], np.greater(*endings)[near], endings.sum(axis=0)
    del endings
    # Most patterns are chance, and occur once: only the common ones are given numbers.
    common, near_pairs = np.unique(pattern[near], return_counts=True)
    is_common = near_pairs >= max(FEWEST_PAIRS, LEAST_FRACTION * near.sum())
    common, near_pairs = common[is_common], near_pairs[is_common]
    regular = np.isin(pattern, common)
    pairs, backwards = pairs[:, regular[near]], backwards[regular[near]]
    if not (least_evidence and pairs.size):
        return pairs
    number = common.searchsorted(pattern[regular])
    reliability = near_pairs / np.bincount(number)
    in_order = np.where(backwards, pairs[::-1], pairs)  # always "cat, cats", never "dogs, dog"
    evidence = _evidence(vectors, in_order, number[near[regular]], reliability, threads)
    return pairs[:, evidence > least_evidence * np.median(evidence)]


def _evidence(
    vectors: np.ndarray,
    pairs: np.ndarray,
    patterns: np.ndarray,
    reliability: np.ndarray,
    threads: int,
) -> np.ndarray:
    """reliability * (nearness + agreement), for each pair.

    - Reliability is the fraction of the pattern's candidates that are near. Nine in ten are for
      "" and "s"; three in ten are for "" and "le", whose pairs are accidents of spelling.
    - Nearness is the cosine of the two words.
    - Agreement is the cosine between the step from one word to the other and the sum of such steps
      in the pattern's other pairs. "walk, walking" goes as "talk, talking"; "mann, manning" not.
    """
    from scipy.sparse import csr_matrix

    def measured(block: slice) -> tuple[np.ndarray, np.ndarray]:
        first, second = (with_length(vectors.take(side, axis=0)) for side in pairs[:, block])
        return np.einsum("pd,pd->p", first, second), with_length(second - first)

    def summed_steps(block: slice) -> np.ndarray:
        steps = measured(block)[1]
        members = np.ones(len(steps), np.float32), (patterns[block], np.arange(len(steps)))
        return np.asarray(csr_matrix(members, (len(reliability), len(steps))) @ steps)

    def evidence(block: slice) -> np.ndarray:
        nearness, steps = measured(block)
        agreement = np.einsum("pd,pd->p", steps, with_length(sums[patterns[block]] - steps))
        return np.asarray(reliability[patterns[block]] * (nearness + agreement))

    sums = np.sum(map_blocks(summed_steps, len(patterns), _BLOCK, threads), axis=0)
    return np.concatenate(map_blocks(evidence, len(patterns), _BLOCK, threads))


def _candidates(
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
