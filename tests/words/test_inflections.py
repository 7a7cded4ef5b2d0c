"""The forms of a word are drawn together, and words that only look alike are not."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import small

from w2rate import Word2Rate
from w2rate.vectors.neighbours import unit
from w2rate.words import inflections

STEMS = ["".join(letters) for letters in itertools.product("bdg", "aeiou", "lmnr", "kt")]


def shared(words, vectors, counts=None, share=0.5, least_evidence=0.6):
    vectors = np.array(vectors, np.float32)
    counts = np.ones(len(words), np.int64) if counts is None else np.array(counts)
    inflections.draw_forms_together(vectors, words, counts, share, least_evidence, 2)
    return vectors


def by_the_rule(words, vectors, counts, share, least_evidence):
    """The rule in plain loops, for a vocabulary with few words to a stem."""
    directions, near, candidates = unit(vectors), [], Counter()
    for a, b in itertools.combinations(sorted(range(len(words)), key=words.__getitem__), 2):
        stem = sum(words[a][:n] == words[b][:n] for n in range(1, len(words[a]) + 1))
        endings = words[a][stem:], words[b][stem:]
        alike = (
            stem >= inflections.SHORTEST_STEM
            and max(map(len, endings)) <= inflections.LONGEST_ENDING
        )
        candidates[endings] += alike
        if alike and directions[a] @ directions[b] > inflections.LEAST_COSINE:
            near.append((a, b, endings))
    uses = Counter(endings for _, _, endings in near)
    near = [pair for pair in near if uses[pair[2]] >= inflections.FEWEST_PAIRS]
    steps = unit(np.array([directions[b] - directions[a] for a, b, _ in near]))
    evidence = []
    for k, (a, b, endings) in enumerate(near):
        others = sum(steps[j] for j, pair in enumerate(near) if j != k and pair[2] == endings)
        agreement = steps[k] @ others / np.linalg.norm(others)
        reliability = uses[endings] / candidates[endings]
        evidence.append(reliability * (directions[a] @ directions[b] + agreement))
    least = least_evidence * np.median(evidence) if least_evidence else -np.inf
    pulls, totals = np.zeros(vectors.shape), np.zeros((len(words), 1))
    for (a, b, _), own in zip(near, evidence, strict=True):
        for word, form in [(a, b), (b, a)] * bool(own > least):
            weight = min(counts[form] / counts[word], 1) ** 0.5
            pulls[word] += weight * directions[form]
            totals[word] += weight
    turned = unit(directions + share * pulls / np.maximum(totals, 1))
    return turned * np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("block", [7, 8192])
@pytest.mark.parametrize(("seed", "least"), [(0, 0), (1, 0), (2, 0.5), (3, 0.5), (4, 1.2)])
def test_the_result_follows_the_rule_in_any_order_and_blocks(monkeypatch, seed, least, block):
    monkeypatch.setattr(inflections, "_BLOCK", block)
    draw, chance = np.random.default_rng(seed), random.Random(seed)
    endings = ["", "s", "ed", "ing", "ами", "𐐨", "ations"]
    words = chance.sample([stem + ending for stem in STEMS for ending in endings], 400)
    vectors, counts = draw.normal(size=(400, 6)), draw.integers(1, 100, 400)
    found = shared(words, vectors, counts, 0.5, least)
    assert_allclose(found, by_the_rule(words, vectors, counts, 0.5, least), atol=1e-5)
    assert abs(found - vectors).max() > 0.1


@pytest.mark.parametrize(
    ("pair", "second_vector", "moves"),
    [
        (["cat", "cats"], [1, 1], True),
        (["cats", "cattle"], [1, 1], False),  # no other pair has these endings
        (["new", "news"], [0, 1], False),  # used in different ways
        (["a380", "a380s"], [1, 1], False),
        (["it", "its"], [1, 1], False),
        (["x" * 40, "x" * 40 + "s"], [1, 1], False),
    ],
)
def test_only_regular_forms_that_are_used_alike_move(pair, second_vector, moves):
    words = pair + [stem + ending for stem in STEMS for ending in ("", "s")]
    vectors = np.array([[1, 0], second_vector] + [[1, 0], [1, 1]] * len(STEMS))
    assert (not np.allclose(shared(words, vectors)[:2], vectors[:2])) == moves


def test_look_alikes_that_are_near_by_accident_stay_apart():
    """True forms differ by one step. A third of the "le" pairs are near, each in its own way, and
    so is "mann, manns", whose pattern is sound."""
    draw, words, vectors = np.random.default_rng(0), [], []
    plural = unit(draw.normal(size=(1, 200)))[0]
    for number, stem in enumerate([*STEMS, "mann"]):
        own, other, third = unit(draw.normal(size=(3, 200)))
        words += [stem, stem + "s", stem + "le"]
        vectors += [
            own,
            own + 0.8 * plural + other,
            third + 0.5 * (own - other) * (number % 3 == 1),
        ]
    vectors[-2] = 0.3 * own + other
    accidents = [*range(5, len(words), 9), len(words) - 2]

    def moved(least_evidence):
        return abs(shared(words, vectors, None, 0.5, least_evidence) - vectors).max(axis=1) > 1e-4

    assert moved(0)[accidents].all()
    assert not moved(0.6)[accidents].any()
    assert moved(0.6)[1:-3:3].all()


def test_a_stem_s_commonest_words_are_found_among_many():
    crowd = ["cat" + "".join(letters) for letters in itertools.product("abcdefgh", repeat=2)]
    words = [*crowd, "cat", "cats"] + [stem + ending for stem in STEMS for ending in ("", "s")]
    vectors = np.array([[1, 0], [1, 1]] * (len(words) // 2))
    counts = [1 if word in crowd else 9 for word in words]
    moved = abs(shared(words, vectors, counts) - vectors).max(axis=1) > 1e-3
    assert [word for word in [*crowd, "cat", "cats"] if moved[words.index(word)]] == ["cat", "cats"]


@pytest.mark.parametrize(
    "words", [["a"], ["walk"], ["1", "2"], [100, 1000], ["abc", "abc\0", "ab\ud800"]]
)
def test_odd_vocabularies_and_zero_vectors_pass_unchanged(words):
    for value in (0, 1):
        vectors = np.full((len(words), 3), value)
        assert_allclose(shared(words, vectors), vectors)


def inflected_text():
    chance = random.Random(0)
    return [
        [stem + chance.choice(["", "s"]) for stem in chance.sample(STEMS[topic : topic + 10], 5)]
        for topic in [*range(0, len(STEMS), 10)] * 40
    ]


def test_the_setting_changes_the_word_vectors_and_not_the_training():
    text = inflected_text()
    apart, together = (small(text, form_share=share).train() for share in (0, None))
    assert_array_equal(apart._state.weights.vectors, together._state.weights.vectors)
    gains = [together.wv.similarity(s, s + "s") - apart.wv.similarity(s, s + "s") for s in STEMS]
    assert np.mean(gains) > 0.01


def test_only_the_default_kind_of_mode_shares_unasked():
    assert Word2Rate().form_share > 0
    assert [Word2Rate(**given).form_share for given in ({"mode": "cbow"}, {"min_n": 3})] == [0, 0]
    with pytest.raises(ValueError, match="subwords already"):
        Word2Rate(min_n=3, form_share=0.5)
    with pytest.raises(ValueError, match=r"form_share must be .* at most 1"):
        Word2Rate(form_share=2)


def test_form_share_changes_on_a_trained_or_loaded_model_as_if_trained_with_it(tmp_path):
    apart, model = (small(inflected_text(), form_share=share).train() for share in (0, None))
    joined = model.wv.vectors.copy()
    model.save(tmp_path / "model")
    for each in (model, Word2Rate.load(tmp_path / "model", mmap="r")):
        each.form_share = 0
        assert_array_equal(each.wv.vectors, apart.wv.vectors)
        assert_array_equal(each.embed("balk balks"), apart.embed("balk balks"))
        each.form_share = 0.6
        assert_array_equal(each.wv.vectors, joined)
    assert not np.array_equal(joined, apart.wv.vectors)
    model.wv["balk"] = np.ones(model.vector_size)
    with pytest.warns(UserWarning, match="without the edits"):
        model.form_share = 0.3
