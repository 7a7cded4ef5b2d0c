"""Training an event model: its input, its runs, its updates and its files."""

import copy
import pickle
import shutil
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, QUICK, START, descriptions, ids, shop, shop_model, ticket_model, tickets
from numpy.testing import assert_array_equal

from w2rate import Event2Rate, InputWarning, NotTrainedError
from w2rate.evaluation import split_by_date
from w2rate.events.fit import trials
from w2rate.events.fit.material import Material
from w2rate.files.tensor_file import read_file, write_file
from w2rate.tables.event_log import read_log
from w2rate.training.communicator import ALONE

SHORT = QUICK | {"epochs": 3, "dropout": 0.2}
SMALL = shop(50)


def answers(model, log=SMALL):
    tracker, users = model.track(log), sorted(set(log.user))[:5]
    return tracker.predict_next(users), tracker.when(users).tolist(), model.surprise(log).tolist()


def test_shuffling_the_rows_or_saving_them_changes_no_answer(tmp_path):
    shuffled = SMALL.sample(frac=1, random_state=0)
    shuffled.rename(columns={"user": "who"}).to_csv(tmp_path / "log.csv", index=False)
    model = Event2Rate(SMALL, **SHORT).train()
    from_file = Event2Rate(tmp_path / "log.csv", user="who", **SHORT).train()
    from_file.user = "user"
    assert answers(Event2Rate(shuffled, **SHORT).train()) == answers(model) == answers(from_file)
    assert_array_equal(
        model.surprise(shuffled), model.surprise(SMALL)[SMALL.index.get_indexer(shuffled.index)]
    )


def test_ordered_ties_and_rows_without_times_keep_their_order():
    log = pd.DataFrame({"user": np.arange(600) // 3, "item": ["c", "007", 7] * 200, "time": 0})
    for settings in ({"ties": "ordered"}, {"time": None}):
        model = Event2Rate(log, **QUICK | settings).train()
        tracker, time = model.track(), 0 if "ties" in settings else None
        for item, following in (("c", "007"), ("007", 7)):
            tracker.observe("x", item, time)
            assert ids(tracker.predict_next("x", 1)) == [following]
    with pytest.raises(ValueError, match="time=None"):
        tracker.when("x")
    events = model.update(pd.concat([log, log[:3].assign(user=999)])).update(log[:3]).wv
    assert events.get_vecattr("c", "count") == 202


@pytest.mark.parametrize(
    "log",
    [
        {"user": [1, 1], "item": ["a", "a"], "time": [0, 0]},
        {"user": [1] * 3000, "item": np.arange(3000) % 7, "time": np.arange(3000) * 1e15},
        {"user": np.arange(4000) % 2, "item": np.arange(4000), "time": np.zeros(4000)},
        {"user": np.arange(900) % 450, "item": np.arange(900), "time": np.arange(900) * -1e-9},
    ],
    ids=["one basket", "one user", "huge baskets", "no item twice"],
)
def test_odd_logs_give_finite_answers(log):
    model = pickle.loads(pickle.dumps(Event2Rate(log, **SHORT).train()))
    tracker = model.track(log)
    assert sum(dict(tracker.predict_next(1, 9999)).values()) == pytest.approx(1, 1e-3)
    assert np.isfinite([*tracker.when(1), *tracker.remaining(1), tracker.overdue()[0][1]]).all()
    assert np.isfinite(model.surprise(log).tolist()).all()


@pytest.mark.parametrize(
    ("log", "settings", "message"),
    [
        (None, {}, "no log to train on"),
        (SMALL[:0], {}, "no rows"),
        (SMALL.assign(user=range(len(SMALL))), {}, "user of its own"),
        (SMALL, {"item": "sku"}, "sku"),
        (SMALL, {"ties": "random"}, "ties must be"),
        (SMALL, {"user": SMALL.user}, "column's name"),
        (SMALL.assign(time="01/02/2024"), {}, "day_first"),
    ],
)
def test_a_bad_log_is_explained(log, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Event2Rate(log, **settings).train()


def test_another_clock_is_refused():
    with pytest.raises(ValueError, match="plain numbers, and this log's are dates"):
        shop_model().track(SMALL.assign(time="2024-01-01"))


def test_hours_are_used_where_they_tell_something():
    hours = np.random.default_rng(0).integers(0, 24 * 50, 3000)
    meals = np.where(hours % 24 < 12, "toast", "soup")
    log = pd.DataFrame(
        {"user": np.arange(3000) % 300, "item": meals, "time": hours * 3600 + 19_000 * DAY}
    )
    model = Event2Rate(log, **QUICK).train()
    tracker, day = model.track(log), 19_100 * DAY
    assert model.tuned["hours"] and not shop_model().tuned["hours"]
    assert [ids(tracker.predict_next(0, 1, at=day + h * 3600)) for h in (8, 20)] == [
        ["toast"],
        ["soup"],
    ]


def test_the_events_that_tuning_held_back_are_learned():
    log = tickets(300)
    log.loc[(log.time > log.time.quantile(0.92)) & (log.item == "check"), "item"] = "audit"
    tracker = Event2Rate(log, **QUICK).train().track()
    tracker.observe(["x"] * 3, ["open", "quick", "audit"], log.time.max() + np.array([0, 60, 3660]))
    assert dict(tracker.predict_next("x"))["close"] > 0.9


def test_a_run_resumes_to_the_same_bits(tmp_path):
    class Stop:
        def on_epoch_end(self, model):
            raise KeyboardInterrupt

    whole = Event2Rate(SMALL, items=descriptions(), **SHORT).train()
    with pytest.raises(KeyboardInterrupt):
        Event2Rate(SMALL, items=descriptions(), **SHORT).train(
            checkpoint=tmp_path / "run", callbacks=[Stop()]
        )
    model = Event2Rate.load(tmp_path / "run", mmap="r")
    assert model.track(SMALL).predict_next("u1")
    for ask in (lambda: model.track(SMALL).when("u1"), lambda: model.update(SMALL)):
        with pytest.raises((NotTrainedError, ValueError), match="resume=True"):
            ask()
    assert answers(model.train(SMALL, items=descriptions(), resume=True)) == answers(whole)


def test_threads_learn_as_one_does():
    one, many = (Event2Rate(shop(), **SHORT | {"workers": n}).train().history[-1] for n in (1, 3))
    assert many.loss == pytest.approx(one.loss, rel=0.05) and many.words == one.words == len(shop())


@pytest.mark.parametrize("workers", [1, 2])
def test_trials_keep_every_change_that_gains_even_if_two_start_together(monkeypatch, workers):
    together, runs = threading.Barrier(workers, timeout=30), []

    def run(self, trial, threads, progress):
        recipe, constants = trial.state.recipe, trial.state.constants
        runs.append(trial.change.name)
        if trial.change.name in ("uses_hours", "tie") and runs.count(trial.change.name) == 1:
            together.wait()
        trial.lows.append(constants.scale**-1 - constants.uses_hours - recipe.tie)
        trial.is_done = True

    monkeypatch.setattr(trials.Trials, "_run", run)
    settings = Event2Rate(workers=workers, dropout=0.2).settings
    best = trials.Trials(Material(read_log(shop()), {}, settings), None, None, ALONE, False).best()
    assert (best.recipe.tie, best.constants.uses_hours, best.constants.scale) == (2, True, 4)
    assert len(runs) == 3 + workers


@pytest.mark.parametrize(
    ("lows", "shows_early", "is_hopeless"),
    [
        ([9], False, False),
        ([5, 4.9], False, True),
        ([5, 4], False, False),
        ([5, 4], True, True),
        ([3.9, 3.4], True, False),
    ],
)
def test_a_trial_is_given_up_when_it_cannot_catch_up(lows, shows_early, is_hopeless):
    change = trials.Change("recipe", "tie", 2, shows_early=shows_early)
    trial = trials.Trial(None, change, trials.Trial(None, lows=[4, 3.5, 3]), lows)
    assert trial.is_hopeless == is_hopeless


@pytest.mark.skipif(not shutil.which("mpiexec"), reason="needs MPI")
def test_ranks_share_the_users_and_end_with_one_model(tmp_path):
    shop().to_csv(tmp_path / "log.csv", index=False)
    script = (
        "from w2rate import Event2Rate; from mpi4py import MPI\n"
        f"model = Event2Rate('log.csv', mpi=True, **{SHORT}).train(); model.save('model')\n"
        "tracker = model.track('log.csv'); "
        "own = tracker.predict_next('u1'), list(tracker.when('u1'))\n"
        "assert MPI.COMM_WORLD.allgather(own) == [own, own]"
    )
    subprocess.run(
        ["mpiexec", "-n", "2", sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=200
    )
    alone, together = Event2Rate(shop(), **SHORT).train(), Event2Rate.load(tmp_path / "model")
    assert together.history[-1].words == len(shop())
    assert together.history[-1].loss == pytest.approx(alone.history[-1].loss, rel=0.15)


@pytest.mark.parametrize("is_whole", [True, False])
def test_an_update_learns_new_items_once_and_keeps_the_old(is_whole):
    model, log, later = copy.deepcopy(shop_model()), shop(), START + 201 * DAY
    rows = [(f"v{n}", item, later + n + 999 * k) for n in range(150) for k, item in enumerate("xy")]
    news = pd.DataFrame(rows, columns=log.columns)
    earlier, given = model.track(log), pd.concat([log if is_whole else log[-50:], news])
    before = earlier.predict_next(sorted(set(log.user)), 1)
    tracker = model.update(given).track(log)
    assert earlier.predict_next(sorted(set(log.user)), 1) == before
    after = tracker.predict_next(sorted(set(log.user)), 3)
    assert np.mean([ids(old)[0] in ids(new) for old, new in zip(before, after, strict=True)]) > 0.9
    tracker.observe("w", "x", later + DAY)
    assert ids(tracker.predict_next("w", 1, exclude_seen=True)) == ["y"]
    assert model._state.vocabulary.counts.sum() == model._state.counts.clocks[0] == len(log) + 300
    with pytest.warns(InputWarning, match="no event later"):
        assert answers(copy.deepcopy(model).update(given)) == answers(model)


def test_an_update_that_is_interrupted_leaves_the_model_as_it_was():
    class Stop:
        def on_epoch_end(self, model):
            raise KeyboardInterrupt

    model = copy.deepcopy(shop_model())
    model.callbacks = [Stop()]
    with pytest.raises(KeyboardInterrupt):
        model.update(SMALL.assign(time=SMALL.time + 300 * DAY))
    assert answers(model) == answers(shop_model())


@pytest.mark.parametrize(("trained", "log"), [(shop_model, SMALL), (ticket_model, tickets(9))])
def test_files_pickles_and_compact_copies_answer_as_the_model(tmp_path, trained, log):
    model, small = trained(), trained().compact()
    for name, each in (("full", model), ("small", small)):
        each.save(tmp_path / name)
        copies = [Event2Rate.load(tmp_path / name, mmap) for mmap in (None, "r")]
        for other in (*copies, pickle.loads(pickle.dumps(each))):
            assert (
                answers(other, log) == answers(each, log) and other.threshold() == model.threshold()
            )
    assert np.abs(small.surprise(log)["item"] - model.surprise(log)["item"]).mean() < 0.05
    assert (tmp_path / "small").stat().st_size < (tmp_path / "full").stat().st_size


def test_a_compact_model_keeps_the_commonest_items():
    small = shop_model().compact(50)
    commonest = shop().item.value_counts()
    assert commonest[small.wv.index_to_key].min() >= commonest.iloc[50] and len(small.wv) == 50
    assert len(small.track().predict_next("nobody", 999)) == 50


@pytest.mark.parametrize(("trained", "log"), [(shop_model, SMALL[:9]), (ticket_model, tickets(3))])
def test_a_damaged_model_is_refused_or_harmless(tmp_path, trained, log):
    trained().save(tmp_path / "model")
    stored, refused = read_file(tmp_path / "model"), 0
    for name, tensor in stored.tensors.items():
        for spoilt in (
            tensor[1:],
            tensor[..., 1:],
            np.full_like(tensor, 250 if tensor.itemsize < 4 else 1e6),
        ):
            write_file(
                tmp_path / "bad",
                stored.kind,
                stored.metadata,
                stored.tensors | {name: spoilt.copy()},
            )
            try:
                with np.errstate(all="ignore"):
                    answers(Event2Rate.load(tmp_path / "bad"), log)
            except ValueError:
                refused += 1
    assert refused > len(stored.tensors)


def test_split_by_date_puts_the_plain_methods_beside_the_model():
    found = split_by_date(shop(), items=descriptions(), **SHORT)
    ours, own, popular, _ = found.ranking.values()
    assert ours.ndcg.mean > own.ndcg.mean > popular.ndcg.mean + popular.ndcg.margin
    assert own.new.mean < 0.1 < ours.new.mean and own.repeats.mean > 0.7
    assert found.model._state.until < shop().time.quantile(0.901) and not found.next_activity
    assert "live transitions" in str(found) and f"{ours.ndcg.mean:.3f}" in str(found)
    assert f"gap (d): Event2Rate {found.gap_error['Event2Rate'].mean / DAY:.4g} ±" in str(found)


def test_split_by_date_lets_no_method_see_the_instant_that_it_ranks():
    """Each day, everybody takes an item that nobody has had before."""
    days = np.arange(4000) // 20
    found = split_by_date({"user": np.arange(4000) % 20, "item": days, "time": days}, **SHORT)
    assert [ranking.ndcg.mean for ranking in found.ranking.values()] == [0] * 4


def test_split_by_date_scores_activities_and_gaps():
    found = split_by_date(tickets(), **SHORT)
    assert [figure.mean for figure in found.next_activity.values()] == pytest.approx(
        [0.9] * 2, abs=0.04
    )
    ours, plain = found.gap_error.values()
    assert ours.mean < 1.3 * plain.mean < 2000 and 0.7 < found.interval < 0.92
    with pytest.raises(ValueError, match="cannot be split by date"):
        split_by_date(SMALL.assign(time=0))


def test_a_stray_date_is_named_in_training_and_in_an_update():
    log = SMALL.assign(time=SMALL.time.mask(np.arange(len(SMALL)) == 7, 4.2e9))
    for learn in (Event2Rate().train, copy.deepcopy(shop_model()).update):
        with pytest.raises(ValueError, match=r"row 7 .* years after"):
            learn(log)


def test_updates_that_would_spoil_a_model_are_refused_or_only_count():
    model, later = copy.deepcopy(ticket_model()), tickets(200, first=1000)
    weights = model._state.weights.targets.copy()
    assert_array_equal(model.update(later[later.item != "open"])._state.weights.targets, weights)
    assert model.wv.get_vecattr("close", "count") == 800
    with pytest.raises(ValueError, match="train it anew"):
        model.update(later.assign(item=range(800), time=later.time + 99 * DAY))
    untimed = Event2Rate(SMALL[:300].sort_values("user"), time=None, **SHORT).train()
    with pytest.raises(ValueError, match="put those at the end"):
        untimed.update(SMALL.sort_values("user"))


def test_an_update_from_the_recent_part_learns_the_cases_that_begin_in_it():
    later = tickets(600, first=1000)
    later["item"] = later.item.replace("slow", "quick")

    def surprise(model):
        return model.surprise(later[later.user == later.user.iloc[0]])["item"][1]

    assert surprise(copy.deepcopy(ticket_model()).update(later)) < surprise(ticket_model()) - 0.1
