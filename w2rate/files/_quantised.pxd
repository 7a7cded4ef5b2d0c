cimport cython
from libc.stdint cimport int64_t, uint8_t

from ..kernels._coding cimport Coding, CodingKernels
from ..kernels._kernels cimport Arena, prefetch_item, prefetch_row

ctypedef void (*Projection)(float* row, int size) noexcept nogil


@cython.final
cdef class Reader:
    cdef Arena arena
    cdef dict heads  # Quantised.heads, or None for a float32 table
    cdef readonly Py_ssize_t rows, width
    cdef float* floats  # the first `float_rows` rows, which are all those of a float32 table
    cdef Py_ssize_t float_rows
    cdef const uint8_t* codes
    cdef const uint8_t* scales
    cdef Py_ssize_t row_bytes
    cdef const CodingKernels* kernels
    cdef Coding coding
    cdef Projection project  # or NULL
    cdef int project_size
    cdef float* slots
    cdef int64_t* slot_rows  # what each slot holds; 0 for nothing, as row 0 needs no slot
    cdef uint8_t* unpacked

    cdef Reader with_slots(self, int slots, Projection project, int size)
    cdef void widen(self, int64_t row, float* out, uint8_t* unpacked) noexcept nogil


cdef inline float* read_row(Reader table, int64_t row, int slot) noexcept nogil:
    """A row of floats, which lasts until the slot is used for another."""
    if row < table.float_rows:
        return table.floats + row * table.width
    if table.slot_rows[slot] != row:
        table.slot_rows[slot] = row
        table.widen(row, table.slots + slot * table.width, table.unpacked)
    return table.slots + slot * table.width


cdef inline void expect_codes(Reader table, int64_t row, int count) noexcept nogil:
    """Start fetching `count` rows, if they will have to be widened."""
    cdef size_t line, start = <size_t>(table.codes + row * table.row_bytes)
    if row >= table.float_rows:
        prefetch_item(table.scales + row)
        for line in range(start // 64, (start + count * table.row_bytes + 63) // 64):
            prefetch_item(<void*>(64 * line))


cdef inline void expect_row(Reader table, int64_t row) noexcept nogil:
    """Start fetching a row that will soon be read."""
    if row < table.float_rows:
        prefetch_row(table.floats + row * table.width, table.width)
    else:
        expect_codes(table, row, 1)
