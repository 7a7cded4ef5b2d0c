"""Files that earlier versions wrote still open, and damaged ones never crash."""

import json
import os
import pickle
import random
from dataclasses import fields, replace

import numpy as np
import pytest
from make_fixtures import DATA, QUERIES, SETTINGS, TEXT, record
from numpy.testing import assert_allclose
from support import On, small

from w2rate import DivergenceError, Word2Rate
from w2rate.files.tensor_file import read_file, write_file
from w2rate.words.constants import Constants

ODD_VALUES = [None, True, -1, 0, 1, 2, 17, 10**30, 0.5, float("nan"), "", "sos", [], [-1], {}]
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def no_wait_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(params=SETTINGS)
def fixture(request):
    return DATA / f"word2rate-{request.param}-format-1.safetensors"


@pytest.mark.parametrize("mmap", [None, "r"])
def test_a_format_1_file_opens_whole(fixture, mmap):
    model = Word2Rate.load(fixture, mmap=mmap)
    found, recorded = record(model), json.loads(fixture.with_suffix(".json").read_text())
    # Later versions may add settings.
    assert found["exact"].pop("settings").items() >= recorded["exact"].pop("settings").items()
    assert found["exact"] == recorded["exact"]
    for name, values in recorded["computed"].items():
        assert_allclose(found["computed"][name], values, rtol=1e-5, atol=1e-6, err_msg=name)
    assert len(model.train(TEXT, epochs=1).history) == len(recorded["exact"]["history"]) + 1


def test_a_file_is_plain_safetensors(fixture):
    tensors = pytest.importorskip("safetensors.numpy").load_file(fixture)
    assert (tensors["vectors"] == Word2Rate.load(fixture).wv.vectors).all()


def is_usable(path, allowed=(ValueError,)):
    """Loads, queries and trains. Any error but an allowed one fails the test."""
    try:
        model = Word2Rate.load(path, mmap="r")
    except ValueError as error:
        assert path.name in str(error)
        return False

    def stop_a_long_run(model):
        if len(model.history) > 5:
            raise ValueError("enough")

    uses = [
        lambda: model.embed(QUERIES, ("final", "mean", "blend")),
        lambda: (model.score(QUERIES), model.predict("the", "naps"), model.embed_tokens("cats")),
        lambda: (model.most_similar(model.wv.index_to_key[0]), model.state_words()),
        lambda: (model.get_latest_training_loss(), repr(model)),
        lambda: model.train(TEXT, resume=True, callbacks=[On(epoch_end=stop_a_long_run)]),
        lambda: model.build_vocab(["a new cat"] * 9, update=True).train(epochs=1).embed(QUERIES),
    ]
    for use in uses if model._state.trained else uses[3:]:
        try:
            use()
        except allowed:
            return False
    return True


def places(value):
    """Each (container, key) in nested JSON."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_damaged_metadata_is_refused_or_works(fixture, tmp_path):
    stored, draw, outcomes = read_file(fixture), random.Random(fixture.name), set()
    stored.metadata["schedule"]["epoch"] = 1  # so that there is a run to resume
    for container, key in places(stored.metadata):
        original = container[key]
        for container[key] in draw.sample(ODD_VALUES, 2):
            write_file(tmp_path / "damaged", stored.kind, stored.metadata, stored.tensors)
            outcomes.add(is_usable(tmp_path / "damaged", (ValueError, DivergenceError)))
        container[key] = original
    assert outcomes == {True, False}


def damaged_tensors(tensor, draw):
    yield from (None, tensor[:0], tensor[1:], tensor[..., 1:], tensor[None], tensor.astype(float))
    yield np.concatenate([tensor, tensor])
    limits = [np.nan, np.inf, 1e38] if tensor.dtype.kind == "f" else [np.iinfo(tensor.dtype).max]
    for value in [0, 1, -1, *limits]:
        changed = tensor.copy()
        changed.flat[draw.randrange(tensor.size)] = np.array(value).astype(tensor.dtype)
        yield changed


def test_damaged_tensors_are_refused_or_work(fixture, tmp_path):
    stored, draw, outcomes = read_file(fixture), random.Random(fixture.name), set()
    for name, tensor in stored.tensors.items():
        # Loading reads no weights, so a wild one shows only when it is used.
        wild = (DivergenceError, OverflowError) if tensor.dtype.kind == "f" else ()
        for damaged in draw.sample(list(damaged_tensors(tensor, draw)), 6):
            tensors = {k: v for k, v in (stored.tensors | {name: damaged}).items() if v is not None}
            write_file(tmp_path / "damaged", stored.kind, stored.metadata, tensors)
            outcomes.add(is_usable(tmp_path / "damaged", (ValueError, *wild)))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("metadata", "tensors"),
    [
        ({"schedule": {"seed": ["x"]}}, {}),
        ({"schedule": {"first_rate": -1}}, {}),
        ({"settings": {"max_n": 4}}, {}),
        ({}, {"vocabulary_counts": np.full(6, 2**62)}),
        ({}, {"tree": np.zeros((5, 2), np.int32)}),
    ],
    ids=["seed", "rate", "n-grams", "counts", "tree"],
)
def test_damage_that_would_mislead_later_is_refused_on_load(tmp_path, metadata, tensors):
    stored = read_file(DATA / "word2rate-hs-subwords-format-1.safetensors")
    for name, changes in metadata.items():
        stored.metadata[name] |= changes
    write_file(tmp_path / "model", stored.kind, stored.metadata, stored.tensors | tensors)
    with pytest.raises(ValueError, match="damaged"):
        Word2Rate.load(tmp_path / "model")


def test_retuning_the_constants_changes_new_models_and_no_saved_one(tmp_path, monkeypatch):
    def answers(model):
        return model.embed(QUERIES).tolist(), model.embed_tokens(QUERIES[0]).tolist()

    model = small(TEXT).train()
    model.save(tmp_path / "model")
    constants, pickled = model._state.constants, pickle.dumps(model)
    floats = [field.name for field in fields(constants) if field.type is float]
    retuned = replace(constants, **{name: getattr(constants, name) / 2 for name in floats})
    monkeypatch.setattr(Constants, "for_new_model", lambda _: retuned)
    assert answers(small(TEXT).train()) != answers(model)
    for saved in (Word2Rate.load(tmp_path / "model"), pickle.loads(pickled)):
        assert answers(saved) == answers(model)
