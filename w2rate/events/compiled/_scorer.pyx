"""Scores for a tracked user: the chance of every item, and the surprise of one.

It holds scratch, so the tracker calls it under its lock. A time of NaN is one that is not known.
"""

cimport cython
from libc.math cimport NAN, exp, exp2, fmax, isnan, log, sqrt
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from ...kernels._kernels cimport (
    FIRST_WORD,
    ROW_FLOATS,
    TILE_ROWS,
    Arena,
    Kernels,
    Own,
    Strided,
    enter_fast_floats,
    leave_fast_floats,
    padded,
)
from ...sequences._best cimport find_best
from ._chains cimport GATE, MOST_OWN, Chains
from ._forecast cimport Forecaster
from ._live cimport POOL, TRENDS, Live, Row
from ._users cimport RECENT, User, Users

import numpy as np


cdef enum:
    CANDIDATES = 128  # for the ranker: so many by the chains, and the rest by the pairs
    BY_CHAINS = 80
    LOGGED = 24  # features of each, which are followed by the user's own counts of it
    FEATURES = LOGGED + ROW_FLOATS
    LINKS = 8  # sums for an item over the rows of the user's last items, of which 7 are used
    TERMS = 16  # an item's words: their numbers, then their weights

CANDIDATE_COUNT, FEATURE_COUNT = CANDIDATES, FEATURES
cdef float MOST_SURPRISE = 30  # that of a kind of event which the model has never seen
cdef float AGEING = 0.6  # each of the last items weighs this much of the one after it
cdef float SHRINK = 10  # a row of pairs is divided by its total plus this
cdef float[7] LINK_FLOORS = [0.03, 0.003, 3e-4, 1e-4, 0.003, 0.003, 1]  # before the logarithm


@cython.final
cdef class Scorer:
    """It trusts shapes and indices. `weights` may have spare rows, past those that `live` has."""

    cdef Arena arena
    cdef const Kernels* kernels
    cdef Chains chains
    cdef Forecaster forecaster
    cdef Users users
    cdef Live live
    cdef bint ordered, is_timed
    cdef int known  # the rows from here on are of items that the model has not learned
    cdef double counted_until, time_scale, usual_gap
    cdef float* ranker_first
    cdef float* ranker_second
    cdef const float* ranges
    cdef int ranker_size

    cdef float** targets
    cdef float** some_targets
    cdef float* context
    cdef float* fades
    cdef float* own_logits
    cdef float* own_features
    cdef float[::1] chances
    cdef float* popularity
    cdef float* nearness  # what picks the candidates of the pairs
    cdef float* links
    cdef const uint16_t* terms
    cdef float* liked  # each word's weight in the user's last items, and in the very last
    cdef int* touched
    cdef int* places  # 1 + an item's place among the user's own, then among the candidates
    cdef int[::1] candidates
    cdef int candidate_count
    cdef float[:, ::1] features
    cdef float* hidden
    cdef int muted  # an item whose pairs `explain` leaves out

    def __init__(self, state, weights, Users users, Live live):
        cdef Arena arena = Arena()
        cdef size_t k, room = padded(len(weights.targets))
        constants, ranker = state.constants, state.ranker
        self.arena, self.users, self.live = arena, users, live
        self.chains = Chains(weights, constants)
        self.kernels, self.forecaster = self.chains.kernels, Forecaster(self.chains, state.timing)
        self.ordered, self.is_timed = constants.ordered, constants.clock != "rows"
        self.known = min(len(state.weights.targets), live.count)
        self.counted_until, self.time_scale = state.until, constants.shortest or 1
        self.usual_gap = sqrt(constants.shortest * constants.longest) or 1
        self.targets = <float**>arena.take(sizeof(float*) * room)
        for k in range(len(weights.targets)):
            self.targets[k] = self.chains.scanner.targets + k * self.chains.width
        self.some_targets = <float**>arena.take(sizeof(float*) * (MOST_OWN + POOL + 1))
        self.context = <float*>arena.take(4 * self.chains.width)
        self.fades = <float*>arena.take(4 * (self.chains.width + ROW_FLOATS))
        self.own_logits = <float*>arena.take(4 * padded(MOST_OWN + POOL + 1))
        self.own_features = <float*>arena.take(4 * MOST_OWN * ROW_FLOATS)
        self.chances, self.popularity = np.zeros(room, np.float32), <float*>arena.take(4 * room)
        self.nearness = <float*>arena.take(4 * (room + ROW_FLOATS))
        self.links = <float*>arena.take(4 * LINKS * room)
        self.terms = <uint16_t*>arena.hold(weights.terms, np.uint16)
        self.liked = <float*>arena.take(8 << 16)
        self.touched, self.places = <int*>arena.take(4 * room), <int*>arena.take(4 * room)
        self.candidates = np.zeros(2 * CANDIDATES, np.intc)
        self.features = np.zeros((CANDIDATES, FEATURES), np.float32)
        if ranker:
            self.ranker_first = <float*>arena.hold(ranker.network.first, np.float32)
            self.ranker_second = <float*>arena.hold(ranker.network.second, np.float32)
            self.ranges = <float*>arena.hold(ranker.ranges, np.float32)
            self.ranker_size = ranker.network.first.shape[1]
            self.hidden = <float*>arena.take(4 * (CANDIDATES + TILE_ROWS) * self.ranker_size)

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
        if not FIRST_WORD <= item < self.known:
            return MOST_SURPRISE
        return min(-log(self.chances[item]), MOST_SURPRISE)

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
        self.kernels.dots(odds, self.context, self.some_targets, count, self.chains.width)
        self.add_habits(odds, user, NAN)
        for k in range(count, padded(count)):
            odds[k] = -1e30
        self.kernels.exponentiate(odds, odds, 1, padded(count), &top)
        for k in range(own.count + 1, count):
            total += odds[k] / POOL
        for k in range(own.count):
            total += odds[k]
            self.places[own.items[k]] = 0
        wanted = odds[at] if at >= 0 else odds[own.count] * self.live.popularity(item)
        return -log(wanted / (total + (wanted if at < 0 else 0)))

    # The chains' chances

    cdef void set_context(self, const User* user, double time) noexcept:
        self.chains.fade(self.fades, time - user.summary.last if user.summary.baskets else 0)
        self.chains.context(self.context, user.state, self.fades, self.chains.ones, time)

    cdef void add_habits(self, float* logits, const User* user, double time) noexcept:
        """To the chains' logits of the user's own items."""
        cdef int k
        for k in range(user.own.count):
            logits[k] *= self.chains.shared_habits[GATE]
        self.kernels.score_habits(
            logits, self.own_features, &user.own, self.fades + self.chains.width,
            self.chains.shared_habits + (ROW_FLOATS if isnan(time) else 0), self.chains.habits,
        )

    cdef void chain_logits(self, float* logits, int count, const User* user, double time) noexcept:
        cdef int k
        self.set_context(user, time)
        self.kernels.dots(logits, self.context, self.targets, count, self.chains.width)
        for k in range(user.own.count):
            self.own_logits[k] = logits[user.own.items[k]] if user.own.items[k] < count else 0
        self.add_habits(self.own_logits, user, time)
        for k in range(user.own.count):
            if user.own.items[k] < count:
                logits[user.own.items[k]] = self.own_logits[k]

    cdef void first_chances(self, const User* user, double time) noexcept:
        """Of every item, before the ranker."""
        cdef float* chances = &self.chances[0]
        cdef const float* extra
        cdef int k, count = self.live.count
        cdef float top
        self.chain_logits(chances, count, user, time)
        if self.chains.kinds and self.forecaster.is_fitted:
            extra = self.forecaster.forecast(user, time)
            for k in range(self.chains.kinds):
                chances[FIRST_WORD + k] += extra[k]
        for k in range(count, padded(count)):
            chances[k] = -1e30
        chances[0] = chances[1] = -1e30
        self.kernels.exponentiate(chances, chances, 1, padded(count), &top)
        if not self.chains.kinds:
            self.live.popularities(self.popularity)
            for k in range(user.own.count):
                self.popularity[user.own.items[k]] = 1
            for k in range(count):
                chances[k] *= self.popularity[k]
        elif count > self.known:  # a new kind has only its trend
            self.normalise()
            for k in range(self.known, count):
                chances[k] = self.live.popularity(k) - self.live.even_share / (count - FIRST_WORD)
        self.normalise()

    cdef void normalise(self) noexcept:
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

    # The ranker

    cdef int follow_pairs(self, const User* user, double now) noexcept:
        """Sum the rows of the user's last items. Returns how many items they touch."""
        cdef float age = 1, fade = 1 / self.live.boosts[TRENDS], plain, faded, fresh, weight
        cdef const Row* row
        cdef float* links
        cdef int k, j, count = 0
        for k in range(<int>user.summary.recents):
            row = &self.live.rows[<int>user.summary.items[k]]
            plain, faded = 1 / (row.totals[0] + SHRINK), 1 / (row.totals[1] * fade + SHRINK)
            fresh = exp2(-fmax(now - user.summary.times[k], 0) / self.usual_gap)
            for j in range(row.count if user.summary.items[k] != self.muted else 0):
                links, weight = self.links + LINKS * <Py_ssize_t>row.items[j], row.weights[2 * j]
                self.touched[count] = row.items[j]
                count += links[0] == 0
                links[0] += age * weight
                links[2] += age * weight * plain
                weight = row.weights[2 * j + 1] * fade
                links[1] += age * weight
                links[3] += age * weight * faded
                links[4] += weight
                links[5] += fresh * weight
                links[6] += 1
            age *= AGEING
        return count

    cdef void like_words(self, const User* user, bint clears) noexcept:
        cdef const uint16_t* terms
        cdef float age = 1.0 / 65535 / 65535
        cdef int k, j
        for k in range(<int>user.summary.recents):
            terms = self.terms + 2 * TERMS * <Py_ssize_t>user.summary.items[k]
            for j in range(TERMS if user.summary.items[k] != self.muted else 0):
                if clears:
                    self.liked[2 * terms[j]] = self.liked[2 * terms[j] + 1] = 0
                else:
                    self.liked[2 * terms[j]] += age * terms[TERMS + j]
                    self.liked[2 * terms[j] + 1] += (k == 0) * age * terms[TERMS + j]
            age *= AGEING

    cdef void choose_candidates(self, int touched) noexcept:
        """An item with no chance is never one."""
        cdef int* found = &self.candidates[CANDIDATES]
        cdef float* nearness = self.nearness
        cdef const float* links
        cdef bint is_free
        cdef int k, item, items = self.live.count - FIRST_WORD
        cdef int wanted = min(CANDIDATES if items <= CANDIDATES else BY_CHAINS, items)
        find_best(&self.chances[0], self.live.count, found, wanted)
        self.candidate_count = 0
        for k in range(wanted):
            self.propose(found[k])
        for k in range(touched):
            item = self.touched[k]
            links = self.links + LINKS * <Py_ssize_t>item
            is_free = self.chances[item] > 0 and not self.places[item]
            nearness[FIRST_WORD + k] = (links[2] + links[3]) * is_free
        memset(nearness + FIRST_WORD + touched, 0, 4 * ROW_FLOATS)
        wanted = min(CANDIDATES - wanted, touched)
        if wanted:
            find_best(nearness, FIRST_WORD + touched, found, wanted)
        for k in range(wanted):
            self.propose(self.touched[found[k] - FIRST_WORD])
        for k in range(self.candidate_count):
            self.places[self.candidates[k]] = 0

    cdef inline void propose(self, int item) noexcept:
        if self.chances[item] > 0 and not self.places[item]:
            self.candidates[self.candidate_count] = item
            self.candidate_count += 1
            self.places[item] = self.candidate_count

    cdef void describe_user(self, float* out, const User* user, double time) noexcept:
        cdef float age = 1
        cdef int k
        out[0], out[1] = 1 + user.summary.baskets, 1 + user.own.count
        out[2], out[3], out[4] = self.in_scale(time - user.summary.last), 1 + isnan(time), 1e-9
        for k in range(<int>user.summary.recents):  # whether the user follows trends
            out[4] += age * self.live.popularity(<int>user.summary.items[k])
            age *= AGEING

    cdef inline float in_scale(self, double gap) noexcept:
        return 1 + min(fmax(gap, 0) / self.time_scale, 1e30)

    cdef void describe_item(self, float* out, int item, double now) noexcept:
        cdef const float* links = self.links + LINKS * <Py_ssize_t>item
        cdef const uint16_t* terms = self.terms + 2 * TERMS * <Py_ssize_t>item
        cdef float alike = 0.1, like_last = 0.1
        cdef int k
        out[0], out[1] = self.chances[item] + 1e-12, self.live.popularity(item)
        for k in range(7):
            out[2 + k] = LINK_FLOORS[k] + links[k]
        for k in range(TRENDS):
            out[9 + k] = 0.3 + self.live.trends[k, item] / self.live.boosts[k]
        for k in range(TERMS if terms[TERMS] else 0):
            alike += self.liked[2 * terms[k]] * terms[TERMS + k]
            like_last += self.liked[2 * terms[k] + 1] * terms[TERMS + k]
        out[14], out[15] = alike, like_last
        for k in range(2):
            out[16 + k] = self.in_scale(now - self.live.times[item, k])

    cdef void describe_candidates(self, const User* user, double time) noexcept:
        cdef double now = self.live.now if isnan(time) else time
        cdef int k, own, touched = self.follow_pairs(user, now)
        cdef float common[5]
        cdef float* row
        self.choose_candidates(touched)
        self.describe_user(common, user, time)
        self.like_words(user, False)
        for k in range(user.own.count):
            self.places[user.own.items[k]] = k + 1
        for k in range(self.candidate_count):
            row = &self.features[k, 0]
            self.describe_item(row + 1, self.candidates[k], now)
            memcpy(row + LOGGED - 5, common, sizeof(common))
        self.kernels.logarithms(&self.features[0, 0], CANDIDATES * FEATURES)
        for k in range(self.candidate_count):
            row, own = &self.features[k, 0], self.places[self.candidates[k]] - 1
            row[0] = 1
            if own < 0:
                memset(row + LOGGED, 0, 4 * ROW_FLOATS)
            else:
                memcpy(row + LOGGED, self.own_features + own * ROW_FLOATS, 4 * ROW_FLOATS)
        self.like_words(user, True)
        for k in range(user.own.count):
            self.places[user.own.items[k]] = 0
        for k in range(touched):
            memset(self.links + LINKS * <Py_ssize_t>self.touched[k], 0, 4 * LINKS)

    cdef void rerank(self) noexcept:
        """The ranker's answer multiplies a candidate's odds."""
        cdef Py_ssize_t k, j, size = self.ranker_size
        cdef const float* ranges = self.ranges
        cdef float* row
        cdef float gain
        cdef float* hidden = self.hidden
        for k in range(self.candidate_count):
            row = &self.features[k, 0]
            for j in range(FEATURES):
                row[j] = min(max(row[j], ranges[j]), ranges[FEATURES + j])
        self.kernels.multiply(
            hidden, Strided(&self.features[0, 0], FEATURES, 1), self.ranker_first,
            self.candidate_count, FEATURES, size,
        )
        for k in range(self.candidate_count * size):
            hidden[k] = max(hidden[k], 0)
        for k in range(self.candidate_count):
            self.kernels.dots(&gain, hidden + k * size, &self.ranker_second, 1, size)
            gain += self.ranker_second[size]
            self.chances[self.candidates[k]] *= exp(min(max(gain, -30), 30))
        self.normalise()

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
            if self.ranker_size and user.summary.baskets:
                self.describe_candidates(user, time)
                self.rerank()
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
            find_best(&self.chances[0], self.live.count, self.touched, topn)
        return [
            (ids[self.touched[k]], min(self.chances[self.touched[k]], 1))
            for k in range(topn)
            if self.chances[self.touched[k]] > 0
        ]

    def example(self, int place, double time):
        """What the ranker would be given: the candidates, their chances and their features."""
        cdef User* user = self.users.closed(place, self.chains)
        self.first_chances(user, time)
        self.describe_candidates(user, time)
        candidates = np.asarray(self.candidates)[: self.candidate_count]
        chances, features = np.asarray(self.chances), np.asarray(self.features)
        return candidates, chances[candidates], features[: self.candidate_count]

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
        real, self.muted = trends[:, item].copy(), earlier
        try:
            if trend:
                trends[:, item] = np.median(trends[:, FIRST_WORD : self.live.count], axis=1)
            self.rank_view(user, place >= 0, time, None, None)
        finally:
            trends[:, item], self.muted = real, 0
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
