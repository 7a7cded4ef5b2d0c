"""The events of an XES file (IEEE 1849), which is XML, a trace at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ..files.inputs import Stream
from .columns import NoColumn, matches
from .files import Batch, Table

# What read_log's default names mean. "case:" is how process miners name a trace's attribute.
_USUAL = {"user": "case:concept:name", "item": "concept:name", "time": "time:timestamp"}
_EVENTS_AT_ONCE = 1024


def is_xes(stream: Stream) -> bool:
    start = stream.file.peek(64).removeprefix(b"\xef\xbb\xbf").lstrip()
    return stream.extension == ".xes" or start.startswith((b"<?xml", b"<log ", b"<log>"))


class Xes(Table):
    unit = "event"

    def __init__(self, stream: Stream, columns: Sequence[Any]) -> None:
        super().__init__(stream, columns)
        self._rows = _rows(stream, columns)

    def batches(self) -> Iterator[Batch]:
        first = 1
        while rows := list(islice(self._rows, _EVENTS_AT_ONCE)):
            yield Batch(range(first, first + len(rows)), list(zip(*rows, strict=True)))
            first += len(rows)


def _rows(stream: Stream, columns: Sequence[Any]) -> Iterator[list[str]]:
    """Each event's attributes as text. One that an event lacks is its trace's, or else empty."""
    from defusedxml import DefusedXmlException, ElementTree

    keys = [_USUAL.get(column, str(column)) for column in columns]
    seen: dict[str, None] = {}
    depth = 0
    root: Any = None
    try:
        for step, element in ElementTree.iterparse(stream.file, ("start", "end")):
            depth += 1 if step == "start" else -1
            if root is None and _tag(root := element) != "log":
                raise ValueError(f"{stream.name} is XML, but not XES: it begins with no <log>")
            if step == "end" and depth == 1:
                for event in _events(element):
                    seen.update(dict.fromkeys(event))
                    yield [event[key] if key in event else _loosely(event, key) for key in keys]
                root.clear()
    except ElementTree.ParseError as error:
        raise ValueError(f"{stream.name} is cut short, or is not XES: {error}") from None
    except DefusedXmlException:
        raise ValueError(
            f"{stream.name} defines XML entities, which are unsafe and which XES has no need of: "
            "take out its <!DOCTYPE>"
        ) from None
    for key in keys if seen else ():
        if not (matches(list(seen), key) or matches(list(seen), f"case:{key}")):
            raise NoColumn.among(list(seen), key, stream.name)


def _events(element: Any) -> Iterator[dict[str, str]]:
    if _tag(element) == "event":  # outside any trace
        yield _attributes(element)
    elif _tag(element) == "trace":
        case = {f"case:{key}": value for key, value in _attributes(element).items()}
        yield from (case | _attributes(child) for child in element if _tag(child) == "event")


def _attributes(element: Any) -> dict[str, str]:
    return {child.get("key"): child.get("value", "") for child in element if child.get("key")}


def _loosely(event: dict[str, str], key: str) -> str:
    names = list(event)
    found = matches(names, key) or matches(names, f"case:{key}")
    return event[names[found[0]]] if found else ""


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
