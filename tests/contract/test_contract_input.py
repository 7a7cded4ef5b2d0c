"""What every model takes, and how it refuses the rest."""

import inspect

import numpy as np
import pytest
from contract_models import MODELS, TEXT, Classifier, text_embedders, text_readers
from numpy.testing import assert_array_equal
from support import ANIMALS

from w2rate import Doc2Rate, GloVe, NotTrainedError, TextClassifier, Word2Rate
from w2rate.elmo import ELMo
from w2rate.errors import UnknownWordsWarning


def test_an_untrained_model_says_what_to_call(entry, path):
    for action in (entry.answers, lambda model: model.save(path)):
        with pytest.raises(NotTrainedError, match=r"(train|fit)\(\)") as caught:
            action(entry.make())
        # scikit-learn's NotFittedError, which the classifier also raises, is an AttributeError.
        swallowed = KeyError if isinstance(entry, Classifier) else KeyError | AttributeError
        assert not isinstance(caught.value, swallowed)
    assert not path.exists()


@pytest.mark.parametrize(
    "bad", [{"epochs": 0}, {"alpha": -1}, {"workers": 0}, {"seed": "1"}, {"encoding": "hex"}]
)
def test_a_bad_setting_fails_at_construction(entry, bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        entry.make(**bad)


@pytest.mark.parametrize("kind", [Word2Rate, GloVe, Doc2Rate, ELMo])
def test_a_setting_of_none_takes_the_models_own_default(kind):
    assert kind(**dict.fromkeys(kind.setting_types())).settings == kind().settings


def test_a_classifiers_setting_of_none_takes_the_default_too(path):
    path.write_text("__label__pet __label__small the cat\n__label__car the van\n" * 9)
    given = {"epochs": 30, "workers": 1, "multi_label": True}
    plain = TextClassifier(**given).fit(path)
    model = TextClassifier(**dict.fromkeys(plain.get_params()) | given).fit(path)
    assert_array_equal(model.predict_proba("the cat"), plain.predict_proba("the cat"))
    assert model.predict("the cat") == ["pet", "small"] and model.score(path) == 1
    model.save(saved := path.with_name("saved.w2r"))
    assert TextClassifier.load(saved).get_params() == plain.get_params()


@text_embedders
def test_every_method_has_the_constructors_name_for_the_corpus(entry):
    methods = (getattr(entry.kind, name, entry.kind) for name in ("fit", "train", "build_vocab"))
    name = "documents" if entry.kind is Doc2Rate else "sentences"
    assert all(name in inspect.signature(call).parameters for call in (entry.kind, *methods))


def test_assigning_pretrained_is_not_ignored_in_silence():
    with pytest.raises(AttributeError, match="give it to the constructor"):
        Word2Rate().pretrained = "vectors.txt"


@text_readers
def test_strings_and_one_pass_iterators_train_as_token_lists_do(entry, model):
    for text in (list(map(" ".join, TEXT)), iter(TEXT), map(" ".join, TEXT), (s for s in TEXT)):
        assert_array_equal(entry.answers(entry.fit(entry.make(), text)), entry.answers(model))


@text_readers
@pytest.mark.parametrize("row", [None, float("nan"), {"text": "a b"}, b"a b", 7, ["a", None]])
def test_a_bad_row_is_named_and_costs_nothing(entry, model, row):
    before = entry.answers(model)
    with pytest.raises((TypeError, ValueError), match=r"row 4[01]\b"):
        entry.fit(model, [*TEXT[:40], row, *TEXT[41:]])
    assert_array_equal(entry.answers(model), before)


@text_readers
@pytest.mark.parametrize("text", [[], ["", " "], {"a": None}, b"the cat", 3], ids=repr)
def test_a_corpus_with_no_sentences_is_refused_and_costs_nothing(entry, model, text):
    before = entry.answers(model)
    with pytest.raises((TypeError, ValueError)):
        entry.fit(model, text)
    assert_array_equal(entry.answers(model), before)


@text_embedders
def test_a_flat_list_of_words_is_refused(entry, model):
    before = entry.answers(model)
    with pytest.raises(ValueError, match="nothing to train on"):
        model.fit([word for sentence in TEXT for word in sentence])
    assert_array_equal(entry.answers(model), before)


@text_embedders
def test_an_empty_vocabulary_gives_the_tokens_the_top_count_and_min_count(entry):
    with pytest.raises(ValueError, match=r"720 tokens.*120.*min_count=500"):
        entry.make(TEXT, min_count=500).train()


@text_embedders
def test_a_file_trains_as_its_lines_do(entry, model, tmp_path):
    file = tmp_path / "corpus.txt"
    file.write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(map(" ".join, TEXT)).encode())
    with open(file, encoding="utf-8-sig") as stream:
        closed_by_now = entry.make(stream)
    for other in (entry.make(str(file)), entry.make(corpus_file=file), closed_by_now):
        assert_array_equal(entry.answers(other.train()), entry.answers(model))


@text_embedders
def test_a_missing_file_fails_at_construction_and_bad_bytes_name_the_cure(entry, tmp_path):
    file = tmp_path / "latin.txt"
    with pytest.raises(FileNotFoundError, match=r"latin\.txt"):
        entry.make(file)
    file.write_bytes("the café soup\n".encode("latin-1") * 9)
    with pytest.raises(ValueError, match=r"latin\.txt.*encoding="):
        entry.make(file).train()
    assert "café" in entry.make(file, encoding="latin-1").train().wv


def test_a_column_array_is_read_as_texts():
    texts = [" ".join(sentence) for sentence in TEXT]
    column, labels = np.array(texts, object)[:, None], [row[1] in ANIMALS for row in TEXT]
    model = MODELS["default"].make(TEXT).train()
    assert_array_equal(model.embed(column), model.embed(texts))
    assert_array_equal(model.score(column), model.score(texts))
    make = MODELS["classifier"].make
    expected = make().fit(texts, labels).predict_proba(texts)
    assert_array_equal(make().fit(column, labels).predict_proba(column), expected)
    with pytest.warns(UserWarning, match="list of one string"):
        make().fit(column.tolist(), labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("query", ["embed", "score"])
def test_a_query_with_no_known_word_gives_a_warning(query):
    ask = getattr(MODELS["default"].make(TEXT).train(), query)
    for unknown in ("THE CAT", [["the cat"]], ["THE CAT", ""] * 2000):
        with pytest.warns(UnknownWordsWarning, match="knows none of these words") as caught:
            ask(unknown)
        assert caught[0].filename == __file__
    for fine in ("", [], ["THE CAT"] * 3000 + ["cat"]):
        ask(fine)
