"""Reads the rows of a table as floats, be it float32 or quantised as quantised.py describes."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from ..kernels._coding cimport DOT_BYTES, DOT_ROWS, dot_scratch
from ..kernels._kernels cimport active

import math

import numpy as np

from ..util.resources import aligned_zeros

cdef enum:
    SLACK = 8  # unpacking writes every code of a plane's bytes, and so up to 7 too many
    AHEAD = 4  # rows that are fetched before they are needed
    # A table's head is one row in so many, within so many bytes.
    HEAD_SHARE = 16
    HEAD_BYTES = 4 << 20

# What a row's scale byte stands for: eighths of an octave below 1, and then 0.
ROW_SCALES = np.append(0, 2 ** (np.arange(-254, 1) / 8)).astype(np.float32)
cdef float[256] row_scales = ROW_SCALES.tolist()


@cython.final
cdef class Reader:
    """It trusts the shapes that `Quantised` has checked. Threads may share one with no slots."""

    def __init__(self, table):
        cdef Arena arena = Arena()
        self.arena = arena
        self.rows, self.width = len(table), math.prod(table.shape[1:])
        if isinstance(table, np.ndarray):
            self.floats, self.float_rows = <float*>arena.hold(table, np.float32), self.rows
            return
        cdef const float* columns = <float*>arena.hold(table.columns, np.float32)
        self.coding = Coding(table.bits, table.squares, table.stored, len(table.runs),
                             <int32_t*>arena.hold(table.runs, np.int32), columns,
                             columns + self.width)
        self.codes = <uint8_t*>arena.hold(table.codes, np.uint8)
        self.scales = <uint8_t*>arena.hold(table.scales, np.uint8)
        self.kernels, self.heads = active().coding, table.heads
        self.row_bytes = table.codes.shape[1]

    cdef Reader with_slots(self, int slots, Projection project, int size):
        """Ready for `read_row`. Unless it is NULL, `project(row, size)` follows each widening."""
        if self.heads is None:
            return self
        self.project, self.project_size = project, size
        self.slots = <float*>self.arena.take(4 * slots * self.width + self.coding.stored + SLACK)
        self.unpacked = <uint8_t*>(self.slots + slots * self.width)
        self.slot_rows = <int64_t*>self.arena.take(8 * <size_t>slots)
        head = self.heads.get(<size_t>project)
        if head is None:
            rows = max(min(self.rows // HEAD_SHARE, HEAD_BYTES // (4 * self.width)), 1)
            head = aligned_zeros((min(rows, self.rows), self.width))
            self.take(np.arange(len(head), dtype=np.int64), head)
            self.heads[<size_t>project] = head
        self.floats, self.float_rows = <float*>self.arena.hold(head, np.float32), len(head)
        return self

    cdef void widen(self, int64_t row, float* out, uint8_t* unpacked) noexcept nogil:
        """Columns that are not stored are not written."""
        cdef const uint8_t* codes = self.codes + row * self.row_bytes
        self.kernels.widen(out, &self.coding, codes, row_scales[self.scales[row]], unpacked)
        if self.project:
            self.project(out, self.project_size)

    def take(self, const int64_t[::1] rows, float[:, ::1] out):
        """Widen rows of a quantised table into zeros, or over earlier rows."""
        cdef Py_ssize_t k
        if self.heads is None or (out.shape[0], out.shape[1]) != (rows.shape[0], self.width):
            raise ValueError("the rows do not fit the table")
        for k in range(rows.shape[0]):
            if not -self.rows <= rows[k] < self.rows:
                raise IndexError(f"there is no row {rows[k]} among {self.rows}")
        scratch = bytearray(self.coding.stored + SLACK)
        cdef uint8_t* unpacked = scratch
        with nogil:
            for k in range(rows.shape[0]):
                self.widen(rows[k] + self.rows * (rows[k] < 0), &out[k, 0], unpacked)

    def dots(self, const float[::1] vector, float[::1] out):
        """Each row's dot product with `vector`, from codes whose levels lie evenly."""
        if self.heads is None or self.coding.squares or (
            (out.shape[0], vector.shape[0]) != (self.rows, self.width)
        ):
            raise ValueError("the vector does not fit the table")
        cdef Py_ssize_t j, stored = 0, size = self.row_bytes
        cdef float[::1] weights = np.empty(self.coding.stored + dot_scratch(&self.coding), "f")
        cdef double of_centres = 0, total = 0
        for j in range(self.width):
            if self.coding.steps[j]:
                weights[stored] = vector[j] * self.coding.steps[j]
                of_centres += <double>vector[j] * self.coding.centres[j]
                total += weights[stored]
                stored += 1
        cdef float shift = of_centres, of_middle = total * ((1 << self.coding.bits) - 1) / 2

        # The kernel reads past the end of a group of rows, so it gets the last rows as a copy.
        cdef Py_ssize_t body = max(self.rows - DOT_BYTES // max(size, 1) - 1, 0)
        body -= body % DOT_ROWS
        cdef Py_ssize_t rest = self.rows - body
        cdef float[::1] last_sums = np.empty(rest + DOT_ROWS, np.float32)
        copy = bytearray((rest + DOT_ROWS) * size + DOT_BYTES)
        cdef uint8_t* last_codes = copy
        cdef float* sums = &out[0]
        with nogil:
            memcpy(last_codes, self.codes + body * size, rest * size)
            self.kernels.dots(sums, &self.coding, self.codes, size, body, &weights[0])
            self.kernels.dots(&last_sums[0], &self.coding, last_codes, size, rest, &weights[0])
            memcpy(sums + body, &last_sums[0], 4 * rest)
            for j in range(self.rows):
                sums[j] = (sums[j] - of_middle) * row_scales[self.scales[j]] + shift


def mix_rows(table, shares, rows, offsets):
    """Row i of the result is the sum of `shares[k] * table[rows[k]]`, for k from `offsets[i]` up to
    `offsets[i + 1]`. The table is float32 and contiguous, or quantised."""
    cdef Reader reader = Reader(table).with_slots(1, NULL, 0)
    cdef const float[::1] weights = np.ascontiguousarray(shares, np.float32)
    cdef const int64_t[::1] picks = np.ascontiguousarray(rows, np.int64)
    cdef const int64_t[::1] starts = np.ascontiguousarray(offsets, np.int64)
    cdef Py_ssize_t i, j, k, count = picks.shape[0], width = reader.width
    cdef bint sound = weights.shape[0] == count
    for k in range(count):
        sound &= 0 <= picks[k] < reader.rows
    for i in range(starts.shape[0]):
        sound &= 0 <= starts[i] <= count
    if not sound:
        raise ValueError("the rows do not fit the table, their shares or their offsets")
    result = np.zeros((starts.shape[0] - 1, width), np.float32)
    cdef float[:, ::1] out = result
    cdef float* total
    cdef const float* row
    cdef float weight
    with nogil:
        for i in range(out.shape[0]):
            total = &out[i, 0]
            for k in range(starts[i], starts[i + 1]):
                if k + AHEAD < count:
                    expect_row(reader, picks[k + AHEAD])
                row, weight = read_row(reader, picks[k], 0), weights[k]
                for j in range(width):
                    total[j] += weight * row[j]
    return result
