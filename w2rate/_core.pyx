"""The hot loop of every mode: pick a window, compose, score, update."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ._kernels cimport (
    RECORD_ROWS,
    ROW_FLOATS,
    Arena,
    Columns,
    Compose,
    Kernels,
    Learn,
    active,
    below,
    enter_fast_floats,
    leave_fast_floats,
    paced,
    padded,
    prefetch_row,
    random_bits,
)

import numpy as np

cdef enum:
    END = -1  # corpus.END
    # Outputs are drawn and prefetched this many samples early, to hide the trip to memory.
    AHEAD = 2
    QUEUE = 4
    # A chunk also reads this many windows of text on each side, for its first and last contexts.
    MARGIN = 16
    # Fetching a random row costs more than all the arithmetic on it. So negatives wait in a small
    # pool, and each serves about this many samples while it is in cache.
    POOL_USES = 5
    # The commonest words' matrices stay in cache, and prefetching them only takes time.
    CACHED_WORDS = 64

cdef struct Entry:  # what a corpus id means to this run
    int32_t word  # negative if unknown
    uint32_t keep  # subsampling keeps it if 31 random bits are below this

cdef struct Alias:  # one slot of Walker's alias table
    uint32_t threshold
    int32_t other

cdef struct Uses:  # rows, each with the step that this use of it takes
    float** rows
    float* steps

cdef struct Outputs:  # the target rows that one sample is scored against
    int count
    Uses uses
    float* signs

cdef struct Span:  # positions first..last-1, around a target that is left out
    int first
    int target
    int last

cdef struct Pace:  # see recipes.Pace
    const float* of
    float floor


cdef inline float step_of(Pace pace, int word, float rate, uint64_t* random) noexcept nogil:
    if pace.floor == 0:
        return pace.of[word] * rate
    cdef float luck = <int32_t>(random_bits(random) >> 40) * <float>(1.0 / (1 << 24))
    return paced(pace.of[word], pace.floor, luck) * rate


cdef inline Uses take_uses(Arena arena, size_t count):
    return Uses(<float**>arena.take(sizeof(float*) * count), <float*>arena.take(4 * count))


cdef inline void swap_uses(Uses uses, int first, int second) noexcept nogil:
    uses.rows[first], uses.rows[second] = uses.rows[second], uses.rows[first]
    uses.steps[first], uses.steps[second] = uses.steps[second], uses.steps[first]


cdef inline Span around(
    int target, int first, int last, int window, bint shrink, bint asymmetric, uint64_t bits
) noexcept nogil:
    cdef int reach = 1 + below(<uint32_t>bits, window) if shrink else window
    cdef int left = below(bits >> 32, 2 * reach + 1) if asymmetric else reach
    return Span(max(first, target - left), target, min(last, target + 1 + 2 * reach - left))


cdef inline Span left_of(Span span) noexcept nogil:
    return Span(span.first, span.target, span.target)


cdef inline Span right_of(Span span) noexcept nogil:
    return Span(span.target + 1, span.target, span.last)


@cython.final
cdef class Worker:
    """One thread's scratch and view of a plan.Plan, whose shapes and indices it trusts."""

    cdef Arena arena
    cdef const Kernels* kernels
    cdef const volatile int* stopped
    cdef const int32_t* ids
    cdef int64_t id_count, chunk_size
    cdef const Entry* entries
    cdef int vocabulary_size, window, reach
    cdef bint shrink, asymmetric, split, skip_gram

    # The additive part, whose context is a bag of words.
    cdef float* vectors
    cdef int bag_size, bag_width
    cdef const float* bag_mask
    cdef float bag_share, bag_rate
    cdef Pace bag_pace
    cdef float* ngrams
    cdef const int32_t* ngram_rows
    cdef const int64_t* ngram_offsets
    cdef float** subword_rows
    cdef float* subword_shares
    cdef float* slots
    cdef int slot_count, entered, departed

    # The matrix part: one chain over the window, or one from each side.
    cdef float* matrices
    cdef Compose compose
    cdef Learn learn
    cdef int chain_size, chain_start, chain_width, chain_window, directions, marks
    cdef int64_t matrix_floats
    cdef bint chain_shrink
    cdef float chain_rate
    cdef Pace chain_pace
    cdef float* walks[2]
    cdef Uses links[2]

    # Outputs: a target and its negatives, or the target's path in a Huffman tree.
    cdef float* targets
    cdef Columns stages[2]
    cdef int stage_count, width
    cdef Pace target_pace
    cdef int negative
    cdef const Alias* aliases
    cdef Uses pool
    cdef int pool_size, pool_place, next_alias
    cdef const int32_t* path_nodes
    cdef const float* path_signs
    cdef const int64_t* path_offsets
    cdef Outputs queue[QUEUE]

    # The chunk: its known words, with a mark between sentences, and those that subsampling kept.
    cdef int32_t* words
    cdef int32_t* kept_positions
    cdef int32_t* kept_words
    cdef int32_t* sentence_ends
    cdef int32_t* kept_ends
    cdef Uses bag_uses  # of the kept words
    cdef Uses chain_uses  # of all words
    cdef int word_count, kept_count, sentence_count

    cdef float* context
    cdef float* gradient
    cdef float* ones
    cdef float rate
    cdef uint64_t random
    cdef double loss
    cdef int64_t samples
    cdef char gap[128]  # keeps the fields above off a cache line of the next Worker

    def __init__(self, plan):
        self.arena = Arena()
        self.kernels = active()
        self.stopped = <int*>self.arena.hold(plan.stopped, np.intc)
        self.ids = <int32_t*>self.arena.hold(plan.ids, np.int32)
        self.entries = <Entry*>self.arena.hold(plan.entries, np.int32)
        self.id_count, self.chunk_size = len(plan.ids), plan.chunk_size
        self.vocabulary_size = plan.weights.vocabulary_size
        settings = plan.settings
        self.window, self.shrink = settings.window, settings.shrink_windows
        self.asymmetric, self.split = settings.asymmetric, settings.split
        self.skip_gram = settings.sg
        self.chain_window = settings.chain_window or settings.window
        self.chain_shrink = self.shrink and settings.chain_window is None
        self.reach = max(self.window, self.chain_window) * (2 if self.asymmetric else 1)

        capacity = self.chunk_size + 2 * MARGIN * self.reach + 2
        self.words = <int32_t*>self.arena.take(4 * capacity)
        self.kept_positions = <int32_t*>self.arena.take(4 * capacity)
        self.kept_words = <int32_t*>self.arena.take(4 * capacity)
        self.sentence_ends = <int32_t*>self.arena.take(4 * capacity)
        self.kept_ends = <int32_t*>self.arena.take(4 * capacity)
        self.bag_uses = take_uses(self.arena, capacity)
        self.chain_uses = take_uses(self.arena, capacity)
        self.bind_outputs(plan)
        self.bind_bag(plan)
        self.bind_chain(plan)

    cdef bind_outputs(self, plan):
        cdef Arena arena = self.arena
        layout = plan.weights.layout
        self.width = layout.width
        self.targets = <float*>arena.hold(plan.weights.targets, np.float32)
        self.context = <float*>arena.take(4 * self.width)
        self.gradient = <float*>arena.take(4 * self.width)
        self.target_pace = Pace(<float*>arena.hold(plan.target_paces, np.float32),
                                plan.recipe.targets.floor)
        self.negative = plan.settings.negative
        self.aliases = <Alias*>arena.hold(plan.aliases, np.int32)
        self.pool_size = 16 << plan.settings.negative.bit_length()
        self.pool = take_uses(arena, self.pool_size)
        most = self.negative + 1
        if plan.paths is not None:
            self.path_nodes = <int32_t*>arena.hold(plan.paths.nodes, np.int32)
            self.path_signs = <float*>arena.hold(plan.paths.signs, np.float32)
            self.path_offsets = <int64_t*>arena.hold(plan.paths.offsets, np.int64)
            most = int(np.diff(plan.paths.offsets).max())
        self.stages[0] = self.stages[1] = Columns(
            first=0,
            last=self.width,
            logits=<float*>arena.take(4 * (3 * most + ROW_FLOATS)),
            origin=<float*>arena.hold(layout.origin(), np.float32),
            rates=<float*>arena.hold(plan.column_rates, np.float32),
            sink=<float*>arena.take(4 * self.width),
        )
        self.stage_count = 1 + layout.staged
        if layout.staged:
            self.stages[0].last = self.stages[1].first = layout.chain_start
        for k in range(QUEUE):
            self.queue[k].uses = take_uses(arena, most + ROW_FLOATS)
            self.queue[k].signs = <float*>arena.take(4 * (most + ROW_FLOATS))
            self.queue[k].count = most
            for j in range(most):
                self.queue[k].signs[j] = -1 if j else 1

    cdef bind_bag(self, plan):
        cdef Arena arena = self.arena
        layout = plan.weights.layout
        self.bag_size, self.bag_width = layout.bag_size, layout.bag_width
        if not self.bag_size:
            return
        self.vectors = <float*>arena.hold(plan.weights.vectors, np.float32)
        self.bag_mask = <float*>arena.hold(layout.bag_mask(), np.float32)
        # The tied gradient of fos is the plain one less its mean, which keeps A 1 zero-sum.
        self.bag_share = 1.0 / self.bag_size if layout.bag == "fos" else 0
        self.bag_rate = plan.bag_rate
        self.bag_pace = Pace(<float*>arena.hold(plan.bag_paces, np.float32), plan.recipe.bag.floor)
        most = 2 * self.window
        if plan.weights.ngrams is not None:
            self.ngrams = <float*>arena.hold(plan.weights.ngrams, np.float32)
            self.ngram_rows = <int32_t*>arena.hold(plan.ngram_rows, np.int32)
            self.ngram_offsets = <int64_t*>arena.hold(plan.ngram_offsets, np.int64)
            self.slot_count = 1 << (2 * self.reach + 1).bit_length()
            self.slots = <float*>arena.take(<size_t>8 * self.slot_count * self.bag_width)
            most = max(most, 1 + int(np.diff(plan.ngram_offsets).max()))
            self.subword_rows = <float**>arena.take(sizeof(float*) * most)
            self.subword_shares = <float*>arena.take(4 * most)
        self.ones = <float*>arena.hold(np.ones(most, np.float32), np.float32)

    cdef bind_chain(self, plan):
        cdef Arena arena = self.arena
        layout = plan.weights.layout
        self.chain_size, self.directions = layout.chain_size, layout.directions
        if not self.chain_size:
            return
        self.matrices = <float*>arena.hold(plan.weights.matrices, np.float32)
        self.chain_width, self.matrix_floats = padded(self.chain_size), layout.matrix_floats
        self.compose = self.kernels.compose[layout.composition]
        self.learn = self.kernels.learn[layout.composition]
        self.marks, self.chain_start = layout.marks, layout.chain_start
        self.chain_rate = plan.chain_rate
        self.chain_pace = Pace(<float*>arena.hold(plan.chain_paces, np.float32),
                               plan.recipe.chain.floor)
        most = 2 * self.chain_window
        for side in range(self.directions):
            self.links[side] = take_uses(arena, most)
            self.walks[side] = <float*>arena.take(
                <size_t>4 * (most + 3) * RECORD_ROWS * self.chain_width
            )
            memcpy(self.walks[side], arena.hold(layout.first_record(), np.float32),
                   4 * RECORD_ROWS * self.chain_width)

    def run(self, int64_t start, int64_t stop, float rate, uint64_t seed):
        """Train on the targets in ids[start:stop], with all rates scaled by `rate`.

        Returns the summed loss, the samples and the known words. At rate 0 nothing is written.
        """
        if not 0 <= start <= stop <= min(self.id_count, start + self.chunk_size):
            raise IndexError(f"{start}:{stop} is not a chunk of {self.id_count} ids")
        cdef unsigned float_mode
        cdef int first, last, known
        self.rate, self.random, self.loss, self.samples = rate, seed, 0, 0
        with nogil:
            float_mode = enter_fast_floats()
            known = self.read_chunk(start, stop, &first, &last)
            self.list_uses()
            self.train_chunk(first, last)
            leave_fast_floats(float_mode)
        return self.loss, self.samples, known

    def outputs_of_first_sample(self):
        """The target rows that a one-target chunk was scored against, so tests can follow it."""
        cdef Outputs* outputs = &self.queue[0]
        return [
            (outputs.uses.rows[k] - self.targets) // self.width for k in range(outputs.count)
        ]

    # Picking

    cdef int read_chunk(self, int64_t start, int64_t stop, int* first, int* last) noexcept nogil:
        cdef int64_t before = start, after = stop, margin = MARGIN * self.reach
        while before > max(0, start - margin) and self.ids[before - 1] != END:
            before -= 1
        while after < min(self.id_count, stop + margin) and self.ids[after] != END:
            after += 1
        self.words[0] = self.vocabulary_size
        self.word_count, self.kept_count, self.sentence_count = 1, 0, 0
        self.read_ids(before, start)
        first[0] = self.kept_count
        cdef int known = self.sentence_count - self.word_count
        self.read_ids(start, stop)
        last[0] = self.kept_count
        known += self.word_count - self.sentence_count
        self.read_ids(stop, after)
        self.end_sentence()
        return known

    cdef inline void read_ids(self, int64_t start, int64_t stop) noexcept nogil:
        cdef Entry entry
        cdef int64_t i
        cdef int words = self.word_count, kept = self.kept_count
        cdef uint64_t random = self.random
        for i in range(start, stop):
            if self.ids[i] == END:
                self.word_count, self.kept_count = words, kept
                self.end_sentence()
                words += 1
                continue
            # Always write, then advance by 0 or 1: a branch here would be a coin toss.
            entry = self.entries[self.ids[i]]
            self.words[words] = self.kept_words[kept] = entry.word
            self.kept_positions[kept] = words
            kept += (random_bits(&random) >> 33) < entry.keep
            words += entry.word >= 0
        self.word_count, self.kept_count, self.random = words, kept, random

    cdef inline void end_sentence(self) noexcept nogil:
        self.sentence_ends[self.sentence_count] = self.word_count
        self.kept_ends[self.sentence_count] = self.kept_count
        self.words[self.word_count] = self.vocabulary_size
        self.word_count += 1
        self.sentence_count += 1

    cdef void list_uses(self) noexcept nogil:
        """Find each word's row and step once, rather than in every window that holds it."""
        cdef int k, word
        cdef uint64_t random = self.random
        cdef float rate = self.rate * self.bag_rate
        for k in range(self.kept_count if self.bag_size else 0):
            word = self.kept_words[k]
            self.bag_uses.rows[k] = self.slot(k) if self.ngrams else self.vector(word)
            self.bag_uses.steps[k] = step_of(self.bag_pace, word, rate, &random)
        rate = self.rate * self.chain_rate
        for k in range(self.word_count if self.chain_size else 0):
            word = self.words[k]
            self.chain_uses.rows[k] = self.matrices + word * self.matrix_floats * self.directions
            self.chain_uses.steps[k] = step_of(self.chain_pace, word, rate, &random)
        self.random = random

    cdef void train_chunk(self, int first, int last) noexcept nogil:
        cdef int target, sentence = 0, kept_start = 0, sentence_start = 1, fetched = 0
        cdef uint64_t bits
        cdef Span bag, chain
        self.entered = self.departed = max(0, first - self.reach)
        if self.negative:
            self.pool_place = 0
            self.next_alias = below(<uint32_t>random_bits(&self.random), self.vocabulary_size)
            self.refill_pool(self.pool_size)
        for target in range(first, min(first + AHEAD, last)):
            self.pick_outputs(&self.queue[target - first], self.kept_words[target])
        for target in range(first, last):
            if self.stopped[0]:
                break
            while target >= self.kept_ends[sentence]:
                kept_start = self.kept_ends[sentence]
                sentence_start = self.sentence_ends[sentence] + 1
                sentence += 1
            if target + AHEAD < last:
                self.pick_outputs(&self.queue[(target + AHEAD - first) & (QUEUE - 1)],
                                  self.kept_words[target + AHEAD])
                fetched = self.prefetch_inputs(target + AHEAD, fetched)
            if self.ngrams:
                self.slide_slots(target - self.reach, min(target + self.reach + 1, self.kept_count))
            bits = random_bits(&self.random)
            bag = around(target, kept_start, self.kept_ends[sentence],
                         self.window, self.shrink, self.asymmetric, bits)
            chain = around(self.kept_positions[target], sentence_start - self.marks,
                           self.sentence_ends[sentence] + self.marks,
                           self.chain_window, self.chain_shrink, self.asymmetric, bits)
            self.train_target(bag, chain, &self.queue[(target - first) & (QUEUE - 1)])
        if self.ngrams:
            self.slide_slots(self.entered, self.entered)

    cdef inline void pick_outputs(self, Outputs* outputs, int word) noexcept nogil:
        cdef int k
        cdef int64_t path
        cdef Uses uses = outputs.uses, pool = self.pool
        if self.path_offsets:
            path = self.path_offsets[word]
            outputs.count = self.path_offsets[word + 1] - path
            for k in range(outputs.count):
                self.fetch_target(uses, k, self.path_nodes[path + k])
                outputs.signs[k] = self.path_signs[path + k]
            return
        self.fetch_target(uses, 0, word)
        self.refill_pool((self.negative + POOL_USES - 1) // POOL_USES)
        cdef uint64_t bits = random_bits(&self.random)
        cdef uint32_t place = <uint32_t>bits, stride = (bits >> 32) | 1  # odd: repeats no slot
        for k in range(1, outputs.count):
            place = (place + stride) & (self.pool_size - 1)
            uses.rows[k], uses.steps[k] = pool.rows[place], pool.steps[place]

    cdef inline void fetch_target(self, Uses uses, int k, int row) noexcept nogil:
        uses.rows[k] = self.targets + <int64_t>row * self.width
        uses.steps[k] = step_of(self.target_pace, row, self.rate, &self.random)
        prefetch_row(uses.rows[k], self.width)

    cdef inline void refill_pool(self, int count) noexcept nogil:
        cdef uint64_t bits
        cdef Alias alias
        cdef int word
        for _ in range(count):
            # The alias slot was chosen a draw ago, so that it too is in cache by now.
            word, alias = self.next_alias, self.aliases[self.next_alias]
            bits = random_bits(&self.random)
            word += (alias.other - word) & -<int>((bits >> 33) >= alias.threshold)
            self.next_alias = below(<uint32_t>bits, self.vocabulary_size)
            prefetch_row(<const float*>(self.aliases + self.next_alias), 1)
            self.fetch_target(self.pool, self.pool_place, word)
            self.pool_place = (self.pool_place + 1) & (self.pool_size - 1)

    cdef inline int prefetch_inputs(self, int target, int fetched) noexcept nogil:
        cdef int position = self.kept_positions[target]
        cdef int stop = min(position + self.chain_window + 1, self.word_count)
        cdef int64_t floats = self.directions * self.matrix_floats
        if self.bag_size and target + self.window < self.kept_count:
            prefetch_row(self.bag_uses.rows[target + self.window], self.bag_size)
        if self.chain_size:
            for position in range(max(fetched, position - self.chain_window), stop):
                if self.words[position] >= CACHED_WORDS:
                    prefetch_row(self.chain_uses.rows[position], floats)
        return stop

    cdef inline float* vector(self, int word) noexcept nogil:
        return self.vectors + <int64_t>word * self.bag_width

    # Subwords. A word's mean of rows is formed once, in a slot, as it enters the window; the slot
    # is trained like any vector, and its change goes back to the rows as the word leaves.

    cdef inline float* slot(self, int position) noexcept nogil:
        return self.slots + <int64_t>2 * (position & (self.slot_count - 1)) * self.bag_width

    cdef int list_subwords(self, int word) noexcept nogil:
        cdef int64_t start = self.ngram_offsets[word]
        cdef int k, count = self.ngram_offsets[word + 1] - start + 1
        cdef float share = 1.0 / count
        for k in range(count):
            self.subword_rows[k] = (
                self.ngrams + <int64_t>self.ngram_rows[start + k - 1] * self.bag_width
                if k else self.vector(word)
            )
            self.subword_shares[k] = share
        return count

    cdef void slide_slots(self, int first, int last) noexcept nogil:
        cdef float* slot
        cdef int j, count
        while self.departed < first:
            slot = self.slot(self.departed)
            for j in range(self.bag_size):
                slot[j] -= slot[self.bag_width + j]
            count = self.list_subwords(self.kept_words[self.departed])
            self.kernels.scatter(self.subword_rows, self.ones, count * (self.rate > 0), slot,
                                 self.bag_size)
            self.departed += 1
        while self.entered < last:
            slot = self.slot(self.entered)
            count = self.list_subwords(self.kept_words[self.entered])
            self.kernels.gather(slot, self.subword_rows, self.subword_shares, count, self.bag_size)
            memcpy(slot + self.bag_width, slot, 4 * self.bag_width)
            self.entered += 1
            if self.entered < self.kept_count:
                for j in range(self.list_subwords(self.kept_words[self.entered])):
                    prefetch_row(self.subword_rows[j], self.bag_size)

    # Composing, scoring and updating

    cdef inline void train_target(self, Span bag, Span chain, Outputs* outputs) noexcept nogil:
        cdef int position
        if self.skip_gram:
            # All the pairs of a window share its negatives, which are then already in cache.
            for position in range(bag.first, bag.last):
                if position != bag.target:
                    self.update(position, position + 1, chain, outputs)
                    self.samples += 1
            return
        if self.split:
            self.update(bag.first, bag.target, left_of(chain), outputs)
            self.update(bag.target + 1, bag.last, right_of(chain), outputs)
        else:
            # With the target moved to its front, the bag is one run of rows and needs no copy.
            swap_uses(self.bag_uses, bag.first, bag.target)
            self.update(bag.first + 1, bag.last, chain, outputs)
            swap_uses(self.bag_uses, bag.first, bag.target)
        self.samples += 1

    cdef void update(self, int first, int last, Span chain, Outputs* outputs) noexcept nogil:
        """One SGD step, on the bag of kept words first..last-1 and the chains over a span."""
        cdef int side, stage, offset
        cdef int lengths[2]
        cdef float loss = 0
        cdef float** rows = self.bag_uses.rows + first
        if self.bag_size:
            self.kernels.gather(self.context, rows, self.ones, last - first, self.bag_size)
        for side in range(self.directions):
            lengths[side] = self.list_links(side, chain)
            self.compose(self.context + self.chain_start + side * self.chain_width,
                         self.walks[side], self.links[side].rows, lengths[side], self.chain_size)
        for stage in range(self.stage_count):
            loss = self.kernels.score(self.gradient, self.context, outputs.uses.rows, outputs.signs,
                                      outputs.uses.steps, outputs.count, &self.stages[stage])
        self.loss += loss
        if self.rate == 0:
            return
        if self.bag_size:
            self.kernels.centre(self.gradient, self.bag_mask, self.bag_share, self.bag_size)
            self.kernels.scatter(rows, self.bag_uses.steps + first, last - first, self.gradient,
                                 self.bag_size)
        for side in range(self.directions):
            offset = self.chain_start + side * self.chain_width
            self.learn(self.gradient + offset, self.walks[side], self.links[side].rows,
                       self.links[side].steps, lengths[side], self.chain_size)

    cdef inline int list_links(self, int side, Span chain) noexcept nogil:
        """List a chain's matrices in reading order: side 1 reads backwards to the target."""
        cdef Uses links = self.links[side], uses = self.chain_uses
        cdef int k, position
        cdef int before = max(0, chain.target - chain.first)
        cdef int after = max(0, chain.last - chain.target - 1)
        cdef int count = after if side else before + after * (self.directions == 1)
        cdef int64_t offset = side * self.matrix_floats
        for k in range(count):
            position = chain.last - 1 - k if side else chain.target - before + k + (k >= before)
            links.rows[k], links.steps[k] = uses.rows[position] + offset, uses.steps[position]
        return count
