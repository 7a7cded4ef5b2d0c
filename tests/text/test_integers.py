"""Integer tokens, from the reader to every model."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import MODES, SUBWORDS, small

from w2rate import Doc2Rate, GloVe, KeyedVectors, TextClassifier, Word2Rate
from w2rate.evaluation.encoders import embedder
from w2rate.text.corpus import END, read_corpus
from w2rate.text.rows import listed_texts
from w2rate.text.vocabulary import UNKNOWN, Vocabulary

WALKS = [[(start + step) % 20 for step in range(6)] for start in range(60)]
LINES = [" ".join(map(str, walk)) for walk in WALKS]


def read(source, **options):
    corpus, sentences = read_corpus(source, **options), [[]]
    for word in corpus.ids.tolist():
        sentences.append([]) if word == END else sentences[-1].append(corpus.words[word])
    assert {type(word) for word in corpus.words} <= {int, str}
    return sentences[:-1]


@pytest.fixture(scope="module")
def model():
    return small(WALKS).train()


@pytest.mark.parametrize("options", [{}, {"workers": 3, "tokenizer": "text"}])
def test_integers_of_any_size_come_back(options):
    edges = [
        sign * (base + step)
        for base in (0, 10**11, 2**63, 2**64, 10**400)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ]
    rows = [edges, ["a", 5, "", "-5", "é"]]
    assert read(rows, **options) == rows


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">i4", "u4", "i8", "u8"])
def test_numpy_integers(dtype):
    rows = [[np.iinfo(dtype).min, 0, np.iinfo(dtype).max], [1, 2, 3]]
    array = np.array(rows, dtype)
    for source in (array, np.asfortranarray(array), list(array), map(list, array)):
        assert read(source) == rows


def test_a_long_array_is_read_whole():
    row = np.arange(300_000) % 1000
    assert_array_equal(read_corpus([row]).ids, [*row, END])


@pytest.mark.parametrize("dtype", ["int64", "Int32", "category", object, str])
def test_a_pandas_groupby(dtype):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"user": ["b", "a", None, "b", "a", "b"], "item": [5, 3, 9, 1, 4, 5]})
    table = table.astype({"item": dtype}).set_axis([0] * 6)
    wanted = [["3", "4"], ["5", "1", "5"]] if dtype is str else [[3, 4], [5, 1, 5]]
    groups = table.groupby("user")["item"]
    assert read(groups) == read(groups.apply(list)) == wanted
    assert read(table.groupby("user", sort=False)["item"]) == wanted[::-1]
    assert [list(row) for row in listed_texts(groups)[0]] == wanted
    assert read(table[:0].groupby("user")["item"]) == []
    with pytest.raises(TypeError, match=r"groupby\('user'\)\['item'\]"):
        read(table.groupby("user"))


@pytest.mark.parametrize("option", ["observed", "sort", "dropna", "as_index"])
def test_a_groupby_has_a_row_for_each_of_its_keys(option):
    pandas = pytest.importorskip("pandas")
    users = pandas.Categorical(["d", "b", None, "d"], categories=list("abcde"))
    table = pandas.DataFrame({"user": users, "item": [5, 3, 9, 1]})
    groups = table.groupby("user", **{"observed": False, option: False})["item"]
    sizes = groups.size()
    keys = sizes.index if sizes.ndim == 1 else sizes["user"]
    wanted = {"b": [3], "d": [5, 1], "nan": [9]}
    rows = [list(row) for row in listed_texts(groups)[0]]
    assert rows == [wanted.get(str(key), []) for key in keys]


@pytest.mark.parametrize("column", [None, "item"])
@pytest.mark.parametrize("kind", [Word2Rate, GloVe, Doc2Rate])
def test_every_model_trains_on_a_groupby(kind, column):
    pandas = pytest.importorskip("pandas")
    events = [(user, item) for user, walk in enumerate(WALKS) for item in walk]
    groups = pandas.DataFrame(events, columns=["user", "item"]).groupby("user")["item"]
    settings = {"vector_size": 8, "workers": 1, "column": column}
    grouped, listed = (kind(source, **settings).train().wv for source in (groups, WALKS))
    assert grouped.index_to_key == listed.index_to_key
    assert_array_equal(grouped.vectors, listed.vectors)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, True], r"True \(bool\)"),
        (np.ones(2, bool), "bool"),
        ([1, 2.0], r"astype\(int\)"),
        (np.array([1, np.nan]), r"astype\(int\)"),
        (np.ma.array([1, 2], mask=[0, 1]), "missing"),
        ([np.timedelta64(5, "D")], "timedelta"),
        (np.ones((2, 2), int), "Flatten"),
        (np.float32(7), r"astype\(int\)"),
        (7, "list of their own"),
        ([10**5000], "digits"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_id_is_explained(row, message):
    with pytest.raises((TypeError, ValueError), match=f"row 1 .*{message}"):
        read_corpus([[1, 2], row])


def test_one_sequence_or_many(model):
    one = model.embed([[3, 5, 9]])
    for flat in ([3, 5, 9], (3, 5, 9), np.array([3, 5, 9]), iter([3, 5, 9]), "3 5 9"):
        assert_array_equal(model.embed(flat), one[0], strict=True)
    assert_array_equal(model.embed(np.array([[3, 5, 9]])), one, strict=True)
    assert_array_equal(model.embed(np.array([[3], [5]])), model.embed([[3], [5]]), strict=True)
    assert_array_equal(model.embed(np.array([["3 5 9"]])), one, strict=True)
    assert model.embed(np.zeros(0, int)).shape == one[0].shape
    assert len(model.embed([])) == 0


def test_rows_from_itertools_groupby(model):
    groups = (group for _, group in itertools.groupby(range(9), lambda token: token // 3))
    assert_array_equal(model.embed(groups), model.embed(np.arange(9).reshape(3, 3)))


@pytest.mark.parametrize(
    "settings", [*({"mode": mode} for mode in MODES), {"sg": 1}, {"hs": 1}], ids=str
)
def test_integers_train_as_their_spellings_do(settings):
    numbers, text = (small(rows, **settings).train() for rows in (np.array(WALKS), LINES))
    assert numbers.wv.index_to_key == list(map(int, text.wv))
    assert_array_equal(numbers.wv.vectors, text.wv.vectors)
    assert_array_equal(numbers.embed(WALKS), text.embed(LINES))


@pytest.mark.parametrize("make", [small, lambda rows: GloVe(rows, vector_size=4, workers=1)])
def test_integers_survive_saving(make, tmp_path):
    trained = make([[*walk, "end", 2**70] for walk in WALKS]).train()
    assert set(trained.wv) == {*range(20), "end", 2**70}
    trained.save(tmp_path / "model")
    assert list(KeyedVectors.load(tmp_path / "model")) == list(trained.wv)
    for again in (type(trained).load(tmp_path / "model", "r"), pickle.loads(pickle.dumps(trained))):
        assert again.most_similar(7) == trained.most_similar(7)
        assert list(again.train(WALKS, epochs=1).wv) == list(trained.wv)


def test_the_classifier(tmp_path):
    labels = [walk[0] < 10 for walk in WALKS]
    numbers, text = (
        TextClassifier(epochs=20, workers=1, bucket=97).fit(X, labels)
        for X in (np.array(WALKS), LINES)
    )
    numbers.save(tmp_path / "model")
    loaded = TextClassifier.load(tmp_path / "model")
    for X in (WALKS, LINES):
        assert_array_equal(loaded.predict_proba(X), text.predict_proba(LINES))
    assert loaded.predict([WALKS[2]]).tolist() == [True]


def test_an_integer_has_no_spelling():
    trained = small([[*walk, "end"] for walk in WALKS], **SUBWORDS).train()
    assert "ends" not in trained.wv and trained.wv["ends"].any()
    assert trained.wv.get(12345) is None and trained.wv.get("12") is None
    assert_array_equal(trained.embed([3, 12345, 4]), trained.embed([3, 4]))
    assert len(trained.embed_tokens([3, 12345])) == 2


def test_text_finds_integers_but_a_typed_token_must_match(model):
    vocabulary = Vocabulary([12, -7, 10**15, "a", "5"], [1] * 5)
    ids, _ = vocabulary.encode([f"12 -7 {10**15} 012 5 6", [12, 6, "a", "6"]], "whitespace")
    assert ids.tolist() == [0, 1, 2, UNKNOWN, 4, UNKNOWN, 0, UNKNOWN, 3, UNKNOWN]
    assert vocabulary.tokenize("12 5 6", "whitespace") == [12, "5", "6"]
    with pytest.raises(TypeError, match=r"row 2 .*string '12'.*integer 12.*int\(\)"):
        model.embed([[1], [], ["12"]])
    with pytest.raises(TypeError, match=r"corpus holds the string '12'"):
        model.loss([["12", "12"]])
    of_text = small(LINES).train()
    for call in (of_text.embed, of_text.train, lambda X: of_text.build_vocab(X, update=True)):
        with pytest.raises(TypeError, match=r"integer 3.*string '3'.*str\(\)"):
            call([[3, 4]])
    with pytest.raises(ValueError, match="both the integer 5 and the string '5'"):
        small([[5, 6], ["5", "a"]]).train()


def test_updates_from_lists_and_from_text(tmp_path):
    trained = small([*WALKS, [1, 77, 88]], min_count=2).train()
    trained.save(tmp_path / "model")
    (tmp_path / "more.txt").write_text("1 77 77 99 99\n")
    for more in ([[1, 77, 77, 99, 99]], tmp_path / "more.txt"):
        loaded = Word2Rate.load(tmp_path / "model").build_vocab(more, update=True).train()
        assert loaded.wv.index_to_key == [*trained.wv, 77, 99]
    assert trained.loss(LINES) == trained.loss(WALKS)


def test_the_evaluators_reach_integers(model):
    for sentences in ([["3", "5"]], [[3, 5]]):
        assert_array_equal(embedder(model)(sentences), model.embed([[3, 5]]))
