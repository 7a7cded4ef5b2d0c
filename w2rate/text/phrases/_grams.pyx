"""A table of runs of two to four words, which counts them and finds them without the GIL.

A word is a number from 0. A negative number is in no run, and pads a short one to LONGEST.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil


cdef enum:
    WIDTH = 4
    LOOKAHEAD = 16  # Runs whose slots are on their way from memory.
    STRETCH = 1024  # Places that are sifted before any is counted.
    HELD = 1  # The sieve's bit for a whole run. Bit n is for the first two words of a run of n.

LONGEST = WIDTH

cdef struct Gram:
    int32_t words[WIDTH]

cdef struct Slot:
    Gram gram
    int32_t value  # 0 if the slot is free.


cdef inline Gram gram_at(const int32_t* words, int length) noexcept nogil:
    cdef Gram gram
    cdef int i
    for i in range(WIDTH):
        gram.words[i] = words[i] if i < length else -1
    return gram


cdef inline uint64_t mix(uint64_t value) noexcept nogil:
    value = (value ^ value >> 32) * 0xD6E8FEB86659FD93ULL
    return value ^ value >> 32


cdef inline uint64_t pair(const Gram* gram, int at) noexcept nogil:
    return <uint64_t><uint32_t>gram.words[at] << 32 | <uint32_t>gram.words[at + 1]


cdef inline uint64_t hash_of(const int32_t* words, int length) noexcept nogil:
    cdef uint64_t value = 0
    cdef int i
    for i in range(length):
        value = (value + <uint32_t>words[i] + 1) * 0x9E3779B97F4A7C15ULL
    return mix(value)


cdef inline int length_of(const int32_t* words, int most) noexcept nogil:
    """Without the padding."""
    cdef int length = 0
    while length < most and words[length] >= 0:
        length += 1
    return length


def looked_up(const int32_t[::1] ids, const int32_t[::1] numbers):
    """`numbers[ids + 1]`, which must be within bounds."""
    result = np.empty(ids.shape[0], np.int32)
    cdef int32_t[::1] words = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(ids.shape[0]):
            words[i] = numbers[ids[i] + 1]
    return result


@cython.final
cdef class Grams:
    """A positive value for each of up to `room` runs. Threads may share it if none writes.

    One that is made by `of` also has a sieve: a byte for each hash, which is small enough to stay
    in cache, and rules out most of the runs that the table lacks.
    """

    cdef object memory
    cdef uint8_t[::1] sieve
    cdef uint64_t sieve_mask
    cdef Slot* slots
    cdef uint64_t size
    cdef Py_ssize_t held, room

    def __cinit__(self, Py_ssize_t room):
        if not 0 <= room < 2**31:
            raise ValueError(f"a table cannot have room for {room} runs")
        self.room, self.size = room, room + room // 2 + 2
        self.memory = np.zeros((self.size, WIDTH + 1), np.int32)
        cdef int32_t[:, ::1] view = self.memory
        self.slots = <Slot*>&view[0, 0]

    cdef inline uint64_t home(self, uint64_t hash) noexcept nogil:
        """From the hash's low half. Its high half chooses the part that a thread counts."""
        return <uint32_t>hash * self.size >> 32

    cdef inline Slot* slot(self, const Gram* gram, uint64_t place) noexcept nogil:
        """The run's own, or the free one where it belongs."""
        cdef Slot* slot = &self.slots[place]
        while slot.value and (
            pair(&slot.gram, 0) != pair(gram, 0) or pair(&slot.gram, 2) != pair(gram, 2)
        ):
            place = place + 1 if place + 1 < self.size else 0
            slot = &self.slots[place]
        return slot

    cdef inline int32_t value(self, const int32_t* words, int length) noexcept nogil:
        cdef Gram gram = gram_at(words, length)
        return self.slot(&gram, self.home(hash_of(words, length))).value

    cdef inline bint add(self, const Gram* gram, uint64_t place, int32_t amount) noexcept nogil:
        """False if there is no room."""
        cdef Slot* slot = self.slot(gram, place)
        if not slot.value:
            if self.held == self.room:
                return False
            slot.gram = gram[0]
            self.held += 1
        slot.value = min(<int64_t>slot.value + amount, INT32_MAX)
        return True

    @staticmethod
    def of(const int32_t[:, ::1] grams, const int32_t[::1] values):
        """Padded runs, with their values. Those of equal runs are added up."""
        if grams.shape[1] != WIDTH or grams.shape[0] != values.shape[0]:
            raise ValueError("need a value for each padded run")
        if values.shape[0] and np.min(values) < 1:
            raise ValueError("the values must be positive")
        cdef Grams table = Grams(2 * grams.shape[0])  # so that a search for what it lacks is short
        table.sieve_mask = (8 << int(max(grams.shape[0], 30_000)).bit_length()) - 1
        table.sieve = np.zeros(table.sieve_mask + 1, np.uint8)
        cdef Gram gram
        cdef Py_ssize_t i
        cdef int length
        for i in range(grams.shape[0]):
            length = length_of(&grams[i, 0], WIDTH)
            gram = gram_at(&grams[i, 0], length)
            table.add(&gram, table.home(hash_of(gram.words, length)), values[i])
            table.sieve[hash_of(gram.words, length) & table.sieve_mask] |= HELD
            table.sieve[hash_of(gram.words, 2) & table.sieve_mask] |= 1 << length
        return table

    cdef int require_sieve(self) except -1:
        if not self.sieve_mask:
            raise ValueError("need a table that was made by Grams.of")
        return 0

    def get(self, const int32_t[:, ::1] grams):
        """The value of each run, or 0. They may be padded or not."""
        if grams.shape[1] > WIDTH:
            raise ValueError(f"a run has at most {WIDTH} words")
        result = np.zeros(grams.shape[0], np.int32)
        cdef int32_t[::1] values = result
        cdef Py_ssize_t i
        for i in range(grams.shape[0]):
            values[i] = self.value(&grams[i, 0], length_of(&grams[i, 0], grams.shape[1]))
        return result

    def items(self, int32_t least):
        """The padded runs whose values reach `least`, and those values."""
        rows = np.empty((self.held + 1, WIDTH + 1), np.int32)
        cdef int32_t[:, ::1] view = rows
        cdef Slot* kept = <Slot*>&view[0, 0]
        cdef uint64_t place, count = 0
        least = max(least, 1)
        with nogil:
            for place in range(self.size):
                if self.slots[place].value >= least:
                    kept[count] = self.slots[place]
                    count += 1
        return rows[:count, :WIDTH].copy(), rows[:count, WIDTH].copy()

    cdef inline int sift(self, const int32_t* words, int count, int length, Grams shorter,
                         uint64_t low, uint64_t high, int* starts, uint64_t* places) noexcept nogil:
        """Those of `count` runs that are to be counted. Nothing here could be predicted, so nothing
        branches."""
        cdef int at, i, signs, found = 0, held = HELD, next_held = HELD
        cdef uint64_t hash, mask = shorter.sieve_mask if length > 2 else 0
        cdef const uint8_t* sieve = &shorter.sieve[0] if length > 2 else NULL
        if length > 2:
            next_held = sieve[hash_of(words, length - 1) & mask]
        for at in range(count):
            if length > 2:
                held, next_held = next_held, sieve[hash_of(words + at + 1, length - 1) & mask]
            signs = 0
            for i in range(length):
                signs |= words[at + i]
            hash = hash_of(words + at, length)
            starts[found], places[found] = at, self.home(hash)
            found += (signs >= 0) & ((hash >> 32) - low < high - low) & held & next_held
        return found

    def count(self, const int32_t[::1] words, int length, Grams shorter, uint64_t low,
              uint64_t high):
        """Count the runs of `length` words whose hashes, of 32 bits, lie from `low` up to `high`.

        Past two words, `shorter` is needed. Most of the runs are passed over that it lacks without
        their first word, or without their last. Returns False as soon as there is no room.
        """
        if not 2 <= length <= WIDTH or length > 2 and shorter is None:
            raise ValueError(f"a run has 2 to {WIDTH} words, and past 2 the shorter are needed")
        if length > 2:
            shorter.require_sieve()
        cdef int starts[STRETCH]
        cdef uint64_t places[STRETCH]
        cdef Py_ssize_t first = 0, runs = words.shape[0] - length + 1
        cdef const int32_t* some
        cdef int i, count
        cdef Gram gram
        cdef bint fits = True
        with nogil:
            while fits and first < runs:
                some, count = &words[first], min(STRETCH, runs - first)
                first += count
                if length == 2:  # Each length gets its own loop.
                    count = self.sift(some, count, 2, shorter, low, high, starts, places)
                elif length == 3:
                    count = self.sift(some, count, 3, shorter, low, high, starts, places)
                else:
                    count = self.sift(some, count, 4, shorter, low, high, starts, places)
                for i in range(-LOOKAHEAD, count):
                    if i + LOOKAHEAD < count:
                        prefetch(&self.slots[places[i + LOOKAHEAD]])
                        prefetch(&self.slots[places[i + LOOKAHEAD] + 2])
                    if i >= 0:
                        gram = gram_at(some + starts[i], length)
                        fits &= self.add(&gram, places[i], 1)
        return fits

    def join(self, const int32_t[::1] words, const int32_t[::1] weights,
             const float[::1] apart=None, uint64_t place=0):
        """The words, with runs replaced by their values less 1, which are numbers of phrases.

        Of runs that overlap, those are taken whose `weights` add up to the most. A phrase stays
        `apart` by that chance, which is drawn by its place in its corpus: `words` begin at `place`.
        """
        cdef Py_ssize_t size = words.shape[0], at, kept = 0
        self.require_sieve()
        if apart is not None and apart.shape[0] < weights.shape[0]:
            raise ValueError("need a chance for each weight")
        result = np.empty(size, np.int32)
        cdef int32_t[::1] chosen = result
        cdef uint8_t[::1] steps = np.empty(size, np.uint8)
        cdef int64_t best[8]  # The most weight from each of the next few places on.
        cdef int64_t most
        cdef int32_t phrase
        cdef int length, lengths, step
        cdef const uint8_t* sieve = &self.sieve[0]
        cdef uint64_t mask = self.sieve_mask
        cdef bint draws = apart is not None
        with nogil:
            best[size & 7] = 0
            for at in range(size - 1, -1, -1):
                most, chosen[at], steps[at] = best[at + 1 & 7], words[at], 1
                lengths = sieve[hash_of(&words[at], 2) & mask] if at + 1 < size else 0
                if lengths > HELD:
                    for length in range(2, length_of(&words[at], min(WIDTH, size - at)) + 1):
                        if lengths >> length & 1:
                            phrase = self.value(&words[at], length) - 1
                            if 0 <= phrase < weights.shape[0] and (
                                weights[phrase] + best[at + length & 7] >= most
                            ):
                                most = weights[phrase] + best[at + length & 7]
                                chosen[at], steps[at] = phrase, length
                best[at & 7] = most
            at = 0
            while at < size:
                step = steps[at]
                if draws and step > 1 and (
                    mix(mix(place + at + 1) + 1) >> 40 < apart[chosen[at]] * (1 << 24)
                ):
                    for length in range(step):
                        chosen[kept + length] = words[at + length]
                    kept += step
                else:
                    chosen[kept] = chosen[at]
                    kept += 1
                at += step
        return result[:kept]
