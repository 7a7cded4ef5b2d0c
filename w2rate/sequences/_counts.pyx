"""The loops of counting. `tokens` starts with a boundary, as in _learn.pyx."""

from libc.stdint cimport int64_t

from ..kernels._kernels cimport Arena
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


cdef struct Context:
    Py_ssize_t end  # of its entries so far
    int follower  # the last word that came after it
    double weight  # of that pair


def near_entries(const int[::1] tokens, const unsigned char[::1] counted, int reach):
    """The distinct keys, in order, of each flagged word after a word of its sequence up to `reach`
    places before it; and the sums of 1 / distance.

    Followers are taken in their own order, so each context's entries need no sorting. A first pass
    finds how many each has.
    """
    cdef int rows = np.max(tokens, initial=BOUNDARY) + 1, token, distance, writes
    cdef Py_ssize_t t, k, size, total = 0, first = tokens.shape[0] - counted.shape[0]
    cdef Py_ssize_t[::1] ends = np.zeros(rows + 1, np.intp)
    cdef Py_ssize_t[::1] places = np.empty(counted.shape[0], np.intp)
    cdef uint64_t[::1] keys
    cdef float[::1] weights
    cdef Arena arena = Arena()
    cdef Context* contexts = <Context*>arena.take(rows * sizeof(Context))
    cdef Context* context
    cdef bint is_same
    with nogil:
        for t in range(first, tokens.shape[0]):
            ends[tokens[t] + 1] += counted[t - first]
        for k in range(rows):
            ends[k + 1] += ends[k]
        for t in range(first, tokens.shape[0]):
            if counted[t - first]:
                places[ends[tokens[t]]] = t
                ends[tokens[t]] += 1
    for writes in range(2):
        with nogil:
            for k in range(ends[BOUNDARY], ends[rows]):
                t = places[k]
                token = tokens[t]
                for distance in range(1, reach + 1):
                    if tokens[t - distance] == BOUNDARY:
                        break
                    if tokens[t - distance] < FIRST_WORD:
                        continue
                    context = &contexts[tokens[t - distance]]
                    is_same, context.follower = context.follower == token, token
                    context.end += not is_same
                    if writes:
                        context.weight = context.weight * is_same + 1.0 / distance
                        keys[context.end - 1] = <uint64_t>tokens[t - distance] << 32 | token
                        weights[context.end - 1] = context.weight
        if not writes:
            for k in range(rows):
                size, contexts[k] = contexts[k].end, Context(total, 0, 0)
                total += size
            keys, weights = np.empty(total, np.uint64), np.empty(total, np.float32)
    return np.asarray(keys), np.asarray(weights)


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
