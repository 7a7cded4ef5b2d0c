"""What all users have done lately: each item's trends, and the items that came near it."""

cimport cython
from libc.math cimport fmax, fmin
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memmove, memset

from ...kernels._kernels cimport active, below, padded, random_bits
from ...kernels._sequences cimport FIRST_WORD

import numpy as np


cdef enum:
    MOST_NEAR = 512  # items in a row. Past that, the weakest of a few gives way.
    COMPARED = 8

cdef double MOST_BOOST = 1e12
MOST_NEAR_ITEMS, POOL_ITEMS, TREND_COUNT = MOST_NEAR, POOL, TRENDS


cdef int reserve(Row* row, int room) except -1 nogil:
    cdef int* items = <int*>realloc(row.items, 4 * room)
    row.items = items if items else row.items
    cdef float* weights = <float*>realloc(row.weights, 8 * room)
    row.weights = weights if weights else row.weights
    if not (items and weights):
        with gil:
            raise MemoryError
    row.room = room
    return 0


@cython.final
cdef class Live:
    """It trusts the indices that it is given. `counts` is a checked `Counts`, or None."""

    def __init__(self, constants, int items, counts=None):
        self.reach, self.even_share = constants.pair_reach, 1 - sum(constants.trend_shares)
        for k, half_life in enumerate(constants.half_lives):
            self.boosts[k], self.growths[k] = 1, 2 ** (1 / half_life)
        self.shares = constants.trend_shares
        self.trends, self.times = np.zeros((TRENDS, 0), np.float32), np.zeros((0, 2))
        self.now = -np.inf
        self.grow(items)
        if counts is not None:
            self._restore(counts)

    def __dealloc__(self):
        for k in range(self.room):
            free(self.rows[k].items)
            free(self.rows[k].weights)
        free(self.rows)

    def grow(self, int count):
        """Make room for so many rows of items."""
        cdef int room = padded(max(count, self.room + self.room // 2))
        cdef Row* rows
        if count > self.room:
            trends = np.pad(self.trends, ((0, 0), (0, room - self.room)))
            times = np.pad(self.times, ((0, room - self.room), (0, 0)), constant_values=np.nan)
            rows = <Row*>realloc(self.rows, room * sizeof(Row))
            if not rows:
                raise MemoryError
            memset(rows + self.room, 0, (room - self.room) * sizeof(Row))
            self.rows, self.room, self.trends, self.times = rows, room, trends, times
        self.count = count

    def _restore(self, counts):
        cdef const int[::1] lengths = counts.lengths, items = counts.items
        cdef const float[:, ::1] weights = counts.weights, totals = counts.totals
        cdef int64_t at = 0
        cdef int k
        np.asarray(self.trends)[:, : len(lengths)] = counts.trends
        np.asarray(self.times)[: len(lengths)] = counts.times
        self.now = np.fmax.reduce(counts.times[:, 1], initial=-np.inf)
        self.totals = counts.trends.sum(axis=1, dtype=np.float64).tolist()
        self.pool, (self.events, self.until_pool) = counts.pool.tolist(), counts.clocks.tolist()
        for k in range(lengths.shape[0]):
            if lengths[k]:
                reserve(&self.rows[k], lengths[k])
                memmove(self.rows[k].items, &items[at], 4 * lengths[k])
                memmove(self.rows[k].weights, &weights[at, 0], 8 * lengths[k])
                self.rows[k].count = lengths[k]
                self.rows[k].totals[0], self.rows[k].totals[1] = totals[k, 0], totals[k, 1]
                at += lengths[k]

    def arrays(self):
        """The fields of `Counts`."""
        sizes = np.array([self.rows[k].count for k in range(self.count)], np.int32)
        cdef int[::1] items = np.empty(sizes.sum(), np.int32)
        cdef float[:, ::1] weights = np.empty((len(items), 2), np.float32)
        cdef float[:, ::1] totals = np.empty((self.count, 2), np.float32)
        cdef int64_t at = 0
        cdef Row* row
        for k in range(self.count):
            row = &self.rows[k]
            totals[k, 0], totals[k, 1] = row.totals[0], row.totals[1]
            if row.count:
                memmove(&items[at], row.items, 4 * row.count)
                memmove(&weights[at, 0], row.weights, 8 * row.count)
                at += row.count
        boosts = np.array(self.boosts, np.float32)
        faded = np.array([1, boosts[TRENDS]], np.float32)
        return {
            "trends": np.asarray(self.trends)[:, : self.count] / boosts[:TRENDS, None],
            "times": np.array(self.times[: self.count]),
            "lengths": sizes,
            "totals": np.asarray(totals) / faded,
            "items": np.asarray(items),
            "weights": np.asarray(weights) / faded,
            "pool": np.array(self.pool, np.int32),
            "clocks": np.array([self.events, self.until_pool], np.int64),
        }

    def add_all(self, timeline, int first):
        """Count a timeline's events from `first` on. Those before only say what users had last."""
        cdef const int[::1] users = timeline.users, items = timeline.items
        cdef const double[::1] times = timeline.times
        count = timeline.users.max(initial=0) + 1
        cdef int[:, ::1] recent = np.zeros((count, self.reach + 1), np.intc)
        cdef int* own
        cdef int k, recents
        with nogil:
            for k in range(items.shape[0]):
                own, recents = &recent[users[k], 0], 0
                while recents < self.reach and own[recents]:
                    recents += 1
                if k >= first:
                    self.add(items[k], times[k], own, recents)
                memmove(own + 1, own, 4 * self.reach)
                own[0] = items[k]
        self.draw_pool()

    def popular(self):
        """Each row's share of recent events."""
        cdef float[::1] out = np.empty(self.room, np.float32)
        self.popularities(&out[0])
        return np.asarray(out)[: self.count]

    cdef int add(self, int item, double time, const int* recent, int recents) except -1 nogil:
        """`recent` is the user's items, the latest first."""
        cdef int k
        if item < FIRST_WORD:
            return 0
        for k in range(TRENDS + 1):
            self.boosts[k] *= self.growths[k]
            if self.boosts[k] > MOST_BOOST:
                self.rescale(k)
        for k in range(TRENDS):
            self.trends[k, item] += self.boosts[k]
            self.totals[k] += self.boosts[k]
        self.events, self.now = self.events + 1, time
        self.times[item, 0] = fmin(self.times[item, 0], time)
        self.times[item, 1] = fmax(self.times[item, 1], time)
        for k in range(min(recents, self.reach)):
            if recent[k] >= FIRST_WORD:
                self.add_pair(recent[k], item, 1.0 / (k + 1))
                self.add_pair(item, recent[k], 0.5 / (k + 1))
        self.until_pool -= 1
        return self.draw_pool() if self.until_pool < 0 else 0

    cdef int add_pair(self, int first, int second, float weight) except -1 nogil:
        cdef Row* row = &self.rows[first]
        cdef float faded = weight * self.boosts[TRENDS]
        cdef uint64_t random = self.events
        cdef int k, other, _, at = 0
        for k in range(row.count):  # with no branch, this is done in SIMD
            at |= (k + 1) & -<int>(row.items[k] == second)
        at -= 1
        if at < 0:
            if row.count < MOST_NEAR:
                if row.count == row.room:
                    reserve(row, min(max(2 * row.room, 8), MOST_NEAR))
                at = row.count
                row.count += 1
            else:
                for _ in range(COMPARED):
                    other = below(<uint32_t>random_bits(&random), MOST_NEAR)
                    if at < 0 or strength(self, row, other) < strength(self, row, at):
                        at = other
            row.items[at] = second
            row.weights[2 * at] = row.weights[2 * at + 1] = 0
        row.weights[2 * at] += weight
        row.weights[2 * at + 1] += faded
        row.totals[0] += weight
        row.totals[1] += faded
        return 0

    cdef void rescale(self, int trend) noexcept nogil:
        cdef float factor = 1 / self.boosts[trend]
        cdef int k, j
        self.boosts[trend] = 1
        if trend < TRENDS:
            self.totals[trend] *= factor
            for k in range(self.count):
                self.trends[trend, k] *= factor
            return
        for k in range(self.count):
            self.rows[k].totals[1] *= factor
            for j in range(self.rows[k].count):
                self.rows[k].weights[2 * j + 1] *= factor

    cdef float popularity(self, int item) noexcept nogil:
        cdef double share = self.even_share / (self.count - FIRST_WORD)
        cdef int k
        for k in range(TRENDS):
            share += self.shares[k] * self.trends[k, item] / max(self.totals[k], 1)
        return share

    cdef void popularities(self, float* out) noexcept nogil:
        cdef float* rows[TRENDS]
        cdef float weights[TRENDS]
        cdef float even = self.even_share / (self.count - FIRST_WORD)
        cdef int k
        for k in range(TRENDS):
            rows[k], weights[k] = &self.trends[k, 0], self.shares[k] / max(self.totals[k], 1)
        active().gather(out, rows, weights, TRENDS, padded(self.count))
        for k in range(self.count):
            out[k] += even
        out[0] = out[1] = 0

    cdef int draw_pool(self) except -1 with gil:
        """Evenly spaced by popularity. Drawing so seldom costs an event next to nothing."""
        sums = np.cumsum(self.popular(), dtype=np.float64)
        self.pool = sums.searchsorted((np.arange(POOL) + 0.5) / POOL * sums.max()).tolist()
        self.until_pool = max(self.count // 4, 1024)
        return 0


cdef inline float strength(Live live, const Row* row, int at) noexcept nogil:
    return row.weights[2 * at] + row.weights[2 * at + 1] / live.boosts[TRENDS]
