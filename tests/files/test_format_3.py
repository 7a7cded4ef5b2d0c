"""Saved files of format 3 give the answers that they gave when they were written."""

import pytest
from make_fixtures import DATA, MODELS, assert_answers_as_recorded


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("name", MODELS)
def test_a_file_opens_and_answers_as_recorded(name, mmap):
    assert_answers_as_recorded(DATA / f"{name}-format-3.safetensors", mmap)
