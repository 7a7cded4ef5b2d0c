"""Keys, tags and files, and a script written for gensim."""

import gzip
import pickle

import numpy as np
import pytest
from collection import TICKETS, keys_of, topics, trained
from numpy.testing import assert_allclose, assert_array_equal

from w2rate import NotTrainedError
from w2rate.documents.model import Doc2Rate
from w2rate.documents.reading import TaggedDocument
from w2rate.errors import InputWarning

pytestmark = pytest.mark.filterwarnings("error")


def test_keys_are_row_numbers_and_empty_rows_keep_theirs():
    model = trained()
    assert model.dv.index_to_key == list(range(10)) and model.corpus_count == 10
    assert not model.dv[2].any() and not model.dv[8].any()
    assert_allclose(model.dv.vectors, model.embed(TICKETS), atol=1e-5)
    assert_allclose(np.linalg.norm(model.dv[[0, 9]], axis=1), 1, 1e-5)
    assert_array_equal(model[["card", 3]], [model.wv["card"], model.dv[3]])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("finished", [False, True])
def test_a_files_keys_are_its_line_numbers(tmp_path, end, finished):
    text = end.join(["", *TICKETS]) + end * finished
    (tmp_path / "lines.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert_array_equal(
        trained(tmp_path / "lines.gz").dv.vectors, trained(["", *TICKETS]).dv.vectors
    )


def test_a_columns_keys_are_its_row_numbers(tmp_path):
    rows = "".join(f'{row},"{text}"\n' for row, text in enumerate(TICKETS))
    (tmp_path / "tickets.csv").write_text("id,body\n" + rows)
    for source in (tmp_path / "tickets.csv", tmp_path):
        assert_array_equal(trained(source, column="body").dv.vectors, trained().dv.vectors)


def test_each_file_of_a_folder_is_a_document_under_its_name(tmp_path):
    (tmp_path / "old").mkdir()
    texts = {"a.txt": TICKETS[:2], "b.txt": [], "old/c.txt": TICKETS[2:]}
    for name, lines in texts.items():
        (tmp_path / name).write_text("\n".join(lines))
    model = trained(tmp_path)
    assert model.dv.index_to_key == list(texts) and model.search("xj9000")[0][0] == "old/c.txt"
    assert_array_equal(model.dv.vectors, trained(map("\n".join, texts.values())).dv.vectors)
    assert_array_equal(trained(tmp_path, per_file=False).dv.vectors, trained().dv.vectors)
    paths = [tmp_path / name for name in texts]
    assert trained(paths).dv.index_to_key == list(map(str, paths))
    model.per_file = False
    assert_array_equal(model.fit().dv.vectors, trained().dv.vectors)


def test_a_tag_stands_for_all_of_its_documents():
    tags = [["a", "both"], "bee", [np.int64(7), "both", "both"]]
    texts = ["cat dog dog", "soup rice", ["dog", "horse"]]
    model = trained(map(TaggedDocument, texts, tags))
    assert (
        model.dv.index_to_key == ["a", "both", "bee", 7] and type(model.dv.index_to_key[3]) is int
    )
    assert_allclose(model.dv["both"], model.embed("cat dog dog dog horse"), atol=1e-5)
    assert set(keys_of(model.search("horse", by="words"))) == {7, "both"}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("c d", "every document or none"),
        (TaggedDocument("c d", []), "no tags"),
        (TaggedDocument("c d", [1.5]), "string or an integer"),
        (TaggedDocument("c d", None), "string or an integer"),
        (TaggedDocument(None, [1]), "NoneType"),
    ],
)
def test_a_bad_tagged_row_is_named(second, message):
    with pytest.raises((TypeError, ValueError), match=f"row 1 .*{message}"):
        trained([TaggedDocument("a b", [0]), second])


def test_a_lone_tagged_document_is_one_document():
    document = TaggedDocument(["zebra", "card"], ["z"])
    model = trained().add(document)
    assert model.dv.index_to_key[10:] == ["z"] and model.search(document)[0][0][0] == "z"
    assert_allclose(model.embed(document), model.dv[["z"]], atol=1e-6)


def test_a_table_in_memory_gives_its_column():
    table = pytest.importorskip("pandas").DataFrame({"words": TICKETS, "tags": "all"})
    for model in (trained(table, column="words"), trained(table["words"])):
        assert_array_equal(model.dv.vectors, trained().dv.vectors)


def test_tokens_may_be_integers(tmp_path):
    baskets = [[row % 2, 10 + row % 7, 100 + row] for row in range(40)]
    trained(baskets).add([[999, 1]]).save(tmp_path / "model")
    model = Doc2Rate.load(tmp_path / "model")
    assert [hits[0][0] for hits in model.search([[105], np.array([999, 5000]), "107"])] == [
        5,
        40,
        7,
    ]


@pytest.mark.parametrize("documents", [["a", "b"] * 9, ["? !", ". ,"]])
def test_a_flat_list_of_words_or_none_at_all_is_refused(documents):
    with pytest.raises(ValueError, match="nothing to train on"):
        trained(documents)


@pytest.mark.parametrize("documents", [["one document alone"], ["alone", "bolt", "nut", "Nut"]])
def test_too_little_to_learn_from_is_searched_all_the_same(documents):
    model = pickle.loads(pickle.dumps(trained(documents)))
    assert model.search("alone")[0][0] == 0 and np.isfinite(model.search("alone")[0][1])
    assert model.duplicate_groups() == [[2, 3]] * (len(documents) > 1)
    assert model.add(["a zebra"]).search("zebra")[0][0] == len(documents)


def test_a_dict_or_a_pandas_index_gives_the_keys():
    pandas = pytest.importorskip("pandas")
    keyed = {f"t{row}": text for row, text in enumerate(TICKETS)}
    table = pandas.DataFrame({"body": keyed})
    for model in (trained(keyed), trained(table["body"]), trained(table, column="body")):
        assert model.dv.index_to_key == list(keyed)
        assert_array_equal(model.dv.vectors, trained().dv.vectors)
    model = trained().add(pandas.Series(["a zebra", "an okapi"], [3, 20]))
    assert len(model.dv) == 11 and model.search("zebra")[0][0] == 3
    with pytest.warns(InputWarning, match="only counts the rows"):
        assert model.add(pandas.Series(["a quagga"])).search("quagga")[0][0] == 21
    for index, message in (([1, 1], "1 more than once"), ([0.5, 1.5], "no string or integer")):
        with pytest.raises(ValueError, match=message):
            trained(pandas.Series(["a b", "c d"], index))


def test_a_file_joins_a_folder_of_files_as_one_document(tmp_path):
    (folder := tmp_path / "notes" / "old").mkdir(parents=True)
    for row, text in enumerate(TICKETS):
        (folder / f"{row}.txt").write_text(text)
    model = pickle.loads(pickle.dumps(trained(tmp_path / "notes")))
    for path in (folder / "3.txt", folder / "new.txt", tmp_path / "outside.txt"):
        path.write_text(f"a zebra\n\nin z{path.stem}")
        model.add(path)
        with pytest.raises(ValueError, match="would destroy"):
            model.save(path)
    assert model.dv.index_to_key[9:] == ["old/3.txt", "old/new.txt", str(tmp_path / "outside.txt")]
    assert len(model.add(folder).dv) == 12


def test_an_added_text_is_never_taken_for_a_files_name(tmp_path):
    (tmp_path / "secret.txt").write_text("zebra")
    assert "zebra" not in trained().add([str(tmp_path / "secret.txt")])


def test_a_script_for_gensims_doc2vec_runs(tmp_path):
    gensim = pytest.importorskip("gensim")
    texts = [f"{text} name{row} name{row}".split() for row, text in enumerate(topics(40, 200))]
    corpus = [gensim.models.doc2vec.TaggedDocument(words, [i]) for i, words in enumerate(texts)]
    model = Doc2Rate(vector_size=50, min_count=2, epochs=40)
    model.build_vocab(corpus)
    assert model.wv.get_vecattr("name3", "count") == 2
    with pytest.raises(NotTrainedError):
        model.dv[0]
    model.save(tmp_path / "untrained")
    model = Doc2Rate.load(tmp_path / "untrained")
    model.train(corpus, total_examples=model.corpus_count, epochs=model.epochs)
    assert len(model.history) == 40
    for key, words in enumerate(texts):
        ranked = model.dv.most_similar([model.infer_vector(words, epochs=5)], topn=len(model.dv))
        assert ranked[0][0] == key and ranked[1][0] % 2 == key % 2
    with pytest.raises(ValueError, match="throw away a trained model"):
        model.build_vocab(corpus)
