"""Character n-grams, weights, several labels, other prefixes, given vectors and compact files."""

import gzip
import pickle
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from test_classifier import NEW, NEW_Y, X, Y, embedder, small

from w2rate import Doc2Rate, GloVe, KeyedVectors, TextClassifier, Word2Rate
from w2rate.classifier.fit import training
from w2rate.files.tensor_file import read_file, write_file
from w2rate.text import spill

NGRAMS = {"min_n": 2, "max_n": 5, "bucket": 50_000}
MEAN = {"tfidf": False, "max_n": 0}
DESIGNS = pytest.mark.parametrize("design", [MEAN, NGRAMS], ids=["mean", "tfidf"])
TAGGED = ["cheap and quick", "cheap", "quick", "neither"] * 10
TAGS = [["price", "speed"], ["price"], ["speed"], []] * 10
VEC = "4 2\ngood 1 0.1\nfine 0.9 0.2\nbad -1 0.1\npoor -0.9 0.2\n"


def twins(model, folder):
    model.save(folder / "m")
    return [TextClassifier.load(folder / "m", "r"), pickle.loads(pickle.dumps(model))]


@pytest.mark.parametrize("more", [{}, {"tfidf": False}, {"vector_size": 1}, {"workers": 3}])
def test_ngrams_carry_over_to_unseen_words(more, tmp_path):
    texts, y = ["refunded", "refunds", "shipping", "shipped"] * 10, [0, 0, 1, 1] * 10
    model = small(**NGRAMS, **more).fit(texts, y)
    assert model.predict(["refunding", "shipment"]).tolist() == [0, 1]
    assert small(max_n=0).fit(texts, y).score(["refunding", "shipment"], [0, 1]) == 0.5
    for twin in twins(model, tmp_path):
        assert_array_equal(twin.predict_proba(["ship it"]), model.predict_proba(["ship it"]))
        assert twin.get_params() == model.get_params()


@pytest.mark.parametrize("tokenizer", ["whitespace", "text"])
def test_ngrams_read_chinese_with_no_warning(tokenizer):
    chance = random.Random(0)
    filler = ["这个", "手机", "电脑", "今天", "我们", "真的", "感觉", "东西", "快递", "质量"]
    y = [0, 1] * 150
    texts = ["".join(chance.sample(filler, 5)) + ["喜欢", "欢喜"][k] + "了" for k in y]
    with warnings.catch_warnings(action="error"):
        model = small(**NGRAMS, tokenizer=tokenizer, bigrams=False).fit(texts[:200], y[:200])
    assert model.score(texts[200:], y[200:]) == 1


@DESIGNS
@pytest.mark.filterwarnings("ignore:training ended")
def test_weights_move_the_probabilities(design):
    texts, y = ["same"] * 400, ["no"] * 360 + ["yes"] * 40

    def chance(sample_weight=None, **settings):
        model = small(**design, dropout=0, **settings).fit(texts, y, sample_weight)
        return model.predict_proba("same")[1]

    assert chance() == pytest.approx(0.1, abs=0.04)
    balanced = chance(class_weight="balanced")
    assert balanced == pytest.approx(0.5, abs=0.06)
    assert chance(class_weight={"yes": 9}) == pytest.approx(balanced)
    assert chance([1e-9] * 360 + [9e-9] * 40) == pytest.approx(balanced)
    assert chance([1] * 360 + [9] * 40, class_weight={"yes": 9}) == pytest.approx(0.9, abs=0.04)


@DESIGNS
def test_a_document_with_no_weight_leaves_no_trace(design):
    model = small(**design).fit([*X, "a0 secret"], [*Y, "b"], [2] * len(X) + [0])
    assert_array_equal(model.predict_proba(NEW), small(**design).fit(X, Y).predict_proba(NEW))
    assert "secret" not in model._state.vocabulary.words


def test_class_weights_keep_their_labels_types(tmp_path):
    model = small(class_weight={np.int64(1): 2, 0: 1, 7: 3}).fit(["a", "b"], [0, 1])
    assert twins(model, tmp_path)[0].class_weight == {1: 2, 0: 1, 7: 3}


def test_weights_come_from_a_column_or_by_routing(tmp_path):
    table = pd.DataFrame({"text": X, "label": Y, "weight": np.arange(len(X)) % 4 / 2})
    table.to_csv(tmp_path / "t.csv")
    expected = small().fit(X, Y, table["weight"]).predict_proba(NEW)
    model = small(column="text", label_column="label", weight_column="weight")
    for source in (table, table.to_dict("records"), tmp_path / "t.csv"):
        assert_array_equal(model.fit(source).predict_proba(NEW), expected)
    with pytest.raises(ValueError, match="leave one out"):
        model.fit(table, sample_weight=table["weight"])
    (tmp_path / "t.csv").write_text("text,label,weight\na,b,1\nc,d,heavy\n")
    with pytest.raises(ValueError, match="line 3: the weight 'heavy'"):
        model.fit(tmp_path / "t.csv")
    with pytest.raises(ValueError, match="weight_column= needs a table"):
        model.fit(X, Y)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(small().set_fit_request(sample_weight=True))
        pipeline.fit(X, Y, sample_weight=table["weight"])
    assert_array_equal(pipeline.predict_proba(NEW), expected)


def test_a_classifier_of_a_weighted_table_scores_lists():
    table = pd.DataFrame({"text": ["p", "q"] * 9, "label": [0, 1] * 9, "weight": 2})
    model = small(column="text", label_column="label", weight_column="weight").fit(table)
    assert model.score(["p", "q"], [0, 0]) == 0.5
    assert model.score(["p", "q"], [0, 0], [3, 1]) == 0.75


def test_a_bad_weight_is_named_by_its_source():
    model = small(column="text", weight_column="w")
    for weights, message in [([1, None], "is nan for document 1"), ([1, "x"], "a number for each")]:
        with pytest.raises(ValueError, match=f"the column 'w' .*{message}"):
            model.fit(pd.DataFrame({"text": ["p", "q"], "w": weights}), [0, 1])
    for weights in ("balanced", {0: 1, 1: 2}):
        with pytest.raises((TypeError, ValueError), match=r"sample_weight .*see class_weight="):
            small().fit(["p", "q"], [0, 1], weights)


@DESIGNS
def test_lists_of_labels_get_independent_probabilities(design, tmp_path):
    model = small(**design, epochs=60).fit(TAGGED, TAGS)
    assert model.classes_.tolist() == ["price", "speed"]
    assert_allclose(model.predict_proba(TAGGED[:4]), [[1, 1], [1, 0], [0, 1], [0, 0]], atol=0.15)
    assert model.predict(TAGGED) == TAGS
    assert (model.predict("cheap"), model.predict(["neither"])) == (["price"], [[]])
    assert model.score(TAGGED, TAGS) == 1
    # 2 labels are shared, of 3 given and 4 true. One of those it has never met.
    assert model.score(TAGGED[:2], [["price", "new"], ["price", "speed"]]) == pytest.approx(4 / 7)
    for twin in (model.set_params(threshold=0), *twins(model, tmp_path), model.compact()):
        assert twin.predict("neither") == ["price", "speed"]
    with pytest.raises(ValueError, match="threshold"):
        model.set_params(threshold=2).predict("cheap")


def test_every_form_of_several_labels_gives_one_model(tmp_path):
    expected = small().fit(TAGGED, TAGS).predict_proba(TAGGED)
    matrix = np.array([[1, 1], [1, 0], [0, 1], [0, 0]] * 10)
    joined = [", ".join(tags) for tags in TAGS]
    for y in (list(map(set, TAGS)), pd.Series(TAGS), joined, pd.DataFrame(matrix), matrix > 0):
        model = small(multi_label=True).fit(TAGGED, y)
        assert_array_equal(model.predict_proba(TAGGED), expected)
    for twin in twins(model, tmp_path):
        assert_array_equal(twin.predict(TAGGED), matrix)
    assert cross_val_score(model, TAGGED, matrix, cv=2, scoring="f1_micro").tolist() == [1, 1]
    pd.DataFrame({"text": TAGGED, "tags": joined}).to_csv(tmp_path / "t.csv")
    pd.DataFrame({"text": TAGGED, "tags": TAGS}).to_json(
        tmp_path / "t.jsonl", orient="records", lines=True
    )
    model = small(multi_label=True, column="text", label_column="tags")
    for source in (tmp_path / "t.csv", tmp_path / "t.jsonl", pd.read_csv(tmp_path / "t.csv")):
        assert_array_equal(model.fit(source).predict_proba(TAGGED), expected)


def test_no_form_of_an_empty_cell_becomes_a_label():
    expected = small().fit(TAGGED, TAGS).predict_proba(TAGGED)
    joined = pd.Series([",".join(tags) for tags in TAGS])
    missing = joined.where(joined != "")
    for y, multi_label in [
        (joined.str.split(","), None),
        (missing.str.split(","), None),
        (missing.astype("string"), True),
        (np.array([[*tags, "", ""][:2] for tags in TAGS]), True),
    ]:
        model = small(multi_label=multi_label).fit(TAGGED, y)
        assert_array_equal(model.predict_proba(TAGGED), expected)
    with pytest.raises(ValueError, match="label 3 is <NA>: drop the rows"):
        small().fit(TAGGED, missing.astype("string"))


def test_labels_in_brackets_are_parted_unless_they_are_a_saved_list():
    model = small(multi_label=True).fit(["p", "q"], ["[bug], [ui]", "[bug]"])
    assert model.classes_.tolist() == ["[bug]", "[ui]"]
    assert model.fit(["p", "q"], ["['bug', 'ui']", "['bug']"]).classes_.tolist() == ["bug", "ui"]


def test_a_matrix_is_scored_only_if_its_columns_are_the_classes():
    matrix = np.array([[1, 1], [1, 0], [0, 1], [0, 0]] * 10)
    numbered = [np.flatnonzero(row) for row in matrix]
    assert small(epochs=60).fit(TAGGED, numbered).score(TAGGED, matrix) == 1
    for y in (TAGS, [row + 1 for row in numbered]):
        with pytest.raises(ValueError, match=r"labels are 0 to 1.*give lists"):
            small().fit(TAGGED, y).score(TAGGED, matrix)
    with pytest.raises(ValueError, match="3 columns, and the matrix of fit had 2"):
        small(multi_label=True).fit(TAGGED, matrix).score(TAGGED, matrix[:, [1, 0, 1]])


def test_a_file_is_multi_label_only_on_request(tmp_path):
    (tmp_path / "f").write_text("__label__a __label__b p\n__label__c q\n" * 20)
    shared = small().fit(tmp_path / "f").predict_proba("p")
    lists = small(multi_label=False).fit(["p", "q"] * 20, [["a", "b"], ["c"]] * 20)
    assert_array_equal(lists.predict_proba("p"), shared)
    model = small(multi_label=True).fit(tmp_path / "f")
    assert_allclose(model.predict_proba("p"), [1, 1, 0], atol=0.1)
    assert model.score(tmp_path / "f") == 1


@pytest.mark.filterwarnings("ignore:training ended")
def test_balancing_helps_a_rare_one_of_several_labels():
    texts, y = ["same"] * 200, [["common"]] * 180 + [["rare"]] * 20
    chances = [
        small(class_weight=w).fit(texts, y).predict_proba("same") for w in (None, "balanced")
    ]
    assert_allclose(chances, [[0.9, 0.1], [0.5, 0.5]], atol=0.06)


@pytest.mark.parametrize("prefix", ["#", "[l]", "метка:", "\\"])
def test_another_prefix(prefix, tmp_path):
    lines = [f"{text} __label__x {prefix}{label}\n" for text, label in zip(X, Y, strict=True)]
    (tmp_path / "f").write_text("".join(lines), encoding="utf-8")
    model = small(label_prefix=prefix).fit(tmp_path / "f")
    expected = small().fit([f"{text} __label__x" for text in X], Y)
    assert_array_equal(model.predict_proba(NEW), expected.predict_proba(NEW))
    assert twins(model, tmp_path)[0].score(tmp_path / "f") == 1
    with pytest.raises(ValueError, match=r"line 1 has no label.*label_prefix="):
        small(label_prefix="@").fit(tmp_path / "f")


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"min_n": 0, "max_n": 3}, [0, 1], "1 <= min_n <= max_n"),
        ({"min_n": 3, "max_n": 2}, [0, 1], "1 <= min_n <= max_n"),
        ({"min_n": 1, "max_n": 17}, [0, 1], "at most 16"),
        ({"threshold": 0.3}, [0, 1], "also pass multi_label=True"),
        ({"label_prefix": ""}, [0, 1], "label_prefix"),
        ({"freeze": True}, [0, 1], "also give pretrained="),
        ({"pretrained": [1.0]}, [0, 1], "pretrained must be"),
        ({"class_weight": "even"}, [0, 1], "'balanced' or a dict"),
        ({"class_weight": {0: -1}}, [0, 1], r"class_weight\[0\]"),
        ({"class_weight": {"1": 2}}, [0, 1], "names '1', which is no class"),
        ({"class_weight": {0: 0, 1: 0}}, [0, 1], "weight of zero"),
        ({}, [[0, 1, 0], [1, 0, 0]], "numpy.array"),
        ({}, np.eye(2), "multi_label=True"),
        ({}, [[], []], "no class"),
        ({}, [["a", "b"], ["a", None]], "label 1 is None"),
        ({"multi_label": True}, np.eye(3), "2 documents but 3"),
        ({"multi_label": True}, np.eye(2) / 2, "only 0 and 1"),
        ({"multi_label": False}, [["a", "b"], []], "document 1 has no label"),
    ],
)
def test_mistakes_are_named(settings, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        small(**settings).fit(["a", "b"], y)


@DESIGNS
@pytest.mark.parametrize("form", ["word2vec", "glove", "ours", "saved", "gensim"])
def test_anyones_vectors_carry_over_to_words_without_labels(form, design, tmp_path):
    (path := tmp_path / "words.vec").write_text(VEC.partition("\n")[2] if form == "glove" else VEC)
    given = path if form in ("word2vec", "glove") else KeyedVectors.load_word2vec_format(path)
    if form == "saved":
        given.save(given := tmp_path / "words.w2r")
    elif form == "gensim":
        given = pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(path)
    model = small(**design, pretrained=given, epochs=50).fit(["good", "bad"] * 20, [1, 0] * 20)
    for twin in (model, *twins(model, tmp_path)):
        assert twin.predict(["fine", "poor"]).tolist() == [1, 0]
    for settings, message in [
        ({"vector_size": 3}, "leave it out"),
        ({"chains": True}, "Word2Rate"),
    ]:
        with pytest.raises(ValueError, match=message):
            small(pretrained=given, **settings).fit(["good", "bad"], [1, 0])


@pytest.mark.parametrize("more", [MEAN, NGRAMS, {"max_features": 9}])
def test_frozen_vectors_stay_and_new_words_learn(more, tmp_path):
    (path := tmp_path / "words.vec").write_text(VEC)
    texts, y = ["good", "bad", "good super", "bad awful", "super", "awful"] * 9, [1, 0] * 27
    for freeze in (True, False):
        model = small(**more, pretrained=path, freeze=freeze).fit(texts, y)
        row = model._state.network.table[model._state.vocabulary.row("good"), :2]
        assert np.allclose(row, 3 * np.array([1, 0.1]) / 1.01**0.5, atol=1e-6) == freeze
        assert model.score(texts, y) == 1


@pytest.mark.parametrize("chains", [False, True])
def test_a_fine_tuned_model_brings_the_words_that_its_text_lacked(chains, tmp_path):
    (path := tmp_path / "words.vec").write_text(VEC)
    tuned = Word2Rate(["good bad"] * 50, pretrained=path, freeze=True, workers=1).train()
    model = small(pretrained=tuned, chains=chains).fit(["good", "bad"] * 20, [1, 0] * 20)
    for twin in (model, *twins(model, tmp_path), model.compact()):
        assert twin.predict(["fine", "poor"]).tolist() == [1, 0]
    tuned.wv.index_to_key.sort()
    with pytest.raises(ValueError, match="no longer fit their vectors"):
        model.fit(["good", "bad"], [1, 0])


@pytest.mark.filterwarnings("ignore:training ended")
@pytest.mark.parametrize("kind", [Word2Rate, Doc2Rate, GloVe])
def test_a_models_file_plain_or_packed_is_as_good_as_the_model(kind, tmp_path):
    source = kind(X, vector_size=8, min_count=1, epochs=1, workers=1, tokenizer="text").train()
    source.save(plain := tmp_path / "m.w2r")
    (packed := tmp_path / "m.w2r.gz").write_bytes(gzip.compress(plain.read_bytes()))
    chains, raw = kind is Word2Rate, [text.upper() for text in NEW]
    expected = small(pretrained=source, chains=chains).fit(X, Y).predict_proba(NEW)
    for path in (plain, packed):
        model = small(pretrained=path, chains=chains).fit(X, Y)
        assert_array_equal(model.predict_proba(raw), expected)


def test_new_words_start_from_the_ngrams_of_given_vectors():
    vectors = embedder(min_n=2, max_n=3, bucket=97, epochs=1).wv
    state = small(pretrained=vectors, alpha=1e-9).fit(["a0 b0 a00", "b1"], [0, 1])._state
    row, guess = state.network.table[state.vocabulary.row("a00"), :8], vectors["a00"]
    assert_allclose(row, 3 * guess / np.linalg.norm(guess), atol=1e-5)


@pytest.mark.parametrize("design", [MEAN, NGRAMS, {"multi_label": True}, {"bigrams": False}])
def test_a_compact_classifier_answers_alike_from_a_smaller_file(design, tmp_path):
    model = small(**design).fit(X, Y)
    model.save(tmp_path / "whole")
    compact = model.compact()
    assert_allclose(compact.predict_proba(NEW), model.predict_proba(NEW), atol=0.06)
    for twin in (*twins(compact, tmp_path), compact.compact()):
        assert_array_equal(twin.predict_proba(NEW), compact.predict_proba(NEW))
        with pytest.raises(RuntimeError, match="compact"):
            twin.fit(X, Y)
    assert (tmp_path / "m").stat().st_size < (tmp_path / "whole").stat().st_size


@DESIGNS
def test_pruning_keeps_what_tells_the_classes_apart(design, tmp_path):
    model = small(**design, epochs=50).fit(X, Y)
    halvings = np.ceil(np.log2(model._state.features.rows / 40))
    assert halvings >= 3
    retrained = small(**design, epochs=50, max_features=40).fit(X, Y)
    assert len(retrained.loss_curve_) == 50 * (1 + halvings)
    for cut in (model.compact(40), retrained, retrained.compact(40)):
        assert cut._state.features.rows == 40
        assert cut.score(NEW, NEW_Y) > 0.95
        assert_array_equal(twins(cut, tmp_path)[0].predict_proba(NEW), cut.predict_proba(NEW))
    assert len(model.compact(1)._state.vocabulary) == 1


def test_a_compact_classifier_lets_go_of_its_start():
    model = small(pretrained=(source := embedder(epochs=1))).fit(X, Y)
    compact = model.compact()
    assert (model.pretrained, compact.pretrained) == (source, None)
    assert b"Word2Rate" not in pickle.dumps(compact)


def test_a_compact_classifier_keeps_its_chains(tmp_path):
    source = embedder(epochs=2)
    assert small(pretrained=source.compact()).fit(X, Y).score(NEW, NEW_Y) > 0.9
    with pytest.raises(ValueError, match="original model"):
        small(pretrained=source.compact(), chains=True)
    model = small(pretrained=source, chains=True).fit(X, Y)
    for twin in twins(model.compact(), tmp_path):
        assert_allclose(twin.predict_proba(NEW), model.predict_proba(NEW), atol=0.1)


@pytest.mark.parametrize("name", ["idf", "word_numbers", "buckets", "table", "output"])
def test_a_damaged_file_is_refused(name, tmp_path):
    small(**NGRAMS, max_features=30).fit(X, Y).save(tmp_path / "m")
    stored = read_file(tmp_path / "m")
    changed = stored.tensors | {name: stored.tensors[name][1:]}
    write_file(tmp_path / "m", stored.kind, stored.metadata, changed)
    with pytest.raises(ValueError, match="damaged"):
        TextClassifier.load(tmp_path / "m")


def test_counting_forgets_rare_words_and_changes_nothing(monkeypatch):
    texts = [f"{text} once{n}" for n, text in enumerate(X)]
    expected, corpora = small(min_count=2).fit(texts, Y).predict_proba(NEW), []
    monkeypatch.setattr(spill, "MOST_HELD", 10)
    monkeypatch.setattr(spill, "FEWEST_HELD", 10)
    monkeypatch.setattr(training, "check_corpus", lambda corpus, *_, **__: corpora.append(corpus))
    assert_array_equal(small(min_count=2).fit(texts, Y).predict_proba(NEW), expected)
    assert corpora[0].left_out == len(X)


@pytest.mark.parametrize("seed", range(5))
def test_weights_hold_when_the_labels_take_turns(seed):
    model = small(class_weight={1: 9}, dropout=0, epochs=50, seed=seed)
    model.fit(["same"] * 100, [0, 1] * 50)
    assert model.predict_proba("same")[1] == pytest.approx(0.9, abs=0.03)
