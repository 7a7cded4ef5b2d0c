"""Runs repeat, and files, copies, threads and processes give the same answers."""

import copy
import json
import multiprocessing
import os
import pickle
import re
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from contract_models import (
    MODELS,
    TEXT,
    Planted,
    digest,
    digest_of_mapped,
    digests,
    embedders,
    fail,
)
from numpy.testing import assert_array_equal
from support import On, output_of

from w2rate import KeyedVectors


def test_one_worker_repeats_bit_for_bit_in_another_process():
    code = "import json, contract_models; print(json.dumps(contract_models.digests()))"
    here = digests()
    assert json.loads(output_of(code, PYTHONHASHSEED="12345")) == here
    assert not set(digests(seed=2).values()) & set(here.values())


@pytest.mark.parametrize("mmap", [None, "r", "c"])
def test_a_saved_model_is_one_file_that_loads_and_trains_on(entry, model, path, mmap):
    model.save(path)
    assert os.listdir(path.parent) == [path.name]
    path = path.rename(path.with_name("renamed"))
    saved, loaded = path.read_bytes(), entry.kind.load(str(path), mmap=mmap)
    assert_array_equal(entry.answers(loaded), entry.answers(model))
    for each in (model, loaded):
        entry.train_more(each, 1)
    assert_array_equal(entry.answers(loaded), entry.answers(model))
    assert path.read_bytes() == saved


def test_a_mapped_model_can_be_saved_over_its_own_file(entry, model, path):
    model.save(path)
    mapped = entry.kind.load(path, mmap="r")
    mapped.save(path)
    for each in (mapped, entry.kind.load(path)):
        assert_array_equal(entry.answers(each), entry.answers(model))


@embedders
def test_a_models_file_also_opens_as_word_vectors(model, path):
    model.save(path)
    vectors = KeyedVectors.load(path)
    assert vectors.index_to_key == model.wv.index_to_key
    assert_array_equal(vectors.vectors, model.wv.vectors)


def test_a_failed_save_leaves_the_earlier_file(entry, model, path, monkeypatch):
    model.save(path)
    saved = path.read_bytes()
    entry.train_more(model, 1)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(Planted):
        model.save(path)
    assert path.read_bytes() == saved and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:100], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: pickle.dumps({"not": "ours"}), "pickle"),
        (lambda data: re.sub(rb'(?<="format_version":")\d', b"9", data, count=1), "newer"),
    ],
    ids=["end", "header", "empty", "foreign", "newer"],
)
def test_a_truncated_foreign_or_newer_file_is_refused(entry, model, path, damage, message):
    model.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=rf"model\.w2r.*{message}"):
        entry.kind.load(path)


def test_a_flipped_weight_is_refused_on_a_plain_load_and_on_request_when_mapped(entry, model, path):
    model.save(path)
    data = bytearray(path.read_bytes())
    data[8 + int.from_bytes(data[:8], "little")] ^= 1
    path.write_bytes(data)
    for options in ({}, {"mmap": "r", "verify": True}):
        with pytest.raises(ValueError, match=r"model\.w2r is damaged.*checksum"):
            entry.kind.load(path, **options)


def test_another_kind_of_model_is_refused(entry, model, path):
    model.save(path)
    for other in {other.kind for other in MODELS.values()} - {entry.kind}:
        with pytest.raises(ValueError, match="holds a saved"):
            other.load(path)


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model, 5))],
    ids=["copy", "deepcopy", "pickle"],
)
def test_a_copy_is_equal_and_trains_apart(entry, model, path, duplicate, mapped):
    if mapped:
        model.save(path)
        model = entry.kind.load(path, mmap="r")
    before, twin = entry.answers(model), duplicate(model)
    assert_array_equal(entry.answers(twin), before)
    assert (entry.answers(entry.train_more(twin, 1)) != before).any()
    assert_array_equal(entry.answers(model), before)
    assert_array_equal(entry.answers(entry.train_more(model, 1)), entry.answers(twin))


@embedders
def test_generators_and_callbacks_are_neither_saved_nor_pickled(entry, path):
    model = entry.make((s for s in TEXT), callbacks=[On(train_end=lambda _: None)]).train()
    model.save(path)
    for other in (entry.kind.load(path), pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match=r"no (corpus|log).*train\((sentences|log)\)"):
            other.train()


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_processes_share_one_mapped_file_or_take_a_pickled_model(name, model, path, processes):
    model.save(path)
    jobs = [processes.submit(digest_of_mapped, name, path) for _ in range(2)]
    jobs.append(processes.submit(digest, name, model))
    assert {job.result() for job in jobs} == {digest(name, model)}


def test_threads_may_make_the_first_queries_at_once(name, entry, model):
    fresh, barrier = entry.fit(entry.make()), threading.Barrier(4)

    def ask(_):
        barrier.wait()
        return {digest(name, fresh) for _ in range(3)}

    with ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(ask, range(4))) == {digest(name, model)}
