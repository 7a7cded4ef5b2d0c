"""From format 2 to format 3: documents."""

from .contents import Contents, Metadata, Tensors


def step(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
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
