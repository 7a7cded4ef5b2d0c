"""Each test runs on every model, unless it names some."""

import threading

import pytest
from contract_models import MODELS


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture
def entry(name):
    return MODELS[name]


@pytest.fixture
def model(entry):
    return entry.fit(entry.make())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.w2r"


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("w2rate")]
