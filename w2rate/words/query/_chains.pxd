cimport cython
from libc.stdint cimport int32_t, int64_t

from ...files._quantised cimport Reader
from ...kernels._kernels cimport Arena, ChainShape, Composition, Kernels


cdef enum:
    BLOCK = 16  # words that are read in one call of the kernel


@cython.final
cdef class Chains:
    cdef Arena arena
    cdef const Kernels* kernels
    cdef Composition composition
    cdef ChainShape shape
    cdef Reader matrices  # a row for each direction
    cdef const int32_t* matrix_rows
    cdef Reader targets  # or None
    cdef const float* first_record
    cdef int width, stride
    cdef int words  # and so the id of the boundary token
    cdef float* walk
    cdef float* state
    cdef float* sums
    cdef float* links[BLOCK]
    cdef float* target_rows[BLOCK]

    cdef int64_t matrix_row(self, int word) noexcept nogil
    cdef float* matrix(self, int word, int side, int slot) noexcept nogil
    cdef void expect(self, int word) noexcept nogil
    cdef void restart(self, int side, bint from_boundary) noexcept nogil
    cdef int advance(self, const int32_t* words, int64_t left, int side) noexcept nogil
    cdef void carry(self, int count) noexcept nogil
    cdef void read(self, const int32_t* words, int64_t count, int side) noexcept nogil
    cdef void add_state(self, float* total) noexcept nogil
    cdef void pool(
        self, double* pooled, float* fits, const int32_t* words, int64_t count
    ) noexcept nogil
    cdef void add_window(
        self, float* context, const int32_t* words, int64_t count, int64_t place, int window,
        bint split,
    ) noexcept nogil
