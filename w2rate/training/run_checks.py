"""The checks before a run, of mistakes that would otherwise pass in silence."""

import os
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import warn
from ..files.local import FilePath, local_path
from ..files.tensor_file import read_file
from ..text.corpus import Corpus
from .schedule import Schedule
from .state import CorpusState

_IDS_LOOKED_AT = 1 << 20


def one_source(**sources: Any) -> Any:
    """The corpus, whichever of its names it was given under; None if there is none."""
    given = {name: source for name, source in sources.items() if source is not None}
    if len(given) > 1:
        raise ValueError(f"give the corpus once, not as both {' and '.join(given)}")
    return next(iter(given.values()), None)


def require_sentences(corpus: Corpus) -> None:
    """Refuse a flat list of words, though a few of them may be "new york"."""
    rows, pairs = corpus.sentence_count, corpus.token_count - corpus.sentence_count
    if 100 * pairs < rows:
        which = f"all but {pairs:,} or fewer" if pairs else "each"
        raise ValueError(
            f"nothing to train on: {which} of the {rows:,} sentences is one token, such as "
            f"{corpus.words[0]!r:.62}. Give a list of sentences, each of them a list of words or "
            "a string with spaces between its words."
            + (" If these are the sentences, leave out those of one token." if pairs else "")
        )


def resumed(state: CorpusState[Any] | None, corpus: int) -> Schedule:
    if state is None or state.schedule is None:
        raise ValueError("there is no run to resume: load its checkpoint, or leave resume out")
    if state.schedule.corpus != corpus:
        raise ValueError(
            "resume=True needs the corpus that the run began on; this one differs, "
            "or the number of MPI ranks does"
        )
    return state.schedule


def known_tokens(
    state: CorpusState[Any], corpus: Corpus, cure: str, name: str = "corpus", quiet: bool = False
) -> int:
    """How many of the tokens the model knows. `cure` is how it could learn new words."""
    known, new = state.vocabulary.coverage(corpus, state.settings.min_count)
    if not known:
        raise ValueError(
            f"none of the {corpus.token_count:,} tokens of the {name} is in the vocabulary. "
            f"Is it empty, or a used-up iterator? To learn new words, {cure}."
        )
    if new and not quiet:
        warn(
            f"{new:,} tokens ({new / corpus.token_count:.1%}) are new words, which are skipped. "
            f"To learn them, {cure}."
        )
    return known


def warn_of_lost_edits(state: CorpusState[Any] | None) -> None:
    if state and state.wv_edits:
        warn(
            "model.wv was edited, but training does not read it and makes a new one. To keep the "
            "edits, hold on to the old one, or make them after training."
        )


def warn_of_unfinished_run(checkpoint: FilePath) -> None:
    with suppress(OSError, KeyError, TypeError, ValueError):  # anything but a saved model's file
        is_file = os.path.isfile(local_path(checkpoint))  # reading a pipe would wait
        if is_file and not Schedule(**read_file(checkpoint, only=()).metadata["schedule"]).finished:
            warn(
                f"{checkpoint} holds an unfinished run, which this one's first checkpoint will "
                "replace. To finish that run instead, load it and call train with resume=True."
            )


def warn_of_restart(state: CorpusState[Any] | None, new: Schedule) -> None:
    old = state.schedule if state and state.trained else None
    if old and old.corpus == new.corpus and new.last_rate < new.first_rate:
        cure = "Prefer one call with more epochs" if old.finished else "Pass resume=True to go on"
        warn(
            f"the learning rate starts again from alpha on the same corpus. {cure}, "
            "or choose the rate with start_alpha."
        )


def warn_of_wrong_totals(corpus: Corpus, sentences: int | None, words: int | None) -> None:
    totals = (
        ("total_examples", sentences, corpus.sentence_count),
        ("total_words", words, corpus.token_count),
    )
    for name, given, counted in totals:
        if given not in (None, counted):
            warn(f"{name}={given} is ignored: the corpus has {counted:,}")


def warn_of_bursts(corpus: Corpus, skip_gram: bool) -> None:
    """For hs. A token that mostly predicts itself learns its own path in the tree, so its
    neighbours are those of like count. The limits are where generated logs begin to suffer."""
    ids = corpus.ids[:_IDS_LOOKED_AT]
    if not len(ids):  # an MPI rank's shard
        return
    repeats = float(np.mean(ids == np.roll(ids, 1)))
    by_chance = np.square(corpus.counts / corpus.token_count).sum()
    if repeats - by_chance > (0.5 if skip_gram else 0.2):
        warn(
            f"{repeats:.0%} of the tokens repeat the one before, and on such data hs=1 gives "
            "word vectors that are poor or no better than chance. Use sg=1 without hs, or merge "
            "each run of repeats into one token."
        )
