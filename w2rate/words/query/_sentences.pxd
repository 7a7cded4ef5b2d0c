# Encoded sentences: sentence i is ids[offsets[i]:offsets[i + 1]], with no unknown words.
# batches.py makes them. The loops check no index, so each pass checks its arguments first.
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..fit._windows cimport reach_weight


cdef enum:
    LONGEST_SINGLE = 512  # tokens of a sentence that is answered without a batch
    BAG_SPAN = 16  # windows on each side that an expected bag reaches at most
    TEXT_SLOTS = 32  # widened rows that a reader holds, for the next pass over the same words


cdef inline int slot_of(const int32_t* word, int slots) noexcept nogil:
    """The slot for the row of a word in a text. That many words in a row get different ones, so a
    word is widened once for all the windows that it is in. `slots` is a power of 2."""
    return <size_t>word // sizeof(int32_t) & (slots - 1)


cdef inline int check_ids(const int32_t[::1] ids, Py_ssize_t rows) except -1:
    cdef uint32_t highest = 0  # unsigned, so that a negative id is too high
    cdef Py_ssize_t i
    for i in range(ids.shape[0]):
        highest = max(highest, <uint32_t>ids[i])
    if ids.shape[0] and highest >= rows:
        raise ValueError(
            f"word {<int32_t>highest} has no row among {rows}. If words were removed from "
            "wv.index_to_key, load the model again: that list must not be changed."
        )
    return 0


cdef inline int check_offsets(const int64_t[::1] offsets, Py_ssize_t words) except -1:
    cdef Py_ssize_t i, last = offsets.shape[0] - 1
    cdef bint sound = last >= 0 and offsets[0] == 0 and offsets[last] == words
    for i in range(last):
        sound &= offsets[i] <= offsets[i + 1]
    if not sound:
        raise ValueError(f"the offsets must rise from 0 to {words}")
    return 0


cdef inline int check(
    const int32_t[::1] ids, const int64_t[::1] offsets, Py_ssize_t rows
) except -1:
    check_ids(ids, rows)
    return check_offsets(offsets, ids.shape[0])


cdef inline int keep_known(const int32_t[::1] ids, Py_ssize_t rows, int32_t* known) noexcept:
    """Copy one sentence's known words, and count them. 0 leaves the sentence to a batch."""
    cdef int count = 0
    cdef Py_ssize_t i
    for i in range(ids.shape[0] if ids.shape[0] <= LONGEST_SINGLE else 0):
        if ids[i] >= rows:
            return 0
        known[count] = ids[i]
        count += ids[i] >= 0
    return count


cdef inline int list_neighbours(
    int32_t* steps, float* weights, const int32_t* words, int64_t count, int64_t place,
    const float* keep, int window, bint shrink, int even_reach,
) noexcept nogil:
    """The mean of the bags that training would sum around a place: the steps from there to its
    words, and their weights. Returns their number.

    Training drops a neighbour with chance 1 - keep, and the words beyond it then move closer. So
    a neighbour is weighted by `keep`, and its distance is the sum of `keep` over the words between.
    A shrinking window passes that distance unless it draws one of the reaches up to it.
    """
    cdef int direction, listed = 0
    cdef int64_t other
    cdef float distance, fall = shrink / reach_weight(window, even_reach)
    for direction in range(-1, 2, 2):
        other, distance = place + direction, 0
        while 0 <= other < count and distance < window and (
            (other - place) * direction <= BAG_SPAN * window
        ):
            steps[listed] = other - place
            weights[listed] = keep[words[other]] * (1 - fall * reach_weight(distance, even_reach))
            distance += keep[words[other]]
            listed += 1
            other += direction
    return listed
