import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

from w2rate import NotTrainedError, Word2Rate
from w2rate.documents.model import Doc2Rate
from w2rate.sklearn import Doc2RateTransformer, Word2RateTransformer

SMALL = {"vector_size": 8, "chain_size": 4, "sample": 0, "epochs": 3, "workers": 1}
LABELS = np.arange(200) % 2
_random = np.random.default_rng(0)
TEXTS = [" ".join(f"{'ab'[y]}{i}" for i in _random.integers(6, size=8)) for y in LABELS]


@pytest.fixture(scope="module")
def model():
    return Word2Rate(TEXTS, **SMALL).train()


@pytest.mark.parametrize(
    "form",
    [
        list,
        iter,
        np.array,
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: [text.split() for text in texts],
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1), dtype="string"),
        lambda texts: pd.DataFrame({"text": texts}),
    ],
)
def test_every_form_of_column_gives_the_librarys_vectors(model, form):
    found = Word2RateTransformer(**SMALL).fit_transform(form(TEXTS))
    np.testing.assert_array_equal(found, model.embed(TEXTS))


def test_every_setting_is_a_parameter():
    names = {*Word2Rate.setting_types(), "model", "pooling", "pretrained"}
    assert set(Word2RateTransformer().get_params()) == names
    names = {*Doc2Rate.setting_types(), "model", "pretrained", "teacher"}
    assert set(Doc2RateTransformer().get_params()) == names


@pytest.mark.parametrize("kind", [Word2RateTransformer, Doc2RateTransformer])
def test_clones_share_pretrained_vectors_and_start_from_them(model, kind):
    step = clone(kind(pretrained=model.wv, freeze=True, epochs=1, workers=1))
    assert step.pretrained is model.wv
    np.testing.assert_array_equal(step.fit(TEXTS).model_.wv["a1"], model.wv["a1"])
    with pytest.raises(ValueError, match="leave out pretrained"):
        kind("m.w2r", pretrained=model).fit(TEXTS)


def test_the_documents_transformer_gives_doc2rates_vectors(model, tmp_path):
    settings = {"vector_size": 4, "epochs": 2, "workers": 1}
    documents, column = Doc2Rate(TEXTS, **settings).train(), pd.Series(TEXTS)[::-1]
    documents.save(tmp_path / "m")
    for step in (Doc2RateTransformer(**settings), Doc2RateTransformer(tmp_path / "m")):
        found = clone(step.set_output(transform="pandas")).fit(TEXTS).transform(column)
        np.testing.assert_array_equal(found.sort_index(), documents.embed(TEXTS))
        assert list(found.columns) == [f"doc2rate{i}" for i in range(4)]
    with pytest.raises(TypeError, match="must be a Doc2Rate"):
        Doc2RateTransformer(model).fit(TEXTS)


def test_grid_search_over_a_pipeline():
    steps = [("embed", Word2RateTransformer(**SMALL)), ("classify", LogisticRegression())]
    grid = {"embed__vector_size": [4, 6], "embed__pooling": [None, ("mean", "fit")]}
    search = GridSearchCV(Pipeline(steps), grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    best = search.best_estimator_["embed"]
    assert search.best_score_ > 0.95
    assert best.model_.vector_size == search.best_params_["embed__vector_size"]
    assert (pickle.loads(pickle.dumps(search)).predict(TEXTS) == search.predict(TEXTS)).all()
    with pytest.raises(NotFittedError):
        clone(best).transform(TEXTS)


@pytest.mark.parametrize("columns", ["text", ["text"]])
def test_pandas_output_has_names_and_keeps_the_index(columns):
    table = pd.DataFrame({"text": TEXTS, "other": 1}, index=np.arange(200)[::-1])
    step = Word2RateTransformer(**SMALL, pooling="fit")
    both = make_column_transformer((step, columns), verbose_feature_names_out=False)
    found = both.set_output(transform="pandas").fit_transform(table)
    assert list(found.columns) == [f"word2rate{i}" for i in range(8)]
    assert found.index.equals(table.index)


@pytest.mark.parametrize("columns", ["text", ["text"]])
@pytest.mark.parametrize("given", [False, True])
def test_pandas_output_pairs_each_row_with_its_own_text(model, columns, given):
    table = pd.DataFrame({"text": TEXTS, "row": range(200)}, index=np.arange(200)[::-1])
    step = Word2RateTransformer(model) if given else Word2RateTransformer(**SMALL)
    both = make_column_transformer((step, columns), remainder="passthrough")
    with config_context(transform_output="pandas"):
        everywhere = clone(both).fit_transform(table)
    for found in (everywhere, clone(both.set_output(transform="pandas")).fit_transform(table)):
        assert found.index.equals(table.index)
        np.testing.assert_array_equal(found, np.column_stack([model.embed(TEXTS), range(200)]))


def test_a_clone_keeps_the_output_setting_and_nothing_fitted(model):
    step = Word2RateTransformer(model).set_output(transform="pandas").fit(TEXTS)
    twin, column = clone(step), pd.Series(TEXTS[:2], index=["b", "a"])
    assert twin.model is model is step.model
    assert not hasattr(twin, "model_")
    assert list(twin.fit_transform(column).index) == ["b", "a"]
    assert isinstance(twin.set_output(transform="default").transform(column), np.ndarray)
    assert isinstance(step.transform(column), pd.DataFrame)


def test_a_trained_model_is_used_as_it_is(model, tmp_path):
    wanted = model.embed(TEXTS)
    model.save(tmp_path / "m.w2r")
    for given in (model, tmp_path / "m.w2r"):
        step = Word2RateTransformer(given)
        np.testing.assert_array_equal(step.transform(TEXTS), wanted)
        pipeline = clone(make_pipeline(step)).fit(["other text"])
        assert pipeline[0].model is given
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).transform(TEXTS), wanted)


def test_a_new_model_replaces_the_one_in_use(model):
    other = Word2Rate(TEXTS, vector_size=4, min_count=1, sample=0, workers=1).train()
    step = Word2RateTransformer(model).fit(TEXTS).set_params(model=other)
    np.testing.assert_array_equal(step.transform(TEXTS), other.embed(TEXTS))


def test_column_names_the_text_of_a_table(model):
    table = pd.DataFrame({"other": 1, "body": TEXTS})
    for step in (Word2RateTransformer(model), Word2RateTransformer(**SMALL)):
        step.set_params(column="body")
        for rows in (table, table.to_dict("records"), TEXTS):
            np.testing.assert_array_equal(step.fit_transform(rows), model.embed(TEXTS))


def test_rows_of_integers_are_tokens():
    rows = np.random.default_rng(0).integers(9, size=(50, 6))
    model = Word2Rate(rows.tolist(), **SMALL, form_share=0).train()
    np.testing.assert_array_equal(Word2RateTransformer(model).transform(rows), model.embed(rows))


def test_refusals(model):
    step = Word2RateTransformer(model)
    with pytest.raises(TypeError, match="column of texts"):
        step.transform("one text")
    with pytest.raises(ValueError, match="2 columns"):
        step.transform(pd.DataFrame({"a": TEXTS, "b": TEXTS}))
    with pytest.raises(TypeError, match="row 1"):
        step.transform(pd.Series(["a0", None]))
    with pytest.raises(ValueError, match="leave out epochs"):
        Word2RateTransformer(model, epochs=2).fit(TEXTS)
    with pytest.raises(NotTrainedError):
        Word2RateTransformer(Word2Rate()).fit(TEXTS)
    with pytest.raises(ValueError, match="pooling"):
        Word2RateTransformer(model, pooling="max").fit(TEXTS)
