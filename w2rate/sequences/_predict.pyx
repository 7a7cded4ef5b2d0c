"""The loops of the forward mode's queries. They trust the shapes and indices of predictor.py.

`tokens` are rows, with a boundary first. Position t has read tokens[:t + 1], and guesses the next.
`logits` has a row for each of `positions`, padded with very low numbers.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from ..files._quantised cimport Reader, read_row
from ..kernels._kernels cimport (
    BOUNDARY,
    FIRST_WORD,
    Arena,
    Kernels,
    Scanner,
    Step,
    active,
    enter_fast_floats,
    leave_fast_floats,
    scan_width,
)
from ._best cimport find_best
from ._counts cimport gram_context

import numpy as np


cdef enum:
    TABLES = 3  # near, then the n-grams whose contexts are 1 and 2 tokens long
    POPULARITY = TABLES  # its share follows theirs

cdef struct Table:  # see Table.rows in counts.py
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


@cython.final
cdef class PredictKernel:
    """It holds no scratch, so threads may share it."""

    cdef Arena arena
    cdef Scanner model
    cdef object quantised  # the chains, if they are
    cdef Table tables[TABLES]
    cdef const double* ages  # the weight of each of the last tokens in the near table
    cdef const float* popularity
    cdef int width, count, reach, history

    def __init__(self, chains, repeat, int size, float scale, int reach, ages, tables, popularity):
        cdef Arena arena = Arena()
        self.arena, self.width, self.count = arena, scan_width(size), len(chains)
        self.model.size, self.model.scale, self.reach = size, scale, reach
        if isinstance(chains, np.ndarray):
            self.model.chains = <float*>arena.hold(chains, np.float32)
        else:
            self.quantised = chains
        self.model.repeat = <float*>arena.hold(repeat, np.float32)
        self.ages, self.history = <double*>arena.hold(ages, np.float64), len(ages)
        self.popularity = <float*>arena.hold(popularity, np.float32)
        for k, table in enumerate(tables):
            contexts, starts, scales, masses, tokens, weights, levels, discount = table
            self.tables[k] = Table(
                len(contexts),
                <uint64_t*>arena.hold(contexts, np.uint64),
                <int64_t*>arena.hold(starts, np.int64),
                <double*>arena.hold(scales, np.float64),
                <double*>arena.hold(masses, np.float64),
                arena.hold(tokens, tokens.dtype),
                tokens.itemsize,
                arena.hold(weights, np.float32 if levels is None else np.uint8),
                <float*>arena.hold(levels, np.float32),
                discount,
            )

    def contexts(
        self, const int[::1] tokens, const int64_t[::1] positions, int64_t start, float[::1] walk
    ):
        """What targets multiply at each of the rising positions. `walk` is two rows: the state
        before tokens[start], which becomes the state at the last position, and scratch."""
        out = np.empty((positions.shape[0], self.width), np.float32)
        cdef float[:, ::1] contexts = out
        cdef const Kernels* kernels = active()
        cdef Reader chains = None if self.quantised is None else Reader(self.quantised, 1)
        cdef Step step
        cdef Py_ssize_t i, j
        cdef unsigned float_mode
        with nogil:
            float_mode = enter_fast_floats()
            for i in range(positions.shape[0]):
                while start <= positions[i]:
                    if chains is None:
                        kernels.look_up(&self.model, &step, &tokens[start], NULL, 1)
                        kernels.scan(&walk[0], &step, 1, self.model.size)
                    else:
                        self.scan_quantised(chains, &walk[0], tokens[start])
                    memcpy(&walk[0], &walk[self.width], 4 * self.width)
                    start += 1
                for j in range(self.width):
                    contexts[i, j] = self.model.scale * walk[j]
                contexts[i, self.model.size] = 1
            leave_fast_floats(float_mode)
        return out

    cdef void scan_quantised(self, Reader chains, float* walk, int token) noexcept nogil:
        cdef Scanner one = self.model
        one.chains = read_row(chains, token, 0)
        if token == BOUNDARY:  # it must forget all of the sequence before
            memset(one.chains, 0, 4 * self.width)
        active().project_chains(one.chains, one.size)
        cdef Step step = Step(one.chains, NULL)
        active().scan(walk, &step, 1, one.size)

    def add_repeats(
        self, float[:, ::1] logits, const int[::1] tokens, const int64_t[::1] positions
    ):
        """Add the repeat bias, once, to each word that the sequence has had lately."""
        cdef char* added = <char*>calloc(self.count, 1)
        cdef int64_t i, t, first
        if not added:
            raise MemoryError
        with nogil:
            for i in range(positions.shape[0]):
                first = positions[i]
                while tokens[first] != BOUNDARY and positions[i] - first < self.reach:
                    if tokens[first] >= FIRST_WORD and not added[tokens[first]]:
                        logits[i, tokens[first]] += self.model.repeat[0]
                    added[tokens[first]] = 1
                    first -= 1
                for t in range(first, positions[i] + 1):
                    added[tokens[t]] = 0
        free(added)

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
                total = kernels.exponentiate(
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
        """For each position, the `wanted` (at least 1) likeliest words. It spoils the logits."""
        cdef int[::1] best = np.empty(wanted, np.intc)
        cdef const Kernels* kernels = active()
        cdef const int* last
        cdef float* scores
        cdef Py_ssize_t i
        cdef int k
        cdef float top, share
        cdef double unit  # the probability of a score of 1
        guesses = []
        for i in range(positions.shape[0]):
            with nogil:
                scores, last = &logits[i, 0], &tokens[positions[i]]
                unit = self.learned_share(last, &shares[0]) / kernels.exponentiate(
                    scores, scores, sharpness, logits.shape[1], &top
                )
                for k in range(TABLES):
                    if shares[k]:
                        self.add_counts(scores, k, last, shares[k] / unit)
                share = shares[POPULARITY] / unit
                kernels.scatter(&scores, &share, 1, self.popularity, self.count)
                while exclude_seen and last[0] != BOUNDARY:
                    scores[last[0]] = -1
                    last -= 1
                find_best(scores, self.count, &best[0], wanted)
            guesses.append([
                (words[best[k] - FIRST_WORD], min(scores[best[k]] * unit, 1.0))
                for k in range(wanted)
                if scores[best[k]] >= 0
            ])
        return guesses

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
