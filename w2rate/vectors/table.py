"""Words and their vectors: the look-up and storage that KeyedVectors is built on.

These tensors make up a file of kind `vectors`, and are part of every trained model's file:

- `words`, `vectors`, `counts`: a row for each word; `counts` only if known.
- `words.integers`: if any word is an integer, a flag for each; `words` then has its decimal digits.
- `word_attributes`: JSON of the other values given to `set_vecattr`, if any; with integer words, as
  lists of pairs.
- `ngram_range`, `ngram_vectors`, `ngram_offset`: with subwords: `min_n` and `max_n`, the table, the
  centre.
- `ngram_mapping`: if the words were moved: a square matrix for an unseen word's vector, then a row
  to add. All zeros, it makes unseen words unknown.
- `assigned`: after an edit, a flag for each word whose vector a user gave.
- `folding`: the tokenizer, if any, that respells a missing key.
- `ngram_fasttext`: present if the n-grams find their rows by fastText's rule; there is then no
  centre.
"""

import json
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from ..errors import UnknownWordError
from ..files import pickles
from ..files.quantised import Quantised, Table, quantise, subset
from ..files.tensor_file import Stored, checked, string_tensors
from ..text.tokenizers import separator, tokenize
from ..text.tokens import (
    Token,
    count_integers,
    is_token,
    stored_tokens,
    token_tensors,
    twin,
)
from ..util.checks import check_int
from ._sketch import Sketch
from .neighbours import inverse_norms, sketch_of, unit
from .subwords import Subwords

KIND = "vectors"
NGRAM_BITS = 6  # in a compact model
FLOAT_TYPES = (np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64))
TENSOR_NAMES = frozenset(
    {"words", "words.offsets", "vectors", "counts", "word_attributes", "word_attributes.offsets"}
    | {"ngram_range", "ngram_vectors", "ngram_offset", "ngram_fasttext", "words.integers"}
    | {"ngram_mapping", "assigned", "folding", "folding.offsets"}
)
# Names from older gensim, and what takes their place.
_RETIRED = {
    "vocab": "key_to_index",
    "index2word": "index_to_key",
    "syn0": "vectors",
    "init_sims": "get_normed_vectors() if you need unit vectors; queries do not",
}


def float_type(dtype: DTypeLike) -> np.dtype:
    """The type for vectors, checked."""
    if np.dtype(dtype) not in FLOAT_TYPES:
        raise ValueError(f"vectors are float16, float32 or float64, not {np.dtype(dtype)}")
    return np.dtype(dtype)


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _out_of_place() -> ValueError:
    return ValueError(
        "index_to_key or key_to_index was changed, and the words no longer fit their vectors. "
        "Undo that or load the vectors again, and change a copy, such as sorted(wv.index_to_key)."
    )


class VectorTable:
    """A vector for each word, which is a string or an integer. Arrays are handed out read-only,
    so cached norms cannot go stale."""

    _edits = 0  # lets a model see that its table has changed

    def __init__(self, vector_size: int, count: int = 0, dtype: DTypeLike = np.float32) -> None:
        """An empty table, with room reserved for `count` words."""
        shape = (check_int("count", count, 0), check_int("vector_size", vector_size, 1))
        self._words: list[Any] = []
        self._rows = np.zeros(shape, float_type(dtype))  # may be longer than _words
        self._counts: np.ndarray | None = None  # as long as _rows
        self._attributes: dict[str, dict[Token, Any]] = {}
        self._subwords: Subwords | None = None
        self._folding: str | None = None  # the tokenizer that respells a missing key
        self._assigned: np.ndarray | None = None  # for each of _rows, whether a user gave it
        self._check_file: Callable[[], None] = checked  # see Stored.check
        self._lent: weakref.ref[np.ndarray] | None = None  # what `vectors` last gave
        self._borrowed = False  # the data is a model's, a file's or a copy's too
        # Caches are built whole and then assigned, which is all that threads need.
        self._index: dict[Any, int] | None = None
        self._cached_scales: np.ndarray | None = None
        self._cached_sketch: Sketch | None = None
        self._cached_has_integers: bool | None = None
        self._widened: np.ndarray | None = None  # of a compact model's rows, if a user asks

    @classmethod
    def _from_arrays(
        cls,
        words: list[Any],
        vectors: np.ndarray,
        counts: np.ndarray | None = None,
        subwords: Subwords | None = None,
        folding: str | None = None,
    ) -> Self:
        """Wrap distinct, plain `words` and arrays without copying. Nothing here writes to them,
        and an owner who does must make a new wrapper."""
        if vectors.ndim != 2 or len(vectors) != len(words):
            raise ValueError(f"{len(words)} words do not fit vectors of shape {vectors.shape}")
        if counts is not None and len(counts) != len(words):
            raise ValueError(f"{len(words)} words do not fit {len(counts)} counts")
        if subwords is not None and subwords.table.shape[1] < vectors.shape[1]:
            raise ValueError("the n-gram table is narrower than the vectors")
        table = cls(vectors.shape[1], dtype=vectors.dtype)
        table._words, table._rows, table._subwords = words, vectors, subwords
        table._counts = None if counts is None else np.asarray(counts, np.int64)
        table._folding, table._borrowed = folding, True
        return table

    def _tensors(self) -> dict[str, Any]:
        """What any saved file holds so that `_from_stored` can read its word vectors."""
        self._require_whole()
        tensors = token_tensors("words", self._words) | {"vectors": self._table()}
        if self._counts is not None:
            tensors["counts"] = self._counts[: len(self)]
        if self._assigned is not None:
            tensors["assigned"] = self._assigned[: len(self)]
        if self._folding is not None:
            tensors |= string_tensors("folding", [self._folding])
        if self._attributes:
            form = list if self._has_integers else dict  # JSON's keys are strings
            notes = {name: form(of.items()) for name, of in self._attributes.items()}
            tensors |= string_tensors("word_attributes", [json.dumps(notes)])
        if subwords := self._subwords:
            tensors["ngram_range"] = np.array([subwords.min_n, subwords.max_n], np.int64)
            tensors["ngram_vectors"] = subwords.table
            if subwords.fasttext:
                tensors["ngram_fasttext"] = np.ones(1, bool)
            if subwords.offset is not None:
                tensors["ngram_offset"] = subwords.offset[: self.vector_size].astype(np.float32)
            if subwords.mapping is not None:
                tensors["ngram_mapping"] = subwords.mapping
        return tensors

    @classmethod
    def _from_stored(cls, stored: Stored) -> Self:
        """The word vectors of a saved file of any kind. Reads none of the weights."""
        if "vectors" not in stored.tensors:
            raise ValueError(f"{stored.path} holds a saved {stored.kind!r} without word vectors")
        words = stored_tokens(stored, "words")
        if len(set(words)) != len(words):
            raise stored.damaged("it lists a word twice")
        vectors = stored.tensor("vectors", stored.tensors["vectors"].dtype, (len(words), None))
        counts = ngrams = offset = mapping = assigned = None
        if "counts" in stored.tensors:
            counts = stored.tensor("counts", np.int64, (len(words),))
        if "ngram_offset" in stored.tensors:
            offset = stored.tensor("ngram_offset", np.float32, vectors.shape[1:])
        if "ngram_mapping" in stored.tensors:
            size = vectors.shape[1]
            mapping = stored.tensor("ngram_mapping", np.float32, (size + 1, size))
        if "assigned" in stored.tensors:
            assigned = stored.tensor("assigned", bool, (len(words),))
        if "ngram_range" in stored.tensors:
            min_n, max_n = stored.tensor("ngram_range", np.int64, (2,)).tolist()
            ngrams = stored.tensor("ngram_vectors", np.float32, (None, None))
        notes = stored.strings("word_attributes") if "word_attributes" in stored.tensors else ["{}"]
        foldings = stored.strings("folding") if "folding" in stored.tensors else None
        try:
            rule = offset, "ngram_fasttext" in stored.tensors, mapping
            subwords = None if ngrams is None else Subwords(min_n, max_n, ngrams, *rule)
            table = cls._from_arrays(words, vectors, counts, subwords)
            if foldings is not None:
                separator(foldings[0])
                table._folding = foldings[0]
            table._attributes = {name: dict(of) for name, of in json.loads(notes[0]).items()}
        except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
            raise stored.damaged(str(error)) from None
        table._assigned, table._check_file = assigned, stored.check
        return table

    def _compacted(self, rows: np.ndarray, bits: int) -> Self:
        """The words at `rows`, with quantised vectors."""
        self._require_whole()
        if subwords := self._subwords:
            ngrams = quantise(subwords.table, NGRAM_BITS, columns=np.arange(self.vector_size))
            subwords = replace(subwords, table=ngrams)
        return self._part(rows, quantise(self._table(), bits, rows), subwords)

    def _part(self, rows: np.ndarray, vectors: Any, subwords: Subwords | None) -> Self:
        """The words at `rows`, with all that is recorded of them."""
        words = [self._words[row] for row in rows.tolist()]
        counts = None if self._counts is None else self._counts[rows]
        part = self._from_arrays(words, vectors, counts, subwords, self._folding)
        part._assigned = None if self._assigned is None else self._assigned[rows]
        for name, values in self._attributes.items():
            part._attributes[name] = {w: values[w] for w in values if w in part.key_to_index}
        return part

    def __getstate__(self) -> dict[str, Any]:
        own = vars(VectorTable(1))
        others = {name: value for name, value in vars(self).items() if name not in own}
        return pickles.pack(({}, self._tensors()), others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored, attributes = pickles.unpack(KIND, state)
        vars(self).update(vars(VectorTable._from_stored(stored)) | attributes)

    def __copy__(self) -> Self:
        self._borrowed = True  # whichever is edited first takes its own data
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __repr__(self) -> str:
        return f"{type(self).__name__}<vector_size={self.vector_size}, {len(self)} keys>"

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattr__(self, name: str) -> Any:
            advice = f": use {_RETIRED[name]}" if name in _RETIRED else ""
            raise AttributeError(f"{type(self).__name__!r} has no attribute {name!r}{advice}")

    @property
    def vector_size(self) -> int:
        return self._rows.shape[1]

    @property
    def index_to_key(self) -> list[Any]:
        """The words, in the order of the rows. Do not change this list."""
        self.key_to_index  # noqa: B018 (a record of the order, by which a change is noticed)
        return self._words

    @property
    def key_to_index(self) -> dict[Any, int]:
        """Each word's row. Do not change this dict."""
        if self._index is None:
            self._index = dict(zip(self._words, range(len(self._words)), strict=True))
        return self._index

    def _require_in_place(self, rows: Iterable[int] | None = None) -> None:
        """As in gensim, users get the table's own list and dict, and may have changed them."""
        words, index = self._words, self._index
        if index is None:
            return
        count = min(len(words), len(self._rows))
        for row in range(len(words)) if rows is None else rows:
            if not 0 <= row < count or index.get(words[row]) != row:
                raise _out_of_place()

    def _require_whole(self) -> None:
        """Before the table is copied to a place where its faults would no longer show."""
        self._require_in_place()
        self._check_file()

    def _table(self, rows: slice | None = None) -> Table:
        """The vectors as they are kept, which may be quantised."""
        table: Table = self._rows
        if not isinstance(table, Quantised):
            table = read_only(table[: len(self._words)])
        return table if rows is None else subset(table, rows)

    @property
    def _scales(self) -> np.ndarray:
        scales = self._cached_scales
        if scales is None:
            scales = self._cached_scales = inverse_norms(self._table())
        return scales

    @property
    def _sketch(self) -> Sketch:
        sketch = self._cached_sketch
        if sketch is None:
            sketch = self._cached_sketch = sketch_of(self._table(), self._scales, len(self._rows))
        return sketch

    @property
    def _has_integers(self) -> bool:
        if self._cached_has_integers is None:
            self._cached_has_integers = count_integers(self._words) > 0
        return self._cached_has_integers

    def _from_text(self, text: str) -> Token:
        """The key that a word from a file or a command line names."""
        number = twin(text)
        return number if number is not None and number in self and text not in self else text

    def _spellings(self, rows: slice = slice(None)) -> list[str]:
        """The words as a text file has them."""
        self._require_whole()
        words = self._words[rows]
        for word in words if self._has_integers else ():
            if not isinstance(word, str) and str(word) in self:
                raise ValueError(
                    f"text cannot tell the keys {word} and '{word}' apart; rename one, "
                    "or use save()"
                )
        return list(map(str, words))

    def _key(self, key: Any) -> Any:
        """A missing key as the tokenizer would spell it: "York" as "york". Any other as it is."""
        if self._folding is None or not isinstance(key, str) or key in self.key_to_index:
            return key
        return " ".join(tokenize(key, self._folding))

    def __len__(self) -> int:
        return len(self._words)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._words)

    def __contains__(self, key: object) -> bool:
        return is_token(key) and self._key(key) in self.key_to_index

    def has_index_for(self, key: Token) -> bool:
        """Whether `key` is in the vocabulary."""
        return key in self

    def _has_vector(self, key: object) -> bool:
        if key in self:
            return True
        # N-grams would hide that "12" was given for 12.
        return isinstance(key, str) and bool(
            self._subwords and self._subwords.covers(self._key(key)) and twin(key) not in self
        )

    def __getitem__(self, key_or_keys: Token | Iterable[Token]) -> np.ndarray:
        """A word's vector, or a matrix for several words."""
        if isinstance(key_or_keys, str | bytes) or not isinstance(key_or_keys, Iterable):
            return self.get_vector(cast(Token, key_or_keys))
        rows = [self.get_vector(key) for key in key_or_keys]
        return np.array(rows, self._rows.dtype).reshape(len(rows), self.vector_size)

    def get_index(self, key: Token, default: int | None = None) -> int:
        """The row of `key`; for an unknown word, `default` if that is given."""
        index = self.key_to_index.get(found := self._key(key))
        if index is None or not is_token(key):  # a dict takes True and 1.0 for 1
            if default is None:
                raise UnknownWordError(key, self.key_to_index)
            return default
        if index >= len(self._words) or self._words[index] != found:
            raise _out_of_place()
        return index

    def get_vector(self, key: Token, norm: bool = False) -> np.ndarray:
        """The read-only vector of `key`, at length 1 if `norm`."""
        if self._subwords and key not in self and self._has_vector(key):
            vector = self._subwords.vectors([self._key(key)], self.vector_size)[0]
        else:
            vector = self._rows[self.get_index(key)].copy()  # which no edit can reach
        return read_only(unit(vector) if norm else vector)

    def get(self, word: Token, default: Any = None) -> Any:
        """`wv[word]`, or `default` where that would raise KeyError."""
        return self.get_vector(word) if self._has_vector(word) else default

    def get_normed_vectors(self) -> np.ndarray:
        """A new matrix of all the vectors at length 1."""
        return self._table()[:] * self._scales[:, None]

    def fill_norms(self, force: bool = False) -> None:
        """Do now what the first `most_similar` would, such as before forking: work out the norms,
        and a sketch of the vectors that takes `vector_size / 2 + 8` bytes a word."""
        if force:
            self._cached_scales = self._cached_sketch = None
        self._sketch  # noqa: B018

    def get_vecattr(self, key: Token, attr: str) -> Any:
        """A word's "count", or something that `set_vecattr` stored."""
        index = self.get_index(key)
        if attr == "count" and self._counts is not None:
            return int(self._counts[index])
        if (found := self._words[index]) not in self._attributes.get(attr, ()):
            raise KeyError(f"{key!r} has no attribute {attr!r}; set it with set_vecattr")
        return self._attributes[attr][found]
