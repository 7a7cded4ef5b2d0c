# A stretch of the corpus as the hot loop reads it: known words, subsampled, cut into sentences.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ...kernels._kernels cimport LIST_SLACK, Arena, random_bits


cdef enum:
    END = -1  # corpus.END
    # A chunk also reads this many windows of text on each side, for its first and last contexts.
    MARGIN = 16
    FIRST_PLACE = 2  # of a word in `words`

cdef struct Entry:  # what a corpus id means to this run
    int32_t word  # negative if unknown
    uint32_t keep  # subsampling keeps it if 31 random bits are below this

cdef struct Chunk:
    const int32_t* ids
    const Entry* entries
    int64_t id_count, margin, capacity
    int boundary  # the token that stands between sentences
    # The known words, with boundaries, and those that subsampling kept.
    int32_t* words
    int32_t* sentence_ends
    int32_t* kept_words
    int32_t* kept_positions
    int32_t* kept_ends
    int word_count, kept_count, sentence_count
    # Kept words first..last-1 are the targets. The rest are margin.
    int first, last

cdef struct Sentence:
    int number
    int start, stop  # among the known words
    int kept_start, kept_stop


cdef inline bind_chunk(
    Chunk* chunk, Arena arena, ids, entries, int64_t size, int boundary, int reach
):
    chunk.ids, chunk.id_count = <int32_t*>arena.hold(ids, "int32"), len(ids)
    chunk.entries = <Entry*>arena.hold(entries, "int32")
    chunk.boundary, chunk.margin = boundary, MARGIN * reach
    chunk.capacity = size + 2 * chunk.margin + FIRST_PLACE + LIST_SLACK
    chunk.words = <int32_t*>arena.take(4 * chunk.capacity)
    chunk.sentence_ends = <int32_t*>arena.take(4 * chunk.capacity)
    chunk.kept_words = <int32_t*>arena.take(4 * chunk.capacity)
    chunk.kept_positions = <int32_t*>arena.take(4 * chunk.capacity)
    chunk.kept_ends = <int32_t*>arena.take(4 * chunk.capacity)


cdef inline int read_chunk(
    Chunk* chunk, int64_t start, int64_t stop, uint64_t* random
) noexcept nogil:
    """Returns how many of ids[start:stop] are known words."""
    cdef int64_t before = start, after = stop
    while before > max(0, start - chunk.margin) and chunk.ids[before - 1] != END:
        before -= 1
    while after < min(chunk.id_count, stop + chunk.margin) and chunk.ids[after] != END:
        after += 1
    chunk.words[0] = chunk.words[1] = chunk.boundary  # a batch may look two places back
    chunk.word_count, chunk.kept_count, chunk.sentence_count = FIRST_PLACE, 0, 0
    read_ids(chunk, before, start, random)
    chunk.first = chunk.kept_count
    cdef int known = chunk.sentence_count - chunk.word_count
    read_ids(chunk, start, stop, random)
    chunk.last = chunk.kept_count
    known += chunk.word_count - chunk.sentence_count
    read_ids(chunk, stop, after, random)
    end_sentence(chunk)
    return known


cdef inline void read_ids(
    Chunk* shared, int64_t start, int64_t stop, uint64_t* state
) noexcept nogil:
    # Local copies stay in registers, which the compiler would not dare with the originals.
    cdef Chunk chunk = shared[0]
    cdef uint64_t random = state[0]
    cdef Entry entry
    cdef int64_t i
    for i in range(start, stop):
        if chunk.ids[i] == END:
            end_sentence(&chunk)
            continue
        # Always write, then advance by 0 or 1: a branch here would be a coin toss.
        entry = chunk.entries[chunk.ids[i]]
        chunk.words[chunk.word_count] = chunk.kept_words[chunk.kept_count] = entry.word
        chunk.kept_positions[chunk.kept_count] = chunk.word_count
        chunk.kept_count += (random_bits(&random) >> 33) < entry.keep
        chunk.word_count += entry.word >= 0
    shared[0], state[0] = chunk, random


cdef inline void end_sentence(Chunk* chunk) noexcept nogil:
    chunk.sentence_ends[chunk.sentence_count] = chunk.word_count
    chunk.kept_ends[chunk.sentence_count] = chunk.kept_count
    chunk.words[chunk.word_count] = chunk.boundary
    chunk.word_count += 1
    chunk.sentence_count += 1


cdef inline Sentence before_first_sentence() noexcept nogil:
    return Sentence(-1, 0, FIRST_PLACE - 1, 0, 0)


cdef inline void follow(Sentence* sentence, const Chunk* chunk, int kept) noexcept nogil:
    """Move on to the sentence of a kept word."""
    cdef int number
    while kept >= sentence.kept_stop:
        number = sentence.number + 1
        sentence[0] = Sentence(number, sentence.stop + 1, chunk.sentence_ends[number],
                               sentence.kept_stop, chunk.kept_ends[number])
