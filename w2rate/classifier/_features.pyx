"""A document's rows in the classifier's table, and their shares. features.py checks the shapes.

A document has two groups of rows: its words and bigrams, and its character n-grams. Three `edges`
enclose them. A negative row is a feature that the table lacks.
"""

import numpy as np

cimport cython
from libc.math cimport logf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memset

from ..kernels._kernels cimport Arena, below, random_bits
from ..text._scanning cimport END_MARK, INTEGER_MARK, TOKEN_MARK, space_length


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef enum:
    BOUNDARY = -1  # stands before and after every document; unknown words are below it
    NO_ROW = -1
    SPACE = 0x20
    # In UTF-8. From Thai on, scripts may have no spaces, and from U+2E80 on a sign is a syllable.
    FIRST_UNSPACED = 0xE0B880
    FIRST_WIDE = 0xE2BA80


cdef inline uint32_t bucket_of(uint64_t key, uint32_t buckets) noexcept nogil:
    # Saved files depend on this hash, and on the keys that `list_words` and `list_ngrams` make.
    return below(random_bits(&key) >> 32, buckets)


cdef float small_damped[64]
small_damped[:] = [1 + logf(max(count, 1)) for count in range(64)]


cdef inline float damped(float count) noexcept nogil:
    return small_damped[<int>count] if count < 64 else 1 + logf(count)


cdef Py_ssize_t read_characters(
    const uint8_t* at, const uint8_t* end, uint32_t* characters
) noexcept nogil:
    """The tokens with one space around each. A character is its UTF-8, read as one number."""
    cdef Py_ssize_t count = 1
    cdef int space
    characters[0] = SPACE
    while at < end:
        space = 1 if at[0] in (TOKEN_MARK, INTEGER_MARK) else space_length(at)
        if space:
            characters[count] = SPACE
            count += characters[count - 1] != SPACE
        elif at[0] & 0xC0 == 0x80:
            characters[count - 1] = characters[count - 1] << 8 | at[0]
        else:
            characters[count] = at[0]
            count += 1
        at += space or 1
    characters[count] = SPACE
    return rejoined(characters, count + (characters[count - 1] != SPACE))


cdef Py_ssize_t rejoined(uint32_t* characters, Py_ssize_t count) noexcept nogil:
    """Take out the spaces that a tokenizer may have put into unsegmented text."""
    cdef Py_ssize_t at, kept = 1
    cdef uint32_t before
    for at in range(1, count):
        before, characters[kept] = characters[kept - 1], characters[at]
        kept += not (
            before >= FIRST_UNSPACED
            and characters[at] == SPACE
            and at + 1 < count
            and characters[at + 1] >= FIRST_UNSPACED
        )
    return kept


@cython.final
cdef class Lister:
    """One thread's scratch. `slots` has each bucket's row, or 0. An empty bucket takes the next
    free row, unless `free_row` is 0: then `slots` is only read."""

    def __init__(self, features, int32_t free_row=0):
        self.arena = Arena()
        self.slots = <int32_t*>self.arena.hold(features.slots, "int32")
        self.buckets = 0 if features.slots is None else len(features.slots)
        self.numbers = <int32_t*>self.arena.hold(features.word_numbers, "int32")
        self.idf = <float*>self.arena.hold(features.idf, "float32")
        self.missing_idf, self.merges = features.missing_idf, features.tfidf
        self.bigrams, self.min_n, self.max_n = features.bigrams, features.min_n, features.max_n
        self.free_row = free_row

    def reserve(self, Py_ssize_t capacity):
        if capacity > self.capacity:
            if self.max_n:
                self.characters = <uint32_t*>self.arena.take(capacity * sizeof(uint32_t))
            if self.merges:
                self.places = <int32_t*>self.arena.take(8 * capacity * sizeof(int32_t))
            self.capacity = capacity

    cdef Py_ssize_t most(self, Py_ssize_t words, Py_ssize_t size) noexcept nogil:
        """The most features that a document of so many words and bytes can have."""
        cdef int lengths = self.max_n - self.min_n + 1 if self.max_n else 0
        return words + self.bigrams * (words + 1) + lengths * (size + 2)

    cdef void look_up(self, int32_t* rows, Py_ssize_t count) noexcept nogil:
        """Turn buckets into rows."""
        cdef Py_ssize_t at
        cdef int32_t* slot
        for at in range(count):
            if rows[at] >= 0:
                slot = self.slots + rows[at]
                if self.free_row and not slot[0]:
                    slot[0] = self.free_row
                    self.free_row += 1
                rows[at] = slot[0] - (slot[0] == 0)
                if self.idf:
                    prefetch(self.idf + slot[0])

    cdef Py_ssize_t list_words(
        self, const int32_t* ids, Py_ssize_t count, int32_t* rows
    ) noexcept nogil:
        """The n words, and then their n + 1 bigrams."""
        cdef Py_ssize_t at
        cdef int32_t first = BOUNDARY, second
        cdef uint64_t key
        for at in range(count):
            rows[at] = ids[at]
        if not self.bigrams:
            return count
        for at in range(count + 1):
            second = ids[at] if at < count else BOUNDARY
            if self.numbers and second >= 0:
                second = self.numbers[second]
            rows[count + at] = NO_ROW
            if first >= BOUNDARY and second >= BOUNDARY:
                key = <uint64_t><uint32_t>first << 32 | <uint32_t>second
                rows[count + at] = bucket_of(key, self.buckets)
                prefetch(self.slots + rows[count + at])
            first = second
        self.look_up(rows + count, count + 1)
        return 2 * count + 1

    cdef Py_ssize_t list_ngrams(
        self, const uint8_t* text, const uint8_t* end, int32_t* rows
    ) noexcept nogil:
        """Runs within a token and its two spaces. A wide character counts as two."""
        cdef const uint32_t* characters = self.characters
        cdef Py_ssize_t size = read_characters(text, end, self.characters), count = 0, start, at
        cdef int length, shortest = self.min_n, longest = self.max_n
        cdef uint32_t bucket, buckets = self.buckets
        cdef uint64_t key
        for start in range(size - 1):
            key, length = 0xCBF29CE484222325ULL, 0
            for at in range(start, size):
                key = (key ^ characters[at]) * 0x100000001B3ULL  # FNV-1a
                length += 1 + (characters[at] >= FIRST_WIDE)
                if length >= shortest:
                    rows[count] = bucket = bucket_of(key, buckets)
                    prefetch(self.slots + bucket)
                    count += 1
                if length >= longest or (characters[at] == SPACE and at > start):
                    break
        self.look_up(rows, count)
        return count

    cdef Py_ssize_t merge(self, int32_t* rows, float* counts, Py_ssize_t count) noexcept nogil:
        """Leave each row once, with its count. All the missing ones become one NO_ROW."""
        cdef Py_ssize_t at, kept = 0, size = 4
        cdef uint64_t place
        cdef int32_t row
        cdef bint is_new
        if not count:
            return 0
        while size < 4 * count:
            size *= 2
        memset(self.places, 0, size * sizeof(int32_t))
        for at in range(count):
            row = max(rows[at], NO_ROW)
            place = (<uint32_t>row * 0x9E3779B97F4A7C15ULL >> 32) & (size - 1)
            while self.places[place] and rows[self.places[place] - 1] != row:
                place = (place + 1) & (size - 1)
            # With no branch, as a repeat cannot be predicted.
            rows[kept], counts[kept] = row, 0
            is_new = self.places[place] == 0
            kept += is_new
            self.places[place] += kept * is_new
            counts[self.places[place] - 1] += 1
        return kept

    cdef void list_one(
        self,
        const int32_t* ids,
        Py_ssize_t words,
        const uint8_t* text,
        const uint8_t* end,
        int32_t* rows,
        float* counts,
        int64_t* edges,
    ) noexcept nogil:
        """Write a document from edges[0] on, and its other two edges."""
        cdef Py_ssize_t count = self.list_words(ids, words, rows + edges[0])
        if self.merges:
            count = self.merge(rows + edges[0], counts + edges[0], count)
        edges[1] = edges[0] + count
        count = self.list_ngrams(text, end, rows + edges[1]) if self.max_n else 0
        if self.merges:
            count = self.merge(rows + edges[1], counts + edges[1], count)
        edges[2] = edges[1] + count

    cdef void weigh_one(
        self, const int32_t* rows, float* shares, const int64_t* edges
    ) noexcept nogil:
        """Turn counts into (1 + log count) * IDF. The groups get equal lengths, and together 1."""
        cdef int group
        cdef int64_t at
        cdef float squares, share
        for group in range(2):
            squares = 0
            for at in range(edges[group], edges[group + 1]):
                if rows[at] < 0:
                    squares += shares[at] * self.missing_idf * self.missing_idf
                    share = 0
                else:
                    share = self.idf[rows[at]] * damped(shares[at])
                    squares += share * share
                shares[at] = share
            share = 1 / sqrtf(squares * (2 if self.max_n else 1))
            for at in range(edges[group], edges[group + 1]):
                shares[at] *= share

    def listed(self, const int32_t[::1] ids, const int64_t[::1] offsets, bytes block):
        """The documents' rows, their counts if it merges, and their edges. With n-grams, `block`
        is their text, with an end mark after each."""
        cdef Py_ssize_t document, documents = offsets.shape[0] - 1, total = 0, longest = 0, most
        cdef const uint8_t* text = block
        cdef const uint8_t* end
        cdef int64_t[::1] starts = np.zeros(documents + 1, np.int64)
        cdef Py_ssize_t size = len(block)
        for document in range(documents):
            if self.max_n:
                end = <uint8_t*>memchr(text + starts[document], END_MARK, size - starts[document])
                if end == NULL:
                    raise ValueError("the block has too few documents")
                starts[document + 1] = end + 1 - text
            most = self.most(
                offsets[document + 1] - offsets[document], starts[document + 1] - starts[document]
            )
            total, longest = total + most, max(longest, most)
        self.reserve(longest)
        arrays = (
            np.empty(total + 1, np.int32),
            np.empty(total * self.merges + 1, np.float32),
            np.zeros(2 * documents + 1, np.int64),
        )
        cdef int32_t[::1] rows = arrays[0]
        cdef float[::1] counts = arrays[1]
        cdef int64_t[::1] edges = arrays[2]
        cdef const int32_t* words = &ids[0] if ids.shape[0] else NULL
        with nogil:
            for document in range(documents):
                self.list_one(
                    words + offsets[document],
                    offsets[document + 1] - offsets[document],
                    text + starts[document],
                    text + starts[document + 1] - 1,
                    &rows[0],
                    &counts[0],
                    &edges[2 * document],
                )
        total = edges[2 * documents]
        return arrays[0][:total], arrays[1][: total * self.merges], arrays[2]

    def weigh(self, const int32_t[::1] rows, float[::1] counts, const int64_t[::1] edges):
        """Turn what `listed` counted into shares."""
        cdef Py_ssize_t document
        with nogil:
            for document in range(edges.shape[0] // 2 if rows.shape[0] else 0):
                self.weigh_one(&rows[0], &counts[0], &edges[2 * document])


def count_rows(const int32_t[::1] rows, int64_t[::1] counts):
    """Add to each row's count, with none of the copies that np.bincount would make."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(rows.shape[0]):
            if rows[at] >= 0:
                counts[rows[at]] += 1
