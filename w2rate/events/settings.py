"""Event2Rate's settings."""

from dataclasses import dataclass, field
from typing import Any

from ..files.streams import text_encoding
from ..training.settings import MAX_NEGATIVE, RunSettings
from ..util.checks import check_bool, check_float

MAX_VECTOR_SIZE = 1024
READING = ("user", "item", "time", "day_first", "encoding")  # which may differ from log to log
TIES = ("basket", "ordered")
# What the benchmarks can leave out, to show what each adds.
PARTS = ("chains", "time", "habits", "trends", "pairs", "ranker", "words", "hours")


@dataclass(frozen=True, kw_only=True)
class EventSettings(RunSettings):
    """With None, `epochs` and `dropout` are chosen on the log's latest events."""

    user: str | int = "user"
    item: str | int = "item"
    time: str | int | None = None
    ties: str = "basket"
    day_first: bool | None = None
    encoding: str = "utf-8"
    vector_size: int = 64
    negative: int = 64
    alpha: float = 0.04
    epochs: int | None = None
    dropout: float | None = None
    without: Any = field(default=(), repr=False, metadata={"internal": True})

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("user", "item", "time"):
            if not isinstance(getattr(self, name), str | int | None):
                raise TypeError(f"{name} must be a column's name, not a column or its values")
        if self.ties not in TIES:
            raise ValueError(f"ties must be 'basket' or 'ordered', not {self.ties!r}")
        if self.day_first is not None:
            self._set("day_first", check_bool("day_first", self.day_first))
        text_encoding(self.encoding)
        self._check_int("vector_size", 0, 2, MAX_VECTOR_SIZE)
        self._check_int("negative", 0, 2, MAX_NEGATIVE)
        self._set("alpha", check_float("alpha", self.alpha, 0, 10, above=True))
        if self.epochs is not None:
            self._check_int("epochs", 0, 1)
        if self.dropout is not None:
            self._set("dropout", check_float("dropout", self.dropout, 0, 0.9))
        self._set("without", tuple(part for part in PARTS if part in self.without))
