"""Runs the examples of the manual and the docstrings, among the files of `w2rate samples`.

A page's Python blocks run in order as one script, and its shell blocks as another.
"""

import argparse
import ast
import inspect
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import w2rate
from w2rate.cli import build_parser, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RUNNERS = {"python": [sys.executable], "sh": ["bash", "-e", "-o", "pipefail"]}
EXCUSES = ("<!-- not run: needs a download -->\n", "<!-- not run: needs a cluster -->\n")
BLOCK = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```", re.MULTILINE)


def script_of(text, language):
    """The code in that language, each line under the number that it has in the text."""
    script = ""
    for block in BLOCK.finditer(text):
        assert block[1] in (*RUNNERS, "text"), f"a block of {block[1]!r} would not be run"
        if block[1] == language and not text[: block.start()].endswith(EXCUSES):
            script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n"))
            script += textwrap.dedent(block[2])
    return script


def docstrings(path):
    kinds = ast.Module | ast.ClassDef | ast.FunctionDef
    nodes = (
        node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, kinds)
    )
    return "\n".join(ast.get_docstring(node) or "" for node in nodes)


TEXTS = {page: page.read_text("utf-8") for page in PAGES} | {
    path: docstrings(path)
    for path in sorted(ROOT.glob("w2rate/**/*.py"))
    if re.search("```|>>> ", path.read_text("utf-8"))
}
SCRIPTS = [
    pytest.param(language, script, id=f"{path.relative_to(ROOT)}-{language}")
    for path, text in TEXTS.items()
    for language in RUNNERS
    if (script := script_of(text, language))
]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    assert main(["samples", str(folder)]) == 0
    return folder


def test_blocks_are_found_and_keep_their_line_numbers():
    page = f"```python\na\n```\n{EXCUSES[0]}```python\nb\n```\n```sh\nc\n```\n"
    page += "  ```python\n  d\n  ```\n"
    assert script_of(page, "python") == "\na" + "\n" * 10 + "d\n"
    assert script_of(page, "sh") == "\n" * 8 + "c\n"


def test_no_example_is_a_doctest_which_nothing_would_run():
    assert not [path for path, text in TEXTS.items() if re.search(r"(?m)^ *>>> ", text)]


@pytest.mark.parametrize(("language", "script"), SCRIPTS)
def test_examples_run(language, script, samples, tmp_path):
    if "mpiexec" in script and not shutil.which("mpiexec"):
        pytest.skip("needs mpiexec")
    (tmp_path / "example").write_text(script, "utf-8")
    run = subprocess.run(
        [*RUNNERS[language], tmp_path / "example"],
        cwd=shutil.copytree(samples, tmp_path / "work"),
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert not re.search(r"warning: |/example:\d+: \w*Warning", run.stderr), run.stderr


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from parsers(command)


def test_the_examples_of_help_are_accepted():
    """They name a user's own files, so they are only parsed."""
    parser = build_parser()
    epilogs = "\n".join(command.epilog or "" for command in [*parsers(parser)][1:])
    examples = re.findall(r"\bw2rate ([^|<>\n]*)", epilogs)
    assert len(examples) > 30
    for example in examples:
        assert parser.parse_args(shlex.split(example)).run


def test_the_reference_shows_every_public_name():
    shown = set(re.findall(r"(?m)^::: (\S+)", "\n".join(TEXTS.values())))
    errors = set(vars(w2rate.errors)) if "w2rate.errors" in shown else set()
    assert not {name for name in w2rate.__all__ if f"w2rate.{name}" not in shown} - errors


def test_the_code_names_only_pages_that_exist():
    sources = (
        path for kind in ("py", "pyx", "pxd", "h") for path in ROOT.glob(f"w2rate/**/*.{kind}")
    )
    named = {
        (path.name, page)
        for path in sources
        for page in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert not {(source, page) for source, page in named if not (ROOT / page).exists()}


@pytest.mark.parametrize(
    "name",
    [
        *("Word2Rate", "Doc2Rate", "Event2Rate", "TextClassifier", "GloVe", "Teacher", "elmo.ELMo"),
        *("sklearn.Word2RateTransformer", "sklearn.Doc2RateTransformer"),
    ],
)
def test_the_reference_describes_every_argument(name):
    described = pkgutil.resolve_name(f"w2rate.{name}")
    text = described.__doc__
    for other in ("Doc2Rate", "Word2Rate"):
        if "not listed here" in " ".join(text.split()) and f"`{other}`" in text:
            text += pkgutil.resolve_name(f"w2rate.{other}").__doc__
    arguments = inspect.signature(described).parameters
    assert [it for it in arguments if not re.search(rf"\b{it}[:,`]", text)] == []
