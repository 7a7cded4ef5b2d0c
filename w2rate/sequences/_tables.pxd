# Look-up in a counted table. `TableRows` in counts.py describes its arrays.
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef struct Table:
    int64_t rows
    const uint64_t* contexts
    const int64_t* starts
    const double* scales
    const double* masses
    const void* tokens  # of 1, 2 or 4 bytes each, or keys of 8
    int token_bytes
    const void* weights  # floats, or bytes that name the levels
    const float* levels
    float discount


cdef inline uint32_t token_at(const Table* table, int64_t at) noexcept nogil:
    if table.token_bytes == 8:
        return <uint32_t>(<const uint64_t*>table.tokens)[at]
    if table.token_bytes == 4:
        return (<const uint32_t*>table.tokens)[at]
    if table.token_bytes == 2:
        return (<const uint16_t*>table.tokens)[at]
    return (<const uint8_t*>table.tokens)[at]


cdef inline float discounted(const Table* table, int64_t at) noexcept nogil:
    if table.levels:
        return table.levels[(<const uint8_t*>table.weights)[at]] - table.discount
    return (<const float*>table.weights)[at] - table.discount


cdef inline int64_t find_entry(const Table* table, int64_t row, uint32_t token) noexcept nogil:
    """The place of a token among a context's entries, or -1."""
    cdef int64_t middle, first = table.starts[row], last = table.starts[row + 1]
    while first < last:
        middle = (first + last) >> 1
        if token_at(table, middle) == token:
            return middle
        first, last = (middle + 1, last) if token_at(table, middle) < token else (first, middle)
    return -1


cdef inline int64_t find(const uint64_t* keys, int64_t last, uint64_t key) noexcept nogil:
    """The place of a key among the sorted keys[:last], or -1."""
    cdef int64_t middle, first = 0
    while first < last:
        middle = (first + last) >> 1
        if keys[middle] == key:
            return middle
        first, last = (middle + 1, last) if keys[middle] < key else (first, middle)
    return -1
