"""Words and their vectors: the look-up, editing and storage that KeyedVectors is built on."""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..errors import UnknownWordError
from ..files import pickles
from ..files.quantised import Quantised, Table, quantise, subset
from ..files.tensor_file import Stored, string_tensors
from ..text.tokens import (
    Token,
    count_integers,
    is_integer,
    is_token,
    plain,
    stored_tokens,
    token_tensors,
    twin,
)
from ..util.checks import check_int
from .neighbours import inverse_norms, unit
from .subwords import Subwords

KIND = "vectors"
NGRAM_BITS = 6  # in a compact model
FLOAT_TYPES = (np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64))
TENSOR_NAMES = frozenset(
    {"words", "words.offsets", "vectors", "counts", "word_attributes", "word_attributes.offsets"}
    | {"ngram_range", "ngram_vectors", "ngram_offset", "ngram_fasttext", "words.integers"}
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


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _out_of_place() -> ValueError:
    return ValueError(
        "index_to_key or key_to_index was changed, and the words no longer fit their vectors. "
        "Undo that or load the vectors again, and change a copy, such as sorted(wv.index_to_key)."
    )


def _attribute_value(name: str, value: Any) -> Any:
    if not isinstance(name, str):
        raise TypeError(f"an attribute's name is a string, not {name!r}")
    if name == "count":
        return np.int64(check_int("a count", value, 0))
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise TypeError(f"{name!r} must be a number or a string, not {type(value).__name__}")
    return value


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
        self._borrowed = False  # the data is a model's, a file's or a copy's too
        # Caches are built whole and then assigned, which is all that threads need.
        self._index: dict[Any, int] | None = None
        self._cached_scales: np.ndarray | None = None
        self._cached_has_integers: bool | None = None
        self._widened: np.ndarray | None = None  # of a compact model's rows, if a user asks

    @classmethod
    def _from_arrays(
        cls,
        words: list[Any],
        vectors: np.ndarray,
        counts: np.ndarray | None = None,
        subwords: Subwords | None = None,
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
        table._borrowed = True
        return table

    def _tensors(self) -> dict[str, Any]:
        """What any saved file holds so that `_from_stored` can read its word vectors."""
        self._require_in_place()
        tensors = token_tensors("words", self._words) | {"vectors": self._table()}
        if self._counts is not None:
            tensors["counts"] = self._counts[: len(self)]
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
        counts = ngrams = offset = None
        if "counts" in stored.tensors:
            counts = stored.tensor("counts", np.int64, (len(words),))
        if "ngram_offset" in stored.tensors:
            offset = stored.tensor("ngram_offset", np.float32, vectors.shape[1:])
        if "ngram_range" in stored.tensors:
            min_n, max_n = stored.tensor("ngram_range", np.int64, (2,)).tolist()
            ngrams = stored.tensor("ngram_vectors", np.float32, (None, None))
        notes = stored.strings("word_attributes") if "word_attributes" in stored.tensors else ["{}"]
        try:
            fasttext = "ngram_fasttext" in stored.tensors
            subwords = None if ngrams is None else Subwords(min_n, max_n, ngrams, offset, fasttext)
            table = cls._from_arrays(words, vectors, counts, subwords)
            table._attributes = {name: dict(of) for name, of in json.loads(notes[0]).items()}
        except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
            raise stored.damaged(str(error)) from None
        return table

    def _compacted(self, rows: np.ndarray, bits: int) -> Self:
        """The words at `rows`, with quantised vectors."""
        self._require_in_place()
        words, subwords = [self._words[row] for row in rows.tolist()], self._subwords
        if subwords:
            ngrams = quantise(subwords.table, NGRAM_BITS, columns=np.arange(self.vector_size))
            subwords = replace(subwords, table=ngrams)
        counts = None if self._counts is None else self._counts[rows]
        small = self._from_arrays(words, quantise(self._table(), bits, rows), counts, subwords)
        for name, values in self._attributes.items():
            small._attributes[name] = {word: values[word] for word in values if word in small}
        return small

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

    @property
    def vectors(self) -> np.ndarray:
        """All the vectors, read-only. Assign a whole new matrix to change them.

        A compact model's are widened to float32 for this, and kept. No query needs that.
        """
        if isinstance(table := self._table(), np.ndarray):
            return table
        if self._widened is None:
            self._widened = table[:]
        return _read_only(self._widened)

    @vectors.setter
    def vectors(self, vectors: ArrayLike) -> None:
        self.add_vectors(self._words, vectors, replace=True)

    def _table(self, rows: slice | None = None) -> Table:
        """The vectors as they are kept, which may be quantised."""
        table: Table = self._rows
        if not isinstance(table, Quantised):
            table = _read_only(table[: len(self._words)])
        return table if rows is None else subset(table, rows)

    @property
    def _scales(self) -> np.ndarray:
        scales = self._cached_scales
        if scales is None:
            scales = self._cached_scales = inverse_norms(self._table())
        return scales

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
        self._require_in_place()
        words = self._words[rows]
        for word in words if self._has_integers else ():
            if not isinstance(word, str) and str(word) in self:
                raise ValueError(
                    f"text cannot tell the keys {word} and '{word}' apart; rename one, "
                    "or use save()"
                )
        return list(map(str, words))

    def __len__(self) -> int:
        return len(self._words)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._words)

    def __contains__(self, key: object) -> bool:
        return is_token(key) and key in self.key_to_index

    def has_index_for(self, key: Token) -> bool:
        """Whether `key` is in the vocabulary."""
        return key in self

    def _has_vector(self, key: object) -> bool:
        if key in self:
            return True
        # N-grams would hide that "12" was given for 12.
        return isinstance(key, str) and bool(
            self._subwords and self._subwords.covers(key) and twin(key) not in self
        )

    def __getitem__(self, key_or_keys: Token | Iterable[Token]) -> np.ndarray:
        """A word's vector, or a matrix for several words."""
        if isinstance(key_or_keys, str | bytes) or not isinstance(key_or_keys, Iterable):
            return self.get_vector(cast(Token, key_or_keys))
        rows = [self.get_vector(key) for key in key_or_keys]
        return np.array(rows, self._rows.dtype).reshape(len(rows), self.vector_size)

    def get_index(self, key: Token, default: int | None = None) -> int:
        """The row of `key`; for an unknown word, `default` if that is given."""
        index = self.key_to_index.get(key)
        if index is None or not is_token(key):  # a dict takes True and 1.0 for 1
            if default is None:
                raise UnknownWordError(key, self.key_to_index)
            return default
        if index >= len(self._words) or self._words[index] != key:
            raise _out_of_place()
        return index

    def get_vector(self, key: Token, norm: bool = False) -> np.ndarray:
        """The read-only vector of `key`, at length 1 if `norm`."""
        if self._subwords and key not in self and self._has_vector(key):
            vector = self._subwords.vectors([key], self.vector_size)[0]
        else:
            vector = self._rows[self.get_index(key)]
        return _read_only(unit(vector) if norm else vector)

    def get(self, word: Token, default: Any = None) -> Any:
        """`wv[word]`, or `default` where that would raise KeyError."""
        return self.get_vector(word) if self._has_vector(word) else default

    def get_normed_vectors(self) -> np.ndarray:
        """A new matrix of all the vectors at length 1."""
        return self._table()[:] * self._scales[:, None]

    def fill_norms(self, force: bool = False) -> None:
        """Compute the norms now, such as before forking, instead of at the first query."""
        if force or self._cached_scales is None:
            self._cached_scales = inverse_norms(self._table())

    def get_vecattr(self, key: Token, attr: str) -> Any:
        """A word's "count", or something that `set_vecattr` stored."""
        index = self.get_index(key)
        if attr == "count" and self._counts is not None:
            return int(self._counts[index])
        if key not in self._attributes.get(attr, ()):
            raise KeyError(f"{key!r} has no attribute {attr!r}; set it with set_vecattr")
        return self._attributes[attr][key]

    def set_vecattr(self, key: Token, attr: str, val: Any) -> None:
        """Store a number or a string with a word. It is saved with the vectors."""
        index, value = self.get_index(key), _attribute_value(attr, val)
        self._prepare_edit(len(self))
        if attr == "count":
            if self._counts is None:
                self._counts = np.zeros(len(self._rows), np.int64)
            self._counts[index] = value
        else:
            self._attributes.setdefault(attr, {})[plain(key)] = value

    def __setitem__(self, keys: Token | Iterable[Token], weights: ArrayLike) -> None:
        listed = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)
        if any(map(is_integer, listed)) and len(self) and not self._has_integers:
            raise TypeError(
                "these keys are strings, never positions; to add an integer key, use add_vector"
            )
        self.add_vectors(keys if is_token(keys) else listed, weights, replace=True)

    def add_vector(self, key: Token, vector: ArrayLike) -> int:
        """Add a word unless it is there already, and return its row."""
        self.add_vectors([key], np.asarray(vector)[None])
        return self.get_index(key)

    def add_vectors(
        self,
        keys: Token | Iterable[Token],
        weights: ArrayLike,
        extras: Mapping[str, Iterable[Any]] | None = None,
        replace: bool = False,
    ) -> None:
        """Append words. Those already there keep their vectors unless `replace` is true.

        `extras` maps an attribute's name to a value for each key. Bad input changes nothing.
        """
        with np.errstate(over="ignore"):
            vectors = np.asarray(weights, self._rows.dtype)
        if isinstance(keys, str) or not isinstance(keys, Iterable):
            keys, vectors = [keys], vectors.reshape(1, -1)
        words = list(keys)
        for word in words:
            if not is_token(word):
                raise TypeError(f"keys are strings or integers, not {type(word).__name__}")
        if vectors.shape != (len(words), self.vector_size) and (words or vectors.size):
            wanted = (len(words), self.vector_size)
            raise ValueError(f"expected vectors of shape {wanted}, got {vectors.shape}")
        if not np.isfinite(vectors).all():
            raise ValueError(f"a vector holds NaN or a number too large for {vectors.dtype}")
        columns = {
            name: [_attribute_value(name, value) for value in values]
            for name, values in (extras or {}).items()
        }
        if any(len(column) != len(words) for column in columns.values()):
            raise ValueError("each of the extras needs one value for each key")

        sources: dict[Any, int] = {}
        for position, word in enumerate(words):
            if replace or (word not in self and word not in sources):
                sources[plain(word)] = position
        if not sources:
            return
        new = [word for word in sources if word not in self]
        self._prepare_edit(len(self) + len(new))
        index = self.key_to_index
        index.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
        self._cached_has_integers = self._has_integers or count_integers(new) > 0
        self._words += new
        self._rows[[index[word] for word in sources]] = vectors[list(sources.values())]
        self._cached_scales = None
        for name, column in columns.items():
            for word, position in sources.items():
                self.set_vecattr(word, name, column[position])

    def _prepare_edit(self, size: int) -> None:
        """Own the data, with room for `size` words."""
        self._edits += 1
        if not self._borrowed and size <= len(self._rows):
            return
        if size > len(self):
            size = max(size, len(self) * 5 // 4)  # so that adding one at a time stays linear
        spare = (0, size - len(self))
        self._rows, self._widened = np.pad(self.vectors, (spare, (0, 0))), None
        if self._counts is not None:
            self._counts = np.pad(self._counts[: len(self)], spare)
        if self._borrowed:
            self._words, self._index = list(self._words), copy.copy(self._index)
            self._attributes = copy.deepcopy(self._attributes)
            self._borrowed = False
