"""The classifier's settings."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from ..files.streams import error_handler, text_encoding
from ..tables.columns import checked_column
from ..text.tokenizers import versioned
from ..training.settings import MAX_SIZE
from ..util.checks import check_bool, check_float, check_int, checked_workers
from .labels import label_list
from .lines import PREFIX

MAX_BUCKET = 1 << 28
MAX_NGRAM = 16


class Ngrams(NamedTuple):
    """The lengths of character n-grams, or zeros for none."""

    min_n: int
    max_n: int


@dataclass(frozen=True)
class ClassifierSettings:
    """Checked once, and then frozen. None is a default that depends on the data."""

    vector_size: int | None
    epochs: int | None
    alpha: float | None
    dropout: float
    bigrams: bool
    bucket: int
    min_count: int
    chains: bool
    workers: int | None
    seed: int
    tokenizer: str | None
    encoding: str
    progress: bool | None
    # Earlier files may have none of these.
    errors: str = "strict"
    column: str | int | None = None
    label_column: str | int | None = None
    weight_column: str | int | None = None
    label_prefix: str = PREFIX
    min_n: int | None = None
    max_n: int | None = None
    tfidf: bool | None = None
    max_features: int | None = None
    class_weight: str | Mapping[Any, float] | None = None
    multi_label: bool | None = None
    threshold: float | None = None
    freeze: bool = False

    def __post_init__(self) -> None:
        checked = self._optional(check_int, "vector_size", least=1, most=MAX_SIZE) | {
            "dropout": check_float("dropout", self.dropout, 0, 0.9),
            "bucket": check_int("bucket", self.bucket, 1, MAX_BUCKET),
            "min_count": check_int("min_count", self.min_count, 0),
            "workers": checked_workers(self.workers),
            "seed": check_int("seed", self.seed, 0),
            "class_weight": _checked_class_weight(self.class_weight),
        }
        for name in ("bigrams", "chains", "freeze"):
            checked[name] = check_bool(name, getattr(self, name))
        for name in ("column", "label_column", "weight_column"):
            checked[name] = checked_column(name, getattr(self, name))
        checked |= self._optional(check_bool, "progress", "tfidf", "multi_label")
        checked |= self._optional(check_int, "min_n", "max_n", least=0, most=MAX_NGRAM)
        checked |= self._optional(check_float, "threshold", least=0, most=1)
        checked |= self._optional(check_int, "epochs", "max_features", least=1)
        checked |= self._optional(check_float, "alpha", least=0, above=True)
        self.__dict__.update(checked)
        if self.min_n is not None and self.max_n is not None:
            checked_ngrams(self.min_n, self.max_n)
        checked_prefix(self.label_prefix)
        if self.tokenizer is not None:
            versioned(self.tokenizer)
        text_encoding(self.encoding)
        error_handler(self.errors)

    def _optional(self, check: Any, *names: str, **limits: Any) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in names}
        return {name: check(name, it, **limits) for name, it in given.items() if it is not None}

    @property
    def uses_tfidf(self) -> bool:
        return self.tfidf is not False

    def saved(self) -> dict[str, Any]:
        """For JSON, whose keys are strings: a dict of weights becomes its pairs."""
        weights = self.class_weight
        pairs = list(map(list, weights.items())) if isinstance(weights, Mapping) else weights
        return asdict(self) | {"class_weight": pairs}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "ClassifierSettings":
        if isinstance(pairs := dict(saved).get("class_weight"), list):
            saved = saved | {"class_weight": dict(pairs)}
        return cls(**saved)


class SpeltWeights(dict[str, float]):
    """Class weights from JSON, whose keys are strings even where the labels are not."""

    def of(self, answers: Iterable[tuple[Any, ...]]) -> dict[Any, float]:
        if any(isinstance(label, str) for answer in answers for label in answer):
            return dict(self)
        weights = {_number(name): weight for name, weight in self.items()}
        if stray := [label for label in weights if isinstance(label, str)]:
            raise ValueError(
                f"class_weight names {stray[0]!r}, but the labels are numbers or booleans: spell "
                'them as JSON does, as in {"1": 5} or {"true": 5}'
            )
        return weights


def _number(name: str) -> Any:
    with suppress(ValueError):
        if isinstance(number := json.loads(name), int | float):
            return number
    return name


def checked_ngrams(min_n: Any, max_n: Any) -> Ngrams:
    lengths = Ngrams(check_int("min_n", min_n, 0), check_int("max_n", max_n, 0, MAX_NGRAM))
    if any(lengths) and not 1 <= min_n <= max_n:
        raise ValueError(
            "character n-grams need 1 <= min_n <= max_n, as in min_n=2, max_n=5, "
            f"not {min_n} and {max_n}"
        )
    return lengths


def checked_threshold(threshold: Any) -> float:
    return check_float("threshold", threshold, 0, 1)


def checked_prefix(prefix: Any) -> str:
    if not isinstance(prefix, str) or prefix.split() != [prefix]:
        raise ValueError(
            f"label_prefix must be a string with no spaces, such as {PREFIX!r}, not {prefix!r}. "
            "For labels with no prefix, read the file as a table, with column= and label_column=."
        )
    return prefix


def _checked_class_weight(weights: Any) -> Any:
    if weights is None or (isinstance(weights, str) and weights == "balanced"):
        return weights
    if not isinstance(weights, Mapping):
        raise ValueError(
            f"class_weight must be 'balanced' or a dict from labels to weights, not {weights!r}"
        )
    pairs = zip(label_list(list(weights), len(weights)), weights.values(), strict=True)
    return {
        label: check_float(f"class_weight[{label!r}]", weight, 0, 1e30) for label, weight in pairs
    }
