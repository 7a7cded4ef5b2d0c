"""The passes over a block other than its scan, and those over its ids. None holds the GIL."""

import numpy as np

from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memchr

from ._scanning cimport END_ID, END_MARK, INTEGER_MARK, closing_mark, load_little_endian


def mark_lines(bytes text):
    """Return the text with an end mark for each LF, and their number."""
    cdef Py_ssize_t i, size = len(text), lines = 0
    block = PyBytes_FromStringAndSize(NULL, size)
    cdef const uint8_t* source = <const uint8_t*>PyBytes_AsString(text)
    cdef uint8_t* target = <uint8_t*>PyBytes_AsString(block)
    with nogil:
        for i in range(size):
            target[i] = END_MARK if source[i] == 0x0A else source[i]
            lines += source[i] == 0x0A
    return block, lines


cdef inline int character_length(const uint8_t* at) noexcept nogil:
    """Of one that is not ASCII, or 0 if Python would not decode it. It reads no further than the
    first wrong byte, which the zero after a bytes object is."""
    if at[0] < 0xC2 or at[0] > 0xF4:
        return 0
    # These limits rule out needlessly long forms, surrogates, and all past U+10FFFF.
    cdef uint8_t least = 0xA0 if at[0] == 0xE0 else 0x90 if at[0] == 0xF0 else 0x80
    cdef uint8_t most = 0x9F if at[0] == 0xED else 0x8F if at[0] == 0xF4 else 0xBF
    if not least <= at[1] <= most:
        return 0
    cdef int i, length = 2 + (at[0] >= 0xE0) + (at[0] >= 0xF0)
    for i in range(2, length):
        if at[i] & 0xC0 != 0x80:
            return 0
    return length


cdef bint is_text(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef int length = 1
    cdef uint64_t high_bits = 0x8080808080808080ULL
    if memchr(at, 0, end - at):
        return False
    while at < end and length:
        if at[0] >= 0x80:
            length = character_length(at)
            at += length
        elif end - at >= 16 and not (
            (load_little_endian(at) | load_little_endian(at + 8)) & high_bits
        ):
            at += 16
        else:
            at += 1
    return length != 0


def marked_text(bytes text):
    """The block of UTF-8 in which LF, CRLF or CR ends a line. None if it has a NUL or bad bytes."""
    cdef Py_ssize_t i, size = len(text)
    block = PyBytes_FromStringAndSize(NULL, size)
    cdef const uint8_t* source = <const uint8_t*>PyBytes_AsString(text)
    cdef uint8_t* target = <uint8_t*>PyBytes_AsString(block)
    cdef uint8_t byte, at_return
    cdef bint sound
    with nogil:
        sound = is_text(source, source + size)
        for i in range(size):
            byte, at_return = source[i], 0x20 if source[i + 1] == 0x0A else END_MARK
            byte = END_MARK if byte == 0x0A else byte
            target[i] = at_return if byte == 0x0D else byte
    return block if sound else None


def ending_checksums(bytes block):
    """zlib's CRC-32 of the last two characters of each word of a `WordTable.block`."""
    cdef const uint8_t* at = <const uint8_t*>PyBytes_AsString(block)
    cdef const uint8_t* end = at + len(block)
    cdef const uint8_t* stop
    cdef const uint8_t* byte
    result = np.empty(len(block) // 2, np.uint32)
    cdef uint32_t[::1] checksums = result
    cdef uint32_t checksum
    cdef Py_ssize_t count = 0
    cdef int letters, _bit
    with nogil:
        while at + 1 < end:
            byte = stop = closing_mark(at, end)
            letters, checksum = 0, 0xFFFFFFFFU
            while letters < 2 and (byte - 1)[0] < INTEGER_MARK and byte > at + 1:
                byte -= 1
                letters += byte[0] & 0xC0 != 0x80
            while byte < stop:
                checksum ^= byte[0]
                byte += 1
                for _bit in range(8):
                    checksum = checksum >> 1 ^ (checksum & 1) * 0xEDB88320U
            checksums[count] = ~checksum
            at, count = stop + 1, count + 1
    return result[:count]


def close_up(int32_t[::1] ids):
    """Drop each END that follows another. Returns how many ids stay."""
    cdef Py_ssize_t i, kept = 0
    cdef int32_t id, before = 0
    with nogil:
        for i in range(ids.shape[0]):
            id = ids[kept] = ids[i]
            kept += (id & before) != END_ID
            before = id
    return kept


def renumber(int32_t[::1] ids, const int32_t[::1] new_ids, int32_t first=0):
    """Replace each id from `first` on by `new_ids[id - first]`."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            if ids[i] >= first:
                ids[i] = new_ids[ids[i] - first]


def tally(const int32_t[::1] ids, uint16_t[::1] counts):
    """Count each id at `counts[id + 1]`, and so END first. Returns a list with a count's place for
    each time that it wrapped round to 0."""
    cdef Py_ssize_t i, place
    wrapped = []
    with nogil:
        for i in range(ids.shape[0]):
            place = <Py_ssize_t>ids[i] + 1
            counts[place] += 1
            if counts[place] == 0:
                with gil:
                    wrapped.append(place)
    return wrapped
