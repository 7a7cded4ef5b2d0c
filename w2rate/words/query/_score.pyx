"""Scores words in their contexts, one word at a time, so that a long text takes no more memory."""

cimport cython
from libc.math cimport exp, fabs, isfinite, log1p
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ...files._quantised cimport Reader, expect_codes, read_row
from ...kernels._kernels cimport Arena, Kernels, active, padded
from ._chains cimport Chains
from ._sentences cimport (
    BAG_SPAN,
    LONGEST_SINGLE,
    TEXT_SLOTS,
    check,
    check_ids,
    keep_known,
    list_neighbours,
    slot_of,
)

import numpy as np


cdef struct Reach:
    int bag, chain  # the windows
    int even  # Constants.even_reach
    bint shrink, split, skip_gram


@cython.final
cdef class Scorer:
    """`totals` is for one thread at a time. The others keep the GIL, so any number may call them.

    It trusts the shapes of the tables that _score.pyi lists.
    """

    cdef Arena arena
    cdef const Kernels* kernels
    cdef Chains chains
    cdef Reach reach
    cdef Reader vectors
    cdef const float* keep
    cdef Reader targets
    cdef const double* offsets
    cdef const int32_t* path_nodes
    cdef const float* path_signs
    cdef const int64_t* path_offsets
    cdef Py_ssize_t words
    cdef readonly double unknown_gain
    cdef int bag_size, bag_slots, width, bias
    cdef bint has_chains
    cdef float* context
    cdef int32_t* steps
    cdef float* weights
    cdef float** rows

    def __init__(self, Reach reach, targets, int bias, offsets, double unknown_gain, paths, bag,
                 Chains chains):
        cdef Arena arena = Arena()
        cdef size_t most = 2 * BAG_SPAN * reach.bag
        self.arena, self.kernels, self.reach, self.chains = arena, active(), reach, chains
        self.targets, self.unknown_gain = Reader(targets).with_slots(1, NULL, 0), unknown_gain
        self.offsets, self.words = <double*>arena.hold(offsets, np.float64), len(offsets)
        self.width, self.bias, self.has_chains = targets.shape[1], bias, chains is not None
        self.context = <float*>arena.take(4 * self.width)
        if paths is not None:
            self.path_nodes = <int32_t*>arena.hold(paths.nodes, np.int32)
            self.path_signs = <float*>arena.hold(paths.signs, np.float32)
            self.path_offsets = <int64_t*>arena.hold(paths.offsets, np.int64)
        if bag is not None:
            vectors, self.bag_size = bag.vectors, bag.size
            if vectors.shape[1] != padded(self.bag_size):
                raise ValueError("the bag's vectors are not padded")
            self.bag_slots = 1 << int(most).bit_length()
            self.vectors = Reader(vectors).with_slots(self.bag_slots, NULL, 0)
            self.keep, self.words = <float*>arena.hold(bag.keep_chances, np.float32), len(vectors)
            self.steps = <int32_t*>arena.take(4 * most)
            self.weights = <float*>arena.take(4 * most)
            self.rows = <float**>arena.take(sizeof(float*) * most)

    def totals(self, const int32_t[::1] ids, const int64_t[::1] offsets):
        """For each sentence, the sum of log(P(word | context) / P(word))."""
        check(ids, offsets, self.words)
        result = np.zeros(offsets.shape[0] - 1)
        cdef double[::1] out = result
        cdef Py_ssize_t k
        with nogil:
            for k in range(out.shape[0]):
                if offsets[k + 1] > offsets[k]:
                    out[k] = self.total(&ids[offsets[k]], offsets[k + 1] - offsets[k])
        return result

    def mean(self, const int32_t[::1] ids):
        """For one sentence, unknown words included. None if it needs a batch's warning or error."""
        cdef int32_t words[LONGEST_SINGLE]
        cdef int count = keep_known(ids, self.words, words)
        if not count:
            return None
        cdef double total = self.total(words, count) + self.unknown_gain * (ids.shape[0] - count)
        cdef float mean = total / ids.shape[0]
        return mean if isfinite(mean) else None

    def context_at(self, const int32_t[::1] ids, Py_ssize_t place):
        """The row that a target multiplies to give its word's score at this place."""
        check_ids(ids, self.words)
        if not 0 <= place < ids.shape[0]:
            raise IndexError(f"there is no place {place} among {ids.shape[0]} words")
        self.compose(&ids[0], ids.shape[0], place)
        return np.array(<float[:self.width]>self.context)

    cdef double total(self, const int32_t* words, int64_t count) noexcept nogil:
        cdef double total = 0, margin
        cdef int64_t place, step
        cdef int word
        for place in range(min(count, TEXT_SLOTS)):
            self.expect(words[place])
        for place in range(count):
            self.compose(words, count, place)
            word = words[place]
            total += self.offsets[word]
            if not self.path_offsets:
                total += self.logit(word)
                continue
            for step in range(self.path_offsets[word], self.path_offsets[word + 1]):
                margin = self.path_signs[step] * self.logit(self.path_nodes[step])
                total -= log1p(exp(-fabs(margin))) + 0.5 * (fabs(margin) - margin)
        return total

    cdef inline void expect(self, int word) noexcept nogil:
        """Start fetching those of the word's rows that will have to be widened."""
        if self.bag_size:
            expect_codes(self.vectors, word, 1)
        if self.has_chains:
            self.chains.expect(word)
        if not self.path_offsets:
            expect_codes(self.targets, word, 1)

    cdef inline float logit(self, int64_t row) noexcept nogil:
        cdef float* target = read_row(self.targets, row, 0)
        cdef float logit
        self.kernels.queries.dots(&logit, self.context, &target, 1, self.width)
        return logit

    cdef void compose(self, const int32_t* words, int64_t count, int64_t place) noexcept nogil:
        cdef int k, listed
        cdef const int32_t* word
        cdef float total = 0
        memset(self.context, 0, 4 * self.width)
        if self.bag_size:
            listed = list_neighbours(self.steps, self.weights, words, count, place, self.keep,
                                     self.reach.bag, self.reach.shrink, self.reach.even)
            for k in range(listed):
                total += self.weights[k]
            if self.reach.skip_gram and total > 1:  # it scored one word at a time: take their mean
                for k in range(listed):
                    self.weights[k] /= total
            for k in range(listed):
                word = words + place + self.steps[k]
                self.rows[k] = read_row(self.vectors, word[0], slot_of(word, self.bag_slots))
            self.kernels.gather(self.context, self.rows, self.weights, listed, self.bag_size)
        if self.has_chains:
            self.chains.add_window(self.context, words, count, place, self.reach.chain,
                                   self.reach.split)
        self.context[self.bias] = 1
