"""Errors, Ctrl-C, callbacks and checkpoints lose no work and leave no thread."""

import signal
import threading

import numpy as np
import pytest
from contract_models import TEXT, Planted, embedders, fail
from numpy.testing import assert_array_equal
from support import On

from w2rate import KeyedVectors, NotTrainedError
from w2rate.files.tensor_file import read_file, write_file
from w2rate.util.progress import Progress


def test_an_error_in_the_corpus_reaches_the_caller(entry):
    class Corpus:
        def __iter__(self):
            yield from TEXT[:50]
            fail()

    with pytest.raises(Planted):
        entry.fit(entry.make(workers=2), Corpus())


def test_an_error_in_a_worker_reaches_the_caller(entry, monkeypatch):
    model = entry.make(workers=2)
    with monkeypatch.context() as patch, pytest.raises(Planted):
        patch.setattr(entry.called_by_workers, fail)
        entry.fit(model)
    assert np.isfinite(entry.answers(entry.fit(model))).all()


@embedders
@pytest.mark.parametrize("event", ["train_begin", "epoch_begin", "epoch_end", "train_end"])
def test_an_error_in_a_callback_reaches_the_caller(entry, event):
    model = entry.make(TEXT, workers=2)
    with pytest.raises(Planted):
        model.train(callbacks=[On(**{event: fail})])
    if event.endswith("begin"):
        with pytest.raises(NotTrainedError):
            entry.answers(model)
    assert np.isfinite(entry.answers(model.train(callbacks=[]))).all()


@pytest.fixture
def ctrl_c_during_training(monkeypatch):
    """Arms a real SIGINT, which comes shortly after the next report of progress."""
    timer = threading.Timer(0.01, signal.raise_signal, [signal.SIGINT])
    yield lambda: monkeypatch.setattr(Progress, "update", lambda *_: timer.ident or timer.start())
    timer.cancel()


def test_ctrl_c_stops_every_thread_and_leaves_a_model_to_save(entry, path, ctrl_c_during_training):
    model = entry.fit(entry.make(workers=2))
    ctrl_c_during_training()
    with pytest.raises(KeyboardInterrupt):
        entry.train_more(model, 20_000)
    model.save(path)
    assert np.isfinite(entry.answers(model)).all()
    assert_array_equal(entry.answers(entry.kind.load(path)), entry.answers(model))


@embedders
def test_callbacks_come_in_order_and_see_the_present_vectors(entry):
    events, cosines = [], []
    names = ("train_begin", "epoch_begin", "epoch_end", "train_end")
    recorder = On(**{name: lambda _, name=name: events.append(name) for name in names})
    asker = On(epoch_end=lambda model: cosines.append(model.wv.most_similar("cat", topn=None)))
    model = entry.make(TEXT, callbacks=[recorder, asker]).train()
    assert events == [names[0], *names[1:3], *names[1:3], names[3]]
    assert abs(np.array(cosines)).max() < 1.0001 and (cosines[0] != cosines[1]).any()
    assert_array_equal(cosines[-1], model.wv.most_similar("cat", topn=None))


@embedders
def test_an_assigned_alpha_leaves_the_run_in_progress_alone(entry, model):
    lower = On(epoch_end=lambda model: setattr(model, "alpha", 1e-6))
    assert_array_equal(entry.make(TEXT).train(callbacks=[lower]).wv.vectors, model.wv.vectors)


@embedders
@pytest.mark.parametrize("method", ["train", "fit"])
def test_training_cannot_start_inside_training(entry, method):
    method = method if hasattr(entry.kind, method) else "update"
    again = On(epoch_end=lambda model: getattr(model, method)(entry.data()))
    with pytest.raises(RuntimeError, match="is training"):
        entry.make(TEXT, callbacks=[again]).train()


def test_training_cannot_start_while_the_corpus_is_read(entry):
    model = entry.make()

    def rows():
        with pytest.raises(RuntimeError, match="is training"):
            entry.fit(model)
        yield from TEXT

    assert_array_equal(
        entry.answers(entry.fit(model, rows())), entry.answers(entry.fit(entry.make()))
    )


@embedders
def test_a_run_cut_mid_epoch_resumes_to_the_same_model(entry, model, path, monkeypatch):
    monkeypatch.setattr("w2rate.glove.job._CHUNK_FLOATS", 512)
    monkeypatch.setattr("w2rate.documents.job._CHUNK_PASSAGES", 30)
    save = entry.kind._save_checkpoint

    def save_and_crash(model, path):
        save(model, path)
        if model.history and model._state.schedule.chunks:
            raise Planted

    with monkeypatch.context() as patch, pytest.raises(Planted):
        patch.setattr(entry.kind, "_save_checkpoint", save_and_crash)
        entry.make(TEXT).train(checkpoint=path, checkpoint_seconds=0)
    assert "vectors" not in read_file(path).tensors  # training did not wait for a read-out
    assert_array_equal(KeyedVectors.load(path).vectors, entry.kind.load(path).wv.vectors)
    with pytest.raises(ValueError, match="this one differs"):
        entry.kind.load(path).train(entry.data(TEXT[1:]), resume=True)
    resumed = entry.kind.load(path).train(entry.data(), resume=True)
    unbroken = entry.make(TEXT).train()
    assert_array_equal(entry.answers(resumed), entry.answers(unbroken))
    assert [epoch.loss for epoch in resumed.history] == [epoch.loss for epoch in unbroken.history]


@embedders
@pytest.mark.parametrize("damage", [{"loss": "low"}, {"samples": -1}, {"seconds": None}], ids=str)
def test_a_damaged_history_is_refused_on_load(entry, model, path, damage):
    metadata, tensors = model._contents()
    metadata["history"][0] |= damage
    write_file(path, entry.kind._KIND, metadata, tensors)
    with pytest.raises(ValueError, match="damaged"):
        entry.kind.load(path)
