from libc.string cimport memset

from ...kernels._kernels cimport ROW_FLOATS, Arena, Kernels
from ...kernels._sequences cimport Own, Scanner


cdef enum:
    MOST_OWN = 512  # of a user's items are remembered with their counts
    # The columns of an own item's counts, which constants.py lays out.
    EVER = 1
    IN_LAST_BASKET = 2
    LATELY = 3
    SLOWLY_FADING = 5
    # Places in the shared habits.
    GATE = 2 * ROW_FLOATS
    SHARED_SUMS = 3 * ROW_FLOATS
    # The rows of the clock table.
    WEEKDAYS = 24
    UNKNOWN_TIME = 31


cdef class Chains:
    cdef Arena arena
    cdef const Kernels* kernels
    cdef Scanner scanner
    cdef float* habits
    cdef float* shared_habits
    cdef float* clock
    cdef const float* exponents
    cdef const float* per_basket
    cdef const float* ones
    cdef double day
    cdef bint uses_hours
    cdef int size, width, kinds, most_own

    cdef void fade(self, float* fades, double gap) noexcept nogil
    cdef void mix(self, float* keep, const int* items, int count, const float* fades) noexcept nogil
    cdef void hour_and_weekday(self, int* rows, double time) noexcept nogil
    cdef int clock_rows(self, int* rows, double time) noexcept nogil
    cdef void context(
        self, float* out, const float* state, const float* fades, const float* mask, double time
    ) noexcept nogil
    cdef void age(self, Own* own, const float* fades) noexcept nogil


cdef inline int remember(Own* own, int item, int most) noexcept nogil:
    """Count an item. Returns the one that had to make room for it, or -1."""
    cdef int k, place = 0
    if not most:
        return item
    for k in range(own.count):  # with no branch, this is done in SIMD
        place |= (k + 1) & -<int>(own.items[k] == item)
    place -= 1
    return remember_at(own, &place, item, most)


cdef inline int remember_at(Own* own, int* place, int item, int most) noexcept nogil:
    """The same, given the item's place, which it sets if that is -1."""
    cdef int k, at = place[0], dropped = -1
    cdef float least
    cdef const float* slow = own.counts + SLOWLY_FADING
    if at < 0:
        if own.count < most:
            at = own.count
            own.count += 1
        else:
            at, least = 0, slow[0]
            for k in range(own.count):
                if slow[k * ROW_FLOATS] < least:
                    at, least = k, slow[k * ROW_FLOATS]
            dropped = own.items[at]
        own.items[at], place[0] = item, at
        memset(own.counts + at * ROW_FLOATS, 0, 4 * ROW_FLOATS)
    for k in range(ROW_FLOATS):
        own.counts[at * ROW_FLOATS + k] += 1
    own.counts[at * ROW_FLOATS] = 1
    return dropped
