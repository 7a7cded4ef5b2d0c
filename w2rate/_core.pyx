"""The hot loop of every mode: pick a window, compose, score, update."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from .kernels._kernels cimport (
    BATCH,
    BIFOP_SIZE,
    GROUP,
    ROW_FLOATS,
    SET,
    Arena,
    Bag,
    Batch,
    Columns,
    Kernels,
    Rows,
    Samples,
    active,
    enter_fast_floats,
    leave_fast_floats,
    padded,
    prefetch_item,
    random_bits,
)
from .training.copies._own cimport OwnRows, Table, row_of
from .words.fit._ahead cimport catch_up
from .words.fit._batches cimport BINS, list_outputs, list_windows, unseen_steps
from .words.fit._chunk cimport (
    Chunk, Sentence, before_first_sentence, bind_chunk, follow, read_chunk
)
from .words.fit._links cimport (
    Chains, bind_chains, compose_chains, learn_chains, start_chains, want_matrices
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
from .words.fit._paces cimport Pace, bind_pace, list_rows, take_rows
from .words.fit._slots cimport Slots, bind_slots, slide_slots, slot_at
from .words.fit._windows cimport Span, Windows, around, damping, left_of, right_of

import numpy as np

cdef enum:
    # Outputs are drawn and prefetched this many samples early, to hide the trip to memory.
    AHEAD = 2
    QUEUE = 4
    LISTS_AHEAD = 16
    # Skip-gram scores about this many windows of a chunk twice: see train_pairs.
    AUDITS = 128


cdef inline void swap_rows(Rows uses, int first, int second) noexcept nogil:
    uses.rows[first], uses.rows[second] = uses.rows[second], uses.rows[first]
    uses.steps[first], uses.steps[second] = uses.steps[second], uses.steps[first]


cdef traced(Rows uses, Table table, int start, int stop):
    return [(row_of(&table, uses.rows[k]), uses.steps[k]) for k in range(start, stop)]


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
    cdef Table vectors
    cdef float bag_rate, most_unseen_steps
    cdef Pace bag_pace
    cdef Slots slots
    cdef Rows bag_uses  # of the chunk's kept words

    cdef Chains chains
    cdef OwnRows own_targets, own_vectors, own_matrices
    cdef Samples batched  # with no contexts, if samples are trained one by one
    cdef float bins[BINS]
    cdef int32_t* drawn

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
        self.own_targets = targets.rows.table
        if bag is not None:
            self._bind_bag(bag)
        if chain is not None:
            self.own_matrices = chain.rows.table
            bind_chains(&self.chains, self.arena, self.kernels, chain, windows.chain,
                        self.chunk.capacity)
            self.scored_together = bag is not None and not chain.staged
            if chain.staged:
                self.bag_columns.last = self.chain_columns.first = self.chains.shape.start
        if self._can_batch():
            self._bind_batches()
        self.bag_damping = self.chain_damping = 1
        if 2 * max(windows.bag, windows.chain) > windows.undamped_words:
            self.word_uses = <int32_t*>self.arena.take(<size_t>4 * (text.vocabulary_size + 1))
            self.damped_steps = <float*>self.arena.take(8 * windows.bag)
            self.damped_rates = <float*>self.arena.take(4 * self.bag_columns.width)
            self.column_rates = self.bag_columns.rates
            self.bag_columns.rates = self.chain_columns.rates = self.damped_rates

    def _bind_targets(self, targets):
        cdef Arena arena = self.arena
        cdef int width = len(targets.origin)
        bind_table(&self.picker, arena, targets.rows)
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
        self.own_vectors, self.most_unseen_steps = rows.table, bag.most_unseen_steps
        self.vectors = self.own_vectors.table
        self.bag.size, self.bag_rate = size, bag.rate
        mask = (np.arange(padded(size + 1)) < size).astype(np.float32)
        self.bag.mask = <float*>arena.hold(mask, np.float32)
        # A zero-sum vector stays so if its gradient is the plain one less its mean.
        self.bag.centring = 1.0 / size if bag.zero_sum else 0
        self.bag_pace = bind_pace(arena, rows.paces, rows.least_pace)
        self.bag_uses = take_rows(arena, self.chunk.capacity)
        most_parts = 1
        if ngrams is not None:
            most_parts = ngrams.most_parts
            bind_slots(&self.slots, arena, self.vectors.shared, ngrams.table, ngrams.rows,
                       ngrams.offsets, most_parts, self.bag_reach)
        ones = np.ones(max(2 * self.windows.bag, most_parts), np.float32)
        self.bag.ones = <float*>arena.hold(ones, np.float32)

    def _can_batch(self):
        """Batches take five negatives and a bag, alone or with the default's chains."""
        cdef Windows windows = self.windows
        cdef Chains* chains = &self.chains
        if not self.picker.aliases or self.picker.most != GROUP:
            return False
        if not self.bag.size or self.slots.ngrams or self.scored_together:
            return False
        if windows.skip_gram or windows.split or windows.asymmetric:
            return False
        return not chains.shape.size or (
            <bytes>chains.composition.name == b"fop" and not windows.shrink_chain
            and (chains.shape.size, chains.shape.directions, windows.chain) == (BIFOP_SIZE, 2, 2)
        )

    def _bind_batches(self):
        cdef Arena arena = self.arena
        cdef Samples* samples = &self.batched
        cdef Columns columns = self.bag_columns
        cdef Chains* chains = &self.chains
        samples.bag, samples.words = self.bag, self.bag_uses
        samples.targets = take_rows(arena, self.chunk.capacity)
        samples.negatives = take_rows(arena, self.chunk.capacity)
        self.drawn = <int32_t*>arena.take(4 * self.chunk.capacity)
        samples.width = columns.last
        samples.contexts = <float*>arena.take(<size_t>4 * samples.width * (BATCH + 1))
        samples.reach, samples.ring = self.bag_reach, 1 << (2 * self.bag_reach + 1).bit_length()
        samples.sums = <float*>arena.take(<size_t>4 * samples.width * samples.ring)
        samples.differences = <float*>arena.take(<size_t>4 * samples.width * samples.ring)
        samples.origin, samples.rates, samples.sink = columns.origin, columns.rates, columns.sink
        samples.zeros = <float*>arena.take(4 * max(columns.width, chains.shape.matrix_floats))
        if chains.shape.size:
            samples.places, samples.tokens = self.chunk.kept_positions, self.chunk.words
            samples.boundary, samples.links = self.chunk.boundary, chains.uses
            samples.far_steps = chains.far_steps = <float*>arena.take(4 * self.chunk.capacity)

    def run(self, int64_t start, int64_t stop, float rate, uint64_t seed):
        """Train on the targets in ids[start:stop], with all rates scaled by `rate`.

        Returns the summed loss, the samples and the known words. At rate 0 nothing is written.
        """
        if not 0 <= start <= stop <= min(self.chunk.id_count, start + self.chunk_size):
            raise IndexError(f"{start}:{stop} is not a chunk of {self.chunk.id_count} ids")
        cdef unsigned float_mode
        cdef int known
        cdef Sentence sentence = before_first_sentence()
        self.rate, self.random, self.loss, self.samples = rate, seed, 0, 0
        self.bag.learns = rate > 0
        with nogil:
            float_mode = enter_fast_floats()
            known = read_chunk(&self.chunk, start, stop, &self.random)
            self.list_bag_uses()
            start_chains(&self.chains, &self.chunk, rate, &self.random)
            start_picking(&self.picker, rate, &self.random)
            if self.batched.contexts and rate > 0:
                self.train_batches(self.chunk.first, self.chunk.last, &sentence)
            else:
                self.train_singly(self.chunk.first, self.chunk.last, &sentence)
            leave_fast_floats(float_mode)
        return self.loss, self.samples, known

    def trace(self):
        """What the last chunk listed, for tests and benchmarks: each list's rows and their steps.

        A row that this thread has a copy of is -1. One sample at a time lists only its outputs,
        and only those of a chunk of one are kept.
        """
        cdef Samples* samples = &self.batched
        cdef Table targets = self.picker.table
        cdef int first = self.chunk.first, last = self.chunk.last, words = self.chunk.word_count
        if not samples.contexts or self.rate == 0:
            return {"outputs": traced(self.queue[0].targets, targets, 0,
                                      self.queue[0].targets.count)}
        lists = {
            "targets": traced(samples.targets, targets, first, last),
            "negatives": traced(samples.negatives, targets, first, last + SET),
            "words": traced(samples.words, self.vectors, first, last),
        }
        if samples.places:
            lists["near"] = traced(samples.links, self.chains.matrices, 0, words)
            lists["far"] = traced(Rows(samples.links.rows, self.chains.far_steps, 0),
                                  self.chains.matrices, 0, words)
            lists["places"] = [samples.places[k] for k in range(first, last)]
        return lists

    cdef void list_bag_uses(self) noexcept nogil:
        """Find each word's row and step once, rather than in every window that holds it."""
        cdef int k, count = self.chunk.kept_count if self.bag.size else 0
        list_rows(self.bag_uses, self.chunk.kept_words, 0, count, self.vectors, self.bag_pace,
                  self.rate * self.bag_rate, &self.random)
        for k in range(count if self.slots.ngrams else 0):
            self.bag_uses.rows[k] = slot_at(&self.slots, k)

    cdef void exchange_copies(self, int samples) noexcept nogil:
        self.own_targets.advance(samples, self.rate)
        if self.bag.size:
            self.own_vectors.advance(samples, self.rate)
        if self.chains.shape.size:
            self.own_matrices.advance(samples, self.rate)

    # In batches

    cdef void train_batches(self, int first, int last, Sentence* sentence) noexcept nogil:
        cdef Batch batch
        list_outputs(&self.batched, &self.chunk, &self.picker, self.drawn, &self.random)
        while first < last and not self.stopped[0]:
            batch.first, batch.count = first, min(BATCH, last - first)
            if self.most_unseen_steps < unseen_steps(
                self.chunk.kept_words + first, self.bag_uses.steps + first, batch.count, self.bins
            ):
                self.train_singly(first, first + batch.count, sentence)
            else:
                list_windows(&batch, &self.chunk, sentence, &self.windows, self.word_uses,
                             &self.random)
                self.loss += self.kernels.step_batch(&batch, &self.batched)
                self.samples += batch.count
                self.exchange_copies(batch.count)
            first += batch.count

    # One sample at a time

    cdef void train_singly(self, int first, int last, Sentence* sentence) noexcept nogil:
        cdef int target, boundary = self.chains.shape.boundary
        cdef uint64_t bits, random = self.random
        cdef Span bag, chain = Span(0, 0, 0)
        cdef const Chunk* chunk = &self.chunk
        self.slots.entered = self.slots.departed = max(0, first - self.bag_reach)
        self.audit_interval, self.until_audit = 1 + (last - first) // AUDITS, 0
        for target in range(first, min(first + AHEAD, last)):
            pick_outputs(&self.picker, &self.queue[target - first], chunk.kept_words[target],
                         &random)
        for target in range(first, last):
            if self.stopped[0]:
                break
            if target % BATCH == 0:
                self.exchange_copies(BATCH)
            follow(sentence, chunk, target)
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
            bag = around(target, sentence.kept_start, sentence.kept_stop,
                         self.windows.bag, self.windows.shrink_bag, &self.windows, bits)
            if self.chains.shape.size:
                chain = around(chunk.kept_positions[target], sentence.start - boundary,
                               sentence.stop + boundary, self.windows.chain,
                               self.windows.shrink_chain, &self.windows, bits)
            if self.word_uses:
                self.damp(bag, chain)
            self.train_target(bag, chain, &self.queue[(target - first) & (QUEUE - 1)])
        if self.slots.ngrams:
            self.slide(self.slots.entered, self.slots.entered)
        self.random = random

    cdef void slide(self, int first, int last) noexcept nogil:
        slide_slots(&self.slots, self.kernels, &self.bag, &self.chunk, first, last)

    cdef inline void fetch_lists(self, int target) noexcept nogil:
        """The chunk's lists are read in order, but too slowly for the CPU to notice."""
        prefetch_item(self.chunk.kept_words + target)
        if self.bag.size:
            prefetch_item(self.bag_uses.rows + target)
            prefetch_item(self.bag_uses.steps + target)
        if self.chains.shape.size:
            prefetch_item(self.chunk.kept_positions + target)
            target = self.chunk.kept_positions[target - LISTS_AHEAD // 2] + LISTS_AHEAD // 2
            prefetch_item(self.chunk.words + target)
            prefetch_item(self.chains.uses.rows + target)
            prefetch_item(self.chains.uses.steps + target)

    cdef inline void want_inputs(self, int target) noexcept nogil:
        """List what a later target's windows read first: a word's vector, and some matrices."""
        cdef Rows* fresh = &self.picker.fresh
        if self.bag.size and target + self.windows.bag < self.chunk.kept_count:
            fresh.rows[fresh.count] = self.bag_uses.rows[target + self.windows.bag]
            fresh.count += 1
        catch_up(&self.chains.ahead)
        want_matrices(&self.chains, &self.chunk, target)

    cdef void damp(self, Span bag, Span chain) noexcept nogil:
        """Shrink the steps of each part's words, and of its columns of the targets."""
        cdef int j, width = self.bag_columns.width
        cdef int chain_start = self.chains.shape.start if self.chains.shape.size else width
        cdef const float* rates = self.column_rates
        cdef float* damped = self.damped_rates
        cdef float of_bag = 1, of_chain = 1
        if self.bag.size:
            of_bag = damping(&self.windows, self.chunk.kept_words, bag, self.word_uses)
        if self.chains.shape.size:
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
        if self.chains.shape.size:
            compose_chains(&self.chains, chain, self.chain_damping, self.chain_columns.context)
            loss = self.kernels.score(&outputs.targets, outputs.signs, &self.chain_columns)
            if self.rate > 0:
                learn_chains(&self.chains, self.chain_columns.gradient)
        if self.scored_together and self.bag.learns:
            self.kernels.spread(&words, self.bag_columns.gradient, &self.bag)
        self.loss += loss
