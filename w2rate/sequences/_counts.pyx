"""The loops of counting. `tokens` starts with a boundary, as in _learn.pyx."""

from libc.stdint cimport int64_t

from ..kernels._sequences cimport FIRST_WORD

import numpy as np


def gram_keys(const int[::1] tokens, const unsigned char[::1] counted, int length):
    """A key for each of the last len(counted) tokens that is flagged, after its `length` tokens."""
    cdef Py_ssize_t t, found = 0, first = tokens.shape[0] - counted.shape[0]
    out = np.empty(counted.shape[0], np.uint64)
    cdef uint64_t[::1] keys = out
    with nogil:
        for t in range(first, tokens.shape[0]):
            keys[found] = <uint64_t>gram_context(&tokens[t - 1], length) << 32 | tokens[t]
            found += counted[t - first]
    return out[:found]


def near_keys(const int[::1] tokens, const unsigned char[::1] counted, int distance):
    """The same, for a word after the word of its sequence that is `distance` places before it."""
    cdef Py_ssize_t t, found = 0, opening = 0, first = tokens.shape[0] - counted.shape[0]
    out = np.empty(counted.shape[0], np.uint64)
    cdef uint64_t[::1] keys = out
    with nogil:
        for t in range(tokens.shape[0]):
            if tokens[t] == BOUNDARY:
                opening = t
            if t >= first and t - distance > opening:
                keys[found] = <uint64_t>tokens[t - distance] << 32 | tokens[t]
                found += counted[t - first] & (min(tokens[t], tokens[t - distance]) >= FIRST_WORD)
    return out[:found]


def merged(
    const uint64_t[::1] left,
    const float[:] left_weights,
    const uint64_t[::1] right,
    const float[:] right_weights,
):
    """The distinct keys of two sorted arrays, and the summed weights of each."""
    cdef Py_ssize_t i = 0, j = 0, found = 0, lefts = left.shape[0], rights = right.shape[0]
    out = np.empty(lefts + rights, np.uint64), np.empty(lefts + rights, np.float32)
    cdef uint64_t[::1] keys = out[0]
    cdef float[::1] weights = out[1]
    cdef uint64_t key
    cdef double weight
    with nogil:
        while i < lefts or j < rights:
            key = left[i] if j == rights or (i < lefts and left[i] < right[j]) else right[j]
            weight = 0
            while i < lefts and left[i] == key:
                weight += left_weights[i]
                i += 1
            while j < rights and right[j] == key:
                weight += right_weights[j]
                j += 1
            keys[found], weights[found] = key, weight
            found += 1
    return out[0][:found], out[1][:found]


def level_sums(const unsigned char[::1] codes, const float[::1] levels, const int64_t[::1] starts):
    """For each run of codes, the sum of the 256 `levels` that they name. It trusts `starts`."""
    out = np.zeros(starts.shape[0] - 1)
    cdef double[::1] sums = out
    cdef int64_t run, at
    with nogil:
        for run in range(sums.shape[0]):
            for at in range(starts[run], starts[run + 1]):
                sums[run] += levels[codes[at]]
    return out
