"""Regular expressions that mean the same on every Python that we support."""

import re
from pathlib import Path

import w2rate


def test_no_group_is_repeated_possessively():
    """Before 3.11.5, `re` may match those wrongly. `(?>(?:x)*)` is what `(?:x)*+` should be."""
    sources = {path: path.read_text() for path in Path(w2rate.__file__).parent.rglob("*.py")}
    users = {path: text for path, text in sources.items() if "\nimport re\n" in text}
    assert users
    assert [path.name for path, text in users.items() if re.search(r"\)[*+?]\+", text)] == []
