"""Histories that were filled up to one length are read as the histories themselves."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from w2rate import Word2Rate
from w2rate.errors import InputWarning
from w2rate.evaluation import leave_last_out
from w2rate.sequences.padding import unpadded
from w2rate.text.corpus import read_corpus

QUICK = {"mode": "forward", "vector_size": 7, "epochs": 4, "workers": 1}
ROWS = [list(range(first, first + length)) for first in range(10, 40) for length in (3, 4, 6)]


def padded(rows, filler, on_left=False):
    fills = ([filler] * (6 - len(row)) for row in rows)
    return [[*f, *row] if on_left else [*row, *f] for row, f in zip(rows, fills, strict=True)]


@pytest.mark.parametrize("on_left", [False, True])
@pytest.mark.parametrize("filler", [0, -1, 45, "<pad>", "[PAD]"])
def test_a_padded_corpus_is_read_as_the_plain_one(filler, on_left):
    found, plain = unpadded(read_corpus(padded([*ROWS, []], filler, on_left))), read_corpus(ROWS)
    assert (found.filler, found.words) == (filler, plain.words)
    assert (found.sentence_count, found.token_count) == (plain.sentence_count, plain.token_count)
    assert_array_equal(found.ids, plain.ids)
    assert_array_equal(found.counts, plain.counts)


@pytest.mark.parametrize(
    "rows",
    [
        [[(first + step) % 30 for step in range(4)] for first in range(30)],
        [*padded(ROWS, 0), [10, 0, 11, 12, 13, 14]],
        [*padded(ROWS, 0), [10, 0, 0]],
        [[first, first + 1, 0, 0] for first in range(1, 40)],
        [*(row for row in ROWS if len(row) == 6), [10, 11, 12, 13, 0, 0]],
        padded(ROWS, "churned"),
        [],
    ],
    ids=["a ring", "also inside", "ragged", "always two", "once", "a state", "empty"],
)
def test_a_real_item_is_left_alone(rows):
    corpus = read_corpus(rows)
    with warnings.catch_warnings(action="error"):
        assert unpadded(corpus) is corpus


def test_among_few_kinds_a_number_may_be_a_final_state_and_is_named():
    rows = [[3, 2, 1], [2, 1], [3, 3, 2, 2, 1, 1]] * 5
    with pytest.warns(InputWarning, match="0 fills .* If it is only padding"):
        assert 0 in unpadded(read_corpus(padded(rows, 0))).words
    assert -1 not in unpadded(read_corpus(padded(rows, -1))).words


@pytest.mark.filterwarnings("ignore:.*the start of a longer one")
def test_leave_last_out_hides_the_last_real_event():
    assert leave_last_out(np.array(padded(ROWS, 0)), **QUICK) == leave_last_out(ROWS, **QUICK)


@pytest.mark.parametrize("on_left", [False, True])
def test_queries_skip_the_filler_and_keep_their_places(tmp_path, on_left):
    Word2Rate(np.array(padded(ROWS, 0, on_left)), **QUICK).train().save(tmp_path / "m")
    model, plain = Word2Rate.load(tmp_path / "m"), Word2Rate(ROWS, **QUICK).train()
    rows = np.array(padded(ROWS[:3], 0, on_left))
    for asked in (rows, rows.tolist(), [" ".join(map(str, row)) for row in rows]):
        assert model.predict_next(asked, 99) == plain.predict_next(ROWS[:3], 99)
        assert_array_equal(model.embed(asked, "mean"), plain.embed(ROWS[:3], "mean"))
        assert_array_equal(model.score(asked), plain.score(ROWS[:3]))
        assert model.loss(asked) == plain.loss(ROWS[:3])
    is_real, surprises = np.append(rows[0] != 0, True), model.surprise(rows[0])
    assert_array_equal(surprises[is_real], plain.surprise(ROWS[0]))
    assert not surprises[~is_real].any()
    assert_array_equal(model.embed_tokens(rows[0])[is_real[:-1]], plain.embed_tokens(ROWS[0]))
    assert_array_equal(model.distribution(rows[0]), plain.distribution(ROWS[0]))
    assert model.compact().predict_next(rows) == plain.compact().predict_next(ROWS[:3])


def test_a_filler_and_an_item_each_stay_what_they_were_until_fit():
    model = Word2Rate(padded(ROWS, 0), **QUICK).train()
    assert 0 not in model.train([[10, 99, 0]]).vocabulary and 99 in model.vocabulary
    assert 0 in model.fit([[10, 0, 11]] * 9).vocabulary
    assert model.train(padded(ROWS, 0)).predict_next([20, 21, 0, 0])[0][0] == 0
