"""What a forward model answers, against its NumPy twin and against what users are promised."""

import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
import sequence_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from support import forward_parameters, small, topic_sentences

from w2rate import Word2Rate
from w2rate.errors import UnknownWordsWarning
from w2rate.files.tensor_file import write_file
from w2rate.sequences import predictor as predictor
from w2rate.sequences import queries
from w2rate.sequences.weights import BOUNDARY, FIRST_WORD, UNKNOWN

TEXT = [*topic_sentences(), ["the", "yak"], ["gnu", "cat", "cat"]]
ASKED = [["the", "cat", "dog"], [], ["zebra"], ["soup", "yak", "soup", "the", "rice"], TEXT[0] * 3]


@pytest.fixture(scope="module")
def trained():
    return small(TEXT, mode="forward", min_count=2, epochs=5).train()


@pytest.fixture
def model(trained):
    return trained.__copy__()


def rows_of(model, sequences):
    index = model.wv.key_to_index
    rows = [[index.get(token, -2) + FIRST_WORD for token in tokens] for tokens in sequences]
    return np.array([BOUNDARY, *(row for some in rows for row in [*some, BOUNDARY])])


def twin_chances(model, sequences):
    state, tokens = model._state, rows_of(model, sequences)
    parameters, constants = forward_parameters(state.weights), state.constants
    contexts = constants.scale * reference.states(parameters, tokens)[1:]
    shares = np.array(state.tuning.shares)
    return reference.mixed_chances(
        reference.logits(parameters, tokens, contexts, constants),
        reference.counted_chances(rows_of(model, TEXT), tokens, len(state.log_prior), constants),
        np.exp(state.log_prior),
        state.tuning.sharpness,
        shares * model.tuned["count_weight"] / shares.sum(),
    )


@pytest.mark.filterwarnings("ignore:the model knows no token")
@pytest.mark.parametrize("count_weight", [None, 0, 1])
def test_surprise_and_guesses_are_the_twins(model, each_kernel, count_weight, monkeypatch):
    monkeypatch.setattr(predictor, "MOST_POSITIONS", 3)
    monkeypatch.setattr(queries, "BATCH_SEQUENCES", 2)
    state = model._state
    state.tuning = type(state.tuning)(0.8, [0.1, 0.2, 0.3, 0.05], 0, None)
    state.constants = type(state.constants)(**vars(state.constants) | {"repeat_reach": 10})
    model.count_weight = count_weight
    chances, wanted = twin_chances(model, ASKED), rows_of(model, ASKED)[1:]
    assert_allclose(chances.sum(axis=1), 1)
    expected = -np.log(chances[np.arange(len(wanted)), wanted] / np.where(wanted == UNKNOWN, 3, 1))
    for _ in each_kernel():
        surprises = model.surprise(ASKED)
        assert [len(row) for row in surprises] == [len(row) + 1 for row in ASKED]
        assert_allclose(np.concatenate(surprises), expected, atol=1e-4)
        lasts = chances[wanted == BOUNDARY, FIRST_WORD:]
        for asked, guesses, row in zip(ASKED, model.predict_next(ASKED, 99), lasts, strict=True):
            if asked and not any(word in model.wv for word in asked):
                assert guesses == []
                continue
            words, found = zip(*guesses, strict=True)
            assert list(found) == sorted(found, reverse=True) and len(set(words)) == len(row)
            assert_allclose(found, row[[model.wv.key_to_index[w] for w in words]], rtol=1e-4)


def test_topn_and_exclude_seen_only_filter(model):
    history = ["the", "cat", "zebra", "dog"]
    (everything,) = model.predict_next([history], 99)
    for topn in (0, 1, 5, 17):
        assert model.predict_next([history], topn) == [everything[:topn]]
        unseen = [guess for guess in everything if guess[0] not in history]
        assert model.predict_next([history], topn, exclude_seen=True) == [unseen[:topn]]
    assert model.predict_next([model.wv.index_to_key], exclude_seen=True) == [[]]


def test_one_history_gives_one_answer(model):
    assert model.predict_next("the cat") == model.predict_next([["the", "cat"]])[0]
    assert model.predict("the cat") == model.predict_next("the cat")
    assert_array_equal(model.surprise("the cat"), model.surprise([["the", "cat"]])[0])
    assert model.predict_next([]) == model.surprise([]) == []
    assert model.predict_next("")[0][0] == "the"


def test_a_string_may_hold_names_with_spaces():
    rows = [["green tea", "honey", "ice cream cone", 7], ["green", "tea", "ice cream", "cone"]] * 9
    model = small(rows, mode="forward").train()
    for text, tokens in [
        ("green tea", ["green tea"]),
        (" green tea honey  ice cream cone 7", rows[0]),
        ("green\ttea\tice cream\tcone", rows[1]),
        ("tea green jam ice", ["tea", "green", "jam", "ice"]),
    ]:
        assert model.tokenize(text) == tokens
        assert_array_equal(model.surprise(text), model.surprise([tokens])[0])
        assert [model.predict_next(text)] == model.predict_next([tokens])
        assert_array_equal(model.embed([text]), model.embed([tokens]))


def test_integer_tokens_come_back_as_integers_and_their_type_is_checked():
    model = small([[1, 2, 3]] * 50, mode="forward", epochs=20).train()
    assert (
        model.predict_next(np.array([1, 2]), 1)[0][0]
        == model.predict([99, 1, 2], topn=1)[0][0]
        == 3
    )
    assert len(model.surprise([1, 99])) == 3
    with pytest.raises(TypeError, match="row 1"):
        model.predict_next([[1], ["1"]])


def test_an_unknown_token_costs_more_than_any_likely_one(model):
    known, unknown = model.surprise(["the cat dog", "the cat zebra"])
    assert unknown[2] > known[2] + 2


def test_loss_and_score_follow_from_surprise(model, monkeypatch):
    monkeypatch.setattr(queries, "BATCH_EVENTS", 4)
    surprises = model.surprise(ASKED)
    whole = [row for row in surprises if len(row) > 1]
    assert model.loss(ASKED) == pytest.approx(np.concatenate(whole).mean(), 1e-5)
    for tokens, row, score in zip(ASKED, surprises, model.score(ASKED), strict=True):
        rows = rows_of(model, [tokens])[1:]
        gains = (-row - model._state.log_prior[rows])[rows >= FIRST_WORD].sum()
        gains -= (rows == UNKNOWN).sum() * np.log1p(sum(map(len, TEXT)) - 2)  # two words are rare
        assert score == pytest.approx(gains / max(len(tokens), 1), abs=1e-5)


def test_unknown_tokens_score_below_any_order_of_known_ones(model):
    natural, backward, gibberish = model.score([TEXT[0], TEXT[0][::-1], ["qwv", "zzx", "kkj"]])
    assert natural > backward > gibberish


@pytest.mark.parametrize("exclude_seen", [False, True])
@pytest.mark.parametrize("reach", [1, 10, 1000])
@pytest.mark.parametrize("is_compact", [False, True])
def test_guesses_agree_with_surprise_however_far_repeats_reach(
    model, is_compact, reach, exclude_seen
):
    model = model.compact() if is_compact else model
    state = model._state
    near = dict.fromkeys(("near_reach", "near_history"), min(reach, 10))
    state.constants = replace(state.constants, repeat_reach=reach, **near)
    state.readout.predictor, words = state.new_predictor(state.counts), state.vocabulary.words
    history = ["soup", "zebra", "rice", *["the", "cat", "dog"] * 9, "soup"]
    for past in (history[:stop] for stop in (0, 1, 3, 4, 20, 21, 31)):
        (guesses,) = model.predict_next([past], 99, exclude_seen)
        assert {word for word, _ in guesses} == set(words) - set(past * exclude_seen)
        surprises = model.surprise([[*past, word] for word, _ in guesses])
        assert_allclose([p for _, p in guesses], [np.exp(-row[-2]) for row in surprises], 1e-4)


def test_a_history_with_no_known_token_is_named_even_among_others(model):
    with pytest.warns(UnknownWordsWarning, match="knows no token of a history.*such as 'the'"):
        guesses = model.predict_next([["the"], ["zebra", "okapi"], []])
    assert list(map(len, guesses)) == [10, 0, 10]
    with warnings.catch_warnings(action="error"):
        model.predict_next([["the", "zebra"], [], ["zebra", "cat"]])


def test_the_scan_is_the_papers_product_of_valid_rate_matrices(model):
    expected = model.distribution([])
    for word in ASKED[0]:
        rates = model.rate_matrix(word)
        blocks = np.kron(np.eye(9), np.ones((2, 2)))
        assert (rates[~np.eye(18, dtype=bool)] >= 0).all() and not rates[blocks == 0].any()
        assert_allclose(rates.sum(axis=0), 0, atol=1e-12)
        assert_allclose(model.transition_matrix(word).sum(axis=0), 1)
        expected = expected + rates @ expected
    assert_allclose(model.distribution(ASKED[0]), expected, atol=1e-6)
    assert expected.sum() == pytest.approx(1)
    assert_allclose(model.embed(ASKED[:1])[0], 9 * np.diff(expected)[::2], atol=1e-5)
    for state, (word,) in enumerate(model.state_words(1)):
        inflows = {other: model.rate_matrix(other)[state].sum() for other in model.wv.index_to_key}
        assert inflows[word] == pytest.approx(max(inflows.values()))


def test_embed_pools_the_states_of_embed_tokens(model):
    sequences = [*ASKED, TEXT[1] * 100]
    for tokens, row in zip(sequences, model.embed(sequences, ("final", "mean")), strict=True):
        states = model.embed_tokens(tokens)
        assert states.shape == (len(tokens), 9) and row.dtype == np.float32
        assert_allclose(row[9:], states.mean(axis=0) if tokens else 0, atol=1e-5)
        assert_array_equal(row[:9], states[-1] if tokens else model.embed(""))
    assert model.embed([]).shape == (0, 9) and model.score([]).shape == (0,)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.predict("the", ""), "leave `right` out"),
        (lambda model: model.embed("the", "blend"), "use 'final' or 'mean'"),
        (lambda model: model.predict_next("the", -1), "topn"),
        (lambda model: model.predict_next(["the", None]), "row 1"),
        (lambda model: model.rate_matrix("zebra"), "zebra"),
        (lambda model: small(TEXT).train().surprise("the"), "mode='forward'"),
    ],
)
def test_what_cannot_be_answered_says_why(model, ask, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        ask(model)


def test_memory_does_not_grow_with_histories_times_items(monkeypatch):
    monkeypatch.setattr(predictor, "MOST_LOGITS", 100_000)
    histories = np.arange(20_000).reshape(-1, 10)
    model = small(histories, mode="forward", vector_size=2, epochs=1, negative=8).train()
    model.predict_next([0])
    tracemalloc.start()
    guesses, surprises = model.predict_next(histories[:500], 1), model.surprise(histories[:50])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6 and type(guesses[0][0][0]) is int and len(surprises) == 50


def test_answers_follow_the_saved_constants(model, tmp_path):
    metadata, tensors = model._contents()
    text = [TEXT[0] * 3]
    for group, name, value in [
        ("constants", "scale", 2.0),
        ("constants", "near_shrink", 1.0),
        ("constants", "gram_discount", 0.1),
        ("tuning", "sharpness", 0.5),
        ("census", "ends", 9999),
    ]:
        changed = metadata | {group: metadata[group] | {name: value}}
        write_file(tmp_path / "m", "word2rate", changed, tensors)
        assert Word2Rate.load(tmp_path / "m").loss(text) != model.loss(text), name


@pytest.mark.parametrize(
    ("group", "damage"),
    [
        ("constants", {"repeat_reach": 0}),
        ("constants", {"near_history": 10**9}),
        ("constants", {"scale": None}),
        ("tuning", {"shares": [0.5, 0.5, 0.5, 0]}),
        ("tuning", {"shares": [0.1]}),
        ("tuning", {"sharpness": "high"}),
        ("tuning", None),
        ("census", {"unknown_kinds": 0}),
        ("tensors", {"chains": np.zeros((3, 2, 16), np.float32)}),
        ("tensors", {"row_events": np.ones(999, np.float32)}),
        ("tensors", {"sum_factors": np.zeros(3, np.float32)}),
        ("tensors", {"near.entries.weights": np.zeros(1, np.float32)}),
    ],
)
def test_a_damaged_file_is_refused(model, tmp_path, group, damage):
    metadata, tensors = model._contents()
    part = tensors if group == "tensors" else metadata[group]
    part.update(damage) if damage else part.clear()
    write_file(tmp_path / "m", "word2rate", metadata, tensors)
    with pytest.raises(ValueError, match="damaged"):
        Word2Rate.load(tmp_path / "m")


@pytest.mark.parametrize("name", ["near.entries.keys", "pairs.entries.keys", "pairs.totals.keys"])
def test_scrambled_counts_are_refused_before_they_are_used(model, tmp_path, name):
    metadata, tensors = model._contents()
    tensors[name] = np.random.default_rng(0).integers(2**63, size=len(tensors[name]), dtype="u8")
    write_file(tmp_path / "m", "word2rate", metadata, tensors)
    with pytest.raises(ValueError, match="damaged"):
        Word2Rate.load(tmp_path / "m").predict_next("the")
