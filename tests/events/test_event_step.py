"""The event model's arithmetic: by finite differences, against NumPy, and on every SIMD path."""

from dataclasses import replace

import event_reference as reference
import numpy as np
import pytest
from event_logs import DAY, START, shop, shop_model, ticket_model, tickets
from numpy.testing import assert_allclose

from w2rate.events.compiled._forecast import ASKED_INPUTS
from w2rate.events.compiled._live import Live
from w2rate.events.constants import Constants
from w2rate.events.counts import Counts
from w2rate.events.fit._descent import RankerJudge, TimingJudge
from w2rate.events.fit._learn import Learner
from w2rate.events.fit.descent import Descent
from w2rate.events.fit.job import Negatives, Rates, Regime
from w2rate.events.fit.ranker import RankerTask
from w2rate.events.fit.timing import TimingTask
from w2rate.events.network import Network, Ranker
from w2rate.events.timeline import Timeline
from w2rate.events.tracking.engine import Engine
from w2rate.events.tracking.tracker import Tracker
from w2rate.events.weights import EventWeights
from w2rate.sequences.weights import BOUNDARY, FIRST_WORD

ROWS = 12
CONSTANTS = Constants(
    "dates", False, ROWS - 2, DAY, True, 1e3, 1e6, [8, 20, 50, 99, 500, 9], [0.2] * 4 + [0]
)
RATES = Rates(1, 2, 3, 4, 5, 6)
LARGE_SUM = 1e10  # AdaGrad's sums then hardly change, and a step is a multiple of the gradient


def rough_weights(size):
    random = np.random.default_rng(size)
    weights = EventWeights.new(size, np.ones(ROWS - 2), True, 0)
    keep, push = weights.chains[:, 0, :size], weights.chains[:, 1, :size]
    keep[:], keep[BOUNDARY] = random.uniform(0.1, 0.8, keep.shape), 0
    push[:] = random.uniform(-0.8, 0.8, keep.shape) * (1 - keep)
    for table in (weights.targets[:, : size + 1], weights.clock[:, :size]):
        table[:] = random.normal(0, size**-0.5, table.shape)
    for table in (weights.habits, weights.shared_habits):
        table[:] = random.normal(0, 0.1, table.shape)
    weights.shared_habits[2, 0] = 0.7
    weights.sums[:] = weights.clock_sums[:] = weights.shared_habits[3:] = LARGE_SUM
    return weights


def random_history(count):
    random = np.random.default_rng(count)
    times = START + np.cumsum(np.exp(random.uniform(3, 12, count)))
    return [(time, random.integers(FIRST_WORD, ROWS, random.integers(1, 4))) for time in times]


def timeline_of(history):
    items = np.concatenate([rows for _, rows in history]).astype(np.int32)
    times = np.concatenate([[time] * len(rows) for time, rows in history])
    return Timeline(np.zeros_like(items), items, times)


def learner_of(weights, constants, timeline, is_hidden, negative=6, grains=2**20):
    regime = Regime(RATES, 0, np.ones(200, np.float32), is_hidden, 0, grains)
    negatives = Negatives.of(timeline.items, constants, negative)
    return Learner(np.zeros(1, np.intc), weights, constants, regime, negatives, 3)


def slopes(loss, table):
    found = np.zeros_like(table)
    for place in np.ndindex(table.shape):
        for change, sign in ((1e-6, 1), (-2e-6, -1), (1e-6, 0)):
            table[place] += change
            found[place] += sign and sign * loss() / 2e-6
    return found


@pytest.mark.parametrize("is_hidden", [False, True])
def test_the_twins_gradients_agree_with_finite_differences(is_hidden):
    model = reference.Parameters.of(rough_weights(2))
    weights = np.arange(ROWS) % 3 + 0.5
    arguments = model, CONSTANTS, random_history(4), is_hidden, weights, [1, 0, 1, 1]
    of = reference.loss_and_gradients(*arguments)[2]
    for name, table in vars(model).items():
        found = slopes(lambda: reference.loss_and_gradients(*arguments)[1], table)
        assert_allclose(getattr(of, name), -found, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("size", [2, 15, 16, 64])
@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize(("kinds", "count"), [(ROWS - 2, 30), (0, 3)])
def test_a_small_step_follows_the_twin(each_kernel, size, is_hidden, kinds, count):
    history, constants = random_history(count), replace(CONSTANTS, kinds=kinds)
    timeline = timeline_of(history)
    # The twin can follow the draws of one sampled basket.
    scored = np.arange(count) % 5 != 3 if kinds else np.arange(count) == count - 1
    flags = np.repeat(scored, [len(rows) for _, rows in history])
    piece = timeline.by_user(False).piece(0, len(flags), flags)
    for _ in each_kernel():
        weights = rough_weights(size)
        before, learner = (
            reference.Parameters.of(weights),
            learner_of(weights, constants, timeline, is_hidden),
        )
        loss, samples = learner.run(piece, 0.0, 5)
        learner.run(piece, 1.0, 5)
        drawn = 1.0 * (np.arange(ROWS) != BOUNDARY)
        if not kinds:
            drawn = np.bincount([*learner.last_negatives(count), *history[-1][1]], None, ROWS) / 6
            drawn[np.concatenate([rows for _, rows in history[:-1]])] = 1
        expected, _, of = reference.loss_and_gradients(
            before, constants, history, is_hidden, drawn, scored
        )
        assert (loss, samples) == (pytest.approx(expected, rel=1e-4), scored.sum())
        of.keep[BOUNDARY], after = 0, reference.Parameters.of(weights)
        for name, rate in zip(vars(of), [*RATES, RATES.shared], strict=True):
            found, change = (
                getattr(after, name) - getattr(before, name),
                rate * getattr(of, name) / LARGE_SUM**0.5,
            )
            assert_allclose(found, change, atol=0.02 * np.abs(change).max() + 5e-7, err_msg=name)


def test_rounded_errors_step_few_targets_and_are_right_on_average():
    history, start, changes = [(float(START), np.array([4]))], rough_weights(3), []
    timeline = timeline_of(history)
    piece = timeline.by_user(False).piece(0, 1, np.ones(1, bool))
    for seed in range(600):
        weights = start.copy()
        learner_of(weights, CONSTANTS, timeline, False, grains=3).run(piece, 1e3, seed)
        changes.append((weights.targets - start.targets)[:, 3] / (RATES.target * 1e-2))
    exact = np.arange(ROWS) != BOUNDARY
    of = reference.loss_and_gradients(
        reference.Parameters.of(start), CONSTANTS, history, False, exact, [1]
    )[2]
    assert np.count_nonzero(changes, axis=1).max() <= 5
    assert_allclose(np.sum(changes, axis=1), 0, atol=1e-3)
    assert_allclose(np.mean(changes, axis=0), of.targets[:, 3], atol=0.02)


def test_a_user_with_too_many_items_forgets_the_faintest():
    history, weights = random_history(60), rough_weights(4)
    history, constants = (
        [(time, rows[:1]) for time, rows in history],
        replace(CONSTANTS, most_own=3),
    )
    timeline = timeline_of(history)
    piece = timeline.by_user(False).piece(0, 60, np.ones(60, bool))
    loss, _ = learner_of(weights, constants, timeline, False).run(piece, 0.0, 1)
    model, exact = reference.Parameters.of(weights), np.arange(ROWS) != BOUNDARY
    losses = [
        reference.loss_and_gradients(model, each, history, False, exact, [1] * 60)[0]
        for each in (constants, CONSTANTS)
    ]
    assert loss == pytest.approx(losses[0], rel=1e-4) and abs(losses[0] - losses[1]) > 0.1


def test_a_piece_goes_on_from_its_margin_and_across_stretches():
    history, weights = random_history(250), rough_weights(5)
    timeline = timeline_of(history)
    histories, learner = timeline.by_user(False), learner_of(weights, CONSTANTS, timeline, False)
    flags, exact = np.ones(len(histories), bool), np.arange(ROWS) != BOUNDARY
    parts = [
        learner.run(histories.piece(*span, flags), 0.0, 1) for span in ((0, 301), (301, len(flags)))
    ]
    model = reference.Parameters.of(weights)
    expected = reference.loss_and_gradients(model, CONSTANTS, history, False, exact, [1] * 250)[0]
    assert_allclose(np.sum(parts, axis=0), [expected, 250], rtol=1e-4)


def test_negatives_are_as_popular_as_they_then_were_and_never_from_the_future():
    stream = np.array([2] * 2000 + [3] * 40 + [4] * 8 + [5] + [6] * 100, np.int32)
    timeline = Timeline(
        np.arange(len(stream), dtype=np.int32), stream, np.arange(len(stream)) * 1.0
    )
    constants = replace(CONSTANTS, kinds=0)
    learner = learner_of(rough_weights(2), constants, timeline, False, negative=1000)
    piece, total = timeline.by_user(False).piece(2048, 2049, stream == 5), np.zeros(ROWS)
    for seed in range(30):
        learner.run(piece, 0.0, seed)
        total += np.bincount(learner.last_negatives(1), None, ROWS) / 1000
    assert_allclose(
        total[2:5] / 30, reference.popularity(stream[:2048], 5, constants)[2:], atol=0.01
    )
    assert not total[6:].any()


def test_live_counts_follow_the_twin_through_rescaling_and_restoring():
    random = np.random.default_rng(0)
    users, stream = (random.integers(*span, 900).astype(np.int32) for span in ((0, 5), (2, ROWS)))
    timeline, first = Timeline(users, stream, np.arange(900.0)), Live(CONSTANTS, ROWS)
    first.add_all(timeline.at(slice(500)), 0)
    live = Live(CONSTANTS, ROWS, Counts(**first.arrays()))
    live.add_all(timeline, 500)
    counts, table = Counts(**live.arrays()), np.zeros((ROWS, ROWS, 2))
    table[np.repeat(np.arange(ROWS), counts.lengths), counts.items] = counts.weights
    assert_allclose(table, reference.pairs(users, stream, ROWS, CONSTANTS), rtol=1e-4, atol=1e-9)
    assert_allclose(counts.totals, table.sum(axis=1), rtol=1e-4)
    assert_allclose(
        live.popular()[2:], reference.popularity(stream, ROWS, CONSTANTS)[2:], rtol=1e-4
    )


@pytest.mark.parametrize("gap", [None, 0, 3 * DAY])
def test_a_tracker_answers_as_the_twin_and_then_as_its_ranker(each_kernel, gap):
    state, log = shop_model()._state, shop()
    rows = log.item.map(state.vocabulary.index) + FIRST_WORD
    history = [(time, part.to_numpy()) for time, part in rows[log.user == "u7"].groupby(log.time)]
    time = None if gap is None else history[-1][0] + gap
    popular = Live(state.constants, 202, state.counts).popular()
    expected = reference.chances(
        reference.Parameters.of(state.weights), state.constants, history, time, popular
    )
    random, ranges = np.random.default_rng(0), np.float32([[-5] * 40, [3] * 40])
    ranker = Network(
        *(random.normal(0, 0.1, shape).astype(np.float32) for shape in ((40, 16), (17, 1)))
    )
    for _ in each_kernel():
        for network in (None, ranker):
            engine = Engine(replace(state, ranker=network and Ranker(network, ranges)))
            tracker, wanted = Tracker(engine), expected.copy()
            tracker.observe(*log[log.user == "u7"].to_numpy().T)
            if network:
                chosen, _, features = engine.scorer.example(0, np.nan if time is None else time)
                wanted[chosen] *= np.exp(
                    network.answers(network.hidden(features.clip(*ranges)))[:, 0]
                )
            found = dict(tracker.predict_next("u7", 999, at=time))
            assert_allclose(
                [found[item] for item in state.vocabulary.words],
                wanted[2:] / wanted.sum(),
                rtol=2e-3,
            )


def ticket_task():
    state, log = ticket_model()._state, tickets(3)
    users, items = log.user.factorize()[0], log.item.map(state.vocabulary.index) + FIRST_WORD
    timeline = Timeline(users.astype(np.int32), items.to_numpy(np.int32), log.time.to_numpy())
    histories = timeline.at(slice(-2)).by_user(False)
    task = TimingTask(state, histories, histories.times.max() + 10)
    task.begin_epoch(state.timing.network, np.random.default_rng(0))
    return state, timeline.at(slice(-2)), task


def test_the_compiled_forecast_is_the_networks_answer(each_kernel):
    for _ in each_kernel():
        state, timeline, task = ticket_task()
        engine = Engine(state)
        engine.take(timeline)
        found, network = (
            engine.scorer.forecasts(np.arange(3, dtype=np.int32)),
            state.timing.network,
        )
        assert_allclose(found, network.answers(network.hidden(task.inputs[task.finals])), atol=1e-3)


@pytest.mark.parametrize("kind", ["timing", "ranker"])
def test_a_networks_step_follows_the_twins_loss_by_finite_differences(each_kernel, kind):
    random = np.random.default_rng(0)
    if kind == "timing":
        state, _, task = ticket_task()
        task.ended[:], task.dropout, twin = [0.2, 0.5, 0.9], 0, reference.timing_losses
        rows, shape = np.arange(len(task)), (task.inputs.shape[1], state.timing.outputs)
    else:  # a batch of it takes three passes
        chances, wanted = random.dirichlet(np.ones(101), (2, 5)).astype(np.float32)
        task = RankerTask(random.random((5, 100, 7), np.float32), chances, wanted)
        rows, shape, twin = np.arange(5), (7, 1), reference.ranker_losses
    tables = random.normal(0, 0.2, (shape[0], 16)), random.normal(0, 0.3, (17, shape[1]))
    tables[1][:, task.timing.of_remaining.stop if kind == "timing" else 1 :] = 0  # the padding
    exact = Network(*(table.astype(np.float32).astype(np.float64) for table in tables))
    # Along a random direction in each table, since each entry would take too long.
    directions, amounts = [random.normal(0, 1, table.shape) for table in exact], np.zeros(2)

    def loss():
        moved = (it + a * d for it, a, d in zip(exact, amounts, directions, strict=True))
        return twin(task, Network(*moved)).sum()

    for _ in each_kernel():
        task.judge = RankerJudge(task) if kind == "ranker" else TimingJudge(task, ASKED_INPUTS)
        descent = Descent(task, Network(*(it.astype(np.float32) for it in exact)), 1, random)
        assert_allclose(descent.losses(rows), twin(task, exact), rtol=1e-4, atol=1e-6)
        descent.learn(rows)
        gradient = descent.as_network(descent.steppers[0].gradient)
        along = [np.vdot(*pair) for pair in zip(gradient, directions, strict=True)]
        assert_allclose(along, slopes(loss, amounts), rtol=1e-3, atol=1e-4)
        for before, slope, after in zip(exact, gradient, descent.network, strict=True):
            step = task.rate * slope / np.sqrt(slope**2 + 1e-6)  # Adam's first
            assert_allclose(after, before * (1 - task.rate * task.decay) - step, atol=1e-6)
