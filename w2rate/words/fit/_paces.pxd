# The step that each use of a row takes. recipes.Pace explains the rule.
from libc.stdint cimport int32_t, uint64_t

from ...kernels._kernels cimport Arena, Rows, paced, random_bits


cdef struct Pace:
    const float* of
    float least


cdef inline Pace bind_pace(Arena arena, paces, float least):
    return Pace(<float*>arena.hold(paces, "float32"), least)


cdef inline float step_of(Pace pace, int word, float rate, uint64_t* random) noexcept nogil:
    if pace.least == 0:
        return pace.of[word] * rate
    cdef float luck = <int32_t>(random_bits(random) >> 40) * <float>(1.0 / (1 << 24))
    return paced(pace.of[word], pace.least, luck) * rate


cdef inline Rows take_rows(Arena arena, size_t room):
    return Rows(<float**>arena.take(sizeof(float*) * room), <float*>arena.take(4 * room), 0)
