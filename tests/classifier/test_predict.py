"""The path for one short string against the general one, and the memory of the general one."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from w2rate import TextClassifier
from w2rate.classifier import fitted
from w2rate.classifier._classify import Responder
from w2rate.classifier._features import Lister

WORDS = ["a", "b", "Café", "it's", "x,", "日本", "a-very-long-word-indeed", "\0", "!"]
SPACES = [" ", " ", "  ", "\n", "\r\n", "\t", "\xa0", "\u2028", ""]


def texts(count, seed, words=WORDS):
    random = np.random.default_rng(seed)

    def pick(items):
        return items[random.integers(len(items))]

    lengths = random.integers(12, size=count)
    return ["".join(pick(words) + pick(SPACES) for _ in range(n)) for n in lengths]


def classifier(classes=5, **settings):
    model = TextClassifier(**{"epochs": 5, "alpha": 0.2, "workers": 1, "bucket": 97} | settings)
    return model.fit(texts(3 * classes + 100, 0), np.arange(3 * classes + 100) % classes)


NEW = texts(300, 1, [*WORDS, "unknown"])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"bigrams": False},
        {"tokenizer": "whitespace"},
        {"tokenizer": "commas"},
        {"max_n": 0},
        {"max_n": 0, "tfidf": False},
        {"min_n": 1, "max_n": 3, "tfidf": False},
        {"classes": 300},
    ],
)
@pytest.mark.parametrize("compact", [False, True])
def test_one_string_gets_the_bits_that_it_gets_in_a_batch(settings, compact):
    model, edge = classifier(**settings), fitted._SHORT_TEXT
    model = model.compact(60) if compact else model
    asked = [*NEW, "", "!" * edge, "!" * (edge + 1), "a b " * edge, "日" * edge, np.str_("a b")]
    chances, labels = model.predict_proba(asked), model.predict(asked)
    assert len(set(labels)) > 2
    assert_array_equal([model.predict_proba(text) for text in asked], chances, strict=True)
    assert_array_equal(np.vstack([model.predict_proba([t]) for t in asked]), chances, strict=True)
    assert repr([model.predict(text) for text in asked]) == repr(labels.tolist())
    assert_array_equal(np.hstack([model.predict([text]) for text in asked]), labels, strict=True)


def test_a_short_string_needs_no_batch_unless_it_has_too_many_words(monkeypatch):
    model = classifier(max_n=0)
    features = model._state.features
    responder = Responder(model._state.network, features.room(5), Lister(features))
    assert responder.likeliest(np.zeros(2, np.int32), b"") is not None
    assert responder.likeliest(np.zeros(3, np.int32), b"") is None
    expected = model.predict_proba(["a b", ""])[0]
    monkeypatch.delattr(fitted.Fitted, "_filled")
    assert_array_equal(model.predict_proba("a b"), expected)
    assert model.predict("a b") == expected.argmax()


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_one_string_gets_the_errors_of_a_batch(method):
    model = classifier()
    with pytest.raises(ValueError, match="surrogate"):
        getattr(model, method)("a \ud800")
    for bad in (np.nan, np.inf):
        model._state.network.output[2] = bad
        with pytest.raises(FloatingPointError, match="not finite"):
            getattr(model, method)("a b")


def test_threads_share_a_classifier():
    model = classifier(classes=300)
    expected = model.predict_proba(NEW)

    def ask(seed):
        order = np.random.default_rng(seed).integers(len(NEW), size=1500)
        answers = [(model.predict_proba(NEW[i]), model.predict(NEW[i])) for i in order]
        chances, labels = zip(*answers, strict=True)
        assert_array_equal(chances, expected[order])
        assert_array_equal(labels, expected[order].argmax(axis=1))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(ask, range(4)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("workers", [1, 3])
def test_labels_and_scores_need_no_table_of_all_the_probabilities(workers, monkeypatch):
    model = classifier(classes=1000, epochs=1, vector_size=4).set_params(workers=workers)
    asked = NEW * 10
    chances = model.predict_proba(asked)
    monkeypatch.setattr(fitted, "_BLOCK_FLOATS", 7 * 1000)
    tracemalloc.start()
    try:
        labels = model.predict(asked)
        score = model.score(asked, labels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(labels, chances.argmax(axis=1))
    assert score == 1
    assert peak < chances.nbytes / 10
    with pytest.raises(TypeError, match="row 20 "):
        model.predict([*asked[:20], None])
