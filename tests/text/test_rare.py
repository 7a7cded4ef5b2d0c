"""What is kept of the words that a vocabulary leaves out."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import small, topic_sentences

from w2rate import GloVe, TextClassifier, Word2Rate
from w2rate.text import rare
from w2rate.text._text import spelling_hashes
from w2rate.text.rare import RareWords
from w2rate.text.tokens import Words
from w2rate.text.vocabulary import Vocabulary

SECRET = "someone@example.org"
TEXT = [*topic_sentences(), ["the", SECRET]]


def hashes(name, count):
    return spelling_hashes([f"{name}{number}@example.org" for number in range(count)])


def with_words(record, of, counts):
    return record.updated(
        of, np.broadcast_to(counts, len(of)), np.zeros(len(of), bool), np.ones(len(of), bool)
    )


def test_the_hash_is_the_documented_one():
    def mix(value):
        value = (value ^ value >> 32) * 0xD6E8FEB86659FD93 % 2**64
        return value ^ value >> 32

    def reference(text):
        value = mix(len(text) + 1)
        for start in range(0, len(text), 8):
            value = mix(mix(value ^ int.from_bytes(text[start : start + 8], "little")))
        return value

    words = ["é\0", 5, "5", -(2**70), *(SECRET[:end] for end in range(20))]
    wanted = [reference(str(word).encode()) for word in words]
    assert spelling_hashes(words).tolist() == Words.of(words).hashes.tolist() == wanted


@pytest.mark.parametrize(
    "fit",
    [
        lambda: small(TEXT, min_count=2).train(),
        lambda: GloVe(TEXT, vector_size=4, workers=1).train(),
        lambda: TextClassifier(min_count=2, epochs=1, bucket=9).fit(TEXT, np.arange(121) % 2),
    ],
)
def test_no_dropped_token_is_readable(fit, tmp_path):
    model = fit()
    model.save(tmp_path / "model")
    for data in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert b"donkey" in data and b"someone" not in data
        assert spelling_hashes([SECRET]).tobytes()[4:] not in data


@pytest.mark.parametrize("kind", [Word2Rate, GloVe])
def test_a_file_is_the_same_whichever_word_was_dropped(kind):
    def contents(pin):
        model = kind([*TEXT, ["the", pin]], vector_size=4, epochs=1, workers=1).train()
        metadata, tensors = model._contents()
        metadata["history"][0]["seconds"] = 0
        return metadata, {name: tensor.tobytes() for name, tensor in tensors.items()}

    assert contents("4821") == contents("7395")


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_file_carries_its_counts_over_and_loses_them_when_saved_again(version):
    old = Path(__file__).parents[1] / f"data/word2rate-hs-subwords-format-{version}.safetensors"
    model = Word2Rate.load(old)
    metadata, tensors = model._contents()
    assert not [name for name in tensors if name.startswith("rare")]
    assert metadata["schedule"]["corpus"] == version
    assert b"once" not in pickle.dumps(model)
    assert "once" in model.build_vocab(["the once"], update=True).wv


def test_counts_add_up_over_updates():
    record, own = RareWords(), hashes("user", 20)
    for update in range(5):
        seen = np.append(own, hashes(f"update{update}-", 500))
        record = with_words(record, seen, record.counts_of(seen) + 1)
    assert (record.counts_of(own) == 5).all() and not record.counts_of(hashes("guess", 999)).any()


def test_the_lowest_counts_go_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(rare, "MOST_RARE", 3)
    record = Vocabulary.build("abcdef", [9, 4, 3, 2, 2, 1], min_count=5).rare_words
    assert [word for word in "abcdef" if word in record] == ["b", "c"]


def test_counts_carry_over_in_a_copy_but_not_in_a_pickle_or_once_forgotten():
    model = small(TEXT, min_count=2).train()
    others = copy.copy(model), pickle.loads(pickle.dumps(model)), model.forget_rare_words()
    found = [SECRET in each.build_vocab(TEXT, update=True).wv for each in others]
    assert found == [True, False, False]
