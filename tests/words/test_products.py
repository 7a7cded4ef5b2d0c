import numpy as np
import pytest
from numpy.testing import assert_allclose

from w2rate.words._products import moments, pair_dots, product


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("width", [16, 48, 80, 144])
@pytest.mark.parametrize("count", [0, 4, 128, 300])
def test_every_kernel_multiplies_as_numpy_does(each_kernel, count, width):
    rows, mapping = floats(count, width), floats(width - 3, 112)
    exact = rows.astype(float)
    for _ in each_kernel():
        assert_allclose(moments(rows[1:]), exact[1:].T @ exact[1:], atol=2e-4)
        assert_allclose(product(rows, mapping), exact[:, :-3] @ mapping, atol=2e-5)


@pytest.mark.parametrize("size", [1, 4, 7, 100])
def test_pairs_of_rows_are_multiplied(size):
    table = floats(30, size)
    first, second = np.random.default_rng(0).integers(30, size=(50, 2), dtype=np.int32).T
    expected = (table[first].astype(float) * table[second]).sum(axis=1)
    assert_allclose(pair_dots(table, first, second), expected, atol=5e-5)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: moments(floats(4, 20)), ValueError),
        (lambda: product(floats(4, 16), floats(16, 20)), ValueError),
        (lambda: product(floats(5, 16), floats(16, 16)), ValueError),
        (lambda: product(floats(4, 16), floats(17, 16)), ValueError),
        (lambda: pair_dots(floats(3, 4), np.int32([0, 1]), np.int32([0])), ValueError),
        (lambda: pair_dots(floats(3, 4), np.int32([0]), np.int32([3])), IndexError),
        (lambda: pair_dots(floats(3, 4), np.int32([-1]), np.int32([0])), IndexError),
    ],
)
def test_what_does_not_fit_is_refused(call, error):
    with pytest.raises(error):
        call()
