"""Writing local files so that a failure is explained and loses nothing."""

import contextlib
import errno
import os
import resource
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, BinaryIO

from .names import local_files

FilePath = str | os.PathLike[str]

_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS)


def local_path(path: FilePath) -> str:
    """The path with `~` expanded. A URL is refused."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"expected a file's path, not {type(path).__name__}")
    name = os.path.expanduser(os.fsdecode(path))
    if "://" in name:
        raise ValueError(f"{name} is not a local path; use a local file and copy it")
    return name


def check_writable(path: FilePath) -> None:
    """Raise now the error that saving to `path` would raise later. Leaves nothing behind."""
    name = local_path(path)
    if not _is_stream(name):
        file, temporary, _ = _open_temporary(name)
        file.close()
        temporary.unlink()


def require_room(path: FilePath, size: int, also: FilePath | None = None) -> None:
    """Refuse a file of `size` bytes that would not fit, beside one as large at `also`."""
    name, folder = local_path(path), _real_path(path).parent
    if _is_stream(name) or not folder.is_dir():
        return
    usage, needed = shutil.disk_usage(folder), size
    if also is not None and _real_path(also).parent.stat().st_dev == folder.stat().st_dev:
        needed += size
    if usage.total and needed > usage.free:  # some network file systems report no size
        shortage = f"it needs {needed / 1e6:,.1f} MB, and {usage.free / 1e6:,.1f} MB are free"
        raise OSError(errno.ENOSPC, f"No room: {shortage}. Free some, or save elsewhere", name)
    if 0 <= (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) < size:
        shortage = f"It needs {size:,} bytes, and this process may write {limit:,} to a file"
        raise OSError(errno.EFBIG, f"{shortage}. Raise ulimit -f", name)


def refuse_overwriting(output: FilePath, *sources: object) -> None:
    """Refuse an output that is one of the sources, or a file that is read as part of one."""
    target = _real_path(output)
    for source in sources:
        if isinstance(source, str | os.PathLike) and _real_path(source) == target:
            raise ValueError(f"writing {output} would destroy {source}: choose another name")
        # Only a file that exists can be in a folder or a list, match a glob or be an archive.
        if target.is_file() and target in map(_real_path, local_files(source)):
            raise ValueError(
                f"writing {output} would destroy a file that is read as input: choose another name"
            )


def _real_path(path: FilePath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(os.fsdecode(path))))


@contextlib.contextmanager
def atomic_output(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only when it is complete and on disk."""
    name = local_path(path)
    if _is_stream(name):
        with open(name, "wb") as stream:
            yield stream
        return
    file, temporary, target = _open_temporary(name)
    try:
        with file:
            with contextlib.suppress(OSError):  # a private file stays private
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno in _WRITE_ERRORS and not error.filename:
            error.filename = name
        raise


def _is_stream(path: str) -> bool:
    """Whether `path` is a pipe or a device, which a rename would destroy."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _open_temporary(name: str) -> tuple[BinaryIO, Path, Path]:
    target = Path(os.path.realpath(name))  # write through a link, not over it
    if target.is_dir() or name.endswith(("/", os.sep)):
        raise IsADirectoryError(errno.EISDIR, "Give a file's name, not a folder's", name)
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "The folder to save into does not exist", name)
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", name)
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        return open(temporary, "xb"), temporary, target
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None


def write_at(file: IO[bytes], data: memoryview, start: int | None) -> None:
    """Write all of `data` where the file stands, or at `start`, which threads may do at once."""
    rest = data.cast("B") if data.nbytes else memoryview(b"")
    while rest:
        if start is None:
            rest = rest[file.write(rest) :]
        else:
            rest = rest[os.pwrite(file.fileno(), rest, start + data.nbytes - len(rest)) :]


def write_scratch(file: IO[bytes], data: memoryview, what: str, start: int | None = None) -> None:
    """`write_at`, for an unbuffered temporary file."""
    try:
        write_at(file, data, start)
    except OSError as error:
        raise OSError(
            error.errno,
            f"{tempfile.gettempdir()} cannot take {what}: {error.strerror}. "
            "Set TMPDIR to a folder with more room.",
        ) from error
