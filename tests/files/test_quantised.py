import copy
import pickle
from itertools import pairwise

import numpy as np
import pytest

from w2rate.files._quantised import ROW_SCALES
from w2rate.files.quantised import dot_rows, folded, mix_rows, narrowed, quantise, unfolded
from w2rate.files.tensor_file import read_file, write_file


def table(rows=300, width=37, seed=0):
    random = np.random.default_rng(seed)
    values = random.standard_normal((rows, width)) * np.exp(random.standard_normal((rows, 1)))
    return values.astype(np.float32)


def by_the_format(small):
    """Decodes as the module's docstring says, a code at a time."""
    centres, steps = small.columns.reshape(2, -1)
    live, out = np.flatnonzero(steps), np.zeros((len(small), len(steps)))
    for j, column in enumerate(live):
        code, start = np.zeros(len(small), int), 0
        for plane in (plane for plane in (8, 4, 2, 1) if small.bits & plane):
            size = -(-len(live) * plane // 8)
            field = small.codes[:, start + j % size] >> (j // size * plane)
            code, start = code << plane | field & (2**plane - 1), start + size
        level = code**2 if small.squares else code - (2**small.bits - 1) / 2
        out[:, column] = centres[column] + steps[column] * ROW_SCALES[small.scales] * level
    return out


@pytest.mark.parametrize("squares", [False, True])
@pytest.mark.parametrize("bits", range(1, 9))
def test_rows_are_widened_as_the_format_says(bits, squares, each_kernel):
    for width in (1, 7, 8, 37, 300):
        values = np.abs(table(20, width + 3))
        values[:, [0, width // 2 + 1]] = 0
        small = quantise(values, bits, centred=True, squares=squares)
        expected = by_the_format(small)
        for _ in each_kernel():  # a table keeps the kernels of its first use
            np.testing.assert_allclose(copy.copy(small)[:], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("bits", range(1, 9))
def test_products_on_the_codes_are_those_of_the_widened_rows(bits, each_kernel):
    for rows, width in ((1, 1), (90, 1), (17, 7), (70, 37), (50, 64), (33, 600)):
        values = table(rows, width + 3) + 1
        values[:, [0, width // 2 + 1]] = 0
        small, vectors = quantise(values, bits, centred=True), table(2, width + 3, seed=1)
        wide = by_the_format(small)
        error = 1e-5 * np.abs(vectors) @ np.abs(wide).T + 1e-5
        for _ in each_kernel():
            assert (abs(dot_rows(vectors, copy.copy(small)) - vectors @ wide.T) < error).all()


def test_rows_are_mixed_alike_in_the_head_and_past_it():
    small, shares = quantise(table(), 6), np.linspace(-1, 2, 7)
    rows, offsets = np.array([0, 17, 18, 299, 299, 5, 18]), np.array([0, 0, 5, 7])
    expected = [shares[a:b] @ small[rows[a:b]] for a, b in pairwise(offsets)]
    for each in (small, small[:]):
        np.testing.assert_allclose(mix_rows(each, shares, rows, offsets), expected, atol=1e-5)
        for spoilt in ((rows + 1, offsets), (rows - 1, offsets), (rows, offsets + 1)):
            with pytest.raises(ValueError, match="do not fit"):
                mix_rows(each, shares, *spoilt)
    assert [len(head) for head in small.heads.values()] == [18]


@pytest.mark.parametrize(
    ("bits", "error"), [(1, 0.63), (2, 0.35), (4, 0.11), (6, 0.03), (8, 0.008)]
)
def test_the_error_of_small_rows_and_large_is_near_the_least_for_the_bits(bits, error):
    values = table(3000)
    small = quantise(values, bits)
    errors = np.linalg.norm(small[:] - values, axis=1) / np.linalg.norm(values, axis=1)
    assert errors.mean() < error
    assert errors.max() < 2 * error
    assert small.codes.shape[1] <= 37 * bits / 8 + 2


def test_zeros_stay_zeros_and_empty_columns_take_no_room():
    values = table()
    values[5], values[:, 10:20] = 0, 0
    small = quantise(values, columns=np.arange(30))
    assert small.codes.shape == (300, 20)
    assert not (small[5].any() or small[:, 10:20].any() or small[:, 30:].any())
    for empty in (np.zeros((4, 3), np.float32), np.zeros((0, 3), np.float32)):
        np.testing.assert_array_equal(quantise(empty, 3)[:], empty)


def test_it_is_indexed_and_multiplied_as_an_array_is():
    small = quantise(table(5000, 36).reshape(5000, 2, 18), 5)
    wide = np.asarray(small)
    picks = np.array([[4, -1], [0, 4]])
    for key in (3, -2, slice(7, 90, 3), picks, (picks, 1, slice(5)), [], wide[:, 0, 0] > 0):
        np.testing.assert_array_equal(small[key], wide[key])
    for key in (5000, -5001, [1.5]):
        with pytest.raises(IndexError):
            small[key]
    flat, vectors = quantise(table(5000), 4), table(3, seed=1)
    np.testing.assert_allclose(dot_rows(vectors, flat), vectors @ flat[:].T, atol=1e-3)
    np.testing.assert_allclose(flat @ vectors[0], flat[:] @ vectors[0], atol=1e-3)
    np.testing.assert_array_equal(quantise(flat, 2, picks[0] % 9)[:], flat[picks[0] % 9])


def test_files_and_pickles_hold_it_and_narrow_integers(tmp_path):
    small, counts = quantise(table(), 3), np.array([0, 300])
    write_file(tmp_path / "t", "test", {}, {"table": small, "counts": narrowed(counts)})
    stored = read_file(tmp_path / "t", mmap="r")
    np.testing.assert_array_equal(stored.tensor("table", np.float32, (300, 37))[:], small[:])
    assert stored.tensors["counts"].dtype == np.uint16
    assert stored.tensor("counts", np.int64, (2,)).dtype == np.int64
    assert list(read_file(tmp_path / "t", only={"table"}).tensors) == ["table"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(small))[:], small[:])


def test_parts_that_do_not_fit_are_refused():
    parts = unfolded({"t": quantise(table(), 4)})
    for name, part in parts.items():
        for spoilt in (part[:-1], part[..., :-1], part.astype(np.int16), part[None], part.flat[0]):
            with pytest.raises((TypeError, ValueError)):
                folded(parts | {name: np.asarray(spoilt)})
    with pytest.raises(ValueError, match="do not fit"):
        folded(parts | {"t.columns": parts["t.columns"] * np.nan})
    with pytest.raises(ValueError, match="NaN"):
        quantise(table() * np.nan)
