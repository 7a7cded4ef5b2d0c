# kernels/queries.h, as the extensions see it.
from libc.stdint cimport int8_t, int16_t, uint8_t, uint32_t


cdef extern from "kernels/kernels.h" nogil:
    enum:
        SKETCH_ROWS
        SKETCH_HEAD
        SKETCH_RATIO

    ctypedef struct Probe:
        const int8_t* levels
        const int16_t* pairs
        int lines
        float base, unit, middle, reach

    ctypedef struct QueryKernels:
        void (*dots)(float*, const float*, float**, int, int) noexcept nogil
        void (*sketch_row)(uint32_t*, const float*, const float*, int, uint8_t*) noexcept nogil
        void (*ceilings)(float*, const uint32_t*, Py_ssize_t, const Probe*) noexcept nogil
