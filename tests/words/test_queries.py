"""Sentence vectors, scores and matrices against the reference or their formulas."""

import functools
import tracemalloc

import numpy as np
import pytest
import word_reference as reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from support import (
    ANIMALS,
    FOODS,
    MODES,
    SINGLE_MODES,
    SUBWORDS,
    Plain,
    roughen,
    small,
    topic_sentences,
)

from w2rate.queries.poolings import POOLINGS
from w2rate.words.constants import Constants
from w2rate.words.outputs import sampling
from w2rate.words.query import _embed, scoring
from w2rate.words.query import pooling as embedding
from w2rate.words.query.batches import chains_of
from w2rate.words.settings import Settings

CONSTANTS = Constants.for_new_model(Settings())


VARIANTS = [{"mode": mode} for mode in [*SINGLE_MODES, "fos+bifop", "fos+sos", "cbow+cmow"]] + [
    {"mode": "fop", "vector_size": 16},
    {"mode": "fop", "vector_size": 25, "split": True},
    {"mode": "fos+bifop", "vector_size": 16, "chain_size": 17},
    {"hs": 1},
    {"mode": "fop", "hs": 1},
    {"sg": 1},
    SUBWORDS,
]
SHORT = ["the", "cat", "soup", "dog", "the", "rice"]
LONG = ANIMALS * 2 + FOODS[:3]  # more than one block of the compiled passes
close = functools.partial(assert_allclose, rtol=2e-4, atol=2e-4)


@functools.cache
def rough(**settings):
    model = small(topic_sentences(), **{"window": 2, "shrink_windows": False} | settings)
    return roughen(model.build_vocab())


@pytest.fixture(params=VARIANTS, ids=str)
def model(request):
    return rough(**request.param)


def unit(vector):
    return vector / max(np.linalg.norm(vector), 1e-12)


def sif_weights(model, words, a=CONSTANTS.sif):
    counts = {word: model.wv.get_vecattr(word, "count") for word in model.wv}
    shares = np.array([counts[word] for word in words]) / sum(counts.values())
    return a / (a + shares)


def gap_states(plain, words):
    """Each chain's context in each of the n + 1 gaps: (direction, gap, state)."""
    boundary = plain.boundary
    gaps = range(len(words) + 1)
    readings = [[boundary + words[:g] for g in gaps], [boundary + words[g:][::-1] for g in gaps]]
    sides = range(plain.layout.directions)
    return np.array([[reference.compose(*plain.walk(r, s)) for r in readings[s]] for s in sides])


def chain_terms(plain, words):
    """The state after each word, and the state before it times its target: (word, column)."""
    states = gap_states(plain, words)
    after = np.hstack([gaps[:-1] if side else gaps[1:] for side, gaps in enumerate(states)])
    before = np.hstack([gaps[1:] if side else gaps[:-1] for side, gaps in enumerate(states)])
    if plain.tree is None:
        targets = plain.targets[plain.rows(words)]
    else:
        paths = map(plain.path, words)
        targets = np.array([signs @ plain.targets[nodes] / len(nodes) for nodes, signs in paths])
    return after, before * targets[:, 1 + plain.layout.bag_size :]


@pytest.mark.parametrize("words", [["cat"], LONG], ids=len)
def test_final_is_the_whole_sentence_as_one_context(model, each_kernel, words):
    plain = Plain(model)
    parts = [plain.bag(words)] if plain.layout.bag else []
    parts += [plain.walk(words[:: 1 - 2 * s], s) for s in range(plain.layout.directions)]
    expected = reference.context(parts)[1:]
    if plain.chain == "cmow":  # the product itself
        expected[plain.layout.bag_size :] += plain.layout.start()
    for _ in each_kernel():
        close(model.embed([words], "final")[0], expected)


@pytest.mark.parametrize("words", [["cat"], LONG], ids=len)
def test_mean_and_fit_average_over_the_words(model, each_kernel, words):
    plain = Plain(model)
    mean = model.wv[words].mean(axis=0) if plain.layout.bag else []
    for _ in each_kernel():
        if plain.chain:
            states, fits = chain_terms(plain, words)
            close(model.embed([words], "mean")[0], np.concatenate([mean, states.mean(axis=0)]))
            close(model.embed([words], "fit")[0], fits.mean(axis=0))
        else:
            close(model.embed([words], "mean")[0], mean)


@pytest.mark.parametrize("words", [["cat"], SHORT, LONG], ids=len)
def test_blend_follows_its_formula(model, words):
    if "fop_minus" in model.mode:  # one word leaves it only rounding errors to scale up
        words = [*words, "dog", "rice"]
    plain, parts = Plain(model), []
    if plain.layout.bag:
        vocabulary = model.wv.index_to_key
        counts = np.array([model.wv.get_vecattr(word, "count") for word in vocabulary])
        common = unit((counts * sif_weights(model, vocabulary)) @ model.wv.vectors)
        bag = sif_weights(model, words) @ model.wv[words]
        parts.append(CONSTANTS.bag_length * unit(bag - (bag @ common) * common))
        weights = sif_weights(model, words, CONSTANTS.peak_sif)
        peaks = np.max([a * unit(row) for a, row in zip(weights, model.wv[words], strict=True)], 0)
        parts.append(CONSTANTS.peak_scale * peaks[: int(CONSTANTS.peak_share * len(peaks))])
    if plain.chain:
        states, fits = chain_terms(plain, words)
        parts.append(CONSTANTS.state_length * unit(states.sum(axis=0)))
        parts.append(CONSTANTS.fit_length * unit(fits.sum(axis=0)))
        last_chain = gap_states(plain, words)[-1]
        parts.append(CONSTANTS.opening_length * unit(last_chain[plain.layout.directions - 2]))
        forward, backward = (side.sum(1) for side in np.split(fits, [plain.layout.chain_size], 1))
        own = forward + backward
        kinds = [own, forward[1:] + backward[:-1], own[1:] + own[:-1]]
        lowest = [kind.min() if len(kind) else 0 for kind in kinds]
        totals = [np.maximum(-kind, 0).sum() for kind in kinds]
        parts.append(CONSTANTS.surprise_scale * np.r_[lowest, np.log1p([*totals, len(words)])])
    close(model.embed([words], "blend")[0], np.concatenate(parts))


def test_poolings_concatenate_and_have_a_default(model):
    both = np.hstack([model.embed([SHORT], "mean"), model.embed([SHORT], "final")])
    assert_array_equal(model.embed([SHORT], ("mean", "final")), both)
    default = "blend" if "bifop" in model.mode else "final"
    assert_array_equal(model.embed([SHORT]), model.embed([SHORT], default))


def test_every_input_gets_one_finite_float32_row(model):
    inputs = ["", [], "  ", "xx yy", "the cat\ndog", ("the", "cat", "dog"), "</s>", "cat " * 70]
    poolings = [name for name in POOLINGS if name != "fit" or Plain(model).chain]
    rows = model.embed(inputs, poolings)
    assert rows.dtype == np.float32 and len(rows) == len(inputs) and np.isfinite(rows).all()
    assert_array_equal(rows[4], rows[5])
    assert_array_equal(rows[4], model.embed("the cat dog", poolings))
    assert model.embed([], poolings).shape == (0, rows.shape[1])
    assert not model.embed("", "mean").any()
    assert model.score(inputs).shape == (len(inputs),) and model.score("") == 0
    assert model.embed_tokens("").shape == (0, model.embed_tokens("cat").shape[1])


@pytest.mark.parametrize("mode", MODES)
def test_an_unknown_word_is_the_identity(mode):
    assert_array_equal(*rough(mode=mode).embed(["xx the yy cat zz", "the cat"]))


def test_subwords_give_an_unknown_word_a_vector_in_a_sentence():
    model = rough(mode="fos", **SUBWORDS)
    plain = Plain(model)
    unseen = plain.ngrams[plain.ngrams_of("caté")].mean(axis=0)
    for sentence in ("dog caté", ["dog", "caté"], iter(["dog", "caté"])):
        close(model.embed([sentence], "final")[0], plain.bag(["dog"])[1][0] + unseen)
    close(model.embed("dog caté", "mean"), model.wv["dog", "caté"].mean(axis=0))
    close(model.wv["caté"] - unseen, model.wv["dog"] - plain.bag(["dog"])[1][0])


@pytest.mark.parametrize("odd", ["", " ", "two words", "a\nb"])
def test_an_odd_token_does_not_shift_the_unknown_words_after_it(odd):
    model = rough(mode="fos", **SUBWORDS)
    rows = model.embed([[odd, "dog", "caté"], [odd], ["dog", "caté"]], "final")
    close(rows[0], rows[1] + rows[2])


def test_batches_and_threads_do_not_change_a_row(monkeypatch):
    model, sentences = rough(workers=3), topic_sentences(50)
    rows, scores = [model.embed([s])[0] for s in sentences], [model.score([s]) for s in sentences]
    monkeypatch.setattr(embedding, "BATCH_SENTENCES", 7)
    monkeypatch.setattr(scoring, "BATCH_SENTENCES", 7)
    assert_allclose(model.embed(iter(sentences)), rows, atol=1e-6)
    assert_allclose(model.score(sentences), np.concatenate(scores), atol=1e-6)
    with pytest.raises((TypeError, ValueError), match=r"row 5[01]"):
        model.embed([*sentences, None])


@pytest.mark.parametrize("bad", [None, 3, b"the cat", {"text": "the cat"}, [None], [[1, 2]]])
def test_what_is_not_text_is_refused(bad):
    for query in (rough().embed, rough().score):
        with pytest.raises((TypeError, ValueError), match="str"):
            query(bad)


def test_a_bad_pooling_is_explained():
    for pooling in ("max", (), 3, ("mean", None)):
        with pytest.raises(ValueError, match="one of"):
            rough().embed("cat", pooling)
    with pytest.raises(ValueError, match="needs a chain"):
        rough(mode="fos").embed("cat", "fit")


@pytest.mark.parametrize(
    "query",
    [
        lambda model, text: model.embed(["cat", text]),
        lambda model, text: model.score(["cat", text]),
        lambda model, text: model.embed_tokens(text),
        lambda model, text: model.predict(text, ""),
    ],
)
def test_a_product_that_overflows_is_an_error_not_nan(query):
    model = small(topic_sentences(), mode="cmow", window=300).train()
    model._state.weights.matrices *= 1e9  # so that even one window overflows
    with pytest.raises(OverflowError, match="1,000 words"):
        query(model, "cat " * 1000)


def test_a_word_list_that_was_cut_short_is_refused():
    model = small(topic_sentences()).train()
    last = model.wv.index_to_key.pop()
    with pytest.raises(ValueError, match="index_to_key"):
        model.embed(last)


@pytest.mark.parametrize(
    ("ids", "offsets"),
    [([10**6], [0, 1]), ([-1], [0, 1]), ([0], [0, 2]), ([0], [0, 9, 1]), ([], [])],
)
def test_the_compiled_passes_check_their_indices(ids, offsets):
    state = rough()._state
    table, ones = state.readout.wv.vectors, state.readout.even_weights
    chains = chains_of(state, state.readout.targets)
    for compiled in (
        functools.partial(_embed.sum_rows, table, ones),
        functools.partial(embedding._blender(state).rows, extras=None),
        scoring._scorer(state).totals,
        chains.final,
        chains.sums_over,
    ):
        with pytest.raises(ValueError, match=r"has no row|must rise"):
            compiled(np.array(ids, np.int32), np.array(offsets, np.int64))


def test_a_token_vector_is_its_word_its_neighbours_and_the_states_around_it(model):
    plain, rows = Plain(model), model.embed_tokens(SHORT)
    weights, reach, size = sif_weights(model, SHORT), 2 * model.window, model.vector_size
    for place, word in enumerate(SHORT):
        around = np.zeros(size)
        for others in (np.arange(place)[::-1], np.arange(place + 1, len(SHORT))):
            distances = np.cumsum(weights[others]) - weights[others]
            around += (weights[others] * (1 - distances / reach)) @ model.wv[SHORT][others]
        mixed = unit(model.wv[word]) + CONSTANTS.neighbour_weight * unit(around)
        close(rows[place, :size], CONSTANTS.token_length * unit(mixed))
    if plain.chain:
        gaps = np.hstack(gap_states(plain, SHORT))
        close(rows[:, size:], np.hstack([gaps[:-1], gaps[1:]]))
    assert len(model.embed_tokens("xx the yy")) == 3


def log_chance(plain, counts, sentence, place):
    """log P(word | context), which negative sampling gives as a score plus log(k q(word))."""
    settings, word, x = plain.settings, sentence[place], [[1.0]]
    if plain.layout.bag:
        bag = sentence[:place][-settings.window :] + sentence[place + 1 :][: settings.window]
        x.append(reference.compose(*plain.bag(bag)) / (len(bag) if settings.sg else 1))
    left, right = plain.chain_window(sentence, place)
    if settings.split:
        x.append(reference.compose(*plain.walk(left)) + reference.compose(*plain.walk(right)))
    else:
        readings = enumerate(plain.readings(left, right))
        x += [reference.compose(*plain.walk(words, side)) for side, words in readings]
    scores = plain.targets @ np.concatenate(x)
    if settings.hs:
        nodes, signs = plain.path(word)
        return -np.logaddexp(0, -signs * scores[nodes]).sum()
    noise = settings.negative * sampling.negative_chances(counts, settings.ns_exponent)
    return (scores + np.log(noise))[plain.index[word]]


def test_score_is_the_mean_gain_over_word_frequency(model):
    plain, counts = Plain(model), model._state.vocabulary.counts
    logs = [log_chance(plain, counts, SHORT, place) for place in range(len(SHORT))]
    gains = logs - np.log(counts[plain.rows(SHORT)] / counts.sum())
    close(model.score([SHORT]), [gains.mean()])
    assert isinstance(model.score(" ".join(SHORT)), float)


def test_an_unknown_token_scores_as_a_very_bad_fit(model):
    worst = -np.log(1 + model._state.vocabulary.counts.sum())
    texts = [" ".join(SHORT), " ".join(["xx", *SHORT, "yy"]), "xx yy", ""]
    known = model.score(texts[0])
    close(model.score(texts), [known, (6 * known + 2 * worst) / 8, worst, 0])
    close(model.score(texts[1]), (6 * known + 2 * worst) / 8)


def test_a_string_that_is_a_known_key_with_spaces_is_that_key():
    model = small([["new york", "york", "cape town", "new"]] * 30).train()
    for query in (model.embed, model.score):
        close(query("new york"), query([["new york"]])[0])
        close(query(["new york", "york new"]), query([["new york"], ["york", "new"]]))
    assert len(model.embed_tokens("new york")) == 1
    assert model.predict_next("new york") == model.predict_next([["new york"]])[0]
    assert model.predict("new york", "cape town") == model.predict(["new york"], ["cape town"])
    close(model.distribution("new york"), model.distribution(["new york"]))


@pytest.mark.parametrize("gap", [0, 3, 6])
def test_predict_ranks_the_models_probabilities(model, gap):
    plain, counts, words = Plain(model), model._state.vocabulary.counts, model.wv.index_to_key
    left, right = SHORT[:gap], SHORT[gap:]
    chances = softmax([log_chance(plain, counts, [*left, word, *right], gap) for word in words])
    guesses = model.predict(left, " ".join(right), topn=100)
    close([dict(guesses)[word] for word in words], chances)
    assert model.predict(left, right, topn=3) == sorted(guesses, key=lambda pair: -pair[1])[:3]


@pytest.mark.parametrize("mode", ["fos", "fop", "sos", "bifop", "fos+bifop", "fos+cmow"])
def test_the_matrices_and_the_distribution_are_the_papers(mode):
    model = rough(mode=mode, epsilon=0.01)
    plain = Plain(model)
    a = np.array([model.epsilon * model.rate_matrix(word) for word in SHORT])
    size = a.shape[1]
    assert_allclose(a.sum(axis=1), 0, atol=1e-12)
    assert (a * (1 - np.eye(size))).min() >= 0
    if plain.chain in (None, "cmow"):
        close(a.sum(axis=2), plain.bag(SHORT)[1])
        state = reference.compose("fos", a.sum(axis=2))
    else:
        close(a, plain.walk(SHORT)[1])
        state = reference.compose(plain.chain, a)
    close(model.distribution(SHORT), (1 + state) / size)
    close(model.distribution([]), np.full(size, 1 / size))

    transition = model.transition_matrix("cat")
    close(transition, np.linalg.matrix_power(np.eye(size) + a[1] / 2**20, 2**20))
    assert transition.min() >= 0

    words = model.wv.index_to_key
    inflows = np.array([model.rate_matrix(word).sum(axis=1) for word in words])
    assert model.state_words(1) == [[words[best]] for best in inflows.argmax(axis=0)]
    with pytest.raises(KeyError, match="cat"):
        model.rate_matrix("catt")


def test_an_fop_state_stays_a_distribution_for_any_length():
    state = rough(mode="fop").distribution(LONG * 1000)
    assert state.min() >= 0 and state.sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("mode", ["cbow", "cmow", "cbow+cmow"])
def test_baselines_say_that_they_have_no_rate_matrices(mode):
    model = rough(mode=mode)
    for query in (model.rate_matrix, model.transition_matrix, model.distribution):
        with pytest.raises(ValueError, match="no rate matrices"):
            query("cat")


def test_scoring_a_long_document_takes_no_row_for_each_word(sentences):
    model, words = small(sentences, vector_size=100).train(), 100_000
    document = " ".join(["the", "cat"] * (words // 2))
    tracemalloc.start()
    model.score([document])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * words  # a word's context takes 576 bytes


@pytest.mark.parametrize("text", ["the cat dog", "soup", "xx the caté yy", "the cat " * 300, ""])
def test_one_string_gives_what_a_batch_does(model, text):
    close(model.embed(text), model.embed([text, "cat"])[0])
    close(model.score(text), model.score([text, "cat"])[0])


def test_one_string_sees_an_edit_and_names_a_lone_surrogate():
    model = rough()
    before = model.embed("the cat")
    model.wv["cat"] = -model.wv["cat"]
    assert (model.embed("the cat") != before).any()
    close(model.embed("the cat"), model.embed(["the cat"])[0])
    for query in (model.embed, model.score):
        with pytest.raises(ValueError, match="lone surrogate"):
            query("the \ud800")


@pytest.mark.parametrize("mode", ["fos+bifop", "bifop", "fos", "fop"])
def test_with_no_right_side_the_sentence_need_not_end(mode):
    text = ["a b c d e .", "v w x y z ."] * 300
    model = small(text, mode=mode, window=1, epochs=10).train()
    guesses = model.predict("a b")
    assert model.predict_next(["a b", "v"]) == [guesses, model.predict("v")]
    assert model.predict_next("a b", 1, exclude_seen=True)[0][0] == "c"
    assert (guesses == model.predict("a b", "")) == ("bifop" not in mode)
