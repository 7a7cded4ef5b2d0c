cimport cython
from libc.stdint cimport int64_t, uint8_t

from ..kernels._coding cimport Coding
from ..kernels._kernels cimport Arena, Kernels, prefetch_row


@cython.final
cdef class Reader:
    cdef Arena arena
    cdef readonly Py_ssize_t rows, width
    cdef float* floats  # NULL if the table is quantised
    cdef float* slots
    cdef const uint8_t* codes
    cdef const uint8_t* scales
    cdef const Kernels* kernels
    cdef Coding coding
    cdef uint8_t* unpacked
    cdef Py_ssize_t row_bytes

    cdef float* widen(self, int64_t row, float* out, uint8_t* unpacked) noexcept nogil


cdef inline float* read_row(Reader table, int64_t row, int slot) noexcept nogil:
    """A row of floats, which lasts until the slot's next use. Only one thread may use the slots."""
    if table.floats:
        return table.floats + row * table.width
    return table.widen(row, table.slots + slot * table.width, table.unpacked)


cdef inline void expect_row(Reader table, int64_t row) noexcept nogil:
    """Start fetching a row that will soon be read."""
    if table.floats:
        prefetch_row(table.floats + row * table.width, table.width)
    else:
        prefetch_row(<const float*>(table.codes + row * table.row_bytes), table.row_bytes // 4)
