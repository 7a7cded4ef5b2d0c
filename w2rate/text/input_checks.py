"""One look at what was read, for the signs of input that is not the text that was meant."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..errors import InputWarning, warn
from ._text import END
from .corpus import Corpus

# The look takes some sentences from the corpus's start, and the two ends of a long one.
_IDS_SEEN, _SENTENCES_SEEN, _END_TOKENS, _END_CHARACTERS = 1 << 20, 300, 200, 200
_FEWEST_ROWS = 20

# These match tokens joined by spaces, and allow for the spaces that "text" adds.
_JSON = re.compile(r"""(\[ ?)?\{ ?["'].{1,80}?["'] ?:|" ?\w+ ?" ?: ?["\[{\d]""")
_LIST = re.compile(r"""\[ ?(u? ?["'].*["']|-?\d++[, ][-\d, ]*+) ?\] ?"?\Z""")
_EXTENSION = re.compile(r"\. ?(txt|text|md|csv|tsv|jsonl?|parquet|xml|pdf|docx?)\b")
_PACKED = re.compile(r"( ?\. ?(gz|bz2|xz|zst|zip))?")
_FIRST_CELL = re.compile(r"(?!\d{1,3}(,\d{3})+\b)[^ ,;]*[,;][^ ]")
_LAST_CELL = re.compile(r"[,;](?!\d{3}\b)[^ ,;]++(?<=\w)\Z")
_LABEL_EDGES = ",;:.\"'，；：。、 \t\r\n\xa0\u3000"
_IN_LABEL = re.compile(r"[\s,;:，；：。、]")

_COLUMN = "Name the field that holds the text with column="


def check_corpus(corpus: Corpus, tokenizer: str, refuse: bool = False) -> None:
    """Warn once or `refuse`, with the cause and the cure, if the sentences are in some syntax."""
    sentences = _sample(corpus)
    if symptom := sentences and _syntax(sentences, tokenizer):
        if refuse:
            raise ValueError(f"{symptom} To train on them as they are, name a tokenizer=.")
        warn(symptom, InputWarning)


def check_classes(labels: Iterable[Any]) -> None:
    """Warn once if labels, one for each example, seem to have more in them than their names."""
    counts = Counter(label for label in labels if isinstance(label, str))
    spellings: dict[str, str] = {}
    for label in counts:
        bare = unicodedata.normalize("NFKC", label).strip(_LABEL_EDGES) or label
        # Single letters may well be classes in both cases.
        if (twin := spellings.setdefault(bare.lower() if bare[1:] else bare, label)) != label:
            return warn(
                f"{_show(twin)} and {_show(label)} are two classes, which differ only in case, "
                "punctuation, spaces or Unicode form. If they are one, spell them one way.",
                InputWarning,
            )
    once = [label for label, count in counts.items() if count == 1 and _IN_LABEL.search(label)]
    starts = {_IN_LABEL.split(label, maxsplit=1)[0] for label in once}
    if 2 * len(once) > max(counts.total(), _FEWEST_ROWS) and 4 * len(starts) <= len(once):
        warn(
            f"most documents have a class of their own, such as {_show(once[0])}: the text seems "
            "glued to the label. Put a plain space or a tab after each label.",
            InputWarning,
        )


def _sample(corpus: Corpus) -> list[list[str]]:
    """Different sentences, evenly spread. A token that is not a string shows nothing."""
    ids = corpus.ids[:_IDS_SEEN]
    stops = np.append(np.flatnonzero(ids[:-1] == END), len(ids))
    starts = np.append(0, stops[:-1] + 1)
    sentences = {}
    for at in np.linspace(0, len(stops) - 1, min(_SENTENCES_SEEN, len(stops)), dtype=int):
        row = ids[starts[at] : stops[at]]
        if len(row) > 2 * _END_TOKENS:
            row = np.append(row[:_END_TOKENS], row[-_END_TOKENS:])
        words = (corpus.words[id] for id in row.tolist() if id >= 0)
        sentences[row.tobytes()] = [_ends(word) for word in words if isinstance(word, str)]
    return list(filter(None, sentences.values()))


def _ends(word: str) -> str:
    is_long = len(word) > 2 * _END_CHARACTERS
    return word[:_END_CHARACTERS] + word[-_END_CHARACTERS:] if is_long else word


def _syntax(sentences: list[list[str]], tokenizer: str) -> str | None:
    lines = [" ".join(tokens) for tokens in sentences]

    def most(found: list[str], share: float = 0.5) -> str:
        return _show(found[len(found) // 2]) if len(found) > share * len(lines) else ""

    if line := most([line for line in lines if _JSON.match(line)]):
        return f"the sentences are JSON, such as {line}, and its keys become words. {_COLUMN}."
    if line := most([line for line in lines if _LIST.match(line.removeprefix('"').lstrip())]):
        return (
            f"the sentences are lists saved as strings, such as {line}, so brackets and quotes "
            "become part of the words. Turn each back with ast.literal_eval."
        )
    if line := most(list(filter(_is_file_name, lines)), 0.8):
        return (
            f"the sentences are names of files, such as {line}, and no file was read. Check that "
            "they exist, and pass them as a list, a glob or a folder."
        )
    if tokenizer == "commas":
        line = _show(",".join(sentences[-1])) if _is_table(sentences) else ""
    elif tokenizer == "whitespace":
        # Where every token holds a comma, as grid cells do, that is their spelling.
        rows = [" ".join(s) for s in sentences if len(s) == 1 or not all("," in t for t in s)]
        line = most([row for row in rows if _FIRST_CELL.match(row) or _LAST_CELL.search(row)], 0.8)
    else:
        after_first = [" ".join(s) for s in sentences if s[1:2] in ([","], [";"])]
        before_last = [" ".join(s) for s in sentences if s[-2:-1] in ([","], [";"])]
        line = most(max(after_first, before_last, key=len), 0.9) * (len(lines) >= _FEWEST_ROWS)
    if line:
        return (
            f"the sentences seem to be rows of a CSV table, such as {line}, so its other cells "
            f"and its commas become words. {_COLUMN}, or pass lists of tokens."
        )
    return None


def _is_table(rows: list[list[str]]) -> bool:
    """Its rows are equally long, and it has a name above numbers, or a column apart from all."""
    if len(rows) <= _FEWEST_ROWS or len({len(row) for row in rows}) > 1 or not rows[0][1:]:
        return False
    first, *others = columns = list(zip(*rows, strict=True))
    is_headed = any(c[0][:1].isalpha() and all(it[:1].isdigit() for it in c[1:]) for c in columns)
    return is_headed or all(map(set(first).isdisjoint, others))


def _is_file_name(line: str) -> bool:
    found = _EXTENSION.search(line.lower())
    return bool(found and len(line) < 300 and _PACKED.fullmatch(line.lower(), found.end()))


def _show(text: str) -> str:
    return repr(text if len(text) <= 50 else f"{text[:47]}...")
