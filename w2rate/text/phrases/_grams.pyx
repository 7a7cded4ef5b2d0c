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
    LOOKAHEAD = 16  # Runs whose slots are fetched from memory together.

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


cdef inline uint64_t hash_of(const Gram* gram) noexcept nogil:
    return mix(pair(gram, 0) * 0x9E3779B97F4A7C15ULL + pair(gram, 2) * 0xC2B2AE3D27D4EB4FULL)


@cython.final
cdef class Grams:
    """A positive value for each of up to `room` runs. Threads may share it if none writes."""

    cdef object memory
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
        return self.slot(&gram, self.home(hash_of(&gram))).value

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
        cdef const Gram* gram
        cdef Py_ssize_t i
        for i in range(grams.shape[0]):
            gram = <const Gram*>&grams[i, 0]
            table.add(gram, table.home(hash_of(gram)), values[i])
        return table

    def get(self, const int32_t[:, ::1] grams):
        """The value of each run, or 0. They may be padded or not."""
        if grams.shape[1] > WIDTH:
            raise ValueError(f"a run has at most {WIDTH} words")
        result = np.zeros(grams.shape[0], np.int32)
        cdef int32_t[::1] values = result
        cdef Py_ssize_t i
        for i in range(grams.shape[0]):
            values[i] = self.value(&grams[i, 0], grams.shape[1])
        return result

    def items(self, int32_t least):
        """The padded runs whose values reach `least`, and those values."""
        rows = self.memory[self.memory[:, WIDTH] >= max(least, 1)]
        return np.ascontiguousarray(rows[:, :WIDTH]), np.ascontiguousarray(rows[:, WIDTH])

    def count(self, const int32_t[::1] words, int length, Grams shorter, uint64_t low,
              uint64_t high):
        """Count the runs of `length` words whose hashes, of 32 bits, lie from `low` up to `high`.

        `shorter`, if given, must hold a run without its first word, and without its last.
        Returns False as soon as there is no room.
        """
        if not 2 <= length <= WIDTH:
            raise ValueError(f"a run has 2 to {WIDTH} words")
        cdef Gram waiting[LOOKAHEAD]
        cdef uint64_t places[LOOKAHEAD]
        cdef uint64_t hash
        cdef Py_ssize_t end, run = 0, last = words.shape[0] - 1
        cdef const int32_t* start
        cdef int i, queued = 0
        cdef bint filtered = shorter is not None, fits = True
        with nogil:
            for end in range(last + 1):
                run = run + 1 if words[end] >= 0 else 0
                if run >= length:
                    start = &words[end + 1 - length]
                    waiting[queued] = gram_at(start, length)
                    hash = hash_of(&waiting[queued])
                    if low <= hash >> 32 < high and (
                        not filtered
                        or shorter.value(start, length - 1) and shorter.value(start + 1, length - 1)
                    ):
                        places[queued] = self.home(hash)
                        prefetch(&self.slots[places[queued]])
                        queued += 1
                if queued == LOOKAHEAD or end == last:
                    for i in range(queued):
                        fits &= self.add(&waiting[i], places[i], 1)
                    queued = 0
                    if not fits:
                        break
        return fits

    def join(self, const int32_t[::1] words, const uint8_t[::1] lengths,
             const int32_t[::1] weights, const float[::1] apart=None, uint64_t place=0):
        """The words, with runs replaced by their values less 1, which are numbers of phrases.

        Of runs that overlap, those are taken whose `weights` add up to the most. Bit n of a word's
        `lengths` is set if a run of n words begins with it. A phrase stays `apart` by that chance,
        which is drawn by where it stands in its corpus: `words` begin at `place`.
        """
        cdef Py_ssize_t size = words.shape[0], at, kept = 0
        if apart is not None and apart.shape[0] < weights.shape[0]:
            raise ValueError("need a chance for each weight")
        result = np.empty(size, np.int32)
        cdef int32_t[::1] chosen = result
        cdef uint8_t[::1] steps = np.empty(size, np.uint8)
        cdef int64_t best[8]  # The most weight from each of the next few places on.
        cdef int64_t most
        cdef int32_t phrase
        cdef int length, step
        cdef bint draws = apart is not None
        with nogil:
            best[size & 7] = 0
            for at in range(size - 1, -1, -1):
                most, chosen[at], steps[at] = best[at + 1 & 7], words[at], 1
                if 0 <= words[at] < lengths.shape[0] and lengths[words[at]]:
                    for length in range(2, min(WIDTH, size - at) + 1):
                        if words[at + length - 1] < 0:
                            break
                        if lengths[words[at]] >> length & 1:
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
