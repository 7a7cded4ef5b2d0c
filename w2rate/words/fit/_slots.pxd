# Subwords in the hot loop. A word's mean of rows is formed once, in a slot, as it enters the
# window. The slot is trained like any vector, and its change goes to the rows as the word leaves.
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ._chunk cimport Chunk
from ...kernels._kernels cimport Arena, Bag, Kernels, Rows, prefetch_for_later
from ._paces cimport take_rows


cdef struct Slots:
    float* vectors
    float* ngrams  # NULL in a model without subwords
    const int32_t* ngram_rows
    const int64_t* ngram_offsets
    Rows parts  # of one word, each with its share of the mean
    float* ring  # each slot is followed by its value on entering
    int count, width
    int entered, departed  # positions among the chunk's kept words


cdef inline bind_slots(
    Slots* slots, Arena arena, float* vectors, ngrams, rows, offsets, int most_parts, int reach
):
    slots.vectors = vectors
    slots.ngrams = <float*>arena.hold(ngrams, "float32")
    slots.ngram_rows = <int32_t*>arena.hold(rows, "int32")
    slots.ngram_offsets = <int64_t*>arena.hold(offsets, "int64")
    slots.parts = take_rows(arena, most_parts)
    slots.count, slots.width = 1 << (2 * reach + 1).bit_length(), ngrams.shape[1]
    slots.ring = <float*>arena.take(<size_t>8 * slots.count * slots.width)


cdef inline float* slot_at(Slots* slots, int position) noexcept nogil:
    return slots.ring + <int64_t>2 * (position & (slots.count - 1)) * slots.width


cdef inline Rows parts_of(Slots* slots, int word) noexcept nogil:
    cdef int64_t start = slots.ngram_offsets[word]
    cdef Rows parts = slots.parts
    cdef int k
    parts.count = slots.ngram_offsets[word + 1] - start + 1
    parts.rows[0] = slots.vectors + <int64_t>word * slots.width
    for k in range(1, parts.count):
        parts.rows[k] = slots.ngrams + <int64_t>slots.ngram_rows[start + k - 1] * slots.width
    for k in range(parts.count):
        parts.steps[k] = 1.0 / parts.count
    return parts


cdef inline void slide_slots(
    Slots* slots, const Kernels* kernels, const Bag* bag, const Chunk* chunk, int first, int last
) noexcept nogil:
    """Leave exactly the kept words first..last-1 in slots."""
    cdef float* slot
    cdef Rows parts
    cdef int j
    while slots.departed < first:
        slot = slot_at(slots, slots.departed)
        for j in range(bag.size):
            slot[j] -= slot[slots.width + j]
        parts = parts_of(slots, chunk.kept_words[slots.departed])
        kernels.scatter(parts.rows, bag.ones, parts.count * bag.learns, slot, bag.size)
        slots.departed += 1
    while slots.entered < last:
        slot = slot_at(slots, slots.entered)
        parts = parts_of(slots, chunk.kept_words[slots.entered])
        kernels.gather(slot, parts.rows, parts.steps, parts.count, bag.size)
        memcpy(slot + slots.width, slot, 4 * slots.width)
        slots.entered += 1
        if slots.entered < chunk.kept_count:
            parts = parts_of(slots, chunk.kept_words[slots.entered])
            for j in range(parts.count):
                prefetch_for_later(parts.rows[j], bag.size)
