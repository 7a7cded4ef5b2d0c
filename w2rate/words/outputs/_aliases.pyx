"""The loop that builds Walker's alias table, which is too slow in Python for a million words."""

from libc.stdint cimport int32_t

import numpy as np


def balance(double[::1] loads):
    """Top up each load under 1 from one above it, whose own load falls. Returns the donors."""
    result = np.arange(len(loads), dtype=np.int32)
    cdef int32_t[::1] donors = result
    cdef int32_t[::1] light = result.copy(), heavy = result.copy()
    cdef int word, donor, lights = 0, heavies = 0
    with nogil:
        for word in range(loads.shape[0]):
            light[lights] = heavy[heavies] = word
            lights += loads[word] < 1
            heavies += loads[word] >= 1
        while lights and heavies:
            lights -= 1
            word, donor = light[lights], heavy[heavies - 1]
            donors[word] = donor
            loads[donor] -= 1 - loads[word]
            if loads[donor] < 1:
                light[lights] = donor
                lights, heavies = lights + 1, heavies - 1
    return result
