"""The reference against the paper's formulas and against finite differences."""

import itertools

import numpy as np
import pytest
import word_reference as reference
from numpy.testing import assert_allclose
from scipy.linalg import expm

from w2rate.words.compositions import BAGS, CHAINS

RATE_MODELS = sorted({chain.kernel for chain in CHAINS.values() if chain.has_rates})
NAMES = [*BAGS, *sorted({chain.kernel for chain in CHAINS.values()})]


def random_words(name, count, draw, size=3):
    if name in ("cbow", "fos"):
        return draw.normal(size=(count, size))
    if name == "cmow":
        return np.eye(size) + draw.normal(0, 0.3, (count, size, size))
    return np.array([reference.generator(draw.random((size, size)) / size) for _ in range(count)])


def downhill(function, array):
    """Minus the central differences of function() in each entry of the array."""
    slopes = np.zeros_like(array)
    for entry in np.ndindex(array.shape):
        value = array[entry]
        array[entry] = value - 1e-6
        low = function()
        array[entry] = value + 1e-6
        slopes[entry] = (low - function()) / 2e-6
        array[entry] = value
    return slopes


def random_sample(names, count):
    draw = np.random.default_rng(count)
    parts = [(name, random_words(name, count, draw)) for name in names]
    return parts, draw.normal(0, 0.5, (4, len(reference.context(parts))))


@pytest.mark.parametrize("signs", [[1, -1, -1, -1], [-1, 1, 1, -1]], ids=["negatives", "tree"])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    "names", [*NAMES, "fop fop", "fos fop", "fos sos", "fos fop_minus", "cbow cmow", "fos fop fop"]
)
def test_gradients_match_finite_differences(names, count, signs):
    (parts, targets), signs = random_sample(names.split(), count), np.array(signs)
    of_words, of_targets = reference.gradients(parts, targets, signs)
    arrays = [*(words for _, words in parts), targets]
    for array, gradient in zip(arrays, [*of_words, of_targets], strict=True):
        slopes = downhill(lambda: reference.loss(parts, targets, signs), array)
        assert_allclose(gradient, slopes, atol=1e-7)


def test_a_staged_bag_follows_its_own_loss_and_the_chains_the_whole():
    (parts, targets), signs = random_sample(["fos", "fop", "fop"], 2), np.array([1, -1, -1, -1])
    of_words, of_targets = reference.gradients(parts, targets, signs, staged=True)
    alone = lambda: reference.loss(parts[:1], targets, signs)  # noqa: E731
    whole = lambda: reference.loss(parts, targets, signs)  # noqa: E731
    for (_, words), gradient, loss in zip(parts, of_words, [alone, whole, whole], strict=True):
        assert_allclose(gradient, downhill(loss, words), atol=1e-7)
    assert_allclose(of_targets[:, :4], downhill(alone, targets)[:, :4], atol=1e-7)
    assert_allclose(of_targets[:, 4:], downhill(whole, targets)[:, 4:], atol=1e-7)


@pytest.mark.parametrize("name", RATE_MODELS)
def test_the_tied_gradient_is_that_of_the_free_rates(name):
    (((_, rates),), targets), signs = random_sample([name], 3), np.array([1, -1, -1, -1])

    def loss():
        words = np.array([reference.generator(word) for word in rates])
        return reference.loss([(name, words)], targets, signs)

    (gradients,), _ = reference.gradients([(name, rates)], targets, signs)
    assert_allclose([reference.tied(g) for g in gradients], downhill(loss, rates), atol=1e-7)


def test_the_step_of_fos_points_where_a_tied_step_of_its_matrix_would():
    g = np.random.default_rng(0).normal(size=5)
    moved = reference.generator(reference.tied(np.outer(g, np.ones(5))) / 5).sum(axis=1)
    assert_allclose(2 * reference.stepped("fos", np.zeros(5), g, 1), moved)


def test_each_subword_row_has_an_equal_share_of_the_gradient():
    (((_, rows),), targets), signs = random_sample(["cbow"], 4), np.array([1, -1, -1, -1])

    def parts():
        return [("cbow", reference.with_subwords(rows[0], rows[1:])[None])]

    (gradient,), _ = reference.gradients(parts(), targets, signs)
    slopes = downhill(lambda: reference.loss(parts(), targets, signs), rows)
    assert_allclose(np.repeat(gradient / 4, 4, axis=0), slopes, atol=1e-7)


def test_compositions_are_the_papers_sums_of_products():
    words, ones = random_words("fop", 4, np.random.default_rng(0)), np.ones(3)

    def order(n):
        runs = itertools.combinations(words[::-1], n)
        return sum(np.linalg.multi_dot([*run, ones]) for run in runs)

    squares = sum(word @ word @ ones for word in words) / 2
    assert_allclose(reference.compose("fos", words @ ones), order(1))
    assert_allclose(reference.compose("sos", words), order(1) + order(2) + squares)
    assert_allclose(reference.compose("fop", words), sum(map(order, [1, 2, 3, 4])))
    assert_allclose(reference.compose("fop_minus", words), sum(map(order, [2, 3, 4])))


def test_sos_is_the_exact_chain_to_second_order():
    words = 1e-3 * random_words("sos", 2, np.random.default_rng(0))
    exact = expm(words[1]) @ expm(words[0]) @ np.ones(3) - 1
    assert_allclose(reference.compose("sos", words), exact, rtol=0, atol=1e-9)
    assert abs(reference.compose("fop", words) - exact).max() > 1e-8


def test_projection_makes_a_stochastic_matrix_and_leaves_one_alone():
    projected = reference.project(np.random.default_rng(0).normal(0, 2, (6, 6)))
    assert (np.eye(6) + projected).min() >= 0
    assert_allclose(projected.sum(axis=0), 0, atol=1e-12)
    assert_allclose(reference.project(projected), projected)
