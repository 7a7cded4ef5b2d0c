"""A word's forms fill in what its contexts leave uncertain, and words that look alike do not."""

import itertools
import random
from collections import defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import small

from w2rate import Word2Rate
from w2rate.vectors.neighbours import unit
from w2rate.words.inflections import candidates, forms, shrinkage

STEMS = ["".join(letters) for letters in itertools.product("bdg", "aeiou", "lmnr", "kt")]
SIZE = 200


def shared(words, vectors, counts=None, share=0.6):
    vectors = np.array(vectors, np.float32)
    counts = np.full(len(words), 10) if counts is None else np.array(counts)
    forms.draw_forms_together(vectors, words, counts, share, 2)
    return vectors


def moved(words, vectors, counts=None):
    """The angle that each word turns through."""
    before, after = unit(np.array(vectors, float)), unit(shared(words, vectors, counts))
    return dict(zip(words, np.linalg.norm(after - before, axis=1).round(4), strict=True))


def language(endings, correlation=0.8, stems=STEMS):
    """Each word's direction. The forms of a stem have about this cosine."""
    draw = np.random.default_rng(0)
    return {
        stem + ending: correlation**0.5 * own + (1 - correlation) ** 0.5 * other
        for stem, own in zip(stems, unit(draw.normal(size=(len(stems), SIZE))), strict=True)
        for ending, other in zip(endings, unit(draw.normal(size=(len(endings), SIZE))), strict=True)
    }


def by_the_rule(words, vectors, counts, share):
    """docs/maths.md in plain loops, for a vocabulary with few words to a stem."""
    u, patterns, links = unit(vectors), defaultdict(list), defaultdict(dict)
    signal = 1 - np.minimum(share * (counts / 10) ** -0.125, 0.9)
    for a, b in itertools.combinations(sorted(range(len(words)), key=words.__getitem__), 2):
        stem = sum(words[a][:n] == words[b][:n] for n in range(1, len(words[a]) + 1))
        if stem >= 3 and max(len(words[a]), len(words[b])) - stem <= 4:
            patterns[words[a][stem:], words[b][stem:]].append((a, b))
    for pairs in (pairs for pairs in patterns.values() if len(pairs) >= 10):
        usual = np.mean([u[a] @ u[b] for (a, _), (_, b) in itertools.permutations(pairs, 2)])
        shown = np.array([(u[a] @ u[b] - usual) / (1 - usual) for a, b in pairs])
        attested = np.array([(signal[a] * signal[b]) ** 0.5 for a, b in pairs])
        (slope,), (squares,), *_ = np.linalg.lstsq(attested[:, None], shown, rcond=None)
        slope -= 3 * (squares / (len(pairs) - 1) / (attested @ attested)) ** 0.5
        for (a, b), link in zip(pairs, np.minimum(min(slope, 0.9) * attested, shown), strict=True):
            if link > 0.05:
                links[a][b] = links[b][a] = link
    turned = u.copy()
    for word, own in links.items():
        c = np.array(list(own.values()))
        weights = c / (1 - c) / (1 + (c / (1 - c)).sum())
        explained, predicted = min(weights @ c, 0.81 * signal[word]), weights @ u[list(own)]
        turned[word] += (1 - signal[word]) / (1 - explained) * (predicted - u[word])
    return unit(turned) * np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("block", [7, 8192])
@pytest.mark.parametrize(("seed", "share"), [(0, 0.6), (1, 0.2), (2, 1)])
def test_the_result_follows_the_rule_in_any_order_and_blocks(monkeypatch, seed, share, block):
    for module in (candidates, forms, shrinkage):
        monkeypatch.setattr(module, "_BLOCK", block)
    draw, known = (
        np.random.default_rng(seed),
        language(["", "s", "ed", "ing", "ами", "𐐨", "ations"]),
    )
    words = random.Random(seed).sample(list(known), 400)
    vectors = np.array([known[word] for word in words]) + 0.07 * draw.normal(size=(400, SIZE))
    counts = draw.integers(1, 1000, 400)
    found = shared(words, vectors, counts, share)
    assert_allclose(found, by_the_rule(words, vectors, counts, share), atol=1e-5)
    assert abs(found - vectors).max() > 0.03


def test_the_result_is_nearer_the_truth_and_the_noisier_word_moves_further():
    known, draw = language(["", "s", "ed"]), np.random.default_rng(1)
    truth, counts = np.array(list(known.values())), np.tile([10_000, 100, 5], len(STEMS))
    noise = 0.6 * (counts[:, None] / 10) ** -0.125
    seen = (1 - noise) ** 0.5 * truth + noise**0.5 * unit(draw.normal(size=truth.shape))
    before, after = ((unit(v) * truth).sum(axis=1) for v in (seen, shared(known, seen, counts)))
    gains = (after - before).reshape(-1, 3).mean(axis=0)
    turns = np.reshape(list(moved(known, seen, counts).values()), (-1, 3)).mean(axis=0)
    assert 0 < gains[0] < gains[1] < gains[2] and gains[2] > 0.1
    assert turns[0] < turns[1] < turns[2]


@pytest.mark.parametrize(
    ("pair", "cosine", "moves"),
    [
        (["cat", "cats"], 0.7, True),
        (["cats", "cattle"], 0.7, False),  # no other pair has these endings
        (["new", "news"], 0, False),  # used in different ways
        (["a380", "a380s"], 0.7, False),
        (["it", "its"], 0.7, False),
        (["x" * 40, "x" * 40 + "s"], 0.7, False),
    ],
)
def test_only_regular_forms_that_are_used_alike_move(pair, cosine, moves):
    known, axes = language(["", "s"]), np.eye(SIZE)
    known |= {pair[0]: axes[0], pair[1]: cosine * axes[0] + (1 - cosine**2) ** 0.5 * axes[1]}
    turns = moved(known, list(known.values()))
    assert [turns[word] > 0 for word in pair] == [moves, moves]


def test_words_that_are_alike_only_through_their_endings_stay_apart():
    """Every word in "ful" is as near to every word in "less" as to its own."""
    known = language(["ful", "less"], correlation=0)
    vectors = np.array(list(known.values())) + np.eye(SIZE)[0]
    assert unit(vectors)[0] @ unit(vectors)[1] > 0.3
    assert not any(moved(known, vectors).values())


def test_a_pair_that_is_near_by_accident_needs_its_pattern_s_support():
    known = language(["", "s"])
    known |= {stem + "le": -row[::-1] for stem in STEMS for row in [known[stem]]}
    known["balkle"] = known["balk"] + known["balkle"]
    turns = moved(known, list(known.values()))
    assert turns["balks"] > 0.1 and turns["balkle"] == 0


def test_random_strings_that_share_their_first_letters_are_left_alone():
    words = ["".join(letters) for letters in itertools.product("ACGT", repeat=6)]
    vectors = np.random.default_rng(0).normal(size=(len(words), 100))
    assert not any(moved(words, vectors).values())


def test_forms_with_the_same_contexts_do_not_become_one_word():
    known = language(["", "s"], correlation=0.95)
    after = unit(shared(known, list(known.values()), np.full(len(known), 1000)))
    assert 0.96 < after[0] @ after[1] < 0.9995


def test_a_stem_s_commonest_words_are_found_among_many():
    crowd = ["cat" + "".join(letters) for letters in itertools.product("abcdefgh", repeat=2)]
    known = language(["", "s"], stems=[*STEMS, "cat"])
    known |= dict.fromkeys(crowd, known["cats"])
    turns = moved(known, list(known.values()), [1 if word in crowd else 9 for word in known])
    assert [word for word in [*crowd, "cat", "cats"] if turns[word]] == ["cat", "cats"]


@pytest.mark.parametrize(
    "words",
    [["a"], ["walk"], ["1", "2"], [100, 1000], ["abc", "abc\0", "ab\ud800"], list(language("xy"))],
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
    model.form_share = 0.3
    assert_array_equal(model.wv["balk"], 1)
