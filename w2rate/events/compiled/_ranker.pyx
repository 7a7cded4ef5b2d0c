"""The last ranker on one user: its candidates, their features, and its change to their odds."""

cimport cython
from libc.math cimport exp, exp2, fmax, isnan, sqrt
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from ...kernels._kernels cimport ROW_FLOATS, Arena, active, padded
from ...kernels._sequences cimport FIRST_WORD, TILE_ROWS, Strided
from ...sequences._best cimport find_best
from ._live cimport TRENDS, Live, Row
from ._users cimport User

import numpy as np


cdef enum:
    CANDIDATES = 128  # for the ranker: so many by the chains, and the rest by the pairs
    BY_CHAINS = 80
    LOGGED = 24  # features of each, which are followed by the user's own counts of it
    FEATURES = LOGGED + ROW_FLOATS
    LINKS = 8  # sums for an item over the rows of the user's last items, of which 7 are used
    TERMS = 16  # an item's words: their numbers, then their weights

CANDIDATE_COUNT, FEATURE_COUNT = CANDIDATES, FEATURES
cdef float AGEING = 0.6  # each of the last items weighs this much of the one after it
cdef float SHRINK = 10  # a row of pairs is divided by its total plus this
cdef float[7] LINK_FLOORS = [0.03, 0.003, 3e-4, 1e-4, 0.003, 0.003, 1]  # before the logarithm


@cython.final
cdef class Reranker:
    """It trusts shapes and indices. Without a ranker, it only describes candidates."""

    def __init__(self, ranker, constants, terms, Live live):
        cdef Arena arena = Arena()
        cdef size_t room = padded(len(terms))
        self.arena, self.kernels, self.live = arena, active(), live
        self.time_scale = constants.shortest or 1
        self.usual_gap = sqrt(constants.shortest * constants.longest) or 1
        self.terms = <uint16_t*>arena.hold(terms, np.uint16)
        self.nearness = <float*>arena.take(4 * (room + ROW_FLOATS))
        self.links, self.liked = <float*>arena.take(4 * LINKS * room), <float*>arena.take(8 << 16)
        self.touched, self.places = <int*>arena.take(4 * room), <int*>arena.take(4 * room)
        self.candidates = np.zeros(2 * CANDIDATES, np.intc)
        self.features = np.zeros((CANDIDATES, FEATURES), np.float32)
        if ranker:
            self.first = <float*>arena.hold(ranker.network.first, np.float32)
            self.second = <float*>arena.hold(ranker.network.second, np.float32)
            self.ranges = <float*>arena.hold(ranker.ranges, np.float32)
            self.size = ranker.network.first.shape[1]
            self.hidden = <float*>arena.take(4 * (CANDIDATES + TILE_ROWS) * self.size)

    cdef int follow_pairs(self, const User* user, double now) noexcept nogil:
        """Sum the rows of the user's last items. Returns how many items they touch."""
        cdef float age = 1, fade = 1 / self.live.boosts[TRENDS], plain, faded, fresh, weight
        cdef const Row* row
        cdef float* links
        cdef int k, j, count = 0
        for k in range(<int>user.summary.recents):
            row = &self.live.rows[<int>user.summary.items[k]]
            plain, faded = 1 / (row.totals[0] + SHRINK), 1 / (row.totals[1] * fade + SHRINK)
            fresh = exp2(-fmax(now - user.summary.times[k], 0) / self.usual_gap)
            for j in range(row.count if user.summary.items[k] != self.muted else 0):
                links, weight = self.links + LINKS * <Py_ssize_t>row.items[j], row.weights[2 * j]
                self.touched[count] = row.items[j]
                count += links[0] == 0
                links[0] += age * weight
                links[2] += age * weight * plain
                weight = row.weights[2 * j + 1] * fade
                links[1] += age * weight
                links[3] += age * weight * faded
                links[4] += weight
                links[5] += fresh * weight
                links[6] += 1
            age *= AGEING
        return count

    cdef void like_words(self, const User* user, bint clears) noexcept nogil:
        cdef const uint16_t* terms
        cdef float age = 1.0 / 65535 / 65535
        cdef int k, j
        for k in range(<int>user.summary.recents):
            terms = self.terms + 2 * TERMS * <Py_ssize_t>user.summary.items[k]
            for j in range(TERMS if user.summary.items[k] != self.muted else 0):
                if clears:
                    self.liked[2 * terms[j]] = self.liked[2 * terms[j] + 1] = 0
                else:
                    self.liked[2 * terms[j]] += age * terms[TERMS + j]
                    self.liked[2 * terms[j] + 1] += (k == 0) * age * terms[TERMS + j]
            age *= AGEING

    cdef void choose_candidates(self, int touched) noexcept nogil:
        """An item with no chance is never one."""
        cdef int* found = &self.candidates[CANDIDATES]
        cdef float* nearness = self.nearness
        cdef const float* links
        cdef bint is_free
        cdef int k, item, items = self.live.count - FIRST_WORD
        cdef int wanted = min(CANDIDATES if items <= CANDIDATES else BY_CHAINS, items)
        find_best(self.chances, self.live.count, found, wanted)
        self.candidate_count = 0
        for k in range(wanted):
            self.propose(found[k])
        for k in range(touched):
            item = self.touched[k]
            links = self.links + LINKS * <Py_ssize_t>item
            is_free = self.chances[item] > 0 and not self.places[item]
            nearness[FIRST_WORD + k] = (links[2] + links[3]) * is_free
        memset(nearness + FIRST_WORD + touched, 0, 4 * ROW_FLOATS)
        wanted = min(CANDIDATES - wanted, touched)
        if wanted:
            find_best(nearness, FIRST_WORD + touched, found, wanted)
        for k in range(wanted):
            self.propose(self.touched[found[k] - FIRST_WORD])
        for k in range(self.candidate_count):
            self.places[self.candidates[k]] = 0

    cdef inline void propose(self, int item) noexcept nogil:
        if self.chances[item] > 0 and not self.places[item]:
            self.candidates[self.candidate_count] = item
            self.candidate_count += 1
            self.places[item] = self.candidate_count

    cdef void describe_user(self, float* out, const User* user, double time) noexcept nogil:
        cdef float age = 1
        cdef int k
        out[0], out[1] = 1 + user.summary.baskets, 1 + user.own.count
        out[2], out[3], out[4] = self.in_scale(time - user.summary.last), 1 + isnan(time), 1e-9
        for k in range(<int>user.summary.recents):  # whether the user follows trends
            out[4] += age * self.live.popularity(<int>user.summary.items[k])
            age *= AGEING

    cdef inline float in_scale(self, double gap) noexcept nogil:
        return 1 + min(fmax(gap, 0) / self.time_scale, 1e30)

    cdef void describe_item(self, float* out, int item, double now) noexcept nogil:
        cdef const float* links = self.links + LINKS * <Py_ssize_t>item
        cdef const uint16_t* terms = self.terms + 2 * TERMS * <Py_ssize_t>item
        cdef float alike = 0.1, like_last = 0.1
        cdef int k
        out[0], out[1] = self.chances[item] + 1e-12, self.live.popularity(item)
        for k in range(7):
            out[2 + k] = LINK_FLOORS[k] + links[k]
        for k in range(TRENDS):
            out[9 + k] = 0.3 + self.live.trends[k, item] / self.live.boosts[k]
        for k in range(TERMS if terms[TERMS] else 0):
            alike += self.liked[2 * terms[k]] * terms[TERMS + k]
            like_last += self.liked[2 * terms[k] + 1] * terms[TERMS + k]
        out[14], out[15] = alike, like_last
        for k in range(2):
            out[16 + k] = self.in_scale(now - self.live.times[item, k])

    cdef void describe_candidates(self, const User* user, double time) noexcept nogil:
        cdef double now = self.live.now if isnan(time) else time
        cdef int k, own, touched = self.follow_pairs(user, now)
        cdef float common[5]
        cdef float* row
        self.choose_candidates(touched)
        self.describe_user(common, user, time)
        self.like_words(user, False)
        for k in range(user.own.count):
            self.places[user.own.items[k]] = k + 1
        for k in range(self.candidate_count):
            row = &self.features[k, 0]
            self.describe_item(row + 1, self.candidates[k], now)
            memcpy(row + LOGGED - 5, common, sizeof(common))
        self.kernels.sequences.logarithms(&self.features[0, 0], CANDIDATES * FEATURES)
        for k in range(self.candidate_count):
            row, own = &self.features[k, 0], self.places[self.candidates[k]] - 1
            row[0] = 1
            if own < 0:
                memset(row + LOGGED, 0, 4 * ROW_FLOATS)
            else:
                memcpy(row + LOGGED, self.own_features + own * ROW_FLOATS, 4 * ROW_FLOATS)
        self.like_words(user, True)
        for k in range(user.own.count):
            self.places[user.own.items[k]] = 0
        for k in range(touched):
            memset(self.links + LINKS * <Py_ssize_t>self.touched[k], 0, 4 * LINKS)

    cdef void rerank(self) noexcept:
        """The ranker's answer multiplies a candidate's odds."""
        cdef Py_ssize_t k, j, size = self.size
        cdef const float* ranges = self.ranges
        cdef float* row
        cdef float gain
        cdef float* hidden = self.hidden
        for k in range(self.candidate_count):
            row = &self.features[k, 0]
            for j in range(FEATURES):
                row[j] = min(max(row[j], ranges[j]), ranges[FEATURES + j])
        self.kernels.sequences.multiply(
            hidden, Strided(&self.features[0, 0], FEATURES, 1), self.first,
            self.candidate_count, FEATURES, size,
        )
        for k in range(self.candidate_count * size):
            hidden[k] = max(hidden[k], 0)
        for k in range(self.candidate_count):
            self.kernels.queries.dots(&gain, hidden + k * size, &self.second, 1, size)
            gain += self.second[size]
            self.chances[self.candidates[k]] *= exp(min(max(gain, -30), 30))
