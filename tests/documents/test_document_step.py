import copy
from dataclasses import replace

import document_reference as reference
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix

from w2rate.documents.encoder._learn import Learner
from w2rate.documents.encoder.recipe import ABSTRACTS, LONGEST_PASSAGE, TITLES, recipe_for
from w2rate.documents.encoder.weights import Weights
from w2rate.documents.job import PassageJob
from w2rate.training.loop import Trainer
from w2rate.training.schedule import Schedule


def problem(size, recipe):
    random = np.random.default_rng(size)
    lengths = [*random.integers(1, 60, 28), 1, LONGEST_PASSAGE]
    passages = [np.sort(random.integers(600 if n > 60 else 40, size=n)) for n in lengths]
    weights = Weights.start(random.integers(1, 20, 600), 30, size, recipe, [1])
    return passages, weights


def learner_of(passages, weights, recipe, copied=()):
    families, counts = zip(
        *(np.unique(words, return_counts=True) for words in passages), strict=True
    )
    starts = np.cumsum([0, *map(len, families)], dtype=np.int64)
    entries = (np.concatenate(each).astype(np.int32) for each in (families, counts))
    copied, slots = np.array(copied, np.int32), np.full(len(weights.rows), -1, np.int32)
    slots[copied] = np.arange(len(copied))
    return Learner(starts, *entries, weights, recipe, LONGEST_PASSAGE, copied, slots)


def compiled(passages, weights, recipe, order, copied=()):
    learner = learner_of(passages, weights, recipe, copied)
    result = learner.train(order, 0.05, 7)
    learner.merge()
    return result


@pytest.mark.parametrize("size", [5, 48, 150])
@pytest.mark.parametrize("recipe", [replace(TITLES, half_start=3), replace(ABSTRACTS, negatives=4)])
def test_every_kernel_takes_the_steps_of_the_reference(size, recipe, each_kernel):
    passages, start = problem(size, recipe)
    order, expected = np.random.default_rng(0).permutation(30), copy.deepcopy(start)
    losses = reference.train([passages[i] for i in order], expected, recipe, 0.05, 7)
    assert abs(expected.rows - start.rows).max() > 0.01
    for _, copied in ((name, it) for name in each_kernel() for it in ((), range(0, 50, 3))):
        weights = copy.deepcopy(start)
        loss, samples, _ = compiled(passages, weights, recipe, order, copied)
        assert samples == len(losses) and loss == pytest.approx(sum(losses), 1e-4)
        assert_allclose(weights.rows, expected.rows, atol=1e-4)
        assert_allclose(weights.squares, expected.squares, 1e-3)
        assert not weights.rows[:, size:].any()


def test_a_merge_shrinks_the_steps_by_what_other_threads_have_learned():
    passages, start = problem(20, TITLES)
    halves, alone = np.arange(30).reshape(2, 15), [copy.deepcopy(start) for _ in range(2)]
    both = copy.deepcopy(start)
    learners = [learner_of(passages, both, TITLES, range(600)) for _ in range(2)]
    for half, weights, learner in zip(halves, alone, learners, strict=True):
        compiled(passages, weights, TITLES, half)
        learner.train(half, 0.05, 7)
    for learner in learners:
        learner.merge()
    squares = alone[0].squares + alone[1].squares - start.squares
    second = (alone[1].rows - start.rows) * np.sqrt(alone[1].squares / squares)[:, None]
    assert_allclose(both.squares, squares, 1e-5)
    assert_allclose(both.rows, alone[0].rows + second, atol=1e-6)


def test_an_interrupted_epoch_keeps_what_the_copies_had_learned():
    class Interrupted(PassageJob):
        def train_chunk(self, *arguments):
            super().train_chunk(*arguments)
            raise KeyboardInterrupt

    counts = np.random.default_rng(0).integers(2, size=(3000, 20), dtype=np.int32)
    weights = Weights.start(counts.sum(axis=0), len(counts), 16, TITLES, [1])
    before = weights.rows.copy()
    job = Interrupted(csr_matrix(counts), weights, TITLES, 0.05, threads=2)
    with pytest.raises(KeyboardInterrupt):
        Trainer(job, Schedule(1, seed=[1])).advance()
    assert (weights.rows != before).any(axis=1).all()


def test_the_gradients_are_the_slopes_of_the_loss():
    random = np.random.default_rng(0)
    sums, others = random.normal(size=(2, 6)), random.normal(size=(4, 6)) / 3
    _, gradients = reference.loss_and_gradients(*sums, others, 5)
    for place in np.ndindex(sums.shape):
        nudge = np.zeros_like(sums)
        nudge[place] = 1e-6
        up, down = (
            reference.loss_and_gradients(*at, others, 5)[0] for at in (sums + nudge, sums - nudge)
        )
        assert (up - down) / 2e-6 == pytest.approx(np.array(gradients)[place], abs=1e-6)


def test_a_split_has_the_shares_that_the_recipe_names():
    words, luck = np.arange(200), reference.draws(1)
    splits = [reference.split(words, np.ones(200), ABSTRACTS, luck) for _ in range(100)]
    sizes = [
        (len(q.families), len(r.families), len({*q.families} & {*r.families})) for q, r in splits
    ]
    assert_allclose(np.mean(sizes, axis=0), [20, 10 + 180 * (1 - ABSTRACTS.dropout), 10], 0.08)


def test_a_nan_in_the_weights_reaches_the_loss():
    passages, weights = problem(8, TITLES)
    weights.rows[3] = np.nan
    assert np.isnan(compiled(passages, weights, TITLES, np.arange(30))[0])


def test_the_recipe_moves_from_titles_to_abstracts_with_length():
    assert recipe_for(2, 10**6) == TITLES and recipe_for(2, 100).half_start == 4
    assert vars(recipe_for(500, 100)) == pytest.approx(vars(ABSTRACTS))
    assert TITLES.alpha < recipe_for(30, 100).alpha < recipe_for(60, 100).alpha < ABSTRACTS.alpha
