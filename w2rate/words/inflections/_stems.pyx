"""Pairs the words that share a stem, without the GIL. Stems and endings are held as hashes."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

cdef enum:
    SHORTEST_STEM = 3
    LONGEST_ENDING = 4
    LONGEST_WORD = 32
    # Only the commonest words of a stem are compared, which bounds the work on any vocabulary.
    MOST_FORMS = 16

LETTER_LIMITS = SHORTEST_STEM, LONGEST_WORD

# A string's hash is the sum of its letters, each times a random number for its position.
cdef uint64_t factors[LONGEST_WORD]
factors = np.random.default_rng(0).integers(2**64, size=LONGEST_WORD, dtype=np.uint64).tolist()

cdef struct Split:
    uint64_t stem, ending
    int32_t word
    uint32_t first_letter  # of the ending, or 0 if it is empty
    int32_t earlier  # the stem's split before this one; splits are numbered from 1
    int32_t rank  # how many are before it


cdef inline Split split_at(const uint32_t* word, int length, int cut, int32_t id) noexcept nogil:
    cdef Split split = Split(0, 0, id, word[cut] if cut < length else 0, 0, 0)
    cdef int i
    for i in range(cut):
        split.stem += word[i] * factors[i]
    for i in range(cut, length):
        split.ending += word[i] * factors[i - cut]
    # A pattern's hash is the sum of its endings'. Unsquared, "ab" + "cd" = "ad" + "cb".
    split.ending *= split.ending
    return split


cdef inline bint has_any(const uint32_t* word, int length, const uint8_t* flags) noexcept nogil:
    cdef int i
    for i in range(length):
        if flags[word[i]]:
            return True
    return False


def stem_pairs(const uint32_t[::1] letters, const int64_t[::1] offsets, const int32_t[::1] words,
               const uint8_t[::1] is_digit):
    """The pairs among `words`, which come commonest first, as 2 x n, and their patterns' hashes.

    Word w is `letters[offsets[w]:offsets[w + 1]]`, and must keep to LETTER_LIMITS. One with
    a digit is a number or an id, and has no forms. `is_digit` must cover all the letters.
    """
    cdef Py_ssize_t i, most = (LONGEST_ENDING + 1) * words.shape[0], found = 0
    cdef int bits = int(2 * most).bit_length() + 1, length, cut
    cdef uint64_t[::1] memory = np.empty((most + 1) * sizeof(Split) // 8, np.uint64)
    cdef int32_t[::1] latest = np.zeros(1 << bits, np.int32)  # a hash table of stems
    cdef Split* splits = <Split*>&memory[0]
    cdef Split split
    cdef uint64_t place
    cdef int32_t count = 0
    with nogil:
        for i in range(words.shape[0]):
            length = offsets[words[i] + 1] - offsets[words[i]]
            if has_any(&letters[offsets[words[i]]], length, &is_digit[0]):
                continue
            for cut in range(max(length - LONGEST_ENDING, SHORTEST_STEM), length + 1):
                split = split_at(&letters[offsets[words[i]]], length, cut, words[i])
                place = split.stem >> 64 - bits
                while latest[place] and splits[latest[place]].stem != split.stem:
                    place = place + 1 & latest.shape[0] - 1
                split.earlier = latest[place]
                split.rank = splits[split.earlier].rank + 1 if split.earlier else 0
                if split.rank < MOST_FORMS:
                    count += 1
                    splits[count], latest[place] = split, count
                    found += split.rank

    pair_array, pattern_array = np.empty((2, found), np.int32), np.empty(found, np.uint64)
    cdef int32_t[:, ::1] pairs = pair_array
    cdef uint64_t[::1] patterns = pattern_array
    cdef const Split* other
    cdef bint swap
    with nogil:
        found = 0
        for i in range(1, count + 1):
            other = &splits[i]
            while other.earlier:
                other = &splits[other.earlier]
                # Endings that begin alike belong to a longer stem, which finds the pair too.
                if other.first_letter != splits[i].first_letter:
                    swap = other.ending > splits[i].ending
                    pairs[<int>swap, found], pairs[1 - swap, found] = other.word, splits[i].word
                    patterns[found] = other.ending + splits[i].ending
                    found += 1
    return pair_array[:, :found], pattern_array[:found]
