"""A step of the weights: Muon for the matrices, Adam for the other dense weights, and a leaky
AdaGrad for the rows of the softmax table that a batch touched."""

import math
import threading
from collections.abc import Callable

import numpy as np

from .network import MATRICES, Weights
from .state import State

_MOMENTUM, _SQUARE_DECAY, _WEIGHT_DECAY = 0.9, 0.99, 0.08
# As multiples of alpha:
_MATRIX_RATE, _ADAM_RATE, _TABLE_RATE = 0.2, 0.5, 6.0
_WARM_UP, _COOL_DOWN = 0.02, 0.6  # shares of a run
_LEAST_WARM_UP_STEPS = 20


def rate_share(step: int, steps: int) -> float:
    """The rate rises, holds, and falls in a line to nothing."""
    rising = (step + 1) / max(_WARM_UP * steps, _LEAST_WARM_UP_STEPS)
    return min(rising, 1, (steps - step) / (_COOL_DOWN * steps))


class Optimiser:
    """Threads take turns at the weights, but do the costly part, orthogonalising, at once."""

    def __init__(self, state: State, orthogonalised: Callable[[Weights], Weights]) -> None:
        self._state, self._orthogonalised = state, orthogonalised
        self._lock = threading.Lock()

    def step(self, gradients: Weights, alpha: float) -> None:
        state = self._state
        norm = math.sqrt(sum(float(np.square(it).sum()) for it in gradients.values()))
        gradients = {name: it / max(norm, 1) for name, it in gradients.items()}
        ahead, moves = {}, {}
        with self._lock:
            state.steps += 1
            for name, gradient in gradients.items():
                momentum = state.momenta[name]
                momentum += (1 - _MOMENTUM) * (gradient - momentum)
                if name in MATRICES:
                    ahead[name] = _MOMENTUM * momentum + (1 - _MOMENTUM) * gradient
                    continue
                square = state.squares[name]
                square += (1 - _SQUARE_DECAY) * (gradient * gradient - square)
                spread = np.sqrt(square / (1 - _SQUARE_DECAY**state.steps)) + 1e-9
                moves[name] = _ADAM_RATE / (1 - _MOMENTUM**state.steps) * momentum / spread
        for name, matrix in self._orthogonalised(ahead).items():
            move = _MATRIX_RATE * math.sqrt(max(matrix.shape[-2:])) * np.asarray(matrix)
            moves[name] = move + _WEIGHT_DECAY * state.weights[name]
        with self._lock:  # new arrays, as other threads are reading the old ones
            state.weights = {name: it - alpha * moves[name] for name, it in state.weights.items()}

    def step_rows(self, classes: np.ndarray, gradients: np.ndarray, alpha: float) -> None:
        """`gradients` are sums over the batch. A class may come more than once."""
        order = np.argsort(classes, kind="stable")
        rows, starts = np.unique(classes[order], return_index=True)
        sums = np.add.reduceat(gradients[order], starts)
        table, squares = self._state.table, self._state.squares["table"]
        with self._lock:
            squares[rows] = _SQUARE_DECAY * squares[rows] + np.square(sums).mean(1)
            table[rows] -= alpha * _TABLE_RATE * sums / (np.sqrt(squares[rows, None]) + 1e-3)
