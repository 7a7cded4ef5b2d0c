"""Scores for a tracked user: the chance of every item, and the surprise of one.

It holds scratch, so the tracker calls it under its lock. A time of NaN is one that is not known.
"""

cimport cython
from libc.math cimport NAN, isnan, log
from libc.string cimport memcpy, memset

from ...kernels._kernels cimport (
    ROW_FLOATS, Arena, Kernels, enter_fast_floats, leave_fast_floats, padded
)
from ...kernels._sequences cimport FIRST_WORD, Own
from ...sequences._best cimport find_best
from ._chains cimport GATE, MOST_OWN, Chains
from ._forecast cimport Forecaster
from ._live cimport POOL, Live
from ._ranker cimport Reranker
from ._users cimport RECENT, User, Users

import numpy as np


cdef float MOST_SURPRISE = 30


@cython.final
cdef class Scorer:
    """It trusts shapes and indices. `weights` may have spare rows, past those that `live` has."""

    cdef Arena arena
    cdef const Kernels* kernels
    cdef Chains chains
    cdef Forecaster forecaster
    cdef Reranker ranker
    cdef Users users
    cdef Live live
    cdef bint ordered, is_timed
    cdef const unsigned char[::1] learned  # whether the model has each row's item
    cdef const int[::1] rarest  # the rows of the kinds that it has seen once
    cdef double counted_until

    cdef float** targets
    cdef float** some_targets
    cdef float* context
    cdef float* fades
    cdef float* own_logits
    cdef float* own_features
    cdef float[::1] chances
    cdef float* popularity
    cdef int* best_items
    cdef int* places  # 1 + an item's place among the user's own

    def __init__(self, state, weights, learned, Users users, Live live):
        cdef Arena arena = Arena()
        cdef size_t k, room = padded(len(weights.targets))
        constants = state.constants
        self.arena, self.users, self.live = arena, users, live
        self.chains = Chains(weights, constants)
        self.kernels, self.forecaster = self.chains.kernels, Forecaster(self.chains, state.timing)
        self.ordered, self.is_timed = constants.ordered, constants.clock != "rows"
        once = np.flatnonzero(state.vocabulary.counts[: live.count - FIRST_WORD] == 1)
        self.learned, self.rarest = learned, (once + FIRST_WORD).astype(np.intc)
        self.counted_until = state.until
        self.targets = <float**>arena.take(sizeof(float*) * room)
        for k in range(len(weights.targets)):
            self.targets[k] = self.chains.scanner.targets + k * self.chains.width
        self.some_targets = <float**>arena.take(sizeof(float*) * (MOST_OWN + POOL + 1))
        self.context = <float*>arena.take(4 * self.chains.width)
        self.fades = <float*>arena.take(4 * (self.chains.width + ROW_FLOATS))
        self.own_logits = <float*>arena.take(4 * padded(MOST_OWN + POOL + 1))
        self.own_features = <float*>arena.take(4 * MOST_OWN * ROW_FLOATS)
        self.chances, self.popularity = np.zeros(room, np.float32), <float*>arena.take(4 * room)
        self.best_items, self.places = <int*>arena.take(4 * room), <int*>arena.take(4 * room)
        self.ranker = Reranker(state.ranker, constants, weights.terms, live)
        self.ranker.chances, self.ranker.own_features = &self.chances[0], self.own_features

    # Observing

    def observe(self, int place, int item, double time):
        """Take one event, and return the surprise of its item and of its gap."""
        cdef User* user = self.users.ready_for(place, self.chains, time, self.ordered)
        cdef float surprise[4]
        self.judge(surprise, user, item, time)
        self.take(user, item, time)
        return surprise[0], surprise[1]

    def observe_all(self, timeline, float[:, ::1] surprises, look=None, limits=(0, 0, 0)):
        """Each row of `surprises`, which may be None, gets the surprise of the item, of the gap and
        of so long a silence, and the number of the user's earlier baskets. `look` is called with
        each event that passes one of the `limits`, before it is taken."""
        cdef const int[::1] places = timeline.users, items = timeline.items
        cdef const double[::1] times = timeline.times
        cdef float[3] most = list(limits)
        cdef float* row
        cdef User* user
        cdef Py_ssize_t k
        for k in range(items.shape[0]):
            user = self.users.ready_for(places[k], self.chains, times[k], self.ordered)
            if surprises is not None:
                row = &surprises[k, 0]
                self.judge(row, user, items[k], times[k])
                if look and (row[0] > most[0] or row[1] > most[1] or row[2] > most[2]):
                    look(k)
            self.take(user, items[k], times[k])

    cdef void judge(self, float* out, const User* user, int item, double time) noexcept:
        cdef unsigned float_mode = enter_fast_floats()
        out[0], out[1], out[2], out[3] = self.item_surprise(user, item), 0, 0, user.summary.baskets
        if self.is_timed and self.forecaster.is_fitted and out[3] and not user.open.count:
            self.forecaster.judge_gap(out + 1, time - user.summary.last)
        leave_fast_floats(float_mode)

    cdef int take(self, User* user, int item, double time) except -1:
        cdef int recent[RECENT]
        cdef int k
        if time > self.counted_until:
            for k in range(RECENT):
                recent[k] = <int>user.summary.items[k]
            self.live.add(item, time, recent, <int>user.summary.recents)
        return self.users.add(user, item, time)

    cdef float item_surprise(self, const User* user, int item) noexcept:
        """Whenever it came, so that the gap's surprise is apart. It leaves a forecast made."""
        if not self.chains.kinds:
            if self.forecaster.is_fitted and not user.open.count:
                self.forecaster.forecast(user, NAN)
            return min(self.estimated_surprise(user, item), MOST_SURPRISE)
        self.first_chances(user, NAN)
        if item < FIRST_WORD or not self.learned[item]:
            return min(-log(self.new_kinds_chance()), MOST_SURPRISE)
        return min(-log(self.chances[item]), MOST_SURPRISE)

    cdef float new_kinds_chance(self) noexcept:
        """That of a kind which was seen once. A process with many of those goes on making new ones,
        as Good and Turing found, and they must not all be alarms."""
        cdef float chance = 0
        cdef Py_ssize_t k
        for k in range(self.rarest.shape[0]):
            chance += self.chances[self.rarest[k]] / self.rarest.shape[0]
        return chance

    cdef float estimated_surprise(self, const User* user, int item) noexcept:
        """The user's own items are summed exactly, and a pool stands for all the rest."""
        cdef const Own* own = &user.own
        cdef float* odds = self.own_logits
        cdef int k, at, other, count = own.count + 1
        cdef float top, total = 0, wanted = 0
        for k in range(own.count):
            self.places[own.items[k]], self.some_targets[k] = k + 1, self.targets[own.items[k]]
        at, self.some_targets[own.count] = self.places[item] - 1, self.targets[item]
        for k in range(POOL):
            other = self.live.pool[k]
            self.some_targets[count] = self.targets[other]
            count += other != item and not self.places[other]
        self.set_context(user, NAN)
        self.kernels.queries.dots(odds, self.context, self.some_targets, count, self.chains.width)
        self.add_habits(odds, user, NAN)
        for k in range(count, padded(count)):
            odds[k] = -1e30
        self.kernels.sequences.exponentiate(odds, odds, 1, padded(count), &top)
        for k in range(own.count + 1, count):
            total += odds[k] / POOL
        for k in range(own.count):
            total += odds[k]
            self.places[own.items[k]] = 0
        wanted = odds[at] if at >= 0 else odds[own.count] * self.live.popularity(item)
        return -log(wanted / (total + (wanted if at < 0 else 0)))

    # The chains' chances

    cdef void set_context(self, const User* user, double time) noexcept nogil:
        self.chains.fade(self.fades, time - user.summary.last if user.summary.baskets else 0)
        self.chains.context(self.context, user.state, self.fades, self.chains.ones, time)

    cdef void add_habits(self, float* logits, const User* user, double time) noexcept nogil:
        """To the chains' logits of the user's own items."""
        cdef int k
        for k in range(user.own.count):
            logits[k] *= self.chains.shared_habits[GATE]
        self.kernels.sequences.score_habits(
            logits, self.own_features, &user.own, self.fades + self.chains.width,
            self.chains.shared_habits + (ROW_FLOATS if isnan(time) else 0), self.chains.habits,
        )

    cdef void chain_logits(
        self, float* logits, int count, const User* user, double time
    ) noexcept nogil:
        cdef int k
        self.set_context(user, time)
        self.kernels.queries.dots(logits, self.context, self.targets, count, self.chains.width)
        for k in range(user.own.count):
            self.own_logits[k] = logits[user.own.items[k]] if user.own.items[k] < count else 0
        self.add_habits(self.own_logits, user, time)
        for k in range(user.own.count):
            if user.own.items[k] < count:
                logits[user.own.items[k]] = self.own_logits[k]

    cdef void first_chances(self, const User* user, double time) noexcept nogil:
        """Of every item, before the ranker."""
        cdef float* chances = &self.chances[0]
        cdef const float* extra
        cdef int k, count = self.live.count
        cdef float top, even
        self.chain_logits(chances, count, user, time)
        if self.chains.kinds and self.forecaster.is_fitted:
            extra = self.forecaster.forecast(user, time)
            for k in range(self.chains.kinds):
                chances[FIRST_WORD + k] += extra[k]
        for k in range(count, padded(count)):
            chances[k] = -1e30
        chances[0] = chances[1] = -1e30
        self.kernels.sequences.exponentiate(chances, chances, 1, padded(count), &top)
        if not self.chains.kinds:
            self.live.popularities(self.popularity)
            for k in range(user.own.count):
                self.popularity[user.own.items[k]] = 1
            for k in range(count):
                chances[k] *= self.popularity[k]
        elif count > FIRST_WORD + self.chains.kinds:
            self.normalise()
            even = self.live.even_share / (count - FIRST_WORD)
            for k in range(FIRST_WORD + self.chains.kinds, count):
                if not self.learned[k]:  # a new kind has only its trend
                    chances[k] = max(self.live.popularity(k) - even, 0)
        self.normalise()

    cdef void normalise(self) noexcept nogil:
        cdef float* chances = &self.chances[0]
        cdef float sums[ROW_FLOATS]
        cdef float total = 0
        cdef Py_ssize_t line, k, count = self.live.count
        chances[0] = chances[1] = 0
        memset(chances + count, 0, 4 * (padded(count) - count))
        memset(sums, 0, sizeof(sums))
        for line in range(padded(count) // ROW_FLOATS):
            for k in range(ROW_FLOATS):
                sums[k] += chances[line * ROW_FLOATS + k]
        for k in range(ROW_FLOATS):
            total += sums[k]
        total = 1 / total if total > 1e-37 else 0
        for k in range(count):
            chances[k] *= total

    # Queries

    cdef int rank_view(
        self, const User* user, bint is_known, double time, among, left_out
    ) except -1:
        cdef unsigned float_mode = enter_fast_floats()
        try:
            if is_known:
                self.first_chances(user, time)
            else:
                self.live.popularities(&self.chances[0])
                self.normalise()
            if self.ranker.size and user.summary.baskets:
                self.ranker.describe_candidates(user, time)
                self.ranker.rerank()
                self.normalise()
            # Only now, as the ranker has learned from whole catalogues.
            if among is not None or left_out is not None:
                chances = np.asarray(self.chances)[: self.live.count]
                kept = np.maximum(chances if among is None else chances[among], 1e-30)
                chances[:] = 0
                chances[slice(None) if among is None else among] = kept
                chances[left_out or []] = 0
                self.normalise()
        finally:
            leave_fast_floats(float_mode)
        return 0

    def best(self, int place, double time, int topn, among, left_out, list ids):
        """The likeliest of the rows `among` (or of all) that are not `left_out`, by id."""
        self.rank_view(self.users.closed(place, self.chains), place >= 0, time, among, left_out)
        topn = min(topn, self.live.count - FIRST_WORD)
        if topn:
            find_best(&self.chances[0], self.live.count, self.best_items, topn)
        return [
            (ids[self.best_items[k]], min(self.chances[self.best_items[k]], 1))
            for k in range(topn)
            if self.chances[self.best_items[k]] > 0
        ]

    def example(self, int place, double time):
        """What the ranker would be given: the candidates, their chances and their features."""
        cdef User* user = self.users.closed(place, self.chains)
        with nogil:
            self.first_chances(user, time)
            self.ranker.describe_candidates(user, time)
        candidates = np.asarray(self.ranker.candidates)[: self.ranker.candidate_count]
        chances, features = np.asarray(self.chances), np.asarray(self.ranker.features)
        return candidates, chances[candidates], features[: len(candidates)]

    def recent(self, int place):
        """The rows, times and basket sizes of a user's last events, the latest first."""
        cdef User* user = self.users.closed(place, self.chains)
        return [
            (<int>user.summary.items[k], user.summary.times[k], <int>user.summary.sizes[k])
            for k in range(<int>user.summary.recents)
        ]

    def chance_without(
        self, int place, double time, int item, int earlier, const float[::1] pushed, bint trend
    ):
        """An item's chance had the user never had the item `earlier`, whose part of the state is
        `pushed`; or with `trend`, had the item been as popular as most."""
        cdef User* user = self.users.closed(place, self.chains)
        cdef Own* own = &user.own
        cdef int k
        for k in range(0 if pushed is None else pushed.shape[0]):
            user.state[k] -= pushed[k]
        for k in range(own.count - 1, -1, -1):
            if own.items[k] == earlier:
                own.count -= 1
                own.items[k] = own.items[own.count]
                if k < own.count:
                    memcpy(
                        own.counts + k * ROW_FLOATS, own.counts + own.count * ROW_FLOATS,
                        4 * ROW_FLOATS,
                    )
        trends = np.asarray(self.live.trends)
        real, self.ranker.muted = trends[:, item].copy(), earlier
        try:
            if trend:
                trends[:, item] = np.median(trends[:, FIRST_WORD : self.live.count], axis=1)
            self.rank_view(user, place >= 0, time, None, None)
        finally:
            trends[:, item], self.ranker.muted = real, 0
        return self.chances[item]

    def forecasts(self, const int[::1] places):
        """The timing network's outputs for each user."""
        cdef float[:, ::1] out = np.empty((places.shape[0], self.forecaster.outputs), np.float32)
        cdef const float* row
        cdef Py_ssize_t k
        for k in range(places.shape[0]):
            row = self.forecaster.forecast(self.users.closed(places[k], self.chains), NAN)
            memcpy(&out[k, 0], row, 4 * out.shape[1])
        return np.asarray(out)

    def descriptions(self, histories):
        """What the timing network is told before each basket and after each user's last; and for
        few kinds, the chains' logits there, for an unknown time and a known one."""
        cdef const int[::1] items = histories.items
        cdef const double[::1] times = histories.times
        cdef const unsigned char[::1] opens = np.append(histories.opens, np.uint8(2))
        cdef int kinds = self.chains.kinds, k, start = 0, stop, at = 0
        count = np.count_nonzero(histories.opens) + len(histories.firsts)
        cdef float[:, ::1] inputs = np.empty((count, self.forecaster.inputs), np.float32)
        cdef float[:, :, ::1] logits = np.zeros((count, 2, FIRST_WORD + kinds), np.float32)
        cdef User* user = self.users.closed(-1, self.chains)
        with nogil:
            while start < items.shape[0]:
                stop = start + 1
                while not opens[stop]:
                    stop += 1
                self.forecaster.describe(&inputs[at, 0], user, times[start])
                for k in range(2 if kinds else 0):
                    self.chain_logits(
                        &logits[at, k, 0], FIRST_WORD + kinds, user, times[start] if k else NAN
                    )
                self.users.advance(user, self.chains, &items[start], stop - start, times[start])
                start, at = stop, at + 1
                if opens[stop] == 2:
                    self.forecaster.describe(&inputs[at, 0], user, NAN)
                    self.users.begin(user, self.chains)
                    at += 1
        return np.asarray(inputs), np.asarray(logits)[..., FIRST_WORD:]
