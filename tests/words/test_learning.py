"""Structure that is planted in a corpus is learned, by the modes that can represent it."""

import random

import numpy as np
import pytest
from support import ANIMALS, FOODS, MODES, SUBWORDS, small, topic_sentences

from w2rate import Word2Rate


def ordered_sentences():
    """The last word says whether the first two are in order. As a bag, they say nothing."""
    draw = random.Random(0)
    pairs = [draw.sample("abcd", 2) for _ in range(1500)]
    return [[first, second, "up" if first < second else "down"] for first, second in pairs]


def order_accuracy(mode):
    chain = {"chain_size": 16, "chain_window": 2} if "+" in mode else {}
    model = small(
        ordered_sentences(), mode=mode, vector_size=16, window=2, shrink_windows=False, **chain
    )
    model.train(epochs=60)
    pairs = [[first, second] for first in "abcd" for second in "abcd" if first != second]
    guesses = [dict(model.predict(pair, [])) for pair in pairs]
    return np.mean(
        [(g["up"] > g["down"]) == (a < b) for g, (a, b) in zip(guesses, pairs, strict=True)]
    )


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode not in ("fos", "cbow")])
def test_order_aware_modes_learn_a_rule_of_order(mode):
    assert order_accuracy(mode) == 1


@pytest.mark.parametrize("mode", ["fos", "cbow"])
def test_additive_modes_cannot(mode):
    assert order_accuracy(mode) == 0.5


def topic_gap(model):
    """The mean cosine of two words of one topic, less that of two words of different topics."""
    units = np.array([model.wv.get_vector(word, norm=True) for word in ANIMALS + FOODS])
    cosines, same = units @ units.T, np.kron(np.eye(2), np.ones((8, 8))) > 0
    return cosines[same & ~np.eye(16, dtype=bool)].mean() - cosines[~same].mean()


@pytest.mark.parametrize(
    "settings",
    # A lone word does nothing in fop_minus, and an unstaged hybrid's chain may take all the work.
    [{"mode": mode} for mode in ("fos", "cbow", "fop", "sos", "cmow", "bifop", "fos+bifop")]
    + [{"sg": 1}, {"hs": 1}, {"sg": 1, "hs": 1}, SUBWORDS, {"asymmetric": True}]
    + [{"mode": "fop", "split": True}, {"workers": 3}],
    ids=str,
)
def test_words_of_one_topic_become_neighbours(settings):
    model = small(topic_sentences(600), epochs=5, **settings).train()
    assert model.history[-1].loss < model.history[0].loss
    assert topic_gap(model) > 0.2


def test_a_misspelt_word_lands_among_its_topic():
    model = small(topic_sentences(600), min_n=3, max_n=4, bucket=2000).train()
    assert model.most_similar("rabbits", topn=1)[0][0] in ANIMALS
    assert model.most_similar("cheeses", topn=1)[0][0] in FOODS


def test_the_default_model_prefers_the_order_that_it_saw():
    model = small(ordered_sentences()).train()
    assert model.score("a b up") > model.score("up a b")
    assert abs(model.embed("a b up") - model.embed("up a b")).max() > 0.1


def test_the_defaults_learn_from_a_small_corpus():
    assert topic_gap(Word2Rate(topic_sentences(100), workers=1).train()) > 0.2


def test_epochs_mean_the_same_in_the_constructor_and_in_train():
    sentences = topic_sentences(300)
    first = Word2Rate(sentences, epochs=2, workers=1).train()
    second = Word2Rate(sentences, workers=1).train(epochs=2)
    assert (first.wv.vectors == second.wv.vectors).all()


@pytest.mark.parametrize("mode", ["fos", "fop", "fos+bifop"])
def test_the_largest_epsilon_still_learns(mode):
    model = Word2Rate(topic_sentences(1000), mode=mode, epsilon=1, workers=1).train()
    assert model.history[-1].loss < model.history[0].loss < 2.8
