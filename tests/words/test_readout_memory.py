"""The memory check before training allows for what making the word vectors will take."""

import itertools
import tracemalloc

import numpy as np
import pytest

from w2rate import Word2Rate
from w2rate.words.readout import peak_bytes

STEMS = ["".join(letters) for letters in itertools.product("bcdfghjk", "aeiou", repeat=2)]
ENDINGS = ["", "s", "ed", "ing", "er", "ly", "ness", "ful", "ish", "y", "ic", "al"]
WORDS = [stem + "st" + ending for stem in STEMS for ending in ENDINGS]


@pytest.mark.parametrize(
    "settings",
    [{}, {"form_share": 0}, {"hs": 1}, {"mode": "fos"}, {"mode": "fop", "vector_size": 8},
     {"min_n": 3, "bucket": 1000}, {"vector_size": 300}],
    ids=str,
)  # fmt: skip
def test_the_estimate_bounds_the_peak_and_is_near_it(settings):
    model = Word2Rate([WORDS], min_count=1, **settings).build_vocab()
    if model.form_share:  # so that the forms of a stem are near each other
        stems = np.random.default_rng(0).normal(size=(len(STEMS), model.vector_size))
        rows = [STEMS.index(word[:4]) for word in model._state.vocabulary.words]
        model._state.weights.vectors[:, : model.vector_size] += stems[rows]
    tracemalloc.start()
    try:
        model._state.read_out()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < peak_bytes(model.settings, len(WORDS)) < 2.5 * peak
