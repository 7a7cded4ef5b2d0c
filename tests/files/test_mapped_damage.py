"""Damage in a mapped file never reaches another file, a pickle, new weights or a command."""

import copy
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from make_fixtures import DATA, MODELS, TEXT

from w2rate import KeyedVectors, TextClassifier, Word2Rate
from w2rate.cli import main
from w2rate.files import tensor_file

NAMES = ["word2rate-rare-matrices", "word2rate-forward", "glove", "documents", "elmo"]
NAMES += ["classifier-ngrams", "vectors"]
DAMAGED = "is damaged: .* does not fit its checksum"


@pytest.fixture(autouse=True)
def every_tensor_is_large(monkeypatch, tmp_path):
    monkeypatch.setattr(tensor_file, "_CHECKED_ON_MAPPING", 0)
    monkeypatch.chdir(tmp_path)


def damaged(name, tensor=None):
    """A copy of a fixture, with the last bit of one number flipped."""
    data = bytearray((DATA / f"{name}-format-2.safetensors").read_bytes())
    base = 8 + int.from_bytes(data[:8], "little")
    tensor = tensor or ("table" if name.startswith("classifier") else "vectors")
    data[base + json.loads(data[8:base])[tensor]["data_offsets"][0]] ^= 1
    with open("damaged.w2r", "wb") as file:
        file.write(data)
    return "damaged.w2r"


@pytest.mark.parametrize("mmap", ["r", "c"])
@pytest.mark.parametrize("name", NAMES)
def test_a_model_is_not_saved_copied_compacted_or_trained(name, mmap):
    model = MODELS[name][0].load(damaged(name), mmap)
    ways = [lambda: model.save("again"), lambda: pickle.dumps(model), lambda: copy.deepcopy(model)]
    if name not in ("vectors", "elmo"):
        ways.append(model.compact)
    if hasattr(model, "train"):
        ways.append(lambda: model.train(TEXT))
    for way in ways:
        with pytest.raises(ValueError, match=DAMAGED):
            way()


@pytest.mark.parametrize(
    "way",
    [
        lambda wv: wv.save("again"),
        lambda wv: wv.save_word2vec_format("again"),
        lambda wv: wv.save_projector("again"),
        lambda wv: wv.add_vector("new", np.ones(wv.vector_size)),
        lambda wv: Word2Rate(TEXT, pretrained=wv),
        lambda wv: TextClassifier(pretrained=wv).fit(TEXT[:2], [0, 1]),
    ],
)
def test_word_vectors_are_not_passed_on(way):
    path = damaged("word2rate-rare-matrices")
    for wv in (KeyedVectors.load(path, "r"), Word2Rate.load(path, "r").wv):
        with pytest.raises(ValueError, match=DAMAGED):
            way(wv)


def test_a_path_or_a_mapped_model_does_not_start_a_classifier():
    path = damaged("word2rate-rare-matrices", "matrices")
    for given in (path, Word2Rate.load(path, "r")):
        with pytest.raises(ValueError, match=DAMAGED):
            TextClassifier(pretrained=given, chains=True).fit(TEXT[:2], [0, 1])


def test_ones_own_writes_to_a_private_mapping_are_no_damage():
    stored = tensor_file.read_file(DATA / "vectors-format-2.safetensors", mmap="c")
    stored.tensors["vectors"][0] += 1
    stored.check()


def test_a_file_that_shrank_under_its_mapping_is_not_read():
    shutil.copy(DATA / "word2rate-rare-matrices-format-2.safetensors", "live")
    stored = tensor_file.read_file("live", mmap="r")
    open("live", "wb").close()
    with pytest.raises(ValueError, match="overwritten while it was mapped"):
        stored.check()


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("glove", "similar {} cat"),
        ("glove", "export {}"),
        ("glove", "compact {} -o small"),
        ("glove", "evaluate {} --pairs pairs"),
        ("word2rate-rare-matrices", "embed {} text"),
        ("word2rate-rare-matrices", "inspect {} cat"),
        ("word2rate-forward", "next {} text"),
        ("word2rate-forward", "surprise {} text"),
        ("documents", "search {} cat"),
        ("documents", "duplicates {}"),
        ("classifier-ngrams", "classify predict {} text"),
    ],
)
def test_no_command_answers_from_damage(name, command, tmp_path, capsys):
    (tmp_path / "text").write_text("the cat\n")
    (tmp_path / "pairs").write_text("the\tcat\t1\ncat\tnaps\t2\ncat\teats\t3\n")
    assert main(command.format(damaged(name)).split()) == 1
    output, errors = capsys.readouterr()
    assert "does not fit its checksum" in errors and not output


def test_a_running_command_outlives_the_overwriting_of_its_model():
    shutil.copy(DATA / "word2rate-rare-matrices-format-2.safetensors", "live")
    words = [sys.executable, "-m", "w2rate", "embed", "live"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as live:
        print("the cat", file=live.stdin, flush=True)
        first = live.stdout.readline()
        open("live", "wb").close()
        assert live.communicate("the cat\n")[0] == first != ""
    assert live.returncode == 0
