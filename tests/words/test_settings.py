"""Settings are checked at construction, explained by name, and kept."""

import numpy as np
import pytest
from support import MODES, small

from w2rate import Word2Rate
from w2rate.util import resources
from w2rate.util.threads import available_cpus
from w2rate.words import weights
from w2rate.words.settings import Settings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": "fob"}, "mode must be"),
        ({"mode": 3}, "mode must be"),
        ({"mode": "fos+"}, "mode must be"),
        ({"mode": "fop+fos"}, r"fos\+fop"),
        ({"vector_size": 0}, "vector_size must be at least 1"),
        ({"vector_size": 10**9}, "at most"),
        ({"vector_size": 10.5}, "whole number"),
        ({"vector_size": 1}, "two states"),
        ({"mode": "cmow", "vector_size": 300}, "vector_size cannot be 300: use 289 or 324"),
        ({"mode": "cbow+cmow", "chain_size": 128}, "chain_size cannot be 128: use 121 or 144"),
        ({"mode": "fop", "chain_size": 8}, "one part"),
        ({"mode": "cbow", "epsilon": 0.1}, "no rate matrices"),
        ({"mode": "fop", "sg": 1}, "no order"),
        ({"sg": 1, "split": True}, "split"),
        ({"mode": "fop", "min_n": 3}, "additive part"),
        ({"bucket": 100}, "min_n and max_n"),
        ({"min_n": 5, "max_n": 4}, "min_n=5"),
        ({"hs": 1, "negative": 5}, "replaces negative sampling"),
        ({"negative": 0}, "hs=1"),
        ({"window": 0}, "window"),
        ({"window": True}, "window"),
        ({"sample": -1}, "sample"),
        ({"alpha": 0}, "alpha must be above 0"),
        ({"alpha": float("nan")}, "alpha"),
        ({"alpha": 0.01, "min_alpha": 0.02}, "min_alpha"),
        ({"chain_alpha": "fast"}, "chain_alpha"),
        ({"epsilon": 0}, "epsilon"),
        ({"workers": -2}, "workers"),
        ({"seed": -1}, "seed"),
        ({"split": "no"}, "True or False"),
        ({"tokenizer": "spacy"}, "whitespace"),
        ({"encoding": "utf-9"}, "encoding"),
        ({"encoding": "hex"}, "encoding"),
        ({"callbacks": print}, r"callbacks=\[callback\]"),
        ({"callbacks": [print]}, "on_epoch_end"),
        ({"size": 100}, "use vector_size"),
        ({"iter": 5}, "use epochs"),
        ({"cbow_mean": 1}, "cbow_mean.*leave it out"),
        ({"windows": 5}, "did you mean window"),
    ],
    ids=str,
)
def test_bad_or_contradictory_settings_are_explained(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Word2Rate(**settings)


@pytest.mark.parametrize("mode", MODES)
def test_defaults_come_from_the_recipe_and_survive_a_round_trip(mode):
    model = Word2Rate(mode=mode)
    settings = model.settings
    assert (model.window, model.sample) == (settings.recipe.window, settings.recipe.sample)
    assert model.vector_size == (100 if settings.parts[0] else 25)
    assert Settings(**settings.as_dict()) == settings


@pytest.mark.parametrize("size", [128, 200, 300])
def test_gensims_usual_sizes_and_rate_are_taken_as_they_are(sentences, size):
    model = small(sentences, vector_size=np.int64(size), alpha=0.025, compute_loss=True).train()
    assert model.wv.vector_size == len(model["cat"]) == size
    assert model.history[1].loss < model.history[0].loss


def test_workers_of_minus_one_means_every_cpu():
    assert Word2Rate(workers=-1).workers == Word2Rate().workers == available_cpus()


def test_settings_are_keyword_only():
    with pytest.raises(TypeError):
        Word2Rate(["a b"], 100)


def test_only_settings_that_leave_the_weights_valid_can_change(sentences, tmp_path):
    model = small(sentences).train()
    with pytest.raises(AttributeError, match="vector_size is fixed"):
        model.vector_size = 300
    with pytest.raises(ValueError, match="epochs"):
        model.epochs = 0
    with pytest.raises(AttributeError, match="did you mean epochs"):
        model.epoch = 3
    with pytest.raises(AttributeError, match="give it to the constructor"):
        model.mpi = True
    model.alpha, model.epochs = 1e-7, 9
    model.save(tmp_path / "model")
    loaded = Word2Rate.load(tmp_path / "model")
    assert (loaded.alpha, loaded.min_alpha, loaded.epochs) == (1e-7, 1e-7, 9)


def test_a_model_too_big_for_memory_is_refused_before_it_is_allocated(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 10**9)
    monkeypatch.setattr(weights, "aligned_zeros", pytest.fail)
    model = Word2Rate([list(map(str, range(5000)))], mode="fop", vector_size=300, min_count=1)
    with pytest.raises(MemoryError, match=r"needs 1\.9 GB.*vector_size.*max_final_vocab"):
        model.train()
