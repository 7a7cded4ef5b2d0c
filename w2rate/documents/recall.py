"""What the index tells of documents whose text is gone: their words, and which text is theirs."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..text._text import END
from ..text.corpus import LEFT_OUT
from ..text.tokens import twin
from .encoder.counting import by_family, count_rows
from .encoder.encoder import Bags, Reader
from .encoder.families import is_punctuation
from .encoder.pairs import renumbered
from .encoder.recipe import LONGEST_PASSAGE
from .encoder.teaching import Taught
from .index.segment import Key
from .reading import Collection, Documents, read_collection
from .state import State, known_forms

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class Recalled(Collection):
    """The collection as it now is. Its words are in no order, so it brings along what that told."""

    state: State = field(repr=False)
    used: np.ndarray = field(repr=False)  # the state's word for each of `words`

    @classmethod
    def of(cls, state: State, sample: list[tuple[str, Key]]) -> "Recalled":
        segment, vocabulary = state.segment, state.vocabulary
        counts = segment.bags(len(vocabulary)).words
        used, columns = np.unique(counts.indices, return_inverse=True)
        ids, ends = np.repeat(columns.astype(np.int32), counts.data), segment.lengths.cumsum()
        random = np.random.default_rng(state.settings.seed)
        for row in np.flatnonzero(segment.lengths > LONGEST_PASSAGE):  # to be cut into passages
            random.shuffle(ids[ends[row] - segment.lengths[row] : ends[row]])
        return cls(
            np.insert(ids, ends, END),
            [vocabulary.words[word] for word in used.tolist()],
            np.bincount(ids, minlength=len(used)),
            len(segment),
            len(ids),
            tags=[[key] for key in segment.keys],
            folder=state.folder,
            next_key=state.next_key,
            sample=sample,
            state=state,
            used=used,
        )

    def bags(self, reader: Reader, columns: np.ndarray, threads: int) -> Bags:
        old, words = self.state, reader.families.without_punctuation(columns)
        pairs = None
        if len(reader.pairs):
            pairs = old.segment.bags(len(old.vocabulary), len(old.pairs)).pairs
            pairs = pairs[:, self._pairs(columns)[1]].sorted_indices()  # type: ignore[index]
        return Bags(count_rows(self.ids, words, len(reader.vocabulary), threads=threads), pairs)

    def closings(self, reader: Reader, columns: np.ndarray, threads: int) -> np.ndarray:
        if self.state.closings is None:
            raise ValueError(
                "this model's file is too old to hold all that fit() needs of the documents: pass "
                "them all, with those that were added, or call train()"
            )
        closings, known = self.state.closings[self.used] * self.counts, columns >= 0
        return np.bincount(columns[known], closings[known], len(reader.vocabulary))

    def pairs(self, reader: Reader, columns: np.ndarray, taught: Any) -> np.ndarray:
        return self._pairs(columns)[0]

    def taught(self, columns: np.ndarray) -> Taught | None:
        taught = self.state.taught
        return taught and taught.renumbered(self._new_ids(columns), self._pairs(columns)[1])

    def _pairs(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return renumbered(self.state.pairs, self._new_ids(columns))

    def _new_ids(self, columns: np.ndarray) -> np.ndarray:
        new_ids = np.full(len(self.state.vocabulary), -1)
        new_ids[self.used] = columns
        return new_ids


def bag_hashes(counts: "csr_matrix") -> np.ndarray:
    """Equal for equal rows, and 0 for an empty one."""
    of_column = np.random.default_rng(0).integers(1, 2**64, counts.shape[1], np.uint64)
    totals = np.cumsum(of_column[counts.indices] * counts.data.astype(np.uint64))
    return np.diff(np.append(np.uint64(0), totals)[counts.indptr])


def text_hashes(state: State, texts: Collection) -> tuple[np.ndarray, np.ndarray]:
    """For each of these texts, and for each document: equal if they have the same words, as far
    as the model can tell."""
    vocabulary, families = state.vocabulary, state.families
    held = state.segment.bags(len(vocabulary)).words
    if state.settings.keeps_every_word:
        words = vocabulary.translation(texts.words)
        is_lacking = (words < 0) & (held.data.sum() == state.segment.lengths.sum())  # not compact
        words = families.without_punctuation(words)
        words[is_lacking & ~np.array(list(map(is_punctuation, texts.words)), bool)] = len(
            vocabulary
        )
        given = count_rows(texts.ids, words, len(vocabulary) + 1)
        held.resize(held.shape[0], given.shape[1])
        return bag_hashes(given), bag_hashes(held)
    # A word that was left out at first may have come in since, with a later document.
    first = int(families.of_word[: state.first_words].max(initial=-1)) + 1
    words = families.without_punctuation(known_forms(texts, vocabulary, families))
    given = count_rows(texts.ids, words, len(vocabulary))
    return tuple(bag_hashes(by_family(it, families)[:, :first]) for it in (given, held))  # type: ignore[return-value]


def texts_by_key(state: State, texts: list[Any]) -> dict[Key, Any]:
    """For each document, the text that has its words: that of its own number, if that does."""
    settings = replace(state.settings, max_vocab_size=None)
    given = read_collection(Documents(texts, []), settings)
    hashes, wanted = (each.tolist() for each in text_hashes(state, given))
    first = dict(zip(hashes[::-1], texts[::-1], strict=True))
    found: dict[Key, Any] = {}
    for key, own in zip(state.segment.keys, wanted, strict=True):
        if isinstance(key, int) and 0 <= key < len(texts) and hashes[key] == own:
            found[key] = texts[key]
        elif own in first:
            found[key] = first[own]
    return found


def new_documents(state: State, given: Collection) -> tuple[Documents, list[int]]:
    """Those with a tag that is no key yet, or with no tags and no equal in the collection, and
    their numbers."""
    tags, held = [], state.segment.rows
    if given.tags:
        fresh = ([tag for tag in own if tag not in held] for own in given.tags)
        numbered = {row: own for row, own in enumerate(fresh) if own}
        rows, tags = list(numbered), list(numbered.values())
    else:
        hashes, others = text_hashes(state, given)
        rows = np.flatnonzero(~np.isin(hashes, others) & (hashes != 0)).tolist()
    # Text has no types, and "12" in it may stand for 12.
    index = state.vocabulary.index
    words = [twin(word) if twin(word) in index else word for word in given.words] if rows else []
    edges = np.append(-1, np.flatnonzero(given.ids == END))
    texts = (
        [
            words[word]
            for word in given.ids[edges[row] + 1 : edges[row + 1]].tolist()
            if words[word] != LEFT_OUT
        ]
        for row in rows
    )
    return Documents(texts, tags), rows
