"""ELMo's settings, and the defaults that follow from the corpus."""

from dataclasses import dataclass

from ..training.settings import MAX_SIZE, CorpusSettings
from ..util.checks import check_float, check_int

DEFAULT_ALPHA = 0.005
NEW_TEXT_RATE = 0.5  # the share of alpha on a later corpus: see benchmarks/further/README.md
MAX_LAYERS = 8
# A run with no `epochs` reads about this many tokens, in whole epochs.
_TOKENS_READ, _MOST_EPOCHS = 16_000_000, 10


@dataclass(frozen=True, kw_only=True)
class ELMoSettings(CorpusSettings):
    vector_size: int = 128
    hidden_size: int = 320
    layers: int = 2
    filters: int = 256
    negative: int = 512
    alpha: float = DEFAULT_ALPHA
    epochs: int | None = None  # type: ignore[assignment]
    min_count: int = 3

    def __post_init__(self) -> None:
        for name in ("vector_size", "hidden_size", "filters"):
            self._set(name, check_int(name, getattr(self, name), 2, MAX_SIZE))
        self._set("layers", check_int("layers", self.layers, 1, MAX_LAYERS))
        self._set("negative", check_int("negative", self.negative, 2, MAX_SIZE))
        self._set("alpha", check_float("alpha", self.alpha, 0, above=True))
        derived = self.epochs is None
        super().__post_init__()
        if derived:
            self._set("epochs", None)


def default_epochs(tokens: int) -> int:
    return min(max(round(_TOKENS_READ / tokens), 1), _MOST_EPOCHS)
