"""Compressed files, known by the ends of their names."""

import io
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

_PIECE = 1 << 16
# smart_open's. Asking it would cost every plain file a tenth of a second of imports.
_ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".lz4")


def _zstd_decompressor() -> Any:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    # The default refuses what `zstd --long=31` writes.
    return zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31})


# Python's own readers take a padded or damaged later stream for the end of the file. The modules
# are imported late, as Python may have been built without them.
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".bz2": lambda: import_module("bz2").BZ2Decompressor(),
    ".xz": lambda: import_module("lzma").LZMADecompressor(),
    ".zst": _zstd_decompressor,
}


def load_smart_open() -> Any:
    """smart_open, imported late because it loads every cloud client that is installed."""
    import smart_open

    return smart_open


def compression_of(name: str) -> str:
    """The ending that says how the file is compressed, or ""."""
    ending = os.path.splitext(name)[1].lower()
    return ending if ending in _ENDINGS else ""


def extension_of(name: str) -> str:
    """In lower case, and apart from that of any compression."""
    return os.path.splitext(name.lower().removesuffix(compression_of(name)))[1]


def compressed(file: Any, mode: str, ending: str) -> Any:
    """`file` through the compression that `ending` names. Closing that may close `file`."""
    if not ending:
        return file
    try:
        if mode == "rb" and ending in _DECOMPRESSORS:
            return io.BufferedReader(_Streams(file, _DECOMPRESSORS[ending]))
        return load_smart_open().compression.compression_wrapper(file, mode, ending)
    except ImportError as error:
        if ending in (".bz2", ".xz"):
            raise ImportError(
                f"this Python was built without the module for {ending} files ({error}): use "
                "another Python, or another compression, such as .gz"
            ) from error
        extra = f"smart_open[{ending[1:]}]"
        raise ImportError(f"{ending} files need a package: pip install '{extra}'") from error


class Borrowed(io.RawIOBase):
    """Reads through a function, so that closing it leaves the file behind that open."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._spare = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._spare or self._read(len(buffer))
        data, self._spare = data[: len(buffer)], data[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)


class _Streams(Borrowed):
    """Compressed streams end to end, with nothing but zeros between and after them."""

    def __init__(self, file: Any, new_decompressor: Callable[[], Any]) -> None:
        super().__init__(self._unpack)
        self._file, self._new = file, new_decompressor
        self._current = new_decompressor()

    def _unpack(self, count: int) -> bytes:
        while True:
            data = b""
            if self._current.eof:
                data = self._current.unused_data.lstrip(b"\0")
                while not data:
                    if not (data := self._file.read(_PIECE)):
                        return b""
                    data = data.lstrip(b"\0")
                self._current = self._new()
            elif self._current.needs_input and not (data := self._file.read(_PIECE)):
                raise EOFError("the compressed data stops before its end")
            if unpacked := self._current.decompress(data, count):
                return bytes(unpacked)
