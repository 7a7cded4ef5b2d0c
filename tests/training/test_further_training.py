"""What a second call of train does."""

import copy
import pickle

import numpy as np
import pytest
from contract_models import MODELS, TEXT, Planted, fail
from support import ANIMALS, On, assert_same_tables, small, tables_of

from w2rate.word2rate import LATER_RATE

pytestmark = pytest.mark.filterwarnings("error", "ignore::w2rate.errors.TrainingWarning")
# "yak" and "tofu" take the places of an animal and of a food.
MORE = [[{"cat": "yak", "rice": "tofu"}.get(word, word) for word in row] for row in TEXT]


@pytest.mark.parametrize(
    "name", ["default", "hs", "subwords", "started", "forward", "glove", "elmo"]
)
def test_new_words_are_learned(name):
    model = MODELS[name].make(TEXT, epochs=10).train()
    words, counted = list(model.vocabulary), model._state.vocabulary.counts.sum()
    model = pickle.loads(pickle.dumps(model.train(MORE)))
    assert list(model.vocabulary)[:-2] == words and len(model.history) == 20
    near = model.wv.n_similarity
    assert near(["yak"], ANIMALS[1:]) > near(["tofu"], ANIMALS[1:])
    assert model.train(MORE, epochs=1)._state.vocabulary.counts.sum() == 2 * counted


def test_training_on_new_text_is_an_update_and_a_run():
    model = small(TEXT, min_count=2).train()
    more = [*MORE, ["the", "once"]]
    updated = copy.copy(model).build_vocab(more, update=True).train(more)
    assert_same_tables(tables_of(model.train(more)), tables_of(updated))
    assert "once" not in model.train(more).train(more[1:]).wv


def test_a_full_vocabulary_takes_no_more_and_a_failed_run_adds_none():
    assert "yak" not in small(TEXT, max_final_vocab=17).train().train(MORE).wv
    with pytest.raises(ValueError, match=r"none of the 2 tokens.*min_count=2"):
        small(TEXT, min_count=2).train().train(["yak tofu"])


def test_a_run_that_was_cut_short_is_finished():
    model = small(TEXT, epochs=3)
    with pytest.raises(Planted):
        model.train(callbacks=[On(epoch_end=fail)])
    assert len(copy.copy(model).train(epochs=3).history) == 4
    assert len(copy.copy(model).train(TEXT[1:]).history) == 4
    assert_same_tables(tables_of(model.train()), tables_of(small(TEXT, epochs=3).train()))


def test_a_trained_model_starts_lower_unless_a_rate_is_named():
    model = small(TEXT).train()
    named = copy.copy(model).train(start_alpha=LATER_RATE * model.alpha)
    np.testing.assert_allclose(model.train().wv.vectors, named.wv.vectors, atol=1e-6)
    model.alpha = 0.01
    assert model.train()._state.schedule.first_rate == 1
    assert model.train()._state.schedule.first_rate == LATER_RATE
    assert model.fit()._state.schedule.first_rate == 1
