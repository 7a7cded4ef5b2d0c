"""What the plain call derives from its training set."""

import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from w2rate import KeyedVectors, TextClassifier
from w2rate.classifier.fit import defaults
from w2rate.classifier.fit.thresholds import best_cutoffs
from w2rate.files.tensor_file import read_file, write_file


def plain(**settings):
    return TextClassifier(**{"workers": 1, "epochs": 10, "bucket": 100_000} | settings)


def chosen(texts, **settings):
    features = plain(**settings).fit(texts * 2, [0, 1] * 2)._state.features
    return features.tokenizer.partition("-")[0], features.min_n, features.max_n


def test_words_are_folded_and_spelt_and_ids_are_left_alone(monkeypatch):
    assert chosen(["Refunded, at last!", "Shipped."]) == ("text", 2, 5)
    assert chosen(["a fine film", "a dull film"]) == ("text", 2, 5)
    assert chosen(["这个手机真的很好用", "快递太慢了很失望"]) == ("text", 2, 5)
    assert chosen([["New", "York"], ["Old", "Town"]]) == ("whitespace", 2, 5)
    assert chosen(["SKU/1 SKU/2", "sku/1 SKU/3"]) == ("whitespace", 0, 0)
    assert chosen([[1, 2], [3, 4]]) == ("whitespace", 0, 0)
    monkeypatch.setattr(defaults, "MOST_SPELT_CHARACTERS", 40)
    assert chosen(["a fine film", "a dull film"]) == ("text", 0, 0)


def test_codes_that_come_once_are_known_by_their_spelling():
    codes = [f"{kind}{number}" for number in range(100, 140) for kind in ("INV", "ORD")]
    assert plain().fit(codes, [0, 1] * 40).predict(["INV777", "ORD777"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("given", "lengths"),
    [
        ({"max_n": 0}, (0, 0)),
        ({"min_n": 0}, (0, 0)),
        ({"max_n": 1}, (1, 1)),
        ({"max_n": 3}, (2, 3)),
        ({"min_n": 3}, (3, 5)),
        ({"min_n": 7}, (7, 7)),
    ],
)
def test_one_length_of_ngram_is_enough(given, lengths):
    assert chosen(["x1 x2", "x3 x4"], **given)[1:] == lengths


def test_four_tidy_texts_serve_untidy_queries():
    model = TextClassifier().fit(
        ["fine film", "great cast", "dull film", "weak cast"], [1, 1, 0, 0]
    )
    assert model.predict(["GREAT!", "So DULL.", "(weakest)", "finest"]).tolist() == [1, 0, 0, 1]


def vague(count, bare_share=0.0):
    """Each cue fits four of twelve tags, so that hardly a tag is more likely than not."""
    draw = random.Random(0)
    tags = [draw.sample(range(12), draw.choice([1, 1, 2])) for _ in range(count)]
    tags = [[] if draw.random() < bare_share else row for row in tags]
    cues = ([f"c{(tag + draw.randrange(4)) % 12}" for tag in row] for row in tags)
    return [" ".join([*row, f"w{draw.randrange(9)}"]) for row in cues], tags


@pytest.mark.parametrize("bare_share", [0, 0.3])
def test_the_fitted_threshold_leaves_as_few_texts_bare_as_training_did(bare_share, tmp_path):
    texts, tags = vague(2000, bare_share)
    model = plain().fit(texts[:1000], tags[:1000])
    answers, score = model.predict(texts[1000:]), model.score(texts[1000:], tags[1000:])
    assert answers.count([]) / 1000 == pytest.approx(bare_share, abs=0.05 * bool(bare_share))
    assert model.threshold is None and model.threshold_ < 0.3
    model.save(tmp_path / "m")
    for twin in (TextClassifier.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert twin.predict(texts[1000:]) == answers
    assert model.compact().threshold_ == model.threshold_
    fixed = plain(threshold=0.5).fit(texts[:1000], tags[:1000])
    assert_array_equal(fixed.predict_proba(texts), model.predict_proba(texts))  # all were learned
    assert fixed.predict(texts[1000:]).count([]) > 800
    tried = (
        fixed.set_params(threshold=t).score(texts[1000:], tags[1000:]) for t in (0.1, 0.2, 0.3)
    )
    assert score > max(tried) - 0.02


def test_a_few_labels_among_many_bare_texts_fit_no_threshold():
    model = plain().fit(["a", "b"] + ["c"] * 60, [["x"], ["y"]] + [[]] * 60)
    assert (model.threshold_, model.predict("c")) == (0.5, [])


def test_the_best_cutoffs_of_a_worked_example():
    chances = np.array([[0.9, 0.3, 0.1], [0.05, 0.02, 0], [0.1, 0.8, 0.2], [0.01, 0, 0]], "f")
    truth = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
    cutoffs = best_cutoffs(chances, truth, 0.25)
    assert 0.2 < cutoffs.threshold <= 0.3
    assert_array_equal(cutoffs.marks(chances), truth)


def many(classes=400):
    """Three texts of each class, with two of its four words among eight of anyone's."""
    draw = random.Random(0)
    words = [f"w{number}" for number in range(1500)]
    own = [draw.sample(words, 4) for _ in range(classes)]
    rows = (draw.sample(mine, 2) + draw.choices(words[:200], k=8) for mine in own * 3)
    return [" ".join(draw.sample(row, 10)) for row in rows], list(range(classes))


@pytest.fixture(scope="module")
def crowded():
    texts, labels = many()
    return plain().fit(texts[:800], labels * 2), texts[800:], labels


def test_many_classes_do_as_well_as_their_centroids_and_know_how_well(crowded):
    model, asked, labels = crowded
    rows = TfidfVectorizer().fit_transform(many()[0])
    cosines = rows[800:] @ normalize(rows[:400] + rows[400:800]).T
    score = model.score(asked, labels)
    assert score > np.mean(cosines.toarray().argmax(axis=1) == labels) - 0.03 > 0.5
    assert model.predict_proba(asked).max(axis=1).mean() == pytest.approx(score, abs=0.2)
    table = model._state.network.table
    assert table.scores.size < 2 * len(table)


def test_many_classes_with_no_tfidf(crowded, tmp_path):
    default, asked, labels = crowded
    model = plain(tfidf=False).fit(many()[0][:800], labels * 2)
    assert model.score(asked, labels) > default.score(asked, labels) - 0.05
    model.save(tmp_path / "m")
    assert_array_equal(TextClassifier.load(tmp_path / "m").predict(asked), model.predict(asked))
    assert [model.predict(text) for text in asked[:50]] == model.predict(asked[:50]).tolist()


@pytest.mark.parametrize("tfidf", [True, False])
def test_a_small_vector_size_limits_the_scores_of_many_classes(crowded, tfidf):
    default, asked, labels = crowded
    model = plain(vector_size=4, tfidf=tfidf).fit(many()[0][:800], labels * 2)
    assert np.diff(model._state.network.table.starts).max() == 4
    assert model.score(asked, labels) > default.score(asked, labels) - 0.1


def test_a_class_is_favoured_only_by_more_documents_than_chance_gives():
    def chance(first, second):
        labels = [0] * first + [1] * second
        model = plain(epochs=1).fit([f"w{k}" for k in range(len(labels))], labels)
        return model.predict_proba("")[0]

    assert chance(12, 8) == pytest.approx(0.5, abs=0.02)
    assert chance(1200, 800) > 0.6
    assert chance(18, 2) > 0.8


def test_many_classes_keep_pretrained_vectors_only_where_they_help(crowded):
    default, asked, labels = crowded
    draws = np.random.default_rng(0).standard_normal((1500, 24), np.float32)
    noise, telling = KeyedVectors(24), KeyedVectors(24)
    noise.add_vectors([f"w{number}" for number in range(1500)], draws)
    model = plain(pretrained=noise, epochs=5).fit(many()[0][:800], labels * 2)
    assert model.score(asked, labels) > default.score(asked, labels) - 0.05
    # No two texts share a word, so only the vectors can link them.
    names = [f"w{number}" for number in range(1500)]
    telling.add_vectors(names, np.tile(draws[:300], (5, 1)))
    model = plain(pretrained=telling, epochs=20).fit(names[:1200], labels[:300] * 4)
    assert model.score(names[1200:], labels[:300]) > 0.8


def test_sixty_classes_of_two_texts_each_do_as_well_as_their_centroids():
    texts, labels = many(60)
    rows = TfidfVectorizer().fit_transform(texts)
    cosines = rows[120:] @ normalize(rows[:60] + rows[60:120]).T
    score = plain().fit(texts[:120], labels * 2).score(texts[120:], labels)
    assert score > np.mean(cosines.toarray().argmax(axis=1) == labels) - 0.06 > 0.3


def test_many_classes_are_saved_compacted_and_pruned(crowded, tmp_path):
    model, asked, labels = crowded
    assert_allclose(model.compact().predict_proba(asked), model.predict_proba(asked), atol=0.15)
    pruned = plain(max_features=3000).fit(many()[0][:800], labels * 2)
    for kind in (model, model.compact(), model.compact(3000).compact(2900), pruned):
        assert kind.score(asked, labels) > 0.25
        kind.save(tmp_path / "m")
        for twin in (TextClassifier.load(tmp_path / "m", "r"), pickle.loads(pickle.dumps(kind))):
            assert_array_equal(twin.predict_proba(asked), kind.predict_proba(asked))


@pytest.mark.parametrize("name", ["table", "table_classes", "table_sizes"])
@pytest.mark.parametrize("damage", [lambda t: t[1:], lambda t: -t.astype("i") - 1])
def test_a_damaged_sparse_table_is_refused(crowded, name, damage, tmp_path):
    crowded[0].save(tmp_path / "m")
    stored = read_file(tmp_path / "m")
    changed = stored.tensors | {name: damage(stored.tensors[name])}
    write_file(tmp_path / "m", stored.kind, stored.metadata, changed)
    with pytest.raises(ValueError, match="damaged"):
        TextClassifier.load(tmp_path / "m")


def test_many_classes_with_one_text_each_or_with_several_labels():
    names = [f"w{number}" for number in range(300)]
    assert plain().fit(names, names).score(names, names) == 1
    draw = random.Random(0)
    tags = [draw.sample(names, 2) for _ in range(1600)]
    texts = [" ".join([*row, "x1"]) for row in tags]
    assert plain(epochs=3).fit(texts[:1500], tags[:1500]).score(texts[1500:], tags[1500:]) > 0.9


@pytest.mark.parametrize("ids", [["aBc", "xYz", "abC", "xyZ"], ["/a/b", "/c/d", "/a/d", "/c/b"]])
def test_ids_with_no_digit_keep_their_case_and_their_marks(ids):
    draw, labels = random.Random(0), [0, 1] * 50
    texts = [" ".join(draw.choices(ids[2 * label :][:2], k=5)) for label in labels]
    assert plain(epochs=5).fit(texts, labels).score(texts, labels) == 1
