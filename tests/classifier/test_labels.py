"""Labels as tables and CSV writers spell them."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2rate import TextClassifier
from w2rate.classifier.labels import read_labelled


def small(**more):
    return TextClassifier(epochs=20, bucket=997, workers=1, **more)


def read(text):
    texts, answers = read_labelled(io.StringIO(text))
    return [(text.split(), labels) for text, labels in zip(texts, answers, strict=True)]


TEXTS = st.lists(st.text('a "\n,;\\', max_size=8).map("a{}".format), min_size=1, max_size=4)
LAYOUTS = {
    "first": lambda text: [f"__label__x __label__y {text}"],
    "last": lambda text: [f"{text} __label__x __label__y"],
    "cells": lambda text: ["__label__x", "__label__y", text],
    "text first": lambda text: [text, "__label__x __label__y"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=30, derandomize=True, deadline=None)
@given(TEXTS, st.sampled_from(",;\t |"), st.booleans())
def test_whatever_a_csv_writer_quotes_is_read_back(layout, texts, delimiter, only_where_needed):
    # A delimiter that stands unquoted between cells of text makes a table, which needs column=.
    is_line = layout in ("first", "last") or delimiter in " \t"
    quoting = csv.QUOTE_MINIMAL if only_where_needed and is_line else csv.QUOTE_ALL
    writer = csv.writer(out := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows(map(LAYOUTS[layout], texts))
    assert read(out.getvalue()) == [(text.split(), ("x", "y")) for text in texts]


def test_quotes_after_a_backslash_an_index_and_empty_cells():
    assert read('"so \\"good\\", yes __label__x"\n') == [(["so", '"good",', "yes"], ("x",))]
    assert read('7,"a, b __label__x"\n') == [(["7", "a,", "b"], ("x",))]
    assert read('"__label__x a, b",,\n') == [(["a,", "b"], ("x",))]


def test_quotes_in_a_plain_file_are_text():
    texts = ['"open', 'closed"', 'he said "no" twice', '"a" or "b"', '5" disk', '"last']
    lines = "".join(f"__label__x {text}\n" for text in texts)
    assert read(lines) == [(text.split(), ("x",)) for text in texts]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('__label__x "never closed\nno label\n__label__y b\n', "line 2 has no label"),
        ('say"a, b __label__x"\n', "line 1: .*is not one label.*CSV"),
    ],
)
def test_what_is_no_record_is_named(lines, message):
    with pytest.raises(ValueError, match=message):
        read(lines)


def classes(labels, **more):
    """Alike from y, from a table and from its file."""
    table = pd.DataFrame({"text": [f"t{n}" for n in range(len(labels))], "label": labels})
    model, found = small(column="text", label_column="label", **more), set()
    for examples in ((table["text"], labels), (table,), (io.StringIO(table.to_csv()),)):
        model.fit(*examples)
        found.add((*map(str, model.classes_), model._state.network.independent))
    (only,) = found
    return only


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", "c", "a,b"],
        ["a; b", "b; c", "c; a"],
        ["a|b|c", "a", "b"],
        [["a", "b"], ["c"], []],
        ["['a' 'b']", '["c"]'],
    ],
    ids=str,
)
def test_lists_in_any_form_make_several_labels(labels):
    assert classes(labels) == ("a", "b", "c", True)


@pytest.mark.parametrize(
    "labels",
    [
        ["Portland, ME", "Portland, OR", "Salem, OR"],
        ["Washington", "Washington, DC"],
        ["1", "1,5", "2", "2,5", "5"],
        ["[0, 10]", "[10, 20]"],
    ],
    ids=str,
)
def test_a_comma_within_a_name_parts_nothing(labels):
    assert classes(labels) == (*labels, False)


def test_parting_can_be_refused_and_a_saved_matrix_is():
    assert classes(["a", "a,b", "b"], multi_label=False) == ("a", "a,b", "b", False)
    with pytest.raises(ValueError, match="lists of 0 and 1"):
        classes(["[0, 1]", "[1, 1]"], multi_label=True)


def test_a_whole_number_is_one_class_however_it_is_spelt():
    assert classes(["1", "1.0", "2.0", "2.50"]) == ("1", "2", "2.50", False)
    assert classes(["1.1", "1.10", "2.0"]) == ("1.1", "1.10", "2.0", False)
    for fitted, scored in [(["0", "1"], ["0.0", "1.0"]), (["0.0", "1.0"], ["0", "1"])]:
        assert small().fit(["p", "q"], fitted).score(["p", "q"], scored) == 1
