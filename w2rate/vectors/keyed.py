"""KeyedVectors: queries on word vectors, with gensim's names and arguments."""

import logging
import reprlib
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..files import tensor_file
from ..files.local import FilePath
from ..text.tokens import Token, is_integer, is_token, twin
from ..util.checks import MAX_COUNT, check_int
from . import neighbours, word_tasks
from .exchange import ExchangeableTable
from .movers import movers_distance
from .neighbours import unit
from .table import KIND, TENSOR_NAMES

logger = logging.getLogger("w2rate.vectors")
# Each kind of file's model, which can make word vectors from the weights. The models enter here.
WORD_VECTOR_MODELS: dict[str, Any] = {}

Term = Token | np.ndarray
Terms = Term | Iterable[Term | tuple[Term, float]] | None
Neighbours = list[tuple[Any, float]]


def _word_list(name: str, words: Iterable[Any]) -> list[Any]:
    if isinstance(words, str):
        raise TypeError(f"{name} must be a list of words, not one string; split it first")
    return [int(word) if is_integer(word) else word for word in words]


def _wants_none(topn: int | None) -> bool:
    """As in gensim, a negative `topn` counts as 0."""
    return topn is not None and check_int("topn", topn, -MAX_COUNT) < 1


def _weighted(terms: Any, sign: float, integer_keys: bool) -> list[tuple[Any, float]]:
    """Each term of a query with its weight. An array of integers is keys if there are such."""
    if terms is None:
        return []
    kinds = "f" if integer_keys else "fiu"
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind in kinds
    if is_vector or isinstance(terms, str | bytes) or not isinstance(terms, Iterable):
        return [(terms, sign)]
    weighted = []
    for term in terms:
        if not isinstance(term, tuple | list):
            weighted.append((term, sign))
        elif (
            len(term) == 2
            and isinstance(term[0], Term | np.integer)
            and not isinstance(term[1], str)
        ):
            weighted.append((term[0], float(term[1])))
        else:
            raise TypeError(
                "a query holds words, NumPy vectors and (word, weight) pairs, "
                f"not a {type(term).__name__} such as {term[:3]}"
            )
    return weighted


class KeyedVectors(ExchangeableTable):
    """Word vectors, usable without a model, with gensim's method names and arguments.

    Any number of threads may query them at once, but an edit meanwhile needs your own lock. An
    unknown word raises `KeyError`. If the model folds its text, a missing key is looked up as it
    would be read, so `wv["York"]` finds "york". With subwords, an unseen word has a vector, though
    `in` stays false for it.

    Where gensim 4.4 differs, its behaviour is in brackets:

    - Keys are strings or integers, and never positions (`wv[0]` is row 0). `12` and `"12"` differ.
    - `vectors` is read-only: assign a word's vector or a whole matrix (writable, with stale norms).
    - `KeyedVectors(size, count)` is empty (it has `count` keys that are `None`).
    - A zero vector has the cosine 0 (NaN), and of equal scores the earlier word comes first.
    - Single numbers are Python's (NumPy's).
    - A string where a list of words belongs is a `TypeError` (it is read as letters).
    - Attributes are numbers or strings, and an unset one is a `KeyError` (any type, and 0).
    - `most_similar_cosmul` applies `restrict_vocab` (it is ignored).
    - NaN or infinity in a vector, a malformed line of pairs or analogies, and more or fewer rows
      than a header says are each a `ValueError` (they are kept or skipped).
    - `save` writes one file that is no pickle. Neither library loads the other's.

    For any method that is missing here, `to_gensim()` gives a copy that has it.
    """

    def _vector(self, term: Term, norm: bool = False) -> np.ndarray:
        """A word's vector, or a raw vector checked and otherwise left as it is."""
        if isinstance(term, float | np.floating):
            raise TypeError(f"{term} is not a word; pass a vector as a NumPy array")
        if not isinstance(term, np.ndarray | list):
            return self.get_vector(term, norm)
        if np.asarray(term).dtype.kind in "SU":
            raise TypeError(f"expected a word or a vector, not the words {reprlib.repr(term)}")
        vector = np.asarray(term, np.result_type(self._rows.dtype, np.float32))
        if vector.shape != (self.vector_size,):
            raise ValueError(
                f"expected a vector of shape ({self.vector_size},), not {vector.shape}"
            )
        if not np.isfinite(vector).all():
            raise ValueError("the vector holds NaN or infinity")
        return vector

    def _is_unknown_word(self, term: object) -> bool:
        """Only these may be skipped. A position, bytes, or "12" for 12 is a mistake."""
        if not is_token(term) or self._has_vector(term):
            return False
        return (isinstance(term, str) or self._has_integers) and twin(term) not in self

    def _cosines(self, query: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        return neighbours.cosines(self._table(rows), self._scales[rows], query)

    def _rows_to_search(self, restrict_vocab: int | None) -> slice:
        return slice(0, check_int("restrict_vocab", restrict_vocab or 0, 0) or None)

    def _nearest(self, query: np.ndarray, count: int, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        table, scales, (start, stop, _) = self._table(), self._scales, rows.indices(len(self))
        query = query.astype(scales.dtype, copy=False)
        ceilings = self._sketch.ceilings(query.astype(np.float32), start, max(start, stop))
        places, scores = neighbours.best_under(
            ceilings, count, lambda at: neighbours.cosines_at(table, scales, query, at + start)
        )
        return places + start, scores

    def _asked(self, terms: list[tuple[Any, float]]) -> set[Token]:
        return {self._key(term) for term, _ in terms if is_token(term)}

    def _named(self, rows: np.ndarray, scores: np.ndarray, asked: Container[Token]) -> Neighbours:
        self._require_in_place(listed := rows.tolist())
        pairs = zip(map(self._words.__getitem__, listed), scores.tolist(), strict=True)
        return [pair for pair in pairs if pair[0] not in asked]

    def get_mean_vector(
        self,
        keys: Iterable[Term],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> np.ndarray:
        """`sum(weight * vector) / sum(abs(weight))`, or zeros if no word is known.

        `pre_normalize` scales words, but not raw vectors, to length 1 first.
        """
        terms = _word_list("keys", keys)
        if not terms:
            raise ValueError("cannot compute a mean with no input")
        factors = np.ones(len(terms)) if weights is None else np.asarray(weights, np.float64)
        if factors.shape != (len(terms),) or not np.isfinite(factors).all():
            raise ValueError(f"weights must be {len(terms)} finite numbers, one for each key")
        raw = np.array([not is_token(term) for term in terms])
        used = np.array([not (ignore_missing and self._is_unknown_word(term)) for term in terms])
        rows = np.zeros((len(terms), self.vector_size))
        for position in np.flatnonzero(used).tolist():
            rows[position] = self._vector(terms[position])
        if pre_normalize:
            rows = np.where(raw[:, None], rows, unit(rows))
        mean = factors @ rows / (np.abs(factors[used]).sum() or 1)
        mean = unit(mean) if post_normalize else mean
        return mean.astype(np.result_type(self._rows.dtype, np.float32))

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
    ) -> Any:
        """The `topn` (word, cosine) pairs nearest to the sum of `positive` minus `negative`.

        Each is a word, a vector, or a list of words, vectors and (word, weight) pairs. The
        query's own words are left out. `topn=None` gives an array of every word's cosine.
        `restrict_vocab` searches only that many of the first words, and otherwise `clip_start` and
        `clip_end` bound the rows. An `indexer`'s `most_similar(vector, topn)` answers instead.

        The search is exact. The first call does `fill_norms`.
        """
        if _wants_none(topn):
            return []
        integers = self._has_integers
        terms = _weighted(positive, 1.0, integers) + _weighted(negative, -1.0, integers)
        keys, weights = [term for term, _ in terms], [weight for _, weight in terms]
        query = self.get_mean_vector(keys, weights, post_normalize=True, ignore_missing=False)
        if indexer is not None and topn is not None:
            return indexer.most_similar(query, topn)
        if restrict_vocab:
            rows = self._rows_to_search(restrict_vocab)
        else:
            rows = slice(check_int("clip_start", clip_start, 0), clip_end or None)
        if topn is None:
            return self._cosines(query, rows)
        asked = self._asked(terms)
        return self._named(*self._nearest(query, int(topn) + len(asked), rows), asked)[:topn]

    def most_similar_batch(
        self, queries: Iterable[Term], topn: int = 10, restrict_vocab: int | None = None
    ) -> list[Neighbours]:
        """`most_similar` for each word or vector of `queries`. Many share one matrix product."""
        terms = _word_list("queries", queries)
        if check_int("topn", topn, 0) == 0 or not terms:
            return [[] for _ in terms]
        rows = self._rows_to_search(restrict_vocab)
        units = unit(np.array([self._vector(term) for term in terms]))
        if neighbours.pays_to_batch(table := self._table(rows), len(units)):
            found = neighbours.nearest(table, self._scales[rows], units, topn + 1)
        else:
            found = (self._nearest(query, topn + 1, rows) for query in units)
        return [
            self._named(*result, [self._key(term)] if is_token(term) else [])[:topn]
            for term, result in zip(terms, found, strict=True)
        ]

    def most_similar_cosmul(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        """Like `most_similar`, but multiplying and dividing the cosines, shifted to 0..1."""
        if _wants_none(topn):
            return []
        above, below = (_weighted(side, 1.0, self._has_integers) for side in (positive, negative))
        if not above:
            raise ValueError("cannot compute a similarity with no positive word")
        if any(weight != 1 for _, weight in above + below):
            raise ValueError("most_similar_cosmul takes no weights; use most_similar")
        rows = self._rows_to_search(restrict_vocab)
        shifted = [
            (1 + self._cosines(self._vector(term, norm=True), rows)) / 2
            for term, _ in above + below
        ]
        scores = np.prod(shifted[: len(above)], axis=0)
        scores /= np.prod(shifted[len(above) :], axis=0) + 1e-6
        if topn is None:
            return scores
        asked = self._asked(above + below)
        best = neighbours.best(scores, int(topn) + len(asked))
        return self._named(best, scores[best], asked)[:topn]

    def similar_by_key(
        self, key: Token, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """`most_similar` for one word."""
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(
        self, word: Token, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """`most_similar` for one word."""
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """`most_similar` for one vector."""
        return self.most_similar([np.asarray(vector)], topn=topn, restrict_vocab=restrict_vocab)

    def similarity(self, w1: Token, w2: Token) -> float:
        """The cosine of two words."""
        return float(self.get_vector(w1, norm=True) @ self.get_vector(w2, norm=True))

    def n_similarity(self, ws1: Iterable[Token], ws2: Iterable[Token]) -> float:
        """The cosine of the mean vectors of two lists of words, skipping unknown words."""
        first, second = (
            self.get_mean_vector(words, pre_normalize=False, post_normalize=True)
            for words in (ws1, ws2)
        )
        return float(first @ second)

    def wmdistance(
        self, document1: Iterable[Token], document2: Iterable[Token], norm: bool = True
    ) -> float:
        """Word Mover's Distance. Unknown words are skipped, and a text of none gives infinity.
        The texts' numbers of different words may multiply to at most 250,000."""
        sides: list[Any] = []
        for document in (document1, document2):
            words = _word_list("a document", document)
            counts = Counter(word for word in words if not self._is_unknown_word(word))
            sides += [np.array([self.get_vector(w, norm) for w in counts]), list(counts.values())]
        return movers_distance(*sides) if all(map(len, sides)) else np.inf

    def distance(self, w1: Token, w2: Token) -> float:
        """1 minus the cosine of two words."""
        return 1 - self.similarity(w1, w2)

    def distances(self, word_or_vector: Term, other_words: Iterable[Token] = ()) -> np.ndarray:
        """1 minus the cosine with each of `other_words`, or with every word if there are none."""
        query = unit(self._vector(word_or_vector))
        others = _word_list("other_words", other_words)
        return 1 - (unit(self[others]) @ query if others else self._cosines(query))

    def most_similar_to_given(self, key1: Token, keys_list: Sequence[Token]) -> Any:
        """The word of `keys_list` that is nearest to `key1`."""
        words = _word_list("keys_list", keys_list)
        if not words:
            raise ValueError("cannot choose a word from an empty list")
        return words[self.distances(key1, words).argmin()]

    def closer_than(self, key1: Token, key2: Token) -> list[Any]:
        """The words that are nearer to `key1` than `key2` is, in the order of the rows."""
        distances = self.distances(key1)
        bar = distances[self.get_index(key2)] if key2 in self else self.distance(key1, key2)
        closer = (self._words[row] for row in np.flatnonzero(distances < bar).tolist())
        asked = self._key(key1)
        return [word for word in closer if word != asked]

    def rank(self, key1: Token, key2: Token) -> int:
        """The place of `key2` among the neighbours of `key1`, from 1."""
        return len(self.closer_than(key1, key2)) + 1

    def doesnt_match(self, words: Iterable[Token]) -> Any:
        """The word furthest from the mean of them all. Unknown words are logged and skipped."""
        words = _word_list("words", words)
        known = [word for word in words if not self._is_unknown_word(word)]
        if not known:
            raise ValueError("cannot choose a word: none of them is in the vocabulary")
        if len(known) < len(words):
            logger.warning("skipping unknown words: %s", [w for w in words if w not in known])
        units = unit(self[known])
        cosines = (units @ units.mean(axis=0)).tolist()
        return min(zip(cosines, known, strict=True), key=lambda pair: (pair[0], str(pair[1])))[1]

    def evaluate_word_pairs(
        self,
        pairs: FilePath,
        delimiter: str = "\t",
        encoding: str = "utf8",
        restrict_vocab: int | None = 300_000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Any, Any, float]:
        """Correlate cosines with a file of word, word, score: (pearson, spearman, oov_percent).

        Each correlation is SciPy's (statistic, pvalue). Pairs with a word outside the first
        `restrict_vocab` are skipped, or with `dummy4unknown` given a cosine of 0.
        """
        rows = self._rows_to_search(restrict_vocab)
        rated = word_tasks.read_pairs(pairs, delimiter, encoding)
        fold = str.upper if case_insensitive else str
        return word_tasks.score_pairs(
            self._spellings(rows), self._table()[rows], rated, fold, dummy4unknown
        )

    def evaluate_word_analogies(
        self,
        analogies: FilePath,
        restrict_vocab: int | None = 300_000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
        *,
        encoding: str = "utf8",
    ) -> tuple[float, list[dict[str, Any]]]:
        """Answer a file in the form of word2vec's questions-words.txt: (accuracy, sections).

        A section is a dict of "section", "correct" and "incorrect"; the last is the total.
        Questions with an unknown word are skipped, or with `dummy4unknown` counted as wrong.
        """
        if similarity_function != "most_similar":
            raise ValueError("similarity_function must be 'most_similar' (gensim ignores others)")
        rows = self._rows_to_search(restrict_vocab)
        sections = word_tasks.read_analogies(analogies, encoding)
        fold = str.upper if case_insensitive else str
        return word_tasks.score_analogies(
            self._spellings(rows), self._table()[rows], sections, fold, dummy4unknown
        )

    def save(self, fname: FilePath) -> None:
        """Write one w2rate file. If this fails, an earlier file stays whole."""
        tensor_file.write_file(fname, KIND, {}, self._tensors())

    @classmethod
    def load(cls, fname: FilePath, mmap: str | None = None, *, verify: bool = False) -> Self:
        """The word vectors of any w2rate file. `mmap="r"` shares them between processes, and
        then a large table is checked only with `verify`, or before it is copied."""
        stored = tensor_file.read_file(fname, mmap=mmap, only=TENSOR_NAMES, verify=verify)
        is_checkpoint = "vectors" not in stored.tensors and stored.metadata.get("trained")
        if is_checkpoint and (kind := WORD_VECTOR_MODELS.get(stored.kind)):
            stored = replace(stored, tensors=kind.load(fname, mmap, verify=verify).wv._tensors())
        return cls._from_stored(stored)
