"""What scripts written for gensim and fastText do, and the advice that they get."""

import itertools

import numpy as np
import pytest
from support import small, topic_sentences

from w2rate import Doc2Rate, GloVe, KeyedVectors, TextClassifier, Word2Rate
from w2rate.elmo import ELMo

TEXT = topic_sentences()


@pytest.mark.parametrize("kind", [Word2Rate, GloVe, Doc2Rate, TextClassifier, ELMo])
def test_every_model_explains_all_its_unknown_keywords_at_once(kind):
    with pytest.raises(TypeError) as caught:
        kind(dim=8, thread=2, epocs=3, frobnicate=1)
    assert str(caught.value) == (
        f"{kind.__name__} takes no 'dim': use vector_size; it takes no 'thread': use workers; "
        "it takes no 'epocs': did you mean epochs?; it takes no 'frobnicate': leave it out"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Doc2Rate(dm=0, window=2), "no 'dm' or 'window': Doc2Rate has one objective"),
        (lambda: Doc2Rate(min_alpha=0.1), "shrink by themselves"),
        (lambda: Doc2Rate().build_vocab(TEXT, update=True), r"call add\(documents\)"),
        (lambda: Doc2Rate().infer_vector(["a"], steps=5), "use epochs"),
        (lambda: Doc2Rate(sentences=TEXT), "'sentences': give the corpus as the first argument"),
        (lambda: Word2Rate().train(documents=TEXT), "give the corpus as the first argument"),
        (lambda: ELMo().train(corpus_iterable=TEXT), "give the corpus as the first argument"),
        (lambda: GloVe(neg=5), "'neg': leave it out"),
        (lambda: GloVe().train(TEXT, window=3), "GloVe.train .* give window to the constructor"),
        (lambda: Word2Rate().train(TEXT, queue_factor=2), "threads take their own work"),
        (lambda: TextClassifier(wordNgrams=2), "use bigrams"),
        (lambda: TextClassifier(loss="ova"), "multi_label=True is one-vs-all"),
    ],
)
def test_the_advice_fits_the_call(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [(Word2Rate, "predict_output_word", r"use predict\("), (Doc2Rate, "docvecs", "use dv")],
)
def test_a_method_of_gensim_is_pointed_to_ours(kind, name, advice):
    with pytest.raises(AttributeError, match=advice):
        getattr(kind(), name)


def test_a_subclass_may_take_keywords_of_its_own():
    class Walks(Word2Rate):
        def __init__(self, degrees=None, **settings):
            super().__init__(sg=1, **settings)

    assert Walks(degrees={}, window=10).window == 10
    with pytest.raises(TypeError, match="use vector_size"):
        Walks(size=128)


def test_separately_still_saves_one_file(tmp_path):
    small(TEXT).train().save(tmp_path / "model", separately=["wv"])
    assert [file.name for file in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(("norm", "scale"), [(True, 1), (False, 1), (False, 1e-9)])
def test_word_movers_distance_is_the_best_of_all_matchings(norm, scale):
    draw, words = np.random.default_rng(0), list("abcdefgh")
    wv = KeyedVectors(5)
    wv.add_vectors(words, scale * draw.normal(size=(8, 5)))
    rows = {word: wv.get_vector(word, norm) for word in words}
    for _ in range(5):
        first, second = draw.choice(words, 6).tolist(), draw.choice(words, 3).tolist()
        least = min(
            np.mean([np.linalg.norm(rows[a] - rows[b]) for a, b in zip(first, order, strict=True)])
            for order in set(itertools.permutations(second * 2))
        )
        found = wv.wmdistance([*first, "unknown"], second, norm=norm)
        assert found == pytest.approx(least, rel=1e-5, abs=0)


def test_word_movers_distance_at_its_edges():
    wv = KeyedVectors(2)
    wv.add_vectors(range(501), np.ones((501, 2)))
    assert wv.wmdistance([1], [1, 2]) == 0
    assert wv.wmdistance([1], []) == wv.wmdistance([999], [1]) == np.inf
    with pytest.raises(TypeError, match="split it first"):
        wv.wmdistance("a b", [1])
    with pytest.raises(ValueError, match="more than 250,000 pairs"):
        wv.wmdistance(range(501), range(501))
