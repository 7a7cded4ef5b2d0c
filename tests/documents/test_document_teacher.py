"""Learning from a teacher, and topics."""

import pickle
import random
import zlib

import numpy as np
import pytest
from collection import topics, trained
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from support import ANIMALS, FOODS

from w2rate import Doc2Rate
from w2rate.documents.encoder import teaching
from w2rate.teachers.teacher import Teacher

pytestmark = pytest.mark.filterwarnings("ignore:training ended")
DRAW = random.Random(0)
# The spellings of one meaning never meet, and share no context, so only a teacher knows them.
TEXTS = [" ".join(f"m{m}{'xy'[row % 2]}" for m in DRAW.sample(range(20), 4)) for row in range(600)]


def meanings(texts):
    def vector(word):
        return np.random.default_rng(zlib.crc32(word[:-1].encode())).normal(size=48)

    return np.array([sum(map(vector, text.split())) for text in texts])


def likeness(model):
    return np.mean([model.similarity(f"m{m}x", f"m{m}y") for m in range(20)])


def test_a_model_learns_what_only_its_teacher_knows_and_then_needs_none(tmp_path):
    asked = []
    teacher = Teacher(lambda texts: asked.extend(texts) or meanings(texts), max_texts=200)
    model = trained(TEXTS, teacher=teacher)
    assert len(asked) == 200 and likeness(model) > 0.6 > 0.2 > likeness(trained(TEXTS))
    assert_allclose(model.embed(TEXTS), model.dv.vectors, atol=1e-5)
    model.save(tmp_path / "model")
    for other in (Doc2Rate.load(tmp_path / "model", mmap="r"), pickle.loads(pickle.dumps(model))):
        assert other.teacher is None and other.search("m1x m2x") == model.search("m1x m2x")
        other.add(["m1x m2x m3x new", TEXTS[0]]).remove(1).train()
        assert likeness(other) > 0.6 and likeness(other.remove(2).fit()) > 0.6
        assert_allclose(other.dv[[600, 601]], other.embed(["m1x m2x m3x new", TEXTS[0]]), atol=1e-5)
    for words in (None, 30):
        small = pickle.loads(pickle.dumps(model.compact(words)))
        assert np.mean(np.sum(small.embed(TEXTS) * model.dv.vectors, axis=1)) > (
            0.8 if words else 0.99
        )


def test_pairs_learn_the_order_of_words():
    texts = [f"{way} n{row}" for row in range(40) for way in ("from a to b", "from b to a")]
    model = trained(texts, teacher=lambda texts: [[" a to" in it, " b to" in it] for it in texts])
    there, again, back = model.embed(["from a to b", "from a to b n1", "from b to a"])
    assert there @ again > 0.5 > there @ back
    assert np.subtract(*model.add(["n1"]).fit().embed(["a to b", "b to a"])).any()


def test_the_fit_is_the_ridge_regression(monkeypatch):
    monkeypatch.setattr(teaching, "STEPS", 99)
    chance = np.random.default_rng(0)
    texts = (chance.random((40, 12)) < 0.3).astype(np.float32)
    targets, found = chance.normal(size=(40, 5)).astype(np.float32), np.zeros((12, 5), np.float32)
    teaching._solve(csr_matrix(texts), targets, texts.sum(axis=0), found)
    expected = np.linalg.solve(texts.T @ texts + teaching.RIDGE * np.eye(12), texts.T @ targets)
    assert_allclose(found, expected, atol=1e-4)


def test_a_failed_teacher_costs_neither_its_answers_nor_the_model():
    asked = []

    def flaky(texts):
        if len(asked) == 256:
            asked.append("failed")
            raise TimeoutError
        asked.extend(texts)
        return meanings(texts)

    with pytest.raises(TimeoutError):
        trained(TEXTS, teacher=flaky)
    model = trained(TEXTS, teacher=flaky)
    assert len(asked) == len(set(TEXTS)) + 1 + 3
    assert_array_equal(model.dv.vectors, trained(TEXTS, teacher=meanings).dv.vectors)


def test_training_again_asks_about_added_documents_and_never_removed_ones():
    asked = []
    model = trained(TEXTS, teacher=lambda texts: asked.extend(texts) or meanings(texts))
    asked.clear()
    model.add({"a": "m1z m2z", "b": "secret m2z"}).add([["m1z", "m3z"]]).remove("b").train()
    assert set(asked) - set(TEXTS) == {"m1z m2z", "m1z m3z"} and len(asked) == 2 + 3


def test_a_checkpoint_and_an_untrained_pickle_keep_the_teaching(tmp_path):
    class Stop:
        def on_epoch_end(self, model):
            raise TimeoutError

    model = Doc2Rate(vector_size=32, workers=1, epochs=3, teacher=meanings)
    whole = pickle.loads(pickle.dumps(model)).train(TEXTS)
    with pytest.raises(TimeoutError):
        model.train(TEXTS, checkpoint=tmp_path / "run", callbacks=[Stop()])
    resumed = Doc2Rate.load(tmp_path / "run").train(TEXTS, resume=True)
    assert likeness(whole) > 0.6
    assert_allclose(resumed.dv.vectors, whole.dv.vectors, atol=1e-5)


def test_topics_part_the_collection_and_are_named_by_their_own_words():
    model = trained([f"the {text}" for text in topics(101)] + [""], epochs=20)
    (animals, even), (foods, odd) = model.topics(2, words=4)
    assert (sorted(even), sorted(odd)) == (list(range(0, 101, 2)), list(range(1, 101, 2)))
    assert set(animals) < set(ANIMALS) and set(foods) < set(FOODS) and len(foods) == 4
    with pytest.raises(ValueError, match="101 documents that have words"):
        model.topics(102)


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_picture_has_a_disc_of_its_own_for_each_topic(count):
    plots = pytest.importorskip("w2rate.plots.topics")
    model = trained(topics(100))
    (axes,) = plots.plot_topics(model, count).axes
    assert [text.get_text() for text in axes.texts[::2]] == [
        it[0][0] if it[0] else "" for it in model.topics(count)
    ]
    for at, disc in enumerate(axes.patches):
        for other in axes.patches[:at]:
            assert np.hypot(*np.subtract(disc.center, other.center)) >= disc.radius + other.radius
