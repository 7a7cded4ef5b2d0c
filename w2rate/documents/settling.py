"""Brings a state up to date with the documents that were added to its tables, or removed."""

from collections import Counter
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..text.vocabulary import Vocabulary
from ..vectors.keyed import KeyedVectors
from .encoder.counting import by_family
from .encoder.encoder import Encoder
from .encoder.pretrained import start_rows
from .encoder.weights import Weights
from .index.index import Index
from .index.segment import NO_VECTORS
from .tables import DocumentTables


def settled(state: Any, tables: DocumentTables) -> dict[str, Any]:
    """The state's new fields: one segment, and a vocabulary that has the added words.

    A word that no run has learned is there only for its documents, and goes when they do.
    """
    encoder, segment = tables.encoder, tables.index.whole()
    count, known = encoder.size, len(state.vocabulary)
    is_kept = np.diff(segment.words.all_starts(count)) > 0
    is_kept[: state.learned_words] = True
    if state.start:  # a pretrained word was known before any document had it
        is_kept[:known] |= state.start.rows >= 0
    kept = np.flatnonzero(is_kept)
    old = kept[kept < known]
    fields = _counted(state, encoder, kept)
    wv = tables.wv
    if len(old) == known == len(kept):  # `wv` stays, for a user who holds it
        reader = replace(encoder.reader, vocabulary=fields["vocabulary"], families=state.families)
        encoder = replace(encoder, reader=reader, additions=None)
    else:
        segment = replace(segment, words=segment.words.of_words(kept, count, len(segment)))
        fields |= _with_weights(state, encoder, kept, old, fields["vocabulary"], segment)
        encoder, wv = _read_out(
            state, tables, SimpleNamespace(settings=state.settings, **fields), kept, old
        )
    new = DocumentTables(encoder, Index.of(segment, tables.index.next_key), wv, wv._edits)
    if tables.is_settled:  # only `dv` has grown
        new = tables
    return fields | {
        "segment": replace(segment, vectors=NO_VECTORS),
        "next_key": tables.index.next_key,
        "cached_readout": new,
    }


def _counted(state: Any, encoder: Encoder, kept: np.ndarray) -> dict[str, Any]:
    """The vocabulary and the closings, with the uses in the added documents."""
    additions, count = encoder.additions, encoder.size

    def spread_out(counts: Counter[int]) -> np.ndarray:
        return np.bincount(np.array(list(counts), np.intp), list(counts.values()), count)

    room = 0, count - len(state.vocabulary)
    before = np.pad(state.vocabulary.counts, room)
    uses = before + spread_out(additions.uses if additions else Counter())
    words = [encoder.families.words[word] for word in kept.tolist()]
    fields = {"vocabulary": Vocabulary(words, uses[kept], state.vocabulary.rare_words)}
    if state.closings is None:
        return fields
    closings = np.pad(state.closings, room) * before
    closings += spread_out(additions.closings if additions else Counter())
    return fields | {"closings": (closings / uses.clip(1))[kept].astype(np.float32)}


def _with_weights(
    state: Any,
    encoder: Encoder,
    kept: np.ndarray,
    old: np.ndarray,
    vocabulary: Vocabulary,
    segment: Any,
) -> dict[str, Any]:
    """The families of the kept words, and rows for the new ones."""
    settings, start = state.settings, state.start
    families, used = encoder.families.subset(kept)
    known = int(used.searchsorted(state.families.count))
    passages = by_family(segment.bags(len(kept)).words, families)
    spread = np.bincount(passages.indices, minlength=families.count)[known:]
    more = Weights.start(
        spread, len(segment), settings.vector_size, state.recipe, [settings.seed, known]
    )
    fields = {"families": families, "weights": state.weights.subset(used[:known]).joined(more)}
    if start:
        rest = {name: getattr(start, name)[old] for name in ("vectors", "counts", "rows")}
        fields["start"] = replace(start, **rest).extended(vocabulary)
        start_rows(
            SimpleNamespace(settings=settings, vocabulary=vocabulary, **fields), passages, known
        )
    return fields


def _read_out(
    state: Any, tables: DocumentTables, new: Any, kept: np.ndarray, old: np.ndarray
) -> tuple[Encoder, KeyedVectors]:
    """Every word keeps the vector that it had."""
    encoder, vocabulary = tables.encoder, new.vocabulary
    words, parts = encoder.word_vectors(kept), encoder.parts
    if parts:
        parts = parts.extended(new, words, old)
        wv = parts.wv
    else:
        wv = KeyedVectors._from_arrays(list(vocabulary.words), words, vocabulary.counts)
    wv._take_edits(state.kept_edits())
    wv._folding = tables.wv._folding
    reader = replace(encoder.reader, vocabulary=vocabulary, families=new.families)
    return Encoder(reader, words, encoder.pairs, parts), wv
