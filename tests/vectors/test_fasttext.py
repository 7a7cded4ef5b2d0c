"""fastText's .bin, against what the fasttext package answered: see data/fasttext/make.py."""

import gzip
import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

from w2rate import KeyedVectors
from w2rate.vectors.given import read_vectors

FOLDER = Path(__file__).parents[1] / "data" / "fasttext"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
NGRAMS = (FOLDER / "ngrams.bin").read_bytes()


def assert_as_fasttext(vectors, name):
    for word, vector in ANSWERS[name]["vectors"].items():
        np.testing.assert_allclose(vectors[word], vector, atol=1e-6, err_msg=word)


@pytest.mark.parametrize("name", ANSWERS)
def test_words_counts_and_vectors_are_those_of_fasttext(name):
    vectors = read_vectors(FOLDER / f"{name}.bin")
    assert vectors.index_to_key == ANSWERS[name]["words"]
    assert [vectors.get_vecattr(word, "count") for word in vectors] == ANSWERS[name]["counts"]
    assert_as_fasttext(vectors, name)
    assert (vectors.get("catdog") is not None) == (name == "ngrams")


def test_the_ngrams_survive_a_limit_packing_saving_and_pickling(tmp_path):
    (path := tmp_path / "a.bin.gz").write_bytes(gzip.compress(NGRAMS))
    vectors = KeyedVectors.load_fasttext_format(path)
    vectors.save(tmp_path / "a.w2r")
    assert_as_fasttext(KeyedVectors.load(tmp_path / "a.w2r"), "ngrams")
    assert_as_fasttext(pickle.loads(pickle.dumps(vectors)), "ngrams")
    few = KeyedVectors.load_fasttext_format(path, limit=3)
    np.testing.assert_array_equal(few.vectors, vectors.vectors[:3])
    np.testing.assert_array_equal(few["catdog"], vectors["catdog"])
    with pytest.raises(ValueError, match="not a fastText model"):
        KeyedVectors.load_fasttext_format(FOLDER / "answers.json")


def test_a_quantised_model_is_refused_by_name():
    with pytest.raises(ValueError, match=r"quantised fastText model.*\.bin or \.vec"):
        read_vectors(FOLDER / "quantised.ftz")


@pytest.mark.parametrize(
    "load",
    [
        read_vectors,
        KeyedVectors.load,
        KeyedVectors.load_fasttext_format,
        KeyedVectors.load_word2vec_format,
        lambda path: KeyedVectors.load_word2vec_format(path, binary=True),
    ],
)
def test_every_reader_names_the_format_with_no_magic_number(load, tmp_path):
    (path := tmp_path / "a.bin").write_bytes(NGRAMS[8:])
    with pytest.raises(ValueError, match=r"before mid-2017.*\.vec file.*load_facebook_vectors"):
        load(path)


def test_a_word_that_is_not_utf8_keeps_its_place(tmp_path):
    (path := tmp_path / "a.bin").write_bytes(NGRAMS.replace(b"sleeps\0", b"sl\xe9eps\0"))
    assert "sl\\xe9eps" in read_vectors(path)


def test_every_truncation_and_any_addition_is_refused(tmp_path):
    path = tmp_path / "a.bin"
    for data in [NGRAMS[:end] for end in range(4, len(NGRAMS), 17)] + [NGRAMS[:-1], NGRAMS + b"0"]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match="damaged fastText model"):
            read_vectors(path)


# The version, vector size, model, buckets, n-gram lengths, entries, words and labels.
@pytest.mark.parametrize("place", [4, 8, 36, 40, 44, 48, 64, 68, 72])
@pytest.mark.parametrize("value", [-(2**31), -1, 99, 2**31 - 1])
def test_a_wrong_header_is_refused(tmp_path, place, value):
    data = bytearray(NGRAMS)
    struct.pack_into("<i", data, place, value)
    (path := tmp_path / "a.bin").write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.bin (is a damaged|has fastText's format|claims)"):
        read_vectors(path)


def test_a_flipped_byte_gives_a_refusal_or_finite_vectors(tmp_path):
    path, refused = tmp_path / "a.bin", 0
    for place in range(4, 200):
        data = bytearray(NGRAMS)
        data[place] ^= 0xFF
        path.write_bytes(data)
        try:
            vectors = read_vectors(path)
        except ValueError as error:
            assert "a.bin" in str(error)
            refused += 1
        else:
            assert vectors.vectors.shape == (14, 4) and np.isfinite(vectors["catdog"]).all()
    assert refused > 40
