"""What the recorders of all releases share."""

import gzip
import json
import subprocess

from release_questions import DATA, answer

import w2rate


def require_checkout_of(commit):
    git = ["git", "-C", w2rate.__path__[0], "describe", "--always", "--dirty", "--exclude=*"]
    found = subprocess.run(git, capture_output=True, text=True).stdout.strip()
    if not found.startswith(commit) or found.endswith("dirty"):
        raise SystemExit(f"{w2rate.__path__[0]} is not a clean checkout of commit {commit}")


def answers(questions):
    """A question that the release refuses is left out: a later one is free to answer it."""
    found = {}
    for name, question in questions.items():
        try:
            found[name] = answer(question)
        except (RuntimeError, AttributeError, KeyError, TypeError, ValueError):
            continue
    return json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.6g}"))


def raised(call):
    try:
        call()
    except Exception as error:
        return error
    raise AssertionError("it did not fail")


def write(name, data):
    with open(DATA / name, "xb") as file:  # "x" refuses to overwrite
        file.write(gzip.compress(data, mtime=0) if name.endswith(".gz") else data)


def missing(name):
    if (DATA / name).exists():
        print(f"kept {name}")
    return not (DATA / name).exists()
