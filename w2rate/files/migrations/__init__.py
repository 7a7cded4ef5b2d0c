"""Brings what an earlier format held up to the present one, so that loaders know one format.

A step goes from one version to the next. It may be given only some of a file's tensors.
"""

from . import from_1, from_2
from .contents import Contents, Metadata, Tensors

_STEPS = {1: from_1.step, 2: from_2.step}


def upgraded(kind: str, version: int, metadata: Metadata, tensors: Tensors) -> Contents:
    for earlier in range(version, max(_STEPS) + 1):
        metadata, tensors = _STEPS[earlier](kind, metadata, tensors)
    return metadata, tensors
