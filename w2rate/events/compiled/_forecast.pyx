"""The timing network on one user: what it is told, and what it answers. See timing.py."""

cimport cython
from libc.math cimport isnan, log, log1p
from libc.string cimport memset

from ...kernels._kernels cimport ROW_FLOATS, Arena, padded
from ...kernels._sequences cimport FIRST_WORD
from ._chains cimport EVER, IN_LAST_BASKET, LATELY, UNKNOWN_TIME, Chains
from ._users cimport Summary, User

import numpy as np


cdef enum:
    MARKS = 16  # a time is told by which of so many it has passed
    PER_KIND = 4
    ASKED = 1 + MARKS  # the last inputs, which are zeros unless the moment asked about is known

MARK_COUNT, ASKED_INPUTS = MARKS, ASKED


def input_count(int size, int kinds):
    return 4 + size + PER_KIND * kinds + 3 * MARKS + UNKNOWN_TIME + ASKED


cdef inline float* mark(float* out, double time, const double* marks) noexcept nogil:
    cdef int k
    for k in range(MARKS):
        out[k] = 0.5 * (time > marks[k])
    return out + MARKS


@cython.final
cdef class Forecaster:
    """It trusts the shapes of `timing`. Without a network, it only describes users."""

    def __init__(self, Chains chains, timing):
        cdef Arena arena = Arena()
        self.arena, self.chains = arena, chains
        self.inputs, self.is_fitted = input_count(chains.size, chains.kinds), bool(timing.network)
        self.marks = <double*>arena.hold(timing.marks, np.float64)
        if not self.is_fitted:
            return
        self.knots, self.bins = timing.gaps.knots, len(timing.gaps)
        self.longest_gap, self.tail = timing.gaps.longest, timing.gaps.tail
        self.first = <float*>arena.hold(timing.network.first, np.float32)
        self.second = <float*>arena.hold(timing.network.second, np.float32)
        self.hidden_size, self.outputs = timing.network.first.shape[1], timing.network.outputs
        cdef int most = max(self.inputs, self.hidden_size + 1)
        self.features, self.weights = <float*>arena.take(4 * most), <float*>arena.take(4 * most)
        self.rows = <float**>arena.take(sizeof(float*) * most)
        self.hidden = <float*>arena.take(4 * (self.hidden_size + 1))
        self.out = <float*>arena.take(4 * self.outputs)
        self.scratch = <float*>arena.take(4 * padded(self.bins + 1))

    cdef void describe(self, float* out, const User* user, double time) noexcept nogil:
        cdef const Summary* summary = &user.summary
        cdef double elapsed = summary.last - summary.first
        cdef const float* counts
        cdef int rows[2]
        cdef int k, kind, kinds = self.chains.kinds
        memset(out, 0, 4 * self.inputs)
        out[0], out[1] = 1, not summary.baskets
        out[2], out[3] = 0.5 * log1p(summary.baskets), 0.5 * log1p(summary.last_size)
        out += 4
        for k in range(self.chains.size):
            out[k] = user.state[k] * self.chains.scanner.scale / 2
        out += self.chains.size
        for k in range(user.own.count if kinds else 0):
            kind, counts = user.own.items[k] - FIRST_WORD, user.own.counts + k * ROW_FLOATS
            if 0 <= kind < kinds:
                out[PER_KIND * kind] = 1
                out[PER_KIND * kind + 1] = log(counts[EVER])
                out[PER_KIND * kind + 2] = counts[IN_LAST_BASKET] / summary.last_size
                out[PER_KIND * kind + 3] = min(counts[LATELY] - counts[IN_LAST_BASKET], 2) * 2
        out += PER_KIND * kinds
        if not summary.baskets:
            return
        out = mark(out, elapsed, self.marks + MARKS)
        out = mark(out, summary.gap, self.marks)
        out = mark(out, elapsed / max(summary.baskets - 1, 1), self.marks)
        if self.chains.day:
            self.chains.hour_and_weekday(rows, summary.last)
            out[rows[0]] = out[rows[1]] = 1
        if not isnan(time):
            out[UNKNOWN_TIME] = 1
            mark(out + UNKNOWN_TIME + 1, time - summary.last, self.marks)

    cdef const float* forecast(self, const User* user, double time) noexcept nogil:
        cdef int k
        self.describe(self.features, user, time)
        self.layer(self.hidden, self.features, self.inputs, self.first, self.hidden_size)
        for k in range(self.hidden_size):
            self.hidden[k] = max(self.hidden[k], 0)
        self.hidden[self.hidden_size] = 1
        self.layer(self.out, self.hidden, self.hidden_size + 1, self.second, self.outputs)
        return self.out

    cdef void layer(
        self, float* out, const float* inputs, int count, float* table, int width
    ) noexcept nogil:
        """Most inputs are 0, and their rows are not read."""
        cdef int k, used = 0
        for k in range(count):
            self.rows[used], self.weights[used] = table + k * width, inputs[k]
            used += inputs[k] != 0
        self.chains.kernels.gather(out, self.rows, self.weights, used, width)

    cdef void judge_gap(self, float* out, double gap) noexcept:
        """By the last forecast, the surprise of a gap's bin, and of so long a silence. Both go on
        growing past the longest gap that training saw."""
        cdef const float* logits = self.out + self.chains.kinds
        cdef float* odds = self.scratch
        cdef int k, at = 0, room = padded(self.bins + 1)
        cdef float top
        for k in range(room):
            odds[k] = logits[k] if k <= self.bins else -1e30
        for k in range(self.bins - 1):
            at += gap > self.knots[k, self.knots.shape[1] - 1]
        cdef double total = self.chains.kernels.sequences.exponentiate(odds, odds, 1, room, &top)
        cdef double later = odds[at] * self.beyond(at, gap)
        for k in range(at + 1, self.bins + 1):
            later += odds[k]
        out[0], out[1] = log(total) + top - logits[at], log(total / later)
        if gap > self.longest_gap > 0:
            out[0] += log(gap / self.longest_gap)

    cdef double beyond(self, int at, double gap) noexcept:
        """One entry of `Bins.beyond`."""
        cdef const double* knots = &self.knots[at, 0]
        cdef int k = 0, last = self.knots.shape[1] - 1
        cdef double share = 1
        if gap > knots[0]:
            while k < last and knots[k + 1] <= gap:
                k += 1
            share = 0
            if k < last:
                share = 1 - (k + (gap - knots[k]) / (knots[k + 1] - knots[k])) / last
        if at < self.bins - 1:
            return share
        return (1 - self.tail) * share + self.tail * (knots[last] / gap if gap > knots[last] else 1)
