"""`next`, `surprise` and `leave-last-out`, and `inspect` and its picture for a forward model."""

import csv
import json
import select
import subprocess
import sys
from dataclasses import asdict
from xml.etree import ElementTree

import numpy as np
import pytest

from w2rate import Word2Rate
from w2rate.cli import main
from w2rate.evaluation import leave_last_out
from w2rate.plots import plot_surprise, plot_walk
from w2rate.plots.chains import MAX_TOKENS
from w2rate.steps import chance_text

HOSTILE = "\x1b$\\x^$"
ROWS = ["open read close", "open read read close", f"open read {HOSTILE} close"] * 100
LINES = ["open read close", "", "open close", "open read", "open zebra"]


@pytest.fixture(scope="module")
def model():
    return Word2Rate(ROWS, mode="forward", vector_size=8, epochs=10, workers=1).train()


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("m.w2r")
    (tmp_path / "lines.txt").write_text("\n".join(LINES) + "\n")

    def run(command, *more):
        assert main([*command.split(), *more]) == 0
        lines = capsys.readouterr().out.splitlines()
        return list(map(json.loads, lines)) if "--json" in command else lines

    return run


def test_next_answers_every_line(run, model):
    expected = model.predict_next(LINES, topn=3, exclude_seen=True)
    found = run("next m.w2r lines.txt -n 3 --exclude-seen --json")
    assert [list(zip(*row.values(), strict=True)) for row in found] == expected
    rows = [line.split("\t") for line in run("next m.w2r lines.txt")]
    assert len(rows) == 5 and rows[1][0] == "open" and float(rows[1][1]) > 0.9
    assert "\\x1b$\\x^$" in rows[3]


def test_next_warns_when_it_knows_no_token(run, tmp_path, capsys):
    (tmp_path / "commas.txt").write_text("open,read\n" * 3)
    for name, warnings in (("lines.txt", 0), ("commas.txt", 1)):
        assert main(["next", "m.w2r", name, name]) == 0
        assert capsys.readouterr().err.count("knows no token") == warnings


def test_surprise_says_where(run, model):
    found = run("surprise m.w2r lines.txt --json")
    assert [row["surprise"] for row in found] == [row.tolist() for row in model.surprise(LINES)]
    places = [(row["line"], row["step"], row["token"]) for row in found[1:]]
    assert places[:3] == [(2, 1, None), (3, 2, "close"), (4, 3, None)]
    rows = [line.split("\t") for line in run("surprise m.w2r lines.txt --above 2.5")]
    assert [row[2] for row in rows] == ["3", "4", "5"]
    worst, mean = max(found[3]["surprise"]), np.mean(found[3]["surprise"])
    assert rows[1] == [f"{worst:.3f}", f"{mean:.3f}", "4", "3", "(end)", "open read"]


def test_lines_and_tokens_with_quotes_read_back(run, tmp_path):
    lines = ['"disk full', "open read", 'retry" said']
    Word2Rate([line.split() for line in lines] * 9, mode="forward", epochs=9).train().save("q.w2r")
    (tmp_path / "q.txt").write_text("\n".join(lines))
    assert [row[5] for row in csv.reader(run("surprise q.w2r q.txt"), delimiter="\t")] == lines
    for row in csv.reader(run("next q.w2r q.txt"), delimiter="\t"):
        assert sorted(row[::2]) == sorted(" ".join(lines).split())


def test_integers_stay_integers(run, tmp_path):
    Word2Rate([[1, 2, 3]] * 99, mode="forward", vector_size=8, workers=1).train().save("i.w2r")
    (tmp_path / "i.txt").write_text("1\n1 2 1\n")
    assert run("next i.w2r i.txt -n 1 --json")[0]["tokens"] == [2]
    assert run("surprise i.w2r i.txt --json")[1]["tokens"] == [1, 2, 1]
    assert run("inspect --json i.w2r", "1 3")[0]["known"] == [True, True]


@pytest.mark.parametrize("command", ["next", "surprise"])
def test_a_pipe_is_answered_before_it_closes(run, command):
    words = [sys.executable, "-m", "w2rate", command, "m.w2r"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
        child.stdin.write(b"open\n")
        assert select.select([child.stdout], [], [], 60)[0] and b"\t" in child.stdout.readline()


def test_another_mode_is_told_which_to_use(run, capsys):
    Word2Rate(ROWS, mode="fos", vector_size=4, epochs=1, workers=1).train().save("fos.w2r")
    assert main(["surprise", "fos.w2r", "lines.txt"]) == 1
    assert "--mode forward or --elmo" in capsys.readouterr().err
    guess = Word2Rate.load("fos.w2r").predict_next(LINES[0])[0][0]
    assert run("next fos.w2r lines.txt -n 1 --json")[0]["tokens"] == [guess]


def test_leave_last_out_takes_its_flags(run, tmp_path):
    rows = [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(30, size=(500, 6))]
    (tmp_path / "rows.txt").write_text("\n".join(rows))
    result = leave_last_out(rows, topn=5, exclude_seen=True, max_tests=40, epochs=2, workers=1)
    command = "leave-last-out rows.txt -n 5 --exclude-seen --max-tests 40 --epochs 2 --workers 1"
    assert run(f"{command} --json") == [asdict(result)]
    assert run(command) == str(result).splitlines()


def test_inspect_gives_the_chances_at_the_worst_step(run, model):
    (found,) = run("inspect --json m.w2r", "open read close read")
    assert found["step"] == 4 and found["expected"][0]["token"] is None
    for token, chance in (guess.values() for guess in found["expected"]):
        surprise = model.surprise(f"open read close {token or ''}")[3]
        assert chance == pytest.approx(np.exp(-surprise), rel=1e-3)
    lines = run("inspect -o s.svg m.w2r", f"open zebra {HOSTILE}")
    assert "unknown" in lines[2] and "the worst" in "".join(lines)
    assert ElementTree.parse("s.svg").getroot().tag.endswith("svg")


def test_the_picture_shows_the_surprise_and_what_was_expected(model):
    ax = plot_surprise(model, "open close", topn=1).axes[0]
    assert [bar.get_height() for bar in ax.patches] == model.surprise("open close").tolist()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["open", "close", "(end)"]
    names = [line.split(":")[0].strip() for line in ax.texts[0].get_text().splitlines()]
    assert names == ["Step 2 was", "close", "Expected", "read"]
    with pytest.raises(ValueError, match="use plot_surprise"):
        plot_walk(model, "open close")


def test_a_long_sequence_is_drawn_around_its_worst_step():
    model = Word2Rate(["a b " * 200] * 20, mode="forward", vector_size=8, workers=1).train()
    ax = plot_surprise(model, "a b " * 100 + "zebra " + "a b " * 100).axes[0]
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert len(labels) == MAX_TOKENS and "[zebra]" in labels
    assert "of 402" in ax.get_title("left")


def test_a_chance_is_never_shown_as_certain_or_impossible():
    texts = [chance_text(chance) for chance in (1, 0.5, 0.025, 1 / 31_234, 0)]
    assert texts == ["99.9%", "50%", "2.5%", "1 in 31,000", "under 1 in a billion"]
