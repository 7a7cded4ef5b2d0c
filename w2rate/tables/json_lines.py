"""Tables in JSON: a record on each line, or all of them in one value."""

import json
import re
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any

from ..files.streams import holds_surrogate
from .columns import Column, folded, matches
from .lines import DELIMITERS, BadRecord, Lines

EXTENSIONS = (".jsonl", ".ndjson", ".json")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(strict=False)


def is_json(extension: str, first_line: str) -> bool:
    if extension in EXTENSIONS or extension in DELIMITERS:
        return extension in EXTENSIONS
    return bool(re.match(r'\s*(\[\s*)?\{\s*"|\s*[\[{]\s*\Z', first_line))


def parsed(text: str, decoder: json.JSONDecoder = _DECODER) -> Any:
    try:
        return decoder.decode(text)
    except (ValueError, RecursionError) as error:
        where = f" ({error})" if "\n" in text else ""
        raise BadRecord(
            f" is not one JSON object{where}: {reprlib.repr(text)}. A table in JSON has an object "
            "on each line, or is an array of objects."
        ) from None


def may_hold_surrogate(text: str) -> bool:
    return bool(_SURROGATE_ESCAPE.search(text))


def _whole_characters(cells: list[Any], errors: str) -> list[Any]:
    """Without the half of an emoji that is left where a writer cut a text short."""
    text = json.dumps(cells, ensure_ascii=False)
    try:
        return list(json.loads(text.encode(errors="ignore" if errors == "ignore" else "strict")))
    except UnicodeEncodeError as error:
        if errors == "strict":
            raise BadRecord(f" {holds_surrogate(error)}") from None
        return list(json.loads(re.sub("[\ud800-\udfff]", "\ufffd", text)))


def is_one_value(lines: Lines, extension: str) -> bool:
    """Whether the file is a single JSON value, and not one on each line."""
    first = lines.peek() or ""
    if extension != ".json" and not first.lstrip().startswith("[") and first.strip() != "{":
        return False
    try:
        value = parsed(first)
    except BadRecord:
        return True
    ahead = 1
    while (line := lines.peek(ahead)) is not None and not line.strip():
        ahead += 1
    is_tokens = isinstance(value, list) and not any(isinstance(v, list | dict) for v in value)
    return line is None and (extension == ".json" or not is_tokens)


def rows_of(value: Any, columns: Sequence[Column]) -> Iterator[Any]:
    """The records of one JSON value, in any of the shapes that pandas writes."""
    if not isinstance(value, dict):
        return iter(value if isinstance(value, list) else [value])
    keys, cells = list(value), list(value.values())
    if not any(matches(keys, column) for column in columns if isinstance(column, str)):
        if isinstance(value.get("columns"), list) and _all(list, value.get("data")):
            return (dict(zip(value["columns"], row, strict=False)) for row in value["data"])
        if len(inner := [cell for cell in cells if _all(dict, cell)]) == 1:
            return iter(inner[0])
        if _all(dict, cells):
            return iter(cells)
    if _all(dict, cells):
        labels = dict.fromkeys(label for column in cells for label in column)
        return ({key: value[key].get(label) for key in keys} for label in labels)
    if _all(list, cells):
        if len(set(map(len, cells))) > 1:
            raise BadRecord(" holds columns of different lengths: give each a cell for every row")
        return (dict(zip(keys, row, strict=True)) for row in zip(*cells, strict=True))
    return iter([value])


def _all(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


class Keys:
    """Finds the columns in each record. Any record may leave a key out, as Spark does for a null,
    or spell it in another case, as joined exports do."""

    def __init__(
        self,
        columns: Sequence[Column],
        errors: str = "strict",
        decoder: json.JSONDecoder = _DECODER,
    ) -> None:
        """With no `columns`, a value is its record's one cell."""
        self.columns, self._errors, self._decoder = list(columns), errors, decoder
        self.seen: dict[str, None] = {}
        self.spellings: list[list[str]] = [[] for _ in columns]
        self._others: set[str] = set()  # which stand beside a column's own key

    def record(self, line: str, _: Lines) -> list[Any] | None:
        """A line's cells, or None if it is blank."""
        line = line.removeprefix("\ufeff").strip()
        return self.cells(parsed(line, self._decoder), may_hold_surrogate(line)) if line else None

    def plain_columns(self, lines: list[str]) -> list[Sequence[Any]] | None:
        """What `record` would give, sooner, if each line is a record with no new key."""
        text = f"[{','.join(lines)}]"
        if {len(names) for names in self.spellings} != {1} or may_hold_surrogate(text):
            return None
        try:
            records = self._decoder.decode(text)
        except (ValueError, RecursionError):
            return None
        if len(records) != len(lines) or set(map(type, records)) != {dict}:
            return None
        if not self.seen.keys() >= set().union(*records):
            return None
        return [[record.get(key) for record in records] for (key,) in self.spellings]

    def cells(self, record: Any, is_suspect: bool) -> list[Any]:
        cells = self._named(record) if self.columns else [record]
        return _whole_characters(cells, self._errors) if is_suspect else cells

    def _learn(self, keys: list[str]) -> None:
        self.seen.update(dict.fromkeys(keys))
        for at, column in enumerate(self.columns):
            if isinstance(column, int):
                if column >= len(keys):
                    continue
                column = self.columns[at] = keys[column]
            alike = [key for key in keys if folded(key) == folded(column)]
            if column in alike:
                self._others.update(key for key in alike if key != column)
            known = dict.fromkeys([*self.spellings[at], *alike])
            kept = [key for key in known if key == column or key not in self._others]
            self.spellings[at] = sorted(kept, key=column.__ne__)

    def _named(self, record: Any) -> list[Any]:
        if not isinstance(record, dict):
            raise BadRecord(
                f" is not one JSON object: {reprlib.repr(record)}. Only objects have columns: "
                "texts and lists of tokens take column=None."
            )
        if not self.seen.keys() >= record.keys():
            self._learn(list(record))
        return [next((record[k] for k in keys if k in record), None) for keys in self.spellings]
