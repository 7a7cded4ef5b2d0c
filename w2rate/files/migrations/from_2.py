"""From format 2 to format 3.

What format 2 did otherwise:

- Dropped words: `rare_codes`, `rare_counts` and `rare_floor` hold short hashes of them, with their
  counts. Load such a file and save it again to be rid of them.
- An unfinished run: Its fingerprint covered those words, so it is replaced by the version's number,
  and the run knows its corpus by the totals.
- Edits to `wv`: Not recorded. `unrecorded_edits` marks that they must be found by comparing with
  the weights.
- Look-ups: No folding.
- Forms of a word: Joined by an earlier rule, which a number in the constant `least_form_evidence`
  selects.
- Documents: `analyser` 0: the `"text"` tokenizer, and words with the same first 7 letters are one
  family.
"""

import numpy as np

from .contents import Contents, Metadata, Tensors

_FORMAT_2_MARK = 1 << 62  # which the fingerprints of format 1 lack


def step(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    for part in (_corpus, _sequences, _documents, _classifier):
        metadata, tensors = part(kind, metadata, tensors)
    return metadata, tensors


def _corpus(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    if schedule := metadata.get("schedule"):
        # The fingerprint covered the dropped words, so only the number of its format is kept.
        format_ = 2 if schedule["corpus"] >= _FORMAT_2_MARK else 1
        metadata = metadata | {"schedule": schedule | {"corpus": format_}}
    if metadata.get("wv_edits"):
        metadata = metadata | {"unrecorded_edits": True}
    return metadata, tensors


def _sequences(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    if kind != "word2rate" or "census" not in metadata:
        return metadata, tensors
    events = np.zeros(0, np.float32)
    # The rows are taken to have learned all that made the vocabulary. A compact model has no sums.
    if metadata["trained"] and "vocabulary_counts" in tensors and len(tensors.get("sums", ())):
        special = [metadata["census"][name] for name in ("unknown_tokens", "ends")]
        events = np.append(special, tensors["vocabulary_counts"]).astype(np.float32)
    pacing = {"row_events": events, "sum_factors": np.ones(0, np.float32)}
    # The fingerprints covered the dropped words, so that a reader could test a guess at one.
    marks = {"counted_corpora": [], "tuning": metadata["tuning"] | {"probed": None}}
    return metadata | marks | {"filler": None}, tensors | pacing


def _documents(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    if kind != "documents":
        return metadata, tensors
    metadata = metadata | {"settings": metadata["settings"] | {"analyser": 0}}
    if "recipe" not in metadata:  # a pickle of a model that has read nothing
        return metadata, tensors
    endings = metadata["endings"]
    words = len(tensors.get("families", ()))
    metadata |= {
        "endings": endings and [[ending, "", 3] for ending in endings],
        "next_key": len(tensors.get("index_lengths", ())),
        "first_words": words,
        "learned_words": words,
        "folder": None,
        "changed": metadata.pop("origin") is None,
    }
    return metadata, tensors


def _classifier(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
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
