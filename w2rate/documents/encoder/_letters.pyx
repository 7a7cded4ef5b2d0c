"""The loops over letters that analyser.py and families.py spend their time in."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memmove

import unicodedata

import numpy as np

cdef enum:
    LETTER = 1
    DIGIT = 2
    IN_WORD = 4
    SPACE = 8
    OPENS = 16  # a sign after it belongs to the next word
    OTHER = 32  # leaves its run to the general rules

cdef uint64_t MIXER = 0x9E3779B97F4A7C15ULL
cdef uint8_t[256] kinds = [
    OTHER if code > 126 or c == "`" or not (c.isprintable() or c.isspace())
    else LETTER * c.isalpha() | DIGIT * c.isdigit() | IN_WORD * (c.isalnum() or c == "_")
    | SPACE * c.isspace() | OPENS * (c.isspace() or c in "([{\"'=:,/~<>")
    for code, c in enumerate(map(chr, range(256)))
]


def analyse(str text, general):
    """The tokens, with spaces between them. A run between spaces that is not plain ASCII is given
    to `general`. The others get the same rules here."""
    # The spaces let the rules look to either side.
    cdef bytes data = b" " + text.encode("utf-8", "surrogatepass") + b"   "
    cdef const uint8_t* at = data
    cdef const uint8_t* stop = at + len(data) - 3
    cdef const uint8_t* end
    cdef uint8_t seen
    cdef char* room = <char*>PyMem_Malloc(3 * len(data))
    cdef char* out = room
    if not room:
        raise MemoryError
    parts = []
    try:
        while at < stop:
            end, seen = at, 0
            while not kinds[end[0]] & SPACE:
                seen |= kinds[end[0]]
                end += 1
            if seen & OTHER:
                if out > room:
                    parts.append(room[: out - room - 1].decode("ascii"))
                parts.append(general(PyUnicode_DecodeUTF8(<char*>at, end - at, "surrogatepass")))
                out = room
            else:
                while at < end:
                    at = put_token(at, &out)
            at = end + 1
        if out > room:
            parts.append(room[: out - room - 1].decode("ascii"))
    finally:
        PyMem_Free(room)
    return " ".join(parts)


cdef inline const uint8_t* put_token(const uint8_t* start, char** out) noexcept:
    """Write a code and its parts, a word or one other character. Returns its end."""
    cdef const uint8_t* at = start + sign_before(start)
    cdef char* put = out[0]
    cdef uint8_t seen = 0
    cdef bint has_parts = False
    if not kinds[at[0]] & IN_WORD:
        put[0], put[1] = start[0], c" "
        out[0] += 2
        return start + 1
    memmove(put, start, at - start)
    put += at - start
    while True:
        while kinds[at[0]] & IN_WORD:
            seen |= kinds[at[0]]
            put[0] = at[0] | 32 * (kinds[at[0]] & LETTER)
            put, at = put + 1, at + 1
        if (at[0] == c"-" or at[0] == c"/") and kinds[at[1]] & IN_WORD:
            put[0], put[1], put[2] = c" ", at[0], c" "
            put, at, has_parts = put + 3, at + 1, True
        elif joins(at):
            put[0] = at[0]
            put, at = put + 1, at + 1
        else:
            break
    for _ in range(sign_after(at)):
        put[0] = at[0]
        put, at = put + 1, at + 1
    put[0] = c" "
    put += 1
    cdef Py_ssize_t k, size = at - start
    if has_parts and seen & DIGIT:
        memmove(out[0] + size + 1, out[0], put - out[0])
        for k in range(size):
            out[0][k] = start[k] | 32 * (kinds[start[k]] & LETTER)
        out[0][size] = c" "
        put += size + 1
    out[0] = put
    return at


cdef inline int sign_before(const uint8_t* at) noexcept:
    if at[0] != c"." and at[0] != c"-" or not kinds[(at - 1)[0]] & OPENS:
        return 0
    if at[0] == c".":
        return kinds[at[1]] & (LETTER | DIGIT) != 0
    return 2 if at[1] == c"." and kinds[at[2]] & DIGIT else kinds[at[1]] & DIGIT != 0


cdef inline bint joins(const uint8_t* at) noexcept:
    cdef uint8_t both = kinds[(at - 1)[0]] & kinds[at[1]]
    return both & LETTER != 0 if at[0] == c"'" else both & DIGIT and at[0] in b",.:"


cdef inline int sign_after(const uint8_t* at) noexcept:
    if at[0] == at[1] == c"+" and at[2] != c"+" and not kinds[at[2]] & LETTER:
        return 2
    return at[0] in b"+#" and at[1] not in b"+#" and not kinds[at[1]] & IN_WORD


cpdef Py_ssize_t letter_count(str word):
    """A Korean syllable has two or three."""
    cdef bint is_korean = len(word) and 0xAC00 <= <Py_UCS4>word[0] <= 0xD7A3
    return len(unicodedata.normalize("NFD", word) if is_korean else word)


def slips_between(str first, str second, int most):
    """The fewest that turn one word into the other, or else `most` + 1."""
    return slips_from(first, 0, second, 0, most)


cdef int slips_from(str first, Py_ssize_t a, str second, Py_ssize_t b, int most):
    while a < len(first) and b < len(second) and <Py_UCS4>first[a] == <Py_UCS4>second[b]:
        a, b = a + 1, b + 1
    cdef Py_ssize_t left = len(first) - a, right = len(second) - b
    if not (left and right):
        return min(left + right, most + 1)
    if not most:
        return 1
    cdef int fewest = min(
        slips_from(first, a + 1, second, b + 1, most - 1),
        slips_from(first, a + 1, second, b, most - 1),
        slips_from(first, a, second, b + 1, most - 1),
    )
    if min(left, right) > 1 and first[a] == second[b + 1] and first[a + 1] == second[b]:
        fewest = min(fewest, slips_from(first, a + 2, second, b + 2, most - 1))
    return 1 + fewest


def count_changes(list words, int longest, int shortest_stem, int changing_stem, int most_forms):
    """How often one of these sorted words becomes another if its ending is changed for an earlier
    one, by pair of endings. A stem is all that two words share, and must be over `shortest_stem`
    letters, or `changing_stem` or more if both have an ending."""
    cdef Py_ssize_t count = len(words), first, at, cut, size, a, b
    cdef Py_ssize_t[::1] shared = np.zeros(count + 1, np.intp)  # with the word before
    cdef Py_ssize_t[::1] lengths = np.fromiter(map(len, words), np.intp, count)
    cdef Py_ssize_t[::1] forms = np.zeros(most_forms, np.intp)
    cdef Py_ssize_t[::1] branches = np.zeros(most_forms, np.intp)  # equal if the next letter is
    cdef Py_ssize_t held, branch
    cdef dict uses = {}
    for at in range(1, count):
        shared[at] = shared_start(words[at - 1], words[at])
    for first in range(count):
        for cut in range(shared[first] + 1, shared[first + 1] + 1):
            at, held, branch = first, 0, 0
            while held < most_forms and (at == first or shared[at] >= cut):
                branch += shared[at] == cut
                if lengths[at] - cut <= longest:
                    forms[held], branches[held] = at, branch
                    held += 1
                at += 1
            if not held or branches[0] == branches[held - 1]:
                continue
            size = letter_count((<str>words[first])[:cut])
            if size <= shortest_stem or size < changing_stem and lengths[first] > cut:
                continue
            endings = [(<str>words[forms[a]])[cut:] for a in range(held)]
            for a in range(held if size >= changing_stem else 1):
                for b in range(a + 1, held):
                    if branches[a] != branches[b]:
                        change = endings[b], endings[a]
                        uses[change] = uses.get(change, 0) + 1
    return uses


cdef Py_ssize_t shared_start(str first, str second):
    cdef Py_ssize_t at = 0, most = min(len(first), len(second))
    while at < most and <Py_UCS4>first[at] == <Py_UCS4>second[at]:
        at += 1
    return at


cdef inline uint64_t hashed(str text):
    """That of a word is hashed(stem) * MIXER ** len(ending) + hashed(ending)."""
    cdef uint64_t start = 0
    cdef Py_UCS4 letter
    for letter in text:
        start = (start + <uint64_t>letter) * MIXER
    return start


@cython.final
cdef class Changes:
    """The changes of ending that a word may have."""

    cdef dict spans  # for an ending: where its rules start, stop shrinking a word, and end
    cdef list others
    cdef uint64_t[:, ::1] rules  # a rank, the shortest stem, and the two terms of a hash
    cdef uint8_t[::1] marks  # by the top bits of a hash, whether a word may have it
    cdef int shift
    cdef Py_ssize_t longest
    cdef bint counts_letters

    def __init__(self, changes, longest, counts_letters, among=None):
        """Each is an ending, another, and the shortest stem, in characters or else in letters. The
        likeliest come first. If only the words `among` will be known, most tries are spared."""
        self.spans, self.others, self.longest = {}, [], longest
        self.counts_letters = counts_letters
        rules, by_ending = [], {}
        for rank, (ending, other, least) in enumerate(changes):
            factor = pow(int(MIXER), len(other), 1 << 64)
            rule = other, (rank, least, factor, hashed(other))
            by_ending.setdefault(ending, ([], []))[len(other) > len(ending)].append(rule)
        for ending, (shrinking, growing) in by_ending.items():
            start = len(rules)
            for other, rule in shrinking + growing:
                self.others.append(other)
                rules.append(rule)
            self.spans[ending] = start, start + len(shrinking), len(rules)
        self.rules = np.array(rules, np.uint64).reshape(-1, 4)
        self.shift = 63 if among is None else 60 - len(among).bit_length()
        self.marks = np.full(1 << 64 - self.shift, among is None, np.uint8)
        for word in among or ():
            if isinstance(word, str):
                self.marks[hashed(str(word)) >> self.shift] = 1

    def other_form(self, str word, dict known, bint grows):
        """The likeliest known word that this one would be with another ending, or None. It may be
        a longer one only if `grows`."""
        cdef Py_ssize_t cut, at
        cdef uint64_t size, start, best = self.rules.shape[0]
        cdef str stem, found = None
        for cut in range(max(len(word) - self.longest, 1), len(word) + 1):
            span = self.spans.get(word[cut:])
            if span is None:
                continue
            stem = word[:cut]
            size, start = letter_count(stem) if self.counts_letters else cut, hashed(stem)
            for at in range(<Py_ssize_t>span[0], <Py_ssize_t>span[1 + grows]):
                if (
                    self.rules[at, 0] < best
                    and self.rules[at, 1] <= size
                    and self.marks[start * self.rules[at, 2] + self.rules[at, 3] >> self.shift]
                    and stem + self.others[at] in known
                ):
                    best, found = self.rules[at, 0], stem + self.others[at]
        return found
