"""Pairs and groups of documents that are nearly the same."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .encoder.counting import by_family, sparse_rows
from .encoder.weights import damped
from .index._match import WIDEST_BAND, agreeing_in_runs, band_keys, close_in_runs, pair_products
from .index.segment import Key, Segment
from .recall import bag_hashes
from .state import State

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Pairs = tuple[np.ndarray, np.ndarray]
MOST_PAIRS = 5_000_000
MOST_COMPARED = 10_000  # in a collection of up to this many, every pair is
LEAST_HASHED = 0.7  # below this threshold, so many pairs share a band that hashing gains nothing
# A pair at the threshold shares one band with this chance or more, and so misses all in 1%.
BAND_CHANCE, BANDS = 0.25, 16
# The same for vectors alone, whose bands are the signs of some of their projections.
LEAST_SIGNED, SIGN_CHANCE, SIGN_BANDS, SIGNS = 0.8, 0.06, 96, 512
_SIDE = 1024  # of a block of cosines
_PAIRS_AT_ONCE = 256
_ROUNDING = 1e-5  # equal texts must pass a threshold of 1
# These are as common as function words, and so weigh as little, but turn a statement round.
_NEGATIONS = frozenset(
    "not no never none nothing neither nor without cannot cant dont doesnt didnt isnt wasnt wont "  # noqa: SIM905
    "nicht nie kein keine keinen ohne niet geen nooit ikke inte ej pas jamais sans non senza não "
    "nunca sem sin nu nem ei değil не нет ні δεν "
    "لا لم ليس לא नहीं tidak bukan không 不 没 沒 未 無 无 "
    "ない ませ 안 못".split()
)


@dataclass(frozen=True, eq=False)
class _Texts:
    """What is compared of some documents."""

    segment: Segment
    rows: np.ndarray  # in the segment
    words: "csr_matrix | None"  # weighted as in a vector, at length 1
    negations: np.ndarray

    def word_scores(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The cosine of the words. If one text has more negations, it is as if two words were
        lost, which only a short text notices."""
        assert self.words is not None
        scores = pair_products(
            self.words.indptr, self.words.indices, self.words.data, first, second
        )
        odd = np.flatnonzero(self.negations[first] != self.negations[second])
        lengths = np.maximum(*(self.segment.lengths[self.rows[it[odd]]] for it in (first, second)))
        scores[odd] *= 1 - 2 / lengths.clip(2)
        return scores

    def cosines(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        cosines = np.empty(len(first), np.float32)
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            units = (self.segment.units(self.rows[it[block]]) for it in (first, second))
            cosines[block] = np.einsum("ij,ij->i", *units)
        return cosines

    def subset(self, places: np.ndarray) -> "_Texts":
        # A copy has one type for both of its index arrays, which SciPy before 1.12 needs.
        words = None if self.words is None else _for_kernels(self.words.copy()[places])
        return replace(self, rows=self.rows[places], words=words, negations=self.negations[places])


def find_duplicates(
    state: State, threshold: float, by_words_too: bool, exact: bool
) -> list[tuple[Key, Key, float]]:
    texts = _texts(state, by_words_too)[0]
    cure = "Raise it, or use duplicate_groups(), as n exact copies make n * (n - 1) / 2 pairs."
    first, second, scores = _pairs(texts, threshold, exact, cure)
    firsts, seconds = (map(texts.segment.keys.__getitem__, it.tolist()) for it in (first, second))
    return list(zip(firsts, seconds, scores.tolist(), strict=True))


def find_groups(state: State, threshold: float, by_words_too: bool, exact: bool) -> list[list[Key]]:
    """The closest pairs come first, and two groups join only if each of their pairs is close."""
    texts, hashes = _texts(state, by_words_too)
    # One text stands for all of its exact copies, whose pairs would be too many.
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    heads, later = firsts[kinds], np.flatnonzero(firsts[kinds] != texts.rows)
    alike = texts.cosines(heads[later], later) >= 1 - _ROUNDING
    groups: dict[int, list[int]] = {}
    for row, head in zip(later[alike].tolist(), heads[later[alike]].tolist(), strict=True):
        groups.setdefault(head, [head]).append(row)
    rows = np.delete(texts.rows, later[alike])
    first, second, _ = _pairs(texts.subset(rows), threshold, exact, "Raise it.")
    pairs = list(zip(rows[first].tolist(), rows[second].tolist(), strict=True))
    close, joined = set(pairs), {row: [row] for pair in pairs for row in pair}
    for a, b in pairs:
        left, right = joined[a], joined[b]
        if left is not right and all((min(x, y), max(x, y)) in close for x in left for y in right):
            left += right
            joined.update(dict.fromkeys(right, left))
    found = [own for head, own in groups.items() if head not in joined]
    for head, own in joined.items():
        if own[0] == head:
            found.append(sorted(row for each in own for row in groups.get(each, [each])))
    found.sort(key=lambda own: (-len(own), own[0]))
    return [[texts.segment.keys[row] for row in own] for own in found if own[1:]]


def _texts(state: State, by_words_too: bool) -> tuple[_Texts, np.ndarray]:
    """With a hash of each one's words."""
    with state.lock:
        segment = state.readout.index.whole()
        families, importance = state.families, state.weights.importance
    counts = segment.bags(len(families.words)).words
    is_negation = [
        word in _NEGATIONS or (isinstance(word, str) and word.endswith("n't"))
        for word in (word.lower() if isinstance(word, str) else word for word in families.words)
    ]
    hashes, words = bag_hashes(counts), None
    if by_words_too:
        words = damped(by_family(counts, families))
        words.data *= importance[words.indices]
        words = _with_dropped_words(
            words, segment, segment.lengths - counts @ np.ones(counts.shape[1], np.int64), hashes
        )
        lengths = np.sqrt(np.asarray(words.power(2).sum(axis=1)).ravel())
        words.data /= np.repeat(lengths, np.diff(words.indptr))
        words = _for_kernels(words)
    negations = counts @ np.array(is_negation, np.int32)
    return _Texts(segment, np.arange(len(segment)), words, negations), hashes


def _with_dropped_words(
    words: "csr_matrix", segment: Segment, dropped: np.ndarray, hashes: np.ndarray
) -> "csr_matrix":
    """A compact model knows only how many of a document's words it has dropped. They are taken to
    weigh all that they could, and to be shared only by documents with the very same vector."""
    from scipy.sparse import hstack

    if not len(rows := np.flatnonzero(dropped > 0)):
        return words
    bits = np.ascontiguousarray(segment.vectors[rows]).view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
    _, kinds = np.unique(np.einsum("ij,j->i", bits, factors) + hashes[rows], return_inverse=True)
    weights = np.sqrt(1.5 * dropped[rows], dtype=np.float32)  # (1 + log n)^2 < 1.5 n
    starts = np.append(0, np.cumsum(dropped > 0))
    return hstack([words, sparse_rows(weights, kinds, starts, len(rows))], "csr")


def _for_kernels(words: "csr_matrix") -> "csr_matrix":
    words.sort_indices()
    words.indptr, words.indices = words.indptr.astype(np.int64), np.asarray(words.indices, np.int32)
    return words


def _pairs(texts: _Texts, threshold: float, exact: bool, cure: str) -> tuple[np.ndarray, ...]:
    """Places, later places and scores, with the best first."""
    bar, count = min(threshold, 1 - _ROUNDING), len(texts.rows)
    if texts.words is None:
        hashed, least, most = _signed_alike, LEAST_SIGNED, 3 * MOST_COMPARED
    else:
        hashed, least, most = _in_one_band, LEAST_HASHED, MOST_COMPARED
    is_hashed = not exact and count > most and bar >= least - _ROUNDING
    found, total = [np.zeros(0, np.int64)], 0
    for first, second in (hashed if is_hashed else _with_close_vectors)(texts, bar):
        is_checked = is_hashed or texts.words is None
        kept = slice(None) if is_checked else texts.word_scores(first, second) >= bar
        found.append(first[kept] * count + second[kept])
        if (total := total + len(found[-1])) > 2 * MOST_PAIRS:  # bands find a pair many times
            found = [_distinct(found, threshold, cure)]
            total = len(found[0])
    first, second = np.divmod(_distinct(found, threshold, cure), max(count, 1))
    scores = texts.cosines(first, second)
    if texts.words is not None:
        scores = np.minimum(scores, texts.word_scores(first, second))
    scores[scores > 1 - _ROUNDING] = 1
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= bar)]
    return first[order], second[order], scores[order]


def _distinct(found: list[np.ndarray], threshold: float, cure: str) -> np.ndarray:
    codes = np.sort(np.concatenate(found))
    if len(codes := codes[np.diff(codes, prepend=-1) != 0]) > MOST_PAIRS:
        raise ValueError(f"more than {MOST_PAIRS:,} pairs reach threshold={threshold:g}. {cure}")
    return codes


def _with_close_vectors(texts: _Texts, bar: float) -> Iterator[Pairs]:
    """Every pair is compared, a block at a time."""
    units, rows = texts.segment.units, texts.rows
    is_all = len(rows) == len(texts.segment)

    def block(start: int) -> np.ndarray:
        places = slice(start, start + _SIDE)
        return units(places if is_all else rows[places])

    for start in range(0, len(rows), _SIDE):
        own = block(start)
        for other in range(start, len(rows), _SIDE):
            cosines = own @ block(other).T
            first, second = np.divmod(np.flatnonzero(cosines >= bar), cosines.shape[1])
            if (once := first + start < second + other).any():
                yield first[once] + start, second[once] + other


def _signed_alike(texts: _Texts, bar: float) -> Iterator[Pairs]:
    """By SimHash. Two vectors lie on different sides of a random plane with the chance of their
    angle over pi, and share a band if none of its planes parts them."""
    random, count = np.random.default_rng(0), len(texts.rows)
    planes = random.standard_normal((texts.segment.vectors.shape[1], SIGNS), np.float32)
    signs, is_used = np.empty((count, SIGNS // 8), np.uint8), np.empty(count, bool)
    for start in range(0, count, _SIDE):
        units = texts.segment.units(texts.rows[(block := slice(start, start + _SIDE))])
        signs[block], is_used[block] = np.packbits(units @ planes > 0, axis=1), units.any(axis=1)
    places, bits, signs = np.flatnonzero(is_used), count.bit_length(), signs.view(np.uint64)
    parted = math.acos(bar) / math.pi
    width = min(int(math.log(SIGN_CHANCE) / math.log1p(-parted)), 64)
    most = int(SIGNS * parted + 3.5 * (SIGNS * parted * (1 - parted)) ** 0.5) + 1
    columns, found = signs[places].T.copy(), np.empty((2 * len(places), 2), np.int64)
    for _ in range(SIGN_BANDS):
        masks = np.zeros(len(columns), np.uint64)  # no two have a bit in the same place
        chosen = np.uint64(1) << random.permutation(64)[:width].astype(np.uint64)
        np.bitwise_or.at(masks, random.integers(len(masks), size=width), chosen)
        keys = np.bitwise_or.reduce(columns & masks[:, None]) * np.uint64(0x9E3779B97F4A7C15)
        entries = keys >> np.uint64(bits) << np.uint64(bits) | places.view(np.uint64)
        entries.sort()
        place = 0
        while place < len(entries):
            place, size = agreeing_in_runs(signs, entries, bits, place, most, found)
            first, second = found[:size].T
            close = texts.cosines(first, second) >= bar
            yield first[close], second[close]


def _in_one_band(texts: _Texts, bar: float) -> Iterator[Pairs]:
    """By weighted MinHash. Two texts whose words have the cosine c win a race with the same word
    with a chance of about c squared or more, and share a band if they do so in all of its races."""
    words, random = texts.words, np.random.default_rng(0)
    assert words is not None
    races = min(max(int(math.log(BAND_CHANCE) / math.log(bar**2)), 2), WIDEST_BAND)
    places = np.flatnonzero(np.diff(words.indptr))
    rows, bits = (words.indptr, words.indices, words.data), words.shape[0].bit_length()
    dense, found = np.zeros(words.shape[1], np.float32), np.empty((2 * len(places), 2), np.int64)
    for _ in range(BANDS):
        draws = random.standard_exponential((words.shape[1], races), np.float32)
        entries = band_keys(*rows, draws)[places] << np.uint64(bits) | places.view(np.uint64)
        entries.sort()
        place = 0
        while place < len(entries):
            place, count = close_in_runs(*rows, entries, bits, place, bar - _ROUNDING, dense, found)
            yield found[:count, 0].copy(), found[:count, 1].copy()
