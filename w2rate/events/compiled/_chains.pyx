"""What one basket, and the time before it, do to a user. Training and tracking both use it.

A time of NaN is one that is not known. `fades` is a row for the state, then one for own counts.
"""

cimport cython
from libc.math cimport floor, isnan
from libc.string cimport memset

from ...kernels._kernels cimport ROW_FLOATS, Arena, active
from ...kernels._sequences cimport Own, scan_width

import numpy as np

MOST_OWN_ITEMS = MOST_OWN


@cython.final
cdef class Chains:
    """A view of the weights, whose shapes it trusts."""

    def __init__(self, weights, constants):
        cdef Arena arena = Arena()
        self.arena, self.kernels = arena, active()
        self.size, self.width = weights.size, scan_width(weights.size)
        self.scanner.size, self.scanner.scale = weights.size, constants.scale
        self.scanner.chains = <float*>arena.hold(weights.chains, np.float32)
        self.scanner.targets = <float*>arena.hold(weights.targets, np.float32)
        self.habits = <float*>arena.hold(weights.habits, np.float32)
        self.shared_habits = <float*>arena.hold(weights.shared_habits, np.float32)
        self.clock = <float*>arena.hold(weights.clock, np.float32)
        self.exponents = <float*>arena.hold(-constants.fade_rates(self.size), np.float32)
        self.per_basket = <float*>arena.hold(constants.basket_fades(), np.float32)
        self.ones = <float*>arena.hold(np.ones(self.width + ROW_FLOATS, np.float32), np.float32)
        self.day, self.uses_hours = constants.day, constants.uses_hours
        self.kinds, self.most_own = constants.kinds, min(constants.most_own, MOST_OWN)

    cdef void fade(self, float* fades, double gap) noexcept nogil:
        """exp(-rate * gap). Some rates are 0, so the kernel subtracts nothing."""
        cdef float top
        gap = 0 if isnan(gap) else min(gap, 1e30)
        self.kernels.sequences.exponentiate(
            fades, self.exponents, gap, self.width + ROW_FLOATS, &top
        )

    cdef void mix(
        self, float* keep, const int* items, int count, const float* fades
    ) noexcept nogil:
        """The keep and push of a gap and then a basket, whose rate matrix is its items' mean."""
        cdef float share = 1.0 / count
        cdef float* row
        cdef int k
        memset(keep, 0, 8 * self.width)
        for k in range(count):
            row = self.scanner.chains + 2 * self.width * <Py_ssize_t>items[k]
            self.kernels.scatter(&keep, &share, 1, row, 2 * self.width)
        for k in range(self.width):
            keep[k] *= fades[k]

    cdef void hour_and_weekday(self, int* rows, double time) noexcept nogil:
        cdef double days = floor(time / self.day)
        rows[0] = max(min(<int>(24 * (time / self.day - days)), 23), 0)
        rows[1] = WEEKDAYS + max(min(<int>(days - 7 * floor(days / 7)), 6), 0)

    cdef int clock_rows(self, int* rows, double time) noexcept nogil:
        """The rows of the clock table that a moment adds to the context, and their number."""
        if isnan(time):
            rows[0] = UNKNOWN_TIME
            return 1
        if not self.uses_hours:
            return 0
        self.hour_and_weekday(rows, time)
        return 2

    cdef void context(
        self, float* out, const float* state, const float* fades, const float* mask, double time
    ) noexcept nogil:
        """What targets multiply."""
        cdef int rows[2]
        cdef int k, width = self.width
        cdef float scale = self.scanner.scale
        for k in range(width):
            out[k] = scale * mask[k] * fades[k] * state[k]
        for k in range(self.clock_rows(rows, time)):
            self.kernels.scatter(&out, self.ones, 1, self.clock + rows[k] * width, width)
        out[self.size] = 1

    cdef void age(self, Own* own, const float* fades) noexcept nogil:
        """Fade the counts by a gap and by one basket."""
        cdef float factors[ROW_FLOATS]
        cdef float* counts = own.counts
        cdef Py_ssize_t k, j
        for j in range(ROW_FLOATS):
            factors[j] = fades[self.width + j] * self.per_basket[j]
        for k in range(own.count):
            for j in range(ROW_FLOATS):
                counts[k * ROW_FLOATS + j] *= factors[j]
