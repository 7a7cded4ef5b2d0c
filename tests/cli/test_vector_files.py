import json
import re
from pathlib import Path

import numpy as np
import pytest

from w2rate import KeyedVectors, Word2Rate
from w2rate.cli import main

FASTTEXT = Path(__file__).parents[1] / "data" / "fasttext" / "ngrams.bin"
MODEL = FASTTEXT.parents[1] / "word2rate-hs-subwords-format-2.safetensors"


@pytest.mark.parametrize("form", ["word2vec", "binary", "glove", "w2rate"])
def test_export_and_similar_take_every_format(tmp_path, capsys, form):
    wanted, middle, last = KeyedVectors.load_fasttext_format(FASTTEXT), "middle", "last.w2r"
    assert not main(["export", str(FASTTEXT), "-o", str(tmp_path / middle), "--format", form])
    assert not main(["export", str(tmp_path / middle), "-o", str(tmp_path / last)])
    found = KeyedVectors.load(tmp_path / last)
    np.testing.assert_array_equal(found[wanted.index_to_key], wanted.vectors)
    assert not main(["similar", str(tmp_path / middle), "cat", "--json"])
    nearest = json.loads(capsys.readouterr().out)["neighbours"][0]
    assert nearest["word"] == wanted.most_similar("cat")[0][0]


def test_similar_knows_unseen_words_by_fasttext_ngrams(capsys):
    assert not main(["similar", str(FASTTEXT), "catdog", "-n", "2"])
    assert capsys.readouterr().out.count("catdog") == 2


@pytest.mark.parametrize("kind", [[], ["--documents"]])
def test_train_starts_from_a_file_that_it_never_overwrites(tmp_path, monkeypatch, capsys, kind):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("the cat runs\na dog barks\n" * 40)
    Path("a.bin").write_bytes(FASTTEXT.read_bytes())
    command = ["train", "a.txt", "--pretrained", "a.bin", "--freeze", "-q", *kind]
    assert not main([*command, "-o", "a.w2r", "--checkpoint", "run.w2r"])
    found, wanted = KeyedVectors.load("a.w2r"), KeyedVectors.load_fasttext_format(FASTTEXT)
    np.testing.assert_array_equal(found[["cat", "x", "catdog"]], wanted[["cat", "x", "catdog"]])
    assert main([*command, "-o", "a.bin"]) and "would destroy" in capsys.readouterr().err
    Path("a.bin").unlink()
    assert not main([*command, "-o", "b.w2r", "--checkpoint", "run.w2r", "--resume"])


@pytest.mark.parametrize("name", ["a.vec", "a.bin"])
def test_a_command_that_needs_a_model_advises_commands(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    Path("a.vec").write_text("2 2\ncat 1 0\ndog 0 1\n")
    Path("a.bin").write_bytes(FASTTEXT.read_bytes())
    for command in ("compact {} -o b", "info {}", "embed {}", "search {} a", "classify test {} a"):
        assert main(command.format(name).split()) == 1
        error = capsys.readouterr().err
        assert f"{name} is not a w2rate file" in error and "w2rate export" in error
        assert "KeyedVectors" not in error
    assert not main(["export", name, "-o", "vectors.w2r"]) and not main(["info", "vectors.w2r"])


@pytest.mark.parametrize("command", ["export", "embed"])
@pytest.mark.parametrize("name", ["v.onnx", "v.parquet", "v.npz", "v.json", "v.h5.gz", "v.w2r.gz"])
def test_no_output_gets_the_name_of_a_format_that_it_lacks(tmp_path, capsys, command, name):
    assert main([command, str(MODEL), "-o", str(tmp_path / name)]) == 1
    assert re.search("is no format|never compressed", capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_a_flag_chooses_the_format_whatever_the_name(tmp_path):
    assert not main(["export", str(MODEL), "-o", str(tmp_path / "v.100d"), "--format", "glove"])
    assert "cat" in KeyedVectors.load_word2vec_format(tmp_path / "v.100d", no_header=True)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("rows.csv", lambda path: np.loadtxt(path, delimiter=",")),
        ("rows.TSV.gz", lambda path: np.loadtxt(path, delimiter="\t")),
        ("rows.jsonl", lambda path: list(map(json.loads, path.read_text().splitlines()))),
    ],
)
def test_embed_writes_the_format_that_is_named(tmp_path, name, read):
    (tmp_path / "text").write_text("the cat\ncat naps\n")
    assert not main(["embed", str(MODEL), str(tmp_path / "text"), "-o", str(tmp_path / name)])
    expected = Word2Rate.load(MODEL).embed(["the cat", "cat naps"])
    np.testing.assert_array_equal(np.float32(read(tmp_path / name)), expected)
