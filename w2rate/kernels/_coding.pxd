# kernels/coding.h, as the extensions see it.
from libc.stdint cimport int32_t, uint8_t


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct Coding:
        int bits, squares
        Py_ssize_t stored, run_count
        const int32_t* runs
        const float* centres
        const float* steps

    enum:
        DOT_ROWS
        DOT_BYTES

    Py_ssize_t dot_scratch(const Coding* coding)

    ctypedef struct CodingKernels:
        void (*widen)(float*, const Coding*, const uint8_t*, float, uint8_t*) noexcept nogil
        void (*dots)(
            float*, const Coding*, const uint8_t*, Py_ssize_t, Py_ssize_t, float*
        ) noexcept nogil
