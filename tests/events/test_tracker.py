"""What a tracker promises: current states, honest restrictions and reasons, and its file."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from event_logs import DAY, QUICK, START, descriptions, ids, shop, shop_model, ticket_model, tickets
from numpy.testing import assert_allclose, assert_array_equal

from w2rate import Event2Rate
from w2rate.events.network import Network, Ranker
from w2rate.files.tensor_file import read_file, write_file

LOG, LATER = shop(), START + 201 * DAY


@pytest.fixture
def tracker():
    return shop_model().track(LOG)


def favourite(user):
    return LOG[LOG.user == user].item.mode()[0]


def test_it_ranks_a_users_favourite_and_theme(tracker):
    users = [f"u{number}" for number in range(400)]
    lists = tracker.predict_next(users, 11, at=LATER)
    assert np.mean([own[0][0] for own in lists] == np.array(list(map(favourite, users)))) > 0.8
    in_theme = [
        int(item[1:]) // 10 == n % 20 for n, own in enumerate(lists) for item in ids(own)[1:]
    ]
    assert np.mean(in_theme) > 0.8
    assert sum(chance for _, chance in tracker.predict_next("u1", 10**12)) == pytest.approx(1, 1e-4)
    assert tracker.predict_next("u1", 0) == [] == tracker.predict_next([])


def test_events_one_by_one_give_the_states_of_a_log_and_are_not_counted_twice(tracker):
    model, one_by_one = shop_model(), shop_model().track()
    log = LOG.sort_values(["time", "item"])
    surprises = [one_by_one.observe(*row) for row in log.itertuples(index=False)]
    assert one_by_one.predict_next(["u3", "nobody"]) == tracker.predict_next(["u3", "nobody"])
    assert tracker.predict_next("nobody") == model.track().predict_next("nobody")
    assert_array_equal(np.array(surprises, np.float32), model.surprise(log).tolist())


def test_a_stranger_gets_what_is_popular_now_even_an_item_that_is_new(tracker):
    tracker.observe([f"v{n}" for n in range(300)], ["novel"] * 300, [LATER] * 300)
    assert ids(tracker.predict_next("nobody", 1)) == ["novel"]
    assert "novel" not in ids(shop_model().track().predict_next("nobody", 999))


def test_among_and_exclude_seen_restrict_before_the_cut(tracker):
    seen, rare = set(LOG[LOG.user == "u1"].item), ids(tracker.predict_next("u1", 999))[-2:]
    found = tracker.predict_next("u1", among=[*rare, "not stocked"])
    assert set(ids(found)) == set(rare) and sum(dict(found).values()) == pytest.approx(1, 1e-4)
    assert set(ids(tracker.predict_next("u1", 999, exclude_seen=True))) == set(LOG.item) - seen
    assert tracker.predict_next("u1", among=seen, exclude_seen=True) == []
    assert tracker.predict_next("u1", among=[]) == []
    with pytest.raises(KeyError, match="x1"):
        tracker.predict_next("u1", among=["x1"])
    with pytest.raises(TypeError, match="must list"):
        tracker.predict_next("u1", among="i001")


def test_exclude_seen_remembers_more_items_than_have_counts(tracker, tmp_path):
    items = [f"n{number % 1500}" for number in range(6000)]
    tracker.observe(["u1"] * 6000, items, LATER + np.arange(6000))
    tracker.save(tmp_path / "tracker")
    for each in (tracker, shop_model().load_tracker(tmp_path / "tracker")):
        left = ids(each.predict_next("u1", 9999, exclude_seen=True))
        assert set(left) == set(LOG.item) - set(LOG[LOG.user == "u1"].item)


@pytest.mark.parametrize("has_ranker", [True, False])
def test_reasons_are_what_moved_the_score(has_ranker):
    model = copy.deepcopy(shop_model())
    assert model.tuned["ranker"]
    model._state.ranker = model._state.ranker if has_ranker else None
    tracker = model.track(LOG)
    assert tracker.explain("u2", favourite("u2"))[0][0] == "own repeats"
    tracker.observe("fresh", "i050", LATER)
    before = tracker.predict_next("fresh")
    reasons = tracker.explain("fresh", "i051")
    assert reasons[0][0] == "after i050" and sum(dict(reasons).values()) == pytest.approx(1, 0.02)
    assert tracker.predict_next("fresh") == before
    tracker.observe([f"v{n}" for n in range(300)], ["i199"] * 300, [LATER] * 300)
    assert tracker.explain("who", "i199") == [("trend", 1)]
    # The ranker has learned that trends mean nothing to this shop's customers.
    rose = "i199" in ids(tracker.predict_next("fresh", 20))
    assert rose != has_ranker and (not rose or tracker.explain("fresh", "i199")[0][0] == "trend")


def test_a_late_event_is_refused_and_nothing_of_its_batch_is_taken(tracker):
    before = tracker.predict_next(["u1", "u2", "nobody"])
    with pytest.raises(ValueError, match="'u1' is late"):
        tracker.observe("u1", "i001", START)
    with pytest.raises(ValueError, match="'u1' is late"):
        tracker.observe(["new", "u2", "u1"], ["x", "y", "z"], [LATER, LATER, START])
    with pytest.raises(ValueError, match="before the last event"):
        tracker.predict_next("u1", at=START)
    assert tracker.predict_next(["u1", "u2", "nobody"]) == before and "new" not in tracker


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (("", "a", LATER), "the user is empty"),
        (("a", None, LATER), "the item is empty"),
        (("a", "b", None), "needs one"),
        (("a", "b", float("nan")), "the time nan"),
        (("a", "b", 1e300), "beyond"),
        (("a", "b", "2024-01-01"), "is a date"),
        ((["a"], ["b", "c"], [LATER]), "one of each"),
        ((["a"], "b", LATER), "a sequence of each"),
    ],
)
def test_a_bad_event_is_explained(tracker, event, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tracker.observe(*event)
    assert len(tracker) == 400


def test_a_saved_tracker_goes_on_as_it_would_have(tracker, tmp_path):
    tracker.observe(["u1", 7], ["novel", "i003"], [LATER] * 2)
    tracker.save(tmp_path / "tracker")
    loaded = shop_model().load_tracker(tmp_path / "tracker")
    assert loaded.users == tracker.users
    surprises = [each.observe("u1", "i004", LATER) for each in (tracker, loaded)]
    assert_allclose(*surprises, rtol=1e-4)
    for user in ("u1", 7, "7", "nobody"):
        found, expected = (dict(each.predict_next(user, 999)) for each in (loaded, tracker))
        assert found == pytest.approx(expected, rel=1e-3)
    with pytest.raises(ValueError, match="another model"):
        ticket_model().load_tracker(tmp_path / "tracker")


def test_a_damaged_tracker_is_refused_or_harmless(tracker, tmp_path):
    tracker.save(tmp_path / "tracker")
    stored, refused = read_file(tmp_path / "tracker"), 0
    for name, tensor in stored.tensors.items():
        for spoilt in (
            tensor[1:],
            np.full_like(tensor, 99 if tensor.itemsize == 1 else 1e6),
            -tensor,
        ):
            write_file(
                tmp_path / "bad", stored.kind, stored.metadata, stored.tensors | {name: spoilt}
            )
            try:
                loaded = shop_model().load_tracker(tmp_path / "bad")
                loaded.observe("u1", "i001", 2 * LATER), loaded.predict_next("u1"), loaded.overdue()
            except ValueError:
                refused += 1
    assert refused > 2 * len(stored.tensors)


def test_no_user_is_in_the_model_and_a_forgotten_one_is_not_in_the_tracker(tracker, tmp_path):
    shop_model().save(tmp_path / "model")
    assert b"u399" not in (tmp_path / "model").read_bytes()
    assert tracker.forget("u399") and not tracker.forget("u399")
    tracker.save(tmp_path / "tracker")
    saved = (tmp_path / "tracker").read_bytes()
    assert b"u398" in saved and b"u399" not in saved
    assert tracker.predict_next("u399") == tracker.predict_next("nobody")
    fresh = shop_model().track(LOG)
    assert tracker.observe("other", "i001", LATER) == fresh.observe("other", "i001", LATER)
    assert tracker.predict_next("other") == fresh.predict_next("other")


def test_queries_from_threads_beside_observe(tracker):
    before = [dict(tracker.predict_next(f"u{n}", 999))[favourite(f"u{n}")] for n in range(4)]

    def work(job):
        for step in range(150):
            if job == 0:
                tracker.observe(f"w{step}", f"new{step}", LATER + step)
            else:
                found = dict(tracker.predict_next(f"u{job}", 999))
                assert sum(found.values()) == pytest.approx(1, 1e-4)
                assert found[favourite(f"u{job}")] == pytest.approx(before[job], 0.3)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(tracker) == 550


def test_a_new_item_is_recommended_from_its_words_at_once(tmp_path):
    model = copy.deepcopy(shop_model())
    earlier = model.track(LOG)
    earlier.save(tmp_path / "tracker")
    items = pd.DataFrame(
        {"item": ["new3", "new4", "i000"], "about": ["theme3", "a theme4!", "theme9"]}
    )
    model.add_items(items)
    for tracker in (earlier, model.track(LOG), model.load_tracker(tmp_path / "tracker")):
        for theme in (3, 4):
            assert ids(tracker.predict_next(f"u{theme}", 1, among=["new3", "new4"])) == [
                f"new{theme}"
            ]
    assert model.wv.most_similar("new3")[0][0].startswith("i03")
    assert model.wv.most_similar("i000")[0][0].startswith("i00")
    with pytest.raises(ValueError, match="train it with items="):
        ticket_model().add_items({"x": "y"})


def test_among_few_kinds_an_added_item_reaches_every_tracker_alike(tmp_path):
    log, words = LOG[LOG.item < "i060"], dict(list(descriptions().items())[:60])
    model = Event2Rate(log, items=words, epochs=3, dropout=0.1, **QUICK).train()
    earlier, unsaved = model.track(log), model.track(log)
    earlier.save(tmp_path / "tracker")
    model.add_items({"new3": "theme3 thing"})
    expected = dict(model.track(log).predict_next("u3", 99))
    assert expected["new3"] > 1e-3
    for tracker in (unsaved, model.load_tracker(tmp_path / "tracker")):
        assert dict(tracker.predict_next("u3", 99)) == pytest.approx(expected, rel=1e-3)
        assert tracker.observe("u3", "new3", LATER).item < 8


def test_times_may_be_dates_in_any_form():
    log = tickets(40).assign(time=lambda log: pd.to_datetime(log.time, unit="s"))
    tracker = Event2Rate(log, vector_size=4, epochs=1, workers=1).train().track()
    moment = pd.Timestamp("2030-01-02 03:04:05")
    forms = [moment, moment.to_pydatetime(), moment.to_datetime64(), "2030-01-02T04:04:05+01:00"]
    for user, time in enumerate(forms):
        tracker.observe(user, "open", time)
    tracker.observe(np.array([4]), pd.Series(["open"]), np.array([moment], "M8[ns]"))
    tracker.observe([5], ["open"], pd.Series([moment]))
    assert {tracker._engine.users.latest(place) for place in range(6)} == {moment.timestamp()}


def test_a_restricted_list_is_the_whole_list_filtered_even_with_a_ranker():
    random = np.random.default_rng(0)
    tables = (random.normal(0, 0.3, shape).astype(np.float32) for shape in ((40, 16), (17, 1)))
    model = copy.deepcopy(shop_model())
    model._state.ranker = Ranker(Network(*tables), np.float32([[-30] * 40, [30] * 40]))
    tracker = model.track(LOG)
    whole = ids(tracker.predict_next("u1", 60))
    assert ids(tracker.predict_next("u1", 60, among=sorted(whole[::2]))) == whole[::2]


def test_the_order_of_a_batch_within_an_instant_changes_no_answer():
    news = LOG[:300].assign(time=LATER, user=LOG.user[:300].str[:2])
    found = []
    for seed in (0, 1):
        tracker = shop_model().track(LOG)
        tracker.observe(*pa.table(news.sample(frac=1, random_state=seed)).columns[:3])
        found.append((tracker.predict_next(["u1", "u2", "nobody"]), tracker.explain("u1", "i011")))
    assert found[0] == found[1]


def test_among_few_kinds_a_new_one_is_recommended_by_its_trend_and_still_surprises():
    tracker = ticket_model().track()
    found = tracker.observe(range(900), ["hot"] * 900, [START + 999 * DAY] * 900)
    assert (found["item"] == 30).all() and "hot" in ids(tracker.predict_next(1, 2))


def test_later_dates_are_read_as_those_of_the_models_log_were():
    written = pd.to_datetime(tickets(40).time, unit="s").dt.strftime("%d/%m/%Y %H:%M")
    model = Event2Rate(tickets(40).assign(time=written), vector_size=4, epochs=1, workers=1).train()
    tracker = copy.copy(model).track({"user": ["a"], "item": ["open"], "time": ["01/12/2023"]})
    tracker.observe("b", "open", "02/12/2023")
    assert tracker._engine.lasts(np.arange(2)).tolist() == [1701388800, 1701388800 + DAY]
