"""The forward mode's training step: by finite differences, against NumPy, and across SIMD paths."""

from dataclasses import replace

import numpy as np
import pytest
import sequence_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from support import forward_parameters

from w2rate.sequences.constants import Constants
from w2rate.sequences.fit._learn import Learner
from w2rate.sequences.fit.plan import Shape, strata
from w2rate.sequences.recipe import Rates
from w2rate.sequences.weights import BOUNDARY, FIRST_WORD, initial_weights
from w2rate.training.chunked._merge import take_changes

CONSTANTS = Constants.for_new_model()
RATES = np.array([1.0, 2.0, 3.0, 4.0])
LARGE_SUM = 1e10  # AdaGrad's sums then hardly change, and a step is a multiple of the gradient
FINE = 2**21  # grains, so many that errors are as good as exact


def rough_weights(size, rows, seed=0):
    random = np.random.default_rng(seed)
    weights = initial_weights(size, random.normal(0, 1, rows), seed, None)
    weights.keep[:] = random.uniform(0.1, 0.8, (rows, size))
    weights.keep[BOUNDARY] = 0
    weights.push[:] = random.uniform(-0.8, 0.8, (rows, size)) * (1 - weights.keep)
    weights.targets[:, :size] = random.normal(0, size**-0.5, (rows, size))
    weights.repeat[0, 0] = -0.7
    return weights


def random_tokens(count, rows, ends=0.1, seed=0):
    random = np.random.default_rng(seed)
    tokens = np.where(random.random(count) < ends, BOUNDARY, random.integers(rows, size=count))
    return np.append(BOUNDARY, tokens).astype(np.intc)


class Step:
    def __init__(
        self, weights, negative, dropout=0.0, tie=0.0, reach=CONSTANTS.repeat_reach, grains=FINE
    ):
        random = np.random.default_rng(1)
        self.weights, self.constants = weights, replace(CONSTANTS, repeat_reach=reach)
        self.pool = strata(random.normal(0, 1, len(weights.targets)), negative)
        draws = random.random(weights.targets.shape[1] + 50)
        self.dropout = ((draws >= dropout) / (1 - dropout)).astype(np.float32)
        shape, rates = Shape(CONSTANTS.scale, tie, reach, grains), Rates(*RATES)
        self.learner = Learner(np.zeros(1, np.intc), weights, shape, rates, self.pool, self.dropout)

    def draws(self, scored):
        drawn, *places = self.learner.last_draws(len(scored))
        weights = np.zeros(len(self.weights.targets))
        weights[drawn] = np.diff(self.pool[1])
        masks = [self.dropout[np.add.outer(at, np.arange(self.weights.size))] for at in places]
        return reference.Draws(weights, *masks, scored.astype(float))


def test_the_gradients_agree_with_finite_differences():
    random, tokens = np.random.default_rng(0), random_tokens(25, 7)
    model = forward_parameters(rough_weights(3, 7))
    masks = 2.0 * (random.random((2, 25, 3)) < 0.7)
    draws = reference.Draws(np.array([0, 1, 2, 0, 3, 0, 1]), *masks, random.random(25) < 0.8)
    _, gradients = reference.loss_and_gradients(model, tokens, draws, CONSTANTS)
    for name, table in vars(model).items():
        for place in np.ndindex(table.shape):
            losses = []
            for change in (1e-6, -2e-6, 1e-6):
                table[place] += change
                losses.append(reference.loss_and_gradients(model, tokens, draws, CONSTANTS)[0])
            slope = (losses[0] - losses[1]) / 2e-6
            assert -slope == pytest.approx(np.asarray(getattr(gradients, name))[place], abs=1e-6)


@pytest.mark.parametrize("size", [1, 15, 16, 47, 100])
@pytest.mark.parametrize(
    ("count", "rows", "ends", "options"),
    [
        (64, 40, 0.1, {"negative": 9, "dropout": 0.3, "tie": 2.0}),
        (5, 40, 0.1, {"negative": 2}),
        # With every token in the pool and no dropout, the twin can follow several blocks.
        (230, 13, 0.05, {"negative": 13, "tie": 0.5}),
        (256, 70, 0, {"negative": 99, "reach": 20}),
        (256, 70, 0, {"negative": 99, "reach": 90}),
    ],
)
def test_a_small_step_follows_the_twin(each_kernel, size, count, rows, ends, options):
    tokens = random_tokens(count, rows, ends, seed=size)
    scored = (np.arange(count) % 7 != 3).astype(np.uint8)
    for _ in each_kernel():
        weights = rough_weights(size, rows)
        weights.sums[:] = weights.repeat[0, 1] = LARGE_SUM
        before, step = forward_parameters(weights), Step(weights, **options)
        loss = step.learner.run(tokens, scored, 0.0, 5)
        step.learner.run(tokens, scored, 1.0, 5)
        expected, of = reference.loss_and_gradients(
            before, tokens, step.draws(scored), step.constants
        )
        assert loss == pytest.approx(expected, rel=1e-5)

        keep, push, target, repeat = RATES / LARGE_SUM**0.5
        tie = options.get("tie", 0) * (np.arange(rows) >= FIRST_WORD)[:, None]
        of.keep[BOUNDARY] = 0
        pushed = push * (of.push + tie * of.targets)
        changes = keep * of.keep, pushed, target * of.targets + tie * pushed, target * of.biases
        after = forward_parameters(weights)
        for name, change in zip(vars(after), (*changes, repeat * of.repeat), strict=True):
            found = getattr(after, name) - getattr(before, name)
            assert_allclose(found, change, atol=0.03 * np.abs(change).max() + 4e-7, err_msg=name)


def test_rounded_errors_step_few_targets_and_are_right_on_average(each_kernel):
    tokens, scored = np.array([BOUNDARY, 5], np.intc), np.ones(1, np.uint8)
    for _ in each_kernel():
        weights = rough_weights(3, 90)
        weights.sums[:] = weights.repeat[0, 1] = LARGE_SUM
        step, start, changes = Step(weights, 90, grains=8), weights.copy(), []
        for seed in range(1000):
            step.learner.run(tokens, scored, 1e3, seed)
            changes.append((weights.targets - start.targets)[:, 3] / (RATES[2] * 1e-2))
            for name, table in weights.tables().items():
                table[:] = start.tables()[name]
        _, of = reference.loss_and_gradients(
            forward_parameters(start), tokens, step.draws(scored), CONSTANTS
        )
        assert np.count_nonzero(changes, axis=1).max() <= 9
        assert_allclose(np.sum(changes, axis=1), 0, atol=1e-3)
        assert_allclose(np.mean(changes, axis=0), of.biases, atol=0.008)


@pytest.mark.parametrize("margin", [1, 70, 600])
def test_a_chunk_goes_on_from_its_margin(margin):
    tokens, weights = random_tokens(margin + 300, 30, ends=0.002), rough_weights(5, 30)
    step, ones = Step(weights, 30, reach=40), np.ones((len(tokens) - 1, 5))
    draws = reference.Draws(np.ones(30), ones, ones, np.arange(len(ones)) >= margin)
    expected, _ = reference.loss_and_gradients(
        forward_parameters(weights), tokens, draws, step.constants
    )
    for _ in range(2):  # the first run leaves no trace in the second
        assert step.learner.run(tokens, np.ones(300, np.uint8), 0.0, 1) == pytest.approx(expected)


def test_adagrad_sums_each_rows_mean_square_and_steps_by_its_root():
    tokens, scored = np.array([BOUNDARY, 2, 3, 4], np.intc), np.ones(3, np.uint8)
    weights = rough_weights(20, 5)
    before, sums, step = forward_parameters(weights), weights.sums.copy(), Step(weights, 5)
    step.learner.run(tokens, scored, 1e-3, 1)
    _, of = reference.loss_and_gradients(before, tokens, step.draws(scored), CONSTANTS)
    for column, gradient in enumerate([of.keep, of.push, np.c_[of.targets, of.biases]]):
        assert_allclose(weights.sums[:, column], sums[:, column] + (gradient**2).sum(1) / 20, 1e-4)
    steps = 1e-3 * RATES[2] * of.targets / np.sqrt(weights.sums[:, 2:3])
    assert_allclose(forward_parameters(weights).targets - before.targets, steps, atol=1e-6)


@pytest.mark.parametrize("size", [3, 32, 70])
def test_long_steps_agree_on_every_path_and_keep_the_rates_valid(each_kernel, size):
    tokens, results = random_tokens(700, 50), []
    for _ in each_kernel():
        weights = rough_weights(size, 50)
        weights.sums[:] = 0.01  # so that some pushes meet their limit
        Step(weights, 18, 0.2, tie=1.0).learner.run(tokens, np.ones(650, np.uint8), 0.07, 3)
        slack = 1 - weights.keep - np.abs(weights.push)
        assert weights.keep.min() >= 0 and -1e-6 < slack.min() < 1e-6
        assert not weights.keep[BOUNDARY].any() and not weights.chains[..., size:].any()
        assert not weights.targets[:, size + 1 :].any()
        results.append(weights.tables())
    for name, portable in results[0].items():
        for result in results[1:]:
            assert_allclose(result[name], portable, rtol=2e-3, atol=2e-3, err_msg=name)


def test_a_merge_projects_onto_valid_chains(each_kernel):
    random = np.random.default_rng(0)
    loose = random.normal(0.3, 0.8, (2, 21))
    keep, push = reference.project(*loose)
    assert keep.min() >= 0 and (np.abs(push) <= 1 - keep).all() and (push == loose[1]).any()
    for _ in each_kernel():
        agreed = np.zeros((1, 2, 32), np.float32)
        agreed[0, :, :21] = loose
        table, message = np.zeros((1, 64), np.float32), np.zeros(65, np.float32)
        take_changes(table, agreed.reshape(1, 64), np.zeros(1, np.int64), message, 1, None, 21)
        assert_allclose(table.reshape(2, 32)[:, :21], [keep, push], atol=1e-6)


@pytest.mark.parametrize("spread", [0, 1, 300])
@pytest.mark.parametrize(("rows", "negative"), [(3, 128), (9, 9), (500, 2), (500, 64)])
def test_strata_cover_each_token_once(rows, negative, spread):
    order, bounds, runs = strata(np.random.default_rng(0).normal(0, spread, rows), negative)
    assert sorted(order) == list(range(rows)) and (bounds[0], bounds[-1]) == (0, rows)
    assert len(bounds) - 1 == min(rows, negative) and np.diff(bounds).min() > 0
    assert_array_equal(runs[order], np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)))


def test_a_tokens_weight_in_the_pool_is_one_on_average():
    step, scored = Step(rough_weights(2, 30), 8), np.ones(1, np.uint8)
    total = np.zeros(30)
    for seed in range(3000):
        step.learner.run(np.array([BOUNDARY, 5], np.intc), scored, 0.0, seed)
        total += step.draws(scored).weights
    assert_allclose(total / 3000, 1, atol=0.25)
