"""A batch takes the steps that its samples would take one by one, on every SIMD path."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import word_reference as reference
from support import Plain, plan_of, roughen, small, tables_of, target_columns

from w2rate.words import recipes

LENGTHS = [1, 2, 7, 44, 3, 1, 12, 23]  # a sentence spans two batches, and the last is short
RATE = 0.002  # so low that the order of the steps hardly matters
WIDE = {"window": 9}  # which is damped


def prepared(**settings):
    draw = np.random.default_rng(0)
    words = iter(f"w{number}" for number in draw.integers(150, size=sum(LENGTHS)))
    text = [[next(words) for _ in range(length)] for length in LENGTHS]
    model = small(text, **{"window": 3, "shrink_windows": False, "negative": 5} | settings)
    plan = plan_of(roughen(model.build_vocab()), text)
    if plan.weights.matrices is not None:  # far from the bounds, where order would matter
        stored = plan.weights.rate_rows()
        stored[:, :, :16] = draw.uniform(0.01, 0.05, stored[:, :, :16].shape) * (1 - np.eye(16))
        stored[:, :, 16] = stored[:, :, :16].sum(axis=2)
    plan.recipe = replace(plan.recipe, most_unseen_steps=1e9)
    for paces in (plan.bag_paces, plan.chain_paces, plan.target_paces):
        paces[:] = draw.uniform(0.3, 1, len(paces))
    return text, model, plan


def negatives_of(trace, size=40):
    """Each sample's. Of a batch's S sets, set n has its samples n, n + S and so on."""
    drawn, count = [row for row, _ in trace["negatives"]], len(trace["targets"])
    for sample in range(count):
        first = sample // size * size
        start = first + 5 * ((sample - first) % -(-min(size, count - first) // 5))
        yield drawn[start : start + 5]


def summed_steps(plain, plan, text, negatives):
    """The changes and the loss, if every sample met the first weights."""
    new, layout, settings, loss = copy.deepcopy(plain), plain.layout, plain.settings, 0
    signs, columns = np.array([1] + [-1] * 5), target_columns(layout)
    of_bag = (columns < layout.chain_start) | (not layout.chain)
    chain_alpha = settings.chain_alpha or settings.alpha
    for sentence, place in ((line, place) for line in text for place in range(len(line))):
        bag = sentence[:place][-settings.window :] + sentence[place + 1 :][: settings.window]
        load = sum(bag.count(word) for word in bag)
        damping = min(1, 12 / load) if len(bag) > 10 else 1
        readings = plain.readings(*plain.chain_window(sentence, place)) if layout.chain else []
        parts = [plain.bag(bag)]
        parts += [plain.walk(words, side) for side, words in enumerate(readings)]
        outputs = [plain.index[sentence[place]], *next(negatives)]
        loss += reference.loss(parts, plain.targets[outputs], signs)
        of_words, of_targets = reference.gradients(
            parts, plain.targets[outputs], signs, layout.staged
        )
        rates = RATE * plan.column_rates[columns] * np.where(of_bag, damping, 1)
        np.add.at(new.targets, outputs, np.outer(plan.target_paces[outputs], rates) * of_targets)
        for word, gradient in zip(bag, of_words.pop(0), strict=True):
            rate = RATE * damping * plan.bag_rate * plan.bag_paces[plain.index[word]]
            new.vectors[plain.index[word]] += reference.stepped(layout.bag.name, 0, gradient, rate)
        for side, words in enumerate(readings):
            for row, gradient in zip(plain.rows(words), of_words[side], strict=True):
                matrix, rate = new.matrices[row, side], RATE * chain_alpha * plan.chain_paces[row]
                new.matrices[row, side] = reference.stepped(plain.chain, matrix, gradient, rate)
    return new, loss


@pytest.mark.parametrize(
    "settings",
    [{"mode": "fos", "vector_size": size} for size in (3, 16, 100, 129)]
    + [{"mode": "cbow", "vector_size": 20} | more for more in ({}, {"window": 1}, WIDE)]
    + [{"mode": "fos+bifop", "vector_size": 20, "chain_size": 16} | more for more in ({}, WIDE)],
    ids=str,
)
def test_a_chunk_learns_the_sum_of_its_samples_steps(set_least_paces, each_kernel, settings):
    set_least_paces(0)
    text, model, plan = prepared(**settings)
    plain, start = Plain(model), tables_of(model)
    for kernel in each_kernel():
        worker = plan.worker()
        loss, samples, _ = worker.run(0, len(plan.ids), RATE, 3)
        expected, expected_loss = summed_steps(plain, plan, text, negatives_of(worker.trace()))
        assert (loss, samples) == (pytest.approx(expected_loss, rel=2e-3), sum(LENGTHS)), kernel
        found = Plain(model)
        for name, table in model._state.weights.tables().items():
            change = abs(getattr(expected, name) - getattr(plain, name)).max()
            error = abs(getattr(found, name) - getattr(expected, name)).max()
            assert change > 1e-5 and error < 0.02 * change + 3e-7, (kernel, name)
            table[...] = start[name]


@pytest.mark.parametrize("settings", [{}, {"alpha": 0.1}, {"shrink_windows": False}], ids=str)
def test_lines_of_few_words_are_learned_as_well_as_one_sample_at_a_time(monkeypatch, settings):
    """In batches, a word would take a dozen samples' steps before it saw the first."""
    text = [[f"{line % 5}-{at % (2 + line % 3)}" for at in range(60)] for line in range(200)]
    given = {"mode": "fos", "vector_size": 100, "window": 5, "negative": 5, "epochs": 1} | settings
    batched = small(text, **given).train()
    monkeypatch.setattr(recipes, "_BASE", replace(recipes._BASE, most_unseen_steps=0))
    singly = small(text, **given).train()
    assert batched.history[0].loss < singly.history[0].loss + 0.1
