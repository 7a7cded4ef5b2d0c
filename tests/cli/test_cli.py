import gzip
import io
import json
import os
import select
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from w2rate import Doc2Rate, GloVe, KeyedVectors, Word2Rate
from w2rate.cli import build_parser, main
from w2rate.cli.common.files import lines_of
from w2rate.cli.train import SETTING_HELP
from w2rate.elmo import ELMo
from w2rate.glove.model import GloVeSettings

HOSTILE = "\x1b[31m=$x^$"
WORDS = ["the", "dog", "bit", "man", "café", "東京", HOSTILE, *(f"w{i}" for i in range(20))]
SMALL = ["--vector-size", "8", "--epochs", "3", "--workers", "1", "-q"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    rows = np.random.default_rng(0).choice(WORDS, (600, 8))
    (folder / "corpus.txt").write_text("".join(" ".join(row) + "\n" for row in rows), "utf-8")
    main(["train", str(folder / "corpus.txt"), "-o", str(folder / "m.w2r"), *SMALL])
    return folder


@pytest.fixture
def model(made):
    return Word2Rate.load(made / "m.w2r")


@pytest.fixture
def run(made, tmp_path, monkeypatch, capsysbinary):
    """Runs a command in a folder that holds corpus.txt and m.w2r: (exit code, out, err)."""
    for name in ("corpus.txt", "m.w2r"):
        (tmp_path / name).write_bytes((made / name).read_bytes())
    monkeypatch.chdir(tmp_path)

    def run(command, *more, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            code = main([*command.split(), *more])
        except SystemExit as stop:
            code = stop.code
        out, err = capsysbinary.readouterr()
        return code, out, err.decode()

    return run


def interrupt_after_one_epoch(monkeypatch, kind):
    class CtrlC:
        def on_epoch_end(self, model):
            raise KeyboardInterrupt

    train = kind.train
    monkeypatch.setattr(kind, "train", lambda *a, **k: train(*a, **k, callbacks=[CtrlC()]))


def test_train_equals_the_library(run, model):
    direct = Word2Rate("corpus.txt", vector_size=8, epochs=3, workers=1).train()
    np.testing.assert_array_equal(model.wv.vectors, direct.wv.vectors)


def test_train_in_a_pipe(run, made):
    code, out, err = run("train - -o -", *SMALL, stdin=(made / "corpus.txt").read_bytes())
    assert (code, err) == (0, "")
    with open("piped.w2r", "wb") as file:
        file.write(out)
    piped, saved = (KeyedVectors.load(name).vectors for name in ("piped.w2r", "m.w2r"))
    np.testing.assert_array_equal(piped, saved)


def test_every_setting_has_a_flag_with_help():
    names = {*Word2Rate.setting_types(), *GloVeSettings.types(), *Doc2Rate.setting_types()}
    names |= set(ELMo.setting_types())
    assert names == set(SETTING_HELP)
    assert names <= set(vars(build_parser().parse_args(["train", "c", "-o", "m"])))


def test_flags_reach_the_model(run):
    flags = "--mode fos --sg --no-shrink-windows --sample 0 --max-n 4 --bucket 50 --json"
    code, out, _ = run(f"train corpus.txt -o n.w2r {flags}", *SMALL)
    assert code == 0 and len(json.loads(out)["history"]) == 3
    found = json.loads(run("info n.w2r --json")[1])
    wanted = {"sg": True, "shrink_windows": False, "sample": 0, "max_n": 4, "bucket": 50}
    assert wanted.items() <= found["settings"].items()
    assert (found["words"], found["finished"]) == (len(WORDS), True)
    assert run("similar n.w2r dogs")[0] == 0  # by its n-grams


def test_a_flag_may_stand_before_a_file_and_a_word_may_look_like_a_flag(run):
    assert run("embed m.w2r --json corpus.txt") == run("embed m.w2r corpus.txt --json")
    assert "'-x' is not in the vocabulary" in run("similar m.w2r -- -x")[2]
    assert "'-x' is not in the vocabulary" in run("similar -- m.w2r -x")[2]


def test_glove(run):
    assert run("train corpus.txt -o g.w2r --glove --x-max 5", *SMALL)[0] == 0
    assert GloVe.load("g.w2r").x_max == 5
    assert b"glove" in run("info g.w2r")[1]
    assert len(run("similar g.w2r dog -n 4")[1].splitlines()) == 4
    assert "needs a Word2Rate model" in run("embed g.w2r")[2]


@pytest.mark.parametrize(("kind", "flag"), [(Word2Rate, ""), (GloVe, "--glove")])
def test_ctrl_c_keeps_good_files(run, made, monkeypatch, kind, flag):
    interrupt_after_one_epoch(monkeypatch, kind)
    for partial in ("m.w2r.partial", "m.w2r.partial1"):
        code, _, err = run(f"train corpus.txt -o m.w2r {flag}", *SMALL)
        assert code == 130 and partial in err
        assert len(kind.load(partial).history) == 1
    with open("m.w2r", "rb") as file:
        assert file.read() == (made / "m.w2r").read_bytes()


def test_ctrl_c_while_saving_does_not_lose_the_run(run, monkeypatch):
    def stop(*_):
        monkeypatch.setattr(Word2Rate, "save", save)
        raise KeyboardInterrupt

    save = Word2Rate.save
    monkeypatch.setattr(Word2Rate, "save", stop)
    assert run("train corpus.txt -o n.w2r", *SMALL)[0] == 130
    assert run("train corpus.txt -o n.w2r --checkpoint n.w2r.partial --resume")[0] == 0
    assert run("train corpus.txt -o whole.w2r", *SMALL)[0] == 0
    np.testing.assert_array_equal(*(Word2Rate.load(n).wv.vectors for n in ("n.w2r", "whole.w2r")))


def test_ctrl_c_before_learning_saves_nothing(run, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Word2Rate, "train", stop)
    code, _, err = run("train corpus.txt -o n.w2r")
    assert code == 130 and "nothing was saved" in err
    assert sorted(os.listdir()) == ["corpus.txt", "m.w2r"]


def test_resume_equals_an_unbroken_run(run, model, monkeypatch):
    command = "train corpus.txt -o n.w2r --checkpoint c.w2r"
    with monkeypatch.context() as patch:
        interrupt_after_one_epoch(patch, Word2Rate)
        assert run(command, *SMALL)[0] == 130
    assert not json.loads(run("info c.w2r --json")[1])["finished"]
    assert "add --resume" in run(command, *SMALL)[2]
    assert "cannot change" in run(command, "--resume", "--window", "9")[2]
    assert run(command, "--resume", *SMALL)[0] == 0
    np.testing.assert_array_equal(Word2Rate.load("n.w2r").wv.vectors, model.wv.vectors)


@pytest.mark.parametrize(("kind", "flag"), [(GloVe, "--glove"), (Doc2Rate, "--documents")])
def test_resume_takes_the_kind_of_model_from_the_checkpoint(run, kind, flag):
    assert run("train corpus.txt -o whole.w2r --checkpoint c.w2r", flag, *SMALL)[0] == 0
    assert run("train corpus.txt -o n.w2r --checkpoint c.w2r --resume")[0] == 0
    np.testing.assert_array_equal(*(kind.load(name).wv.vectors for name in ("n.w2r", "whole.w2r")))


def test_embed_with_a_model_of_documents(run):
    assert run("train corpus.txt -o d.w2r --documents", *SMALL)[0] == 0
    assert run("embed d.w2r corpus.txt -o rows.npy")[0] == 0
    np.testing.assert_allclose(np.load("rows.npy"), Doc2Rate.load("d.w2r").dv.vectors, atol=1e-6)
    assert "leave --pooling out" in run("embed d.w2r --pooling mean")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train corpus.txt -o nowhere/n.w2r", "does not exist"),
        ("train corpus.txt -o .", "not a folder"),
        ("train corpus.txt -o ./corpus.txt", "would destroy"),
        ("train . -o corpus.txt", "would destroy"),
        ("train corpus.txt -o n.w2r --checkpoint nowhere/c", "does not exist"),
        ("train corpus.txt -o n.w2r --held-out absent.txt", "absent.txt"),
        ("train corpus.txt -o n.w2r --resume", "--checkpoint"),
        ("train corpus.txt -o n.w2r --window 0", "window must be"),
        ("train corpus.txt -o n.w2r --window x", "invalid int"),
        ("train corpus.txt -o n.w2r --glove --sg", "--sg does not fit"),
        ("train corpus.txt -o n.w2r --elmo --pretrained m.w2r", "--pretrained does not fit"),
        ("train corpus.txt -o n.w2r --x-max 3", "needs --glove"),
        ("train corpus.txt -o - --json", "cannot share"),
        ("train corpus.txt", "--output"),
        ("similar absent.w2r dog", "absent.w2r: No such file"),
        ("similar corpus.txt dog", "not a w2rate file"),
        ("similar m.w2r dog -n 0", "from 1 up"),
        ("similar m.w2r dog man --minus dgo", "did you mean 'dog'"),
        ("embed m.w2r --pooling max", "pooling must be"),
        ("embed m.w2r corpus.txt -o corpus.txt", "would destroy"),
        ("embed m.w2r . -o v.npy", "is a folder"),
        ("embed m.w2r dog", "pipe it in"),
        ("embed m.w2r m.w2r", "line 1 is not text: it is a safetensors"),
        ("export m.w2r --format projector", "folder"),
        ("evaluate m.w2r", "nothing to evaluate"),
        ("evaluate m.w2r --data absent --tasks TREC", "absent"),
        ("evaluate m.w2r --data absent -o nowhere/s.json", "nowhere"),
        ("evaluate m.w2r --pairs corpus.txt --encoding utf-9", "not a text encoding"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_errors_take_one_line_and_come_before_training(run, monkeypatch, command, message):
    monkeypatch.setattr(Word2Rate, "train", lambda *_, **__: pytest.fail("training began"))
    code, out, err = run(command)
    assert code in (1, 2) and out == b""
    assert err.startswith("w2rate: error: ") and err.count("\n") == 1 and message in err
    assert sorted(os.listdir()) == ["corpus.txt", "m.w2r"]


@pytest.mark.parametrize("command", ["train -", "embed m.w2r", "classify train -"])
def test_the_file_behind_standard_input_is_not_replaced(
    run, made, monkeypatch, capsysbinary, command
):
    with open("corpus.txt") as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert main([*command.split(), "-o", "corpus.txt"]) == 1
    assert b"would destroy" in capsysbinary.readouterr().err
    with open("corpus.txt", "rb") as file:
        assert file.read() == (made / "corpus.txt").read_bytes()


def test_similar(run, model):
    stdin = "\ufeffdog\r\n\r\nzzz\r\n東京".encode()
    code, out, err = run("similar m.w2r - --plus man --minus the -n 3 --json", stdin=stdin)
    assert code == 1 and "'zzz'" in err
    for word, line in zip(["dog", "東京"], map(json.loads, out.splitlines()), strict=True):
        found = [(other["word"], other["cosine"]) for other in line["neighbours"]]
        assert (line["word"], found) == (word, model.most_similar([word, "man"], ["the"], topn=3))


def test_words_stay_text(run):
    table = run("similar m.w2r dog -n 99")[1].decode()
    assert "\x1b" not in table and r"\x1b[31m=$x^$" in table and "café" in table
    assert json.loads(run("similar m.w2r --json", HOSTILE)[1])["word"] == HOSTILE


def test_embed_gives_a_row_for_each_line(run, model):
    lines = ["the dog", "", "unknown", "café 東京 bit", ""]
    text, wanted = "\n".join(lines).encode() + b"\n", model.embed(lines)
    out = run("embed m.w2r", stdin=text)[1]
    np.testing.assert_array_equal(np.loadtxt(io.BytesIO(out), np.float32), wanted)
    out = run("embed m.w2r --json", stdin=text)[1]
    np.testing.assert_array_equal(np.float32(list(map(json.loads, out.splitlines()))), wanted)
    run("embed m.w2r - -o v.npy --pooling mean,fit", stdin=text)
    np.testing.assert_array_equal(np.load("v.npy"), model.embed(lines, ("mean", "fit")))
    assert run("embed m.w2r") == run("embed m.w2r -o v.npy") == (0, b"", "")
    assert np.load("v.npy").shape == (0, wanted.shape[1])


@settings(deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    lines=st.lists(st.text("aé東 \t", max_size=6), max_size=6),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    bom=st.sampled_from(["", "\ufeff"]),
    piece=st.integers(1, 9),
)
def test_lines_survive_any_ending_and_any_cut(monkeypatch, lines, ending, bom, piece):
    class Trickle(io.BytesIO):
        def read(self, size=-1):
            return super().read(piece)

    data = (bom + "".join(line + ending for line in lines)).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(data)))
    found = [line.split() for batch in lines_of("-", "utf-8") for line in batch]
    assert found == [line.split() for line in lines]


@pytest.mark.parametrize(
    ("name", "reading"), [("word2vec", {}), ("binary", {"binary": 1}), ("glove", {"no_header": 1})]
)
def test_export(run, model, name, reading):
    run(f"export m.w2r -o v.gz --format {name}")
    loaded = KeyedVectors.load_word2vec_format("v.gz", **reading)
    np.testing.assert_array_equal(loaded[WORDS], model.wv[WORDS])
    with gzip.open("v.gz") as file:
        assert run(f"export m.w2r --format {name}")[1] == file.read()


def test_an_outputs_name_chooses_its_format(run, model):
    for name in ("v.bin", "v.bin.gz"):
        run(f"export m.w2r -o {name}")
        loaded = KeyedVectors.load_word2vec_format(name, binary=True)
        np.testing.assert_array_equal(loaded[WORDS], model.wv[WORDS])
    run("export m.w2r -o text.bin --format word2vec")
    assert len(KeyedVectors.load_word2vec_format("text.bin")) == len(WORDS)
    run("export m.w2r -o v.w2r")
    np.testing.assert_array_equal(KeyedVectors.load("v.w2r")[WORDS], model.wv[WORDS])
    run("embed m.w2r -o v.npy.gz", stdin=b"the dog")
    with gzip.open("v.npy.gz") as file:
        np.testing.assert_array_equal(np.load(file), model.embed(["the dog"]))


def test_export_for_the_projector_and_for_w2rate(run):
    run("export m.w2r -o logs --format projector")
    assert np.loadtxt("logs/vectors.tsv").shape == (len(WORDS), 8)
    run("export m.w2r -o v.w2r --format w2rate")
    assert run("similar v.w2r dog") == run("similar m.w2r dog")
    assert json.loads(run("info v.w2r --json")[1])["kind"] == "vectors"


def test_evaluate_words(run, model, tmp_path):
    pairs = [f"dog\t{word}\t{model.similarity('dog', word)}\n" for word in WORDS[7:16]]
    (tmp_path / "p.tsv").write_text("".join(pairs) + "dog\tzzz\t1\n")
    answer = model.most_similar(["w1", "w2"], ["w0"], topn=1)[0][0]
    (tmp_path / "a.txt").write_text(f": s\nw0 w1 w2 {answer}\nw0 w1 w2 w1\n", "utf-8")
    code, out, _ = run("evaluate m.w2r --pairs p.tsv --analogies a.txt -o s.json")
    scores = json.loads((tmp_path / "s.json").read_text())
    wanted = {"spearman": 100, "pearson": 100, "unknown_percent": 10}
    assert code == 0 and scores["pairs"]["p.tsv"] == pytest.approx(wanted, abs=1e-3)
    assert scores["analogies"]["a.txt"] == {"accuracy": 50, "questions": 2}
    assert [line.split()[1] for line in out.splitlines()] == [b"score", b"100.0", b"50.0"]


@pytest.mark.filterwarnings("default")
def test_evaluate_sentences(run, tmp_path):
    (tmp_path / "data/probing").mkdir(parents=True)
    rows = [f"{s}\t{w}\t{w} {w} the\n" for s in ("tr", "va", "te") for w in ("dog", "man") * 20]
    (tmp_path / "data/probing/word_content.txt").write_text("".join(rows))
    command = "evaluate m.w2r --data data --tasks WordContent --workers 1"
    code, out, err = run(command, "--json")
    assert code == 0 and json.loads(out)["tasks"]["WordContent"]["score"] == 100
    assert err.startswith("w2rate: warning: ")  # of the row count
    assert run(command)[1].splitlines()[1].split()[:2] == [b"WordContent", b"100.0"]
    assert "would destroy" in run(command, "-o", "data/probing/word_content.txt")[2]
    assert (tmp_path / "data/probing/word_content.txt").read_text() == "".join(rows)
    assert [run(command, "-o", "data/scores.json")[0] for _ in range(2)] == [0, 0]


def test_a_closed_pipe_is_quiet(made):
    command = [sys.executable, "-m", "w2rate", "embed", made / "m.w2r", made / "corpus.txt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_starting_up_imports_nothing_slow():
    code = "import sys, w2rate.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"scipy", b"sklearn", b"smart_open", b"matplotlib"} & set(loaded.split())


def test_embed_reads_files_and_columns_in_order(run, model, tmp_path):
    (tmp_path / "a.csv").write_bytes(b'id,text\n1,"the\ndog"\n2,\n')
    stdin = b'{"text": "man\xff bit"}\n'
    assert run("embed m.w2r a.csv - --column text --errors ignore -o v.npy", stdin=stdin)[0] == 0
    np.testing.assert_array_equal(np.load("v.npy"), model.embed(["the dog", "", "man bit"]))
    run("embed m.w2r -o v.npy", stdin=b"the\rdog\nman\r\n")
    np.testing.assert_array_equal(np.load("v.npy"), model.embed(["the dog", "man"]))


@pytest.mark.parametrize(
    ("command", "heading"),
    [("embed", b""), ("embed --column text", b"text\n"), ("similar - --json", b"")],
)
def test_a_pipe_is_answered_line_by_line(made, command, heading):
    name, *flags = command.split()
    words = [sys.executable, "-m", "w2rate", name, made / "m.w2r", *flags]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with subprocess.Popen(
        words, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=buffered
    ) as p:
        p.stdin.write(heading)
        for line in (b"dog\n", b"man\r\n"):
            p.stdin.write(line)
            assert select.select([p.stdout], [], [], 60)[0]
            assert p.stdout.readline().endswith(b"\n")
        assert (p.communicate()[0], p.returncode) == (b"", 0)


def test_any_compression_keeps_the_format(run, model):
    pytest.importorskip("backports.zstd")
    run("export m.w2r -o v.bin.zst")
    loaded = KeyedVectors.load_word2vec_format("v.bin.zst", binary=True)
    np.testing.assert_array_equal(loaded[WORDS], model.wv[WORDS])


def test_info_verifies_on_request(run, tmp_path):
    assert run("info m.w2r --verify")[0] == 0
    data = bytearray((tmp_path / "m.w2r").read_bytes())
    data[len(data) * 3 // 4] ^= 1
    (tmp_path / "flipped.w2r").write_bytes(data)
    assert "damaged" in run("info flipped.w2r --verify")[2]


def test_similar_finds_integer_keys(run):
    vectors = KeyedVectors(3)
    vectors.add_vectors([1, 2, 3], np.eye(3))
    vectors.save("ids.w2r")
    assert run("similar ids.w2r 1 --plus 2")[1].split()[:2] == [b"1", b"3"]
    assert json.loads(run("similar ids.w2r 1 --json")[1])["word"] == 1


def test_train_says_which_tokenizer_it_chose(run, tmp_path):
    (tmp_path / "prose.txt").write_text("The dog, a pug, bit the man.\nThe man bit the dog!\n" * 30)
    code, out, err = run("train prose.txt -o prose.w2r --json --workers 1 --epochs 1")
    assert (code, json.loads(out)["tokenizer"]) == (0, "text") and "tokenizer='text'" in err


def test_documents_learn_from_a_teacher(run, tmp_path):
    (tmp_path / "tutor.py").write_text(
        "def encode(texts):\n"
        "    open('asked', 'w').close()\n"
        "    return [[1 + text.count(w) for w in ('dog', 'man', 'w1', 'w2')] for text in texts]\n"
    )
    command = "train corpus.txt -o taught.w2r --teacher tutor.py:encode --epochs 1 -q"
    assert "--teacher needs --documents" in run(command)[2]
    assert run(f"{command} --documents")[0] == 0 and (tmp_path / "asked").exists()
