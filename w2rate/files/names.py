"""Find the files that a source stands for: a path, glob, folder, URL, open file, or list."""

import contextlib
import errno
import glob
import io
import os
import re
import reprlib
from collections.abc import Iterator
from typing import Any

ARCHIVE = r"(?i:\.(?:zip|tgz|tbz2?|txz|tar(?:\.(?:gz|bz2|xz|zst|lz4))?))"

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
_MEMBER = re.compile(rf"{ARCHIVE}(?=/.)")
_LONGEST_PATTERN = 4096
# Hidden files, and what Spark, Hadoop, macOS and Windows leave beside the data.
_NOT_DATA = re.compile(
    r"\..*|_SUCCESS|_temporary|_(common_)?metadata|_(started|committed)_\d+|__MACOSX|Thumbs\.db"
)
_SAVED_MODEL = b'{"__metadata__":{"format":"w2rate"'  # after the 8 bytes of the header's length


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def is_data(file_name: str) -> bool:
    return not _NOT_DATA.fullmatch(file_name)


def is_open_file(value: Any) -> bool:
    """Wrappers, such as tempfile's, have a file's methods without its class."""
    methods = (getattr(value, name, None) for name in ("read", "readline"))
    return isinstance(value, io.IOBase) or all(map(callable, methods))


def is_source(value: Any) -> bool:
    """Whether `value` stands for files. A list of strings does not: it is a list of texts."""
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], os.PathLike | io.IOBase)
    return isinstance(value, str | os.PathLike) or is_open_file(value)


def find_files(source: Any) -> list[Any]:
    """The name of each file in the order of reading, or the file itself if it is open."""
    if not is_source(source):
        raise TypeError(
            "expected a path, a list of pathlib.Path objects or an open file, "
            f"not {reprlib.repr(source)}"
        )
    return [file for part in _parts(source) for file in _files_of(part)]


def local_files(source: Any) -> list[str]:
    """The files on this machine that reading `source` would read. Anything else has none."""
    names = []
    for part in _parts(source) if is_source(source) else ():
        if isinstance(part, str | os.PathLike):
            names += [split_member(name)[0] for name in _matches(_name_of(part))]
        elif isinstance(name := getattr(part, "name", None), str):
            names.append(name)
    return list(filter(os.path.isfile, names))


def reads_once(source: Any) -> bool:
    """Whether reading uses up any part of the source, as with an open file or a pipe."""
    for part in _parts(source):
        if not isinstance(part, str | os.PathLike):
            return True
        path = _name_of(part)
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            return True
    return False


def split_member(name: str) -> tuple[str, str | None]:
    """Part "a.zip/b.txt" into a local archive and its member. Any other name has no member."""
    for found in _MEMBER.finditer(name):
        if os.path.isfile(name[: found.end()]):
            return name[: found.end()], name[found.end() + 1 :]
    return name, None


def _parts(source: Any) -> Any:
    return source if isinstance(source, list | tuple) else [source]


def _name_of(path: str | os.PathLike[str]) -> str:
    return os.path.expanduser(os.fsdecode(path))


def _files_of(part: Any) -> list[Any]:
    if is_open_file(part):
        if getattr(part, "closed", False):
            raise ValueError("the file is closed. Pass its path instead.")
        if isinstance(part, io.IOBase) and not part.readable():
            raise ValueError("the file is not open for reading. Pass its path instead.")
        return [part]
    if not isinstance(part, str | os.PathLike):
        raise TypeError(f"a list of files holds paths and open files, not {type(part).__name__}")
    name = _name_of(part)
    if files := _matches(name):
        return files
    if os.path.isdir(name):
        raise FileNotFoundError(
            f"the folder {name!r} holds no files, apart from hidden ones and saved models"
        )
    raise FileNotFoundError(errno.ENOENT, "No such file or folder", name[:300])


def _matches(name: str) -> list[str]:
    """A name that exists is never taken as a pattern."""
    if is_url(name) or split_member(name)[1]:
        return [name]
    paths = [name]
    if not os.path.exists(name):
        is_pattern = len(name) < _LONGEST_PATTERN and name.isprintable() and glob.has_magic(name)
        paths = sorted(glob.glob(name, recursive=True)) if is_pattern else []
        paths = [path for path in paths if is_data(os.path.basename(path))]
    files = (file for path in paths for file in (_under(path) if os.path.isdir(path) else [path]))
    distinct = dict.fromkeys(files)  # ** matches a folder and its files too
    return [file for file in distinct if file == name or not _is_saved_model(file)]


def _is_saved_model(path: str) -> bool:
    """Models and checkpoints, under any name, are often kept beside their text."""
    if not os.path.isfile(path):  # reading a pipe would use it up
        return False
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read(8 + len(_SAVED_MODEL))[8:] == _SAVED_MODEL
    return False  # its reader will say what is wrong


def _under(folder: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in ancestors:  # A link back to a folder that is being read.
        return
    for name in filter(is_data, sorted(os.listdir(folder))):
        path = os.path.join(folder, name)
        if os.path.isdir(path):
            yield from _under(path, (*ancestors, real))
        elif os.path.isfile(path) or not os.path.exists(path):  # A broken link is an error.
            yield path
