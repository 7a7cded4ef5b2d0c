"""`fit` and `score` take the same examples in every form."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from w2rate import TextClassifier

X = ["good film", "bad café", 'a "fine", fine cast', "dull cast", "good cast", "good film"] * 2
Y = ["yes", "no", "yes", "no", "yes", "no"] * 2
LINES = [f"__label__{label} {text}\n" for text, label in zip(X, Y, strict=True)]
TABLE = pd.DataFrame({"id": range(12), "mood": Y, "body": X}, index=range(12, 0, -1))
COLUMNS = {"column": "body", "label_column": "mood"}


def small(**settings):
    return TextClassifier(epochs=20, bucket=997, workers=1, **settings)


def assert_as_lists(source, **settings):
    """`source()` gives it afresh."""
    model = small(**settings).fit(source())
    assert_array_equal(model.predict_proba(X), small().fit(X, Y).predict_proba(X))
    assert model.score(source()) == 5 / 6


@pytest.fixture
def shards(tmp_path):
    (folder := tmp_path / "shards").mkdir()
    for name, lines in [("0.txt", LINES[:5]), ("1.txt", LINES[5:])]:
        (folder / name).write_text("".join(lines), "utf-8")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("all.txt", "".join(LINES))
    return folder


FILES = {
    "folder": lambda shards: shards,
    "glob": lambda shards: f"{shards}/*.txt",
    "paths": lambda shards: sorted(shards.iterdir()),
    "zip": lambda shards: shards.with_name("all.zip"),
    "text stream": lambda _: io.StringIO("".join(LINES)),
    "byte stream": lambda _: io.BytesIO("".join(LINES).encode()),
}


@pytest.mark.parametrize("form", FILES)
def test_labelled_lines(form, shards):
    assert_as_lists(lambda: FILES[form](shards))


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.tsv", "t.jsonl", "t.parquet"])
def test_tables_in_files(name, tmp_path):
    path = tmp_path / name
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
        TABLE.to_parquet(path)
    elif name.endswith("jsonl"):
        TABLE.to_json(path, orient="records", lines=True)
    else:
        TABLE.to_csv(path, sep="\t" if name.endswith("tsv") else ",")
    assert_as_lists(lambda: path, **COLUMNS)


TABLES = {
    "pandas": lambda: TABLE,
    "polars": lambda: pytest.importorskip("polars").DataFrame(TABLE.to_dict("list")),
    "arrow": lambda: pytest.importorskip("pyarrow").table(TABLE.to_dict("list")),
    "dicts": lambda: iter(TABLE.to_dict("records")),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_in_memory(form):
    table = TABLES[form]
    assert_as_lists(table, **COLUMNS)
    expected = small().fit(X, Y).predict_proba(X)
    assert_array_equal(small(column="body").fit(table(), Y).predict_proba(table()), expected)
    if form != "dicts":
        assert_as_lists(table, column=2, label_column=1)
        texts, labels = table()["body"], table()["mood"]
        assert_array_equal(small().fit(texts, labels).predict_proba(texts), expected)


def test_a_cell_may_hold_several_labels_but_not_none():
    def forms(labels):
        rows = [{"body": text, "mood": cell} for text, cell in zip("pq", labels, strict=True)] * 20
        return rows, io.StringIO("\n".join(map(json.dumps, rows)))

    for source in forms([[1, 2, 1], 3]):
        model = small(**COLUMNS, multi_label=False).fit(source)
        np.testing.assert_allclose(model.predict_proba("p"), [0.5, 0.5, 0], atol=0.1)
        assert model.predict("q") == 3
    for source in forms([[1, 2], []]):
        with pytest.raises(ValueError, match="document 1 has no label"):
            small(**COLUMNS, multi_label=False).fit(source)


def test_an_open_file_with_y_holds_only_documents():
    model = small().fit(io.StringIO("\n".join(X)), Y)
    assert_array_equal(model.predict_proba(X), small().fit(X, Y).predict_proba(X))


def test_errors_reaches_the_decoder():
    damaged = "".join(LINES).encode().replace(b"film", b"fi\xfflm")
    with pytest.raises(ValueError, match="line 1 is not utf-8"):
        small().fit(io.BytesIO(damaged))
    assert_as_lists(lambda: io.BytesIO(damaged), errors="ignore")


def test_the_settings_of_reading_are_saved(tmp_path):
    model = small(**COLUMNS, errors="replace").fit(TABLE)
    model.save(tmp_path / "m")
    for twin in (TextClassifier.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert twin.get_params() == model.get_params()
        assert twin.score(TABLE) == 5 / 6


@pytest.mark.parametrize(
    ("settings", "examples", "message"),
    [
        ({"errors": "skip"}, (X, Y), "errors"),
        ({"label_column": -1}, (X, Y), "label_column must be"),
        ({}, (TABLE, Y), "column of text"),
        ({"column": "body"}, (TABLE,), "label_column="),
        (COLUMNS, (X,), "y is missing"),
        (COLUMNS, (pd.Series(X),), "y is missing"),
        (COLUMNS | {"label_column": "body"}, (TABLE,), "two columns"),
        (COLUMNS | {"label_column": "moo"}, (TABLE,), "no column 'moo'"),
        (COLUMNS, (TABLE[:0],), "no documents"),
        (COLUMNS, (io.StringIO(TABLE.to_csv()), Y), "holds its own labels"),
        ({}, (sparse.csr_matrix(np.eye(12)), Y), "sparse matrix"),
    ],
)
def test_a_mistake_is_named(settings, examples, message):
    with pytest.raises((TypeError, ValueError), match=message):
        small(**settings).fit(*examples)


@pytest.mark.parametrize("form", ["folder", "glob", "paths", "zip", "relative", "open"])
def test_save_spares_the_files_that_it_was_fitted_on(form, shards, monkeypatch):
    file = shards.with_name("all.zip") if form == "zip" else shards / "1.txt"
    before = file.read_bytes()
    monkeypatch.chdir(shards)
    with file.open("rb") as stream:
        source = {"relative": "1.txt", "open": stream}.get(form) or FILES[form](shards)
        model = small().fit(source)
    monkeypatch.chdir(shards.parent)
    with pytest.raises(ValueError, match="would destroy"):
        model.save(file)
    assert file.read_bytes() == before
    for _ in range(2):
        model.save(shards / "model.w2r")
    assert str(shards.parent).encode() not in pickle.dumps(model)


def test_save_spares_the_vectors_that_it_started_from(tmp_path):
    (path := tmp_path / "words.vec").write_text("3 2\ngood 1 0\nfilm 0 1\ncast 1 1\n")
    model = small(pretrained=path).fit(X, Y)
    for saved in (model, model.compact()):
        with pytest.raises(ValueError, match="would destroy"):
            saved.save(path)


def test_fit_looks_at_the_words_and_the_classes():
    with pytest.warns(UserWarning, match="are JSON"):
        small().fit([json.dumps({"body": text}) for text in X], Y)
    with pytest.warns(UserWarning, match="'yes,' and 'yes' are two classes"):
        small().fit(X, ["yes,", *Y[1:]])


def test_labels_that_look_alike_are_one_class():
    texts = ["espresso"] * 6 + ["oolong"] * 6
    model = small().fit(texts, ["café", "cafe\u0301", "café "] * 2 + ["green  tea"] * 6)
    assert model.classes_.tolist() == ["café", "green  tea"]
    assert model.score(["espresso", "oolong"], ["cafe\u0301", "green\xa0tea"]) == 1


def test_tokens_may_be_integers(tmp_path):
    rows, labels = [[1, 20, 3], [3, 20, 1], [7, 7, 7]] * 10, ["up", "down", "flat"] * 10
    model = small().fit(np.array(rows), labels)
    model.save(tmp_path / "m")
    for twin in (model, TextClassifier.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert twin.predict(rows).tolist() == labels
        assert twin.predict([3, 20, 1]) == "down"
        assert_array_equal(twin.predict_proba([3, 20, 1]), model.predict_proba(rows)[1])
        assert_array_equal(twin.predict_proba("3 20 1"), twin.predict_proba(["3 20 1", ""])[0])
    assert_array_equal(small().fit(rows, labels).predict_proba(rows), model.predict_proba(rows))
