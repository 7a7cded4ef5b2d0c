"""The loops of the forward mode's queries. They trust the shapes and indices of predictor.py.

`tokens` are rows, with a boundary first. Position t has read tokens[:t + 1], and guesses the next.
`logits` has a row for each of `positions`, padded with very low numbers.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from ..files._quantised cimport Reader
from ..kernels._kernels cimport Arena, Kernels, active, enter_fast_floats, leave_fast_floats, padded
from ..kernels._sequences cimport BOUNDARY, FIRST_WORD, Scanner, Step, scan_width
from ._best cimport find_best
from ._counts cimport gram_context
from ._repeats cimport Repeats, forget, is_repeat, note
from ._tables cimport Table, discounted, find, find_entry, token_at

import numpy as np


cdef enum:
    TABLES = 3  # near, then the n-grams whose contexts are 1 and 2 tokens long
    POPULARITY = TABLES  # its share follows theirs
    # A walk is a state, room for the next, and room to widen a quantised keep and push.
    WALK_ROWS = 5


cdef void* zeros(size_t size) except NULL:
    cdef void* block = calloc(size, 1)
    if not block:
        raise MemoryError
    return block


@cython.final
cdef class PredictKernel:
    """It holds no scratch, so threads may share it."""

    cdef Arena arena
    cdef Scanner model
    cdef Reader quantised  # the chains, if they are
    cdef Table tables[TABLES]
    cdef const double* ages  # the weight of each of the last tokens in the near table
    cdef const float* popularity
    cdef int width, count, reach, history

    def __init__(self, weights, constants, tables, ages, popularity):
        cdef Arena arena = Arena()
        self.arena, self.width, self.count = arena, scan_width(weights.size), len(weights.chains)
        self.model.size, self.model.scale = weights.size, constants.scale
        self.reach = constants.repeat_reach
        if isinstance(weights.chains, np.ndarray):
            self.model.chains = <float*>arena.hold(weights.chains, np.float32)
        else:
            self.quantised = Reader(weights.chains)
        self.model.repeat = <float*>arena.hold(weights.repeat, np.float32)
        self.ages, self.history = <double*>arena.hold(ages, np.float64), len(ages)
        self.popularity = <float*>arena.hold(popularity, np.float32)
        for k, table in enumerate(tables):
            self.tables[k] = Table(
                rows=len(table.contexts),
                contexts=<uint64_t*>arena.hold(table.contexts, np.uint64),
                starts=<int64_t*>arena.hold(table.starts, np.int64),
                scales=<double*>arena.hold(table.scales, np.float64),
                masses=<double*>arena.hold(table.masses, np.float64),
                tokens=arena.hold(table.tokens, table.tokens.dtype),
                token_bytes=table.tokens.itemsize,
                weights=arena.hold(table.weights, np.float32 if table.levels is None else np.uint8),
                levels=<float*>arena.hold(table.levels, np.float32),
                discount=table.discount,
            )

    def new_walk(self):
        return np.zeros(WALK_ROWS * self.width, np.float32)

    def contexts(
        self, const int[::1] tokens, const int64_t[::1] positions, int64_t start, float[::1] walk
    ):
        """What targets multiply at each of the rising positions. `walk` has the state before
        tokens[start], which becomes the state at the last position."""
        out = np.empty((positions.shape[0], self.width), np.float32)
        cdef float[:, ::1] contexts = out
        cdef Py_ssize_t i
        cdef unsigned float_mode
        with nogil:
            float_mode = enter_fast_floats()
            for i in range(positions.shape[0]):
                self.scan(&walk[0], &tokens[0] + start, positions[i] + 1 - start)
                self.write_context(&contexts[i, 0], &walk[0])
                start = positions[i] + 1
            leave_fast_floats(float_mode)
        return out

    cdef void scan(self, float* walk, const int* tokens, int64_t count) noexcept nogil:
        cdef const Kernels* kernels = active()
        cdef float* row = walk + 2 * self.width
        cdef Step step = Step(row, NULL)
        cdef int64_t t
        for t in range(count):
            if self.model.chains:
                kernels.sequences.look_up(&self.model, &step, tokens + t, NULL, 1)
            else:
                self.quantised.widen(tokens[t], row, <uint8_t*>(row + 2 * self.width))
                if tokens[t] == BOUNDARY:  # it must forget all of the sequence before
                    memset(row, 0, 4 * self.width)
                kernels.sequences.project_chains(row, self.model.size)
            kernels.sequences.scan(walk, &step, 1, self.model.size)
            memcpy(walk, walk + self.width, 4 * self.width)

    cdef void write_context(self, float* context, const float* state) noexcept nogil:
        cdef int j
        cdef float scale = self.model.scale
        for j in range(self.width):
            context[j] = scale * state[j]
        context[self.model.size] = 1

    def add_repeats(
        self, float[:, ::1] logits, const int[::1] tokens, const int64_t[::1] positions
    ):
        cdef int* scratch = <int*>zeros(4 * <size_t>self.count)
        cdef int64_t i
        with nogil:
            for i in range(positions.shape[0]):
                self.add_repeat_bias(&logits[i, 0], &tokens[positions[i]], scratch)
        free(scratch)

    cdef void add_repeat_bias(self, float* logits, const int* last, int* scratch) noexcept nogil:
        """Once to each repeat. `scratch` has a zero for each token, before and after."""
        cdef Repeats repeats = Repeats(scratch, 0, self.reach)
        cdef int age = 0, now = self.reach
        while age < self.reach and last[-age] != BOUNDARY:
            if not is_repeat(&repeats, last[-age], now):
                note(&repeats, last[-age], now - age)
                logits[last[-age]] += self.model.repeat[0] * is_repeat(&repeats, last[-age], now)
            age += 1
        while age:
            age -= 1
            forget(&repeats, last[-age])

    def learned(
        self,
        const float[:, ::1] logits,
        const int[::1] tokens,
        const int64_t[::1] positions,
        float sharpness,
    ):
        """The learned part's log-probability of each position's next token."""
        out = np.empty(positions.shape[0])
        cdef double[::1] logs = out
        cdef float[::1] scratch = np.empty(logits.shape[1], np.float32)
        cdef const Kernels* kernels = active()
        cdef Py_ssize_t i
        cdef int token
        cdef float top
        cdef double total
        with nogil:
            for i in range(positions.shape[0]):
                total = kernels.sequences.exponentiate(
                    &scratch[0], &logits[i, 0], sharpness, logits.shape[1], &top
                )
                token = tokens[positions[i] + 1]
                logs[i] = sharpness * (logits[i, token] - top) - log(total)
        return out

    def counted(self, const int[::1] tokens, const int64_t[::1] positions):
        """For each position, from each table and then popularity: the probability that it gives
        the next token, and the sum that it gives all tokens."""
        out = np.zeros((2, positions.shape[0], TABLES + 1))
        cdef double[:, :, ::1] found = out
        cdef const Table* table
        cdef const int* last
        cdef int64_t i, row, at
        cdef int k, age
        cdef double weight
        with nogil:
            for i in range(positions.shape[0]):
                last = &tokens[positions[i]]
                found[0, i, POPULARITY], found[1, i, POPULARITY] = self.popularity[last[1]], 1
                for k in range(TABLES):
                    table = &self.tables[k]
                    for age in range(self.rows_asked(k, last)):
                        row = self.row_of(k, last - age, age, &weight)
                        if row < 0:
                            continue
                        found[1, i, k] += weight * table.masses[row]
                        at = find_entry(table, row, last[1])
                        if at >= 0:
                            weight *= table.scales[row]
                            found[0, i, k] += weight * discounted(table, at)
        return out

    def best(
        self,
        float[:, ::1] logits,
        const int[::1] tokens,
        const int64_t[::1] positions,
        float sharpness,
        const double[::1] shares,
        int wanted,
        bint exclude_seen,
        list words,
    ):
        """For each position, the `wanted` likeliest words and their probabilities. `wanted` is 1 to
        the number of words. It spoils the logits, which lack the bias of repeats."""
        cdef int* best = <int*>zeros(4 * (<size_t>wanted + self.count))
        cdef const int* last
        cdef float* scores
        cdef double unit
        cdef Py_ssize_t i
        cdef int k
        guesses = []
        try:
            for i in range(positions.shape[0]):
                with nogil:
                    scores, last = &logits[i, 0], &tokens[positions[i]]
                    self.add_repeat_bias(scores, last, best + wanted)
                    unit = self.mix(scores, last, sharpness, &shares[0])
                    while exclude_seen and last[0] != BOUNDARY:
                        scores[last[0]] = -1
                        last -= 1
                    find_best(scores, self.count, best, wanted)
                guesses.append([
                    (words[best[k] - FIRST_WORD], min(scores[best[k]] * unit, 1.0))
                    for k in range(wanted)
                    if scores[best[k]] >= 0
                ])
        finally:
            free(best)
        return guesses

    cdef double mix(
        self, float* scores, const int* last, float sharpness, const double* shares
    ) noexcept nogil:
        """Turn learned logits into the model's scores. Returns the probability of a score of 1."""
        cdef const Kernels* kernels = active()
        cdef float top
        cdef double unit = self.learned_share(last, shares) / kernels.sequences.exponentiate(
            scores, scores, sharpness, padded(self.count), &top
        )
        cdef int k
        for k in range(TABLES):
            if shares[k]:
                self.add_counts(scores, k, last, shares[k] / unit)
        cdef float share = shares[POPULARITY] / unit
        kernels.scatter(&scores, &share, 1, self.popularity, self.count)
        return unit

    cdef inline int rows_asked(self, int k, const int* last) noexcept nogil:
        cdef int count = 0
        while not k and count < self.history and last[-count] != BOUNDARY:
            count += 1
        return 1 if k else count

    cdef inline int64_t row_of(
        self, int k, const int* last, int age, double* weight
    ) noexcept nogil:
        weight[0] = 1 if k else self.ages[age]
        return find(self.tables[k].contexts, self.tables[k].rows, gram_context(last, k or 1))

    cdef double learned_share(self, const int* last, const double* shares) noexcept nogil:
        """Whatever probability the tables do not hand out."""
        cdef double weight, share = 1 - shares[POPULARITY]
        cdef int64_t row
        cdef int k, age
        for k in range(TABLES):
            for age in range(self.rows_asked(k, last)):
                row = self.row_of(k, last - age, age, &weight)
                if row >= 0:
                    share -= shares[k] * weight * self.tables[k].masses[row]
        return max(share, 1e-12)

    cdef void add_counts(self, float* scores, int k, const int* last, double share) noexcept nogil:
        cdef Table table = self.tables[k]
        cdef int64_t row, at
        cdef int age
        cdef double weight
        cdef float factor
        for age in range(self.rows_asked(k, last)):
            row = self.row_of(k, last - age, age, &weight)
            if row < 0:
                continue
            factor = share * weight * table.scales[row]
            for at in range(table.starts[row], table.starts[row + 1]):
                scores[token_at(&table, at)] += factor * discounted(&table, at)
