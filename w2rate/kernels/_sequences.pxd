# kernels/sequences.h, as the extensions see it.
from libc.stdint cimport uint32_t, uint64_t


cdef extern from "kernels/kernels.h" nogil:
    enum:
        BOUNDARY
        FIRST_WORD
        BLOCK
        TILE_ROWS
        TARGET_SUM
        HABIT_SUM

    ctypedef struct Scanner:
        int size
        float* chains
        float* targets
        float* sums
        float* repeat
        float scale, tie, keep_rate, push_rate, target_rate, repeat_rate

    ctypedef struct Step:
        const float* keep
        const float* mask

    ctypedef struct Own:
        int count
        int* items
        float* counts

    ctypedef struct Block:
        int count
        const float* states
        const float** masks
        float* gradients
        const int* wanted
        int* wanted_slots
        uint64_t scored, wanted_repeats
        int slots
        int* drawn
        float* weights
        uint64_t* repeats
        float grains
        float luck[BLOCK]
        float* contexts
        float* turned
        float* directions
        float* logits
        uint32_t* slot_bits
        uint64_t* position_bits
        float* amounts
        float** rows
        int* stepped

    ctypedef struct Candidates:
        int count
        int* items
        float* weights
        float* wanted
        float* logits
        int picked
        int* picks
        float* errors

    ctypedef struct Pass:
        int inputs, hidden, outputs, count
        float* weights
        float* given
        float* answers
        const float** masks
        float* active
        float* back
        float* turned

    ctypedef struct Adam:
        Py_ssize_t count
        float* first
        float* second
        float* mean
        float rate, shrink, share

    ctypedef struct Strided:
        const float* at
        Py_ssize_t down, across

    ctypedef struct SequenceKernels:
        void (*multiply)(float*, Strided, const float*, int, int, Py_ssize_t) noexcept nogil
        void (*look_up)(const Scanner*, Step*, const int*, const float**, int) noexcept nogil
        void (*scan)(float*, const Step*, int, int) noexcept nogil
        float (*learn_block)(const Scanner*, const Block*) noexcept nogil
        void (*unscan)(float*, const Step*, int, int) noexcept nogil
        void (*update)(const Scanner*, int, const float*, const float*, const float*) noexcept nogil
        void (*project_chains)(float*, int) noexcept nogil
        double (*exponentiate)(float*, const float*, float, Py_ssize_t, float*) noexcept nogil
        void (*step_targets)(const Scanner*, const int*, const float*, int) noexcept nogil
        void (*score_habits)(
            float*, float*, const Own*, const float*, const float*, const float*
        ) noexcept nogil
        void (*score_candidates)(
            const Scanner*, Candidates*, const float*, const int*, int
        ) noexcept nogil
        void (*logarithms)(float*, Py_ssize_t) noexcept nogil
        float (*soften)(Candidates*, float, float) noexcept nogil
        void (*answer)(const Pass*) noexcept nogil
        void (*propagate)(const Pass*, float*) noexcept nogil
        void (*step_adam)(float*, const float*, const Adam*) noexcept nogil

    int scan_width(int size)
    float luck(uint64_t bits)
