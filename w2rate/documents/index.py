"""The inverted index: which documents hold each word, and how often."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..files.quantised import narrowed
from ..files.tensor_file import Stored
from ._documents import add_matches
from .counting import sparse_rows
from .families import Families
from .recipe import Recipe

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class Index:
    """Word w is in documents[starts[w]:starts[w + 1]], which rise. It never changes.

    `documents` and `counts` are int32, or in a compact model as narrow as they can be.
    """

    starts: np.ndarray
    documents: np.ndarray
    counts: np.ndarray
    lengths: np.ndarray  # of each document, in words
    recipe: Recipe

    @classmethod
    def of(cls, counts: "csr_matrix", recipe: Recipe) -> "Index":
        """From a row of word counts for each document."""
        by_word, lengths = counts.tocsc(), np.asarray(counts.sum(axis=1, dtype=np.int64)).ravel()
        documents = np.asarray(by_word.indices, np.int32)
        return cls(by_word.indptr.astype(np.int64), documents, by_word.data, lengths, recipe)

    def by_word(self, words: int | None = None) -> "csr_matrix":
        """A row of counts for each word, with empty ones to make up `words`."""
        starts = np.pad(self.starts, (0, words + 1 - len(self.starts) if words else 0), "edge")
        counts, documents = (np.asarray(it, np.int32) for it in (self.counts, self.documents))
        return sparse_rows(counts, documents, starts, len(self.lengths))

    def compacted(self, words: np.ndarray) -> "Index":
        kept = self.by_word()[words]
        documents, counts = (narrowed(it.astype(np.uint32)) for it in (kept.indices, kept.data))
        return replace(
            self, starts=kept.indptr.astype(np.int64), documents=documents, counts=counts
        )

    def extended(self, counts: "csr_matrix") -> "Index":
        """With more documents, which may have more words."""
        from scipy.sparse import hstack

        return Index.of(
            hstack([self.by_word(counts.shape[1]), counts.T.tocsr()], "csr").T, self.recipe
        )

    def bm25(self, words: np.ndarray, counts: np.ndarray, families: Families) -> np.ndarray:
        """Every document's score. Each word is matched as it stands, and again in any form."""
        size, exact = len(self.lengths), self.recipe.exact_share
        scores, scratch = np.zeros(size, np.float32), np.zeros(size, np.int32)
        postings, tables = (
            (self.starts, self.documents, self.counts),
            (self._dampers, scores, scratch),
        )
        for word, count in zip(words.tolist(), counts.tolist(), strict=True):
            family = families.members(families.of_word[word])
            place = word
            if self.documents.dtype != np.int32:
                postings, place = self._widened(family), int(family.searchsorted(word))
                family = np.arange(len(family), dtype=np.int32)
            add_matches(place, family, count * exact, count * (1 - exact), *postings, *tables)
        return scores

    def _widened(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The starts, documents and counts of an index of these words alone."""
        runs = [slice(self.starts[word], self.starts[word + 1]) for word in words.tolist()]
        documents, counts = (
            np.concatenate([table[run] for run in runs], dtype=np.int32, casting="unsafe")
            for table in (self.documents, self.counts)
        )
        return np.cumsum([0, *(run.stop - run.start for run in runs)]), documents, counts

    def holding_all(self, words: Iterable[int]) -> np.ndarray:
        lists = [self.documents[self.starts[word] : self.starts[word + 1]] for word in words]
        held, *others = sorted(lists, key=len)
        for other in others:
            if len(held):
                held = held[other.take(other.searchsorted(held), mode="clip") == held]
        return held

    @cached_property
    def _dampers(self) -> np.ndarray:
        """The count at which a word earns half of its score, in each document."""
        penalty, relative = self.recipe.length_penalty, self.lengths / (self.lengths.mean() or 1)
        dampers = self.recipe.saturation * (1 - penalty + penalty * relative)
        return np.asarray(dampers, np.float32)

    def tensors(self) -> dict[str, np.ndarray]:
        names = "starts", "documents", "counts", "lengths"
        return {f"index_{name}": getattr(self, name) for name in names}

    @classmethod
    def from_stored(cls, stored: Stored, words: int, count: int, recipe: Recipe) -> "Index":
        starts = stored.tensor("index_starts", np.int64, (words + 1,))
        shape = (int(starts[-1]),)
        documents, counts = (
            stored.unsigned(name, shape)
            if stored.is_compact
            else stored.tensor(name, np.int32, shape)
            for name in ("index_documents", "index_counts")
        )
        lengths = stored.tensor("index_lengths", np.int64, (count,))
        if (
            starts[0]
            or (starts[1:] < starts[:-1]).any()
            or not (len(documents) or stored.is_compact)
        ):
            raise stored.damaged("its index is out of order")
        if not 0 <= documents.min(initial=0) <= documents.max(initial=0) < count:
            raise stored.damaged("its index names documents that it does not have")
        return cls(starts, documents, counts, lengths, recipe)
