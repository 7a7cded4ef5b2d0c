# Lists a chunk's samples for kernels/batch.h.
#
# Each list is made in one pass over the chunk. The small tables that a pass looks words up in then
# stay in cache, where training would push them out.
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ...kernels._kernels cimport (
    LIST_SLACK, SET, Batch, Rows, Samples, below, random_bits
)
from ...training.copies._own cimport Table, row_at
from ._chunk cimport FIRST_PLACE, Chunk, Sentence, follow
from ._outputs cimport Alias, Picker, from_alias
from ._paces cimport Pace, step_of
from ._windows cimport Span, Windows, around, damping


cdef enum:
    BINS = 1024


cdef inline void list_outputs(
    Samples* samples, Chunk* chunk, const Picker* picker, float rate, uint64_t* state
) noexcept nogil:
    # Local copies stay in registers.
    cdef Table table = picker.table
    cdef Pace pace = picker.pace
    cdef Rows targets = samples.targets, negatives = samples.negatives
    cdef const Alias* aliases = picker.aliases
    cdef int k, word, size = picker.vocabulary_size
    cdef uint64_t bits, random = state[0]
    for k in range(chunk.first, chunk.last):
        word = chunk.kept_words[k]
        targets.rows[k], targets.steps[k] = row_at(&table, word), step_of(pace, word, rate, &random)
    for k in range(chunk.last, chunk.last + SET):
        targets.rows[k], targets.steps[k] = samples.zeros, 0
    for k in range(chunk.first, chunk.last + SET):
        bits = random_bits(&random)
        word = from_alias(aliases, below(<uint32_t>bits, size), bits)
        negatives.rows[k] = row_at(&table, word)
        negatives.steps[k] = step_of(pace, word, rate, &random)
    for k in range(chunk.kept_count, chunk.last + LIST_SLACK):
        chunk.kept_positions[k] = FIRST_PLACE
    state[0] = random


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
