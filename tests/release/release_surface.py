"""Describes the documented names, arguments and flags, for the recorder and the tests alike."""

import argparse
import importlib
import inspect
import re
from pathlib import Path

import w2rate
from w2rate.cli import build_parser

MODULES = ["w2rate", "w2rate.elmo", "w2rate.evaluation", "w2rate.sklearn", "w2rate.plots"]


def documented_names():
    """Those in the code spans and blocks of the manual, in the checkout that is imported."""
    root = Path(w2rate.__path__[0]).parent
    pages = [path.read_text("utf-8") for path in [root / "README.md", *root.glob("docs/*.md")]]
    code = [span for page in pages for span in re.findall(r"(?s)```.*?```|`.*?`", page)]
    return set(re.findall(r"\w+", " ".join(code)))


def parameters(function):
    named = inspect.signature(function).parameters.values()
    return [
        p for p in named if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name != "self"
    ]


def calls(function, documented):
    """The documented arguments, each with its position or None, and how many must be given."""
    named = parameters(function)
    return {
        "arguments": {
            p.name: None if p.kind is p.KEYWORD_ONLY else position
            for position, p in enumerate(named)
            if p.name in documented
        },
        "required": sum(p.default is p.empty for p in named),
    }


def describe(thing, documented):
    if not inspect.isclass(thing):
        return {"call": calls(thing, documented)}
    if issubclass(thing, Exception):
        return {"bases": [c.__name__ for c in thing.__mro__ if c.__module__ == "builtins"]}
    ours = [c for c in thing.__mro__ if c.__module__.startswith("w2rate")]
    names = {name for c in ours for name in vars(c) if not name.startswith("_")}
    members = {name: getattr(thing, name) for name in sorted(names & documented)}
    return {
        "call": calls(thing, documented),
        "methods": {name: calls(m, documented) for name, m in members.items() if callable(m)},
        "properties": [name for name, m in members.items() if not callable(m)],
    }


def exports(module, documented):
    found = importlib.import_module(module)
    names = getattr(found, "__all__", None) or [n for n in vars(found) if n.startswith("plot_")]
    return {n: describe(getattr(found, n), documented) for n in names if n in documented}


def commands(parser, path=()):
    """For each command: its shortest and longest lists of positionals, and a use of each flag
    that its help lists."""
    found, least, most, required, uses = {}, [], [], [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                found |= commands(child, (*path, name))
        elif not action.option_strings:
            least += [] if action.nargs in ("?", "*") else [action.dest]
            most += [action.dest, "another"] if action.nargs in ("+", "*") else [action.dest]
        elif action.help != argparse.SUPPRESS and action.dest not in ("help", "version"):
            required += [action.option_strings[0], "required"] if action.required else []
            value = "0.25" if action.type is float else "3"
            value = "balanced" if action.dest == "class_weight" else value
            values = [[str(choice)] for choice in action.choices or ()]
            values = values or [[value] * {0: 0, None: 1, "+": 2}.get(action.nargs, 1)]
            uses += [[flag, *value] for flag in action.option_strings for value in values]
    own = {"least": least, "most": most, "required": required, "uses": uses}
    return found or {" ".join(path): own}


def surface():
    documented = documented_names()
    return {
        "modules": {module: exports(module, documented) for module in MODULES},
        "commands": commands(build_parser()),
    }
