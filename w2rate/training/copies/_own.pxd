from libc.stdint cimport int16_t, int32_t, int64_t

from ...kernels._kernels cimport Arena, Kernels


cdef struct Table:  # a table as one thread sees it
    float* shared
    int64_t floats  # of a row
    const int16_t* slots  # each row's place among the copies, or -1; NULL if there are none
    float* own
    int64_t own_floats


cdef class OwnRows:
    cdef Table table
    cdef Arena arena
    cdef const Kernels* kernels
    cdef int count, ranks
    cdef const int32_t* rows
    cdef const int32_t* starts
    cdef float* taken  # each copy as it was after its last exchange
    # A row of matrices is made valid again after an exchange.
    cdef void (*project)(float*, int) noexcept nogil
    cdef int size, directions
    cdef int64_t tick
    cdef float waited  # since that tick
    cdef char gap[128]  # keeps the fields above off a cache line of another thread's

    cdef void advance(self, int samples, float rate) noexcept nogil
    cdef void exchange_due(self) noexcept nogil
    cdef void exchange(self, int64_t slot) noexcept nogil


cdef inline float* row_at(const Table* table, int64_t row) noexcept nogil:
    if not table.slots:
        return table.shared + row * table.floats
    # Arithmetic, as a branch here would be a coin toss.
    cdef int64_t slot = table.slots[row], is_shared = slot >> 63
    cdef size_t own = <size_t>table.own + 4 * slot * table.floats
    cdef size_t shared = <size_t>(table.shared + row * table.floats)
    return <float*>(own ^ ((own ^ shared) & is_shared))


cdef inline int64_t row_of(const Table* table, const float* row) noexcept nogil:
    """-1 for a copy."""
    if <size_t>row - <size_t>table.own < <size_t>4 * table.own_floats:
        return -1
    return (row - table.shared) // table.floats
