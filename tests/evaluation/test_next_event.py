import subprocess
import sys

import numpy as np
import pytest

from w2rate import Word2Rate
from w2rate.errors import InputWarning
from w2rate.evaluation import leave_last_out, next_event

QUICK = {"vector_size": 16, "workers": 1, "epochs": 10}


def walks(count=300):
    """Each item is followed by the next but two, round a ring of 50."""
    starts = np.random.default_rng(0).integers(50, size=(count, 1))
    return np.column_stack([100 + np.arange(count), (starts + 3 * np.arange(5)) % 50]).tolist()


def test_a_plain_rule_is_found_by_the_model_and_the_counts_but_not_by_popularity():
    result = leave_last_out(walks(), topn=1, exclude_seen=True, **QUICK)
    assert result.ndcg["model"] > 0.95 and result.ndcg["transitions"] == 1
    assert result.ndcg["popularity"] < 0.1 and result.hit_rate == result.ndcg
    assert (result.test_size, result.new, result.repeated) == (300, 0, 0)
    assert "no split by date" in str(result)
    assert str(result).splitlines()[2].split() == ["transitions", "1.0000", "1.0000"]


def test_the_model_sees_no_last_event_and_its_ranks_are_its_own(monkeypatch):
    rows, train, trained = np.random.default_rng(0).integers(20, size=(80, 6)), Word2Rate.train, []

    def spy(model, sentences):
        trained.extend([model, list(sentences)])
        return train(model, trained[1])

    monkeypatch.setattr(Word2Rate, "train", spy)
    result = leave_last_out([*rows, [7]], topn=5, **QUICK)
    model, seen = trained
    assert seen == [*rows[:, :-1].tolist(), [7]]
    guesses = [[item for item, _ in found] for found in model.predict_next(rows[:, :-1], topn=5)]
    hits = [
        1 / np.log2(2 + items.index(last))
        for items, last in zip(guesses, rows[:, -1], strict=True)
        if last in items
    ]
    assert hits and result.ndcg["model"] == pytest.approx(sum(hits) / 80)
    assert result.hit_rate["model"] == len(hits) / 80
    assert result.repeated == np.mean([row[-1] in row[:-1] for row in rows])


def test_items_that_are_only_ever_last_are_missed_by_all():
    result = leave_last_out([[*row, -row[0]] for row in walks(30)], topn=1000, **QUICK)
    assert result.new == 1 and set(result.hit_rate.values()) == {0}


def test_a_file_and_a_generator_give_what_a_list_gives(tmp_path):
    rows = [list(map(str, row)) for row in walks(60)]
    (path := tmp_path / "rows.txt").write_text("".join(" ".join(row) + "\n" for row in rows))
    listed, *others = (leave_last_out(s, max_tests=25, **QUICK) for s in (rows, iter(rows), path))
    assert others == [listed, listed] and listed.test_size == 25


def test_the_scores_that_tests_cost_grow_no_faster_than_the_events(monkeypatch):
    monkeypatch.setattr(next_event, "SCORES_AN_EVENT", 5)
    for count in (40, 400):
        rows = np.arange(3 * count).reshape(-1, 3).repeat(2, axis=0)
        assert leave_last_out(rows, **QUICK | {"epochs": 1}).test_size == 10
    for most, tested in ((30, 30), (None, 800)):
        assert leave_last_out(rows, max_tests=most, **QUICK | {"epochs": 1}).test_size == tested


def test_growing_copies_of_one_history_are_noticed():
    rows = [row[:end] for row in walks(30) for end in (4, 5, 6)]
    with pytest.warns(InputWarning, match="67% of the sequences are the start of a longer one"):
        leave_last_out(rows, **QUICK)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (Word2Rate(), {}, "trains its own model"),
        (walks(5), {"model": Word2Rate()}, "trains its own model"),
        (walks(5), {"pretrained": "vectors.w2r"}, "trains its own model"),
        (walks(5), {"corpus_file": "all.txt"}, "corpus_file is none"),
        (walks(5), {"topn": 0}, "topn must be at least 1"),
        ([], {}, "none of the 0 sequences has 3 events"),
        ([[1, 2], [3]], {}, "none of the 2 sequences has 3 events"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        leave_last_out(rows, **options)


def test_it_needs_no_scikit_learn():
    code = (
        "import sys; sys.modules['sklearn'] = None; from w2rate.evaluation import leave_last_out;"
        "print(leave_last_out(['a b c a'] * 9, epochs=1).test_size)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout == b"9\n"
