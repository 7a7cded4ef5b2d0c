import copy
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

from w2rate import Word2Rate
from w2rate.cli import main
from w2rate.plots import plot_transitions, plot_walk
from w2rate.plots.chains import MAX_STATES
from w2rate.steps import steps_of

BAD_MATHS = r"$\x^$"
WORDS = ["the", "dog", "bit", BAD_MATHS, "<a>&\x01"]


def trained(**settings):
    rows = np.random.default_rng(0).choice(WORDS, (300, 6)).tolist()
    return Word2Rate(rows, sample=0, epochs=1, workers=1, **settings).train()


@pytest.fixture(scope="module")
def model():
    return trained(vector_size=8, chain_size=4)


@pytest.fixture
def saved(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.w2r")
    return "m.w2r"


def states_of(ax):
    return [int(label.get_text().split()[-1]) for label in ax.get_yticklabels()]


def test_the_walk_shows_the_models_distributions(model):
    tokens = ["the", "zebra", "bit"]
    ax = plot_walk(model, tokens).axes[0]
    states = states_of(ax)
    walk = np.array([model.distribution(tokens[:end]) for end in range(4)])
    np.testing.assert_allclose(ax.images[0].get_array(), walk[1:, states].T)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["the", "[zebra]", "bit"]
    dots = [(step, states[int(row)]) for step, row in ax.lines[0].get_xydata()]
    assert dots == [(step, (walk[step + 1] - walk[step]).argmax()) for step in (0, 2)]
    for state, label in zip(states, ax.get_yticklabels(), strict=True):
        assert label.get_text().startswith(model.state_words(1)[state][0][:3])


def test_a_word_added_to_wv_is_unknown_to_the_walk(model, saved, capsys):
    edited = copy.copy(model)
    edited.wv["zebra"] = np.ones(8)
    ax = plot_walk(edited, "dog zebra").axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["dog", "[zebra]"]
    assert ax.lines[0].get_xdata().tolist() == [0]
    edited.save(saved)
    main(["inspect", saved, "dog zebra", "--json"])
    assert json.loads(capsys.readouterr().out)["known"] == [True, False]


def test_transitions_go_from_column_to_row_on_given_axes(model):
    ax = Figure().add_subplot()
    assert plot_transitions(model, "dog", ax) is ax.figure
    wanted = model.transition_matrix("dog") * (1 - np.eye(4))
    np.testing.assert_allclose(ax.images[0].get_array().filled(0), wanted)


def test_a_wide_model_shows_its_busiest_states():
    ax = plot_walk(trained(mode="fos"), "the dog").axes[0]
    assert len(states_of(ax)) == MAX_STATES and "of 100" in ax.get_ylabel()


@pytest.mark.parametrize("text", [BAD_MATHS, f"{BAD_MATHS} <a>&\x01", "none known"])
def test_words_are_drawn_as_text(saved, text):
    assert main(["inspect", saved, text, "-o", "p.svg"]) == 0
    assert ElementTree.parse("p.svg").getroot().tag.endswith("svg")


def test_inspect_prints_the_states_and_the_walk(model, saved, capsys):
    assert main(["inspect", saved, "dog zebra", "--json", "-n", "2", "-o", "p.png"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["states"], found["known"]) == (model.state_words(2), [True, False])
    assert found["walk"][2] == model.distribution("dog").tolist()
    with open("p.png", "rb") as picture:
        assert picture.read(4) == b"\x89PNG"
    main(["inspect", saved, "dog zebra"])
    assert capsys.readouterr().out.splitlines()[-1] == "zebra  none: it is not in the vocabulary"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dog", "-o", "p.bmp"], "must end in"),
        (["dgo", "-o", "p.png"], "did you mean"),
        (["-o", "p.png"], "1 to 100 words"),
        (["dog " * 101, "-o", "p.png"], "1 to 100 words"),
        (["dog " * 1001], "at most"),
    ],
)
def test_refusals(saved, capsys, tmp_path, arguments, message):
    assert main(["inspect", saved, *arguments]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [saved]


def test_integer_tokens_are_drawn_and_listed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).integers(5, size=(300, 6))
    model = Word2Rate(rows, vector_size=8, chain_size=4, form_share=0, workers=1).train()
    labels = plot_walk(model, "3 9 1").axes[0].get_xticklabels()
    assert [label.get_text() for label in labels] == ["3", "[9]", "1"]
    model.save("m.w2r")
    assert main(["inspect", "m.w2r", "3", "-o", "one.svg"]) == 0
    assert "\n3 " in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::w2rate.UnknownWordsWarning")
def test_the_usual_openers_are_expected_after_unknown_tokens_alone():
    rows = [[f"once{n}", "a", "b"] for n in range(200)]
    model = Word2Rate(rows, mode="forward", min_count=2, vector_size=4, workers=1).train()
    steps = steps_of(model, ["zebra", "b"], 3)
    assert steps.worst == 1 and {token for token, _ in steps.expected} == {"a", "b", None}
