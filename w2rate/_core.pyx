"""The hot loop of every mode: pick a window, compose, score, update."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from .words.fit._ahead cimport Ahead, catch_up, fetch_portion, start_ahead, want
from .words.fit._chunk cimport Chunk, bind_chunk, read_chunk
from .words.fit._copies cimport TICK, Copies, bind_copies, exchange, row_at, take_copies
from .kernels._kernels cimport (
    BIFOP_SIZE,
    GROUP,
    RECORD_ROWS,
    ROW_FLOATS,
    Arena,
    Bag,
    ChainShape,
    Columns,
    Composition,
    Kernels,
    Rows,
    active,
    enter_fast_floats,
    leave_fast_floats,
    padded,
    prefetch_item,
    random_bits,
)
from .words.fit._outputs cimport (
    Outputs,
    Picker,
    bind_negatives,
    bind_paths,
    bind_table,
    foresee,
    pick_outputs,
    start_picking,
    take_outputs,
)
from .words.fit._paces cimport Pace, bind_pace, step_of, take_rows
from .words.fit._slots cimport Slots, bind_slots, slide_slots, slot_at
from .words.fit._windows cimport Span, Windows, around, damping, left_of, right_of

import numpy as np

cdef enum:
    # Outputs are drawn and prefetched this many samples early, to hide the trip to memory.
    AHEAD = 2
    QUEUE = 4
    LISTS_AHEAD = 16
    # The commonest words' matrices stay in cache, and prefetching them only takes time.
    CACHED_WORDS = 64
    # Skip-gram scores about this many windows of a chunk twice: see train_pairs.
    AUDITS = 128

SAMPLES_A_TICK = TICK


cdef inline void swap_rows(Rows uses, int first, int second) noexcept nogil:
    uses.rows[first], uses.rows[second] = uses.rows[second], uses.rows[first]
    uses.steps[first], uses.steps[second] = uses.steps[second], uses.steps[first]


@cython.final
cdef class Worker:
    """One thread's scratch. words/fit/inputs.py describes its arguments, which it trusts."""

    cdef Arena arena
    cdef const Kernels* kernels
    cdef const volatile int* stopped
    cdef Chunk chunk
    cdef int64_t chunk_size
    cdef Windows windows
    cdef int bag_reach

    # The additive part, whose context is a bag of words.
    cdef Bag bag
    cdef Copies vectors
    cdef float bag_rate
    cdef Pace bag_pace
    cdef Slots slots
    cdef Rows bag_uses  # of the chunk's kept words

    # The matrix part: one chain over the window, or one from each side.
    cdef Copies matrices
    cdef const int32_t* matrix_rows  # NULL if each word has its own
    cdef Composition composition
    cdef ChainShape shape
    cdef int chain_width
    cdef float chain_rate
    cdef Pace chain_pace
    cdef float* walks[2]
    cdef Rows links[2]
    cdef Rows chain_uses  # of all the chunk's words
    cdef bint has_default_chains  # which have a kernel of their own
    cdef Ahead ahead
    cdef int wanted_until[2]  # a position for each direction

    cdef Picker picker
    cdef Outputs queue[QUEUE]
    # Otherwise the bag is scored first, on its own columns.
    cdef bint scored_together
    cdef Columns bag_columns, chain_columns

    # The present sample's damping, in a model whose windows may need any.
    cdef int32_t* word_uses
    cdef float bag_damping, chain_damping
    cdef float* damped_steps
    cdef float* damped_rates
    cdef const float* column_rates

    cdef int audit_interval, until_audit
    cdef float* no_steps

    cdef float rate
    cdef uint64_t random
    cdef double loss
    cdef int64_t samples
    cdef char gap[128]  # keeps the fields above off a cache line of the next Worker

    def __init__(self, stopped, text, Windows windows, targets, negatives, paths, bag, chain):
        self.arena, self.kernels, self.windows = Arena(), active(), windows
        self.stopped = <int*>self.arena.hold(stopped, np.intc)
        stretch = 2 if windows.asymmetric else 1
        self.bag_reach = windows.bag * stretch
        self.chunk_size = text.chunk_size
        bind_chunk(&self.chunk, self.arena, text.ids, text.entries, text.chunk_size,
                   text.vocabulary_size, max(windows.bag, windows.chain) * stretch)
        if paths is None:
            bind_negatives(&self.picker, self.arena, negatives.number, negatives.aliases)
        else:
            bind_paths(&self.picker, self.arena, paths.nodes, paths.signs, paths.offsets,
                       paths.longest)
        self._bind_targets(targets)
        if bag is not None:
            self._bind_bag(bag)
        if chain is not None:
            self._bind_chain(chain)
        self.bag_damping = self.chain_damping = 1
        if 2 * max(windows.bag, windows.chain) > windows.undamped_words:
            self.word_uses = <int32_t*>self.arena.take(<size_t>4 * (text.vocabulary_size + 1))
            self.damped_steps = <float*>self.arena.take(8 * windows.bag)
            self.damped_rates = <float*>self.arena.take(4 * self.bag_columns.width)
            self.column_rates = self.bag_columns.rates
            self.bag_columns.rates = self.chain_columns.rates = self.damped_rates

    def _bind_targets(self, targets):
        cdef Arena arena = self.arena
        rows = targets.rows
        cdef int width = rows.table.shape[1]
        bind_table(&self.picker, arena, rows.table, rows.copies, rows.paces, rows.least_pace)
        for k in range(QUEUE):
            self.queue[k] = take_outputs(arena, self.picker.most)
        self.no_steps = <float*>arena.take(4 * (self.picker.most + ROW_FLOATS))
        self.bag_columns = self.chain_columns = Columns(
            first=0,
            last=width,
            context=<float*>arena.take(4 * width),
            gradient=<float*>arena.take(4 * width),
            logits=<float*>arena.take(4 * (self.picker.most + ROW_FLOATS)),
            origin=<float*>arena.hold(targets.origin, np.float32),
            rates=<float*>arena.hold(targets.column_rates, np.float32),
            sink=<float*>arena.take(4 * width),
            soon=&self.picker.fresh,
            width=width,
        )

    def _bind_bag(self, bag):
        cdef Arena arena = self.arena
        cdef int size = bag.size
        rows, ngrams = bag.rows, bag.ngrams
        bind_copies(&self.vectors, arena, rows.table, rows.copies)
        self.bag.size, self.bag_rate = size, bag.rate
        mask = (np.arange(padded(size)) < size).astype(np.float32)
        self.bag.mask = <float*>arena.hold(mask, np.float32)
        # A zero-sum vector stays so if its gradient is the plain one less its mean.
        self.bag.centring = 1.0 / size if bag.zero_sum else 0
        self.bag_pace = bind_pace(arena, rows.paces, rows.least_pace)
        self.bag_uses = take_rows(arena, self.chunk.capacity)
        most_parts = 1
        if ngrams is not None:
            most_parts = ngrams.most_parts
            bind_slots(&self.slots, arena, rows.table, ngrams.table, ngrams.rows, ngrams.offsets,
                       most_parts, self.bag_reach)
        ones = np.ones(max(2 * self.windows.bag, most_parts), np.float32)
        self.bag.ones = <float*>arena.hold(ones, np.float32)

    def _bind_chain(self, chain):
        cdef Arena arena = self.arena
        cdef ChainShape shape = chain.shape
        cdef bint staged = chain.staged
        rows = chain.rows
        self.shape, self.chain_width, self.chain_rate = shape, padded(shape.size), chain.rate
        self.composition = self.kernels.compositions[shape.composition]
        bind_copies(&self.matrices, arena, rows.table, rows.copies)
        self.matrices.project = self.composition.project
        self.matrices.size, self.matrices.directions = shape.size, shape.directions
        self.matrix_rows = <int32_t*>arena.hold(chain.matrix_rows, np.int32)
        self.chain_pace = bind_pace(arena, rows.paces, rows.least_pace)
        self.chain_uses = take_rows(arena, self.chunk.capacity)
        self.scored_together = self.bag.size and not staged
        if staged:
            self.bag_columns.last = self.chain_columns.first = shape.start
        self.has_default_chains = (
            staged and <bytes>self.composition.name == b"fop"
            and (shape.size, shape.directions, self.windows.chain) == (BIFOP_SIZE, 2, 2)
            and self.picker.aliases != NULL and self.picker.most == GROUP
        )
        most = 2 * self.windows.chain
        for side in range(shape.directions):
            self.links[side] = take_rows(arena, most)
            self.walks[side] = <float*>arena.take(
                <size_t>4 * (most + 2) * RECORD_ROWS * self.chain_width
            )
            memcpy(self.walks[side], arena.hold(chain.first_record, np.float32),
                   4 * RECORD_ROWS * self.chain_width)

    def run(self, int64_t start, int64_t stop, float rate, uint64_t seed):
        """Train on the targets in ids[start:stop], with all rates scaled by `rate`.

        Returns the summed loss, the samples and the known words. At rate 0 nothing is written.
        """
        if not 0 <= start <= stop <= min(self.chunk.id_count, start + self.chunk_size):
            raise IndexError(f"{start}:{stop} is not a chunk of {self.chunk.id_count} ids")
        cdef unsigned float_mode
        cdef int known
        self.rate, self.random, self.loss, self.samples = rate, seed, 0, 0
        self.bag.learns = rate > 0
        with nogil:
            float_mode = enter_fast_floats()
            known = read_chunk(&self.chunk, start, stop, &self.random)
            self.list_uses()
            take_copies(&self.matrices)
            take_copies(&self.vectors)
            take_copies(&self.picker.table)
            self.train_chunk(self.chunk.first, self.chunk.last)
            self.exchange_copies(True)
            leave_fast_floats(float_mode)
        return self.loss, self.samples, known

    def outputs_of_first_sample(self):
        """The target rows that a one-target chunk was scored against, so tests can follow it."""
        cdef Rows targets = self.queue[0].targets
        cdef const float* table = self.picker.table.table
        return [(targets.rows[k] - table) // self.picker.width for k in range(targets.count)]

    # Picking

    cdef void list_uses(self) noexcept nogil:
        """Find each word's row and step once, rather than in every window that holds it."""
        cdef int k, word, row
        cdef uint64_t random = self.random
        cdef float rate = self.rate * self.bag_rate
        for k in range(self.chunk.kept_count if self.bag.size else 0):
            word = self.chunk.kept_words[k]
            self.bag_uses.rows[k] = (
                slot_at(&self.slots, k) if self.slots.ngrams else row_at(&self.vectors, word)
            )
            self.bag_uses.steps[k] = step_of(self.bag_pace, word, rate, &random)
        rate = self.rate * self.chain_rate
        for k in range(self.chunk.word_count if self.shape.size else 0):
            word = self.chunk.words[k]
            row = self.matrix_rows[word] if self.matrix_rows else word
            self.chain_uses.rows[k] = row_at(&self.matrices, row)
            self.chain_uses.steps[k] = step_of(self.chain_pace, row, rate, &random)
        self.random = random

    cdef void train_chunk(self, int first, int last) noexcept nogil:
        cdef int target, sentence = 0, kept_start = 0, sentence_start = 1
        cdef uint64_t bits, random = self.random
        cdef Span bag, chain = Span(0, 0, 0)
        cdef const Chunk* chunk = &self.chunk
        self.slots.entered = self.slots.departed = max(0, first - self.bag_reach)
        self.audit_interval, self.until_audit = 1 + (last - first) // AUDITS, 0
        self.wanted_until[0] = self.wanted_until[1] = 0
        start_ahead(&self.ahead, self.shape.matrix_floats)
        start_picking(&self.picker, self.rate, &random)
        for target in range(first, min(first + AHEAD, last)):
            pick_outputs(&self.picker, &self.queue[target - first], chunk.kept_words[target],
                         &random)
        for target in range(first, last):
            if self.stopped[0]:
                break
            if target % TICK == 0:
                self.exchange_copies(False)
            while target >= chunk.kept_ends[sentence]:
                kept_start = chunk.kept_ends[sentence]
                sentence_start = chunk.sentence_ends[sentence] + 1
                sentence += 1
            if target + LISTS_AHEAD < last:
                self.fetch_lists(target + LISTS_AHEAD)
            if target + AHEAD + 3 < last:
                foresee(&self.picker, chunk.kept_words + target + AHEAD)
            if target + AHEAD < last:
                pick_outputs(&self.picker, &self.queue[(target + AHEAD - first) & (QUEUE - 1)],
                             chunk.kept_words[target + AHEAD], &random)
                self.want_inputs(target + AHEAD)
            if self.slots.ngrams:
                self.slide(target - self.bag_reach,
                           min(target + self.bag_reach + 1, chunk.kept_count))
            bits = random_bits(&random)
            bag = around(target, kept_start, chunk.kept_ends[sentence],
                         self.windows.bag, self.windows.shrink_bag, &self.windows, bits)
            if self.shape.size:
                chain = around(chunk.kept_positions[target], sentence_start - self.shape.boundary,
                               chunk.sentence_ends[sentence] + self.shape.boundary,
                               self.windows.chain, self.windows.shrink_chain, &self.windows, bits)
            if self.word_uses:
                self.damp(bag, chain)
            self.train_target(bag, chain, &self.queue[(target - first) & (QUEUE - 1)])
        if self.slots.ngrams:
            self.slide(self.slots.entered, self.slots.entered)

    cdef void exchange_copies(self, bint all) noexcept nogil:
        exchange(&self.matrices, self.kernels, all)
        exchange(&self.vectors, self.kernels, all)
        exchange(&self.picker.table, self.kernels, all)

    cdef void slide(self, int first, int last) noexcept nogil:
        slide_slots(&self.slots, self.kernels, &self.bag, &self.chunk, first, last)

    cdef inline void fetch_lists(self, int target) noexcept nogil:
        """The chunk's lists are read in order, but too slowly for the CPU to notice."""
        prefetch_item(self.chunk.kept_words + target)
        if self.bag.size:
            prefetch_item(self.bag_uses.rows + target)
            prefetch_item(self.bag_uses.steps + target)
        if self.shape.size:
            prefetch_item(self.chunk.kept_positions + target)
            target = self.chunk.kept_positions[target - LISTS_AHEAD // 2] + LISTS_AHEAD // 2
            prefetch_item(self.chunk.words + target)
            prefetch_item(self.chain_uses.rows + target)
            prefetch_item(self.chain_uses.steps + target)

    cdef inline void want_inputs(self, int target) noexcept nogil:
        """List what a later target's windows read first: a word's vector, and some matrices."""
        cdef Rows* fresh = &self.picker.fresh
        if self.bag.size and target + self.windows.bag < self.chunk.kept_count:
            fresh.rows[fresh.count] = self.bag_uses.rows[target + self.windows.bag]
            fresh.count += 1
        cdef int at = self.chunk.kept_positions[target], side, position, start, stop
        catch_up(&self.ahead)
        for side in range(self.shape.directions):
            start = at + 1 if side else at - self.windows.chain
            stop = min(at + self.windows.chain + 1, self.chunk.word_count)
            if side + 1 < self.shape.directions:  # another chain reads the right side
                stop = at
            for position in range(max(self.wanted_until[side], start), stop):
                want(&self.ahead, self.chain_uses.rows[position] + side * self.shape.matrix_floats,
                     self.chunk.words[position] >= CACHED_WORDS)
            self.wanted_until[side] = stop

    # Composing, scoring and updating

    cdef void damp(self, Span bag, Span chain) noexcept nogil:
        """Shrink the steps of each part's words, and of its columns of the targets."""
        cdef int j, width = self.bag_columns.width
        cdef int chain_start = self.shape.start if self.shape.size else width
        cdef const float* rates = self.column_rates
        cdef float* damped = self.damped_rates
        cdef float of_bag = 1, of_chain = 1
        if self.bag.size:
            of_bag = damping(&self.windows, self.chunk.kept_words, bag, self.word_uses)
        if self.shape.size:
            of_chain = damping(&self.windows, self.chunk.words, chain, self.word_uses)
        for j in range(chain_start):
            damped[j] = rates[j] * of_bag
        for j in range(chain_start, width):
            damped[j] = rates[j] * of_chain
        self.bag_damping, self.chain_damping = of_bag, of_chain

    cdef inline void train_target(self, Span bag, Span chain, Outputs* outputs) noexcept nogil:
        if self.windows.skip_gram:
            self.train_pairs(bag, outputs)
            return
        if self.windows.split:
            self.update(bag.first, bag.target, left_of(chain), outputs)
            self.update(bag.target + 1, bag.last, right_of(chain), outputs)
        elif self.bag.size:
            # With the target moved to its front, the bag is one run of rows and needs no copy.
            swap_rows(self.bag_uses, bag.first, bag.target)
            self.update(bag.first + 1, bag.last, chain, outputs)
            swap_rows(self.bag_uses, bag.first, bag.target)
        else:
            self.update(0, 0, chain, outputs)
        self.samples += 1

    cdef inline void train_pairs(self, Span bag, Outputs* outputs) noexcept nogil:
        """Skip-gram. A window's pairs share its outputs, which are then already in cache.

        So all but the first pair meet outputs that have just been fitted, and the higher the rate,
        the more their loss flatters the model. Now and then a window is also scored before it
        learns, and the difference is added for every window since.
        """
        cdef double start = self.loss, honest
        cdef Outputs fixed = outputs[0]
        self.samples += bag.last - bag.first - 1
        if self.until_audit or not self.bag.learns:
            self.until_audit -= 1
            self.update_pairs(bag, outputs)
            return
        self.until_audit, self.bag.learns = self.audit_interval - 1, False
        fixed.targets.steps = self.no_steps
        self.update_pairs(bag, &fixed)
        honest, self.loss, self.bag.learns = self.loss, start, True
        self.update_pairs(bag, outputs)
        self.loss += self.audit_interval * (honest - self.loss)

    cdef inline void update_pairs(self, Span bag, Outputs* outputs) noexcept nogil:
        cdef int position
        for position in range(bag.first, bag.last):
            if position != bag.target:
                self.update(position, position + 1, Span(0, 0, 0), outputs)

    cdef inline void update(self, int first, int last, Span chain, Outputs* outputs) noexcept nogil:
        """One SGD step, on the bag of kept words first..last-1 and the chains over a span."""
        cdef float loss = 0
        cdef Rows words
        cdef int k
        if self.bag.size:
            words = Rows(self.bag_uses.rows + first, self.bag_uses.steps + first, last - first)
            if self.bag_damping < 1:
                for k in range(words.count):
                    self.damped_steps[k] = words.steps[k] * self.bag_damping
                words.steps = self.damped_steps
            if self.scored_together:
                self.kernels.gather(self.bag_columns.context, words.rows, self.bag.ones,
                                    words.count, self.bag.size)
            else:
                loss = self.kernels.step_bag(&words, &outputs.targets, outputs.signs,
                                             &self.bag_columns, &self.bag)
        if self.has_default_chains and chain.first + 2 == chain.target == chain.last - 3:
            loss = self.step_default_chains(chain, outputs)
        elif self.shape.size:
            loss = self.step_chains(chain, outputs)
        if self.scored_together and self.bag.learns:
            self.kernels.spread(&words, self.bag_columns.gradient, &self.bag)
        self.loss += loss

    cdef inline float step_default_chains(self, Span chain, Outputs* outputs) noexcept nogil:
        cdef Rows uses = self.chain_uses
        cdef Rows words = Rows(uses.rows + chain.first, uses.steps + chain.first, 5)
        fetch_portion(&self.ahead)
        cdef float loss = self.kernels.step_bifop(&words, self.walks, &outputs.targets,
                                                  outputs.signs, &self.chain_columns)
        fetch_portion(&self.ahead)
        return loss

    cdef float step_chains(self, Span chain, Outputs* outputs) noexcept nogil:
        cdef int side
        cdef Rows* links
        cdef float* states = self.chain_columns.context + self.shape.start
        cdef float* gradient = self.chain_columns.gradient + self.shape.start
        for side in range(self.shape.directions):
            fetch_portion(&self.ahead)
            links = self.list_links(side, chain)
            self.composition.compose(states + side * self.chain_width, self.walks[side],
                                     links.rows, links.count, self.shape.size)
        fetch_portion(&self.ahead)
        cdef float loss = self.kernels.score(&outputs.targets, outputs.signs, &self.chain_columns)
        for side in range(self.shape.directions if self.rate > 0 else 0):
            fetch_portion(&self.ahead)
            links = &self.links[side]
            self.composition.learn(gradient + side * self.chain_width, self.walks[side],
                                   links.rows, links.steps, links.count, self.shape.size)
        return loss

    cdef inline Rows* list_links(self, int side, Span chain) noexcept nogil:
        """List a chain's matrices in reading order: side 1 reads backwards to the target."""
        cdef Rows links = self.links[side], uses = self.chain_uses
        cdef int k, position
        cdef int before = max(0, chain.target - chain.first)
        cdef int after = max(0, chain.last - chain.target - 1)
        cdef int count = after if side else before + after * (self.shape.directions == 1)
        cdef float damped = self.chain_damping
        cdef int64_t offset = side * self.shape.matrix_floats
        for k in range(count):
            position = chain.last - 1 - k if side else chain.target - before + k + (k >= before)
            links.rows[k] = uses.rows[position] + offset
            links.steps[k] = uses.steps[position] * damped
        self.links[side].count = count
        return &self.links[side]
