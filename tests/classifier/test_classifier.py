import _thread
import gzip
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from w2rate import DivergenceError, NotTrainedError, TextClassifier, Word2Rate
from w2rate.classifier import softmax
from w2rate.errors import InputWarning
from w2rate.files.tensor_file import read_file, write_file
from w2rate.util import resources

SAVED = Path(__file__).parents[1] / "data" / "classifier-format-1.safetensors"
WITH_CHAINS = SAVED.with_name("classifier-chains-format-1.safetensors")


def topics(count=120, seed=0):
    """Each document has two words of its own class among four that all classes use."""
    random = np.random.default_rng(seed)
    y = ["abc"[i % 3] for i in range(count)]
    words = (
        [f"{c}{n}" for c, n in zip([k, k, *"xxxx"], random.integers(5, size=6), strict=True)]
        for k in y
    )
    return [" ".join(random.permutation(row)) for row in words], y


def small(**changes):
    return TextClassifier(**{"epochs": 20, "workers": 1, "bucket": 1000} | changes)


def embedder(**changes):
    settings = {"vector_size": 8, "min_count": 1, "sample": 0, "epochs": 10, "workers": 1}
    return Word2Rate(topics(600)[0], **settings | changes).train()


X, Y = topics()
NEW, NEW_Y = topics(60, seed=1)


@pytest.fixture(scope="module")
def pretrained():
    return embedder()


def test_defaults_learn_a_handful_of_documents():
    model = TextClassifier().fit(["good film", "great film", "bad film", "dull film"], [1, 1, 0, 0])
    assert model.predict(["so good", "so dull"]).tolist() == [1, 0]
    assert model.predict("great") == 1
    assert model.predict_proba("great")[1] > 0.9


@pytest.mark.parametrize("workers", [1, 3])
def test_learns_topics(workers, monkeypatch):
    monkeypatch.setattr(softmax, "_CHUNK_FLOATS", 3000)
    model = small(workers=workers).fit(X, Y)
    assert model.score(NEW * 40, NEW_Y * 40) > 0.95
    np.testing.assert_allclose(model.predict_proba(NEW).sum(axis=1), 1, atol=1e-6)
    assert len(model.loss_curve_) == 20
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2
    assert model.predict_proba([]).shape == (0, 3)


def test_only_bigrams_see_order():
    texts, y = ["dog bit man", "man bit dog"] * 10, [0, 1] * 10
    assert small().fit(texts, y).score(texts, y) == 1
    bag = small(bigrams=False).fit(texts, y).predict_proba(texts[:2])
    np.testing.assert_allclose(bag[0], bag[1], atol=1e-6)


@pytest.mark.parametrize("bigrams", [True, False])
def test_empty_documents_keep_their_rows(bigrams):
    texts = ["", "a", " \n", "b", []] * 10
    y = ["none", "A", "none", "B", "none"] * 10
    model = small(bigrams=bigrams, epochs=100).fit(texts, y)
    assert model.predict(texts).tolist() == y
    assert model.predict_proba(["never seen"]).sum() == pytest.approx(1)


def test_one_worker_repeats_whatever_form_the_documents_take():
    expected = small().fit(X, Y).predict_proba(NEW)
    for texts in (np.array(X), (iter(text.split()) for text in X)):
        assert np.array_equal(small().fit(texts, iter(Y)).predict_proba(NEW), expected)
    shouted = small(tokenizer="text").fit([text.upper() for text in X], Y)
    assert np.array_equal(shouted.predict_proba(NEW), expected)
    assert not np.array_equal(small(seed=2).fit(X, Y).predict_proba(NEW), expected)


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize(
    "classes", [["", "é\n"], ["a", "a\0"], [-1, 2**63 + 1], [3, 7], [False, True], [0.1, 2.0]]
)
def test_labels_survive_saving_and_pickling(classes, mmap, tmp_path):
    model = small().fit(["a", "b"] * 5, classes * 5)
    model.save(tmp_path / "m")
    loaded = TextClassifier.load(tmp_path / "m", mmap)
    for twin in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert repr(twin.predict(["a", "b"]).tolist()) == repr(classes)
        assert np.array_equal(twin.predict_proba(["a b c"]), model.predict_proba(["a b c"]))
        assert twin.get_params() == model.get_params()


def test_the_first_format_still_loads():
    model = TextClassifier.load(SAVED)
    # Only the bigrams tell these apart, so this also pins their hash.
    chances = model.predict_proba(["dog bit man", "man bit dog"])
    assert model.classes_.tolist() == ["news", "usual"]
    np.testing.assert_allclose(chances[:, 0], [0.088539, 0.932152], atol=1e-5)


def test_the_first_format_with_chains_still_loads():
    chances = TextClassifier.load(WITH_CHAINS).predict_proba(["dog bit man", "man bit dogs"])
    np.testing.assert_allclose(chances[:, 0], [0.582827, 0.537196], atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"ngram_range": np.array([1, 5])},
        {"vocabulary_counts": np.full(3, -1)},
        {"vocabulary_counts": np.full(3, 2**62)},
    ],
    ids=["n-grams", "negative counts", "huge counts"],
)
def test_a_damaged_pretrained_model_is_refused(change, tmp_path):
    stored = read_file(WITH_CHAINS)
    changed = {f"pretrained.{name}": tensor for name, tensor in change.items()}
    write_file(tmp_path / "m", stored.kind, stored.metadata, stored.tensors | changed)
    with pytest.raises(ValueError, match="damaged"):
        TextClassifier.load(tmp_path / "m")


def test_pretrained_ngrams_are_copied_and_saved_once(tmp_path):
    model = embedder(min_n=2, max_n=3, bucket=97, epochs=1)
    classifier = small(pretrained=model, chains=True).fit(X, Y)
    kept = classifier._state.chains.state
    assert kept.readout.wv._subwords.table is kept.weights.ngrams is not model._state.weights.ngrams
    classifier.save(tmp_path / "m")
    assert [t.shape[0] for t in read_file(tmp_path / "m").tensors.values()].count(97) == 1


@pytest.mark.parametrize("name", ["table", "output", "buckets", "words.offsets", "range"])
def test_damaged_files_are_refused(name, tmp_path):
    stored = read_file(SAVED)
    tensors = stored.tensors
    change = (
        {"buckets": tensors["buckets"] + 1000} if name == "range" else {name: tensors[name][1:]}
    )
    write_file(tmp_path / "m", stored.kind, stored.metadata, tensors | change)
    with pytest.raises(ValueError, match="damaged"):
        TextClassifier.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("texts", "y", "message"),
    [
        (["a", "b"], [0], "2 documents but 1 labels"),
        (["a", "b"], [0, 0], "two classes"),
        (["a", "b"], None, "y is missing"),
        (["a", "b"], [0, "1"], "mix"),
        (["a", "b"], [0, np.nan], "label 1 is nan"),
        (["a", "b"], [[0], [[1]]], "label 1 is a list"),
        (["a", "b"], np.eye(2), "one dimension"),
        (["a", None], [0, 1], "row 1"),
        ({"a", "b"}, [0, 1], "not set"),
        ("a b", [0, 1], "taken as a path"),
        (["", ""], [0, 1], "vocabulary is empty"),
        ([], [], "no documents"),
    ],
)
def test_bad_input_is_named(texts, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        small().fit(texts, y)


def test_misuse_is_named(pretrained):
    for settings, message in [
        ({"alpha": 0}, "alpha"),
        ({"dropout": 1}, "dropout"),
        ({"chains": True}, "pretrained="),
        ({"pretrained": pretrained, "vector_size": 9}, "leave it out"),
        ({"pretrained": Word2Rate(mode="fos"), "chains": True}, "no chain"),
    ]:
        with pytest.raises(ValueError, match=message):
            TextClassifier(**settings)
    with pytest.raises(ValueError, match="no setting 'lr'"):
        small().set_params(lr=1)
    with pytest.raises(NotTrainedError, match="fit"):
        small().predict(["a"])
    with pytest.raises(NotTrainedError):
        small(pretrained=Word2Rate()).fit(X, Y)
    with pytest.raises(TypeError, match="never equal"):
        small().fit(X, Y).score(["a0"], [0])
    assert not hasattr(small(), "classes_")


def test_a_failed_fit_changes_nothing(monkeypatch):
    model = small().fit(X, Y)
    before = model.predict_proba(NEW)
    with pytest.raises(DivergenceError, match="Lower alpha"):
        model.set_params(alpha=1e4).fit(X, Y)
    model.set_params(alpha=None, epochs=10**9, workers=2)
    threads = threading.active_count()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("w2rate.util.progress.Progress.update", lambda *_: _thread.interrupt_main())
        model.fit(X, Y)
    assert threading.active_count() == threads
    monkeypatch.setattr(resources, "available_memory", lambda: 1000)
    with pytest.raises(MemoryError, match="vector_size"):
        model.fit(X, Y)
    assert np.array_equal(model.predict_proba(NEW), before)


def test_scikit_learn_drives_it(pretrained):
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.base import is_classifier
    from sklearn.pipeline import make_pipeline

    assert is_classifier(small())
    grid = {"alpha": [1e-6, 0.3], "chains": [False, True]}
    search = selection.GridSearchCV(
        small(pretrained=pretrained), grid, cv=2, scoring="neg_log_loss"
    )
    assert search.fit(X, Y).best_params_["alpha"] == 0.3
    assert make_pipeline(small()).fit(X, Y).score(NEW, NEW_Y) > 0.95


def test_it_needs_no_scikit_learn():
    code = (
        "import sys; sys.modules['sklearn'] = None; import w2rate;"
        "print(w2rate.TextClassifier().set_params(seed=2).fit(['a', 'b'], [0, 1]).predict('b'))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"1"


LINES = [f"__label__{label} {text}" for text, label in zip(X, Y, strict=True)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain", "\n".join(LINES).encode()),
        ("windows", ("\ufeff" + "\r\n \r\n".join(LINES) + "\r\n").encode()),
        ("tabs", "".join(f" {line}\n".replace(" ", "\t") for line in LINES).encode()),
        ("last", "".join(f"{line[11:]} {line[:10]}\n" for line in LINES).encode()),
        ("packed.gz", gzip.compress("\n".join(LINES).encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_gives_what_lists_give(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    model = small().fit(tmp_path / name)
    assert np.array_equal(model.predict_proba(NEW), small().fit(X, Y).predict_proba(NEW))
    assert model.score(str(tmp_path / name)) == model.score(X, Y)


def test_several_labels_share_a_line(tmp_path):
    (tmp_path / "f").write_text("__label__a __label__b p\n__label__c q x__label__d\n" * 20)
    model = small().fit(tmp_path / "f")
    np.testing.assert_allclose(model.predict_proba("p"), [0.5, 0.5, 0], atol=0.1)
    assert model.score(tmp_path / "f") == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"only text", "line 3 has no label"),
        (b"__label__ a text", "line 3: '__label__' is not one label"),
        (b"__label__a,some text", "line 3: '__label__a,some' is not one label"),
        (b"__label__a caf\xe9", "line 3 is not utf-8"),
    ],
)
def test_a_bad_line_is_named(line, message, tmp_path):
    (tmp_path / "f").write_bytes(b"__label__a fine\n\n" + line)
    with pytest.raises(ValueError, match=message):
        small().fit(tmp_path / "f")


def test_pretraining_carries_over_to_words_without_labels(pretrained):
    few = ["a0", "a1", "b0", "b1", "c0", "c1"]
    others = [f"{label}{n}" for label in "abc" for n in (2, 3, 4)]
    labels, answers = ([word[0] for word in words] for words in (few, others))
    before = pretrained.wv.vectors.copy()
    assert small(pretrained=pretrained, max_n=0).fit(few, labels).score(others, answers) == 1
    assert small(max_n=0).fit(few, labels).score(others, answers) == 1 / 3
    assert np.array_equal(pretrained.wv.vectors, before)
    with pytest.warns(InputWarning, match="knows only 0%"):
        assert small(pretrained=pretrained).fit(["P", "Q"], [0, 1]).predict("Q") == 1


def test_chains_see_order_without_bigrams(pretrained):
    texts, y = ["a0 x0 b0", "b0 x0 a0"] * 20, [0, 1] * 20
    model = small(pretrained=pretrained, chains=True, bigrams=False).fit(texts, y)
    assert model.predict_proba(texts[:2]).diagonal().min() > 0.8
    chains = model._state.chains
    # The bag's 8 columns and its 5 peaks are left out.
    expected = (pretrained.embed(NEW)[:, 13:] - chains.centre) * chains.scale
    np.testing.assert_allclose(chains(NEW), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "settings", [{}, {"mode": "fop"}, {"hs": 1}, {"min_n": 2, "max_n": 3, "bucket": 50}]
)
def test_a_classifier_with_chains_stands_alone(settings, tmp_path):
    source = embedder(epochs=1, **settings)
    source.save(tmp_path / "source")
    model = small(pretrained=source, chains=True).fit(X, Y)
    texts = [*NEW, "", "a00"]
    expected = model.predict_proba(texts)
    by_path = small(pretrained=tmp_path / "source", chains=True).fit(X, Y)
    source.train(start_alpha=0.01)
    model.save(tmp_path / "m")
    for twin in (model, by_path, TextClassifier.load(tmp_path / "m", "r")):
        assert np.array_equal(twin.predict_proba(texts), expected)
        assert np.array_equal(pickle.loads(pickle.dumps(twin)).predict_proba(texts), expected)


def test_it_predicts_from_the_read_only_arrays_that_joblib_gives_its_workers(pretrained, tmp_path):
    joblib = pytest.importorskip("joblib")
    model = small(pretrained=pretrained, chains=True).fit(X, Y)
    joblib.dump(model, tmp_path / "m")
    mapped = joblib.load(tmp_path / "m", mmap_mode="r")
    assert np.array_equal(mapped.predict_proba(NEW), model.predict_proba(NEW))


def test_a_forward_model_is_no_start():
    with pytest.raises(ValueError, match="not mode='forward'"):
        TextClassifier(pretrained=Word2Rate(mode="forward"))
