"""The "text" tokenizer's pass over a block (see `_text`), after which whitespace parts tokens.

Saved models depend on each version of the rules, so a change needs a new one.
"""

import re
import string
import unicodedata

from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memchr, memcpy


cdef enum Kind:
    SPACE = 1
    LETTER
    DIGIT
    ATTACHED  # Belongs to the character before it, as a combining accent does.
    SYMBOL
    INSIDE_WORD  # Punctuation that stays between two letters.
    INSIDE_NUMBER  # Punctuation that stays between two digits.
    FLAG_HALF
    IGNORED  # From version 2.

cdef enum:
    TOKEN_MARK = 0xFE  # The lower of a block's two marks.
    VERSIONS = 3
    KIND_SHIFT = 24
    COMPOSES = 1 << 23  # Text with this character may not be in NFC.
    CODE_MASK = COMPOSES - 1
    CAPITAL_SIGMA = 0x3A3
    FINAL_SIGMA = 0x3C2
    DOTTED_CAPITAL_I = 0x130
    COMBINING_DOT = 0x307
    ZERO_WIDTH_JOINER = 0x200D
    HYPHEN = 0x2D

# The kind and lower case of each code point, filled in on first sight since filling it all
# would take a second. Threads that race store the same word.
cdef uint32_t characters[VERSIONS][0x110000]

APOSTROPHES = "\u2018\u2019\u02bc\uff07"
HYPHENS = "\u2010\u2011"
# The soft hyphen, the word joiner, and the marks of direction.
INVISIBLE = re.compile("[\xad\u2060\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# Han, kana and Bopomofo; then Thai, Lao, Myanmar, Khmer and the Tai scripts.
SYLLABIC = (
    "\u3005-\u3007\u3040-\u312f\u31a0-\u31ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9d"
    "\U00020000-\U0003ffff"
)
ALPHABETIC = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\uaa60-\uaadf"
UNSPACED = re.compile(f"[{SYLLABIC}{ALPHABETIC}]")

# The lower case of the ASCII letters and the space, and 0 for every other byte.
cdef uint8_t plain[256]
for letter in string.ascii_letters + " ":
    plain[ord(letter)] = ord(letter.lower())


cdef uint32_t describe(uint32_t code, int version) except 0 with gil:
    character = chr(code)
    cdef uint32_t flags = 0
    if version > 1:
        normal = "'" if character in APOSTROPHES else unicodedata.normalize("NFC", character)
        is_jamo = 0x1161 <= code <= 0x11C2  # Hangul vowels and finals join what is before them.
        if len(normal) > 1 or is_jamo or unicodedata.category(character)[0] == "M":
            flags = COMPOSES
        character = normal if len(normal) == 1 else character
    if version > 2 and character in HYPHENS:
        character = "-"
    category = unicodedata.category(character)
    cdef uint32_t kind = SYMBOL
    if character.isspace() or character in "\u200b\ufeff":  # Zero-width spaces part words too.
        kind = SPACE
    elif category == "Nd":
        kind = DIGIT
    elif category[0] in "LN" or category == "Pc":
        kind = LETTER
    elif category[0] == "M" or category == "Cf" or 0x1F3FB <= code <= 0x1F3FF:  # Skin tones.
        kind = ATTACHED
    elif character in "'\u2019\u00b7\u05f3\u05f4":  # Apostrophes; Catalan and Hebrew marks.
        kind = INSIDE_WORD
    elif character in ".,:\u066b\u066c":  # The last two are Arabic.
        kind = INSIDE_NUMBER
    elif 0x1F1E6 <= code <= 0x1F1FF:
        kind = FLAG_HALF
    if version > 1:
        if INVISIBLE.match(character):
            kind = IGNORED
        elif 0xFF9E <= code <= 0xFF9F:  # The voicing marks of half-width kana.
            kind = ATTACHED
        elif kind == LETTER and UNSPACED.match(character):
            kind = SYMBOL
    characters[version - 1][code] = kind << KIND_SHIFT | flags | <uint32_t>ord(character.lower()[0])
    return characters[version - 1][code]


cdef inline uint32_t properties(uint32_t code, int version) except 0 nogil:
    cdef uint32_t known = characters[version - 1][code]
    return known if known else describe(code, version)


cdef inline int decode(const uint8_t* at, uint32_t* code) noexcept nogil:
    """Read one character and return its length. A block's marks read as a space."""
    if at[0] < 0x80:
        code[0] = at[0]
        return 1
    if at[0] < 0xE0:
        code[0] = (at[0] & 0x1F) << 6 | at[1] & 0x3F
        return 2
    if at[0] < 0xF0:
        code[0] = (at[0] & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F
        return 3
    if at[0] < TOKEN_MARK:
        code[0] = (at[0] & 7) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F
        code[0] = min(code[0], 0x10FFFFU)
        return 4
    code[0] = 0x20
    return 1


cdef inline uint8_t* encode(uint32_t code, uint8_t* out) noexcept nogil:
    """Write one character and return the place after it."""
    if code < 0x80:
        out[0] = code
        return out + 1
    cdef int i, length = 2 + (code >= 0x800) + (code >= 0x10000)
    for i in range(length - 1, 0, -1):
        out[i] = 0x80 | code & 0x3F
        code >>= 6
    out[0] = <uint8_t>(0xF00 >> length) | code
    return out + length


cdef inline int next_kind(const uint8_t* at, bint skip_attached, int version) except 0 nogil:
    cdef uint32_t code
    cdef int kind
    while True:  # The zero after a bytes object ends this at the latest.
        at += decode(at, &code)
        kind = properties(code, version) >> KIND_SHIFT
        if not (kind == IGNORED or skip_attached and kind == ATTACHED):
            return kind


cdef inline bint is_letter(uint8_t byte) noexcept nogil:
    return plain[byte] > 0x20


cdef const uint8_t* compound_end(const uint8_t* at, bint* is_term) except NULL nogil:
    """The end of the words that hyphens join, from the first word's start. They are one term if
    they have letters, and also a digit or a part of one character: IL-6, X-ray, SARS-CoV-2."""
    cdef uint32_t code
    cdef int kind, size
    cdef Py_ssize_t part = 0
    cdef bint letters = False, odd = False
    while True:
        size = decode(at, &code)
        code = properties(code, 3)
        kind, code = code >> KIND_SHIFT, code & CODE_MASK
        if kind in (LETTER, DIGIT):
            part += 1
            letters |= kind == LETTER
            odd |= kind == DIGIT
        elif kind not in (ATTACHED, IGNORED):
            odd |= part == 1
            part = 0
            if code != HYPHEN or next_kind(at + size, False, 3) not in (LETTER, DIGIT):
                is_term[0] = letters and odd
                return at
        at += size


cdef const uint8_t* word_start(const uint8_t* start, const uint8_t* at) except NULL nogil:
    """Of the letters and digits that end at `at`."""
    cdef const uint8_t* before
    cdef uint32_t code
    while at > start:
        before = at - 1
        while before > start and before[0] & 0xC0 == 0x80:
            before -= 1
        decode(before, &code)
        if properties(code, 3) >> KIND_SHIFT not in (LETTER, DIGIT, ATTACHED, IGNORED):
            break
        at = before
    return at


cdef const uint8_t* term_end(
    const uint8_t* start, const uint8_t* mark, const uint8_t* after, uint32_t code, bint* is_term
) except NULL nogil:
    """For a mark that follows a word: how far the answer holds to whether the two are one term."""
    if code not in (HYPHEN, b".", b"&", b"+", b"#"):
        return after
    cdef const uint8_t* word = word_start(start, mark)
    cdef bint initial = word + 1 == mark and is_letter(word[0])
    cdef const uint8_t* end = after
    if code == HYPHEN:
        end = compound_end(word, is_term)
        is_term[0] = is_term[0] and end > mark
        return end
    if code == b"." and initial:  # U.S.
        while is_letter(end[0]) and end[1] == b".":
            end += 2
        is_term[0] = end > after
        return end
    if code == b"&":  # AT&T
        is_term[0] = is_letter(after[0])
    else:  # C++ and C#
        is_term[0] = initial and (code == b"#" or code == after[0] == b"+")
    end += is_term[0] and code != b"#"
    is_term[0] = is_term[0] and next_kind(end, False, 3) not in (LETTER, DIGIT)
    return end


cdef uint8_t* separate(
    const uint8_t* at, const uint8_t* end, uint8_t* out, int version, uint32_t* flags
) except NULL nogil:
    cdef const uint8_t* closing
    cdef Py_ssize_t length
    cdef uint32_t code = 0, previous_code, lower
    cdef int kind, previous = SPACE
    cdef bint joined, in_term = False
    cdef const uint8_t* start = at
    cdef const uint8_t* mark
    cdef const uint8_t* judged = at  # `in_term` holds for the marks before this.
    while at < end:
        if previous <= LETTER and plain[at[0]]:  # A short cut through ordinary words.
            while plain[at[0]]:
                out[0] = plain[at[0]]
                at += 1
                out += 1
            code = (at - 1)[0]
            previous = SPACE if code == 0x20 else LETTER
            continue
        if at[0] >= TOKEN_MARK:
            closing = at
            if at[0] == TOKEN_MARK:
                closing = <const uint8_t*>memchr(at + 1, TOKEN_MARK, end - at - 1)
            length = closing + 1 - at if closing else end - at
            memcpy(out, at, length)
            at += length
            out += length
            previous = SPACE
            continue
        previous_code, mark = code, at
        at += decode(at, &code)
        lower = properties(code, version)
        kind = lower >> KIND_SHIFT
        # Python's own lower() leaves this dot on the i of a Turkish İ.
        if kind == IGNORED or (
            code == COMBINING_DOT and version > 1 and previous == LETTER and (out - 1)[0] == b"i"
        ):
            code = previous_code
            continue
        flags[0] |= lower
        lower &= CODE_MASK
        if kind in (LETTER, DIGIT):
            joined = previous in (SPACE, LETTER, DIGIT)
            if code == CAPITAL_SIGMA and previous == LETTER:
                lower = lower if next_kind(at, True, version) == LETTER else FINAL_SIGMA
        elif kind == SPACE:
            joined = True
            lower = 0x20
        elif kind == ATTACHED:
            joined = True
            kind = SYMBOL if previous == SPACE else previous
        elif kind == INSIDE_WORD and previous == LETTER and next_kind(at, False, version) == LETTER:
            joined = True
            kind = LETTER
        elif kind == INSIDE_NUMBER and previous == DIGIT and next_kind(at, False, version) == DIGIT:
            joined = True
            kind = DIGIT
        elif kind == FLAG_HALF:
            joined = previous == FLAG_HALF
            kind = SYMBOL if joined else FLAG_HALF
        else:
            if mark >= judged:
                in_term = False
                if version > 2 and previous in (LETTER, DIGIT):
                    judged = term_end(start, mark, at, lower, &in_term)
            joined = in_term or kind == previous == SYMBOL and previous_code == ZERO_WIDTH_JOINER
            kind = LETTER if in_term and at < judged else SYMBOL
        if not joined:
            out = encode(0x20, out)
        out = encode(lower, out)
        if code == DOTTED_CAPITAL_I and version == 1:  # Its lower case is two characters.
            out = encode(COMBINING_DOT, out)
        previous = kind
    return out


def separate_punctuation(bytes block not None, int version):
    """Return the block in lower case, with a space between any two tokens, and whether it holds
    characters that the version's rules may yet compose."""
    if not 1 <= version <= VERSIONS:
        raise ValueError(f"there is no version {version} of the rules")
    cdef uint32_t flags = 0
    cdef const uint8_t* start = <const uint8_t*>PyBytes_AsString(block)
    cdef Py_ssize_t size = len(block)
    room = PyBytes_FromStringAndSize(NULL, 2 * size + 8)  # No character more than doubles.
    cdef uint8_t* out = <uint8_t*>PyBytes_AsString(room)
    with nogil:
        size = separate(start, start + size, out, version, &flags) - out
    return room[:size], bool(flags & COMPOSES)
