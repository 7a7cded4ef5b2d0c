"""What a model knows, apart from the corpus and callbacks of one process."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from ..errors import DivergenceError, NotTrainedError
from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.tokenizers import folds_words
from ..text.vocabulary import Vocabulary
from ..util.checks import check_int
from ..vectors.keyed import KeyedVectors
from .pretrained import PretrainedVectors
from .schedule import Epoch, Schedule, checked_record

_EDITS = "edits."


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
        """What a file or a pickle holds. A read-out that is left out is made on the first query."""
        raise NotImplementedError

    def file_bytes(self) -> int:
        """About what a file of the trained model takes. It needs no read-out."""
        raise NotImplementedError

    def run_record(self) -> dict[str, Any]:
        """The metadata of what was trained so far."""
        return {
            "trained": self.trained,
            "divergence": self.divergence,
            "history": [asdict(epoch) for epoch in self.history],
            "schedule": self.schedule and asdict(self.schedule),
        }

    def restore_run(self, stored: Stored) -> None:
        metadata = stored.metadata
        with stored.describing():
            self.trained, self.divergence = bool(metadata["trained"]), metadata.get("divergence")
            self.history = [checked_record(Epoch, epoch) for epoch in metadata["history"]]
            if metadata["schedule"]:
                self.schedule = checked_record(Schedule, metadata["schedule"])

    def kept_edits(self) -> KeyedVectors | None:
        """Set aside what a user has assigned in `wv`, before that is dropped."""
        return None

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
    edits: KeyedVectors | None = None  # a user's, which every new `wv` takes over
    unrecorded_edits: bool = False  # `wv` is from an earlier format, and was edited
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

    def extended(self, **changes: Any) -> Self:
        """A state with a larger vocabulary and weights to match, which has yet to be read out."""
        edits, history = self.kept_edits(), list(self.history)
        return replace(self, **changes, edits=edits, history=history, cached_readout=None)

    def kept_words(
        self, max_words: int | None, bits: int = 8
    ) -> tuple[np.ndarray, Vocabulary, KeyedVectors]:
        """For a compact model: the rising indices of the commonest words, their vocabulary, and
        their quantised vectors. Words that only `wv` has fill any room that is left."""
        wv, words, counts = self.readout.wv, self.vocabulary.words, self.vocabulary.counts
        kept = np.sort(np.argsort(-counts, kind="stable")[:max_words])
        rows = np.append(kept, np.arange(len(words), len(wv)))[:max_words]
        return kept, self.vocabulary.part(kept), wv._compacted(rows, bits)

    @property
    def readout(self) -> R:
        """While threads train, the first one made serves until they next pause."""
        self.require_sound()
        if not (self.trained or self.running):
            raise NotTrainedError
        readout = self.cached_readout
        if readout is None:
            writes, readout = self._writes, self.read_out()
            readout.wv._take_edits(self.edits)
            if folds_words(self.settings.splitter):
                readout.wv._folding = self.settings.splitter
            if writes == self._writes:  # else another thread has made it stale
                self.cached_readout = readout
        return readout

    @property
    def wv_edits(self) -> int:
        return self.cached_readout.wv._edits if self.cached_readout else 0

    def kept_edits(self) -> KeyedVectors | None:
        if readout := self.cached_readout:
            if self.unrecorded_edits:
                readout.wv._mark_changed_from(self.read_out().wv)
            self.edits, self.unrecorded_edits = readout.wv._edited_part(), False
        return self.edits

    def forget_edits(self) -> None:
        self.cached_readout, self.edits, self.unrecorded_edits = None, None, False

    def before_writing(self) -> None:
        self.cached_readout = None

    def after_writing(self) -> None:
        self.kept_edits()
        self._writes += 1
        self.cached_readout = None

    def contents(self, read_out: bool = True) -> Contents:
        metadata, tensors = self.own_contents()
        queried = {}
        if self.trained and not self.divergence and (read_out or self.cached_readout):
            queried = self.readout.tensors()
        elif self.edits is not None:
            queried = {_EDITS + name: it for name, it in self.edits._tensors().items()}
        tensors |= self.vocabulary.tensors(with_words="words" not in queried) | queried
        if self.start:
            about, given = self.start.contents("vectors" in tensors and not self.wv_edits)
            metadata, tensors = metadata | about, tensors | given
        metadata = metadata | self.run_record()
        return metadata | {
            "settings": self.settings.as_dict(),
            "corpus_count": self.corpus_count,
            "corpus_total_words": self.corpus_total_words,
            "wv_edits": self.wv_edits,
            "unrecorded_edits": self.unrecorded_edits,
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
        self.restore_run(stored)
        with stored.describing():
            self.corpus_count = check_int("corpus_count", metadata["corpus_count"], 0)
            self.corpus_total_words = check_int("words", metadata["corpus_total_words"], 0)
            edits = check_int("wv_edits", metadata.get("wv_edits", 0), 0)
        is_compact = stored.is_compact or any(map(stored.is_quantised, stored.tensors))
        if is_compact and not (self.trained and "vectors" in stored.tensors):
            raise stored.damaged("it is compact, but has no word vectors")
        if self.trained and "vectors" in stored.tensors:
            stored.tensor("vectors", np.float32, (None, self.settings.vector_size))
            self.cached_readout = self.stored_readout(stored)
            self.cached_readout.wv._edits = edits
            self.unrecorded_edits = bool(metadata.get("unrecorded_edits"))
        elif self.trained:
            stored.check()  # the first query will read every weight
        if f"{_EDITS}vectors" in stored.tensors:
            stored.tensor(f"{_EDITS}vectors", np.float32, (None, self.settings.vector_size))
            own = {n[len(_EDITS) :]: it for n, it in stored.tensors.items() if n.startswith(_EDITS)}
            self.edits = KeyedVectors._from_stored(replace(stored, tensors=own))
        if "start" in metadata:
            wv = self.cached_readout.wv if self.cached_readout else None
            self.start = PretrainedVectors.from_stored(
                stored, len(self.vocabulary), self.settings.vector_size, wv
            )
