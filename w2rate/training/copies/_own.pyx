"""One thread's view of a table: its own copies of some rows, and the shared rest."""

cimport cython
from libc.string cimport memcmp, memcpy

from ...kernels._kernels cimport ChainShape, active, prefetch_for_later

import numpy as np

cdef enum:
    TICK = 32

SAMPLES_A_TICK = TICK  # at rate 1
# A lower rate moves rows less, so ticks come less often, down to this share.
cdef float SLOWEST = 1.0 / 3, FASTEST = 8


@cython.final
cdef class OwnRows:
    """It trusts `chosen`, a Choice or None. `chain_shape` is that of `take_changes`."""

    def __init__(self, table, chosen=None, chain_shape=None):
        cdef Arena arena = Arena()
        cdef ChainShape shape
        self.arena, self.kernels = arena, active()
        self.table.shared, self.table.floats = <float*>arena.hold(table, np.float32), table[0].size
        if chosen is None:
            return
        self.count, self.ranks = len(chosen.rows), len(chosen.starts) - 1
        self.table.slots = <int16_t*>arena.hold(chosen.slots, np.int16)
        self.rows = <int32_t*>arena.hold(chosen.rows, np.int32)
        self.starts = <int32_t*>arena.hold(chosen.starts, np.int32)
        self.table.own_floats = self.count * self.table.floats
        self.table.own = <float*>arena.take(4 * self.table.own_floats)
        self.taken = <float*>arena.take(4 * self.table.own_floats)
        if chain_shape is not None:
            shape = chain_shape
            self.project = self.kernels.compositions[shape.composition].project
            self.size, self.directions = shape.size, shape.directions

    def take(self, int64_t tick):
        """Copy the rows. Threads start at different ticks, so that they seldom meet at a row."""
        cdef int64_t slot, floats = self.table.floats
        cdef float* own
        self.tick = tick
        with nogil:
            for slot in range(self.count):
                own = self.table.own + slot * floats
                memcpy(own, self.table.shared + self.rows[slot] * floats, 4 * floats)
                memcpy(self.taken + slot * floats, own, 4 * floats)

    def hand_over(self, int64_t part=0, int64_t parts=1):
        """Exchange every copy in one of so many parts."""
        cdef int64_t slot
        if not 0 <= part < parts:
            raise IndexError(f"there is no part {part} of {parts}")
        with nogil:
            for slot in range(self.count * part // parts, self.count * (part + 1) // parts):
                self.exchange(slot)

    cdef void advance(self, int samples, float rate) noexcept nogil:
        """Make the exchanges that fall due after so many samples."""
        if not self.count:
            return
        self.waited += samples * min(max(rate, SLOWEST), FASTEST)
        while self.waited >= TICK:
            self.waited -= TICK
            self.exchange_due()

    cdef void exchange_due(self) noexcept nogil:
        cdef int64_t rank, k, start, count, phase, later, floats = self.table.floats
        self.tick += 1
        for rank in range(self.ranks):
            start, phase = self.starts[rank], self.tick & ((1LL << rank) - 1)
            count = self.starts[rank + 1] - start
            for k in range(phase * count >> rank, (phase + 1) * count >> rank):
                later = start + (k + 1 if k + 1 < count else 0)
                prefetch_for_later(self.table.shared + self.rows[later] * floats, floats)
                prefetch_for_later(self.table.own + later * floats, floats)
                prefetch_for_later(self.taken + later * floats, floats)
                self.exchange(start + k)

    cdef void exchange(self, int64_t slot) noexcept nogil:
        """Add this thread's change to the shared row, and take the others'."""
        cdef int64_t side, floats = self.table.floats
        cdef float* own = self.table.own + slot * floats
        cdef float* taken = self.taken + slot * floats
        cdef float* shared = self.table.shared + self.rows[slot] * floats
        cdef float* terms[3]
        cdef float[3] weights = [1, -1, 1]
        if memcmp(own, taken, 4 * floats) == 0:  # there is nothing to hand over
            memcpy(own, shared, 4 * floats)
        else:
            terms[0], terms[1], terms[2] = own, taken, shared
            self.kernels.gather(own, terms, weights, 3, floats)
            for side in range(self.directions if self.project else 0):
                self.project(own + side * floats // self.directions, self.size)
            memcpy(shared, own, 4 * floats)
        memcpy(taken, own, 4 * floats)
