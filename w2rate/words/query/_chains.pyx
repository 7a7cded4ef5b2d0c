"""Walks a model's chains through encoded sentences."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ...files._quantised cimport Reader, expect_codes, read_row
from ...kernels._kernels cimport (
    RECORD_ROWS,
    active,
    enter_fast_floats,
    leave_fast_floats,
    padded,
    prefetch_row,
)
from ._sentences cimport TEXT_SLOTS, check, check_ids, slot_of

import numpy as np


@cython.final
cdef class Chains:
    """One thread may use it at a time."""

    def __init__(self, matrices, matrix_rows, ChainShape shape, first_record, targets=None):
        """`matrix_rows` is None if each word has its own. `targets` has a row per word, laid out
        as the target rows; only pooling needs it."""
        self.arena, self.kernels, self.shape = Arena(), active(), shape
        self.composition = self.kernels.compositions[shape.composition]
        if matrices.ndim > 2:
            matrices = matrices.reshape(-1, shape.matrix_floats)
        # Projecting a widened matrix also adds up its outflows.
        self.matrices = Reader(matrices).with_slots(
            2 * (BLOCK + 1), self.composition.project, shape.size
        )
        self.matrix_rows = <int32_t*>self.arena.hold(matrix_rows, np.int32)
        self.first_record = <float*>self.arena.hold(first_record, np.float32)
        self.width, self.stride = padded(shape.size), RECORD_ROWS * padded(shape.size)
        rows = len(matrices) // shape.directions if matrix_rows is None else len(matrix_rows)
        self.words = rows - 1
        if targets is not None:
            if len(targets) != self.words or (
                targets.shape[1] < shape.start + shape.directions * self.width
            ):
                raise ValueError(f"targets of shape {targets.shape} do not fit the weights")
            self.targets = Reader(targets).with_slots(TEXT_SLOTS, NULL, 0)
        self.walk = <float*>self.arena.take(4 * (BLOCK + 1) * self.stride)
        self.state = <float*>self.arena.take(4 * self.width)
        self.sums = <float*>self.arena.take(8 * self.width)

    cdef inline int64_t matrix_row(self, int word) noexcept nogil:
        """That of the forward chain."""
        cdef int64_t row = self.matrix_rows[word] if self.matrix_rows else word
        return row * self.shape.directions

    cdef inline float* matrix(self, int word, int side, int slot) noexcept nogil:
        """Each side has BLOCK slots, and then one for the boundary."""
        return read_row(self.matrices, self.matrix_row(word) + side, 2 * slot + side)

    cdef void expect(self, int word) noexcept nogil:
        """Start fetching the word's matrices, if they will have to be widened."""
        if self.matrices.codes:
            expect_codes(self.matrices, self.matrix_row(word), self.shape.directions)

    def forward_matrices(self, const int32_t[::1] ids):
        """Each word's matrix in the forward chain, as the kernels see it."""
        check_ids(ids, self.words)
        result = np.empty((ids.shape[0], self.shape.matrix_floats), np.float32)
        cdef float[:, ::1] out = result
        cdef Py_ssize_t k
        for k in range(ids.shape[0]):
            memcpy(&out[k, 0], self.matrix(ids[k], 0, 0), 4 * self.shape.matrix_floats)
        return result

    cdef void restart(self, int side, bint from_boundary) noexcept nogil:
        memcpy(self.walk, self.first_record, 4 * self.stride)
        if from_boundary:
            self.links[0] = self.matrix(self.words, side, BLOCK)
            self.composition.compose(self.state, self.walk, self.links, 1, self.shape.size)
            self.carry(1)

    cdef int advance(self, const int32_t* words, int64_t left, int side) noexcept nogil:
        """Read up to BLOCK of the `left` words that remain, and say how many. Side 1 is the
        backward chain, which reads from `words` downwards."""
        cdef int k, count = min(left, BLOCK)
        cdef const int32_t* word
        for k in range(count):
            word = words - k if side else words + k
            self.links[k] = self.matrix(word[0], side, slot_of(word, BLOCK))
            prefetch_row(self.links[k], min(self.shape.matrix_floats, 512))
        self.composition.compose(self.state, self.walk, self.links, count, self.shape.size)
        return count

    cdef void carry(self, int count) noexcept nogil:
        """Make the record after `count` words the start of the next block."""
        memcpy(self.walk, self.walk + count * self.stride, 4 * self.stride)

    cdef void read(self, const int32_t* words, int64_t count, int side) noexcept nogil:
        cdef int taken
        while count:
            taken = self.advance(words, count, side)
            self.carry(taken)
            words += -taken if side else taken
            count -= taken

    def final(self, const int32_t[::1] ids, const int64_t[::1] offsets):
        """Each chain's state after the whole sentence, as (sentence, direction, state)."""
        check(ids, offsets, self.words)
        shape = offsets.shape[0] - 1, self.shape.directions, self.shape.size
        result = np.empty(shape, np.float32)
        cdef float[:, :, ::1] out = result
        cdef const int32_t* words = &ids[0] if ids.shape[0] else NULL
        cdef Py_ssize_t sentence
        cdef int side
        with nogil:
            for sentence in range(out.shape[0]):
                for side in range(self.shape.directions):
                    self.restart(side, False)
                    if offsets[sentence + 1] > offsets[sentence]:
                        self.read(words + offsets[sentence + side] - side,
                                  offsets[sentence + 1] - offsets[sentence], side)
                    memcpy(&out[sentence, side, 0], self.walk, 4 * self.shape.size)
        return result

    cdef void pool(
        self, double* pooled, float* fits, const int32_t* words, int64_t count
    ) noexcept nogil:
        """Walk each chain through a sentence. With x a state less the start state, write:

        - `pooled`, as (3, direction, state): the sum of x after each word, the sum of x before
          each word times that word's target, and the last x;
        - `fits`, as (direction, word): the dot product of x before the word with its target.
        """
        cdef float block_fits[BLOCK]
        cdef int64_t at, left, size = self.shape.size, part = self.shape.directions * size
        cdef int side, step, taken, k
        cdef double* out
        cdef const int32_t* word
        memset(pooled, 0, 3 * part * sizeof(double))
        for side in range(self.shape.directions if count else 0):
            self.restart(side, self.shape.boundary)
            at, step, left, out = side * (count - 1), 1 - 2 * side, count, pooled + side * size
            while left:
                for k in range(min(left, BLOCK)):
                    word = words + at + step * k
                    self.target_rows[k] = (
                        read_row(self.targets, word[0], slot_of(word, TEXT_SLOTS))
                        + self.shape.start + side * self.width
                    )
                    prefetch_row(self.target_rows[k], size)
                taken = self.advance(words + at, left, side)
                memset(block_fits, 0, sizeof(block_fits))
                self.kernels.tally(self.sums, block_fits, self.walk, self.first_record,
                                   self.target_rows, taken, size)
                for k in range(taken):
                    fits[side * count + at + step * k] = block_fits[k]
                for k in range(size):
                    out[k] += self.sums[k]
                    out[part + k] += self.sums[self.width + k]
                self.carry(taken)
                at, left = at + step * taken, left - taken
            for k in range(size):
                out[2 * part + k] = self.walk[k] - self.first_record[k]

    def sums_over(self, const int32_t[::1] ids, const int64_t[::1] offsets):
        """What `pool` writes into `pooled`, for each sentence."""
        if self.targets is None:
            raise ValueError("pooling needs the targets")
        check(ids, offsets, self.words)
        result = np.zeros((offsets.shape[0] - 1, 3, self.shape.directions * self.shape.size))
        cdef double[:, :, ::1] out = result
        cdef float[::1] fits = np.empty(2 * np.diff(offsets).max(initial=1), np.float32)
        cdef Py_ssize_t k
        cdef unsigned float_mode
        with nogil:
            float_mode = enter_fast_floats()
            for k in range(out.shape[0]):
                if offsets[k + 1] > offsets[k]:
                    self.pool(&out[k, 0, 0], &fits[0], &ids[offsets[k]],
                              offsets[k + 1] - offsets[k])
            leave_fast_floats(float_mode)
        return result

    def trace(self, const int32_t[::1] ids):
        """Each chain's state in each of the n + 1 gaps of a sentence: (gap, direction, state)."""
        check_ids(ids, self.words)
        cdef Py_ssize_t count = ids.shape[0], k, gap
        result = np.empty((count + 1, self.shape.directions, self.shape.size), np.float32)
        cdef float[:, :, ::1] out = result
        cdef int side
        with nogil:
            for side in range(self.shape.directions):
                self.restart(side, self.shape.boundary)
                for k in range(count + 1):
                    gap = count - k if side else k
                    memcpy(&out[gap, side, 0], self.walk, 4 * self.shape.size)
                    if k < count:
                        self.read(&ids[count - 1 - k if side else k], 1, side)
        return result

    cdef void add_window(
        self, float* context, const int32_t* words, int64_t count, int64_t place, int window,
        bint split,
    ) noexcept nogil:
        """Add the chains' context of one word, as training composes it and less the start state,
        to a row laid out as the targets. The two sides of a split chain are both added."""
        cdef int side = self.shape.directions - 1
        cdef int64_t before = min(window, place), after = min(window, count - place - 1)
        context += self.shape.start
        self.restart(0, self.shape.boundary and before < window)
        self.read(words + place - before, before, 0)
        if split or side:
            self.add_state(context)
            self.restart(side, self.shape.boundary and after < window)
        self.read(words + place + (after if side else 1), after, side)
        self.add_state(context + side * self.width)

    cdef void add_state(self, float* total) noexcept nogil:
        cdef int j
        for j in range(self.shape.size):
            total[j] += self.walk[j] - self.first_record[j]
