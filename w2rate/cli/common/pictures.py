"""Writes the picture that a command draws."""

import os
from collections.abc import Callable
from typing import Any

from ...files.local import atomic_output
from .files import STANDARD, check_output, output_path

PICTURES = ("png", "svg", "pdf")


def write_picture(output: str, draw: Callable[[], Any], *inputs: str) -> None:
    """`draw` gives a figure. It is called only if `output` can be written, and is no input."""
    kind = "png" if output == STANDARD else os.path.splitext(output)[1][1:].lower()
    if kind not in PICTURES:
        raise ValueError(f"the picture's name must end in .png, .svg or .pdf, unlike {output}")
    check_output(output, *inputs, binary=True)
    figure = draw()
    with output_path(output) as path, atomic_output(path) as file:
        figure.savefig(file, format=kind, dpi=150)
