"""What to tell someone who brings a keyword or a method from gensim, fastText or GloVe."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

# Advised only where the call takes the new name.
_RENAMED = {
    "vector_size": ("size", "dim", "no_components"),
    "epochs": ("iter", "epoch", "steps"),
    "alpha": ("lr", "eta", "learning_rate"),
    "window": ("ws", "window_size"),
    "negative": ("neg",),
    "sample": ("t",),
    "workers": ("thread", "threads", "n_jobs"),
    "seed": ("random_state",),
    "min_count": ("minCount",),
    "min_n": ("minn",),
    "max_n": ("maxn",),
    "bigrams": ("wordNgrams",),
    "pretrained": ("pretrainedVectors",),
    "label_prefix": ("label",),
    "progress": ("verbose",),
}
_OUR_NAME = {theirs: ours for ours, names in _RENAMED.items() for theirs in names}

# For each class, and under "" for all, the advice for each group of keywords and attributes.
_ADVICE = {
    "": {
        "input": "give the corpus as the first argument of the constructor or of fit",
        "sentences documents corpus_iterable": "give the corpus as the first argument",
        "trim_rule": "filter the tokens of your sentences instead",
        "batch_words queue_factor": "threads take their own work, so leave it out",
        "sorted_vocab": "words are always sorted by falling count, so leave it out",
        "hashfxn": "the initial weights depend on seed alone, so leave it out",
        "keep_raw_vocab null_word comment word_count": "it has no counterpart, so leave it out",
        "quantize": "use compact(), which returns a new model",
        "init_sims": "queries need no preparing, so leave it out",
    },
    "Word2Rate": {
        "loss": "negative sampling is the default, and hs=1 is hierarchical softmax",
        "model": "use mode='cbow', with sg=1 for skip-gram",
        "cbow_mean": "each mode fixes how its context is summed, so leave it out",
        "word_ngrams": "min_n and max_n turn subwords on, so leave it out",
        "predict_output_word": "use predict(left, right)",
        "running_training_loss": "use get_latest_training_loss()",
        "intersect_word2vec_format": "give the vectors to the constructor as pretrained=",
        "infer_vector": "use embed([tokens])[0]",
    },
    "Doc2Rate": {
        "dm dm_mean dm_concat dm_tag_count dbow_words window shrink_windows negative ns_exponent "
        "hs sample": "Doc2Rate has one objective, which takes no such setting, so leave it out",
        "min_alpha start_alpha end_alpha": "the steps shrink by themselves, so leave it out",
        "update": "call add(documents) to make more searchable, then train(all_documents)",
        "docvecs": "use dv",
        "similarity_unseen_docs": "use infer_vector(first) @ infer_vector(second)",
    },
    "GloVe": {
        "min_alpha start_alpha end_alpha": "the steps shrink by themselves, so leave it out",
        "build_vocab": "train() builds the vocabulary",
    },
    "ELMo": {"build_vocab": "train() builds the vocabulary"},
    "TextClassifier": {
        "loss": "the default is an SVM's hinge, tfidf=False is a softmax, and multi_label=True is "
        "one-vs-all"
    },
}
Method = TypeVar("Method", bound=Callable[..., Any])


def advice_on(kind: type, name: str) -> str | None:
    """What to do instead of using a keyword or an attribute that the class lacks."""
    for owner in (*(base.__name__ for base in kind.__mro__), ""):
        for names, advice in _ADVICE.get(owner, {}).items():
            if name in names.split():
                return advice
    return None


def hints_keywords(method: Method) -> Method:
    """Adds advice to the TypeError for an unknown keyword."""
    known = list(inspect.signature(method).parameters)[1:]

    @functools.wraps(method)
    def explained(self: Any, *args: Any, **keywords: Any) -> Any:
        try:
            return method(self, *args, **keywords)
        except TypeError:
            if unknown := [name for name in keywords if name not in known]:
                raise TypeError(_refusal(type(self), method.__name__, unknown, known)) from None
            raise

    return cast(Method, explained)


def _refusal(kind: type, method: str, unknown: list[str], known: Collection[str]) -> str:
    """Of all the keywords at once, so that a script needs one round of mending."""
    grouped: dict[str, list[str]] = {}
    for name in unknown:
        grouped.setdefault(_cure(kind, name, known), []).append(repr(name))
    call = kind.__name__ if method == "__init__" else f"{kind.__name__}.{method}"
    parts = (f"takes no {' or '.join(names)}: {cure}" for cure, names in grouped.items())
    return f"{call} " + "; it ".join(parts)


def _cure(kind: type, name: str, known: Collection[str]) -> str:
    ours = _OUR_NAME.get(name, name)
    if ours in known:
        caution = ", which is on another scale, so start from its default" * (name == "lr")
        return f"use {ours}{caution}"
    if ours in inspect.signature(kind).parameters:
        return f"give {ours} to the constructor"
    if advice := advice_on(kind, name):
        return advice
    close = difflib.get_close_matches(name, known, 1, 0.75)
    return f"did you mean {close[0]}?" if close else "leave it out"
