# Lists a chunk's samples for kernels/batch.h.
#
# Each list is made in one pass over the chunk. The small tables that a pass looks words up in then
# stay in cache, where training would push them out.
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ...kernels._kernels cimport (
    LIST_SLACK, SET, Batch, Samples, below, prefetch_item, random_bits
)
from ._chunk cimport FIRST_PLACE, Chunk, Sentence, follow
from ._outputs cimport Alias, Picker, from_alias
from ._paces cimport LOOK_AHEAD, list_rows
from ._windows cimport Span, Windows, around, damping


cdef enum:
    BINS = 1024


cdef inline void list_outputs(
    Samples* samples, Chunk* chunk, const Picker* picker, int32_t* drawn, uint64_t* state
) noexcept nogil:
    """`drawn` is scratch, with room for the chunk."""
    cdef const Alias* aliases = picker.aliases
    cdef int k, size = picker.vocabulary_size, first = chunk.first, last = chunk.last
    cdef uint64_t bits, random = state[0], ahead = random
    for _ in range(LOOK_AHEAD):
        random_bits(&ahead)
    for k in range(first, last + SET):
        prefetch_item(aliases + below(<uint32_t>random_bits(&ahead), size))
        bits = random_bits(&random)
        drawn[k] = from_alias(aliases, below(<uint32_t>bits, size), bits)
    state[0] = random
    list_rows(samples.negatives, drawn, first, last + SET, picker.table, picker.pace, picker.rate,
              state)
    list_rows(samples.targets, chunk.kept_words, first, last, picker.table, picker.pace,
              picker.rate, state)
    for k in range(last, last + SET):
        samples.targets.rows[k], samples.targets.steps[k] = samples.zeros, 0
    for k in range(chunk.kept_count, last + LIST_SLACK):
        chunk.kept_positions[k] = FIRST_PLACE


cdef inline float unseen_steps(
    const int32_t* words, const float* steps, int count, float* bins
) noexcept nogil:
    """The steps that each word took earlier in a batch, and so would not see, summed over the
    batch. Few words, or words in bursts, make it large. The BINS are zeros, and stay so."""
    cdef float unseen = 0
    cdef int k
    for k in range(count):
        unseen += bins[words[k] & (BINS - 1)]
        bins[words[k] & (BINS - 1)] += steps[k]
    for k in range(count):
        bins[words[k] & (BINS - 1)] = 0
    return unseen


cdef inline void list_windows(
    Batch* batch, const Chunk* chunk, Sentence* shared, const Windows* given, int32_t* uses,
    uint64_t* state,
) noexcept nogil:
    """`uses` is for `damping`, and NULL if no window needs any."""
    cdef Windows windows = given[0]
    cdef Sentence sentence = shared[0]
    cdef uint64_t random = state[0]
    cdef int k, first = batch.first, start = first, stop = first
    cdef Span span
    for k in range(batch.count):
        follow(&sentence, chunk, first + k)
        span = around(first + k, sentence.kept_start, sentence.kept_stop, windows.bag,
                      windows.shrink_bag, &windows, random_bits(&random))
        batch.starts[k], batch.stops[k] = span.first, span.last
        start, stop = min(start, span.first), max(stop, span.last)
        if uses:
            batch.dampings[k] = damping(&windows, chunk.kept_words, span, uses)
    batch.start, batch.stop, batch.is_damped = start, stop, uses != NULL
    shared[0], state[0] = sentence, random
