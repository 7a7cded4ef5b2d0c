"""The ways to make one vector of a sentence."""

from collections.abc import Sequence

Pooling = str | Sequence[str] | None
POOLINGS = ("final", "mean", "fit", "blend")


def pooling_names(pooling: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(pooling) if isinstance(pooling, tuple | list) else (pooling,)
    if not names or not all(isinstance(name, str) and name in POOLINGS for name in names):
        raise ValueError(f"pooling must be one of {POOLINGS} or a tuple of them, not {pooling!r}")
    return names
