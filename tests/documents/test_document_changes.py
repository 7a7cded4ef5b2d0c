"""A collection that changes, and edits to its vectors."""

import copy
import pickle
import random
import threading
import tracemalloc

import numpy as np
import pytest
from collection import TICKETS, keys_of, topics, trained
from numpy.testing import assert_allclose, assert_array_equal

from w2rate import Doc2Rate, TaggedDocument

pytestmark = pytest.mark.filterwarnings("error")


def reopened(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.filterwarnings("ignore:nothing was found")
@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_words_match_as_in_a_new_index(seed):
    draw = random.Random(seed)

    def text(words):
        return " ".join(f"w{draw.randrange(words)}" for _ in range(draw.randrange(8)))

    held = {key: text(20) for key in range(30)}
    model = trained(dict(held))
    for step in range(90):
        keys = draw.sample(range(60), draw.randint(1, 3))
        if draw.random() < 0.6:
            held |= (more := {key: text(20 + step) for key in keys})
            model.add(more)
        else:
            model.remove([key for key in keys if held.pop(key, None) is not None])
        if step % 15 == 14:
            queries = [f"w1 {text(20 + step)}" for _ in range(5)]
            both = model.search(queries, 99)
            for ours, new in zip(
                *(it.search(queries, 99, by="words") for it in (model, trained(held))), strict=True
            ):
                assert dict(ours) == pytest.approx(dict(new), abs=1e-4)
            if step % 30 == 29:
                for before, after in zip(both, reopened(model).search(queries, 99), strict=True):
                    assert dict(before) == pytest.approx(dict(after), abs=1e-3)
                assert_allclose(model.dv[list(held)], model.embed(list(held.values())), atol=1e-5)
    assert set(model.dv) == set(held)


def test_no_key_is_given_twice():
    model = trained([TaggedDocument(text, [row + 1]) for row, text in enumerate(TICKETS)])
    assert model.add(["a zebra"]).dv.index_to_key[-1] == 11
    model = reopened(model.remove([10, 11]))
    assert model.add(["an okapi"]).dv.index_to_key[-1] == 12


def test_nothing_of_a_removed_document_is_found_or_saved(tmp_path):
    model = reopened(trained().add({"the-key": "card of Zebulon", "other": "card"}))
    model.add({"second-key": "Quagga card"}).remove(["the-key", "second-key"]).remove(3)
    for _ in range(2):
        assert not {3, "the-key", "second-key"} & set(keys_of(model.search("card", 99)))
        for word in ("zebulon", "quagga", "xj9000"):
            with pytest.warns(UserWarning, match="nothing was found"):
                assert model.search(word) == []
        model.save(tmp_path / "model")
    data = (tmp_path / "model").read_bytes()
    assert b"other" in data and not any(it in data for it in (b"-key", b"zebulon", b"quagga"))


def test_a_collection_may_be_emptied_and_filled_again():
    model = trained().remove(range(10))
    for each in (model, reopened(model)):
        with pytest.warns(UserWarning, match="nothing was found"):
            assert each.search("card") == each.duplicates() == each.duplicate_groups() == []
        assert keys_of(each.add(["my card"]).search("card")) == [10]


def test_a_missing_key_removes_nothing():
    model = trained()
    with pytest.raises(KeyError, match="'3' is not the key of a document, but 3 is"):
        model.remove([1, "3"])
    assert len(model.dv) == 10


def test_a_change_copies_nothing_large():
    texts = [f"{text} w{row}" for row, text in enumerate(topics(20_000))]
    model = trained(texts, epochs=1).add(["a first one"])
    tracemalloc.start()
    model.add({5: "a new zebra"}).add(["an okapi"]).remove(7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400_000  # the vectors take 2.5 MB


def test_threads_search_and_add_at_once():
    model, failures = trained(topics(50)), []

    def work(thread):
        try:
            for n in range(30):
                model.add({f"{thread} {n}": f"cat z{thread}x{n}"})
                assert model.search(f"z{thread}x{n}")[0][0] == f"{thread} {n}"
                assert n % 10 or f"{thread} {n}" in model.dv
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=[n]) for n in range(3)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert not failures and len(model.dv) == 140


# Training again


def subjects(names):
    draw = random.Random(0)
    return [" ".join(f"{name}{n}" for n in draw.sample(range(12), 5)) for name in names * 30]


@pytest.mark.parametrize("call", ["train", "fit"])
def test_training_with_no_documents_takes_the_collection_as_it_is(call):
    def closeness(names):
        pairs = [(f"{name}{n}", f"{name}{n + 1}") for name in names for n in range(11)]
        return np.mean([model.similarity(*pair) for pair in pairs])

    model = trained(subjects("abcdefgh"), epochs=12).add(subjects("stuvwxyz"))
    model = reopened(model.remove(range(10)))
    assert closeness("stuvwxyz") < 0.05
    getattr(model, call)()
    assert model.dv.index_to_key == list(range(10, 480)) and model.corpus_count == 470
    assert closeness("stuvwxyz") > 0.6 * closeness("abcdefgh") > 0.1
    assert model.add(["a1"]).dv.index_to_key[-1] == 480


def test_fit_on_the_index_weighs_words_as_fit_on_the_texts_does():
    model, whole = trained(TICKETS[:5]).add(TICKETS[5:]).fit(), trained()
    assert model.wv.index_to_key == [word for word in whole.wv if word.isalnum()]
    assert_allclose(model._state.weights.importance, whole._state.weights.importance, 1e-5)


@pytest.mark.parametrize("min_count", [1, 2])
def test_training_indexes_the_documents_that_are_new(min_count):
    model = trained(min_count=min_count).add(["a refund, please"])
    model.train([*TICKETS, "a refund, please", "the printer and the card, the printer"])
    assert len(model.dv) == 12 and model.search("printer card")[0][0] == 11
    model.train({3: TICKETS[3], "new": "zebra card zebra"})
    assert len(model.dv) == 13 and model.search("zebra")[0][0] == "new"


# Edits


def test_an_edited_word_moves_its_documents():
    model = trained()
    others = model.dv[[0, 1]]
    model.wv["card"] = 9 * model.wv["password"]
    assert_array_equal(model.dv[[0, 1]], others)
    for step in (lambda it: it, reopened, lambda it: it.add([]).train(TICKETS)):
        model = step(model)
        assert_allclose(model.embed(TICKETS), model.dv.vectors, atol=1e-5)
    edited = model.wv["card"]
    model.wv["extra"] = np.ones(32)
    assert_array_equal(model.add(["zebra card"]).wv[["card", "extra"]], [edited, np.ones(32)])


def test_an_assigned_document_vector_is_searched_saved_and_kept():
    model, vector = trained(), np.eye(32)[0]
    dv = model.dv
    dv[0] = 3 * model.embed("password")
    assert model.search("password", 1, by="vectors") == [(0, pytest.approx(1))]
    dv[1] = dv["new"] = 2 * vector
    assert_array_equal(model.dv[1], vector)
    for step in (copy.copy, lambda it: it.add(["a zebra"]), reopened, lambda it: it.train(TICKETS)):
        model = step(model)
        assert_allclose(model.dv[[1, "new"]], [vector, vector])
    assert_allclose(model.add({1: "card"}).train().dv[1], model.embed("card"), atol=1e-5)


def test_a_mapped_file_is_not_changed(tmp_path):
    trained().save(tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    model = Doc2Rate.load(tmp_path / "model", mmap="r").add({1: "a zebra"}).remove(2).train()
    assert model.search("zebra")[0][0] == 1 and (tmp_path / "model").read_bytes() == before
