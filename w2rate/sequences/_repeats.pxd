# The repeat rule, for training and for queries: a word is a repeat at a position if it is among the
# last `reach` tokens that its sequence has read by then. Positions are not negative.
from ..kernels._sequences cimport BOUNDARY, FIRST_WORD


cdef struct Repeats:
    int* read_until  # for each token, 1 + the position where it was last read, or 0
    int opening  # the position of the present sequence's boundary
    int reach


cdef inline void note(Repeats* repeats, int token, int position) noexcept nogil:
    if token == BOUNDARY:
        repeats.opening = position
    elif token >= FIRST_WORD:
        repeats.read_until[token] = position + 1


cdef inline void forget(Repeats* repeats, int token) noexcept nogil:
    repeats.read_until[token] = 0


cdef inline int repeat_end(const Repeats* repeats, int token) noexcept nogil:
    """The first position at which the token is no repeat, unless it is read again."""
    cdef int until = repeats.read_until[token]
    return until - 1 + repeats.reach if until > repeats.opening else 0


cdef inline bint is_repeat(const Repeats* repeats, int token, int position) noexcept nogil:
    return position < repeat_end(repeats, token)
