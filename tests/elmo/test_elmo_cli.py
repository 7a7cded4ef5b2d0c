import json

import numpy as np
from numpy.testing import assert_allclose
from support import topic_sentences

from w2rate.cli import main
from w2rate.elmo import ELMo

TINY = "--elmo --vector-size 8 --hidden-size 12 --filters 24 --negative 8 --workers 1 --epochs 9"


def test_the_commands_train_and_ask_an_elmo(tmp_path, monkeypatch, capsys):
    def run(command, code=0):
        assert main(command.split()) == code
        captured = capsys.readouterr()
        return captured.out + captured.err

    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("\n".join(map(" ".join, topic_sentences())))
    (tmp_path / "ask").write_text("the cat zebra\n\n")
    assert "training will take about" in run(f"train text -o model {TINY} --checkpoint run")
    model = ELMo.load("model")
    assert (model.hidden_size, model.filters, len(model.history)) == (12, 24, 9)
    assert "saved ELMo<" in run("train text -o again --checkpoint run --resume")
    run("embed model ask -o rows.npy")
    assert_allclose(np.load("rows.npy"), model.embed(["the cat zebra", ""]), atol=1e-5)
    surprise = json.loads(run("surprise model ask --json").splitlines()[0])["surprise"]
    assert_allclose(surprise, model.surprise("the cat zebra"), atol=1e-4)
    assert run("similar model cat -n 1").split()[1] == model.most_similar("cat")[0][0]
    assert json.loads(run("info model --json"))["kind"] == "elmo"
    assert "--pooling" in run("embed model ask --pooling mean", 1)
    assert "--layers needs --elmo" in run("train text -o other --layers 3", 1)
    assert "--window does not fit --elmo" in run("train text -o other --elmo --window 3", 1)
