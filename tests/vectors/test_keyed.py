import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2rate.files import tensor_file
from w2rate.vectors import neighbours
from w2rate.vectors.keyed import KeyedVectors

WORDS = [f"w{i}" for i in range(300)]
VECTORS = np.random.default_rng(0).standard_normal((300, 12), np.float32)
VECTORS.flags.writeable = False
RAW = 3 * VECTORS[7] + VECTORS[8]


@pytest.fixture
def wv():
    return KeyedVectors._from_arrays(WORDS, VECTORS, np.arange(300, 0, -1))


def assert_same(ours, theirs):
    if isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for our, their in zip(ours, theirs, strict=True):
            assert_same(our, their)
    elif isinstance(theirs, str):
        assert ours == theirs
    else:
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)


CALLS = [
    lambda v: [v["w3"], v[["w3", "w1"]], len(v), "w3" in v, "x" in v, v.has_index_for("w1")],
    lambda v: [v.vectors, v.vector_size, v.index_to_key, list(v.key_to_index.items())],
    lambda v: [v.get_vector("w3", norm=True), v.get_normed_vectors()],
    lambda v: [v.get_index("w3"), v.get_index("x", -1), v.get_vecattr("w3", "count")],
    lambda v: v.most_similar("w1"),
    lambda v: v.most_similar(RAW, topn=3),
    lambda v: v.most_similar(VECTORS[:3]),
    lambda v: v.most_similar(negative="w1"),
    lambda v: v.most_similar(["w1", ("w2", 0.3), RAW], ["w3", ("w4", 2.0)]),
    lambda v: [v.most_similar("w1", topn=topn) for topn in (None, 0, -1, 1, 1000)],
    lambda v: [v.most_similar("w1", restrict_vocab=n) for n in (0, 1, 5, 1000)],
    lambda v: v.most_similar("w50", clip_start=40, clip_end=60),
    lambda v: v.most_similar_cosmul(["w1", "w2"], ["w3"]),
    lambda v: v.most_similar_cosmul("w1", topn=None),
    lambda v: v.most_similar_cosmul([RAW]),
    lambda v: [v.similar_by_word("w1"), v.similar_by_key("w1", 3, 50), v.similar_by_vector(RAW)],
    lambda v: [v.similarity("w1", "w2"), v.distance("w1", "w2")],
    lambda v: v.n_similarity(["w1", "w2", "x"], ["w3"]),
    lambda v: [v.distances("w1"), v.distances(RAW, ["w1", "w2"])],
    lambda v: [v.doesnt_match([*WORDS[i : i + 4], "x"]) for i in range(20)],
    lambda v: v.most_similar_to_given("w1", WORDS[5:50]),
    lambda v: [v.closer_than("w1", "w2"), v.rank("w1", "w2"), v.rank("w1", "w1")],
    lambda v: v.get_mean_vector(["w1", "x", RAW]),
    lambda v: v.get_mean_vector(["w1", "w2", "x"], [2, -1, 5], pre_normalize=False),
    lambda v: v.get_mean_vector(["w1", "w2"], post_normalize=True),
    lambda v: v.get_mean_vector(["x"]),
    lambda v: (v.add_vectors(["w1", "new"], VECTORS[5:7]), v[["w1", "new"]])[1],
    lambda v: (v.add_vectors(["w1", "new"], VECTORS[5:7], replace=True), v.vectors)[1],
    lambda v: (v.set_vecattr("w1", "count", 9), v.get_vecattr("w1", "count"))[1],
]


@pytest.mark.filterwarnings("ignore:Call to deprecated")
@pytest.mark.parametrize("call", CALLS)
def test_answers_equal_gensims(wv, call):
    pytest.importorskip("gensim")
    theirs = call(wv.to_gensim())
    assert_same(call(wv), theirs)


def test_an_indexer_is_asked_with_the_unit_query(wv):
    class Indexer:
        def most_similar(self, vector, count):
            return [vector, count]

    assert_same(wv.most_similar("w1", indexer=Indexer()), [wv.get_vector("w1", norm=True), 10])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"topn": 0}, {"topn": 999}, {"restrict_vocab": 4}])
def test_a_batch_equals_a_loop(dtype, options):
    wv = KeyedVectors._from_arrays(WORDS, VECTORS.astype(dtype))
    queries = ["w0", "w9", RAW, "w0"]
    expected = [wv.most_similar(query, **options) for query in queries]
    assert_same(wv.most_similar_batch(iter(queries), **options), expected)


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 99), st.integers(0, 60), st.integers(1, 70), st.integers(1, 200))
def test_the_block_search_equals_a_full_sort(seed, size, count, scores_at_once):
    rng = np.random.default_rng(seed)
    # Small whole numbers give exact scores and many ties.
    vectors, queries = (rng.integers(-2, 3, (n, 3)).astype(np.float32) for n in (size, 7))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "_SCORES_AT_ONCE", scores_at_once)
        found = list(neighbours.nearest(vectors, np.ones(size, np.float32), queries, count))
    for scores, (rows, values) in zip(queries @ vectors.T, found, strict=True):
        expected = np.argsort(-scores, kind="stable")[:count]
        assert rows.tolist() == expected.tolist() == neighbours.best(scores, count).tolist()
        assert values.tolist() == scores[expected].tolist()


def test_norms_follow_every_edit(wv):
    wv.fill_norms()
    wv["w2"] = 100 * wv["w1"]
    assert wv.most_similar("w1")[0] == ("w2", pytest.approx(1))
    assert wv.add_vector("new", 50 * wv["w3"]) == 300
    assert wv.most_similar("w3")[0] == ("new", pytest.approx(1))
    wv.vectors = wv.vectors * 9
    assert wv.most_similar("w3")[0] == ("new", pytest.approx(1))
    assert (len(WORDS), wv.get_vecattr("new", "count")) == (300, 0)
    assert not wv.vectors.flags.writeable and not wv["w1"].flags.writeable


def test_growing_from_nothing():
    wv = KeyedVectors(12, count=2)
    assert wv.most_similar(RAW) == [] and wv.most_similar_batch([RAW]) == [[]]
    assert [wv.add_vector(word, VECTORS[i]) for i, word in enumerate("abacd")] == [0, 1, 0, 2, 3]
    wv.add_vectors(["e", "e"], VECTORS[5:7], extras={"count": [4, 5]})
    assert (list(wv), wv.get_vecattr("e", "count")) == (list("abcde"), 4)
    np.testing.assert_array_equal(wv.vectors, VECTORS[[0, 1, 3, 4, 5]])


def test_zero_and_huge_vectors_give_finite_answers(wv):
    wv["w0"], wv["w2"] = np.zeros(12), 1e30 * wv["w1"]
    assert wv.similarity("w0", "w1") == 0
    assert wv.most_similar("w1")[0] == ("w2", pytest.approx(1))
    assert wv.most_similar("w0", topn=1) == [("w1", 0)]
    assert_same(wv.get_mean_vector(["w0", "w1"]), wv.get_vector("w1", norm=True) / 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda v: v[0], KeyError, "never positions"),
        (lambda v: v.most_similar(0), KeyError, "never positions"),
        (lambda v: v.most_similar(["w1", "x"]), KeyError, "'x'"),
        (lambda v: v.most_similar(), ValueError, "no input"),
        (lambda v: v.most_similar([("w1", "w2")]), TypeError, "weight"),
        (lambda v: v.most_similar(RAW.tolist()), TypeError, "NumPy"),
        (lambda v: v.most_similar(RAW[:5]), ValueError, "shape"),
        (lambda v: v.most_similar(RAW * np.nan), ValueError, "NaN"),
        (lambda v: v.most_similar("w1", topn=2.5), TypeError, "topn"),
        (lambda v: v.most_similar("w1", restrict_vocab=-1), ValueError, "restrict_vocab"),
        (lambda v: v.most_similar_batch("w1"), TypeError, "list"),
        (lambda v: v.get_mean_vector("w1 w2"), TypeError, "split"),
        (lambda v: v.get_mean_vector(["w1"], [1, 2]), ValueError, "weights"),
        (lambda v: v.doesnt_match(["x"]), ValueError, "vocabulary"),
        (lambda v: v.get_vecattr("w1", "tag"), KeyError, "set_vecattr"),
        (lambda v: v.add_vectors(["a", 1.0], VECTORS[:2]), TypeError, "strings"),
        (lambda v: v.__setitem__(0, VECTORS[0]), TypeError, "never positions"),
        (lambda v: v.add_vectors(["a", "b"], VECTORS[:3]), ValueError, "shape"),
        (lambda v: v.add_vectors(["a"], VECTORS[:1], {"count": [-1]}), ValueError, "count"),
        (lambda v: v.add_vector("a", np.full(12, 1e99)), ValueError, "too large"),
        (lambda v: KeyedVectors(3, dtype=int), ValueError, "float32"),
    ],
)
def test_misuse_is_explained_and_changes_nothing(wv, call, error, message):
    with pytest.raises(error, match=message):
        call(wv)
    assert len(wv) == len(wv.key_to_index) == 300


def test_get_and_membership(wv):
    assert 0 not in wv and wv.get(0) is None and wv.get("x", 5) == 5
    np.testing.assert_array_equal(wv.get("w1"), VECTORS[1])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("KING", "king"),
        ("kign", "king"),
        ("café", "cafe"),
        ("new york", "New_York"),
        ("масква", "москва"),
        ("acomodation", "accommodation"),
    ],
)
def test_unknown_words_suggest_spellings(typed, meant):
    words = ["king", "cafe", "New_York", "москва", "accommodation"]
    with pytest.raises(KeyError, match=f"did you mean '{meant}'") as caught:
        KeyedVectors._from_arrays(words, VECTORS[:5])[typed]
    assert meant in str(pickle.loads(pickle.dumps(caught.value)))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_copies_are_independent(wv, clone):
    wv.set_vecattr("w1", "tag", "noun")
    twin = clone(wv)
    wv["w1"] = RAW
    twin.add_vector("new", RAW)
    twin.set_vecattr("w1", "tag", "verb")
    np.testing.assert_array_equal(twin["w1"], VECTORS[1])
    assert ("new" in wv, wv.get_vecattr("w1", "tag"), len(twin)) == (False, "noun", 301)


def test_threads_may_race_to_the_first_query(wv):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(wv.most_similar, WORDS[:64]))
    assert answers == [wv.most_similar(word) for word in WORDS[:64]]


@pytest.mark.parametrize("mmap", [None, "r"])
def test_save_and_load(wv, tmp_path, mmap):
    wv.add_vector("new york\n", RAW)
    wv.set_vecattr("w1", "tag", "noun")
    wv.save(tmp_path / "v")
    saved = (tmp_path / "v").read_bytes()
    loaded = KeyedVectors.load(tmp_path / "v", mmap=mmap)
    assert loaded.index_to_key == wv.index_to_key
    np.testing.assert_array_equal(loaded.vectors, wv.vectors)
    assert (loaded.get_vecattr("w1", "tag"), loaded.get_vecattr("w1", "count")) == ("noun", 299)
    loaded["w1"] = RAW
    assert (tmp_path / "v").read_bytes() == saved


def test_a_file_of_format_1_stays_readable():
    wv = KeyedVectors.load(Path(__file__).parents[1] / "data/vectors-format-1.safetensors")
    assert (wv.index_to_key, wv.vectors.tolist()) == (["new york", "日本"], [[1, 2], [3, 4]])
    assert wv.get_vecattr("日本", "count") == 5
    assert_same(wv["abc"], [7.4, 8.4])


def test_the_vectors_of_any_kind_of_file_can_be_loaded(wv, tmp_path):
    tensor_file.write_file(tmp_path / "m", "model", {}, wv._tensors() | {"weights": RAW})
    assert KeyedVectors.load(tmp_path / "m").most_similar("w1") == wv.most_similar("w1")
    tensor_file.write_file(tmp_path / "m", "phrases", {}, {})
    with pytest.raises(ValueError, match="without word vectors"):
        KeyedVectors.load(tmp_path / "m")


def test_projector_export(tmp_path):
    words = ["plain", "a\tb", " ", "日本", "left out"]
    KeyedVectors._from_arrays(words, VECTORS[:5], np.arange(5)).save_projector(tmp_path / "p", 4)
    labels = (tmp_path / "p/metadata.tsv").read_text("utf-8")
    assert labels == "word\tcount\nplain\t0\n'a\\tb'\t1\n' '\t2\n日本\t3\n"
    vectors = np.loadtxt(tmp_path / "p/vectors.tsv", np.float32, delimiter="\t")
    np.testing.assert_array_equal(vectors, VECTORS[:4])
    assert 'tensor_path: "vectors.tsv"' in (tmp_path / "p/projector_config.pbtxt").read_text()

    KeyedVectors._from_arrays(words[:1], VECTORS[:1]).save_projector(tmp_path / "p")
    assert (tmp_path / "p/metadata.tsv").read_text() == "plain\n"


@pytest.mark.parametrize("term", [0, b"w1", None, ["w1", "w2"]])
def test_only_unknown_words_are_skipped(wv, term):
    for call in wv.get_mean_vector, wv.doesnt_match, lambda words: wv.n_similarity(words, ["w1"]):
        with pytest.raises((KeyError, TypeError), match=r"keys are strings|list|not the words"):
            call(["w1", "w2", term])


def test_a_list_of_numbers_is_a_raw_vector(wv):
    np.testing.assert_array_equal(wv.get_mean_vector([RAW.tolist()]), RAW)


def test_a_word_may_be_renamed_as_in_gensim_but_not_added_by_hand(tmp_path):
    wv = KeyedVectors(2)
    wv.add_vectors(["a", "b"], [[1, 0], [0, 1]])
    wv.index_to_key[0], wv.key_to_index["c"] = "c", wv.key_to_index.pop("a")
    wv.key_to_index["<pad>"] = 2
    with pytest.raises(ValueError, match="key_to_index was changed"):
        wv["<pad>"]
    wv.save(tmp_path / "v")
    assert KeyedVectors.load(tmp_path / "v")["c"].tolist() == [1, 0]
    wv.index_to_key.append("<pad>")
    with pytest.raises(ValueError, match="key_to_index was changed"):
        wv.save(tmp_path / "v")


def test_old_gensim_names_are_pointed_to_the_new():
    with pytest.raises(AttributeError, match="use key_to_index"):
        KeyedVectors(2).vocab  # noqa: B018
