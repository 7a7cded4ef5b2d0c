# The order of a vocabulary: by falling count, and then by spelling.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

from ._scanning cimport INTEGER_MARK


cdef struct Ranked:
    int64_t count
    uint64_t head  # The first 8 bytes, which settle most ties with no trip to `text`.
    const uint8_t* text
    int32_t length
    int32_t id


cdef inline Ranked ranked(int32_t id, int64_t count, const uint8_t* text,
                          Py_ssize_t length) noexcept nogil:
    cdef uint64_t head = 0
    cdef int i
    if length and text[0] == INTEGER_MARK:
        text, length = text + 1, length - 1
    for i in range(8):
        head = head << 8 | (text[i] if i < length else 0)
    return Ranked(count, head, text, length, id)


cdef inline int compare_ranked(const void* first, const void* second) noexcept nogil:
    """UTF-8's bytes sort as its characters do."""
    cdef const Ranked* a = <const Ranked*>first
    cdef const Ranked* b = <const Ranked*>second
    if a.count != b.count:
        return -1 if a.count > b.count else 1
    if a.head != b.head:
        return -1 if a.head < b.head else 1
    return memcmp(a.text, b.text, min(a.length, b.length)) or a.length - b.length or a.id - b.id
