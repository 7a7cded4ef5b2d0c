"""Word2Rate and Doc2Rate as steps of a scikit-learn pipeline: `pip install 'w2rate[eval]'`."""

import copy
import os
from typing import Any, ClassVar, Self

import numpy as np

from .classifier.examples import column_texts
from .documents.model import Doc2Rate
from .files.local import FilePath
from .queries.poolings import Pooling
from .tables.memory import is_table
from .word2rate import Word2Rate

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError(
        "w2rate.sklearn needs scikit-learn: pip install 'w2rate[eval]'", name="sklearn"
    ) from error

__all__ = ["Doc2RateTransformer", "Word2RateTransformer"]


class _TextTransformer(TransformerMixin, BaseEstimator):
    """A column of texts to a model's vectors. The parameters are `model` and its settings."""

    _MODEL: ClassVar[Any]
    _SHARED: ClassVar[tuple[str, ...]] = ("pretrained",)  # what it learns from, besides the texts
    model: Any
    pretrained: Any
    column: str | int | None

    def _embed(self, model: Any, texts: list[Any]) -> np.ndarray:
        return np.asarray(model.embed(texts))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the texts of `X`, unless a `model` was given. `y` is ignored."""
        self._fit(self._texts(X) if self.model is None else [])
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and then `transform`, reading `X` once, so that it may be a generator."""
        # Not through `transform`: pandas output would take its index from the list, not from X.
        texts = self._texts(X)
        return self._embed(self._fit(texts), texts)

    def transform(self, X: Any) -> np.ndarray:
        """A float32 row for each text."""
        return self._embed(self._fitted(), self._texts(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as word2rate0 and word2rate1, whatever the input was called."""
        size, prefix = self._embed(self._fitted(), []).shape[1], self._MODEL.__name__.lower()
        return np.array([f"{prefix}{column}" for column in range(size)], object)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. A new `model` needs no fit, so it takes over at once."""
        if params.get("model", self.model) is not self.model:
            self.__dict__.pop("model_", None)
        super().set_params(**params)
        return self

    @classmethod
    def _options(cls) -> list[str]:
        return [*cls._SHARED, *cls._MODEL.setting_types()]

    def _fit(self, texts: list[Any]) -> Any:
        given = {name: getattr(self, name) for name in self._options()}
        settings = {name: value for name, value in given.items() if value is not None}
        settings.pop("column", None)  # it describes X, whichever model is used
        if self.model is None:
            model = self._MODEL(**settings, progress=False).fit(texts)
        elif settings:
            raise ValueError(f"a given model is not trained again: leave out {', '.join(settings)}")
        elif isinstance(self.model, self._MODEL):
            model = self.model
        elif isinstance(self.model, str | os.PathLike):
            model = self._MODEL.load(self.model)
        else:
            raise TypeError(
                f"model must be a {self._MODEL.__name__} or a path, not {type(self.model).__name__}"
            )
        self._embed(model, [])  # refuses an untrained model, or a pooling that it lacks
        self.model_ = model
        return model

    def _fitted(self) -> Any:
        if self.model is not None and not hasattr(self, "model_"):  # it needs no fit
            self._fit([])
        check_is_fitted(self, "model_")
        return self.model_

    def _texts(self, X: Any) -> list[Any]:
        """The rows of a list, an array or a column, or of a table's only or named column."""
        shape: tuple[int, ...] = getattr(X, "shape", ())
        of_tokens = isinstance(X, np.ndarray) and X.dtype.kind in "iu"
        is_named = self.column is not None and is_table(X)
        if len(shape) == 2 and shape[1] != 1 and not (of_tokens or is_named):
            raise ValueError(
                f"X has {shape[1]} columns: pass the one of text, as in table['text'], or name it "
                "with column=, or pass rows of tokens as a list of lists"
            )
        texts, is_one = column_texts(X, self.column)
        if is_one:
            raise TypeError("X must be a list or column of texts, not one text")
        return texts

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An earlier release's pickle lacks the settings that came later.
        super().__setstate__(dict.fromkeys(self._options()) | state)

    def __sklearn_clone__(self) -> Self:
        # A given model, pretrained vectors or a teacher are only read, so clones share them.
        rest, shared = copy.copy(self), {n: getattr(self, n) for n in ("model", *self._SHARED)}
        rest.__dict__.update(dict.fromkeys(shared))
        twin: Self = BaseEstimator.__sklearn_clone__(rest)
        twin.__dict__.update(shared)
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        tags.requires_fit = self.model is None
        tags.non_deterministic = self.model is None and self.workers != 1
        return tags


class Word2RateTransformer(_TextTransformer):
    """Turns a column of texts, or of token lists, into the rows of `Word2Rate.embed`.

    It needs the extra `eval`. With `set_output`, rows keep their index. Arguments that are not
    listed here are `Word2Rate`'s settings, with which `fit` trains a model on its texts.

    Args:
        model: A trained `Word2Rate` or its path. It is never trained further, needs no `fit`, and
            clones share it. Settings are then refused, apart from `column`.
        pooling: As for `embed`.
        column: The text's column, where `X` is a table or dicts.

    Attributes:
        model_ (Word2Rate): The model that was trained or given.
    """

    _MODEL = Word2Rate

    def __init__(
        self,
        model: Word2Rate | FilePath | None = None,
        *,
        pooling: Pooling = None,
        pretrained: Any = None,
        freeze: bool | None = None,
        mode: str | None = None,
        vector_size: int | None = None,
        window: int | None = None,
        shrink_windows: bool | None = None,
        min_count: int | None = None,
        max_final_vocab: int | None = None,
        max_vocab_size: int | None = None,
        sample: float | None = None,
        sg: bool | None = None,
        hs: bool | None = None,
        negative: int | None = None,
        ns_exponent: float | None = None,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
        workers: int | None = None,
        seed: int | None = None,
        split: bool | None = None,
        asymmetric: bool | None = None,
        epsilon: float | None = None,
        chain_size: int | None = None,
        chain_window: int | None = None,
        chain_alpha: float | None = None,
        form_share: float | None = None,
        min_n: int | None = None,
        max_n: int | None = None,
        bucket: int | None = None,
        dropout: float | None = None,
        count_weight: float | None = None,
        phrases: bool | None = None,
        tokenizer: str | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        column: str | int | None = None,
    ) -> None:
        # scikit-learn finds the parameters in this signature, and wants them stored unchecked.
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _embed(self, model: Word2Rate, texts: list[Any]) -> np.ndarray:
        return model.embed(texts, self.pooling)


class Doc2RateTransformer(_TextTransformer):
    """Turns a column of texts, or of token lists, into the rows of `Doc2Rate.embed`.

    It works as `Word2RateTransformer` does. Arguments that are not listed here are `Doc2Rate`'s
    settings, with which `fit` trains a model on its texts.

    Args:
        model: A trained `Doc2Rate` or its path, which is never trained further.
        teacher: As for `Doc2Rate`. Clones share it.
        column: The text's column, where `X` is a table or dicts.
    """

    _MODEL = Doc2Rate
    _SHARED = ("pretrained", "teacher")

    def __init__(
        self,
        model: Doc2Rate | FilePath | None = None,
        *,
        teacher: Any = None,
        pretrained: Any = None,
        freeze: bool | None = None,
        vector_size: int | None = None,
        min_count: int | None = None,
        max_final_vocab: int | None = None,
        max_vocab_size: int | None = None,
        epochs: int | None = None,
        alpha: float | None = None,
        stems: bool | None = None,
        mute_function_words: bool | None = None,
        workers: int | None = None,
        seed: int | None = None,
        tokenizer: str | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        column: str | int | None = None,
        per_file: bool | None = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})
