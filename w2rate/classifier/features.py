"""From texts to rows of the classifier's table: words, bigrams and character n-grams."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.rows import row_blocks
from ..text.tokenizers import separator, whole_tokens
from ..text.vocabulary import Vocabulary
from ..util.checks import check_bool, check_float
from ..util.resources import require_memory
from ._features import Lister, count_rows
from .settings import ClassifierSettings, Ngrams, checked_ngrams

_IDF_STEP = 1 / 8  # so that an IDF takes one byte


@dataclass(frozen=True, eq=False)
class Documents:
    """Document i is the table's rows[offsets[i]:offsets[i + 1]] times their `shares`, or with no
    shares their mean, and extras[i]. A negative row counts as zeros."""

    rows: np.ndarray
    offsets: np.ndarray
    extras: np.ndarray
    shares: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def longest(self) -> int:
        return int(np.diff(self.offsets).max(initial=0))

    def row_counts(self, rows: int) -> np.ndarray:
        count_rows(self.rows, counts := np.zeros(rows, np.int64))
        return counts

    def matrix(self, rows: int) -> Any:
        """The shares as a sparse matrix. A missing feature's is 0."""
        from scipy.sparse import csr_array

        return csr_array((self.shares, self.rows.clip(0), self.offsets), (len(self), rows))


@dataclass(frozen=True, eq=False)
class Features:
    """The table has a row for each word, then one for each bucket in use."""

    vocabulary: Vocabulary
    tokenizer: str  # its versioned name
    bigrams: bool
    min_n: int
    max_n: int
    tfidf: bool
    slots: np.ndarray | None  # each bucket's row, or 0
    rows: int
    idf: np.ndarray | None = None
    missing_idf: float = 1.0  # of a feature with no row, which only shortens the others
    word_numbers: np.ndarray | None = None  # what bigrams hash, if some words have been cut

    @classmethod
    def empty(
        cls, settings: ClassifierSettings, vocabulary: Vocabulary, tokenizer: str, ngrams: Ngrams
    ) -> "Features":
        hashes = settings.bigrams or ngrams.max_n
        return cls(
            vocabulary=vocabulary,
            tokenizer=tokenizer,
            bigrams=settings.bigrams,
            min_n=ngrams.min_n,
            max_n=ngrams.max_n,
            tfidf=settings.uses_tfidf,
            slots=np.zeros(settings.bucket, np.int32) if hashes else None,
            rows=len(vocabulary),
        )

    def filled(self, texts: list[Any], extras: np.ndarray) -> tuple["Features", Documents]:
        """Give rows to the buckets of the training set. This object is spent."""
        lister = Lister(self, self.rows)
        ids, offsets, block = self._scanned(texts)
        if self.max_n:
            most = 2 * len(ids) + (self.max_n - self.min_n + 1) * len(block)
            require_memory(8 * most, "fit on fewer documents, or with max_n=0")
        rows, counts, edges = lister.listed(ids, offsets, block)
        grown = replace(self, rows=lister.free_row)
        if self.tfidf:
            holders = Documents(rows, edges, extras).row_counts(grown.rows)
            idf = 1 + np.log((1 + len(texts)) / (1 + holders))
            idf = (np.round(idf / _IDF_STEP) * _IDF_STEP).astype(np.float32)
            grown = replace(grown, idf=idf, missing_idf=float(idf.max()))
        return grown, grown._weighed(rows, counts, edges, extras)

    def documents(self, texts: list[Any], extras: np.ndarray, first_row: int = 0) -> Documents:
        return self._weighed(*Lister(self).listed(*self._scanned(texts, first_row)), extras)

    def _scanned(
        self, texts: list[Any], first_row: int = 0
    ) -> tuple[np.ndarray, np.ndarray, bytes]:
        ids, offsets = self.vocabulary.encode(texts, self.tokenizer, first_row)
        blocks = whole_tokens(row_blocks(texts, first_row), self.tokenizer) if self.max_n else ()
        return ids, offsets, b" ".join(map(separator(self.tokenizer), blocks))

    def _weighed(
        self, rows: np.ndarray, counts: np.ndarray, edges: np.ndarray, extras: np.ndarray
    ) -> Documents:
        if self.tfidf:
            Lister(self).weigh(rows, counts, edges)
        return Documents(rows, edges[::2].copy(), extras, counts if self.tfidf else None)

    def bigram_mask(self, texts: list[Any]) -> np.ndarray:
        """Which rows are those of the texts' bigrams."""
        words_alone = replace(self, min_n=0, max_n=0).documents(texts, no_extras(len(texts)))
        mask = words_alone.row_counts(self.rows) > 0
        mask[: len(self.vocabulary)] = False
        return mask

    def room(self, size: int) -> Documents:
        """Space for one document of `size` features."""
        rows, shares = np.zeros(size, np.int32), np.zeros(size, np.float32) if self.tfidf else None
        return Documents(rows, np.array([0, size], np.int64), no_extras(1), shares)

    def keeping(self, kept: np.ndarray) -> "Features":
        """With only the rows that the mask names, in their order. One must be a word's."""
        old, is_kept = self.vocabulary, kept[: len(self.vocabulary)]
        changes: dict[str, Any] = {"rows": int(kept.sum())}
        if not is_kept.all():
            words = compress(old.words, is_kept.tolist())
            changes["vocabulary"] = Vocabulary(words, old.counts[is_kept])
            if self.bigrams:
                numbers = np.arange(len(old)) if self.word_numbers is None else self.word_numbers
                changes["word_numbers"] = numbers[is_kept].astype(np.int32)
        if self.slots is not None:
            new_rows = ((kept.cumsum() - 1) * kept).astype(np.int32)
            new_rows[0] = 0
            changes["slots"] = new_rows[self.slots]
        if self.idf is not None and not kept.all():
            # What the cut rows added to a document's length, on average, a missing one now adds.
            cut = self.idf[~kept].astype(np.float64)
            typical = math.sqrt(np.average(cut**2, weights=np.exp(-cut)))
            changes |= {"idf": self.idf[kept], "missing_idf": typical}
        return replace(self, **changes)

    def contents(self) -> Contents:
        metadata: dict[str, Any] = {
            "tokenizer": self.tokenizer,
            "ngrams": [self.min_n, self.max_n],
            "tfidf": self.tfidf,
        }
        tensors = self.vocabulary.tensors()
        if self.slots is not None:
            used = np.flatnonzero(self.slots)
            tensors["buckets"] = used[np.argsort(self.slots[used])].astype(np.int32)
        if self.idf is not None:
            metadata |= {"missing_idf": self.missing_idf, "idf_step": _IDF_STEP}
            tensors["idf"] = (self.idf / _IDF_STEP).astype(np.uint8)
        if self.word_numbers is not None:
            tensors["word_numbers"] = self.word_numbers
        return metadata, tensors

    @classmethod
    def from_stored(cls, stored: Stored, settings: ClassifierSettings) -> "Features":
        vocabulary = Vocabulary.from_stored(stored)
        with stored.describing():
            separator(tokenizer := stored.metadata["tokenizer"])
            ngrams = checked_ngrams(*stored.metadata["ngrams"])
            tfidf = check_bool("tfidf", stored.metadata["tfidf"])
        features = replace(cls.empty(settings, vocabulary, tokenizer, ngrams), tfidf=tfidf)
        if features.slots is not None:
            used = stored.tensor("buckets", np.int32, (None,))
            if ((used < 0) | (used >= settings.bucket)).any():
                raise stored.damaged("its buckets are out of range")
            features.slots[used] = features.rows + np.arange(len(used))
            features = replace(features, rows=features.rows + len(used))
        if features.tfidf:
            with stored.describing():
                names = "idf_step", "missing_idf"
                step, missing = (check_float(name, stored.metadata[name], 1e-3) for name in names)
            idf = stored.tensor("idf", np.uint8, (features.rows,)) * np.float32(step)
            features = replace(features, idf=idf, missing_idf=missing)
        if "word_numbers" in stored.tensors:
            numbers = stored.tensor("word_numbers", np.int32, (len(vocabulary),))
            features = replace(features, word_numbers=numbers)
        return features


def no_extras(documents: int) -> np.ndarray:
    return np.zeros((documents, 0), np.float32)
