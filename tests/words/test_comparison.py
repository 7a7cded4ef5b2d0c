"""`compare` finds planted changes of meaning, and little else."""

import functools
import json
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from w2rate import KeyedVectors, NotTrainedError, Word2Rate, compare
from w2rate.cli import main

TOPICS = [[f"t{topic}w{word}" for word in range(10)] for topic in range(12)]
SWAPS = {"t0w0": "t1w0", "t1w0": "t0w0", "t2w9": "t3w9", "t3w9": "t2w9"}


def text(seed, swapped=False):
    draw = random.Random(seed)
    lines = (draw.choices(draw.choice(TOPICS), range(12, 2, -1), k=8) for _ in range(1500))
    return [[SWAPS.get(word, word) if swapped else word for word in line] for line in lines]


@functools.cache
def trained(seed, swapped=False, **settings):
    common = {"vector_size": 24, "workers": 1, "seed": seed}
    return Word2Rate(text(seed, swapped), **common | settings).train()


def keyed(rows, counts=None, words=None):
    wv = KeyedVectors(rows.shape[1])
    extras = None if counts is None else {"count": counts}
    wv.add_vectors(words or [f"w{row}" for row in range(len(rows))], rows, extras=extras)
    return wv


def noisy_spaces(moved=(), words=3000, own_columns=0):
    """Two rotated views of one space, whose rare words are far noisier than its common ones."""
    draw = np.random.default_rng(0)
    counts = 100_000 // np.arange(1, words + 1)
    truth = draw.normal(size=(words, 30))
    spaces = []
    for side in range(2):
        rows = truth + draw.normal(size=truth.shape) * 2 * counts[:, None] ** -0.25
        rows[list(moved)] += side * 1.3 * draw.normal(size=(len(moved), 30))
        rows = np.hstack([rows, 2 * draw.normal(size=(words, own_columns))])
        spaces.append(keyed(rows @ ortho_group.rvs(rows.shape[1], random_state=side), counts))
    return spaces


def top(comparison, count):
    return {word for word, _ in comparison.moved(count)}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sg": 1},
        {"hs": 1},
        {"mode": "fop"},
        {"min_n": 5, "bucket": 999},
    ],
    ids=str,
)
def test_swapped_words_come_first_and_beyond_chance(settings):
    found = compare(trained(1, **settings), trained(2, True, **settings))
    scores = [score for _, score in found.moved(5)]
    assert top(found, 4) == SWAPS.keys()
    assert scores == sorted(scores, reverse=True)
    assert scores[0 if "hs" in settings else 3] > 0  # hs is noisier


def test_two_samples_of_one_language_show_nothing():
    assert compare(trained(1), trained(2)).moved(1)[0][1] < 1
    assert compare(*noisy_spaces()).moved(1)[0][1] < 0
    assert compare(trained(1), trained(1)).moved(1)[0][1] < -3


def test_a_common_word_that_moved_outranks_rare_words_that_are_only_noisy():
    found = compare(*noisy_spaces(moved=range(5, 100, 10)))
    assert len(top(found, 10) & {f"w{row}" for row in range(5, 100, 10)}) >= 8
    distances = 1 - (found.before.get_normed_vectors() * found.after.get_normed_vectors()).sum(1)
    assert (np.argsort(-distances)[:10] < 100).sum() < 5  # as a rotation alone would rank them


def test_directions_that_only_one_model_has_are_not_movement():
    found = compare(*noisy_spaces(moved=range(5, 100, 10), own_columns=30))
    assert len(top(found, 10) & {f"w{row}" for row in range(5, 100, 10)}) >= 6


def test_after_is_rotated_into_the_space_of_before_with_all_its_words():
    rows = np.random.default_rng(0).normal(size=(60, 8))
    turned = keyed(
        (rows @ ortho_group.rvs(8, random_state=0))[::-1][:50], None, [*range(59, 9, -1)]
    )
    found = compare(keyed(rows[:50], None, [*range(50)]), turned)
    assert sorted(found.words) == [*range(10, 50)]
    assert_allclose(found.after[[*range(10, 60)]], rows[10:], atol=1e-4)
    for word, side in ((0, "after"), (59, "before")):
        for question in (found.score, found.neighbours):
            with pytest.raises(KeyError, match=f"not in the model {side}"):
                question(word)


def test_a_word_s_neighbours_are_each_model_s_own():
    found = compare(trained(1), trained(2, True))
    before, after = found.neighbours("t0w0", 3)
    assert {word[:2] for word, _ in before} == {"t0"} and {word[:2] for word, _ in after} == {"t1"}
    assert found.score("t0w0") == dict(found.moved(4))["t0w0"]
    assert found.moved(0) == [] and len(found.moved(1000)) == 120


def test_the_sides_may_be_of_any_kind_and_size_and_in_either_order(tmp_path):
    before, after = trained(1), trained(2, True, vector_size=16)
    before.save(tmp_path / "model")
    after.wv.save_word2vec_format(tmp_path / "plain.vec")
    for pair in (tmp_path / "model", tmp_path / "plain.vec"), (after.compact(), before.wv):
        found = compare(*pair)
        assert top(found, 4) == SWAPS.keys()
        assert found.after.vector_size == found.before.vector_size
    forth, back = compare(before, after), compare(after, before)
    assert_allclose(forth.score("t0w0"), back.score("t0w0"), rtol=0.2)


def test_later_training_does_not_reach_a_comparison():
    model = Word2Rate(text(1), vector_size=8, workers=1, epochs=2).train()
    found = compare(trained(1), model)
    neighbours = found.neighbours("t0w0")
    model.train(text(2, swapped=True))
    assert found.neighbours("t0w0") == neighbours


@pytest.mark.parametrize("value", [0, 1])
def test_vectors_that_say_nothing_move_nothing(value):
    same = keyed(np.full((30, 4), value, np.float32))
    assert compare(same, same).moved(1)[0][1] < 0


def test_what_cannot_be_compared_is_refused():
    with pytest.raises(TypeError, match=r"after must be a trained model.* not list"):
        compare(trained(1), text(1))
    with pytest.raises(NotTrainedError):
        compare(Word2Rate(text(1)), trained(1))
    with pytest.raises(ValueError, match=r"share 0 words.*'w0'.*same tokenizer"):
        compare(trained(1), noisy_spaces()[0])


def test_the_command_lists_what_moved(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trained(1).save("a")
    trained(2, True).save("b")
    assert not main(["compare", "a", "b", "-n", "4"])
    assert {line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]} == SWAPS.keys()
    assert not main(["compare", "a", "b", "--json", "t0w0", "--neighbours", "2"])
    record = json.loads(capsys.readouterr().out)
    assert record["score"] > 0 and [each["word"][:2] for each in record["after"]] == ["t1"] * 2
    assert not main(["compare", "a", "a"]) and "none of the 120" in capsys.readouterr().err
    assert main(["compare", "a", "b", "zebra"]) and "'zebra' is not in" in capsys.readouterr().err
