"""The one file format of every saved object: safetensors, with JSON metadata.

The layout is written and read here because the safetensors package can neither map a tensor
into NumPy nor stream one that is not contiguous. The tests check both directions against it.
"""

import itertools
import json
import math
import mmap as mapping
import os
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..errors import warn
from ..util.checks import check_bool
from ..util.resources import CACHE_LINE, aligned_zeros
from ..util.threads import available_cpus, for_each
from . import header
from .header import DTYPES, FORMAT_VERSION, MAX_HEADER_BYTES, Entry, damaged
from .local import FilePath, atomic_output, local_path, require_room, write_at
from .migrations import upgraded
from .quantised import Quantised, folded, table_name, unfolded

# Tensors are copied and checked in blocks: as many whole rows as fit in this many bytes.
_BLOCK_BYTES = 1 << 22
_BYTES_A_THREAD = 1 << 24
_CHECKED_ON_MAPPING = 1 << 22  # a tensor up to this size takes a millisecond or two
_CHECKSUMS = "checksums"
_ACCESS = {"r": mapping.ACCESS_READ, "c": mapping.ACCESS_COPY}
_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def checked() -> None:
    """The `check` of contents that have none left to make."""


@dataclass(frozen=True, eq=False)
class Stored:
    """The contents of a file. A float32 table of a compact model may be a `Quantised`.

    `check` holds mapped tensors to their checksums, once. Call it before they go into anything
    that outlives the mapping, such as a file, a pickle or new weights, which would hide damage.
    """

    path: str
    kind: str
    metadata: dict[str, Any]
    tensors: dict[str, np.ndarray]
    check: Callable[[], None] = checked

    def damaged(self, reason: str) -> ValueError:
        """The error to raise when the contents make no sense."""
        return damaged(self.path, reason)

    @contextmanager
    def describing(self) -> Iterator[None]:
        """While the metadata is read, any complaint about it means that the file is damaged."""
        try:
            yield
        except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
            raise self.damaged(f"its description makes no sense ({error})") from None

    def tensor(self, name: str, dtype: DTypeLike, shape: Sequence[int | None]) -> np.ndarray:
        """A tensor, checked. None in `shape` stands for any length. Integers that were `narrowed`
        come back as a copy of the type that is asked for."""
        if name not in self.tensors:
            raise self.damaged(f"it has no tensor {name!r}")
        found, wanted = self.tensors[name], np.dtype(dtype)
        if found.dtype.kind == "u" and wanted.kind in "iu" and found.itemsize < wanted.itemsize:
            found = found.astype(wanted)
        if (
            found.dtype != dtype
            or found.ndim != len(shape)
            or any(want not in (None, got) for want, got in zip(shape, found.shape, strict=True))
        ):
            raise self.damaged(
                f"{name!r} is {found.dtype} {found.shape}, not {np.dtype(dtype)} {tuple(shape)}"
            )
        return found

    def table(self, name: str, shape: Sequence[int | None]) -> Any:
        """A `Quantised` table, checked."""
        if not isinstance(table := self.tensor(name, np.float32, shape), Quantised):
            raise self.damaged(f"{name!r} is not quantised")
        return table

    def unsigned(self, name: str, shape: Sequence[int | None]) -> np.ndarray:
        """Integers that were `narrowed` to 4 bytes or fewer, checked and left as they are."""
        found = self.tensors[name].dtype if name in self.tensors else None
        return self.tensor(name, found if found in (np.uint8, np.uint16) else np.uint32, shape)

    def is_quantised(self, name: str) -> bool:
        return isinstance(self.tensors.get(name), Quantised)

    @property
    def is_compact(self) -> bool:
        return bool(self.metadata.get("compact"))

    def strings(self, name: str) -> list[str]:
        """The strings that `string_tensors` stored under `name`."""
        text = self.tensor(name, np.uint8, (None,)).tobytes()
        offsets = self.tensor(f"{name}.offsets", np.int64, (None,))
        ends = offsets.tolist()
        if ends[:1] != [0] or ends[-1] != len(text) or (offsets[1:] < offsets[:-1]).any():
            raise self.damaged(f"the offsets of {name!r} do not fit its text")
        try:
            return [text[a:b].decode("utf-8", "surrogatepass") for a, b in itertools.pairwise(ends)]
        except UnicodeDecodeError:
            raise self.damaged(f"{name!r} is not UTF-8") from None


def string_tensors(name: str, strings: Iterable[str]) -> dict[str, np.ndarray]:
    """The tensors from which `Stored.strings(name)` reads `strings` back."""
    listed = list(strings)
    joined = "".join(listed)
    text = np.frombuffer(joined.encode("utf-8", "surrogatepass"), np.uint8)
    offsets = np.fromiter(itertools.chain([0], map(len, listed)), np.int64).cumsum()
    if not joined.isascii():  # from characters to bytes
        offsets = np.flatnonzero(np.append(text & 0xC0 != 0x80, True))[offsets]
    return {name: text, f"{name}.offsets": offsets}


class _Block(NamedTuple):
    name: str
    rows: slice
    start: int  # in bytes from the end of the header


def _blocks(entries: Iterable[Entry]) -> list[_Block]:
    blocks = []
    for start, end, name, _, shape in sorted(entries, key=lambda entry: entry.name):
        if end > start:
            row_bytes = (end - start) // (shape[0] if shape else 1)
            step = max(1, _BLOCK_BYTES // row_bytes)
            for row in range(0, (end - start) // row_bytes, step):
                blocks.append(_Block(name, slice(row, row + step), start + row * row_bytes))
    return blocks


def _threads(size: int) -> int:
    return min(size // _BYTES_A_THREAD, available_cpus()) if size > _BYTES_A_THREAD else 1


def write_file(
    path: FilePath, kind: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> None:
    """Save `tensors` and JSON-able `metadata`. If this fails, an earlier file stays whole."""
    tensors = unfolded(tensors)
    # The format allows no gaps, so the order alone keeps the tensors aligned for mapping.
    names = sorted(tensors, key=lambda name: (-math.gcd(tensors[name].nbytes, CACHE_LINE), name))
    entries, end = [], 0
    for name in names:
        tensor = tensors[name]
        if tensor.dtype not in _DTYPE_NAMES:
            raise TypeError(f"cannot save {name!r}: its type is {tensor.dtype}")
        entries.append(Entry(end, end := end + tensor.nbytes, name, tensor.dtype, [*tensor.shape]))
    blocks = _blocks(entries)
    sums = np.zeros(1 + len(blocks), "<u4")
    about = {"format": "w2rate", "format_version": str(FORMAT_VERSION), "kind": kind}
    about["metadata"] = json.dumps(metadata)
    sums[0] = _header_checksum(about, entries)
    entries.append(Entry(end, end + sums.nbytes, _CHECKSUMS, np.dtype(np.uint8), [sums.nbytes]))
    head = _header_bytes(about, entries)
    require_room(path, len(head) + entries[-1].end)
    with atomic_output(path) as file:
        seekable = os.path.isfile(file.name)

        def put(data: memoryview, start: int) -> None:
            write_at(file, data, start if seekable else None)

        def write(number: int) -> None:
            name, rows, start = blocks[number]
            # A copy, so that the checksum fits even if another thread is training.
            data = np.atleast_1d(tensors[name])[rows].copy().data
            sums[1 + number] = zlib.crc32(data)
            put(data, len(head) + start)

        put(memoryview(head), 0)
        # The checksums go by name, but a pipe needs the blocks in the order of their places.
        numbers = sorted(range(len(blocks)), key=lambda number: blocks[number].start)
        for_each(write, numbers, _threads(end) if seekable else 1)
        put(sums.data, len(head) + end)


def _header_checksum(about: dict[str, str], entries: list[Entry]) -> int:
    """Of what the header says, so that it holds if another program lays the tensors out anew."""
    tensors = {entry.name: [_DTYPE_NAMES[entry.dtype], entry.shape] for entry in entries}
    return zlib.crc32(json.dumps([about, tensors], sort_keys=True).encode())


def _header_bytes(about: dict[str, str], entries: list[Entry]) -> bytes:
    listing: dict[str, Any] = {"__metadata__": about}
    for start, end, name, dtype, shape in entries:
        listing[name] = {"dtype": _DTYPE_NAMES[dtype], "shape": shape, "data_offsets": (start, end)}
    text = json.dumps(listing, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % CACHE_LINE)
    if len(text) > MAX_HEADER_BYTES:
        raise ValueError(f"the metadata takes more than {MAX_HEADER_BYTES:,} bytes")
    return len(text).to_bytes(8, "little") + text


def read_file(
    path: FilePath,
    kind: str | None = None,
    mmap: str | None = None,
    only: Container[str] | None = None,
    verify: bool = False,
) -> Stored:
    """Open a saved file of the given kind, or of any kind.

    `mmap="r"` maps the tensors read-only, `"c"` maps them copy-on-write, and None reads them.
    `only` names the tensors that are wanted, if not all are. The header and the tensors that are
    read are checked against their checksums, as are small mapped ones. Larger ones
    wait for `Stored.check`, or `verify`.
    """
    if mmap not in (None, "r", "c"):
        raise ValueError(f"mmap must be None, 'r' (read-only) or 'c' (copy-on-write), not {mmap!r}")
    verify, name = check_bool("verify", verify), local_path(path)
    with open(name, "rb") as file:
        listing = header.read_header(file, name)
        about = listing.pop("__metadata__", None)
        found, version, metadata = header.description(about, name)
        base, descriptor = file.tell(), file.fileno()
        entries = header.entries(listing, os.fstat(descriptor).st_size - base, name)
        if kind not in (None, found):
            raise ValueError(
                f"{name} holds a saved {found!r}, not {kind!r}; load it with the class that "
                "saved it, or read its word vectors with KeyedVectors.load"
            )
        sums = _checksums(descriptor, base, about, entries, name) if version > 1 else None
        wanted = [entry for entry in entries if only is None or table_name(entry.name) in only]
        pages = mapping.mmap(descriptor, 0, access=_ACCESS[mmap]) if mmap else None
        tensors = {entry.name: _tensor(entry, pages, base, name) for entry in wanted}
        blocks = {n: block for n, block in enumerate(_blocks(entries)) if block.name in tensors}

        def read(number: int) -> None:
            data = _block_data(tensors, blocks[number])
            if os.preadv(descriptor, [data], base + blocks[number].start) != len(data):
                raise damaged(name, "it was cut short while being read")
            if sums is not None:
                _check_block(tensors, blocks[number], sums[number], name)

        check: Callable[..., None] = checked
        if pages is None:
            for_each(read, list(blocks), _threads(sum(table.nbytes for table in tensors.values())))
        elif sums is not None:
            # A user may write to the pages of "c", so the check has its own.
            pages = pages if mmap == "r" else mapping.mmap(descriptor, 0, access=_ACCESS["r"])
            saved = {entry.name: _tensor(entry, pages, base, name) for entry in wanted}
            check = _Unchecked(name, pages, saved, [(blocks[n], sums[n]) for n in blocks])
            check(math.inf if verify else _CHECKED_ON_MAPPING)
    if verify and sums is None:
        warn(f"{name} has format 1, with no checksums to verify: saving it again adds them")
    return replace(present_format(name, found, version, metadata, tensors), check=check)


def _block_data(tensors: dict[str, np.ndarray], block: _Block) -> memoryview:
    return np.atleast_1d(tensors[block.name])[block.rows].reshape(-1).view(np.uint8).data


def _check_block(tensors: dict[str, np.ndarray], block: _Block, checksum: int, path: str) -> None:
    if zlib.crc32(_block_data(tensors, block)) != checksum:
        raise damaged(path, f"{block.name!r} does not fit its checksum")


@dataclass
class _Unchecked:
    """The blocks of a mapped file that are still to be checked, each with its checksum."""

    path: str
    pages: mapping.mmap | None
    tensors: dict[str, np.ndarray]
    blocks: list[tuple[_Block, int]]

    def __call__(self, most_bytes: float = math.inf) -> None:
        """Check those of the tensors up to that size."""
        pages, tensors, blocks = self.pages, self.tensors, self.blocks
        if pages is None or not tensors:
            return
        if pages.size() != len(pages):  # reading past its end would kill the process
            raise damaged(self.path, "it was overwritten while it was mapped")
        due = [pair for pair in blocks if tensors[pair[0].name].nbytes <= most_bytes]
        threads = _threads(sum(it.nbytes for it in tensors.values() if it.nbytes <= most_bytes))
        for_each(lambda pair: _check_block(tensors, *pair, self.path), due, threads)
        self.blocks = [pair for pair in blocks if tensors[pair[0].name].nbytes > most_bytes]
        if not self.blocks:
            self.pages, self.tensors = None, {}  # so that the mapping can end


def _checksums(
    descriptor: int, base: int, about: dict[str, str], entries: list[Entry], path: str
) -> np.ndarray:
    """Those of the blocks, once the header's is checked. Their own entry leaves the list."""
    own = next((entry for entry in entries if entry.name == _CHECKSUMS), None)
    entries[:] = [entry for entry in entries if entry is not own]
    if not own or own.end - own.start != 4 + 4 * len(_blocks(entries)):
        raise damaged(path, "its checksums are missing")
    sums = np.frombuffer(os.pread(descriptor, own.end - own.start, base + own.start), "<u4")
    if _header_checksum(about, entries) != sums[0]:
        raise damaged(path, "its header does not fit its checksum")
    return sums[1:]


def _tensor(entry: Entry, pages: mapping.mmap | None, base: int, path: str) -> np.ndarray:
    """The mapped tensor, or room for it."""
    count = math.prod(entry.shape)
    if pages is None:
        flat = aligned_zeros(count, entry.dtype)
    else:
        flat = np.frombuffer(pages, entry.dtype, count, base + entry.start)
        if not flat.flags.aligned:
            raise damaged(path, f"{entry.name!r} is not aligned, so it cannot be mapped")
    try:
        return flat.reshape(entry.shape)
    except ValueError:  # empty, with other sides past what NumPy allows
        raise damaged(path, f"{entry.name!r} has the shape {entry.shape}") from None


def present_format(
    path: str, kind: str, version: int, metadata: dict[str, Any], tensors: dict[str, np.ndarray]
) -> Stored:
    """Contents of any format up to the present one."""
    header.require_known_version(version, path)
    with Stored(path, kind, metadata, tensors).describing():
        metadata, tensors = upgraded(kind, version, metadata, tensors)
        return Stored(path, kind, metadata, folded(tensors))
