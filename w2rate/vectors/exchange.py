"""Vectors to and from other programs."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ..files.inputs import open_stream
from ..files.local import FilePath, refuse_overwriting
from ..files.streams import open_output, text_encoding
from ..util.checks import check_int
from . import fasttext, formats, projector
from .editing import EditableTable
from .table import float_type


def _check_fvocab(fvocab: object) -> None:
    """False would be opened as a file descriptor, and the reader would wait on standard input."""
    if isinstance(fvocab, int):
        raise TypeError(f"fvocab is the path of a file of counts; write binary={fvocab} by name")


class ExchangeableTable(EditableTable):
    def save_word2vec_format(
        self,
        fname: FilePath,
        fvocab: FilePath | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
        *,
        replace_spaces: str | None = None,
    ) -> None:
        """Write word2vec's text or binary format, or with `write_header=False` GloVe's.

        Words go by falling `sort_attr` if they have it, and `fvocab` gets its values. A phrase is
        written as new_york. `replace_spaces` gives another stand-in, which also serves for other
        white space. Integer keys are written as their digits, and so are read back as strings.
        A name that ends in .gz, .bz2, .xz or .zst is compressed. N-grams are left out.
        """
        _check_fvocab(fvocab)
        if fvocab is not None:
            refuse_overwriting(fname, os.fsdecode(fvocab))
        spelt = [prefix + word for word in self._spellings()]
        names = formats.writable_words(spelt, replace_spaces)
        total = len(self) if total_vec is None else check_int("total_vec", total_vec, 0)
        order = list(range(len(self)))
        if sort_attr in self._attributes or (sort_attr == "count" and self._counts is not None):
            values = [self.get_vecattr(word, sort_attr) for word in self]
            order.sort(key=values.__getitem__, reverse=True)
        elif fvocab is not None:
            raise ValueError(f"cannot write fvocab: the words have no {sort_attr!r}")
        with open_output(fname, append, text=not binary) as file:
            if write_header:
                file.write(b"%d %d\n" % (total, self.vector_size))
            file.writelines(formats.encode_rows(names, self._table()[:], order, binary))
            if fvocab is not None:
                with open_output(fvocab, append, text=True) as listing:
                    listing.writelines(names[row] + f" {values[row]}\n".encode() for row in order)

    @classmethod
    def load_word2vec_format(
        cls,
        fname: FilePath,
        fvocab: FilePath | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool = False,
    ) -> Self:
        """Read word2vec's text or binary format, or with `no_header=True` GloVe's.

        `fname` may be a URL, an open file, an archive or several files, each with its own header.
        `fvocab` is a file of words and counts. `limit` reads only the first words. Without
        `fvocab` the counts are, as in gensim, stand-ins that fall from the number of words to 1.
        """
        _check_fvocab(fvocab)
        text_encoding(encoding)
        if binary and no_header:
            raise ValueError("a binary file cannot be read without its header; drop no_header=True")
        limit = min(check_int("limit", limit or 0, 0), formats.MAX_WORDS) or None
        reader = formats.Reader(fname, encoding, unicode_errors, limit, float_type(datatype))
        words, vectors = reader.binary() if binary else reader.text(no_header)
        counts = np.arange(len(words), 0, -1)
        if fvocab is not None:
            counts = formats.read_counts(fvocab, words, encoding, unicode_errors)
        return cls._from_arrays(words, vectors, counts)

    @classmethod
    def load_fasttext_format(cls, fname: FilePath, limit: int | None = None) -> Self:
        """Read fastText's .bin: its words, or the first `limit`, their counts, and the n-grams
        that give any other word the vector that fastText would. A quantised .ftz is refused."""
        limit = check_int("limit", limit or 0, 0) or None
        with open_stream(formats.one_file(fname), (".bin",)) as stream:
            return cls._from_arrays(*fasttext.read(stream, limit))

    def save_projector(self, folder: FilePath, limit: int | None = None) -> None:
        """Write all words, or the first `limit`, for `tensorboard --logdir folder`."""
        rows = slice(None if limit is None else check_int("limit", limit, 1))
        counts = None if self._counts is None else self._counts[: len(self)][rows]
        projector.write_projector(folder, self._spellings(rows), self._table()[rows], counts)

    def to_gensim(self) -> Any:
        """A copy of the words, vectors and counts as gensim's own KeyedVectors."""
        try:
            from gensim.models import KeyedVectors as GensimVectors
        except ImportError as error:
            raise ImportError("to_gensim needs gensim: pip install gensim") from error
        self._require_whole()
        copied = GensimVectors(self.vector_size, dtype=self._rows.dtype)
        copied.add_vectors(self._words, self._table()[:])
        if self._counts is not None:
            copied.expandos["count"] = self._counts[: len(self)].copy()
        return copied
