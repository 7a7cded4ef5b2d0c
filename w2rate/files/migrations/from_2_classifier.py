"""From format 2 to format 3: classifier."""

from .contents import Contents, Metadata, Tensors


def step(kind: str, metadata: Metadata, tensors: Tensors) -> Contents:
    return metadata, tensors
