"""When the next event comes, when a case ends, and what is wrong now."""

import numpy as np
import pandas as pd
import pytest
from event_logs import DAY, HOUR, MINUTE, QUICK, START, ticket_model, tickets
from numpy.testing import assert_allclose

from w2rate import Event2Rate
from w2rate.events.profiles import Profiles
from w2rate.events.timeline import Timeline
from w2rate.events.timing import Bins
from w2rate.events.tracking.alarms import allowance, threshold_for

NOW = START + 5000 * HOUR


def case(name, *steps, start=NOW):
    items, gaps = steps[::2], steps[1::2]
    return pd.DataFrame({"user": name, "item": items, "time": start + np.cumsum([0, *gaps])})


CASES = pd.concat(
    [
        case("quick", "open", MINUTE, "quick"),
        case("slow", "open", MINUTE, "slow"),
        case("done", "open", MINUTE, "quick", HOUR, "check", MINUTE, "close", start=NOW - 9 * DAY),
    ]
)


def test_gaps_remaining_times_and_ends_follow_the_history():
    tracker = ticket_model().track(CASES)
    assert_allclose(
        tracker.when(["quick", "slow"]), np.outer([HOUR, DAY], [0.84, 1, 1.16]), rtol=0.08
    )
    assert_allclose(
        tracker.remaining(["quick", "slow", "done"], [0.5])[:, 0], [HOUR, DAY, 0], rtol=0.08
    )
    assert tracker.ended("done") > 0.99 > 0.01 > tracker.ended("slow")
    with pytest.raises(KeyError, match="'nobody' is not tracked"):
        tracker.when("nobody")
    with pytest.raises(ValueError, match="quantile"):
        tracker.when("slow", [50])


def test_cases_that_are_still_open_do_not_shorten_the_times():
    """Three in four slow cases are cut off by the log's end."""
    log = tickets(800)
    log["time"] -= (log.user.str[1:].astype(int) * HOUR * (1 - 32 / 800)).round()
    tracker = Event2Rate(log[log.time < START + 32 * HOUR], **QUICK).train().track(CASES)
    assert tracker.ended("slow") < 0.15
    assert_allclose([tracker.when("slow")[1], tracker.remaining("slow")[1]], DAY, rtol=0.15)


def test_overdue_ranks_silence_by_what_the_history_makes_likely():
    found = ticket_model().track(CASES).overdue(NOW + 5 * HOUR)
    assert found[0][0] == "quick" and found[0][1] < 0.02 and min(dict(found[1:]).values()) > 0.95
    assert ticket_model().track().overdue() == []
    earlier = ticket_model().track(case("old", "open", MINUTE, "quick", start=START))
    assert earlier.overdue() == [("old", pytest.approx(1))]  # the model's log went on for weeks


def test_a_right_step_at_a_wrong_time_shows_in_the_gap_alone():
    log = pd.concat(
        [
            case("late", "open", MINUTE, "quick", DAY, "check"),
            case("wrong", "open", MINUTE, "close"),
        ]
    )
    late, wrong = ticket_model().surprise(log)[[2, 4]]
    assert late["item"] < 0.1 and late["gap"] > 6 and wrong["item"] > 6 > 4 > wrong["gap"]


def test_missing_repeated_unknown_and_stuck_steps_are_anomalies_and_open_cases_are_not():
    log = pd.concat(
        [
            CASES,
            case("missing", "open", MINUTE, "quick", HOUR, "close", start=NOW - DAY),
            case(
                "repeated", "open", MINUTE, "quick", HOUR, "check", MINUTE, "check", start=NOW - DAY
            ),
            case("unknown", "open", MINUTE, "explode"),
            case("stuck", "open", MINUTE, "quick", start=NOW - 9 * DAY),
        ]
    )
    found = {name: signal for name, signal, _ in ticket_model().anomalies(log, 0.01)}
    assert found.keys() == {"missing", "repeated", "unknown", "stuck"}
    assert found["unknown"] == found["missing"] == "item" and found["stuck"] == "silence"


@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_false_alarms_come_at_most_at_the_rate_asked_for(rate):
    normal, fresh = tickets(2000, seed=1, first=1000), tickets(2000, seed=2, first=4000)
    own, given = (len(ticket_model().anomalies(fresh, rate, normal=it)) for it in (None, normal))
    # These tickets take no rare step, so only the times use their shares of the rate.
    assert own / 2000 < 1.3 * rate and rate / 20 < given / 2000 < 1.3 * rate
    with pytest.raises(ValueError, match="give a log of more as normal="):
        ticket_model().threshold(normal=CASES)


def test_a_process_that_keeps_making_new_kinds_keeps_the_rate():
    def with_errors(cases, seed, first):
        random, log = np.random.default_rng(seed), tickets(cases, seed, first)
        failed = (log.item == "check") & (random.random(len(log)) < 0.1)
        log.loc[failed, "item"] = [f"error {code}" for code in random.zipf(1.3, failed.sum())]
        return log

    model, fresh = Event2Rate(with_errors(1000, 0, 0), **QUICK).train(), with_errors(3000, 1, 2000)
    assert fresh.user[~fresh.item.isin(model.wv.index_to_key)].nunique() > 0.025 * 3000
    assert len(model.anomalies(fresh, 0.01)) < 0.01 * 3000
    usual = model.surprise(case("a", "open", MINUTE, "quick", HOUR, "novel"))[-1]["item"]
    assert model.surprise(case("b", "open", MINUTE, "novel"))[-1]["item"] > usual + 3


def test_a_threshold_holds_its_rate_beyond_the_cases_that_set_it():
    normal, fresh = np.random.default_rng(0).exponential(size=(2, 200_000, 4))
    assert (fresh > threshold_for(normal, 0.01, True)).any(axis=1).mean() == pytest.approx(
        0.01, 0.1
    )
    assert (fresh > threshold_for(normal[:100], 0.001, True)).any(axis=1).mean() < 0.003


def test_a_few_odd_normal_cases_do_not_hide_wrong_steps():
    normal = np.random.default_rng(0).exponential(size=(500, 4))
    normal[:2, 0] = 25
    assert threshold_for(normal, 0.01, True).item < 10


def test_a_long_case_has_a_bounded_chance_of_a_false_alarm():
    chances = np.exp(-allowance(np.arange(3_000_000), 20))
    assert (chances[:20] == 1).all() and chances.sum() < 2 * 20


def test_bins_keep_ties_together_and_give_back_their_quantiles():
    times = np.append(np.zeros(3000), np.random.default_rng(0).lognormal(0, 2, 7000))
    bins, levels = Bins.of(times), np.array([0.1, 0.29, 0.5, 0.9])
    shares = np.bincount(bins.holding(times)) / len(times)
    assert shares[0] == 0.3
    assert_allclose(bins.quantiles(shares[None], levels)[0], np.quantile(times, levels), rtol=0.01)
    asked = np.array([0, 1e-9, 1, 30])
    assert_allclose(bins.beyond(asked) @ shares, (times >= asked[:, None]).mean(axis=1), atol=0.002)


@pytest.mark.parametrize("gap", [0, 55, 0.9 * HOUR, 1.1 * HOUR, DAY, 50 * DAY])
def test_a_silence_is_as_surprising_once_it_has_ended_as_while_it_lasts(gap):
    tracker = ticket_model().track(CASES[:2])
    chance = tracker.overdue(NOW + MINUTE + gap)[0][1]
    engine = tracker._engine
    rows, times = engine.catalogue.rows_of(["check"]), np.float64([NOW + MINUTE + gap])
    judged = engine.judge(Timeline(np.int32([0]), rows, times))
    assert judged[0, 2] == pytest.approx(-np.log(chance), abs=1e-3)


def test_counts_show_a_step_too_many_at_once_and_a_step_too_few_when_the_case_is_over():
    looping = [[1, 3, loops] for loops in range(1, 9)] * 2
    profiles = Profiles.of(
        np.array([*looping, [1, 1, 0], [1, 1, 0], [9, 9, 9]]), np.arange(19) < 16
    )
    assert len(profiles.rows) == 9  # and none is of the case that stands alone
    cases = np.array([[1, 3, 4], [1, 3, 9], [2, 3, 4], [1, 1, 0]])
    still_open, over = (profiles.distances(cases, np.full(4, flag)) for flag in (False, True))
    assert still_open[0] == still_open[3] == over[0] == 0 and over[3] > 1
    assert 0 < 3 * still_open[1] < still_open[2] == over[2]


def test_varied_cases_at_hours_that_training_never_saw_keep_the_rate():
    def walks(cases, first):
        random, numbers = np.random.default_rng(first), first + np.arange(cases)[:, None]
        items = random.choice([1, 2, 5], (cases, 12)).cumsum(axis=1) % 30
        times = START + numbers + (1 + random.exponential(30, (cases, 12))).cumsum(axis=1).round()
        return {"user": numbers.repeat(12), "item": items.ravel(), "time": times.ravel()}

    model = Event2Rate(walks(1000, 0), epochs=2, dropout=0.1, **QUICK).train()
    assert len(model.anomalies(walks(3000, 20_000), 0.02)) < 0.03 * 3000


def test_cases_end_in_an_export_of_those_closed_lately():
    log = tickets(500).replace({"slow": "quick"})
    ends = log.groupby("user").time.transform("max")
    log["time"] += START + 9 * DAY + log.user.str[1:].astype(int) - ends
    tracker = Event2Rate(log, **QUICK).train().track(log)
    assert np.median(tracker.ended(tracker.users)) > 0.9 and not tracker.remaining("c1")[1]
