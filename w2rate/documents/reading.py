"""Reads documents as any corpus is read, keeping the empty ones and noting each one's keys."""

import math
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from ..files.inputs import open_stream
from ..files.streams import line_batches
from ..tables.memory import is_table, rows_in_memory
from ..tables.texts import holds_json_rows, text_batches
from ..teachers.sample import Pool
from ..text.corpus import Corpus, read_corpus
from ..text.sources import check_source, corpus_files, is_source
from ..text.tokens import is_token, plain
from .encoder.analyser import analysed
from .encoder.counting import closers, map_runs, sparse_rows, stacked
from .encoder.encoder import Bags, Reader
from .encoder.pairs import common_pairs
from .encoder.teaching import Taught
from .index.segment import Key
from .settings import DocumentSettings


class TaggedDocument(NamedTuple):
    """A text, or its tokens, with a list of keys. gensim's class of this name serves as well.

    Attributes:
        words: A string, or a list of string or integer tokens.
        tags: Strings or integers. A tag on several rows is one document with all of their words.
    """

    words: str | Sequence[Any]
    tags: Sequence[Key]


class Documents(NamedTuple):
    """Texts or token lists, yet to be read. `tags` fills as they are, or stays empty."""

    rows: Iterable[Any]
    tags: list[list[Key]]
    folder: str | None = None  # if each is a file: the name of their folder, or else ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Collection(Corpus):
    """In its methods, `columns` has the reader's word for each of the collection's, or -1."""

    tags: list[list[Key]] = field(repr=False, default_factory=list)  # of each document, or of none
    folder: str | None = None
    next_key: int = 0  # at least
    sample: list[tuple[str, Key]] = field(repr=False, default_factory=list)  # for a teacher

    def bags(self, reader: Reader, columns: np.ndarray, threads: int) -> Bags:
        parts = map_runs(reader.bags, self.ids, columns, threads)
        pairs = [part.pairs for part in parts if part.pairs is not None]
        words = stacked([part.words for part in parts], len(reader.vocabulary))
        return Bags(words, stacked(pairs, len(reader.pairs)) if pairs else None)

    def closings(self, reader: Reader, columns: np.ndarray, threads: int) -> np.ndarray:
        """How often each word comes last in a phrase."""
        of_word = reader.families.of_word
        found = map_runs(partial(closers, of_word=of_word), self.ids, columns, threads)
        return np.bincount(np.concatenate(found), minlength=len(of_word))

    def taught(self, columns: np.ndarray) -> Taught | None:
        """What a teacher has said of these documents before."""
        return None

    def pairs(self, reader: Reader, columns: np.ndarray, taught: Sequence[str]) -> np.ndarray:
        """The codes of those that are worth a vector, if a teacher is asked about these texts."""
        words, offsets, _ = reader.read(taught)
        return common_pairs(reader.families.without_punctuation(words), offsets)


def documents_of(source: Any, settings: DocumentSettings, folder: str | None = None) -> Documents:
    """`folder` is that of the collection that they will join. A list of strings is never taken
    for the names of files here, as added texts may come from anyone."""
    source, column = as_rows(source), settings.column
    tags: list[list[Key]] = []
    if is_keyed(source):
        return Documents(_untagged(_items(source, column), tags), tags)
    if not isinstance(source, list | tuple):
        check_source(source, column)
    if not is_source(source):
        rows = rows_in_memory(source, column)
        if (keys := _index_of(source)) is not None:
            rows = map(TaggedDocument, rows, ([key] for key in keys))
        return Documents(_untagged(rows, tags), tags)
    files, per_file = corpus_files(source), settings.per_file
    if per_file is None:
        per_file = column is None and (folder is not None or _is_several(source, files))
    if not per_file:
        return Documents(_records(files, settings), tags)
    if not all(isinstance(file, str) for file in files):
        raise TypeError("an open file has no name to be a document's key: give its path instead")
    given = _folder(source)
    tags += [[_key_of(file, given, folder)] for file in files]
    name = os.path.basename(os.path.abspath(given)) if given else ""
    return Documents(("\n".join(_lines(file, settings)) for file in files), tags, name)


def read_collection(
    documents: Documents, settings: DocumentSettings, pool: Pool | None = None, **options: Any
) -> Collection:
    """`options` are those of `read_corpus`."""
    rows, tags, folder = documents
    rows = offered(rows, pool) if pool else rows
    options |= settings.reading | {"tokenizer": settings.scanner, "column": None}
    rows = map(analysed, rows) if settings.analyses else iter(rows)
    corpus = read_corpus(rows, keep_empty=True, **options)
    sample = [(text, tags[row][0] if tags else row) for text, row in pool.drawn()] if pool else []
    return Collection(**vars(corpus), tags=tags, folder=folder, sample=sample)


def offered(rows: Iterable[Any], pool: Pool) -> Iterator[Any]:
    """The rows, each of which the pool is offered as a text, with its number."""
    for number, row in enumerate(rows):
        row = list(row) if isinstance(row, Iterator) else row
        if isinstance(row, Iterable):  # anything else is refused by whatever reads it
            pool.offer(row if isinstance(row, str) else " ".join(map(str, row)), number)
        yield row


def merged_by_tag(bags: Bags, tags: list[list[Key]], first_key: int) -> tuple[list[Key], Bags]:
    """The keys, and a bag for each. A tag has the words of all its documents."""
    count = bags.words.shape[0]
    if not tags:
        return list(range(first_key, first_key + count)), bags
    rows: dict[Key, int] = {}
    owners = np.array([rows.setdefault(tag, len(rows)) for own in tags for tag in own])
    if len(owners) == len(rows) == count:
        return list(rows), bags
    starts = np.cumsum([0, *map(len, tags)])
    owned = sparse_rows(np.ones(len(owners), np.int32), owners, starts, len(rows)).T.tocsr()
    return list(rows), Bags(*(None if it is None else (owned @ it).sorted_indices() for it in bags))


def listed_keys(name: str, keys: Any) -> list[Key]:
    """One key, or the distinct ones of any collection of them."""
    keys = keys.tolist() if hasattr(keys, "tolist") else keys
    is_one = isinstance(keys, str | bytes) or not isinstance(keys, Iterable)
    listed = [keys] if is_one else list(rows_in_memory(keys))
    if not {*map(type, listed)} <= {int, str}:
        for key in listed:
            if not is_token(key):
                mask = ". For a mask, give table.index[mask]" * isinstance(key, bool | np.bool_)
                raise TypeError(
                    f"{name} takes keys, which are strings or integers, not {key!r:.60}{mask}"
                )
        listed = list(map(plain, listed))
    return list(dict.fromkeys(listed))


def is_keyed(source: Any) -> bool:
    return isinstance(source, Mapping) and not is_table(source)


def _items(source: Mapping[Any, Any], column: Any) -> Iterator[TaggedDocument]:
    if isinstance(column, str) and column in source:
        raise TypeError(
            f"a dict holds a document under each key, but this one has the column {column!r}: "
            "pass that column, or a table"
        )
    texts = rows_in_memory(source.values(), column)
    return map(TaggedDocument, texts, ([key] for key in source))


def is_numbered(source: Any) -> bool:
    """Whether it has the index that pandas makes by itself, which only counts the rows."""
    index = source.index if hasattr(type(source), "iloc") else None
    return [getattr(index, part, "") for part in ("start", "step", "name")] == [0, 1, None]


def _index_of(source: Any) -> list[Key] | None:
    """A pandas index of strings or integers."""
    if not hasattr(type(source), "iloc") or is_numbered(source):
        return None
    keys = source.index.tolist()
    if not all(map(is_token, keys)):
        fault = (
            f"{next(key for key in keys if not is_token(key))!r:.60}, which is no string or integer"
        )
    elif not source.index.is_unique:
        fault = f"{source.index[source.index.duplicated()][0]} more than once"
    else:
        return list(keys)
    raise ValueError(
        f"the index gives the keys, but it has {fault}. Use set_index() for other keys, or "
        "reset_index(drop=True) for row numbers."
    )


def _folder(source: Any) -> str | None:
    is_name = isinstance(source, str | os.PathLike)
    return path if is_name and os.path.isdir(path := os.path.expanduser(source)) else None


def _is_several(source: Any, files: list[Any]) -> bool:
    return len(files) > 1 or isinstance(source, list | tuple) or _folder(source) is not None


def _key_of(file: str, given: str | None, home: str | None) -> str:
    """A file in the collection's own folder has the key that it would have had from the start."""
    *folders, name = PurePath(os.path.abspath(file)).parts
    is_home = given is not None and os.path.basename(os.path.abspath(given)) == home
    if home in folders and not is_home:
        return os.path.join(*folders[len(folders) - folders[::-1].index(home) :], name)
    return os.path.relpath(file, given) if given else file


def _records(files: list[Any], settings: DocumentSettings) -> Iterator[Any]:
    """Each line, or each cell of the column."""
    columns = [] if settings.column is None else [settings.column]
    for group in [files] if columns else ([file] for file in files):
        if columns or holds_json_rows(group[0]):
            for _, batch in text_batches(group, columns, settings.encoding, settings.errors):
                yield from (cells[0] for _, cells in batch)
        else:
            yield from _lines(group[0], settings)


def _lines(file: Any, settings: DocumentSettings) -> Iterator[str]:
    """Numbered as other programs number them, which a stray carriage return does not upset."""
    with open_stream(file) as stream:
        for batch in line_batches(stream, settings.encoding, settings.errors, longest=math.inf):
            yield from batch


def as_rows(documents: Any) -> Any:
    """A lone TaggedDocument is a tuple, and would be read as two documents: words, and tags."""
    return [documents] if isinstance(documents, tuple) and _is_tagged(documents) else documents


def words_of(document: Any) -> Any:
    return document.words if _is_tagged(document) else document


def _is_tagged(row: Any) -> bool:
    return hasattr(row, "tags") and hasattr(row, "words")


def _untagged(rows: Iterable[Any], tags: list[list[Key]]) -> Iterator[Any]:
    """The rows' words. Their tags are appended to `tags`."""
    for number, row in enumerate(rows):
        if _is_tagged(row):
            tags.append(_checked_tags(row.tags, number))
        if len(tags) not in (0, number + 1):
            raise ValueError(f"row {number} and row 0 differ: give tags to every document or none")
        yield words_of(row)


def _checked_tags(tags: Any, number: int) -> list[Key]:
    # gensim reads a lone string as one tag for each of its letters, which nobody means.
    listed = (
        list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str | bytes) else [tags]
    )
    if not listed:
        raise ValueError(f"row {number} has no tags: give each document at least one")
    for tag in listed:
        if not is_token(tag):
            raise TypeError(
                f"row {number} has the tag {reprlib.repr(tag)}, but a tag is a string or an "
                "integer. Convert others with str()."
            )
    return list(dict.fromkeys(map(plain, listed)))
