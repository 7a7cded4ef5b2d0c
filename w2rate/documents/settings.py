"""Doc2Rate's settings."""

from dataclasses import dataclass, field

from ..training.settings import CorpusSettings
from ..util.checks import check_bool, check_float, check_int
from .encoder.analyser import ANALYSER

MAX_VECTOR_SIZE = 4096  # the read-out decomposes a square matrix of this side


@dataclass(frozen=True, kw_only=True)
class DocumentSettings(CorpusSettings):
    """`epochs` and `alpha` stay None unless given: the recipe takes them from the corpus."""

    vector_size: int = 256
    epochs: int | None = None  # type: ignore[assignment]
    alpha: float | None = None
    stems: bool = True
    mute_function_words: bool = True
    per_file: bool | None = None
    freeze: bool = False
    min_count: int = 1
    tokenizer: str = "text"
    analyser: int = field(default=ANALYSER, repr=False, metadata={"internal": True})

    def __post_init__(self) -> None:
        epochs = self.epochs
        super().__post_init__()
        if epochs is None:
            self._set("epochs", None)
        check_int("analyser", self.analyser, 0, ANALYSER)
        self._check_int("vector_size", 256, 2, MAX_VECTOR_SIZE)
        self._set("freeze", check_bool("freeze", self.freeze))
        if self.alpha is not None:
            self._set("alpha", check_float("alpha", self.alpha, 0, 1000, above=True))
        self._set("stems", check_bool("stems", self.stems))
        self._set(
            "mute_function_words", check_bool("mute_function_words", self.mute_function_words)
        )
        if self.per_file is not None:
            self._set("per_file", check_bool("per_file", self.per_file))
        if self.per_file and self.column is not None:
            raise ValueError("with column=, each row is a document: leave per_file out")

    @property
    def analyses(self) -> bool:
        """Whether strings go through the analyser."""
        return self.tokenizer == "text" and self.analyser > 0

    @property
    def scanner(self) -> str:
        """The tokenizer for what is left to do."""
        return "whitespace" if self.analyses else self.splitter

    @property
    def keeps_every_word(self) -> bool:
        return self.min_count <= 1 and not (self.max_final_vocab or self.max_vocab_size)
