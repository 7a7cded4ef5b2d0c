import itertools

import pytest

from w2rate import Word2Rate
from w2rate.cli import demo, main
from w2rate.cli.common import made_up

SOURCE = '''\
# A comment with """ in it is not prose at all.
mark = '"""'
raise SystemExit("this file is read and never run")

def f():
    r"""Return the `size` of a file. It is
    given in whole bytes.

    Parameters
    ----------
    path : str or bytes or a path
        The name of the "file" to measure.

    =====  =====================
    mode     what the mode will do
    =====  =====================

    For example, one may write:
    >>> print(the size of it)
    the output of that example

    x = a[0] * b[1] + c(2) / 3
    """
'''


def test_only_prose_is_kept(tmp_path):
    (tmp_path / "module.py").write_text(SOURCE)
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_it.py").write_text('"""The tests are left out of it."""')
    (tmp_path / "broken.py").symlink_to(tmp_path / "absent")
    assert list(demo.docstring_sentences([tmp_path])) == [
        "Return the size of a file.",
        "It is given in whole bytes.",
        'The name of the "file" to measure.',
        "For example, one may write:",
    ]


def test_code_and_public_docstrings_are_read_without_running_them(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__init__.py").write_text(SOURCE)
    (tmp_path / "template.py").write_text("def {name}")
    (tmp_path / "z.py").write_text('class A:\n def b(c): "B."\n def _d(c): "D."\n def e(c): 1')
    assert list(demo.code_lines(tmp_path / "package")) == [
        'mark = "..."',
        'raise SystemExit ( "..." )',
        "def f ( ) :",
    ]
    found = {name: text[:6] for name, text in demo.public_docstrings(tmp_path)}
    assert found == {"package.f": "Return", "z.A.b": "B."}


def test_a_python_without_sources_is_explained(monkeypatch, capsys):
    monkeypatch.setattr(demo, "library_folders", list)
    assert main(["demo"]) == 1
    assert "too few" in capsys.readouterr().err


def test_the_demo_prints_what_its_model_says(monkeypatch, capsys, tmp_path):
    some = list(itertools.islice(demo.docstring_sentences(demo.library_folders()), 3000))
    monkeypatch.setattr(demo, "docstring_sentences", lambda _: some + some)
    code = ["unheard_of = n"]  # the first line is held out
    code += [f"for i in range ( n{number} ) :" for number in range(1000)]
    code += [f"for i{number} in range ( n ) :" for number in range(300)]  # so that "n" is known
    monkeypatch.setattr(demo, "code_lines", lambda _: code)
    texts = [(f"f{number}", text) for number, text in enumerate([demo.QUERIES[1], *some[:300]])]
    monkeypatch.setattr(demo, "public_docstrings", lambda _: texts)
    sentences, unseen = demo.corpus()
    assert unseen and not set(unseen) & set(sentences)

    assert main(["demo", "-o", str(tmp_path / "m.w2r")]) == 0
    shown = capsys.readouterr()
    assert "warning" not in shown.err
    lines, model = shown.out.splitlines(), Word2Rate.load(tmp_path / "m.w2r")
    assert model.corpus_count == len(sentences)
    nearest = model.most_similar("file", restrict_vocab=demo.COMMON_WORDS)[0][0]
    assert any(line.startswith(f"  file     {nearest},") for line in lines)
    scored = next(line for line in lines if line.endswith(demo.SENTENCES[0]))
    assert float(scored.split()[0]) == pytest.approx(model.score(demo.SENTENCES[0]), abs=0.01)
    words = [line.split() for line in lines]
    assert next(row for row in words if row[:3] == ["for", "i", "in"])[4] == "range"
    assert any(line.startswith(f"  {demo.TYPED[2]}  ") and "at the end" in line for line in lines)
    assert lines[lines.index(f"  {demo.QUERIES[1]}") + 1].startswith("    f0: ")
    assert next(row for row in words if row[:2] == ["after", "ask"])[3] == "answer"
    assert set(made_up.FAULTS) <= {row[0] for row in words if row}


def test_samples_leave_a_users_own_files_alone(tmp_path, capsys):
    for name in ("corpus.txt", "functions.csv"):
        (tmp_path / name).write_text("mine")
    assert main(["samples", str(tmp_path)]) == 0
    assert (tmp_path / "corpus.txt").read_text() == "mine"
    assert capsys.readouterr().out.count("already there") == 2
    assert (tmp_path / "orders.csv").read_text().startswith("customer,product,day\n")
