"""The read-out's products, each on the calling thread alone and without the GIL.

BLAS would start threads of its own under each of ours, and round by their number.
"""

from libc.stdint cimport int32_t

from ..kernels._kernels cimport ROW_FLOATS, Kernels, active, prefetch_for_later
from ..kernels._sequences cimport TILE_ROWS, Strided

import numpy as np

cdef enum:
    STRIP = 128  # rows that stay in cache while they are multiplied
    PAIRS_AHEAD = 8


cdef check_padded(Py_ssize_t width):
    if not width or width % ROW_FLOATS:
        raise ValueError(f"a row of {width} floats is not padded to a multiple of {ROW_FLOATS}")


cdef int check_rows(const int32_t[:] rows, Py_ssize_t count) except -1 nogil:
    cdef Py_ssize_t k
    for k in range(rows.shape[0]):
        if not 0 <= rows[k] < count:
            with gil:
                raise IndexError(f"row {rows[k]} is not among {count} rows")
    return 0


def moments(const float[:, ::1] rows):
    """`rows.T @ rows`, for padded rows. Only a strip is summed in float32."""
    cdef Py_ssize_t strip, start, i, j, count = rows.shape[0], width = rows.shape[1]
    check_padded(width)
    result = np.zeros((width, width))
    cdef double[:, ::1] total = result
    cdef float[:, ::1] part = np.empty((width, width), np.float32)
    cdef const Kernels* kernels = active()
    with nogil:
        for strip in range((count + STRIP - 1) // STRIP):
            start = strip * STRIP
            kernels.sequences.multiply(&part[0, 0], Strided(&rows[start, 0], 1, width),
                                       &rows[start, 0], width, min(STRIP, count - start), width)
            for i in range(width):
                for j in range(width):
                    total[i, j] += part[i, j]
    return result


def product(const float[:, ::1] rows, const float[:, ::1] mapping):
    """`rows[:, :len(mapping)] @ mapping`, for a padded mapping and a multiple of 4 rows."""
    cdef Py_ssize_t strip, start, count = rows.shape[0], width = mapping.shape[1]
    check_padded(width)
    if count % TILE_ROWS or not 0 < mapping.shape[0] <= rows.shape[1]:
        raise ValueError("the rows do not fit the mapping")
    result = np.empty((count, width), np.float32)
    cdef float[:, ::1] out = result
    cdef const Kernels* kernels = active()
    with nogil:
        for strip in range((count + STRIP - 1) // STRIP):
            start = strip * STRIP
            kernels.sequences.multiply(&out[start, 0], Strided(&rows[start, 0], rows.shape[1], 1),
                                       &mapping[0, 0], min(STRIP, count - start),
                                       mapping.shape[0], width)
    return result


def pair_dots(const float[:, ::1] table, const int32_t[:] first, const int32_t[:] second):
    """`table[first[k]] @ table[second[k]]` for each k. Waiting for the rows is most of the work."""
    cdef Py_ssize_t k, j, lane, count = first.shape[0], size = table.shape[1]
    if second.shape[0] != count or not size:
        raise ValueError("the pairs do not fit the table")
    result = np.empty(count, np.float32)
    cdef float[::1] out = result
    cdef const float* a
    cdef const float* b
    cdef float sums[4]
    with nogil:
        check_rows(first, table.shape[0])
        check_rows(second, table.shape[0])
        for k in range(count):
            if k + PAIRS_AHEAD < count:
                prefetch_for_later(&table[first[k + PAIRS_AHEAD], 0], size + ROW_FLOATS - 1)
                prefetch_for_later(&table[second[k + PAIRS_AHEAD], 0], size + ROW_FLOATS - 1)
            a, b = &table[first[k], 0], &table[second[k], 0]
            sums[:] = [0, 0, 0, 0]
            for j in range(0, size - 3, 4):
                for lane in range(4):
                    sums[lane] += a[j + lane] * b[j + lane]
            for j in range(size - size % 4, size):
                sums[0] += a[j] * b[j]
            out[k] = (sums[0] + sums[1]) + (sums[2] + sums[3])
    return result
