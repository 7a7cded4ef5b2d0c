# Where a block's tokens begin and end. `_text.pyx` describes the marks.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr


cdef extern from *:
    """
    static inline uint64_t load_little_endian(const uint8_t *bytes) {
        uint64_t value;
        memcpy(&value, bytes, 8);
    #if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        value = __builtin_bswap64(value);
    #endif
        return value;
    }
    """
    uint64_t load_little_endian(const uint8_t* bytes) noexcept nogil
    int trailing_zeros "__builtin_ctzll"(uint64_t value) noexcept nogil


cdef enum:
    END_MARK = 0xFF
    TOKEN_MARK = 0xFE
    INTEGER_MARK = 0xFD
    END_ID = -1  # What an end mark becomes.


cdef inline int space_length(const uint8_t* at) noexcept nogil:
    """The length of the character here if `str.split` splits at it, else 0."""
    cdef uint32_t code
    if at[0] <= 0x20:
        return at[0] >= 0x1C or 0x09 <= at[0] <= 0x0D
    if at[0] == 0xC2:
        return 2 * (at[1] == 0x85 or at[1] == 0xA0)
    if 0xE1 <= at[0] <= 0xE3:
        code = (at[0] & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F
        return 3 * (
            0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
        )
    return 0


cdef inline const uint8_t* closing_mark(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef const void* found = memchr(at + 1, TOKEN_MARK, end - at - 1)
    return <const uint8_t*>found if found else end


cdef inline const uint8_t* token_end(const uint8_t* at, const uint8_t* end) noexcept nogil:
    cdef uint64_t eight, unusual
    while True:
        # The lowest bit that this sets marks the first byte that is not printable ASCII.
        eight = load_little_endian(at)
        unusual = ((eight - 0x2121212121212121ULL) | eight) & 0x8080808080808080ULL
        if unusual:
            break
        at += 8
    at += trailing_zeros(unusual) >> 3
    while at[0] != 0x20 and at < end and at[0] < TOKEN_MARK and not space_length(at):
        at += 1
    return at
