import os
import zipfile
from pathlib import Path

import pytest

from w2rate import Word2Rate
from w2rate.cli import main

SMALL = ["--epochs", "1", "--workers", "1", "-q"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.tsv").write_bytes(b"1\tone two\xff\n" * 9)
    Path("b.tsv").write_bytes(b"1\tthree four\n" * 9)
    with zipfile.ZipFile("c.zip", "w") as archive:
        archive.write("b.tsv")


@pytest.mark.parametrize("names", ["a.tsv b.tsv", "*.tsv", "a.tsv c.zip"])
def test_train_takes_several_tables(names):
    assert main(f"train {names} -o m --column 1 --errors ignore".split() + SMALL) == 0
    assert set(Word2Rate.load("m").wv) == {"one", "two", "three", "four"}


@pytest.mark.parametrize(
    "command", ["a.tsv b.tsv -o b.tsv", "*.tsv -o b.tsv", "c.zip/b.tsv -o c.zip"]
)
def test_no_input_is_replaced(command, capsys):
    assert main(["train", *command.split()]) == 1
    assert "would destroy" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["b.*", [Path("c.zip"), Path("b.tsv")]])
def test_python_replaces_no_input_either(source):
    model = Word2Rate(source, epochs=1, workers=1)
    for write in (lambda: model.train(checkpoint="b.tsv"), lambda: model.train().save("b.tsv")):
        with pytest.raises(ValueError, match="would destroy"):
            write()
    assert os.path.getsize("b.tsv") == 117


def test_training_looks_at_its_corpus():
    with pytest.warns(UserWarning, match="JSON") as caught:
        Word2Rate(['{"text": "one two"}'] * 9, tokenizer="text", epochs=1, workers=1).train()
    assert caught[0].filename == __file__
