from ...kernels._kernels cimport Arena
from ...kernels._sequences cimport Own
from ._chains cimport Chains


cdef enum:
    RECENT = 10

cdef struct Summary:  # all doubles, so that a file holds it as a row of numbers
    double first, last, gap  # of the closed baskets: two times, and the gap before the last
    double baskets, last_size
    double latest  # the time of the open basket
    double recents
    double items[RECENT]  # the last events, the latest first
    double times[RECENT]
    double sizes[RECENT]  # of their baskets, once those are closed

cdef struct Ids:
    int count, room
    int* at

cdef struct User:
    Summary summary
    float* state  # after the closed baskets. NULL in a free place.
    Own own
    int own_room
    Ids open  # the items of the latest instant, which more may join
    Ids older  # those that `own` had no room for


cdef class Users:
    cdef User* users
    cdef int room, width
    cdef Arena arena
    cdef User view
    cdef float* fades
    cdef float* step
    cdef float* states

    cdef void begin(self, User* user, Chains chains) noexcept nogil
    cdef int advance(
        self, User* user, Chains chains, const int* items, int count, double time
    ) except -1 nogil
    cdef User* ready_for(self, int place, Chains chains, double time, bint ordered) except NULL
    cdef int add(self, User* user, int item, double time) except -1
    cdef User* closed(self, int place, Chains chains) except NULL
