"""Read a corpus once into a mapped stream of word ids."""

import math
import mmap
import os
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field, replace
from io import FileIO
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..files.local import write_scratch
from ._text import END, TOKEN_EDGE, WordTable, renumber, tally
from .choice import choose_tokenizer, sampled
from .sources import source_blocks
from .spill import Each, Needs, Spill
from .tokenizers import separator, versioned, whole_tokens

# Each scanner keeps its own table of words, and the one thread that decodes cannot feed more.
MAX_SCANNERS = 4
LEFT_OUT = "\0left out\0"
_WHAT = "the encoded corpus, at 4 bytes a token"
_BYTES_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Corpus:
    """Sentences as provisional ids, which number the words in order of first appearance.

    `ids` has END after every sentence, and no empty sentences. `words` and `counts` go by id.
    A word is a string or an integer.

    If there were too many words to hold, they are in another order, and the last is LEFT_OUT. It
    stands for the `left_out` words that were not needed, none of whose counts is above `floor`.
    """

    ids: NDArray[np.int32] = field(repr=False)
    words: list[Any] = field(repr=False)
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
    with tempfile.TemporaryFile(buffering=0) as file, tempfile.TemporaryFile(buffering=0) as counts:
        writer = _Writer(file, Spill(counts), needs, keep_empty)
        while True:
            # A lone scanner's numbering can serve as the corpus's.
            tables = (writer.table if workers == 1 else WordTable() for _ in range(MAX_SCANNERS))
            scanners = [_Scanner(separate, table) for table in islice(tables, workers)]
            with closing(_scan_in_order(writer.segment(blocks), scanners)) as scanned:
                for scanner, ids in scanned:
                    writer.add(scanner, ids)
            if writer.ended:
                return replace(writer.finish(each), tokenizer=tokenizer)
            writer.spill_segment()


def rewritten(
    corpus: Corpus, chunks: Iterator[NDArray[np.int32]], words: list[Any], each: Each
) -> Corpus:
    """The same sentences as other ids, which number these words in every shard."""
    counts = np.zeros(len(words), np.int64)
    with tempfile.TemporaryFile(buffering=0) as file:
        for ids in chunks:
            tally(ids, counts, False, True)
            write_scratch(file, ids.data.cast("B"), _WHAT)
        counts = np.asarray(sum(each(counts)))
        tokens = int(counts.sum())
        return replace(corpus, ids=_mapped(file), words=words, counts=counts, token_count=tokens)


def _mapped(file: FileIO) -> NDArray[np.int32]:
    # The mapping outlives the file object. An empty file cannot be mapped.
    is_empty = not os.fstat(file.fileno()).st_size
    data = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(data, np.int32)


class _Scanner:
    """One thread's numbering of the words, and its translation to the corpus's."""

    def __init__(self, separate: Callable[[bytes], bytes], table: WordTable) -> None:
        self.separate = separate
        self.table = table
        self.corpus_ids = np.zeros(0, np.int32)
        self.translated = 0

    def scan(self, block: bytes) -> tuple["_Scanner", NDArray[np.int32]]:
        return self, self.table.scan(self.separate(block), add=True)

    def translation(self, corpus_table: WordTable) -> NDArray[np.int32]:
        known, self.translated = self.translated, len(self.table)
        self.corpus_ids = _grown(self.corpus_ids, self.translated)
        self.corpus_ids[known : self.translated] = corpus_table.absorb(self.table, known)
        return self.corpus_ids


def _scan_in_order(
    blocks: Iterator[bytes], scanners: list[_Scanner]
) -> Generator[tuple[_Scanner, NDArray[np.int32]], None, None]:
    """Scan blocks side by side. A scanner rests while the caller holds its result.

    The source is read on the calling thread: it may be tied to it, as a database cursor is,
    and only there can Ctrl-C break a wait for input.
    """
    if len(scanners) == 1:
        yield from map(scanners[0].scan, blocks)
        return
    with ThreadPoolExecutor(len(scanners), "w2rate-scan") as pool:
        running: deque[Future[tuple[_Scanner, NDArray[np.int32]]]] = deque()
        for number, block in enumerate(blocks):
            if len(running) == len(scanners):
                yield running.popleft().result()
            running.append(pool.submit(scanners[number % len(scanners)].scan, block))
        for job in running:
            yield job.result()


class _Writer:
    """Counts the scanners' ids under one numbering and appends them to a file."""

    def __init__(self, file: FileIO, spill: Spill, needs: Needs, keep_empty: bool) -> None:
        self.file, self.spill, self.needs, self.keep_empty = file, spill, needs, keep_empty
        self.table, self.counts = WordTable(), np.zeros(0, np.int64)  # of the present segment
        self.edges = [0]  # of the spilt segments
        self.length = self.tokens = 0
        self.after_end = True
        self.ended = self.listed = False

    def segment(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The next blocks, until the table is full."""
        for block in blocks:
            self.listed = self.listed or TOKEN_EDGE in block
            yield block
            if len(self.table) > self.needs.segment_words:
                return
        self.ended = True

    def add(self, scanner: _Scanner, ids: NDArray[np.int32]) -> None:
        if scanner.table is not self.table:
            renumber(ids, scanner.translation(self.table))
        self.counts = _grown(self.counts, len(self.table))
        ids = ids[: tally(ids, self.counts, self.after_end, self.keep_empty)]
        if len(ids):
            self.after_end = ids[-1] == END
            self.length += len(ids)
            write_scratch(self.file, ids.data.cast("B"), _WHAT)

    def spill_segment(self) -> None:
        self.spill.add(self.table, self._close_segment(), self.table.hashes())
        self.edges.append(self.length)
        self.table, self.counts = WordTable(), np.zeros(0, np.int64)

    def finish(self, each: Each) -> Corpus:
        sizes = each(math.inf if self.spill.segments else len(self.table))
        if sum(sizes) > self.needs.segment_words:
            self.spill_segment()
            words, counts, floor = self.spill.select(self.needs, each)
            self._renumber(left_out=len(words))
        else:
            words, counts, floor = *self._merged(each), 0
        shards = list(each((self.length - self.tokens, self.tokens, self.listed)))
        sentences, tokens, listed = map(sum, zip(*shards, strict=True))
        if left_out := tokens - int(counts.sum()):
            words, counts = [*words, LEFT_OUT], np.append(counts, left_out)
        return Corpus(
            _mapped(self.file),
            words,
            counts,
            sentences,
            tokens,
            floor=floor,
            left_out=self.spill.left_out,
            listed=bool(listed),
        )

    def _close_segment(self) -> NDArray[np.int64]:
        """The counts of its words."""
        counts = self.counts[: len(self.table)].copy()
        self.tokens += int(counts.sum())
        return counts

    def _merged(self, each: Each) -> tuple[list[Any], NDArray[np.int64]]:
        """The words of all shards. This one's come first, so that its ids keep their meaning."""
        words, totals = own = self.table.words(), self._close_segment()
        for shard in each(own):
            if shard is not own:
                ids = self.table.absorb(WordTable(shard[0]), 0)
                totals = np.pad(totals, (0, len(self.table) - len(totals)))
                totals[ids] += shard[1]
        added = np.arange(len(words), len(self.table), dtype=np.int32)
        return words + self.table.words(added), totals

    def _renumber(self, left_out: int) -> None:
        renumberings = self.spill.renumberings(left_out)
        self.file.seek(0)
        for (start, stop), new_ids in zip(pairwise(self.edges), renumberings, strict=True):
            for at in range(4 * start, 4 * stop, _BYTES_AT_ONCE):
                data = bytearray(self.file.read(min(_BYTES_AT_ONCE, 4 * stop - at)))
                renumber(np.frombuffer(data, np.int32), new_ids)
                self.file.seek(at)
                write_scratch(self.file, memoryview(data), _WHAT)


def _grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array with at least `length` entries, the new ones zero."""
    return array if length <= len(array) else np.pad(array, (0, 2 * length - len(array)))
