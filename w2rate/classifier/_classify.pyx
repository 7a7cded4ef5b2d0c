"""The classifier's hot loops. They trust the shapes and indices that softmax.py gives."""

import numpy as np

from libc.math cimport expf, fabsf, isfinite, logf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..files._quantised cimport Reader, expect_row, read_row
from ..kernels._kernels cimport (
    Arena,
    Kernels,
    active,
    enter_fast_floats,
    leave_fast_floats,
    prefetch_row,
    random_bits,
)
from ._features cimport Lister

from .sparse import SparseTable


cpdef enum Loss:
    SOFTMAX
    LOGISTIC  # of each class on its own
    HINGE  # of each class on its own: squared, and straight beyond an error of 2


cdef class Worker:
    """One thread's scratch, for one network and one set of documents.

    The output's input is the sum of a document's rows times their shares, then `bias_input`, then
    its extras. In a direct network that sum is added to the logits instead.
    """

    cdef Arena arena
    cdef const Kernels* kernels
    cdef const int32_t* rows
    cdef const float* given_shares  # NULL for the mean
    cdef const int64_t* offsets
    cdef const float* extras
    cdef float* table  # NULL if it is quantised
    cdef Reader reader
    cdef const int64_t* starts  # NULL unless the table is sparse
    cdef const int32_t* scored
    cdef int32_t* picked_rows
    cdef float** outputs
    cdef int classes, width, output_width, extra_count, picked_count
    cdef bint direct, independent
    cdef float** picked
    cdef float* shares
    cdef float* inputs
    cdef float* output_inputs
    cdef float* gradient
    cdef float* logits
    cdef float* chances

    def __init__(self, network, documents):
        cdef Arena arena = Arena()
        cdef float* first_output = <float*>arena.hold(network.output, "float32")
        cdef Py_ssize_t k, longest = documents.longest
        self.arena, self.kernels = arena, active()
        self.rows = <int32_t*>arena.hold(documents.rows, "int32")
        self.given_shares = <float*>arena.hold(documents.shares, "float32")
        self.offsets = <int64_t*>arena.hold(documents.offsets, "int64")
        self.extras = <float*>arena.hold(documents.extras, "float32")
        self.extra_count = documents.extras.shape[1]
        if isinstance(network.table, SparseTable):
            self.table = <float*>arena.hold(network.table.floats, "float32")
            self.starts = <int64_t*>arena.hold(network.table.starts, "int64")
            self.scored = <int32_t*>arena.hold(network.table.classes, "int32")
            self.picked_rows = <int32_t*>arena.take(longest * sizeof(int32_t))
        elif isinstance(network.table, np.ndarray):
            self.table = <float*>arena.hold(network.table, "float32")
        else:
            self.reader = Reader(network.table).with_slots(1, NULL, 0)
        self.width = network.width
        self.direct, self.independent = network.direct, network.independent
        self.classes, self.output_width = network.output.shape
        self.outputs = <float**>arena.take(self.classes * sizeof(float*))
        for k in range(self.classes):
            self.outputs[k] = first_output + k * self.output_width
        self.picked = <float**>arena.take(longest * sizeof(float*))
        self.shares = <float*>arena.take(longest * sizeof(float))
        self.inputs = <float*>arena.take((self.width + self.output_width) * sizeof(float))
        self.inputs[self.width] = network.bias_input
        self.output_inputs = self.inputs + self.width * self.direct
        self.gradient = <float*>arena.take(self.width * sizeof(float))
        self.logits = <float*>arena.take(self.classes * sizeof(float))
        self.chances = <float*>arena.take(max(self.classes, self.width) * sizeof(float))

    cdef void pool(self, int64_t document, float dropout, uint64_t* random) noexcept nogil:
        cdef int64_t at, start = self.offsets[document], end = self.offsets[document + 1]
        cdef uint32_t threshold = <uint32_t>(dropout * 4294967296.0)
        cdef const float* given = self.given_shares
        cdef float share = 1 / ((1 - dropout) * (1 if given else max(end - start, 1)))
        cdef uint64_t state = random[0]
        cdef const int32_t* rows = self.rows
        cdef float** picked = self.picked
        cdef float* shares = self.shares
        cdef float* table = self.table
        cdef int k, count = 0, width = self.width
        cdef bint kept
        for at in range(start, end):  # with no branch on a draw, which cannot be predicted
            picked[count] = table + <int64_t>max(rows[at], 0) * width
            shares[count] = share * given[at] if given else share
            kept = <uint32_t>random_bits(&state) >= threshold if threshold else True
            count += (rows[at] >= 0) & kept
        random[0], self.picked_count = state, count
        for k in range(count):
            prefetch_row(picked[k], width)
        self.kernels.gather(self.inputs, picked, shares, count, width)

    cdef void pool_sparse(self, int64_t document, float dropout, uint64_t* random) noexcept nogil:
        cdef uint32_t threshold = <uint32_t>(dropout * 4294967296.0)
        cdef const int32_t* scored = self.scored
        cdef const float* table = self.table
        cdef float* inputs = self.inputs
        cdef const float* given = self.given_shares
        cdef int64_t at, entry, start = self.offsets[document], end = self.offsets[document + 1]
        cdef int32_t row
        cdef float share, even = 1.0 / max(end - start, 1)
        cdef int count = 0
        memset(inputs, 0, self.width * sizeof(float))
        for at in range(start, end):
            row = self.rows[at]
            if row >= 0 and <uint32_t>random_bits(random) >= threshold:
                share = (given[at] if given else even) / (1 - dropout)
                self.picked_rows[count], self.shares[count] = row, share
                count += 1
                for entry in range(self.starts[row], self.starts[row + 1]):
                    inputs[scored[entry]] += share * table[entry]
        self.picked_count = count

    cdef void step_sparse(self, const float* steps) noexcept nogil:
        cdef const int32_t* scored = self.scored
        cdef float* table = self.table
        cdef int64_t entry
        cdef int32_t row
        cdef float share
        cdef int k
        for k in range(self.picked_count):
            row, share = self.picked_rows[k], self.shares[k]
            for entry in range(self.starts[row], self.starts[row + 1]):
                table[entry] += share * steps[scored[entry]]

    cdef void pool_quantised(self, int64_t document) noexcept nogil:
        cdef int64_t at, start = self.offsets[document], end = self.offsets[document + 1]
        cdef float share = 1.0 / max(end - start, 1)
        cdef float* row
        memset(self.inputs, 0, self.width * sizeof(float))
        for at in range(start, end):
            expect_row(self.reader, max(self.rows[at], 0))
        for at in range(start, end):
            if self.rows[at] >= 0:
                row = read_row(self.reader, self.rows[at], 0)
                if self.given_shares:
                    share = self.given_shares[at]
                self.kernels.scatter(&self.inputs, &share, 1, row, self.width)

    cdef void forward(self, int64_t document, float dropout, uint64_t* random) noexcept nogil:
        """Fill `inputs` and `logits`."""
        cdef int k
        if self.starts:
            self.pool_sparse(document, dropout, random)
        elif self.table:
            self.pool(document, dropout, random)
        else:
            self.pool_quantised(document)
        memcpy(
            self.inputs + self.width + 1,
            self.extras + document * self.extra_count,
            self.extra_count * sizeof(float),
        )
        self.kernels.queries.dots(
            self.logits, self.output_inputs, self.outputs, self.classes, self.output_width
        )
        if self.direct:
            for k in range(self.classes):
                self.logits[k] += self.inputs[k]

    cdef float softmax(self) noexcept nogil:
        """Fill `chances`, and return the log of their divisor."""
        cdef float top = self.logits[0], total = 0
        cdef int k
        for k in range(1, self.classes):
            top = max(top, self.logits[k])
        for k in range(self.classes):
            self.chances[k] = expf(self.logits[k] - top)
            total += self.chances[k]
        for k in range(self.classes):
            self.chances[k] /= total
        return top + logf(total)

    cdef bint answer(self, int64_t document) noexcept nogil:
        """Fill `chances`, and return whether they came from finite numbers."""
        cdef uint64_t unused = 0
        cdef float total = 0
        cdef int k
        self.forward(document, 0, &unused)
        if not self.independent:
            return isfinite(self.softmax())
        for k in range(self.classes):
            self.chances[k] = 1 / (1 + expf(-self.logits[k]))
            total += self.logits[k]
        return isfinite(total)

    cdef float errors(self, Loss kind, const int32_t* labels, int64_t count) noexcept nogil:
        """Fill `chances` with the way down the loss for each logit, and return the loss.
        Only the logistic loss takes other than one label."""
        cdef float loss = 0, product = 1, odds, error, capped
        cdef float* way = self.chances
        cdef int k
        if kind == SOFTMAX:
            loss = self.softmax() - self.logits[labels[0]]
            for k in range(self.classes):
                way[k] = (k == labels[0]) - way[k]
        elif kind == HINGE:
            self.logits[labels[0]] *= -1
            for k in range(self.classes):
                error = self.logits[k] + 1
                capped = min(max(error, <float>0), <float>2)
                loss += capped * (error - capped / 2)
                way[k] = -capped
            way[labels[0]] *= -1
        else:
            for k in range(self.classes):
                odds = expf(-fabsf(self.logits[k]))
                way[k] = -(1 if self.logits[k] > 0 else odds) / (1 + odds)
                loss += max(self.logits[k], <float>0)
                product *= 1 + odds  # to spare most of the logarithms
                if product > 1e30:
                    loss, product = loss + logf(product), 1
            loss += logf(product)
            for k in range(count):
                way[labels[k]] += 1
                loss -= self.logits[labels[k]]
        return loss

    def learn(
        self,
        const int64_t[::1] order,
        objective,
        float first_rate,
        float last_rate,
        uint64_t seed,
    ):
        """Take a step on each document in `order`, and return the sum of the losses."""
        cdef const int32_t[::1] labels = objective.labels
        cdef const int64_t[::1] starts = objective.label_offsets
        cdef Loss kind = objective.loss
        cdef float rate, dropout = objective.dropout, pace = objective.output_pace
        cdef const float* first_free = self.table + <int64_t>objective.frozen_rows * self.width
        cdef float* steps = self.chances
        cdef float* change = steps if self.direct else self.gradient
        cdef int64_t turn, at
        cdef int k
        cdef double loss = 0
        cdef unsigned saved
        with nogil:
            saved = enter_fast_floats()
            for turn in range(order.shape[0]):
                rate = first_rate + (last_rate - first_rate) * turn / order.shape[0]
                at = order[turn]
                self.forward(at, dropout, &seed)
                loss += self.errors(kind, &labels[0] + starts[at], starts[at + 1] - starts[at])
                for k in range(self.classes):
                    steps[k] *= rate
                if not self.direct:
                    self.kernels.gather(change, self.outputs, steps, self.classes, self.width)
                    for k in range(self.width):
                        self.inputs[k] *= pace
                self.kernels.scatter(
                    self.outputs, steps, self.classes, self.output_inputs, self.output_width
                )
                if self.starts:
                    self.step_sparse(steps)
                    continue
                if first_free != self.table:
                    for k in range(self.picked_count):
                        self.shares[k] *= self.picked[k] >= first_free
                self.kernels.scatter(
                    self.picked, self.shares, self.picked_count, change, self.width
                )
            leave_fast_floats(saved)
        return loss

    def predict(self, float[:, ::1] chances):
        """Write a row of probabilities for each document. Returns whether all are sound."""
        cdef Py_ssize_t document
        cdef bint finite = True
        with nogil:
            for document in range(chances.shape[0]):
                finite &= self.answer(document)
                memcpy(&chances[document, 0], self.chances, self.classes * sizeof(float))
        return finite


cdef class Responder(Worker):
    """Answers for one document at a time, which it writes over the one in `room`.

    Threads may share it: a call holds the GIL, and runs no Python while the scratch is in use.
    """

    cdef Lister lister

    def __init__(self, network, room, Lister lister):
        super().__init__(network, room)
        lister.reserve(room.longest)
        self.lister = lister

    cdef bint respond(self, const int32_t[::1] ids, const uint8_t* text, Py_ssize_t size) noexcept:
        cdef Py_ssize_t at, count = ids.shape[0]
        cdef int32_t* rows = <int32_t*>self.rows
        cdef float* shares = <float*>self.given_shares
        cdef int64_t edges[3]
        if self.lister.most(count, size) > self.lister.capacity:
            return False
        edges[0] = 0
        self.lister.list_one(
            &ids[0] if count else NULL, count, text, text + size, rows, shares, edges
        )
        if shares:
            if self.table and not self.starts:  # the rows arrive while they are weighed
                for at in range(edges[2]):
                    prefetch_row(self.table + <int64_t>max(rows[at], 0) * self.width, 1)
            self.lister.weigh_one(rows, shares, edges)
        (<int64_t*>self.offsets)[1] = edges[2]
        self.kernels = active()
        return self.answer(0)

    def likeliest(self, const int32_t[::1] ids, bytes text):
        """The likeliest class, or None if there are too many features or no finite answer."""
        cdef int k, best = 0
        if not self.respond(ids, text, len(text)):
            return None
        for k in range(1, self.classes):
            if self.chances[k] > self.chances[best]:
                best = k
        return best

    def probabilities(self, const int32_t[::1] ids, bytes text):
        """Each class's probability, or None as for `likeliest`."""
        row = np.empty(self.classes, np.float32)
        cdef float[::1] chances = row
        if not self.respond(ids, text, len(text)):
            return None
        memcpy(&chances[0], self.chances, self.classes * sizeof(float))
        return row
