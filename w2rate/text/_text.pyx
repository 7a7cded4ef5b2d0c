"""Turn blocks of text into word ids, without the GIL.

A block is UTF-8 that ends between two tokens, with marks that UTF-8 never holds:
0xFF ends a sentence, and a pair of 0xFE encloses a token that is to be taken as it is.
If that begins with 0xFD, it is an integer, and its digits follow.
"""

import numpy as np

cimport cython
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from cpython.unicode cimport PyUnicode_AsUTF8String, PyUnicode_DecodeUTF8
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memcmp, memcpy, memset

from ._keys cimport (
    INLINE_BYTES,
    INTEGER_BIT,
    Slot,
    Token,
    key_hash,
    set_listed,
    set_token,
    spelling_hash,
    switch_type,
)
from ._ranking cimport Ranked, compare_ranked, ranked
from ._scanning cimport (
    END_ID,
    END_MARK,
    INTEGER_MARK,
    TOKEN_MARK,
    closing_mark,
    space_length,
    token_end,
)


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef enum:
    UNKNOWN_ID = -2
    UNKNOWN_INTEGER_ID = -3
    FIRST_TWIN_ID = -4  # Less a word's id: a token spelt as that word, but of the other type.
    PADDING = 16  # Text is read 8 bytes at a time, up to this far past its end.
    MOST_WORDS = 1 << 30  # So that two tables' ids fit in 31 bits.
    LOOKAHEAD = 64  # Tokens whose slots are fetched from memory together.

SENTENCE_END = bytes([END_MARK])
TOKEN_EDGE = bytes([TOKEN_MARK])
END = END_ID
UNKNOWN = UNKNOWN_ID
UNKNOWN_INTEGER = UNKNOWN_INTEGER_ID
FIRST_TWIN = FIRST_TWIN_ID

cdef object numpy_integer = np.integer


@cython.final
cdef class Buffer:
    """Growing bytes, with readable padding after them."""

    cdef uint8_t* data
    cdef Py_ssize_t size, capacity

    def __dealloc__(self):
        free(self.data)

    def __len__(self):
        return self.size

    cdef inline int reserve(self, Py_ssize_t extra) except -1 nogil:
        cdef Py_ssize_t needed = self.size + extra + PADDING
        cdef void* grown
        if needed > self.capacity:
            needed = max(needed, 2 * self.capacity)
            grown = realloc(self.data, needed)
            if grown == NULL:
                with gil:
                    raise MemoryError()
            self.data = <uint8_t*>grown
            self.capacity = needed
        return 0

    cdef inline int extend(self, const void* data, Py_ssize_t size) except -1 nogil:
        self.reserve(size)
        memcpy(self.data + self.size, data, size)
        self.size += size
        memset(self.data + self.size, 0, PADDING)
        return 0

    cdef inline int mark(self, uint8_t byte) except -1 nogil:
        return self.extend(&byte, 1)

    cdef Py_ssize_t add_text(self, text) except -1:
        # PyUnicode_AsUTF8AndSize would leave a second copy inside each of the caller's strings.
        cdef bytes encoded = PyUnicode_AsUTF8String(text)
        cdef Py_ssize_t size = len(encoded)
        self.extend(PyBytes_AsString(encoded), size)
        return size

    cdef int add_integer(self, number) except -1:
        cdef int overflow, start = 20
        cdef uint8_t digits[20]
        cdef int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow)
        cdef uint64_t rest = -<uint64_t>value if value < 0 else <uint64_t>value
        self.mark(INTEGER_MARK)
        if overflow:
            self.add_text(int.__repr__(number))
            return 0
        if value < 0:
            self.mark(ord("-"))
        while rest or start == 20:
            start -= 1
            digits[start] = 0x30 + rest % 10
            rest //= 10
        return self.extend(digits + start, 20 - start)

    cdef bint add_token(self, token, Py_ssize_t longest) except -1:
        """Returns False, and leaves the buffer spoilt, for what cannot be a token."""
        self.mark(TOKEN_MARK)
        if isinstance(token, str):
            if self.add_text(token) > longest:
                return False
        elif token is True or token is False:
            return False
        elif isinstance(token, int) or isinstance(token, numpy_integer):
            try:
                self.add_integer(PyNumber_Index(token))
            except (TypeError, ValueError):  # A timedelta64, or more digits than Python writes.
                return False
        else:
            return False
        self.mark(TOKEN_MARK)
        return True

    cdef int hold_word(self, word) except -1:
        """Replace the contents with one word between its marks."""
        self.size = 0
        if not self.add_token(word, INT32_MAX):
            raise TypeError(f"a word is a string or an integer, not {type(word).__name__}")
        return 0

    def add_sentence(self, text):
        """Add a string, and end the sentence."""
        self.add_text(text)
        self.mark(END_MARK)

    def add_tokens(self, tokens, Py_ssize_t full_size, Py_ssize_t longest):
        """Add tokens from an iterator until the buffer is full or the sentence ends.

        Returns True if it ended, False if not, or a 1-tuple of a token that cannot be added.
        """
        for token in tokens:
            if not self.add_token(token, longest):
                return (token,)
            if self.size >= full_size:
                return False
        self.mark(END_MARK)
        return True

    def take(self):
        """Return the contents and start afresh."""
        contents = PyBytes_FromStringAndSize(<char*>self.data, self.size)
        self.size = 0
        return contents


def token_edges(bytes text):
    """Return where the first token ends and where the last begins: 0 and the end for spaces."""
    cdef const uint8_t* start = <const uint8_t*>PyBytes_AsString(text)
    cdef Py_ssize_t size = len(text), first = 0, last = size
    while first < size and not space_length(start + first):
        first += 1
    while last > first and not space_length(start + last - 1):
        last -= 1
    return first, last - 1 + space_length(start + last - 1) if first < size else 0


# Words to ids

def spelling_hashes(words):
    """A 64-bit hash of each word of a list."""
    result = np.empty(len(words), np.uint64)
    cdef uint64_t[::1] hashes = result
    cdef Buffer word = Buffer()
    cdef Py_ssize_t i
    for i in range(hashes.shape[0]):
        word.hold_word(words[i])
        hashes[i] = spelling_hash(word.data + 1, word.size - 2)
    return result


@cython.final
cdef class WordTable:
    """Numbers words in the order of their arrival. Threads may share it if none adds words."""

    cdef object memory
    cdef Slot* slots
    cdef uint64_t mask
    cdef Py_ssize_t count
    cdef readonly Py_ssize_t integers  # How many of the words are.
    cdef Buffer spellings  # The words, end to end, with a mark before each integer.
    cdef Buffer starts  # Where each begins and the last ends, as Py_ssize_t.

    def __cinit__(self, words=(), Py_ssize_t room=0):
        """It need not grow until it has `room` words."""
        cdef Buffer word = Buffer()
        cdef Token token
        self.spellings = Buffer()
        self.starts = Buffer()
        self.starts.extend(&self.spellings.size, sizeof(Py_ssize_t))
        self.resize(max(256, 2 << int(room).bit_length()))
        for each in words:
            word.hold_word(each)
            set_listed(&token, word.data + 1, word.size - 2)
            self.find(&token, True)

    def __len__(self):
        return self.count

    cdef inline const uint8_t* spelling(self, Py_ssize_t id, Py_ssize_t* length) noexcept nogil:
        cdef Py_ssize_t* starts = <Py_ssize_t*>self.starts.data
        length[0] = starts[id + 1] - starts[id]
        return self.spellings.data + starts[id]

    cdef int resize(self, uint64_t size) except -1 with gil:
        # NumPy asks for huge pages, which make random access to a large table much cheaper.
        memory = np.zeros(size * sizeof(Slot), np.uint8)
        cdef uint8_t[::1] view = memory
        cdef Slot* slots = <Slot*>&view[0]
        cdef uint64_t old, new
        with nogil:
            for old in range(self.mask + 1 if self.slots else 0):
                if self.slots[old].tail:
                    new = key_hash(&self.slots[old]) & (size - 1)
                    while slots[new].tail:
                        new = (new + 1) & (size - 1)
                    slots[new] = self.slots[old]
        self.memory, self.slots, self.mask = memory, slots, size - 1
        return 0

    cdef int32_t add(self, const Token* token, Slot* slot) except -1 nogil:
        if self.count == MOST_WORDS:
            with gil:
                raise OverflowError("the corpus has more than 2**30 different words")
        if token.key.tail & INTEGER_BIT:
            self.spellings.mark(INTEGER_MARK)
            self.integers += 1
        self.spellings.extend(token.text, token.length)
        self.starts.extend(&self.spellings.size, sizeof(Py_ssize_t))
        slot[0] = Slot(token.key.head, token.key.tail, self.count)
        self.count += 1
        if <uint64_t>self.count > self.mask // 2:
            self.resize(2 * (self.mask + 1))
        return self.count - 1

    cdef inline int32_t find(self, const Token* token, bint add) except -1 nogil:
        cdef uint64_t place = token.hash
        cdef Slot* slot
        cdef const uint8_t* text
        cdef Py_ssize_t length
        while True:
            slot = &self.slots[place & self.mask]
            if slot.head == token.key.head and slot.tail == token.key.tail:
                if token.length <= INLINE_BYTES:
                    return slot.id
                text = self.spelling(slot.id, &length)
                if slot.tail & INTEGER_BIT:
                    text, length = text + 1, length - 1
                if length == token.length and memcmp(text, token.text, length) == 0:
                    return slot.id
            elif slot.tail == 0:
                return self.add(token, slot) if add else UNKNOWN_ID
            place += 1

    cdef int32_t find_twin(self, Token* token) except -1 nogil:
        """The result for a token that is not in the table."""
        cdef bint integer = token.key.tail & INTEGER_BIT != 0
        if not (integer or self.integers):
            return UNKNOWN_ID
        switch_type(token)
        cdef int32_t id = self.find(token, False)
        if id == UNKNOWN_ID:
            return UNKNOWN_INTEGER_ID if integer else UNKNOWN_ID
        return FIRST_TWIN_ID - id if token.listed else id

    cdef Py_ssize_t scan_into(self, Buffer block, WordTable new, int32_t* ids) except -1 nogil:
        cdef const uint8_t* at = block.data
        cdef const uint8_t* end = at + block.size
        cdef const uint8_t* stop
        cdef Token tokens[LOOKAHEAD]
        cdef Py_ssize_t total = 0
        cdef int i, waiting, space
        cdef int32_t id
        cdef bint add = new is self
        while at < end:
            waiting = 0
            while at < end and waiting < LOOKAHEAD:
                if at[0] == END_MARK:
                    tokens[waiting].text = NULL
                    waiting += 1
                    at += 1
                    continue
                space = space_length(at)
                if space:
                    at += space
                    continue
                tokens[waiting].listed = at[0] == TOKEN_MARK
                if at[0] == TOKEN_MARK:
                    stop = closing_mark(at, end)
                    set_listed(&tokens[waiting], at + 1, stop - at - 1)
                    at = stop + 1
                else:
                    stop = token_end(at, end)
                    set_token(&tokens[waiting], at, stop - at)
                    at = stop + (stop[0] == 0x20)
                prefetch(&self.slots[tokens[waiting].hash & self.mask])
                waiting += 1
            for i in range(waiting):
                id = self.find(&tokens[i], add) if tokens[i].text else END_ID
                if id == UNKNOWN_ID and new is None:
                    id = self.find_twin(&tokens[i])
                elif id == UNKNOWN_ID:
                    id = self.count + new.find(&tokens[i], True)
                ids[total + i] = id
            total += waiting
        return total

    def scan(self, bytes block, bint add):
        """Return a block's ids, with END for each end mark. New words are added if `add`.

        If not, a word of a text may stand for the integer that it spells. Any other gives
        `FIRST_TWIN - id` if it is spelt as word `id`, or else UNKNOWN or UNKNOWN_INTEGER.
        """
        return self.scanned(block, self if add else None)

    def scan_beside(self, bytes block, WordTable new not None):
        """As `scan`, but new words go to `new`, and their ids there follow this table's last."""
        return self.scanned(block, new)

    cdef scanned(self, bytes block, WordTable new):
        cdef Buffer text = Buffer()
        cdef const char* data = PyBytes_AsString(block)
        cdef Py_ssize_t total, size = len(block)
        result = np.empty(size + 1, np.int32)
        cdef int32_t[::1] ids = result
        with nogil:
            text.extend(data, size)
            total = self.scan_into(text, new, &ids[0])
        return result[:total]

    def absorb(self, WordTable other not None, const int32_t[::1] chosen=None):
        """Add the words of `other`, or the chosen ones, and return their ids in this table."""
        if other is self:
            raise ValueError("a table cannot absorb itself")
        cdef bint every = chosen is None
        result = np.empty(other.count if every else other.check(chosen), np.int32)
        cdef int32_t[::1] ids = result
        cdef const uint8_t* text
        cdef Py_ssize_t i, length
        cdef Token tokens[LOOKAHEAD]
        cdef Token* token
        with nogil:
            for i in range(ids.shape[0] + LOOKAHEAD):
                token = &tokens[i % LOOKAHEAD]
                if i >= LOOKAHEAD:
                    ids[i - LOOKAHEAD] = self.find(token, True)
                if i < ids.shape[0]:
                    text = other.spelling(i if every else chosen[i], &length)
                    set_listed(token, text, length)
                    prefetch(&self.slots[token.hash & self.mask])
        return result

    cdef Py_ssize_t check(self, const int32_t[::1] ids) except -1 nogil:
        """Returns how many they are."""
        cdef Py_ssize_t i
        for i in range(ids.shape[0]):
            if not 0 <= ids[i] < self.count:
                with gil:
                    raise IndexError(f"no word has the id {ids[i]}")
        return ids.shape[0]

    def hashes(self, const int32_t[::1] ids not None):
        """What `spelling_hashes` gives for these words."""
        result = np.empty(ids.shape[0], np.uint64)
        cdef uint64_t[::1] hashes = result
        cdef const uint8_t* text
        cdef Py_ssize_t i, length
        with nogil:
            for i in range(self.check(ids)):
                text = self.spelling(ids[i], &length)
                hashes[i] = spelling_hash(text, length)
        return result

    def sort(self, int32_t[::1] ids not None, const int64_t[::1] counts not None):
        """Put the ids in order of falling count, and then of spelling. `counts` go by id."""
        if counts.shape[0] != self.count:
            raise ValueError(f"{self.count} distinct words do not fit {counts.shape[0]} counts")
        cdef Buffer memory = Buffer()
        memory.reserve(ids.shape[0] * sizeof(Ranked))
        cdef Ranked* words = <Ranked*>memory.data
        cdef const uint8_t* text
        cdef Py_ssize_t i, length
        with nogil:
            for i in range(self.check(ids)):
                text = self.spelling(ids[i], &length)
                words[i] = ranked(ids[i], counts[ids[i]], text, length)
            qsort(words, ids.shape[0], sizeof(Ranked), compare_ranked)
            for i in range(ids.shape[0]):
                ids[i] = words[i].id

    def block(self, const int32_t[::1] ids not None):
        """A block of these words."""
        cdef Buffer block = Buffer()
        cdef const uint8_t* text
        cdef Py_ssize_t i, length
        with nogil:
            for i in range(self.check(ids)):
                text = self.spelling(ids[i], &length)
                block.mark(TOKEN_MARK)
                block.extend(text, length)
                block.mark(TOKEN_MARK)
        return block.take()

    cpdef word(self, Py_ssize_t id):
        if not 0 <= id < self.count:
            raise IndexError(f"no word has the id {id}")
        cdef Py_ssize_t length
        cdef const uint8_t* text = self.spelling(id, &length)
        if length and text[0] == INTEGER_MARK:
            return int(text[1:length])
        return PyUnicode_DecodeUTF8(<const char*>text, length, NULL)

    def words(self):
        cdef Py_ssize_t id
        return [self.word(id) for id in range(self.count)]
