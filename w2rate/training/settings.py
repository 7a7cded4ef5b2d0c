"""The settings of every model that trains in runs."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from ..files.streams import error_handler, text_encoding
from ..tables.columns import checked_column
from ..text.tokenizers import TEXT_RULES, versioned
from ..util.checks import (
    MAX_COUNT,
    check_bool,
    check_float,
    check_int,
    checked_workers,
    thread_count,
)

MAX_SIZE = 10_000
MAX_WINDOW = 10_000
MAX_NEGATIVE = 1_000
FORWARD = "forward"


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Checked once, and then frozen. `workers=None` is every CPU."""

    workers: int | None = None
    seed: int = 1

    def __post_init__(self) -> None:
        self._check_int("seed", 1, 0)
        self._set("workers", checked_workers(self.workers))

    @classmethod
    def types(cls) -> dict[str, Any]:
        """The one list of the settings that users give, with the type of each."""
        return {field.name: field.type for field in fields(cls) if not field.metadata}

    @classmethod
    def of(cls, **given: Any) -> Self:
        """None takes a setting's default."""
        return cls(**{name: value for name, value in given.items() if value is not None})

    @property
    def threads(self) -> int:
        return thread_count(self.workers)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _given(self, name: str, default: Any) -> Any:
        return default if getattr(self, name) is None else getattr(self, name)

    def _check_int(self, name: str, default: int, least: int, most: int = MAX_COUNT) -> int:
        self._set(name, check_int(name, self._given(name, default), least, most))
        return int(getattr(self, name))


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(RunSettings):
    """With those of reading text."""

    min_count: int = 5
    max_final_vocab: int | None = None
    max_vocab_size: int | None = None
    epochs: int = 5
    tokenizer: str | None = None  # until the first corpus decides
    encoding: str = "utf-8"
    errors: str = "strict"
    column: str | int | None = None
    text_rules: int = field(default=TEXT_RULES, repr=False, metadata={"internal": True})
    tokenizer_chosen: bool = field(default=False, repr=False, metadata={"internal": True})

    def __post_init__(self) -> None:
        self._check_int("min_count", 5, 0)
        for name in ("max_final_vocab", "max_vocab_size"):
            if getattr(self, name) is not None:
                self._check_int(name, 0, 1)
        self._check_int("epochs", 5, 1)
        super().__post_init__()
        versioned(self._given("tokenizer", "whitespace"), self.text_rules)
        text_encoding(self.encoding)
        error_handler(self.errors)
        self._set("column", checked_column("column", self.column))

    @property
    def splitter(self) -> str:
        """The tokenizer with the version of its rules, which is what splitting text needs."""
        return versioned(self.tokenizer or "whitespace", self.text_rules)

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read_corpus`."""
        named = ("encoding", "errors", "column", "max_vocab_size")
        options = {name: getattr(self, name) for name in named}
        return options | {"tokenizer": self.tokenizer and self.splitter, "workers": self.threads}

    def check_for_pretrained(self) -> None:
        """Refuse what cannot start from given vectors."""


@dataclass(frozen=True, kw_only=True)
class ModeSettings(CorpusSettings):
    """What all of Word2Rate's modes take. Each fills in the defaults."""

    mode: str = None  # type: ignore[assignment]
    vector_size: int = None  # type: ignore[assignment]
    negative: int = None  # type: ignore[assignment]
    ns_exponent: float = None  # type: ignore[assignment]
    alpha: float = None  # type: ignore[assignment]
    min_alpha: float = None  # type: ignore[assignment]
    epochs: int = None  # type: ignore[assignment]
    phrases: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("phrases", check_bool("phrases", self.phrases))
        if self.phrases and self.is_forward:
            raise ValueError(
                f"phrases=True does not fit: mode={FORWARD!r} predicts one item at a time"
            )

    @property
    def is_forward(self) -> bool:
        return self.mode == FORWARD

    @property
    def reading(self) -> dict[str, Any]:
        return super().reading | {"items": self.is_forward}

    def _check_ns_exponent(self, default: float) -> None:
        self._set(
            "ns_exponent", check_float("ns_exponent", self._given("ns_exponent", default), -10, 10)
        )

    def _check_alpha(self, default: float) -> None:
        self._set("alpha", check_float("alpha", self._given("alpha", default), 0, above=True))
        self._set(
            "min_alpha", check_float("min_alpha", self._given("min_alpha", self.alpha / 250), 0)
        )
        if self.min_alpha > self.alpha:
            raise ValueError(f"min_alpha={self.min_alpha} must not be above alpha={self.alpha}")


def refuse_given(given: dict[str, Any], names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if (value := given.get(name)) is not None and value is not False:
            raise ValueError(f"{name}={value!r} does not fit: {reason}")
