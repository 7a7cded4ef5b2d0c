"""Threads pass one cache line round a ring, which shows what it costs them to share a row."""

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef enum:
    LAPS = 2000
    SPINS_TO_A_LOOK = 1024  # at the clock


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


def run_laps(int64_t[::1] baton, int thread, int threads, double patience):
    """The seconds of a hop, or infinity if the ring is not done in `patience` seconds. `baton[0]`
    starts at 0, and counts the hops."""
    cdef volatile int64_t* hops = &baton[0]
    cdef double deadline = now() + patience, started = 0
    cdef int64_t lap = 0, spins = 0
    with nogil:
        while lap <= LAPS:
            if hops[0] == lap * threads + thread:
                hops[0] = lap * threads + thread + 1
                lap += 1
                if lap == LAPS // 2:  # all have long since started
                    started = now()
            else:
                spins += 1
                if spins % SPINS_TO_A_LOOK == 0 and now() > deadline:
                    break
    return (now() - started) / (LAPS // 2 * threads) if lap > LAPS else float("inf")
