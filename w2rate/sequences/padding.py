"""Histories that were filled up to one length, as for a neural network. The filler is no event."""

import re
from collections.abc import Container
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..errors import InputWarning, warn
from ..text._text import END
from ..text.corpus import Corpus
from ..text.tokens import Token, is_token
from ..training.communicator import ALONE, Team
from ..util.progress import logger

_FILLER = re.compile(r"[<\[_]*(pad|padding|none|null|nan?)[>\]_]*|-\d+", re.IGNORECASE)
# Among fewer kinds of event than this, a number that never changes again may be a final state.
_FEWEST_KINDS = 20
_FEWEST_ROWS, _LEAST_SHARE = 2, 0.1  # that are padded: a rare item may end a row twice by chance


@dataclass(frozen=True, eq=False, kw_only=True)
class UnpaddedCorpus(Corpus):
    filler: Token


def unpadded(
    corpus: Corpus, filler: Token | None = None, items: Container[Token] = (), team: Team = ALONE
) -> Corpus:
    """The corpus without `filler`, or else without the one that it shows, if `items` lack that."""
    if filler is None:
        filler = _filler_of(corpus, items, team)
    spellings = [] if filler is None else list(map(str, corpus.words))
    if filler is None or str(filler) not in spellings:
        return corpus
    gone = spellings.index(str(filler))
    ids = corpus.ids[corpus.ids != gone]
    ids -= ids > gone
    ids = ids[(ids != END) | (np.append(END, ids[:-1]) != END)]  # a row may be all filler
    changes = {
        "ids": ids,
        "words": corpus.words[:gone] + corpus.words[gone + 1 :],
        "counts": np.delete(corpus.counts, gone),
        "sentence_count": sum(team.each(int(np.count_nonzero(ids == END)))),
        "token_count": corpus.token_count - int(corpus.counts[gone]),
    }
    others = {each.name: getattr(corpus, each.name) for each in fields(Corpus)}
    return UnpaddedCorpus(**others | changes, filler=filler)


def real_events(tokens: Any, filler: Token) -> np.ndarray:
    """A flag for each of a history's tokens that is not the filler."""
    if isinstance(tokens, np.ndarray) and tokens.dtype.kind in "iu" and isinstance(filler, int):
        return np.asarray(tokens != filler)
    return np.array([not is_token(each) or str(each) != str(filler) for each in tokens], bool)


def _filler_of(corpus: Corpus, items: Container[Token], team: Team) -> Token | None:
    """A token that stands only in runs of various lengths at one edge of rows of one length."""
    length, rest = divmod(corpus.token_count, max(corpus.sentence_count, 1))
    ids = corpus.ids
    if rest or length < 3:
        return None
    is_table = not len(ids) % (length + 1) and (ids[length :: length + 1] == END).all()
    if sum(team.each(not is_table)):
        return None
    table = ids.reshape(-1, length + 1)[:, :-1]
    for rows in (table, table[:, ::-1]):
        # Only a run of two or more tells padding from a usual last event.
        doubled = rows[rows[:, -1] == rows[:, -2], -1]
        own = [corpus.words[np.bincount(doubled).argmax()]] if len(doubled) else []
        for token in dict.fromkeys(word for words in team.each(own) for word in words):
            if token not in items and _pads(rows == corpus.words.index(token), team):
                return token if _is_filler(token, len(corpus.words), team) else None
    return None


def _pads(is_it: np.ndarray, team: Team) -> bool:
    only_at_end = (is_it[:, 1:] >= is_it[:, :-1]).all()
    runs = np.bincount(is_it.sum(axis=1), minlength=is_it.shape[1] + 1)  # the rows, by its run
    runs = np.sum(list(team.each(runs)), axis=0)
    is_common = runs[1:].sum() >= max(_FEWEST_ROWS, _LEAST_SHARE * runs.sum())
    return not sum(team.each(not only_at_end)) and bool(is_common and np.count_nonzero(runs) > 1)


def _is_filler(token: Token, kinds: int, team: Team) -> bool:
    is_number = str(token).isdecimal()
    if _FILLER.fullmatch(str(token)) or (is_number and kinds >= _FEWEST_KINDS):
        if team.leads:
            logger.info(f"{token!r} pads the sequences to one length, and is left out")
        return True
    if is_number and team.leads:
        warn(
            f"{token!r} fills the sequences up to one length, and is learned as a state that "
            "never changes. If it is only padding, cut it off, or pad with -1.",
            InputWarning,
        )
    return False
