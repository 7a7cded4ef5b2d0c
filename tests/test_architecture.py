"""The rules of docs/architecture.md."""

import inspect
import pickle
import pickletools
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from support import small, topic_sentences

import w2rate
from w2rate import Doc2Rate, GloVe, TextClassifier, Word2Rate
from w2rate.classifier.fitted import ClassifierSettings
from w2rate.elmo import ELMo
from w2rate.words.compositions import BAGS, CHAINS

PACKAGE = Path(w2rate.__file__).parent
SOURCES = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd", ".pyi")]
CONTRACTS = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["tool"]["importlinter"]
LAYERS = CONTRACTS["contracts"][0]["layers"][::-1]
LEVEL = {part: level for level, line in enumerate(LAYERS) for part in re.findall(r"\w+", line)}
MOST_MODULES = 14
IMPORT = re.compile(
    r"^\s*(?:from (\.+|w2rate\.?)([\w.]*) c?import \(?\s*(\w+)|import w2rate)", re.M
)


def part_of(names):
    part = names[0].partition(".")[0]
    return "words" if part == "_core" else part


def imported_parts(text, folders):
    for dots, module, name in IMPORT.findall(text):
        base = folders[: len(folders) + 1 - len(dots)] if dots.startswith(".") else ()
        part = part_of([*base, module or name or "__init__"])
        yield part if part in LEVEL else "__init__"


def test_imports_are_found():
    text = "from . import a\nfrom ..b import c\n    from ...cli cimport (\n y)\nfrom ... import G"
    assert list(imported_parts(text, ("words", "fit"))) == ["words", "words", "cli", "__init__"]


def test_cython_imports_point_one_way():
    """import-linter checks the Python, and cannot read these."""
    wrong = []
    for path in (path for path in SOURCES if path.suffix != ".py"):
        names = path.relative_to(PACKAGE).parts
        own = part_of(names)
        for other in imported_parts(path.read_text("utf-8"), names[:-1]):
            if other != own and LEVEL[other] >= LEVEL[own]:
                wrong.append((str(Path(*names)), other))
    assert not wrong


def test_no_folder_holds_many_modules():
    modules = [path for path in SOURCES if path.suffix in (".py", ".pyx")]
    sizes = Counter(path.parent for path in modules if path.stem != "__init__")
    assert not {folder: size for folder, size in sizes.items() if size > MOST_MODULES}


def test_few_modules_lie_at_the_top():
    assert len([path for path in PACKAGE.iterdir() if path.suffix in (".py", ".pyx")]) <= 10


def test_only_the_record_knows_a_composition_by_name():
    names = "|".join([*BAGS, *CHAINS])
    test_of_name = re.compile(rf"""(?:[=!]=| in) \(?(?:None, )?["'](?:{names})["']""")
    knowing = {path.name for path in SOURCES if test_of_name.search(path.read_text("utf-8"))}
    assert not knowing and test_of_name.search("if name == 'fop':")


@pytest.mark.parametrize(
    ("kind", "others"),
    [
        (Word2Rate, {"mpi", "compute_loss"}),
        (GloVe, set()),
        (ELMo, set()),
        (Doc2Rate, set()),
    ],
)
def test_a_constructor_takes_the_listed_settings(kind, others):
    parameters = set(inspect.signature(kind).parameters) - {"pretrained", "teacher"}  # no settings
    corpus = "documents" if kind is Doc2Rate else "sentences"
    unsaved = {corpus, "corpus_file", "callbacks", "progress"}
    assert parameters == set(kind.setting_types()) | unsaved | others


def test_the_classifier_takes_the_listed_settings():
    listed = set(inspect.signature(ClassifierSettings).parameters)
    assert set(TextClassifier().get_params()) == listed | {"pretrained", "teacher"}


def test_a_pickle_names_no_internal_module():
    text = topic_sentences()
    model = small(text, mode="fos+bifop", hs=1, min_n=2, max_n=3, bucket=9).train()
    classifier = TextClassifier(pretrained=model, chains=True, epochs=1).fit(text, [0, 1] * 60)
    objects = [model, model.wv, classifier, GloVe(text, epochs=1).train(), GloVe(), small()]
    operations = pickletools.genops(pickle.dumps(objects, 2))
    modules = {name.split()[0] for code, name, _ in operations if code.name == "GLOBAL"}
    assert {module for module in modules if module.startswith("w2rate")} == {"w2rate"}
