import signal
from dataclasses import replace

import pytest
from support import topic_sentences

from w2rate.kernels import _kernels
from w2rate.words import settings


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell's background job ignores Ctrl-C, and the tests of it would then wait for ever."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def sentences():
    return topic_sentences()


@pytest.fixture
def each_kernel():
    """An iterator factory that selects each SIMD path in turn, portable first."""
    original = _kernels.kernel()

    def select_each():
        for name in _kernels.supported():
            _kernels.select(name)
            yield name

    yield select_each
    _kernels.select(original)


@pytest.fixture
def set_least_paces(monkeypatch):
    """Sets every recipe's least_paces. At 0, no update is left to chance."""
    tuned = settings.recipe_for

    def set_to(least):
        def recipe_for(*args, **kwargs):
            recipe = tuned(*args, **kwargs)
            tables = ("bag", "chain", "targets")
            paces = {name: replace(getattr(recipe, name), least=least) for name in tables}
            return replace(recipe, **paces)

        monkeypatch.setattr(settings, "recipe_for", recipe_for)

    return set_to
