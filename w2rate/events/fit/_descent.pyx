"""The networks' hot loop: batches of examples, their losses, and Adam. It trusts its arrays."""

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ...kernels._kernels cimport (
    ROW_FLOATS,
    Arena,
    Kernels,
    active,
    below,
    enter_fast_floats,
    leave_fast_floats,
    padded,
    prefetch_row,
    random_bits,
)
from ...kernels._sequences cimport TILE_ROWS, Adam, Pass

import numpy as np


cdef enum:
    PASS_ROWS = 256  # go through the network at once, and stay in the cache
    MASKS = 4096  # a dropout mask is any run of one table of random numbers


cdef class Judge:
    """A task's examples, each of which is `rows` rows of the network's inputs. Threads share it."""

    cdef Arena arena
    cdef const Kernels* kernels
    cdef int rows, classes  # no softmax has more

    def __cinit__(self):
        self.arena, self.kernels = Arena(), active()

    cdef void fill(self, float* inputs, int64_t example) noexcept nogil:
        pass

    cdef double judge(self, float* answers, int64_t example, float* scratch) noexcept nogil:
        """Return an example's loss, and replace its answers with their gradient."""
        return 0

    cdef void soften(self, float* logits, int count) noexcept nogil:
        """Replace them with their softmax. It needs room for their padding."""
        cdef float top, share
        cdef int k
        for k in range(count, padded(count)):
            logits[k] = -1e30
        share = 1 / self.kernels.sequences.exponentiate(logits, logits, 1, padded(count), &top)
        for k in range(count):
            logits[k] *= share


cdef double cross_entropy(float* chances, const float* wanted, int count) noexcept nogil:
    """It replaces the chances with the gradient in their logits."""
    cdef double loss = 0
    cdef float total = 0
    cdef int k
    for k in range(count):
        if wanted[k]:
            loss -= wanted[k] * log(chances[k])
            total += wanted[k]
    for k in range(count):
        chances[k] = chances[k] * total - wanted[k]
    return loss


cdef double exactly(
    float* errors, const float* chances, int count, int wanted, float weight
) noexcept nogil:
    """-weight * log of one class's chance. It adds the gradient in the logits to `errors`."""
    cdef int k
    for k in range(count):
        errors[k] += weight * chances[k]
    errors[wanted] -= weight
    return -weight * log(chances[wanted])


cdef double censored(
    float* errors, const float* chances, int count, const float* allowed, float weight
) noexcept nogil:
    """The same for the chance of what is allowed, which is a share of each class."""
    cdef float total = 1e-30
    cdef int k
    for k in range(count):
        total += chances[k] * allowed[k]
    for k in range(count):
        errors[k] += weight * chances[k] * (1 - allowed[k] / total)
    return -weight * log(total)


@cython.final
cdef class RankerJudge(Judge):
    """Of a `RankerTask`."""

    cdef const float[:, :, ::1] features
    cdef const float[:, ::1] logits, wanted
    cdef const float[::1] centre, stretch

    def __init__(self, task):
        self.features, self.logits, self.wanted = task.features, task.logits, task.wanted
        self.rows, self.classes = self.features.shape[1], self.features.shape[1] + 1
        self.centre = np.tile(task.centre, self.rows)
        self.stretch = np.tile(1 / task.spread, self.rows)

    cdef void fill(self, float* inputs, int64_t example) noexcept nogil:
        cdef const float* features = &self.features[example, 0, 0]
        cdef const float* centre = &self.centre[0]
        cdef const float* stretch = &self.stretch[0]
        cdef Py_ssize_t k
        for k in range(self.centre.shape[0]):
            inputs[k] = (features[k] - centre[k]) * stretch[k]

    cdef double judge(self, float* answers, int64_t example, float* scratch) noexcept nogil:
        cdef int k, width = ROW_FLOATS
        memcpy(scratch, &self.logits[example, 0], 4 * self.classes)
        for k in range(self.rows):
            scratch[k] += answers[k * width]
        self.soften(scratch, self.classes)
        cdef double loss = cross_entropy(scratch, &self.wanted[example, 0], self.classes)
        for k in range(self.rows):
            answers[k * width] = scratch[k]  # the padding's weights stay 0, and so its answers
        return loss


@cython.final
cdef class TimingJudge(Judge):
    """Of a `TimingTask`, whose `ended`, `is_known` and `timed` may change between epochs."""

    cdef const float[:, ::1] inputs, next_kinds, silent, still_left
    cdef const float[:, :, :] logits
    cdef const float[::1] ended, timed
    cdef const int64_t[::1] owners, finals, gap_bins, left_bins
    cdef const unsigned char[::1] is_known
    cdef int kinds, gaps, lefts, asked

    def __init__(self, task, int asked):
        self.inputs, self.logits, self.next_kinds = task.inputs, task.logits, task.next_kinds
        self.silent, self.still_left, self.ended = task.silent, task.still_left, task.ended
        self.timed, self.is_known = task.timed, task.is_known.view(np.uint8)
        self.owners, self.finals = task.owners, task.finals
        self.gap_bins, self.left_bins = task.gap_bins, task.left_bins
        self.kinds, self.gaps = self.next_kinds.shape[1], self.silent.shape[1]
        self.lefts, self.asked = self.still_left.shape[1], asked
        self.rows, self.classes = 1, max(self.kinds, self.gaps, self.lefts)

    cdef void fill(self, float* inputs, int64_t example) noexcept nogil:
        cdef int count = self.inputs.shape[1]
        # What `judge` will want.
        prefetch_row(&self.timed[example], 1)
        prefetch_row(<const float*>&self.owners[example], 1)
        prefetch_row(<const float*>&self.gap_bins[example], 1)
        prefetch_row(<const float*>&self.left_bins[example], 1)
        prefetch_row(&self.logits[example, self.is_known[example], 0], self.kinds + ROW_FLOATS)
        prefetch_row(&self.next_kinds[example, 0], self.kinds + ROW_FLOATS)
        prefetch_row(&self.still_left[example, 0], self.lefts + ROW_FLOATS)
        memcpy(inputs, &self.inputs[example, 0], 4 * count)
        if not self.is_known[example]:
            memset(inputs + count - self.asked, 0, 4 * self.asked)

    cdef double judge(self, float* answers, int64_t example, float* chances) noexcept nogil:
        cdef int64_t owner = self.owners[example]
        cdef float timed = self.timed[example], ended = self.ended[owner]
        cdef double loss = 0
        cdef int k, count = self.gaps
        if self.kinds:
            for k in range(self.kinds):
                chances[k] = answers[k] + self.logits[example, self.is_known[example], k]
            self.soften(chances, self.kinds)
            loss += cross_entropy(chances, &self.next_kinds[example, 0], self.kinds)
            memcpy(answers, chances, 4 * self.kinds)

        answers += self.kinds
        self.take(chances, answers, count)
        if example == self.finals[owner]:
            loss += censored(answers, chances, count, &self.silent[owner, 0], timed)
        else:
            loss += exactly(answers, chances, count, self.gap_bins[example], timed)

        answers, count = answers + count, self.lefts
        self.take(chances, answers, count)
        loss += exactly(answers, chances, count, self.left_bins[example], timed * ended)
        return loss + censored(
            answers, chances, count, &self.still_left[example, 0], timed * (1 - ended)
        )

    cdef inline void take(self, float* chances, float* answers, int count) noexcept nogil:
        memcpy(chances, answers, 4 * count)
        memset(answers, 0, 4 * count)
        self.soften(chances, count)


@cython.final
cdef class Stepper:
    """One thread's scratch, Adam and running `mean`. Weights are flat, as in a `Pass`."""

    cdef Arena arena
    cdef Judge judge
    cdef const Kernels* kernels
    cdef Pass through
    cdef Adam adam
    cdef float* part
    cdef float* scratch
    cdef const float* dropout
    cdef const float* ones
    cdef float rate
    cdef int steps, at_once
    cdef readonly object mean, gradient

    def __init__(self, task, shape, weights, random):
        cdef Arena arena = Arena()
        cdef Pass* through = &self.through
        self.arena, self.judge, self.kernels = arena, task.judge, active()
        through.inputs, through.hidden, through.outputs = shape
        self.at_once = max(PASS_ROWS // self.judge.rows, 1)
        cdef size_t rows = self.at_once * self.judge.rows + TILE_ROWS, count = len(weights)
        through.given = <float*>arena.take(4 * rows * through.inputs)
        through.answers = <float*>arena.take(4 * rows * through.outputs)
        through.masks = <const float**>arena.take(sizeof(float*) * rows)
        through.active = <float*>arena.take(4 * rows * through.hidden)
        through.back = <float*>arena.take(4 * rows * through.hidden)
        through.turned = <float*>arena.take(4 * through.outputs * through.hidden)
        self.part = <float*>arena.take(4 * count)
        self.scratch = <float*>arena.take(4 * padded(self.judge.classes))
        masks = (random.random(MASKS + through.hidden) >= task.dropout) / (1 - task.dropout)
        self.dropout = <float*>arena.hold(masks.astype(np.float32), np.float32)
        self.ones = <float*>arena.hold(np.ones(through.hidden, np.float32), np.float32)
        self.mean, self.gradient = weights.copy(), np.zeros_like(weights)
        self.adam.count, self.adam.mean = count, <float*>arena.hold(self.mean, np.float32)
        self.adam.first = <float*>arena.take(4 * count)
        self.adam.second = <float*>arena.take(4 * count)
        self.rate, self.adam.shrink = task.rate, 1 - task.rate * task.decay

    def losses(self, float[::1] weights, const int64_t[::1] examples):
        """Of each example."""
        cdef double[::1] losses = np.zeros(examples.shape[0])
        cdef Py_ssize_t start = 0, total = examples.shape[0]
        cdef unsigned float_mode
        self.through.weights = &weights[0]
        with nogil:
            float_mode = enter_fast_floats()
            while start < total:
                self.judged(
                    &examples[start], min(self.at_once, total - start), NULL, &losses[start]
                )
                start += self.at_once
            leave_fast_floats(float_mode)
        return np.asarray(losses)

    def learn(self, float[::1] weights, const int64_t[::1] examples, int batches, uint64_t seed):
        """An epoch of so many steps. The mean is of about the last epoch."""
        cdef float[::1] gradient = self.gradient
        cdef Py_ssize_t batch, start = 0, stop, total = examples.shape[0]
        cdef float* out
        cdef float* sums = &gradient[0]
        cdef unsigned float_mode
        self.through.weights = &weights[0]
        with nogil:
            float_mode = enter_fast_floats()
            for batch in range(batches):
                out, stop = sums, total * (batch + 1) // batches
                while start < stop:
                    self.judged(&examples[start], min(self.at_once, stop - start), &seed, NULL)
                    self.kernels.sequences.propagate(&self.through, out)
                    if out != sums:
                        self.kernels.scatter(&sums, self.ones, 1, out, self.adam.count)
                    out, start = self.part, min(start + self.at_once, stop)
                self.steps += 1
                self.adam.rate = self.rate * sqrt(1 - 0.99**self.steps) / (1 - 0.9**self.steps)
                self.adam.share = max(1.0 / batches, 4.0 / (self.steps + 3))
                self.kernels.sequences.step_adam(&weights[0], sums, &self.adam)
            leave_fast_floats(float_mode)

    cdef void judged(
        self, const int64_t* examples, int count, uint64_t* random, double* losses
    ) noexcept nogil:
        """Pass examples through the network. Only with `random` is there dropout."""
        cdef Pass* through = &self.through
        cdef int k, rows = self.judge.rows
        cdef double loss
        through.count = count * rows
        for k in range(count):
            self.judge.fill(through.given + k * rows * through.inputs, examples[k])
        for k in range(through.count):
            through.masks[k] = (
                self.dropout + below(<uint32_t>random_bits(random), MASKS) if random else self.ones
            )
        self.kernels.sequences.answer(through)
        for k in range(count):
            loss = self.judge.judge(
                through.answers + k * rows * through.outputs, examples[k], self.scratch
            )
            if losses:
                losses[k] = loss
