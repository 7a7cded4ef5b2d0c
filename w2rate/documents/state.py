"""What a Doc2Rate knows: its words, their weights, and the collection that it searches.

A file is of kind `documents`. There are N keys and F families of words. The metadata is as for
`glove`, with:

- `recipe`: the numbers behind training and search.
- `analyser`, among the settings: 1 for Doc2Rate's own rules for words.
- `endings`: triples of an ending, its replacement and the shortest stem, or null.
- `next_key`, `changed`: the next automatic key, and whether the collection has changed since it was
  read.
- `first_words`, `learned_words`: the size of the vocabulary at first, and at the latest run.
- `folder`: the folder's base name, if each document is a file.
- `own_share`: with a teacher, the share of a cosine that comes from the model's own vectors.

- `vocabulary_counts`, `families` (V): each word's count, and its family or -1 for punctuation.
- `family_rows`, `family_squares`, `family_importance` (F x padded, F, F): the weights, their
  AdaGrad sums, and each row's fixed factor.
- `keys`, `document_vectors` (N, N x `vector_size`): `dv`; the keys are stored as `words` are.
- `index_starts`, `index_documents`, `index_counts` (V + 1, P, P): word w's documents, rising, and
  its counts there are entries `starts[w]:starts[w + 1]`.
- `index_lengths` (N): each document's words.
- `word_closings` (V): if present, the share of each word's uses that end a phrase.
- `assigned_rows`, `assigned_vectors` (A, A x `vector_size`): edits to `dv`, if any.
- `pairs`, `pair_parts` (Q, Q x `vector_size`): with a teacher: pairs of words as `first << 32 |
  second`, and their vectors.
- `pair_starts`, `pair_documents`, `pair_counts`: their postings, as for words.
- `taught_words`, `taught_vectors`, `taught_doubts`: what the teacher gave for those words and then
  the pairs, which only training reads.
"""

import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..files.pickles import Contents
from ..files.quantised import quantise
from ..files.tensor_file import Stored
from ..text.corpus import Corpus
from ..text.tokens import stored_tokens, token_tensors
from ..text.vocabulary import Vocabulary
from ..training.pretrained import PretrainedVectors
from ..training.state import CorpusState
from ..util.checks import check_bool, check_int
from ..util.resources import require_memory
from ..vectors.keyed import KeyedVectors
from .encoder.counting import by_family, count_rows
from .encoder.encoder import Encoder, Reader
from .encoder.families import PUNCTUATION, Change, Families, Rules, common_endings
from .encoder.pairs import NO_PAIRS, renumbered
from .encoder.pretrained import Parts, start_rows
from .encoder.recipe import LONGEST_PASSAGE, Recipe, recipe_for
from .encoder.teaching import Taught
from .encoder.weights import Weights, content_shares, pooled, rarities, whiten
from .index.index import Index, next_key_after
from .index.postings import NO_POSTINGS, Postings
from .index.segment import NO_VECTORS, Key, Segment
from .reading import Collection, merged_by_tag
from .settings import DocumentSettings
from .settling import settled
from .tables import DocumentTables

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

WORD_BITS, DOCUMENT_BITS = 8, 6  # in a compact model
_FIRST_BEGINNING = 7


@dataclass(eq=False, kw_only=True)
class State(CorpusState[DocumentTables]):
    """`add` and `remove` only swap the read-out. `settle` brings the rest up to date with it, for
    whatever needs the model whole: training, saving, `wv` and `dv`."""

    settings: DocumentSettings
    recipe: Recipe
    families: Families
    weights: Weights
    closings: np.ndarray | None  # the share of each word's uses that end a phrase
    pairs: np.ndarray  # their codes
    taught: Taught | None = None
    segment: Segment  # the collection, without its vectors
    next_key: int
    assigned: dict[Key, np.ndarray] = field(default_factory=dict)  # in `dv`, by a user
    folder: str | None = None  # if each document is a file: their folder's name, or ""
    first_words: int  # the size of the first vocabulary
    learned_words: int  # its size at the latest run; the later words came with added documents
    changed: bool = False  # since the first documents were read
    lock: Any = field(default_factory=threading.RLock)  # for swapping the read-out

    @classmethod
    def of(
        cls,
        collection: Collection,
        vocabulary: Vocabulary,
        settings: DocumentSettings,
        start: PretrainedVectors | None,
        taught: Sequence[str],
    ) -> "State":
        """`taught` are the texts that a teacher will be asked about."""
        endings = common_endings(vocabulary.words) if settings.stems else None
        families = Families.of(vocabulary.words, _rules(endings, settings))
        reader = Reader(vocabulary, families, settings.scanner, settings.analyses, NO_PAIRS)
        columns, threads = known_forms(collection, vocabulary, families), settings.threads
        passages = passages_of(collection, columns, families, threads)
        recipe = recipe_for(passages.data.sum() / passages.shape[0], passages.shape[0])
        rows = families.count + len(vocabulary) + 2 * collection.sentence_count
        cure = "lower vector_size, or keep fewer words with min_count or max_final_vocab"
        require_memory(4 * rows * settings.vector_size, cure)
        spread = np.bincount(passages.indices, minlength=families.count)
        uses = _word_uses(collection, columns, len(vocabulary))
        earlier = collection.taught(columns)
        if taught or earlier:
            reader = replace(reader, pairs=collection.pairs(reader, columns, taught))
        keys, bags = merged_by_tag(collection.bags(reader, columns, threads), collection.tags, 0)
        closings = collection.closings(reader, columns, threads)
        state = cls(
            settings=settings,
            vocabulary=vocabulary,
            start=start,
            recipe=recipe,
            families=families,
            weights=Weights.start(
                spread, passages.shape[0], settings.vector_size, recipe, [settings.seed], threads
            ),
            closings=(closings / uses.clip(1)).astype(np.float32),
            pairs=reader.pairs,
            taught=earlier,
            segment=Segment.of(keys, bags),
            next_key=next_key_after(keys, max(len(keys), collection.next_key)),
            folder=collection.folder,
            first_words=len(vocabulary),
            learned_words=len(vocabulary),
            corpus_count=collection.sentence_count,
            corpus_total_words=collection.token_count,
        )
        state.weights.importance *= state._content_shares(uses)
        if start:
            start_rows(state, passages, 0)
        return state

    def _content_shares(self, uses: np.ndarray) -> np.ndarray:
        """What each family's rarity is multiplied by."""
        is_word, count = self.families.of_word >= 0, self.families.count
        shares = self.families.weights()
        if not self.settings.mute_function_words or self.closings is None:
            return shares
        totals = (
            np.bincount(self.families.of_word[is_word], each[is_word], count)
            for each in (uses, np.round(self.closings * uses))
        )
        return np.asarray(shares * content_shares(*totals) ** self.recipe.muting)

    def refit_to_collection(self) -> None:
        """Before a run on a collection that has changed: choose the recipe and the weights as
        for a new one, and start the rows that were never trained."""
        families, size = self.families, self.settings.vector_size
        words = self.segment.bags(len(self.vocabulary)).words
        if self.closings is None or not words.nnz:
            return
        pieces = -(-self.segment.lengths // LONGEST_PASSAGE)
        count = int(pieces.sum())
        self.recipe = recipe_for(self.segment.lengths.sum() / count, count)
        held = by_family(words, families)
        # A long document counts once for each of its passages that a word can be in.
        shares = np.minimum(held.data, np.repeat(pieces, np.diff(held.indptr)))
        spread = np.bincount(held.indices, shares, families.count).clip(1)
        uses = np.bincount(words.indices, words.data, len(self.vocabulary))
        weights = self.weights = self.weights.writable()
        weights.importance[:] = rarities(spread, count) * self._content_shares(uses)
        known = int(families.of_word[: self.learned_words].max(initial=-1)) + 1
        if not self.start:
            seed = [self.settings.seed, known]
            weights.rows[known:] = Weights.start(
                spread[known:], count, size, self.recipe, seed
            ).rows

    # The read-out

    @property
    def reader(self) -> Reader:
        settings = self.settings
        return Reader(
            self.vocabulary, self.families, settings.scanner, settings.analyses, self.pairs
        )

    def current(self) -> DocumentTables:
        """The latest tables, with any edits to their `wv` and `dv`."""
        tables = super().readout
        if tables.is_edited:
            with self.lock:
                seen = super().readout
                self.assigned |= seen.assigned_documents()
                tables = seen.with_edits(self.assigned)
                if self.cached_readout is seen:  # else training has gone on
                    self.cached_readout = tables
                    if len(tables.index) != len(seen.index):
                        vars(self).update(settled(self, tables), changed=True)
        return tables

    @property
    def readout(self) -> DocumentTables:
        self.settle()
        tables = self.current()
        return tables if tables.is_settled else self.readout  # another thread has added more

    def settle(self) -> None:
        """It takes time in proportion to the whole model, if anything was added or removed."""
        if self.cached_readout and not self.divergence and not self.current().is_settled:
            with self.lock:
                if not (tables := self.current()).is_settled:
                    vars(self).update(settled(self, tables))

    def swap(self, tables: DocumentTables, keys: Sequence[Key]) -> None:
        """Take these tables, in which the documents of `keys` are new or gone."""
        if self.assigned:
            self.assigned = {key: self.assigned[key] for key in self.assigned.keys() - keys}
        self.cached_readout, self.changed = tables, True

    def read_out(self) -> DocumentTables:
        size, threads, reader = self.settings.vector_size, self.settings.threads, self.reader
        words = self.weights.word_vectors(self.families.of_word, size, threads)
        bags, pairs = (
            self.segment.bags(len(words), len(self.pairs)),
            np.zeros((0, size), np.float32),
        )
        vectors = pooled(bags.words, words, threads)
        whiten(words, vectors, self.recipe.whitening, threads)
        if self.taught:
            words, pairs = self.taught.joined(words, bags)
            vectors = Encoder(reader, words, pairs).vectors(bags)
        elif len(self.pairs):
            pairs = np.zeros((len(self.pairs), size), np.float32)
        for key, vector in self.assigned.items():
            vectors[self.segment.rows[key]] = vector
        if self.start:
            parts = Parts.of(self, words)
            return self._tables(parts.wv, pairs, vectors, parts)
        wv = KeyedVectors._from_arrays(list(self.vocabulary.words), words, self.vocabulary.counts)
        return self._tables(wv, pairs, vectors, None)

    def _tables(
        self, wv: KeyedVectors, pairs: Any, vectors: Any, parts: Parts | None
    ) -> DocumentTables:
        words = parts.words if parts else wv._table(slice(len(self.vocabulary)))
        index = Index.of(replace(self.segment, vectors=vectors), self.next_key)
        return DocumentTables(Encoder(self.reader, words, pairs, parts), index, wv)

    def compacted(self, max_words: int | None) -> "State":
        """Every document keeps its vector and its length, whatever words are dropped."""
        tables, count = self.readout, len(self.vocabulary)
        kept, vocabulary, wv = self.kept_words(max_words, WORD_BITS)
        families, used = self.families.subset(kept)
        if parts := tables.encoder.parts:
            parts = replace(parts, wv=wv, words=quantise(parts.words, WORD_BITS, kept))
        new_ids = np.full(count, -1)
        new_ids[kept] = np.arange(len(kept))
        codes, places = renumbered(self.pairs, new_ids)
        segment = self.segment
        small = replace(
            self,
            start=self.start and self.start.without_tables(),
            vocabulary=vocabulary,
            families=families,
            weights=_without_rows(self.weights.importance[used]),
            closings=None,
            pairs=codes,
            taught=None,
            segment=replace(
                segment,
                words=segment.words.of_words(kept, count, len(segment)).narrowed(),
                pairs=segment.pairs.of_words(places, len(self.pairs), len(segment)).narrowed(),
            ),
            first_words=int(kept.searchsorted(self.first_words)),
            learned_words=len(kept),
            trained=True,
        )
        pairs = quantise(tables.encoder.pairs, DOCUMENT_BITS, places) if len(codes) else NO_VECTORS
        vectors = quantise(tables.index.whole().vectors, DOCUMENT_BITS)
        small.cached_readout = small._tables(wv, pairs, vectors, parts)
        return small

    # Files

    def contents(self, read_out: bool = True) -> Contents:
        with self.lock:
            self.settle()
            return super().contents(read_out)

    def own_contents(self) -> Contents:
        segment = self.segment
        metadata = {name: getattr(self, name) for name in (*_COUNTS, "folder", "changed")}
        metadata |= {"recipe": asdict(self.recipe), "endings": self.families.rules.endings}
        tensors = token_tensors("keys", segment.keys) | {"families": self.families.of_word}
        tensors |= self.weights.tensors() | {"index_lengths": segment.lengths}
        tensors |= segment.words.tensors("index", len(self.vocabulary))
        if self.closings is not None:
            tensors["word_closings"] = self.closings
        if len(self.pairs):
            tensors |= {"pairs": self.pairs} | segment.pairs.tensors("pair", len(self.pairs))
        if self.taught:
            metadata["own_share"] = self.taught.own_share
            tensors |= self.taught.tensors()
        if self.assigned:
            tensors["assigned_rows"] = np.array([segment.rows[key] for key in self.assigned])
            tensors["assigned_vectors"] = np.array(list(self.assigned.values()))
        return metadata, tensors

    def file_bytes(self) -> int:
        rows = len(self.segment) + len(self.pairs)
        return super().file_bytes() + 4 * rows * self.settings.vector_size

    def stored_readout(self, stored: Stored) -> DocumentTables:
        size = self.settings.vector_size
        vectors = stored.tensor("document_vectors", np.float32, (len(self.segment), size))
        pairs = NO_VECTORS
        if len(self.pairs):
            pairs = stored.tensor("pair_parts", np.float32, (len(self.pairs), size))
        wv, parts = KeyedVectors._from_stored(stored), None
        if "start" in stored.metadata:
            parts = Parts.from_stored(stored, wv, len(self.vocabulary))
        return self._tables(wv, pairs, vectors, parts)

    @classmethod
    def from_stored(cls, stored: Stored, settings: DocumentSettings) -> "State":
        vocabulary, metadata = Vocabulary.from_stored(stored), stored.metadata
        size, count = settings.vector_size, len(vocabulary)
        with stored.describing():
            recipe, endings = Recipe.checked(metadata["recipe"]), metadata["endings"]
            endings = endings and [(a, b, check_int("a stem", n, 1)) for a, b, n in endings]
            if not all(isinstance(ending, str) for each in endings or () for ending in each[:2]):
                raise TypeError("an ending is not a string")
            if not isinstance(metadata["folder"], str | None):
                raise TypeError("the folder is not a string")
            counts = {name: metadata[name] for name in _COUNTS}
            if not all(type(number) is int and number >= 0 for number in counts.values()):
                raise TypeError("a count is not a whole number")
            check_int("learned_words", counts["learned_words"], counts["first_words"], count)
            changed = check_bool("changed", metadata["changed"])
        of_word = stored.tensor("families", np.int32, (count,))
        if not PUNCTUATION <= of_word.min() <= of_word.max() < count:
            raise stored.damaged("its families make no sense")
        families = Families(vocabulary.words, of_word, _rules(endings, settings))
        pairs = _stored_pairs(stored, count)
        segment = _stored_segment(stored, of_word, len(pairs))
        if stored.is_compact:
            shape = (families.count,)
            weights = _without_rows(stored.tensor("family_importance", np.float32, shape))
        else:
            weights = Weights.from_stored(stored, families.count, size)
        has = stored.tensors.__contains__
        state = cls(
            settings=settings,
            vocabulary=vocabulary,
            recipe=recipe,
            families=families,
            weights=weights,
            closings=stored.tensor("word_closings", np.float32, (count,))
            if has("word_closings")
            else None,
            pairs=pairs,
            segment=segment,
            assigned=_stored_assigned(stored, segment.keys, size) if has("assigned_rows") else {},
            folder=metadata["folder"],
            changed=changed,
            **counts,
        )
        state.next_key = next_key_after(segment.keys, state.next_key)
        if has("taught_words"):
            state.taught = Taught.from_stored(stored, state.learned_words, len(pairs))
        state.restore(stored)
        return state


_COUNTS = ("next_key", "first_words", "learned_words")


def _stored_pairs(stored: Stored, words: int) -> np.ndarray:
    if "pairs" not in stored.tensors:
        return NO_PAIRS
    codes = stored.tensor("pairs", np.int64, (None,))
    largest = np.maximum(codes >> 32, codes & 0xFFFFFFFF).max(initial=0)
    if (np.diff(codes, prepend=-1) <= 0).any() or largest >= words:
        raise stored.damaged("its pairs of words make no sense")
    return codes


def _stored_segment(stored: Stored, of_word: np.ndarray, pairs: int) -> Segment:
    keys = stored_tokens(stored, "keys")
    if len(set(keys)) != len(keys):
        raise stored.damaged("it lists a key twice")
    words = Postings.from_stored(stored, "index", len(of_word), len(keys))
    if np.diff(words.starts)[of_word == PUNCTUATION].any():
        raise stored.damaged("its index lists punctuation")
    of_pairs = Postings.from_stored(stored, "pair", pairs, len(keys)) if pairs else NO_POSTINGS
    lengths = stored.tensor("index_lengths", np.int64, (len(keys),))
    return Segment(keys, words, of_pairs, lengths, NO_VECTORS)


def _stored_assigned(stored: Stored, keys: list[Key], size: int) -> dict[Key, np.ndarray]:
    rows = stored.tensor("assigned_rows", np.int64, (None,)).tolist()
    if not all(0 <= row < len(keys) for row in rows):
        raise stored.damaged("it has vectors for documents that it does not have")
    vectors = stored.tensor("assigned_vectors", np.float32, (len(rows), size))
    return {keys[row]: vector for row, vector in zip(rows, vectors, strict=True)}


def _rules(endings: list[Change] | None, settings: DocumentSettings) -> Rules:
    return Rules(endings, settings.analyses, 0 if settings.analyser else _FIRST_BEGINNING)


def _without_rows(importance: np.ndarray) -> Weights:
    """A compact model's: finding duplicates needs no more."""
    return Weights(np.zeros((0, 0), np.float32), np.zeros(0, np.float32), importance)


def known_forms(corpus: Corpus, vocabulary: Vocabulary, families: Families) -> np.ndarray:
    """For each of the corpus's words, the known one that it counts as, or -1."""
    words = vocabulary.translation(corpus.words)
    words[words < 0] = [families.relative(corpus.words[i]) for i in np.flatnonzero(words < 0)]
    return words


def passages_of(
    corpus: Corpus, columns: np.ndarray, families: Families, threads: int
) -> "csr_matrix":
    """What training reads: the counts of families in each passage."""
    of_word = np.where(columns >= 0, families.of_word[columns], -1)
    passages = count_rows(corpus.ids, of_word, families.count, passages=True, threads=threads)
    if not passages.nnz:
        raise ValueError("nothing to train on: the documents have no known word")
    return passages


def _word_uses(corpus: Corpus, columns: np.ndarray, width: int) -> np.ndarray:
    return np.bincount(columns[columns >= 0], corpus.counts[columns >= 0], width)
