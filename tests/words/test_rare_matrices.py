"""Rare words use their endings' matrices, and the model acts as if each had a copy."""

import copy
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import ANIMALS, FOODS, plan_of, small, topic_sentences

from w2rate import Word2Rate
from w2rate.files.tensor_file import write_file
from w2rate.text.tokens import Words
from w2rate.words import rare_matrices

RARE = [f"{stem}{ending}" for stem in ("walk", "talk", "jump") for ending in ("ed", "ing", "s")]
TEXT = topic_sentences() + [["the", "cat", word, "soup"] for word in RARE]
QUERIES = ["the cat walked soup", "jumping talks the dog", "talked"]


@pytest.fixture
def model(monkeypatch):
    for name, value in {"OWN_COUNT": 5, "OWN_WORDS": 4, "ENDING_ROWS": 5}.items():
        monkeypatch.setattr(rare_matrices, name, value)
    return small(TEXT, mode="fos+bifop").train()


def answers(model):
    parts = [model.embed(QUERIES), model.embed(QUERIES, "final"), model.score(QUERIES)]
    parts += [model.embed_tokens(QUERIES[0]), model.embed(QUERIES[1]), model.rate_matrix("talks")]
    return np.concatenate([np.ravel(part) for part in parts]).tolist(), model.state_words()


def with_copies(model):
    twin = copy.deepcopy(model)
    weights = twin._state.weights
    weights.matrices, weights.matrix_rows = weights.matrices[weights.matrix_rows], None
    twin._state.cached_readout = None
    return twin


def test_common_words_have_their_own_and_rare_ones_that_of_their_ending(model):
    assert len(model._state.weights.matrices) == 5 + len(["the", *ANIMALS, *FOODS]) + 1
    assert len({model.rate_matrix(word).tobytes() for word in ANIMALS}) == len(ANIMALS)
    assert_array_equal(model.rate_matrix("walked"), model.rate_matrix("jumped"))
    assert (model.rate_matrix("walked") != model.rate_matrix("walking")).any()


def test_answers_and_loss_are_those_of_a_copy_for_each_word(model):
    twin = with_copies(model)
    assert answers(model) == answers(twin) and model.loss(TEXT) == twin.loss(TEXT)


def test_a_step_changes_the_rows_of_the_words_in_the_window(model, set_least_paces):
    set_least_paces(0)
    weights, index = model._state.weights, model._state.vocabulary.index
    before = weights.matrices.copy()
    plan_of(model, [["walked", "cat", "talking"]]).worker().run(1, 2, 1, 0)
    changed = np.argwhere((weights.matrices != before).any(axis=2)).tolist()
    left, right, boundary = weights.matrix_rows[[index["walked"], index["talking"], -1]].tolist()
    assert changed == sorted([[left, 0], [right, 1], [boundary, 0], [boundary, 1]])


def test_a_word_that_becomes_common_gets_its_own_and_nothing_else_changes(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = Word2Rate.load(tmp_path / "model", mmap="r")
    assert answers(loaded) == answers(model)
    loaded.build_vocab(["the cat walked on"] * 9 + ["a dog barked"], update=True)
    assert_array_equal(*(m.embed(QUERIES, "fit") for m in (loaded, model)))
    assert_array_equal(loaded.rate_matrix("barked"), model.rate_matrix("talked"))
    loaded.train()
    assert (loaded.rate_matrix("walked") != loaded.rate_matrix("talked")).any()


@pytest.mark.parametrize("row", [-1, 23, 10**6])
@pytest.mark.parametrize("place", [0, -1])
def test_a_row_out_of_range_is_refused_on_load(model, tmp_path, place, row):
    metadata, tensors = model._contents()
    tensors["matrix_rows"][place] = row
    write_file(tmp_path / "model", "word2rate", metadata, tensors)
    with pytest.raises(ValueError, match="damaged"):
        Word2Rate.load(tmp_path / "model")


def test_a_chain_alone_keeps_a_matrix_for_each_word(model):
    assert small(TEXT, mode="bifop").train()._state.weights.matrix_rows is None


def test_initial_weights_do_not_depend_on_the_threads(monkeypatch):
    monkeypatch.setattr("w2rate.words.weights._STRIPE_ROWS", 5)
    one, three = (small(TEXT, workers=n).build_vocab()._state.weights for n in (1, 3))
    for name, table in one.tables().items():
        assert_array_equal(table, three.tables()[name])
        assert len(np.unique(table, axis=0)) == len(table)


def test_an_ending_s_row_is_the_checksum_of_the_last_two_letters():
    words = ["", "a", "ba", "\0a", "aa", "é", "語𐐨", "a語𐐨", 7, 17, "walks", "s"]
    wanted = [zlib.crc32(str(word)[-2:].encode()) for word in words]
    assert Words.of(words).ending_checksums().tolist() == wanted
