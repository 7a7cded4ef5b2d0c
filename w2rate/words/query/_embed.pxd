from libc.stdint cimport int32_t, int64_t

from ...files._quantised cimport Reader


cdef void add_rows(
    double* sums, float* block, Reader table, const float* weights, const int32_t* words,
    int64_t count,
) noexcept nogil
