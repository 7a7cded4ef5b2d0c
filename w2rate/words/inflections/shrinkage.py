"""How far a word's other forms may fill in what its own contexts leave uncertain.

A word's direction is signal plus noise, and the signals of two forms are correlated. So its forms
predict it, and the best estimate of its signal lies between that prediction and its own direction:
nearer the prediction if the word is noisy, or the prediction good. docs/maths.md has the formulas.
"""

import numpy as np
from scipy.sparse import csr_matrix

from ...util.lengths import row_lengths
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
_BLOCK, _PATTERNS_A_BLOCK = 8192, 256


def pulls(
    vectors: np.ndarray, found: Candidates, counts: np.ndarray, form_share: float, threads: int
) -> csr_matrix:
    """Entry (w, f) is how much of form f's direction is to be added to word w's."""
    noise = form_share * (np.maximum(counts, 1) / REFERENCE_COUNT) ** -NOISE_DECAY
    signal = 1 - np.minimum(noise, MOST_NOISE)
    pairs, links = _links(vectors, found, signal, threads)
    (word, form), links = np.hstack([pairs, pairs[::-1]]), np.tile(links, 2)
    # The regression of a word on forms that are as like each other as they are like it.
    odds = links / (1 - links)
    weights = odds / (1 + np.bincount(word, odds))[word]
    explained = np.bincount(word, weights * links, len(counts))
    explained = np.minimum(explained, MOST_CORRELATION**2 * signal)
    weights *= ((1 - signal) / (signal - explained))[word]
    return csr_matrix((weights, (word, form)), (len(counts),) * 2)


def _links(
    vectors: np.ndarray, found: Candidates, signal: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The linked pairs, and how well each one's words predict each other.

    That is what their pattern promises, but no more than their own contexts show. The first keeps
    "app" from "apple", and the second "new" from "news".
    """
    patterns, sizes = np.unique(found.patterns, return_counts=True)
    patterns, sizes = patterns[sizes >= FEWEST_PAIRS], sizes[sizes >= FEWEST_PAIRS]
    regular = np.isin(found.patterns, patterns)
    pairs, patterns = found.pairs[:, regular], patterns.searchsorted(found.patterns[regular])
    if not pairs.size:
        return pairs, np.zeros(0)
    shown = _excess_cosines(vectors, pairs, patterns, sizes, threads)
    # Noise shrinks a cosine by this factor, so well-attested pairs say most about their pattern.
    attested = np.sqrt(signal[pairs].prod(axis=0))
    evidence = np.bincount(patterns, attested**2)
    correlation = np.bincount(patterns, attested * shown) / evidence
    variance = np.bincount(patterns, (shown - correlation[patterns] * attested) ** 2) / (sizes - 1)
    correlation -= STANDARD_ERRORS * np.sqrt(variance / evidence)
    links = np.minimum(np.minimum(correlation, MOST_CORRELATION)[patterns] * attested, shown)
    return pairs[:, links > LEAST_LINK], links[links > LEAST_LINK]


def _excess_cosines(
    vectors: np.ndarray, pairs: np.ndarray, patterns: np.ndarray, sizes: np.ndarray, threads: int
) -> np.ndarray:
    """Each pair's cosine, on a scale whose 0 is the mean for its endings on different stems.

    Any word in "ful" is somewhat like any in "less". Only the rest is owed to the stem.
    """
    scales = 1 / row_lengths(vectors)
    dots = map_blocks(lambda at: pair_dots(vectors, *pairs[:, at]), len(patterns), _BLOCK, threads)
    cosines = np.concatenate(dots) * scales[pairs].prod(axis=0)
    shape = len(sizes), len(vectors)
    first, second = (csr_matrix((scales[side], (patterns, side)), shape) for side in pairs)

    def all_cosines(block: slice) -> np.ndarray:
        return np.asarray(np.einsum("pd,pd->p", first[block] @ vectors, second[block] @ vectors))

    totals = np.concatenate(map_blocks(all_cosines, len(sizes), _PATTERNS_A_BLOCK, threads))
    usual = (totals - np.bincount(patterns, cosines)) / (sizes * (sizes - 1))
    # Where all the words point one way, rounding must not pass for evidence.
    return np.asarray((cosines - usual[patterns]) / np.maximum(1 - usual, 1e-3)[patterns])
