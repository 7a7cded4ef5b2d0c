# The C kernels, as the extensions see them. kernels/kernels.h describes each.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ._coding cimport CodingKernels
from ._queries cimport QueryKernels
from ._sequences cimport SequenceKernels


cdef extern from "kernels/kernels.h" nogil:
    enum:
        ROW_FLOATS
        RECORD_ROWS
        GROUP
        CACHED_WORDS
        SET
        BATCH
        LIST_SLACK
        BIFOP_SIZE

    ctypedef struct Rows:
        float** rows
        float* steps
        int count

    ctypedef struct Bag:
        int size
        bint learns
        const float* mask
        float centring
        const float* ones

    ctypedef struct Columns:
        int first
        int last
        float* context
        float* gradient
        float* logits
        const float* origin
        const float* rates
        float* sink
        Rows* soon
        int width

    ctypedef struct Batch:
        int first, count, start, stop
        int* starts
        int* stops
        bint is_damped
        float* dampings

    ctypedef struct Samples:
        Bag bag
        Rows words, targets, negatives
        int width, reach, ring
        float* contexts
        float* sums
        float* differences
        const float* origin
        const float* rates
        float* sink
        float* zeros
        const int32_t* places
        const int32_t* tokens
        int boundary
        Rows links
        const float* far_steps

    ctypedef struct Composition:
        const char* name
        void (*compose)(float*, float*, float**, int, int) noexcept nogil
        void (*learn)(const float*, float*, float**, const float*, int, int) noexcept nogil
        void (*project)(float*, int) noexcept nogil

    ctypedef struct Kernels:
        const char* name
        void (*gather)(float*, float**, const float*, int, int) noexcept nogil
        void (*scatter)(float**, const float*, int, const float*, int) noexcept nogil
        void (*spread)(const Rows*, float*, const Bag*) noexcept nogil
        float (*score)(const Rows*, const float*, const Columns*) noexcept nogil
        float (*step_bag)(
            const Rows*, const Rows*, const float*, const Columns*, const Bag*
        ) noexcept nogil
        float (*step_batch)(const Batch*, const Samples*) noexcept nogil
        void (*tally)(float*, float*, const float*, const float*, float**, int, int) noexcept nogil
        const Composition* compositions
        float (*fit_pair)(float*, float*, const float*, float, float, int) noexcept nogil
        const SequenceKernels* sequences
        const QueryKernels* queries
        const CodingKernels* coding

    int padded(int size)
    float paced(float own, float least, float luck)
    void prefetch_item(const void* item)
    void prefetch_for_later(const float* row, Py_ssize_t size)
    void prefetch_row(const float* row, Py_ssize_t size)


cdef struct ChainShape:  # a model's matrix part; Layout.chain_shape describes it
    int composition  # its place in Kernels.compositions
    int size, directions
    int boundary  # 1 if the chain reads the boundary token at a sentence's edge
    int start  # its first column in a target row
    int64_t matrix_floats


cdef const Kernels* active() noexcept nogil
cdef unsigned enter_fast_floats() noexcept nogil
cdef void leave_fast_floats(unsigned saved) noexcept nogil


# Zeroed, aligned memory that lives as long as its owner and shares no cache line with another's.
cdef class Arena:
    cdef list blocks
    cdef void* take(self, size_t size) except NULL
    cdef void* hold(self, array, dtype) except? NULL


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    # SplitMix64: any seed is a good one, so each chunk can start its own stream.
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline uint32_t below(uint32_t bits, uint32_t limit) noexcept nogil:
    return (<uint64_t>bits * limit) >> 32
