"""The migrations form a chain, which files and pickles both go through."""

import pickle

import numpy as np
import pytest
from make_fixtures import DATA

from w2rate import KeyedVectors
from w2rate.files import migrations, pickles
from w2rate.files.header import FORMAT_VERSION
from w2rate.files.tensor_file import read_file

OLD_FILES = sorted(
    str(path.relative_to(DATA.parent))
    for path in DATA.parent.rglob("*.safetensors")
    if f"format-{FORMAT_VERSION}" not in path.name
)


@pytest.fixture
def marking_steps(monkeypatch):
    """A step for each version, which leaves its name in the metadata and the tensors."""

    def marking(name):
        def step(kind, metadata, tensors):
            steps = [*metadata.get("steps", ()), name]
            return metadata | {"steps": steps}, tensors | {name: np.array([len(steps)])}

        return step

    steps = {version: marking(f"from-{version}") for version in (1, 2)}
    monkeypatch.setattr(migrations, "_STEPS", steps)


def test_every_earlier_format_has_a_step():
    assert sorted(migrations._STEPS) == list(range(1, FORMAT_VERSION))


@pytest.mark.parametrize(("version", "steps"), [(1, "from-1 from-2"), (2, "from-2")])
def test_a_file_takes_the_steps_from_its_version_on_in_order(marking_steps, version, steps):
    stored = read_file(DATA / f"vectors-format-{version}.safetensors")
    assert stored.metadata["steps"] == steps.split()
    assert [stored.tensors[name][0] for name in steps.split()] == [
        *range(1, len(steps.split()) + 1)
    ]


def test_a_pickle_takes_them_too(marking_steps):
    stored, _ = pickles.unpack("vectors", {pickles._KEY: (2, {}, {})})
    assert stored.metadata["steps"] == ["from-2"]


def test_the_present_format_takes_none(marking_steps, tmp_path):
    KeyedVectors(2).save(tmp_path / "new")
    assert "steps" not in read_file(tmp_path / "new").metadata
    state = pickle.loads(pickle.dumps(KeyedVectors(2).__getstate__()))
    assert "steps" not in pickles.unpack("vectors", state)[0].metadata


def test_every_old_file_can_be_upgraded_without_its_tensors():
    """`info` and KeyedVectors.load read only some of a file."""
    assert len(OLD_FILES) > 100
    for name in OLD_FILES:
        assert read_file(DATA.parent / name, only=()).kind, name
