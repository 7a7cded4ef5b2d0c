"""GloVe's settings."""

from dataclasses import dataclass

from ..kernels._kernels import padded_size
from ..training.settings import MAX_SIZE, MAX_WINDOW, CorpusSettings
from ..util.checks import check_float, check_int

DEFAULT_ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class GloVeSettings(CorpusSettings):
    vector_size: int = 100
    window: int = 10
    alpha: float = DEFAULT_ALPHA
    x_max: float = 10
    power: float = 0.75
    memory_gb: float = 1
    epochs: int = 15

    def __post_init__(self) -> None:
        self._set("vector_size", check_int("vector_size", self.vector_size, 1, MAX_SIZE))
        self._set("window", check_int("window", self.window, 1, MAX_WINDOW))
        self._set("epochs", check_int("epochs", self.epochs, 1))
        self._set("alpha", check_float("alpha", self.alpha, 0, above=True))
        self._set("x_max", check_float("x_max", self.x_max, 1e-6, 1e12))
        self._set("power", check_float("power", self.power, 0, 10))
        self._set("memory_gb", check_float("memory_gb", self.memory_gb, 0.01))
        super().__post_init__()

    @property
    def width(self) -> int:
        return padded_size(self.vector_size + 2)
