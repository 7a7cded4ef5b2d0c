"""What queries read: word vectors and the other tables derived from the weights."""

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..files.quantised import mix_rows
from ..kernels._kernels import padded_size
from ..queries.scores import unknown_gain
from ..text.vocabulary import Vocabulary
from ..util.threads import map_blocks
from ..vectors.keyed import KeyedVectors
from ..vectors.subwords import Subwords, ngram_rows
from . import _products
from .constants import Constants
from .inflections.forms import draw_forms_together
from .layout import Layout
from .outputs import huffman, sampling
from .settings import Settings
from .weights import Weights

_BLOCK, _CACHED_ROWS = 8192, 1024
_MOST_THREADS = 16  # memory, not arithmetic, limits the read-out past that


class WordTables:
    """`wv` and `common` are saved with a model, so that loading it reads no weights.

    `common` is the unit direction that the frequency-weighted means of all sentences share.
    """

    _uncentred: tuple[int, np.ndarray] | None = None  # as of so many edits to `wv`

    def __init__(
        self,
        wv: KeyedVectors,
        common: np.ndarray,
        settings: Settings,
        constants: Constants,
        counts: np.ndarray,
        weights: Weights,
    ) -> None:
        self.wv, self.common, self._constants = wv, common, constants
        self._settings, self._counts, self._weights = settings, counts, weights
        # The compiled queries of one string, each with the edits to `wv` that it has seen.
        self.compiled: dict[Any, tuple[Any, Any]] = {}

    def tensors(self) -> dict[str, np.ndarray]:
        return self.wv._tensors() | {"common_direction": self.common}

    @cached_property
    def word_weights(self) -> np.ndarray:
        return _sif_weights(self._counts, self._constants.sif)

    @cached_property
    def peak_weights(self) -> np.ndarray:
        return _sif_weights(self._counts, self._constants.peak_sif)

    @cached_property
    def even_weights(self) -> np.ndarray:
        return np.ones(len(self._counts), np.float32)

    @cached_property
    def keep_chances(self) -> np.ndarray:
        sample, least = self._settings.sample, self._constants.least_thinned_count
        return sampling.keep_chances(self._counts, sample, least).astype(np.float32)

    @cached_property
    def score_offsets(self) -> np.ndarray:
        """What turns a word's score into log(P(word | context) / P(word)).

        With hs the score is log P(word | context). With k negatives drawn from q, it settles at
        log(P(word | context) / (k q(word))). Subsampling keeps a word with the same chance in
        every context, so the ratio is the same with and without it.
        """
        settings, kept = self._settings, np.maximum(self._counts, 1) * self.keep_chances
        noise = settings.negative * sampling.negative_chances(self._counts, settings.ns_exponent)
        return np.asarray(np.log((1 if settings.hs else noise) * kept.sum() / kept))

    @cached_property
    def unknown_gain(self) -> float:
        return unknown_gain(self._counts)

    @cached_property
    def paths(self) -> huffman.Paths | None:
        return None if self._weights.tree is None else huffman.paths(self._weights.tree)

    @cached_property
    def targets(self) -> np.ndarray:
        """A target row per word. With hs, it is the mean of the nodes on the word's path, each
        signed towards the word."""
        paths = self.paths
        if paths is None:
            return self._weights.targets
        lengths = np.diff(paths.offsets)
        shares = (paths.signs / np.repeat(lengths, lengths)).astype(np.float32)
        return mix_rows(self._weights.targets, shares, paths.nodes, paths.offsets)

    @property
    def bag_vectors(self) -> np.ndarray:
        """What each word adds to a bag. It is padded."""
        subwords = self.wv._subwords
        if subwords is None or subwords.offset is None or not self._settings.bucket:
            assert self._weights.vectors is not None
            return self._weights.vectors
        edits, cached = self.wv._edits, self._uncentred
        if cached is None or cached[0] != edits:
            vectors = self.wv._table()[: len(self._counts)] + subwords.offset
            padding = (0, 0), (0, self._weights.layout.bag_width - vectors.shape[1])
            cached = self._uncentred = edits, np.pad(vectors, padding)
        return cached[1]


def read_out(
    settings: Settings, constants: Constants, vocabulary: Vocabulary, weights: Weights
) -> WordTables:
    """A word's vector is its context vector plus a share of its target vector, centred.

    The context vector says which words are used alike, and the target vector which occur together.
    """
    size, counts = settings.vector_size, vocabulary.counts
    threads = _threads(settings, len(counts))

    def on_blocks(work: Callable[[slice], Any]) -> list[Any]:
        return map_blocks(work, len(counts), _BLOCK, threads)

    vectors = _context_vectors(settings, vocabulary, weights, threads)
    targets = weights.targets[:, :size]
    # hs has no target per word, and an unseen word would have none to compare.
    has_targets = not settings.hs and weights.ngrams is None
    if has_targets:
        own, other = (_magnitude(table, threads) for table in (vectors, targets))
        share = constants.target_mix * own / (other or 1)
        on_blocks(lambda rows: operator.iadd(vectors[rows], share * targets[rows]))
    sums = on_blocks(lambda rows: vectors[rows].sum(axis=0, dtype=np.float64))
    centre = (np.sum(sums, axis=0) / len(vectors)).astype(np.float32)
    if len(vectors) <= 2:  # centring would leave zeros or opposites
        centre[:] = 0
    on_blocks(lambda rows: operator.isub(vectors[rows], centre))
    if weights.layout.staged and has_targets:
        shortfall = constants.small_corpus / max(counts.sum(), 1)
        boost = min(max(shortfall**0.5, 1), constants.most_chain_boost)
        _fold_in_chains(vectors, weights, boost * constants.chain_mix, counts, threads)
    if settings.form_share:
        share, evidence = settings.form_share, constants.least_form_evidence
        draw_forms_together(vectors, vocabulary.words, counts, share, threads, evidence)
    subwords = None
    if weights.ngrams is not None and settings.min_n and settings.max_n:
        subwords = Subwords(settings.min_n, settings.max_n, weights.ngrams, centre)
    # einsum, unlike BLAS, gives the same bits on any number of threads.
    emphasis = (counts * _sif_weights(counts, constants.sif)).astype(np.float32)
    common = np.sum(on_blocks(lambda at: np.einsum("w,wd->d", emphasis[at], vectors[at])), axis=0)
    common /= np.linalg.norm(common) or 1
    wv = KeyedVectors._from_arrays(list(vocabulary.words), vectors, counts, subwords)
    return WordTables(wv, common, settings, constants, counts, weights)


def _threads(settings: Settings, words: int) -> int:
    return max(1, min(settings.threads, _MOST_THREADS, words // _BLOCK))


def peak_bytes(settings: Settings, words: int) -> int:
    """The most memory that `read_out` takes, its result included, on words of ordinary length."""
    layout, size, threads = Layout.of(settings), settings.vector_size, _threads(settings, words)
    # The stages run in turn. Each has bytes for every word, and for every row of a thread's block.
    stages = [(0, 4 * size)]
    if layout.staged and not (settings.hs or settings.bucket):
        stages.append((8, 4 * layout.width))
    if settings.form_share:
        stages.append((max(800, 4 * size + 200), 4 * size + 400))
    if settings.min_n and settings.max_n:
        ngrams = 12 * (settings.max_n - settings.min_n + 1)
        stages.append((4 * layout.bag_width + 16 * ngrams, 2000 // threads))
    rows = min(words, _BLOCK * threads)
    temporary = max(each * words + per_row * rows for each, per_row in stages)
    return (4 * size + 64) * words + temporary + 64 * layout.width**2


def _context_vectors(
    settings: Settings, vocabulary: Vocabulary, weights: Weights, threads: int
) -> np.ndarray:
    """A new array of what each word alone does to the first part."""
    size, layout = settings.vector_size, weights.layout
    if weights.vectors is None:
        assert layout.chain and weights.matrices is not None
        return layout.chain.effects(weights.matrices[:-1], size)
    own, vectors = weights.vectors[:, :size], np.empty((len(weights.vectors), size), np.float32)
    map_blocks(lambda rows: np.copyto(vectors[rows], own[rows]), len(own), _BLOCK, threads)
    if weights.ngrams is not None and settings.min_n and settings.max_n:
        rows, offsets = ngram_rows(
            vocabulary.words, settings.min_n, settings.max_n, len(weights.ngrams)
        )
        ones = np.ones(len(rows), np.float32)
        vectors += mix_rows(weights.ngrams, ones, rows, offsets)[:, :size]
        vectors /= 1 + np.diff(offsets)[:, None]
    return vectors


def _fold_in_chains(
    vectors: np.ndarray, weights: Weights, share: float, counts: np.ndarray, threads: int
) -> None:
    """Replace `vectors` by as many principal components of [vectors | the chains' targets], with
    those scaled to `share` of their length. The chains know a word's grammar better than the bag.
    """
    size, emphasis = vectors.shape[1], np.sqrt(np.maximum(counts, 1), dtype=np.float32)
    targets, columns = weights.targets, weights.layout.chain_columns()
    width = size + len(columns)
    if len(vectors) < 2 * width:  # too few words to fix the components
        return

    def weighted_sum(block: slice) -> np.ndarray:
        extra = targets[block].take(columns, axis=1)
        return np.asarray(np.einsum("w,wd->d", emphasis[block], extra, dtype=np.float64))

    sums = map_blocks(weighted_sum, len(vectors), _BLOCK, threads)
    centre = (np.sum(sums, axis=0) / emphasis.sum(dtype=np.float64)).astype(np.float32)

    def joined(block: slice) -> np.ndarray:
        """Padded both ways with zeros."""
        count = len(vectors[block])
        rows = np.zeros((padded_size(count), padded_size(width)), np.float32)
        rows[:count, :size] = vectors[block]
        np.subtract(targets[block].take(columns, axis=1), centre, out=rows[:count, size:width])
        return rows

    def moments_of(stripe: slice) -> np.ndarray:
        total = np.zeros((width, width))
        for start in range(stripe.start, min(stripe.stop, len(vectors)), _CACHED_ROWS):
            block = slice(start, min(start + _CACHED_ROWS, stripe.stop))
            rows = joined(block)[: len(emphasis[block])]
            rows *= np.sqrt(emphasis[block, None])
            total += _products.moments(rows)[:width, :width]
        return total

    stripe = max(_BLOCK, -(-len(vectors) // _MOST_THREADS))
    moments = np.sum(map_blocks(moments_of, len(vectors), stripe, threads), axis=0)
    own, other = (part.sum() for part in np.split(moments.diagonal(), [size]))
    if not (np.isfinite(moments).all() and own and other):
        return
    scales = np.where(np.arange(len(moments)) < size, 1, share * np.sqrt(own / other))
    components = np.linalg.eigh(moments * np.outer(scales, scales))[1][:, -size:]
    # Turn the components to lie nearest the old axes, so that further training moves them little.
    left, _, right = np.linalg.svd(components[:size])
    # LAPACK rounds differently on different numbers of threads. Cutting the mapping to 14 bits
    # keeps that out of the result.
    mapping = np.zeros((width, padded_size(size)), np.float32)
    mapping[:, :size] = np.round(scales[:, None] * components @ (left @ right).T * 2**14) / 2**14

    def turn(block: slice) -> None:
        vectors[block] = _products.product(joined(block), mapping)[: len(vectors[block]), :size]

    map_blocks(turn, len(vectors), _CACHED_ROWS, threads)


def _magnitude(table: np.ndarray, threads: int) -> float:
    squares = map_blocks(
        lambda rows: np.einsum("wd,wd->w", table[rows], table[rows]), len(table), _BLOCK, threads
    )
    return float(np.sqrt(np.concatenate(squares).mean(dtype=np.float64)))


def _sif_weights(counts: np.ndarray, a: float) -> np.ndarray:
    return np.asarray(a / (a + counts / max(counts.sum(), 1)), np.float32)
