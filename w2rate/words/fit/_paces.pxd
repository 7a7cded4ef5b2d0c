# The step that each use of a row takes. recipes.Pace explains the rule.
from libc.stdint cimport int32_t, uint64_t

from ...kernels._kernels cimport Arena, Rows, paced, prefetch_item, random_bits
from ...training.copies._own cimport Table, row_at


cdef enum:
    LOOK_AHEAD = 24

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


cdef inline void list_rows(
    Rows into, const int32_t* words, int start, int stop, Table table, Pace pace, float rate,
    uint64_t* state,
) noexcept nogil:
    """Each word's row and step. The words are followed by LOOK_AHEAD more that may be read."""
    cdef uint64_t random = state[0]
    cdef int k
    for k in range(start, stop):
        prefetch_item(pace.of + words[k + LOOK_AHEAD])
        if table.slots:
            prefetch_item(table.slots + words[k + LOOK_AHEAD])
        into.rows[k] = row_at(&table, words[k])
        into.steps[k] = step_of(pace, words[k], rate, &random)
    state[0] = random


cdef inline Rows take_rows(Arena arena, size_t room):
    return Rows(<float**>arena.take(sizeof(float*) * room), <float*>arena.take(4 * room), 0)
