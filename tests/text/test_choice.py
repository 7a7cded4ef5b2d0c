"""The tokenizer that a model takes when it is given none."""

import csv
import gzip
import io
import json
import logging
import os
import pickle
import random

import numpy as np
import pytest
from support import ANIMALS, small, topic_sentences

from w2rate import GloVe, Word2Rate
from w2rate.text.choice import choose_tokenizer
from w2rate.text.corpus import read_corpus

pytestmark = pytest.mark.filterwarnings("error::w2rate.errors.InputWarning")

draw = random.Random(0)
ROWS = topic_sentences()
LINES = [" ".join(row) for row in ROWS]
PROSE = [f"{' '.join(row[:3]).capitalize()}, {' '.join(row[3:]).title()}." for row in ROWS]
HANZI = ["这个", "手机", "电脑", "今天", "我们", "真的", "感觉", "东西"]
NAMES = [f"{size} {animal} food" for animal in ANIMALS for size in ("Big", "Small")]


def rows_of(things, between, most=5):
    return [between.join(draw.sample(things, draw.randint(1, most))) for _ in range(200)]


KINDS = {
    "prose": ("text", PROSE),
    "two sentences": ("text", ["We met in Leeds.", "It rained all day."] * 50),
    "one comma": ("text", ["The printer is on fire, again and again and again"]),
    "one long line": ("text", [" ".join(PROSE * 99)]),
    "quoted": ("text", [f'"{line}!"' for line in LINES]),
    "some questions": ("text", [line + "?" * (n % 3 == 0) for n, line in enumerate(LINES)]),
    "spaced stops": ("text", [f"{it[:-1]} : no !" for it in PROSE]),
    "tight commas": (
        "text",
        [f"{' '.join(row)} {n},{n} {row[0]},{row[1]} {n}" for n, row in enumerate(ROWS)],
    ),
    "brackets": ("text", [f"({line}) {n}" for n, line in enumerate(LINES)]),
    "hindi": ("text", ["यह मेरी किताब है।", "वह घर जाती है।"]),
    "chinese": ("text", rows_of(HANZI, "", 8)),
    "thai": ("text", rows_of(["ภาษาไทย", "ไม่ดี", "วันนี้", "อากาศ", "ร้อนมาก"], "")),
    "nothing": ("whitespace", ["", " "]),
    "lists": ("whitespace", [line.split() for line in PROSE]),
    "words": ("whitespace", LINES),
    "tokenised": ("whitespace", [f"Mr. {it}".replace(",", " ,")[:-1] + " ." for it in PROSE]),
    "segmented": ("whitespace", [f"{row} 。" for row in rows_of(HANZI, " ")]),
    "ids": ("whitespace", rows_of([f"B00{n}X:a-{n}." for n in range(99)], " ")),
    "names": ("whitespace", rows_of(["Wham!", "R.E.M.", "Blur", "ABBA", "Oasis", "U2"], " ")),
    "grid cells": ("whitespace", rows_of([f"{n % 3},{n // 3}" for n in range(9)], " ")),
    "cells after a mark": (
        "whitespace",
        [f"START {it}" for it in rows_of([f"{n % 5},{n // 5}" for n in range(25)], " ")],
    ),
    "instructions": (
        "whitespace",
        rows_of(["mov_ax,bx", "ret", "add_ax,1", "push_bp", "nop"], " "),
    ),
    "thousands": ("whitespace", [f"{it} won {n},000 yen" for it in ANIMALS for n in range(1, 9)]),
    "methods": ("whitespace", rows_of(["save", "save!", "nil?", "User", "user", "map", "to"], " ")),
    "urls": (
        "whitespace",
        rows_of([f"https://a.jp/{it}" for it in rows_of(HANZI * 2, "", 16)], " ", 2),
    ),
    "a table": ("whitespace", [f"{n % 2},{line}" for n, line in enumerate(LINES)]),
    "saved lists": ("whitespace", [str([n, n + 1]) for n in range(50)]),
    "baskets": ("commas", rows_of(ANIMALS, ", ")),
    "numbers": ("commas", rows_of([str(n) for n in range(10**5)], ",")),
    "long names": ("commas", rows_of(NAMES, ", ")),
    "steps between two ends": ("commas", [f"Log in,{it},Log out" for it in rows_of(NAMES, ",")]),
    "names within names": (
        "commas",
        rows_of(["rice", "rice cake", "tea", "green tea", "oil"], ","),
    ),
    "names with stops": ("commas", rows_of([f"St. {it} Inc." for it in ANIMALS], ", ")),
    "spaced commas": ("commas", rows_of(NAMES, " , ")),
    "chinese baskets": ("commas", rows_of(HANZI, ",")),
    "rare names": ("commas", [f"Ann {n}Lee, Bo {n}Wu, Cy {n}Ho" for n in range(99)]),
    "long names, tight": ("commas", rows_of(NAMES, ",")),
}


@pytest.mark.parametrize("items", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_choice(kind, items):
    wanted, rows = KINDS[kind]
    assert choose_tokenizer(rows, items) == wanted
    assert read_corpus(rows, tokenizer=None, items=items).tokenizer.startswith(wanted)


def piped(lines):
    reading, writing = os.pipe()
    os.write(writing, "\n".join(lines).encode())
    os.close(writing)
    return open(reading)


@pytest.mark.parametrize("kind", [Word2Rate, GloVe])
def test_a_source_that_is_read_once_loses_nothing(kind):
    wanted = kind(PROSE, tokenizer="text", workers=1, epochs=1).train()
    with piped(PROSE) as pipe:
        for source in (PROSE, iter(PROSE), pipe):
            model = kind(source, workers=1, epochs=1).train()
            assert model.tokenizer == "text"
            np.testing.assert_array_equal(model.wv.vectors, wanted.wv.vectors)


def test_shards_agree_though_they_differ():
    def each(value):
        return [PROSE, value] if isinstance(value, list) else [value]

    assert read_corpus(LINES[:9], tokenizer=None, each=each).tokenizer == "text-3"


def test_the_choice_is_told_and_saved_and_lasts_until_a_fresh_start(caplog):
    with caplog.at_level(logging.INFO, "w2rate"):
        model = pickle.loads(pickle.dumps(small(PROSE).train()))
    assert "chose tokenizer='text'" in caplog.text and "tokenizer='text'" in repr(model)
    assert model.train(LINES).tokenize("The IL-6, Cat") == ["the", "il-6", ",", "cat"]
    with pytest.raises(ValueError, match="nothing to train"):
        model.fit(ANIMALS)
    assert model.tokenizer == "text"
    assert model.fit(LINES).tokenize("The Cat,") == ["The", "Cat,"]
    assert "Cat." in small(PROSE, tokenizer="whitespace").train().fit().wv


@pytest.mark.parametrize("kind", [Word2Rate, GloVe])
def test_look_ups_go_through_the_tokenizer(kind):
    model = kind([*PROSE, *["The IL-6 rose."] * 5], workers=1, epochs=1).train()
    for each in (model, pickle.loads(pickle.dumps(model)), model.compact()):
        np.testing.assert_array_equal(each.wv[["Cat", "IL-6"]], each.wv[["cat", "il-6"]])
    assert "Cat" not in kind(LINES, workers=1, epochs=1).train().wv


def test_listed_tokens_of_a_query_find_the_words_that_the_model_lower_cased():
    model = small(PROSE).train()
    found, wanted = model.embed([["The", "Cat", "Yak"], "the cat yak"])
    np.testing.assert_array_equal(found, wanted)


def test_a_string_that_spells_one_word_is_that_word():
    model = small([[name, "the", "Big"] for name in NAMES] * 9).train()
    assert model.tokenize(NAMES[0]) == NAMES[:1]
    wanted = model.embed([NAMES[:1]])
    np.testing.assert_array_equal(model.embed(NAMES[:1]), wanted)
    np.testing.assert_allclose(model.embed(NAMES[0]), wanted[0], atol=1e-6)


@pytest.mark.parametrize("kind", [Word2Rate, GloVe])
def test_a_flat_list_of_words_is_refused_whatever_strays_it_has(kind):
    words = " ".join(PROSE).split()
    with pytest.raises(ValueError, match="all but 2 or fewer of the 722 sentences is one token"):
        kind([*words, "new york", "los angeles"]).train()


def test_the_choice_shows_before_training():
    for source in (PROSE, iter(PROSE)):
        model = small(source)
        assert model.tokenize("The Cat,") == ["the", "cat", ","]
        np.testing.assert_array_equal(model.train().wv.vectors, small(PROSE).train().wv.vectors)


def test_a_words_matrices_are_looked_up_as_its_vector_is():
    model = small(PROSE).train()
    np.testing.assert_array_equal(model.rate_matrix("Cat"), model.rate_matrix("cat"))
    with pytest.raises(KeyError, match="Cat"):
        small(LINES).train().rate_matrix("Cat")


def test_the_sample_is_spread_over_a_plain_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("\n".join(["id1 id2 " * 99] * 6000 + PROSE * 999))
    assert read_corpus(path, tokenizer=None).tokenizer == "text-3"


# Tables

RECORDS = [
    {"id": n, "at": f"2024-05-{n % 28 + 1} 10:{n % 60}:00 UTC", "kind": "pet care", "text": line}
    for n, line in enumerate(PROSE)
]


def delimited(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


CELLS = [list(record.values()) for record in RECORDS]
TABLES = {
    "header.csv": delimited([RECORDS[0], *CELLS]),
    "titled.csv": "Report\n" * 3
    + delimited([["", *RECORDS[0], ""], *(["", *c, ""] for c in CELLS)]),
    "sheet.csv": "Report,,,\n,,,\n" + delimited([RECORDS[0], *CELLS]),
    "padded.csv": "kind, text\n" + "".join(f'pets, "{line}"\n' for line in PROSE),
    "none.csv": delimited(CELLS),
    "semicolons.csv.gz": delimited([RECORDS[0], *CELLS], delimiter=";"),
    "one.csv": delimited([["text"], *zip(PROSE)]),
    "labels.tsv": "".join(f"pet care\t{line}\n" for line in PROSE),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "array.json": json.dumps(RECORDS, indent=1),
    "unquoted.csv": "\n".join(PROSE),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_s_text_is_found(name, tmp_path, monkeypatch):
    data, wanted = TABLES[name].encode(), read_corpus(PROSE)
    (path := tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    for sample_bytes in (2000, 10**6):
        monkeypatch.setattr("w2rate.text.choice._TABLE_BYTES", sample_bytes)
        found = read_corpus(path)
        assert (found.words, found.ids.tolist()) == (wanted.words, wanted.ids.tolist())
    halves = [read_corpus(path, shard=(rank, 2)).token_count for rank in (0, 1)]
    assert sum(halves) == wanted.token_count


@pytest.mark.parametrize("rows", [rows_of(NAMES, ","), [",".join(NAMES[n:][:3]) for n in range(9)]])
def test_a_csv_file_of_baskets_is_no_table(rows, tmp_path):
    (path := tmp_path / "baskets.csv").write_text("\n".join(rows))
    assert set(small(path, epochs=1).build_vocab().wv) <= set(NAMES)


def test_what_would_be_misread_is_refused_unless_a_tokenizer_is_named(tmp_path):
    (path := tmp_path / "pairs.tsv").write_text("".join(f"{it}\t{it.upper()}\n" for it in LINES))
    with pytest.raises(ValueError, match=r"text in several columns: 0 .*, 1 .*column="):
        small(path).train()
    for rows in (TABLES["lines.jsonl"].splitlines(), list(map(str, ROWS))):
        with pytest.raises(ValueError, match=r"the sentences are .*tokenizer="):
            small(rows).train()
        with pytest.warns(UserWarning, match="the sentences are"):
            small(rows, tokenizer="whitespace").build_vocab()
