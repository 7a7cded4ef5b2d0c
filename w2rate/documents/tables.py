"""All that a query reads: an encoder, and an index of the documents that it has encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from ..text.tokens import plain
from ..util.lengths import with_length
from ..vectors.keyed import KeyedVectors
from .encoder.counting import stacked
from .encoder.encoder import Bags, Encoder
from .index.index import Index
from .index.segment import Key, Segment
from .reading import Documents, merged_by_tag

TEXTS_AT_ONCE = 2048
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class DocumentTables:
    """A change makes new tables, so a query that has taken these is not disturbed."""

    encoder: Encoder
    index: Index
    wv: KeyedVectors  # of the vocabulary, without the encoder's additions
    wv_edits: int = 0  # those that the encoder has taken over
    dv_edits: int = 0

    @property
    def is_settled(self) -> bool:
        """Whether nothing was added or removed since the state was last brought up to date."""
        return self.index.is_whole and not self.encoder.additions

    @cached_property
    def dv(self) -> KeyedVectors:
        segment = self.index.whole()
        return KeyedVectors._from_arrays(list(segment.keys), segment.vectors)

    def tensors(self) -> dict[str, np.ndarray]:
        encoder = self.encoder
        tensors = self.wv._tensors() | (encoder.parts.tensors() if encoder.parts else {})
        tensors |= {"pair_parts": encoder.pairs} if len(encoder.pairs) else {}
        return tensors | {"document_vectors": self.index.whole().vectors}

    def added(self, documents: Documents, seed: int) -> tuple["DocumentTables", list[Key]]:
        """With these documents, whose keys come too. It costs in proportion to them."""
        encoder, rows = self.encoder.opened(), iter(documents.rows)
        parts: list[Bags] = []
        while texts := list(islice(rows, TEXTS_AT_ONCE)):
            parts.append(encoder.admit(texts, len(parts) * TEXTS_AT_ONCE, seed))
        if not parts:
            return self, []
        words = stacked([part.words for part in parts], encoder.size)
        pairs = [part.pairs for part in parts if part.pairs is not None]
        bags = Bags(words, stacked(pairs, len(encoder.pairs)) if pairs else None)
        keys, bags = merged_by_tag(bags, documents.tags, self.index.next_key)
        index = self.index.added(Segment.of(keys, bags, encoder.vectors(bags)))
        return replace(self, encoder=encoder, index=index, dv_edits=0), keys

    def removed(self, keys: list[Key]) -> "DocumentTables":
        return replace(self, index=self.index.removed(keys), dv_edits=0)

    # Edits to wv and dv

    @property
    def is_edited(self) -> bool:
        dv = vars(self).get("dv")
        return self.wv._edits != self.wv_edits or (dv is not None and dv._edits != self.dv_edits)

    def assigned_documents(self) -> dict[Key, np.ndarray]:
        """The rows of `dv` that differ from the index's. They are scaled to length 1, there too."""
        dv = vars(self).get("dv")
        if dv is None or dv._edits == self.dv_edits:
            return {}
        dv._require_in_place()
        vectors, count = dv.vectors, len(self.index)
        held = self.index.whole().vectors[:]
        changed = np.flatnonzero(np.abs(vectors[:count] - held).max(axis=1, initial=0) > _ROUNDING)
        rows = [*changed.tolist(), *range(count, len(dv))]
        keys, units = [plain(dv.index_to_key[row]) for row in rows], with_length(vectors[rows])
        dv.add_vectors(keys, units, replace=True)
        return dict(zip(keys, units, strict=True))

    def with_edits(self, assigned: Mapping[Key, np.ndarray]) -> "DocumentTables":
        """With the words' vectors as `wv` has them, and the documents' vectors to match, but for
        those that were `assigned`."""
        encoder, index, changed = self.encoder, self.index, np.zeros(0, np.intp)
        words = self.wv._table(slice(len(encoder.words)))
        if self.wv._edits != self.wv_edits and not encoder.parts and isinstance(words, np.ndarray):
            changed = np.flatnonzero((words != encoder.words[:]).any(axis=1))
        if len(changed):
            encoder = replace(encoder, words=np.array(words))
            segments = (_encoded_again(each, encoder, changed) for each in index.segments)
            index = replace(index, segments=tuple(segments))
        tables = DocumentTables(encoder, _with_vectors(index, assigned), self.wv, self.wv._edits)
        if "dv" in vars(self) and not len(changed):  # a user may hold it, and go on editing
            tables = replace(tables, dv_edits=self.dv._edits)
            vars(tables)["dv"] = self.dv
        return tables


def _encoded_again(segment: Segment, encoder: Encoder, words: np.ndarray) -> Segment:
    """With new vectors for the documents that hold any of these words."""
    bags = segment.bags(encoder.size, len(encoder.pairs))
    rows, vectors = np.flatnonzero(bags.words[:, words].getnnz(axis=1)), _own_vectors(segment)
    vectors[rows] = encoder.vectors(Bags(*(None if it is None else it[rows] for it in bags)))
    return replace(segment, vectors=vectors)


def _with_vectors(index: Index, assigned: Mapping[Key, np.ndarray]) -> Index:
    """A new key becomes a document with no words."""
    if not assigned:
        return index
    segments = []
    for segment in index.segments:
        if keys := [key for key in assigned if key in segment.rows]:
            vectors = _own_vectors(segment)
            vectors[[segment.rows[key] for key in keys]] = [assigned[key] for key in keys]
            segment = replace(segment, vectors=vectors)
        segments.append(segment)
    index = replace(index, segments=tuple(segments))
    if new := [key for key in assigned if key not in index]:
        more = Segment.without_words(new, np.array([assigned[key] for key in new]))
        index = index.added(more)
        index = Index.of(index.whole(), index.next_key)
    return index


def _own_vectors(segment: Segment) -> np.ndarray:
    return np.array(segment.units(slice(None)))
