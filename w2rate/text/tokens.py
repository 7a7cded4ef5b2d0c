"""A token is a string or an integer. 5 and "5" are two tokens with one spelling."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from ..files.tensor_file import Stored, string_tensors
from ..util.threads import for_each, map_blocks
from ._passes import ending_checksums
from ._text import WordTable

Token = str | int

# As str() writes one, and within the digits that int() reads.
_NUMERAL = re.compile(r"0|-?[1-9][0-9]{0,4299}")
_BLOCK = 1 << 14  # words that a thread takes at once


class Words(Sequence[Any]):
    """A list of distinct tokens, held in a table that nothing adds to any more.

    Most words of a corpus are rare. This way they never become Python objects, and `workers`
    threads share each pass over them.
    """

    def __init__(self, table: WordTable, workers: int = 1) -> None:
        self.table, self.workers = table, workers
        self._found: tuple[WordTable, NDArray[np.int32]] | None = None

    @classmethod
    def of(cls, words: Sequence[Token]) -> "Words":
        if isinstance(words, Words):
            return words
        table = WordTable(words, len(words))
        if len(table) < len(words):
            # Up to the first repeat, each word's id is its place.
            places = enumerate(zip(words, [*table.words(), None], strict=False))
            twice = next(words[place] for place, (given, held) in places if given != held)
            raise ValueError(f"the vocabulary holds {twice!r} more than once")
        return cls(table)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return self._listed[at]
        return self.table.word(at + len(self) if at < 0 else at)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._listed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Words | list) and self._listed == list(other)

    def __repr__(self) -> str:
        return repr(self._listed)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._listed,)

    @cached_property
    def _listed(self) -> list[Any]:
        return self.table.words()

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Of the spellings. Do not write to them."""
        return self._of_each(self.table.hashes)

    def ending_checksums(self) -> NDArray[np.uint32]:
        """The CRC-32 of each word's last two characters."""
        return self._of_each(lambda ids: ending_checksums(self.table.block(ids)))

    def found_in(self, other: WordTable) -> NDArray[np.int32]:
        """What `other.scan` answers for each word. Do not write to it: the latest is kept."""
        found = self._found
        if found is None or found[0] is not other:
            answers = self._of_each(lambda ids: other.scan(self.table.block(ids), add=False))
            found = self._found = other, answers
        return found[1]

    def ranked(self, ids: NDArray[Any], counts: NDArray[np.int64]) -> NDArray[np.int32]:
        """These ids by falling count, and then by spelling. `counts` are those of all the words."""
        # Threads sort ranges of counts, into which 16 bits put the words in one pass.
        keys = ~np.minimum(counts[ids], 0xFFFF).astype(np.uint16)
        places = np.argsort(keys, kind="stable")
        order, rising = ids[places].astype(np.int32), keys[places]
        cuts = sorted(set(rising.searchsorted(rising[::_BLOCK]).tolist()))
        for_each(lambda part: self.table.sort(part, counts), np.split(order, cuts), self.workers)
        return order

    def _of_each(self, work: Callable[[NDArray[np.int32]], NDArray[Any]]) -> NDArray[Any]:
        ids = np.arange(len(self), dtype=np.int32)
        parts = map_blocks(lambda at: work(ids[at]), max(len(ids), 1), _BLOCK, self.workers)
        return np.concatenate(parts)


def letters_of(tokens: Sequence[Any]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The code points of their spellings, end to end, and the offsets that part them."""
    try:
        text = "".join(tokens)
    except TypeError:
        return letters_of(list(map(str, tokens)))
    offsets = np.zeros(len(tokens) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, tokens), np.int64, len(tokens)), out=offsets[1:])
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32), offsets


def is_integer(value: object) -> TypeGuard[int]:
    """Python's or NumPy's. Both count among their integers a type that is no id."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64)


def is_token(value: object) -> TypeGuard[Token]:
    return isinstance(value, str) or is_integer(value)


def plain(token: Token) -> Token:
    """The token as Python's own str or int."""
    return str(token) if isinstance(token, str) else int(token)


def twin(token: Token) -> Token | None:
    """The token of the other type that is spelt the same, if there is one."""
    if isinstance(token, str):
        return int(token) if _NUMERAL.fullmatch(token) else None
    return str(token)


def count_integers(tokens: Sequence[Any]) -> int:
    """Of plain tokens."""
    return list(map(type, tokens)).count(int)


def token_tensors(name: str, tokens: Sequence[Any]) -> dict[str, np.ndarray]:
    """Plain tokens as their spellings, with a flag for each if any is an integer."""
    try:
        return string_tensors(name, tokens)
    except TypeError:
        flags = np.array([type(token) is int for token in tokens])
    return string_tensors(name, map(str, tokens)) | {f"{name}.integers": flags}


def stored_tokens(stored: Stored, name: str) -> list[Any]:
    """The tokens that `token_tensors` stored."""
    tokens: list[Any] = stored.strings(name)
    if f"{name}.integers" in stored.tensors:
        flags = stored.tensor(f"{name}.integers", bool, (len(tokens),))
        for row in np.flatnonzero(flags).tolist():
            tokens[row] = twin(tokens[row])
        if None in tokens:
            raise stored.damaged(f"one of the integers in {name!r} is not a number")
    return tokens
