# The target rows that a sample is scored against: its word and negatives, or its Huffman path.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ...kernels._kernels cimport (
    ROW_FLOATS, Arena, Rows, below, prefetch_item, prefetch_row, random_bits
)
from ...training.copies._own cimport OwnRows, Table, row_at
from ._paces cimport Pace, bind_pace, step_of, take_rows


cdef enum:
    # Fetching a random row costs more than all the arithmetic on it. So negatives wait in a small
    # pool, and each serves up to this many samples while it is in cache.
    POOL_USES = 5
    # The nodes nearest the root of the tree, which come last, stay in cache.
    CACHED_NODES = 256

cdef struct Alias:  # one slot of Walker's alias table
    uint32_t threshold
    int32_t other

cdef struct Outputs:
    Rows targets
    float* signs

cdef struct Picker:
    Table table
    int vocabulary_size
    int most  # outputs of one sample
    Pace pace
    float rate
    Rows fresh  # the rows that the last pick drew, which the kernels prefetch, and room for one
    const Alias* aliases
    Rows pool
    int refills, pool_place, next_alias
    const int32_t* path_nodes
    const float* path_signs
    const int64_t* path_offsets


cdef inline bind_table(Picker* picker, Arena arena, rows):
    picker.table = (<OwnRows?>rows.table).table
    picker.pace = bind_pace(arena, rows.paces, rows.least_pace)


cdef inline bind_negatives(Picker* picker, Arena arena, negative, aliases):
    picker.most, picker.refills = negative + 1, (negative + POOL_USES - 1) // POOL_USES
    picker.aliases, picker.vocabulary_size = <Alias*>arena.hold(aliases, "int32"), len(aliases)
    room = 16 << negative.bit_length()
    picker.pool = take_rows(arena, room)
    picker.pool.count = room
    picker.fresh = take_rows(arena, picker.most + room + 1)


cdef inline bind_paths(Picker* picker, Arena arena, nodes, signs, offsets, int longest):
    picker.most, picker.vocabulary_size = longest, len(offsets) - 1
    picker.path_nodes = <int32_t*>arena.hold(nodes, "int32")
    picker.path_signs = <float*>arena.hold(signs, "float32")
    picker.path_offsets = <int64_t*>arena.hold(offsets, "int64")
    picker.fresh = take_rows(arena, longest + 1)


cdef inline Outputs take_outputs(Arena arena, int most):
    cdef Outputs outputs = Outputs(
        take_rows(arena, most + ROW_FLOATS), <float*>arena.take(4 * (most + ROW_FLOATS))
    )
    outputs.targets.count = most
    for k in range(most):
        outputs.signs[k] = -1 if k else 1
    return outputs


cdef inline void start_picking(Picker* picker, float rate, uint64_t* random) noexcept nogil:
    picker.rate, picker.pool_place, picker.fresh.count = rate, 0, 0
    picker.next_alias = below(<uint32_t>random_bits(random), picker.vocabulary_size)
    refill_pool(picker, picker.pool.count, random)


cdef inline void pick_outputs(
    Picker* picker, Outputs* outputs, int word, uint64_t* random
) noexcept nogil:
    cdef int k
    cdef Rows targets = outputs.targets, pool = picker.pool
    picker.fresh.count = 0
    if picker.path_offsets:
        pick_path(picker, outputs, word, random)
        return
    fetch_target(picker, targets, 0, word, random)
    refill_pool(picker, picker.refills, random)
    cdef uint64_t bits = random_bits(random)
    cdef uint32_t place = <uint32_t>bits, stride = (bits >> 32) | 1  # odd: repeats no slot
    for k in range(1, targets.count):
        place = (place + stride) & (pool.count - 1)
        targets.rows[k], targets.steps[k] = pool.rows[place], pool.steps[place]


cdef inline void pick_path(
    Picker* shared, Outputs* outputs, int word, uint64_t* random
) noexcept nogil:
    # Local copies stay in registers.
    cdef int64_t path = shared.path_offsets[word]
    cdef const int32_t* nodes = shared.path_nodes + path
    cdef const float* signs = shared.path_signs + path
    cdef Table table = shared.table
    cdef Rows targets = outputs.targets, fresh = shared.fresh
    cdef Pace pace = shared.pace
    cdef float rate = shared.rate
    cdef int k, first_cached = shared.vocabulary_size - CACHED_NODES
    outputs.targets.count = targets.count = shared.path_offsets[word + 1] - path
    for k in range(targets.count):
        fresh.rows[k] = targets.rows[k] = row_at(&table, nodes[k])
        targets.steps[k], outputs.signs[k] = step_of(pace, nodes[k], rate, random), signs[k]
        fresh.count += nodes[k] < first_cached  # a path rises, so these come first
    shared.fresh.count = fresh.count


cdef inline void foresee(const Picker* picker, const int32_t* words) noexcept nogil:
    """Fetch what picking will look up for words[1] to words[3]. A path takes three steps."""
    cdef int64_t path
    if not picker.path_offsets:
        prefetch_item(picker.pace.of + words[2])
        return
    prefetch_item(picker.path_offsets + words[3])
    path = picker.path_offsets[words[2]]
    prefetch_row(<const float*>(picker.path_nodes + path), 2 * ROW_FLOATS)
    prefetch_row(picker.path_signs + path, 2 * ROW_FLOATS)
    prefetch_item(picker.pace.of + picker.path_nodes[picker.path_offsets[words[1]]])


cdef inline void fetch_target(
    Picker* picker, Rows into, int k, int row, uint64_t* random
) noexcept nogil:
    into.rows[k] = row_at(&picker.table, row)
    into.steps[k] = step_of(picker.pace, row, picker.rate, random)
    picker.fresh.rows[picker.fresh.count] = into.rows[k]
    picker.fresh.count += 1


cdef inline int from_alias(const Alias* aliases, int slot, uint64_t bits) noexcept nogil:
    """The slot's own word or its other one, by the high bits."""
    cdef Alias alias = aliases[slot]
    return slot + ((alias.other - slot) & -<int>((bits >> 33) >= alias.threshold))


cdef inline void refill_pool(Picker* picker, int count, uint64_t* random) noexcept nogil:
    cdef uint64_t bits
    cdef int word
    for _ in range(count):
        # The alias slot was chosen a draw ago, so that it too is in cache by now.
        bits = random_bits(random)
        word = from_alias(picker.aliases, picker.next_alias, bits)
        picker.next_alias = below(<uint32_t>bits, picker.vocabulary_size)
        prefetch_item(picker.aliases + picker.next_alias)
        prefetch_item(picker.pace.of + picker.next_alias)
        fetch_target(picker, picker.pool, picker.pool_place, word, random)
        picker.pool_place = (picker.pool_place + 1) & (picker.pool.count - 1)
