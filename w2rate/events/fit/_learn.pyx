"""The event model's hot loop: scan a stretch of baskets, score each, and scan back."""

cimport cython
from libc.math cimport NAN, isnan, log, sqrt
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
from ...kernels._sequences cimport BOUNDARY, FIRST_WORD, Own, Scanner, Step
from ..compiled._chains cimport GATE, MOST_OWN, SHARED_SUMS, Chains, remember

import numpy as np


cdef enum:
    STRETCH = 128  # a gradient flows back through this many baskets at most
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
    cdef const Kernels* kernels
    cdef const volatile int* stopped
    cdef Scanner clock
    cdef object rates
    cdef float habit_rate, shared_rate, hidden_share, split_share
    cdef int rows, negative, width
    cdef const int* stream
    cdef const int* lags
    cdef const int* newcomers
    cdef const int* arrivals
    cdef uint32_t lag_count, newcomer_count, mask_count
    cdef const float* dropout

    cdef Basket baskets[STRETCH]
    cdef Step steps[STRETCH]
    cdef float* mixed
    cdef float* fades
    cdef float* states
    cdef float* gradients
    cdef float* context
    cdef float* gradient
    cdef float* scratch
    cdef float* features
    cdef float own_dots[MOST_OWN]
    cdef Own own

    # A basket's candidates, with the user's own items first.
    cdef int count
    cdef int* places  # for each item, 1 + its place among them
    cdef int* items
    cdef int* drawn
    cdef float** targets
    cdef float* weights
    cdef float* wanted
    cdef float* logits

    cdef uint64_t random
    cdef char gap[128]  # keeps the fields above off a cache line of the next Learner

    def __init__(self, stopped, weights, constants, regime, negatives, int largest_basket):
        cdef Arena arena = Arena()
        self.arena, self.chains = arena, Chains(weights, constants)
        self.kernels, self.width = self.chains.kernels, self.chains.width
        self.stopped = <int*>arena.hold(stopped, np.intc)
        self.chains.scanner.sums = <float*>arena.hold(weights.sums, np.float32)
        self.chains.scanner.tie, self.rates, self.rows = regime.tie, regime.rates, len(weights.sums)
        self.clock.size, self.clock.targets = self.chains.size, self.chains.clock
        self.clock.chains = self.chains.scanner.chains  # not read, as it has no tie
        self.clock.sums = <float*>arena.hold(weights.clock_sums, np.float32)
        self.hidden_share, self.split_share = regime.hidden_share, regime.split_share
        self.dropout = <float*>arena.hold(regime.masks, np.float32)
        self.mask_count = len(regime.masks) - self.width + 1
        self.negative = negatives.draws
        self.stream = <int*>arena.hold(negatives.stream, np.int32)
        self.lags = <int*>arena.hold(negatives.lags, np.int32)
        self.newcomers = <int*>arena.hold(negatives.newcomers, np.int32)
        self.arrivals = <int*>arena.hold(negatives.arrivals, np.int32)
        self.lag_count, self.newcomer_count = len(negatives.lags), len(negatives.newcomers)

        cdef size_t row = 4 * self.width, room = padded(
            self.rows if self.chains.kinds else MOST_OWN + self.negative + largest_basket
        )
        self.mixed = <float*>arena.take(STRETCH * 2 * row)
        self.fades = <float*>arena.take(STRETCH * (row + 4 * ROW_FLOATS))
        self.states = <float*>arena.take((STRETCH + 1) * row)
        self.gradients = <float*>arena.take(STRETCH * row)
        self.context, self.gradient = <float*>arena.take(row), <float*>arena.take(row)
        self.scratch = <float*>arena.take(2 * row)
        self.features = <float*>arena.take(4 * MOST_OWN * ROW_FLOATS)
        self.own.items = <int*>arena.take(4 * MOST_OWN)
        self.own.counts = <float*>arena.take(4 * MOST_OWN * ROW_FLOATS)
        self.places = <int*>arena.take(<size_t>4 * self.rows)
        self.items, self.drawn = <int*>arena.take(4 * room), <int*>arena.take(4 * self.negative)
        self.targets = <float**>arena.take(sizeof(float*) * room)
        self.weights, self.wanted = <float*>arena.take(4 * room), <float*>arena.take(4 * room)
        self.logits = <float*>arena.take(4 * room)

    def run(self, piece, float rate, uint64_t seed):
        """Learn from a piece's scored baskets, and return their summed loss and their number.
        It shuffles the items within baskets."""
        cdef int[::1] items = piece.items
        cdef const double[::1] times = piece.times
        cdef const unsigned char[::1] opens = piece.opens, scored = piece.scored
        cdef const int[::1] earlier = piece.earlier
        cdef Scanner* model = &self.chains.scanner
        model.keep_rate, model.push_rate = rate * self.rates.keep, rate * self.rates.push
        model.target_rate = rate * self.rates.target
        self.habit_rate, self.shared_rate = rate * self.rates.habit, rate * self.rates.shared
        self.clock.target_rate = rate * self.rates.clock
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

    def last_candidates(self):
        """The last basket's candidates and their weights, so that tests can follow it."""
        return {self.items[k]: self.weights[k] for k in range(self.count)}

    cdef inline float chance(self) noexcept nogil:
        return (random_bits(&self.random) >> 40) / 16777216.0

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

    cdef void add_step(self, int t, Basket basket, double gap) noexcept nogil:
        cdef uint64_t bits = random_bits(&self.random)
        cdef float* keep = self.chains.scanner.chains + 2 * self.width * BOUNDARY
        if basket.items:
            keep = self.mixed + 2 * self.width * t
            self.chains.fade(self.fades_of(t), gap)
            self.chains.mix(keep, basket.items, basket.count, self.fades_of(t))
        basket.state_mask = self.dropout + below(bits >> 32, self.mask_count)
        self.baskets[t] = basket
        self.steps[t] = Step(keep, self.dropout + below(<uint32_t>bits, self.mask_count))

    cdef double learn(self, int count, bint moves) noexcept nogil:
        cdef int t, k, width = self.width, last_scored = 0
        cdef Basket* basket
        cdef double loss = 0
        self.kernels.sequences.scan(self.states, self.steps, count, self.chains.size)
        memset(self.gradients, 0, 4 * width * count)
        for t in range(count):
            basket = &self.baskets[t]
            if not basket.items:
                self.own.count = 0
                continue
            if basket.scored:
                loss += self.score(t, moves)
                last_scored = t
            self.chains.age(&self.own, self.fades_of(t))
            for k in range(basket.count):
                remember(&self.own, basket.items[k], self.chains.most_own)
        if moves:
            self.kernels.sequences.unscan(self.gradients, self.steps, last_scored, self.chains.size)
            for t in range(last_scored - 1, -1, -1):
                self.update(t)
        memcpy(self.states, self.states + count * width, 4 * width)
        return loss

    cdef void update(self, int t) noexcept nogil:
        """Each of a basket's items has an equal share of its gradient."""
        cdef Basket* basket = &self.baskets[t]
        cdef float* gradient = self.gradients + t * self.width
        cdef float* state = self.states + t * self.width
        cdef float* fades = self.fades_of(t)
        cdef int k
        if not basket.items:
            self.kernels.sequences.update(&self.chains.scanner, BOUNDARY, gradient, state, self.steps[t].mask)
            return
        for k in range(self.width):
            gradient[k] /= basket.count
            self.scratch[k] = state[k] * fades[k]
        for k in range(basket.count):
            self.kernels.sequences.update(
                &self.chains.scanner, basket.items[k], gradient, self.scratch, self.steps[t].mask
            )

    cdef inline int add(self, int item, float weight) noexcept nogil:
        """An own item stands for itself alone, however often it is drawn."""
        cdef int at = self.places[item] - 1
        if at < 0:
            at = self.count
            self.count += 1
            self.places[item], self.items[at] = at + 1, item
            self.weights[at], self.wanted[at] = weight, 0
            self.targets[at] = self.chains.scanner.targets + <Py_ssize_t>item * self.width
            prefetch_row(self.targets[at], self.width)
        elif at >= self.own.count and not self.chains.kinds:
            self.weights[at] += weight
        return at

    cdef void draw(self, int earlier) noexcept nogil:
        """Items as they were popular before an instant: those of events some way back, or, for a
        lag of -1, any that had appeared."""
        cdef int k, lag, low = 0, high = self.newcomer_count
        cdef uint64_t bits
        while low < high:
            k = (low + high) >> 1
            if self.arrivals[k] < earlier:
                low = k + 1
            else:
                high = k
        for k in range(self.negative):
            bits = random_bits(&self.random)
            lag = self.lags[below(<uint32_t>bits, self.lag_count)]
            if lag < 0:
                self.drawn[k] = self.newcomers[below(bits >> 32, low)]
            else:
                self.drawn[k] = self.stream[earlier - 1 - (lag if lag < earlier else lag % earlier)]
        for k in range(self.negative):
            self.add(self.drawn[k], 1.0 / self.negative)

    cdef void list_candidates(self, const Basket* basket) noexcept nogil:
        cdef int k, at
        self.count = 0
        for k in range(self.own.count):
            self.add(self.own.items[k], 1)
        if self.chains.kinds:
            self.add(0, 1)  # any unknown kind
            for k in range(FIRST_WORD, self.rows):
                self.add(k, 1)
        elif basket.earlier:
            self.draw(basket.earlier)
        for k in range(basket.count):
            at = self.add(basket.items[k], 1.0 / self.negative)
            self.wanted[at] += 1.0 / basket.count
        for k in range(self.count):
            self.places[self.items[k]] = 0

    cdef double score(self, int t, bint moves) noexcept nogil:
        """One softmax for the whole basket. Returns the mean of its items' losses."""
        cdef Basket* basket = &self.baskets[t]
        cdef bint hidden = isnan(basket.time)
        cdef const float* fades = self.chains.ones if hidden else self.fades_of(t)
        cdef float* shared = self.chains.shared_habits + hidden * ROW_FLOATS
        cdef float* odds = self.logits
        cdef float top, total = 0, emphasis = sqrt(basket.count)
        cdef double loss = 0
        cdef int k
        self.list_candidates(basket)
        self.chains.context(
            self.context, self.states + t * self.width, fades, basket.state_mask, basket.time
        )
        self.kernels.queries.dots(odds, self.context, self.targets, self.count, self.width)
        for k in range(self.own.count):
            self.own_dots[k] = odds[k]
            odds[k] *= self.chains.shared_habits[GATE]
        self.kernels.sequences.score_habits(
            odds, self.features, &self.own, fades + self.width, shared, self.chains.habits
        )
        for k in range(self.count, padded(self.count)):
            odds[k] = -1e30
        self.kernels.sequences.exponentiate(odds, odds, 1, padded(self.count), &top)
        for k in range(self.count):
            odds[k] *= self.weights[k]
            total += odds[k]
        for k in range(self.count):
            if self.wanted[k]:
                loss -= self.wanted[k] * log(odds[k] / total)
            odds[k] = emphasis * (self.wanted[k] - odds[k] / total)
        if moves:
            self.step_scores(t, odds, fades, shared)
        return loss

    cdef void step_scores(
        self, int t, float* errors, const float* fades, float* shared
    ) noexcept nogil:
        cdef Basket* basket = &self.baskets[t]
        cdef Scanner* model = &self.chains.scanner
        cdef float* sums = shared + SHARED_SUMS
        cdef int rows[2]
        cdef int k
        if self.own.count:
            self.kernels.sequences.learn_habits(
                model, self.chains.habits, self.scratch, &self.own, self.features, errors,
                self.habit_rate,
            )
            for k in range(ROW_FLOATS):
                sums[k] += self.scratch[k] * self.scratch[k]
                shared[k] += self.shared_rate * self.scratch[k] / sqrt(sums[k])
            self.step_gate(errors)
        self.kernels.sequences.step_targets(
            model, self.gradient, self.context, self.items, errors, self.count
        )
        k = self.chains.clock_rows(rows, basket.time)
        self.kernels.sequences.step_targets(
            &self.clock, self.scratch, self.gradient, rows, self.chains.ones, k
        )
        if t:  # or the state is from the stretch before
            for k in range(self.width):
                self.gradients[(t - 1) * self.width + k] = (
                    model.scale * basket.state_mask[k] * fades[k] * self.gradient[k]
                )

    cdef void step_gate(self, float* errors) noexcept nogil:
        """It also makes the own items' errors those of the chains' logits."""
        cdef float* gate = self.chains.shared_habits + GATE
        cdef float slope = 0
        cdef int k
        for k in range(self.own.count):
            slope += errors[k] * self.own_dots[k]
            errors[k] *= gate[0]
        gate[SHARED_SUMS] += slope * slope
        gate[0] += self.shared_rate * slope / sqrt(gate[SHARED_SUMS])
