"""What commit 23633c8 pickled or saved still opens whole, and gives the answers that it gave."""

import copy
import pickle

import numpy as np
import pytest
from format_2_questions import (
    HISTORIES,
    PROSE,
    RELEASE,
    TICKET_TOPICS,
    TICKETS,
    opened,
    questions,
    recorded,
    saved_file,
)
from release_questions import DATA, SIX, TEXT, assert_answers

from w2rate import DivergenceError, KeyedVectors, NotTrainedError, TaggedDocument, Word2Rate
from w2rate.evaluation import Result

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("scores_as_recorded"),
]

STEMS = sorted(path.name.removesuffix(".json.gz") for path in (DATA / RELEASE).glob("*.json.gz"))
SAVED = [stem for stem in STEMS if saved_file(stem).exists()]
RUNS = {
    "word2rate": TEXT,
    "word2rate-prose": PROSE * 160,
    "forward": HISTORIES,
    "glove": TEXT,
    "documents": TICKETS,
    "elmo": SIX * 100 + PROSE * 40,
}


def check(thing, stem):
    assert_answers(thing, recorded(stem), questions=questions)


def of_kind(*kinds):
    """Those that are whole, and whose run has ended."""
    return [
        stem
        for stem in SAVED
        if stem.startswith(kinds) and not stem.endswith(("compact", "mid-run"))
    ]


def test_no_fixture_is_missing():
    assert (len(STEMS), len(SAVED)) == (125, 100)


@pytest.mark.parametrize("stem", STEMS)
def test_a_pickle_and_its_copies_answer_as_it_did(stem):
    check(opened(f"{stem}.pickle"), stem)
    check(pickle.loads(pickle.dumps(copy.deepcopy(opened(f"{stem}.pickle")))), stem)


@pytest.mark.parametrize("stem", SAVED)
def test_a_file_answers_as_it_did_when_mapped_and_when_saved_again(stem, tmp_path):
    check(opened(f"{stem}.saved", mmap="r"), stem)
    (model := opened(f"{stem}.saved")).save(tmp_path / "again")
    check(type(model).load(tmp_path / "again"), stem)
    if "vectors" in (answers := recorded(stem)):
        wanted = {key: answers[key] for key in ("words", "vectors")}
        assert_answers(KeyedVectors.load(saved_file(stem)), wanted)


@pytest.mark.parametrize("stem", of_kind("word2rate", "forward", "glove", "documents"))
def test_a_model_trains_further(stem):
    model, before = opened(f"{stem}.saved"), recorded(stem)
    words = before["words"][:8]
    model.train([words[start:] + words[:start] for start in range(8)] * 25, epochs=1)
    assert model.wv.index_to_key[:8] == words
    assert len(model.history) > len(before["history"])
    assert model.tokenizer == before["settings"]["tokenizer"]
    assert np.isfinite(model.wv.vectors).all()


@pytest.mark.parametrize("stem", [stem for stem in of_kind("documents") if "integers" not in stem])
def test_a_collection_takes_more_documents(stem):
    model, keys = opened(f"{stem}.saved"), recorded(stem)["keys"]
    model.add([TaggedDocument("the wombat jammed", ["new"])])
    assert model.dv.index_to_key == [*keys, "new"]
    assert model.search("wombat")[0][0] == "new"


@pytest.mark.parametrize("kind", ["prose", "ngrams", "pruned", "weighted"])
def test_a_classifier_fits_again(kind):
    classifier = opened(f"classifier-{kind}.pickle")
    assert classifier.fit(TICKETS, TICKET_TOPICS).score(TICKETS, TICKET_TOPICS) > 0.9


@pytest.mark.parametrize(
    "stem", [s for s in STEMS if s.startswith("untrained") and not s.endswith(("elmo", "ifier"))]
)
def test_an_untrained_model_says_so_and_trains(stem):
    model = opened(f"{stem}.pickle")
    with pytest.raises(NotTrainedError):
        model.most_similar("cat")
    model.train(TICKETS if "documents" in stem else SIX * 100)
    assert len(model.most_similar("cat", topn=3)) == 3


@pytest.mark.parametrize(
    ("run", "form"),
    [(run, "saved") for run in RUNS] + [(run, "pickle") for run in RUNS if run != "elmo"],
)
def test_a_cut_run_resumes_to_about_the_unbroken_loss(run, form):
    """Only about, as a later release may take better steps."""
    if run == "elmo":
        pytest.importorskip("jax")
    model, unbroken = opened(f"{run}-mid-run.{form}"), recorded(f"{run}-unbroken")
    assert len(model.history) == 1
    model.train(RUNS[run], resume=True)
    losses = [epoch["loss"] for epoch in unbroken["history"]]
    assert [epoch.loss for epoch in model.history[:3]] == pytest.approx(losses, rel=0.05)
    assert model.history[1].words == unbroken["history"][1]["words"]
    assert model.wv.index_to_key == unbroken["words"]


def test_settings_errors_and_results_keep_their_classes():
    assert type(opened("settings-forward.pickle")) is type(Word2Rate(mode="forward").settings)
    assert type(opened("settings-word2rate.pickle")) is type(Word2Rate().settings)
    assert type(opened("error-not-trained.pickle")) is NotTrainedError
    assert type(opened("error-divergence.pickle")) is DivergenceError
    assert isinstance(opened("error-not-fitted.pickle"), NotTrainedError)
    assert isinstance(opened("error-foreign-file.pickle"), ValueError)
    assert opened("result-senteval.pickle") == Result(75.5, 74.25, 1725, {"f1": 82.5})
