"""Each user's state. A basket stays open until a later event, so its items may come one by one."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memmove, memset

from ...kernels._kernels cimport ROW_FLOATS, Arena, enter_fast_floats, leave_fast_floats
from ...kernels._sequences cimport BOUNDARY, FIRST_WORD, Step
from ._chains cimport EVER, MOST_OWN, Chains, remember

import numpy as np

SUMMARY_NUMBERS = sizeof(Summary) // 8


cdef void* resized(void* block, size_t size) except NULL nogil:
    block = realloc(block, max(size, 1))
    if not block:
        with gil:
            raise MemoryError
    return block


cdef int extend(Ids* ids, const int* more, int count) except -1 nogil:
    if ids.count + count > ids.room:
        ids.at = <int*>resized(ids.at, <size_t>8 * (ids.count + count))
        ids.room = 2 * (ids.count + count)
    if count:
        memcpy(ids.at + ids.count, more, <size_t>4 * count)
    ids.count += count
    return 0


cdef int reserve_own(User* user, int count) except -1 nogil:
    if min(count, MOST_OWN) > user.own_room:
        count = min(max(count, user.own_room + user.own_room // 4), MOST_OWN)
        user.own.items = <int*>resized(user.own.items, 4 * count)
        user.own.counts = <float*>resized(user.own.counts, 4 * ROW_FLOATS * count)
        user.own_room = count
    return 0


cdef void release(User* user) noexcept:
    free(user.state)
    free(user.own.items)
    free(user.own.counts)
    free(user.open.at)
    free(user.older.at)
    memset(user, 0, sizeof(User))


cdef list listed(const int* ids, int count):
    return [ids[k] for k in range(count)]


cdef int drop_repeats(Ids* ids) except -1 with gil:
    """It leaves room for as many again, so that it is seldom needed."""
    cdef const int[::1] distinct = np.array(sorted(set(listed(ids.at, ids.count))), np.intc)
    ids.count = ids.room = 0
    return extend(ids, &distinct[0], distinct.shape[0])


@cython.final
cdef class Users:
    """Users by place. It trusts the places and items that it is given."""

    def __init__(self, int width):
        self.arena, self.width = Arena(), width
        self.fades = <float*>self.arena.take(4 * (width + ROW_FLOATS))
        self.step = <float*>self.arena.take(8 * width)
        self.states = <float*>self.arena.take(8 * width)
        self.view.state = <float*>resized(NULL, 4 * width)
        reserve_own(&self.view, MOST_OWN)

    def __dealloc__(self):
        for k in range(self.room):
            release(&self.users[k])
        release(&self.view)
        free(self.users)

    def reserve(self, int count):
        """Make the places below `count` usable."""
        if count > self.room:
            count = max(count, self.room + self.room // 2)
            self.users = <User*>resized(self.users, count * sizeof(User))
            memset(self.users + self.room, 0, (count - self.room) * sizeof(User))
            self.room = count

    def forget(self, int place):
        release(&self.users[place])
        self.view.own.count = 0
        memset(&self.view.summary, 0, sizeof(Summary))

    def latest(self, int place):
        """The time of a user's last event."""
        return self.users[place].summary.latest if self.users[place].state else -INFINITY

    def closed_baskets(self, int place):
        return self.users[place].summary.baskets

    def totals(self, places, int kinds):
        """How often each user has had each of the first `kinds` items."""
        cdef float[:, ::1] totals = np.zeros((len(places), FIRST_WORD + kinds), np.float32)
        cdef User* user
        cdef int k, at
        for at in range(len(places) if kinds else 0):
            user = &self.users[<int>places[at]]
            for k in range(user.own.count):
                if user.own.items[k] < totals.shape[1]:
                    totals[at, user.own.items[k]] = user.own.counts[k * ROW_FLOATS + EVER]
            for k in range(user.open.count):
                if user.open.at[k] < totals.shape[1]:
                    totals[at, user.open.at[k]] += 1
        return np.asarray(totals)[:, FIRST_WORD:]

    def seen(self, int place):
        cdef User* user = &self.users[place]
        return (
            listed(user.own.items, user.own.count)
            + listed(user.open.at, user.open.count)
            + listed(user.older.at, user.older.count)
        )

    def arrays(self, places):
        """The fields of `SavedUsers`."""
        cdef double[:, ::1] summaries = np.empty((len(places), SUMMARY_NUMBERS))
        cdef float[:, ::1] states = np.empty((len(places), self.width), np.float32)
        cdef int[:, ::1] lengths = np.empty((len(places), 3), np.int32)
        cdef User* user
        cdef int64_t k, at = 0, counted = 0
        for k, place in enumerate(places):
            user = &self.users[<int>place]
            memcpy(&summaries[k, 0], &user.summary, sizeof(Summary))
            memcpy(&states[k, 0], user.state, 4 * self.width)
            lengths[k, 0], lengths[k, 1] = user.own.count, user.open.count
            lengths[k, 2] = user.older.count
        sums = np.sum(lengths, axis=0)
        cdef int[::1] items = np.empty(sums.sum(), np.int32)
        cdef float[:, ::1] counts = np.empty((sums[0], ROW_FLOATS), np.float32)
        for place in places:
            user = &self.users[<int>place]
            for item in self.seen(place):
                items[at] = item
                at += 1
            if user.own.count:
                memcpy(&counts[counted, 0], user.own.counts, 4 * ROW_FLOATS * user.own.count)
                counted += user.own.count
        return list(map(np.asarray, [summaries, states, lengths, items, counts]))

    def restore(self, saved):
        """Put checked `SavedUsers` in the first places."""
        cdef const double[:, ::1] summaries = saved.summaries
        cdef const float[:, ::1] states = saved.states, counts = saved.counts
        cdef const int[:, ::1] lengths = saved.lengths
        cdef const int[::1] items = np.append(saved.items, np.int32(0))
        cdef User* user
        cdef int64_t k, at = 0, counted = 0
        self.reserve(summaries.shape[0])
        for k in range(summaries.shape[0]):
            user = &self.users[k]
            memcpy(&user.summary, &summaries[k, 0], sizeof(Summary))
            user.state = <float*>resized(NULL, 4 * self.width)
            memcpy(user.state, &states[k, 0], 4 * self.width)
            if lengths[k, 0]:
                reserve_own(user, lengths[k, 0])
                user.own.count = lengths[k, 0]
                memcpy(user.own.items, &items[at], 4 * user.own.count)
                memcpy(user.own.counts, &counts[counted, 0], 4 * ROW_FLOATS * user.own.count)
                at, counted = at + user.own.count, counted + user.own.count
            extend(&user.open, &items[at], lengths[k, 1])
            extend(&user.older, &items[at + lengths[k, 1]], lengths[k, 2])
            at += lengths[k, 1] + lengths[k, 2]

    cdef void begin(self, User* user, Chains chains) noexcept nogil:
        memset(&user.summary, 0, sizeof(Summary))
        memcpy(user.state, chains.scanner.chains + (2 * BOUNDARY + 1) * self.width, 4 * self.width)
        user.own.count = user.older.count = 0

    cdef int advance(
        self, User* user, Chains chains, const int* items, int count, double time
    ) except -1 nogil:
        """Take a whole basket."""
        cdef Summary* summary = &user.summary
        cdef Step step = Step(self.step, NULL)
        cdef int k, dropped
        reserve_own(user, user.own.count + count)
        cdef unsigned float_mode = enter_fast_floats()
        if not summary.baskets:
            summary.first = summary.last = time
        summary.gap, summary.last = time - summary.last, time
        summary.baskets, summary.last_size = summary.baskets + 1, count
        for k in range(min(count, RECENT)):
            summary.sizes[k] = count
        chains.fade(self.fades, summary.gap)
        chains.mix(self.step, items, count, self.fades)
        memcpy(self.states, user.state, 4 * self.width)
        chains.kernels.sequences.scan(self.states, &step, 1, chains.size)
        memcpy(user.state, self.states + self.width, 4 * self.width)
        chains.age(&user.own, self.fades)
        leave_fast_floats(float_mode)
        for k in range(count):
            dropped = remember(&user.own, items[k], chains.most_own)
            if dropped >= 0:
                if user.older.count == user.older.room >= MOST_OWN:
                    drop_repeats(&user.older)
                extend(&user.older, &dropped, 1)
        return 0

    cdef User* ready_for(self, int place, Chains chains, double time, bint ordered) except NULL:
        """The user, with every basket closed that an event at `time` does not join."""
        cdef User* user = &self.users[place]
        if not user.state:
            user.state = <float*>resized(NULL, 4 * self.width)
            self.begin(user, chains)
        if user.open.count and (ordered or time > user.summary.latest):
            self.advance(user, chains, user.open.at, user.open.count, user.summary.latest)
            user.open.count = 0
        return user

    cdef int add(self, User* user, int item, double time) except -1:
        cdef Summary* summary = &user.summary
        extend(&user.open, &item, 1)
        memmove(summary.items + 1, summary.items, 8 * (RECENT - 1))
        memmove(summary.times + 1, summary.times, 8 * (RECENT - 1))
        memmove(summary.sizes + 1, summary.sizes, 8 * (RECENT - 1))
        summary.items[0], summary.times[0], summary.latest = item, time, time
        summary.recents = min(summary.recents + 1, RECENT)
        return 0

    cdef User* closed(self, int place, Chains chains) except NULL:
        """A copy of a user, with the open basket closed, which lasts until the next call. The
        place -1 gives one with no events."""
        cdef User* view = &self.view
        self.begin(view, chains)
        if place < 0 or not self.users[place].state:
            return view
        cdef User* user = &self.users[place]
        view.summary, view.own.count = user.summary, user.own.count
        memcpy(view.state, user.state, 4 * self.width)
        if user.own.count:
            memcpy(view.own.items, user.own.items, 4 * user.own.count)
            memcpy(view.own.counts, user.own.counts, 4 * ROW_FLOATS * user.own.count)
        if user.open.count:
            self.advance(view, chains, user.open.at, user.open.count, user.summary.latest)
        return view
