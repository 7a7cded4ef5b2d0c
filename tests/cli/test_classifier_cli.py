import io
import json
import sys

import pytest

from w2rate import TextClassifier
from w2rate.cli import main

TRAIN = "__label__pet the cat\n__label__car the van\n" * 5


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside train.txt and a classifier of it, m.w2r: (exit code, out, err)."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.txt").write_text(TRAIN)

    def run(command, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main(command.split()), *capsys.readouterr()

    assert run("classify train - -o m.w2r -q --epochs 30 --no-bigrams", TRAIN) == (0, "", "")
    return run


def test_train_predict_and_test(run):
    model = TextClassifier.load("m.w2r")
    assert (model.epochs, model.bigrams) == (30, False)
    lines = run("classify predict m.w2r -", "van\n\n__label__car cat")[1].splitlines()
    assert lines == ["__label__car", f"__label__{model.predict('')}", "__label__pet"]
    answer = json.loads(run("classify predict m.w2r - -n 5 --json", "__label__car cat")[1])
    assert answer["labels"] == ["pet", "car"]
    assert answer["probabilities"] == model.predict_proba("cat")[::-1].tolist()
    assert (
        run("classify test m.w2r -", "__label__pet cat\n__label__pet van")[1] == "accuracy 0.5000\n"
    )


def test_info_knows_the_kind(run):
    facts = json.loads(run("info m.w2r --json")[1])
    assert (facts["kind"], facts["words"], facts["classes"]) == ("classifier", 3, ["car", "pet"])
    assert len(facts["history"]) == 30
    lines = [line.split() for line in run("info m.w2r")[1].splitlines()[-21:]]
    assert [int(line[1]) for line in lines] == [*range(1, 11), 10, *range(21, 31)]
    assert lines[10][:4] == ["...", "10", "more", "epochs,"]


def test_refusals(run):
    for command, message in {
        "classify train train.txt -o train.txt": "would destroy",
        "classify train - -o new.w2r": "line 1 has no label",
        "classify train train.txt -o new.w2r --chains": "pretrained",
        "classify test m.w2r train.txt --encoding utf-9": "not a text encoding",
        "similar m.w2r cat": "is a classifier",
    }.items():
        code, _, error = run(command, "text")
        assert code == 1
        assert message in error


def test_tables_and_several_files(run, tmp_path):
    (tmp_path / "a.csv").write_text("kind,text\n" + 'pet,"the cat, too"\n' * 5)
    (tmp_path / "b.jsonl").write_text('{"kind": "car", "text": "the van"}\n' * 5)
    columns = "--column text --label-column kind"
    assert run(f"classify train a.csv b.jsonl -o t.w2r -q --epochs 30 {columns}")[0] == 0
    assert run(f"classify test t.w2r b.jsonl a.csv {columns}")[1] == "accuracy 1.0000\n"
    assert run("classify test t.w2r -", "__label__car van")[1] == "accuracy 1.0000\n"
    lines = run("classify predict t.w2r b.jsonl a.csv --column text")[1].split()
    assert lines == ["__label__car"] * 5 + ["__label__pet"] * 5


def test_a_like_table_is_read_by_the_columns_of_training(run, tmp_path):
    (tmp_path / "a.csv").write_text("kind,text\n" + "pet,cat\ncar,van\n" * 5)
    (tmp_path / "new.tsv").write_text("text\tbody\nvan\tcat\n")
    (tmp_path / "new.txt").write_text("cat\n")
    assert (
        run("classify train a.csv -o t.w2r -q --epochs 9 --column text --label-column kind")[0] == 0
    )
    assert run("classify predict t.w2r new.tsv new.txt")[1] == "__label__car\n__label__pet\n"
    assert run("classify predict t.w2r new.tsv --column body")[1] == "__label__pet\n"
    assert run("classify test t.w2r a.csv")[1] == "accuracy 1.0000\n"
    for piped in ("id,text\n1,van\n", '{"text": "van"}\n'):
        code, out, error = run("classify predict t.w2r -", piped)
        assert (code, out) == (1, "") and "--column text" in error
    assert run("classify predict t.w2r -", "a van, text me\n")[1] == "__label__car\n"


def test_a_stray_return_shifts_no_prediction(run):
    assert run("classify predict m.w2r -", "the\rvan\ncat\n")[1] == "__label__car\n__label__pet\n"


def test_several_labels_with_another_prefix(run):
    lines = "#pet #small the cat\n#car the van\n#small a flea\n" * 9
    flags = "--multi-label --label-prefix # --min-n 2 --max-n 4 --class-weight balanced"
    assert run(f"classify train - -o new.w2r -q --epochs 30 {flags}", lines)[0] == 0
    out = run("classify predict new.w2r -", "the cat\n#pet vans\n")[1]
    assert [sorted(line.split()) for line in out.splitlines()] == [["#pet", "#small"], ["#car"]]
    assert run("classify predict new.w2r - --threshold 1", "van")[1] == "\n"
    assert (
        run("classify predict new.w2r - --threshold 0 -n 1 --label-prefix @", "van")[1] == "@car\n"
    )
    assert run("classify test new.w2r -", lines)[1] == "micro_f1 1.0000\n"
    assert json.loads(run("classify test new.w2r - --threshold 0 --json", lines)[1]) == {
        "micro_f1": pytest.approx(8 / 13)
    }
    assert "--multi-label" in run("classify test m.w2r train.txt --threshold 0.2")[2]


def test_weights_and_given_vectors(run, tmp_path):
    (tmp_path / "t.csv").write_text("text,label,weight\n" + "cat,pet,1\nvan,car,1\nvan,pet,0\n" * 9)
    (tmp_path / "v.vec").write_text("3 2\ncat 1 0\ndog 1 0.1\nvan 0 1\n")
    table = "t.csv --column text --label-column label --weight-column weight"
    flags = '--pretrained v.vec --freeze --class-weight {"car":2}'
    assert run(f"classify train {table} -o new.w2r -q --epochs 30 {flags}")[0] == 0
    assert TextClassifier.load("new.w2r").class_weight == {"car": 2}
    assert run("classify predict new.w2r -", "dog")[1] == "__label__pet\n"
    assert run(f"classify test new.w2r {table}")[1] == "accuracy 1.0000\n"


@pytest.mark.parametrize("labels", [[0, 1], [False, True], [0.5, 1.5], ["0", "1"]], ids=str)
def test_class_weight_names_labels_of_any_type(run, tmp_path, labels):
    rows = (json.dumps({"text": "same", "label": label}) + "\n" for label in sorted(labels * 50))
    (tmp_path / "t.jsonl").write_text("".join(rows))
    command = "classify train t.jsonl --column text --label-column label -o new.w2r -q --workers 1"
    weights = json.dumps({labels[1]: 9}).replace(" ", "")
    assert run(f"{command} --epochs 50 --class-weight {weights}")[0] == 0
    model = TextClassifier.load("new.w2r")
    assert model.class_weight == {labels[1]: 9}
    assert model.predict_proba("same")[1] == pytest.approx(0.9, abs=0.05)
    assert "class_weight names 'x'" in run(command + ' --class-weight {"x":2}')[2]


def test_a_teacher_and_unlabelled_documents(run, tmp_path):
    code = "encode = lambda texts: [[1, 0] if t[-3:] in 'cat dog' else [0, 1] for t in texts]"
    (tmp_path / "teach.py").write_text(code)
    (tmp_path / "more.txt").write_text("dog\nbus\n")
    train = "classify train train.txt -q --epochs 30 --unlabelled more.txt"
    assert "teacher" in run(f"{train} -o t.w2r")[2]
    train += " --teacher teach.py:encode"
    for name in ("teach.py", "more.txt"):
        assert "would destroy" in run(f"{train} -o {name}")[2]
    assert run(f"{train} -o t.w2r") == (0, "", "")
    (tmp_path / "teach.py").unlink()
    assert run("classify predict t.w2r more.txt")[1] == "__label__pet\n__label__car\n"
