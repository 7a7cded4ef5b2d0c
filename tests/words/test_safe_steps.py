"""Wide windows and other libraries' rates train a sound model, and a bad run says so."""

import itertools
import random
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import plan_of, roughen, small, tables_of, topic_sentences

from w2rate import DivergenceError, Word2Rate
from w2rate.training.loop import Tally
from w2rate.words.constants import Constants
from w2rate.words.fit.job import WindowJob
from w2rate.words.query._embed import expected_bags
from w2rate.words.settings import Settings

TOPICS, EVENTS = 5, 12
LINE = [f"w{number}" for number in range(201)]


def bursty_lines(count=60):
    """A line draws pairs of the events of one topic, and each pair repeats about four times.
    Runs of one event would be merged before they reached the loop."""
    draw = random.Random(0)
    pairs = [
        [[f"{line % TOPICS}-{event}" for event in draw.sample(range(EVENTS), 2)] for _ in range(25)]
        for line in range(count)
    ]
    return [[event for pair in line for event in pair * draw.randint(1, 7)] for line in pairs]


def purity(model):
    """How often a word's nearest neighbours are of its topic."""
    wv = model.wv
    return np.mean([w[0] == n[0] for w in wv.index_to_key for n, _ in wv.most_similar(w, topn=3)])


def changes(model, plan, place, first_rate=1):
    """What one sample adds to each table. The tables are then put back."""
    before = tables_of(model)
    plan.worker(first_rate).run(place, place + 1, first_rate, 1)
    found = {name: table - before[name] for name, table in tables_of(model).items()}
    for name, table in model._state.weights.tables().items():
        table[...] = before[name]
    return found


def assert_scaled(found, full, factor):
    for name in full:
        assert abs(full[name]).max() > 1e-4
        assert abs(found[name] - factor * full[name]).max() < 0.02 * factor * abs(full[name]).max()


@pytest.mark.parametrize("mode", ["fos", "cbow", "cmow", "cbow+cmow"])
@pytest.mark.parametrize(
    ("context", "factor"),
    [
        ("aaaaaaaaaa", 1),  # the default window can hold it
        ("abcdefghijkl", 1),
        ("abcdefghijklmnop", 12 / 16),
        ("aaaabbbcdefg", 12 / (16 + 9 + 5)),
    ],
)
def test_a_sample_s_steps_shrink_with_its_load(set_least_paces, mode, context, factor):
    set_least_paces(0)
    half = len(context) // 2
    text = [[*context[:half], "target", *context[half:]], LINE]
    settings = {"mode": mode, "window": 8, "shrink_windows": False, "negative": 1}
    model = roughen(small(text, **settings).build_vocab())
    plan = plan_of(model, text)
    damped = changes(model, plan, half, 0.25)  # so low that the order of the steps hardly matters
    plan.recipe = replace(plan.recipe, undamped_words=1000)
    assert_scaled(damped, changes(model, plan, half, 0.25), factor)


def test_a_wide_bag_leaves_the_steps_of_a_narrow_chain_alone(set_least_paces):
    set_least_paces(0)
    model = small([LINE], mode="fos+bifop", window=12, shrink_windows=False, negative=1)
    plan = plan_of(roughen(model.build_vocab()), [LINE])
    damped = changes(model, plan, 50)
    plan.recipe = replace(plan.recipe, undamped_words=1000)
    full, start = changes(model, plan, 50), plan.weights.layout.chain_start
    assert_allclose(damped["matrices"], full["matrices"])
    assert_allclose(damped["targets"][:, start:], full["targets"][:, start:])
    assert_allclose(damped["targets"][:, :start], full["targets"][:, :start] / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("alpha", "first_rate", "factor"),
    [(0.01, 1, 0.5), (0.05, 1, 2.5**0.25), (0.02, 2.5, 2.5**0.25), (0.3, 1, 3 * 5**0.25)],
)
def test_rates_between_the_default_and_a_tenth_are_braked(alpha, first_rate, factor):
    def step(alpha, first_rate):
        model = roughen(small([LINE], mode="fos", alpha=alpha, negative=1).build_vocab())
        return changes(model, plan_of(model, [LINE]), 50, first_rate)

    assert_scaled(step(alpha, first_rate), step(0.02, 1), factor)


def test_start_alpha_trains_as_alpha_does(sentences):
    by_setting = small(sentences, mode="fos", alpha=0.05, min_alpha=0).train()
    by_argument = small(sentences, mode="fos").train(start_alpha=0.05, end_alpha=0)
    assert_allclose(by_argument.wv.vectors, by_setting.wv.vectors, atol=1e-4)


def reaches(draws, **settings):
    model = small([LINE], **settings).build_vocab()
    worker, table = plan_of(model, [LINE]).worker(), model._state.weights.tables()
    table = table.get("vectors", table.get("matrices"))
    for seed in range(draws):
        before = table.copy()
        worker.run(100, 101, 1, seed)
        yield (table != before).reshape(len(table), -1).any(axis=1).sum() // 2


def test_reaches_past_fifteen_grow_rare_as_the_cube():
    found = Counter(reaches(4000, mode="cbow", window=100))
    weights = [1 + 0.5 * (1 - (15 / reach) ** 2) for reach in (15, 20, 30, 60, 100)]
    below = [sum(found[r] for r in range(1, reach + 1)) / 4000 for reach in (15, 20, 30, 60, 100)]
    assert_allclose(below, np.divide(weights, weights[-1]), atol=0.02)
    assert max(found) > 80


@pytest.mark.parametrize(("mode", "reach"), [("cmow", 10), ("sos", 10), ("fop", 30)])
def test_a_chain_whose_state_can_blow_up_reads_ten_words_a_side(set_least_paces, mode, reach):
    set_least_paces(0)
    assert set(reaches(3, mode=mode, window=30, shrink_windows=False)) == {reach}


@pytest.mark.parametrize("mode", [{}, {"mode": "fos"}, {"sg": 1}, {"mode": "fop"}], ids=str)
@pytest.mark.parametrize("given", [{"window": 100}, {"alpha": 0.05}], ids=str)
def test_bursty_lines_train_as_well_as_at_the_defaults(mode, given):
    default, found = (
        purity(small(bursty_lines(), vector_size=16, epochs=5, **mode, **extra).train())
        for extra in ({}, given)
    )
    assert default > 0.7
    assert found > default - 0.05


def test_skip_gram_s_loss_falls_and_ends_at_the_model_s_own():
    text = topic_sentences(1500)
    model = small(text, sg=1, epochs=4).train()
    losses = [epoch.loss for epoch in model.history]
    assert all(later < earlier + 0.002 for earlier, later in itertools.pairwise(losses))
    assert losses[-1] == pytest.approx(model.loss(text), rel=0.02)


@pytest.mark.parametrize("settings", [{}, {"hs": 1}, {"sg": 1}, {"split": True}], ids=str)
def test_only_a_run_that_learns_nothing_warns(sentences, settings):
    with pytest.warns(UserWarning, match="no better than an untrained.*a higher alpha"):
        small(sentences, mode="fos", alpha=1e-7, **settings).train()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        small(sentences, mode="fos", epochs=5, **settings).train()


def lose(monkeypatch, times):
    tally = Tally(200 * times, 200, 200, 200)
    monkeypatch.setattr(WindowJob, "train_chunk", lambda *_: tally)


def test_a_run_that_ends_worse_than_untrained_blames_the_rate(sentences, monkeypatch):
    lose(monkeypatch, 1.3)
    with pytest.warns(UserWarning, match="loss of 1.3, which is no better.*Lower alpha"):
        Word2Rate(sentences, alpha=0.5).train()


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({}, r"too high for this text\. Set alpha=0.005 and chain_alpha=0.0375, and start again"),
        (
            {"mode": "fos", "negative": 99, "sample": 0},
            r"negative=99 and sample=0\. Set alpha=0.005,",
        ),
    ],
)
def test_divergence_at_the_default_rate_names_what_to_set(sentences, monkeypatch, settings, advice):
    lose(monkeypatch, 50)
    with pytest.raises(DivergenceError, match=advice):
        Word2Rate(sentences, **settings).train()


def test_queries_weigh_a_neighbour_as_often_as_training_reaches_it():
    found = np.array(list(reaches(3000, mode="cbow", window=60)))
    ids, even = np.arange(61, dtype=np.int32), Constants.for_new_model(Settings()).even_reach
    table, keep = np.eye(61, dtype=np.float32), np.ones(61, np.float32)
    weights = expected_bags(table, keep, ids, 60, True, even)[0, 1:]
    assert_allclose(weights, [(found >= distance).mean() for distance in range(1, 61)], atol=0.025)
