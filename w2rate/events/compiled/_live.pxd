from libc.stdint cimport int64_t


cdef enum:
    TRENDS = 5
    POOL = 128  # items that stand for the whole catalogue in an event's surprise

cdef struct Row:  # what came near one item
    int count, room
    float totals[2]
    int* items
    float* weights  # for each item: unfaded, then faded


cdef class Live:
    cdef Row* rows
    cdef int room, reach
    cdef readonly int count
    cdef float[:, ::1] trends
    cdef double[:, ::1] times  # of each item's first event and its last; NaN before the first
    cdef double now
    # Fading everything at each event would cost too much, so each event weighs more than the last.
    cdef double boosts[TRENDS + 1]
    cdef double growths[TRENDS + 1]
    cdef double totals[TRENDS]
    cdef double shares[TRENDS]
    cdef double even_share
    cdef int pool[POOL]
    cdef int64_t until_pool, events

    cdef int add(self, int item, double time, const int* recent, int recents) except -1 nogil
    cdef int add_pair(self, int first, int second, float weight) except -1 nogil
    cdef void rescale(self, int trend) noexcept nogil
    cdef float popularity(self, int item) noexcept nogil
    cdef void popularities(self, float* out) noexcept nogil
    cdef int draw_pool(self) except -1 with gil
