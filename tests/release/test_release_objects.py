"""What release 0.1.0 pickled or saved still opens whole, and gives the answers that it gave."""

import copy
import gzip
import pickle

import numpy as np
import pytest
from release_questions import (
    DATA,
    LABELS,
    PLAIN,
    RARE_UPDATE,
    SIX,
    TEXT,
    assert_answers,
    load_saved,
    recorded,
    saved_file,
)

from w2rate import DivergenceError, KeyedVectors, NotTrainedError
from w2rate.evaluation import Result

pytestmark = pytest.mark.usefixtures("scores_as_recorded")

# Each is "NAME.pickle" or "NAME.saved".
KEPT = sorted(path.name.removesuffix(".json.gz") for path in DATA.glob("*.*.json.gz"))
UNTRAINED = ["word2rate-untrained.pickle", "glove-untrained.pickle", "classifier-unfitted.pickle"]
VOCABULARY_ONLY = "word2rate-vocabulary-only.pickle"


def trained(*kinds):
    return [name for name in KEPT if name.startswith(kinds) and name not in UNTRAINED]


def opened(name):
    stem, _, form = name.partition(".")
    if form == "saved":
        return load_saved(stem)
    return pickle.loads(gzip.decompress((DATA / f"{name}.gz").read_bytes()))


def test_no_fixture_is_missing():
    assert len(KEPT) == 53


@pytest.mark.parametrize("name", KEPT)
def test_it_answers_as_it_did(name):
    assert_answers(opened(name), recorded(name))


@pytest.mark.parametrize("name", KEPT)
def test_a_new_pickle_or_a_copy_answers_the_same(name):
    assert_answers(pickle.loads(pickle.dumps(opened(name))), recorded(name))
    assert_answers(copy.deepcopy(opened(name)), recorded(name))


@pytest.mark.parametrize("name", trained("word2rate", "glove", "classifier", "vectors"))
def test_a_new_file_answers_the_same(name, tmp_path):
    model = opened(name)
    model.save(tmp_path / "again")
    assert_answers(type(model).load(tmp_path / "again"), recorded(name))


@pytest.mark.parametrize("name", [name for name in KEPT if name.endswith(".saved")])
def test_a_mapped_file_answers_the_same(name):
    stem, answers = name.removesuffix(".saved"), recorded(name)
    assert_answers(load_saved(stem, mmap="r"), answers)
    if "vectors" in answers:
        wv = KeyedVectors.load(saved_file(stem))
        assert_answers(wv, {key: answers[key] for key in ("words", "counts", "vectors")})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", sorted({*trained("word2rate", "glove")} - {VOCABULARY_ONLY}))
def test_a_model_trains_further(name):
    model, before = opened(name), recorded(name)
    words = [word for word in before["words"] if word != "new york"]  # only `wv` has that
    model.train([words] * 200, epochs=1)
    assert model.wv.index_to_key[: len(words)] == words
    assert len(model.history) == len(before["history"]) + 1
    assert model.history[-1].samples > 0
    assert np.isfinite(model.wv.vectors).all()
    assert not np.allclose(model.wv[words], before["vectors"][: len(words)], rtol=1e-4)


@pytest.mark.parametrize("name", [*UNTRAINED[:2], VOCABULARY_ONLY])
def test_an_untrained_model_says_so_and_trains(name):
    model = opened(name)
    with pytest.raises(NotTrainedError):
        model.most_similar("cat")
    model.train(SIX * 100)
    assert len(model.history) == 3
    assert model.history[-1].loss < model.history[0].loss
    assert len(model.most_similar("cat", topn=3)) == 3


@pytest.mark.parametrize(
    "name", [name for name in KEPT if name.startswith("classifier") and name.endswith("pickle")]
)
def test_a_classifier_fits_again(name):
    assert opened(name).fit(TEXT, LABELS).score(TEXT, LABELS) > 0.95


@pytest.mark.parametrize("name", trained("transformer"))
def test_a_transformer_fits_again(name):
    assert opened(name).fit(TEXT).transform(PLAIN).shape == np.shape(recorded(name)["transform"])


@pytest.mark.parametrize("name", trained("vectors"))
def test_vectors_can_be_edited(name):
    wv = opened(name)
    wv["added"] = np.full(wv.vector_size, 2.0)
    assert wv.index_to_key == [*recorded(name)["words"], "added"]
    assert wv["added"].tolist() == [2.0] * wv.vector_size


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("form", ["saved", "pickle"])
def test_a_run_cut_within_an_epoch_resumes_to_the_unbroken_result(form, saved_again, tmp_path):
    model = opened(f"word2rate-mid-run.{form}")
    if saved_again:
        model.save(tmp_path / "run")
        model = type(model).load(tmp_path / "run")
    assert len(model.history) == 1
    assert_answers(model.train(TEXT, resume=True), recorded("resumed"), tolerance=5e-3)


@pytest.mark.parametrize("form", ["saved", "pickle"])
def test_a_rare_word_keeps_its_count_until_it_crosses_min_count(form):
    model = opened(f"word2rate-rare.{form}")
    assert "owl" not in model.wv
    wv = model.build_vocab(RARE_UPDATE, update=True).train().wv
    assert [[word, wv.get_vecattr(word, "count")] for word in wv] == recorded("updated")
    assert wv.get_vecattr("owl", "count") == 3
    assert "yak" not in wv


def test_errors_and_results_keep_their_classes():
    assert type(opened("error-not-trained.pickle")) is NotTrainedError
    assert type(opened("error-divergence.pickle")) is DivergenceError
    assert isinstance(opened("error-not-fitted.pickle"), NotTrainedError)
    assert isinstance(opened("error-not-fitted.pickle"), AttributeError)
    assert opened("result.pickle") == Result(75.5, 74.25, 1725, {"f1": 82.5})
