"""Reads the rows of a table as floats, be it float32 or quantised as quantised.py describes."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free

from ..kernels._kernels cimport active

import math

import numpy as np

cdef enum:
    SLACK = 8  # unpacking writes every code of a plane's bytes, and so up to 7 too many

# What a row's scale byte stands for: eighths of an octave below 1, and then 0.
ROW_SCALES = np.append(0, 2 ** (np.arange(-254, 1) / 8)).astype(np.float32)
cdef float[256] row_scales = ROW_SCALES.tolist()


@cython.final
cdef class Reader:
    """It trusts the shapes that `Quantised` has checked."""

    def __init__(self, table, int slots=0, first=0, last=None):
        """`slots` rows can be held at once. Columns outside `first` to `last` may be left 0."""
        cdef Arena arena = Arena()
        self.arena = arena
        self.rows, self.width = len(table), math.prod(table.shape[1:])
        if isinstance(table, np.ndarray):
            self.floats = <float*>arena.hold(table, np.float32)
            return
        runs = table.runs
        if first or last is not None:
            runs = runs[(runs[:, 0] + runs[:, 2] > first) & (runs[:, 0] < (last or self.width))]
        cdef const float* columns = <float*>arena.hold(table.columns, np.float32)
        self.coding = Coding(table.bits, table.squares, table.stored, len(runs),
                             <int32_t*>arena.hold(runs, np.int32), columns, columns + self.width)
        self.codes = <uint8_t*>arena.hold(table.codes, np.uint8)
        self.scales = <uint8_t*>arena.hold(table.scales, np.uint8)
        self.kernels, self.row_bytes = active(), table.codes.shape[1]
        if slots:
            self.slots = <float*>arena.take(4 * slots * self.width + self.coding.stored + SLACK)
            self.unpacked = <uint8_t*>(self.slots + slots * self.width)

    cdef float* widen(self, int64_t row, float* out, uint8_t* unpacked) noexcept nogil:
        """Columns that are not stored are not written."""
        cdef const uint8_t* codes = self.codes + row * self.row_bytes
        self.kernels.coding.widen(out, &self.coding, codes, row_scales[self.scales[row]], unpacked)
        return out

    def take(self, const int64_t[::1] rows, float[:, ::1] out):
        """Widen rows of a quantised table into zeros, or over earlier rows, on any thread."""
        cdef Py_ssize_t k
        if self.codes == NULL or (out.shape[0], out.shape[1]) != (rows.shape[0], self.width):
            raise ValueError("the rows do not fit the table")
        for k in range(rows.shape[0]):
            if not -self.rows <= rows[k] < self.rows:
                raise IndexError(f"there is no row {rows[k]} among {self.rows}")
        cdef uint8_t* unpacked = <uint8_t*>calloc(self.coding.stored + SLACK, 1)
        if not unpacked:
            raise MemoryError
        with nogil:
            for k in range(rows.shape[0]):
                self.widen(rows[k] + self.rows * (rows[k] < 0), &out[k, 0], unpacked)
        free(unpacked)
