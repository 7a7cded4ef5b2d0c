"""The safetensors header: reading it, and refusing one that is foreign, newer or damaged."""

import json
import math
import re
from typing import Any, BinaryIO, NamedTuple

import numpy as np

FORMAT_VERSION = 3
MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
DTYPES = {
    f"{letter.upper()}{8 * size}": np.dtype(f"<{letter}{size}")
    for letter, sizes in {"f": (2, 4, 8), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8)}.items()
    for size in sizes
} | {"BOOL": np.dtype(bool)}
# With no magic number, it begins with six small settings, and then its loss and model of 1 to 3.
_OLD_FASTTEXT = re.compile(rb"(?s)(..\0\0){6}([\x01-\x03]\0\0\0){2}")
IDENTIFYING_BYTES = 32


class Entry(NamedTuple):
    """Where a tensor lies, in bytes from the end of the header."""

    start: int
    end: int
    name: str
    dtype: np.dtype
    shape: list[int]


class ForeignFileError(ValueError):
    """It has `filename`, so that the command line can advise its own commands instead."""

    filename: str


def require_known_version(version: int, path: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has the newer format {version}, and this w2rate reads up to "
            f"{FORMAT_VERSION}; upgrade w2rate"
        )


def identify(start: bytes) -> str | None:
    """What to do with a file that begins with `start`, if it is a model of a known library."""
    if start[8:10] == b'{"' and start[4:8] == bytes(4):
        return "it is a safetensors file; if w2rate saved it, use KeyedVectors.load"
    if start[:1] == b"\x80" and start[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
        return (
            "it is a pickle, as gensim's save() writes; load it in gensim, export it with "
            "save_word2vec_format and read that with KeyedVectors.load_word2vec_format"
        )
    if start[:4] == (793712314).to_bytes(4, "little"):
        return "it is a fastText model; read it with KeyedVectors.load_fasttext_format"
    if _OLD_FASTTEXT.match(start):
        return (
            "it is a fastText model in the format from before mid-2017, which w2rate cannot read; "
            "use its .vec file, or to keep its n-grams, load it with "
            "gensim.models.fasttext.load_facebook_vectors and give the result as pretrained="
        )
    return None


def damaged(path: str, reason: str) -> ValueError:
    return ValueError(f"{path} is damaged: {reason}. Copy or save it again.")


def read_header(file: BinaryIO, path: str) -> dict[str, Any]:
    start = file.read(9)
    if not start:
        raise damaged(path, "it is empty")
    if start[8:] != b"{" or start[4:8] != bytes(4):
        advice = identify(start + file.read(IDENTIFYING_BYTES)) or (
            "for word2vec or GloVe vectors use KeyedVectors.load_word2vec_format (binary=True "
            "for .bin, no_header=True for GloVe), and unpack a compressed w2rate file first"
        )
        error = ForeignFileError(f"{path} is not a w2rate file: {advice}")
        error.filename = path
        raise error
    size = int.from_bytes(start[:8], "little")
    if not 2 <= size <= MAX_HEADER_BYTES:
        raise damaged(path, f"it claims a header of {size:,} bytes")
    text = b"{" + file.read(size - 1)
    if len(text) < size:
        raise damaged(path, "it is truncated")
    try:
        return json.loads(text.decode())
    except (ValueError, RecursionError):
        raise damaged(path, "its header is not JSON") from None


def description(entry: Any, path: str) -> tuple[str, int, dict[str, Any]]:
    """The kind, the format's version and the metadata."""
    if not isinstance(entry, dict) or entry.get("format") != "w2rate":
        raise ValueError(f"{path} is not a w2rate file: it is another program's safetensors file")
    version = entry.get("format_version")
    if not (
        isinstance(version, str) and version.isdecimal() and len(version) < 10 and int(version)
    ):
        raise damaged(path, "it has no format version")
    require_known_version(int(version), path)
    try:
        kind, metadata = entry["kind"], json.loads(entry["metadata"])
    except (KeyError, TypeError, ValueError, RecursionError):
        kind = metadata = None
    if not isinstance(kind, str) or not isinstance(metadata, dict):
        raise damaged(path, "its metadata cannot be read")
    return kind, int(version), metadata


def entries(header: dict[str, Any], size: int, path: str) -> list[Entry]:
    """The tensors in the file's order, checked to fill exactly `size` bytes."""
    layout = []
    for name, entry in header.items():
        try:
            dtype, shape = DTYPES[entry["dtype"]], list(entry["shape"])
            start, end = entry["data_offsets"]
            sound = (
                len(shape) <= 32
                and all(type(number) is int and number >= 0 for number in (start, end, *shape))
                and end - start == math.prod(shape) * dtype.itemsize
            )
        except (KeyError, TypeError, ValueError):
            sound = False
        if not sound:
            raise damaged(path, f"the description of {name!r} makes no sense")
        layout.append(Entry(start, end, name, dtype, shape))
    layout.sort()
    ends = [0, *(end for _, end, *_ in layout)]
    if ends[:-1] != [start for start, *_ in layout]:
        raise damaged(path, "its tensors overlap or leave gaps")
    if ends[-1] != size:
        fault = "truncated" if size < ends[-1] else "too long"
        raise damaged(path, f"it is {fault}, with {size:,} bytes of tensors for {ends[-1]:,}")
    return layout
