import datetime
import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from w2rate.tables import database, event_log
from w2rate.tables.dates import as_time
from w2rate.tables.event_log import read_item_texts, read_log

NOON = 1706702400.0  # 2024-01-31 12:00 UTC
DAY = 86400.0
COLUMNS = {"user": ["NA", "007", "7", "NA"], "item": [3, 10, 3, 2], "time": [4.0, 1.5, 2.0, 2.0]}
XES = """<?xml version="1.0" encoding="UTF-8"?>
<log xmlns="http://www.xes-standard.org/"><string key="concept:name" value="the log"/>
<global scope="event"><string key="concept:name" value="none"/></global>
<trace><event><string key="concept:name" value="open"><string key="who" value="nested"/></string>
<string key="who" value="Ann"/><date key="time:timestamp" value="2024-01-31T14:00:00.000+02:00"/>
</event><event><string key="concept:name" value="close &amp; file"/><string key="who" value="Bo"/>
<date key="time:timestamp" value="2024-01-31T12:00:01Z"/></event>
<string key="concept:name" value="case 1"/><string key="desk" value="north"/></trace></log>"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return name


def events(log):
    rows = zip(log.user_rows, log.item_rows, log.times.tolist(), strict=True)
    return [(log.users[user], log.items[item], time) for user, item, time in rows]


def source_of(kind, columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if kind in ("dict", "records"):
        return columns if kind == "dict" else rows
    if kind == "arrays":
        return {name: np.array(cells) for name, cells in columns.items()}
    if kind == "jsonl":
        return saved("log.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    if kind == "json":
        return saved("log.json", json.dumps(columns))
    if kind == "parquet":
        source_of("polars", columns).write_parquet("log.parquet")
        return "log.parquet"
    module = pytest.importorskip(kind)
    return module.table(columns) if kind == "pyarrow" else module.DataFrame(columns)


TYPED = ["dict", "records", "arrays", "pandas", "polars", "pyarrow", "jsonl", "json", "parquet"]


@pytest.mark.parametrize("kind", TYPED)
def test_ids_come_back_as_they_were_given(kind):
    log = read_log(source_of(kind, COLUMNS | {"item": [3.0, 10.0, 3.0, 2.0]}), workers=1)
    assert (log.users, log.items) == (["007", "7", "NA"], [2, 3, 10])
    assert {type(it) for it in log.users + log.items} == {str, int}
    assert events(log) == list(zip(*COLUMNS.values(), strict=True))
    assert (log.user_rows.dtype, log.item_rows.dtype, log.times.dtype) == ("i4", "i4", "f8")
    assert (log.clock, log.ordered) == ("numbers", False)


@pytest.mark.parametrize("kind", TYPED)
@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("user", ["a", "b", " ", ""], "'user' is empty"),
        ("item", [1.0, 2.0, np.nan, 1.0], "'item' is empty"),
        ("item", [1.0, 2.0, 2.5, 1.0], "'item' is 2.5"),
        ("item", [1.0, 2.0, 1e17, 1.0], "'item' is a float too large"),
        ("time", [1.0, 2.0, np.inf, 1.0], "'time'.* not a finite"),
        ("time", ["1", "2", "soon", "3"], "'time', 'soon', is neither"),
    ],
)
def test_a_bad_cell_is_named_with_its_row(kind, column, cells, message):
    with pytest.raises(ValueError, match=f"{'line 3' if kind == 'jsonl' else 'row 2'}: {message}"):
        read_log(source_of(kind, COLUMNS | {column: cells}), workers=1)


@pytest.mark.parametrize("kind", ["dict", "pandas", "polars", "pyarrow", "parquet"])
def test_typed_dates(kind):
    zone = datetime.timezone(datetime.timedelta(hours=2))
    for time, seconds in [
        (datetime.datetime(2024, 1, 31, 12, 0, 0, 250000), NOON + 0.25),
        (datetime.datetime(2024, 1, 31, 14, tzinfo=zone), NOON),
        (datetime.date(2024, 1, 31), NOON - DAY / 2),
    ]:
        log = read_log(source_of(kind, {"user": [1], "item": [1], "time": [time]}), workers=1)
        assert (log.times.tolist(), log.clock) == ([seconds], "dates")
        assert as_time(time, "dates") == seconds
    with pytest.raises(ValueError, match=r"row 1: 'time'.* empty"):
        read_log(source_of(kind, {"user": [1, 1], "item": [1, 1], "time": [time, None]}))


DATES = {
    "2024-01-31T12:00:00Z": NOON,
    "2024-01-31 17:30:01.5+05:30": NOON + 1.5,
    "2024-01-31 07:01:02,25 -0500": NOON + 62.25,
    "2024-01-31 12:00:00 UTC": NOON,
    "2024-01-31 13:00 Europe/Paris": NOON,
    "2024/1/31 9:05": NOON - 10500,
    "20240131T120000Z": NOON,
    "2024-01-31": NOON - DAY / 2,
    "31.01.2024 12:00": NOON,
    "31/01/2024 12:30 AM": NOON - DAY / 2 + 1800,
    "31-Jan-24 12:00:00 PM": NOON,
    "31/Jan/2024:13:00:07 +0100": NOON + 7,
    "January 31st, 2024 at 1:00pm": NOON + 3600,
    "Wed, 31 Jan 2024 07:00:00 EST": NOON,
    "Wed Jan 31 12:00:00 +0000 2024": NOON,
    "Wed Jan 31 2024 13:00:00 GMT+0100 (Central European Standard Time)": NOON,
    "2024年1月31日 12:00": NOON,
    "1969-12-31 23:59:59": -1.0,
}


def times_of(cells, **options):
    """As a file gives them, and memory too."""
    saved("log.tsv", "user\titem\ttime\n" + "".join(f"u\ti\t{cell}\n" for cell in cells))
    log = read_log("log.tsv", workers=1, **options)
    other = read_log({"user": cells, "item": cells, "time": cells}, **options)
    assert (other.times.tolist(), other.clock) == (log.times.tolist(), log.clock)
    return log.times.tolist()


def test_dates_as_people_write_them():
    assert times_of(list(DATES)) == list(DATES.values())
    assert [as_time(text, "dates") for text in DATES] == list(DATES.values())
    assert times_of(["20240131", "20240201"]) == [NOON - DAY / 2, NOON + DAY / 2]
    assert times_of(["20240131", "20240132"]) == [20240131, 20240132]


def test_the_order_of_day_and_month_is_the_whole_column_s():
    february = NOON + DAY / 2
    assert times_of(["1/2/2024", "13/2/2024"]) == [february, february + 12 * DAY]
    assert times_of(["2/1/24", "2/13/24"]) == [february, february + 12 * DAY]
    assert times_of(["01/02/24", "13/02/24"]) == [february, february + 12 * DAY]
    assert times_of(["1/2/2024"], day_first=True) == times_of(["2/1/2024"], day_first=False)
    assert as_time("1/2/2024", "dates", day_first=True) == february


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1/1/2024", "1/2/2024 9:30"], {}, "'1/2/2024 9:30', may have .*day_first=True"),
        (["13/1/2024", "1/13/2024"], {}, "no date with the day first, as other rows"),
        (["1/1/2024", "13/1/2024"], {"day_first": False}, "month first, as day_first=False"),
        (["24-01-24", "24-01-30"], {}, "may begin with its year"),
        (["2024-01-31", "2024-02-30"], {}, "'2024-02-30', is neither"),
        (["2024-01-31", "2024-01-31 12:61"], {}, "is neither"),
        (["2024-01-31", "2024-01-31 12:00 XYZ"], {}, "is neither"),
        (["2024-01-31", "45322"], {}, "is a number, but the first is a date"),
        (["2024-01-31", ""], {}, "'time' is empty"),
    ],
)
def test_doubtful_dates_are_refused(cells, options, message):
    with pytest.raises(ValueError, match=f"log.tsv, line 3: .*{message}"):
        times_of(cells, **options)


def test_one_time():
    assert as_time(np.int64(5), "rows") == as_time("5", "numbers") == as_time(5.0, "dates") == 5
    assert as_time(np.datetime64("2024-01-31T12", "ns"), "dates") == NOON
    assert as_time(20240131, "dates") == NOON - DAY / 2
    with pytest.raises(ValueError, match="is a date, but the log's times are numbers"):
        as_time("2024-01-31", "numbers")
    for wrong in (np.nan, "inf", None, True, "", np.datetime64("NaT", "s"), "1/2/2024", 10**400):
        with pytest.raises(ValueError, match="the time"):
            as_time(wrong, "dates")


def test_a_folder_of_files_is_one_log():
    saved("logs/1.csv", f"Export\nUser;Item;Time\n{10**22 + 1};1;1\n;;\n")
    saved("logs/2.tsv.gz", f'time\titem\tuser\n2\t1.0\t{10**22}\n3\t2.0\t"b\n4\t2.0\tc"\n')
    saved("logs/3.csv", "")
    expected = [(str(10**22 + 1), "1", 1), (str(10**22), "1", 2), ('"b', "2", 3), ('c"', "2", 4)]
    assert events(read_log("logs")) == events(read_log("logs/*")) == expected
    saved("logs/4.csv", 'user,item,time\n"a\nb",1,5\n\nc,,6\n')
    with pytest.raises(ValueError, match=r"4\.csv, line 5: 'item' is empty"):
        read_log("logs")
    with pytest.raises(ValueError, match=r"1\.csv, line 2 has no column 'when', only 'User'"):
        read_log("logs", time="when")


def test_a_long_log_keeps_its_order(monkeypatch):
    monkeypatch.setattr(database, "_ROWS_AT_ONCE", 70_000)
    monkeypatch.setattr(event_log, "_ROWS_AT_ONCE", 70_000)
    users = np.random.default_rng(0).integers(5_000, size=260_000)
    table = pytest.importorskip("polars").DataFrame({"user": users})
    log = read_log(table.with_columns(item=table["user"] % 7), time=None, workers=2)
    assert (np.array(log.users)[log.user_rows] == users).all()
    assert (log.item_rows == users % 7).all()
    assert (log.times == np.arange(len(users))).all()
    assert (log.clock, log.ordered) == ("rows", True)


def test_wrong_arguments():
    for source, options, message in [
        (COLUMNS | {"user": [7, "7", 1, 1]}, {}, "row 1: 'user' has both the number 7"),
        (COLUMNS | {"user": [1, True, 1, 1]}, {}, "row 1: 'user' is True"),
        (COLUMNS | {"item": [1, [2], 1, 1]}, {}, r"row 1: 'item' is \[2\]"),
        (COLUMNS | {"user": [1]}, {}, "differ in length"),
        (COLUMNS | {"user": "anna"}, {}, "pass a list"),
        (COLUMNS, {"item": "user"}, "a column of its own"),
        (COLUMNS, {"time": "when"}, "no column 'when'"),
        ([("a", "b", 1)], {}, "expected a table"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            read_log(source, **options)
    assert len(read_log({name: [] for name in COLUMNS})) == 0
    assert len(read_log(saved("a.csv", "user,item,time\n"))) == 0


def test_xes():
    log = read_log(saved("a.xes.gz", XES))
    assert events(log) == [("case 1", "open", NOON), ("case 1", "close & file", NOON + 1)]
    assert (log.clock, log.ordered) == ("dates", True)
    log = read_log(saved("a.xml", XES), user="desk", item="who", time=None)
    assert events(log) == [("north", "Ann", 0), ("north", "Bo", 1)]
    with pytest.raises(ValueError, match=r"no column 'cost', only .*'who'"):
        read_log("a.xml", item="cost")
    for text, message in [
        (XES[:-20], "cut short"),
        (XES.replace("<log ", '<!DOCTYPE log [<!ENTITY a "aa">]><log '), "entities"),
        (XES.replace('value="close &amp; file"', ""), "event 2: 'item' is empty"),
        ("<html></html>", "not XES"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_log(saved("b.xes", text))


@pytest.mark.parametrize("kind", ["dict", "records", "pandas", "polars", "jsonl", "parquet"])
def test_item_texts(kind):
    columns = {"name": ["Tent", None, "Big tent"], "item": [1, 2, 1], "tags": [["a", "b"], [], []]}
    assert read_item_texts(source_of(kind, columns)) == {1: "Tent a b Big tent", 2: ""}


def test_item_texts_of_a_dict_and_of_text():
    assert read_item_texts({"item": "a thing", np.int64(2): None}) == {"item": "a thing", 2: ""}
    saved("items.csv", ",name,sku,size\n0,Tent,007,big\n,,,\n")
    assert read_item_texts("items.csv", "sku") == {"007": "Tent big"}
    with pytest.raises(ValueError, match="line 2: 'item' is empty"):
        read_item_texts(saved("items.csv", "item,name\n,Tent\n"))


def test_an_id_that_is_spelt_in_several_ways_is_one():
    items = ["café noir", " café noir ", "cafe\u0301 noir", "café\xa0noir", "tea ", "Café noir"]
    log = read_log({"user": ["a ", " a", *"bbbb"], "item": items}, time=None)
    assert (log.users, log.items) == (["a", "b"], ["Café noir", "café noir", "tea "])
    assert log.item_rows.tolist() == [1, 1, 1, 1, 2, 0]
