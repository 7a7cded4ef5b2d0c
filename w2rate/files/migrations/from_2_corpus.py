"""From format 2 to format 3: the corpus of the latest run, and edits to the word vectors."""

from .contents import Contents, Metadata, Tensors

_FORMAT_2_MARK = 1 << 62  # which the fingerprints of format 1 lack


def step(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    if schedule := metadata.get("schedule"):
        # The fingerprint covered the dropped words, so only the number of its format is kept.
        format_ = 2 if schedule["corpus"] >= _FORMAT_2_MARK else 1
        metadata = metadata | {"schedule": schedule | {"corpus": format_}}
    if metadata.get("wv_edits"):
        metadata = metadata | {"unrecorded_edits": True}
    return metadata, tensors
