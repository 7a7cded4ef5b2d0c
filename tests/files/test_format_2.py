"""Saved files of format 2 give the answers that they gave when they were written."""

import pytest
from make_fixtures import DATA, assert_answers_as_recorded, score_unknown_words_as_zero

FILES = sorted(path.name for path in DATA.glob("*-format-2.safetensors"))


def test_no_fixture_is_missing():
    assert len(FILES) == 17


@pytest.mark.parametrize("mmap", [None, "r"])
@pytest.mark.parametrize("name", FILES)
def test_a_file_opens_and_answers_as_recorded(name, mmap, monkeypatch):
    score_unknown_words_as_zero(monkeypatch)
    assert_answers_as_recorded(DATA / name, mmap)
