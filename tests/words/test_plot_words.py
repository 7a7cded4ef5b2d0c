"""`plot_words` puts words where they belong, under labels that can be read."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from w2rate import KeyedVectors
from w2rate.cli import main
from w2rate.plots import plot_words

GROUPS = "abcdefg"
HEADS = [f"{group}-word0" for group in GROUPS]


@pytest.fixture(scope="module")
def wv():
    """Tight groups in more directions than a plane has."""
    draw, vectors = np.random.default_rng(0), KeyedVectors(20)
    rows = np.repeat(np.eye(20)[: len(GROUPS)], 40, axis=0) + 0.05 * draw.normal(size=(280, 20))
    vectors.add_vectors([f"{group}-word{n}" for group in GROUPS for n in range(40)], rows)
    return vectors


def places(figure):
    return {text.get_text(): np.array(text.xy) for text in figure.axes[0].texts}


def assert_readable(figure):
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_map_has_each_word_s_neighbours_around_it(wv):
    found = places(plot_words(wv, HEADS, topn=3))
    nearest = {word for head in HEADS for word, _ in wv.most_similar(head, topn=3)}
    assert found.keys() == {*HEADS, *nearest}
    for word in nearest:
        assert min(HEADS, key=lambda head: np.linalg.norm(found[head] - found[word]))[0] == word[0]


def test_crowded_labels_stay_apart_when_the_figure_is_resized(wv):
    figure = plot_words(wv, HEADS[:4], topn=9)
    assert_readable(figure)
    figure.set(size_inches=(6, 4.5), dpi=150)
    figure.draw_without_rendering()
    assert_readable(figure)


def test_an_axis_ranks_the_words_from_one_end_to_the_other(wv):
    words, ends = ["b-word5", "a-word5", "c-word5"], (["a-word0", "a-word1"], "b-word0")
    figure = plot_words(wv, words, axis=ends)
    step = wv.get_vector("b-word0", norm=True) - wv.get_mean_vector(ends[0], post_normalize=True)
    cosines, rows = np.transpose([places(figure)[word] for word in words])
    assert_allclose(cosines, 1 - wv.distances(step, words), atol=1e-5)
    assert rows.tolist() == [2, 0, 1]
    assert_readable(plot_words(wv, HEADS, axis=ends, topn=3))


@pytest.mark.parametrize("words", [[7], [7, 7, 8], [r"$\x^$", "<a>\x01", "zero"]], ids=str)
def test_few_odd_or_equal_words_are_drawn_on_given_axes(words):
    distinct, vectors = list(dict.fromkeys(words)), KeyedVectors(2)
    vectors.add_vectors(distinct, [[word != "zero", 0] for word in distinct])
    figure = Figure()
    assert plot_words(vectors, words, figure.add_subplot()) is figure
    assert len(places(figure)) == len(distinct)
    assert_readable(figure)


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        ([], {}, "words is empty"),
        ("a-wordd0", {}, "a-word0"),
        (HEADS, {"topn": 39}, "280 with their neighbours"),
        (HEADS, {"axis": HEADS}, "two lists"),
        (HEADS, {"axis": (HEADS, [])}, "axis is empty"),
        (HEADS, {"axis": (HEADS, HEADS)}, "are the same"),
    ],
)
def test_what_cannot_be_drawn_is_refused(wv, words, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        plot_words(wv, words, **options)


def test_the_command_writes_a_picture_and_never_over_its_model(wv, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wv.save_word2vec_format("v.png")
    command = ["plot-words", "v.png", *HEADS[:2]]
    assert not main([*command, "-o", "map.png"]) and Path("map.png").read_bytes()[1:4] == b"PNG"
    assert not main([*command, "--left", HEADS[2], "--right", HEADS[3], "-o", "axis.svg"])
    assert f"{HEADS[3]} →" in Path("axis.svg").read_text("utf-8")
    for more, message in (
        (["-o", "v.png"], "would destroy"),
        (["-o", "map.txt"], "must end in"),
        (["-o", "x.png", "--left", HEADS[2]], "both --left and --right"),
    ):
        assert main([*command, *more]) and message in capsys.readouterr().err
