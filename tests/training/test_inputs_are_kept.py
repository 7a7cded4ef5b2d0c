"""No save or checkpoint replaces a file that the model was given to read."""

import copy

import pytest
from contract_models import TEXT, given_vectors
from support import small

NAMES = ["given.vec", "first.txt", "held.txt", "judged.txt", "more/second.txt"]


@pytest.mark.parametrize("name", NAMES)
def test_every_input_is_kept(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more").mkdir()
    given_vectors().save_word2vec_format(NAMES[0])
    for other in NAMES[1:]:
        (tmp_path / other).write_text("\n".join(map(" ".join, TEXT)))
    before = (tmp_path / name).read_bytes()
    model = small("first.txt", pretrained="given.vec", vector_size=8).train(held_out="held.txt")
    model.train("more").train(TEXT).loss("judged.txt")
    monkeypatch.chdir("more")
    for each in (model, copy.copy(model), model.compact()):
        with pytest.raises(ValueError, match="would destroy"):
            each.save(f"../{name}")
    with pytest.raises(ValueError, match="would destroy"):
        model.train(checkpoint=tmp_path / name)
    assert (tmp_path / name).read_bytes() == before
    model.save("model.w2r")
    model.save("model.w2r")
