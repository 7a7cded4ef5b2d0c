"""Learning from a teacher, and running without it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from w2rate import TextClassifier
from w2rate.classifier.fit import teaching
from w2rate.teachers.teacher import Teacher

TOPICS, WORDS = 4, 240  # word n belongs to the topic n % TOPICS
DRAW = np.random.default_rng(0)
MEANINGS = np.tile(np.eye(TOPICS, 8), (WORDS // TOPICS, 1)) + DRAW.normal(0, 0.2, (WORDS, 8))


def knowing(texts):
    return [MEANINGS[[int(word[1:]) for word in text.split()]].sum(axis=0) for text in texts]


def ignorant(texts):
    return [np.random.default_rng(list(text.encode())).normal(size=8) for text in texts]


def examples(count, seed, words=WORDS):
    """Two words of the label's topic, and one of any."""
    draw, labels = np.random.default_rng(seed), np.arange(count) % TOPICS
    own = draw.integers(words // TOPICS, size=(count, 2)) * TOPICS + labels[:, None]
    rows = np.column_stack([own, draw.integers(words, size=count)])
    return [" ".join(f"w{n}" for n in row) for row in rows], labels.tolist()


def small(**settings):
    return TextClassifier(**{"epochs": 20, "workers": 1, "bucket": 50_000, "max_n": 0} | settings)


FEW, MORE, NEW = examples(60, 1), examples(800, 2)[0], examples(400, 3)


def test_unlabelled_texts_teach_the_words_that_the_labelled_lack(tmp_path):
    def teacher(texts):  # which cannot be pickled
        return knowing(texts)

    model = small(teacher=teacher).fit(*FEW, unlabelled=MORE)
    assert model.score(*NEW) > 0.9 > 0.7 > small().fit(*FEW).score(*NEW)
    model.save(tmp_path / "m")
    for twin in (TextClassifier.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert twin.teacher is None
        assert_array_equal(twin.predict_proba(NEW[0]), model.predict_proba(NEW[0]))
    assert clone(model).teacher is teacher
    assert pickle.loads(pickle.dumps(small(teacher=knowing))).teacher is knowing


def test_a_teacher_outweighs_wrong_labels():
    texts, labels = examples(300, 4)
    labels[::3] = DRAW.integers(TOPICS, size=100).tolist()
    plain, taught = (small(teacher=it).fit(texts, labels).score(*NEW) for it in (None, knowing))
    assert taught > plain + 0.1


def test_a_teacher_that_knows_nothing_does_no_harm():
    known, more, new = (examples(200, seed, words=40) for seed in range(3))
    taught = small(teacher=ignorant).fit(*known, unlabelled=more[0])
    assert taught.score(*new) > small().fit(*known).score(*new) - 0.02


def test_several_labels_weights_and_pruning():
    tags = [sorted({int(word[1:]) % TOPICS for word in text.split()}) for text in FEW[0] + NEW[0]]
    plain = small().fit(FEW[0], tags[:60]).score(NEW[0], tags[60:])
    model = small(teacher=knowing, max_features=300, class_weight="balanced")
    model.fit(FEW[0], tags[:60], np.arange(60) % 20, unlabelled=[text.split() for text in MORE])
    assert model.score(NEW[0], tags[60:]) > plain + 0.1
    assert model._state.features.rows == 300


def test_a_sparse_table_keeps_its_scores_beside_the_teachers(monkeypatch):
    texts, labels = [f"w{n} w{n + 1}" for n in range(40)], list(range(40))
    monkeypatch.setattr(teaching.Blend.__new__, "__defaults__", (1.0, 0.0))
    taught = small(teacher=knowing).fit(texts, labels).predict_proba(texts)
    assert_allclose(taught, small().fit(texts, labels).predict_proba(texts), atol=1e-5)


def test_the_labelled_texts_get_their_share_of_a_bounded_sample():
    asked = []

    def noting(texts):
        asked.extend(texts)
        return knowing(texts)

    for most, labelled in [(200, 60), (40, 20)]:
        asked.clear()
        model = small(teacher=Teacher(noting, max_texts=most), epochs=2)
        model.fit(FEW[0] * 2, FEW[1] * 2, unlabelled=["", *FEW[0], *MORE])
        assert (len(asked), len(set(asked) & set(FEW[0]))) == (most, labelled)


def test_ridge_matches_the_normal_equations():
    draw = np.random.default_rng(0)
    shares = draw.random((15, 30), np.float32) * (draw.random((15, 30)) < 0.2)
    targets = np.column_stack([draw.normal(3, 1, (15, 2)), np.ones(15)]).astype(np.float32)
    centred = shares - shares.mean(axis=0)
    expected = np.linalg.solve(
        centred.T @ centred + teaching.RIDGE * np.eye(30), centred.T @ targets
    )
    weights, biases = teaching.ridge(sparse.csr_array(shares), targets)
    assert_allclose(weights, expected, atol=1e-3)
    assert_allclose(biases, (targets - shares @ expected).mean(axis=0), atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "unlabelled", "message"),
    [
        ({}, MORE, "also give teacher="),
        ({"teacher": pytest.fail}, "more.txt", "read the file first"),
        ({"teacher": pytest.fail}, ["w1", None], "row 1"),
        ({"teacher": pytest.fail, "tfidf": False}, None, "leave those out"),
        ({"teacher": 5}, None, "a teacher is a function"),
        ({"teacher": lambda texts: np.ones((3, 8))}, None, "one vector for each text"),
        ({"teacher": lambda texts: np.full((len(texts), 8), np.nan)}, None, "NaN"),
    ],
)
def test_mistakes_are_named(settings, unlabelled, message):
    with pytest.raises((TypeError, ValueError), match=message):
        small(**settings).fit(*FEW, unlabelled=unlabelled)
