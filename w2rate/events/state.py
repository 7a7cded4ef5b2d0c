"""All that an event model knows, and its form in a file. It holds nothing of any user.

A file is of kind `events`. The metadata is `settings`, `constants`, `recipe` (what the trials
chose), `until` (the latest event's time), `usual_length`, `identity` (a checksum that ties trackers
to the model), the `tokenizer` of the items' words, and the record of runs. `words` and
`vocabulary_counts` are the V items, and rows are numbered as in the forward mode. There are word
vectors only if `wv` was edited.

- `chains`, `targets`, `sums`: as in the forward mode.
- `habits`, `shared_habits`: each item's weights for a user's counts of it, and those that all items
  share, with the gate.
- `clock`, `clock_sums`: a row for each hour and weekday, and one for an unknown time; their AdaGrad
  sums.
- `terms`: the numbers of each item's weightiest words, then their weights.
- `counts.*`: the trends, and the items that came near each: see `w2rate/events/counts.py`.
- `timing.marks`, `timing.gaps`, `timing.remaining`: the quantiles by which the network is told a
  time, and the bins of its answers.
- `timing.first`, `timing.second`, `ranker.first`, `ranker.second`: the two layers of each network
  that there is.
- `ranker.ranges`: the least and the greatest of each feature that the ranker learned from.
- `item_words`, `item_words.rarities`, `item_words.rows`: with `items=`: their words, and what each
  adds to an item's rows.
- `profiles.rows`, `profiles.is_whole`, `profiles.weights`: the log counts of each kind that normal
  cases share, whether such cases had ended, and each kind's weight.
- `calibration`: the worst item, gap, silence and counts of cases that were held back, each column
  sorted.

A saved tracker is of kind `tracker`. Its metadata is `model` (that `identity`), `now` and `note`.
It has `user_ids`, `item_ids`, its own `counts.*`, and each user's state as `users.*`.
"""

import zlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..files.pickles import Contents
from ..files.quantised import quantise
from ..files.tensor_file import Stored
from ..sequences.weights import FIRST_WORD
from ..text.vocabulary import Vocabulary
from ..training.state import RunState
from ..util.checks import check_bool, check_float, check_int
from ..util.lengths import with_length
from ..vectors.keyed import KeyedVectors
from .compiled._forecast import input_count
from .compiled._ranker import FEATURE_COUNT
from .constants import Constants
from .counts import Counts
from .item_words import ItemWords
from .network import Ranker
from .profiles import Profiles
from .settings import EventSettings
from .timing import Timing
from .weights import BY_ITEM, EventWeights

SIGNALS = ("item", "gap", "silence", "counts")
_COMPACT_PAIRS = 32  # for each item
_QUANTISED = ("chains", "targets", "habits", "item_words.rows")


@dataclass(frozen=True)
class Recipe:
    """What was chosen on the log's latest events. It affects training only."""

    dropout: float = 0.3
    epochs: int = 8
    tie: float = 0.0  # a target is a vector of its own plus this much of the item's push
    split: float = 0.3  # the chance that a basket is learned in two parts
    words: bool = True  # whether rows start from the items' words
    timing_epochs: int = 8

    def __post_init__(self) -> None:
        check_float("dropout", self.dropout, 0, 0.9)
        check_float("tie", self.tie, 0)
        check_float("split", self.split, 0, 1)
        check_int("epochs", min(self.epochs, self.timing_epochs), 1)
        check_bool("words", self.words)


@dataclass(eq=False, kw_only=True)
class EventState(RunState):
    settings: EventSettings
    constants: Constants
    recipe: Recipe
    vocabulary: Vocabulary  # the items, and how often each has occurred
    weights: EventWeights
    counts: Counts
    until: float  # the time of the latest event that it has counted
    timing: Timing
    profiles: Profiles
    ranker: Ranker | None = None
    words: ItemWords | None = None
    # Each of SIGNALS at its worst in cases that were held back, with each column sorted.
    calibration: np.ndarray = field(default_factory=lambda: np.zeros((0, len(SIGNALS)), np.float32))
    usual_length: float = 1  # of a case, in baskets
    checksum: int | None = None  # of the weights as training left them
    quantised: dict[str, Any] = field(default_factory=dict)  # what a compact model saves
    cached_wv: KeyedVectors | None = None

    @property
    def identity(self) -> int:
        """The same for every model that can go on from a tracker's states."""
        if self.checksum is None:
            self.checksum = zlib.crc32(self.weights.chains.data)
        return self.checksum

    @property
    def wv(self) -> KeyedVectors:
        """An item's vector is the direction of its push plus that of its target, both centred."""
        if self.cached_wv is None:
            weights, counts = self.weights, self.vocabulary.counts
            vectors = np.zeros((len(counts), weights.size), np.float32)
            for table in (weights.chains[FIRST_WORD:, 1], weights.targets[FIRST_WORD:]):
                table = table[:, : weights.size]
                vectors += with_length(table - table.mean(axis=0) * (len(table) > 2))
            self.cached_wv = KeyedVectors._from_arrays(list(self.vocabulary.words), vectors, counts)
        return self.cached_wv

    def after_writing(self) -> None:
        self.cached_wv = self.checksum = None

    def contents(self, read_out: bool = True) -> Contents:
        tensors = self.weights.tables() | self.vocabulary.tensors() | self.counts.tensors()
        tensors |= self.timing.tensors() | {
            "terms": self.weights.terms,
            "calibration": self.calibration,
        }
        tensors |= self.profiles.tensors()
        tensors |= self.ranker.tensors() if self.ranker else {}
        tensors |= self.words.tensors() if self.words else {}
        if self.cached_wv is not None and self.cached_wv._edits:
            tensors |= self.cached_wv._tensors()
        return {
            "settings": self.settings.as_dict(),
            "constants": asdict(self.constants),
            "recipe": asdict(self.recipe),
            "until": self.until,
            "usual_length": self.usual_length,
            "identity": self.identity,
            "tokenizer": self.words and self.words.tokenizer,
        } | self.run_record(), tensors | self.quantised

    def file_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.contents()[1].values())

    def compacted(self, most_items: int | None) -> Contents:
        """Few kinds are all kept, as the network has a place for each."""
        words, counts = self.vocabulary.words, self.vocabulary.counts
        limit = None if self.constants.kinds else most_items
        kept = np.sort(np.argsort(-counts, kind="stable")[:limit])
        rows = np.append(np.arange(FIRST_WORD), kept + FIRST_WORD)
        small = replace(
            self,
            vocabulary=Vocabulary([words[index] for index in kept.tolist()], counts[kept]),
            counts=self.counts.kept(rows, _COMPACT_PAIRS),
            cached_wv=None,
        )
        metadata, tensors = small.contents()
        tensors["terms"] = tensors["terms"][rows]
        for name in tensors.keys() & _QUANTISED:
            tensors[name] = quantise(tensors[name], 8, rows if name in BY_ITEM else None)
        return metadata, tensors | {name: tensors[name][:0] for name in ("sums", "clock_sums")}

    @classmethod
    def from_stored(cls, stored: Stored, settings: EventSettings) -> "EventState":
        vocabulary, metadata = Vocabulary.from_stored(stored), stored.metadata
        with stored.describing():
            constants, recipe = Constants(**metadata["constants"]), Recipe(**metadata["recipe"])
            check_int("kinds", constants.kinds, 0, len(vocabulary))
            until = check_float("until", metadata["until"], -np.inf, np.inf)
            usual_length = check_float("usual_length", metadata["usual_length"], 1, np.inf)
            checksum = check_int("identity", metadata["identity"], 0)
        weights = EventWeights.from_stored(stored, settings.vector_size, len(vocabulary))
        inputs = input_count(weights.size, constants.kinds)
        state = cls(
            settings=settings,
            constants=constants,
            recipe=recipe,
            vocabulary=vocabulary,
            weights=weights,
            counts=Counts.from_stored(stored, len(weights.targets)),
            until=until,
            timing=Timing.from_stored(stored, constants.kinds, inputs),
            profiles=Profiles.from_stored(stored, constants.kinds),
            ranker=Ranker.from_stored(stored, FEATURE_COUNT),
            words=ItemWords.from_stored(stored, weights.targets.shape[1]),
            calibration=stored.tensor("calibration", np.float32, (None, len(SIGNALS))),
            usual_length=usual_length,
            checksum=checksum,
            quantised={
                name: stored.tensors[name] for name in _QUANTISED if stored.is_quantised(name)
            },
        )
        state.restore_run(stored)
        if "vectors" in stored.tensors:
            state.cached_wv = KeyedVectors._from_stored(stored)
            state.cached_wv._edits = 1
        return state
