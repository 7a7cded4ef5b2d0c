"""Every name, argument and flag that the latest release documents is still there.

Defaults are free to change, each with its upgrade step in CHANGELOG.md.
"""

import builtins
import importlib
import inspect

import pytest
from format_2_questions import RELEASE
from release_questions import recorded
from release_surface import commands, parameters

from w2rate.cli import build_parser

SURFACE = recorded(f"{RELEASE}-surface")
EXPORTS = [(module, name) for module, names in SURFACE["modules"].items() for name in names]


def assert_accepts_old_calls(function, old):
    inspect.signature(function).bind_partial(**dict.fromkeys(old["arguments"]))
    named = parameters(function)
    positional = [p.name for p in named if p.kind is not p.KEYWORD_ONLY]
    for name, position in old["arguments"].items():
        assert position is None or name in positional[position:][:1], f"{name} of {function} moved"
    required = sum(p.default is p.empty for p in named)
    assert required <= old["required"], f"{function} has new required arguments"


@pytest.mark.parametrize(("module", "name"), EXPORTS)
def test_an_export_keeps_its_members_and_arguments(module, name):
    found, old = importlib.import_module(module), SURFACE["modules"][module][name]
    thing = getattr(found, name)
    assert name in getattr(found, "__all__", [name])
    for base in old.get("bases", ()):
        assert issubclass(thing, getattr(builtins, base))
    if "call" in old:
        assert_accepts_old_calls(thing, old["call"])
    for method, call in old.get("methods", {}).items():
        assert_accepts_old_calls(getattr(thing, method), call)
    for member in old.get("properties", ()):
        assert not callable(getattr(thing, member))


@pytest.mark.parametrize("command", SURFACE["commands"])
def test_a_command_takes_its_positionals_and_flags(command):
    old, parser = SURFACE["commands"][command], build_parser()
    parsed = vars(parser.parse_args([*command.split(), *old["most"], *old["required"]]))
    values = [v for value in parsed.values() for v in (value if type(value) is list else [value])]
    assert [value for value in values if value in old["most"]] == old["most"]
    # A lost flag might still parse, as the start of a longer one.
    assert {use[0] for use in old["uses"]} <= {use[0] for use in commands(parser)[command]["uses"]}
    for use in old["uses"]:
        parser.parse_args([*command.split(), *old["least"], *old["required"], *use])
