"""Programs written against earlier releases, which make their calls as a user would.

They give every setting that their checks rest on, as defaults may change.
"""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from format_2_questions import HISTORIES, TICKET_TOPICS, TICKETS
from release_questions import LABELS, TEXT

import w2rate
from w2rate import Doc2Rate, GloVe, KeyedVectors, TaggedDocument, TextClassifier, Word2Rate
from w2rate.cli import main
from w2rate.evaluation import Result, evaluate, leave_last_out, senteval_hooks
from w2rate.plots import plot_transitions, plot_walk
from w2rate.sklearn import Word2RateTransformer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ONE = {"workers": 1, "progress": False}
SHAPE = {"mode": "fos+bifop", "vector_size": 100, "chain_size": 16, "tokenizer": "whitespace"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled = list(zip(LABELS, TEXT, strict=True))
    parts = ["tr"] * 60 + ["va"] * 20 + ["te"] * 20
    contents = {
        "corpus.txt": TEXT,
        "labelled.txt": [f"__label__{label} {text}" for label, text in labelled],
        "pairs.txt": ["cat\tdog\t9", "cat\tthe\t1", "walk\twalked\t8"],
        "analogies.txt": [": tense", "walk walked talk talked"],
        "tasks/probing/past_present.txt": [
            "\t".join([part, *row]) for part, row in zip(parts, labelled, strict=False)
        ],
    }
    Path("tasks/probing").mkdir(parents=True)
    for name, lines in contents.items():
        Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


@pytest.fixture(scope="module")
def model():
    return Word2Rate(TEXT, **SHAPE, **ONE).train()


class Log(list):
    def on_train_begin(self, model):
        self.append("begin")

    def on_epoch_begin(self, model):
        self.append("epoch")

    def on_epoch_end(self, model):
        self.append(len(model.history))

    def on_train_end(self, model):
        self.append("end")


def test_training_in_steps():
    log = Log()
    model = Word2Rate(vector_size=8, callbacks=[log], compute_loss=True, mpi=False, **ONE)
    model.build_vocab(corpus_iterable=TEXT, progress_per=100)
    model.epochs, model.alpha, model.min_alpha, model.chain_alpha = 2, 0.02, 0.001, 0.01
    model.workers, model.min_count, model.encoding, model.progress = 1, 2, "utf-8", False
    totals = {"total_examples": model.corpus_count, "total_words": model.corpus_total_words}
    assert model.train(corpus_file="corpus.txt", held_out=TEXT, checkpoint="run", **totals) is model
    assert log == ["begin", "epoch", 1, "epoch", 2, "end"]
    assert {*asdict(model.history[-1])} >= {"loss", "words", "samples", "seconds", "held_out_loss"}
    assert model.loss(TEXT) == pytest.approx(model.history[-1].held_out_loss)
    model = Word2Rate.load("run", "c").build_vocab(["a new word"] * 9, update=True)
    model.train(epochs=1, start_alpha=0.005, end_alpha=0.001, callbacks=[], report_delay=1)
    assert ("word" in model, len(model.history), model.alpha) == (True, 3, 0.02)
    assert ("word" in model.fit(TEXT), len(model.history)) == (False, 2)


def test_queries(model):
    assert model.embed(["the cat", ["a", "dog"]], "blend").shape == (2, 253)
    assert model.embed("the cat").dtype == np.float32
    assert model.embed_tokens(["the", "cat"]).shape == model.embed_tokens("the cat").shape
    assert model.score("the cat walked a cat") > model.score(["cat a the cat walked"])[0]
    assert model.predict("the cat walked", "cat", 1)[0][0] == "a"
    assert model.rate_matrix("cat").shape == model.transition_matrix("cat").shape == (16, 16)
    assert len(model.distribution("the cat")) == len(model.state_words(2)) == 16
    assert model.most_similar(positive=["cat"], topn=2) == model.wv.most_similar("cat", None, 2)
    assert model.similarity("cat", "dog") == model.wv.similarity("cat", "dog")
    assert model["cat"].tolist() == model.wv["cat"].tolist()
    assert plot_walk(model, "the cat").axes and plot_transitions(model, "cat").axes
    assert isinstance(w2rate.kernel(), str) and isinstance(w2rate.__version__, str)


def test_vectors():
    wv = KeyedVectors(2)
    wv.add_vectors(["king", "queen"], [[1, 0], [3, 1]])
    wv["apple"] = [0, 2]
    assert wv.add_vector("pear", [-1, 4]) == wv.get_index("pear") == wv.key_to_index["pear"] == 3
    assert (len(wv), list(wv), wv.get("plum"), "plum" in wv) == (4, wv.index_to_key, None, False)
    assert wv[["king", "apple"]].tolist() == [[1, 0], [0, 2]]
    assert wv.get_vector("apple", norm=True).tolist() == wv.get_normed_vectors()[2].tolist()
    assert wv.get_mean_vector(["king", "apple"]).tolist() == [0.5, 0.5]
    nearest = wv.most_similar("king")
    assert nearest == wv.similar_by_word("king") == wv.similar_by_key("king")
    assert wv.most_similar_batch(["king"])[0][0][0] == nearest[0][0] == "queen"
    assert wv.most_similar_cosmul("king")[0][0] == wv.similar_by_vector([3, 1])[0][0] == "queen"
    assert wv.most_similar_to_given("king", ["pear", "apple"]) == "apple"
    assert (wv.closer_than("king", "apple"), wv.rank("king", "apple")) == (["queen"], 2)
    assert wv.doesnt_match(["king", "queen", "pear"]) == "pear"
    assert wv.distance("king", "apple") == wv.distances("king", ["apple"])[0] == 1
    assert wv.n_similarity(["king"], ["apple"]) == 0
    for binary in (False, True):
        wv.save_word2vec_format("vectors.gz", binary=binary)
        again = KeyedVectors.load_word2vec_format("vectors.gz", binary=binary, limit=2)
        assert again.vectors.tolist() == [[1, 0], [3, 1]]


def test_glove():
    log = Log()
    model = GloVe(corpus_file="corpus.txt", vector_size=8, epochs=2, **ONE).train()
    model.save("glove.w2r")
    model = GloVe.load("glove.w2r", mmap="r").train(TEXT, epochs=1, callbacks=[log])
    assert (log, model["cat"].shape) == (["begin", "epoch", 3, "end"], (8,))
    assert len(model.fit(TEXT).history) == 2


def test_classifiers(model):
    model.save("model.w2r")
    classifier = TextClassifier(pretrained="model.w2r", chains=True, **ONE).set_params(epochs=5)
    assert classifier.get_params()["epochs"] == len(classifier.fit("labelled.txt").loss_curve_) == 5
    assert classifier.score("labelled.txt") == classifier.score(TEXT, LABELS) > 0.95
    assert classifier.predict(TEXT[0]) == classifier.classes_[1] == "past"
    rows = Word2RateTransformer("model.w2r", pooling="mean").fit_transform(TEXT[:3])
    np.testing.assert_allclose(rows, model.embed(TEXT[:3], "mean"), atol=1e-6)


def test_sequences():
    model = Word2Rate(HISTORIES, mode="forward", vector_size=8, min_count=1, **ONE).train()
    assert model.predict_next([[103, 104]], topn=1, exclude_seen=True)[0][0][0] == 105
    usual, odd = model.surprise([[100, 101, 102], [100, 103, 102]])
    assert len(usual) == 4 and odd.max() > usual.max()
    assert {*model.tuned} >= {"epochs", "dropout", "count_weight", "sharpness"}
    model.compact(max_words=12).save("small.w2r")
    assert Word2Rate.load("small.w2r", mmap="r", verify=True).predict_next([104], 1)[0][0] == 105
    result = leave_last_out(HISTORIES, topn=1, vector_size=8, **ONE)
    assert result.hit_rate["model"] > 0.6 > result.hit_rate["popularity"]


def test_documents():
    docs = Doc2Rate([*TICKETS, TICKETS[3]], vector_size=16, tokenizer="text", **ONE).train()
    assert TICKET_TOPICS[docs.search("the printer jammed", topn=1)[0][0]] == "tech"
    assert docs.duplicates(threshold=0.99)[0][:2] == (3, 36)
    assert docs.dv.most_similar(3)[0][0] == 36 and docs.dv.vectors.shape == (37, 16)
    docs.add([TaggedDocument("A ferret chewed the cable.", ["ticket-1"])]).save("docs.w2r")
    assert Doc2Rate.load("docs.w2r", mmap="r").search("ferret")[0][0] == "ticket-1"


def test_several_labels():
    tagger = TextClassifier(tokenizer="text", min_n=2, max_n=5, threshold=0.5, **ONE)
    tagger.fit(TICKETS, [[topic, "any"] for topic in TICKET_TOPICS])
    assert tagger.compact().predict([TICKETS[0]]) == [["any", "pets"]]


def test_evaluation(model):
    result = evaluate(model, "tasks", ["Tense"], quick=True, standardize=True, **ONE)["Tense"]
    assert isinstance(result, Result) and result.test_size == 20
    prepare, batcher = senteval_hooks(model, lowercase=True, pooling="mean")
    prepare({}, [])
    np.testing.assert_allclose(batcher({}, [["The", "cat"]]), model.embed(["the cat"], "mean"))
    pearson, spearman, unknown = model.wv.evaluate_word_pairs("pairs.txt")
    assert (len(pearson), len(spearman), unknown) == (2, 2, 0)
    assert model.wv.evaluate_word_analogies("analogies.txt")[1][0]["section"] == "tense"


def test_commands(capsys):
    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    run("train corpus.txt -o m.w2r --mode fos+bifop --vector-size 8 --epochs 2 --workers 1 -q")
    run("train corpus.txt -o g.w2r --glove --x-max 5 --epochs 1 --workers 1 --checkpoint run -q")
    model = Word2Rate.load("m.w2r")
    assert (model.vector_size, len(model.history), GloVe.load("g.w2r").x_max) == (8, 2, 5)
    best = model.most_similar(["cat", "dog"], ["man"])[0][0]
    assert json.dumps(best) in json.dumps(
        json.loads(run("similar m.w2r cat --plus dog --minus man -n 1 --json"))
    )
    assert "fos+bifop" in run("info m.w2r --json")
    run("embed m.w2r corpus.txt -o rows.npy --pooling mean,fit")
    np.testing.assert_allclose(np.load("rows.npy"), model.embed(TEXT, ("mean", "fit")), atol=1e-6)
    assert run("export m.w2r --format word2vec").startswith(f"{len(model.wv)} 8\n")
    assert json.loads(run("inspect m.w2r cat -n 2 --json"))["states"] == model.state_words(2)
    scores = json.loads(run("evaluate m.w2r --pairs pairs.txt --analogies analogies.txt --json"))
    assert scores["analogies"]["analogies.txt"]["questions"] == 1
    assert scores["pairs"]["pairs.txt"]["unknown_percent"] == 0
    run("classify train labelled.txt -o c.w2r --epochs 5 --workers 1 -q")
    assert run("classify predict c.w2r corpus.txt").startswith("__label__past\n")
    assert json.loads(run("classify test c.w2r labelled.txt --json"))["accuracy"] > 0.95
    assert main(["similar", "m.w2r", "unheard"]) == 1
