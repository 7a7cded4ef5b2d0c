"""Lines such as `__label__sport the match was lost`, as they are or as a CSV writer quoted them."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

PREFIX = "__label__"
PARTING = ",;，；"
_RUN_ON = re.compile(f"[{PARTING}].")

Line = tuple[int, str]  # with its number


class _Quoting(NamedTuple):
    """How a CSV writer puts text into cells, whatever its delimiter."""

    record: re.Pattern[str]  # or the start of one, up to somewhere within `open` quotes
    cell: re.Pattern[str]
    escape: re.Pattern[str]


def _quoting(inside: str, escape: str) -> _Quoting:
    bare = r'[^\s",;|]++'
    record = rf'(?>(?:(?>(?:"{inside}"|{bare})?)(?:[\s,;|]|\Z))*)(?>(?P<open>"{inside})?)'
    patterns = record, rf'[,;|]?"({inside})"[,;|]*', escape
    return _Quoting(*(re.compile(pattern, re.DOTALL) for pattern in patterns))


# Most writers double a quote within quotes. R and Spark put a backslash before it.
_QUOTINGS = (
    _quoting(r'(?>(?:[^"]++|"")*)', '"(")'),
    _quoting(r'(?>(?:[^"\\]++|\\.)*)', r'\\(["\\])'),
)


def _unquoted(line: str, prefix: str) -> str:
    """The cells of a record, with spaces between them. Quotes are a writer's if they enclose a
    label or the whole text, and not if they are a quotation within it."""
    for record, cell, escape in _QUOTINGS:
        if (found := record.fullmatch(line)) and not found["open"]:
            parts = cell.split(line)
            bare, quoted = " ".join(parts[::2]).split(), parts[1::2]
            only_labels = all(word.startswith(prefix) or word.isdecimal() for word in bare)
            if only_labels or any(prefix in text for text in quoted):
                parts[1::2] = [escape.sub(r"\1", text) for text in quoted]
                return " ".join(parts)
    return line


def _is_open(line: str) -> bool:
    found = next(filter(None, (quoting.record.fullmatch(line) for quoting in _QUOTINGS)), None)
    return bool(found and found["open"])


def _records(lines: Iterable[Line], prefix: str) -> Iterator[Line]:
    """A quoted text may hold line breaks. Lines are joined only if at most one of them has labels,
    so a stray quote in a plain file swallows nothing."""
    held: list[Line] = []
    labelled = False
    for number, line in lines:
        if held and labelled and prefix in line:
            yield from held
            held = []
        if not held and '"' not in line:
            yield number, line
            continue
        labelled = prefix in line or (labelled and bool(held))
        held.append((number, line))
        if '"' in line and not _is_open(joined := "\n".join(part for _, part in held)):
            is_record = len(held) > 1 and _unquoted(joined, prefix) != joined
            yield from [(held[0][0], joined)] if is_record else held
            held = []
    yield from held


@functools.cache
def _label_pattern(prefix: str) -> re.Pattern[str]:
    # The look-behind comes second so that the search can skip ahead to the prefix.
    # Only ASCII white space ends a label, as in fastText.
    return re.compile(rf"{re.escape(prefix)}(?<!\S{re.escape(prefix)})((?a:\S)*)")


def split_labels(line: str, prefix: str = PREFIX) -> tuple[list[str], str]:
    """A line's labels, without their prefix or a comma after them, and the rest of it."""
    if prefix not in line:
        return [], line
    if '"' in line:
        line = _unquoted(line, prefix)
    parts = _label_pattern(prefix).split(line)
    return [name.strip().rstrip(PARTING) or name for name in parts[1::2]], "".join(parts[::2])


def labelled_lines(
    lines: Iterable[Line], prefix: str, place: Callable[[int], str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each document and its labels. `place` names a line in an error."""
    # Nearly every line starts with one label that was seen before, and needs no more parsing.
    seen: dict[str, tuple[str, ...]] = {}
    for number, line in _records(lines, prefix):
        first, _, text = line.partition(" ")
        answer = seen.get(first)
        if answer is None or prefix in text or '"' in text:
            labels, text = split_labels(line, prefix)
            if problem := _problem(labels, text, line, prefix):
                raise ValueError(place(number) + problem)
            answer = tuple(dict.fromkeys(labels))
            seen[prefix + labels[0]] = answer[:1]
        yield text, answer


def _problem(labels: list[str], text: str, line: str, prefix: str) -> str | None:
    table = "For CSV, TSV or JSON Lines, pass column= and label_column="
    if not labels:
        return (
            f" has no label: {line[:60]!r}. Each document takes one line, as in '{prefix}sport "
            f"the match was lost'. {table}, and for labels that begin otherwise, label_prefix=."
        )
    if f"\r{prefix}" in line.strip():
        return " has a label after a CR, but other lines end with LF: end them all one way."
    for label in labels:
        holds_text = not text.strip() and len(label.split()) > 1  # after a no-break space
        shares_quotes = label.count('"') % 2 and text.count('"') % 2
        if not label or holds_text or shares_quotes or prefix in label or _RUN_ON.search(label):
            return (
                f": {prefix + label[:60]!r} is not one label. Write its name right after "
                f"{prefix}, and a plain space or tab after the name. {table}."
            )
    return None
