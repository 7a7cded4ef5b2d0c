# The gradients that a thread has yet to give to the rows of a table.
from libc.string cimport memset

from ...kernels._kernels cimport Arena
from ...kernels._sequences cimport Scanner, SequenceKernels, scan_width


cdef struct Ledger:
    Scanner table  # whose targets are the rows
    int width, count
    int* rows
    int* places  # for each row of the table, 1 + its place among `rows`
    float* directions


cdef inline int open_ledger(
    Ledger* ledger, Arena arena, Scanner table, size_t rows, size_t room
) except -1:
    ledger.table, ledger.width, ledger.count = table, scan_width(table.size), 0
    ledger.rows, ledger.places = <int*>arena.take(4 * (room + 1)), <int*>arena.take(4 * rows)
    ledger.directions = <float*>arena.take(4 * room * ledger.width)
    return 0


cdef inline float* direction_of(Ledger* ledger, int row) noexcept nogil:
    cdef int is_new = ledger.places[row] == 0
    ledger.rows[ledger.count] = row
    ledger.count += is_new
    ledger.places[row] += is_new * ledger.count
    return ledger.directions + <size_t>(ledger.places[row] - 1) * ledger.width


cdef inline void settle(Ledger* ledger, const SequenceKernels* kernels) noexcept nogil:
    cdef int k
    kernels.step_targets(&ledger.table, ledger.rows, ledger.directions, ledger.count)
    for k in range(ledger.count):
        ledger.places[ledger.rows[k]] = 0
    memset(ledger.directions, 0, <size_t>4 * ledger.count * ledger.width)
    ledger.count = 0
