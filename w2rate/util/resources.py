"""Aligned arrays, and how much memory is left for them."""

import contextlib
import math
import mmap
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .control_groups import control_groups

CACHE_LINE = 64
HUGE_PAGE = 2 * 1024**2

# Each cgroup version's names for the limit, the usage, and the caches that count as used but
# that the kernel gives up on demand.
_CGROUP_NAMES = {
    1: (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
    2: ("memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")),
}


def aligned_zeros(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line or, if they are many, on a huge page."""
    sides = [int(side) for side in np.atleast_1d(shape)]
    if any(side < 0 for side in sides):
        raise ValueError(f"an array cannot have the shape {shape}")
    size = math.prod(sides) * np.dtype(dtype).itemsize
    alignment = HUGE_PAGE if size >= HUGE_PAGE else CACHE_LINE
    if alignment == HUGE_PAGE:
        block = _huge_pages(size + alignment)
    else:
        block = np.zeros(size + alignment, np.uint8)
    start = -block.ctypes.data % alignment
    return block[start : start + size].view(dtype).reshape(sides)


def aligned_copy(table: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(table.shape, table.dtype)
    copy[...] = table
    return copy


def _huge_pages(size: int) -> np.ndarray:
    if sys.platform != "linux":
        return np.zeros(size, np.uint8)
    try:
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (OSError, OverflowError) as error:
        raise MemoryError(f"cannot allocate {size / 1e9:,.1f} GB") from error
    with contextlib.suppress(OSError, AttributeError):  # a kernel without huge pages
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)


def available_memory(root: Path = Path("/")) -> int | None:
    """The bytes that this process can still take, or None where the system does not say."""
    figures = list(_cgroup_headroom(root))
    with contextlib.suppress(OSError, KeyError, ValueError):
        figures.append(_figures(root / "proc/meminfo")["MemAvailable:"] * 1024)
    return min(figures, default=None)


def require_memory(needed: int, cure: str) -> None:
    """Refuse an allocation that the system would grant, and then kill the process for using."""
    free = available_memory()
    if free is not None and needed > free:
        raise MemoryError(
            f"this model needs {needed / 1e9:,.1f} GB and {free / 1e9:,.1f} GB are free: {cure}"
        )


def _figures(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value, *_ in map(str.split, path.read_text().splitlines())}


def _cgroup_headroom(root: Path) -> Iterator[int]:
    """What is left under each limit, from this process's control group up to the top one."""
    for version, folder in control_groups("memory", root):
        limit, usage, caches = _CGROUP_NAMES[version]
        try:
            left = int((folder / limit).read_text()) - int((folder / usage).read_text())
            stat = _figures(folder / "memory.stat")
        except (OSError, ValueError):  # not mounted here, or the limit is "max"
            continue
        yield max(0, left + sum(stat.get(cache, 0) for cache in caches))
