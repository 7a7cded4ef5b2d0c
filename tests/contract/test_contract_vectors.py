"""A model's word vectors, and the text beside it, stay as the user left them."""

import copy
import pickle

import numpy as np
import pytest
from contract_models import (
    MODELS,
    TEXT,
    Planted,
    embedders,
    fail,
    text_embedders,
)
from numpy.testing import assert_array_equal
from support import On

from w2rate import KeyedVectors, Word2Rate


@embedders
def test_vectors_that_a_callback_keeps_never_change(entry):
    def look(wv):
        return np.append(wv.vectors, wv.get("catfish", []))

    kept = []
    keeper = On(epoch_end=lambda model: kept.append((model.wv, look(model.wv))))
    model = entry.train_more(entry.make(TEXT, callbacks=[keeper]).train(), 1)
    assert len(kept) == len(model.history) > 2
    for wv, seen in kept:
        assert_array_equal(look(wv), seen)


def test_ngrams_are_not_copied_for_vectors_that_nobody_kept(monkeypatch):
    monkeypatch.setattr("w2rate.vectors.subwords.Subwords.detach", lambda _: pytest.fail("copied"))
    asker = On(epoch_end=lambda model: model.most_similar("catfish"))
    assert len(MODELS["subwords"].make(TEXT, callbacks=[asker]).train().history) == 2


@embedders
def test_callbacks_and_progress_can_be_assigned_after_loading(entry, model, path, capsys):
    model.save(path)
    loaded, seen = entry.kind.load(path), []
    loaded.callbacks, loaded.progress = [On(epoch_end=seen.append)], True
    entry.train_more(loaded, 2)
    assert seen == [loaded] * (len(loaded.history) - 2) != [] and "100%" in capsys.readouterr().err
    with pytest.raises(TypeError, match="a callback is"):
        loaded.callbacks = [print]


@embedders
def test_a_method_of_wv_is_pointed_to(model):
    with pytest.raises(AttributeError, match=r"use model\.wv\.doesnt_match"):
        model.doesnt_match(["cat", "dog"])


@pytest.mark.parametrize("role", ["corpus", "folder", "held_out"])
def test_a_checkpoint_never_replaces_the_text(tmp_path, role):
    (file := tmp_path / "text.txt").write_text("the cat dog\n")
    model = MODELS["default"].make({"corpus": file, "folder": tmp_path}.get(role, TEXT))
    with pytest.raises(ValueError, match="would destroy"):
        model.train(checkpoint=file, held_out=file if role == "held_out" else None)
    assert file.read_text() == "the cat dog\n"


@embedders
def test_saving_never_replaces_the_corpus(entry, tmp_path):
    text, content = tmp_path / "text.txt", entry.file_text()
    text.write_text(content)
    with pytest.raises(ValueError, match="would destroy"):
        entry.make(text).train().save(text)
    assert text.read_text() == content
    with pytest.raises(ValueError, match="would destroy"):
        entry.make(tmp_path).train().save(text)
    assert text.read_text() == content


@embedders
@pytest.mark.parametrize("pattern", ["", "*"], ids=["folder", "glob"])
def test_models_and_checkpoints_beside_the_text_are_not_read_as_text(entry, tmp_path, pattern):
    for part in range(2):
        (tmp_path / f"{part}.txt").write_text(entry.file_text(TEXT[part::2]))
    answers = []
    for _ in range(2):
        model = entry.make(tmp_path / pattern).train(checkpoint=tmp_path / "run")
        model.save(tmp_path / "model.w2r")
        answers.append(entry.answers(model))
    assert_array_equal(*answers)


@embedders
def test_only_its_own_model_may_replace_an_unfinished_checkpoint(name, entry, model, path):
    with pytest.raises(Planted):
        entry.make(TEXT).train(checkpoint=path, callbacks=[On(epoch_end=fail)])
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"holds an unfinished run.*resume=True"):
        entry.make(TEXT).train(checkpoint=path)
    assert path.read_bytes() == before
    finished = entry.kind.load(path).train(entry.data(), checkpoint=path, resume=name == "events")
    assert_array_equal(entry.answers(finished), entry.answers(model))
    entry.make(TEXT).train(checkpoint=path)


@text_embedders
@pytest.mark.parametrize("edited", [False, True])
def test_reordered_words_are_neither_used_nor_saved(entry, model, path, edited):
    before, wv = entry.answers(model), model.wv
    wv.index_to_key.reverse()
    if edited:
        wv._prepare_edit(len(wv))
    uses = [model.save, wv.save, wv.save_word2vec_format, wv.save_projector]
    uses += [lambda _: wv["cat"], lambda _: wv.most_similar(np.ones(8)), lambda _: pickle.dumps(wv)]
    for use in uses:
        with pytest.raises(ValueError, match="no longer fit their vectors"):
            use(path)
    assert not path.exists()
    wv.index_to_key.reverse()
    assert_array_equal(entry.answers(model), before)


@embedders
def test_reordering_the_words_of_wv_does_not_reach_later_training(entry, model):
    twin = copy.deepcopy(model)
    model.wv.index_to_key.reverse()
    assert_array_equal(*(entry.answers(entry.train_more(each, 1)) for each in (model, twin)))


def test_a_hidden_checkpoint_may_lie_in_the_corpus_folder(tmp_path):
    (tmp_path / "text.txt").write_text("the cat dog\n")
    (tmp_path / ".run").touch()
    MODELS["default"].make(tmp_path).train(checkpoint=tmp_path / ".run")
    assert len(Word2Rate.load(tmp_path / ".run").history) == 2


@embedders
def test_wv_cannot_be_replaced(model):
    with pytest.raises(AttributeError, match=r"cannot be replaced.*model\.wv\[word\]"):
        model.wv = KeyedVectors(8)


@embedders
def test_edits_to_wv_are_saved_and_give_the_same_answers_after_loading(entry, model, path):
    entry.answers(model)  # fills the caches
    model.wv["cat"], model.wv["zebra"] = np.arange(8), -np.ones(8)
    model.save(path)
    loaded = entry.kind.load(path)
    assert_array_equal(loaded.wv["cat"], np.arange(8))
    assert_array_equal(entry.answers(loaded), entry.answers(model))


@text_embedders
def test_edits_outlast_training_and_checkpoints_until_they_are_forgotten(entry, model, path):
    def assert_kept(each):
        assert_array_equal(each.wv[["cat", "zebra"]], np.ones((2, 8)))
        assert each.wv.get_vecattr("dog", "legs") == 4

    twin, before = copy.deepcopy(model), model.wv["dog"].copy()
    model.wv["cat"] = model.wv["zebra"] = np.ones(8)
    model.wv.set_vecattr("dog", "legs", 4)
    look = On(epoch_end=lambda _: assert_kept(entry.kind.load(path)))
    model = pickle.loads(pickle.dumps(model)).train(TEXT[1:], checkpoint=path, callbacks=[look])
    assert_kept(model)
    assert (model.wv["dog"] != before).any()
    assert_kept(copy.copy(model).train([*TEXT, ["the", "yak", "zebra"]], epochs=1))
    assert_array_equal(model.forget_edits().wv.vectors, twin.train(TEXT[1:]).wv.vectors)


def test_edits_outlast_an_update_and_a_new_form_share():
    model = MODELS["default"].make(TEXT).train()
    model.wv["cat"] = np.ones(8)
    model.form_share = 0.1
    assert_array_equal(model.build_vocab(["a zebra"], update=True).wv["cat"], np.ones(8))


def test_training_that_edits_would_hide_is_refused():
    model = MODELS["default"].make(TEXT).train()
    model.wv.vectors = model.wv.get_normed_vectors()
    with pytest.raises(ValueError, match="forget_edits"):
        model.train()
