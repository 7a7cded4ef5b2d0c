import numpy as np

from .descent import Task
from .ranker import RankerTask
from .timing import TimingTask

class Judge: ...

class RankerJudge(Judge):
    def __init__(self, task: RankerTask) -> None: ...

class TimingJudge(Judge):
    def __init__(self, task: TimingTask, asked: int) -> None: ...

class Stepper:
    mean: np.ndarray
    gradient: np.ndarray
    def __init__(
        self,
        task: Task,
        shape: tuple[int, int, int],
        weights: np.ndarray,
        random: np.random.Generator,
    ) -> None: ...
    def losses(self, weights: np.ndarray, examples: np.ndarray) -> np.ndarray: ...
    def learn(self, weights: np.ndarray, examples: np.ndarray, batches: int, seed: int) -> None: ...
