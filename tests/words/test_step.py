"""The compiled loop's step against the reference, on every SIMD path."""

import copy

import numpy as np
import pytest
import word_reference as reference
from numpy.testing import assert_allclose
from support import (
    MODES,
    SUBWORDS,
    Plain,
    assert_same_tables,
    output_of,
    plan_of,
    roughen,
    small,
    tables_of,
    target_columns,
)

from w2rate.kernels import _kernels

SENTENCE = ["every", "word", "here", "is", "used", "just", "once"]
WORDS = 25  # besides the sentence's
RATE = 0.75


def prepared(**settings):
    """A model with rough weights, and a plan in which every row has its own pace."""
    hybrid = "+" in settings["mode"]
    rates = {"alpha": 0.2} | ({"chain_alpha": 0.3, "chain_window": 2} if hybrid else {})
    words = WORDS if settings.get("negative", 0) <= 12 else 8 * WORDS  # so they can be distinct
    text = [SENTENCE, [f"w{number}" for number in range(words)]]
    model = small(text, **{"window": 3, "shrink_windows": False} | rates | settings)
    plan = plan_of(roughen(model.build_vocab()), text)
    draw = np.random.default_rng(1)
    for paces in (plan.bag_paces, plan.chain_paces, plan.target_paces):
        paces[:] = draw.uniform(0.3, 1, len(paces))
    used = plan.column_rates > 0
    plan.column_rates[used] = draw.uniform(0.05, 0.3, used.sum())
    return model, plan


def seed_with_distinct_outputs(plan, place, rate):
    """A row that is drawn twice learns twice in turn, which is not one gradient step."""
    worker, tables = plan.worker(), plan.weights.tables()
    start = {name: table.copy() for name, table in tables.items()}
    for seed in range(5000):
        worker.run(place, place + 1, rate, seed)
        for name, table in tables.items():
            table[...] = start[name]
        lists = worker.trace()
        listed = lists.get("outputs") or lists["targets"] + lists["negatives"][:5]
        outputs = [row for row, _ in listed]
        if len(set(outputs)) == len(outputs):
            return seed, outputs
    raise AssertionError("the negatives always repeat")


def contexts(plain, place):
    """For each scoring of the target: the bag's words, and the chain's on the left and right."""
    settings = plain.settings
    left, right = SENTENCE[:place][-settings.window :], SENTENCE[place + 1 :][: settings.window]
    before, after = plain.chain_window(SENTENCE, place)
    if settings.sg:
        return [([word], [], []) for word in left + right]
    if settings.split:
        return [(left, before, []), (right, [], after)]
    return [(left + right, before, after)]


def reference_step(plain, plan, place, outputs, signs):
    """The weights after one sample, and its loss."""
    new, layout, loss = copy.deepcopy(plain), plain.layout, 0
    chain_alpha = plain.settings.chain_alpha or plain.settings.alpha
    for bag, left, right in contexts(plain, place):
        bag_rate, chain_rate = (RATE * brake for brake in plan.brakes(1))
        readings = plain.readings(left, right)
        parts = [plain.bag(bag)] if layout.bag else []
        parts += [plain.walk(words, side) for side, words in enumerate(readings)]
        scored = plain if plain.settings.sg else new  # skip-gram reports its loss before learning
        loss += reference.loss(parts, scored.targets[outputs], signs)
        of_words, of_targets = reference.gradients(
            parts, new.targets[outputs], signs, layout.staged
        )
        columns = target_columns(layout)
        of_chain = (columns >= layout.chain_start) & bool(layout.chain)
        rates = plan.column_rates[columns] * np.where(of_chain, chain_rate, bag_rate)
        new.targets[outputs] += np.outer(plan.target_paces[outputs], rates) * of_targets
        for word, gradient in zip(bag, of_words.pop(0), strict=True) if layout.bag else ():
            rate = bag_rate * plan.bag_rate * plan.bag_paces[plain.index[word]]
            change = reference.stepped(layout.bag.name, 0, gradient, rate)
            new.vectors[plain.index[word]] += change
            if plain.ngrams is not None:
                np.add.at(new.ngrams, plain.ngrams_of(word), change)
        for side, words in enumerate(readings):
            for row, gradient in zip(plain.rows(words), of_words[side], strict=True):
                rate = chain_rate * chain_alpha * plan.chain_paces[row]
                matrix = plain.matrices[row, side]
                new.matrices[row, side] = reference.stepped(plain.chain, matrix, gradient, rate)
    return new, loss


def assert_padding_is_zero(weights):
    layout = weights.layout
    assert not np.delete(weights.targets, target_columns(layout), axis=1).any()
    for table in (weights.vectors, weights.ngrams):
        assert table is None or not table[:, layout.bag_size :].any()
    if layout.chain:
        assert not weights.matrices.reshape(-1, layout.chain_width)[:, layout.chain_size :].any()


@pytest.fixture
def check_step(set_least_paces, each_kernel):
    set_least_paces(0)

    def check(places=(3,), **settings):
        model, plan = prepared(**settings)
        plain, start, weights = Plain(model), tables_of(model), model._state.weights
        for place in places:
            seed, outputs = seed_with_distinct_outputs(plan, place, RATE)
            if model.hs:
                nodes, signs = plain.path(SENTENCE[place])
                assert outputs == nodes
            else:
                signs = np.array([1] + [-1] * model.negative)
                assert outputs[0] == plain.index[SENTENCE[place]]
            expected, expected_loss = reference_step(plain, plan, place, outputs, signs)
            held_seed, held_outputs = seed_with_distinct_outputs(plan, place, 0)
            held_loss = reference_step(plain, plan, place, held_outputs, signs)[1]
            for kernel in each_kernel():
                if not model.split:  # it learns between its scorings
                    loss = plan.worker().run(place, place + 1, 0, held_seed)[0]
                    assert loss == pytest.approx(held_loss, rel=1e-4), kernel
                loss, _, _ = plan.worker().run(place, place + 1, RATE, seed)
                assert loss == pytest.approx(expected_loss, rel=1e-4), kernel
                found = Plain(model)
                for name in start:
                    change = getattr(expected, name) - getattr(plain, name)
                    error = abs(getattr(found, name) - getattr(expected, name)).max()
                    assert error < 1e-3 * abs(change).max() + 3e-7, (kernel, name, place)
                    assert abs(change).max() > 1e-5, "the step is too small to judge"
                assert_padding_is_zero(weights)
                for name, table in weights.tables().items():
                    table[...] = start[name]

    return check


@pytest.mark.parametrize("hs", [0, 1])
@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_inside_a_sentence_and_at_its_edges(check_step, mode, split, hs):
    check_step(places=(3,) if hs else (0, 1, 3, 6), mode=mode, split=split, hs=hs)


@pytest.mark.parametrize("size", [3, 16, 17, 25, 32, 33])
@pytest.mark.parametrize("mode", ["fop", "sos", "fop_minus", "bifop"])
def test_rate_matrices_of_any_size(check_step, mode, size):
    check_step(mode=mode, vector_size=size)


@pytest.mark.parametrize(
    ("mode", "size"),
    [(mode, size) for mode in ("fos", "cbow") for size in (2, 3, 15, 16, 17, 100, 128, 129, 300)]
    + [("cmow", size) for size in (1, 4, 16, 25, 49, 100)]
    + [("fop", 100), ("sos", 65)],
)
def test_other_sizes(check_step, mode, size):
    check_step(mode=mode, vector_size=size)


@pytest.mark.parametrize("sizes", [(100, 16), (128, 16), (16, 17), (15, 25), (33, 3)])
@pytest.mark.parametrize("mode", ["fos+bifop", "fos+fop", "fos+sos"])
def test_hybrids_of_any_sizes(check_step, mode, sizes):
    check_step(mode=mode, vector_size=sizes[0], chain_size=sizes[1])


@pytest.mark.parametrize("negative", [1, 2, 3, 4, 6, 11, 12])
@pytest.mark.parametrize("mode", ["fop", "fos+bifop"])
def test_any_number_of_negatives(check_step, mode, negative):
    check_step(mode=mode, negative=negative)


@pytest.mark.parametrize(
    "settings",
    [{"negative": count} for count in (1, 4, 8, 16, 31, 32)]
    + [{"vector_size": size} for size in (96, 97, 111, 112)]
    + [{"hs": 1}],
    ids=str,
)
@pytest.mark.parametrize("mode", ["fos", "fos+bifop", "cbow+bifop"])
def test_the_fixed_width_kernel_and_its_edges(check_step, mode, settings):
    check_step(**{"mode": mode, "vector_size": 100} | settings)


@pytest.mark.parametrize("subwords", [{}, SUBWORDS], ids=["words", "subwords"])
@pytest.mark.parametrize("hs", [0, 1])
@pytest.mark.parametrize(("mode", "size"), [("fos", 17), ("fos", 100), ("cbow", 128)])
def test_skip_gram(check_step, mode, size, hs, subwords):
    check_step(places=(0, 3), mode=mode, vector_size=size, sg=1, hs=hs, **subwords)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(("mode", "size"), [("fos", 3), ("cbow", 33), ("fos+bifop", 100)])
def test_subwords(check_step, mode, size, split):
    check_step(places=(0, 3, 6), mode=mode, vector_size=size, split=split, **SUBWORDS)


@pytest.mark.parametrize(("mode", "size"), [("cbow+cmow", 9), ("cbow", 100)])
def test_a_least_pace_leaves_the_expected_update_unchanged(set_least_paces, mode, size):
    def mean_change(least, runs):
        set_least_paces(least)
        # No random negatives, and no projection.
        model, plan = prepared(mode=mode, vector_size=size, hs=1)
        for paces in (plan.bag_paces, plan.chain_paces, plan.target_paces):
            paces *= 0.4
        start, tables, worker = tables_of(model), model._state.weights.tables(), plan.worker()
        total, idle = {name: np.zeros(table.shape) for name, table in start.items()}, 0
        neighbour = model.wv.key_to_index[SENTENCE[2]]
        for seed in range(runs):
            worker.run(3, 4, RATE, seed)
            idle += np.array_equal(tables["vectors"][neighbour], start["vectors"][neighbour])
            for name, table in tables.items():
                total[name] += table - start[name]
                table[...] = start[name]
        return {name: change / runs for name, change in total.items()}, idle / runs

    (exact, never), (chancy, often) = mean_change(0, 1), mean_change(0.5, 3000)
    assert never == 0 and often > 0.1
    for name in exact:
        assert_allclose(chancy[name], exact[name], rtol=0.12, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("mode", "size"), [(mode, 9) for mode in MODES] + [("fos+bifop", 100)])
def test_nothing_is_written_at_rate_zero(mode, size):
    subwords = SUBWORDS if mode.startswith("fos") else {}
    model, plan = prepared(mode=mode, vector_size=size, **subwords)
    before = tables_of(model)
    assert plan.worker().run(0, len(plan.ids), 0, 1)[0] > 0
    assert_same_tables(tables_of(model), before)


def assert_rate_conditions(weights):
    stored = weights.rate_rows()
    rates, outflows = stored[:, :, :-1], stored[:, :, -1]
    assert rates.min() >= 0 and outflows.max() <= 1
    assert not np.diagonal(rates, axis1=2, axis2=3).any()
    assert_allclose(rates.sum(axis=2), outflows, atol=1e-5)


@pytest.mark.parametrize("size", [3, 16, 25])
@pytest.mark.parametrize("mode", ["fop", "sos", "fop_minus", "bifop"])
def test_rate_conditions_hold_after_training_even_at_huge_rates(sentences, each_kernel, mode, size):
    for _ in each_kernel():
        model = small(sentences[:30], mode=mode, vector_size=size).train()
        assert_rate_conditions(model._state.weights)
        plan = plan_of(model, sentences[:30])
        plan.chain_rate *= 1e6
        plan.worker().run(0, len(plan.ids), 1, 0)
        assert model._state.weights.rate_rows()[:, :, -1].max() == 1
        assert_rate_conditions(model._state.weights)
        assert_padding_is_zero(model._state.weights)


@pytest.mark.parametrize(
    "settings",
    [{"mode": mode} for mode in MODES]
    + [{"sg": 1}, {"hs": 1}, SUBWORDS, {"asymmetric": True}]
    # Half of a wide vector is then padding, which holds the bias.
    + [
        {"mode": m, "vector_size": n} for m in ("fop", "sos", "fop_minus", "bifop") for n in (8, 20)
    ],
    ids=str,
)
def test_a_whole_run_is_the_same_on_every_simd_path(sentences, each_kernel, settings):
    portable, *others = [small(sentences[:50], **settings).train() for _ in each_kernel()]
    for model in (portable, *others):
        for name, table in tables_of(model).items():
            assert_allclose(table, tables_of(portable)[name], atol=2e-3, err_msg=name)
        assert_padding_is_zero(model._state.weights)
        if model.mode.split("+")[0] == "fos":
            assert_allclose(model._state.weights.vectors.sum(axis=1), 0, atol=1e-4)


def test_the_environment_can_force_the_portable_path(sentences, each_kernel):
    code = (
        "import w2rate, support; model = support.small(support.topic_sentences()).train();"
        "print(w2rate.kernel(), model.history[-1].loss)"
    )
    assert next(each_kernel()) == "portable"
    loss = small(sentences).train().history[-1].loss
    assert output_of(code, W2RATE_KERNEL="portable") == f"portable {loss}"
    with pytest.raises(ValueError, match=r"W2RATE_KERNEL=mmx.*portable"):
        _kernels.select("mmx")


@pytest.mark.parametrize("span", [(-1, 1), (2, 1), (0, 10**6)])
def test_a_span_outside_the_corpus_is_refused(span):
    with pytest.raises(IndexError):
        prepared(mode="fos")[1].worker().run(*span, 1, 0)
