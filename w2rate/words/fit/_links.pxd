# The matrix part of a model in the hot loop: one chain over a window, or one from each side.
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from ...kernels._kernels cimport (
    CACHED_WORDS, RECORD_ROWS, Arena, ChainShape, Composition, Kernels, Rows, padded
)
from ...training.copies._own cimport OwnRows, Table, row_at
from ._ahead cimport Ahead, fetch_portion, start_ahead, want
from ._chunk cimport FIRST_PLACE, Chunk
from ._paces cimport Pace, bind_pace, step_of, take_rows
from ._windows cimport Span


cdef struct Walk:
    Rows links  # in reading order
    float* records

cdef struct Chains:
    ChainShape shape  # of size 0 in a model with none
    Composition composition
    Table matrices
    const int32_t* matrix_rows  # NULL if each word has its own
    int width, reach
    float rate
    Pace pace
    Rows uses  # of all the chunk's words
    float* far_steps  # or NULL: see Samples
    float far_least
    Walk walks[2]
    Ahead ahead
    int wanted_until[2]  # a position for each direction


cdef inline bind_chains(
    Chains* chains, Arena arena, const Kernels* kernels, part, int reach, size_t room
):
    cdef ChainShape shape = part.shape
    cdef Walk* walk
    chains.shape, chains.composition = shape, kernels.compositions[shape.composition]
    chains.matrices = (<OwnRows?>part.rows.table).table
    chains.matrix_rows = <int32_t*>arena.hold(part.matrix_rows, "int32")
    chains.width, chains.reach, chains.rate = padded(shape.size), reach, part.rate
    chains.pace = bind_pace(arena, part.rows.paces, part.rows.least_pace)
    chains.uses, chains.far_least = take_rows(arena, room), part.far_least_pace
    cdef size_t record = 4 * RECORD_ROWS * chains.width
    for side in range(shape.directions):
        walk = &chains.walks[side]
        walk.links = take_rows(arena, 2 * reach)
        walk.records = <float*>arena.take((2 * reach + 2) * record)
        memcpy(walk.records, arena.hold(part.first_record, "float32"), record)


cdef inline void start_chains(
    Chains* chains, const Chunk* chunk, float rate, uint64_t* state
) noexcept nogil:
    """Find each word's matrices and step once, rather than in every window that holds it."""
    # Local copies stay in registers.
    cdef Table matrices = chains.matrices
    cdef Rows uses = chains.uses
    cdef Pace pace = chains.pace, far_pace = Pace(chains.pace.of, chains.far_least)
    cdef const int32_t* words = chunk.words
    cdef const int32_t* matrix_rows = chains.matrix_rows
    cdef float* far_steps = chains.far_steps if rate > 0 else NULL
    cdef uint64_t random = state[0]
    cdef int k, row
    rate *= chains.rate
    for k in range(FIRST_PLACE - 1, chunk.word_count if chains.shape.size else 0):
        row = matrix_rows[words[k]] if matrix_rows else words[k]
        uses.rows[k], uses.steps[k] = row_at(&matrices, row), step_of(pace, row, rate, &random)
        if far_steps:
            far_steps[k] = step_of(far_pace, row, rate, &random)
    state[0] = random
    chains.wanted_until[0] = chains.wanted_until[1] = 0
    start_ahead(&chains.ahead, chains.shape.matrix_floats)


cdef inline void want_matrices(Chains* chains, const Chunk* chunk, int target) noexcept nogil:
    """List those that a later target's windows are the first to read."""
    cdef int at = chunk.kept_positions[target], side, position, start, stop
    for side in range(chains.shape.directions):
        start = at + 1 if side else at - chains.reach
        stop = min(at + chains.reach + 1, chunk.word_count)
        if side + 1 < chains.shape.directions:  # another chain reads the right side
            stop = at
        for position in range(max(chains.wanted_until[side], start), stop):
            want(&chains.ahead, chains.uses.rows[position] + side * chains.shape.matrix_floats,
                 chunk.words[position] >= CACHED_WORDS)
        chains.wanted_until[side] = stop


cdef inline void compose_chains(
    Chains* chains, Span span, float damping, float* context
) noexcept nogil:
    """Side 1 reads backwards to the target."""
    cdef int side, k, position, before = max(0, span.target - span.first)
    cdef int after = max(0, span.last - span.target - 1)
    cdef Rows links, uses = chains.uses
    cdef Walk* walk
    for side in range(chains.shape.directions):
        walk = &chains.walks[side]
        walk.links.count = after if side else before + after * (chains.shape.directions == 1)
        links = walk.links
        for k in range(links.count):
            position = span.last - 1 - k if side else span.target - before + k + (k >= before)
            links.rows[k] = uses.rows[position] + side * chains.shape.matrix_floats
            links.steps[k] = uses.steps[position] * damping
        fetch_portion(&chains.ahead)
        chains.composition.compose(context + chains.shape.start + side * chains.width,
                                   walk.records, links.rows, links.count, chains.shape.size)
    fetch_portion(&chains.ahead)


cdef inline void learn_chains(Chains* chains, const float* gradient) noexcept nogil:
    cdef int side
    cdef Walk* walk
    for side in range(chains.shape.directions):
        walk = &chains.walks[side]
        fetch_portion(&chains.ahead)
        chains.composition.learn(gradient + chains.shape.start + side * chains.width, walk.records,
                                 walk.links.rows, walk.links.steps, walk.links.count,
                                 chains.shape.size)
