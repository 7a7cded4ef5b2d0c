"""The commands for event logs, `watch` among them, and the pictures."""

import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from event_logs import DAY, HOUR, START, shop, ticket_model, tickets

from w2rate import Event2Rate
from w2rate.cli import main
from w2rate.events.tracking.watcher import Watcher
from w2rate.plots import plot_case, plot_process

SHORT = ["--vector-size", "8", "--epochs", "2", "--dropout", "0.1", "--workers", "1", "-q"]
WATCH = ["watch", "model", "live.csv", "--state", "state", "-o", "alerts"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ticket_model().save("model")
    return tmp_path


def live_log():
    """One case has a wrong step, and one is stuck."""
    log = tickets(300, seed=1, first=1000)
    log.loc[(log.user == "c1020") & (log.item == "check"), "item"] = "explode"
    return log[(log.user != "c1200") | (log.item == "open")]


def alerts(folder):
    return [json.loads(line) for line in (folder / "alerts").read_text().splitlines()]


def test_train_update_recommend_and_evaluate(capsys):
    log = shop(60).rename(columns={"user": "who"})
    log[:500].to_csv("first.csv", index=False), log.to_csv("log.csv", index=False)
    assert main(["train-events", "first.csv", "--user", "who", "-o", "shop", *SHORT]) == 0
    assert main(["train-events", "log.csv", "--update", "shop", "-o", "shop", "-q"]) == 0
    assert main(["recommend", "shop", "log.csv", "-n", "3", "--exclude-seen", "-o", "top.csv"]) == 0
    top, model = pd.read_csv("top.csv"), Event2Rate.load("shop")
    expected = model.track(log).predict_next("u7", 3, exclude_seen=True)
    assert len(top) == 180 and list(top[top.user == "u7"].item) == [item for item, _ in expected]
    assert f"{len(log):,} events" in repr(model)
    assert main(["split-by-date", "log.csv", "--user", "who", "--json", *SHORT]) == 0
    assert json.loads(capsys.readouterr().out)["ranking"]["own frequency"]["repeats"]["mean"] > 0.5
    assert main(["info", "shop"]) == main(["similar", "shop", "i001"]) == 0
    assert main(["compact", "shop", "-o", "small"]) == 0
    assert main(["train-events", "log.csv", "--user", "who", "-o", "log.csv"]) == 1
    assert main(["recommend", "model", "log.csv"]) == 1 and "'user'" in capsys.readouterr().err


def test_watch_alerts_with_what_was_expected(folder, capsys):
    live_log().to_csv("live.csv", index=False)
    with open("live.csv", "a") as file:
        file.write(f",open,{START}\nx,open,never\nc1299,open,{START}\n")
    assert main([*WATCH, "--once", "--false-alarms", "0.002"]) == 0
    found = {(alert["user"], alert["signal"], alert["item"]): alert for alert in alerts(folder)}
    flagged = {user for user, _, _ in found}
    assert {"c1020", "c1200"} <= flagged and len(flagged) <= 4  # of 300, at 1 in 500
    assert found["c1020", "item", "explode"]["expected"][0]["item"] == "check"
    assert 45 < next(it for key, it in found.items() if key[0] == "c1200")["expected_gap"][1] < 75
    faults = capsys.readouterr().err
    assert "an id is empty" in faults and "'never'" in faults and "earlier than 'c1299'" in faults


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_watch_resumes_after_a_kill_with_nothing_lost_or_counted_twice(folder, stop):
    text = live_log().to_csv(index=False)
    (folder / "live.csv").write_text(text[: len(text) // 2])  # which ends within a line
    with subprocess.Popen([sys.executable, "-m", "w2rate", *WATCH]) as process:
        try:
            deadline = time.monotonic() + 120
            while not (
                (folder / "alerts").exists() and b"explode" in (folder / "alerts").read_bytes()
            ):
                assert time.monotonic() < deadline and process.poll() is None
                time.sleep(0.02)
        finally:
            process.send_signal(stop)
    (folder / "live.csv").write_text(text)
    assert main([*WATCH, "--once"]) == main([*WATCH, "--once"]) == 0
    found = [(alert["user"], alert["signal"], alert["line"]) for alert in alerts(folder)]
    assert len(found) == len(set(found)) and {"c1020", "c1200"} <= {user for user, _, _ in found}
    counted = ticket_model().load_tracker("state")._engine.catalogue.live.arrays()["clocks"][0]
    assert counted == len(tickets()) + len(live_log())


@pytest.mark.parametrize("rate", [0.002, 0.05])
def test_a_watcher_keeps_the_rate_of_false_alarms(folder, rate):
    tickets(5000, seed=2, first=1000).to_csv("live.csv", index=False)
    assert main([*WATCH, "--once", "--false-alarms", str(rate)]) == 0
    assert len({alert["user"] for alert in alerts(folder)}) <= rate * 5000


def test_a_watcher_drops_ended_and_idle_cases_and_keeps_open_ones():
    model, log = ticket_model(), tickets(3000, seed=1, first=1000)
    log = log[(log.user.str[-1] != "0") | (log.item == "open")].astype(str)
    watcher, most = Watcher(model.track(), model.threshold(), 0.01), 0
    for start in range(0, len(log), 500):
        part = log[start : start + 500]
        watcher.take([list(part[column]) for column in part], range(len(part)))
        most = max(most, len(watcher.tracker))
    assert most < 1500
    now = str(float(log.time.iloc[-1]) + DAY)
    watcher.take([["open", "open"], ["open", "slow"], [now, now]], [1, 2])
    assert not [alert for alert in watcher.sweep(2 * HOUR) if alert["user"] == "open"]
    assert "open" in watcher.tracker and len(watcher.tracker) < 10
    assert "open" in [alert["user"] for alert in watcher.sweep(900 * DAY)] and not len(
        watcher.tracker
    )


def test_the_map_shows_chances_waits_and_labels_as_text(folder):
    log = tickets(400).replace({"check": r"$\frac{$ <b>"})
    model = Event2Rate(log[:-30], vector_size=8, workers=1).train()
    figure = plot_process(model, log[:-30])
    texts = [text.get_text() for text in figure.axes[0].texts]
    share = (log[:-30].item == "slow").sum() / log[:-30].item.isin(["slow", "quick"]).sum()
    assert r"$\frac{$ <b>" in texts and any(text.startswith(f"{share:.0%}, ") for text in texts)
    assert len(figure.axes[0].texts) == 7 + 7 and any(
        text.endswith((" 24 h", " 1 d")) for text in texts
    )
    assert "100%, 1 min" in texts
    figure.savefig(folder / "map.svg")
    timeline = plot_case(model, log[:2], "c0")
    timeline.savefig(folder / "case.png")
    assert "next:\n    $\\frac{$ <b>" in timeline.axes[0].texts[0].get_text()
    tickets(20).to_csv("log.csv", index=False)
    assert main(["plot-events", "model", "log.csv", "--case", "c3", "-o", "c3.png"]) == 0
    assert (folder / "c3.png").read_bytes().startswith(b"\x89PNG")
    assert main(["plot-events", "model", "log.csv", "--case", "nobody", "-o", "c3.png"]) == 1


def test_one_mistyped_year_ends_no_other_case():
    model = ticket_model()
    watcher = Watcher(model.track(), model.threshold(), 0.01)
    for user, time_ in (("a", START), ("b", START + 1), ("typo", 4e9), ("c", START + 2)):
        watcher.take([[user], ["open"], [str(time_)]], [1])
        assert not watcher.sweep()
    assert len(watcher.tracker) == 4


def test_watch_goes_on_with_an_updated_model_and_forgets_whom_it_is_told_to(folder):
    log = live_log()
    log.loc[(log.user == "c1250") & (log.item == "check"), "item"] = "melt"
    log[:900].to_csv("live.csv", index=False)
    assert main([*WATCH, "--once"]) == 0
    assert {"c1020", "c1200"} <= {alert["user"] for alert in alerts(folder)}
    model = Event2Rate.load("model").update(tickets(700))
    model.save("model")
    log.to_csv("live.csv", index=False)
    assert main([*WATCH, "--once"]) == 0
    found = [(alert["user"], alert["signal"], alert["line"]) for alert in alerts(folder)]
    assert len(found) == len(set(found))
    assert len({user for user, _, _ in found} - {"c1020", "c1200", "c1250"}) <= 3  # 1 in 100
    items = [alert["item"] for alert in alerts(folder)]
    assert items.count("explode") == items.count("melt") == 1

    watcher = Watcher(model.track(), model.threshold(), 0.01)
    watcher.take([["secret"] * 2, ["open"] * 2, [str(START), str(START + 1)]], [1, 2])
    assert watcher.sweep()[0]["signal"] == "counts"
    watcher.save("state", None)
    tracker = model.load_tracker("state")
    assert tracker.forget("secret")
    tracker.save("state")
    assert b"secret" not in (folder / "state").read_bytes()


def test_excels_csv_needs_only_its_encoding(folder, capsys):
    tickets().replace("check", "prüfen").to_csv("old.csv", index=False, encoding="cp1252")
    live_log().replace("check", "prüfen").to_csv("live.csv", index=False, encoding="cp1252")
    (folder / "items.csv").write_text("item,text\nprüfen,Prüfung\n", encoding="cp1252")
    train = ["train-events", "old.csv", "--items", "items.csv", "-o", "model", *SHORT]
    assert main(train) == 1
    advice = capsys.readouterr().err
    assert "encoding=" in advice and "errors=" not in advice
    assert main([*train, "--encoding", "cp1252"]) == main([*WATCH, "--once"]) == 0
    wrong = next(alert for alert in alerts(folder) if alert["item"] == "explode")
    assert wrong["expected"][0]["item"] == "prüfen" and not capsys.readouterr().err


def test_one_look_at_a_file_reads_a_last_line_that_has_no_end(folder, capsys):
    (folder / "live.csv").write_text(f"user,item,time\nx,open,{START}\nx,explode,{START + 60}")
    assert main(["watch", "model", "live.csv", "--once"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[0])["item"] == "explode"


def test_stray_spaces_make_no_new_case_or_activity():
    clean, padded = ticket_model().track(), ticket_model().track()
    for tracker, space in ((clean, ""), (padded, "\xa0")):
        tracker.observe("x", f"{space}open", START)
        tracker.observe(f"x{space}", f"check{space}", START + 60)
    assert padded.predict_next("x") == clean.predict_next("x")
    assert padded.forget("x ") and not padded.users


def test_a_cases_forecast_fits_its_picture_with_long_names():
    log = tickets().assign(item=lambda log: log.item + " the confirmation of the receipt")
    model = Event2Rate(log, vector_size=8, epochs=1, dropout=0, workers=1).train()
    (figure := plot_case(model, log, log.user.iloc[0])).draw_without_rendering()
    [ax] = figure.axes
    assert all(ax.bbox.contains(*corner) for corner in ax.texts[0].get_window_extent().corners())
