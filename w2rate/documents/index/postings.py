"""Which documents hold each word, and how often."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ...files.quantised import narrowed
from ...files.tensor_file import Stored
from ..encoder.counting import sparse_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False)
class Postings:
    """Word `words[i]` is in documents[starts[i]:starts[i + 1]]. Both rise, and nothing changes.

    `documents` and `counts` are int32, or in a compact model as narrow as they can be.
    """

    words: np.ndarray
    starts: np.ndarray
    documents: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, counts: "csr_matrix | None") -> "Postings":
        """From a row of counts for each document."""
        if counts is None:
            return NO_POSTINGS
        if counts.nnz < counts.shape[1]:  # then the cost must not depend on the vocabulary
            rows = np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
            return cls._sorted(counts.indices, rows, counts.data)
        by_word = counts.tocsc()
        return cls._every_word(by_word.indptr, np.asarray(by_word.indices, np.int32), by_word.data)

    @classmethod
    def joined(cls, parts: Sequence[tuple["Postings", np.ndarray]]) -> "Postings":
        """Each comes with its documents' new numbers, which rise, and are -1 for one to drop."""
        if not (parts := [(part, rows) for part, rows in parts if len(part.documents)]):
            return NO_POSTINGS
        words = np.concatenate([np.repeat(part.words, np.diff(part.starts)) for part, _ in parts])
        documents = np.concatenate([rows[part.documents] for part, rows in parts])
        counts, kept = np.concatenate([part.counts for part, _ in parts]), documents >= 0
        return cls._sorted(words[kept], documents[kept], counts[kept])

    @classmethod
    def _sorted(cls, words: np.ndarray, documents: np.ndarray, counts: np.ndarray) -> "Postings":
        order = np.argsort(words, kind="stable")
        words = np.asarray(words[order], np.int32)
        firsts = np.flatnonzero(np.append(True, words[1:] != words[:-1])[: len(words)])
        return cls(words[firsts], np.append(firsts, len(words)), documents[order], counts[order])

    @classmethod
    def _every_word(cls, starts: np.ndarray, *lists: np.ndarray) -> "Postings":
        return cls(np.arange(len(starts) - 1, dtype=np.int32), np.asarray(starts, np.int64), *lists)

    def runs(self, words: np.ndarray) -> list[slice]:
        """For each of these words, its part of `documents` and `counts`."""
        words = np.asarray(words, np.int32)  # or NumPy would widen all of ours
        starts = self.starts[self.words.searchsorted(words)].tolist()
        return list(
            map(slice, starts, self.starts[self.words.searchsorted(words, "right")].tolist())
        )

    def all_starts(self, width: int) -> np.ndarray:
        """`starts` for each of the first `width` words."""
        return np.asarray(self.starts[self.words.searchsorted(np.arange(width + 1))])

    def by_word(self, width: int, documents: int) -> "csr_matrix":
        counts, rows = (np.asarray(each, np.int32) for each in (self.counts, self.documents))
        return sparse_rows(counts, rows, self.all_starts(width), documents)

    def of_words(self, kept: np.ndarray, width: int, documents: int) -> "Postings":
        """With only the `kept` words, numbered afresh."""
        rows = self.by_word(width, documents)[kept]
        return self._every_word(rows.indptr, np.asarray(rows.indices, np.int32), rows.data)

    def narrowed(self) -> "Postings":
        documents, counts = (narrowed(it.astype(np.uint32)) for it in (self.documents, self.counts))
        return replace(self, documents=documents, counts=counts)

    def tensors(self, name: str, width: int) -> dict[str, np.ndarray]:
        lists = {f"{name}_documents": self.documents, f"{name}_counts": self.counts}
        return {f"{name}_starts": self.all_starts(width)} | lists

    @classmethod
    def from_stored(cls, stored: Stored, name: str, width: int, count: int) -> "Postings":
        starts = stored.tensor(f"{name}_starts", np.int64, (width + 1,))
        shape = (int(starts[-1]),)
        documents, counts = (
            stored.unsigned(part, shape)
            if stored.is_compact
            else stored.tensor(part, np.int32, shape)
            for part in (f"{name}_documents", f"{name}_counts")
        )
        if starts[0] or (starts[1:] < starts[:-1]).any():
            raise stored.damaged("its index is out of order")
        if len(documents) and not 0 <= documents.min() <= documents.max() < count:
            raise stored.damaged("its index names documents that it does not have")
        return cls._every_word(starts, documents, counts)


_NONE = np.zeros(0, np.int32)
NO_POSTINGS = Postings(_NONE, np.zeros(1, np.int64), _NONE, _NONE)
