"""Runs: gensim's habits, the loss, the schedule, growth, divergence, checkpoints and progress."""

import logging
import math
import os
import signal
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import (
    SUBWORDS,
    On,
    Plain,
    assert_same_tables,
    plan_of,
    python,
    small,
    tables_of,
    topic_sentences,
)

from w2rate import DivergenceError, NotTrainedError, Word2Rate
from w2rate._core import Worker
from w2rate.util import progress
from w2rate.words import state

NEW_TEXT = [["the", "cat", "purrs", "softly"]] * 3


@pytest.fixture(autouse=True)
def warnings_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


@pytest.fixture
def rates(monkeypatch):
    """The scale of the rates in each chunk that is trained."""
    seen = []

    class Spy:
        def __init__(self, *arguments):
            self.worker = Worker(*arguments)

        def run(self, start, stop, rate, seed):
            seen.append(rate)
            return self.worker.run(start, stop, rate, seed)

    monkeypatch.setattr("w2rate.words.fit.plan.Worker", Spy)
    return seen


# Before training


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize(
    "query",
    [
        lambda model, _: model.wv["cat"],
        lambda model, _: model.wv.vectors,
        lambda model, _: model.wv.get("cat"),
        lambda model, _: model.wv.most_similar("cat"),
        lambda model, _: model.similarity("cat", "dog"),
        lambda model, _: model.embed("cat"),
        lambda model, _: model.embed_tokens("cat"),
        lambda model, _: model.score("cat"),
        lambda model, _: model.predict("the", "cat"),
        lambda model, _: model.rate_matrix("cat"),
        lambda model, _: model.transition_matrix("cat"),
        lambda model, _: model.distribution("cat"),
        lambda model, _: model.loss(["the cat"]),
        lambda model, path: model.wv.save(path),
        lambda model, path: model.wv.save_word2vec_format(path),
    ],
)
def test_nothing_reads_untrained_vectors(sentences, tmp_path, query, counted):
    model = small(sentences).build_vocab() if counted else small(sentences)
    with pytest.raises(NotTrainedError, match=r"\.train\(\)"):
        query(model, tmp_path / "out")
    assert not os.listdir(tmp_path) and not model.history


def test_gensims_separate_steps_give_the_same_model(sentences):
    ends = []
    model = small(compute_loss=True, callbacks=[On(epoch_end=ends.append)])
    model.build_vocab(corpus_iterable=sentences, progress_per=100)
    assert "cat" in model.wv and model.wv.index_to_key[0] == "the" and len(model.wv) == 17
    assert model.wv.get_vecattr("the", "count") == model.corpus_count == 120
    assert model.corpus_total_words == 720
    model.train(corpus_iterable=sentences, total_examples=model.corpus_count, epochs=model.epochs)
    assert ends == [model, model] and model.get_latest_training_loss() > 0
    assert_same_tables(tables_of(model), tables_of(small(sentences).train()))


def test_a_generator_that_build_vocab_used_up_still_trains(sentences):
    spent = iter(sentences)
    assert small().build_vocab(spent).train(spent).history[0].words == 720


def test_a_model_with_only_a_vocabulary_saves_as_untrained(sentences, tmp_path):
    small(sentences).build_vocab().save(tmp_path / "model")
    loaded = Word2Rate.load(tmp_path / "model", mmap="r")
    assert "cat" in loaded.wv and "not trained" in repr(loaded)
    with pytest.raises(NotTrainedError):
        loaded["cat"]
    assert_same_tables(tables_of(loaded.train(sentences)), tables_of(small(sentences).train()))


def test_a_wrong_total_is_only_a_warning_at_the_callers_line(sentences):
    with pytest.warns(UserWarning, match="total_examples=7.*120") as caught:
        assert small().train(sentences, total_examples=7).history[0].words == 720
    assert caught[0].filename == __file__


def test_the_corpus_is_given_once(sentences):
    with pytest.raises(ValueError, match="once"):
        small().train(sentences, corpus_iterable=sentences)


def test_unpacking_the_result_of_train_points_to_history(sentences):
    with pytest.raises(TypeError, match="history"):
        _, _ = small(sentences).train()


def test_the_tokenizer_is_saved(tmp_path):
    small(["The cat, the DOG!"] * 9, tokenizer="text").train().save(tmp_path / "model")
    model = Word2Rate.load(tmp_path / "model")
    assert set(model.wv) == {"the", "cat", "dog", ",", "!"}
    assert_array_equal(*model.embed(["Cat, dog", ["cat", ",", "DOG", "cat,"]]))


def test_a_run_that_learns_nothing_is_an_error_and_leaves_no_vocabulary_behind(sentences):
    model = small(["one two"], sample=1e-12)
    with pytest.raises(ValueError, match=r"nothing was trained.*sample=0"):
        model.train()
    with pytest.raises(NotTrainedError):
        model.wv  # noqa: B018
    model = small()
    with pytest.raises(ValueError, match="held-out"):
        model.train(["one two"], held_out=["three four"])
    assert "cat" in model.train(sentences).wv


def test_the_samples_of_a_small_corpus_follow_sample_smoothly(sentences):
    def samples(sample):
        return small(sentences, sample=sample, epochs=1).train().history[0].samples

    assert samples(0.9999e-4) == samples(1e-4) == samples(1.0001e-4) == samples(1e-3) == 720
    thinned = [samples(sample) for sample in (1e-6, 3e-6, 1e-5, 3e-5)]
    assert thinned == sorted(set(thinned)) and thinned[-1] < 720


def test_hierarchical_softmax_needs_two_words():
    with pytest.raises(ValueError, match="2 words"):
        small(["ha ha ha"], hs=1).train()


# The loss and the schedule


@pytest.mark.parametrize("workers", [1, 3])
def test_the_loss_is_a_mean_per_sample_on_any_number_of_threads(workers):
    with pytest.warns(UserWarning, match="no better than an untrained"):
        model = small(topic_sentences(400), mode="fos", alpha=1e-9, workers=workers).train()
    untrained = math.log(6) + 5 * math.log(6 / 5)
    assert [epoch.loss for epoch in model.history] == pytest.approx([untrained] * 2, rel=1e-3)


def test_gensims_loss_is_the_running_total_of_the_latest_run(sentences):
    totals = []
    model = small(callbacks=[On(epoch_end=lambda m: totals.append(m.get_latest_training_loss()))])
    assert model.get_latest_training_loss() == 0
    model.train(sentences).train(sentences[1:])
    sums = [epoch.loss * epoch.samples for epoch in model.history]
    assert totals == pytest.approx([*np.cumsum(sums[:2]), *np.cumsum(sums[2:])], rel=1e-12)


def test_held_out_loss_is_recorded_and_teaches_nothing(sentences):
    held_out = topic_sentences(seed=1)
    model = small(sentences).train(held_out=iter(held_out))
    first, last = (epoch.held_out_loss for epoch in model.history)
    assert first > last == model.loss(held_out)
    plain = small(sentences).train()
    assert plain.history[0].held_out_loss is None
    assert_same_tables(tables_of(model), tables_of(plain))


@pytest.mark.parametrize("workers", [1, 3])
def test_all_threads_share_one_linear_schedule(rates, workers):
    small(topic_sentences(400), workers=workers, alpha=0.02, min_alpha=0.002).train()
    assert len(rates) > 10
    assert sorted(rates)[::-1] == pytest.approx(np.linspace(1, 0.1, len(rates), endpoint=False))


def test_arguments_of_train_hold_for_one_call(sentences, rates):
    model = small(sentences, alpha=0.02, tokenizer="whitespace")
    settings = model.settings
    model.train(sentences, epochs=3, start_alpha=0.01, end_alpha=0.0)
    assert len(model.history) == 3 and model.settings == settings
    assert rates == pytest.approx(np.linspace(0.5, 0, len(rates), endpoint=False))


@pytest.mark.parametrize(
    "bad", [{"epochs": 0}, {"start_alpha": -1}, {"end_alpha": 9}, {"checkpoint_seconds": -1}]
)
def test_a_bad_argument_changes_nothing(sentences, bad):
    model = small(sentences).train()
    before = tables_of(model)
    with pytest.raises(ValueError, match=next(iter(bad))):
        model.train(**bad)
    assert_same_tables(tables_of(model), before)
    assert model.epochs == len(model.history) == 2


def test_assigning_alpha_is_the_same_as_constructing_with_it(sentences):
    model = small(sentences)
    model.alpha = model.min_alpha = 0.005
    fresh = small(sentences, alpha=0.005, min_alpha=0.005)
    assert_same_tables(tables_of(model.train().train()), tables_of(fresh.train().train()))


def test_train_continues_and_fit_starts_afresh(sentences):
    model = small(sentences).train()
    first = tables_of(model)
    model.train()
    assert len(model.history) == 4 and model.history[2].loss < model.history[0].loss
    assert model.fit(sentences, None) is model and len(model.history) == 2
    assert_same_tables(tables_of(model), first)
    assert "dog" not in model.fit(NEW_TEXT).wv


# Growth


def test_a_trained_vocabulary_is_not_replaced_by_accident(sentences):
    model = small(sentences).train()
    with pytest.raises(ValueError, match=r"update=True.*fit\(\)"):
        model.build_vocab(NEW_TEXT)
    assert "dog" in model


@pytest.mark.parametrize(
    "settings", [{}, {"mode": "fop"}, {"mode": "cbow+cmow"}, {"hs": 1}, SUBWORDS], ids=str
)
def test_a_saved_model_grows_with_its_old_rows_intact(sentences, tmp_path, caplog, settings):
    small(sentences, min_count=5, **settings).train().save(tmp_path / "model")
    model = Word2Rate.load(tmp_path / "model", mmap="r")
    words, old = list(model.wv), Plain(model)
    model.build_vocab(NEW_TEXT, update=True).save(tmp_path / "model")
    model = Word2Rate.load(tmp_path / "model")
    assert list(model.wv) == words
    with caplog.at_level(logging.INFO, "w2rate"):
        model.build_vocab(NEW_TEXT * 2, update=True)  # the file kept no counts of rare words
    assert list(model.wv) == [*words, "purrs", "softly"] and "added 2 words" in caplog.text

    new = Plain(model)
    for name in ("targets", "vectors", "ngrams", "tree"):
        if (rows := getattr(old, name)) is not None:
            assert_array_equal(getattr(new, name)[: len(rows)], rows)
    assert_array_equal(new.matrices[[*range(len(words)), -1]], old.matrices)
    before = model.score("the cat purrs softly")
    assert model.train(epochs=10).score("the cat purrs softly") > before
    assert len(model.history) == 12


# Stopping and resuming


@pytest.mark.parametrize(
    ("settings", "culprit"),
    [
        ({"alpha": 50}, "alpha"),
        ({"mode": "cbow", "hs": 1, "alpha": 50}, "alpha"),
        ({"sg": 1, "alpha": 50}, "alpha"),
        ({"mode": "cmow", "alpha": 50}, "alpha"),
        ({"mode": "fop", "alpha": 500}, "alpha"),
        ({"chain_alpha": 5000}, "chain_alpha"),
    ],
    ids=str,
)
def test_divergence_stops_the_run_and_names_the_rate(sentences, tmp_path, settings, culprit):
    model = small(sentences, workers=2, **settings)
    with pytest.raises(DivergenceError, match=f"Lower {culprit}"):
        model.train()
    for use in (lambda: model.wv, lambda: model.save(tmp_path / "model"), model.train):
        with pytest.raises(DivergenceError):
            use()
    setattr(model, culprit, 0.01)
    model.epochs = 6  # skip-gram needs them at that rate
    assert np.isfinite(model.fit().wv.vectors).all()


def test_divergence_keeps_the_last_good_checkpoint(sentences, tmp_path):
    model = small(sentences).train(checkpoint=tmp_path / "model")
    good = tables_of(model)
    with pytest.raises(DivergenceError):
        model.train(start_alpha=100, checkpoint=tmp_path / "model")
    assert_same_tables(tables_of(Word2Rate.load(tmp_path / "model")), good)


def test_the_loop_looks_at_the_stop_flag_within_a_chunk(sentences):
    plan = plan_of(small(sentences).build_vocab(), sentences)
    assert plan.worker().run(*plan.chunk(0), 1, 0)[1] > 0
    plan.stopped[0] = 1
    assert plan.worker().run(*plan.chunk(0), 1, 0)[1] == 0


def test_a_bad_checkpoint_path_is_refused_before_training(sentences, tmp_path, rates):
    for path in (tmp_path / "missing" / "model", tmp_path):
        with pytest.raises(OSError, match=tmp_path.name):
            small(sentences).train(checkpoint=path)
    assert not rates


KILLED_WHILE_SAVING = """
import itertools, os, signal, sys, support
saves = itertools.count(1)
os.fsync = lambda _: next(saves) == {save} and os.kill(os.getpid(), signal.SIGKILL)
model = support.small(support.topic_sentences(), epochs=3, sample=0.01, **{settings})
model.train(checkpoint=sys.argv[1], checkpoint_seconds=0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
@pytest.mark.parametrize(("save", "settings"), [(6, {}), (5, {"hs": 1, **SUBWORDS})], ids=str)
def test_a_run_killed_while_saving_resumes_to_the_same_model(sentences, tmp_path, save, settings):
    path = tmp_path / "checkpoint"
    with python(KILLED_WHILE_SAVING.format(save=save, settings=settings), path) as process:
        _, errors = process.communicate()
    assert process.returncode == -signal.SIGKILL, errors
    resumed = Word2Rate.load(path, mmap="r")
    assert len(resumed.history) == 1
    resumed.train(sentences, resume=True)
    unbroken = small(sentences, epochs=3, sample=0.01, **settings).train()
    assert_same_tables(tables_of(resumed), tables_of(unbroken))
    assert_array_equal(resumed.wv.vectors, unbroken.wv.vectors)
    assert [e.loss for e in resumed.history] == [e.loss for e in unbroken.history]


def test_an_interrupted_run_resumes_only_as_it_began(sentences):
    model = small(sentences)
    with pytest.raises(ValueError, match="no run to resume"):
        model.train(resume=True)
    with pytest.raises(SystemExit):
        model.train(callbacks=[On(epoch_end=sys.exit)])
    with pytest.raises(ValueError, match="differs"):
        model.train(sentences[::-1], resume=True)
    with pytest.raises(ValueError, match="its own epochs"):
        model.train(sentences, resume=True, epochs=9)
    model.train(sentences, resume=True)
    assert_same_tables(tables_of(model), tables_of(small(sentences).train()))


def test_a_query_that_training_overtakes_leaves_no_stale_vectors(sentences, monkeypatch):
    model, read_out = small(sentences).train(), state.read_out

    def overtaken(*arguments):
        readout = read_out(*arguments)
        monkeypatch.undo()
        model.train(sentences[1:])
        return readout

    monkeypatch.setattr(state, "read_out", overtaken)
    stale = model.wv.vectors
    assert (model.wv.vectors != stale).any()


# Progress


@pytest.mark.skipif(sys.platform == "win32", reason="no pseudo-terminals")
@pytest.mark.parametrize("setting", [None, False])
def test_a_terminal_gets_a_bar_unless_it_is_turned_off(sentences, monkeypatch, setting):
    import termios

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 100))
    with open(reader, "rb", buffering=0) as screen, open(writer, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        small(sentences, progress=setting).train()
        print("end", file=terminal, flush=True)
        shown = b""
        while b"end" not in shown:
            shown += screen.read(4096)
    for part in (b"epoch 2/2", b"100%", b"words/s", b"loss", b"left"):
        assert (part in shown) == (setting is None)


def test_elsewhere_progress_goes_to_the_log(sentences, caplog, capfd, monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    with caplog.at_level(logging.INFO, "w2rate"):
        small(sentences).train()
    assert any(all(part in m for part in ("words/s", "loss", "left")) for m in caplog.messages)
    assert "epoch 2/2" in caplog.messages[-1]
    assert capfd.readouterr() == ("", "")
