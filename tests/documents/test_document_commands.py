import io
import json
import sys

import pytest
from collection import TICKETS, trained

from w2rate import Doc2Rate
from w2rate.cli import main

LINES = [*TICKETS, "Why was my card\rdeclined \x1b[0m"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside t.txt and a model of it, m.w2r: (exit code, out, err)."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.txt").write_bytes("\n".join(LINES).encode())

    def run(command, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main(command.split()), *capsys.readouterr()

    command = "train t.txt --documents -o m.w2r -q --vector-size 32 --epochs 3 --workers 1"
    assert run(command) == (0, "", "")
    return run


def test_search_gives_the_librarys_answers_with_the_lines(run):
    code, out, _ = run("search m.w2r - --json -n 3 --text t.txt", "declined card\npaper\n")
    answers, expected = map(json.loads, out.splitlines()), trained(LINES)
    for answer, query in zip(answers, ["declined card", "paper"], strict=True):
        found = {hit["key"]: hit["score"] for hit in answer["documents"]}
        assert (code, answer["query"]) == (0, query)
        assert found == pytest.approx(dict(expected.search(query, 3)), 1e-4)
        assert [hit["text"] for hit in answer["documents"]] == [LINES[key] for key in found]
    assert run("search m.w2r XJ9000 --by words")[1].split()[:2] == ["XJ9000", "3"]


def test_text_shows_the_column_that_was_trained_on(run, tmp_path):
    rows = (json.dumps({"body": text.lower().split() or None}) for text in TICKETS)
    (tmp_path / "t.jsonl").write_text("\n".join(rows))
    assert run("train t.jsonl --column body --documents -o c.w2r -q")[0] == 0
    out = run("search c.w2r reset -n 1 --text t.jsonl")[1]
    assert out.split()[1] == "9" and out.endswith("reset the account password.\n")
    assert run("add c.w2r - --lines -q", "a zebra\n")[0] == 0
    model = Doc2Rate.load("c.w2r")
    assert model.search("zebra")[0][0] == 10 and model.column == "body"


def test_a_query_that_finds_nothing_is_reported_and_the_others_answered(run):
    code, out, err = run("search m.w2r zebra paper -n 1")
    assert code == 1 and out.startswith("paper") and "nothing was found for 'zebra'" in err


def test_duplicates(run):
    ((*keys, score),) = Doc2Rate.load("m.w2r").duplicates(0.4)[:1]
    answer = json.loads(run("duplicates m.w2r --threshold 0.4 --json")[1].splitlines()[0])
    assert answer == {"keys": [4, 10], "score": score} and keys == [4, 10]
    assert "card\\rdeclined \\x1b" in run("duplicates m.w2r --threshold 0.4 --text t.txt")[1]
    assert run("duplicates m.w2r --threshold 1") == (0, "", "")


def test_text_finds_each_documents_line_wherever_it_stands(run, tmp_path):
    (tmp_path / "t.txt").write_text("\n".join(["a new first line", *sorted(TICKETS)]))
    hits = json.loads(run("search m.w2r paper --json -n 2 --text t.txt")[1])["documents"]
    assert {hit["key"]: hit["text"] for hit in hits} == dict(enumerate(TICKETS[:2]))
    (tmp_path / "t.txt").write_text("\n".join(LINES).replace("thick", "thick green"))
    code, out, err = run("search m.w2r paper -n 2 --text t.txt")
    assert (code, out) == (1, "") and "document 1" in err


def test_documents_are_added_replaced_and_removed(run, tmp_path):
    (tmp_path / "new.txt").write_text("a zebra came in\nthe lift is stuck\n")
    assert "13 documents; 2 new, from key 11" in run("add m.w2r new.txt")[2]
    assert run("add m.w2r - --keys 3 okapi -q", "a quagga\nan okapi\n") == (0, "", "")
    assert run("remove m.w2r 0 - -o n.w2r -q", "12\nokapi\n") == (0, "", "")
    assert Doc2Rate.load("m.w2r").search("okapi")[0][0] == "okapi"
    model = Doc2Rate.load("n.w2r")
    assert set(model.dv) == set(range(1, 12)) and model.search("quagga")[0][0] == 3
    assert "99 is not the key" in run("remove m.w2r 1 99")[2]
    assert "would destroy" in run("add m.w2r new.txt -o new.txt")[2]
    assert "needs 2 different keys" in run("add m.w2r new.txt --keys 1")[2]
    assert len(Doc2Rate.load("m.w2r").dv) == 14


def test_among_groups_and_topics(run, tmp_path):
    out = run("search m.w2r card --among - --json", "5\n9\n77\n")[1]
    assert sorted(hit["key"] for hit in json.loads(out)["documents"]) == [5, 9]
    assert run("duplicates m.w2r --groups --threshold 0.4")[1].startswith("4 10")
    pytest.importorskip("matplotlib")
    lines = run("topics m.w2r -n 3 --json --plot t.png --text t.txt")[1].splitlines()
    expected = Doc2Rate.load("m.w2r").topics(3)
    assert [(it["words"], it["keys"]) for it in map(json.loads, lines)] == expected
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_the_commands_for_words_take_the_model_too(run):
    assert json.loads(run("info m.w2r --json")[1])["kind"] == "documents"
    assert run("similar m.w2r card -n 1")[1].startswith("card")


def test_refusals(run, tmp_path):
    (tmp_path / "short.txt").write_text("a b\n")
    assert run("train t.txt -o words.w2r -q --min-count 1 --sample 0")[0] == 0
    for command, message in {
        "search words.w2r card": "train --documents",
        "search m.w2r card --text short.txt": "no line of short.txt has the words of document 4",
        "search m.w2r - --text -": "cannot be both",
        "duplicates m.w2r --threshold 2": "threshold",
        "train t.txt -o x --documents --window 3": "--window does not fit --documents",
        "train t.txt -o x --no-stems": "--stems needs --documents",
    }.items():
        code, out, err = run(command)
        assert (code, out) == (1, "") and message in err
