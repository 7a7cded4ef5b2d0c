"""A table of floats in 1 to 8 bits each, which is read a few rows at a time.

Entry (i, j) is `centre[j] + step[j] * scale[i] * level(code)`. The levels lie evenly around 0, or
are the codes' squares. In a file, the table `name` is four tensors:

- `name.form` (2): the bits of a code, from 1 to 8; and 1 if the levels are squares.
- `name.columns` (2 x a row's shape): each column's centre, then its step. A column whose step is 0
  holds zeros, and has no codes.
- `name.scales` (rows): a byte s, for a scale of `2 ** ((s - 255) / 8)`, or 0 if s is 0.
- `name.codes` (rows x bytes): planes of 8, 4, 2 and 1 bits that add up to a code's, the highest
  bits first. In a plane of m bytes, code j is field `j // m`, from the low end, of byte `j % m`,
  which SIMD unpacks quickly.

Every byte of `codes` and `scales` is valid, so loading need not read them.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ._quantised import ROW_SCALES, Reader
from ._quantised import mix_rows as mix_rows

PARTS = ("codes", "scales", "columns", "form")
_BLOCK_FLOATS = 1 << 16  # a widened block stays in the cache
_FEW_VECTORS = 4  # for more, it pays to widen the table once and use BLAS
_LARGEST = 1e30
# By bits: how many scales below the one that clips nothing are tried for each row.
_SHRINKS = {1: 32, 2: 20, 3: 12, 4: 8, 5: 4, 6: 2, 7: 1, 8: 1}


@dataclass(frozen=True, eq=False)
class Quantised:
    """It stands in for a read-only float32 array: indexing widens the rows that it names, `@`
    scans, and `np.asarray` widens everything. Threads may share it."""

    codes: np.ndarray
    scales: np.ndarray
    columns: np.ndarray  # the centres and the steps, each in the shape of a row
    bits: int
    squares: bool

    dtype: ClassVar[np.dtype] = np.dtype(np.float32)
    __array_ufunc__: ClassVar[None] = None  # or arithmetic would widen the table unnoticed

    def __post_init__(self) -> None:
        columns, rows = self.columns, self.scales.shape
        if not (
            1 <= self.bits <= 8
            and (columns.dtype, columns.shape[:1]) == (np.float32, (2,))
            and columns.ndim > 1
            and 0 < columns.size < 2**31
            and (np.abs(columns) <= _LARGEST).all()
            and (self.codes.dtype, self.scales.dtype, len(rows)) == (np.uint8, np.uint8, 1)
            and self.codes.shape == (*rows, sum(_plane_sizes(self.stored, self.bits).values()))
        ):
            raise ValueError("the parts of a quantised table do not fit each other")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.columns.shape[1:]

    @property
    def ndim(self) -> int:
        return self.columns.ndim

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + self.scales.nbytes + self.columns.nbytes

    def __len__(self) -> int:
        return len(self.scales)

    @cached_property
    def stored(self) -> int:
        """The number of columns that take room."""
        return int(np.count_nonzero(self.columns[1]))

    @cached_property
    def runs(self) -> np.ndarray:
        """For each run of stored columns: its start in a row and in the codes, and its length."""
        edges = np.flatnonzero(np.diff(self.columns[1].ravel() != 0, prepend=False, append=False))
        starts, lengths = edges[::2], edges[1::2] - edges[::2]
        return np.column_stack([starts, lengths.cumsum() - lengths, lengths]).astype(np.int32)

    @cached_property
    def heads(self) -> dict[int, np.ndarray]:
        """The first sixteenth of the rows, within 4 MB, as readers have widened and projected
        them. They belong to the commonest words, which are most of any text."""
        return {}

    @property
    def _width(self) -> int:
        return self.columns.size // 2

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantised, (self.codes, self.scales, self.columns, self.bits, self.squares)

    def __getitem__(self, key: Any) -> np.ndarray:
        """A new array. The rows are an integer, a slice or an array; the rest is NumPy's."""
        rows, *rest = key if isinstance(key, tuple) else (key,)
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        if rows.size and rows.dtype.kind not in "iu":
            raise IndexError(f"rows are named by integers, not by {rows.dtype}")
        out = np.zeros((rows.size, self._width), np.float32)
        self._reader.take(np.ascontiguousarray(rows.ravel(), np.int64), out)
        return out.reshape(*rows.shape, *self.shape[1:])[(slice(None),) * rows.ndim + (*rest,)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def subset(self, rows: slice | np.ndarray) -> "Quantised":
        """Those rows, still quantised. A slice, whose step must be 1, copies nothing."""
        return replace(self, codes=self.codes[rows], scales=self.scales[rows])

    def blocks(self, floats: int = _BLOCK_FLOATS) -> Iterator[tuple[slice, np.ndarray]]:
        """Each block of rows, widened and flat. The next block overwrites it."""
        step = max(1, floats // self._width)
        out = np.zeros((min(step, len(self)), self._width), np.float32)
        for start in range(0, len(self), step):
            rows = np.arange(start, min(start + step, len(self)), dtype=np.int64)
            self._reader.take(rows, out[: len(rows)])
            yield slice(start, start + len(rows)), out[: len(rows)]

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return dot_rows(vector, self)


Table = np.ndarray | Quantised


def dot_rows(vectors: np.ndarray, table: Table, out: np.ndarray | None = None) -> np.ndarray:
    """`vectors @ table.T`. Each row of `out` is contiguous."""
    if isinstance(table, np.ndarray):
        return np.asarray(np.matmul(vectors, table.T, out=out))
    if out is None:
        out = np.empty((*vectors.shape[:-1], len(table)), np.result_type(vectors, np.float32))
    is_few = vectors.ndim <= 2 and vectors.size <= _FEW_VECTORS * vectors.shape[-1]
    if is_few and not table.squares and out.dtype == np.float32:
        for vector, products in zip(np.atleast_2d(vectors), np.atleast_2d(out), strict=True):
            table._reader.dots(np.ascontiguousarray(vector, np.float32), products)
        return out
    for rows, block in table.blocks():
        np.matmul(vectors, block.T, out=out[..., rows])
    return out


def subset(table: Table, rows: slice | np.ndarray) -> Any:
    """Some rows of either kind of table, with none widened."""
    return table.subset(rows) if isinstance(table, Quantised) else table[rows]


def quantise(
    table: Table,
    bits: int = 8,
    rows: np.ndarray | None = None,
    *,
    columns: np.ndarray | None = None,
    centred: bool = False,
    squares: bool = False,
) -> Any:
    """A `Quantised` of `table[rows]`, which shares nothing with a float table. One that is
    quantised already keeps its codes.

    Only `columns` of the flattened rows are kept, if they are given, and the rest become 0.
    `centred` suits columns whose mean is far from 0, but a row of zeros then no longer stays so.
    `squares` is for numbers that are never negative and mostly small.
    """
    rows = np.arange(len(table)) if rows is None else rows
    if isinstance(table, Quantised):
        return table.subset(rows)
    width = math.prod(table.shape[1:])
    step = max(1, _BLOCK_FLOATS // width)
    starts = range(0, len(rows), step)

    def block(start: int, chosen: np.ndarray) -> np.ndarray:
        return table[rows[start : start + step]].reshape(-1, width).take(chosen, axis=1)

    live = np.arange(width) if columns is None else np.sort(columns)
    sums, powers = np.zeros((2, len(live)))
    for start in starts:
        values = block(start, live).astype(np.float64)
        if not (np.abs(values) < _LARGEST**0.5).all():
            raise ValueError("a weight is NaN or huge, so the model cannot be compacted")
        sums += values.sum(axis=0)
        powers += np.einsum("ij,ij->j", values, values)
    used = powers > 0
    live, sums, powers = (
        live[used],
        sums[used] / max(len(rows), 1),
        powers[used] / max(len(rows), 1),
    )
    centres = (sums * (centred and not squares)).astype(np.float32)
    spreads = np.sqrt(np.maximum(powers - centres**2, 1e-6 * powers + 1e-30)).astype(np.float32)
    top = (2**bits - 1) ** 2 if squares else (2**bits - 1) / 2
    peaks = (np.abs((block(start, live) - centres) / spreads).max(initial=0) for start in starts)
    steps = spreads * np.float32(max(max(peaks, default=0), 1e-3) / top)

    codes = np.empty((len(rows), sum(_plane_sizes(len(live), bits).values())), np.uint8)
    scales = np.empty(len(rows), np.uint8)
    for start in starts:
        values = (block(start, live).astype(np.float32) - centres) / steps
        own, scales[start : start + step] = _encoded(values, spreads, bits, squares, top)
        codes[start : start + step] = _packed(own, bits)
    described = np.zeros((2, width), np.float32)
    described[:, live] = centres, steps
    return Quantised(codes, scales, described.reshape(2, *table.shape[1:]), bits, squares)


def _encoded(
    values: np.ndarray, spreads: np.ndarray, bits: int, squares: bool, top: float
) -> tuple[np.ndarray, np.ndarray]:
    """The codes, and each row's scale. With few bits, it pays to clip a row's largest values."""
    emphasis = np.square(spreads / spreads.max(initial=0))
    widest = ROW_SCALES.searchsorted(np.abs(values).max(axis=1, initial=0) / top).clip(max=255)

    def attempt(scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unit = ROW_SCALES[np.maximum(scales, 1), None]
        if squares:  # halfway between k * k and the next square is (k + 1/2) ** 2 + 1/4
            codes = np.sqrt(np.maximum(values / unit - 0.25, 0)).round().clip(0, 2**bits - 1)
            return codes, np.square(codes * codes * unit - values) @ emphasis
        codes = (values / unit + top).round().clip(0, 2**bits - 1)
        return codes, np.square((codes - top) * unit - values) @ emphasis

    shrinks = range(0, _SHRINKS[bits], 1 if bits > 4 else 2)
    tried = np.array([np.maximum(widest - shrink, widest > 0) for shrink in shrinks])
    if len(tried) > 1:
        widest = tried[np.argmin([attempt(each)[1] for each in tried], 0), np.arange(len(values))]
    return attempt(widest)[0].astype(np.uint8), widest


def _plane_sizes(count: int, bits: int) -> dict[int, int]:
    return {plane: -(-count * plane // 8) for plane in (8, 4, 2, 1) if bits & plane}


def _packed(codes: np.ndarray, bits: int) -> np.ndarray:
    planes = []
    for plane, size in _plane_sizes(codes.shape[1], bits).items():
        bits -= plane
        fields = np.zeros((len(codes), size * (8 // plane)), np.uint8)
        fields[:, : codes.shape[1]] = codes >> bits & (2**plane - 1)
        shifts = np.arange(0, 8, plane, dtype=np.uint8)[:, None]
        planes.append((fields.reshape(len(codes), 8 // plane, size) << shifts).sum(1, np.uint8))
    return np.hstack(planes)


def unfolded(tensors: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """With each quantised table as the plain tensors that a file holds."""
    plain: dict[str, np.ndarray] = {}
    for name, table in tensors.items():
        if isinstance(table, Quantised):
            form = np.array([table.bits, table.squares], np.uint8)
            parts = table.codes, table.scales, table.columns, form
            plain |= {f"{name}.{part}": it for part, it in zip(PARTS, parts, strict=True)}
        else:
            plain[name] = table
    return plain


def folded(tensors: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The reverse of `unfolded`. Parts that do not fit raise KeyError, TypeError or ValueError."""
    tables: dict[str, Any] = dict(tensors)
    for name in [name.removesuffix(".form") for name in tensors if name.endswith(".form")]:
        codes, scales, columns, form = (tables.pop(f"{name}.{part}") for part in PARTS)
        bits, squares = form.astype(np.uint8, casting="no").tolist()
        # The columns are copied, as the kernels trust them and a mapped file can change.
        tables[name] = Quantised(codes, scales, columns.copy(), bits, bool(squares))
    return tables


def table_name(tensor: str) -> str:
    """That of the table of which a file's tensor is a part, or else its own."""
    name, _, part = tensor.rpartition(".")
    return name if part in PARTS else tensor


def narrowed(tensor: Any) -> Any:
    """Integers that are not negative in the fewest bytes that hold them. Others stay as they are.
    `Stored.tensor` widens them again."""
    if tensor.dtype.kind not in "iu" or tensor.dtype.itemsize == 1 or tensor.min(initial=0) < 0:
        return tensor
    least = np.min_scalar_type(tensor.max(initial=0))
    return tensor.astype(least) if least.itemsize < tensor.itemsize else tensor
