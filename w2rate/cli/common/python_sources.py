"""The demo's data, which any Python has: its own docstrings and lines of code."""

import ast
import os
import re
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

_NOT_LIBRARY = {"test", "tests", "idle_test", "site-packages", "dist-packages", "__pycache__"}
# Comments and strings, of which the triple-quoted are captured. This is far quicker than
# ast.parse, and also finds the docstrings that NumPy attaches to its compiled functions.
_LITERAL = re.compile(
    r"""\#[^\n]*
    | "{3}((?>(?:[^"\\]++|\\.|"(?!""))*))"{3} | '{3}((?>(?:[^'\\]++|\\.|'(?!''))*))'{3}
    | "(?>(?:[^"\\\n]++|\\.)*)" | '(?>(?:[^'\\\n]++|\\.)*)' """,
    re.VERBOSE | re.DOTALL,
)
# A heading's rule, a table's row, a directive, or numpydoc's "name : type".
_NOT_PROSE = re.compile(r"[-=~+*]{3}|\||^\.\. |^[\w*, ]+ :( |$)|[^.\s] {3,}\S")
_MARKUP = re.compile(r":[\w:]+:`[^`]*`|\[\w+\]_|[`*]")
_SENTENCE_END = re.compile(r"(?<=\w\w[.?!])\s+(?=[A-Z])")
_WORD = re.compile(r"(?<!\S)[(\"']?[A-Za-z'-]+[.,;:)\"']*(?!\S)")
_FUNCTION = ast.FunctionDef | ast.AsyncFunctionDef
_CODE_TOKEN = re.compile(r'\w+|"\.\.\."|[-+*/%|&=!<>]=|\S')


def library_folders() -> list[Path]:
    """Where the sources of Python, NumPy and SciPy are. Finding them imports nothing."""
    origins = (spec.origin for spec in map(find_spec, ("numpy", "scipy")) if spec)
    return [Path(sysconfig.get_path("stdlib")), *(Path(file).parent for file in origins if file)]


def docstring_sentences(folders: Iterable[Path]) -> Iterator[str]:
    """The prose in the docstrings under `folders`, in a fixed order."""
    for folder in folders:
        for _, source in _modules(folder):
            for docstring in _docstrings(source):
                yield from _sentences(docstring)


def code_lines(folder: Path) -> Iterator[str]:
    """Each line's tokens, parted by spaces. Comments are dropped, and every string is "..."."""
    for _, source in _modules(folder):
        code = _LITERAL.sub(lambda found: "" if found[0][0] == "#" else '"..."', source)
        for line in code.splitlines():
            if len(tokens := _CODE_TOKEN.findall(line)) >= 3:
                yield " ".join(tokens)


def public_docstrings(folder: Path) -> Iterator[tuple[str, str]]:
    """The full name and the docstring of each public function and method. No file is run."""
    for module, source in _modules(folder):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except (SyntaxError, ValueError):  # such as a template
            continue
        named = _functions(tree, module)
        yield from ((name, text) for name, text in named if "._" not in f".{name}")


def _modules(folder: Path) -> Iterator[tuple[str, str]]:
    for parent, children, names in os.walk(folder):
        children[:] = sorted(set(children) - _NOT_LIBRARY)
        for path in (Path(parent, name) for name in sorted(names) if name.endswith(".py")):
            try:
                source = path.read_text("utf-8", "replace")
            except OSError:  # such as a broken link
                continue
            module = ".".join(path.relative_to(folder).with_suffix("").parts)
            yield module.removesuffix(".__init__"), source


def _functions(scope: ast.Module | ast.ClassDef, owner: str) -> Iterator[tuple[str, str]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{owner}.{node.name}")
        elif isinstance(node, _FUNCTION) and (text := ast.get_docstring(node)):
            yield f"{owner}.{node.name}", text


def _docstrings(source: str) -> Iterator[str]:
    for found in _LITERAL.finditer(source):
        if text := found[1] or found[2]:
            yield text.replace("\\\n", "")


def _sentences(docstring: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", docstring):
        # A doctest and its output last to the end of their paragraph.
        lines = map(str.strip, paragraph.partition(">>>")[0].splitlines())
        prose = "".join("\n" if _NOT_PROSE.search(line) else f"{line} " for line in lines)
        for passage in _MARKUP.sub("", prose).splitlines():
            for sentence in _SENTENCE_END.split(passage):
                tokens = sentence.split()
                if len(tokens) >= 4 and len(_WORD.findall(sentence)) >= 0.7 * len(tokens):
                    yield " ".join(tokens)
