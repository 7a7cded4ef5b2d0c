"""Finds a teacher by its name, which is how a command line gives one."""

import functools
import importlib
import os
import runpy
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


def named_function(name: str) -> Callable[[list[str]], Any]:
    """`FILE.py:FUNCTION`, `MODULE:FUNCTION`, or a model that sentence-transformers can load."""
    place, _, path = name.rpartition(":")
    found: Any
    if not place or os.path.isdir(name):
        try:
            package = importlib.import_module("sentence_transformers")
        except ImportError as error:
            raise ImportError(
                f"the teacher {name!r} needs sentence-transformers: pip install it, or name a "
                "function of your own, as in teacher.py:encode"
            ) from error
        return functools.partial(package.SentenceTransformer(name).encode, show_progress_bar=False)
    if place.endswith(".py"):
        found = SimpleNamespace(**runpy.run_path(place))
    else:
        found = importlib.import_module(place)
    for part in path.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise ValueError(f"{place} has no function named {path!r} to be the teacher")
    function: Callable[[list[str]], Any] = found
    return function
