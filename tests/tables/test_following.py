import json
import os
import sys

import pytest

from w2rate.tables import following
from w2rate.tables.following import follow

NAMES = ["user", "item"]
CSV = 'Export\r\nitem,n,user\r\né,1,a\r\n"x\n""y",2,b\r\n,,\r\nuser,item,n\r\nc,"z",3\r\n'.encode()
JSON = b'{"user":"a","item":"\\u00e9"}\n\n{"User":1.50}\n{"item":"z","user":7}\n'


def rows(*batches):
    return [row for batch in batches for row in zip(batch.lines, *batch.columns, strict=True)]


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def until_idle(batches):
    found = []
    while (batch := next(batches)).lines or batch.faults or batch.restarted:
        found.append(batch)
    return found


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (CSV, [(3, "a", "é"), (4, "b", 'x\n"y'), (8, "c", "z")]),
        (JSON, [(1, "a", "é"), (3, "1.50", ""), (4, "7", "z")]),
    ],
)
def test_a_file_cut_at_any_byte_resumes_with_nothing_lost_or_doubled(data, expected, tmp_path):
    path = tmp_path / "log"
    for cut in range(len(data) + 1):
        path.write_bytes(data[:cut])
        first = list(follow(path, NAMES, wait=False))
        append(path, data[cut:])
        start = json.loads(json.dumps(first[-1].position)) if first else None
        rest = list(follow(path, NAMES, start=start, wait=False))
        assert rows(*first, *rest) == expected, cut
        assert (first + rest)[-1].position.offset == len(data)
        assert not any(batch.faults or batch.restarted for batch in rest)


def test_bad_rows_are_reported_and_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "_PIECE", 64)
    monkeypatch.setattr(following, "_LONGEST_LINE", 200)
    bad = b'a,b,c\n\xff,b\n"open,b\n' + b"u,i\n" * 30 + b"x" * 500 + b"\nlast,i\n"
    (path := tmp_path / "a.csv").write_bytes(b"user,item\n" + bad)
    batches = list(follow(path, NAMES, wait=False))
    assert rows(*batches) == [*((line, "u", "i") for line in range(5, 35)), (36, "last", "i")]
    faults = [fault for batch in batches for fault in batch.faults]
    causes = ["line 2 has 3 cells", "line 3 is not utf-8", "line 4: a quoted", "line 35 is over"]
    assert all(cause in fault for cause, fault in zip(causes, faults, strict=True))

    (path := tmp_path / "a.jsonl").write_bytes(b'{"user"\n{"user":[1]}\n{"user":"a","item":"b"}\n')
    [batch] = follow(path, NAMES, wait=False)
    assert (rows(batch), len(batch.faults)) == ([(3, "a", "b")], 2)


@pytest.mark.parametrize("data", [CSV, JSON])
def test_a_missing_column_ends_it(data, tmp_path):
    (path := tmp_path / "log").write_bytes(data)
    with pytest.raises(ValueError, match="no column 'case'"):
        list(follow(path, ["case", "item"], wait=False))


def test_truncation_and_replacement(tmp_path):
    (path := tmp_path / "a.csv").write_text("user,item\na,1\n")
    batches = follow(path, NAMES, idle=0)
    assert rows(*until_idle(batches)) == [(2, "a", "1")]

    path.write_text("item,user\n2,b\n3,c\n")  # truncated, and already longer than it was
    found = until_idle(batches)
    assert (found[0].restarted, rows(*found)) == (True, [(2, "b", "2"), (3, "c", "3")])

    old = path.rename(tmp_path / "old.csv")
    assert not until_idle(batches)
    append(old, b"4,d\n")
    path.write_text("user,item\ne,5\n")
    assert rows(*until_idle(batches)) == [(4, "d", "4"), (2, "e", "5")]

    old.write_text("user,item\ne,5\nf,6\n")  # a longer copy, as rsync leaves
    old.replace(path)
    found = until_idle(batches)
    assert (found[0].restarted, rows(*found)) == (False, [(3, "f", "6")])


def test_a_pipe(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as standard_input:
        monkeypatch.setattr(sys, "stdin", standard_input)
        batches = follow("-", NAMES, idle=0)
        os.write(writing, b"user,item\na,1\nb,")
        assert rows(*until_idle(batches)) == [(2, "a", "1")]
        os.write(writing, b"2")
        os.close(writing)
        assert rows(*batches) == [(3, "b", "2")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"user,item\ra,1\r", "CR alone"), ("user,item\na,1\n".encode("utf-16"), "is UTF-16")],
)
def test_a_file_whose_lines_cannot_be_told_is_refused(data, cause, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(ValueError, match=cause):
        next(follow(path, NAMES))
