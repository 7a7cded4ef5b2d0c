"""Hand a task's tokens to an encoder in the form it was trained on, and check its answer."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ..queries.poolings import Pooling
from ..training.corpus_model import CorpusModel


class Model(Protocol):
    @property
    def embed(self) -> Callable[..., Any]: ...


Encoder = Model | Callable[..., Any]

# Pair features are products, and gradients are squared: all must stay within float32.
LARGEST_VALUE = 1e8
DETACHED_CLITIC = re.compile(r" (?=(?:n't|'(?:s|t|d|m|re|ve|ll))(?: |$))", re.IGNORECASE)
TREEBANK_MARKS = {"``": '"', "''": '"', "-lrb-": "(", "-rrb-": ")"}


def embedder(
    encoder: Encoder, lowercase: bool | None = None, pooling: Pooling = None
) -> Callable[[Sequence[Sequence[str]]], np.ndarray]:
    """A function from tokenised sentences to finite float32 rows."""
    encode = getattr(encoder, "embed", encoder)
    if not callable(encode):
        raise TypeError(
            "the encoder must be a model with an embed method, or a function from token lists "
            f"to vectors, not {type(encoder).__name__}"
        )
    options = {} if pooling is None else {"pooling": pooling}
    reads_text = getattr(getattr(encoder, "settings", None), "tokenizer", None) == "text"
    keys = getattr(getattr(encoder, "wv", None), "index_to_key", [])[:10_000]
    words = [key for key in keys if isinstance(key, str)]
    # A task's tokens come from text, and only as text can they name a model's integers.
    reads_text |= isinstance(encoder, CorpusModel) and len(words) < len(keys)
    if lowercase is None:
        # A lower-case vocabulary may still hold a few markers, such as <UNK>.
        lowercase = sum(word != word.lower() for word in words) < len(words) / 100
    knows_contractions = any(word.endswith("n't") and word != "n't" for word in words)

    def as_text(tokens: list[str]) -> str:
        """Undo Treebank spelling, which a model trained on running text has never seen."""
        text = " ".join(TREEBANK_MARKS.get(token.lower(), token) for token in map(str, tokens))
        return DETACHED_CLITIC.sub("", text) if knows_contractions else text

    def embed(sentences: Sequence[Sequence[str]]) -> np.ndarray:
        tokens = [
            [t.lower() if lowercase and isinstance(t, str) else t for t in s] for s in sentences
        ]
        vectors = encode(list(map(as_text, tokens)) if reads_text else tokens, **options)
        # A copy, since an encoder may write every batch to the same buffer.
        vectors = np.array(vectors, dtype=np.float32, order="C")
        if vectors.ndim != 2 or len(vectors) != len(sentences) or not vectors.size:
            raise ValueError(
                f"the encoder must return a row for each of the {len(sentences)} sentences, "
                f"not an array of shape {vectors.shape}"
            )
        usable = (np.abs(vectors) < LARGEST_VALUE).all(axis=1)
        if not usable.all():
            raise ValueError(
                f"the encoder gave NaN or a value beyond {LARGEST_VALUE:g} for "
                f"{' '.join(map(str, sentences[usable.argmin()]))!r}; scale its vectors, "
                "and return zeros for a sentence without known words"
            )
        return vectors

    return embed


def senteval_hooks(
    model: Encoder, *, lowercase: bool | None = None, pooling: Pooling = None
) -> tuple[Callable[[Any, Any], None], Callable[[Any, list[list[str]]], np.ndarray]]:
    """The `prepare` and `batcher` for `senteval.engine.SE(params, batcher, prepare)`.

    The arguments are as for `evaluate`.
    """
    embed = embedder(model, lowercase, pooling)

    def prepare(params: Any, samples: Any) -> None:
        """The model is already trained, and learns nothing from a task's sentences."""

    def batcher(params: Any, batch: list[list[str]]) -> np.ndarray:
        return embed(batch)

    return prepare, batcher
