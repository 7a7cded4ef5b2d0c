"""The event model's hot loop: scan a stretch of baskets, score each, and scan back.

Baskets cannot share one pool of negatives, as the forward mode's positions do: each draws items by
how popular they were at its own instant. The rest is that mode's: errors are rounded to grains, and
a row takes one step for all of a block's baskets. So threads seldom write what another is reading.
"""

cimport cython
from libc.math cimport NAN, isnan, logf, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ...kernels._kernels cimport (
    ROW_FLOATS,
    Arena,
    Kernels,
    below,
    enter_fast_floats,
    leave_fast_floats,
    padded,
    prefetch_row,
    random_bits,
)
from ...kernels._sequences cimport (
    BLOCK,
    BOUNDARY,
    HABIT_SUM,
    TARGET_SUM,
    Candidates,
    Own,
    Scanner,
    SequenceKernels,
    Step,
    luck,
)
from ..compiled._chains cimport GATE, MOST_OWN, SHARED_SUMS, Chains, remember_at
from ._ledger cimport Ledger, direction_of, open_ledger, settle

import numpy as np


cdef enum:
    STRETCH = 128  # a gradient flows back through this many baskets at most
    MOST_PENDING = 128  # targets, at which a block ends early so that they stay in the cache
    NEW_USER = 2  # in `opens`, where 1 is a new basket

cdef struct Basket:
    int* items  # NULL where a user begins
    int count
    int earlier  # the events of all users before its instant
    bint scored
    double time  # NaN if the model is not told it
    const float* state_mask


@cython.final
cdef class Learner:
    """One thread's scratch. It trusts the shapes and indices of job.py."""

    cdef Arena arena
    cdef Chains chains
    cdef const Kernels* rows
    cdef const SequenceKernels* kernels
    cdef const volatile int* stopped
    cdef object rates
    cdef float shared_rate, hidden_share, split_share, grains
    cdef int row_count, negative, width
    cdef const int* stream
    cdef const int* lags
    cdef const int* newcomers
    cdef const int* arrivals
    cdef uint32_t lag_sets, newcomer_count, mask_count
    cdef const float* dropout

    cdef Basket baskets[STRETCH]
    cdef Step steps[STRETCH]
    cdef int* drawn  # each basket's negatives
    cdef float* mixed
    cdef float* fades
    cdef float* states
    cdef float* gradients
    cdef float* context
    cdef float* gradient
    cdef float* features
    cdef float own_dots[MOST_OWN]
    cdef Own own  # whose items are the first of the candidates'
    cdef Candidates candidates
    cdef int* places  # for each item, 1 + its place among the candidates
    cdef float** picked_targets
    cdef float** picked_directions

    # What the baskets of a block owe to each table.
    cdef Ledger of_targets, of_habits, of_clock
    cdef float of_shared[SHARED_SUMS]
    cdef int unsettled

    cdef uint64_t random
    cdef char gap[128]  # keeps the fields above off a cache line of the next Learner

    def __init__(self, stopped, weights, constants, regime, negatives, int largest_basket):
        cdef Arena arena = Arena()
        cdef Chains chains = Chains(weights, constants)
        self.arena, self.chains, self.width = arena, chains, chains.width
        self.rows, self.kernels = chains.kernels, chains.kernels.sequences
        self.stopped = <int*>arena.hold(stopped, np.intc)
        chains.scanner.sums = <float*>arena.hold(weights.sums, np.float32)
        chains.scanner.tie, self.rates, self.row_count = regime.tie, regime.rates, len(weights.sums)
        self.hidden_share, self.split_share = regime.hidden_share, regime.split_share
        self.dropout, self.grains = <float*>arena.hold(regime.masks, np.float32), regime.grains
        self.mask_count = len(regime.masks) - self.width + 1
        self.lag_sets, self.negative = negatives.lags.shape
        self.stream = <int*>arena.hold(negatives.stream, np.int32)
        self.lags = <int*>arena.hold(negatives.lags, np.int32)
        self.newcomers = <int*>arena.hold(negatives.newcomers, np.int32)
        self.arrivals = <int*>arena.hold(negatives.arrivals, np.int32)
        self.newcomer_count = len(negatives.newcomers)

        cdef size_t row = 4 * self.width, room = padded(
            1 + min(self.row_count, self.row_count * (chains.kinds > 0)
                    + MOST_OWN + self.negative + largest_basket)
        )
        self.drawn = <int*>arena.take(4 * STRETCH * self.negative)
        self.mixed = <float*>arena.take(STRETCH * 2 * row)
        self.fades = <float*>arena.take(STRETCH * (row + 4 * ROW_FLOATS))
        self.states = <float*>arena.take((STRETCH + 1) * row)
        self.gradients = <float*>arena.take(STRETCH * row)
        self.context, self.gradient = <float*>arena.take(row), <float*>arena.take(row)
        self.features = <float*>arena.take(4 * MOST_OWN * ROW_FLOATS)
        self.own.items = self.candidates.items = <int*>arena.take(4 * room)
        self.own.counts = <float*>arena.take(4 * MOST_OWN * ROW_FLOATS)
        self.places = <int*>arena.take(<size_t>4 * self.row_count)
        self.candidates.weights = <float*>arena.take(4 * room)
        self.candidates.wanted = <float*>arena.take(4 * room)
        self.candidates.logits = <float*>arena.take(4 * room)
        self.candidates.picks = <int*>arena.take(4 * room)
        self.candidates.errors = <float*>arena.take(4 * room)
        self.picked_targets = <float**>arena.take(sizeof(float*) * room)
        self.picked_directions = <float**>arena.take(sizeof(float*) * room)

        cdef Scanner table = chains.scanner
        open_ledger(&self.of_targets, arena, table, self.row_count, MOST_PENDING + room)
        table.tie, table.targets = 0, chains.clock
        table.sums = <float*>arena.hold(weights.clock_sums, np.float32)
        open_ledger(&self.of_clock, arena, table, len(weights.clock), len(weights.clock))
        table.size, table.targets = ROW_FLOATS - 1, chains.habits
        table.sums = chains.scanner.sums + HABIT_SUM - TARGET_SUM
        open_ledger(&self.of_habits, arena, table, self.row_count, MOST_PENDING + room)

    def run(self, piece, float rate, uint64_t seed):
        """Learn from a piece's scored baskets, and return their summed loss and their number.
        It shuffles the items within baskets."""
        cdef int[::1] items = piece.items
        cdef const double[::1] times = piece.times
        cdef const unsigned char[::1] opens = piece.opens, scored = piece.scored
        cdef const int[::1] earlier = piece.earlier
        cdef Scanner* model = &self.chains.scanner
        rates = self.rates
        model.keep_rate, model.push_rate = rate * rates.keep, rate * rates.push
        self.of_targets.table.push_rate, self.shared_rate = model.push_rate, rate * rates.shared
        self.of_targets.table.target_rate = rate * rates.target
        self.of_habits.table.target_rate = rate * rates.habit
        self.of_clock.table.target_rate = rate * rates.clock
        cdef int start = 0, stop, cut, t = 0, samples = 0, total = items.shape[0]
        cdef bint is_first
        cdef double loss = 0, time, gap
        cdef unsigned float_mode
        self.random = seed
        with nogil:
            float_mode = enter_fast_floats()
            while start < total and not self.stopped[0]:
                stop = start + 1
                while stop < total and not opens[stop]:
                    stop += 1
                is_first = start == 0 or opens[start] == NEW_USER
                if is_first:
                    self.add_step(t, Basket(NULL, 0, 0, False, NAN, NULL), 0)
                    t += 1
                if stop + 2 < total:
                    prefetch_row(model.chains + 2 * self.width * <size_t>items[stop + 2],
                                 2 * self.width)
                cut = self.split(&items[start], stop - start) if scored[start] else stop - start
                gap = 0 if is_first else times[start] - times[start - 1]
                while start < stop:
                    time = NAN if self.chance() < self.hidden_share else times[start]
                    self.add_step(
                        t, Basket(&items[start], cut, earlier[start], scored[start], time, NULL),
                        gap,
                    )
                    samples += scored[start]
                    t, start, gap = t + 1, start + cut, 0
                    cut = stop - start
                if t + 3 > STRETCH or start == total:
                    loss += self.learn(t, rate > 0)
                    t = 0
            leave_fast_floats(float_mode)
        return loss, samples

    def last_negatives(self, int step):
        """Those of a step of the last stretch, so that tests can follow it."""
        return [self.drawn[step * self.negative + k] for k in range(self.negative)]

    cdef inline float chance(self) noexcept nogil:
        return luck(random_bits(&self.random))

    cdef int split(self, int* items, int count) noexcept nogil:
        """The size of a basket's first part. Guessing the rest teaches what goes together."""
        cdef int k, other
        if count < 2 or self.chance() >= self.split_share:
            return count
        for k in range(count - 1, 0, -1):
            other = below(<uint32_t>random_bits(&self.random), k + 1)
            items[k], items[other] = items[other], items[k]
        return 1 + below(<uint32_t>random_bits(&self.random), count - 1)

    cdef inline float* fades_of(self, int t) noexcept nogil:
        return self.fades + t * (self.width + ROW_FLOATS)

    cdef inline bint draws(self, const Basket* basket) noexcept nogil:
        return basket.scored and basket.earlier and not self.chains.kinds

    cdef void add_step(self, int t, Basket basket, double gap) noexcept nogil:
        cdef uint64_t bits = random_bits(&self.random)
        cdef float* keep = self.chains.scanner.chains + 2 * self.width * BOUNDARY
        if basket.items:
            keep = self.mixed + 2 * self.width * t
            self.chains.fade(self.fades_of(t), gap)
            self.chains.mix(keep, basket.items, basket.count, self.fades_of(t))
        if self.draws(&basket):
            self.draw(self.drawn + t * self.negative, basket.earlier)
        basket.state_mask = self.dropout + below(bits >> 32, self.mask_count)
        self.baskets[t] = basket
        self.steps[t] = Step(keep, self.dropout + below(<uint32_t>bits, self.mask_count))

    cdef void draw(self, int* drawn, int earlier) noexcept nogil:
        """Items as they were popular before an instant: those of events some way back, or, for a
        lag of -1, any that had appeared."""
        cdef uint64_t random = self.random
        cdef const int* lags = self.lags + self.negative * below(
            <uint32_t>random_bits(&random), self.lag_sets
        )
        cdef int k, lag, half, appeared = 0, left = self.newcomer_count
        while left > 1:  # a binary search with no branch
            half = left >> 1
            appeared += half * (self.arrivals[appeared + half] < earlier)
            left -= half
        for k in range(self.negative):
            lag = lags[k]
            if lag < 0:
                drawn[k] = self.newcomers[below(<uint32_t>random_bits(&random), appeared + 1)]
            else:
                drawn[k] = self.stream[earlier - 1 - (lag if lag < earlier else lag % earlier)]
        self.random = random

    cdef double learn(self, int count, bint moves) noexcept nogil:
        cdef int t, k, width = self.width, last_scored = 0
        cdef Basket* basket
        cdef double loss = 0
        self.kernels.scan(self.states, self.steps, count, self.chains.size)
        memset(self.gradients, 0, 4 * width * count)
        for t in range(count):
            basket = &self.baskets[t]
            if not basket.items:
                for k in range(self.own.count):
                    self.places[self.own.items[k]] = 0
                self.own.count = 0
                continue
            if basket.scored:
                loss += self.score(t, count, moves)
                last_scored = t
            self.chains.age(&self.own, self.fades_of(t))
            for k in range(basket.count if self.chains.most_own else 0):
                self.remember(basket.items[k])
        if moves:
            self.end_block()
            self.kernels.unscan(self.gradients, self.steps, last_scored, self.chains.size)
            for t in range(last_scored - 1, -1, -1):
                self.update(t)
        memcpy(self.states, self.states + count * width, 4 * width)
        return loss

    cdef inline void remember(self, int item) noexcept nogil:
        cdef int at = self.places[item] - 1
        cdef int dropped = remember_at(&self.own, &at, item, self.chains.most_own)
        if dropped >= 0:
            self.places[dropped] = 0
        self.places[item] = at + 1

    cdef void update(self, int t) noexcept nogil:
        """Each of a basket's items has an equal share of its gradient."""
        cdef Basket* basket = &self.baskets[t]
        cdef const Scanner* model = &self.chains.scanner
        cdef float* gradient = self.gradients + t * self.width
        cdef float* state = self.states + t * self.width
        cdef const float* fades = self.fades_of(t)
        cdef int k, width = self.width
        if not basket.items:
            self.kernels.update(model, BOUNDARY, gradient, state, self.steps[t].mask)
            return
        cdef float share = 1.0 / basket.count
        for k in range(width):
            gradient[k] *= share
            state[k] *= fades[k]
        for k in range(basket.count):
            self.kernels.update(model, basket.items[k], gradient, state, self.steps[t].mask)

    cdef inline void add(self, const int* items, int count, float weight) noexcept nogil:
        """List items as candidates, once each. No predictor could learn a branch here."""
        cdef int k, at, is_new, listed = self.candidates.count
        for k in range(count):
            at = self.places[items[k]]
            is_new = at == 0
            self.candidates.items[listed], self.candidates.weights[listed] = items[k], 0
            listed += is_new
            at += listed * is_new
            self.places[items[k]] = at
            self.candidates.weights[at - 1] += weight
        self.candidates.count = listed

    cdef void list_candidates(self, int t) noexcept nogil:
        """An own item, or one of few kinds, stands for itself alone."""
        cdef const Basket* basket = &self.baskets[t]
        cdef Candidates* candidates = &self.candidates
        cdef int k, item
        candidates.count = self.own.count
        for item in range(self.row_count if self.chains.kinds else 0):
            candidates.items[candidates.count] = item
            k = (not self.places[item]) & (item != BOUNDARY)
            candidates.count += k
            self.places[item] += k * candidates.count
        if self.draws(basket):
            self.add(self.drawn + t * self.negative, self.negative, 1.0 / self.negative)
        self.add(basket.items, basket.count, 1.0 / self.negative)
        for k in range(candidates.count if self.chains.kinds else self.own.count):
            candidates.weights[k] = 1
        memset(candidates.wanted, 0, 4 * candidates.count)
        for k in range(basket.count):
            candidates.wanted[self.places[basket.items[k]] - 1] += 1.0 / basket.count

    cdef double score(self, int t, int steps, bint moves) noexcept nogil:
        """One softmax for the whole basket. Returns the mean of its items' losses."""
        cdef Basket* basket = &self.baskets[t]
        cdef Candidates* candidates = &self.candidates
        cdef bint hidden = isnan(basket.time)
        cdef const float* fades = self.chains.ones if hidden else self.fades_of(t)
        cdef float gate = self.chains.shared_habits[GATE]
        cdef int k, at, later = min(t + 1 + (t + 1 < steps and not basket[1].items), steps - 1)
        self.list_candidates(t)
        self.chains.context(
            self.context, self.states + t * self.width, fades, basket.state_mask, basket.time
        )
        self.kernels.score_candidates(
            &self.chains.scanner, candidates, self.context, self.drawn + later * self.negative,
            self.negative * self.draws(&self.baskets[later]),
        )
        for k in range(self.own.count):
            self.own_dots[k] = candidates.logits[k]
            candidates.logits[k] *= gate
        self.kernels.score_habits(
            candidates.logits, self.features, &self.own, fades + self.width,
            self.chains.shared_habits + hidden * ROW_FLOATS, self.chains.habits,
        )
        cdef double loss = self.kernels.soften(
            candidates, moves * self.grains * basket.count, self.chance()
        )
        for k in range(basket.count):
            at = self.places[basket.items[k]] - 1
            loss -= (candidates.logits[at] + logf(candidates.weights[at])) / basket.count
        for k in range(self.own.count, candidates.count):
            self.places[candidates.items[k]] = 0
        if candidates.picked:
            self.owe(t, fades, hidden * ROW_FLOATS)
        return loss

    cdef void owe(self, int t, const float* fades, int shared) noexcept nogil:
        """Enter a basket's errors in the ledgers, and write its state's gradient."""
        cdef Basket* basket = &self.baskets[t]
        cdef const Candidates* candidates = &self.candidates
        cdef const Scanner* model = &self.chains.scanner
        cdef float* errors = candidates.errors
        cdef float* pair[2]
        cdef float twice[2]
        cdef float emphasis = sqrt(basket.count)
        cdef int rows[2]
        cdef int k, at, item, width = self.width
        for k in range(candidates.picked):
            at, errors[k] = candidates.picks[k], errors[k] * emphasis
            item = candidates.items[at]
            self.picked_targets[k] = model.targets + <Py_ssize_t>item * width
            self.picked_directions[k] = direction_of(&self.of_targets, item)
            if at < self.own.count:
                pair[0], pair[1] = direction_of(&self.of_habits, item), self.of_shared + shared
                twice[0] = twice[1] = errors[k]
                self.rows.scatter(pair, twice, 2, self.features + at * ROW_FLOATS, ROW_FLOATS)
                self.of_shared[GATE] += errors[k] * self.own_dots[at]
                errors[k] *= self.chains.shared_habits[GATE]
        self.rows.gather(self.gradient, self.picked_targets, errors, candidates.picked, width)
        self.gradient[model.size] = 0  # the bias faces a constant
        self.rows.scatter(self.picked_directions, errors, candidates.picked, self.context, width)
        for k in range(self.chains.clock_rows(rows, basket.time)):
            pair[0] = direction_of(&self.of_clock, rows[k])
            self.rows.scatter(pair, self.chains.ones, 1, self.gradient, width)
        cdef float* of_state = self.gradients + (t - 1) * width
        cdef const float* gradient = self.gradient
        cdef const float* mask = basket.state_mask
        cdef float scale = model.scale
        for k in range(width if t else 0):  # or the state is from the stretch before
            of_state[k] = scale * mask[k] * fades[k] * gradient[k]
        self.unsettled += 1
        if self.unsettled == BLOCK or self.of_targets.count >= MOST_PENDING:
            self.end_block()

    cdef void end_block(self) noexcept nogil:
        """Step all the rows that it owes to."""
        cdef float* shared = self.chains.shared_habits
        cdef float slope
        cdef int k
        settle(&self.of_targets, self.kernels)
        settle(&self.of_habits, self.kernels)
        settle(&self.of_clock, self.kernels)
        for k in range(GATE + 1):
            slope, self.of_shared[k] = self.of_shared[k], 0
            if slope:
                shared[SHARED_SUMS + k] += slope * slope
                shared[k] += self.shared_rate * slope / sqrt(shared[SHARED_SUMS + k])
        self.unsettled = 0
