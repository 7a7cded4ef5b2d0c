"""Where the pickles of earlier releases find their classes.

A pickle names each class by its module. If a class that users hold moves, list its old place here.
Internal classes come back as bare attributes, which files/pickles.py reads as a file's contents.
"""

import sys
from types import ModuleType
from typing import Any

from .classifier.estimator import TextClassifier
from .classifier.scikit import NotFittedError
from .errors import DivergenceError, NotTrainedError
from .files.migrations import upgraded
from .glove.model import GloVe
from .glove.settings import GloVeSettings
from .training.schedule import Epoch
from .vectors.keyed import KeyedVectors
from .word2rate import Word2Rate
from .words.settings import Settings


class Retired:
    """An internal object of an earlier release: its attributes, or its constructor's arguments."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


class _Format2Settings:
    """Word2Rate's had one class for all modes. It becomes the class that its mode has now."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        metadata, _ = upgraded(Word2Rate._KIND, 2, {"settings": state}, {})
        settings: Any = Word2Rate._settings_of(**metadata["settings"])
        vars(self).update(vars(settings))
        self.__class__ = type(settings)


_FORMAT_2_PLACES: dict[str, dict[str, type]] = {"model.settings": {"Settings": _Format2Settings}}
_FORMAT_1_PLACES: dict[str, dict[str, type]] = {
    "base": {"NotTrainedError": NotTrainedError},
    "classifier": {"TextClassifier": TextClassifier, "_NotFittedError": NotFittedError},
    "classifier_state": {"ClassifierSettings": Retired, "Fitted": Retired},
    "glove": {"GloVe": GloVe},
    "glove_weights": {"GloVeSettings": GloVeSettings},
    "huffman": {"Paths": Retired},
    "layout": {"Layout": Retired},
    "model": {"Word2Rate": Word2Rate},
    "network": {"Network": Retired},
    "pretraining": {"ChainFeatures": Retired},
    "readout": {"Readout": Retired},
    "settings": {"Settings": Settings},
    "state": {"State": Retired},
    "subwords": {"Subwords": Retired},
    "training": {"DivergenceError": DivergenceError, "Epoch": Epoch, "Schedule": Retired},
    "vectors": {"KeyedVectors": KeyedVectors},
    "vocabulary": {"Vocabulary": Retired},
    "weights": {"Weights": Retired},
}


def register_old_places() -> None:
    for place, classes in [*_FORMAT_1_PLACES.items(), *_FORMAT_2_PLACES.items()]:
        name = f"{__package__}.{place}"
        vars(sys.modules.setdefault(name, ModuleType(name))).update(classes)
