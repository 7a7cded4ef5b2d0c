"""The rules of docs/architecture.md."""

import inspect
import pickle
import pickletools
import re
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
HOT_LOOP = ("_ahead", "_core", "_chunk", "_copies", "_outputs", "_paces", "_slots", "_windows")
# A part may import from itself and from earlier lines.
LAYERS = [
    {"errors", "kernels", "util"},
    {"files"},
    {"text"},
    {"vectors"},
    {"training"},
    {"model", "glove", "elmo"},
    {"documents", "classifier"},
    {"sklearn", "plots", "evaluation", "_compat"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
IMPORT = re.compile(
    r"^\s*(?:from (\.+|w2rate\.?)([\w.]*) c?import \(?\s*(\w+)|import w2rate)", re.M
)


def part_of(names):
    part = names[0].partition(".")[0]
    return "model" if part in HOT_LOOP else part


def imported_parts(text, folders):
    for dots, module, name in IMPORT.findall(text):
        base = folders[: len(folders) + 1 - len(dots)] if dots.startswith(".") else ()
        part = part_of([*base, module or name or "__init__"])
        yield part if part in LEVEL else "__init__"


def test_imports_are_found():
    text = "from . import a\nfrom ..b import c\n    from ...cli cimport (\n y)\nfrom ... import G"
    assert list(imported_parts(text, ("model", "fit"))) == ["model", "model", "cli", "__init__"]


def test_imports_point_one_way():
    wrong = []
    for path in SOURCES:
        names = path.relative_to(PACKAGE).parts
        own = part_of(names)
        for other in imported_parts(path.read_text("utf-8"), names[:-1]):
            if other != own and LEVEL[other] >= LEVEL[own]:
                wrong.append((str(Path(*names)), other))
    assert not wrong


def test_few_modules_lie_at_the_top():
    assert len([path for path in PACKAGE.iterdir() if path.suffix in (".py", ".pyx")]) <= 8


def test_only_the_record_and_the_twin_know_a_composition_by_name():
    names = "|".join([*BAGS, *CHAINS])
    test_of_name = re.compile(rf"""(?:[=!]=| in) \(?(?:None, )?["'](?:{names})["']""")
    knowing = {path.name for path in SOURCES if test_of_name.search(path.read_text("utf-8"))}
    assert knowing == {"reference.py"}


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
    parameters = set(inspect.signature(kind).parameters) - {"pretrained"}  # data, and no setting
    corpus = "documents" if kind is Doc2Rate else "sentences"
    unsaved = {corpus, "corpus_file", "callbacks", "progress"}
    assert parameters == set(kind._SETTINGS.types()) | unsaved | others


def test_the_classifier_takes_the_listed_settings():
    listed = set(inspect.signature(ClassifierSettings).parameters)
    assert set(TextClassifier().get_params()) == listed | {"pretrained"}


def test_a_pickle_names_no_internal_module():
    text = topic_sentences()
    model = small(text, mode="fos+bifop", hs=1, min_n=2, max_n=3, bucket=9).train()
    classifier = TextClassifier(pretrained=model, chains=True, epochs=1).fit(text, [0, 1] * 60)
    objects = [model, model.wv, classifier, GloVe(text, epochs=1).train(), GloVe(), small()]
    operations = pickletools.genops(pickle.dumps(objects, 2))
    modules = {name.split()[0] for code, name, _ in operations if code.name == "GLOBAL"}
    assert {module for module in modules if module.startswith("w2rate")} == {"w2rate"}
