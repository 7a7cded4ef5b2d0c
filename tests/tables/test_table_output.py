import pytest

from w2rate.cli.common.table_output import print_row, table_output
from w2rate.tables.texts import text_batches

CELLS = ['"open', 'shut"', "a,b", "a\tb", "two\nlines", "a\rb", " x ", "", "007", "=1", "\ufeffé\\"]
CELLS += ["if a:\n\tb", 'a\t"b"\nc\td']


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.txt", "a.jsonl", "a.json"])
@pytest.mark.parametrize("names", [["text"], ["text", "again"]])
def test_what_is_written_reads_back(name, names, tmp_path):
    path, rows = str(tmp_path / name), [[cell] * len(names) for cell in CELLS]
    with table_output(path, names) as write:
        write(rows[:3])
        write(rows[3:])
    batches = text_batches([path], names, "utf-8", "strict")
    assert [list(cells) for _, batch in batches for _, cells in batch] == rows
    if "sv" in name:
        read = pytest.importorskip("pandas").read_csv
        table = read(path, sep="," if "csv" in name else "\t", dtype=str, keep_default_na=False)
        assert table.to_numpy().tolist() == rows


def test_a_printed_row_takes_one_line(capsys):
    print_row(1, '"a\nb', "\x1b")
    assert capsys.readouterr().out == '1\t"""a\\nb"\t\\x1b\n'


def test_a_name_that_promises_another_format(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv"), table_output(str(tmp_path / "a.parquet"), []):
        pass


def test_tsv_that_would_read_back_as_other_rows_is_not_written(tmp_path):
    with (
        pytest.raises(ValueError, match=r"\.csv"),
        table_output(str(tmp_path / "a"), "xy") as write,
    ):
        write([[1, "a\nb\tc"]])
    assert not list(tmp_path.iterdir())
