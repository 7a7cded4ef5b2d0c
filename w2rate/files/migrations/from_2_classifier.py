"""From format 2 to format 3: classifier."""

from .contents import Contents, Metadata, Tensors


def step(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    if kind != "classifier" or "settings" not in metadata:
        return metadata, tensors
    # Format 1 had none of these settings, and format 2 derived none of them from the data.
    settings = {"min_n": 0, "max_n": 0, "tfidf": None, "threshold": 0.5} | metadata["settings"]
    return metadata | {
        "settings": settings,
        "ngrams": [settings["min_n"], settings["max_n"]],
        "tfidf": settings["max_n"] > 0 if settings["tfidf"] is None else settings["tfidf"],
        "cutoffs": [settings["threshold"]] * 2,
    }, tensors
