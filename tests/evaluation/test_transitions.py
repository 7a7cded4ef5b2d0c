"""The baselines of leave_last_out, against plain loops."""

import numpy as np
import pytest

from w2rate.evaluation import histories, transitions
from w2rate.evaluation.histories import MISSED, Histories, gains
from w2rate.evaluation.transitions import START, Transitions, climb, tuned_recipe
from w2rate.text.corpus import read_corpus


def histories_of(rows):
    return Histories.of(read_corpus(rows))


def random_rows(seed, kinds=25):
    random = np.random.default_rng(seed)
    return [(random.zipf(1.2, size) % kinds).tolist() for size in random.integers(1, 9, 40)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(histories, "BLOCK", 37)
    monkeypatch.setattr(transitions, "MAX_SCORES", 200)


def plain_scores(training, history, items, decay, shrink, damping, backward, reach):
    pairs, counts = np.zeros((len(items), len(items))), np.zeros(len(items))
    for row in training:
        for i, first in enumerate(map(items.index, row)):
            counts[first] += 1
            for distance, second in enumerate(row[i + 1 : i + 1 + reach], 1):
                pairs[first, items.index(second)] += 1 / distance
    pairs = pairs + backward * pairs.T
    chances = pairs / (pairs.sum(axis=1, keepdims=True) + shrink + 1e-30)
    votes = sum(decay**age * chances[items.index(item)] for age, item in enumerate(history[::-1]))
    return votes / np.maximum(counts, 1) ** damping, counts


@pytest.mark.parametrize("exclude_seen", [False, True])
@pytest.mark.parametrize(
    "recipe",
    [START, {"decay": 0, "shrink": 0, "damping": 0.35, "backward": 0, "reach": 1}, None],
)
@pytest.mark.parametrize("seed", range(3))
def test_ranks_equal_those_of_a_full_sort(seed, recipe, exclude_seen):
    rows = [*random_rows(seed), [1, 2, 99]]
    full = histories_of(rows)
    training, items = [row[:-1] or row for row in rows], list(full.words)
    expected = []
    for *history, answer in (row for row in rows if len(row) > 1):
        scores, counts = plain_scores(training, history, items, **(recipe or START))
        order = np.lexsort((-counts, -scores.round(9) * bool(recipe)))
        offered = [items[i] for i in order if counts[i]]
        offered = [item for item in offered if not (exclude_seen and item in history)]
        expected.append(offered.index(answer) if answer in offered else MISSED)
    counted, question = Transitions(full.without_last()), (*full.questions(), exclude_seen)
    found = counted.ranks(*question, recipe) if recipe else counted.popularity_ranks(*question)
    assert found.tolist() == expected
    assert expected[-1] == MISSED and len(set(expected)) > 5


def test_the_table_is_bounded_and_keeps_the_heavy_pairs(monkeypatch):
    monkeypatch.setattr(transitions, "MAX_PAIRS", 10)
    counted = Transitions(histories_of([[100, 101]] * 50 + random_rows(0)))
    table = counted._count(3)
    assert table.nnz == 10 and table[counted.numbers[0], counted.numbers[1]] == 50


def test_an_event_votes_for_its_heaviest_followers_only_and_at_their_whole_share(monkeypatch):
    rows = [[0, item] for item in range(1, 9) for _ in range(item)]
    counted = Transitions(histories_of(rows))
    whole, sums = counted._both_ways(1, 0)
    monkeypatch.setattr(transitions, "MAX_VOTES", 3)
    cut, cut_sums = Transitions(histories_of(rows))._both_ways(1, 0)
    assert whole.nnz == 8 and sorted(cut.data) == [6, 7, 8] and cut_sums[0] == sums[0] == 36


def test_tuning_improves_on_the_first_recipe():
    full = histories_of(random_rows(0) + random_rows(1))
    counted, recipe = Transitions(full.without_last()), tuned_recipe(full, 5, True, None)
    tuned, start = (
        gains(counted.ranks(*full.questions(), True, how), 5).mean() for how in (recipe, START)
    )
    assert tuned > start


def test_climbing_goes_round_a_corner_and_scores_nothing_twice():
    tried = []

    def score(at):
        tried.append((at["x"], at["y"]))
        return -abs(at["x"] - at["y"]) - 2 * abs(at["y"] - 5)

    assert climb(score, {"x": 1, "y": 1}, {"x": range(9), "y": range(9)}) == {"x": 5, "y": 5}
    assert len(tried) == len(set(tried))


def test_gains():
    assert gains(np.array([0, 2, 3, MISSED]), 3).tolist() == [1, 0.5, 0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_begin_others_and_rows_that_hold_an_item(seed):
    rows = random_rows(seed, kinds=3)
    full = histories_of(rows)
    begins = [any(len(b) > len(a) and b[: len(a)] == a for b in rows) for a in rows]
    assert full.begin_others().tolist() == begins and 0 < sum(begins) < len(rows)
    asked, answers = full.questions()
    assert asked.hold(answers).tolist() == [row[-1] in row[:-1] for row in rows if len(row) > 1]
