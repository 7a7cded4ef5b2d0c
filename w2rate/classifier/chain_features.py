"""The features that a classifier takes from a trained Word2Rate's chains."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..files.pickles import Contents
from ..files.tensor_file import Stored
from ..text.vocabulary import Vocabulary
from ..util.checks import check_bool
from ..words.query.pooling import BAG_PARTS, embed
from ..words.settings import Settings
from ..words.state import State

# The typical length of a document's features. A longer input is learned from faster.
FEATURE_LENGTH = 0.3
_PREFIX = "pretrained."


def _raw_features(state: State, documents: list[Any], peaks: bool = False) -> np.ndarray:
    """The parts of `embed` that come from the chains."""
    return embed(state, documents, None, ("words",) if peaks else BAG_PARTS, quiet=True)


def feature_count(state: State, peaks: bool = False) -> int:
    return _raw_features(state, [], peaks).shape[1]


@dataclass(frozen=True, eq=False)
class ChainFeatures:
    """A frozen copy of a model, and what standardises its features on the training set."""

    state: State
    centre: np.ndarray
    scale: np.ndarray
    peaks: bool = False  # whether the bag's peaks come first, as in format 1

    @classmethod
    def fit(
        cls, state: State, documents: list[Any], tokenizer: str
    ) -> tuple["ChainFeatures", np.ndarray]:
        """Also returns the documents' features. `tokenizer` is a versioned name."""
        name, _, rules = tokenizer.partition("-")
        settings = replace(state.settings, tokenizer=name, text_rules=int(rules or 1), workers=1)
        vocabulary = Vocabulary(state.vocabulary.words, state.vocabulary.counts)  # no rare words
        queried = replace(
            state, settings=settings, vocabulary=vocabulary, cached_readout=state.readout
        )
        frozen = State.from_stored(Stored("", "", *copy.deepcopy(queried.contents())), settings)
        raw = _raw_features(frozen, documents)
        spread = raw.std(axis=0, dtype=np.float64)
        # A column that hardly varies in a small set must not rule new documents.
        spread = np.maximum(spread, max(0.1 * spread.mean(), 1e-4)) * len(spread) ** 0.5
        centre, scale = raw.mean(axis=0, dtype=np.float64), FEATURE_LENGTH / spread
        features = cls(frozen, centre.astype(np.float32), scale.astype(np.float32))
        return features, features._standardised(raw)

    def __call__(self, documents: list[Any]) -> np.ndarray:
        return self._standardised(_raw_features(self.state, documents, self.peaks))

    def _standardised(self, raw: np.ndarray) -> np.ndarray:
        raw -= self.centre
        raw *= self.scale
        return raw

    def contents(self) -> Contents:
        metadata, tensors = self.state.contents()
        tensors |= {"feature_centre": self.centre, "feature_scale": self.scale}
        return metadata | {"peaks": self.peaks}, {_PREFIX + n: t for n, t in tensors.items()}

    @classmethod
    def from_stored(cls, whole: Stored) -> "ChainFeatures":
        own = (name for name in whole.tensors if name.startswith(_PREFIX))
        tensors = {name.removeprefix(_PREFIX): whole.tensors[name] for name in own}
        with whole.describing():
            metadata = {**whole.metadata["pretrained"], "compact": whole.is_compact}
            stored = replace(whole, metadata=metadata, tensors=tensors)
            settings = Settings.of(**stored.metadata["settings"])
            peaks = check_bool("peaks", stored.metadata["peaks"])
        state = State.from_stored(stored, settings)
        if not (state.cached_readout and settings.parts[1]):
            raise stored.damaged("its pretrained model has no trained chain")
        shape = (feature_count(state, peaks),)
        centre = stored.tensor("feature_centre", np.float32, shape)
        return cls(state, centre, stored.tensor("feature_scale", np.float32, shape), peaks)
