import copy
import pickle
import random

import numpy as np
import pytest

from w2rate.text._text import WordTable, spelling_hashes
from w2rate.text.tokens import Words
from w2rate.text.vocabulary import UNKNOWN, Vocabulary
from w2rate.util.threads import for_each


def build(counts, **limits):
    return Vocabulary.build(list(counts), list(counts.values()), **limits)


def rare(vocabulary):
    words = ["rare", "slow", "new", *"abcxy"]
    counts = vocabulary.rare_words.counts_of(spelling_hashes(words)).tolist()
    assert len(vocabulary.rare_words) == np.count_nonzero(counts)
    return {word: count for word, count in zip(words, counts, strict=True) if count}


@pytest.mark.parametrize("seed", range(3))
def test_ties_are_in_the_order_of_python_s_strings(seed):
    chance, pieces = random.Random(seed), ["a", "abcdefg", "\0", "-", "é", "\uffff", "𐐨", " "]
    words = {"".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(2000)}
    words = sorted(words) + chance.sample(range(-200, 200), 100) + [10**30, 10**30 + 1]
    chance.shuffle(words)
    counts = {word: chance.randint(1, 4) for word in words}
    expected = sorted((w for w in words if counts[w] > 1), key=lambda w: (-counts[w], str(w)))
    vocabulary = Vocabulary.build(words, list(counts.values()), min_count=2)
    assert vocabulary.words == expected
    assert vocabulary.counts.tolist() == [counts[word] for word in expected]


def test_build_sorts_by_count_then_word():
    counts = {"b": 5, "rare": 4, "top": 9, "a": 5}
    for ordered in (counts, dict(reversed(counts.items()))):
        vocabulary = build(ordered, min_count=5)
        assert vocabulary.index == {"top": 0, "a": 1, "b": 2}
        assert vocabulary.counts.tolist() == [9, 5, 5]
        assert rare(vocabulary) == {"rare": 4}


@pytest.mark.parametrize("limit", [1, 2, 3, 4, 5, 6, 7])
def test_max_final_vocab_means_what_it_does_in_gensim(limit):
    gensim = pytest.importorskip("gensim")
    counts = {"a": 9, "b": 7, "c": 7, "d": 3, "e": 2, "f": 1}
    peer = gensim.models.Word2Vec(min_count=2, max_final_vocab=limit)
    peer.build_vocab_from_freq(dict(counts))
    assert set(build(counts, min_count=2, max_final_vocab=limit).words) == set(peer.wv.index_to_key)


@pytest.mark.parametrize(
    ("counts", "limit", "message"),
    [
        ({"a": 3, "b": 1}, None, "4 tokens were seen, the top count is 3, and min_count=5. Lower"),
        ({}, None, "0 tokens.*used up"),
        ({"a": 6, "b": 6}, 1, "Raise max_final_vocab=1: 2 words"),
    ],
)
def test_an_empty_vocabulary_is_explained(counts, limit, message):
    with pytest.raises(ValueError, match=message):
        build(counts, min_count=5, max_final_vocab=limit)


def test_updates_keep_indices_and_add_up_rare_words():
    first = build({"a": 6, "b": 5, "slow": 3, "x": 1}, min_count=5)
    second = first.updated(["b", "slow", "new", "y"], [90, 3, 7, 2], min_count=5)
    assert second.words == ["a", "b", "new", "slow"]
    assert second.counts.tolist() == [6, 95, 7, 6]
    assert rare(second) == {"x": 1, "y": 2}
    assert (first.counts.tolist(), rare(first)) == ([6, 5], {"slow": 3, "x": 1})
    assert first.updated([], [], min_count=5).words == ["a", "b"]


@pytest.mark.parametrize(("limit", "words"), [(1, "ab"), (2, "ab"), (3, "abd"), (9, "abdc")])
def test_a_limit_never_evicts_old_words(limit, words):
    old = build({"a": 2, "b": 1}, min_count=1)
    assert old.updated(["c", "d"], [8, 9], min_count=1, max_final_vocab=limit).words == list(words)


def test_translation_tells_similar_words_apart():
    words = ["", " ", "\0", "a\0", "a\nb", "é", *("a" * n for n in range(1, 40))]
    words += ["a" * n + "b" + "a" * (length - n) for length in range(30) for n in range(length + 1)]
    vocabulary = Vocabulary(words, np.ones(len(words)))
    found = vocabulary.translation([*words, "a" * 40, "É"])
    assert found.dtype == np.int32
    assert found.tolist() == [*range(len(words)), UNKNOWN, UNKNOWN]


def test_encode_gives_one_entry_for_each_input():
    vocabulary = Vocabulary(["a", "b", "!", "a b"], [4, 3, 2, 1])
    sentences = ["", "A\nb!", [], ["a b", "C"], " ", "b"]
    ids, offsets = vocabulary.encode(sentences, "text")
    assert (ids.dtype, offsets.dtype) == (np.int32, np.int64)
    assert ids.tolist() == [0, 1, 2, 3, UNKNOWN, 1]
    assert offsets.tolist() == [0, 0, 3, 3, 5, 5, 6]
    assert [part.tolist() for part in vocabulary.encode([], "text")] == [[], [0]]


def test_encode_numbers_rows_from_first_row():
    with pytest.raises(TypeError, match="row 101 is None"):
        Vocabulary(["a"], [1]).encode(["a", None], "whitespace", first_row=100)


def test_encode_from_several_threads():
    words = [f"wörd{i}" for i in range(3000)]
    vocabulary = Vocabulary(words, np.ones(3000))

    def check(seed):
        wanted = random.Random(seed).choices(range(3000), k=20_000)
        text = " ".join(words[i].upper() for i in wanted)
        assert vocabulary.encode([text], "text")[0].tolist() == wanted

    for_each(check, range(8), 4)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
def test_copies_are_complete(clone):
    twin = clone(build({"a": 2, "b": 3, "c": 1}, min_count=2))
    assert (twin.words, twin.counts.tolist(), rare(twin)) == (["b", "a"], [3, 2], {})
    assert twin.translation(["a", "c"]).tolist() == [1, UNKNOWN]
    assert not twin.counts.flags.writeable


@pytest.mark.parametrize(
    ("words", "counts", "message"),
    [("aba", [1, 1, 1], "'a' more than once"), ("ab", [1], "one count"), ("a", [-1], "negative")],
)
def test_inconsistent_contents_are_refused(words, counts, message):
    with pytest.raises(ValueError, match=message):
        Vocabulary(list(words), counts)


def test_threads_rank_and_find_words_as_one_does(monkeypatch):
    monkeypatch.setattr("w2rate.text.tokens._BLOCK", 7)
    draw = np.random.default_rng(0)
    words, counts = (
        [f"{n:x}é" * (n % 5 + 1) for n in draw.permutation(500)],
        draw.zipf(1.2, 500) % 10**9,
    )
    held = Words(WordTable(words), workers=3)
    vocabulary = Vocabulary.build(held, counts, min_count=2)
    wanted = [word for count, word in sorted(zip(-counts, words, strict=True)) if count <= -2]
    assert vocabulary.words == wanted
    for each in (vocabulary, Vocabulary(wanted[::-1], np.ones(len(wanted)))):
        assert each.translation(held).tolist() == [each.index.get(it, UNKNOWN) for it in words]
