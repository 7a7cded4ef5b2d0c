"""The forward mode's hot loop: scan a stretch, score it block by block, and scan back."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ...kernels._kernels cimport (
    Arena, active, below, enter_fast_floats, leave_fast_floats, padded, random_bits
)
from ...kernels._sequences cimport (
    BLOCK, BOUNDARY, Block, Scanner, SequenceKernels, Step, luck, scan_width
)
from .._repeats cimport Repeats, forget, is_repeat, note, repeat_end

import numpy as np


cdef enum:
    STRETCH = 4 * BLOCK  # a gradient flows back through this many tokens at most


cdef inline uint64_t bit_range(int first, int last) noexcept nogil:
    """Bits first..last-1, as far as they lie in a block."""
    cdef uint64_t ones = ~(<uint64_t>0)
    return ones >> (BLOCK - min(last, BLOCK)) & ones << first if first < last else 0


@cython.final
cdef class Learner:
    """One thread's scratch and its view of the weights. It trusts their shapes and indices.

    Position t reads tokens[t] and predicts tokens[t + 1]. The pool has one token from each
    of its strata. A mask is a run of `dropout`.
    """

    cdef Arena arena
    cdef const SequenceKernels* kernels
    cdef const volatile int* stopped
    cdef Scanner model
    cdef Block block
    cdef int width
    cdef object rates
    cdef const int* order
    cdef const int* bounds
    cdef const int* strata
    cdef const float* dropout
    cdef uint32_t mask_count
    cdef float* states
    cdef float* gradients
    cdef Step steps[STRETCH]
    cdef const float* push_masks[STRETCH]
    cdef const float* state_masks[STRETCH]
    cdef Repeats repeats
    cdef uint64_t random
    cdef char gap[128]  # keeps the fields above off a cache line of the next Learner

    def __init__(self, stopped, weights, shape, rates, pool, dropout):
        cdef Arena arena = Arena()
        self.model.size, self.model.scale, self.model.tie = weights.size, shape.scale, shape.tie
        self.arena, self.kernels, self.rates = arena, active().sequences, rates
        self.stopped = <int*>arena.hold(stopped, np.intc)
        self.model.chains = <float*>arena.hold(weights.chains, np.float32)
        self.model.targets = <float*>arena.hold(weights.targets, np.float32)
        self.model.sums = <float*>arena.hold(weights.sums, np.float32)
        self.model.repeat = <float*>arena.hold(weights.repeat, np.float32)
        self.width = scan_width(self.model.size)
        self.order = <int*>arena.hold(pool.order, np.int32)
        self.bounds = <int*>arena.hold(pool.bounds, np.int32)
        self.strata = <int*>arena.hold(pool.strata, np.int32)
        self.dropout = <float*>arena.hold(dropout, np.float32)
        self.mask_count = len(dropout) - self.width + 1
        self.repeats = Repeats(<int*>arena.take(4 * len(weights.targets)), 0, shape.repeat_reach)

        sizes = np.diff(pool.bounds).astype(np.float32)
        cdef size_t row = 4 * self.width, room = padded(len(sizes))
        self.states = <float*>arena.take((STRETCH + 1) * row)
        self.gradients = <float*>arena.take(STRETCH * row)
        self.block.slots = len(sizes)
        self.block.wanted_slots = <int*>arena.take(4 * BLOCK)
        self.block.drawn = <int*>arena.take(4 * room)
        self.block.weights = <float*>arena.hold(sizes, np.float32)
        self.block.repeats = <uint64_t*>arena.take(8 * room)
        self.block.contexts = <float*>arena.take(BLOCK * row)
        self.block.turned = <float*>arena.take(BLOCK * row)
        self.block.directions = <float*>arena.take(room * row)
        self.block.logits = <float*>arena.take(room * 4 * BLOCK)
        self.block.slot_bits = <uint32_t*>arena.take((room // 32 + 2) * 4 * BLOCK)
        self.block.position_bits = <uint64_t*>arena.take(8 * room)
        self.block.amounts = <float*>arena.take(4 * (room + BLOCK))
        self.block.rows = <float**>arena.take(sizeof(float*) * (room + BLOCK))
        self.block.stepped, self.block.grains = <int*>arena.take(4 * room), shape.grains

    def run(
        self, const int[::1] tokens, const unsigned char[::1] scored, float rate, uint64_t seed
    ):
        """Learn from the last len(scored) positions, where flagged, and return the summed loss.

        The tokens before them only set the state, and the first of all must be a boundary.
        """
        cdef int last = tokens.shape[0] - 1, first = last - scored.shape[0], start, t
        if first < 0 or tokens[0] != BOUNDARY:
            raise IndexError("a chunk is a boundary, and then a token for each flag at least")
        cdef Scanner* model = &self.model
        model.keep_rate, model.push_rate = rate * self.rates.keep, rate * self.rates.push
        model.target_rate, model.repeat_rate = rate * self.rates.target, rate * self.rates.repeat
        cdef double loss = 0
        cdef unsigned float_mode
        self.random = seed
        memset(self.states, 0, 4 * self.width)
        with nogil:
            float_mode = enter_fast_floats()
            start = first
            while tokens[start] != BOUNDARY:
                start -= 1
            while start < first:
                start += self.warm_up(&tokens[0], start, min(first - start, STRETCH))
            while start < last and not self.stopped[0]:
                t = min(last - start, STRETCH)
                loss += self.learn(&tokens[0], &scored[start - first], start, t)
                start += t
            for t in range(last):
                forget(&self.repeats, tokens[t])
            leave_fast_floats(float_mode)
        return loss

    def last_draws(self, int count):
        """The pool and the masks' places of a chunk of one block, so that tests can follow it."""
        return (
            [self.block.drawn[k] for k in range(self.block.slots)],
            [self.push_masks[t] - self.dropout for t in range(count)],
            [self.state_masks[t] - self.dropout for t in range(count)],
        )

    cdef int warm_up(self, const int* tokens, int start, int count) noexcept nogil:
        cdef int t
        self.kernels.look_up(&self.model, self.steps, tokens + start, NULL, count)
        self.kernels.scan(self.states, self.steps, count, self.model.size)
        memcpy(self.states, self.states + count * self.width, 4 * self.width)
        for t in range(start, start + count):
            note(&self.repeats, tokens[t], t)
        return count

    cdef double learn(
        self, const int* tokens, const unsigned char* scored, int start, int count
    ) noexcept nogil:
        cdef Block* block = &self.block
        cdef double loss = 0
        cdef uint64_t bits
        cdef int k, t
        for t in range(count):
            bits = random_bits(&self.random)
            self.push_masks[t] = self.dropout + below(<uint32_t>bits, self.mask_count)
            self.state_masks[t] = self.dropout + below(bits >> 32, self.mask_count)
        self.kernels.look_up(&self.model, self.steps, tokens + start, self.push_masks, count)
        self.kernels.scan(self.states, self.steps, count, self.model.size)
        for k in range((count + BLOCK - 1) // BLOCK):
            t = k * BLOCK
            block.count, block.wanted = min(count - t, BLOCK), tokens + start + t + 1
            block.states, block.masks = self.states + (t + 1) * self.width, self.state_masks + t
            block.gradients = self.gradients + t * self.width
            self.draw_pool()
            self.mark_block(tokens + start + t, scored + t, start + t)
            loss += self.kernels.learn_block(&self.model, block)
        self.kernels.unscan(self.gradients, self.steps, count, self.model.size)
        for t in range(count - 1, -1, -1):
            k = t * self.width
            self.kernels.update(
                &self.model, tokens[start + t], self.gradients + k, self.states + k,
                self.push_masks[t],
            )
        memcpy(self.states, self.states + count * self.width, 4 * self.width)
        return loss

    cdef void draw_pool(self) noexcept nogil:
        cdef int k
        cdef uint64_t random = self.random
        for k in range(self.block.slots):
            self.block.drawn[k] = self.order[
                self.bounds[k]
                + below(<uint32_t>random_bits(&random), self.bounds[k + 1] - self.bounds[k])
            ]
        for k in range(self.block.count):
            self.block.luck[k] = luck(random_bits(&random))
        self.random = random

    cdef inline int slot_of(self, int token) noexcept nogil:
        return self.strata[token] if self.block.drawn[self.strata[token]] == token else -1

    cdef void mark_block(
        self, const int* tokens, const unsigned char* scored, int start
    ) noexcept nogil:
        """Flag the positions that are scored, and where each pooled or wanted token repeats."""
        cdef Block* block = &self.block
        cdef Repeats* repeats = &self.repeats
        cdef int k, t, end = block.count
        cdef int ends[BLOCK]  # where the sequence that is open before each position closes
        for t in range(block.count - 1, -1, -1):
            end = ends[t] = t if tokens[t] == BOUNDARY else end
        for k in range(block.slots):
            end = repeat_end(repeats, block.drawn[k]) - start
            block.repeats[k] = bit_range(0, min(ends[0], end))
        block.scored = block.wanted_repeats = 0
        for t in range(block.count):
            note(repeats, tokens[t], start + t)
            k = self.slot_of(tokens[t])
            if k >= 0:
                end = repeat_end(repeats, tokens[t]) - start
                block.repeats[k] |= bit_range(t, min(ends[t], end))
            if is_repeat(repeats, tokens[t + 1], start + t):
                block.wanted_repeats |= (<uint64_t>1) << t
            block.scored |= (<uint64_t>(scored[t] != 0)) << t
            block.wanted_slots[t] = self.slot_of(tokens[t + 1])
