"""Weighted sums of rows, over encoded sentences."""

from libc.stdint cimport int32_t, int64_t

from ...files._quantised cimport Reader, expect_row, read_row
from ._sentences cimport BAG_SPAN, TEXT_SLOTS, check, check_ids, list_neighbours, slot_of

import numpy as np

cdef enum:
    BLOCK = 64  # words are summed in float32 a block at a time, and blocks in float64
    AHEAD = 4


cdef void add_rows(
    double* sums, float* block, Reader table, const float* weights, const int32_t* words,
    int64_t count,
) noexcept nogil:
    """`block` is scratch: a row of zeros before and after. The table has TEXT_SLOTS."""
    cdef int64_t i, j, size = table.width
    cdef const float* row
    cdef float weight
    for i in range(count):
        if i + AHEAD < count:
            expect_row(table, words[i + AHEAD])
        row = read_row(table, words[i], slot_of(words + i, TEXT_SLOTS))
        weight = weights[words[i]]
        for j in range(size):
            block[j] += weight * row[j]
        if (i + 1) % BLOCK == 0 or i + 1 == count:
            for j in range(size):
                sums[j] += block[j]
                block[j] = 0


def sum_rows(table, const float[::1] weights, const int32_t[::1] ids, const int64_t[::1] offsets):
    """For each sentence, the weighted sum of its words' rows."""
    cdef Reader rows = Reader(table).with_slots(TEXT_SLOTS, NULL, 0)
    check(ids, offsets, min(rows.rows, weights.shape[0]))
    cdef Py_ssize_t size = rows.width, k
    result = np.zeros((offsets.shape[0] - 1, size))
    cdef double[:, ::1] sums = result
    cdef float[::1] block = np.zeros(size, np.float32)
    with nogil:
        for k in range(sums.shape[0]):
            if offsets[k + 1] > offsets[k]:
                add_rows(&sums[k, 0], &block[0], rows, &weights[0], &ids[offsets[k]],
                         offsets[k + 1] - offsets[k])
    return result


def expected_bags(const float[:, ::1] table, const float[::1] keep, const int32_t[::1] ids,
                  int window, bint shrink, int even_reach):
    """For each word of one sentence, the mean of the bags that training would sum around it."""
    check_ids(ids, min(table.shape[0], keep.shape[0]))
    cdef Py_ssize_t size = table.shape[1], count = ids.shape[0], i, k, j
    result = np.zeros((count, size), np.float32)
    cdef float[:, ::1] bags = result
    cdef int32_t[::1] steps = np.empty(2 * BAG_SPAN * window, np.int32)
    cdef float[::1] weights = np.empty(2 * BAG_SPAN * window, np.float32)
    with nogil:
        for i in range(count):
            for k in range(list_neighbours(&steps[0], &weights[0], &ids[0], count, i, &keep[0],
                                           window, shrink, even_reach)):
                for j in range(size):
                    bags[i, j] += weights[k] * table[ids[i + steps[k]], j]
    return result
