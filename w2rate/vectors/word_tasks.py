"""Word-similarity and analogy tests, scored as gensim scores them."""

import math
import re
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import UnknownWordsWarning, warn
from ..files.local import FilePath
from ..files.streams import read_lines
from .neighbours import inverse_norms, nearest, unit

Fold = Callable[[str], str]

_ENCODING = "Give the file's encoding with encoding=."
_GUESSES = 5  # how far gensim looks for an answer that is not a question word in another case
# No column is named so: a misspelt number, a mark for a missing one, or a spreadsheet's error.
_FAILED_SCORE = re.compile(
    r"[-+−]?[.,]?\d|.*\s\d+\.\d|(?:#?n/?a|null|none|\W+|#\S+[!?])$", re.IGNORECASE
)
_SCORE = r'"?[-+−]?[.,]?\d[\d.,]*+(?:[eE][-+]?\d+)?"? *+'
# Two terms and a score, parted by any usual mark. Only single words may be parted by spaces.
_PAIR_LIKE = re.compile(
    rf"(?:[^\t,;|]++[\t,;|]++){{2}}\s*+{_SCORE}(?:[\t,;|].*)?"
    rf"|\s*+(?:[^\s,;|]++[\s,;|]++){{2}}{_SCORE}"
)


def _first_rows(words: list[str], fold: Fold) -> dict[str, int]:
    """Words that fold to the same key are stood for by the commonest."""
    return {fold(words[row]): row for row in reversed(range(len(words)))}


def _unquoted(field: str) -> str:
    return (
        field[1:-1].replace('""', '"') if len(field) > 2 and field[0] == field[-1] == '"' else field
    )


def read_pairs(path: FilePath, delimiter: str, encoding: str) -> list[tuple[str, str, float]]:
    """Rows of word, word, score. Comments, titles and a row of column names are skipped, but a
    pair written with another delimiter is no title."""
    pairs: list[tuple[str, str, float]] = []
    past_heading = False
    expected = f"two words and a number such as 7.5, parted by delimiter={delimiter!r}"
    for name, number, line in read_lines(path, encoding, advice=_ENCODING):
        fields = [field.strip() for field in line.split(delimiter)]
        fields = [_unquoted(field) for field in fields if field not in ("", '""')]
        if not fields or line.startswith("#"):
            continue
        try:
            first, second, text = fields
            score = float(text)
        except ValueError:
            names_columns = len(fields) == 3 and not _FAILED_SCORE.match(fields[2])
            if not (pairs or past_heading) and (names_columns or len(fields) == 1):
                cell_runs_on = line.startswith('"') and line.count('"') % 2
                if cell_runs_on or _PAIR_LIKE.fullmatch(line):
                    raise ValueError(
                        f"{name}, line {number}: expected {expected}: {reprlib.repr(line)}. "
                        "If this line is a title, start it with #"
                    ) from None
                past_heading = names_columns
                continue
            score = math.nan
        if not math.isfinite(score):
            raise ValueError(f"{name}, line {number}: expected {expected}: {reprlib.repr(line)}")
        pairs.append((first, second, score))
    if not pairs:
        raise ValueError(f"{path} has no line with {expected}")
    return pairs


def score_pairs(
    words: list[str],
    vectors: np.ndarray,
    pairs: list[tuple[str, str, float]],
    fold: Fold,
    dummy4unknown: bool,
) -> tuple[Any, Any, float]:
    """Pearson's and Spearman's correlations, and the percentage of pairs with an unknown word."""
    from scipy import stats  # takes longer to import than the rest of w2rate

    index = _first_rows(words, fold)
    rows = np.array([[index.get(fold(word), -1) for word in pair[:2]] for pair in pairs])
    known = (rows >= 0).all(axis=1)
    if known.sum() < 2:
        raise ValueError(
            f"only {known.sum()} of the {len(pairs)} pairs have both words in the vocabulary, "
            "and a correlation needs 2; check restrict_vocab and case_insensitive"
        )
    gold = np.array([score for *_, score in pairs])
    cosines = np.zeros(len(pairs))
    cosines[known] = (unit(vectors[rows[known, 0]]) * unit(vectors[rows[known, 1]])).sum(axis=1)
    if not dummy4unknown:
        gold, cosines = gold[known], cosines[known]
    unknown = 100 * float(np.mean(~known))
    return stats.pearsonr(gold, cosines), stats.spearmanr(gold, cosines), unknown


def read_analogies(path: FilePath, encoding: str) -> list[tuple[str, list[list[str]]]]:
    """Each section's name and its questions of four words."""
    sections: list[tuple[str, list[list[str]]]] = []
    for name, number, line in read_lines(path, encoding, advice=_ENCODING):
        fields = line.split()
        if fields[0] == ":":
            sections.append((line.strip()[1:].strip(), []))
        elif sections and len(fields) == 4 and fields[0] != "#":  # "#tag" may be a word
            sections[-1][1].append(fields)
        elif not line.startswith("#"):
            expected = "four words" if sections else "a section's heading, such as ': capitals'"
            raise ValueError(f"{name}, line {number}: expected {expected}: {reprlib.repr(line)}")
    if not any(questions for _, questions in sections):
        raise ValueError(f"{path} has no analogies")
    return sections


def score_analogies(
    words: list[str],
    vectors: np.ndarray,
    sections: list[tuple[str, list[list[str]]]],
    fold: Fold,
    dummy4unknown: bool,
) -> tuple[float, list[dict[str, Any]]]:
    """The accuracy of b - a + c, and the right and wrong questions of each section and of all."""
    index = _first_rows(words, fold)
    folded = [[tuple(map(fold, question)) for question in questions] for _, questions in sections]
    askable = [q for questions in folded for q in questions if all(word in index for word in q)]
    given = np.array([[index[word] for word in q[:3]] for q in askable], np.intp).reshape(-1, 3)
    a, b, c = (unit(vectors[rows]) for rows in given.T)
    found = nearest(vectors, inverse_norms(vectors), unit(b - a + c), _GUESSES + 3)
    verdicts = {}
    for question, own, (rows, _) in zip(askable, given.tolist(), found, strict=True):
        guesses = [fold(words[row]) for row in rows if row not in own][:_GUESSES]
        answers = [guess for guess in guesses if guess not in question[:3]] or guesses[-1:]
        verdicts[question] = "correct" if answers[:1] == [question[3]] else "incorrect"

    total: dict[str, Any] = {"section": "Total accuracy", "correct": [], "incorrect": []}
    results = []
    for (name, _), questions in zip(sections, folded, strict=True):
        result: dict[str, Any] = {"section": name, "correct": [], "incorrect": []}
        for question in questions:
            if dummy4unknown or question in verdicts:
                for tally in (result, total):
                    tally[verdicts.get(question, "incorrect")].append(question)
        results.append(result)
    asked = len(total["correct"]) + len(total["incorrect"])
    if not askable:
        warn(
            "no question has four known words, so the accuracy says nothing: check the file's "
            "language and case, and restrict_vocab",
            UnknownWordsWarning,
        )
    return len(total["correct"]) / max(asked, 1), [*results, total]
