"""What a Doc2Rate knows: its words, their weights, and the collection that it searches."""

import reprlib
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import warn
from ..files.pickles import Contents
from ..files.quantised import quantise
from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.tokens import stored_tokens, token_tensors
from ..text.vocabulary import Vocabulary
from ..training.pretrained import PretrainedVectors
from ..training.schedule import fingerprint
from ..training.state import CorpusState
from ..util.checks import check_int
from ..util.resources import require_memory
from ..vectors.keyed import KeyedVectors
from ..vectors.neighbours import inverse_norms
from .counting import count_closings, count_rows
from .families import PUNCTUATION, Families, common_endings
from .index import Index
from .pretrained import Parts, start_rows
from .reading import Collection, Key
from .recipe import Recipe, recipe_for
from .settings import DocumentSettings
from .weights import Weights, content_shares, pooled, whiten

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

WORD_BITS, DOCUMENT_BITS = 8, 6  # in a compact model


@dataclass(frozen=True, eq=False)
class DocumentTables:
    wv: KeyedVectors
    dv: KeyedVectors
    vectors: np.ndarray  # dv's, which edits to dv do not reach
    parts: Parts | None  # with pretrained vectors, what texts are sums of

    @classmethod
    def of(
        cls, wv: KeyedVectors, keys: list[Key], vectors: np.ndarray, parts: Parts | None = None
    ) -> "DocumentTables":
        return cls(wv, KeyedVectors._from_arrays(list(keys), vectors), vectors, parts)

    @cached_property
    def scales(self) -> np.ndarray | None:
        """What brings quantised `vectors` back to length 1."""
        return None if isinstance(self.vectors, np.ndarray) else inverse_norms(self.vectors)

    def tensors(self) -> dict[str, np.ndarray]:
        if self.dv._edits:
            warn("edits to model.dv are not saved with the model: save them with model.dv.save")
        parts = self.parts.tensors() if self.parts else {}
        return self.wv._tensors() | parts | {"document_vectors": self.vectors}


@dataclass(eq=False, kw_only=True)
class State(CorpusState[DocumentTables]):
    settings: DocumentSettings
    recipe: Recipe
    families: Families
    weights: Weights
    keys: list[Key]
    index: Index
    origin: int | None  # the fingerprint of the collection, until more is added

    @classmethod
    def of(
        cls,
        collection: Collection,
        vocabulary: Vocabulary,
        settings: DocumentSettings,
        start: PretrainedVectors | None,
    ) -> "State":
        endings = common_endings(vocabulary.words) if settings.stems else None
        families = Families({}, np.zeros(0, np.int32), endings).extended(vocabulary.index)
        passages = passages_of(collection, vocabulary, families)
        recipe = recipe_for(passages.data.sum() / passages.shape[0], passages.shape[0])
        _require_room(families.count + len(vocabulary) + 2 * collection.sentence_count, settings)
        spread = np.bincount(passages.indices, minlength=families.count)
        weights = Weights.start(
            spread, passages.shape[0], settings.vector_size, recipe, [settings.seed]
        )
        if settings.mute_function_words:
            columns = _family_columns(collection, vocabulary, families)
            shares = content_shares(*count_closings(collection.ids, columns, families.count))
            weights.importance *= shares**recipe.muting
        columns = _word_columns(collection, vocabulary, families)
        keys, counts = collection.keyed_counts(columns, len(vocabulary))
        state = cls(
            settings=settings,
            vocabulary=vocabulary,
            start=start,
            recipe=recipe,
            families=families,
            weights=weights,
            keys=keys,
            index=Index.of(counts, recipe),
            origin=fingerprint(collection),
            corpus_count=collection.sentence_count,
            corpus_total_words=collection.token_count,
        )
        if start:
            start_rows(state, passages, 0)
        return state

    def extended(self, collection: Collection) -> "State":
        """A new state with more documents. Every vector of this one stays as it is."""
        # Every new word is admitted, as a name or a code may be what the document is sought by.
        vocabulary = self.vocabulary.updated(collection.words, collection.counts, min_count=1)
        families, size = self.families.extended(vocabulary.index), self.settings.vector_size
        columns = _word_columns(collection, vocabulary, families)
        keys, counts = collection.keyed_counts(columns, len(vocabulary), len(self.keys))
        if taken := set(keys).intersection(self.keys):
            raise ValueError(
                f"the key {reprlib.repr(taken.pop())} is already in the collection. Give the "
                "document a new tag, or fit() the whole collection again to replace it."
            )
        _require_room(families.count + len(vocabulary) + len(self.keys) + len(keys), self.settings)
        passages = count_rows(
            collection.ids, _family_columns(collection, vocabulary, families), families.count
        )
        # A word that min_count had left out may be in none of these.
        spread = np.bincount(passages.indices, minlength=families.count).clip(1)
        known, total = self.families.count, len(self.keys) + collection.sentence_count
        seed = [self.settings.seed, known]
        weights = self.weights.joined(Weights.start(spread[known:], total, size, self.recipe, seed))

        grown = replace(
            self,
            start=self.start and self.start.extended(vocabulary),
            vocabulary=vocabulary,
            families=families,
            weights=weights,
            keys=self.keys + keys,
            index=self.index.extended(counts),
            origin=None,
            history=list(self.history),
        )
        if self.start:
            start_rows(grown, passages, known)
        words = self._with_new_words(weights, families)
        if parts := self.readout.parts:
            parts = parts.extended(grown, words)
            wv = parts.wv
        else:
            wv = KeyedVectors._from_arrays(list(vocabulary.words), words, vocabulary.counts)
        vectors = np.concatenate([self.readout.vectors, pooled(counts, words)])
        grown.cached_readout = DocumentTables.of(wv, grown.keys, vectors, parts)
        return grown

    def _with_new_words(self, weights: Weights, families: Families) -> np.ndarray:
        """A new form takes its family's vector, and any other word an untrained one."""
        new = families.of_word[len(self.vocabulary) :]
        old, added = self.word_vectors, weights.word_vectors(new, self.settings.vector_size)
        forms = np.flatnonzero((new >= 0) & (new < self.families.count))
        added[forms] = old[[self.families.members(family)[0] for family in new[forms]]]
        return np.concatenate([old, added])

    @property
    def word_vectors(self) -> Any:
        if parts := self.readout.parts:
            return parts.words
        return self.readout.wv._table(slice(len(self.vocabulary)))

    def compacted(self, max_words: int | None) -> "State":
        """Every document keeps its vector and its length, whatever words are dropped."""
        kept, vocabulary, wv = self.kept_words(max_words, WORD_BITS)
        of_word = self.families.of_word[kept]
        used, of_word[of_word >= 0] = np.unique(of_word[of_word >= 0], return_inverse=True)
        vectors = quantise(self.readout.vectors, DOCUMENT_BITS)
        if self.readout.dv._edits:
            warn("edits to model.dv are not kept in the compact model")
        if parts := self.readout.parts:
            parts = replace(parts, wv=wv, words=quantise(parts.words, WORD_BITS, kept))
        return replace(
            self,
            start=self.start and self.start.without_tables(),
            vocabulary=vocabulary,
            families=Families(vocabulary.index, of_word, self.families.endings),
            weights=_without_rows(self.weights.importance[used]),
            index=self.index.compacted(kept),
            cached_readout=DocumentTables.of(wv, self.keys, vectors, parts),
            trained=True,
        )

    def read_out(self) -> DocumentTables:
        words = self.weights.word_vectors(self.families.of_word, self.settings.vector_size)
        vectors = pooled(self.index.by_word().T.tocsr(), words)
        whiten(words, vectors, self.recipe.whitening)
        if self.start:
            parts = Parts.of(self, words)
            return DocumentTables.of(parts.wv, self.keys, vectors, parts)
        wv = KeyedVectors._from_arrays(list(self.vocabulary.words), words, self.vocabulary.counts)
        return DocumentTables.of(wv, self.keys, vectors)

    def stored_readout(self, stored: Stored) -> DocumentTables:
        shape = len(self.keys), self.settings.vector_size
        vectors = stored.tensor("document_vectors", np.float32, shape)
        wv, parts = KeyedVectors._from_stored(stored), None
        if "start" in stored.metadata:
            parts = Parts.from_stored(stored, wv, len(self.vocabulary))
        return DocumentTables.of(wv, self.keys, vectors, parts)

    def own_contents(self) -> Contents:
        metadata = {
            "recipe": asdict(self.recipe),
            "endings": self.families.endings,
            "origin": self.origin,
        }
        tensors = token_tensors("keys", self.keys) | {"families": self.families.of_word}
        return metadata, tensors | self.weights.tensors() | self.index.tensors()

    def file_bytes(self) -> int:
        return super().file_bytes() + 4 * len(self.keys) * self.settings.vector_size

    @classmethod
    def from_stored(cls, stored: Stored, settings: DocumentSettings) -> "State":
        vocabulary, keys = Vocabulary.from_stored(stored), stored_tokens(stored, "keys")
        with stored.describing():
            recipe, endings = Recipe.checked(stored.metadata["recipe"]), stored.metadata["endings"]
            if not all(isinstance(ending, str) and ending for ending in endings or ()):
                raise TypeError("an ending is not a string")
            if (origin := stored.metadata["origin"]) is not None:
                check_int("origin", origin, 0)
        of_word = stored.tensor("families", np.int32, (len(vocabulary),))
        if of_word.min() < PUNCTUATION or len(set(keys)) != len(keys):
            raise stored.damaged("its families or its keys make no sense")
        families = Families(vocabulary.index, of_word, endings)
        index = Index.from_stored(stored, len(vocabulary), len(keys), recipe)
        if np.diff(index.starts)[of_word == PUNCTUATION].any():
            raise stored.damaged("its index lists punctuation")
        if stored.is_compact:
            shape = (families.count,)
            weights = _without_rows(stored.tensor("family_importance", np.float32, shape))
        else:
            weights = Weights.from_stored(stored, families.count, settings.vector_size)
        state = cls(
            settings=settings,
            vocabulary=vocabulary,
            recipe=recipe,
            families=families,
            weights=weights,
            keys=keys,
            index=index,
            origin=origin,
        )
        state.restore(stored)
        return state


def _without_rows(importance: np.ndarray) -> Weights:
    """A compact model's: finding duplicates needs no more."""
    return Weights(np.zeros((0, 0), np.float32), np.zeros(0, np.float32), importance)


def passages_of(collection: Corpus, vocabulary: Vocabulary, families: Families) -> "csr_matrix":
    """What training reads: the counts of families in each passage."""
    columns = _family_columns(collection, vocabulary, families)
    passages = count_rows(collection.ids, columns, families.count, passages=True)
    if passages.shape[0] < 2 or passages.data.sum() == passages.shape[0]:
        raise ValueError(
            "nothing to train on: that takes two documents or more, and some with several known "
            "words. Check that each row is a whole document, with its words parted by spaces."
        )
    return passages


def _family_columns(corpus: Corpus, vocabulary: Vocabulary, families: Families) -> np.ndarray:
    """For each of the corpus's words. An unknown one is skipped, but ends no phrase."""
    words = _known_forms(corpus, vocabulary, families)
    return np.where(words >= 0, families.of_word[words], PUNCTUATION - 1)


def _word_columns(corpus: Corpus, vocabulary: Vocabulary, families: Families) -> np.ndarray:
    return families.without_punctuation(_known_forms(corpus, vocabulary, families))


def _known_forms(corpus: Corpus, vocabulary: Vocabulary, families: Families) -> np.ndarray:
    words = vocabulary.translation(corpus.words)
    words[words < 0] = [families.relative(corpus.words[i]) for i in np.flatnonzero(words < 0)]
    return words


def _require_room(rows: int, settings: DocumentSettings) -> None:
    cure = "lower vector_size, or keep fewer words with min_count or max_final_vocab"
    require_memory(4 * rows * settings.vector_size, cure)
