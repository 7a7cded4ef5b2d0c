# A thread's own copies of a table's busiest rows, which model/fit/copies.py chooses.
#
# A row that all threads write is never in the cache of the one that needs it. So each thread
# trains a copy, and every few writes adds its change to the table and takes the others' changes.
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.string cimport memcmp, memcpy

from ...kernels._kernels cimport Arena, Kernels


cdef enum:
    TICK = 64  # samples

cdef struct Copies:
    float* table
    int64_t floats  # of a row
    int count
    const int8_t* slots  # each row's place among the copies, or -1
    const int32_t* rows
    const int32_t* periods  # the ticks between a copy's exchanges
    int32_t* waits
    float* own
    float* taken  # each copy as it was after its last exchange
    # A row of matrices is made valid again after an exchange.
    void (*project)(float*, int) noexcept nogil
    int size, directions


cdef inline bind_copies(Copies* copies, Arena arena, table, chosen):
    copies.table, copies.floats = <float*>arena.hold(table, "float32"), table[0].size
    if chosen is None:
        return
    copies.count, copies.slots = len(chosen.rows), <int8_t*>arena.hold(chosen.slots, "int8")
    copies.rows = <int32_t*>arena.hold(chosen.rows, "int32")
    copies.periods = <int32_t*>arena.hold(chosen.periods, "int32")
    copies.waits = <int32_t*>arena.take(4 * copies.count)
    copies.own = <float*>arena.take(4 * copies.count * copies.floats)
    copies.taken = <float*>arena.take(4 * copies.count * copies.floats)


cdef inline float* row_at(const Copies* copies, int64_t row) noexcept nogil:
    if not copies.count:
        return copies.table + row * copies.floats
    # Arithmetic, as a branch here would be a coin toss.
    cdef int64_t slot = copies.slots[row], is_shared = slot >> 63
    cdef size_t own = <size_t>copies.own + 4 * slot * copies.floats
    cdef size_t shared = <size_t>(copies.table + row * copies.floats)
    return <float*>(own ^ ((own ^ shared) & is_shared))


cdef inline void take_copies(Copies* copies) noexcept nogil:
    cdef int64_t k, floats = copies.floats
    for k in range(copies.count):
        memcpy(copies.own + k * floats, copies.table + copies.rows[k] * floats, 4 * floats)
        copies.waits[k] = copies.periods[k]
    if copies.count:
        memcpy(copies.taken, copies.own, 4 * copies.count * floats)


cdef inline void exchange(Copies* copies, const Kernels* kernels, bint all) noexcept nogil:
    """Call at each tick, and with `all` at a chunk's end."""
    cdef int64_t k, side, floats = copies.floats
    cdef float* terms[3]
    cdef float[3] weights = [1, -1, 1]
    for k in range(copies.count):
        copies.waits[k] -= 1
        if copies.waits[k] and not all:
            continue
        copies.waits[k] = copies.periods[k]
        terms[0], terms[1] = copies.own + k * floats, copies.taken + k * floats
        terms[2] = copies.table + copies.rows[k] * floats
        if memcmp(terms[0], terms[1], 4 * floats) == 0:  # there is nothing to hand over
            memcpy(terms[0], terms[2], 4 * floats)
        else:
            kernels.gather(terms[0], terms, weights, 3, floats)
            for side in range(copies.directions if copies.project else 0):
                copies.project(terms[0] + side * floats // copies.directions, copies.size)
            memcpy(terms[2], terms[0], 4 * floats)
        memcpy(terms[1], terms[0], 4 * floats)
