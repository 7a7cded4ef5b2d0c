# The words around a target: how far a sample reaches, and how much its step must shrink.
from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ...kernels._kernels cimport below


cdef struct Windows:
    int bag, chain  # the most words on each side
    int even_reach  # see reach_weight
    int undamped_words  # see damping
    float full_step_load
    bint shrink_bag, shrink_chain, asymmetric, split, skip_gram

cdef struct Span:  # positions first..last-1, around a target that is left out
    int first
    int target
    int last


cdef inline float reach_weight(float reach, int even) noexcept nogil:
    """The total weight of the reaches up to this one, when a window is shrunk.

    Each weighs 1 up to `even`, and (even / reach)^3 past it. Were all alike, a window of 100 would
    seldom show the nearest words without a crowd of unrelated ones.
    """
    return reach if reach <= even else even * (1.5 - 0.5 * (even / reach) * (even / reach))


cdef inline int draw_reach(uint32_t bits, int window, int even) noexcept nogil:
    if window <= even:
        return 1 + below(bits, window)
    cdef float weight = reach_weight(window, even) * <int32_t>(bits >> 8) / (1 << 24)
    cdef float reach = weight if weight <= even else even / sqrtf(3 - 2 * weight / even)
    return 1 + <int>reach if reach < window else window


cdef inline Span around(
    int target, int first, int last, int window, bint shrink, const Windows* windows, uint64_t bits
) noexcept nogil:
    cdef int reach = draw_reach(<uint32_t>bits, window, windows.even_reach) if shrink else window
    cdef int left = below(bits >> 32, 2 * reach + 1) if windows.asymmetric else reach
    return Span(max(first, target - left), target, min(last, target + 1 + 2 * reach - left))


cdef inline Span left_of(Span span) noexcept nogil:
    return Span(span.first, span.target, span.target)


cdef inline Span right_of(Span span) noexcept nogil:
    return Span(span.target + 1, span.target, span.last)


cdef inline float damping(
    const Windows* windows, const int32_t* words, Span span, int32_t* uses
) noexcept nogil:
    """What the steps of a sample are multiplied by. `uses` is a zero for each word, and stays so.

    A word that is there m times takes m steps and is then added m times. So one sample moves its
    context in proportion to its load, the sum of m^2, and the context's squared length, which sets
    how far a target's score moves, grows likewise.
    """
    if span.last - span.first - 1 <= windows.undamped_words:
        return 1
    cdef int position, load = 0
    for position in range(span.first, span.last):
        if position != span.target:
            load += 2 * uses[words[position]] + 1
            uses[words[position]] += 1
    for position in range(span.first, span.last):
        uses[words[position]] = 0
    return windows.full_step_load / load if load > windows.full_step_load else 1
