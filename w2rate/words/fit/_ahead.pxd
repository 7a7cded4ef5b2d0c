# The matrices that later samples need, fetched from memory a portion at a time.
#
# A core can await only so many cache lines, and stalls at a prefetch past them. So the hot loop
# asks for one portion before each of its kernels, whose arithmetic then hides the wait.
from libc.stdint cimport int64_t

from ...kernels._kernels cimport ROW_FLOATS, prefetch_for_later


cdef enum:
    WAITING = 64  # a power of two
    PORTION_LINES = 18

cdef struct Ahead:
    const float* matrices[WAITING]
    unsigned listed, fetched, due  # counts of matrices
    int64_t matrix_floats, portion, done  # in floats; `done` is of the matrix being fetched


cdef inline void start_ahead(Ahead* ahead, int64_t matrix_floats) noexcept nogil:
    cdef int64_t lines = matrix_floats // ROW_FLOATS
    cdef int64_t portions = max((lines + PORTION_LINES - 1) // PORTION_LINES, 1)
    ahead.listed = ahead.fetched = ahead.due = ahead.done = 0
    ahead.matrix_floats = matrix_floats
    ahead.portion = (lines + portions - 1) // portions * ROW_FLOATS


cdef inline void fetch_portion(Ahead* ahead) noexcept nogil:
    if ahead.fetched == ahead.listed:
        return
    cdef int64_t floats = min(ahead.portion, ahead.matrix_floats - ahead.done)
    prefetch_for_later(ahead.matrices[ahead.fetched & (WAITING - 1)] + ahead.done, floats)
    ahead.done += floats
    if ahead.done == ahead.matrix_floats:
        ahead.fetched, ahead.done = ahead.fetched + 1, 0


cdef inline void catch_up(Ahead* ahead) noexcept nogil:
    """Call once a sample. What was listed two samples ago is about to be used."""
    while ahead.fetched < ahead.due:
        fetch_portion(ahead)
    ahead.due = ahead.listed


cdef inline void want(Ahead* ahead, const float* matrix, bint wanted) noexcept nogil:
    # Always write, then advance by 0 or 1: a branch here would be a coin toss.
    ahead.matrices[ahead.listed & (WAITING - 1)] = matrix
    ahead.listed += wanted & (ahead.listed - ahead.fetched < WAITING - 1)
