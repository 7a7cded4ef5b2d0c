"""ELMo. JAX compiles once for each size of model, alphabet and batch, so these tests and the
contract's share one size, and one alphabet."""

import copy
import logging
import os
import random
import sys
from pathlib import Path

import elmo_twin as twin
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ANIMALS, FOODS, output_of, topic_sentences

from w2rate import DivergenceError
from w2rate.elmo import ELMo, backend, batches, job, reading
from w2rate.elmo.network import MATRICES
from w2rate.elmo.optimiser import rate_share
from w2rate.elmo.settings import default_epochs
from w2rate.elmo.spelling import OTHER, Alphabet
from w2rate.files.tensor_file import write_file
from w2rate.queries.scores import unknown_gain
from w2rate.text._text import END
from w2rate.text.corpus import read_corpus

TINY = {"vector_size": 8, "hidden_size": 12, "filters": 24, "negative": 8, "workers": 1}
SENTENCE = ["the", "cat", "Zebra!", "soup", "cat", "dog"]


def grammar(count, seed=0):
    """Each food is fixed by the animal three words before it. Many animals are misspelt."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        kind = draw.randrange(8)
        animal = ANIMALS[kind] + "".join(draw.sample("acdehorst", 4)) * (draw.random() < 0.4)
        rows.append([animal, "the", "the", FOODS[kind]])
    return rows


def tiny(text=None, **settings):
    return ELMo(text, **TINY | {"epochs": 1} | settings)


@pytest.fixture(scope="module")
def model():
    return tiny(grammar(2000), alpha=0.01, epochs=10, min_count=9).train()


def batches_of(state, text, seed=0):
    made, draw = batches.Batches(read_corpus(text), state), np.random.default_rng(seed)
    made.shuffle(draw)
    return [made.make(number, draw) for number in range(made.count)]


# The maths


def test_gradients_match_finite_differences_of_the_twins_loss(model):
    state, draw = model._state, np.random.default_rng(0)
    batch = batches_of(state, [*grammar(30), *topic_sentences(30)])[0]
    assert (batch.log_chances < 0).any() and 0 < batch.uses_row.mean() < 1
    rows = {"rows": state.table[batch.classes], "negative_rows": state.table[batch.negatives]}
    with backend.on_own_cpu(0):
        (dense, *of_rows), losses = backend.load().gradients(state.weights, *rows.values(), batch)
    point = {name: it.astype(float) for name, it in (state.weights | rows).items()}

    def loss(**moves):
        moved = point | {name: point[name] + move for name, move in moves.items()}
        given = [moved.pop(name) for name in rows]
        return twin.sampled_losses(moved, *given, batch)

    assert_allclose(np.array(losses), loss(), rtol=1e-4)
    for name, gradient in (dense | dict(zip(rows, of_rows, strict=True))).items():
        step = draw.normal(0, 1e-7, gradient.shape)
        rise = (loss(**{name: step})[0] - loss(**{name: -step})[0]) / 2
        scale = 1e-7 * np.linalg.norm(np.asarray(gradient))
        assert scale > 0 and abs(rise - np.vdot(np.asarray(gradient), step)) < 1e-3 * scale, name


def test_queries_match_the_twin(model):
    layers, (forward, backward) = twin.read(model._state, SENTENCE)
    assert_allclose(model.embed_tokens(SENTENCE, "all"), layers.reshape(6, -1), atol=1e-4)
    assert_allclose(model.embed_tokens(SENTENCE), layers.mean(1), atol=1e-4)
    assert_allclose(model.embed_tokens(SENTENCE, 1), layers[:, 1], atol=1e-4)
    assert_allclose(model.embed_tokens(SENTENCE, -1), layers[:, 2], atol=1e-4)
    mixed = 2 * layers[:, 0] - layers[:, 2]
    assert_allclose(model.embed_tokens(SENTENCE, [2, 0, -1]), mixed, atol=1e-4)
    assert_allclose(model.embed(" ".join(SENTENCE), 2), layers[:, 2].mean(0), atol=1e-4)
    assert_allclose(model.surprise([SENTENCE])[0], -forward, atol=1e-3)
    index, both = model._state.vocabulary.index, (forward[:-1] + backward[-2::-1]) / 2
    gains = [both[i] - model._state.priors[index[w]] for i, w in enumerate(SENTENCE) if w in index]
    gains += [unknown_gain(model._state.vocabulary.counts)] * (6 - len(gains))
    assert model.score(" ".join(SENTENCE)) == pytest.approx(sum(gains) / 6, abs=1e-3)


def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(model):
    matrices = {name: model._state.weights[name] for name in MATRICES}
    with backend.on_own_cpu(0):
        found = backend.load().orthogonalised(matrices)
    for name, matrix in matrices.items():
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        inner = left.swapaxes(-1, -2) @ np.asarray(found[name]) @ right.swapaxes(-1, -2)
        assert abs(inner - np.eye(inner.shape[-1])).max() < 0.35, name


def test_each_class_is_a_negative_with_its_stated_chance(model):
    made = batches_of(model._state, grammar(5000)) + batches_of(model._state, grammar(5000), 1)
    assert all(len(set(batch.negatives)) == 8 for batch in made)
    chances, counts = np.zeros((2, len(model._state.table)))
    for batch in made:
        chances[batch.classes] = np.exp(batch.log_chances)
        counts[batch.negatives] += 1
    assert chances.max() == 1 and chances.sum() == pytest.approx(8, abs=0.02)
    assert_allclose(counts / len(made), chances, atol=0.02 + 2 / len(made) ** 0.5)


@pytest.mark.parametrize("spelt_ahead", [3, 1000])
def test_an_epoch_predicts_every_token_from_the_one_beside_it(model, monkeypatch, spelt_ahead):
    monkeypatch.setattr(batches, "_WORDS_SPELT_AHEAD", spelt_ahead)
    text = [[f"{row}.{k}" for k in range(1 + row % 50)] for row in range(99)]
    alphabet = Alphabet.of(["0123456789."], np.ones(1, int))
    (state := copy.copy(model._state)).alphabet = alphabet
    stream = [row.tobytes() for row in alphabet.spell([w for s in text for w in [None, *s]])]
    seen = [set(), set()]
    for batch in batches_of(state, text):
        spelt = batch.spellings[batch.tokens]
        assert_array_equal((spelt[:, :-1] == alphabet.spell([None])).all(-1), batch.continues == 0)
        for way, step, window in np.ndindex(batch.continues.shape):
            seen[way].add(tuple(row.tobytes() for row in spelt[way, step : step + 2, window]))
    pairs = set(zip(stream, stream[1:] + stream[:1], strict=True))
    assert END == -1 and seen == [pairs, {pair[::-1] for pair in pairs}]


def test_the_rate_warms_up_holds_and_cools_down():
    shares = np.array([rate_share(step, 5000) for step in range(5000)])
    assert shares[0] == 0.01 and (shares[100:2000] == 1).all()
    assert (np.diff(shares[2001:]) < 0).all() and 0 < shares[-1] < 1e-3


# What it learns


def test_it_learns_what_lies_three_words_away_in_both_directions(model):
    assert model.history[-1].loss < 0.75  # 0.5 is the least, and a bigram's is above 1.3
    for kind, animal in enumerate(ANIMALS):
        rows = [[animal, "the", "the", food] for food in FOODS]
        assert model.score(rows).argmax() == kind
        assert model.surprise(rows)[kind][3] < 0.5


def test_an_unknown_word_is_understood_by_its_spelling(model):
    assert "horserade" not in model
    right = [
        model.score([[f"{animal}rade", "the", "the", food] for food in FOODS]).argmax() == kind
        for kind, animal in enumerate(ANIMALS)
    ]
    assert sum(right) >= 7


def test_each_half_of_a_vector_sees_one_side(model):
    first, left, right = (model.embed_tokens(s)[1] for s in ("cat the dog", "a the dog", "cat the"))
    assert_allclose(first[8:], left[8:], atol=1e-5)
    assert_allclose(first[:8], right[:8], atol=1e-5)
    assert abs(first[:8] - left[:8]).max() > 0.01 < abs(first[8:] - right[8:]).max()


# Queries


@pytest.mark.parametrize("tokens_at_once", [3, 4096])
def test_a_sentences_answers_do_not_depend_on_its_batch(model, monkeypatch, tokens_at_once):
    draw, words = random.Random(1), [*ANIMALS, "the", "new", "猫"]
    rows = [draw.choices(words, k=length) for length in (0, 5, 1, 0, 0, 40, 5, 2, 0)]
    alone = [(model.embed_tokens(r), model.score([r]), model.surprise([r])[0]) for r in rows]
    monkeypatch.setattr(reading, "_TOKENS_AT_ONCE", tokens_at_once)
    monkeypatch.setattr(reading, "_WORDS_AT_ONCE", tokens_at_once)
    monkeypatch.setattr(reading, "_LOGITS_AT_ONCE", tokens_at_once * 30)
    together = model.embed_tokens_many(rows), model.score(rows)[:, None], model.surprise(rows)
    for own, shared in zip(alone, zip(*together, strict=True), strict=True):
        for one, other in zip(own, shared, strict=True):
            assert one.shape == other.shape and one.dtype == other.dtype == np.float32
            assert_allclose(one, other, atol=1e-4)


def test_any_string_gets_a_vector(model):
    tokens = ["", " ", "two words", "\0", "None", "猫", "🐈", "ß", "İ", "\ufdfa", "x" * 9999, 7]
    vectors = model.embed_tokens(tokens, 0)
    assert vectors.shape == (12, 16)
    assert_allclose((vectors**2).mean(1), 1, atol=1e-3)
    spaces = "a\x1cb\x85c\u2003d\u200be\xa0f\0g\nh"
    assert len(model.embed_tokens(spaces)) == len(spaces.split())


def test_a_strange_character_stands_as_its_other_case_or_its_base():
    alphabet = Alphabet.of(["abcÉ"], np.ones(1, int))
    assert_array_equal(alphabet.spell(["ÀBç", "é"]), alphabet.spell(["abc", "É"]))
    assert alphabet.spell(["猫"])[0, 1] == OTHER
    assert_array_equal(*alphabet.spell(["a" * 7 + "c" * 9 + "b" * 7, "a" * 7 + "b" * 7]))


def test_nothing_gives_empty_answers(model):
    assert model.embed_tokens("").shape == (0, 16) and model.embed([], "all").shape == (0, 48)
    assert model.embed_tokens_many([]) == model.surprise([]) == [] and not len(model.score([]))
    assert model.score("") == 0 and not model.embed("").any() and len(model.surprise("")) == 1


@pytest.mark.filterwarnings("error")
def test_a_score_with_no_known_word_gives_a_warning(model):
    with pytest.warns(UserWarning, match="knows none of these words"):
        unknown, empty = model.score(["THE CAT", ""])
    assert empty == 0 and unknown == pytest.approx(unknown_gain(model._state.vocabulary.counts))
    assert unknown < model.score("bread cat the")
    assert not model.score(["", ""]).any() and model.score(["THE CAT", "cat"])[1]


def test_a_very_long_sentence_stays_sound(model):
    vectors = model.embed_tokens(["cat", "the", "the", "bread"] * 1200)
    assert_allclose(vectors[2000:2004], vectors[4096:4100], atol=1e-2)


def test_a_sentence_too_long_for_the_memory_is_refused(model, monkeypatch):
    monkeypatch.setattr("w2rate.util.resources.available_memory", lambda: 10**6)
    with pytest.raises(MemoryError, match="split the text of 9,000 tokens"):
        model.embed(["the cat", "cat " * 9000])


@pytest.mark.parametrize(
    "layer",
    [3, -4, True, 1.0, "top", [1, 2], [1, 2, "3"], [1, 2, np.nan], [1, 2, [3]], {}],
    ids=str,
)
def test_a_bad_layer_is_named(model, layer):
    with pytest.raises((TypeError, ValueError), match="layer"):
        model.embed([], layer)


@pytest.mark.parametrize("row", [None, b"cat", ["cat", None], {"cat"}, [1, 2], "\ud800"], ids=ascii)
@pytest.mark.parametrize("query", ["embed", "score", "surprise", "embed_tokens_many"])
def test_a_bad_row_is_named(model, query, row):
    with pytest.raises((TypeError, ValueError), match="row 1"):
        getattr(model, query)(["the cat", row])


def test_rows_may_be_iterators_tuples_or_arrays(model):
    rows = (iter(SENTENCE), tuple(SENTENCE), np.array(SENTENCE), " ".join(SENTENCE))
    assert_allclose(model.embed(iter(rows)), model.embed([SENTENCE] * 4), atol=1e-5)
    assert_array_equal(model.embed_tokens(iter(SENTENCE)), model.embed_tokens(SENTENCE))


def test_queries_use_the_models_tokenizer():
    model = tiny(topic_sentences(), tokenizer="text", epochs=9).train()
    assert_array_equal(model.embed_tokens("The CAT!"), model.embed_tokens(["the", "cat", "!"]))


# Runs


def test_the_corpus_decides_the_epochs_and_the_batch(model):
    assert [default_epochs(n) for n in (9, 4 * 10**6, 7_800_000, 10**10)] == [10, 4, 2, 1]
    unset = tiny(topic_sentences(), epochs=None).train()
    assert len(unset.history) == 10 and unset.epochs is None and unset.history[0].words == 720
    text = [ANIMALS * 100] * 700
    assert batches.Batches(read_corpus(text), model._state).tokens_each == 2048


def test_a_corpus_shorter_than_a_window_trains():
    words = ["the", *ANIMALS, *FOODS]
    assert tiny([words], min_count=1, epochs=40).train().score([words]) > 0.1


@pytest.mark.parametrize(
    ("progress", "step_seconds", "said"),
    [(None, 2, ""), (True, 2, "18 s"), (None, 60, "9 minutes"), (False, 1e4, "")],
)
def test_it_says_how_long_a_run_will_take(monkeypatch, capsys, progress, step_seconds, said):
    monkeypatch.setattr(job.statistics, "median", lambda _: step_seconds)
    tiny(topic_sentences(), epochs=2, progress=progress).train()  # 14 steps, of which 5 are timed
    told = [line for line in capsys.readouterr().err.splitlines() if "will take" in line]
    assert [line.partition("about ")[2] for line in told] == ([said] if said else [])


def test_the_estimate_goes_to_the_log_if_there_is_one(monkeypatch, capsys, caplog):
    monkeypatch.setattr(job.statistics, "median", lambda _: 3600)
    with caplog.at_level(logging.INFO, "w2rate"):
        tiny(topic_sentences(), epochs=2).train()
    assert caplog.text.count("about 9.0 hours") == 1 and not capsys.readouterr().err


def test_further_training_learns_new_words(model):
    twin, text = copy.deepcopy(model), [["goatee", "the", "the", "honey"]] * 300
    assert "goatee" in twin.train(text, epochs=3).wv
    assert np.exp(twin._state.priors).sum() == pytest.approx(1)
    assert twin.surprise(text[:1])[0][3] < 0.5 < model.surprise(text[:1])[0][3]


def test_a_huge_alpha_diverges_and_says_so():
    with pytest.raises(DivergenceError, match="Lower alpha"):
        tiny(topic_sentences(), alpha=1e4, epochs=3).train()


@pytest.mark.parametrize("name", ["weights.recurrent", "momenta.merge", "table", "alphabet"])
def test_a_file_with_a_wrong_shape_is_refused(model, tmp_path, name):
    metadata, tensors = model._contents()
    write_file(tmp_path / "m", "elmo", metadata, tensors | {name: tensors[name][1:]})
    with pytest.raises(ValueError, match="damaged"):
        ELMo.load(tmp_path / "m")


# JAX


def test_only_training_needs_jax(model, tmp_path):
    model.save(path := tmp_path / "model.w2r")
    code = """if True:
        import sys, w2rate.cli, w2rate.elmo
        model = w2rate.elmo.ELMo.load(sys.argv[1])
        print(model.score("cat the"), model.embed("cat").shape, "jax" in sys.modules)
        sys.modules["jax"] = None
        try:
            model.train("unread.txt")
        except ImportError as error:
            print(error)"""
    answer, error = output_of(code, path).splitlines()
    assert answer == f"{model.score('cat the')} (16,) False"
    assert error.endswith("pip install 'w2rate[elmo]'")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_answers_queries_and_refuses_to_train(model):
    if not (child := os.fork()):
        try:
            model.embed("the cat")
            model.train(topic_sentences())
        except RuntimeError as error:
            os._exit(3 if "spawn" in str(error) else 1)
        finally:
            os._exit(2)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_worker_has_one_thread_of_its_own_and_the_users_jax_is_untouched(model):
    from jax._src import xla_bridge

    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert sum("XLAEigen" in name for name in names) == len(backend._devices)
    assert not xla_bridge.backends_are_initialized() and "PJRT_NPROC" not in os.environ
