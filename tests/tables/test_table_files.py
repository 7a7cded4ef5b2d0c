import csv
import gzip
import io
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from w2rate import GloVe, Word2Rate
from w2rate.classifier.labels import read_labelled
from w2rate.files.names import find_files
from w2rate.tables.database import Refused, open_database
from w2rate.tables.files import tables_in
from w2rate.tables.lines import Layout, Lines
from w2rate.tables.texts import text_batches
from w2rate.text.corpus import END, read_corpus

TEXTS = ['the "café", open', "two\nlines", "", "a\tb;c"]
LABELS = ["x", "y", "x", "z"]
ROWS = [{"id": i, "text": TEXTS[i], "label": LABELS[i]} for i in range(4)]
PAIRS = list(zip(TEXTS, LABELS, strict=True))
CELLS = ["a", "", " ", "N", "text", '"a"', '"a', 'a"', ' "a"', '"a,\tb"', '"\\""', '""""', "a\r"]
NAMED = {"column": "text", "label_column": "label"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def saved(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def records(source, columns=("text", "label"), encoding="utf-8", errors="strict"):
    batches = text_batches(find_files(source), columns, encoding, errors)
    return [tuple(cells) for _, batch in batches for _, cells in batch]


def both_ways(name, data, columns=("text", "label"), **options):
    """The records of a file, which must also be those of a pipe."""
    pipe = Pipe(Path(saved(name, data)).read_bytes())
    pipe.name = name
    found = records(name, columns, **options)
    assert records(pipe, columns, **options) == found
    return found


def sentences(source, **options):
    corpus = read_corpus(source, **options)
    runs = itertools.groupby(corpus.ids.tolist(), lambda i: i == END)
    return [[corpus.words[i] for i in run] for is_end, run in runs if not is_end]


def delimited(rows=ROWS, **dialect):
    writer = csv.DictWriter(out := io.StringIO(), list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def parquet(rows=ROWS):
    arrow, out = pytest.importorskip("pyarrow"), io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(arrow.Table.from_pylist(rows), out)
    return out.getvalue()


def json_lines(rows=ROWS):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", delimited),
        ("a[1]'s.CSV", lambda: b"\xef\xbb\xbfsep=;\n\n" + delimited(delimiter=";")),
        ("a.csv", lambda: b"Export,,\nMade,today,\n" + delimited().replace(b"text", b"Text ")),
        ("a.csv", lambda: delimited().replace(b"id", b'"An\nid"')),
        ("a.csv", lambda: delimited().replace(b"\r\n", b"\n", 2)),
        ("a.csv", lambda: delimited().replace(b'""', b'\\"')),
        ("a.tsv", lambda: delimited(delimiter="\t").replace(b'""', b'\\"')),
        ("a.tsv", lambda: delimited(delimiter="\t").decode().encode("utf-16")),
        ("a.tsv", delimited),
        ("a.jsonl", json_lines),
        ("a.json", json_lines),
        ("a.json", lambda: json.dumps(ROWS, indent=1).encode()),
        ("a.parquet", parquet),
    ],
)
def test_formats(name, content):
    data = content()
    saved("a1's.CSV", "text,label\nanother,file\n")  # which the name matches as a glob
    assert both_ways(name, data) == PAIRS
    assert records(saved(f"{name}.gz", gzip.compress(data))) == PAIRS
    assert records(io.BytesIO(data)) == PAIRS
    with pytest.raises(ValueError, match=r"no column 'body', only .*column=None"):
        records(name, ["body"])


def test_parquet_is_read_where_it_lies_whatever_its_name():
    saved("a1.parquet", parquet(ROWS[:1]))  # which the name matches as a glob
    for table in tables_in([saved("a[1].parquet", parquet())], ["label"], "utf-8"):
        assert os.getcwd() in table.query
        assert [list(batch.columns[0]) for batch in table.batches()] == [LABELS]


def test_duckdb_reads_nothing_else_and_installs_nothing():
    with open_database([saved("mine.csv", "a\n1\n")]) as database:
        with pytest.raises(Refused, match="Permission"):
            database.rows(f"FROM read_csv('{saved('other.csv', 'a')}')")
        found = dict(database.rows("SELECT name, value FROM duckdb_settings()"))
    switches = ("autoinstall_known_extensions", "autoload_known_extensions")
    assert {found[name] for name in (*switches, "enable_external_access")} == {"false"}
    assert not found["temp_directory"].startswith(os.getcwd())
    assert not os.path.exists(os.path.dirname(found["temp_directory"]))


def test_ctrl_c_stops_a_query():
    with open_database() as database, pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        database.rows("SELECT max(hash(n)) FROM range(100_000_000_000) t(n)")


def test_text_needs_no_duckdb():
    script = (
        "import sys; sys.modules['duckdb'] = None; import w2rate\n"
        "assert 'one' in w2rate.GloVe('a.csv', column='text', min_count=1).train().wv\n"
        "w2rate.GloVe('a.parquet', column='text').train()"
    )
    saved("a.csv", "text\none two\n"), saved("a.parquet", parquet())
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert done.stderr.endswith(b"need DuckDB: pip install duckdb\n")


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(st.text('a ",;\t\n\\', max_size=6), min_size=1, max_size=4), st.sampled_from(",;\t")
)
def test_any_text_survives(texts, delimiter):
    rows = [{"text": text, "label": "x"} for text in texts]
    data = delimited(rows, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    assert records(io.BytesIO(data), ["text"]) == records(Pipe(data), ["text"]) == list(zip(texts))


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(
    st.lists(st.tuples(*[st.sampled_from(CELLS)] * 2), min_size=1, max_size=3),
    st.sampled_from(",\t"),
)
def test_lines_read_together_give_what_they_give_one_by_one(rows, delimiter):
    texts = [delimiter.join(row) for row in rows]
    together, apart = (Layout(delimiter, ["n", "text"], True, positions=[1, 0]) for _ in range(2))
    if columns := together.plain_columns(texts):
        lines = Lines(iter([texts]))
        assert [tuple(apart.record(line, lines)) for line in lines] == list(
            zip(*columns, strict=True)
        )


def test_a_key_may_first_come_late_in_a_file_and_errors_keep_their_lines():
    early = json_lines([{"text": "a" * 99}] * 30_000)
    found = records(saved("a.jsonl", early + b'{"label": "x"}\n' + early))
    assert len(found) == 60_001 and found[29_999:30_001] == [("a" * 99, None), ("", "x")]
    with pytest.raises(ValueError, match="no column 'label', only 'text'"):
        records(saved("a.jsonl", early))
    with pytest.raises(ValueError, match="line 30001: the column holds"):
        records(saved("a.jsonl", early + b'{"text": {}}\n'), ["text"])


@pytest.mark.parametrize(
    ("name", "data", "columns", "cells"),
    [
        # Quotes are text in a TSV file that does not quote.
        ("a.tsv", '1\t"open\n1\tclosed"\n', [1], ['"open', 'closed"']),
        ("a.tsv", '1\t"so" he said\n1\t5" disk\n1\t"end', [1], ['"so" he said', '5" disk', '"end']),
        ("a.tsv", 'text\n"a\nb"\nc\n"d\ne\n', ["text"], ["a\nb", "c", '"d', "e"]),
        # And they are not where the lines of a cell only resemble rows.
        ("a.tsv", 'n\ttext\n1\t"if a:\n\tb()"\n2\tc\n', ["text"], ["if a:\n\tb()", "c"]),
        ("a.tsv", 'n\ttext\n1\t"a\nb\tc\nd"\n2\te\n', ["text"], ["a\nb\tc\nd", "e"]),
        ("a.tsv", 'n\ttext\n1\t"a ""b""\nc\td"\n', ["text"], ['a "b"\nc\td']),
        # A blank line is a cell of a lone column, and no record of a wider table.
        ("a.csv", "text\na\n\nb\n", ["text"], ["a", "", "b"]),
        ("a.csv", "\na\n\nb\n", [0], ["", "a", "", "b"]),
        ("a.csv", "n,text\n1,a\n\n \n2,b\n,\n", ["text"], ["a", "b", ""]),
        ("a.csv", "text\na\ntext\n", ["text"], ["a", "text"]),
        # Joined files repeat their header.
        ("a.csv", "n,text\n1,a\n\ufeffn,text\n2,b\n", ["text"], ["a", "b"]),
        ("a.csv", "n,text\n1,a\nText,N\nb,2\n3,text\n", ["text"], ["a", "b", "3"]),
        ("a.csv", "good; very good\nbad\n", [0], ["good; very good", "bad"]),
        ("a.csv", "good, very;1\nbad;2\n", [0], ["good, very", "bad"]),
        ("a.csv", "n,text\n1,a,\n2,b,\n", ["text"], ["a", "b"]),
        ("a.csv", "text,note\na\nb,c\n", ["text"], ["a", "b"]),
        ("a.csv", 'n, text\n1, a\n2, "b, c"\n', ["text"], ["a", "b, c"]),
        ("a.csv", "n,text\n1,a\rb\n", ["text"], ["a\rb"]),
        ("a.csv", "n,text\r1,a\r2,b\r", ["text"], ["a", "b"]),
        ("a.csv", "n,text\n", ["text"], []),
        ("a.csv", "", ["text"], []),
        ("a.jsonl", '{"n":1}\n\n{"text":"a"}\n{"Text":"b"}\n', ["text"], ["", "a", "b"]),
        ("a.jsonl", '{"text":"a","Text":"no"}\n{"Text":"no"}\n', ["text"], ["a", ""]),
        ("a.jsonl", '{"a/b.c":"x"}\n{"a/b.c":1.5}\n', ["a/b.c"], ["x", "1.5"]),
        ("a.jsonl", '{"n":1,"text":"a"}\n{"text":"b","n":2}\n', [1], ["a", "b"]),
        ("a.jsonl", '{"text":"a\tb"}\n{"text":NaN}\n', ["text"], ["a\tb", ""]),
        ("a.jsonl", '{"text":["a","b"]}\n', ["text"], [["a", "b"]]),
        ("a.json", '{"text":["a b","c"]}', ["text"], ["a b", "c"]),
        ("a.json", '{"count":2,"rows":[{"text":"a"},{"text":"b"}]}', ["text"], ["a", "b"]),
    ],
)
def test_loose_files(name, data, columns, cells):
    assert both_ways(name, data, columns) == list(zip(cells))


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_the_json_of_pandas(orient):
    data = pytest.importorskip("pandas").DataFrame(ROWS).to_json(orient=orient)
    assert both_ways("a.json", data) == PAIRS


@pytest.mark.parametrize(
    "data", ['[["a b", "c"], ["d"]]', '["a b", "c"]\n["d"]\n', '[\n["a b", "c"],\n"d"\n]']
)
def test_json_of_token_lists_needs_no_column(data):
    assert sentences(saved("a.json", data)) == [["a b", "c"], ["d"]]
    assert sentences("a.json", shard=(1, 2)) == [["d"]]
    with pytest.raises(ValueError, match=r"JSON holds .*column="):
        sentences(saved("b.json", json.dumps(ROWS)))


def test_a_long_cell():
    text = "a, " * 1_000_000
    assert records(io.BytesIO(delimited([{"text": text}])), ["text"]) == [(text,)]


@pytest.mark.parametrize("content", [json_lines, parquet])
def test_typed_cells(content):
    rows = [{"text": ["New York", "b"], "label": [1, 2]}, {"text": None, "label": [3]}]
    assert records(io.BytesIO(content(rows))) == [(["New York", "b"], [1, 2]), ("", [3])]


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", delimited), ("a.jsonl", json_lines), ("a.parquet", parquet)]
)
def test_columns_in_the_names_of_folders(name, content):
    for folder in ("label=a%20b", "label=c"):
        saved(f"text=no/{folder}/{name}", content([{"text": "one"}, {"text": "two"}]))
    assert records("text=no") == [("one", "a b"), ("two", "a b"), ("one", "c"), ("two", "c")]


def test_half_an_emoji():
    data = json_lines([{"text": "😀 a\ud83d"}] * 2)
    assert both_ways("a.jsonl", data, ["text"], errors="replace")[0] == ("😀 a\ufffd",)
    assert both_ways("a.jsonl", data, ["text"], errors="ignore")[0] == ("😀 a",)
    with pytest.raises(ValueError, match=r"line 1 .*surrogate"):
        records("a.jsonl", ["text"])


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"label,text\nx,one\nx,two, three\n", "line 3 has 3 cells, not 2.*quotes"),
        ("a.csv", b"label,text,note\nx,one,\nx,two, three,\n", "line 3 has 4 cells, not 3"),
        ("a.csv", b"label,text,note\nx,two, three,\nx,one,\n", "line 3 has 3 cells, not 4"),
        ("a.csv", b'label,text\nx,"one\nx,two\n', "line 2: a quoted cell"),
        ("a.csv", b'label,text\nx,"a\nb"\n\n,one\n', "line 5 has no label"),
        ("a.csv", b"Title\nlabel,text\n,one\n", "line 3 has no label"),
        ("a.csv", b"label,text,text\n", "2 columns named"),
        ("a.csv", b"label,text\nx,caf\xe9\n", "line 2 is not utf-8"),
        ("a.csv", b"label,text\n", "no documents"),
        ("a.json", b'[{"text": "a", "label": 1}, {"text": "b"}]', "1 has no label"),
        ("a.json", b'[{"text": "a"},\n{"text"', "is not one JSON"),
        ("a.json", b'{"text": ["a"], "label": []}', "no column|different lengths"),
        ("a.jsonl", json_lines() + b'{"text": "cut', "line 5 is not one JSON"),
        ("a.jsonl", json_lines() + b"[1]", "line 5 is not one JSON"),
        ("a.jsonl", b'{"text": {"en": "a"}, "label": 1}', "line 1: the column holds"),
        ("a.jsonl", json_lines() + b'{"text": "a", "label": 1}', "mix strings and numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables_are_explained(name, data, message):
    with pytest.raises(ValueError, match=f"{name}.*({message})"):
        read_labelled(saved(name, data), **NAMED)


def test_parquet_mistakes():
    with pytest.raises(ValueError, match=r"Parquet.*column="):
        sentences(saved("a.parquet", parquet()))
    with pytest.raises(ValueError, match=r"a\.parquet is damaged"):
        records(saved("a.parquet", parquet()[:-9]))


def test_a_column_of_labelled_lines():
    data = delimited([{"line": "__label__a one,\ntwo"}])
    assert read_labelled(io.BytesIO(data), column="line") == ([" one,\ntwo"], [("a",)])


def test_shards_share_the_rows():
    saved("a.csv", "text\na\nb\nc\n")
    shards = [sentences("a.csv", column="text", shard=(rank, 2)) for rank in (0, 1)]
    assert shards == [[["a"], ["c"]], [["b"]]]


def test_strings_that_name_files_are_files():
    names = [saved(f"books/my book {n}.txt", f"the cat{n}\n") for n in range(3)]
    assert sentences(names) == [["the", "cat0"], ["the", "cat1"], ["the", "cat2"]]
    with pytest.raises(FileNotFoundError, match=r"lost\.txt"):
        sentences([*names, "books/lost.txt"])
    words = [saved("cat", "dog"), saved("mat", "dog")]
    assert sentences(words) == [["cat"], ["mat"]]


@pytest.mark.parametrize("kind", [Word2Rate, GloVe])
def test_the_settings_reach_the_reader(kind):
    path = saved("a.csv", b"id,text\n" + b"1,one two\xff three\n" * 9)
    model = kind(path, column="text", errors="ignore", epochs=1, workers=1).train()
    assert set(model.wv) == {"one", "two", "three"}
    for wrong in ({"column": -1}, {"column": ["a"]}, {"column": True}, {"errors": "skip"}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            kind(**wrong)
