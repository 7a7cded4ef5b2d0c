"""The two passes of a merge, before and after the ranks add up their messages.

They trust the shapes and rows that merging.py gives. A message holds each row's change, and then
each change's squared length.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ...kernels._kernels cimport ChainShape, Kernels, active


def list_changes(
    float[:, ::1] table, float[:, ::1] agreed, const int64_t[::1] rows, float[::1] message
):
    """Write into `message` how `rows` have changed since they were agreed."""
    cdef const Kernels* kernels = active()
    cdef int64_t k, count = rows.shape[0], width = table.shape[1]
    cdef float* terms[2]
    cdef float[2] weights = [1, -1]
    cdef float* change
    with nogil:
        for k in range(count):
            terms[0], terms[1] = &table[rows[k], 0], &agreed[rows[k], 0]
            change = &message[k * width]
            kernels.gather(change, terms, weights, 2, width)
            kernels.queries.dots(&message[count * width + k], change, &change, 1, width)


def take_changes(
    float[:, ::1] table,
    float[:, ::1] agreed,
    const int64_t[::1] rows,
    float[::1] message,
    float most_share,
    chain_shape=None,
    int two_state_chains=0,
):
    """Move the agreed `rows` by a share of the summed `message`, and copy them to `table`.

    The share is the sum of the changes' squared lengths over the squared length of their sum.
    If all ranks made the same change, they learned one thing, and this gives their mean. If their
    changes are at right angles, they learned different things, and this gives their sum.

    Rows that are matrices (of `chain_shape`) or so many two-state chains are made valid again.
    """
    cdef const Kernels* kernels = active()
    cdef int64_t k, side, count = rows.shape[0], width = table.shape[1]
    cdef ChainShape shape = ChainShape(0, 0, 0, 0, 0, 0)
    if chain_shape is not None:
        shape = chain_shape
    cdef void (*project)(float*, int) noexcept nogil
    project = kernels.compositions[shape.composition].project
    cdef float square_of_sum, sum_of_squares, share
    cdef float* change
    cdef float* row
    with nogil:
        for k in range(count):
            row, change = &agreed[rows[k], 0], &message[k * width]
            sum_of_squares = message[count * width + k]
            kernels.queries.dots(&square_of_sum, change, &change, 1, width)
            share = sum_of_squares / square_of_sum if square_of_sum > sum_of_squares else 1
            share = min(share, most_share)
            kernels.scatter(&row, &share, 1, change, width)  # linear, so fos stays zero-sum
            for side in range(shape.directions if project else 0):
                project(row + side * shape.matrix_floats, shape.size)
            if two_state_chains:
                kernels.sequences.project_chains(row, two_state_chains)
            memcpy(&table[rows[k], 0], row, 4 * width)


def project_all(float[:, :, ::1] matrices, ChainShape shape):
    """Make every matrix valid, as a merge does with those that it moves."""
    cdef void (*project)(float*, int) noexcept nogil
    project = active().compositions[shape.composition].project
    cdef int64_t row, side
    with nogil:
        for row in range(matrices.shape[0] if project else 0):
            for side in range(matrices.shape[1]):
                project(&matrices[row, side, 0], shape.size)
