"""Families, function words and counting."""

import random
from collections import Counter

import numpy as np
import pytest
from collection import PLURALS, keys_of, topics, trained
from numpy.testing import assert_allclose, assert_array_equal

from w2rate.documents.encoder import counting
from w2rate.documents.encoder.families import PUNCTUATION, Families, Rules, common_endings
from w2rate.documents.encoder.recipe import LONGEST_PASSAGE
from w2rate.text._text import END


def families_of(words):
    families = Families.of(words, Rules(common_endings(words), folds=True))
    return dict(zip(words, families.of_word.tolist(), strict=True))


def test_forms_share_a_family_and_codes_never_do():
    stems = ["migrat", "regulat", "calculat", "vibrat", "translat"]
    verbs = [stem + ending for stem in stems for ending in ("e", "ion")]
    others = ["horsey", "ab12345678", "ab12345679", "a", "as", "—", "+", 7, "regulatrix"]
    family = families_of([*" ".join(PLURALS).split(), *verbs, *others])
    assert family["cats"] == family["cat"] != family["dogs"]
    assert family["regulate"] == family["regulation"] != family["regulatrix"]
    assert family["horsey"] != family["horse"]  # one use does not make an ending
    assert family["ab12345678"] != family["ab12345679"] and family["a"] != family["as"]
    assert family["—"] == PUNCTUATION and min(family["+"], family[7]) >= 0


def test_words_share_a_vector_only_if_their_accents_are_optional():
    family = families_of(["cafe", "café", "Café", "má", "mà", "mã", "c", "c#", "can", "can't"])
    assert family["cafe"] == family["café"] == family["Café"] and len(set(family.values())) == 8


def test_endings_are_learned_in_any_language():
    stems = ["город", "завод", "билет", "вагон", "закон", "народ"]
    found = common_endings([stem + end for stem in stems for end in ("", "ами", "у")])
    assert found[:3] == [("у", "", 3), ("ами", "", 3), ("у", "ами", 5)]


@pytest.mark.filterwarnings("error")
def test_an_unseen_form_is_read_as_its_family():
    model = trained([*PLURALS, "one zebra", "two okapis", "gene regulation"])
    assert_array_equal(model.embed("zebras okapi"), model.embed("zebra okapis"))
    for key, query in enumerate(["zebras", "okapi", "regulated"], 16):
        assert keys_of(model.search(query, by="words")) == [key]


def test_stems_can_be_turned_off():
    model = trained([*PLURALS, "one zebra"], stems=False)
    assert model.similarity("cat", "cats") < 0.99
    with pytest.warns(UserWarning, match="nothing was found"):
        assert model.search("zebras") == []


def importance_of(model, word):
    state = model._state
    return state.weights.importance[state.families.of_word[state.vocabulary.index[word]]]


def questions(ending=""):
    """ "with" and "excel" are equally common."""
    draw = random.Random(0)
    forms = ["with name{} name{}", "name{} name{} excel", *["name{} name{}"] * 3]
    return [draw.choice(forms).format(*draw.sample(range(500), 2)) + ending for _ in range(1000)]


def test_a_function_word_is_muted_and_a_topic_word_as_common_is_not():
    model, plain = trained(questions()), trained(questions(), mute_function_words=False)
    assert importance_of(model, "with") < 0.1 * importance_of(plain, "with")
    assert importance_of(model, "excel") == importance_of(plain, "excel")


def test_a_signature_on_every_text_mutes_nothing():
    model, plain = (trained(questions(" thanks"), mute_function_words=on) for on in (True, False))
    assert_array_equal(model._state.weights.importance, plain._state.weights.importance)


@pytest.mark.parametrize("block", [1, 7, 1 << 18])
def test_counts_do_not_depend_on_the_blocks(block, monkeypatch):
    monkeypatch.setattr(counting, "_BLOCK", block)
    draw = random.Random(block)
    documents = [draw.choices(range(6), k=draw.choice([0, 1, 3, 20])) for _ in range(40)]
    ids = np.array([id for words in documents for id in [*words, END]], np.int32)
    columns = np.array([0, 1, 1, PUNCTUATION, 2, PUNCTUATION - 1], np.int32)
    expected = [[list(columns[words]).count(column) for column in range(3)] for words in documents]
    assert counting.count_rows(ids, columns, 3).toarray().tolist() == expected
    last = Counter(
        columns[word]
        for words in documents
        for word, after in zip(words, [*words[1:], 3], strict=False)
        if after == 3
    )
    words = np.array([0, 1, 2, 3, 4, -1])
    found = counting.map_runs(lambda *run: counting.closers(*run, columns[:5]), ids, words, 2)
    found = np.concatenate(found)
    assert Counter(columns[found]) == {column: last[column] for column in range(3)}


def test_a_long_document_is_trained_on_in_equal_passages_and_whole():
    lengths = [0, LONGEST_PASSAGE, 0, 2 * LONGEST_PASSAGE + 2]
    ids = np.array([id for length in lengths for id in [0] * length + [END]], np.int32)
    passages = counting.count_rows(ids, np.zeros(1, np.int32), 1, passages=True)
    assert passages.toarray().ravel().tolist() == [LONGEST_PASSAGE, 342, 342, 342]
    books = [text + " zebra" * row for row, text in enumerate(topics(2, 20_000))]
    model = trained(books)
    assert model.history[0].words == 40_001 and keys_of(model.search("zebra", by="words")) == [1]
    assert_allclose(model.embed(books), model.dv.vectors, atol=1e-5)
