"""The loops that match words. They trust the shapes and indices that they are given."""

import numpy as np

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil
    int set_bits "__builtin_popcountll"(uint64_t bits) noexcept nogil

cdef enum:
    BAND = 8
    AHEAD = 12  # entries, whose rows lie anywhere in memory
    MOST_AT_ONCE = 1 << 22  # pairs, so that Ctrl-C is soon heard

WIDEST_BAND = BAND


cdef inline float rarity(Py_ssize_t holders, Py_ssize_t documents) noexcept nogil:
    return log(1 + (documents - holders + 0.5) / (holders + 0.5))


def add_matches(
    const int32_t[::1] rows,
    const int32_t[::1] counts,
    const int32_t[::1] other_rows,
    const int32_t[::1] other_counts,
    float word_weight,
    float family_weight,
    const float[::1] dampers,
    float[::1] scores,
    int32_t[::1] others,
    Py_ssize_t live,
):
    """Add to `scores` the BM25 of a word, and that of its whole family taken as one word.

    The other postings are those of its other forms. `others` is zeros before and after. In between
    it counts those forms, so that the word's own postings, often the longest, are scored once.
    `live` is the number of documents in the collection.
    """
    cdef Py_ssize_t at, own = rows.shape[0], more = other_rows.shape[0], holders = own
    cdef int32_t row
    cdef float count, total, damper
    with nogil:
        for at in range(more):
            holders += others[other_rows[at]] == 0
            others[other_rows[at]] += other_counts[at]
        for at in range(own if more else 0):
            holders -= others[rows[at]] != 0
        word_weight *= rarity(own, live)
        family_weight *= rarity(holders, live)

        for at in range(own):
            row, count = rows[at], counts[at]
            damper = dampers[row]
            if more and others[row]:
                total, others[row] = count + others[row], 0
                total = family_weight * total / (total + damper)
                scores[row] += word_weight * count / (count + damper) + total
            else:
                scores[row] += (word_weight + family_weight) * count / (count + damper)
        for at in range(more):
            row = other_rows[at]
            total, others[row] = others[row], 0
            scores[row] += family_weight * total / (total + dampers[row])


def sums(const float[::1] scores):
    """Their sum, and that of their squares."""
    cdef double totals[BAND]
    cdef double squares[BAND]
    cdef double score
    cdef Py_ssize_t at, k, whole = scores.shape[0] // BAND * BAND
    with nogil:
        for k in range(BAND):
            score = scores[whole + k] if whole + k < scores.shape[0] else 0
            totals[k], squares[k] = score, score * score
        for at in range(whole // BAND):
            for k in range(BAND):
                score = scores[at * BAND + k]
                totals[k] += score
                squares[k] += score * score
    return sum(totals), sum(squares)


def band_keys(
    const int64_t[::1] starts,
    const int32_t[::1] columns,
    const float[::1] weights,
    const float[:, ::1] draws,
):
    """A key for each sparse row, which rows that are alike are likely to share.

    Each column of `draws` is a race, with an exponential time for every word. A row's winner is
    its word with the least time over weight squared, and the key is a hash of its winners.
    """
    keys = np.empty(starts.shape[0] - 1, np.uint64)
    cdef uint64_t[::1] out = keys
    cdef Py_ssize_t row, at
    cdef int race, races = min(draws.shape[1], BAND)
    cdef float least[BAND]
    cdef int32_t winners[BAND]
    cdef float slowness, time
    cdef uint64_t key
    with nogil:
        for row in range(out.shape[0]):
            for race in range(races):
                least[race], winners[race] = INFINITY, 0
            for at in range(starts[row], starts[row + 1]):
                slowness = 1 / (weights[at] * weights[at])
                for race in range(races):
                    time = draws[columns[at], race] * slowness
                    winners[race] += (time < least[race]) * (columns[at] - winners[race])
                    least[race] = min(time, least[race])
            key = 0
            for race in range(races):
                key = (key + <uint64_t>winners[race] + 1) * 0x9E3779B97F4A7C15ULL
                key ^= key >> 29
            out[row] = key
    return keys


def pair_products(
    const int64_t[::1] starts,
    const int32_t[::1] columns,
    const float[::1] weights,
    const int64_t[::1] first,
    const int64_t[::1] second,
):
    """The dot product of each pair of sparse rows, whose columns rise."""
    products = np.empty(first.shape[0], np.float32)
    cdef float[::1] out = products
    cdef Py_ssize_t pair
    cdef int64_t a, b, a_stop, b_stop
    cdef int32_t left, right
    cdef double total
    with nogil:
        for pair in range(out.shape[0]):
            a, a_stop = starts[first[pair]], starts[first[pair] + 1]
            b, b_stop = starts[second[pair]], starts[second[pair] + 1]
            total = 0
            while a < a_stop and b < b_stop:
                left, right = columns[a], columns[b]
                total += (left == right) * weights[a] * weights[b]
                a += left <= right
                b += right <= left
            out[pair] = total
    return products


cdef inline bint shares_key(
    const uint64_t[::1] entries, Py_ssize_t at, uint64_t mask
) noexcept nogil:
    return ((entries[at] ^ entries[at - 1]) <= mask) | ((entries[at] ^ entries[at + 1]) <= mask)


def close_in_runs(
    const int64_t[::1] starts,
    const int32_t[::1] columns,
    const float[::1] weights,
    const uint64_t[::1] entries,
    int row_bits,
    Py_ssize_t place,
    float bar,
    float[::1] dense,
    int64_t[:, ::1] found,
):
    """From `place` on, write to `found` the pairs of rows that have one key and a product of
    `bar` or more. Returns the place to go on from, and their number.

    `entries` rise, and each is a key and then `row_bits` of a row's number. `found` has room for
    twice as many pairs as there are entries. `dense` is zeros before and after.
    """
    cdef Py_ssize_t other, size = entries.shape[0], count = 0, compared = 0
    cdef uint64_t key, mask = (<uint64_t>1 << row_bits) - 1
    cdef int64_t first, second, at
    cdef float total
    with nogil:
        while place < size and count <= size and compared < MOST_AT_ONCE:
            other = place + 2 * AHEAD
            if other + 1 < size and shares_key(entries, other, mask):
                prefetch(&starts[entries[other] & mask])
            other = place + AHEAD
            if other + 1 < size and shares_key(entries, other, mask):
                at = starts[entries[other] & mask]
                prefetch(&columns[at])
                prefetch(&weights[at])
            key, first, other = entries[place] | mask, entries[place] & mask, place + 1
            place += 1
            if other == size or entries[other] > key:
                continue
            for at in range(starts[first], starts[first + 1]):
                dense[columns[at]] = weights[at]
            while other < size and entries[other] <= key:
                second, total = entries[other] & mask, 0
                for at in range(starts[second], starts[second + 1]):
                    total += dense[columns[at]] * weights[at]
                if total >= bar:
                    found[count, 0], found[count, 1] = first, second
                    count += 1
                other += 1
            compared += other - place
            for at in range(starts[first], starts[first + 1]):
                dense[columns[at]] = 0
    return place, count


def agreeing_in_runs(
    const uint64_t[:, ::1] signs,
    const uint64_t[::1] entries,
    int row_bits,
    Py_ssize_t place,
    int most,
    int64_t[:, ::1] found,
):
    """As `close_in_runs`, for the pairs whose rows of `signs` differ in at most `most` bits."""
    cdef Py_ssize_t k, other, size = entries.shape[0], count = 0, compared = 0
    cdef uint64_t key, mask = (<uint64_t>1 << row_bits) - 1
    cdef int64_t first, second
    cdef int differing
    with nogil:
        while place < size and count <= size and compared < MOST_AT_ONCE:
            other = place + AHEAD
            if other + 1 < size and shares_key(entries, other, mask):
                prefetch(&signs[entries[other] & mask, 0])
            key, first, other = entries[place] | mask, entries[place] & mask, place + 1
            place += 1
            while other < size and entries[other] <= key:
                second, differing = entries[other] & mask, 0
                for k in range(signs.shape[1]):
                    differing += set_bits(signs[first, k] ^ signs[second, k])
                if differing <= most:
                    found[count, 0], found[count, 1] = first, second
                    count += 1
                other += 1
            compared += other - place
    return place, count
