"""What a model knows, apart from the corpus and callbacks of one process."""

from dataclasses import asdict, dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from ..errors import DivergenceError, NotTrainedError
from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.vocabulary import Vocabulary
from ..util.checks import check_int
from ..vectors.keyed import KeyedVectors
from .pretrained import PretrainedVectors
from .schedule import Epoch, Schedule, checked_record


@dataclass(eq=False, kw_only=True)
class RunState:
    """What the run loop records of any model."""

    settings: Any = None
    history: list[Epoch] = field(default_factory=list)
    schedule: Schedule | None = None  # of the latest run
    trained: bool = False
    running: bool = False
    divergence: str | None = None

    def require_sound(self) -> None:
        if self.divergence:
            raise DivergenceError(f"this model is unusable, as {self.divergence}")

    def contents(self, read_out: bool = True) -> Contents:
        """What a file or a pickle holds. docs/file-format.md lists it. Without the read-out, that
        is made again on the first query."""
        raise NotImplementedError

    def file_bytes(self) -> int:
        """About what a file of the trained model takes. It needs no read-out."""
        raise NotImplementedError

    def before_writing(self) -> None:
        """Called before threads change the weights."""

    def after_writing(self) -> None:
        """Called when they have stopped, for whatever reason."""


class QueryTables(Protocol):
    """The tables that queries use, which are made from the weights."""

    @property
    def wv(self) -> KeyedVectors: ...

    def tensors(self) -> dict[str, np.ndarray]: ...


R = TypeVar("R", bound=QueryTables)


@dataclass(eq=False, kw_only=True)
class CorpusState(RunState, Generic[R]):
    """It exists once there is a vocabulary. A subclass adds the weights."""

    vocabulary: Vocabulary
    start: PretrainedVectors | None = None  # the pretrained vectors
    corpus_count: int = 0  # of the latest corpus
    corpus_total_words: int = 0
    cached_readout: R | None = None  # dropped whenever the weights have changed
    _writes: int = 0

    def read_out(self) -> R:
        raise NotImplementedError

    def stored_readout(self, stored: Stored) -> R:
        raise NotImplementedError

    def own_contents(self) -> Contents:
        """The metadata and tensors of what the subclass adds."""
        raise NotImplementedError

    def compacted(self, max_words: int | None) -> "CorpusState[Any]":
        """A state whose `contents` are those of the compact model."""
        raise TypeError("this kind of model has no compact form: save() it as it is")

    def kept_words(
        self, max_words: int | None, bits: int = 8
    ) -> tuple[np.ndarray, Vocabulary, KeyedVectors]:
        """For a compact model: the rising indices of the commonest words, their vocabulary, and
        their quantised vectors. Words that only `wv` has fill any room that is left."""
        wv, words, counts = self.readout.wv, self.vocabulary.words, self.vocabulary.counts
        kept = np.sort(np.argsort(-counts, kind="stable")[:max_words])
        rows = np.append(kept, np.arange(len(words), len(wv)))[:max_words]
        vocabulary = Vocabulary([words[row] for row in kept.tolist()], counts[kept])
        return kept, vocabulary, wv._compacted(rows, bits)

    @property
    def readout(self) -> R:
        """While threads train, the first one made serves until they next pause."""
        self.require_sound()
        if not (self.trained or self.running):
            raise NotTrainedError
        readout = self.cached_readout
        if readout is None:
            writes, readout = self._writes, self.read_out()
            if writes == self._writes:  # else another thread has made it stale
                self.cached_readout = readout
        return readout

    @property
    def wv_edits(self) -> int:
        return self.cached_readout.wv._edits if self.cached_readout else 0

    def before_writing(self) -> None:
        self.cached_readout = None

    def after_writing(self) -> None:
        self._writes += 1
        self.cached_readout = None

    def contents(self, read_out: bool = True) -> Contents:
        metadata, tensors = self.own_contents()
        tensors |= self.vocabulary.tensors()
        if self.trained and not self.divergence and (read_out or self.cached_readout):
            tensors |= self.readout.tensors()
        if self.start:
            about, given = self.start.contents("vectors" in tensors and not self.wv_edits)
            metadata, tensors = metadata | about, tensors | given
        return metadata | {
            "settings": self.settings.as_dict(),
            "trained": self.trained,
            "divergence": self.divergence,
            "corpus_count": self.corpus_count,
            "corpus_total_words": self.corpus_total_words,
            "history": [asdict(epoch) for epoch in self.history],
            "schedule": self.schedule and asdict(self.schedule),
            "wv_edits": self.wv_edits,
        }, tensors

    def file_bytes(self) -> int:
        tensors = self.own_contents()[1] | self.vocabulary.tensors()
        if self.start:
            tensors |= self.start.contents(others_in_wv=False)[1]
        word_vectors = len(self.vocabulary) * (4 * self.settings.vector_size + 8)
        return int(word_vectors + sum(tensor.nbytes for tensor in tensors.values()))

    def restore(self, stored: Stored) -> None:
        """Take the rest of `contents`, once the settings, vocabulary and weights are in place."""
        metadata = stored.metadata
        with stored.describing():
            self.trained, self.divergence = bool(metadata["trained"]), metadata.get("divergence")
            self.corpus_count = check_int("corpus_count", metadata["corpus_count"], 0)
            self.corpus_total_words = check_int("words", metadata["corpus_total_words"], 0)
            self.history = [checked_record(Epoch, epoch) for epoch in metadata["history"]]
            if metadata["schedule"]:
                self.schedule = checked_record(Schedule, metadata["schedule"])
            edits = check_int("wv_edits", metadata.get("wv_edits", 0), 0)
        is_compact = stored.is_compact or any(map(stored.is_quantised, stored.tensors))
        if is_compact and not (self.trained and "vectors" in stored.tensors):
            raise stored.damaged("it is compact, but has no word vectors")
        if self.trained and "vectors" in stored.tensors:
            stored.tensor("vectors", np.float32, (None, self.settings.vector_size))
            self.cached_readout = self.stored_readout(stored)
            self.cached_readout.wv._edits = edits
        if "start" in metadata:
            wv = self.cached_readout.wv if self.cached_readout else None
            self.start = PretrainedVectors.from_stored(
                stored, len(self.vocabulary), self.settings.vector_size, wv
            )
