import json
from pathlib import Path

import numpy as np
import pytest

from w2rate import KeyedVectors
from w2rate.cli import main

FASTTEXT = Path(__file__).parents[1] / "data" / "fasttext" / "ngrams.bin"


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
