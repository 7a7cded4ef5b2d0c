"""The forward mode's settings."""

from dataclasses import dataclass
from typing import Any, Self

from ..training.settings import FORWARD, MAX_NEGATIVE, MAX_SIZE, ModeSettings, refuse_given
from ..util.checks import check_float
from . import recipe

_NOT_FORWARD = {
    ("window", "shrink_windows", "asymmetric", "split", "sg"): "reads the whole history",
    ("chain_size", "chain_window", "chain_alpha"): "has one part, with vector_size and alpha",
    ("sample",): "learns from every token",
    ("hs",): "trains a sampled softmax, whose size is `negative`",
    ("epsilon",): "learns its rates in units of one token",
    ("max_n", "min_n", "bucket", "form_share"): "does not look inside tokens",
}


@dataclass(frozen=True, kw_only=True)
class SequenceSettings(ModeSettings):
    """With None, `epochs`, `dropout` and `count_weight` are taken from the data."""

    mode: str = FORWARD
    min_count: int = 1  # a rare item is still one that somebody wants
    dropout: float | None = None
    count_weight: float | None = None

    @classmethod
    def of(cls, **given: Any) -> Self:
        """It is also given the window modes' settings, which must be off."""
        for name in ("sample", "form_share", "max_n", "min_n", "sg", "hs", "split", "asymmetric"):
            given[name] = given.get(name) or None  # 0 is how to turn these off
        for names, reason in _NOT_FORWARD.items():
            refuse_given(given, names, f"mode={FORWARD!r} {reason}")
        others = {"freeze", *(name for names in _NOT_FORWARD for name in names)}
        return super().of(**{name: it for name, it in given.items() if name not in others})

    def __post_init__(self) -> None:
        epochs = self.epochs
        super().__post_init__()
        self._set("epochs", epochs and self.epochs)
        self._check_int("vector_size", 100, 1, MAX_SIZE)
        self._check_int("negative", recipe.NEGATIVE, 2, MAX_NEGATIVE)
        self._check_ns_exponent(recipe.NS_EXPONENT)
        self._check_alpha(recipe.ALPHA)
        for name, most in (("dropout", 0.9), ("count_weight", 1)):
            if getattr(self, name) is not None:
                self._set(name, check_float(name, getattr(self, name), 0, most))

    def check_for_pretrained(self) -> None:
        raise ValueError(
            f"pretrained vectors start an additive part, and mode={FORWARD!r} has none: use a "
            "mode such as 'fos+bifop' or 'fos', or leave pretrained out"
        )
