"""The forward mode learns all that it is given, and loses none of it to a later run."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import On, assert_same_tables, tables_of

from w2rate import Word2Rate
from w2rate.files.migrations import from_2
from w2rate.files.tensor_file import write_file
from w2rate.sequences.counts import Counts
from w2rate.sequences.events import Events
from w2rate.sequences.fit.job import ForwardJob
from w2rate.sequences.weights import BOUNDARY
from w2rate.training.communicator import ALONE


def trained(sequences, **settings):
    settings = {"mode": "forward", "vector_size": 47, "negative": 64, "workers": 1} | settings
    return Word2Rate(sequences, **settings).train()


def visits(count, seed, kits=range(40)):
    """A kit, some browsing, and then that kit's part. No counted table links those well."""
    random = np.random.default_rng(seed)
    return [
        [f"kit{kit}", *(f"page{page}" for page in random.integers(40, size=6)), f"part{kit}"]
        for kit in random.choice(kits, count)
    ]


def accuracy(model, histories):
    guesses = model.predict_next([history[:-1] for history in histories], topn=1)
    return np.mean([found[0][0] == row[-1] for found, row in zip(guesses, histories, strict=True)])


@pytest.fixture(scope="module")
def shop():
    return trained(visits(800, 0), epochs=40)


def test_a_week_of_small_runs_forgets_nothing(shop):
    model, asked = shop.__copy__(), visits(300, 1)
    before, loss = accuracy(model, asked), model.loss(asked)
    for day in range(7):
        model.train(visits(15, 10 + day))
        assert accuracy(model, asked) >= before - 0.02 and model.loss(asked) < loss + 0.03
    assert before > 0.9


def test_a_further_run_learns_new_items_beside_the_old(shop):
    model, asked = shop.__copy__(), visits(300, 1)
    model.train(visits(60, 2, range(40, 43)))
    assert accuracy(model, visits(100, 3, range(40, 43))) > 0.9
    assert accuracy(model, asked) >= accuracy(shop, asked) - 0.05


def test_a_run_as_large_as_the_first_can_change_a_rule():
    model = trained([["a", "b"], ["c", "d"]] * 100, epochs=10, count_weight=0)
    model.train([["a", "d"], ["c", "b"]] * 300)
    assert [row[0][0] for row in model.predict_next(["a", "c"])] == ["d", "b"]


def test_one_runs_paces_do_not_slow_the_next(shop):
    """At a rate of almost nothing, the sums grow only by what the gradients add."""
    model = shop.__copy__().train(visits(15, 10), epochs=1, start_alpha=1e-9)
    assert np.median(model._state.weights.sums / shop._state.weights.sums) > 100
    model.train(visits(800, 0), epochs=1, start_alpha=1e-9)
    assert (model._state.weights.sums[2:] < 2 * shop._state.weights.sums[2:]).all()


@pytest.mark.parametrize("cut", [3, 6, 7])
@pytest.mark.parametrize("is_further", [False, True])
def test_a_run_resumes_to_the_same_model_before_and_after_the_probes_release(
    shop, tmp_path, cut, is_further
):
    def save(model):
        if model._state.schedule.epoch == cut:
            model.save(tmp_path / "cut")

    text = [*visits(150, 4, range(42)), ["kit1", "once", "part1"]]
    model = shop.__copy__() if is_further else Word2Rate(mode="forward", vector_size=7, workers=1)
    model.train(text, epochs=8, callbacks=[On(epoch_end=save)])
    resumed = Word2Rate.load(tmp_path / "cut").train(text, resume=True)
    assert_same_tables(tables_of(resumed), tables_of(model))
    assert resumed.tuned == model.tuned


def test_every_step_is_learned_and_counted_though_some_tuned_the_mix():
    chains = np.arange(1200).reshape(-1, 12)
    model = trained(chains, vector_size=100, negative=256)
    assert model._state.tuning.probed and model._state.counts.events == 1300
    asked = [chain[:end] for chain in chains for end in range(2, 13)]
    assert accuracy(model, asked) > 0.995
    assert model._state.counts.tables[0].entries.weights.sum() == pytest.approx(
        100 * sum((12 - distance) / distance for distance in range(1, 11))
    )


def test_a_run_of_one_epoch_learns_the_events_that_tuned_the_mix(monkeypatch):
    """Each token occurs once, so whatever is learned of a step is learned from that one event."""
    chains, jobs = np.arange(1200).reshape(-1, 12), []
    end_epoch = ForwardJob.end_epoch
    monkeypatch.setattr(ForwardJob, "end_epoch", lambda job: (jobs.append(job), end_epoch(job)))
    model = trained(chains, epochs=1, count_weight=0, dropout=0)
    surprises = np.concatenate(model.surprise(chains.tolist()))
    is_step, is_held = np.arange(1300) % 13 < 12, np.isin(np.arange(1300), jobs[0]._events.probes)
    assert is_held.sum() >= 50
    held, learned = surprises[is_step & is_held].mean(), surprises[is_step & ~is_held].mean()
    assert held < learned + 0.05


def test_the_mix_is_fitted_on_counts_that_lack_the_probes():
    random = np.random.default_rng(0)
    ids = np.where(random.random(3000) < 0.1, -1, random.integers(12, size=3000))
    events = Events(ids, np.arange(2, 14), 1000)

    def counted():
        return Counts().plus(
            events.stretches(500), np.zeros(14, np.float32), 1, 10**6, 10, ALONE, 2
        )

    whole = counted()
    events.hold_out(0.1, random)
    found, expected = whole.without(*events.probe_histories(), 10, ALONE), counted()
    assert expected.events < whole.events - 290
    for name, table in expected.tensors().items():
        assert_allclose(found.tensors()[name].astype(float), table.astype(float), 1e-4)


def test_the_mix_is_fitted_again_only_on_a_corpus_that_dwarfs_what_was_learned():
    model = trained(visits(120, 0), epochs=2)
    first = model._state.tuning
    for text in (visits(120, 0), visits(200, 1)):
        tuning = model.train(text)._state.tuning
        assert (tuning.probed, tuning.shares) == (first.probed, first.shares)
    assert model.train(visits(3500, 2))._state.tuning.shares != first.shares


def test_a_model_of_format_2_does_not_count_its_corpus_twice(shop, tmp_path):
    metadata, tensors = shop._contents()
    expected = tensors.pop("row_events")
    write_file(tmp_path / "m", "word2rate", *from_2.step("word2rate", metadata, tensors))
    model = Word2Rate.load(tmp_path / "m")
    assert_array_equal(model._state.counts.by_row, expected)
    for _ in range(2):
        assert model.train(visits(800, 0), epochs=1)._state.counts.events == 7200


def test_rare_items_are_kept_unless_min_count_is_given():
    text = [["tent", "stove"]] * 50 + [["printer", "ink"]] * 2
    assert trained(text).predict_next("printer")[0][0] == "ink"
    assert "ink" not in trained(text, min_count=3).vocabulary


def test_tokens_seen_once_teach_where_new_ones_turn_up_and_what_follows():
    model = trained([["open", f"id{k}", "read", "close"] for k in range(400)], epochs=15)
    usual, odd, known = model.surprise(["open new read close", "open id1 read new", "open id1"])
    assert known[1] < usual[1] < known[1] + 3 and usual[2:].max() < 0.5
    assert odd[3] > usual[1] + 4


def test_a_stretch_looks_back_on_its_margin():
    tokens, flags = Events(np.array([0, 1, -1, 2, 1, 0, -1]), np.arange(10, 13), 2).stretch(4, 6)
    assert tokens.tolist() == [BOUNDARY, BOUNDARY, 12, 11, 10] and len(flags) == 2
