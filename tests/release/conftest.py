import pytest
from make_fixtures import score_unknown_words_as_zero


@pytest.fixture
def scores_as_recorded(monkeypatch):
    score_unknown_words_as_zero(monkeypatch)
