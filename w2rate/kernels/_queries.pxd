# kernels/queries.h, as the extensions see it.


cdef extern from "kernels/kernels.h" nogil:
    ctypedef struct QueryKernels:
        void (*dots)(float*, const float*, float**, int, int) noexcept nogil
