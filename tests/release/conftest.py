import sys

import numpy as np
import pytest
from make_fixtures import score_unknown_words_as_zero

# NumPy 2 wrote the pickles, and names a module that the lowest NumPy has elsewhere.
if np.__version__.startswith("1."):
    sys.modules.setdefault("numpy._core.multiarray", np.core.multiarray)


@pytest.fixture
def scores_as_recorded(monkeypatch):
    score_unknown_words_as_zero(monkeypatch)
