from ...kernels._kernels cimport Arena
from ._chains cimport Chains
from ._users cimport User


cdef class Forecaster:
    cdef Arena arena
    cdef Chains chains
    cdef readonly int inputs
    cdef readonly bint is_fitted
    cdef int hidden_size, outputs, bins
    cdef const double* marks
    cdef const double[:, ::1] knots
    cdef double longest_gap, tail
    cdef float* first
    cdef float* second
    cdef float* features
    cdef float* hidden
    cdef float* out
    cdef float* scratch
    cdef float* weights
    cdef float** rows

    cdef void describe(self, float* out, const User* user, double time) noexcept nogil
    cdef const float* forecast(self, const User* user, double time) noexcept nogil
    cdef void layer(
        self, float* out, const float* inputs, int count, float* table, int width
    ) noexcept nogil
    cdef void judge_gap(self, float* out, double gap) noexcept
    cdef double beyond(self, int at, double gap) noexcept
