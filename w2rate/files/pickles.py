"""A pickle holds what a file would, so it depends on the file format and not on the classes."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from .migrations import Contents
from .quantised import unfolded
from .tensor_file import FORMAT_VERSION, Stored, present_format, string_tensors

_KEY = "w2rate contents"


def pack(contents: Contents, attributes: dict[str, Any]) -> dict[str, Any]:
    """An object's pickled state. `attributes` are whatever else it has."""
    metadata, tensors = contents
    return attributes | {_KEY: (FORMAT_VERSION, metadata, unfolded(tensors))}


def unpack(kind: str, state: dict[str, Any]) -> tuple[Stored, dict[str, Any]]:
    """The contents and the other attributes."""
    attributes = dict(state)
    version, metadata, tensors = attributes.pop(_KEY, None) or (1, *_TAKE[kind](attributes))
    return present_format("the pickle", kind, version, metadata, tensors), attributes


# The release of format 1 pickled its objects as they were. Each function below takes that
# release's attributes out of `own`, and returns what it would have saved.


def _take_vectors(own: dict[str, Any]) -> Contents:
    tensors = string_tensors("words", own.pop("_words")) | {"vectors": own.pop("_rows")}
    if (counts := own.pop("_counts")) is not None:
        tensors["counts"] = counts
    if attributes := own.pop("_attributes"):
        tensors |= string_tensors("word_attributes", [json.dumps(attributes)])
    if subwords := own.pop("_subwords"):
        tensors["ngram_range"] = np.array([subwords.min_n, subwords.max_n], np.int64)
        tensors["ngram_vectors"] = subwords.table
        if subwords.offset is not None:
            tensors["ngram_offset"] = subwords.offset
    for cache in ("_borrowed", "_index", "_cached_scales"):
        del own[cache]
    return {}, tensors


def _take_word2rate(own: dict[str, Any]) -> Contents:
    settings, state = own.pop("settings"), own.pop("_state", None)
    return _word2rate(state) if state else ({"settings": vars(settings)}, {})


def _word2rate(state: Any) -> Contents:
    words, counts, rare_words, rare_counts = state.vocabulary.arguments
    weights, readout = state.weights, state.cached_readout
    tensors = {
        "vocabulary_counts": counts,
        "rare_counts": rare_counts,
        "targets": weights.targets,
        "context_vectors": weights.vectors,
        "ngram_vectors": weights.ngrams,
        "matrices": weights.matrices,
        "tree": weights.tree,
    }
    tensors = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    tensors |= string_tensors("words", words) | string_tensors("rare_words", rare_words)
    if readout:
        tensors |= readout.wv._tensors() | {"common_direction": readout.common}
    plain = ("trained", "divergence", "corpus_count", "corpus_total_words")
    return {name: getattr(state, name) for name in plain} | {
        "settings": vars(state.settings),
        "history": [asdict(epoch) for epoch in state.history],
        "schedule": state.schedule and vars(state.schedule),
        "wv_edits": readout.wv._edits if readout else 0,
    }, tensors


def _take_glove(own: dict[str, Any]) -> Contents:
    names = ("settings", "_vocabulary", "_weights", "_history", "_wv", "_divergence", "_running")
    settings, vocabulary, weights, history, wv, divergence, _ = (own.pop(n, None) for n in names)
    if weights is None:
        return {"settings": vars(settings)}, {}
    words, counts, *_ = vocabulary.arguments
    tensors = string_tensors("words", words) | {"weights": weights, "vocabulary_counts": counts}
    return {
        "settings": vars(settings),
        "history": [asdict(epoch) for epoch in history or ()],
        "divergence": divergence,
        "wv_edits": wv._edits if wv else 0,
    }, tensors | (wv._tensors() if wv else {})


def _take_classifier(own: dict[str, Any]) -> Contents:
    fitted = own.pop("_fitted", None)
    if fitted is None:
        return {"pretrained_settings": None, "tokenizer": None}, {}
    words, counts, *_ = fitted.vocabulary.arguments
    tensors = string_tensors("words", words) | vars(fitted.network) | {"vocabulary_counts": counts}
    if fitted.slots is not None:
        used = np.flatnonzero(fitted.slots)
        tensors["buckets"] = used[np.argsort(fitted.slots[used])].astype(np.int32)
    if chains := fitted.chains:
        inner = _word2rate(chains.state)[1]
        inner |= {"feature_centre": chains.centre, "feature_scale": chains.scale}
        tensors |= {f"pretrained.{name}": tensor for name, tensor in inner.items()}
    return {
        "settings": vars(fitted.settings),
        "tokenizer": fitted.tokenizer,
        "classes": fitted.classes.tolist(),
        "losses": fitted.losses,
        "pretrained_settings": chains and vars(chains.state.settings),
    }, tensors


_TAKE = {
    "vectors": _take_vectors,
    "word2rate": _take_word2rate,
    "glove": _take_glove,
    "classifier": _take_classifier,
}
