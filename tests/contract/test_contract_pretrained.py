"""What pretrained= promises, for every model that takes it."""

import numpy as np
import pytest
from contract_models import given_vectors
from numpy.testing import assert_array_equal

from w2rate import NotTrainedError, Word2Rate

pytestmark = pytest.mark.parametrize("name", ["default", "documents", "classifier"])


def test_every_form_of_the_same_vectors_gives_the_same_model(entry, tmp_path):
    names = ("vectors.w2r", "vectors.txt", "vectors.bin")
    saved, text, binary = (tmp_path / name for name in names)
    vectors = given_vectors()
    vectors.save(saved)
    vectors.save_word2vec_format(text)
    vectors.save_word2vec_format(binary, binary=True)
    expected = entry.answers(entry.fit(entry.make(pretrained=vectors, vector_size=None)))
    for form in (saved, str(text), binary):
        assert_array_equal(entry.answers(entry.fit(entry.make(pretrained=form))), expected)
    assert_array_equal(vectors.vectors, given_vectors().vectors)
    assert not np.array_equal(entry.answers(entry.fit(entry.make())), expected)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"pretrained": given_vectors(), "vector_size": 9}, ValueError, "vector_size=9"),
        ({"freeze": True}, ValueError, "freeze=True.*pretrained"),
        ({"pretrained": "absent.vec"}, FileNotFoundError, r"absent\.vec"),
        ({"pretrained": 3}, TypeError, "pretrained"),
        ({"pretrained": Word2Rate(vector_size=8)}, NotTrainedError, "train"),
    ],
    ids=["size", "freeze", "missing", "type", "untrained"],
)
def test_the_same_mistake_gets_the_same_error(entry, settings, error, message):
    with pytest.raises(error, match=message):
        entry.fit(entry.make(**settings))
