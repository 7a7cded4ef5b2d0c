# The few best of many scores, which are padded with very low numbers.
from libc.stdint cimport int64_t

from ..kernels._kernels cimport ROW_FLOATS
from ..kernels._sequences cimport FIRST_WORD


cdef inline bint is_worse(const float* scores, int one, int other) noexcept nogil:
    return scores[one] < scores[other] or (scores[one] == scores[other] and one > other)


cdef inline void sink(const float* scores, int* heap, int size, int place) noexcept nogil:
    """Restore a heap that has its worst token on top."""
    cdef int64_t child = 2 * <int64_t>place + 1
    while child < size:
        child += child + 1 < size and is_worse(scores, heap[child + 1], heap[child])
        if not is_worse(scores, heap[child], heap[place]):
            return
        heap[place], heap[child] = heap[child], heap[place]
        place, child = child, 2 * child + 1


cdef inline void find_best(const float* scores, int count, int* best, int wanted) noexcept nogil:
    """The `wanted` words with the greatest scores, best first, and the first of equals."""
    cdef int k
    for k in range(wanted):
        best[k] = FIRST_WORD + k
    for k in range(wanted // 2, -1, -1):
        sink(scores, best, wanted, k)
    cdef float least = scores[best[0]]
    cdef int line, start, above
    for line in range((count + ROW_FLOATS - 1) // ROW_FLOATS):
        start, above = line * ROW_FLOATS, 0
        for k in range(ROW_FLOATS):  # with no branch, this is done in SIMD
            above += (scores + start)[k] > least
        if not above:
            continue
        for k in range(max(start, FIRST_WORD + wanted), min(start + ROW_FLOATS, count)):
            if scores[k] > least:
                best[0] = k
                sink(scores, best, wanted, 0)
                least = scores[best[0]]
    for k in range(wanted - 1, 0, -1):
        best[0], best[k] = best[k], best[0]
        sink(scores, best, k, 0)
