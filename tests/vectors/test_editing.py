"""Edits: what they leave alone, what follows them, and the record that a model keeps them by."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from w2rate import KeyedVectors
from w2rate.vectors.subwords import Subwords

SIZE = 8
WORDS = [f"w{number}" for number in range(60)]
UNSEEN = ["unseen", "other"]


def table(seed=0, ngrams=False, folding=None, words=WORDS):
    draw = np.random.default_rng(seed)
    rows, ngram_rows = (draw.normal(size=(n, SIZE)).astype(np.float32) for n in (len(words), 50))
    subwords = Subwords(2, 3, ngram_rows, rows.mean(0)) if ngrams else None
    counts = np.arange(len(words)) + 5
    return KeyedVectors._from_arrays(list(words), rows, counts, subwords, folding)


def rotation(seed=1):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(SIZE, SIZE)))[0]


@pytest.fixture(params=["itself", "file", "mapped", "pickle", "copy"])
def again(request, tmp_path):
    def through(wv):
        if request.param in ("file", "mapped"):
            wv.save(tmp_path / "wv")
            return KeyedVectors.load(tmp_path / "wv", "r" if request.param == "mapped" else None)
        ways = {"pickle": lambda: pickle.loads(pickle.dumps(wv)), "copy": lambda: copy.copy(wv)}
        return ways.get(request.param, lambda: wv)()

    return through


@pytest.mark.parametrize(
    "take", [lambda wv: wv["w1"], lambda wv: wv.get("w1"), lambda wv: wv.vectors]
)
@pytest.mark.parametrize("whole", [False, True])
def test_no_edit_changes_what_was_handed_out(take, whole):
    wv = table()
    for step in range(3):
        taken = take(wv)
        expected = taken.copy()
        if whole:
            wv.vectors = np.full((len(wv), SIZE), step)
        else:
            wv["w1"] = np.full(SIZE, step)
        assert_array_equal(taken, expected)
        assert wv["w1"][0] == wv.vectors[1, 0] == step


def test_a_loop_of_edits_copies_the_table_once():
    wv, places = table(), set()
    for row, word in enumerate(WORDS):
        vector = wv.vectors[row]
        wv[word] = 2 * vector
        places.add(wv.vectors.ctypes.data)
    assert len(places) == 1
    assert_array_equal(wv.vectors, 2 * table().vectors)


def test_a_word_added_while_the_matrix_is_held_is_in_the_next_one():
    wv = KeyedVectors(SIZE, count=4)
    held = wv.vectors
    wv["new"] = np.ones(SIZE)
    assert (len(held), len(wv.vectors)) == (0, 1)


@pytest.mark.parametrize("by_keys", [False, True])
def test_unseen_words_follow_each_linear_move(again, by_keys):
    wv = table(ngrams=True)
    expected = wv[UNSEEN]
    for matrix, shift in [(rotation(), 0), (3 * rotation(2), 1), (np.eye(SIZE), -2)]:
        if by_keys:
            wv[WORDS[10:]] = wv[WORDS[10:]] @ matrix + shift
        else:
            wv.vectors = wv.vectors @ matrix + shift
        wv, expected = again(wv), expected @ matrix + shift
        assert_allclose(wv[UNSEEN], expected, atol=1e-4)


def test_unseen_words_keep_their_directions_if_the_words_do():
    wv = table(ngrams=True)
    before = wv.get_vector("unseen", norm=True)
    wv["w1"] = np.ones(SIZE)
    wv.vectors = np.vstack([np.zeros(SIZE), wv.vectors[1:]])
    assert_array_equal(wv.get_vector("unseen", norm=True), before)
    wv.vectors = wv.get_normed_vectors()
    assert_allclose(wv.get_vector("unseen", norm=True), before, atol=1e-6)


def test_unseen_words_are_unknown_among_unrelated_vectors(again):
    wv = table(ngrams=True)
    wv.vectors = table(seed=5).vectors
    assert again(wv).get("unseen") is None


def edited():
    wv = table()
    wv["w7"] = np.ones(SIZE)
    wv.add_vectors(["w2", "new york"], np.full((2, SIZE), 2), {"count": [1, 9]})  # w2 stays
    wv.set_vecattr("w3", "tag", "noun")
    return wv


def test_assigned_keys_are_recorded(again):
    assert again(table())._assigned_keys() == []
    wv = again(edited())
    assert wv._assigned_keys() == ["w7", "new york"]
    wv["w0"] = np.ones(SIZE)
    assert wv._assigned_keys() == ["w0", "w7", "new york"]
    assert wv._compacted(np.arange(5), 8)._assigned_keys() == ["w0"]


@pytest.mark.parametrize("only_part", [False, True])
def test_a_new_table_takes_the_edits_and_nothing_else(again, only_part):
    source = edited()._edited_part() if only_part else edited()
    assert len(source) == (3 if only_part else 61)
    fresh = table(seed=3)
    fresh._take_edits(again(source))
    assert fresh._assigned_keys() == ["w7", "new york"]
    assert_array_equal(fresh[["w7", "new york"]], edited()[["w7", "new york"]])
    assert_array_equal(fresh[["w2", "w3"]], table(seed=3)[["w2", "w3"]])
    assert (fresh.get_vecattr("new york", "count"), fresh.get_vecattr("w3", "tag")) == (9, "noun")


def test_an_unedited_table_has_nothing_to_give():
    assert table()._edited_part() is None
    (fresh := table(seed=3))._take_edits(table())
    assert fresh._edits == 0


def test_a_lost_record_is_made_by_comparing():
    wv = edited()
    wv._assigned = None
    wv._mark_changed_from(table())
    assert wv._assigned_keys() == ["w7", "new york"]


def test_every_look_up_folds_a_missing_key(again):
    words = ["york", "new york", "cat", "Cat", "dog"]
    wv = again(table(ngrams=True, folding="text-2", words=words))
    wv.set_vecattr("YORK", "tag", "city")
    for given, found in [("York", "york"), ("New  York", "new york"), ("Cat", "Cat")]:
        assert given in wv and wv.get_index(given) == words.index(found)
        assert_array_equal(wv[given], wv.vectors[words.index(found)])
        for ask in (wv.most_similar, wv.most_similar_cosmul, lambda k: wv.most_similar_batch([k])):
            assert ask(given) == ask(found)
        assert wv.closer_than(given, "DOG") == wv.closer_than(found, "dog")
    assert wv.get_vecattr("york", "tag") == wv.get_vecattr("York", "tag") == "city"
    assert_array_equal(wv["Yorkshire"], wv["yorkshire"])
    assert "Yorkshire" not in wv and "York" not in wv.key_to_index


def test_assigning_changes_the_row_that_is_read_and_adding_is_exact():
    wv = table(folding="text-2", words=["york", "cat"])
    wv["York"], wv["Leeds"] = np.ones(SIZE), np.ones(SIZE)
    wv.add_vector("CAT", np.ones(SIZE))
    assert wv.index_to_key == ["york", "cat", "Leeds", "CAT"]
    assert wv._assigned_keys() == ["york", "Leeds", "CAT"]
    with pytest.raises(KeyError, match="'Hull' is not"):
        wv["Hull"]


def test_nothing_is_folded_unless_the_table_says_so(again):
    assert "W1" not in again(table())
