"""Embeddings that train fast on CPUs, for words, what comes next, and documents."""

from importlib.util import find_spec

if find_spec("w2rate.kernels._kernels") is None:
    raise ImportError(
        f"the w2rate in {__path__[0]} is source that has not been compiled. Run `pip install -e .` "
        "in its checkout. If you have already run `pip install .`, leave the checkout's folder."
    )

from . import elmo as elmo  # it loads no JAX
from ._compat import register_old_places
from .classifier.estimator import TextClassifier
from .comparison import compare
from .documents.model import Doc2Rate
from .documents.reading import TaggedDocument
from .errors import (
    DivergenceError,
    InputWarning,
    LaunchWarning,
    NotTrainedError,
    TrainingWarning,
    UnknownWordsWarning,
    W2RateWarning,
)
from .events.model import Event2Rate
from .glove.model import GloVe
from .kernels._kernels import kernel
from .teachers.teacher import Teacher
from .vectors.keyed import WORD_VECTOR_MODELS, KeyedVectors
from .word2rate import Word2Rate

__version__ = "0.2.0"
__all__ = [
    "DivergenceError",
    "Doc2Rate",
    "Event2Rate",
    "GloVe",
    "InputWarning",
    "KeyedVectors",
    "LaunchWarning",
    "NotTrainedError",
    "TaggedDocument",
    "Teacher",
    "TextClassifier",
    "TrainingWarning",
    "UnknownWordsWarning",
    "W2RateWarning",
    "Word2Rate",
    "compare",
    "kernel",
]

# Pickles then name these classes by their public place, wherever they are defined.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
register_old_places()
WORD_VECTOR_MODELS.update(
    {kind._KIND: kind for kind in (Word2Rate, GloVe, Doc2Rate, Event2Rate, elmo.ELMo)}
)
