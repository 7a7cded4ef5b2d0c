# kernels/coding.h, as the extensions see it.
from libc.stdint cimport int32_t, uint8_t


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct Coding:
        int bits, squares
        Py_ssize_t stored, run_count
        const int32_t* runs
        const float* centres
        const float* steps

    ctypedef struct CodingKernels:
        void (*widen)(float*, const Coding*, const uint8_t*, float, uint8_t*) noexcept nogil
