"""Anyone's word vectors, as an object or a file, turned into KeyedVectors."""

import copy
import io
import math
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..files.compression import Borrowed
from ..files.header import identify
from ..files.inputs import DamagedFileError, Stream, open_stream
from ..files.tensor_file import read_file
from ..util.resources import require_memory
from . import fasttext, formats
from .keyed import WORD_VECTOR_MODELS, KeyedVectors
from .subwords import Subwords

_START_BYTES = 1 << 16


def given_vectors(pretrained: Any) -> KeyedVectors:
    """The float32 vectors of a model or KeyedVectors, w2rate's or gensim's, or of a file. Later
    changes to the source do not reach them."""
    if isinstance(pretrained, str | os.PathLike):
        vectors = read_vectors(pretrained)
    else:
        vectors = getattr(pretrained, "wv", pretrained)
    if isinstance(vectors, KeyedVectors):
        vectors._require_whole()
    elif hasattr(vectors, "index_to_key") and hasattr(vectors, "vectors"):
        vectors = _from_gensim(vectors)
    else:
        raise TypeError(
            "pretrained must be a model with word vectors, a KeyedVectors of w2rate's or gensim's, "
            "or the path of a w2rate, word2vec, GloVe or fastText file, not "
            f"{type(pretrained).__name__}"
        )
    if not len(rows := vectors._table()):
        raise ValueError("the pretrained vectors have no words")
    if isinstance(rows, np.ndarray) and rows.dtype == np.float32:
        single = copy.copy(vectors)
    else:
        single = _checked(vectors._words, rows[:], vectors._counts)
    single._subwords = _widened(vectors._subwords)
    return single


def _widened(subwords: Subwords | None) -> Subwords | None:
    """Only a compact model's file may hold a quantised table."""
    if subwords is None or isinstance(subwords.table, np.ndarray):
        return subwords
    require_memory(4 * math.prod(subwords.table.shape), "start from vectors without n-grams")
    return replace(subwords, table=subwords.table[:])


def read_vectors(path: Any) -> KeyedVectors:
    """A w2rate, word2vec, GloVe or fastText file, known by its first bytes."""
    vectors: KeyedVectors = _read(path, _saved)
    return vectors


def read_model_or_vectors(path: Any) -> Any:
    """As `read_vectors`, but the file of one of our models gives that model."""

    def load(name: str) -> Any:
        model = WORD_VECTOR_MODELS.get(read_file(name, only=()).kind)
        return model.load(name) if model else _saved(name)

    return _read(path, load)


def _read(path: Any, load: Callable[[str], Any]) -> Any:
    """`load` reads a w2rate file."""
    file = formats.one_file(path)
    if isinstance(file, str) and os.path.isfile(file):
        with open(file, "rb") as raw:  # `save` never compresses, whatever the name says
            if _is_saved(raw.read(9)):
                return load(file)
    with open_stream(file, (".txt", ".vec", ".bin", ".w2r")) as stream:
        start = stream.file.read(_START_BYTES)
        unread, rest = io.BytesIO(start), stream.file
        whole: Any = io.BufferedReader(
            Borrowed(lambda count: unread.read(count) or rest.read(count))
        )
        stream = Stream(stream.name, whole)
        if start.startswith(fasttext.MAGIC):
            return KeyedVectors._from_arrays(*fasttext.read(stream))
        if _is_saved(start):
            return _unpacked(stream, load)
        if mistake := identify(start):
            raise ValueError(f"cannot read {stream.name}: {mistake}")
        try:
            words, rows = formats.read_any(stream, start)
        except DamagedFileError:
            raise
        except ValueError as error:
            raise ValueError(
                f"{str(error).rstrip('.')}. (It is not a w2rate file or fastText's, so it was read "
                "as word2vec's or GloVe's. For options, use KeyedVectors.load_word2vec_format.)"
            ) from None
    return KeyedVectors._from_arrays(words, rows, np.arange(len(words), 0, -1))


def _is_saved(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"


def _saved(path: str) -> KeyedVectors:
    if read_file(path, only=()).kind == "classifier":
        raise ValueError(f"{path} is a classifier, which has no word vectors: see w2rate classify")
    return KeyedVectors.load(path)


def _unpacked(stream: Stream, load: Callable[[str], Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        with open(path := os.path.join(folder, os.path.basename(stream.name)), "wb") as plain:
            shutil.copyfileobj(stream.file, plain)
        return load(path)


def _from_gensim(theirs: Any) -> KeyedVectors:
    words, rows = theirs.index_to_key, theirs.vectors
    counts = getattr(theirs, "expandos", {}).get("count")
    if None in words:  # an unfilled row, as gensim's loader leaves for each repeated word
        filled = [row for row, word in enumerate(words) if word is not None]
        counts = counts[filled] if counts is not None and len(counts) >= len(words) else None
        words, rows = [words[row] for row in filled], rows[filled]
    vectors = _checked(words, rows, counts)
    table = getattr(theirs, "vectors_ngrams", None)
    if table is not None and len(table) and max(theirs.min_n, 1) <= theirs.max_n:
        table = np.array(table, np.float32)
        vectors._subwords = Subwords(max(theirs.min_n, 1), theirs.max_n, table, fasttext=True)
    return vectors


def _checked(words: list[Any], rows: np.ndarray, counts: np.ndarray | None) -> KeyedVectors:
    vectors = KeyedVectors(rows.shape[1])
    vectors.add_vectors(words, rows)
    if counts is not None and len(counts) >= len(words) == len(vectors):
        vectors._counts = np.maximum(counts[: len(words)], 0).astype(np.int64)
    return vectors
