"""Rows in 4 bits a number, which bound their products with any query. See kernels/queries.h."""

cimport cython
from libc.math cimport fabs, isfinite, rint, sqrt
from libc.stdint cimport INT32_MAX, int8_t, int16_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ..kernels._kernels cimport active, padded
from ..kernels._queries cimport SKETCH_HEAD, SKETCH_RATIO, SKETCH_ROWS, Probe

import numpy as np

from ..util.resources import aligned_zeros


@cython.final
cdef class Sketch:
    """Of rows that are no longer than 1. Once it is filled, threads may share it."""

    cdef uint32_t[:, ::1] blocks
    cdef float[::1] centre
    cdef Py_ssize_t count
    cdef int size, lines

    def __init__(self, Py_ssize_t count, centre):
        """Any `centre` is right, and the rows' mean gives the tightest bounds."""
        self.count, self.size, self.lines = count, len(centre), (len(centre) + 7) // 8
        shape = count // SKETCH_ROWS + 1, (SKETCH_HEAD + self.lines) * SKETCH_ROWS
        self.blocks = aligned_zeros(shape, np.uint32)
        self.centre = np.pad(np.asarray(centre, np.float32), (0, padded(self.size) - self.size))

    def fill(self, Py_ssize_t first, const float[:, ::1] rows):
        """Enter the rows from `first` on. Returns whether all of their numbers are finite."""
        if rows.shape[1] != self.size or not 0 <= first <= self.count - rows.shape[0]:
            raise ValueError("the rows do not fit the sketch")
        cdef float[::1] row = np.zeros(padded(self.size), np.float32)
        cdef uint8_t[::1] codes = np.zeros(padded(self.size), np.uint8)
        cdef uint32_t* words
        cdef Py_ssize_t at
        cdef float error, errors = 0
        with nogil:
            for at in range(first, first + rows.shape[0]):
                memcpy(&row[0], &rows[at - first, 0], self.size * sizeof(float))
                words = &self.blocks[at // SKETCH_ROWS, at % SKETCH_ROWS]
                active().queries.sketch_row(words, &row[0], &self.centre[0], self.size, &codes[0])
                memcpy(&error, words + SKETCH_ROWS, sizeof(float))
                errors += error
        return isfinite(errors)

    def ceilings(self, const float[::1] query, Py_ssize_t start, Py_ssize_t stop):
        """For each of these rows, a number that its product with `query` cannot exceed, however
        that is rounded in float32."""
        if query.shape[0] != self.size or not 0 <= start <= stop <= self.count:
            raise ValueError("the query or the rows do not fit the sketch")
        cdef Py_ssize_t first = start // SKETCH_ROWS, count = stop // SKETCH_ROWS + 1 - first
        ceilings = np.empty(count * SKETCH_ROWS, np.float32)
        cdef float[::1] out = ceilings
        cdef int16_t[::1] room = np.zeros(12 * self.lines, np.int16)
        cdef Probe probe = self.probe(&query[0], &room[0], <int8_t*>&room[8 * self.lines])
        with nogil:
            active().queries.ceilings(&out[0], &self.blocks[first, 0], count, &probe)
        return ceilings[start - first * SKETCH_ROWS : stop - first * SKETCH_ROWS]

    cdef Probe probe(self, const float* query, int16_t* pairs, int8_t* levels) noexcept:
        """Let a row be centre + held + missed, and the query rounded + lost. Their product is
        query . centre + rounded . held + query . missed + lost . held, and the last two are bounded
        by the products of their lengths."""
        cdef double peak = 1e-30, square = 0, lost = 0, centred = 0, total = 0, value
        cdef int j
        for j in range(self.size):
            peak = max(peak, fabs(query[j]))
        cdef float unit = peak / min(127, INT32_MAX // 15 // self.size)  # so that no sum overflows
        for j in range(self.size):
            value = query[j]
            levels[j] = <int8_t>rint(value / unit)
            pairs[(j & ~7) + (j & 1) * 4 + (j & 7) // 2] = levels[j]
            square += value * value
            lost += (value - <double>unit * levels[j]) ** 2
            centred += value * self.centre[j]
            total += levels[j]
        cdef double rounding = sqrt(square) * (self.size + 64) / 2.0 ** 22
        cdef double reach = sqrt(square) + <int>SKETCH_RATIO * sqrt(lost)
        return Probe(levels, pairs, self.lines, centred + rounding, unit, 7.5 * total, reach)
