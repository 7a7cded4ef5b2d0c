"""What the forward mode learns, and what it takes from the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import On, assert_same_tables, small, tables_of, topic_sentences

from w2rate import DivergenceError, Word2Rate
from w2rate.sequences import counts
from w2rate.sequences.fit.job import ForwardJob
from w2rate.sequences.fit.mixing import likeliest_shares


def forward(sequences=None, **settings):
    return small(sequences, **{"mode": "forward", "vector_size": 15} | settings)


def walks(count, length, kinds, noise, seed=0):
    """Each token is the one before it plus 1, or with chance `noise` any token."""
    random = np.random.default_rng(seed)
    jumps = random.integers(kinds, size=(count, length))
    steps = np.where(random.random((count, length)) < noise, jumps, 1)
    steps[:, 0] = jumps[:, 0]
    return steps.cumsum(axis=1) % kinds


def test_it_nears_the_entropy_of_a_known_source():
    model = forward(walks(600, 20, 12, 0.3), epochs=15).train()
    surprises = np.array(model.surprise(walks(200, 20, 12, 0.3, seed=1)))
    right, wrong = 0.7 + 0.3 / 12, 0.3 / 12
    entropy = -right * np.log(right) - 11 * wrong * np.log(wrong)
    assert entropy - 0.05 < surprises[:, 1:-1].mean() < entropy + 0.12
    assert model.predict_next([3, 4], 1)[0][0] == 5


def test_it_remembers_past_any_window():
    random = np.random.default_rng(0)
    text = [
        [f"open{k % 2}", *random.choice(list("abc"), 12), ";", f"close{k % 2}"] for k in range(300)
    ]
    model = forward(text, epochs=20).train()
    right, wrong = model.surprise([text[0], [*text[0][:-1], "close1"]])
    assert wrong[-2] > right[-2] + 2
    assert model.surprise([text[0][:-1]])[0][-1] > right[-1] + 2  # it ends too soon


def test_it_learns_whether_tokens_come_again():
    random = np.random.default_rng(0)
    model = forward([random.permutation(60)[:20] for _ in range(300)]).train()
    assert not {token for token, _ in model.predict_next(list(range(30)), 30)} & set(range(30))
    model = forward([random.choice(random.permutation(60)[:3], 20) for _ in range(300)]).train()
    assert {token for token, _ in model.predict_next([7, 40, 22], 3)} == {7, 40, 22}


def test_one_endless_sequence_trains_on_threads():
    (stream,) = walks(1, 30_000, 50, 0.1)
    model = forward([stream], workers=2, epochs=3).train()
    assert np.median(model.surprise(stream[:3000])) < 0.3


def test_dropout_and_epochs_follow_the_data_unless_given():
    sparse, dense = walks(300, 5, 400, 0.9), walks(300, 5, 10, 0.1)
    assert (
        forward(sparse).train().tuned["dropout"]
        > 0.4
        > 0.05
        > forward(dense).train().tuned["dropout"]
    )
    model = forward(dense, epochs=None, vector_size=2).train()
    assert model.epochs is None and len(model.history) == model.tuned["epochs"] > 20
    tuned = forward(sparse, dropout=0.1, count_weight=0.2).train(epochs=1).tuned
    assert (tuned["dropout"], tuned["count_weight"], tuned["epochs"]) == (0.1, 0.2, 1)


def test_counts_get_the_say_that_they_earn():
    text = walks(400, 20, 100, 0.05)
    weak, strong = (forward(text, vector_size=size, epochs=8).train() for size in (1, 31))
    assert weak.tuned["count_weight"] > 0.9 and weak.loss(text) < strong.loss(text) + 0.3
    mixed, weak.count_weight = weak.loss(text), 0
    assert weak.loss(text) > mixed + 1


def test_shares_are_recovered_from_a_known_mixture():
    random = np.random.default_rng(0)
    parts, shares = random.dirichlet([0.1] * 50, 5), [0.4, 0.3, 0.1, 0.15, 0.05]
    found = likeliest_shares(parts.T[random.choice(50, 5000, p=shares @ parts)])
    assert_allclose(found, shares, atol=0.03)


def test_counting_in_blocks_changes_nothing_and_a_full_table_keeps_its_heaviest(monkeypatch):
    text = walks(300, 12, 60, 0.5)
    whole = forward(text, epochs=1).train()._state.counts
    monkeypatch.setattr("w2rate.sequences.fit.job.COUNTED_AT_ONCE", 97)
    for name, table in forward(text, epochs=1).train()._state.counts.tensors().items():
        assert_allclose(table, whole.tensors()[name], 1e-5)
    monkeypatch.setattr(counts, "LEAST_ROOM", 1)
    monkeypatch.setattr(counts, "ROOM_PER_TOKEN", 3)
    model = forward(text, epochs=1, count_weight=1).train()
    assert 60 <= max(map(len, model._state.counts.tensors().values())) <= 3 * 60
    guesses = model.predict_next(np.arange(60)[:, None], 60)
    assert sum(row[0][0] == (k + 1) % 60 for k, row in enumerate(guesses)) > 55
    assert max(sum(chance for _, chance in row) for row in guesses) <= 1


def test_a_corpus_is_counted_once_and_new_words_join():
    old, new = walks(200, 10, 20, 0.1), 20 + walks(100, 10, 10, 0.1)
    model = forward(old, epochs=5).train()
    events, answer = model._state.counts.events, model.predict_next([3], 1)[0][0]
    assert model.train(epochs=1)._state.counts.events == events
    before, tuning = tables_of(model), model._state.tuning
    model.build_vocab(new, update=True)
    assert_same_tables(
        before, {name: t[: len(before[name])] for name, t in tables_of(model).items()}
    )
    assert model.predict_next([3], 1)[0][0] == answer == 4
    model.train([*old, *new])
    assert model._state.counts.events == events + 3300
    assert model._state.tuning.shares == tuning.shares
    assert [row[0][0] for row in model.predict_next([[3], [23]])] == [4, 24]


def test_a_corpus_is_counted_again_once_its_words_are_known():
    model, new = forward(["a b c"] * 40, count_weight=1, min_count=40).train(), ["a x y"] * 30
    assert "x" not in model.train(new).vocabulary
    model.min_count = 1
    model.build_vocab(new, update=True).train(new, start_alpha=1e-6)
    assert model.predict_next("a x", 1)[0][0] == "y"


def test_the_room_asked_for_a_checkpoint_includes_the_counts(tmp_path):
    asked = []
    watcher = On(train_begin=lambda model: asked.append(model._state.file_bytes()))
    forward(walks(300, 20, 200, 1), callbacks=[watcher]).train().save(tmp_path / "m")
    assert asked[0] == pytest.approx((tmp_path / "m").stat().st_size, 0.05)


def test_a_run_with_probes_resumes_to_the_same_model(tmp_path):
    def crash(model):
        if len(model.history) == 3:
            model.save(tmp_path / "cut")
            raise OSError

    text = walks(200, 10, 30, 0.4)
    with pytest.raises(OSError):
        forward(text, epochs=None, vector_size=3).train(callbacks=[On(epoch_end=crash)])
    resumed = Word2Rate.load(tmp_path / "cut", "r").train(text, resume=True)
    whole = forward(text, epochs=None, vector_size=3).train()
    assert resumed.tuned == whole.tuned and whole._state.tuning.probed is not None
    assert_array_equal(resumed.surprise(text), whole.surprise(text))


def test_held_out_loss_is_the_loss_at_each_epochs_end():
    text, other, losses = walks(200, 10, 30, 0.4), walks(20, 10, 31, 0.4, seed=1), []
    watcher = On(epoch_end=lambda model: losses.append(model.loss(other)))
    model = forward(text, epochs=3).train(held_out=other, callbacks=[watcher])
    assert [epoch.held_out_loss for epoch in model.history] == losses


@pytest.mark.parametrize("text", [["a a"], ["a b"], ["a b", "c"] * 600, ["a " * 5000]], ids=len)
def test_tiny_and_certain_sources_give_finite_answers(text):
    model = forward(text).train()
    assert np.isfinite(np.concatenate(model.surprise(["a a b", "", "x"]))).all()
    assert model.predict_next("a")[0][0] == text[0][2]


@pytest.mark.parametrize("size", [100, 600])
@pytest.mark.parametrize("kinds", [2, 6])
def test_few_kinds_of_token_do_not_upset_a_large_model(kinds, size):
    model = forward(walks(200, 25, kinds, 0.5), vector_size=size).train()
    assert max(epoch.loss for epoch in model.history) < np.log(kinds + 2) + 0.1


@pytest.mark.parametrize("shape", [(20, 5), (50, 30), (200, 30), (50, 300)], ids=str)
def test_a_toy_list_trains_at_the_defaults(shape):
    text = walks(shape[0], 5, shape[1], 1)
    model = Word2Rate(text, mode="forward", min_count=1, workers=1, epochs=8).train()
    assert max(epoch.loss for epoch in model.history) < np.log(len(model.wv) + 2) + 0.1


@pytest.mark.parametrize(
    ("chances", "settings"),
    [
        (np.ones(2), {}),
        (np.ones(17), {"negative": 5}),
        (np.append(3000, np.ones(600)), {}),
    ],
    ids=["few tokens", "a small pool", "one common token"],
)
def test_long_sequences_do_not_overshoot_in_the_first_epoch(chances, settings):
    chances = chances / chances.sum()
    text = np.random.default_rng(1).choice(len(chances), (10, 2000), p=chances)
    model = Word2Rate(text, mode="forward", min_count=1, epochs=2, workers=1, **settings).train()
    assert model.history[0].loss < -chances @ np.log(chances) + 0.75


def test_a_chunk_that_is_cut_short_does_not_lower_the_epochs_loss(monkeypatch):
    train_chunk, text = ForwardJob.train_chunk, walks(100, 20, 12, 1)
    whole = forward(text).train().history[0].loss

    def every_other_cut(job, thread, turn, schedule):
        job.stopped[0] = turn % 2  # as Ctrl-C does
        tally = train_chunk(job, thread, turn, schedule)
        job.stopped[0] = 0
        return tally

    monkeypatch.setattr(ForwardJob, "train_chunk", every_other_cut)
    assert forward(text).train().history[0].loss == pytest.approx(whole, rel=0.05)


def test_divergence_names_alpha():
    with pytest.raises(DivergenceError, match="Lower alpha, which was 1000"):
        forward(topic_sentences(), alpha=1000).train()
    with pytest.raises(DivergenceError):
        forward(topic_sentences()).train().train(topic_sentences(seed=1), start_alpha=1e4)


@pytest.mark.parametrize(
    "bad",
    [
        {"window": 5}, {"shrink_windows": True}, {"sg": 1}, {"hs": 1}, {"split": True},
        {"asymmetric": True}, {"sample": 1e-3}, {"epsilon": 0.1}, {"chain_size": 4},
        {"chain_window": 2}, {"chain_alpha": 0.1}, {"form_share": 0.5}, {"max_n": 3},
        {"bucket": 9}, {"negative": 0}, {"dropout": 1}, {"count_weight": 1.5}, {"epochs": 0},
        {"mode": "fos+forward"}, {"dropout": 0.1, "mode": "fos"}, {"count_weight": 0, "mode": None},
    ],
    ids=str,
)  # fmt: skip
def test_settings_that_do_not_fit_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Word2Rate(**{"mode": "forward"} | bad)
