"""What compact() promises, for every model that has a compact form."""

import copy
import json
import pickle
import re

import numpy as np
import pytest
from contract_models import (
    MODELS,
    Classifier,
)
from numpy.testing import assert_array_equal

from w2rate import NotTrainedError
from w2rate.cli import main

pytestmark = pytest.mark.parametrize("name", [name for name in MODELS if name != "elmo"])


def test_a_compact_model_is_of_the_same_class_and_owes_the_original_nothing(entry, model):
    before, small = entry.answers(model), model.compact()
    assert type(small) is entry.kind
    assert_array_equal(entry.answers(model), before)
    answers = entry.answers(small)
    assert answers.shape == before.shape and np.isfinite(answers).all()
    entry.train_more(model, 1)
    assert_array_equal(entry.answers(small), answers)


def test_it_is_saved_mapped_copied_and_pickled_but_never_trained(entry, model, path):
    small = model.compact(max_words=17)
    answers = entry.answers(small)
    small.save(path)
    loaded = [entry.kind.load(path, mmap=mmap, verify=True) for mmap in (None, "r")]
    for each in (small, *loaded, copy.deepcopy(small), pickle.loads(pickle.dumps(loaded[1]))):
        with pytest.raises(RuntimeError, match="is compact"):
            entry.fit(each)
        assert_array_equal(entry.answers(each), answers)


def test_it_says_that_it_is_compact(entry, model, path, capsys):
    for each, is_compact in ((model, False), (model.compact(), True)):
        each.save(path)
        assert main(["info", str(path), "--json"]) == 0
        assert json.loads(capsys.readouterr().out).get("compact", False) is is_compact
        if not isinstance(entry, Classifier):  # whose repr is scikit-learn's
            assert repr(each).endswith(f", {'compact' if is_compact else 'trained'}>")
            assert re.search(r"\b17 (words|items)", repr(each))


def test_compact_needs_a_trained_model_and_a_number_of_words(entry, model):
    with pytest.raises(NotTrainedError):
        entry.make().compact()
    for bad in (0, 0.5, "9", True):
        with pytest.raises((TypeError, ValueError), match="max_words"):
            model.compact(max_words=bad)
