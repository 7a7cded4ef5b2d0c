import numpy as np
import pytest

from w2rate.tables.memory import rows_in_memory
from w2rate.text.rows import listed_texts

TEXTS = ["one two", "", "three"] * 500


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_columns(library):
    module = pytest.importorskip(library)
    columns = {"text": TEXTS, "tokens": [text.split() for text in TEXTS]}
    table = (module.table if library == "pyarrow" else module.DataFrame)(columns)
    for position, (name, cells) in enumerate(columns.items()):
        for column in (name, name.upper(), position):
            assert list(rows_in_memory(table, column)) == cells
        assert list(rows_in_memory(table[name])) == cells
    with pytest.raises(ValueError, match="no column 'body'"):
        rows_in_memory(table, "body")


def test_dicts_have_columns_and_other_rows_ignore_them():
    assert list(rows_in_memory([{"text": "a"}, {"Text": "b"}, "c"], "text")) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="row 1 has no column 'text'"):
        list(rows_in_memory([{"text": "a"}, {"body": "b"}], "text"))


def test_the_sets_of_hugging_face():
    class Streamed:
        column_names = ("text",)

        def __iter__(self):
            return ({"text": text} for text in TEXTS)

    class Whole(Streamed):
        shape = (len(TEXTS), 1)
        __len__ = TEXTS.__len__
        __getitem__ = {"text": TEXTS}.__getitem__

    assert (
        list(rows_in_memory(Whole(), "text")) == list(rows_in_memory(Streamed(), "text")) == TEXTS
    )
    assert listed_texts(Whole()) == (TEXTS, False)


def test_a_lone_column_keeps_its_nulls_and_its_integers():
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table({"text": arrow.array(["p", None, "n"]).dictionary_encode()})
    assert listed_texts(table) == (["p", None, "n"], False)
    assert listed_texts(np.array([[3], [4]])) == ([[3], [4]], False)


@pytest.mark.parametrize("observed", [True, False])
@pytest.mark.parametrize("sort", [True, False])
def test_groups_do_not_mix(observed, sort):
    pandas = pytest.importorskip("pandas")
    users, days = list("bbabcaab"), [2, 2, 1, 1, 2, 2, 1, 2]
    items = [f"{user}{day}" for user, day in zip(users, days, strict=True)]
    table = pandas.DataFrame({"user": pandas.Categorical(users), "day": days, "item": items})
    groupby = table.groupby(["user", "day"], sort=sort, observed=observed)["item"]
    groups = [list(group) for group in rows_in_memory(groupby)]
    assert len(groups) == len(groupby.size())
    assert sorted(filter(None, groups)) == [["a1"] * 2, ["a2"], ["b1"], ["b2"] * 3, ["c2"]]
