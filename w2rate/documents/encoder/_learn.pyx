"""Doc2Rate's training step. It trusts the shapes and indices that this folder's modules give.

tests/document_reference.py states the objective, and does in NumPy what `Learner.train` does.
"""

import numpy as np

from libc.math cimport expf, log, logf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from ...kernels._kernels cimport (
    Arena,
    Kernels,
    active,
    enter_fast_floats,
    leave_fast_floats,
    prefetch_for_later,
    prefetch_item,
    random_bits,
)


# One of the two parts of a passage.
cdef struct Part:
    int count
    float** rows
    float** squares
    float* factors  # of each row in the sum
    float* unit  # the sum, at length 1
    float* gradient
    float length


cdef class Learner:
    """One thread's scratch, and its view of the passages and the weights."""

    cdef Arena arena
    cdef const Kernels* kernels
    cdef const int64_t* starts
    cdef const int32_t* families
    cdef const int32_t* counts
    cdef float* rows
    cdef float* squares
    cdef const float* importance
    cdef const int32_t* slots  # each family's among the copies, or -1
    cdef const int32_t* copied  # the family in each slot
    cdef int copy_count
    cdef readonly int unmerged  # calls of `train` since the copies were taken
    cdef float* copies  # their rows
    cdef float* copy_squares
    cdef float* origins  # the same, as they were when they were copied
    cdef float* origin_squares
    cdef float* damped  # 1 + log(count)
    cdef float** choices  # the passage's own rest, and then the latest other ones
    cdef float* chances
    cdef Part query, rest
    cdef int width, negatives
    cdef float scale
    cdef double query_words, overlap, dropout

    def __init__(self, starts, families, counts, weights, recipe, int longest, copied, slots):
        """Passage i is entries starts[i]:starts[i + 1], with at most `longest` words.

        The `copied` families are so common that threads would pass their rows to and fro. So
        `train` works on copies of those, and `merge` adds what they have learned.
        """
        self.arena = Arena()
        self.starts = <int64_t*>self.arena.hold(starts, np.int64)
        self.families = <int32_t*>self.arena.hold(families, np.int32)
        self.counts = <int32_t*>self.arena.hold(counts, np.int32)
        self.rows = <float*>self.arena.hold(weights.rows, np.float32)
        self.squares = <float*>self.arena.hold(weights.squares, np.float32)
        self.importance = <float*>self.arena.hold(weights.importance, np.float32)
        self.width, self.negatives = weights.rows.shape[1], max(round(recipe.negatives), 1)
        self.scale, self.query_words = recipe.scale, recipe.query_words
        self.overlap, self.dropout = recipe.overlap, recipe.dropout
        self.copied = <int32_t*>self.arena.hold(copied, np.int32)
        self.slots, self.copy_count = <int32_t*>self.arena.hold(slots, np.int32), len(copied)
        self.copies = self.floats(self.copy_count * self.width)
        self.origins = self.floats(self.copy_count * self.width)
        self.copy_squares = self.floats(self.copy_count)
        self.origin_squares = self.floats(self.copy_count)

        self.damped = self.floats(longest + 1)
        for count in range(1, longest + 1):
            self.damped[count] = 1 + log(count)
        self.make_room(&self.query, longest)
        self.make_room(&self.rest, longest)
        self.chances = self.floats(self.negatives + 1)
        self.choices = <float**>self.arena.take((self.negatives + 1) * sizeof(float*))
        self.choices[0] = self.rest.unit
        cdef float* kept = self.floats(self.negatives * self.width)
        cdef int k
        for k in range(self.negatives):
            self.choices[1 + k] = kept + k * self.width

    cdef float* floats(self, size_t count) except NULL:
        return <float*>self.arena.take(count * sizeof(float))

    cdef int make_room(self, Part* part, int longest) except -1:
        part.squares = <float**>self.arena.take(longest * sizeof(float*))
        part.rows = <float**>self.arena.take(longest * sizeof(float*))
        part.factors = self.floats(longest)
        part.unit, part.gradient = self.floats(self.width), self.floats(self.width)
        return 0

    def train(self, const int64_t[::1] passages, float rate, uint64_t seed):
        """A step for each of these distinct passages. Returns the loss, the number of samples and
        the loss of guessing. Only the copies carry over between calls."""
        cdef Py_ssize_t k, seen = 0
        cdef int others
        cdef double loss = 0, guessing = 0
        cdef unsigned saved
        self.kernels = active()
        with nogil:
            saved = enter_fast_floats()
            if not self.unmerged:
                self.take_copies()
            self.unmerged += 1
            for k in range(passages.shape[0]):
                if k + 2 < passages.shape[0]:
                    self.expect(passages[k + 1], passages[k + 2])
                self.split(passages[k], &seed)
                if not (self.compose(&self.query) and self.compose(&self.rest)):
                    continue
                others = min(seen, self.negatives)
                if others:
                    loss += self.choose(1 + others)
                    guessing += log(1 + others)
                    self.learn(&self.query, rate)
                    self.learn(&self.rest, rate)
                memcpy(
                    self.choices[1 + seen % self.negatives],
                    self.rest.unit,
                    self.width * sizeof(float),
                )
                seen += 1
            leave_fast_floats(saved)
        return loss, max(seen - 1, 0), guessing

    def merge(self):
        if self.unmerged:
            with nogil:
                self.merge_copies()
        self.unmerged = 0

    cdef void take_copies(self) noexcept nogil:
        cdef Py_ssize_t slot, family, size = self.width * sizeof(float)
        for slot in range(self.copy_count):
            family = self.copied[slot]
            memcpy(self.origins + slot * self.width, self.rows + family * self.width, size)
            memcpy(self.copies + slot * self.width, self.origins + slot * self.width, size)
            self.copy_squares[slot] = self.origin_squares[slot] = self.squares[family]

    cdef void merge_copies(self) noexcept nogil:
        """Steps shrink as AdaGrad would have shrunk them, had it known of the other threads'."""
        cdef Py_ssize_t slot, family
        cdef float* terms[3]
        cdef float shares[3]
        cdef float own, squares
        for slot in range(self.copy_count):
            family, own = self.copied[slot], self.copy_squares[slot]
            if own == self.origin_squares[slot]:  # unused, or frozen
                continue
            squares = self.squares[family] + (own - self.origin_squares[slot])
            self.squares[family] = squares
            terms[0], terms[1] = self.copies + slot * self.width, self.origins + slot * self.width
            terms[2], shares[2] = self.rows + family * self.width, 1
            shares[0] = sqrtf(own / squares)
            shares[1] = -shares[0]
            self.kernels.gather(terms[2], terms, shares, 3, self.width)

    cdef inline void expect(self, int64_t soon, int64_t later) noexcept nogil:
        """Passages come in a random order, so each would be waited for."""
        prefetch_item(self.starts + later)
        prefetch_item(self.families + self.starts[soon])
        prefetch_item(self.counts + self.starts[soon])

    cdef void split(self, int64_t passage, uint64_t* seed) noexcept nogil:
        """One draw sends each word to both parts, the query, neither or the rest."""
        cdef int64_t at, start = self.starts[passage], stop = self.starts[passage + 1]
        cdef int words = 0, in_query, in_rest, _
        for at in range(start, stop):
            words += self.counts[at]
        cdef double asked = min(self.query_words / words, 0.5), luck
        cdef double both = asked * self.overlap, dropped = asked + (1 - asked) * self.dropout
        self.query.count = self.rest.count = 0
        for at in range(start, stop):
            in_query = in_rest = 0
            for _ in range(self.counts[at]):
                luck = <int64_t>(random_bits(seed) >> 32) / 4294967296.0
                in_query += luck < asked
                in_rest += (luck < both) | (luck >= dropped)
            self.put(&self.query, self.families[at], in_query)
            self.put(&self.rest, self.families[at], in_rest)

    cdef inline void put(self, Part* part, int32_t family, int count) noexcept nogil:
        if not count:
            return
        cdef Py_ssize_t slot = self.slots[family], row = family if slot < 0 else slot
        part.rows[part.count] = (self.rows if slot < 0 else self.copies) + row * self.width
        part.squares[part.count] = (self.squares if slot < 0 else self.copy_squares) + row
        part.factors[part.count] = self.importance[family] * self.damped[count]
        if slot < 0:
            prefetch_item(self.squares + family)
            prefetch_for_later(part.rows[part.count], self.width)
        part.count += 1

    cdef bint compose(self, Part* part) noexcept nogil:
        """False for a part with no direction. A NaN goes on, to be seen in the loss."""
        self.kernels.gather(part.unit, part.rows, part.factors, part.count, self.width)
        part.length = sqrtf(self.dot(part.unit, part.unit))
        if part.length < 1e-10:
            return False
        cdef float inverse = 1 / part.length
        self.kernels.gather(part.unit, &part.unit, &inverse, 1, self.width)
        return True

    cdef float choose(self, int count) noexcept nogil:
        """The softmax's loss. Writes the ascent gradients of the unit vectors, over the scale."""
        cdef float* chances = self.chances
        cdef float total = 0, right, miss
        cdef int k
        self.kernels.queries.dots(chances, self.query.unit, self.choices, count, self.width)
        right = self.scale * (chances[0] - 1)  # no cosine is above 1, so nothing overflows
        for k in range(count):
            chances[k] = expf(self.scale * (chances[k] - 1))
            total += chances[k]
        for k in range(count):
            chances[k] /= -total
        miss = chances[0] = 1 + chances[0]
        self.kernels.gather(self.query.gradient, self.choices, chances, count, self.width)
        self.kernels.gather(self.rest.gradient, &self.query.unit, &miss, 1, self.width)
        return logf(total) - right

    cdef void learn(self, Part* part, float rate) noexcept nogil:
        """Take the gradient back through the scaling to length 1, and step the rows by AdaGrad."""
        cdef float* terms[2]
        cdef float shares[2]
        terms[0], terms[1] = part.gradient, part.unit
        shares[0] = 1 / part.length
        shares[1] = -self.dot(part.gradient, part.unit) / part.length
        self.kernels.gather(part.gradient, terms, shares, 2, self.width)
        cdef float factor, squares, square = self.dot(part.gradient, part.gradient)
        cdef int k
        for k in range(part.count):
            factor = part.factors[k]
            squares = part.squares[k][0] + factor * factor * square
            part.squares[k][0] = squares
            part.factors[k] = rate * factor / sqrtf(squares)
        self.kernels.scatter(part.rows, part.factors, part.count, part.gradient, self.width)

    cdef inline float dot(self, const float* first, float* second) noexcept nogil:
        cdef float product
        self.kernels.queries.dots(&product, first, &second, 1, self.width)
        return product
