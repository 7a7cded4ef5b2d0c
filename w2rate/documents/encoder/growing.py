"""An array that is appended to."""

import numpy as np


class Growing:
    """`array` is a view, and stays as it is for a thread that took it before an `extend`."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = self._room = array

    def extend(self, more: np.ndarray) -> None:
        held, size = len(self.array), len(self.array) + len(more)
        if size > len(self._room):
            self._room = np.empty((2 * size, *self.array.shape[1:]), self.array.dtype)
            self._room[:held] = self.array
        if size > held:
            self._room[held:size] = more
            self.array = self._room[:size]
