"""From format 2 to format 3: sequences."""

import numpy as np

from .contents import Contents, Metadata, Tensors


def step(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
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
