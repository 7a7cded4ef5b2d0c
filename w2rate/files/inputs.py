"""The one way in: each file of a source as a named stream of its unpacked bytes.

Of an archive's several members, the only one with a fitting name is taken: a table with `column=`,
`.bin` for binary vectors, and `.txt` or `.vec` for text vectors. A README, a licence and
`meta.json` do not count. A tar is read twice, first to list it, and a remote archive is first
copied to `TMPDIR`.
"""

import contextlib
import errno
import io
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .compression import Borrowed, compressed, compression_of, extension_of, load_smart_open
from .header import identify
from .names import ARCHIVE, is_data, is_url, split_member

_DAMAGE = (EOFError, OSError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
# These come with modules that may not be installed.
_OTHER_DAMAGE = re.compile(r"LZMAError|ZstdError|RuntimeError\('LZ4F")
_TAR_COMPRESSION = {".tgz": ".gz", ".tbz": ".bz2", ".tbz2": ".bz2", ".txz": ".xz"}
_PAPERWORK = re.compile(
    r"(readme|licen[cs]e|copying|notice|citation|changelog)(\..*)?|meta(data)?\.json", re.I
)
_MISTAKEN = {
    rb"\x1f\x8b": "it is compressed; unpack it, or give its path and end that with .gz",
    rb"\xfd7zXZ": "it is compressed; unpack it, or give its path and end that with .xz",
    rb"BZh\d1AY&SY": "it is compressed; unpack it, or give its path and end that with .bz2",
    rb"\x28\xb5\x2f\xfd": "it is compressed; unpack it, or give its path and end that with .zst",
    rb"PK\x03\x04": "it is a spreadsheet or a zip archive; save it as text, or name it .zip",
    rb"(?s).{257}ustar(\x0000|  \x00)": "it is a tar archive; unpack it, or name it .tar",
    rb"PAR1\x15": "it is a Parquet table; name the column of text with column=",
}


class DamagedFileError(OSError, ValueError):
    """A compressed file or an archive that cannot be read to its end."""


@dataclass(frozen=True)
class Stream:
    """`is_text` says that the file was open as text already, which `file` gives as UTF-8."""

    name: str
    file: io.BufferedReader
    is_text: bool = False

    @property
    def extension(self) -> str:
        return extension_of(_without_query(self.name))

    def mistaken(self) -> str | None:
        """What to do, if the unread file is of a format that people mistake for a plain one."""
        start = self.file.peek(512)
        known = (advice for magic, advice in _MISTAKEN.items() if re.match(magic, start))
        return next(known, identify(start))


def is_plain(file: Any) -> bool:
    """Whether one of `find_files` is a local file whose bytes are read as they lie."""
    if not isinstance(file, str) or not os.path.isfile(file):
        return False
    return not (compression_of(file) or re.search(rf"{ARCHIVE}\Z", file))


@contextlib.contextmanager
def open_stream(file: Any, prefer: tuple[str, ...] = ()) -> Iterator[Stream]:
    """Open one of `find_files`. A file that was open already is read as it is, and stays open.

    Of an archive's several members, the only one with an extension in `prefer` is taken.
    """
    with contextlib.ExitStack() as stack:
        if not isinstance(file, str):
            given = getattr(file, "name", None)
            name = given if isinstance(given, str) else "the open file"
            stack.enter_context(_naming_damage(name))
            yield _borrow(file, name)
            return
        name, member = split_member(file)
        if is_url(name):
            remote = stack.enter_context(load_smart_open().open(name, "rb", compression="disable"))
            raw: Any = _download(remote)
        else:
            raw = stack.enter_context(open(name, "rb"))
        stack.enter_context(_naming_damage(name))
        yield _unpack(raw, name, member, prefer, stack)


@contextlib.contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_damage = isinstance(error, _DAMAGE) or _OTHER_DAMAGE.match(repr(error))
        # A numbered error is the system's, unless a damaged index led to a seek before the start.
        if not is_damage or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise DamagedFileError(
            f"{name} cannot be read to its end: {error}. It may be cut short, damaged, "
            "or not packed as its name says."
        ) from error


def _download(remote: Any) -> io.BufferedReader:
    """Read in order, as not every server can seek."""

    def read(count: int) -> bytes:
        try:
            return bytes(remote.read(count))
        except Exception as error:  # each client has errors of its own
            raise EOFError(f"the download broke off ({error})") from error

    return io.BufferedReader(Borrowed(read))


def seekable(file: Any, stack: contextlib.ExitStack) -> Any:
    """`file`, or a temporary copy for a format that keeps its index at its end."""
    if file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _borrow(file: Any, name: str) -> Stream:
    def encoded(count: int) -> bytes:
        try:
            return bytes(file.read(count).encode(errors="surrogatepass"))
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{name} is not {error.encoding} text ({error.reason}). "
                "Open it with the right encoding=, or pass its path."
            ) from None

    is_text = not isinstance(file, io.BufferedIOBase) and isinstance(file.read(0), str)
    # Unlike read, read1 gives what a pipe holds without waiting for more.
    read = encoded if is_text else file.read1 if type(file) is io.BufferedReader else file.read
    return Stream(name, io.BufferedReader(Borrowed(read)), is_text)


def _without_query(name: str) -> str:
    return re.split("[?#]", name)[0] if name.startswith(("http://", "https://")) else name


def _unpack(
    file: Any, name: str, member: str | None, prefer: tuple[str, ...], stack: contextlib.ExitStack
) -> Stream:
    path = _without_query(name)
    if archive := re.search(rf"{ARCHIVE}\Z", path):
        open_member = _zip_member if archive[0].lower() == ".zip" else _tar_member
        member, file = open_member(seekable(file, stack), path, member, prefer, stack)
        name = path = f"{path}/{member}"
    file = stack.enter_context(compressed(file, "rb", compression_of(path)))
    if type(file) is not io.BufferedReader:
        file = io.BufferedReader(Borrowed(file.read))
    return Stream(name, file)


def _zip_member(
    file: Any, path: str, member: str | None, prefer: tuple[str, ...], stack: contextlib.ExitStack
) -> tuple[str, Any]:
    archive = stack.enter_context(zipfile.ZipFile(file))
    names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    member = _choose(path, names, member, prefer)
    try:
        return member, stack.enter_context(archive.open(member))
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise ValueError(f"cannot open {path}: {error}. Unpack the archive first.") from None


def _tar_member(
    file: Any, path: str, member: str | None, prefer: tuple[str, ...], stack: contextlib.ExitStack
) -> tuple[str, Any]:
    ending = _TAR_COMPRESSION.get(os.path.splitext(path)[1].lower()) or compression_of(path)

    def from_start() -> Any:
        file.seek(0)
        return compressed(io.BufferedReader(Borrowed(file.read)), "rb", ending)

    # A tar has no index, so one pass lists it. Only the end of that checks the compression's sum.
    with from_start() as unpacked, tarfile.open(fileobj=unpacked, mode="r|") as listing:
        names = [entry.name.removeprefix("./") for entry in listing if entry.isfile()]
        while unpacked.read(1 << 20):
            pass
    member = _choose(path, names, member, prefer)
    unpacked = stack.enter_context(from_start())
    archive = stack.enter_context(tarfile.open(fileobj=unpacked, mode="r|"))  # noqa: SIM115
    entry = next(e for e in archive if e.isfile() and e.name.removeprefix("./") == member)
    return member, archive.extractfile(entry)


def _choose(path: str, names: list[str], member: str | None, prefer: tuple[str, ...]) -> str:
    """The member that was asked for, or else the obvious one."""
    data = [name for name in names if all(map(is_data, name.split("/")))]
    data = [name for name in data if not _PAPERWORK.fullmatch(os.path.basename(name))] or data
    if member is not None:
        chosen = [name for name in names if name == member]
    else:
        chosen = [name for name in data if extension_of(name) in prefer] or data
    if len(chosen) == 1:
        return chosen[0]
    if not data:
        raise ValueError(f"the archive {path} holds no files, apart from hidden ones")
    listed = ", ".join(map(repr, data[:8])) + ", ..." * (len(data) > 8)
    problem = f"no single {member!r}" if member else f"{len(data):,} files"
    raise ValueError(
        f"the archive {path} holds {problem}: it has {listed}. Unpack it, or name one after "
        f"a local archive, as in {f'{path}/{data[0]}'!r}."
    )
