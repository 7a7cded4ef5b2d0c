"""Where a run stands, and the record of each epoch."""

import hashlib
import math
import zlib
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np

from ..text.corpus import Corpus
from ..text.tokens import Words
from ..text.vocabulary import Vocabulary
from ..util.checks import check_float, check_int
from .communicator import ALONE, Team

MOST_TEAM_CHUNKS = 2048
# A run of format 1 or 2 has its format's number for a fingerprint, and any other has this bit.
_MARK = 1 << 62
_SAMPLED = 100_000


@dataclass(frozen=True)
class Epoch:
    """One pass over the corpus."""

    loss: float  # mean per sample
    words: int  # tokens in the vocabulary, before subsampling
    samples: int
    seconds: float
    held_out_loss: float | None = None

    def _summary(self) -> str:
        held_out = "" if self.held_out_loss is None else f", held-out loss {self.held_out_loss:.3f}"
        return f"loss {self.loss:.3f}{held_out}, {self.words:,} words in {self.seconds:.1f} s"


@dataclass
class Schedule:
    """A run, and how far it has come. A chunk's rate and random numbers follow from this alone,
    so a saved schedule resumes exactly."""

    epochs: int
    first_rate: float = 1.0  # as shares of the settings' rates
    last_rate: float = 1.0
    corpus: int = 0  # its fingerprint
    seed: list[int] = field(default_factory=lambda: [0])
    team_chunks: int = MOST_TEAM_CHUNKS  # fixed for the run, whatever threads resume it
    epoch: int = 0
    # The epoch so far:
    chunks: int = 0
    loss: float = 0.0
    samples: int = 0
    words: int = 0
    seconds: float = 0.0

    @property
    def finished(self) -> bool:
        return self.epoch >= self.epochs

    @property
    def has_fingerprint(self) -> bool:
        return self.corpus >= _MARK

    @property
    def mean_loss(self) -> float:
        return self.loss / self.samples if self.samples else math.nan

    def rate(self, epoch_share: float) -> float:
        done = (self.epoch + epoch_share) / self.epochs
        return self.first_rate + (self.last_rate - self.first_rate) * done

    def close_epoch(self) -> Epoch:
        record = Epoch(self.mean_loss, self.words, self.samples, self.seconds)
        self.epoch += 1
        self.chunks, self.loss, self.samples, self.words, self.seconds = 0, 0.0, 0, 0, 0.0
        return record


def fingerprint(corpus: Corpus, vocabulary: Vocabulary, team: Team = ALONE) -> int:
    """A checksum of the words, their counts and a sample of the text, in every rank's shard.

    Files hold it, so the words that the vocabulary lacks are all alike to it.
    """
    hashes = Words.of(corpus.words).hashes * (vocabulary.translation(corpus.words) >= 0)
    sample = np.append(hashes, np.uint64(1))[corpus.ids[:: len(corpus.ids) // _SAMPLED | 1]]
    of_counts = int(hashes @ corpus.counts.astype(np.uint64))
    checksums = of_counts, len(corpus.ids), zlib.crc32(sample.astype("<u8").tobytes())
    digest = hashlib.sha256(str(list(team.each(checksums))).encode()).digest()
    return _MARK | int.from_bytes(digest[:7])


Record = TypeVar("Record", Epoch, Schedule)


def checked_record(kind: type[Record], values: dict[str, Any]) -> Record:
    """A record from a file."""
    record = kind(**values)
    for each in fields(record):
        value = getattr(record, each.name)
        if each.type is int:
            check_int(each.name, value, 0)
        elif each.type == list[int]:
            for number in value or [None]:
                check_int(each.name, number, 0)
        elif value is not None or each.type is float:
            # An epoch with no samples has no loss.
            check_float(each.name, 0 if math.isnan(value) else value, 0, math.inf)
    return record
