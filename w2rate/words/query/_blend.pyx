"""The pooling "blend", a sentence at a time. docs/maths.md gives its parts."""

cimport cython
from libc.math cimport isfinite, log1pf, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ...files._quantised cimport Reader, expect_codes, read_row
from ...kernels._kernels cimport Arena, enter_fast_floats, leave_fast_floats
from ._chains cimport Chains
from ._embed cimport add_rows
from ._sentences cimport LONGEST_SINGLE, TEXT_SLOTS, check, keep_known, slot_of

import numpy as np

cdef enum:
    SURPRISES = 7

cdef struct Sizes:  # the fields of Constants that scale the parts
    double bag_length, state_length, fit_length, opening_length
    float peak_scale, surprise_scale


cdef float* write_with_length(
    float* out, const double* values, int size, double length
) noexcept nogil:
    """Returns the end of what it wrote. Zeros stay zeros."""
    cdef double squares = 0
    cdef int j
    for j in range(size):
        squares += values[j] * values[j]
    length /= max(sqrt(squares), 1e-12)
    for j in range(size):
        out[j] = values[j] * length
    return out + size


cdef void write_surprises(
    float* out, const float* forward, const float* backward, int64_t count, float scale
) noexcept nogil:
    """Seven numbers that say how badly a sentence reads at its worst.

    A word's fit is its score given what one chain read before it; `backward` is NULL if there is
    one chain. Fits are added up in three ways: over one word, from both sides; over the gap between
    two words, each seen from the other's side; and over two neighbours, from both sides. The result
    is the lowest sum of each kind, log(1 + the total of the negative sums) of each kind, and
    log(1 + words).
    """
    cdef float values[3]
    cdef float behind
    cdef int64_t i
    cdef int kind
    memset(out, 0, SURPRISES * sizeof(float))
    for i in range(count):
        values[0] = forward[i] + (backward[i] if backward else <float>0)
        values[1] = values[2] = 0
        if i:
            behind = backward[i - 1] if backward else <float>0
            values[1], values[2] = forward[i] + behind, values[0] + forward[i - 1] + behind
        for kind in range(3):
            if i <= (kind > 0) or values[kind] < out[kind]:
                out[kind] = values[kind]
            out[3 + kind] -= min(values[kind], 0)
    out[6] = count
    for kind in range(SURPRISES):
        out[kind] = scale * (out[kind] if kind < 3 else log1pf(out[kind]))


@cython.final
cdef class Blender:
    """`rows` is for one thread at a time. `row` keeps the GIL, so any number may call it."""

    cdef Arena arena
    cdef Chains chains
    cdef Sizes sizes
    cdef Reader vectors
    cdef const float* word_weights
    cdef const float* common
    cdef const float* scales
    cdef const float* peak_weights
    cdef Py_ssize_t words
    cdef int bag_size, peak_size, chain_size, chain_floats, width
    cdef double* sums
    cdef double* pooled
    cdef float* block
    cdef readonly dict parts  # the columns of each

    def __init__(self, Sizes sizes, bag, Chains chains):
        cdef Arena arena = Arena()
        self.arena, self.sizes, self.chains, self.words = arena, sizes, chains, 2**31
        widths = {}
        if bag is not None:
            self.vectors = Reader(bag.vectors).with_slots(TEXT_SLOTS, NULL, 0)
            self.word_weights = <float*>arena.hold(bag.word_weights, np.float32)
            self.common = <float*>arena.hold(bag.common, np.float32)
            self.scales = <float*>arena.hold(bag.inverse_lengths, np.float32)
            self.peak_weights = <float*>arena.hold(bag.peak_weights, np.float32)
            self.words = min(len(bag.vectors), len(bag.word_weights), len(bag.inverse_lengths),
                             len(bag.peak_weights))
            self.bag_size, self.peak_size = bag.vectors.shape[1], bag.peak_size
            if not self.peak_size <= len(bag.common) == self.bag_size:
                raise ValueError("the word vectors do not fit the model")
            self.sums = <double*>arena.take(8 * self.bag_size)
            self.block = <float*>arena.take(4 * self.bag_size)
            widths |= {"words": self.bag_size, "peaks": self.peak_size}
        if chains is not None:
            if chains.targets is None:
                raise ValueError("pooling needs the targets")
            self.words, self.chain_size = min(self.words, chains.words), chains.shape.size
            self.chain_floats = chains.shape.directions * self.chain_size
            self.pooled = <double*>arena.take(3 * 8 * self.chain_floats)
            widths |= {"states": self.chain_floats, "fits": self.chain_floats}
            widths |= {"opening": self.chain_size, "surprises": SURPRISES}
        self.parts = {}
        for name, width in widths.items():
            self.parts[name] = slice(self.width, self.width + width)
            self.width += width

    def rows(self, const int32_t[::1] ids, const int64_t[::1] offsets, const double[:, ::1] extras):
        """`extras`, unless None, is what each sentence's unknown words add to its bag."""
        check(ids, offsets, self.words)
        result = np.empty((offsets.shape[0] - 1, self.width), np.float32)
        cdef bint extra = extras is not None
        if extra and (extras.shape[0], extras.shape[1]) != (len(result), self.bag_size):
            raise ValueError("the extras do not fit the sentences")
        cdef float[:, ::1] out = result
        cdef float[::1] fits = np.empty(2 * np.diff(offsets).max(initial=1), np.float32)
        cdef const int32_t* words = &ids[0] if ids.shape[0] else NULL
        cdef Py_ssize_t k
        with nogil:
            for k in range(out.shape[0]):
                self.write(&out[k, 0], &fits[0], words + offsets[k], offsets[k + 1] - offsets[k],
                           &extras[k, 0] if extra else NULL)
        return result

    def row(self, const int32_t[::1] ids):
        """For one sentence, unknown words included. None if it needs a batch's warning or error."""
        cdef int32_t words[LONGEST_SINGLE]
        cdef float fits[2 * LONGEST_SINGLE]
        cdef int j, count = keep_known(ids, self.words, words)
        cdef float total = 0
        if not count:
            return None
        result = np.empty(self.width, np.float32)
        cdef float[::1] out = result
        self.write(&out[0], fits, words, count, NULL)
        for j in range(self.width):
            total += out[j]
        return result if isfinite(total) else None

    cdef void write(
        self, float* out, float* fits, const int32_t* words, int64_t count, const double* extra
    ) noexcept nogil:
        cdef unsigned float_mode = enter_fast_floats()
        cdef int part = self.chain_floats, size = self.chain_size
        cdef int k
        for k in range(min(count, TEXT_SLOTS) if part else 0):  # they arrive during the bag
            self.chains.expect(words[k])
            expect_codes(self.chains.targets, words[k], 1)
        if self.bag_size:
            out = self.write_words(out, words, count, extra)
            out = self.write_peaks(out, words, count)
        if part:
            self.chains.pool(self.pooled, fits, words, count)
            out = write_with_length(out, self.pooled, part, self.sizes.state_length)
            out = write_with_length(out, self.pooled + part, part, self.sizes.fit_length)
            # A chain remembers its last few words best, so a backward one ends on the opening.
            out = write_with_length(out, self.pooled + 3 * part - size, size,
                                    self.sizes.opening_length)
            write_surprises(out, fits, fits + count if part > size else NULL, count,
                            self.sizes.surprise_scale)
        leave_fast_floats(float_mode)

    cdef float* write_words(
        self, float* out, const int32_t* words, int64_t count, const double* extra
    ) noexcept nogil:
        cdef int j, size = self.bag_size
        cdef double along = 0
        cdef double* sums = self.sums
        for j in range(size):
            sums[j] = extra[j] if extra else 0
        add_rows(sums, self.block, self.vectors, self.word_weights, words, count)
        for j in range(size):
            along += sums[j] * self.common[j]
        for j in range(size):
            sums[j] -= along * self.common[j]
        return write_with_length(out, sums, size, self.sizes.bag_length)

    cdef float* write_peaks(self, float* out, const int32_t* words, int64_t count) noexcept nogil:
        """The largest entry in each column of the words' weighted directions."""
        cdef int j, size = self.peak_size
        cdef int64_t i
        cdef const float* row
        cdef float weight
        memset(out, 0, size * sizeof(float))
        for i in range(count):
            row = read_row(self.vectors, words[i], slot_of(words + i, TEXT_SLOTS))
            weight = self.scales[words[i]] * self.peak_weights[words[i]]
            for j in range(0 if i else size):
                out[j] = weight * row[j]
            for j in range(size):
                out[j] = max(out[j], weight * row[j])
        weight = self.sizes.peak_scale
        for j in range(size):
            out[j] *= weight
        return out + size
