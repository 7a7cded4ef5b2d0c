"""Read a corpus once into a mapped stream of word ids.

Threads take its blocks in waves. During a wave the table of words is only read, and each block
keeps the words that it lacks in a small table of its own. Between waves these join the large one,
in the order of their blocks, so no id depends on the threads. That is all that one thread does
alone, and it grows with the number of different words, not with the text.
"""

import math
import mmap
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import KW_ONLY, dataclass, field, replace
from io import FileIO
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..files.local import write_scratch
from ..util.threads import map_blocks, pool_of
from ._passes import close_up, renumber, tally
from ._text import END, TOKEN_EDGE, WordTable
from .blocks import Block, made
from .choice import choose_tokenizer, sampled
from .sources import source_blocks
from .spill import Each, Needs, Spill
from .tokenizers import separator, versioned, whole_tokens
from .tokens import Words

LEFT_OUT = "\0left out\0"
_WHAT = "the encoded corpus, at 4 bytes a token"
_IDS_AT_ONCE = 1 << 20
_LONGEST_WAVE = 512  # blocks, whose ids and new words are held at once
_NEW_WORDS = 4000  # that a block's own table has room for at first


@dataclass(frozen=True, eq=False)
class Corpus:
    """Sentences as provisional ids, which number the words in order of first appearance.

    `ids` has END after every sentence, and no empty sentences. `words` and `counts` go by id.
    A word is a string or an integer.

    If there were too many words to hold, they are in another order, and the last is LEFT_OUT. It
    stands for the `left_out` words that were not needed, none of whose counts is above `floor`.
    """

    ids: NDArray[np.int32] = field(repr=False)
    words: Any = field(repr=False)  # Words, or a list
    counts: NDArray[np.int64] = field(repr=False)
    sentence_count: int
    token_count: int
    _: KW_ONLY
    tokenizer: str = "whitespace"  # that it was read with
    floor: int = 0
    left_out: int = 0
    listed: bool = False  # whether any token came in a list, and so has a type


def read_corpus(
    source: Any,
    *,
    tokenizer: str | None = "whitespace",
    items: bool = False,
    encoding: str = "utf-8",
    errors: str = "strict",
    column: str | int | None = None,
    min_count: int = 0,
    max_final_vocab: int | None = None,
    max_vocab_size: int | None = None,
    known: Callable[[WordTable], NDArray[np.bool_]] | None = None,
    workers: int = 1,
    shard: tuple[int, int] = (0, 1),
    each: Each = lambda value: [value],
    keep_empty: bool = False,
) -> Corpus:
    """Read an iterable of strings or token lists, an open file, or a file, folder or URL.

    With `shard=(rank, size)`, read one of `size` parts that together make up the source. If
    `each` is a team's, the words, counts and totals are those of the whole source.

    Counts are exact. Words may be left out, to bound the memory, only if `min_count` or one of the
    two limits rules them out, and `known` does not flag them.

    With no `tokenizer`, `choose_tokenizer` is given `items` and a sample of every shard.
    With `keep_empty`, a sentence of no tokens keeps its END.
    The result does not depend on `workers`.
    """
    if workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    blocks = iter(source_blocks(source, encoding, shard, column=column, errors=errors))
    if tokenizer is None:
        sample, blocks = sampled(blocks)
        texts = [text for of_shard in each(sample) for text in of_shard]
        tokenizer = versioned(choose_tokenizer(texts, items))
    separate, blocks = separator(tokenizer), whole_tokens(blocks, tokenizer)
    needs = Needs(min_count, max_final_vocab, max_vocab_size, known)
    with (
        tempfile.TemporaryFile(buffering=0) as file,
        tempfile.TemporaryFile(buffering=0) as counts,
        pool_of(workers) as pool,
    ):
        reader = _Reader(file, Spill(counts), needs, separate, keep_empty, pool, workers)
        reader.read(blocks)
        return replace(reader.finish(each), tokenizer=tokenizer)


def rewritten(
    corpus: Corpus, chunks: Iterator[NDArray[np.int32]], words: Sequence[Any], each: Each
) -> Corpus:
    """The same sentences as other ids, which number these words in every shard."""
    counter = _Counter()
    with tempfile.TemporaryFile(buffering=0) as file:
        for ids in chunks:
            counter.add(ids, len(words))
            write_scratch(file, ids.data, _WHAT)
        counts = np.asarray(sum(each(counter.totals(len(words)))))
        tokens = int(counts.sum())
        return replace(corpus, ids=_mapped(file), words=words, counts=counts, token_count=tokens)


def without_bursts(corpus: Corpus, each: Each) -> Corpus:
    """With each run of one word as a single token, if runs are a large part of the text.

    A token that mostly predicts itself learns little else. The limit is where generated logs begin
    to suffer.
    """
    ids = corpus.ids
    some = ids[:_IDS_AT_ONCE]
    own = np.count_nonzero(some[1:] == some[:-1]), len(some)
    repeats, seen = map(sum, zip(*each(own), strict=True))
    by_chance = np.square(corpus.counts / max(corpus.token_count, 1)).sum()
    if repeats <= (by_chance + 0.2) * seen:
        return corpus

    def merged(start: int) -> NDArray[np.int32]:
        part = ids[start : start + _IDS_AT_ONCE]
        return part[np.diff(part, prepend=ids[start - 1] if start else END) != 0]

    return rewritten(corpus, map(merged, range(0, len(ids), _IDS_AT_ONCE)), corpus.words, each)


def _mapped(file: FileIO) -> NDArray[np.int32]:
    # The mapping outlives the file object. An empty file cannot be mapped.
    is_empty = not os.fstat(file.fileno()).st_size
    data = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(data, np.int32)


class _Counter:
    """Counts ids on any threads. Each has 2 bytes a word to itself, and notes where they wrap."""

    def __init__(self) -> None:
        self._own: dict[int, NDArray[np.uint16]] = {}
        self._wrapped: list[int] = []

    def add(self, ids: NDArray[np.int32], words: int) -> None:
        thread = threading.get_ident()
        own = self._own.get(thread, np.zeros(0, np.uint16))
        if len(own) <= words:
            own = self._own[thread] = np.append(own, np.zeros(2 * words + 1 - len(own), np.uint16))
        self._wrapped.extend(tally(ids, own))

    def totals(self, words: int, workers: int = 1) -> NDArray[np.int64]:
        totals = np.zeros(words + 1, np.int64)

        def add_up(places: slice) -> None:
            for own in self._own.values():
                part = own[: len(totals)][places]
                totals[places][: len(part)] += part

        map_blocks(add_up, len(totals), 1 << 16, workers)
        np.add.at(totals, np.array(self._wrapped, np.intp), 1 << 16)
        return totals[1:]


class _Scanned(NamedTuple):
    ids: NDArray[np.int32]
    new: WordTable
    listed: bool


class _Reader:
    """Numbers and counts the words of blocks, and writes their ids to a file."""

    def __init__(
        self,
        file: FileIO,
        spill: Spill,
        needs: Needs,
        separate: Callable[[bytes], bytes],
        keep_empty: bool,
        pool: Executor,
        workers: int,
    ) -> None:
        self.file, self.spill, self.needs, self.separate = file, spill, needs, separate
        self.keep_empty, self.pool, self.workers = keep_empty, pool, workers
        self.table, self.counter = WordTable(), _Counter()  # of the present segment
        self.storing: list[Future[None]] = []
        self.edges = [0]  # of the spilt segments
        self.length = self.tokens = 0
        self.after_end, self.listed = True, False

    def read(self, blocks: Iterator[Block]) -> None:
        """The source is walked on the calling thread: it may be tied to it, as a database cursor
        is, and only there can Ctrl-C break a wait for input."""
        # The first waves are short, as every block of one brings the same common words.
        most = min(2 * self.workers, _LONGEST_WAVE)
        size = min(4, most)
        while wave := [self.pool.submit(self._scan, block) for block in islice(blocks, size)]:
            scanned, known = [job.result() for job in wave], len(self.table)
            self._await_storing()
            for block in scanned:
                self._admit(block, known)
            if len(self.table) > self.needs.segment_words:
                self._spill_segment()
            size = min(4 * size, most)

    def _scan(self, block: Block) -> _Scanned:
        text, new = made(block), WordTable(room=_NEW_WORDS)
        ids = self.table.scan_beside(self.separate(text), new)
        return _Scanned(ids if self.keep_empty else ids[: close_up(ids)], new, TOKEN_EDGE in text)

    def _admit(self, block: _Scanned, known: int) -> None:
        ids, new_ids = block.ids, self.table.absorb(block.new)
        if len(ids) and ids[0] == END and self.after_end and not self.keep_empty:
            ids = ids[1:]
        if not len(ids):
            return
        start, words = self.length, len(self.table)
        self.length += len(ids)
        self.after_end, self.listed = ids[-1] == END, self.listed or block.listed

        def store() -> None:
            renumber(ids, new_ids, known)
            self.counter.add(ids, words)
            write_scratch(self.file, ids.data, _WHAT, 4 * start)

        self.storing.append(self.pool.submit(store))

    def _await_storing(self) -> None:
        while self.storing:
            self.storing.pop().result()

    def _close_segment(self) -> NDArray[np.int64]:
        """The counts of its words."""
        self._await_storing()
        counts = self.counter.totals(len(self.table), self.workers)
        self.tokens += int(counts.sum())
        return counts

    def _spill_segment(self) -> None:
        self.spill.add(Words(self.table, self.workers), self._close_segment())
        self.edges.append(self.length)
        self.table, self.counter = WordTable(), _Counter()

    def finish(self, each: Each) -> Corpus:
        sizes = list(each(math.inf if self.spill.segments else len(self.table)))
        if sum(sizes) > self.needs.segment_words:
            self._spill_segment()
            self.table, counts, floor = self.spill.select(self.needs, each)
            self._renumber(left_out=len(self.table))
        else:
            counts, floor = self._close_segment(), 0
            if len(sizes) > 1:
                counts = self._with_other_shards(counts, each)
        shards = list(each((self.length - self.tokens, self.tokens, self.listed)))
        sentences, tokens, listed = map(sum, zip(*shards, strict=True))
        if left_out := tokens - int(counts.sum()):
            self.table.absorb(WordTable([LEFT_OUT]))
            counts = np.append(counts, left_out)
        return Corpus(
            _mapped(self.file),
            Words(self.table, self.workers),
            counts,
            sentences,
            tokens,
            floor=floor,
            left_out=self.spill.left_out,
            listed=bool(listed),
        )

    def _with_other_shards(self, totals: NDArray[np.int64], each: Each) -> NDArray[np.int64]:
        """Add their words after this one's, so that its ids keep their meaning."""
        own = self.table.block(np.arange(len(totals), dtype=np.int32)), totals
        for shard in each(own):
            if shard is not own:
                ids = self.table.scan(shard[0], add=True)
                totals = np.pad(totals, (0, len(self.table) - len(totals)))
                totals[ids] += shard[1]
        return totals

    def _renumber(self, left_out: int) -> None:
        def rewrite(start: int, stop: int, new_ids: NDArray[np.int32]) -> None:
            ids = np.empty(stop - start, np.int32)
            os.preadv(self.file.fileno(), [ids.data], 4 * start)
            renumber(ids, new_ids)
            write_scratch(self.file, ids.data, _WHAT, 4 * start)

        renumberings = self.spill.renumberings(left_out)
        for (start, stop), new_ids in zip(pairwise(self.edges), renumberings, strict=True):
            for part in pairwise([*range(start, stop, _IDS_AT_ONCE), stop]):
                self.storing.append(self.pool.submit(rewrite, *part, new_ids))
            self._await_storing()
