import gzip
import pickle
import zipfile

import numpy as np
import pytest
from support import small, topic_sentences

from w2rate import KeyedVectors, NotTrainedError
from w2rate.vectors.given import given_vectors

WORDS = ["the", "12", "café", "Paris"]


def table(size=5, seed=0, dtype=np.float32):
    vectors = KeyedVectors(size, dtype=dtype)
    vectors.add_vectors(WORDS, np.random.default_rng(seed).normal(size=(len(WORDS), size)))
    return vectors


def assert_same(found, wanted):
    assert type(found) is KeyedVectors and found.index_to_key == list(wanted.index_to_key)
    np.testing.assert_array_equal(found.vectors, wanted.vectors.astype(np.float32), strict=True)


@pytest.mark.parametrize("options", [{}, {"binary": True}, {"write_header": False}])
@pytest.mark.parametrize("name", ["a.bin", "a.txt", "a.gz", "a.vec.xz"])
def test_a_file_is_known_by_its_contents(tmp_path, options, name):
    for seed, size in enumerate([1, 2, 3, 50, 300]):
        table(size, seed).save_word2vec_format(tmp_path / name, **options)
        assert_same(given_vectors(tmp_path / name), table(size, seed))


def test_a_model_and_its_file_plain_or_packed(tmp_path):
    model = small(topic_sentences()).train()
    model.save(path := tmp_path / "a.w2r")
    (tmp_path / "a.w2r.gz").write_bytes(gzip.compress(path.read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, "a.w2r")
    model.save(misnamed := tmp_path / "plain.gz")
    for given in (model, model.wv, path, f"{path}.gz", tmp_path / "a.zip", misnamed):
        assert_same(given_vectors(given), model.wv)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_result_is_float32_and_safe_from_later_edits(dtype):
    source = table(dtype=dtype)
    found = given_vectors(source)
    source["the"] = np.ones(5)
    assert_same(found, table(dtype=dtype))


def test_gensim_models_and_their_ngrams():
    models = pytest.importorskip("gensim.models")
    options = {"vector_size": 6, "min_count": 1, "workers": 1, "epochs": 1}
    plain = models.Word2Vec(topic_sentences(), **options)
    for given in (plain, plain.wv):
        assert_same(given_vectors(given), plain.wv)
    word = plain.wv.index_to_key[3]
    assert given_vectors(plain).get_vecattr(word, "count") == plain.wv.get_vecattr(word, "count")
    fast = models.FastText(topic_sentences(), bucket=50, **options)
    np.testing.assert_allclose(given_vectors(fast)["naïveté"], fast.wv["naïveté"], atol=1e-6)


def test_what_holds_no_vectors_is_refused(tmp_path):
    with pytest.raises(TypeError, match=r"pretrained must be .* not dict"):
        given_vectors({"a": [1.0]})
    with pytest.raises(ValueError, match="no words"):
        given_vectors(KeyedVectors(3))
    for untrained in (small(), small(topic_sentences()).build_vocab()):
        with pytest.raises(NotTrainedError):
            given_vectors(untrained)
    (path := tmp_path / "a.model").write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match="it is a pickle"):
        given_vectors(path)
    path.write_text("some prose, and no vectors\n")
    with pytest.raises(ValueError, match="line 1: expected a word"):
        given_vectors(path)
    with pytest.raises(FileNotFoundError):
        given_vectors("glove-wiki-gigaword-100")


def test_the_row_that_gensim_leaves_for_a_repeated_word_is_dropped(tmp_path):
    gensim = pytest.importorskip("gensim")
    (tmp_path / "a.vec").write_text("4 2\ncat 1 0\ncat 9 9\ndog 0 1\nowl 1 1\n")
    theirs = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "a.vec")
    assert None in theirs.index_to_key
    ours = given_vectors(theirs)
    assert ours.index_to_key == ["cat", "dog", "owl"]
    assert ours.vectors.tolist() == [[1, 0], [0, 1], [1, 1]]
    assert ours.get_vecattr("owl", "count") == theirs.get_vecattr("owl", "count")
