cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..kernels._kernels cimport Arena


@cython.final
cdef class Lister:
    cdef Arena arena
    cdef int32_t* slots
    cdef const int32_t* numbers
    cdef const float* idf
    cdef uint32_t buckets
    cdef readonly bint bigrams, merges
    cdef readonly int min_n, max_n
    cdef readonly int32_t free_row
    cdef float missing_idf
    # Scratch, for a document of up to `capacity` features.
    cdef readonly Py_ssize_t capacity
    cdef uint32_t* characters
    cdef int32_t* places

    cdef Py_ssize_t most(self, Py_ssize_t words, Py_ssize_t size) noexcept nogil
    cdef void look_up(self, int32_t* rows, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t list_words(self, const int32_t*, Py_ssize_t, int32_t*) noexcept nogil
    cdef Py_ssize_t list_ngrams(self, const uint8_t*, const uint8_t*, int32_t*) noexcept nogil
    cdef Py_ssize_t merge(self, int32_t* rows, float* counts, Py_ssize_t count) noexcept nogil
    cdef void list_one(
        self, const int32_t*, Py_ssize_t, const uint8_t*, const uint8_t*, int32_t*, float*, int64_t*
    ) noexcept nogil
    cdef void weigh_one(self, const int32_t*, float*, const int64_t*) noexcept nogil
