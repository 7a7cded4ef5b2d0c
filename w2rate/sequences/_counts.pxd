# A counted table's key is a context in the high 32 bits, and the token that followed in the low.
from libc.stdint cimport uint32_t, uint64_t

from ..kernels._kernels cimport random_bits
from ..kernels._sequences cimport BOUNDARY


cdef inline uint32_t gram_context(const int* last, int length) noexcept nogil:
    """The last token, or a hash of the last two. Two boundaries stand before a sequence."""
    if length == 1:
        return last[0]
    cdef uint64_t both = <uint64_t>(BOUNDARY if last[0] == BOUNDARY else last[-1]) << 32 | last[0]
    return random_bits(&both) >> 32
