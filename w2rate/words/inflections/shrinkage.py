"""How far a word's other forms may fill in what its own contexts leave uncertain.

A word's direction is signal plus noise, and the signals of two forms are correlated. So its forms
predict it, and the best estimate of its signal lies between that prediction and its own direction:
nearer the prediction if the word is noisy, or the prediction good. docs/maths.md has the formulas.
"""

import numpy as np

from ...files.quantised import mix_rows
from ...util.threads import map_blocks
from .._products import pair_dots
from .candidates import Candidates

# The noise is `form_share` of the direction of a word seen this often, and falls as this power of
# the count. So it is measured between two halves of a corpus (benchmarks/words/comparing.py). It
# falls so slowly because a run's own chance stays in even the commonest words.
REFERENCE_COUNT, NOISE_DECAY, MOST_NOISE = 10, 0.125, 0.9
FEWEST_PAIRS = 10  # of a pattern, for its standard error to mean anything
STANDARD_ERRORS = 3  # among thousands of patterns, many are two above nothing by chance
MOST_CORRELATION = 0.9  # two forms are never quite one word
LEAST_LINK = 0.05  # a weaker one is not worth its work
_BLOCK, _MOST_BINS = 1 << 15, 64


def pulls(
    vectors: np.ndarray,
    lengths: np.ndarray,
    found: Candidates,
    counts: np.ndarray,
    form_share: float,
    threads: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Words, their forms, and how much of each form's direction is to be added to its word's."""
    noise = form_share * (np.maximum(counts, 1) / REFERENCE_COUNT) ** -NOISE_DECAY
    signal = 1 - np.minimum(noise, MOST_NOISE)
    bins = min(len(found.patterns) // _BLOCK + 1, _MOST_BINS)
    numbers, scales = ((found.patterns >> 32) * bins >> 32).astype(np.uint8), 1 / lengths

    def link_bin(number: slice) -> tuple[np.ndarray, np.ndarray]:
        own = np.flatnonzero(numbers == number.start)
        own = own[np.argsort(found.patterns[own], kind="stable")]
        return _links(vectors, scales, found.pairs.take(own, axis=1), found.patterns[own], signal)

    pairs, links = map(np.hstack, zip(*map_blocks(link_bin, bins, 1, threads), strict=True))
    (word, form), links = np.hstack([pairs, pairs[::-1]]), np.tile(links, 2)
    # The regression of a word on forms that are as like each other as they are like it.
    odds = links / (1 - links)
    weights = odds / (1 + np.bincount(word, odds))[word]
    explained = np.bincount(word, weights * links, len(counts))
    explained = np.minimum(explained, MOST_CORRELATION**2 * signal)
    weights *= ((1 - signal) / (signal - explained))[word]
    return word, form, weights


def _links(
    vectors: np.ndarray,
    scales: np.ndarray,
    pairs: np.ndarray,
    hashes: np.ndarray,
    signal: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The linked pairs, and how well each one's words predict each other. `hashes` rise.

    That is what their pattern promises, but no more than their own contexts show. The first keeps
    "app" from "apple", and the second "new" from "news".
    """
    sizes = np.diff(np.flatnonzero(np.diff(hashes, prepend=~hashes[:1])), append=len(hashes))
    is_regular = sizes >= FEWEST_PAIRS
    pairs, sizes = pairs.compress(np.repeat(is_regular, sizes), axis=1), sizes[is_regular]
    if not pairs.size:
        return pairs, np.zeros(0)
    patterns = np.repeat(np.arange(len(sizes)), sizes)
    shown = _excess_cosines(vectors, scales, pairs, patterns, sizes)
    # Noise shrinks a cosine by this factor, so well-attested pairs say most about their pattern.
    attested = np.sqrt(signal[pairs].prod(axis=0))
    evidence = np.bincount(patterns, attested**2)
    correlation = np.bincount(patterns, attested * shown) / evidence
    variance = np.bincount(patterns, (shown - correlation[patterns] * attested) ** 2) / (sizes - 1)
    correlation -= STANDARD_ERRORS * np.sqrt(variance / evidence)
    links = np.minimum(np.minimum(correlation, MOST_CORRELATION)[patterns] * attested, shown)
    return pairs[:, links > LEAST_LINK], links[links > LEAST_LINK]


def _excess_cosines(
    vectors: np.ndarray,
    scales: np.ndarray,
    pairs: np.ndarray,
    patterns: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    """Each pair's cosine, on a scale whose 0 is the mean for its endings on different stems.

    Any word in "ful" is somewhat like any in "less". Only the rest is owed to the stem.
    """
    cosines, offsets = pair_dots(vectors, *pairs) * scales[pairs].prod(axis=0), np.append(0, sizes)
    sums = (mix_rows(vectors, scales[side], side, offsets.cumsum()) for side in pairs)
    totals = np.einsum("pd,pd->p", *sums)
    usual = (totals - np.bincount(patterns, cosines)) / (sizes * (sizes - 1))
    # Where all the words point one way, rounding must not pass for evidence.
    return np.asarray((cosines - usual[patterns]) / np.maximum(1 - usual, 1e-3)[patterns])
