"""Sentence vectors. docs/maths.md gives each pooling's formula."""

from collections.abc import Container, Iterable
from functools import cached_property

import numpy as np

from ...files.quantised import Table
from ...queries.batches import Batch, Sentence
from ...queries.phrase_bags import PhraseBags
from ...queries.poolings import Pooling, pooling_names
from ...util.lengths import with_length
from ..state import State
from ._blend import Blender
from ._embed import sum_rows
from .batches import bag_weights, chains_of, kept, map_sentences, single
from .inputs import BlendedBag

Parts = dict[str, np.ndarray]
BATCH_SENTENCES = 2048
BAG_PARTS = ("words", "peaks")  # all other parts come from the chains


def embed(
    state: State,
    sentences: str | Iterable[Sentence],
    pooling: Pooling,
    leave_out: Container[str] = (),
    quiet: bool = False,
) -> np.ndarray:
    """The parts of each pooling end to end, apart from those named in `leave_out`."""
    is_blend = pooling is None and not leave_out and state.constants.pooling == "blend"
    if is_blend and (one := single(state, sentences, _blender)):
        blender, ids = one
        # With subwords or pretrained vectors, unknown words have vectors too.
        needs_batch = (state.settings.bucket or state.start) and ids.min(initial=0) < 0
        if state.vocabulary.phrases:
            needs_batch = needs_batch or kept(state, PhraseBags).has_phrase(ids)
        if not needs_batch and (row := blender.row(ids)) is not None:
            return row
    names = pooling_names(state.constants.pooling if pooling is None else pooling)
    if "fit" in names and not state.weights.layout.chain:
        raise ValueError(
            f"pooling='fit' needs a chain, and mode={state.settings.mode!r} has none: use 'mean'"
        )

    def work(batch: Batch) -> np.ndarray:
        pools = _Pools(state, batch)
        named = [item for name in names for item in getattr(pools, name)().items()]
        parts = [part for name, part in named if name not in leave_out]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    return map_sentences(state, sentences, work, BATCH_SENTENCES, quiet, given_words=True)


def _blender(state: State, with_bag: bool = True, with_chains: bool = True) -> Blender:
    layout, readout, bag = state.weights.layout, state.readout, None
    if layout.bag and with_bag:
        weights = bag_weights(state)
        bag = BlendedBag(
            vectors=readout.wv._table(),
            inverse_lengths=readout.wv._scales,
            word_weights=weights.word_weights,
            common=readout.common,
            peak_weights=weights.peak_weights,
            peak_size=int(state.constants.peak_share * layout.bag_size),
        )
    chains = chains_of(state, readout.targets) if layout.chain and with_chains else None
    return Blender(vars(state.constants), bag, chains)


class _Pools:
    """One batch's poolings, each as named parts: the bag's, then the chains'."""

    def __init__(self, state: State, batch: Batch) -> None:
        self.state, self.batch, self.words = state, batch, batch.of_wv or batch
        self.layout, self.readout = state.weights.layout, state.readout
        self.chain_shape = (len(batch.sentences), self.layout.directions * self.layout.chain_size)

    def final(self) -> Parts:
        parts, layout, readout = {}, self.layout, self.readout
        if self.state.start:  # most given words have no context vector
            parts["words"], _ = self._bag(readout.wv._table(), centred=True)
        elif layout.bag:
            parts["words"], _ = self._bag(readout.bag_vectors, centred=False)
        if layout.chain:
            states = chains_of(self.state).final(self.batch.ids, self.batch.offsets)
            states -= layout.chain.final_origin(layout.chain_size)
            parts["states"] = states.reshape(self.chain_shape)
        return parts

    def mean(self) -> Parts:
        parts = {}
        if self.layout.bag:
            sums, counts = self._bag(self.readout.wv._table(), centred=True)
            parts["words"] = sums / np.maximum(counts, 1)[:, None]
        return parts | {"states": self._chain[:, 0]} if self.layout.chain else parts

    def fit(self) -> Parts:
        return {"fits": self._chain[:, 1]}

    def blend(self) -> Parts:
        state, unknown = (
            self.state,
            self._unknown_words(centred=True, as_directions=bool(self.state.start)),
        )
        extras = unknown[0] if unknown else None
        words = self.words
        if state.vocabulary.phrases and self.layout.bag:
            words = kept(state, PhraseBags).of(words)
        if words is self.batch or not self.layout.chain:
            return self._blended(_blender(state), words, extras)
        bag = self._blended(_blender(state, with_chains=False), words, extras)
        return bag | self._blended(_blender(state, with_bag=False), self.batch, None)

    @staticmethod
    def _blended(blender: Blender, batch: Batch, extras: np.ndarray | None) -> Parts:
        rows = blender.rows(batch.ids, batch.offsets, extras)
        return {name: rows[:, columns] for name, columns in blender.parts.items()}

    def _bag(self, table: Table, centred: bool) -> tuple[np.ndarray, np.ndarray]:
        """Sums of word vectors, and the number of words in each."""
        batch, size = self.words, self.layout.bag_size
        ones = bag_weights(self.state).even_weights
        sums = sum_rows(table, ones, batch.ids, batch.offsets)[:, :size]
        more, words = self._unknown_words(centred) or (0, 0)
        return sums + more, batch.lengths + words

    def _unknown_words(
        self, centred: bool, as_directions: bool = False
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """What subwords make of each sentence's unknown words: their sum, and their number."""
        batch, size, subwords = self.words, self.layout.bag_size, self.readout.wv._subwords
        if subwords is None or batch.known.all():
            return None
        tokens, rows = batch.unknown_tokens(self.state.settings.splitter)
        covered = np.array([subwords.covers(token) for token in tokens])
        vectors, sums = (
            subwords.vectors(tokens, size)[covered],
            np.zeros((len(batch.sentences), size)),
        )
        vectors = with_length(vectors) if as_directions else vectors
        np.add.at(sums, rows[covered], vectors if centred else vectors + subwords.offset)
        return sums, np.bincount(rows[covered], minlength=len(sums))

    @cached_property
    def _chain(self) -> np.ndarray:
        """For each sentence, the mean states and the mean fits."""
        chains = chains_of(self.state, self.readout.targets)
        sums = chains.sums_over(self.batch.ids, self.batch.offsets)
        return np.asarray(sums[:, :2] / np.maximum(self.batch.lengths, 1)[:, None, None])
