"""Fits a network by Adam, for as long as held-back examples gain."""

from typing import NamedTuple

import numpy as np

from ..network import Network

_AVERAGED_EPOCHS = 1.0  # the network that is kept is a running mean of about so many
_PATIENCE, _LEAST_GAIN = 2, 1e-3
_JUDGED_AT_ONCE = 8


class Task:
    """Examples by number."""

    batch: int
    rate: float
    decay: float = 0.0  # of the weights at each step, in units of the rate
    dropout: float = 0.0  # of the hidden layer

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def judge(self, rows: np.ndarray, answers: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed loss of the answers to the last `inputs`, and its gradient."""
        raise NotImplementedError

    def begin_epoch(self, network: Network, random: np.random.Generator) -> None:
        """Called with the running mean."""


class Fit(NamedTuple):
    network: Network
    epochs: int
    loss: float  # of the held-back examples, if there are any


def mean_loss(task: Task, network: Network, rows: np.ndarray) -> float:
    parts = np.array_split(rows, 1 + len(rows) // (task.batch * _JUDGED_AT_ONCE))
    losses = (task.judge(p, network.answers(network.hidden(task.inputs(p))))[0] for p in parts)
    return sum(losses) / len(rows)


def descend(
    task: Task,
    start: Network,
    rows: np.ndarray,
    epochs: int,
    random: np.random.Generator,
    held_back: np.ndarray | None = None,
) -> Fit:
    """With `held_back` examples, it returns the best epoch's network, which may be `start`."""
    network, mean = (Network(*map(np.copy, start)) for _ in range(2))
    moments = [np.zeros((2, *table.shape), np.float32) for table in start]
    batches, steps = -(-len(rows) // task.batch), 0
    task.begin_epoch(start, random)
    best = Fit(start, 0, np.inf if held_back is None else mean_loss(task, start, held_back))
    for epoch in range(1, epochs + 1):
        for some in np.array_split(random.permutation(rows), batches):
            steps += 1
            gradient = _gradient(task, network, some, random)
            share = max(1 / (_AVERAGED_EPOCHS * batches), 4 / (steps + 3))
            for table, slope, (first, second), kept in zip(
                network, gradient, moments, mean, strict=True
            ):
                # The constants keep subnormal numbers, which are very slow, out of idle moments.
                first += 0.1 * (slope + 1e-20 - first)
                second += 0.01 * (slope * slope + 1e-20 - second)
                rate = task.rate * (1 - 0.99**steps) ** 0.5 / (1 - 0.9**steps)
                table *= 1 - task.rate * task.decay
                table -= rate * first / (np.sqrt(second) + 1e-4)
                kept += share * (table - kept)
        task.begin_epoch(mean, random)
        loss = -epoch if held_back is None else mean_loss(task, mean, held_back)
        if loss < best.loss - _LEAST_GAIN:
            best = Fit(Network(*map(np.copy, mean)), epoch, loss)
        elif epoch - best.epochs >= _PATIENCE:
            break
    return best


def _gradient(
    task: Task, network: Network, rows: np.ndarray, random: np.random.Generator
) -> Network:
    inputs = task.inputs(rows)
    hidden = network.hidden(inputs)
    if task.dropout:
        hidden *= (random.random(hidden.shape, np.float32) >= task.dropout) / np.float32(
            1 - task.dropout
        )
    return network.gradient(inputs, hidden, task.judge(rows, network.answers(hidden))[1])
