"""The checks before a run, of mistakes that would otherwise pass in silence."""

import os
from typing import Any

from ..errors import InputWarning, warn
from ..files.local import FilePath, local_path
from ..files.tensor_file import read_file
from ..text.corpus import Corpus
from .communicator import Team
from .schedule import Schedule, fingerprint
from .state import CorpusState, RunState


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


def repeats_corpus(state: CorpusState[Any] | None, corpus: Corpus, team: Team) -> bool:
    """Whether the latest run was on this corpus."""
    if state is None or state.schedule is None:
        return False
    if state.schedule.has_fingerprint:
        return state.schedule.corpus == fingerprint(corpus, state.vocabulary, team)
    totals = corpus.sentence_count, corpus.token_count
    return totals == (state.corpus_count, state.corpus_total_words)


def resumed(state: RunState | None, same_corpus: bool, team: Team) -> Schedule:
    if state is None or state.schedule is None:
        raise ValueError("there is no run to resume: load its checkpoint, or leave resume out")
    if not same_corpus:
        raise ValueError(
            "resume=True needs the corpus that the run began on; this one differs, "
            "or the number of MPI ranks does"
        )
    if state.schedule.corpus == 1 and team.size == 1:  # format 1 took no heed of its threads
        state.schedule.team_chunks = 0
    return state.schedule


def known_tokens(state: CorpusState[Any], corpus: Corpus, name: str = "corpus") -> int:
    """How many of the tokens the model knows, which must be some."""
    if not (known := state.vocabulary.known_tokens(corpus)):
        raise ValueError(
            f"none of the {corpus.token_count:,} tokens of the {name} is in the vocabulary. Is it "
            "empty, or a used-up iterator? A new word is learned if a text to train on has it "
            f"min_count={state.settings.min_count} times, and the vocabulary has room."
        )
    return known


def refuse_hidden_training(state: CorpusState[Any]) -> None:
    """Assigned vectors stay as they are, so with all of them assigned a run would not show."""
    edits = state.kept_edits()
    if edits is not None and set(edits._assigned_keys()).issuperset(state.vocabulary.words):
        raise ValueError(
            "every vector in model.wv was assigned, and would hide what training learns. To start "
            "from them, give them to a new model as pretrained=. Or call model.forget_edits()."
        )


def refuse_unfinished_run(checkpoint: FilePath, own: Schedule | None) -> None:
    """A checkpoint may replace an unfinished run only if the model has that run's work."""
    try:
        if not os.path.isfile(local_path(checkpoint)):  # reading a pipe would wait
            return
        run = Schedule(**read_file(checkpoint, only=()).metadata["schedule"])
    except (OSError, KeyError, TypeError, ValueError):  # anything but a saved model's file
        return
    is_own = own and (own.seed, own.epochs) == (run.seed, run.epochs)
    is_own = own and is_own and (own.corpus == run.corpus or not run.has_fingerprint)
    if not (run.finished or is_own):
        raise ValueError(
            f"{checkpoint} holds an unfinished run, which this one would replace. To finish that "
            "run, load it and call train with resume=True. Or remove it, or choose another name."
        )


def warn_of_wrong_totals(corpus: Corpus, sentences: int | None, words: int | None) -> None:
    totals = (
        ("total_examples", sentences, corpus.sentence_count),
        ("total_words", words, corpus.token_count),
    )
    for name, given, counted in totals:
        if given not in (None, counted):
            warn(f"{name}={given} is ignored: the corpus has {counted:,}", InputWarning)
