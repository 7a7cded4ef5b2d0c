"""Which words changed their meaning between two models.

1. A word's row is its context vector, its target and its targets for the chains, as a centred
  direction.
2. Canonical correlation aligns the two sides, with words weighted by the square root of their
  counts. Each direction counts as the fourth power of its correlation, as many are one run's own.
  Each fifth of the words is judged by an alignment of the rest.
3. `log(1.01 - cosine)` is standardised by the median and the median deviation of words as frequent.
  The count is the harmonic mean of the two; a file without counts gets them from its order.
4. The tenth that moved most are left out, and steps 2 and 3 are done again.
5. The score is that figure, less the one that some word among so many would reach 1 time in 20 if
  the noise were normal: 4.6 for 24,000 words.
"""

import os
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .text.tokens import Token
from .util.checks import check_int
from .util.lengths import with_length
from .vectors.given import given_vectors, read_model_or_vectors
from .vectors.keyed import KeyedVectors
from .vectors.matching import word_counts
from .vectors.neighbours import best
from .word2rate import Word2Rate
from .words.state import State

FEWEST_WORDS = 20
_FOLDS, _SUSPECTS = 5, 0.1
_SHARPNESS = 4  # a direction counts as this power of its correlation between the models
_LEAST_DISTANCE, _LEAST_SPREAD = 0.01, 0.1  # so that rounding never stands out
# The words in the first band of frequency. A spread takes more to measure than a level.
_LEVEL_BAND, _SPREAD_BAND = 25, 200
_FALSE_ALARMS = 0.05  # the chance that any word scores above 0, were the noise normal

Scored = list[tuple[Any, float]]


class Neighbours(NamedTuple):
    before: Scored
    after: Scored


class _Side(NamedTuple):
    """A model's word vectors, and what it knows of its first `len(counts)` words."""

    wv: KeyedVectors
    counts: np.ndarray
    tables: list[Any]

    @classmethod
    def of(cls, name: str, source: Any) -> "_Side":
        if isinstance(source, str | os.PathLike):
            source = read_model_or_vectors(source)
        wv = vectors_of(name, source)
        state = source._trained_state() if isinstance(source, Word2Rate) else None
        if not isinstance(state, State) or state.settings.hs or state.settings.bucket:
            return cls(wv, word_counts(wv), [wv._table()])
        # The weights know more than `wv`, in which a word's unchanged forms also hold it back.
        weights, layout = state.weights, state.weights.layout
        targets = weights.targets[:]
        tables = [wv._table() if weights.vectors is None else weights.vectors]
        if layout.bag:
            tables.append(targets[:, : layout.bag_size])
        if layout.chain:
            tables.append(targets[:, layout.chain_columns()])
        return cls(wv, np.maximum(state.vocabulary.counts, 1), tables)

    def features(self, rows: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
        """The tables side by side, each as large as its width, as centred directions."""
        parts = [table[rows] for table in self.tables]
        for part in parts:
            part -= part.mean(axis=0)
            part /= part.std() or 1
        directions = with_length(np.hstack(parts))
        directions -= emphasis @ directions / emphasis.sum()
        return with_length(directions, out=directions)


class Comparison:
    """What `compare` found.

    A score is relative: the usual movement of words as frequent counts as noise. A change of
    frequency alone is no movement, and a rare word must move much further to be noticed.

    Attributes:
        words (list): Those that both models know, commonest first. Only they have scores.
        before (KeyedVectors): The first model's word vectors.
    """

    def __init__(self, before: _Side, after: _Side) -> None:
        self.before, self._unaligned = before.wv, after.wv
        theirs = dict(zip(after.wv.index_to_key, range(len(after.counts)), strict=False))
        ours = before.wv.index_to_key[: len(before.counts)]
        rows = [(row, theirs[word]) for row, word in enumerate(ours) if word in theirs]
        if len(rows) < FEWEST_WORDS:
            raise ValueError(
                f"the models share {len(rows)} words, and aligning them takes {FEWEST_WORDS}. "
                f"Their first words are {ours[0]!r:.62} and {next(iter(theirs))!r:.62}: train "
                "both on more text, with the same tokenizer."
            )
        first, second = np.array(rows).T
        # The two sides' noise adds up, so the rarer one matters most.
        counts = 2 / (1 / before.counts[first] + 1 / after.counts[second])
        order = np.argsort(-counts, kind="stable")
        first, second, counts = first[order], second[order], counts[order]
        self.words = [ours[row] for row in first.tolist()]
        self._rows, self._emphasis = (first, second), np.sqrt(counts, dtype=np.float32)
        features = before.features(first, self._emphasis), after.features(second, self._emphasis)
        # Words that moved spoil the very directions that they moved in, so the suspects have no
        # say in a second alignment.
        scores = _beyond_chance(_distances(*features, self._emphasis), counts)
        self._emphasis[best(scores, int(_SUSPECTS * len(scores)))] = 0
        self._scores = _beyond_chance(_distances(*features, self._emphasis), counts)

    def __repr__(self) -> str:
        moved = np.count_nonzero(self._scores > 0)
        return f"Comparison<{len(self.words):,} words, {moved:,} moved beyond chance>"

    def moved(self, topn: int = 10) -> Scored:
        """`[(word, score), ...]`, highest first. A score above 0 is more than chance gives."""
        rows = best(self._scores, topn).tolist() if check_int("topn", topn, 0) else []
        return [(self.words[row], float(self._scores[row])) for row in rows]

    def score(self, word: Token) -> float:
        """Standard deviations by which `word` moved further than any word would by chance."""
        place = self._places.get(self._row("before", self.before, word))
        if place is None:
            self._row("after", self._unaligned, word)
            raise KeyError(f"{word!r} was not in the text of both models")
        return float(self._scores[place])

    def neighbours(self, word: Token, topn: int = 10) -> Neighbours:
        """`(before, after)`: the `(word, cosine)` pairs nearest to `word` in each model."""
        sides = {"before": self.before, "after": self._unaligned}
        for name, wv in sides.items():
            self._row(name, wv, word)
        topn = check_int("topn", topn, 0)
        return Neighbours(*(wv.most_similar([word], topn=topn) for wv in sides.values()))

    @cached_property
    def after(self) -> KeyedVectors:
        """The second model's word vectors, rotated into the space of `before`."""
        wv, (first, second) = self._unaligned, self._rows
        target, source = with_length(self.before._table()[first]), with_length(wv._table()[second])
        left, _, right = np.linalg.svd((source.T * self._emphasis) @ target, full_matrices=False)
        counts = None if wv._counts is None else wv._counts[: len(wv)]
        rotated = KeyedVectors._from_arrays(list(wv), wv._table()[:] @ (left @ right), counts)
        rotated._folding = wv._folding
        return rotated

    @cached_property
    def _places(self) -> dict[int, int]:
        return {row: place for place, row in enumerate(self._rows[0].tolist())}

    @staticmethod
    def _row(name: str, wv: KeyedVectors, word: Token) -> int:
        if (row := wv.get_index(word, -1)) < 0:
            raise KeyError(f"{word!r} is not in the model {name}")
        return row


def compare(before: Any, after: Any) -> Comparison:
    """Align two models, and rank the words whose meaning moved between them.

    Give models, not their `wv`: a `Word2Rate`'s weights know more. With `hs`, subwords or
    `mode="forward"`, and for other models, `wv` is used.

    Args:
        before: A trained model or its word vectors, w2rate's or gensim's, or the path of either.
        after: Another. Its size and settings may differ.

    Raises:
        ValueError: They share under 20 words.
    """
    return Comparison(_Side.of("before", before), _Side.of("after", after))


def vectors_of(name: str, source: Any) -> KeyedVectors:
    """The word vectors of the argument `name`, which is as `compare` takes them."""
    is_path = isinstance(source, str | os.PathLike)
    if not (is_path or hasattr(getattr(source, "wv", source), "index_to_key")):
        raise TypeError(
            f"{name} must be a trained model, its word vectors, or the path of either, not "
            f"{type(source).__name__}"
        )
    return given_vectors(source)


def _distances(first: np.ndarray, second: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
    """1 - each word's cosine between the models, in the directions that both have learned.

    Many of a run's directions are its own, and a rotation counts them as movement. Canonical
    correlation finds the shared ones. No word has a say in the alignment that judges it, or a
    small vocabulary's would bend to hide every change.
    """
    size, folds = first.shape[1], [slice(fold, None, _FOLDS) for fold in range(_FOLDS)]
    moments = []
    for fold in folds:
        rows = np.hstack([first[fold], second[fold]]) * np.sqrt(emphasis[fold, None])
        moments.append((rows.T @ rows).astype(np.float64))
    distances, total = np.empty(len(first)), np.sum(moments, axis=0)
    for fold, own in zip(folds, moments, strict=True):
        others = total - own
        ours, theirs = (
            _whitening(block, len(first)) for block in (others[:size, :size], others[size:, size:])
        )
        crossed = ours.T @ others[:size, size:] @ theirs
        left, correlations, right = np.linalg.svd(crossed, full_matrices=False)
        weights = (correlations / (correlations[0] or 1)) ** _SHARPNESS
        x = with_length(first[fold] @ (ours @ left * weights).astype(np.float32))
        y = with_length(second[fold] @ (theirs @ right.T * weights).astype(np.float32))
        distances[fold] = ((x - y) ** 2).sum(axis=1) / 2
    return distances


def _whitening(moments: np.ndarray, words: int) -> np.ndarray:
    """With a ridge that grows as the words become too few for the columns."""
    variances, axes = np.linalg.eigh(moments)
    ridge = variances.mean() * max(len(variances) / words, 1e-3) or 1
    return np.asarray(axes / np.sqrt(variances + ridge))


def _beyond_chance(distances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each log distance in standard deviations of the words as frequent, less the most that so
    many words would reach by chance. `counts` fall.

    Most words have not moved, so their medians measure the noise of both the text and the runs.
    """
    logs, frequency, normal = np.log(distances + _LEAST_DISTANCE), -np.log(counts), NormalDist()

    def usual(values: np.ndarray, first_band: int) -> np.ndarray:
        steps = np.linspace(0, 1, 1 + max(1, int((len(logs) / first_band) ** 0.5)))
        bands = [slice(*edges) for edges in pairwise(np.round(len(logs) * steps**2).astype(int))]
        places = [np.median(frequency[band]) for band in bands]
        return np.asarray(np.interp(frequency, places, [np.median(values[b]) for b in bands]))

    excess = logs - usual(logs, _LEVEL_BAND)
    spread = np.maximum(usual(np.abs(excess), _SPREAD_BAND) / normal.inv_cdf(0.75), _LEAST_SPREAD)
    return np.asarray(excess / spread + normal.inv_cdf(_FALSE_ALARMS / len(logs)))
